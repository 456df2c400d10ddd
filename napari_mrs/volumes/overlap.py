"""How well two outlines of one case agree."""

import numpy as np

from napari_mrs.data import Array

from .components import Lesions
from .measures import voxels_on


def agreement(first: Lesions, second: Lesions) -> dict[str, float | None]:
    """Dice and the distances between the surfaces, of all lesions together.

    Outlines on different grids are compared on the coarser one, so that the same drawing agrees
    with itself. That grid is continued as far as the other outline goes.
    """
    found: dict[str, float | None] = dict.fromkeys(("dice", "mean_surface_mm", "hausdorff_95_mm"))
    if not (first and second):
        return found | {"dice": 0.0 if first or second else None}
    grid = max(first.grid, second.grid, key=lambda grid: round(grid.spacing.prod(), 6))
    voxels = [voxels_on(grid, lesions)[0] for lesions in (first, second)]
    # With a voxel to spare all round, so that a neighbour's flat index is always its own.
    corner = np.minimum(*(own.min(axis=0) for own in voxels)) - 1
    shape = np.maximum(*(own.max(axis=0) for own in voxels)) + 2 - corner
    a, b = (_distinct(np.ravel_multi_index((own - corner).T, shape)) for own in voxels)
    found["dice"] = 2 * int(_among(a, b).sum()) / (len(a) + len(b))
    if grid.affine is None:
        return found
    from scipy.spatial import KDTree

    one, other = (grid.to_ras(_surface(flat, shape)) for flat in (a, b))
    ways = KDTree(other).query(one)[0], KDTree(one).query(other)[0]
    return found | {
        "mean_surface_mm": float(np.concatenate(ways).mean()),
        "hausdorff_95_mm": float(max(np.quantile(way, 0.95) for way in ways)),
    }


def _distinct(flat: Array) -> Array:
    flat = np.sort(flat)  # `np.unique` hashes, which takes ten times as long here.
    return flat[np.diff(flat, prepend=-1) > 0]


def _among(wanted: Array, rising: Array) -> Array:
    return rising.take(np.searchsorted(rising, wanted), mode="clip") == wanted


def _surface(flat: Array, shape: Array) -> Array:
    """The indices of the voxels that have a face on the outside."""
    steps = 1, int(shape[2]), int(shape[1]) * int(shape[2])
    neighbours = [_among(flat + sign * step, flat) for step in steps for sign in (-1, 1)]
    return np.transpose(np.unravel_index(flat[~np.logical_and.reduce(neighbours)], shape))
