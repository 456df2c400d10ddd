import numpy as np
import pytest
from scipy.special import expit
from sklearn.svm import LinearSVC

from napari_mrs_sfcm import linear_svm


@pytest.mark.parametrize("cost", [0.01, 10])
def test_the_hyperplane_matches_liblinear(cost):
    random = np.random.default_rng(0)
    sides, weights = random.choice([-1, 1], 500), random.uniform(0.2, 2, 500)
    features = random.normal(size=(500, 4)) + sides[:, None] * [1, 0.5, 0, -1] + 1
    rows = np.column_stack([features, np.ones(500)]) * sides[:, None]
    peer = LinearSVC(C=cost, tol=1e-9).fit(features, sides, weights)
    plane = linear_svm.hyperplane(rows, cost * weights, np.zeros(5))
    np.testing.assert_allclose(plane, np.append(peer.coef_, peer.intercept_), atol=2e-3)


def test_probabilities_are_calibrated_for_a_rare_class_that_the_draw_favoured():
    random = np.random.default_rng(0)
    labels = np.arange(30_000) % 2
    features = 100 + 10 * random.normal(2 * labels)[:, None]
    machine = linear_svm.train(features, labels, np.where(labels, 0.1, 0.9), np.arange(30_000) % 7)
    z = np.linspace(-1, 4, 11)
    expected = expit(2 * z - 2 + np.log(1 / 9))
    found = linear_svm.probabilities(100 + 10 * z[:, None], machine)[:, 1]
    np.testing.assert_allclose(found, expected, atol=0.02)


def test_a_class_is_learnt_from_one_patient_or_one_row():
    random = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [300, 100, 1])
    features = random.normal(size=(401, 3)) + 12 * np.eye(3)[labels]
    patients = np.where(labels == 1, 0, np.arange(401) % 5)
    machine = linear_svm.train(features, labels, np.ones(401), patients)
    assert (linear_svm.probabilities(features, machine).argmax(axis=1) == labels).all()
