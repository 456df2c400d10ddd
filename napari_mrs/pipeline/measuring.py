"""The lesion table of any outline, and the totals of a case."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from os import PathLike
from typing import Any

import numpy as np

from napari_mrs.data import (
    CANDIDATE,
    LESION_A_VALUE,
    OUTLINE_CLASSES,
    RESULT_OF,
    ROLES,
    UNDETERMINED,
    Array,
    Case,
    Channel,
    Entry,
    Grid,
    Names,
    Result,
    Roles,
    Table,
    Volume,
    class_name,
    class_roles,
    given_order,
    given_roles,
    standard_unit,
)
from napari_mrs.errors import InputError, Remedy, about
from napari_mrs.io import read_outline
from napari_mrs.spectra import PEAKS
from napari_mrs.volumes import (
    Lesions,
    connected,
    geometry,
    statistics,
    volumes_by_class,
    voxels_above,
)

from .cases import Scan, as_source, check_one_examination, load_case
from .channels import as_channel
from .labels import VALUE_NAMES, check_background, check_placed, overlap, whole_numbers

_SAMPLED = 40_000  # voxels, to judge a unit by
_STATE_ROLES = Remedy("order", "list them with {}, the normal one first")


def measure(
    labels: Result | Volume | Lesions | str | PathLike[str],
    case: Scan | None = None,
    *,
    order: Names = None,
    by_value: bool | None = None,
    select: Mapping[str, int | str] | None = None,
) -> Table:
    """A row for each lesion, largest first: its size, its place, and each channel's values in it.

    Parameters
    ----------
    labels
        A result, an annotation or an outline on any grid, or the lesions found in one. A path may
        also be that of a SEG or an RTSTRUCT.
    case
        Its channels are measured, each in its own voxels. By default they are those from which a
        result has just been made.
    order, by_value
        As for `find_lesions`.
    select
        Which structures of a file, as in ``{"segment": "GTV"}``.
    """
    entry, case = case if isinstance(case, Entry) else None, _loaded(case, labels)
    if isinstance(labels, str | PathLike):
        labels = read_outline(labels, contour_grids(case), select)
        _check_same_examination(labels, case, entry)
    if isinstance(labels, Lesions):
        lesions = labels
    else:
        lesions = find_lesions(labels, order=order, by_value=by_value)
    columns = _columns(lesions, _channels(case))
    if isinstance(labels, Result):
        ratios = {name: values for name, values in labels.maps.items() if is_ratio(name)}
        found = statistics(lesions, lesions.grid, [(values, False) for values in ratios.values()])
        for name, own in zip(ratios, found, strict=True):
            columns |= {f"{name}_{what}": own[what] for what in ("mean", "min", "max")}
    cells = {
        "lesion": range(1, len(lesions) + 1),
        "class": lesions.class_names,
        **{name: np.where(np.isnan(v), np.array(None), v).tolist() for name, v in columns.items()},
    }
    return [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]


def lesion_table(result: Result) -> Table:
    """A result's own table: its lesions or, where it has only candidates, those by rank."""
    if (candidates := candidates_of(result)) is None:
        return measure(result)
    table = measure(candidates, Case(channels=result.images))
    ranks = result.maps[CANDIDATE][*candidates.indices[candidates.bounds[:-1]].T].tolist()
    return [row | {"lesion": int(rank)} for row, rank in zip(table, ranks, strict=True)]


def candidates_of(result: Result) -> Lesions | None:
    """Those of a result that has nothing but candidates, by rank."""
    ranks = result.maps.get(CANDIDATE)
    if ranks is None or "no_verdict" not in result.provenance:
        return None
    indices, numbers = voxels_above(ranks, 0)
    _, sizes = np.unique(numbers, return_counts=True)
    voxels, bounds = indices[np.argsort(numbers, kind="stable")], np.append(0, sizes.cumsum())
    return Lesions(result.grid, voxels, bounds, (CANDIDATE,), np.zeros(len(voxels), int))


def totals(table: Table, case: Scan | None = None) -> dict[str, Any]:
    """The case's totals: ``lesions``, ``volume_ml``, ``pet_max``, ``pet_tlg`` and the like.

    Parameters
    ----------
    table
        The rows of `measure`. Those of candidates are not counted.
    case
        With it, a table of no rows still gives the totals of the case's channels.
    """
    nothing = find_lesions(Volume(np.zeros((1, 1, 1), bool), np.eye(4)))
    columns = table[0] if table else _columns(nothing, _channels(_loaded(case)))
    table = [row for row in table if row.get("class") != CANDIDATE]
    found: dict[str, Any] = {"lesions": len(table)}
    for column in columns:
        name, _, what = column.rpartition("_")
        rows = [row for row in table if row[column] is not None]
        values = [row[column] for row in rows]
        if what in ("ml", "tlg"):
            found[column] = float(sum(values)) if rows or not table else None
        elif what in ("min", "max", "suvpeak"):
            found[column] = (min if what == "min" else max)(values, default=None)
        elif what == "mean":
            sizes = [(row["volume_ml"] or 0) * row.get(f"{name}_coverage", 1) for row in rows]
            found[column] = float(np.average(values, weights=sizes)) if any(sizes) else None
    return found


def find_lesions(
    labels: Result | Volume, *, order: Names = None, by_value: bool | None = None
) -> Lesions:
    """The lesions that `measure` lists, with the voxels of each.

    Parameters
    ----------
    labels
        A result, an annotation or an outline.
    order
        The classes from least to most severe, or their roles, where the names do not tell which are
        normal. Every other class is lesion.
    by_value
        Whether different values are different lesions even where they touch. By default they are if
        a file's structures say so, and otherwise they are the tissues of one lesion.
    """
    if not isinstance(labels, Result | Volume):
        raise InputError(f"expected a result or a label image; got {type(labels).__name__}")
    volume = labels.volume("labels") if isinstance(labels, Result) else labels
    if volume.array.ndim > 3:
        whole_numbers(volume)  # It refuses frames.
    is_named = bool(volume.classes or VALUE_NAMES in volume.header)
    by_value = LESION_A_VALUE in volume.header and not is_named if by_value is None else by_value
    classes, roles = classes_of(volume, order)
    if are_clusters(volume, roles):
        problem = f"{volume.name}: nothing tells which of {', '.join(classes)} are lesion"
        raise InputError(problem, _STATE_ROLES)
    is_lesion = np.array([False, *(role != "normal" for role in roles)])
    # Results are nearly all normal, and are much quicker to search without it.
    floor = int(np.argmax([*is_lesion, True])) - 1
    indices, values = voxels_above(volume.array, floor)
    header = {LESION_A_VALUE: True} if by_value else {}
    values = whole_numbers(replace(volume, array=values[:, None], header=header)).ravel()
    numbers = values if is_named else np.minimum(values, 1)
    if numbers.max(initial=0) > len(classes):
        raise InputError(f"{volume.name} holds the value {numbers.max()}, which has no class name")
    if not (kept := is_lesion[numbers]).all():
        indices, values, numbers = indices[kept], values[kept], numbers[kept]
    rows, bounds = connected(indices, values * by_value, volume.array, volume.grid)
    names = tuple(name for name, counts in zip(classes, is_lesion[1:], strict=True) if counts)
    class_of = (is_lesion.cumsum() - 1)[numbers[rows]]
    return Lesions(volume.grid, indices.T.take(rows, axis=1).T, bounds, names, class_of)


def is_in_doubt(labels: Result | Volume) -> bool:
    """Without its verdict, an indeterminate map that marks nothing would read as a normal scan."""
    if not isinstance(labels, Result) or labels.verdict != UNDETERMINED:
        return False
    marked = [value for value, role in enumerate(labels.roles, 1) if role != "normal"]
    return "normal" in labels.roles and not np.isin(labels.labels, marked).any()


def check_not_in_doubt(labels: Result | Volume) -> None:
    if is_in_doubt(labels):
        raise InputError(
            "the result is indeterminate and marks no lesion, which would pass for a normal "
            "scan; outline the lesion, or map it again with a mask"
        )


def can_have_lesions(result: Result) -> bool:
    """That takes a size and a normal class. A single voxel shows nothing of a lesion's extent."""
    return result.affine is not None and "normal" in result.roles and result.labels.size > 1


def classes_of(labels: Volume, order: Names = None) -> tuple[tuple[str, ...], Roles]:
    """The classes of the values from 1 on, and their roles. A plain outline has just one."""
    if not labels.classes:  # Its 0 is the normal tissue.
        check_background(labels)
        classes = tuple(labels.header.get(VALUE_NAMES, OUTLINE_CLASSES))[1:]
    else:
        classes = tuple(map(class_name, labels.classes))
    listed = given_order(order)
    stated = zip(listed, class_roles(listed, True, given_roles(order)), strict=True)
    known = labels.header.get(ROLES, {}) | dict(stated)
    return classes, class_roles(classes, graded=False, known=known)


def are_clusters(labels: Volume, roles: Roles) -> bool:
    """Whether a method divided all the tissue into classes, and nothing says which are lesion."""
    return RESULT_OF in labels.header and not any(roles)


def grids_of(case: Case) -> list[Grid]:
    """Those of its images or, if it has none, of its spectra."""
    scans = [*case.channels.values(), *filter(None, [case.anatomy])]
    return [scan.grid for scan in scans or filter(None, [case.spectra])]


def contour_grids(case: Case) -> dict[Grid, str]:
    """The case's grids as `read_outline` takes them, so that the channels' order does not count."""
    kinds = [Channel.named(name, image.unit).kind or "" for name, image in case.channels.items()]
    pairs = zip_longest(grids_of(case), kinds)
    return {grid: kind if kind in ("pet", "ct") else "mr" for grid, kind in pairs}


def _loaded(scan: Scan | None, labels: object = None) -> Case:
    if scan is None:
        return Case(channels=labels.images if isinstance(labels, Result) else {})
    source = as_source(scan)
    return load_case(source, source.channels if isinstance(source, Entry) else None)


def _channels(case: Case) -> dict[str, Volume]:
    """Each 3-D image. A series of b-values or time points has no one value in a voxel."""
    return {
        name: as_channel(name, image) if RESULT_OF in image.header else image
        for name, image in case.channels.items()
        if image.array.ndim == 3 or RESULT_OF in image.header
    }


def _columns(lesions: Lesions, channels: Mapping[str, Volume]) -> dict[str, Array]:
    columns = geometry(lesions) | volumes_by_class(lesions)
    if lesions and channels:
        _check_same_place(lesions.grid, [image.grid for image in channels.values()])

    found: dict[str, dict[str, Array]] = {}
    for name, image in channels.items():
        if name not in found:  # Channels on one grid share the search for their voxels.
            alike = {n: other for n, other in channels.items() if _same_grid(image, other)}
            arrays = [(other.array, is_suv(n, other)) for n, other in alike.items()]
            with about(name):
                found |= zip(alike, statistics(lesions, image.grid, arrays), strict=True)
        own, (_, factor) = found[name], standard_unit(image.unit)
        if "suvpeak" in own:
            own["tlg"] = own["mean"] * columns["volume_ml"] * own["coverage"]
        coverage = own.pop("coverage")
        columns |= {f"{name}_{what}": values * factor for what, values in own.items()}
        columns[f"{name}_coverage"] = coverage
    return columns


def _same_grid(one: Volume, other: Volume) -> bool:
    return one.grid.shape == other.grid.shape and bool(np.all(one.affine == other.affine))


def _check_same_examination(outline: Volume, case: Case, entry: Entry | None) -> None:
    """One channel is enough, as the others may have been registered to it."""
    known = {name: image for name, image in case.channels.items() if any(image.identity)}
    if all(outline.identity.differences(image.identity) for image in known.values()):
        first = dict(list(known.items())[:1])
        check_one_examination(Case(channels=first, truth={"the outline": outline}), entry)


def _check_same_place(outline: Grid, grids: Sequence[Grid]) -> None:
    if any(map(outline.matches, grids)):
        return
    with about("the outline"):
        if not any(overlap(outline, grid) for grid in grids):
            raise InputError("lies outside the scan; do the two share a position?")
        for grid in grids:
            check_placed(outline, grid)


def is_suv(name: str, image: Volume) -> bool:
    """Whether it is PET in some SUV. One that states no unit is, unless it is far too high."""
    channel = Channel.named(name, image.unit)
    is_pet = channel.kind == "pet" and image.header.get("modality") not in ("CT", "MR")
    if channel.unit:
        return re.match("su[vl]", channel.unit, re.I) is not None
    # In Bq/mL or counts most of the body is over 100; in SUV, at most the urine is.
    step = max(round((image.array.size / _SAMPLED) ** (1 / 3)), 1)
    some = image.array[::step, ::step, ::step]
    return is_pet and bool((some > 100).sum() <= (some > 0).sum() / 20)


def is_ratio(name: str) -> bool:
    """Whether a result's map is one metabolite over another, as ``cho_cr`` is."""
    parts = [part.removeprefix("t") for part in name.split("_")]
    return len(parts) == 2 and all(part.startswith(tuple(PEAKS)) for part in parts)
