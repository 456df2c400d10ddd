"""From strokes to a map, again and again: what painting in the viewer runs."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import ndimage

from napari_mrs.data import Array, Case, Grid, LeftOut, Model, Result, Spectra, Volume
from napari_mrs.data.case import class_name
from napari_mrs.data.result import UNDETERMINED
from napari_mrs.errors import InputError
from napari_mrs.methods import Method

from ..cases.channels import used_channels
from ..cases.classes import is_benign, ordered_classes
from ..models import description
from ..steps.classifying import class_probabilities
from ..steps.fitting import fit
from ..steps.guarded import predict_rows
from ..steps.preparing import Extracted, Prepare, extract
from ..steps.sampling import draw, found_classes


def class_names(names: Sequence[str] | str) -> tuple[str, ...]:
    """Classes as a user lists them, from least to most severe. Known ones sort themselves."""
    listed = names.replace(";", ",").split(",") if isinstance(names, str) else names
    classes = list(dict.fromkeys(class_name(name) for name in listed if name.strip()))
    if len(classes) < 2:
        raise InputError(f"name at least two classes, separated by commas; got {names!r}")
    known, graded = ordered_classes(classes)
    return known if graded else tuple(sorted(classes, key=lambda name: not is_benign(name)))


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
    """The mask with the empty slices between its drawn ones filled by blending their shapes."""
    array = mask.array.copy()
    slices, spacing = np.moveaxis(array, axis, 0), np.delete(mask.grid.spacing, axis)
    drawn = np.flatnonzero(slices.any(axis=(1, 2)))
    if not (np.diff(drawn) > 1).any():
        raise InputError("there is no gap to fill; draw the mask on two or more slices, well apart")
    for first, last in pairwise(drawn.tolist()):
        if last - first > 1:
            slices[first + 1 : last] = _blend(slices[first], slices[last], last - first, spacing)
    return replace(mask, array=array)


def _blend(first: Array, last: Array, steps: int, spacing: Array) -> Array:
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


class FeatureCache:
    """Keeps the slow steps of the last case, so that a stroke costs only a fit and a prediction."""

    def __init__(self, prepare: Prepare | None = None) -> None:
        self._prepare = prepare
        self._kept: tuple[Any, Volume | None, Extracted] | None = None

    def holds(self, case: Case, method: Method) -> bool:
        if (kept := self._kept) is None or kept[0] != _key(case, method):
            return False
        if kept[1] is None or case.mask is None:
            return kept[1] is case.mask
        same_place = kept[1].grid.matches(case.mask.grid)
        return same_place and np.array_equal(kept[1].array, case.mask.array)

    def extracted(self, case: Case, method: Method) -> Extracted:
        """The features of the case's spectra, or of all its channels."""
        if self._kept is None or not self.holds(case, method):
            self._kept = None  # Free the old before making the new.
            extracted = extract(case, method, used_channels(method, [case]), self._prepare)
            self._kept = _key(case, method), case.mask, extracted
        return self._kept[2]


def _key(case: Case, method: Method) -> Any:
    scans = case.spectra if method.takes == "spectra" else list(case.channels.items())
    return case.name, scans, description(method)


def fit_to_paint(case: Case, extracted: Extracted, method: Method) -> Model:
    """Fit a method to one case, whose truth is what has been painted on it."""
    drawn = draw(case, extracted, method)
    classes = next((truth.classes for truth in case.truth.values()), ())
    lacking = [name for name in classes if name not in found_classes([drawn])]
    # A known scale means the same with a grade missing; a list of the user's own may not.
    enough = len(classes) - len(lacking) >= (2 if ordered_classes(classes)[1] else len(classes))
    if method.labels == "required" and not enough and (classes or not case.truth):
        wanted = " or ".join(lacking) if len(lacking) < len(classes) else "two or more classes"
        raise InputError(f"paint {wanted} on voxels that can be classified")
    return fit(method, [drawn], classes or None)


def axis_along(grid: Grid, direction: Array) -> int:
    """The grid's axis that runs most nearly along a direction in RAS."""
    return int(np.argmax(np.abs(direction @ grid.voxel_to_ras[:3, :3]) / grid.spacing))


def slab_at(grid: Grid, point: Array, normal: Array) -> tuple[slice, ...]:
    """The slices of a grid that a plane, given in RAS, passes through."""
    along = normal @ grid.voxel_to_ras[:3, :3]  # how far off the plane each index leads
    axis = axis_along(grid, normal)
    corners = grid.to_indices(grid.corners)
    met = corners[:, axis] - (grid.corners - point) @ normal / along[axis]
    first, last = np.clip(np.round([met.min(), met.max()]), 0, grid.shape[axis] - 1).astype(int)
    return tuple(slice(first, last + 1) if at == axis else slice(None) for at in range(3))


def preview(model: Model, extracted: Extracted, box: tuple[slice, ...]) -> Result:
    """A first look at one part of the grid, before the clean-up that needs all of it."""
    prepared = extracted.prepared
    rows = prepared.image(np.arange(len(extracted.features), dtype=np.int32), -1)[box]
    left_out = prepared.left_out[box].copy()
    probabilities = np.full((*rows.shape, len(model.classes)), np.nan, dtype=np.float32)
    if (rows >= 0).any():
        prediction = predict_rows(model.method, extracted.features[rows[rows >= 0]])
        probabilities[rows >= 0] = class_probabilities(model, prediction)
        left_out[rows >= 0] = LeftOut.UNFAMILIAR * np.asarray(prediction.unfamiliar)
    labels = np.where(left_out == 0, probabilities.argmax(axis=-1) + 1, 0).astype(np.uint8)
    return Result(
        name=prepared.name,
        classes=model.classes,
        labels=labels,
        probabilities=probabilities,
        left_out=left_out,
        affine=prepared.grid.cropped(box).affine,
        verdict=UNDETERMINED,
        grounds="This is a preview of part of the case.",
        simulated=model.trained_on.simulated,
    )
