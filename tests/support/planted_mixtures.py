"""Prepared spectra made of a few peaks, with known mixture weights."""

import numpy as np

import napari_mrs as mrs

PPM = np.linspace(0.2, 4.0, 381)
CLASSES = ("normal", "low", "high")
CENTRES = np.array([2.01, 3.02, 3.21, 3.55, 1.3, 0.9])
HEIGHTS = np.array(
    [[1.0, 0.5, 0.4, 0.2, 0.1, 0.1], [0.4, 0.5, 1.0, 0.6, 0.2, 0.1], [0.1, 0.1, 0.4, 0.1, 1.0, 0.4]]
)


def unit(rows):
    return (rows / np.linalg.norm(rows, axis=-1, keepdims=True)).astype(np.float32)


def peaks(centres=CENTRES, width=0.03):
    """Complex Lorentzians."""
    return 1 / (1 + 1j * (PPM - np.reshape(centres, (-1, 1))) / width)


def pure(rng, labels, heights=HEIGHTS, shapes=None):
    """A spectrum for each label, each peak's height varying by 10 %."""
    shapes = peaks().real if shapes is None else shapes
    return unit(heights[labels] * rng.lognormal(0, 0.1, heights[labels].shape) @ shapes)


def noisy(rng, spectra, noise=0.004):
    return unit(spectra + rng.normal(0, noise, spectra.shape))


def training(count=30, seed=0, heights=HEIGHTS, shapes=None):
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(heights)), count)
    classes = CLASSES[: len(heights)] if len(heights) <= 3 else tuple(map(str, range(len(heights))))
    rows = np.arange(len(labels))
    spectra = noisy(rng, pure(rng, labels, heights, shapes))
    return mrs.Samples(spectra, labels, classes, np.ones(len(rows)), rows, rows, PPM)


def mixtures(count=300, seed=1, heights=HEIGHTS, shapes=None, noise=0.004):
    """Spectra of patients not in training, and their weights."""
    rng = np.random.default_rng(seed)
    weights = rng.dirichlet(np.full(len(heights), 1.5 / len(heights)), count)
    parts = pure(rng, np.tile(np.arange(len(heights)), (count, 1)), heights, shapes)
    return noisy(rng, unit(np.einsum("vk,vkp->vp", weights, parts)), noise), weights


def error(method, spectra, weights):
    return np.mean((method.predict(spectra).probabilities - weights) ** 2)
