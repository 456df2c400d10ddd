from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix

import napari_mrs as mrs
from napari_mrs import phantoms

UNNAMED = ("cluster 1", "cluster 2", "cluster 3")


@pytest.fixture(scope="module")
def cohort():
    return phantoms.single_voxels(counts=(24, 14, 14), seed=11)


@pytest.fixture(scope="module")
def model(cohort):
    return mrs.train("dwt", cohort)


@pytest.fixture(scope="module")
def brain():
    return phantoms.brain(seed=2)


def test_the_independent_spectra_cluster_by_grade_without_labels(data):
    cohort = mrs.read_cohort(data / "simulated/single_without_III.csv")
    cases = [replace(mrs.load_case(entry), label=None) for entry in cohort]
    model = mrs.train("dwt", cases)
    clusters = [mrs.apply(model, case).labels.item() for case in cases]
    counts = contingency_matrix([entry.label for entry in cohort], clusters)
    assert 0 not in clusters
    assert counts[linear_sum_assignment(counts, maximize=True)].sum() / len(cases) >= 0.95


def test_unnamed_clusters_keep_their_order_however_the_cases_come(cohort):
    unlabelled = [replace(case, label=None) for case in cohort]
    for cases in (unlabelled, unlabelled[::-1], unlabelled[18:]):
        model = mrs.train("dwt", cases)
        assert model.classes == UNNAMED
        assert [mrs.apply(model, cohort[at]).labels.item() for at in (0, 24, 38)] == [1, 2, 3]


def test_new_spectra_go_to_the_nearest_cluster_with_soft_memberships(model, brain):
    result = mrs.apply(model, brain)
    assert np.mean(result.labels == brain.truth["truth"].array) > 0.9
    assert result.verdict == "high"
    usable = result.labels > 0
    planted, normal = brain.spectra.maps["planted_normal"][usable], result.probabilities[usable, 0]
    assert np.corrcoef(planted, normal)[0, 1] > 0.95
    assert 0.1 < np.median(normal[(planted > 0.35) & (planted < 0.65)]) < 0.9


def test_a_grid_clusters_by_itself(brain):
    result = mrs.apply("dwt", brain.spectra)
    assert result.classes == UNNAMED
    assert np.mean(result.labels == brain.truth["truth"].array) > 0.85


def test_pure_lipid_is_tumour_and_noise_is_unfamiliar(model, cohort):
    method, ppm = model.method, model.method.preparation.ppm
    lipid = np.exp(-(((ppm - 1.3) / 0.08) ** 2)) + 0.25 * np.exp(-(((ppm - 0.9) / 0.08) ** 2))
    noise = np.random.default_rng(0).normal(size=len(ppm))
    prediction = method.predict(method.transform(np.array([lipid, noise])))
    assert model.column_names[prediction.probabilities[0].argmax()] == "high"
    assert prediction.unfamiliar.tolist() == [False, True]


@pytest.mark.parametrize("settings", [{}, {"published": True}, {"analysis": "whole-spectral"}])
def test_a_saved_model_gives_the_same_answers_and_plots(settings, cohort, brain, tmp_path):
    model = mrs.train("dwt", cohort[::2], **settings)
    mrs.save(model, tmp_path / "dwt.mrsmodel")
    loaded = mrs.load_model(tmp_path / "dwt.mrsmodel")
    first, second = (mrs.apply(each, brain).probabilities for each in (model, loaded))
    assert np.array_equal(first, second, equal_nan=True)
    method, names = loaded.method, loaded.column_names
    for plot in (*method.plots(names), method.explain(None, method.centres_[0], names)):
        assert {series.label for series in plot.series} >= {"normal", "low", "high"}
        assert all(len(series.x) == len(series.y) for series in plot.series)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"wavelet": "morl"}, "discrete wavelet"),
        ({"wavelet": ""}, "discrete wavelet"),
        ({"centres": "2, 3"}, "widths must give"),
        ({"centres": "7", "widths": "0.1"}, "within ppm_range"),
        ({"clusters": 5}, "found 3"),
    ],
)
def test_settings_that_cannot_work_are_named(settings, message, cohort):
    with pytest.raises(mrs.InputError, match=message):
        mrs.train("dwt", cohort[:3], **settings)


@pytest.mark.parametrize("seed", [101, 102, 107])
def test_a_healthy_brain_rich_in_choline_is_normal(model, seed):
    assert mrs.apply(model, phantoms.brain(grade="normal", seed=seed)).verdict == "normal"
