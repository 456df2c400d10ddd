"""The cohort table: a row a case, with paths relative to the table."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from os.path import exists, relpath
from pathlib import Path
from typing import Any
from unicodedata import normalize

from napari_mrs.data import Cohort, Entry, class_name, patient_key
from napari_mrs.errors import InputError, about

from .cohort_columns import NUMBERS, Column, find_header
from .cohort_paths import check_not_swapped, distinct_names, located
from .limits import MAX_CASES
from .mrs import spectrum_table
from .pairs import parse_select
from .table import read_rows, write_table

_BLANK = {"", "-", "--", "–", "—", "na", "n/a", "#n/a", "n.a.", "nan", "null"}
_UNKNOWN = {"?", "??", "unknown", "unlabelled", "unlabeled", "tbd"}
_MISSING_SHOWN = 200


@dataclass(frozen=True)
class _Row:
    number: int  # as a spreadsheet shows it
    cells: dict[str, str]  # by column name, without the blank ones


def read_cohort(path: str | PathLike[str], classes: Mapping[int, str] | None = None) -> Cohort:
    """Read a CSV, TSV or xlsx table of cases, and check that all its files exist.

    A table of processed spectra is a cohort too, with a case for each spectrum.
    `classes` names the values of truth outlines, as in ``{1: "necrosis", 2: "oedema"}``.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"{path}: {'a folder, not a table' if path.exists() else 'no such file'}")
    if entries := spectrum_table.entries(path.absolute()):
        entries = _with_patients([replace(e, label=_label(e.label)) for e in entries])
    else:
        with about(path):
            entries = _entries(read_rows(path), path.absolute().parent)
    named = {int(value): class_name(name) for value, name in (classes or {}).items()}
    return Cohort(
        tuple(replace(entry, outline_classes=named) for entry in entries), path.absolute()
    )


def _entries(table: list[list[str]], folder: Path) -> list[Entry]:
    at, header = find_header(table, folder)
    rows = _rows(table, at, header)
    columns = {column.name: column for column in header if column.name}
    files = [
        name
        for name, column in columns.items()
        if column.holds_files([row.cells[name] for row in rows if name in row.cells], folder)
    ]
    if not files:
        found = ", ".join(column.heading for column in columns.values())
        raise InputError(f"expected a spectra column or columns of image files; found {found}")
    rows = [row for row in rows if row.cells.keys() & {*files} or not _is_remark(row)]
    _check_files(rows, [*files, "water"], columns, folder)
    entries = []
    for row in rows:
        with about(f"row {row.number}"):
            entries.append(_entry(row.cells, columns, files, folder))
    return _with_patients(_named(entries, rows))


def _is_remark(row: _Row) -> bool:
    """Whether a row with no file is a total, a footer or a section's title, and not a case."""
    first = next(iter(row.cells.values()), "")
    is_total = first.lower().rstrip(":") in ("total", "sum", "mean", "average")
    return is_total or (len(row.cells) < 2 and not re.fullmatch(r"[\w.-]+", first))


def _rows(table: list[list[str]], at: int, header: list[Column]) -> list[_Row]:
    names = [column.name for column in header]
    if twice := next((name for name in names if name and names.count(name) > 1), None):
        raise InputError(f"row {at + 1} has two columns named {twice!r}")
    rows = []
    for number, cells in enumerate(table[at + 1 :], start=at + 2):
        if not any(cells) or cells == table[at] or cells[0].startswith("# "):
            continue
        if any(cells[len(names) :]):
            raise InputError(
                f"row {number} has {len(cells)} cells under a header of {len(names)}; "
                "put quotes around a value that holds the separator"
            )
        filled = {
            name: cell
            for name, cell in zip(names, cells, strict=False)
            if name and cell and (name in ("case", "patient") or cell.lower() not in _BLANK)
        }
        rows.append(_Row(number, filled))
    if not 0 < len(rows) <= MAX_CASES:
        raise InputError(f"expected 1 to {MAX_CASES} cases below the header; found {len(rows)}")
    return rows


def _check_files(
    rows: list[_Row], files: list[str], columns: Mapping[str, Column], folder: Path
) -> None:
    missing = [
        f"row {row.number}, column {columns[name].heading}: {row.cells[name]}"
        for row in rows
        for name in files
        if name in row.cells and not exists(located(row.cells[name], folder))  # noqa: PTH110
    ]
    if missing:
        more = f"; and {len(missing) - _MISSING_SHOWN} more" * (len(missing) > _MISSING_SHOWN)
        count = "a file is" if len(missing) == 1 else f"{len(missing)} files are"
        raise InputError(f"{count} missing: {'; '.join(missing[:_MISSING_SHOWN])}{more}")


def _entry(
    cells: dict[str, str], columns: Mapping[str, Column], files: list[str], folder: Path
) -> Entry:
    paths = {name: located(cells[name], folder) for name in files if name in cells}
    if not paths:
        raise InputError(f"no file in any of the columns {', '.join(files)}")
    check_not_swapped(paths)
    stated: dict[str, Any] = {n: _number(cells[n], columns[n]) for n in NUMBERS if n in cells}
    if "water" in cells:
        stated["water"] = located(cells["water"], folder)
    if "select" in cells:
        stated["select"] = parse_select(cells["select"])
    return Entry(
        name=cells.get("case", ""),
        patient=cells.get("patient", ""),
        files=paths,
        label=_label(cells.get("label")),
        stated=stated,
        units={name: unit for name in paths if (unit := columns[name].unit)},
        directions={name: way for name in paths if (way := columns[name].direction)},
        notes={n: cell for n, cell in cells.items() if n not in files and not columns[n].fixed},
    )


def _number(cell: str, column: Column) -> float:
    factors = NUMBERS[column.name]
    match = re.fullmatch(r"(\d*[.,]?\d+(?:e[-+]?\d+)?)\s*(\D*)", normalize("NFKC", cell).lower())
    unit = (match and match[2]) or normalize("NFKC", column.unit or next(iter(factors))).lower()
    if not match or unit not in factors:
        raise InputError(
            f"column {column.heading}: expected a number in {' or '.join(factors)}; found {cell!r}"
        )
    return float(match[1].replace(",", ".")) * factors[unit]


def _label(cell: str | None) -> str | None:
    return class_name(cell) if cell and cell.lower() not in _BLANK | _UNKNOWN else None


def _named(entries: list[Entry], rows: list[_Row]) -> list[Entry]:
    """Give every entry a name of its own."""
    defaults = distinct_names([entry.scan for entry in entries])
    first_row: dict[str, int] = {}
    named = []
    for entry, row, default in zip(entries, rows, defaults, strict=True):
        name = entry.name or default
        if (first := first_row.setdefault(name.casefold(), row.number)) != row.number:
            raise InputError(f"rows {first} and {row.number}, column case: both are {name!r}")
        named.append(replace(entry, name=name))
    return named


def _with_patients(entries: list[Entry]) -> list[Entry]:
    """One spelling a patient. Rows that share a scan are one, unless the table parts them."""
    of_scan = {entry.identity: entry.patient for entry in reversed(entries) if entry.patient}
    spellings: dict[str, str] = {}
    patients = [
        entry.patient or of_scan.setdefault(entry.identity, entry.name) for entry in entries
    ]
    return [
        replace(entry, patient=spellings.setdefault(patient_key(patient), patient))
        for entry, patient in zip(entries, patients, strict=True)
    ]


def write_cohort(cohort: Cohort, path: Path) -> None:
    """Write a table that `read_cohort` reads back."""

    def cell(value: Any) -> Any:
        if isinstance(value, Path):
            return Path(relpath(value, path.parent)).as_posix()
        if isinstance(value, Mapping):
            return "; ".join(f"{name}={choice}" for name, choice in value.items())
        return value

    def heading(entry: Entry, name: str) -> str:
        details = ", ".join(filter(None, (entry.units.get(name), entry.directions.get(name))))
        return f"{name} [{details}]" if details else name

    table = [
        {"case": entry.name, "patient": entry.patient}
        | {heading(entry, name): cell(file) for name, file in entry.files.items()}
        | ({"label": entry.label} if entry.label else {})
        | {name: cell(value) for name, value in entry.stated.items()}
        | dict(entry.notes)
        for entry in cohort
    ]
    write_table(table, path)
