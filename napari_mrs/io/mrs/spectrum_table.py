"""Tables of processed spectra, in columns or rows, which may carry the labels of a training set."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from napari_mrs.data import Array, Entry, Spectra, means_patient
from napari_mrs.errors import InputError

from ..formats import naming, stem
from ..stated import QUANTITIES, Stated
from .selection import chosen

CHOICES = ("spectrum",)
_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".asc", ".xlsx", ".xlsm")
# What a note may be headed, best first, for each meaning.
_HEADINGS = {
    "case": ("case", "name", "spectrum", "sample", "id", "ppm", ""),
    "label": ("label", "class", "diagnosis", "group", "grade", "tissue", "type"),
    "mhz": ("mhz",),
    "echo_time": ("echo_time",),
}


@dataclass(frozen=True)
class _Table:
    ppm: Array
    values: Array
    names: list[str]
    known: dict[str, list[str]]  # the notes that have a meaning, by that
    others: dict[str, list[str]]  # by their heading


def recognises(path: Path) -> bool:
    try:
        return _table(path) is not None
    except InputError:
        return True  # `read` says what is wrong with it.


def _table(path: Path) -> _Table | None:
    if path.suffix.lower() not in _SUFFIXES or not path.is_file():
        return None
    status = path.stat()
    return _parsed(path, status.st_ino, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=2)
def _parsed(path: Path, *_version: int) -> _Table | None:
    """Kept, because each case of a cohort reads the same table."""
    from ..table import read_rows
    from .spectrum_table_layout import find_spectra

    rows = read_rows(path)
    if sum(len(row) == 1 and len(row[0].split()) > 1 for row in rows) > len(rows) / 2:
        rows = [" ".join(row).split() for row in rows]  # columns set apart by spaces
    if (sheet := find_spectra(rows)) is None:
        return None
    headings = {meaning: _heading(sheet.notes, meaning) for meaning in (*_HEADINGS, "patient")}
    known = {meaning: sheet.notes[key] for meaning, key in headings.items() if key is not None}
    others = {key: cells for key, cells in sheet.notes.items() if key not in headings.values()}
    names = _names(known.get("case") or [""] * len(sheet.values), path)
    return _Table(sheet.ppm, sheet.values, names, known, others)


def read(path: Path, stated: Stated) -> Spectra:
    table = _table(path)
    assert table is not None
    part = slice(None)
    if (answer := stated.select.get("spectrum")) is not None:
        is_index = type(answer) is int and 0 <= answer < len(table.names)
        index = int(answer) if is_index else chosen("spectrum", table.names, answer)
        part = slice(index, index + 1)
    found = {}
    for name in ("mhz", "echo_time"):
        cells = table.known[name][part] if name in table.known else [""]
        if len(distinct := {_quantity(name, cell) for cell in {*cells}}) > 1:
            chosen("spectrum", table.names, None)
        found[name] = stated.settle(name, distinct.pop())
    values, ppm = table.values[part].copy(), table.ppm.copy()
    return Spectra.from_spectrum(values, ppm, dims=("spectrum",), **found)


def _quantity(name: str, cell: str) -> float | None:
    if not cell:
        return None
    value = float(cell.replace(",", ".")) if re.fullmatch(r"\d*[.,]?\d+", cell) else None
    if not QUANTITIES[name].allows(value):
        raise InputError(f"{name} must be such as {QUANTITIES[name].example}; got {cell!r}")
    return value


def _heading(notes: dict[str, list[str]], meaning: str) -> str | None:
    if meaning == "patient":
        return next(filter(means_patient, notes), None)
    plain = {re.sub(r"\W+|_", "_", key.lower()).strip("_"): key for key in reversed(notes)}
    names = (name + suffix for name in _HEADINGS[meaning] for suffix in ("", "_id", "id", "_name"))
    return next((plain[name] for name in names if name in plain), None)


def _names(cells: list[str], path: Path) -> list[str]:
    """A name for each spectrum; one that is blank or repeats gets its number."""
    counts = Counter(cells)
    return [
        cell if cell and counts[cell] == 1 else f"{cell or stem(path)}_{number}"
        for number, cell in enumerate(cells, 1)
    ]


def entries(path: Path) -> list[Entry] | None:
    """A case for each spectrum, or None if this is not a table of spectra."""
    with naming(path):
        if (table := _table(path)) is None:
            return None
    blank = [""] * len(table.names)
    # Spectra that share a name are taken for repeats, so that no split parts them.
    patients = table.known.get("patient") or table.known.get("case") or blank
    labels = table.known.get("label") or blank
    return [
        Entry(
            name,
            patients[index] or name,
            {"spectra": path},
            labels[index] or None,
            {"select": {"spectrum": index}},
            notes={key: cells[index] for key, cells in table.others.items() if cells[index]},
        )
        for index, name in enumerate(table.names)
    ]
