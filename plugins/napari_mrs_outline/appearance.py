"""What a lesion looks like in this case's channels, against the tissue about it."""

from collections import Counter

import numpy as np
from scipy.special import expit

from napari_mrs import Array

_SAMPLES = 700  # of each side
_LANDMARKS = 24
_LIKENESS = 0.7  # a landmark's reach, in standard deviations a channel
_RIDGE = 0.003
_MOST_FOR, _MOST_AGAINST = 4.0, 2.0  # log odds. Parts of a lesion often look normal.


def standardised(images: Array, region: Array) -> Array:
    """Each channel in standard deviations of a region. One that is flat or absent there is NaN."""
    scaled = np.full_like(images, np.nan)
    for channel, image in enumerate(images):
        seen = image[region & np.isfinite(image)].astype(float)
        if seen.size and seen.std() > 1e-5 * np.abs(seen).max():
            scaled[channel] = np.clip((image - float(seen.mean())) / float(seen.std()), -3, 3)
    return scaled


def evidence(images: Array, lesion: Array, about: Array, wanted: Array) -> Array:
    """The log odds of lesion in the `wanted` voxels, learnt from two maps of weights.

    Each common combination of channels gets its own classifier, so that the end of one scan's
    field of view is no edge.
    """
    odds = np.full(wanted.shape, -_MOST_AGAINST, dtype=np.float32)
    odds[wanted] = 0
    if not (lesion.any() and about.any()):
        return odds
    rows = images.reshape(len(images), -1)
    sample = rows[:, np.concatenate([_evenly_drawn(lesion), _evenly_drawn(about)])]
    is_lesion = np.repeat([True, False], _SAMPLES)
    waiting = wanted.copy()
    for channels in _combinations(np.isfinite(sample)):
        usable = np.isfinite(sample[channels]).all(axis=0)
        if np.bincount(is_lesion[usable], minlength=2).min() < 10:
            continue
        values = sample[channels][:, usable].T
        landmarks = values[np.linspace(0, len(values) - 1, _LANDMARKS).astype(int)]
        weights = _logistic_fit(_features(values, landmarks), is_lesion[usable])
        voxels = waiting & np.isfinite(images[channels]).all(axis=0)
        odds[voxels] = _features(rows[:, voxels.ravel()][channels].T, landmarks) @ weights
        waiting &= ~voxels
    return np.clip(odds, -_MOST_AGAINST, _MOST_FOR)


def _evenly_drawn(weights: Array) -> Array:
    """Flat indices in proportion to the weights, with no random numbers."""
    running = np.cumsum(weights, dtype=float)
    return np.searchsorted(running, (np.arange(_SAMPLES) + 0.5) / _SAMPLES * running[-1])


def _combinations(has_data: Array) -> list[Array]:
    """The four commonest sets of channels that the samples have, the fullest first."""
    counts = Counter(map(bytes, np.ascontiguousarray(has_data.T)))
    common = [np.frombuffer(key, dtype=bool) for key, _ in counts.most_common(4)]
    return sorted(filter(np.any, common), key=np.count_nonzero, reverse=True)


def _features(values: Array, landmarks: Array) -> Array:
    """A constant, the channels, and the likeness to each landmark: a lesion has several tissues."""
    squares = (values**2).sum(axis=1)[:, None] - 2 * values @ landmarks.T + (landmarks**2).sum(1)
    likeness = np.exp(squares * (-0.5 / _LIKENESS**2 / values.shape[1]))
    return np.hstack([np.ones_like(values[:, :1]), values, likeness])


def _logistic_fit(features: Array, is_lesion: Array) -> Array:
    """Newton's method, with both sides weighted alike. It takes a millisecond."""
    shares = 1 / np.where(is_lesion, is_lesion.sum(), (~is_lesion).sum())
    weights = np.zeros(features.shape[1])
    ridge = np.diag([1e-6, *[_RIDGE] * (len(weights) - 1)])
    for _ in range(5):
        p = expit(features @ weights)
        slope = features.T @ (shares * (is_lesion - p)) - ridge @ weights
        weights += np.linalg.solve(features.T * (shares * p * (1 - p)) @ features + ridge, slope)
    return weights.astype(np.float32)
