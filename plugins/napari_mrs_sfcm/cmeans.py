"""Spatial fuzzy c-means (Chuang et al. 2006)."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from napari_mrs import Array, checkpoint

from .filters import box, filtered

_MAX_ITERATIONS = 100
_TOLERANCE = 2e-3  # of a centre's movement, in the scaled channels' units
_TINY = np.float32(1e-6)


def iterations(
    values: Array,
    centres: Array,
    mask: Array,
    spacing: Array,
    *,
    fuzziness: float,
    window_mm: float,
    p: float = 1,
    q: float = 1,
) -> Iterator[tuple[Array, Array]]:
    """Yield ever better centres (clusters, channels) and memberships (clusters, rows)."""
    columns = np.ascontiguousarray(values.T, dtype=np.float32)
    lengths = np.square(columns).sum(axis=0)
    centres = centres.astype(np.float32)
    window = box(spacing, window_mm)
    inside = np.flatnonzero(mask)
    images = np.zeros((len(centres), mask.size), dtype=np.float32)
    while True:
        distances = (-2 * centres) @ columns
        distances += lengths
        distances += np.square(centres).sum(axis=1, keepdims=True)
        np.maximum(distances, _TINY, out=distances)
        # Relative to the nearest centre, so that no power overflows.
        memberships = (distances.min(axis=0) / distances) ** (1 / (fuzziness - 1))
        memberships /= memberships.sum(axis=0)
        if q:
            for image, membership in zip(images, memberships, strict=True):
                image[inside] = membership
            support = filtered(images.reshape(-1, *mask.shape), window).reshape(images.shape)
            memberships **= p
            memberships *= support.take(inside, axis=1) ** q
            memberships /= memberships.sum(axis=0)
        weights = memberships * memberships ** (fuzziness - 1)
        centres = weights @ columns.T / (weights.sum(axis=1, keepdims=True) + _TINY)
        yield centres, memberships


def settled(steps: Iterator[tuple[Array, Array]]) -> tuple[Array, Array]:
    """The centres and memberships at which `iterations` comes to rest."""
    previous, memberships = next(steps)
    for done, step in enumerate(islice(steps, _MAX_ITERATIONS)):
        checkpoint("Clustering", done, _MAX_ITERATIONS)
        centres, memberships = step
        moved, previous = np.abs(centres - previous).max(), centres
        if moved < _TOLERANCE:
            break
    return previous, memberships
