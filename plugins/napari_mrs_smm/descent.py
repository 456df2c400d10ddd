"""The published estimator: a PCA model of each class, fitted by gradient descent.

Equation numbers are the paper's. Models and spectra may share leading axes, so that a study
can descend under many models at once.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_mrs import Array, checkpoint

from .tissues import ClassSpectra

_TINY = 1e-12
_VALUES_BETWEEN_CHECKS = 2**25


class Components(NamedTuple):
    """The principal components of one class."""

    mean: Array
    vectors: Array
    cumulative_variance: Array  # the variance that the first 0, 1, 2, ... vectors hold

    def needed(self, energy: float) -> int:
        """The fewest vectors that hold this share of the variance."""
        return int(
            np.searchsorted(self.cumulative_variance, energy * self.cumulative_variance[-1] - _TINY)
        )


class ClassModels(NamedTuple):
    """Equation 1 for every class."""

    means: Array  # (..., classes, points)
    vectors: Array  # (..., vectors, points): orthonormal within a class, or zero as padding
    owner: Array  # (vectors,): the class of each


def components(group: ClassSpectra) -> Components:
    shares = (group.weights / group.weights.sum()).astype(group.spectra.dtype)
    mean = shares @ group.spectra
    spread = np.sqrt(shares)[:, None] * (group.spectra - mean)
    _, singular, vectors = np.linalg.svd(spread, full_matrices=False)
    return Components(mean, vectors, np.cumsum(np.r_[0, singular.astype(float) ** 2]))


def class_models(classes: Sequence[Components], energy: float) -> ClassModels:
    counts = [one.needed(energy) for one in classes]
    return ClassModels(
        np.stack([one.mean for one in classes]),
        np.concatenate([one.vectors[:n] for one, n in zip(classes, counts, strict=True)]),
        np.repeat(np.arange(len(classes)), counts),
    )


def stacked(models: Sequence[ClassModels]) -> ClassModels:
    """Several models along a new first axis. A zero vector never takes part in the fit."""
    count, points = models[0].means.shape
    slots = np.max([np.bincount(model.owner, minlength=count) for model in models], axis=0)
    owner = np.repeat(np.arange(count), slots)
    vectors = np.zeros((len(models), len(owner), points), models[0].vectors.dtype)
    for padded, model in zip(vectors, models, strict=True):
        rank = np.arange(len(model.owner)) - np.searchsorted(model.owner, model.owner)
        padded[np.searchsorted(owner, model.owner) + rank] = model.vectors
    return ClassModels(np.stack([model.means for model in models]), vectors, owner)


class Energy:
    """Equation 4 for many spectra, as a function of class weights and eigenvector weights.

    Both have a column for each spectrum. Only inner products are kept, so the cost of a step does
    not depend on the length of a spectrum.
    """

    def __init__(self, models: ClassModels, spectra: Array) -> None:
        self.models, self.spectra = models, spectra
        count, self.size = models.means.shape[-2], len(models.owner)
        self.first = np.count_nonzero(models.owner == 0)
        self.member = (models.owner == np.arange(count)[:, None]).astype(models.means.dtype)
        atoms = np.concatenate([models.vectors, models.means], axis=-2)
        self.gram, self.seen = atoms @ atoms.mT, atoms @ spectra.mT
        self.amounts, self.slope = np.empty_like(self.seen), np.empty_like(self.seen)

    def start(self) -> tuple[Array, Array]:
        """Project each spectrum into each class, and favour the nearest (equations 9 and 10)."""
        (means, vectors, owner), spectra = self.models, self.spectra
        alphas = (
            self.seen[..., : self.size, :] - np.vecdot(vectors, means[..., owner, :])[..., None]
        )
        to_means = np.vecdot(spectra, spectra)[..., None, :] - 2 * self.seen[..., self.size :, :]
        to_means += np.vecdot(means, means)[..., None]
        residuals = np.maximum(to_means - self.member @ alphas**2, _TINY)
        return _on_simplex(1 - residuals / residuals.sum(axis=-2, keepdims=True)), alphas

    def gradient(self, weights: Array, alphas: Array, times: float = 1) -> tuple[Array, Array]:
        """A multiple of equations 5 and 7. It works in place, as a study takes many steps."""
        gram, amounts, slope = self.gram, self.amounts, self.slope
        vectors, means = np.s_[..., : self.size, :], np.s_[..., self.size :, :]
        first, rest = np.s_[..., : self.first, :], np.s_[..., self.first :, :]
        owners = self.member.T @ weights
        np.multiply(owners, alphas, out=amounts[vectors])
        amounts[means] = weights
        # The first class has the most vectors as a rule, and they need no products among them.
        np.matmul(gram[first][..., self.first :], amounts[rest], out=slope[first])
        slope[first] += amounts[first]
        np.matmul(gram[rest], amounts, out=slope[rest])
        slope -= self.seen
        slope *= 2 * times
        owners *= slope[vectors]
        slope[vectors] *= alphas
        return slope[means] + self.member @ slope[vectors], owners


def descend(models: ClassModels, spectra: Array, steps: int, size: float) -> tuple[Array, Array]:
    """The (..., spectra, classes) weights and (..., spectra, vectors) eigenvector weights."""
    energy = Energy(models, spectra)
    weights, alphas = energy.start()
    between_checks = 1 + _VALUES_BETWEEN_CHECKS // energy.seen.size
    for step in range(1, steps + 1):
        if step % between_checks == 0:
            checkpoint("Descending", step, steps)
        by_weight, by_alpha = energy.gradient(weights, alphas, size)
        weights = _on_simplex(weights - by_weight)
        alphas -= by_alpha
    return weights.mT, alphas.mT


def contributions(models: ClassModels, weights: Array, alphas: Array) -> Array:
    """The (classes, points) terms of equation 2 for one spectrum."""
    member = models.owner == np.arange(len(weights))[:, None]
    return weights[:, None] * (models.means + (member * alphas) @ models.vectors)


def _on_simplex(weights: Array) -> Array:
    weights = np.maximum(weights, _TINY)
    return weights / weights.sum(axis=-2, keepdims=True)
