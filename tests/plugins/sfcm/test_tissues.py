"""Which reference values a case is judged by, and in which units."""

from dataclasses import replace

import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs import phantoms
from sfcm_cases import SHAPE, ball, case_of, dice, marked, noisy

LESION = ball((30, 34, 33), 8)
both = pytest.mark.parametrize("method", ["sfcm", "sfcm-svm"])


@pytest.fixture(scope="module")
def prostates():
    return phantoms.prostate_cohort(count=4, seed=11)


@both
@pytest.mark.parametrize("share", [0.7, 1])
@pytest.mark.parametrize("names", ["pet", "adc", "ktrans", "adc b800", "pet adc ktrans"])
def test_an_organ_that_is_mostly_tumour_is_never_normal(method, share, names):
    organ, tumour = ball((40, 36, 36), 40), ball((40, 36, 36), 40 * share)
    images = {
        "pet": noisy(2 + 4 * tumour, 0.4),
        "adc": noisy(1400 - 500 * tumour, 150, 1),
        "ktrans": noisy(0.15 + 0.25 * tumour, 0.04, 2),
        "b800": noisy(25 + 15 * tumour, 4, 3),
    }
    result = mrs.apply(method, case_of(organ, **{name: images[name] for name in names.split()}))
    assert result.verdict != "normal"
    assert (result.labels[tumour] == 1).mean() < 0.05


def test_the_low_adc_of_a_brain_casts_no_doubt_on_its_tumour():
    case = case_of(np.ones(SHAPE), flair=noisy(100 + 80 * LESION, 10), adc=noisy(750, 60, 1))
    result = mrs.apply("sfcm", case)
    assert result.verdict == "tumour"
    assert result.labels.all()


def test_adc_alone_does_not_clear_a_gland_with_cancer(prostates):
    for case in prostates:
        if case.truth["truth"].array.any():
            assert mrs.apply("sfcm-svm", case, channels="adc").verdict != "normal"
    assert (
        mrs.apply("sfcm-svm", case_of(ball((40, 36, 36), 40), adc=noisy(1400, 150))).verdict
        == "normal"
    )


def without_units(case, **factors):
    channels = {
        name: replace(volume, array=volume.array * np.float32(factors.get(name, 1)), unit=None)
        for name, volume in case.channels.items()
    }
    return mrs.Case(channels=channels)


@pytest.mark.parametrize(
    "factors",
    [{}, {"adc": 1e-6, "ktrans": 1 / 60, "kep": 1 / 60}, {"adc": 1e-3, "ktrans": 1e3, "kep": 1e3}],
)
def test_a_pelvis_needs_neither_mask_nor_units(prostates, factors):
    stated = mrs.apply("sfcm", replace(prostates[0], mask=None), spacing_mm=3)
    unstated = mrs.apply("sfcm", without_units(prostates[0], **factors), spacing_mm=3)
    assert dice(marked(unstated), prostates[0].truth["truth"].array > 0) > 0.6
    assert dice(marked(unstated), marked(stated)) > 0.99


def test_a_pelvis_whose_values_fit_no_unit_has_only_candidates(prostates):
    result = mrs.apply("sfcm-svm", without_units(prostates[3], adc=0.1, pet=4100), spacing_mm=3)
    assert (result.verdict, marked(result).sum()) == ("undetermined", 0)


def test_a_healthy_pelvis_on_pet_and_adc_has_only_candidates(prostates):
    result = mrs.apply("sfcm-svm", replace(prostates[3], mask=None), channels="pet,adc")
    assert (result.verdict, marked(result).sum()) == ("undetermined", 0)
    assert "a mask" in result.grounds


def box_of_900_ml(masked, **levels):
    """Noisy images about the levels given, each a number or an image, on voxels of 26 mm³."""
    affine = np.diag([2.6, 2.6, 3.9, 1])
    channels = {
        name: mrs.Volume(level * noisy(1, 0.06, seed), affine)
        for seed, (name, level) in enumerate(levels.items())
    }
    return mrs.Case(channels=channels, mask=mrs.Volume(np.ones(SHAPE), affine) if masked else None)


@both
@pytest.mark.parametrize("masked", [True, False])
def test_the_adc_of_a_healthy_brain_is_not_judged_by_the_prostates(method, masked):
    brain = box_of_900_ml(masked, adc=750)
    assert mrs.apply(method, brain).verdict == "normal"
    assert mrs.apply(method, brain, tissue="prostate").verdict == "undetermined"


def test_three_channels_that_show_nothing_like_a_prostate_are_judged_by_their_own_tissue():
    levels = {"pet": 0.7 + 3 * LESION, "adc": 1450 + 100 * LESION, "ktrans": 0.04 + 0.08 * LESION}
    muscle = box_of_900_ml(False, **levels)
    assert dice(marked(mrs.apply("sfcm", muscle)), LESION) > 0.85
    assert not marked(mrs.apply("sfcm", muscle, tissue="prostate")).any()


def test_a_limb_whose_tumour_has_the_values_of_a_prostate_is_no_pelvis():
    tumour = ball((30, 34, 33), 15)
    levels = {"pet": 0.6 + 1.8 * tumour, "adc": 1450 - 100 * tumour, "ktrans": 0.04 + 0.12 * tumour}
    result = mrs.apply("sfcm", box_of_900_ml(False, **levels))
    assert result.verdict == "tumour"
    assert dice(marked(result), tumour) > 0.85


def test_a_healthy_pelvis_with_no_mask_is_judged_as_a_prostate(prostates):
    pelvis = replace(prostates[3], mask=None)
    assert mrs.apply("sfcm", pelvis, spacing_mm=3).verdict == "normal"
    assert mrs.apply("sfcm", pelvis, spacing_mm=3, tissue="generic").verdict == "undetermined"


def test_adc_alone_does_not_clear_a_pelvis_with_no_mask(data):
    entry = mrs.read_cohort(data / "imaging/prostate/cohort.csv")[2]
    result = mrs.apply("sfcm", replace(mrs.load_case(entry), mask=None), channels="adc")
    assert result.verdict == "undetermined"
    assert "vary too much in ADC" in result.grounds


def test_svm_takes_its_features_from_the_tissue_named(prostates):
    pelvis = [replace(prostates[0], mask=None)]
    auto, prostate, generic = (
        mrs.samples(mrs.get_method("svm", tissue=name, spacing_mm=4), pelvis).features
        for name in ("auto", "prostate", "generic")
    )
    assert np.array_equal(auto, prostate)
    assert np.abs(auto - generic).mean() > 0.1
