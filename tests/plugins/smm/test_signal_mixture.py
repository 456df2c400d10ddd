"""The methods from scan to verdict, on phantoms."""

from dataclasses import replace

import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs import phantoms
from planted_mixtures import CLASSES


@pytest.fixture(scope="module")
def cohort():
    return phantoms.single_voxels(counts=(16, 12, 12), seed=5)


@pytest.fixture(scope="module")
def model():
    return mrs.train("smm", phantoms.single_voxels())


@pytest.fixture(scope="module")
def brains():
    return {grade: phantoms.brain(grade=grade, seed=5) for grade in CLASSES}


def planted(case):
    return np.stack([case.spectra.maps[f"planted_{name}"] for name in CLASSES], axis=-1)


@pytest.mark.parametrize("grade", CLASSES)
def test_a_grid_gets_its_grade_and_weights(model, brains, grade):
    result = mrs.apply(model, brains[grade])
    assert result.verdict == grade
    assert "unfamiliar" not in result.left_out_counts
    assert np.nanmean((result.probabilities - planted(brains[grade])) ** 2) < 0.015
    assert {"sd_normal", "sd_low", "sd_high", "unfamiliar_share"} <= set(result.maps)


def test_five_painted_voxels_a_class_map_the_grid(brains):
    case, weights = brains["high"], planted(brains["high"])
    usable = mrs.preprocess(case.spectra).maps["usable"]
    painted = np.zeros(weights.shape[:3], np.uint8)
    for index in range(3):
        painted.flat[np.argsort(usable * weights[..., index], axis=None)[-5:]] = index + 1
    truth = replace(case.truth["truth"], array=painted)
    result = mrs.apply("smm", replace(case, truth={"truth": truth}))
    assert np.mean((result.labels == case.truth["truth"].array)[usable]) > 0.93


def test_convex_nmf_finds_the_tumour_without_labels(brains):
    result = mrs.apply("convex-nmf", brains["low"].spectra, sources=2)
    assert result.classes == ("cluster 1", "cluster 2")
    same = result.labels == brains["low"].truth["truth"].array
    assert same[result.labels > 0].mean() > 0.93


@pytest.mark.parametrize("name", ["smm", "smm:published", "convex-nmf"])
def test_a_saved_model_gives_the_same_map(cohort, brains, name, tmp_path):
    model = mrs.train(name, cohort)
    mrs.save(model, tmp_path / "saved.mrsmodel")
    loaded = mrs.load_model(tmp_path / "saved.mrsmodel")
    first, second = (mrs.apply(one, brains["high"]) for one in (model, loaded))
    np.testing.assert_array_equal(first.probabilities, second.probabilities)
    (plot,) = loaded.method.plots(loaded.column_names)
    assert {series.label for series in plot.series} == set(CLASSES)


@pytest.mark.parametrize(("name", "seed"), [("smm", 136), ("convex-nmf", 101)])
def test_an_unusual_healthy_brain_is_normal(name, seed):
    cohort, healthy = phantoms.single_voxels(), phantoms.brain(grade="normal", seed=seed)
    assert mrs.apply(mrs.train(name, cohort, adapt=False), healthy).verdict == "low"
    result = mrs.apply(mrs.train(name, cohort), healthy)
    assert result.verdict == "normal"
    assert np.count_nonzero(result.labels != 1) <= 1
