from dataclasses import replace

import numpy as np
import pytest

from napari_mrs import InputError
from napari_mrs_smm.convex_nmf import ConvexNMF, factorise
from planted_mixtures import HEIGHTS, PPM, error, mixtures, peaks, training, unit


def unlabelled(spectra):
    rows = np.arange(len(spectra))
    samples = training(1)
    changes = {"labels": -np.ones_like(rows), "weights": np.ones(len(rows)), "classes": ()}
    return replace(samples, features=spectra, case=rows, patient=rows, **changes)


def ding(spectra, members, iterations):
    """The updates of Ding, Li and Jordan, on the whole matrix of inner products."""
    products = spectra @ spectra.T
    plus, minus = np.maximum(products, 0), np.maximum(-products, 0)
    g = members + 0.2
    w = g / members.sum(axis=0)
    for _ in range(iterations):
        g = g * np.sqrt((plus @ w + g @ w.T @ minus @ w) / (minus @ w + g @ w.T @ plus @ w))
        w = w * np.sqrt((plus @ g + minus @ w @ g.T @ g) / (minus @ g + plus @ w @ g.T @ g))
    return w, g


def test_updates_are_the_published_ones_on_positive_spectra():
    spectra, weights = mixtures(60, noise=0)
    members = np.eye(3)[weights.argmax(axis=1)]
    for ours, theirs in zip(
        factorise(spectra, members, 40), ding(spectra, members, 40), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3)


def test_on_signed_spectra_the_error_falls_to_the_published_one():
    spectra, weights = mixtures(60, shapes=peaks().real * np.c_[[1, 1, 1, 1, -1, 1]])
    members = np.eye(3)[weights.argmax(axis=1)]

    def left(loadings, amounts):
        return np.sum((spectra - amounts @ loadings.T @ spectra) ** 2)

    errors = [left(*factorise(spectra, members, count)) for count in (0, 1, 10, 100, 1000)]
    assert (np.diff(errors) < 0).all()
    assert errors[-1] == pytest.approx(left(*ding(spectra, members, 1000)), rel=0.05)


@pytest.mark.parametrize("method", [ConvexNMF(), ConvexNMF.published()], ids=["default", "paper"])
def test_sources_are_the_tissues_commonest_first(method):
    spectra = training().features[np.r_[0:10, 30:60, 60:80]]
    method.fit(unlabelled(spectra))
    tissues = unit(HEIGHTS @ peaks().real)[[1, 2, 0]]
    assert np.vecdot(method.sources_, tissues).min() > 0.99
    mixed, weights = mixtures()
    assert error(method, mixed, weights[:, [1, 2, 0]]) < 0.003
    curves = {s.label: s.y for s in method.explain(mixed[0], mixed[0], "abc").series}
    assert np.sum((curves["fit"] - mixed[0]) ** 2) < 0.03


def test_the_default_sees_through_a_baseline():
    spectra, weights = mixtures()
    rolled = unit(spectra + 0.02 * (4 - PPM))
    samples = unlabelled(training().features[np.r_[0:30, 30:50, 60:70]])
    assert error(ConvexNMF().fit(samples), rolled, weights) < 0.003
    assert error(ConvexNMF.published().fit(samples), rolled, weights) > 0.006


def test_too_few_different_spectra_are_refused():
    with pytest.raises(InputError, match=r"sources \(3\); found 2"):
        ConvexNMF().fit(unlabelled(training().features[[0, 0, 1, 1]]))
