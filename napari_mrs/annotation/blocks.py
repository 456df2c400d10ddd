"""Blocks of a grid's voxels, which may reach beyond the grid. Points are in RAS mm."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from napari_mrs.data import Array, Grid
from napari_mrs.volumes import bounding_box

Slices = tuple[slice, ...]


@dataclass(frozen=True, eq=False)
class Block:
    """A mask on some voxels of a grid."""

    array: Array
    voxels: Slices

    def put(self, target: Array, voxels: Slices, value: bool) -> None:
        """Set this mask's voxels in an array that holds other `voxels` of the same grid."""
        ours, theirs = corners_of(self.voxels), corners_of(voxels)
        shared = np.clip(ours, *theirs)
        if (shared[1] > shared[0]).all():
            mask = self.array[between(*shared - ours[0])]
            np.copyto(target[between(*shared - theirs[0])], value, where=mask)

    def trimmed(self) -> "Block":
        part = bounding_box(self.array)
        return Block(self.array[part], shifted(part, corners_of(self.voxels)[0]))


def between(low: Iterable[float], high: Iterable[float]) -> Slices:
    return tuple(slice(int(a), int(b)) for a, b in zip(low, high, strict=True))


def corners_of(voxels: Slices) -> Array:
    """The starts and the stops, as two rows."""
    return np.array([(part.start, part.stop) for part in voxels]).T


def shifted(voxels: Slices, by: Array) -> Slices:
    return between(*corners_of(voxels) + by)


def spanning(blocks: Sequence[Slices]) -> Slices:
    corners = np.vstack([*map(corners_of, blocks)])
    return between(corners.min(axis=0), corners.max(axis=0))


def voxels_of(points: Array, grid: Grid) -> Array:
    """The voxel that holds each point, or the nearest."""
    nearest = np.floor(grid.to_indices(points) + 0.5).astype(int)
    return np.clip(nearest, 0, np.subtract(grid.shape, 1))


def voxels_about(grid: Grid, points: Array, clip: bool = True) -> Slices:
    """The voxels that hold some points and those beside them, which interpolation needs."""
    indices = grid.to_indices(points)
    low, high = np.floor(indices.min(axis=0)), np.ceil(indices.max(axis=0)) + 1
    if clip:
        low, high = np.clip(low, 0, grid.shape), np.clip(high, 0, grid.shape)
    return between(low, high)


def block_of(grid: Grid, voxels: Slices) -> Grid:
    """Like `Grid.cropped`, for voxels that may lie beyond the grid."""
    affine = grid.voxel_to_ras.copy()
    affine[:3, 3] = grid.to_ras([part.start for part in voxels])
    return Grid(tuple(int(part.stop - part.start) for part in voxels), affine)


def covers(grid: Grid, point: Array) -> bool:
    return bool(
        (np.abs(2 * grid.to_indices(point) + 1 - grid.shape) <= np.add(grid.shape, 1e-3)).all()
    )


def cube_about(point: Array, reach_mm: float) -> Array:
    return point + reach_mm * np.array(list(product((-1, 1), repeat=3)))
