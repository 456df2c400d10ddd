"""sfcm and sfcm-svm on planted lesions, and the clustering against its definition."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import skfuzzy
from scipy import ndimage

import napari_mrs as mrs
from napari_mrs import phantoms
from napari_mrs.volumes import resample_labels
from napari_mrs_sfcm import sfcm
from sfcm_cases import SHAPE, ball, case_of, changed, dice, marked, noisy, pet_case

LESION = ball((30, 34, 33), 8)
both = pytest.mark.parametrize("method", ["sfcm", "sfcm-svm"])


@pytest.fixture(scope="module")
def prostates():
    return phantoms.prostate_cohort(count=4, seed=11)


@pytest.fixture(scope="module")
def prostate_model(prostates):
    return mrs.train("sfcm-svm", prostates)


@pytest.mark.parametrize("method", ["sfcm", "sfcm-svm", "svm"])
def test_the_contract(method, prostates):
    mrs.check_method(mrs.get_method(method, spacing_mm=2), prostates[:2])


@both
@pytest.mark.parametrize("published", [False, True])
def test_a_lesion_is_outlined(method, published):
    result = mrs.apply(method, pet_case(LESION), published=published, spacing_mm=None)
    assert dice(marked(result), LESION) > 0.9


@both
@pytest.mark.parametrize("spread", [1e-4, 0.2])
def test_healthy_tissue_has_no_lesion(method, spread):
    case = case_of(pet=noisy(1, spread), adc=noisy(1400, 900 * spread, 1), t2=noisy(5, spread, 2))
    result = mrs.apply(method, case)
    assert (result.verdict, marked(result).sum()) == ("normal", 0)


def test_the_papers_settings_find_tumour_in_healthy_tissue():
    case = case_of(pet=noisy(1, 0.2))
    assert marked(mrs.apply("sfcm", case, published=True, spacing_mm=None)).mean() > 0.2


def test_a_model_of_healthy_cases_still_finds_a_lesion():
    model = mrs.train("sfcm-svm", [pet_case(0)])
    assert dice(marked(mrs.apply(model, pet_case(LESION))), LESION) > 0.9


@both
def test_a_necrotic_core_stays_in_its_tumour(method):
    tumour, core = ball((40, 36, 36), 40), ball((40, 36, 36), 10)
    case = case_of(pet=noisy(np.where(core, 0.1, 1 + 5 * tumour), 0.1))
    assert marked(mrs.apply(method, case))[core].all()
    assert not marked(mrs.apply(method, case, closing_mm=None))[ball((40, 36, 36), 3)].any()


@both
def test_a_tumour_can_fill_much_of_its_organ(method):
    organ, tumour = ball((40, 36, 36), 60), ball((46, 36, 36), 25)
    case = case_of(organ, pet=noisy(2 + 4 * tumour, 0.4), adc=noisy(1400 - 600 * tumour, 150, 1))
    assert dice(marked(mrs.apply(method, case)), tumour) > 0.9


def test_a_quarter_of_resting_tissue_is_enough_to_outline_by():
    organ, tumour = ball((40, 36, 36), 60), ball((40, 36, 36), 42)
    case = case_of(organ, pet=noisy(0.7 + 4 * tumour, 0.2))
    assert dice(marked(mrs.apply("sfcm", case)), tumour) > 0.9


@both
def test_a_faint_second_lesion_is_found_beside_a_hot_one(method):
    hot, faint = ball((24, 24, 30), 25), ball((62, 54, 45), 8)
    found = marked(mrs.apply(method, case_of(pet=noisy(1 + 9 * hot + 1.2 * faint, 0.2))))
    assert dice(found, hot | faint) > 0.9
    assert found[faint].mean() > 0.8


@both
def test_a_hot_part_does_not_hide_the_rest_of_a_large_tumour(method):
    radius = np.linalg.norm(np.indices((40, 40, 40)) - 19.5, axis=0)
    tumour, upper = radius < 11, np.indices(radius.shape)[2] > 17  # 700 mL
    suv = np.where(tumour, np.where(upper, 6.6, 2.2), 0.6)
    suv += np.random.default_rng(0).normal(0, 0.3, suv.shape)
    result = mrs.apply(method, mrs.Volume(suv, np.diag([5.0, 5, 5, 1]), name="pet"))
    assert dice(marked(result), tumour) > 0.95


def test_air_and_padding_are_not_the_normal_tissue():
    body = ball((30, 34, 33), 90)
    images = {
        "pet": np.where(body, noisy(1 + 4 * LESION, 0.2), np.abs(noisy(0, 0.01))),
        "flair": np.where(body, noisy(6 * LESION, 1), -6),
        "adc": np.where(body, noisy(1500 - 800 * LESION, 100), 0),
    }
    for name, image in images.items():
        assert dice(marked(mrs.apply("sfcm", case_of(**{name: image}))), LESION) > 0.9, name


def test_failed_adc_fits_are_not_restricted_diffusion():
    case = case_of(ball((36, 36, 36), 100), adc=noisy(1400, 100) * ~LESION)
    assert mrs.apply("sfcm", case).verdict == "normal"


def test_a_map_of_probabilities_can_be_a_channel():
    image = ndimage.gaussian_filter(LESION.astype(float), 1)
    case = case_of(np.ones(SHAPE), grade=image)
    case = replace(case, channels={"grade": replace(case.channels["grade"], direction="high")})
    assert dice(marked(mrs.apply("sfcm", case)), LESION) > 0.85


def test_vessels_on_contrast_t1_are_no_lesion_and_oedema_is():
    vessel = ball((64, 20, 50), 4)
    case = case_of(flair=noisy(100 + 60 * LESION, 10), t1c=noisy(100 + 150 * vessel, 10, 1))
    assert dice(marked(mrs.apply("sfcm-svm", case)), LESION) > 0.9


@pytest.mark.parametrize("published", [False, True])
def test_each_zone_has_its_own_normal(published):
    zones = 1 + (np.indices(SHAPE)[0] >= 28)
    lesions = LESION | ball((68, 36, 36), 3)
    case = case_of(zones, pet=noisy(np.where(zones == 1, 1, 6) + 4 * lesions, 0.2))
    result = mrs.apply("sfcm", case, published=published, spacing_mm=None)
    assert dice(marked(result), lesions) > 0.9


@both
def test_more_clusters_give_classes_in_order(method):
    tumour, centre = ball((40, 36, 36), 30), ball((40, 36, 36), 8)
    case = case_of(flair=noisy(100 + 60 * tumour + 60 * centre, 10))
    result = mrs.apply(method, case, clusters=3)
    assert result.classes == ("normal", "intermediate", "tumour")
    assert dice(marked(result), tumour) > 0.9
    assert dice(result.labels == 3, centre) > 0.8


@both
def test_unstated_units_do_not_change_the_map(method):
    case = case_of(pet=noisy(1 + 3 * LESION, 0.3), adc=noisy(1400 - 500 * LESION, 200, 1))
    other = changed(case, pet=lambda suv: suv * 4100, adc=lambda adc: adc * 1e-6)
    np.testing.assert_allclose(
        mrs.apply(method, other).probabilities, mrs.apply(method, case).probabilities, atol=0.02
    )


def test_the_order_of_voxels_does_not_change_the_map():
    case = pet_case(LESION, uptake=2.2)
    volume = case.channels["pet"]
    turned = mrs.Volume(volume.array.T[::-1], np.diag([3.0, 2, 2, 1]), name="pet")
    expected = mrs.apply("sfcm", case).probabilities[..., 1]
    assert expected.max() > 0.9
    found = mrs.apply("sfcm", turned).probabilities[..., 1]
    np.testing.assert_allclose(found[::-1].T, expected, atol=1e-3)


@both
def test_a_single_slice_is_mapped(method):
    case = changed(pet_case(LESION), pet=lambda image: image[:, :, 11:12])
    assert dice(marked(mrs.apply(method, case)), LESION[:, :, 11:12]) > 0.9


@both
def test_channels_without_a_direction_are_refused(method):
    with pytest.raises(mrs.InputError, match=r"\(t2\) says whether tumour is high or low"):
        mrs.apply(method, case_of(t2=noisy(1, 1)))


def test_the_svm_is_at_least_as_good_as_its_teacher(prostates):
    scores = mrs.evaluate("sfcm-svm", prostates, against="sfcm")
    assert scores["sfcm-svm"]["dice"] >= scores["sfcm"]["dice"] > 0.85
    assert scores["sfcm-svm"]["accuracy"] == 1


@pytest.mark.parametrize("masked", [True, False])
def test_small_lesions_are_found_and_the_bladder_is_not(prostate_model, masked):
    case = phantoms.prostate(seed=12, lesions_ml=(2.5, 0.3))
    found = marked(mrs.apply(prostate_model, case if masked else replace(case, mask=None)))
    lesions, count = ndimage.label(case.truth["truth"].array)
    assert count == 2
    assert min(ndimage.mean(found, lesions, [1, 2])) > 0.5
    assert not (found & ~ndimage.binary_dilation(case.mask.array, iterations=2)).any()


def test_tripled_uptake_shrinks_no_lesion(prostate_model):
    case = phantoms.prostate(seed=12, lesions_ml=(2.5, 0.3))
    truth = case.truth["truth"]
    lesions = ndimage.label(truth.array)[0]
    on_pet = resample_labels(lesions, truth.grid, case.channels["pet"].grid)
    before = ndimage.sum(marked(mrs.apply(prostate_model, case)), lesions, [1, 2])
    for lesion in (1, 2):
        hotter = changed(case, pet=lambda suv, inside=on_pet == lesion: suv * (1 + 2 * inside))
        after = ndimage.sum(marked(mrs.apply(prostate_model, hotter)), lesions, [1, 2])
        assert (after >= 0.9 * before).all()


def test_plots_name_the_channel_that_marks_the_lesion():
    case = case_of(t1=noisy(5, 1, 1), pet=noisy(1 + 4 * LESION, 0.2))
    model = mrs.train("sfcm-svm", [case])
    profiles, weights = model.method.plots(model.classes)
    normal, tumour = (dict(zip(s.x, s.y, strict=True)) for s in profiles.series)
    assert tumour["pet"] > 10
    assert max(map(abs, [normal["pet"], normal["t1"], tumour["t1"]])) < 0.3
    weight = dict(zip(weights.series[0].x, weights.series[0].y, strict=True))
    assert weight["pet"] > 3 * abs(weight["t1"])


def test_plain_clustering_matches_scikit_fuzzy():
    random = np.random.default_rng(0)
    values = random.normal(size=(600, 3)) + 3 * (np.arange(600) % 3)[:, None]
    mask, start = np.ones((10, 10, 6), dtype=bool), values[:3]
    steps = sfcm.cmeans_steps(values, start, mask, np.ones(3), fuzziness=1.5, window_mm=3, q=0)
    centres, memberships = sfcm.converged(steps)
    expected, shares, *_ = skfuzzy.cmeans(values.T, 3, 1.5, 1e-6, 200, seed=0)
    order = np.argsort(expected[:, 0])
    np.testing.assert_allclose(centres, expected[order], atol=0.01)
    np.testing.assert_allclose(memberships, shares[order], atol=0.01)


def test_the_spatial_step_is_chuangs():
    random = np.random.default_rng(0)
    mask = random.random((7, 6, 5)) < 0.8
    values, start = random.normal(size=(mask.sum(), 2)), np.array([[-1, 0], [1, 0.5]])
    steps = sfcm.cmeans_steps(values, start, mask, np.ones(3), fuzziness=2, window_mm=3, p=2, q=3)
    ((_, memberships),) = islice(steps, 1)

    u = 1 / np.square(values - start[:, None]).sum(axis=2)
    images = np.zeros((2, *mask.shape))
    images[:, mask] = u = u / u.sum(axis=0)
    h = ndimage.convolve(images, np.ones((1, 3, 3, 3)), mode="constant")[:, mask]
    np.testing.assert_allclose(memberships, u**2 * h**3 / (u**2 * h**3).sum(axis=0), atol=1e-4)
