"""From strokes to a model and a first look at its map, again after every stroke."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from napari_mrs.data import (
    LESION_A_VALUE,
    UNDETERMINED,
    Array,
    Case,
    Cohort,
    Entry,
    Grid,
    LeftOut,
    Model,
    Result,
    Volume,
    is_truth,
    ordered_classes,
)
from napari_mrs.errors import InputError
from napari_mrs.io import identity_of
from napari_mrs.methods import Method, predict_rows
from napari_mrs.pipeline import (
    VALUE_NAMES,
    Extracted,
    Prepare,
    class_probabilities,
    describe_method,
    extract,
    fit,
    found_classes,
    likeliest,
    load_case,
    provenance,
    sample_rows,
    used_channels,
    whole_numbers,
)
from napari_mrs.progress import checkpoint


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
    return case.name, scans, describe_method(method)


def fit_to_paint(case: Case, extracted: Extracted, method: Method) -> Model:
    """Fit a method to one case, whose truth is what has been painted on it."""
    drawn = sample_rows(case, extracted, method)
    classes = next((truth.classes for truth in case.truth.values()), ())
    lacking = [name for name in classes if name not in found_classes([drawn])]
    # A known scale means the same with a grade missing; a list of the user's own may not.
    enough = len(classes) - len(lacking) >= (2 if ordered_classes(classes)[1] else len(classes))
    if method.labels == "required" and not enough and (classes or not case.truth):
        wanted = " or ".join(lacking) if len(lacking) < len(classes) else "two or more classes"
        raise InputError(f"paint {wanted} on voxels that can be classified")
    return fit(method, [drawn], classes or None)


def with_b_values(cohort: Cohort, series: Mapping[str, Sequence[float]]) -> Cohort:
    """The cohort with single b-values, such as ``b800``, as channels in place of diffusion series.

    Parameters
    ----------
    cohort
        A cohort with a column of diffusion series.
    series
        The b-values to take from each such column, as in ``{"dwi": [800]}``.
    """

    def changed(entry: Entry) -> Entry:
        files, select = dict(entry.files), dict(entry.stated.get("select", {}))
        for column in series.keys() & entry.channels:
            file, choices = files.pop(column), entry.stated_for(column)["select"]
            for b in map(round, series[column]):
                files[f"b{b}"] = file
                select |= {f"b{b}.{key}": value for key, value in (choices | {"b": b}).items()}
            if file == entry.scan:  # Choices that name no column were this one's.
                select = {key: value for key, value in select.items() if "." in key}
        return replace(entry, files=files, stated={**entry.stated, "select": select})

    return replace(cohort, entries=tuple(map(changed, cohort)))


def unnamed_classes(cohort: Cohort) -> list[int]:
    """The values of a cohort's truth, if there are several and nothing says what they are."""
    values: set[int] = set()
    for done, entry in enumerate(cohort):
        checkpoint("Reading the truth", done, len(cohort))
        for column in filter(is_truth, entry.files):
            if any(identity_of(entry.files[column])):  # The structures of DICOM are lesions.
                continue
            truth = load_case(entry, ["truth"]).truth[column]
            if not (truth.classes or truth.header.keys() & {VALUE_NAMES, LESION_A_VALUE}):
                labels = whole_numbers(truth)
                values.update(np.unique(labels[labels > 0]).tolist())
    return sorted(values) if len(values) > 1 else []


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
    rows = prepared.row_image[box]
    left_out = prepared.left_out[box].copy()
    probabilities = np.full((*rows.shape, len(model.classes)), np.nan, dtype=np.float32)
    if (rows >= 0).any():
        prediction = predict_rows(model.method, extracted.features[rows[rows >= 0]])
        probabilities[rows >= 0] = class_probabilities(model, prediction)
        left_out[rows >= 0] = LeftOut.UNFAMILIAR * np.asarray(prediction.unfamiliar)
    labels = np.zeros(rows.shape, np.uint8)
    labels[left_out == 0] = likeliest(probabilities[left_out == 0], provenance(model))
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
