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


def other_rows(output: Path, sources: Sequence[Source], model: str, overwrite: bool) -> Table:
    """The rows to carry over, of other cases that the same model mapped into `output` earlier."""
    if not (path := output / CASES_TABLE).exists():
        return []
    header, *cells = read_rows(path)
    if header[:3] != ["case", "verdict", "status"]:
        raise InputError(f"{path} is not a table of results; choose another output folder")
    ours, rows = {safe_name(source.name) for source in sources}, []
    for row in (dict(zip(header, row, strict=False)) for row in cells):
        folder = row.get("folder")
        if not folder or folder in ours or not (summary := read_summary(output / folder)):
            continue
        if summary.get("model_fingerprint") == model:
            rows.append(row)
        elif not overwrite:
            raise InputError(f"{path} lists results of another model; --overwrite replaces it")
    return rows
