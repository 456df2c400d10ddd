"""Editing the lesions of an outline.

Each function takes a result, an annotation or an outline, and gives a new outline. `lesions` are
the numbers of rows in `measure`; where they are optional, the default is all.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from napari_mrs.data import Array, Grid, Result, Volume
from napari_mrs.errors import InputError
from napari_mrs.pipeline import find_lesions
from napari_mrs.progress import checkpoint
from napari_mrs.volumes import Lesions, bounding_box, fill_contours, resample_labels

from .blocks import Slices, voxels_about
from .editing import blended, filled_between, with_rings_filled
from .finished import as_outline, lesion_classes, outline_on, with_class
from .learning import axis_along
from .outline_grid import extended

Labels = Result | Volume
Numbers = int | Sequence[int]


def without_lesions(labels: Labels, lesions: Numbers) -> Volume:
    """The outline with these lesions deleted.

    Parameters
    ----------
    labels
        A result, an annotation or an outline.
    lesions
        The lesions' numbers in the table of `measure`.
    """
    outline, found = _copy(labels)
    outline.array[_voxels(found, _checked(lesions, found))] = 0
    return outline


def only_lesions(labels: Labels, lesions: Numbers) -> Volume:
    """The outline with all but these lesions deleted.

    Parameters
    ----------
    labels
        A result, an annotation or an outline.
    lesions
        The lesions' numbers in the table of `measure`.
    """
    outline, found = _copy(labels)
    others = np.setdiff1d(np.arange(1, len(found) + 1), _checked(lesions, found))
    outline.array[_voxels(found, others)] = 0
    return outline


def reclassified(labels: Labels, name: str, lesions: Numbers | None = None) -> Volume:
    """The outline with these lesions in another class.

    Parameters
    ----------
    labels
        A result, an annotation or an outline.
    name
        The class, which may be a new one.
    lesions
        The lesions' numbers in the table of `measure`. By default, all.
    """
    outline, found = _copy(labels)
    outline, value = with_class(outline, name)
    outline.array[_voxels(found, _checked(lesions, found))] = value
    return outline


def smoothed(labels: Labels, mm: float = 2.0, lesions: Numbers | None = None) -> Volume:
    """The outline with each lesion smoothed. Each keeps its volume.

    Parameters
    ----------
    labels
        A result, an annotation or an outline.
    mm
        The standard deviation of the Gaussian.
    lesions
        The lesions' numbers in the table of `measure`. By default, all.
    """
    if not 0 < mm <= 100:
        raise InputError(f"mm must be above 0 and at most 100; got {mm}")

    def smooth(lesion: Array, spacing: Array) -> Array:
        blurred = ndimage.gaussian_filter(lesion.astype(np.float32), mm / spacing, mode="nearest")
        count = np.count_nonzero(lesion)
        return blurred >= np.partition(blurred, -count, axis=None)[-count]

    return _reshaped(labels, lesions, smooth, 2 * mm)


def grown(labels: Labels, mm: float, lesions: Numbers | None = None) -> Volume:
    """The outline with each lesion grown or shrunk.

    Parameters
    ----------
    labels
        A result, an annotation or an outline.
    mm
        How far to grow it all round; a negative distance shrinks it. Distances are between voxel
        centres, so nothing moves along an axis whose voxels are larger.
    lesions
        The lesions' numbers in the table of `measure`. By default, all.
    """
    if not abs(mm) <= 100:
        raise InputError(f"mm must lie between -100 and 100; got {mm}")

    def grow(lesion: Array, spacing: Array) -> Array:
        source = lesion if mm > 0 else ~lesion
        near = _within(source, abs(mm), spacing)
        return near if mm > 0 else ~near

    return _reshaped(labels, lesions, grow, max(mm, 0))


def _within(mask: Array, mm: float, spacing: Array) -> Array:
    """The voxels within a distance of a mask. For a short one this is far quicker than an EDT."""
    far = np.float32(mm**2 * 1.0001)
    squares = np.where(mask, np.float32(0), np.float32(np.inf))
    for axis, size in enumerate(spacing):
        before = np.moveaxis(squares.copy(), axis, 0)
        after = np.moveaxis(squares, axis, 0)
        for step in range(1, min(int(np.sqrt(far) / size) + 1, len(before))):
            cost = np.float32((step * size) ** 2)
            np.minimum(after[step:], before[:-step] + cost, out=after[step:])
            np.minimum(after[:-step], before[step:] + cost, out=after[:-step])
    return squares <= far


def _reshaped(
    labels: Labels, lesions: Numbers | None, shape: Callable[[Array, Array], Array], reach_mm: float
) -> Volume:
    """Give each lesion a new shape. It gains only normal voxels, in the nearest class."""
    outline, found = _copy(labels)
    spacing, numbers = outline.grid.spacing, _checked(lesions, found)
    for done, number in enumerate(numbers):
        checkpoint("Editing lesions", done, len(numbers))
        box, lesion = _cropped(found, number, np.ceil(reach_mm / spacing).astype(int) + 1)
        part, new = outline.array[box], shape(lesion, spacing)
        gained, values = new & (part == 0), part[lesion]
        if np.ptp(values):
            nearest = ndimage.distance_transform_edt(~lesion, spacing, False, True)
            part[gained] = part[*nearest[:, gained]]
        else:
            part[gained] = values[0]
        part[lesion & ~new] = 0
    return outline


def with_lesion(labels: Labels, lesion: Labels, name: str | None = None) -> Volume:
    """The outline with another's lesions added.

    Its grid is extended to hold them. An empty outline takes their grid, and so their very voxels.

    Parameters
    ----------
    labels
        A result, an annotation or an outline.
    lesion
        What to add, on any grid, such as what `outline` gave.
    name
        Their class. By default, the outline's first.
    """
    (outline, value), added = with_class(as_outline(labels), name), as_outline(lesion)
    if not (mask := added.array > 0).any():
        return outline
    if not outline.array.max():
        classes = lesion_classes(outline)
        return outline_on(added.grid, mask * np.uint8(value), classes, outline.simulated)
    box = bounding_box(mask)
    block = added.grid.cropped(box)
    middle = block.corners.mean(axis=0)
    outline = extended(outline, middle + 0.999 * (block.corners - middle))
    array, voxels = outline.array.copy("K"), voxels_about(outline.grid, block.corners)
    array[voxels][resample_labels(mask[box], block, outline.grid.cropped(voxels))] = value
    return replace(outline, array=array)


def with_contour(labels: Labels, points: ArrayLike, name: str | None = None) -> Volume:
    """The outline with a closed contour on one slice filled in.

    Parameters
    ----------
    labels
        A result, an annotation or an outline.
    points
        The contour's corners in RAS mm.
    name
        Its class. By default, the outline's first.
    """
    outline, value = with_class(as_outline(labels), name)
    array = outline.array.copy("K")
    array[contour_voxels(points, outline.grid)] = value
    return replace(outline, array=array)


def contour_voxels(points: ArrayLike, grid: Grid) -> tuple[Array, ...]:
    """The voxels of one slice that a closed contour holds, as an index."""
    polygon = np.asarray(points, dtype=float)
    is_polygon = polygon.ndim == 2 and polygon.shape[1] == 3 and np.isfinite(polygon).all()
    if not is_polygon or len(polygon) < 3 or np.linalg.matrix_rank(polygon - polygon[0], 1e-3) < 2:
        raise InputError("a contour needs three or more points in RAS mm, not all in a line")
    return np.unravel_index(fill_contours([polygon], grid, None), grid.shape, order="F")


def mask_of_contours(contours: Sequence[ArrayLike], grid: Grid, through: bool = False) -> Volume:
    """What some closed contours hold, with the slices between them filled.

    With `through`, contours that all lie on one slice stand for every slice.
    """
    array = np.zeros(grid.shape, np.uint8, order="F")
    for contour in contours:
        array[contour_voxels(contour, grid)] = 1
    if not array.any():
        raise InputError("the contours hold no voxel of the scan")
    first = np.asarray(contours[0], dtype=float)
    axis = axis_along(grid, np.linalg.svd(first - first.mean(axis=0), False)[2][-1])
    drawn = np.flatnonzero(np.moveaxis(array, axis, 0).any(axis=(1, 2)))
    mask = Volume(array, grid.affine, name="mask")
    if through and len(drawn) == 1:
        array[...] = array.take(drawn, axis)
    elif (np.diff(drawn) > 1).any():
        with suppress(InputError):  # Lesions that do not face each other leave no gap.
            mask = filled_between(mask, axis) if through else filled_between_slices(mask, axis)
    return mask


def filled_between_slices(labels: Labels, axis: int = 2, lesions: Numbers | None = None) -> Volume:
    """The outline with the gaps filled between the slices on which a lesion was drawn.

    A piece that is one slice thick is joined to the nearest piece that it faces, on either side.

    Parameters
    ----------
    labels
        A result, an annotation or an outline.
    axis
        The axis of the array across which the slices were drawn.
    lesions
        Join only the pieces that lead to these rows of `measure`. By default, all.
    """
    outline, found = _copy(labels)
    chosen, gaps = set(_checked(lesions, found).tolist()), _gaps(found, axis)
    while more := {n for pair in gaps if chosen.intersection(pair) for n in pair} - chosen:
        chosen |= more
    if not (gaps := [pair for pair in gaps if pair[0] in chosen]):
        raise InputError(
            "there is no gap to fill; draw the lesion on two or more slices that are not adjacent"
        )
    slices, spacing = np.moveaxis(outline.array, axis, 0), np.delete(outline.grid.spacing, axis)
    for pair in gaps:
        lower, upper = (np.transpose(found.voxels(number)) for number in pair)
        first, last = lower[:, axis].max(), upper[:, axis].min()
        ends = [
            np.delete(x[x[:, axis] == at], axis, 1) for x, at in ((lower, first), (upper, last))
        ]
        corner = np.maximum(np.vstack(ends).min(axis=0) - 1, 0)
        part = slices[first : last + 1, *map(slice, corner, np.vstack(ends).max(axis=0) + 2)]
        shapes = np.zeros_like(part[:2])
        for shape, drawn, pixels in zip(shapes, part[[0, -1]], ends, strict=True):
            shape[*(pixels - corner).T] = drawn[*(pixels - corner).T]
        bottom, top = map(with_rings_filled, shapes)
        filled = np.stack([bottom, *blended(bottom, top, last - first, spacing), top])
        np.copyto(part, filled, where=part == 0)
    return outline


def _gaps(found: Lesions, axis: int) -> list[tuple[int, int]]:
    """The numbers of the pieces below and above each gap."""
    if not found:
        return []
    low, high = (f.reduceat(found.indices, found.bounds[:-1]) for f in (np.minimum, np.maximum))
    across, gaps = np.arange(3) != axis, set()
    for piece in np.flatnonzero(low[:, axis] == high[:, axis]):
        faces = ((low <= high[piece]) & (high >= low[piece]))[:, across].all(axis=1)
        at = low[piece, axis]
        for sign, apart in ((1, low[:, axis] - at), (-1, at - high[:, axis])):
            if len(others := np.flatnonzero(faces & (apart > 1))):
                own, other = int(piece) + 1, int(others[apart[others].argmin()]) + 1
                gaps.add((own, other) if sign > 0 else (other, own))
    return sorted(gaps)


def _copy(labels: Labels) -> tuple[Volume, Lesions]:
    outline = as_outline(labels)
    return replace(outline, array=outline.array.copy("K")), find_lesions(labels)


def _checked(lesions: Numbers | None, found: Lesions) -> Array:
    every = np.arange(1, len(found) + 1)
    numbers = every if lesions is None else np.atleast_1d(lesions)
    if not np.isin(numbers, every).all():
        known = (
            f"the lesions are numbered from 1 to {len(found)}" if found else "there is no lesion"
        )
        raise InputError(f"{known}; got {lesions!r}")
    return np.unique(numbers).astype(int)


def _voxels(found: Lesions, numbers: Array) -> tuple[Array, ...]:
    return tuple(found.indices[np.isin(found.numbers, numbers)].T)


def _cropped(found: Lesions, number: int, margin: Array) -> tuple[Slices, Array]:
    """The block about a lesion, and the lesion as a mask in it."""
    voxels = np.transpose(found.voxels(number))
    low = np.maximum(voxels.min(axis=0) - margin, 0)
    high = np.minimum(voxels.max(axis=0) + 1 + margin, found.grid.shape)
    mask = np.zeros(high - low, dtype=bool)
    mask[*(voxels - low).T] = True
    return tuple(map(slice, low, high)), mask
