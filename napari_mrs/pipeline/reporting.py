"""The report of a result or of an outline, and a result's folder with its report in it."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from napari_mrs.data import Array, Case, Entry, LeftOut, Names, Preparation, Result, Table, Volume
from napari_mrs.errors import InputError
from napari_mrs.io import check_free, read_outline, replacing, write_result
from napari_mrs.parallel import Failure, attempt
from napari_mrs.report import (
    Backdrop,
    Preview,
    Subject,
    backdrops,
    bare_report,
    case_report,
    preview_of,
)
from napari_mrs.spectra import prepare
from napari_mrs.volumes import Lesions, volumes_by_class

from .cases import Scan, as_source, check_one_examination, load_case
from .measuring import (
    can_have_lesions,
    candidates_of,
    contour_grids,
    find_lesions,
    is_in_doubt,
    lesion_table,
    measure,
    totals,
)

log = logging.getLogger("napari_mrs")


def save_report(
    labels: Result | Volume | Lesions | str | PathLike[str],
    case: Scan | None,
    path: str | PathLike[str],
    *,
    order: Names = None,
    by_value: bool | None = None,
    overwrite: bool = False,
) -> Path:
    """Write the one-page report of a result or an outline, as an HTML file.

    Parameters
    ----------
    labels
        As for `measure`: a result, an annotation or an outline, the lesions found in one, or the
        path of an outline.
    case
        Its anatomy and channels are drawn, and an outline is measured in them. A result that has
        just been made needs none.
    path
        The file, whose name ends in ``.html``.
    order, by_value
        As for `find_lesions`.
    overwrite
        Whether to replace a file that is there.
    """
    path = Path(path).expanduser()
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: the name of a report must end in .html")
    check_free(path, overwrite)
    source = Case() if case is None else as_source(case)
    if isinstance(labels, Result):
        subject = result_subject(_with_case(labels, source))
    else:
        loaded = load_case(source, [*source.channels, "anatomy"] if source.channels else None)
        if isinstance(labels, str | PathLike):
            labels = read_outline(labels, contour_grids(loaded))
            entry = source if isinstance(source, Entry) else None
            check_one_examination(replace(loaded, truth={"the outline": labels}), entry)
        subject = outline_subject(labels, loaded, order=order, by_value=by_value)
    with replacing(path) as draft:
        draft.write_text(case_report(subject), encoding="utf-8")
    return path


def write_with_report(subject: Subject, folder: Path) -> None:
    """Write a result's folder, with its report and what a cohort's overview needs of it."""
    assert subject.result
    write_result(subject.result, folder, *report_and_preview(subject))


def report_and_preview(subject: Subject) -> tuple[str, Preview]:
    """If they cannot be drawn they go without pictures, so that the case keeps its map."""
    drawn = attempt(lambda: (case_report(subject), preview_of(subject)))
    if not isinstance(drawn, Failure):
        return drawn
    log.warning("%s: its report could not be drawn (%s).", subject.name, drawn.message)
    return bare_report(subject), preview_of(subject, with_picture=False)


def result_subject(
    result: Result, images: Sequence[Backdrop] | None = None, truth: Array | None = None
) -> Subject:
    """By default it is drawn on the `images` that it was made from."""
    if images is None:
        images = backdrops(result.scans.channels or result.images, result.scans.anatomy)
    subject = Subject(result.name, result.grid, images, result, truth=truth)
    if not can_have_lesions(result):
        return subject
    candidates = candidates_of(result)
    lesions = candidates or find_lesions(result)
    is_measured = result.lesions is not None and len(result.lesions) == len(lesions)
    table = (result.lesions or []) if is_measured else lesion_table(result)
    # The totals are of what the map marks, whatever else is listed.
    found = _totals(measure(result) if candidates else table, lesions, Case(channels=result.images))
    if is_in_doubt(result):  # 0 mL would be averaged with the volumes of other cases.
        found = dict.fromkeys(found) | {"lesions": 0}
    found |= {"candidates": len(candidates)} if candidates else {}
    result = replace(result, lesions=table)
    return replace(subject, result=result, lesions=lesions, table=table, totals=found)


def outline_subject(
    labels: Result | Volume | Lesions,
    case: Case,
    reader: str = "",
    *,
    order: Names = None,
    by_value: bool | None = None,
) -> Subject:
    """Any labels as a plain outline, measured in the case's channels."""
    is_found = isinstance(labels, Lesions)
    lesions = (
        labels
        if isinstance(labels, Lesions)
        else find_lesions(labels, order=order, by_value=by_value)
    )
    table = measure(
        labels if isinstance(labels, Result) else lesions, case, order=order, by_value=by_value
    )
    parts = [*case.channels.values(), case.anatomy, None if is_found else labels]
    return Subject(
        case.name,
        lesions.grid,
        backdrops(case.channels, case.anatomy),
        lesions=lesions,
        table=table,
        totals=_totals(table, lesions, case),
        reader=reader,
        simulated=any(getattr(part, "simulated", False) for part in parts),
    )


def with_scans(result: Result, case: Case) -> Result:
    """The result with the case's images, to be drawn on."""
    scans = result.scans._replace(
        anatomy=case.anatomy or result.scans.anatomy,
        channels=case.channels or result.scans.channels,
    )
    return replace(result, scans=scans)


def _totals(table: Table, lesions: Lesions, case: Case) -> dict[str, Any]:
    """With no lesion, each class still has its volume of 0."""
    return totals(table, case) | ({} if table else dict.fromkeys(volumes_by_class(lesions), 0.0))


def _with_case(result: Result, source: Case | Entry) -> Result:
    """A result that was read from its folder is measured again, or its spectra prepared again."""
    lacks_spectra = result.voxels is not None and result.scans.prepared is None
    case = load_case(source, [*source.channels, "anatomy", *["spectra"] * lacks_spectra])
    result = with_scans(result, case)
    if case.channels and not result.images and result.voxels is None:
        result = replace(result, images=case.channels, lesions=None)
    if lacks_spectra and case.spectra and "preparation" in result.provenance:
        if not case.spectra.grid.matches(result.grid):
            raise InputError(
                f"{result.name} is a map of {result.grid}, but {case.name} has {case.spectra.grid}"
            )
        settings = Preparation(**result.provenance["preparation"])
        prepared = prepare(case.spectra, settings, result.left_out != LeftOut.OUTSIDE_MASK)
        result = replace(
            result, scans=result.scans._replace(spectra=case.spectra, prepared=prepared)
        )
    return result
