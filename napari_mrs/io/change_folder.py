"""A comparison of two visits as a folder. ``change.json`` marks it as finished."""

import json
from pathlib import Path
from typing import Any

from napari_mrs.data import Change, Table
from napari_mrs.errors import OVERWRITE, InputError

from . import nifti
from .atomic import publish, staging
from .result_folder import REPORT, safe_name, write_json
from .table import write_table

FORMAT_VERSION = 1
CHANGE_SUMMARY = "change.json"
_CASES, _LESIONS = "cases.csv", "lesions.csv"


def change_tables(change: Change) -> tuple[Table, Table]:
    """Its row of ``cases.csv``, and its rows of ``lesions.csv``."""
    names = dict(zip(("case", "later_case"), change.names, strict=True))
    remarks = [*change.remarks, *["It rests on simulated data."] * change.simulated]
    case = {
        **names,
        "status": "ok",
        **change.totals,
        "alignment": change.alignment,
        "alignment_error_mm": change.alignment_error_mm,
        "message": change.summary,
        "remarks": " ".join(remarks),
    }
    return [case], [{"case": names["case"]} | row for row in change.lesions]


def change_files(folder: Path, overwrite: bool) -> list[Path]:
    """The files of an earlier comparison, if they may be replaced. Any others are left alone."""
    if folder.is_file():
        raise InputError(f"{folder} is a file; expected the name of a folder")
    try:
        written = {CHANGE_SUMMARY, *json.loads((folder / CHANGE_SUMMARY).read_bytes())["files"]}
    except (OSError, ValueError, KeyError, TypeError):
        # `apply`, `measure` and `evaluate` write files of the same names.
        if taken := [
            n for n in (_CASES, _LESIONS, REPORT, CHANGE_SUMMARY) if (folder / n).exists()
        ]:
            problem = f"{folder / taken[0]} is not of a comparison; choose another folder"
            raise InputError(problem) from None
        return []
    if not overwrite:
        raise InputError(f"{folder} holds a comparison", OVERWRITE)
    return [folder / name for name in _files_in(folder) if name in written]


def write_change(change: Change, folder: Path, report: str, overwrite: bool) -> None:
    """Write everything aside first, so that a failure leaves `folder` as it was."""
    old = change_files(folder, overwrite)
    with staging(folder) as aside:
        (draft := aside / "change").mkdir()
        for name, volume in change.differences.items():
            nifti.write(volume, draft / f"difference_{safe_name(name)}.nii.gz")
        (draft / REPORT).write_text(report, encoding="utf-8")
        (case,), lesions = change_tables(change)
        write_change_tables([case], lesions, draft, **case, motion=change.motion)
        publish(draft, folder, old, last=CHANGE_SUMMARY)


def write_change_tables(cases: Table, lesions: Table, folder: Path, /, **facts: Any) -> None:
    """The two tables, and the summary that lists all that `folder` now holds."""
    write_table(cases, folder / _CASES, ("case", "later_case", "status"))
    write_table(lesions, folder / _LESIONS, ("case", "lesion", "status"))
    summary = {"format_version": FORMAT_VERSION, **facts, "files": _files_in(folder)}
    write_json(summary, folder / CHANGE_SUMMARY)


def _files_in(folder: Path) -> list[str]:
    files = (file for pattern in ("*", "*/*") for file in folder.glob(pattern) if file.is_file())
    return sorted(file.relative_to(folder).as_posix() for file in files)
