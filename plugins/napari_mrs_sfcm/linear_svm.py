"""A linear support vector machine with a cross-validated cost and calibrated probabilities.

With many rows and few features, Newton's method on the primal problem (Keerthi and DeCoste 2005)
needs a handful of small linear solves, and fewer still from the answer to a similar problem.
"""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from napari_mrs import Array, Plot, Series, checkpoint

# A cost multiplies the mean loss, so that it means the same for any number of rows.
COSTS = (1.0, 10.0, 100.0, 1e3, 1e4, 1e5)
_FOLDS = 10
_SEARCH_ROWS = 10_000  # of each class
_MAX_STEPS = 50
_TOLERANCE = 1e-5  # of the objective's relative fall


class LinearSvm(TypedDict):
    """A trained SVM, as plain values that a model file can hold."""

    coefficients: Array  # (features + 1, classes): from raw features and a 1 to log odds
    limits: Array  # (2, features): the range seen in training
    mean: Array  # (features,)
    spread: Array
    cost: float


def hyperplane(rows: Array, weights: Array, start: Array) -> Array:
    """Minimise |w|² / 2 + Σ weight × max(0, 1 − row · w)², where rows carry their label's sign."""

    def objective(plane: Array, slack: Array) -> float:
        return plane @ plane / 2 + weights @ np.square(np.maximum(slack, 0))

    plane, slack = start, 1 - rows @ start
    value = objective(plane, slack)
    for _ in range(_MAX_STEPS):
        support = np.flatnonzero(slack > 0)
        active = rows.take(support, axis=0)
        pull = 2 * active.T * weights.take(support)
        step = np.linalg.solve(np.eye(len(plane)) + pull @ active, pull.sum(axis=1)) - plane
        change = rows @ step
        for size in 0.5 ** np.arange(30):
            if (lower := objective(plane + size * step, slack - size * change)) <= value:
                break
        plane, slack = plane + size * step, slack - size * change
        if value - lower <= _TOLERANCE * value:
            break
        value = lower
    return plane


def train(
    features: Array,
    labels: Array,
    weights: Array,
    patients: Array,
    cost: float | None = None,
    seed: int = 0,
) -> LinearSvm:
    """Fit each class against the rest, by default with the cost that cross-validates best."""
    count = int(labels.max()) + 1
    # A feature a row, since numpy is slow at reducing across a short last axis.
    columns = np.ones((features.shape[1] + 1, len(features)))
    scaled = columns[:-1]
    scaled[:] = features.T
    mean, spread = scaled.mean(axis=1), scaled.std(axis=1)
    limits = np.array([scaled.min(axis=1), scaled.max(axis=1)], dtype=features.dtype)
    spread[limits[0] == limits[1]] = 1
    scaled -= mean[:, None]
    scaled /= spread[:, None]
    rows = np.ascontiguousarray(columns.T)
    sides = [np.where(labels == k, 1.0, -1.0) for k in range(count == 2, count)]
    weights = weights / weights.sum()

    random = np.random.default_rng(seed)
    drawn, shares = _search_rows(labels, weights, random)
    folds = _folds(labels[drawn], patients[drawn], random)
    planes, best = np.zeros((len(sides), rows.shape[1])), np.inf
    costs = [cost] if cost else COSTS
    for done, cost in enumerate(costs):
        checkpoint("Training the SVM", done, len(costs))
        fits = [
            _cross_validated(rows[drawn], side[drawn], cost * shares, folds, start)
            for side, start in zip(sides, planes, strict=True)
        ]
        planes, scores = (np.array(part) for part in zip(*fits, strict=True))
        guesses = scores[0] > 0 if count == 2 else scores.argmax(axis=0)
        if (error := shares @ (guesses != labels[drawn])) < best:
            best, chosen = error, (planes, scores, cost)

    starts, scores, cost = chosen
    planes = np.array(
        [
            hyperplane(rows * side[:, None], cost * weights, start)
            for side, start in zip(sides, starts, strict=True)
        ]
    )
    mapping = _platt_scaling(scores, labels[drawn], shares / shares.mean(), count)
    coefficients = planes.T @ mapping[:-1]
    coefficients[:-1] /= spread[:, None]
    coefficients[-1] += mapping[-1] - mean @ coefficients[:-1]
    return LinearSvm(coefficients=coefficients, limits=limits, mean=mean, spread=spread, cost=cost)


def _search_rows(labels: Array, weights: Array, random: Generator) -> tuple[Array, Array]:
    """Enough rows of each class to choose a cost by, with weights that stand for all of it."""
    drawn, shares = [], []
    for label in range(labels.max() + 1):
        own = np.flatnonzero(labels == label)
        drawn.append(random.choice(own, min(len(own), _SEARCH_ROWS), replace=False))
        shares.append(weights[drawn[-1]] * weights[own].sum() / weights[drawn[-1]].sum())
    return np.concatenate(drawn), np.concatenate(shares)


def _folds(labels: Array, patients: Array, random: Generator) -> Array:
    """A fold for each row: by patient if that leaves each class to learn from, else at random."""
    for groups in (np.unique(patients, return_inverse=True)[1], random.permutation(len(labels))):
        folds = groups % _FOLDS
        counts = np.bincount(labels * _FOLDS + folds, minlength=_FOLDS * (labels.max() + 1))
        if (np.count_nonzero(counts.reshape(-1, _FOLDS), axis=1) > 2).all():
            return folds
    return np.full(len(labels), -1)  # too few rows to hold any out


def _cross_validated(
    rows: Array, side: Array, weights: Array, folds: Array, start: Array
) -> tuple[Array, Array]:
    """The plane from all rows, and each row's score from the plane that was fitted without it."""
    signed = rows * side[:, None]
    plane = hyperplane(signed, weights, start)
    scores = rows @ plane
    for fold in range(folds.max() + 1):
        held = folds == fold
        np.copyto(scores, rows @ hyperplane(signed, weights * ~held, plane), where=held)
    return plane, scores


def _clipped(features: Array, svm: LinearSvm) -> Array:
    """Features clipped to their training range, so that an extreme one cannot outweigh the rest."""
    return np.clip(features, *svm["limits"])


def probabilities(features: Array, svm: LinearSvm) -> Array:
    """(rows, classes)."""
    coefficients = svm["coefficients"].T.astype(np.float32)
    # A class a row, since numpy is slow at reducing along a short last axis.
    scores = coefficients[:, :-1] @ _clipped(features, svm).T + coefficients[:, -1:]
    return softmax(scores, axis=0).T


def _platt_scaling(scores: Array, labels: Array, weights: Array, count: int) -> Array:
    """Platt's scaling for `count` classes: a map from (scores, 1) to log odds against the first.

    `scores` has a column for each label.
    """
    inputs = np.vstack([scores, np.ones(len(labels))])
    # Platt's softened targets keep the slope finite where the classes do not overlap.
    softening = (1 / (np.bincount(labels, minlength=count) + 2))[labels]
    targets = np.where(
        np.arange(1, count)[:, None] == labels, 1 - softening, softening / (count - 1)
    )
    mapping = np.zeros((count, len(inputs)))
    for _ in range(_MAX_STEPS):
        estimates = softmax(mapping @ inputs, axis=0)[1:]
        gradient = (weights * (estimates - targets)) @ inputs.T
        hessian = np.block(
            [
                [
                    inputs * (weights * p * ((a == b) - q)) @ inputs.T
                    for b, q in enumerate(estimates)
                ]
                for a, p in enumerate(estimates)
            ]
        )
        step = np.linalg.solve(hessian + 1e-6 * np.eye(len(hessian)), gradient.ravel())
        mapping[1:] -= step.reshape(gradient.shape)
        if np.abs(step).max() < 1e-3:
            break
    return mapping.T


def _by_name(terms: Array, names: Sequence[str]) -> tuple[list[str], Array]:
    """The features' distinct names, and the sum of the terms of each."""
    distinct = list(dict.fromkeys(names))
    return distinct, np.equal.outer(distinct, names) @ terms


def weights_plot(svm: LinearSvm, names: Sequence[str], classes: Sequence[str]) -> Plot:
    names, weights = _by_name(svm["coefficients"][:-1] * svm["spread"][:, None], names)
    bars = [Series(names, weights[:, k], classes[k], "bars") for k in range(1, len(classes))]
    return Plot("The SVM's weights", bars, "", f"log odds against {classes[0]}, for 1 SD more")


def reasons_plot(svm: LinearSvm, row: Array, names: Sequence[str], classes: Sequence[str]) -> Plot:
    """What speaks for one row's class, and against the next likeliest."""
    second, first = np.argsort(probabilities(row[None], svm)[0])[-2:]
    weights = svm["coefficients"][:-1, first] - svm["coefficients"][:-1, second]
    names, terms = _by_name(weights * (_clipped(row, svm) - svm["mean"]), names)
    return Plot(
        f"Why {classes[first]}, not {classes[second]}",
        [Series(names, terms, classes[first], "bars")],
        y_label="log odds, from the mean training voxel",
    )
