import numpy as np
import pytest
import pywt
from scipy.cluster import hierarchy
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score, mutual_info_score

from napari_mrs import Samples
from napari_mrs_dwt import tree, wavelets
from napari_mrs_dwt.clustering import WaveletClustering
from napari_mrs_dwt.linkage import linkage
from napari_mrs_dwt.mrmr import mrmr

SPECTRA = np.random.default_rng(0).normal(size=(6, 381))
PPM = np.linspace(0.2, 4, 381)


def samples_of(features):
    rows = np.arange(len(features))
    return Samples(features, np.full(len(rows), -1), (), np.ones(len(rows)), rows, rows)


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
    assert PPM[wavelets.window(PPM, 2.003, 0.001)] == pytest.approx([2.0])
    assert WaveletClustering(centres=(2.003,), widths=(0,)).transform(SPECTRA).shape == (6, 5)


def test_the_default_features_ignore_scale():
    transform = WaveletClustering().transform
    assert transform(7 * SPECTRA) == pytest.approx(transform(SPECTRA))


@pytest.mark.parametrize("features", [1, 3, 25])
def test_wards_tree_of_many_rows_is_scipys(features):
    rows = np.random.default_rng(features).lognormal(size=(600, features)) + 100
    ours, theirs = linkage(rows, "ward"), hierarchy.linkage(rows, "ward")
    assert hierarchy.is_valid_linkage(ours) and hierarchy.is_monotonic(ours)
    np.testing.assert_allclose(ours[-50:, 2:], theirs[-50:, 2:], rtol=1e-6)
    assert adjusted_rand_score(*(tree.cut(each, 20)[:600] for each in (ours, theirs))) == 1


@pytest.mark.parametrize("different", [1, 3, 200])
def test_wards_tree_of_repeated_rows_is_scipys(different):
    rows = np.resize(np.random.default_rng(0).normal(size=(different, 25)), (600, 25))
    heights = (each(rows, "ward")[:, 2] for each in (linkage, hierarchy.linkage))
    np.testing.assert_allclose(*heights, atol=1e-9)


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
    plot = tree.dendrogram(linked, tree.cut(linked, 3), "abc")
    ours = {(x, y) for s in plot.series for x, y in zip(s.x, s.y, strict=True) if y >= 0}
    theirs = hierarchy.dendrogram(linked, no_plot=True)
    corners = zip((np.ravel(theirs["icoord"]) - 5) / 10, np.ravel(theirs["dcoord"]), strict=True)
    assert set(corners) <= ours
    assert {series.label for series in plot.series} == {"", "a", "b", "c"}


def test_mrmr_passes_over_a_copy_for_new_information():
    rng = np.random.default_rng(4)
    labels = rng.choice(3, 600, p=[0.5, 0.3, 0.2])
    values = rng.normal(0, 0.1, (600, 6))
    values[:, 1] += labels == 1
    values[:, 2] = values[:, 1]
    values[:, 4] += labels == 2
    chosen, relevance = mrmr(values, labels, 2)
    assert chosen == [1, 4]
    states = np.digitize((values[:, 4] - values[:, 4].mean()) / values[:, 4].std(), [-1, 1])
    assert relevance[4] == pytest.approx(mutual_info_score(states, labels) / np.log(2))
