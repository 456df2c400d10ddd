from dataclasses import replace

import numpy as np
import pytest
import pywt
from scipy.cluster import hierarchy
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix

import napari_mrs as mrs
from napari_mrs import phantoms
from napari_mrs_dwt.clustering import WaveletClustering, cut, dendrogram, window

SPECTRA = np.random.default_rng(0).normal(size=(6, 381))
PPM = np.linspace(0.2, 4, 381)
UNNAMED = ("cluster 1", "cluster 2", "cluster 3")


def samples_of(features):
    rows = np.arange(len(features))
    return mrs.Samples(features, np.full(len(rows), -1), (), np.ones(len(rows)), rows, rows)


@pytest.mark.parametrize(("name", "known_as"), [("coif3", "coif3"), ("sym1", "db1")])
def test_twelve_levels_equal_pywavelets_without_its_warning(name, known_as):
    method = WaveletClustering.published().with_settings(analysis="whole-spectral", level=12)
    with pytest.warns(UserWarning):
        expected = np.hstack(pywt.wavedec(SPECTRA, known_as, level=12))
    with np.testing.assert_no_warnings():
        assert method.with_settings(wavelet=name).transform(SPECTRA) == pytest.approx(expected)


def test_the_published_features_are_five_numbers_from_each_of_five_windows():
    expected = []
    for low, high in ((1.92, 2.08), (3.13, 3.29), (3.0, 3.04), (0.81, 0.99), (1.2, 1.4)):
        inside = SPECTRA[:, round((low - 0.2) * 100) : round((high - 0.2) * 100) + 1]
        coefficients = np.hstack(pywt.dwt(inside, "coif1"))
        expected.append(np.percentile(coefficients, [0, 25, 50, 75, 100], axis=1).T)
    assert WaveletClustering.published().transform(SPECTRA) == pytest.approx(np.hstack(expected))


def test_a_window_narrower_than_a_point_takes_the_nearest():
    assert PPM[window(PPM, 2.003, 0.001)] == pytest.approx([2.0])
    assert WaveletClustering(centres=(2.003,), widths=(0,)).transform(SPECTRA).shape == (6, 5)


def test_the_default_features_ignore_scale():
    transform = WaveletClustering().transform
    assert transform(7 * SPECTRA) == pytest.approx(transform(SPECTRA))


@pytest.mark.parametrize("linkage", ["ward", "average", "complete", "single"])
def test_the_published_clusters_are_scikit_learns(linkage):
    features = np.random.default_rng(1).normal(size=(80, 25))
    method = WaveletClustering.published().with_settings(linkage=linkage, clusters=4)
    ours = method.fit(samples_of(features)).predict(features).probabilities.argmax(axis=1)
    theirs = AgglomerativeClustering(4, linkage=linkage).fit_predict(features)
    assert adjusted_rand_score(ours, theirs) == 1


def test_identical_spectra_still_give_the_clusters_asked_for():
    method = WaveletClustering().fit(samples_of(np.ones((5, 25))))
    assert method.predict(np.ones((1, 25))).probabilities[0] == pytest.approx([1 / 3] * 3)


def test_too_many_rows_for_a_tree_are_clustered_from_a_draw():
    planted = np.arange(30_000) % 3
    features = np.random.default_rng(2).normal(size=(30_000, 25)) + 15 * np.eye(25)[planted]
    method = WaveletClustering(max_leaves=200).fit(samples_of(features))
    assert len(method.tree_) == 199
    assert adjusted_rand_score(method.predict(features).probabilities.argmax(1), planted) == 1
    tips = [y for series in method.plots("abc")[0].series for y in series.y if y == 0]
    assert len(tips) == 150


def test_the_dendrogram_joins_at_scipys_heights_in_scipys_order():
    linked = hierarchy.linkage(np.random.default_rng(3).normal(size=(12, 2)), "ward")
    plot = dendrogram(linked, cut(linked, 3), "abc")
    ours = {(x, y) for s in plot.series for x, y in zip(s.x, s.y, strict=True) if y >= 0}
    theirs = hierarchy.dendrogram(linked, no_plot=True)
    corners = zip((np.ravel(theirs["icoord"]) - 5) / 10, np.ravel(theirs["dcoord"]), strict=True)
    assert set(corners) <= ours
    assert {series.label for series in plot.series} == {"", "a", "b", "c"}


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


def test_memberships_tell_the_clusters_of_a_real_grid_apart(data):
    result = mrs.apply("dwt", mrs.read(data / "spectra/mrsi_3t/data.nii.gz"))
    winners = result.probabilities[result.labels > 0].max(axis=1)
    assert np.median(winners) > 0.8
    assert np.mean(winners < 0.7) > 0.03  # Those between two clusters still show it.
