"""Changing an annotation: its list of classes, closed rings, and filling between drawn slices."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import ndimage

from napari_mrs.data import Array, Spectra, Volume, class_name, is_normal, ordered_classes
from napari_mrs.errors import InputError
from napari_mrs.volumes import bounding_box


def class_names(names: Sequence[str] | str) -> tuple[str, ...]:
    """Classes as a user lists them, from least to most severe. Known ones sort themselves."""
    listed = names.replace(";", ",").split(",") if isinstance(names, str) else names
    classes = list(dict.fromkeys(class_name(name) for name in listed if name.strip()))
    if len(classes) < 2:
        raise InputError(f"name at least two classes, separated by commas; got {names!r}")
    known, graded = ordered_classes(classes)
    return known if graded else tuple(sorted(classes, key=lambda name: not is_normal(name)))


def blank_labels(scan: Spectra | Volume, classes: Sequence[str] | str) -> Volume:
    """An annotation on the scan's grid with nothing painted yet."""
    blank = np.zeros(scan.grid.shape, dtype=np.uint8)
    return Volume(blank, scan.affine, classes=class_names(classes), name="truth")


def with_classes(labels: Volume, classes: Sequence[str] | str) -> Volume:
    """The annotation under another list of classes. Strokes follow their class's name.

    Where as many names are new as are gone, they are taken as renamed, in order.
    """
    classes = class_names(classes)
    gone = [name for name in labels.classes if name not in classes]
    new = [name for name in classes if name not in labels.classes]
    renamed = dict(zip(gone, new, strict=True)) if len(gone) == len(new) else {}
    numbers = np.zeros(256, dtype=np.uint8)
    for old, name in enumerate(labels.classes, start=1):
        if (name := renamed.get(name, name)) in classes:
            numbers[old] = 1 + classes.index(name)
        elif (labels.array == old).any():
            raise InputError(f"{name} is painted; erase it before taking it off the list")
    return replace(labels, array=numbers[labels.array], classes=classes)


def filled_between(mask: Volume, axis: int = 2) -> Volume:
    """The mask with the empty slices between its drawn ones filled by blending their shapes.

    A closed contour on such a slice counts as filled.
    """
    array = mask.array.copy("K")
    slices, spacing = np.moveaxis(array, axis, 0), np.delete(mask.grid.spacing, axis)
    drawn = np.flatnonzero(slices.any(axis=(1, 2)))
    if not (np.diff(drawn) > 1).any():
        raise InputError(
            "there is no gap to fill; draw the mask on two or more slices that are not adjacent"
        )
    for first, last in pairwise(drawn.tolist()):
        if last - first > 1:
            slices[first], slices[last] = map(with_rings_filled, slices[[first, last]])
            slices[first + 1 : last] = blended(slices[first], slices[last], last - first, spacing)
    return replace(mask, array=array)


def with_rings_filled(drawn: Array) -> Array:
    """One slice with each hole in the label that is nearest to it."""
    holes = ndimage.binary_fill_holes(drawn > 0) & (drawn == 0)
    if not holes.any():
        return drawn
    nearest = ndimage.distance_transform_edt(drawn == 0, None, False, True)
    return np.where(holes, drawn[*nearest], drawn)


def fill_closed_by_stroke(before: Array, after: Array, axis: int, background: int = 0) -> None:
    """Fill, in `after`, what a stroke on one slice has enclosed. Holes that were there stay.

    Values up to `background` are empty. A stroke that is flat in several ways lies across `axis`.
    """
    changed = before != after
    if not changed.any():
        return
    box = bounding_box(changed)
    flat = [at for at in (axis, 0, 1, 2) if box[at].stop - box[at].start == 1]
    if flat and (value := after[box][changed[box]].max()) > background:
        old, new = (np.moveaxis(x, flat[0], 0)[box[flat[0]].start] for x in (before, after))
        was_closed, is_closed = (ndimage.binary_fill_holes(x > background) for x in (old, new))
        new[is_closed & ~was_closed & (new <= background)] = value


def blended(first: Array, last: Array, steps: int, spacing: Array) -> Array:
    """The slices between two, by mixing their distance maps about a centre that moves along."""

    def depth(inside: Array) -> Array:
        if not inside.any():
            return np.full(inside.shape, -1e3)
        outside = ndimage.distance_transform_edt(~inside, spacing)
        return ndimage.distance_transform_edt(inside, spacing) - outside

    zones = np.union1d(first[first > 0], last[last > 0])
    travel = np.subtract(ndimage.center_of_mass(last > 0), ndimage.center_of_mass(first > 0))
    depths = [
        np.stack([depth(end > 0), *(depth(end == zone) for zone in zones)]) for end in (first, last)
    ]
    between = []
    for share in np.arange(1, steps) / steps:
        mixed: Any = sum(
            weight * ndimage.shift(end, np.r_[0, np.round(move * travel)], order=0, mode="nearest")
            for end, weight, move in zip(
                depths, (1 - share, share), (share, share - 1), strict=True
            )
        )
        between.append(np.where(mixed[0] > 0, zones[mixed[1:].argmax(axis=0)], 0))
    return np.array(between)
