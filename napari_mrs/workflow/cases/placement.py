"""Whether the images of one case lie where they can belong together."""

import numpy as np

from napari_mrs.data import Grid
from napari_mrs.errors import InputError

_LATTICE = (np.indices((8, 8, 8)).reshape(3, -1).T + 0.5) / 8


def overlap(first: Grid, second: Grid) -> bool:
    def reaches(inner: Grid, outer: Grid) -> bool:
        corners = outer.to_indices(inner.corners) + 0.5
        return bool((corners.max(axis=0) > 0).all() and (corners.min(axis=0) < outer.shape).all())

    return first.matches(second) or (reaches(first, second) and reaches(second, first))


def is_default(grid: Grid) -> bool:
    """Whether the affine is the one that scripts write when they have none: 1 mm from 0."""
    return grid.affine is not None and np.array_equal(np.abs(grid.affine), np.eye(4))


def check_placed(own: Grid, scan: Grid) -> None:
    """Refuse what has the scan's shape and yet lies mostly elsewhere: it has lost its header."""

    def share(inner: Grid, outer: Grid) -> float:
        at = outer.to_indices(inner.to_ras(_LATTICE * inner.shape - 0.5)) + 0.5
        return float(((at >= 0) & (at <= outer.shape)).all(axis=1).mean())

    suspect = own.shape == scan.shape and max(own.shape) > 1 and not own.matches(scan)
    if suspect and min(share(own, scan), share(scan, own)) < 0.5:
        raise InputError(
            "has the scan's shape, but the two hardly overlap; is it of another scan, or was one "
            "of them saved without its affine?"
        )
