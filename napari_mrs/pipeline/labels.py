"""Masks, outlines and annotations as class numbers on a grid."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from napari_mrs.data import (
    LESION_A_VALUE,
    MAX_CLASSES,
    OUTLINE_CLASSES,
    STRUCTURES,
    Array,
    Channel,
    Grid,
    Volume,
    class_name,
)
from napari_mrs.errors import InputError, about
from napari_mrs.volumes import majority_labels, resample_labels

VALUE_NAMES = "value_names"  # in an outline's header: the classes of its values, from 0
_MOST_LABEL_VALUES = 16
_MOST_NUMBERED_LESIONS = 2**16
_ROUNDING = 0.05  # what a file's scale factor can do to a label
_OUTLINE = re.compile("mask|seg|label|roi|truth|outline|contour|lesion|gtv")

_LATTICE = (np.indices((8, 8, 8)).reshape(3, -1).T + 0.5) / 8


def whole_numbers(volume: Volume) -> Array:
    """A label image's values as unsigned integers, however they were stored."""
    array = volume.array
    if array.ndim > 3:
        raise InputError(f"{volume.name} must be a 3-D label image; it has {array.shape[3]} frames")
    if array.dtype == bool:
        return array.view(np.uint8)
    most = _MOST_NUMBERED_LESIONS if LESION_A_VALUE in volume.header else MAX_CLASSES
    inside = array > 0
    values = array[inside]
    rounded = np.rint(values) if array.dtype.kind == "f" else values
    if values.size and values.max() < 1.5:  # a probability, or a mask that was interpolated
        rounded = values >= 0.5
    elif not np.isfinite(rounded).all() or len(np.unique(rounded)) > most:
        raise InputError(
            f"{volume.name} must be a label image of at most {most} values; "
            f"it has {len(np.unique(values))}"
        )
    elif rounded is not values and np.abs(values - rounded).max(initial=0) > _ROUNDING:
        # Rounding would grow a lesion of 3 to where it fades to 0.5, with rims of 1 and 2.
        raise InputError(
            f"{volume.name} holds fractions between its labels, as if it had been interpolated; "
            "give the original, on any grid, or resample it by nearest neighbour"
        )
    labels = np.zeros_like(array, dtype=np.min_scalar_type(int(rounded.max(initial=0))))
    labels[inside] = rounded
    return labels


def holds_labels(volume: Volume) -> bool:
    """Whether an image is a few small whole numbers on a background of 0.

    One that is named as a scan, and not as its outline, is a scan unless its file says otherwise.
    """

    def small_counts(values: Array) -> bool:
        # A file's scale factor can leave 1 as 0.99999997.
        whole = values.dtype.kind != "f" or np.abs(values - np.round(values)).max() < 1e-4
        return bool(whole and values.min() >= 0 and values.max() < 255.5)

    if volume.header.keys() & {STRUCTURES, VALUE_NAMES}:
        return True
    array, name = volume.array, volume.name.lower()
    if (name == "anatomy" or Channel.named(name, volume.unit).kind) and not _OUTLINE.search(name):
        return False
    if array.ndim > 3 or not (small_counts(array[::4, ::4]) and small_counts(array)):
        return False
    present = np.flatnonzero(np.bincount((array + np.float32(0.5)).astype(np.uint8).ravel("K")))
    return present[0] == 0 and len(present) <= _MOST_LABEL_VALUES


def mask_zones(mask: Volume, grid: Grid, vote: bool) -> Array:
    """A mask's values on `grid`: the nearest or, with `vote`, those that fill most of a voxel."""
    with about("mask"):
        check_placed(mask.grid, grid)
        values = whole_numbers(mask)
        if vote:  # Shifted by one, so that the background votes too.
            shifted = majority_labels(values.astype(np.uint32) + 1, mask.grid, grid)
            zones = np.maximum(shifted, 1) - 1
        else:
            zones = resample_labels(values, mask.grid, grid)
        if not zones.any():
            raise InputError("it is empty, or covers no voxel of the scan")
    return zones


def named_outline(outline: Volume, names: Mapping[int, str]) -> Volume:
    """An outline that knows the classes of its values. Its 0 stays normal."""
    if outline.classes or not names:
        return outline
    if names.get(0, "normal") != "normal":
        raise InputError(f"in an outline 0 is always normal; classes names it {names[0]}")
    values = whole_numbers(outline)
    if unnamed := sorted(set(np.unique(values[values > 0]).tolist()) - names.keys()):
        raise InputError(f"{outline.name} holds the values {unnamed}, which classes does not name")
    classes = tuple(dict.fromkeys(("normal", *names.values())))
    indices = np.zeros_like(values, dtype=np.uint8)
    for value, name in names.items():
        indices[values == value] = classes.index(name)
    return replace(outline, array=indices, header={VALUE_NAMES: classes})


def check_background(outline: Volume) -> None:
    """An outline that is coded from 1, as with 1 normal and 2 tumour, would be all lesion."""
    if outline.classes or outline.header.keys() & {VALUE_NAMES, LESION_A_VALUE}:
        return
    array = outline.array
    is_full = array.size and array.flat[0] >= 0.5 and array.min() >= 0.5  # Most fail at the corner.
    if is_full and len(values := np.unique(whole_numbers(outline))) > 1:
        raise InputError(
            f"{outline.name} holds the values {values.tolist()} and no 0, so all of it would count "
            "as lesion; set its normal tissue to 0 or, for a cohort table, name the values in "
            "classes, such as 1 normal and 2 tumour"
        )


def labels_on(truth: Volume, grid: Grid, vote: bool) -> tuple[Array, tuple[str, ...]]:
    """Labels on `grid`, 0 where unlabelled and else 1 + an index into the classes returned.

    An outline takes the nearest value unless `vote` is set, as it is for the large voxels of
    spectra, and is normal beyond its own grid. An annotation always votes, or thin strokes would
    slip between voxel centres.
    """
    values = whole_numbers(truth)
    check_background(truth)
    with about(truth.name):
        if values.any() and not overlap(truth.grid, grid):
            raise InputError("lies outside the scan; do the two share a position?")
        check_placed(truth.grid, grid)
        if truth.classes:
            if values.max() > len(truth.classes):
                raise InputError(f"holds the value {values.max()}, which has no class name")
            return majority_labels(values, truth.grid, grid), tuple(map(class_name, truth.classes))
        classes = tuple(truth.header.get(VALUE_NAMES, ()))
        index = values if classes else (values > 0).view(np.uint8)
        if vote:
            reached = majority_labels(np.ones_like(index), truth.grid, grid)
            labels = majority_labels(index + 1, truth.grid, grid) + (reached == 0)
        else:
            labels = resample_labels(index, truth.grid, grid) + 1
    return labels, classes or OUTLINE_CLASSES


def overlap(first: Grid, second: Grid) -> bool:
    def reaches(inner: Grid, outer: Grid) -> bool:
        corners = outer.to_indices(inner.corners) + 0.5
        return bool((corners.max(axis=0) > 0).all() and (corners.min(axis=0) < outer.shape).all())

    return first.matches(second) or (reaches(first, second) and reaches(second, first))


def is_default(grid: Grid) -> bool:
    """Whether the affine is the one that scripts write when they have none: 1 mm from 0."""
    return grid.affine is not None and np.array_equal(np.abs(grid.affine), np.eye(4))


def share_within(inner: Grid, outer: Grid) -> float:
    at = outer.to_indices(inner.to_ras(_LATTICE * inner.shape - 0.5)) + 0.5
    return float(((at >= 0) & (at <= outer.shape)).all(axis=1).mean())


def check_placed(own: Grid, scan: Grid) -> None:
    """Refuse what has the scan's shape and yet lies mostly elsewhere: it has lost its header."""
    suspect = own.shape == scan.shape and max(own.shape) > 1 and not own.matches(scan)
    if suspect and min(share_within(own, scan), share_within(scan, own)) < 0.5:
        raise InputError(
            "has the scan's shape, but the two hardly overlap; is it of another scan, or was one "
            "of them saved without its affine?"
        )
