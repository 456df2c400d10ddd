"""ROC curves and calibration, from counts of negatives and positives at rising levels of a score.

Counts serve for cases and for millions of voxels alike, and a bootstrap only has to reweigh them.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from napari_mrs.data import Array

_CATEGORIES = 20
_CALIBRATION_BINS = 10


def area(negatives: Array, positives: Array) -> Array:
    """The area under the empirical curve, over the last axis. A tie counts half."""
    below = np.cumsum(negatives, axis=-1) - negatives / 2
    return (positives * below).sum(axis=-1) / (negatives.sum(axis=-1) * positives.sum(axis=-1))


def empirical(negatives: Array, positives: Array) -> tuple[Array, Array]:
    """False and true positive rates at the curve's corners, from the strictest threshold down."""
    counts = _runs(negatives, positives)[:, ::-1]
    false, true = np.cumsum(np.pad(counts, ((0, 0), (1, 0))), axis=1)
    return false / false[-1], true / true[-1]


def binormal(negatives: Array, positives: Array) -> tuple[float, float] | None:
    """Fit TPR = Φ(a + b Φ⁻¹(FPR)) by maximum likelihood on the ranks (Dorfman and Alf 1969).

    None where the classes overlap too little to determine a curve.
    """
    from scipy.optimize import minimize

    counts = _runs(negatives, positives)
    if counts.shape[1] > _CATEGORIES:
        shares = (counts / counts.sum(axis=1, keepdims=True)).mean(axis=0)
        category = (_CATEGORIES * (np.cumsum(shares) - shares / 2)).astype(int)
        counts = np.add.reduceat(counts, np.unique(category, return_index=True)[1], axis=1)
    below = np.cumsum(counts, axis=1)[:, :-1] / counts.sum(axis=1, keepdims=True)
    inner = ((below > 1e-9) & (below < 1 - 1e-9)).all(axis=0)
    if counts.shape[1] < 4 or not inner.any():
        return None
    counts = counts / counts.sum()

    def cost(x: Array) -> tuple[float, Array]:
        a, b, steps = x[0], np.exp(x[1]), np.append(x[2], np.exp(x[3:]))
        cuts = np.cumsum(steps)
        z = np.stack([cuts, b * cuts - a])
        mass = np.diff(ndtr(z), prepend=0, append=1) + 1e-12
        slope = np.diff(counts / mass) * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
        by_step = np.cumsum((slope[0] + b * slope[1])[::-1])[::-1] * np.append(1, steps[1:])
        gradient = np.concatenate([[-slope[1].sum(), b * slope[1] @ cuts], by_step])
        return -(counts * np.log(mass)).sum(), gradient

    shift = np.sqrt(2) * ndtri(np.clip(area(*counts), 0.01, 0.99))
    cuts = ndtri(below.mean(axis=0)) * np.hypot(1, shift / 2) + shift / 2
    start = np.concatenate([[shift, 0, cuts[0]], np.log(np.diff(cuts))])
    bounds = [(-20, 20), (-3, 3), (-10, 10), *[(-20, 3)] * (len(start) - 3)]
    best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(best[0]), float(np.exp(best[1]))


def binormal_curve(a: float, b: float) -> tuple[Array, Array]:
    false = np.linspace(0, 1, 41) ** 2
    return false, ndtr(a + b * ndtri(false))


def binormal_area(a: float, b: float) -> float:
    return float(ndtr(a / np.hypot(1, b)))


def calibration(negatives: Array, positives: Array, levels: Array) -> tuple[Array, Array, Array]:
    """By tenth of probability: the mean predicted, the share that is positive, and the count."""
    tenth = np.minimum(levels * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    totals = negatives + positives
    predicted, found, count = (np.bincount(tenth, w) for w in (levels * totals, positives, totals))
    used = count > 0
    return predicted[used] / count[used], found[used] / count[used], count[used]


def _runs(negatives: Array, positives: Array) -> Array:
    """(2, levels) with neighbouring levels of only one and the same class merged."""
    counts = np.stack([negatives, positives]).astype(float)
    counts = counts[:, counts.any(axis=0)]
    kind = (counts[0] > 0) + 2 * (counts[1] > 0)
    return np.add.reduceat(
        counts, np.flatnonzero((np.diff(kind, prepend=0) != 0) | (kind == 3)), axis=1
    )
