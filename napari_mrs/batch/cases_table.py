"""``cases.csv``: a row for each case that was mapped into a folder, or could not be.

The table is made to be shared, so paths and anything that names a person stay out of it.
"""

import logging
import re
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import Any

from napari_mrs.data import Entry, Source, Table, shareable, simulation_remark
from napari_mrs.errors import OVERWRITE, InputError
from napari_mrs.io import as_number, place_for_earlier, read_rows, read_summary, safe_name, stem
from napari_mrs.parallel import Failure

log = logging.getLogger("napari_mrs")

CASES_TABLE, LESIONS_TABLE = "cases.csv", "lesions.csv"
# An absolute path up to its last separator, spaces and all, and then to the end of the word.
_PATH = re.compile(r"(?<![\w)'\]])(/|[A-Za-z]:\\|\\\\)(?=\S)([^:;,]*[/\\])?[^\s:;,]*")
_FILE_NAME = re.compile(r"[^\s:;,]*[^\s:;,.]\.(dcm|ima|spar|sdat|rda|dat|raw|nii|nii\.gz)\b", re.I)


def case_row(
    source: Source, folder: Path, failure: Failure | None, numbers: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    summary = {} if failure else read_summary(folder) or {}
    simulated = [simulation_remark(True, summary)] if summary.get("simulated") else []
    row = {
        "case": source.name,
        "verdict": summary.get("verdict"),
        "status": "failed" if failure else "ok",
        "message": without_paths(failure, source) if failure else summary.get("grounds"),
        "remarks": "; ".join([*summary.get("mismatches", ()), *simulated]),
        "patient": shareable(source)[0],
        "label": source.label,
        "folder": None if failure else folder.name,
        **(numbers or {}),
    }
    return row | notes_beside(row, source)


def notes_beside(columns: Container[str], source: Source) -> dict[str, Any]:
    """The user's notes. One such as ``volume_ml`` is renamed, so as not to pass for a result."""
    return {f"note_{k}" if k in columns else k: note for k, note in shareable(source)[1].items()}


def stored_table(output: Path) -> tuple[list[str], Table]:
    """The columns and rows of the ``cases.csv`` that is there, if one is."""
    header, *cells = read_rows(path) if (path := output / CASES_TABLE).exists() else [[]]
    return header, [dict(zip(header, row, strict=False)) for row in cells]


def earlier_rows(output: Path, sources: Sequence[Source], model: str, overwrite: bool) -> Table:
    """The rows to keep: those of other cases that the same model mapped into `output`.

    Unless all is done anew, those of `sources` are among them, as the user may have added to them.
    """
    if not (path := output / CASES_TABLE).exists():
        return []
    header, stored = stored_table(output)
    if not {"case", "verdict", "status"} <= set(header):
        raise InputError(f"{path} is not a table of results; choose another output folder")
    ours, rows = {safe_name(source.name) for source in sources}, []
    for row in _with_names_restored(stored, output, sources):
        folder = row.get("folder") or safe_name(row.get("case", ""))
        if folder in ours:
            rows += [] if overwrite else [row]
        elif summary := read_summary(output / folder):
            if summary.get("model_fingerprint") == model:
                rows.append(row)
            elif not overwrite:
                raise InputError(f"{path} lists results of another model", OVERWRITE)
        elif row.get("status") == "failed" and not overwrite:
            rows.append(row)
    if twice := [name for name, times in Counter(row["case"] for row in rows).items() if times > 1]:
        raise InputError(
            f"{path} lists the case {twice[0]} twice, as when a spreadsheet saves 1.10 as 1.1; "
            "put the names right in its columns case and folder, or choose another output folder"
        )
    return rows


def keep_if_it_says_more(aside: Path, output: Path) -> None:
    """The table that `overwrite` has put `aside` may hold other cases, or columns of the user's."""
    (header, rows), (new_header, new_rows) = stored_table(aside), stored_table(output)
    lost = {row.get("case") for row in rows} - {row["case"] for row in new_rows}
    if lost or set(header) - set(new_header):
        kept = (aside / CASES_TABLE).replace(place_for_earlier(output / CASES_TABLE))
        log.warning("The old table had other cases or columns, and is kept as %s.", kept)


def _with_names_restored(rows: Table, output: Path, sources: Sequence[Source]) -> Table:
    """A spreadsheet saves the case 007 as 7, which would part a row from its folder."""
    names = {source.name for source in sources} | {folder.name for folder in output.iterdir()}
    lost = {as_number(name): name for name in names - {row.get("case") for row in rows}}
    lost.pop(None, None)
    return [
        row | {"case": name, "folder": name}
        if row.get("case") not in names and (name := lost.get(as_number(row.get("case", ""))))
        else row
        for row in rows
    ]


def merged(earlier: Table, table: Table) -> Table:
    """The rows of other cases, and then `table` with the columns that only `earlier` has."""
    by_case = {row["case"]: row for row in earlier}
    written = {column: None for row in table for column in row}
    own = [by_case.pop(row["case"], {}) | written | row for row in table]
    return [*by_case.values(), *own]


def pending_row(source: Source) -> dict[str, Any]:
    return {"case": source.name, "verdict": None, "status": "pending", "message": "Not mapped yet."}


def report_failure(failure: Failure, source: Source) -> None:
    """On the console, where paths help."""
    log.error("failed: %s", failure.of(source.name))


def without_paths(failure: Failure, source: Source) -> str:
    """The message with each of the case's files called by its column, and any other "a file"."""
    message = failure.message
    if isinstance(source, Entry):
        files = {**source.files, **{k: Path(v) for k, v in source.stated.items() if k == "water"}}
        for column, file in sorted(files.items(), key=lambda item: -len(str(item[1]))):
            message = re.sub(rf"{re.escape(str(file))}([/\\][^:]*)?", f"the {column} file", message)
        for column, file in files.items():  # Partners share the stem, as SPAR and SDAT do.
            partner = rf"(?<![\w/\\]){re.escape(stem(file))}(?=\.[A-Za-z])"
            message = re.sub(partner, f"<{column}>", message)
    return _FILE_NAME.sub(
        lambda name: name[0] if name[0].startswith("<") else "a file", _PATH.sub("a file", message)
    )
