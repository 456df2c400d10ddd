"""The voxels on which an outline is drawn: as fine as the images, and as wide as its lesions."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod

import numpy as np

from napari_mrs.data import Array, Case, Channel, Grid, Volume
from napari_mrs.pipeline import grids_of

from .blocks import block_of, covers
from .cropping import axes_of
from .finished import TUMOUR, outline_on

_MOST_VOXELS = 24_000_000  # Past this, voxels are not divided: each edit would be felt.
_ROOM_MM = 60.0


def blank_outline(case: Case) -> Volume:
    """An outline with no lesion, on the grid of the case's finest image.

    A PET that lies along the same axes lends its grid instead, in voxels cut to that size. It
    reaches further than MRI does, and a threshold on its voxels is then kept exactly.
    """
    grid = _finest(grids := grids_of(case))
    for pet in pets_of(case)[:1]:
        if np.allclose(axes_of(pet.grid), axes_of(grid), atol=0.01):
            grid = _divided(pet.grid, _parts(pet.grid, grids))
    simulated = any(image.simulated for image in case.channels.values())
    return outline_on(grid, np.zeros(grid.shape, np.uint8, order="F"), [TUMOUR], simulated)


def pets_of(case: Case) -> list[Volume]:
    return [x for name, x in case.channels.items() if Channel.named(name, x.unit).kind == "pet"]


def _finest(grids: Sequence[Grid]) -> Grid:
    return min(grids, key=lambda grid: round(grid.voxel_ml, 8))


def subdivided(labels: Volume, grids: Sequence[Grid]) -> Volume:
    """The very same regions, in voxels that are cut into parts as small as the finest grid's."""
    parts = _parts(labels.grid, grids)
    if max(parts) == 1:
        return labels
    array = labels.array.T
    for axis, count in enumerate(parts[::-1]):
        array = array.repeat(count, axis)
    return replace(labels, array=array.T, affine=_divided(labels.grid, parts).affine)


def _parts(grid: Grid, grids: Sequence[Grid]) -> list[int]:
    spans = np.linalg.solve(_finest(grids).voxel_to_ras[:3, :3], grid.voxel_to_ras[:3, :3])
    parts = np.maximum(np.floor(np.linalg.norm(spans, axis=0) + 0.25), 1).astype(int)
    while parts.max() > 1 and prod(grid.shape) * parts.prod() > _MOST_VOXELS:
        parts -= parts == parts.max()
    return parts.tolist()


def _divided(grid: Grid, parts: Sequence[int]) -> Grid:
    steps = 1 / np.array(parts)
    to_whole = np.diag([*steps, 1])
    to_whole[:3, 3] = (steps - 1) / 2
    return Grid(tuple(np.multiply(grid.shape, parts).tolist()), grid.voxel_to_ras @ to_whole)


def extended(outline: Volume, points: Array) -> Volume:
    """The outline on a grid that goes on until it holds some points, which are in RAS mm."""
    grid = outline.grid
    voxels = np.floor(grid.to_indices(np.reshape(points, (-1, 3))) + 0.5).astype(int)
    before = -voxels.min(axis=0, initial=0)
    after = np.maximum(voxels.max(axis=0, initial=0) + 1 - grid.shape, 0)
    if not (before.any() or after.any()):
        return outline
    whole = block_of(grid, tuple(map(slice, -before, after + grid.shape)))
    return replace(outline, array=np.pad(outline.array, np.c_[before, after]), affine=whole.affine)


def with_room(change: Callable[[Volume], Volume], outline: Volume, grids: Sequence[Grid]) -> Volume:
    """Change an outline, and extend its grid where that would cut short a lesion in a scan."""
    for _ in range(4):
        changed = change(outline)
        if not (changed.grid.matches(outline.grid) and (room := _room(outline, changed, grids))):
            break
        outline = extended(outline, np.array(room))
    return changed


def _room(before: Volume, after: Volume, grids: Sequence[Grid]) -> list[Array]:
    """A point well beyond each face that a lesion has newly reached, if it is scanned beyond."""
    grid, points = after.grid, []
    for axis in range(3):
        for end, sign in ((0, -1), (grid.shape[axis] - 1, 1)):
            old, new = (np.moveaxis(labels.array, axis, 0)[end] for labels in (before, after))
            if len(reached := np.argwhere((new > 0) & (old == 0))):
                middle, step = np.insert(reached.mean(axis=0), axis, end), sign * np.eye(3)[axis]
                if any(covers(scan, grid.to_ras(middle + 1.5 * step)) for scan in grids):
                    points.append(grid.to_ras(middle + step * _ROOM_MM / grid.spacing))
    return points
