import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import softmax
from sklearn.covariance import OAS
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from napari_mrs import Samples
from napari_mrs_peaks.discriminant import PeakDiscriminant, discriminant
from napari_mrs_peaks.networks import Layout, PeakNetworks, held_out, train


def samples_of(heights, labels):
    """Rows of the seven peaks, with widths and prominence of no interest."""
    features = np.c_[heights, np.ones((len(labels), 9))]
    classes, rows = tuple("abc"[: labels.max() + 1]), np.arange(len(labels))
    return Samples(features, labels, classes, np.ones(len(labels)), rows, rows)


def correlated(rng, count, classes=3):
    labels = np.arange(count) % classes
    return rng.normal(size=(count, 7)) @ rng.normal(size=(7, 7)) + labels[:, None], labels


def test_the_published_discriminant_is_scikit_learns():
    rows = samples_of(*correlated(np.random.default_rng(0), 90))
    ours = PeakDiscriminant.published().fit(rows).predict(rows.features).probabilities
    theirs = LinearDiscriminantAnalysis(solver="lsqr").fit(rows.features[:, :7], rows.labels)
    assert ours == pytest.approx(theirs.predict_proba(rows.features[:, :7]), abs=1e-5)


def test_the_automatic_shrinkage_is_scikit_learns():
    inputs, labels = correlated(np.random.default_rng(1), 30)
    means = np.array([inputs[labels == k].mean(axis=0) for k in range(3)])
    expected = OAS().fit(inputs - means[labels]).precision_ @ means.T
    assert discriminant(inputs, labels, np.ones(30), None)[0] == pytest.approx(expected)


def test_a_rare_class_weighs_as_much_as_a_common_one():
    inputs, labels = np.array([[-1.0], [1]] * 50 + [[3], [5]]), np.array([0] * 100 + [1] * 2)
    slopes, offsets = discriminant(inputs, labels, np.ones(102), 0)
    assert softmax(2 * slopes[0] + offsets) == pytest.approx([0.5, 0.5])

    rng = np.random.default_rng(0)
    labels = np.array([0] * 450 + [1] * 50)
    rows = samples_of(rng.normal(size=(500, 7)), labels)
    blind = PeakNetworks(networks=16).fit(rows).predict(rows.features).probabilities
    assert blind[:, 1].mean() == pytest.approx(0.5, abs=0.06)


def test_the_gradient_equals_finite_differences():
    rng, layout = np.random.default_rng(2), Layout(7, 4, 3)
    inputs, labels = correlated(rng, 12)
    networks, weights = rng.normal(0, 0.4, (2, layout.size)), rng.random((2, 12))
    targets = np.eye(3)[labels].T

    def loss(flat):
        log_probabilities = layout.forward(flat.reshape(2, -1), inputs)[1]
        return -(log_probabilities[:, labels, np.arange(12)] * weights).sum()

    errors, gradient = layout.gradient(networks, inputs, targets, weights)
    assert (errors * weights).sum() == pytest.approx(loss(networks))
    assert gradient.ravel() == pytest.approx(approx_fprime(networks.ravel(), loss), abs=1e-4)


def test_a_network_learns_a_boundary_that_no_line_can():
    rng = np.random.default_rng(3)

    def crossed(count):
        heights = rng.normal(size=(count, 7)) * [1, 1, 0, 0, 0, 0, 0]
        return samples_of(heights, (heights[:, 0] * heights[:, 1] > 0).astype(int))

    train, test = crossed(300), crossed(300)
    network, line = (
        np.mean(method.fit(train).predict(test.features).probabilities.argmax(1) == test.labels)
        for method in (PeakNetworks(hidden=4, networks=16), PeakDiscriminant())
    )
    assert network > 0.9 > 0.65 > line


def test_early_stopping_keeps_a_network_from_learning_noise():
    rng, layout = np.random.default_rng(4), Layout(7, 8, 2)
    inputs, labels = rng.normal(size=(40, 7)), np.arange(40) % 2

    def memorised(held):
        networks = train(rng, layout, inputs, labels, np.ones(40), held, 0, 200, 10)
        return np.mean(layout.forward(networks, inputs)[1].argmax(axis=1) == labels)

    assert memorised(np.zeros((20, 40), bool)) == 1
    assert memorised(held_out(rng, 20, labels, np.arange(40), 0.2)) < 0.75


def test_a_fifth_of_each_class_is_held_out_by_whole_patients():
    labels, patients = np.repeat([0, 1], [30, 10]), np.r_[np.arange(30) // 3, [99] * 10]
    held = held_out(np.random.default_rng(5), 8, labels, patients, 0.2)
    assert (held[:, :30].sum(axis=1) == 6).all() and (held[:, 30:].sum(axis=1) == 2).all()
    assert set(held[:, :30].reshape(8, 10, 3).sum(axis=2).ravel()) == {0, 3}
    assert len(np.unique(held, axis=0)) > 4


@pytest.mark.parametrize(
    "method", [PeakNetworks(), PeakDiscriminant(), PeakDiscriminant.published()]
)
def test_one_row_a_class_is_enough(method):
    rows = samples_of(np.eye(7)[:2], np.arange(2))
    assert method.fit(rows).predict(rows.features).probabilities.argmax(axis=1).tolist() == [0, 1]
