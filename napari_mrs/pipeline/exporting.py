"""Sending lesions and maps back to their DICOM study.

Unlike every other output, these files carry the patient's identity.
"""

import logging
from collections.abc import Mapping
from colorsys import hsv_to_rgb
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from napari_mrs import io, volumes
from napari_mrs.data import (
    FRAMES,
    LESION_A_VALUE,
    MAX_CLASSES,
    RESULT_OF,
    ROLES,
    Array,
    Grid,
    Identity,
    Names,
    Result,
    Volume,
    class_colours,
    class_name,
    plain_name,
)
from napari_mrs.errors import InputError, Remedy

from .channels import as_channel
from .labels import VALUE_NAMES, overlap
from .measuring import are_clusters, check_not_in_doubt, classes_of, find_lesions

if TYPE_CHECKING:  # They need pydicom, which is slow to load.
    from napari_mrs.io import Segment, Segments, SourceSeries

log = logging.getLogger("napari_mrs")

_MAX_SHARE_OUTSIDE = 0.05
_MOST_LESIONS = 250  # with segments of their own. The smaller ones share theirs.
_GOLDEN_TURN = 0.382  # of the colour wheel, which keeps any run of hues far apart
_AS_MAP = Remedy("format", "a map goes with {} map, or export_map")
_REGISTERED = Remedy(
    "registered", "if it is the same patient and the two are aligned, pass {}", True
)


def export_seg(
    labels: Result | Volume,
    source: str | PathLike[str],
    path: str | PathLike[str],
    *,
    normal: bool = True,
    order: Names = None,
    select: Mapping[str, int | str] | None = None,
    registered: bool = False,
) -> None:
    """Write labels as a DICOM SEG, with a segment for each lesion and class.

    Parameters
    ----------
    labels
        A result, an annotation or an outline. Its lesions are numbered as `measure` numbers them.
    source
        The DICOM series that it belongs to. The labels are put on that series' grid.
    path
        The file to write. An earlier export is replaced, and any other file is not.
    normal
        Whether a normal class gets a segment too.
    order
        As for `measure`.
    select
        Which series, if `source` holds several, as in ``{"series": 4}``.
    registered
        For a saved result, that the series is the same patient's and is aligned with it, although
        it has another frame of reference.
    """
    series = _series_for(labels, source, select, registered)
    io.write_seg(_segments(labels, series.grid, normal, order), series, Path(path).expanduser())


def export_rtstruct(
    labels: Result | Volume,
    source: str | PathLike[str],
    path: str | PathLike[str],
    *,
    normal: bool = False,
    order: Names = None,
    select: Mapping[str, int | str] | None = None,
    registered: bool = False,
) -> None:
    """Write labels as an RT Structure Set, with a GTV for each lesion and class.

    Parameters
    ----------
    labels, source, path, normal, order, select, registered
        As for `export_seg`.
    """
    series = _series_for(labels, source, select, registered)
    if not (segments := _segments(labels, series.grid, normal, order)).numbered.any():
        raise InputError(f"{labels.name} has no lesion, and a structure set cannot be empty")
    io.write_rtstruct(segments, series, Path(path).expanduser())


def export_map(
    image: Volume | Result,
    source: str | PathLike[str],
    path: str | PathLike[str],
    *,
    name: str | None = None,
    resample: bool = False,
    select: Mapping[str, int | str] | None = None,
    registered: bool = False,
) -> None:
    """Write a map as a DICOM Parametric Map, with its unit.

    Parameters
    ----------
    image
        Any 3-D image, or a result.
    source, path, select, registered
        As for `export_seg`.
    name
        What the image shows. Of a result it picks one of its `maps`, or a class's probability.
        By default that of all the classes that are not normal is taken.
    resample
        Whether to put it on the series' grid. By default it keeps its own voxels.
    """
    series, image = _series_for(image, source, select, registered), _map_of(image, name)
    if not overlap(image.grid, series.grid):
        raise InputError(
            f"{image.name} lies outside the series; choose the series that it was made from"
        )
    if resample:
        values = volumes.resample(image.array, image.grid, series.grid)
        image = replace(image, array=values, affine=series.grid.affine)
    io.write_parametric_map(image, series, Path(path).expanduser())


def _series_for(
    value: Result | Volume,
    source: str | PathLike[str],
    select: Mapping[str, int | str] | None,
    registered: bool,
) -> "SourceSeries":
    """What was read from one patient's DICOM files must not join the study of another."""
    if not isinstance(value, Result | Volume):
        raise InputError(f"expected a result or an image to export; got {type(value).__name__}")
    series = io.source_series(source, select)
    images = value.images.values() if isinstance(value, Result) else [value]
    known = {image.identity.patient for image in images} - {None}
    identity = series.slices[0].identity
    if known and identity.patient not in {None, *known}:
        raise InputError(f"{value.name} has another patient ID than the series in {source}")
    if isinstance(value, Result) and not registered and is_of_other_images(value, identity):
        raise InputError(
            f"{value.name} was made from images with another frame of reference than the series "
            f"in {source}, which may be another patient's",
            _REGISTERED,
        )
    return series


def is_of_other_images(result: Result, series: Identity) -> bool:
    """Whether a saved result, which knows no patient ID, has another frame of reference."""
    frames = result.provenance.get(FRAMES)
    knows_patient = any(image.identity.patient for image in result.images.values())
    return bool(frames and not knows_patient and series.frame_of_reference not in frames)


def _map_of(image: Volume | Result, name: str | None) -> Volume:
    if not isinstance(image, Result):
        if image.array.ndim > 3 and RESULT_OF in image.header:
            image = replace(as_channel(image.name, image), name="lesion probability")
        if image.array.ndim > 3:
            raise InputError(f"{image.name} has {image.array.shape[3]} frames; a map must have one")
        return replace(image, name=name or image.name)
    result, maps = image, {plain_name(key): values for key, values in image.maps.items()}
    if name and plain_name(name) in maps:
        return Volume(maps[plain_name(name)], result.affine, simulated=result.simulated, name=name)
    chosen = [role != "normal" for role in result.roles]
    chosen = [own == class_name(name) for own in result.classes] if name else chosen
    if not any(chosen) or (all(chosen) and not name):
        offered = ", ".join([*result.classes, *result.maps])
        problem = f"{result.name} has no map {name!r}" if name else "which map is meant?"
        raise InputError(problem, Remedy("name", f"choose with {{}} from {offered}"))
    return Volume(
        result.probabilities[..., chosen].sum(axis=-1),
        result.affine,
        simulated=result.simulated,
        name=f"{name or 'lesion'} probability",
    )


def _segments(labels: Result | Volume, grid: Grid, normal: bool, order: Names) -> "Segments":
    """The labels on `grid`: a segment for each class of each lesion, and then the other tissues."""
    check_not_in_doubt(labels)
    volume = _checked(labels.volume("labels") if isinstance(labels, Result) else labels)
    _check_covered(volume, grid)
    classes, roles = classes_of(volume, order)
    is_clustered = are_clusters(volume, roles)
    if is_clustered:
        each, numbered = list["Segment"](), np.zeros_like(volume.array, np.uint8)
    else:
        each, numbered = _lesion_segments(volume, order)
    colours = class_colours(classes).tolist()
    for value, (name, role) in enumerate(zip(volume.classes, roles, strict=False), 1):
        if is_clustered or (normal and role == "normal"):
            each.append(io.Segment(name, "tissue", colours[value - 1], value))
            numbered[volume.array == value] = len(each)

    numbered = np.asfortranarray(volumes.resample_labels(numbered, volume.grid, grid))
    kept = {k: v for k, v in volume.header.items() if k in (LESION_A_VALUE, VALUE_NAMES, ROLES)}
    fields = {"classes": volume.classes, "header": kept}
    segments = io.Segments(each, numbered, RESULT_OF in volume.header, volume.simulated, fields)
    return _without_empty(segments)


def _lesion_segments(volume: Volume, order: Names) -> tuple[list["Segment"], Array]:
    lesions = find_lesions(volume, order=order)
    classes, roles = classes_of(volume, order)
    is_named = bool(volume.classes or VALUE_NAMES in volume.header)
    pooled = len(lesions) > _MOST_LESIONS
    values = volume.array[*lesions.indices.T].astype(np.int64)
    span = int(values.max(initial=0)) + 1
    keys, segment_of = np.unique(
        np.minimum(lesions.numbers, _MOST_LESIONS) * span + values, return_inverse=True
    )
    numbers, values = np.divmod(keys, span)
    # A plain outline's classes are its values, unless those only number its lesions.
    tissues = [] if LESION_A_VALUE in volume.header else np.unique(values).tolist()
    colours = class_colours(classes if volume.classes else ["", *map(str, tissues)]).tolist()

    each = []
    for number, value in zip(numbers.tolist(), values.tolist(), strict=True):
        lesion = f"Lesion {number}"
        if pooled and number == _MOST_LESIONS:
            lesion = f"Lesions {number} to {len(lesions)}"
        tissue = classes[value - 1] if is_named else f"label {value}" if len(tissues) > 1 else ""
        colour = hsv_to_rgb((number - 1) * _GOLDEN_TURN % 1, 1, 1)
        if len(tissues) > 1 or len(lesions.classes) > 1:
            colour = colours[value - 1 if volume.classes else 1 + tissues.index(value)]
        is_tumour = is_named and roles[value - 1] is not None
        name = f"{lesion} {tissue}".strip()
        each.append(io.Segment(name, "tumour" if is_tumour else "lesion", colour, value, lesion))
    numbered = np.zeros_like(volume.array, np.min_scalar_type(len(each) + len(classes)))
    numbered[*lesions.indices.T] = segment_of + 1
    return each, numbered


def _without_empty(segments: "Segments") -> "Segments":
    """DICOM numbers segments with no gaps. A SEG needs one, even if there is no lesion."""
    present = np.array([box[0].stop > 0 for box in segments.boxes], bool)
    if present.size and present.all():
        return segments
    each = [segment for segment, is_there in zip(segments.each, present, strict=True) if is_there]
    if lost := [s.name for s in segments.each if s.lesion and s not in each]:
        log.warning("Left out, as no voxel of the series lies within: %s.", ", ".join(lost))
    numbers = np.append(0, present.cumsum()).astype(segments.numbered.dtype)
    none = io.Segment("No lesion", "lesion", (1, 0, 0), 1)
    return replace(segments, each=each or [none], numbered=numbers[segments.numbered.T].T)


def _checked(labels: Volume) -> Volume:
    """With whole numbers as its values. A map must not pass for labels."""
    array = labels.array
    if array.ndim != 3:
        raise InputError(f"a label image must have 3 axes; got shape {array.shape}", _AS_MAP)
    if array.dtype.kind in "bu" and array.max() <= MAX_CLASSES:
        return labels
    values = np.unique(array[(array != 0) & ~np.isnan(array)])
    whole = values.round()
    is_few = len(np.unique(whole)) <= MAX_CLASSES or LESION_A_VALUE in labels.header
    if not (is_few and (whole >= 0).all() and (np.abs(values - whole) <= 1e-3).all()):
        problem = f"a label image must hold at most {MAX_CLASSES} whole numbers above 0"
        raise InputError(problem, _AS_MAP)
    dtype = np.min_scalar_type(int(whole.max(initial=0)))
    return replace(labels, array=np.nan_to_num(array).round().astype(dtype))


def _check_covered(labels: Volume, grid: Grid) -> None:
    """An export that silently lacks part of a lesion is wrong, and most likely of another scan."""
    if labels.grid.matches(grid):
        return
    inside = volumes.resample_labels(np.ones(grid.shape, bool), grid, labels.grid)
    values, outside = np.unique(labels.array[~inside & (labels.array > 0)], return_counts=True)
    roles = classes_of(labels)[1] if labels.classes else ()
    for value, count in zip(values.tolist(), outside.tolist(), strict=True):
        share = count / np.count_nonzero(labels.array == value)
        # Normal tissue may well reach past a thin series.
        is_normal = roles[value - 1 : value] == ("normal",) or (
            value == 1 and RESULT_OF in labels.header and not any(roles)
        )
        if share > (0.5 if is_normal else _MAX_SHARE_OUTSIDE):
            raise InputError(
                f"{share:.0%} of a label of {labels.name} lies outside the series; "
                "choose the series that it was made from"
            )
