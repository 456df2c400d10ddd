"""Adding a rectangle and clicks, one at a time, to an outline that may hold other lesions."""

from dataclasses import dataclass, replace

import numpy as np

from napari_mrs.data import Array, Case, Volume
from napari_mrs.pipeline import find_lesions, grids_of

from .blocks import covers
from .cropping import Box, box_between
from .finished import lesion_classes, with_class
from .outline_grid import extended, with_room
from .outlining import DEFAULT_ENGINE, outline_patch

Point = tuple[float, ...]


@dataclass(frozen=True)
class Prompts:
    """All that was said about one lesion. An engine gets them together, and anew after each."""

    name: str | None = None  # of its class
    engine: str = DEFAULT_ENGINE
    channels: tuple[str, ...] = ()
    box: tuple[Point, ...] | None = None
    inside: tuple[Point, ...] = ()
    outside: tuple[Point, ...] = ()

    def with_click(self, point: Point, is_inside: bool) -> "Prompts":
        """A click overrules an earlier one in the same place."""
        inside, outside = (
            tuple(old for old in clicks if np.linalg.norm(np.subtract(old, point)) > 0.5)
            for clicks in (self.inside, self.outside)
        )
        inside, outside = inside + (point,) * is_inside, outside + (point,) * (not is_inside)
        return replace(self, inside=inside, outside=outside)


def prompted(outline: Volume, case: Case, prompts: Prompts) -> tuple[Volume, Box | None]:
    """The outline with the lesion that the prompts add or correct, and the box that holds that.

    Lesions of other classes stay as they are, except where this one comes to cover them.
    """
    outline, value = with_class(outline, prompts.name)
    grids, extent = grids_of(case), None
    points = [*([np.mean(prompts.box, axis=0)] if prompts.box else []), *prompts.inside]
    scanned = [point for point in points if any(covers(grid, np.array(point)) for grid in grids)]

    def change(before: Volume) -> Volume:
        nonlocal extent
        is_only_class = len(lesion_classes(before)) == 1
        own = before.array if is_only_class else (before.array == value).view(np.uint8)
        patch = outline_patch(
            case,
            prompts.box,
            prompts.inside,
            prompts.outside,
            start=Volume(own, before.affine),
            engine=prompts.engine,
            channels=prompts.channels or None,
        )
        array = before.array.copy("K")
        part = array[patch.voxels]
        part[...] = np.where(patch.array, value, part * (part != value))
        extent = Box.about(before.grid, patch.voxels) if part.size else None
        return replace(before, array=array)

    return with_room(change, extended(outline, np.array(scanned)), grids), extent


def without_boxed(outline: Volume, case: Case, corners: Array, name: str | None) -> Volume:
    """The outline less the lesions of a class that a rectangle is drawn about, to outline anew.

    Those are the one at its centre, and any that lies mostly inside it on its slice.
    """
    outline, value = with_class(outline, name)
    if not outline.array.max():
        return outline
    own = replace(outline, array=(outline.array == value).view(np.uint8), header={})
    found, grid = find_lesions(own), outline.grid
    box = box_between(corners, grids_of(case))
    voxel = np.abs(box.axes.T @ grid.voxel_to_ras[:3, :3]).sum(axis=1) / 2 + 1e-3
    apart = np.abs((grid.to_ras(found.indices) - box.centre) @ box.axes)

    def counts(where: Array) -> Array:
        return np.bincount(found.numbers[where], minlength=len(found) + 1)

    on_slice = counts(((apart <= voxel) | (box.half > 0)).all(axis=1))
    inside = counts((apart <= np.maximum(box.half, voxel)).all(axis=1))
    boxed = np.flatnonzero((2 * inside > on_slice) | (counts((apart <= voxel).all(axis=1)) > 0))
    array = outline.array.copy("K")
    array[*found.indices[np.isin(found.numbers, boxed)].T] = 0
    return replace(outline, array=array)
