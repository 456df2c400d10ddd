"""Turning planar contours into voxels, on a grid of any orientation."""

from collections.abc import Sequence
from math import prod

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
    normal, depths, planes = _planes(polygons)
    spacing = spacing_mm or float(np.abs(normal @ grid.voxel_to_ras[:3, :3]).max())
    # Neighbouring slabs share their face, so that rounding leaves no voxel between them.
    lows, highs = depths - spacing / 2, depths + spacing / 2
    touching = np.flatnonzero(np.diff(depths) < 1.5 * spacing)
    highs[touching] = lows[touching + 1] = (depths[touching] + depths[touching + 1]) / 2

    # Rows of voxels run along the grid's axis that lies flattest, and x counts voxels along them.
    steps = grid.voxel_to_ras[:3, :3].T
    along = int(np.round(np.abs(steps @ normal) / grid.spacing, 3).argmin())
    flat = steps[along] - (rise := steps[along] @ normal) * normal
    axes = np.array([flat / (flat @ flat), np.cross(normal, flat), normal])
    firsts = np.indices([1 if a == along else n for a, n in enumerate(grid.shape)]).reshape(3, -1)
    x, y, z = axes @ grid.to_ras(firsts.T).T
    offsets = np.asarray(np.ravel_multi_index(firsts, grid.shape, order="F"))
    count, stride = grid.shape[along], prod(grid.shape[:along])
    lowest, highest = np.sort([z, z + rise * (count - 1)], axis=0)

    found = []
    for low, high, plane in zip(lows - 1e-4, highs - 1e-4, planes, strict=True):
        near = np.flatnonzero((highest >= low) & (lowest < high))
        row, crossings = _crossings(y[near], [polygon @ axes[:2].T for polygon in plane])
        row = near[row]
        span, place = _ranges(*np.ceil(crossings - x[row]).clip(0, count).astype(int))
        row = row[span]
        depth = z[row] + rise * place
        found.append((offsets[row] + stride * place)[(low <= depth) & (depth < high)])
    return np.concatenate(found)


def _planes(polygons: Sequence[Array]) -> tuple[Array, Array, list[list[Array]]]:
    """The planes' normal, the depth of each along it, and its polygons."""
    spread = np.concatenate([polygon - polygon.mean(axis=0) for polygon in polygons])
    if not np.isfinite(spread).all():
        raise InputError("a contour has a point that is not a number")
    normal = np.linalg.eigh(spread.T @ spread)[1][:, 0]
    if np.abs(spread @ normal).max() > 5 * _SAME_PLANE_MM:
        raise InputError("the contours of a structure do not lie in parallel planes")
    depths = np.array([polygon.mean(axis=0) for polygon in polygons]) @ normal
    order = np.argsort(depths)
    groups = np.split(order, 1 + np.flatnonzero(np.diff(depths[order]) > _SAME_PLANE_MM))
    planes = [[polygons[index] for index in group] for group in groups]
    return normal, np.array([depths[group].mean() for group in groups]), planes


def _crossings(heights: Array, polygons: Sequence[Array]) -> tuple[Array, Array]:
    """Each stretch of a level line inside the polygons: which line, and x at its two ends."""
    starts = np.concatenate(polygons)
    ends = np.concatenate([np.roll(polygon, -1, axis=0) for polygon in polygons])
    order = np.argsort(heights)
    edge, rank = _ranges(*np.searchsorted(heights[order], np.sort([starts[:, 1], ends[:, 1]], 0)))
    line, (run, rise) = order[rank], (ends - starts)[edge].T
    x = starts[edge, 0] + (heights[line] - starts[edge, 1]) * run / rise
    pairs = np.lexsort((x, line)).reshape(-1, 2).T
    return line[pairs[0]], x[pairs]


def _ranges(starts: Array, stops: Array) -> tuple[Array, Array]:
    """The whole numbers in each range, after the range that each is from."""
    counts = stops - starts
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + (stops - counts.cumsum())[owner]
