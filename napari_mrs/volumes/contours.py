"""Turning planar contours into voxels, on a grid of any orientation."""

from collections.abc import Mapping, Sequence
from math import prod

import numpy as np

from napari_mrs.data import Array, Grid
from napari_mrs.errors import InputError

_SAME_PLANE_MM = 0.1
_THICKEST_SLICE_MM = 10
_USUAL_SLICE_MM = 5  # Planes that are further apart more likely skip slices.


def plane_spacing(structures: Sequence[Sequence[Array]]) -> float | None:
    """How far apart the planes of the contours lie where they are closest, if they show it."""
    gaps = np.concatenate([[], *(np.diff(_planes(polygons)[1]) for polygons in structures)])
    gaps = gaps[gaps <= _THICKEST_SLICE_MM + _SAME_PLANE_MM]
    return float(np.median(gaps[gaps < 1.5 * gaps.min()])) if gaps.size else None


def grid_for(structures: Sequence[Sequence[Array]], grids: Mapping[Grid, bool]) -> Grid:
    """The grid that loses least of the contours, whatever the order of the grids.

    It holds them all. Then it is the one that they were drawn on: as their planes show, as their
    points do if they trace voxels, and as `grids` says of each. Then it is the finest.
    """
    points = np.concatenate([polygon for polygons in structures for polygon in polygons])

    def merit(grid: Grid) -> tuple[float, ...]:
        at = grid.to_indices(points)
        held = ((at > -0.6) & (at < np.subtract(grid.shape, 0.4))).all(axis=1).mean()
        on_planes = (np.abs(at - at.round()).max(axis=0) < 0.1).any()
        is_traced = on_planes and np.abs(2 * at - (2 * at).round()).max() < 0.1
        # What traces the voxels of one grid also traces those of a grid twice as fine.
        size = grid.voxel_ml if is_traced else -grid.voxel_ml
        return held, on_planes, is_traced, grids[grid], round(size, 9), *grid.corners.mean(axis=0)

    return max(grids, key=merit) if len(grids) > 1 else next(iter(grids))


def slice_thickness(
    structures: Sequence[Sequence[Array]], grid: Grid, spacing_mm: float | None, series_length: int
) -> float | None:
    """That of the slices on which the contours were drawn, of which they may skip some.

    `series_length` counts those slices, or is 0 if unknown. Contours that lie on the grid's planes
    were drawn on it, unless their series has clearly fewer slices.
    """
    if spacing_mm is None:
        return None
    indices = grid.to_indices(np.concatenate([p for polygons in structures for p in polygons]))
    normal, depths, _ = _planes(max(structures, key=len))
    steps = np.abs(normal @ grid.voxel_to_ras[:3, :3])
    across = int((steps / grid.spacing).argmax())
    on_planes = np.abs(indices[:, across] - indices[:, across].round()).max() < 0.1
    # Some programs list only the slices that have contours.
    is_coarser = len(depths) < series_length < 0.75 * grid.shape[across]
    if on_planes and not is_coarser:
        return min(spacing_mm, float(steps[across]))
    return min(spacing_mm, max(_USUAL_SLICE_MM, float(steps[across])))


def fill_contours(
    polygons: Sequence[Array],
    grid: Grid,
    spacing_mm: float | None,
    thickness_mm: float | None = None,
) -> Array:
    """The voxels whose centres lie in the polygons, each (points, 3) in RAS mm, as flat indices.

    A polygon reaches half of `thickness_mm`, or else of the spacing or a voxel, to either side of
    its plane, and half-way to one that it faces `spacing_mm` away. One inside another is a hole.
    The indices count along the first axis first.
    """
    normal, depths, planes = _planes(polygons)
    spacing = spacing_mm or float(np.abs(normal @ grid.voxel_to_ras[:3, :3]).max())
    thickness = thickness_mm or spacing
    # Neighbouring slabs share their face, so that rounding leaves no voxel between them.
    lows, highs = depths - thickness / 2, depths + thickness / 2
    for n, gap in enumerate(np.diff(depths)):
        if gap < 1.5 * thickness or (
            gap < 1.5 * spacing and _face(planes[n], planes[n + 1], normal)
        ):
            highs[n] = lows[n + 1] = depths[n] + gap / 2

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


def _face(lower: Sequence[Array], upper: Sequence[Array], normal: Array) -> bool:
    """False if, seen along the normal, the polygons of two planes lie side by side."""
    one, other = np.concatenate(lower), np.concatenate(upper)
    apart = other.mean(axis=0) - one.mean(axis=0)
    apart -= (apart @ normal) * normal
    is_concentric = np.linalg.norm(apart) < _SAME_PLANE_MM
    return bool(is_concentric or (other @ apart).min() < (one @ apart).max())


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
