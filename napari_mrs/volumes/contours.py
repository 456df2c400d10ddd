"""Turning planar contours into voxels, on a grid of any orientation."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from napari_mrs.data import Array, Grid
from napari_mrs.errors import InputError

_SAME_PLANE_MM = 0.1
_THICKEST_SLICE_MM = 10


def plane_spacing(structures: Sequence[Sequence[Array]]) -> float | None:
    """How far apart the slices were on which the contours were drawn, if they show it."""
    gaps = np.concatenate([[], *(np.diff(_planes(polygons)[1]) for polygons in structures)])
    gaps = gaps[gaps <= _THICKEST_SLICE_MM + _SAME_PLANE_MM]
    return float(np.median(gaps[gaps < 1.5 * gaps.min()])) if gaps.size else None


def fill_contours(polygons: Sequence[Array], grid: Grid, spacing_mm: float | None) -> Array:
    """The voxels whose centres lie in the polygons, each (points, 3) in RAS mm, as flat indices.

    A polygon reaches half of `spacing_mm`, or of a voxel, to either side of its plane.
    One inside another is a hole. The indices count along the first axis first.
    """
    axes, depths, planes = _planes(polygons)
    spacing = spacing_mm or float(np.abs(axes[2] @ grid.voxel_to_ras[:3, :3]).max())
    # Neighbouring slabs share their face, so that rounding leaves no voxel between them.
    lows, highs = depths - spacing / 2, depths + spacing / 2
    touching = np.flatnonzero(np.diff(depths) < 1.5 * spacing)
    highs[touching] = lows[touching + 1] = (depths[touching] + depths[touching + 1]) / 2

    found = [np.empty((0, 3), dtype=int)]
    for low, high, plane in zip(lows - 1e-4, highs - 1e-4, planes, strict=True):
        starts = np.concatenate(plane)
        ends = np.concatenate([np.roll(polygon, -1, axis=0) for polygon in plane])
        box = product(*zip([*starts.min(axis=0), low], [*starts.max(axis=0), high], strict=True))
        voxels = _voxels_within(grid.to_indices(np.array(list(box)) @ axes), grid.shape)
        points = grid.to_ras(voxels) @ axes.T
        in_slab = (low <= points[:, 2]) & (points[:, 2] < high)
        found.append(voxels[in_slab][_inside(points[in_slab], starts, ends)])
    return np.ravel_multi_index(np.concatenate(found).T, grid.shape, order="F")


def _planes(polygons: Sequence[Array]) -> tuple[Array, Array, list[list[Array]]]:
    """Axes as rows with the normal last, each plane's depth, and its polygons in two dimensions."""
    spread = np.concatenate([polygon - polygon.mean(axis=0) for polygon in polygons])
    if not np.isfinite(spread).all():
        raise InputError("a contour has a point that is not a number")
    normal = np.linalg.eigh(spread.T @ spread)[1][:, 0]
    if np.abs(spread @ normal).max() > 5 * _SAME_PLANE_MM:
        raise InputError("the contours of a structure do not lie in parallel planes")
    across = np.cross(normal, np.eye(3)[np.abs(normal).argmin()])
    across /= np.linalg.norm(across)
    axes = np.array([across, np.cross(normal, across), normal])
    depths = np.array([polygon.mean(axis=0) for polygon in polygons]) @ normal
    order = np.argsort(depths)
    groups = np.split(order, 1 + np.flatnonzero(np.diff(depths[order]) > _SAME_PLANE_MM))
    planes = [[polygons[index] @ axes[:2].T for index in group] for group in groups]
    return axes, np.array([depths[group].mean() for group in groups]), planes


def _voxels_within(corners: Array, shape: tuple[int, ...]) -> Array:
    low = np.clip(np.ceil(corners.min(axis=0) - 1e-6), 0, shape).astype(int)
    high = np.clip(np.floor(corners.max(axis=0) + 1e-6) + 1, 0, shape).astype(int)
    return np.indices(np.maximum(high - low, 0)).reshape(3, -1).T + low


def _inside(points: Array, starts: Array, ends: Array) -> Array:
    """Whether a ray from each point crosses an odd number of the edges."""
    order = np.argsort(points[:, 1])
    first, last = np.searchsorted(points[order, 1], np.sort([starts[:, 1], ends[:, 1]], axis=0))
    counts = last - first
    edge = np.repeat(np.arange(len(starts)), counts)
    point = order[np.arange(len(edge)) + (last - counts.cumsum())[edge]]
    run, rise = (ends - starts)[edge].T
    crossing = starts[edge, 0] + (points[point, 1] - starts[edge, 1]) * run / rise
    return np.bincount(point[points[point, 0] < crossing], minlength=len(points)) % 2 == 1
