"""The filters, the clustering and the SVM against peer libraries and plain definitions."""

from itertools import islice

import numpy as np
import pytest
import skfuzzy
from scipy import ndimage
from scipy.special import expit
from sklearn.svm import LinearSVC

from napari_mrs_sfcm import cmeans, evidence, filters, linear, regions


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("shape", [(14, 9, 5), (100, 49, 97), (1, 60, 1)])
def test_blur_matches_scipy(random, shape):
    image, spacing = random.random(shape), np.array([1, 1.5, 3])
    expected = ndimage.gaussian_filter(image, 3 / spacing, mode="constant")
    np.testing.assert_allclose(filters.blurred(image, spacing, 3), expected, atol=1e-5)


def test_smoothing_takes_nothing_from_outside_the_mask(random):
    mask = random.random((8, 8, 8)) < 0.5
    flat = np.full((1, mask.sum()), 7.0)
    np.testing.assert_allclose(filters.smoothed(flat, mask, np.ones(3), 2), flat, rtol=1e-5)


def test_the_window_is_in_millimetres():
    kernels = filters.box(np.array([0.5, 2, 10]), 7)
    assert [kernel.sum() for kernel in kernels] == [14, 3.5, 1]


def test_plain_clustering_matches_scikit_fuzzy(random):
    values = random.normal(size=(600, 3)) + 3 * (np.arange(600) % 3)[:, None]
    mask, start = np.ones((10, 10, 6), dtype=bool), values[:3]
    steps = cmeans.iterations(values, start, mask, np.ones(3), fuzziness=1.5, window_mm=3, q=0)
    centres, memberships = cmeans.settled(steps)
    expected, shares, *_ = skfuzzy.cmeans(values.T, 3, 1.5, 1e-6, 200, seed=0)
    order = np.argsort(expected[:, 0])
    np.testing.assert_allclose(centres, expected[order], atol=0.01)
    np.testing.assert_allclose(memberships, shares[order], atol=0.01)


def test_the_spatial_step_is_chuangs(random):
    mask = random.random((7, 6, 5)) < 0.8
    values, start = random.normal(size=(mask.sum(), 2)), np.array([[-1, 0], [1, 0.5]])
    steps = cmeans.iterations(values, start, mask, np.ones(3), fuzziness=2, window_mm=3, p=2, q=3)
    ((_, memberships),) = islice(steps, 1)

    u = 1 / np.square(values - start[:, None]).sum(axis=2)
    images = np.zeros((2, *mask.shape))
    images[:, mask] = u = u / u.sum(axis=0)
    h = ndimage.convolve(images, np.ones((1, 3, 3, 3)), mode="constant")[:, mask]
    np.testing.assert_allclose(memberships, u**2 * h**3 / (u**2 * h**3).sum(axis=0), atol=1e-4)


@pytest.mark.parametrize("cost", [0.01, 10])
def test_the_hyperplane_matches_liblinear(random, cost):
    sides, weights = random.choice([-1, 1], 500), random.uniform(0.2, 2, 500)
    features = random.normal(size=(500, 4)) + sides[:, None] * [1, 0.5, 0, -1] + 1
    rows = np.column_stack([features, np.ones(500)]) * sides[:, None]
    peer = LinearSVC(C=cost, tol=1e-9).fit(features, sides, weights)
    plane = linear.hyperplane(rows, cost * weights, np.zeros(5))
    np.testing.assert_allclose(plane, np.append(peer.coef_, peer.intercept_), atol=2e-3)


def test_probabilities_are_calibrated_for_a_rare_class_that_the_draw_favoured(random):
    labels = np.arange(30_000) % 2
    features = 100 + 10 * random.normal(2 * labels)[:, None]
    machine = linear.train(features, labels, np.where(labels, 0.1, 0.9), np.arange(30_000) % 7)
    z = np.linspace(-1, 4, 11)
    expected = expit(2 * z - 2 + np.log(1 / 9))
    found = linear.probabilities(100 + 10 * z[:, None], machine)[:, 1]
    np.testing.assert_allclose(found, expected, atol=0.02)


def test_a_class_is_learnt_from_one_patient_or_one_row(random):
    labels = np.repeat([0, 1, 2], [300, 100, 1])
    features = random.normal(size=(401, 3)) + 12 * np.eye(3)[labels]
    patients = np.where(labels == 1, 0, np.arange(401) % 5)
    machine = linear.train(features, labels, np.ones(401), patients)
    assert (linear.probabilities(features, machine).argmax(axis=1) == labels).all()


@pytest.mark.parametrize("share", [0, 0.1, 0.45])
def test_normal_tissue_is_measured_beside_much_tumour_and_some_fluid(random, share):
    values = random.normal(100, 10, 20_000)
    values[: int(share * 20_000)] += 80
    values[-500:] -= 90
    assert evidence.normal_range(values) == pytest.approx((100, 10), abs=1.2)


def test_only_a_speck_at_the_rim_of_a_far_larger_lesion_is_a_crumb():
    marked = np.zeros((40, 40, 40), dtype=bool)
    marked[2:18, 2:18, 2:18] = True
    marked[19:22, 2:5, 2:5] = True  # a satellite
    marked[35, 35, 35] = marked[35, 35, 37] = True  # small lesions far from it
    marked[10, 19, 10] = marked[0, 0, 0] = True
    found = regions.crumbs(marked, np.full(3, 4.0))
    assert np.argwhere(found).tolist() == [[0, 0, 0], [10, 19, 10]]


def test_a_core_is_filled_through_a_gap_in_its_rim_and_neighbours_stay_apart():
    x, y, z = np.indices((40, 40, 40)) * 2 - 40
    radius, spacing = np.sqrt(x**2 + y**2 + z**2), np.full(3, 2.0)
    rim = (radius < 30) & (radius > 22) & (np.minimum.reduce(np.abs([x, y, z])) > 2)
    assert regions.with_cores(rim, spacing, 10)[radius < 20].all()
    pair = (np.abs(x) - 14) ** 2 + y**2 + z**2 < 10**2
    assert (regions.with_cores(pair, spacing, 10) == pair).all()
