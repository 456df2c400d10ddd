"""Tables of processed spectra, in columns or rows, which may carry the labels of a training set.

The ppm axis is found first, and the table is turned so that it is a row. The other rows are then
spectra, and the columns with no ppm hold notes on them, such as a name or a label.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from pathlib import Path
from unicodedata import normalize

import numpy as np

from napari_mrs.data import Array, Entry, Spectra, means_patient
from napari_mrs.errors import InputError

from ..formats import reading, stem
from ..stated import QUANTITIES, Stated
from ..table import read_rows
from .dimensions import chosen
from .scan import causal, check_points

SELECT_KEYS = ("spectrum",)
_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".asc", ".xlsx", ".xlsm")
# For each meaning, the headings that a note may have, best first.
_HEADINGS = {
    "case": ("case", "name", "spectrum", "sample", "id", "ppm", ""),
    "label": ("label", "class", "diagnosis", "group", "grade", "tissue", "type"),
    "mhz": ("mhz",),
    "echo_time": ("echo_time",),
}
_LINES_SEARCHED = 40
_CELLS_SAMPLED = 48
_FEWEST_POINTS = 16  # of an axis that is not headed ppm
_PPM_HEADING = re.compile(r"(?i)\bppm\b|_ppm$|^ppm_\D|^(chemical[ _]?)?shift$|^δ$")
# 3.2, 3,2, 3.2 ppm, ppm_3.2, and the X3.2 that R writes
_SHIFT = re.compile(r"(?i)(?:ppm[ _]?|x)?([-+]?(?:\d*[.,])?\d+(?:e[-+]?\d+)?)[ _]?(?:ppm)?")
_OTHER_AXIS = re.compile(r"(?i)\W*(time|t|hz|freq\w*)\b")
_SUMMARY = re.compile(r"(?i)(grand )?(total|sum|mean|average)s?:?")
_GROUPED = re.compile(r"[-+]?(\d{1,3}([,\s']\d{3})+|\d+)(\.\d*)?([eE][-+]?\d+)?")
_DECIMAL_COMMA = re.compile(r"[-+]?(0,\d+|\d+,(\d\d?|\d{4,}))([eE][-+]?\d+)?")
_MISSING_NUMBER = re.compile(r"(?i)[-+]?(nan|inf|infinity|n/?a|null|#+[a-z/0]+[!?]?|##+|\?)")
_OTHER_MARK = str.maketrans(",.", ".,")


@dataclass(frozen=True)
class _Table:
    ppm: Array
    values: Array
    names: list[str]
    known: dict[str, list[str]]  # the notes that `_HEADINGS` names, by meaning
    others: dict[str, list[str]]  # the other notes, by heading
    patient_heading: str | None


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
    """Cached, because each case of a cohort reads the same table."""
    rows = read_rows(path)
    if sum(len(row) == 1 and len(row[0].split()) > 1 for row in rows) > len(rows) / 2:
        rows = [" ".join(row).split() for row in rows]  # columns set apart by spaces
    if (axis := _find_axis(rows)) is None or (
        found := _spectra(sheet := _Sheet(rows, axis))
    ) is None:
        return None
    spectrum_rows, values = found
    notes = _notes(sheet, spectrum_rows)
    headings = {meaning: _heading(notes, meaning) for meaning in (*_HEADINGS, "patient")}
    known = {meaning: notes[key] for meaning, key in headings.items() if key is not None}
    others = {key: cells for key, cells in notes.items() if key not in headings.values()}
    names = _names(known.get("case") or [""] * len(values), path)
    return _Table(axis.ppm, values, names, known, others, headings["patient"])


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
            chosen("spectrum", table.names, None)  # raises, asking the user to select one
        found[name] = stated.settle(name, distinct.pop())
    values, ppm = table.values[part].copy(), table.ppm.copy()
    return Spectra.from_spectrum(values, ppm, dims=("spectrum",), **found)


def _quantity(name: str, cell: str) -> float | None:
    if not cell:
        return None
    value = float(cell.replace(",", ".")) if re.fullmatch(r"\d*[.,]?\d+", cell) else None
    if not QUANTITIES[name].allows(value):
        raise InputError(f"{name} must be a value such as {QUANTITIES[name].example}; got {cell!r}")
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
    with reading(path):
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


def patient_heading(path: Path) -> str | None:
    table = _table(path)
    return table.patient_heading if table else None


# Finding the ppm axis


@dataclass(frozen=True)
class _Axis:
    is_column: bool
    index: int  # of its row or column
    points: list[int]  # where along it the cells hold a ppm
    ppm: Array
    is_headed: bool
    is_even: bool


def _find_axis(rows: list[list[str]]) -> _Axis | None:
    def cells(is_column: bool, index: int, length: int | None = None) -> Sequence[str]:
        if not is_column:
            return rows[index][:length]
        return [row[index] if index < len(row) else "" for row in rows[:length]]

    candidates = [
        axis
        for is_column, count in ((True, max(map(len, rows), default=0)), (False, len(rows)))
        for index in range(min(count, _LINES_SEARCHED))
        if _starts_like_axis(cells(is_column, index, _CELLS_SAMPLED))
        if (axis := _axis(is_column, index, cells(is_column, index)))
    ]
    return max(candidates, key=lambda x: (x.is_even, x.is_headed, len(x.points)), default=None)


def _axis(is_column: bool, index: int, cells: Sequence[str]) -> _Axis | None:
    points, ppm, is_headed = _shifts(cells)
    if len(ppm) < 3:
        return None
    steps = np.diff(ppm)
    # Gaps are allowed, because the water is often cut out.
    are_usual = np.abs(steps - (usual := np.median(steps))) < abs(usual) / 2
    is_even = bool(are_usual.mean() >= 0.8 and (ppm % 1).any() and _is_monotonic(ppm))
    fits = len(ppm) >= _FEWEST_POINTS and -30 < ppm.min() < ppm.max() - 1 < 40
    if is_headed or (is_even and fits and not any(map(_OTHER_AXIS.match, cells))):
        return _Axis(is_column, index, points, ppm, is_headed, is_even)
    return None


def _shifts(cells: Sequence[str]) -> tuple[list[int], Array, bool]:
    """The indices of the numbers, the numbers, and whether they are said to be ppm."""
    matches = [*map(_SHIFT.fullmatch, map(_plain, cells))]
    found = {at: float(match[1].replace(",", ".")) for at, match in enumerate(matches) if match}
    is_headed = any(_is_ppm_heading(cell) for at, cell in enumerate(cells) if at not in found)
    is_headed |= bool(found) and "ppm" in cells[min(found)].lower()
    return [*found], np.array([*found.values()]), is_headed


def _starts_like_axis(start: Sequence[str]) -> bool:
    _, shifts, is_headed = _shifts(start)
    return is_headed or _is_monotonic(shifts)


def _is_monotonic(shifts: Array) -> bool:
    return bool((shifts[1:] > shifts[:-1]).all() or (shifts[1:] < shifts[:-1]).all())


def _is_ppm_heading(cell: str) -> bool:
    return len(cell) < 30 and bool(_PPM_HEADING.search(cell)) and not _SHIFT.fullmatch(cell)


def _plain(cell: str) -> str:
    """With the digits, spaces and minus signs of word processors as ASCII."""
    return cell if cell.isascii() else normalize("NFKC", cell).replace("−", "-")


# The spectra beside the axis


class _Sheet:
    """The table with its ppm axis as a row: as text, and as numbers with NaN for other cells."""

    def __init__(self, rows: list[list[str]], axis: _Axis) -> None:
        check_points(*(shape := (len(rows), max(map(len, rows)))))
        if prod(shape) > 10 * sum(map(len, rows)) + 10**6:
            raise InputError("its rows differ too much in length for a table of spectra")
        cells = np.array([row + [""] * (shape[1] - len(row)) for row in rows], object)
        self.axis, self.cells = axis, cells.T if axis.is_column else cells
        self.headings = self.cells[axis.index]
        texts: Iterable[str] = self.cells.flat
        if self._has_decimal_commas():
            texts = (text.translate(_OTHER_MARK) for text in texts)
        self.numbers = np.fromiter(map(_number, texts), float).reshape(self.cells.shape)

    def _has_decimal_commas(self) -> bool:
        """The axis shows it. R writes the axis with points, and then the first spectrum does."""
        first = self.cells[self.axis.index + 1 : self.axis.index + 2, self.axis.points].ravel()
        return "," in "".join(self.headings[self.axis.points]) or (
            "." not in "".join(first) and any(map(_DECIMAL_COMMA.fullmatch, first))
        )

    def where(self, row: int, column: int) -> str:
        """A cell as the user's own table numbers it."""
        row, column = (column, row) if self.axis.is_column else (row, column)
        return f"row {row + 1}, column {column + 1}"


def _number(cell: str) -> float:
    """Thousands marks and a word processor's characters are allowed."""
    try:
        return np.nan if "_" in cell else float(cell)
    except ValueError:
        cell = _plain(cell)
        return float(re.sub(r"[,\s']", "", cell)) if _GROUPED.fullmatch(cell) else np.nan


def _spectra(sheet: _Sheet) -> tuple[list[int], Array] | None:
    """The rows that hold spectra, and their values. None for a cohort table, which has none."""
    axis = sheet.axis
    texts, values = sheet.cells[:, axis.points], sheet.numbers[:, axis.points]
    counts = np.isfinite(values).sum(axis=1)
    is_axis = (texts == texts[axis.index]).all(axis=1)  # Tables pasted together repeat it.
    others = [
        row
        for row in range(0 if axis.is_column else axis.index, len(counts))
        if not is_axis[row] and not _SUMMARY.fullmatch(next(filter(None, sheet.cells[row]), ""))
    ]
    # Before the axis, a few numbers may belong to a title.
    rows = [row for row in others if counts[row] > (row < axis.index) * len(axis.points) / 2]
    # A cohort table can have a column of ppm too, but it has one of paths beside it.
    has_text = any(any(texts[row]) for row in others if not counts[row])
    if not rows or (has_text and not (axis.is_headed and axis.is_even)):
        return None
    values = values[rows]
    for index, point in np.argwhere(~np.isfinite(values))[:1]:
        at = rows[index], axis.points[point]
        found = "text" if sheet.cells[at] else "nothing, so the table has a gap or is cut short"
        raise InputError(f"{sheet.where(*at)} must be a number; found {found}")
    _check_ppm_order(sheet)
    _check_no_ppm_missing(sheet, rows)
    kept = ~_are_axes(sheet, rows, values)
    rows, values = np.compress(kept, rows).tolist(), values[kept]
    if not rows:
        raise InputError("the table has a ppm axis but no spectrum beside it")
    parts = [name[:4].lower() for name in sheet.cells[rows, max(axis.points[0] - 1, 0)]]
    if parts in (["real", "imag"], ["re", "im"]):
        return rows[:1], causal(values[:1] + 1j * values[1:], axis.ppm)
    return rows, values


def _check_ppm_order(sheet: _Sheet) -> None:
    """Refuse a mistyped ppm, whose point would be misplaced."""
    axis, steps = sheet.axis, np.diff(sheet.axis.ppm)
    for turn in np.flatnonzero(np.sign(steps) != (np.sign(np.median(steps)) or 1))[:1]:
        where = sheet.where(axis.index, axis.points[turn + 1])
        raise InputError(f"ppm must rise or fall throughout; it repeats or turns back at {where}")
    for column, (outer, inner) in (axis.points[0], steps[:2]), (axis.points[-1], steps[:-3:-1]):
        if axis.is_even and outer / inner > 3:
            raise InputError(f"the ppm in {sheet.where(axis.index, column)} is far from the others")


def _check_no_ppm_missing(sheet: _Sheet, rows: list[int]) -> None:
    """Refuse a ppm that is not a number, since its column would be taken for a note."""
    axis, steps = sheet.axis, np.diff(sheet.axis.ppm)
    first, last = axis.points[0], axis.points[-1]
    beyond = {first - 1: axis.ppm[0] - steps[0], last + 1: axis.ppm[-1] + steps[-1]}
    for column in sorted({*range(first, last), *beyond} - {*axis.points}):
        if not 0 <= column < len(sheet.headings):
            continue
        cell, values = _plain(sheet.headings[column]), sheet.numbers[rows, column]
        if (_is_ppm_heading(cell) and not re.search(r"\d", cell)) or not np.isfinite(values).any():
            continue
        # A column next to either end of the axis may be a note that holds numbers.
        shifts = [float(text.replace(",", ".")) for text in re.findall(r"\d\d?[.,]\d+", cell)]
        if (
            column not in beyond
            or _MISSING_NUMBER.fullmatch(cell)
            or (not cell and (values % 1).any())
            or any(abs(shift - abs(beyond[column])) < np.abs(steps).min() / 2 for shift in shifts)
        ):
            where = sheet.where(axis.index, column)
            raise InputError(f"{where} must be a ppm; found {'text' if cell else 'nothing'}")


def _are_axes(sheet: _Sheet, rows: list[int], values: Array) -> Array:
    """Which rows only count the points, or give the axis again, perhaps in Hz."""
    ppm, ramps = sheet.axis.ppm, np.zeros(len(rows), bool)
    one_way = np.abs(np.sign(np.diff(values)).sum(axis=1)) == len(ppm) - 1
    for index in np.flatnonzero(one_way & (len(ppm) > 3)):
        ramp, is_count = values[index], (np.diff(values[index]) == 1).all()
        ramps[index] = is_count or abs(np.corrcoef(ramp, ppm)[0, 1]) > 1 - 1e-4
        is_ppm = ramps[index] and not is_count and np.ptp(ramp) < 4 * np.ptp(ppm)
        if is_ppm and np.abs(ramp - ppm).max() > np.abs(np.diff(ppm)).min() / 2:
            where = sheet.where(rows[index], sheet.axis.points[0])
            raise InputError(f"another ppm axis starts at {where}; give each a file of its own")
    return ramps


def _notes(sheet: _Sheet, rows: list[int]) -> dict[str, list[str]]:
    """What the table says of each spectrum, by heading. The axis's own heading is called ppm."""
    notes: dict[str, list[str]] = {}
    for column in sorted({*range(len(sheet.headings))} - {*sheet.axis.points}):
        if any(cells := sheet.cells[rows, column].tolist()):
            heading = sheet.headings[column]
            notes.setdefault("ppm" if _is_ppm_heading(heading) else heading, cells)
    return notes
