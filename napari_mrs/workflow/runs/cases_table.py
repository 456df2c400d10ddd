"""``cases.csv``: a row for each case that was mapped into a folder, or could not be."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from napari_mrs.data import Table
from napari_mrs.errors import InputError
from napari_mrs.io.result_folder import read_summary, safe_name
from napari_mrs.io.table import read_rows

from ..cases.sources import Source
from .batch import Failure

CASES_TABLE = "cases.csv"


def case_row(source: Source, folder: Path, failure: Failure | None) -> dict[str, Any]:
    summary = {} if failure else read_summary(folder) or {}
    simulated = ["model trained on simulated data"] if summary.get("simulated") else []
    row = {
        "case": source.name,
        "verdict": summary.get("verdict"),
        "status": "failed" if failure else "ok",
        "message": failure.message if failure else summary.get("grounds"),
        "remarks": "; ".join([*summary.get("mismatches", ()), *simulated]),
        "patient": source.patient,
        "label": source.label,
        "folder": None if failure else folder.name,
    }
    return row | {f"note_{k}" if k in row else k: note for k, note in source.notes.items()}


def earlier_rows(output: Path, sources: Sequence[Source], model: str, overwrite: bool) -> Table:
    """The rows to keep: those of other cases that the same model mapped into `output`.

    Unless all is done anew, those of `sources` are among them, as the user may have added to them.
    """
    if not (path := output / CASES_TABLE).exists():
        return []
    header, *cells = read_rows(path)
    if not {"case", "verdict", "status"} <= set(header):
        raise InputError(f"{path} is not a table of results; choose another output folder")
    ours, rows = {safe_name(source.name) for source in sources}, []
    for row in (dict(zip(header, row, strict=False)) for row in cells):
        folder = row.get("folder") or safe_name(row.get("case", ""))
        if folder in ours:
            rows += [] if overwrite else [row]
        elif summary := read_summary(output / folder):
            if summary.get("model_fingerprint") == model:
                rows.append(row)
            elif not overwrite:
                raise InputError(f"{path} lists results of another model; --overwrite replaces it")
    return rows


def merged(earlier: Table, table: Table) -> Table:
    """The rows of other cases, and then `table` with the columns that only `earlier` has."""
    by_case = {row["case"]: row for row in earlier}
    written = {column: None for row in table for column in row}
    own = [by_case.pop(row["case"], {}) | written | row for row in table]
    return [*by_case.values(), *own]
