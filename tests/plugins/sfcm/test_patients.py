"""The defaults on real patients."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import napari_mrs as mrs
from napari_mrs.volumes import resample_labels
from napari_mrs_sfcm.morphology import box_about
from sfcm_cases import changed, dice, marked, on_pet_grid, outline, painted, slabs, strokes


@pytest.fixture(scope="module")
def sarcomas(data):
    cohort = mrs.read_cohort(data / "imaging/sarcoma/cohort.csv")
    return [on_pet_grid(mrs.load_case(entry)) for entry in cohort]


@pytest.fixture(scope="module")
def model(sarcomas):
    return mrs.train("sfcm-svm", sarcomas)


def test_sarcomas(sarcomas):
    scores = mrs.evaluate("sfcm-svm", sarcomas)["sfcm-svm"]
    assert scores["dice"] >= 0.78
    assert scores["dice_worst"] >= 0.5
    assert scores["false_lesions"] <= 1.5


def test_sarcomas_are_found_with_little_tissue_about_them(sarcomas, model):
    for case in sarcomas:
        box = box_about(outline(case), case.channels["pet"].grid.spacing, 10)
        cut = dict.fromkeys(case.channels, lambda image, box=box: image[box])
        result = mrs.apply(model, replace(changed(case, **cut), truth={}), allow_mismatch=True)
        assert dice(marked(result), outline(case)[box]) > 0.4, case.name


def test_a_mask_drawn_tightly_about_a_sarcoma_is_never_normal(sarcomas):
    for case in sarcomas:
        pet = case.channels["pet"]
        mask = ndimage.distance_transform_edt(~outline(case), pet.grid.spacing) <= 5.5
        tight = replace(case, mask=mrs.Volume(mask.astype(np.uint8), pet.affine))
        assert mrs.apply("sfcm-svm", tight).verdict != "normal", case.name


def test_slabs_beyond_the_sarcomas_are_hardly_marked(sarcomas, model):
    results = [mrs.apply(model, s, allow_mismatch=True) for case in sarcomas for s in slabs(case)]
    labels = np.concatenate([result.labels.ravel() for result in results])
    assert (labels[labels > 0] == 2).mean() < 0.02


def test_tripled_uptake_loses_no_part_of_a_sarcoma(sarcomas, model):
    for case in sarcomas:
        inside = outline(case)
        hotter = changed(case, pet=lambda suv, inside=inside: suv * (1 + 2 * inside))
        before, after = (marked(mrs.apply(model, c)) for c in (case, hotter))
        assert after[inside].sum() >= 0.9 * before[inside].sum(), case.name


def test_six_strokes_never_make_a_sarcomas_map_much_worse(sarcomas):
    scores = []
    for seed, case in enumerate(sarcomas):
        t1 = case.channels["t1"]
        paint = strokes(outline(case), np.isfinite(t1.array), t1.grid.spacing, seed)
        scores.append(dice(marked(mrs.apply("svm", painted(case, paint))), outline(case)))
        assert scores[-1] > dice(marked(mrs.apply("sfcm", case)), outline(case)) - 0.05, case.name
    assert np.mean(scores) >= 0.78


def test_gliomas(data):
    cohort = mrs.read_cohort(data / "imaging/glioma/cohort.csv")
    scores = mrs.evaluate("sfcm-svm", cohort, spacing_mm=2)["sfcm-svm"]
    assert scores["dice"] >= 0.8
    assert scores["dice_worst"] >= 0.6


def test_prostates(data):
    cohort = list(mrs.read_cohort(data / "imaging/prostate/cohort.csv"))
    shares = []
    for entry in cohort:
        others = [other for other in cohort if other is not entry]
        result = mrs.apply(mrs.train("sfcm-svm", others, channels="adc,b800,dce_max"), entry)
        gland, truth = result.labels > 0, mrs.load_case(entry).truth["truth"]
        assert marked(result)[gland].mean() < 0.05
        if (lesion := gland & (resample_labels(truth.array, truth.grid, result.grid) > 0)).any():
            shares.append(marked(result)[lesion].mean())
    assert len(shares) == 2
    assert min(shares) >= 0.5
