"""The spectra beside a table's ppm axis, and the notes on them, where the axis has no number."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from math import prod

import numpy as np
from fastnumbers import try_array

from napari_mrs.data import Array
from napari_mrs.errors import InputError

from .acquisition import causal, check_points
from .spectrum_table_axis import Axis, find_axis, is_heading, plain

_SUMMARY = re.compile(r"(?i)(grand )?(total|sum|mean|average)s?:?")
_GROUPED = re.compile(r"[-+]?(\d{1,3}([,\s']\d{3})+|\d+)(\.\d*)?([eE][-+]?\d+)?")
_DECIMAL_COMMA = re.compile(r"[-+]?(0,\d+|\d+,(\d\d?|\d{4,}))([eE][-+]?\d+)?")
_LOST_NUMBER = re.compile(r"(?i)[-+]?(nan|inf|infinity|n/?a|null|#+[a-z/0]+[!?]?|##+|\?)")
_OTHER_MARK = str.maketrans(",.", ".,")


@dataclass(frozen=True)
class Sheet:
    ppm: Array
    values: Array
    notes: dict[str, list[str]]  # on each spectrum, by heading; the axis's own is called ppm


def find_spectra(rows: list[list[str]]) -> Sheet | None:
    """None if the table holds no spectra, as a cohort table does."""
    if (axis := find_axis(rows)) is None:
        return None
    page = _Page(rows, axis)
    counts = np.isfinite(values := page.numbers[:, axis.places]).sum(axis=1)
    beside = [
        line
        for line in range(0 if axis.in_columns else axis.line, len(counts))
        if not page.is_axis(line) and not _SUMMARY.fullmatch(next(page.filled(line), ""))
    ]
    # Before the axis, a few numbers may belong to a title.
    lines = [line for line in beside if counts[line] > (line < axis.line) * len(axis.places) / 2]
    # A cohort table can have a column of ppm too, but it has one of paths beside it.
    texts = (page.cell(line, place) for line in beside if not counts[line] for place in axis.places)
    if not lines or (not (axis.is_headed and axis.is_even) and any(texts)):
        return None
    values = values[lines]
    for index, point in np.argwhere(~np.isfinite(values))[:1]:
        at = lines[index], axis.places[point]
        found = "text" if page.cell(*at) else "nothing, so the table has a gap or is cut short"
        raise InputError(f"{page.where(*at)} must be a number; found {found}")
    _check_order(page)
    _check_none_lost(page, lines)
    kept = ~_are_ramps(page, lines, values)
    lines, values = np.compress(kept, lines).tolist(), values[kept]
    if not lines:
        raise InputError("the table has a ppm axis but no spectrum beside it")
    parts = [page.cell(line, max(axis.places[0] - 1, 0))[:4].lower() for line in lines]
    if parts in (["real", "imag"], ["re", "im"]):
        lines, values = lines[:1], causal(values[:1] + 1j * values[1:], axis.ppm)
    return Sheet(axis.ppm, values, _notes(page, lines))


class _Page:
    """A table by line and place, as text and as numbers with NaN for all else."""

    def __init__(self, rows: list[list[str]], axis: Axis) -> None:
        self.rows, self.axis = rows, axis
        check_points(*(shape := (len(rows), max(map(len, rows)))))
        if prod(shape) > 10 * sum(map(len, rows)) + 10**6:
            raise InputError("its rows differ too much in length for a table of spectra")
        numbers = np.full(shape, np.nan)
        has_commas = self._has_decimal_commas()
        for row, out in zip(rows, numbers, strict=True):
            cells = "\0".join(row).translate(_OTHER_MARK).split("\0") if has_commas else row
            if len(cells) == len(row) > 0:
                try_array(cells, out[: len(row)], on_fail=_typed_number)
        self.numbers = numbers.T if axis.in_columns else numbers

    def _has_decimal_commas(self) -> bool:
        """The axis tells, unless R has made names of it."""
        axis = self.axis
        first = [self.cell(axis.line + 1, place) for place in axis.places]
        return any("," in axis.cells[place] for place in axis.places) or (
            "." not in "".join(first) and any(map(_DECIMAL_COMMA.fullmatch, first))
        )

    def cell(self, line: int, place: int) -> str:
        row, column = (place, line) if self.axis.in_columns else (line, place)
        return (
            self.rows[row][column] if row < len(self.rows) and column < len(self.rows[row]) else ""
        )

    def where(self, line: int, place: int) -> str:
        row, column = (place, line) if self.axis.in_columns else (line, place)
        return f"row {row + 1}, column {column + 1}"

    def filled(self, line: int) -> Iterator[str]:
        return filter(None, (self.cell(line, place) for place in range(self.numbers.shape[1])))

    def is_axis(self, line: int) -> bool:
        """Tables that were pasted together have it more than once."""
        return all(self.cell(line, place) == self.axis.cells[place] for place in self.axis.places)


def _typed_number(cell: str) -> float:
    """A number with marks between its thousands, or in a word processor's characters."""
    cell = plain(cell)
    return float(re.sub(r"[,\s']", "", cell)) if _GROUPED.fullmatch(cell) else np.nan


def _check_order(page: _Page) -> None:
    """Refuse a mistyped ppm, whose point would be misplaced."""
    axis, steps = page.axis, np.diff(page.axis.ppm)
    for turn in np.flatnonzero(np.sign(steps) != (np.sign(np.median(steps)) or 1))[:1]:
        where = page.where(axis.line, axis.places[turn + 1])
        raise InputError(f"ppm must rise or fall throughout; it repeats or turns back at {where}")
    for place, (outer, inner) in (axis.places[0], steps[:2]), (axis.places[-1], steps[:-3:-1]):
        if axis.is_even and outer / inner > 3:
            raise InputError(f"the ppm in {page.where(axis.line, place)} is far from the others")


def _check_none_lost(page: _Page, lines: list[int]) -> None:
    """Refuse a ppm that is no number, whose point would pass for a note."""
    axis, steps = page.axis, np.diff(page.axis.ppm)
    first, last = axis.places[0], axis.places[-1]
    beyond = {first - 1: axis.ppm[0] - steps[0], last + 1: axis.ppm[-1] + steps[-1]}
    for place in sorted({*range(first, last), *beyond} - {*axis.places}):
        if not 0 <= place < page.numbers.shape[1]:
            continue
        cell, values = plain(page.cell(axis.line, place)), page.numbers[lines, place]
        if (is_heading(cell) and not re.search(r"\d", cell)) or not np.isfinite(values).any():
            continue
        # Just beyond the ends lie notes too, and some of those are numbers.
        shifts = [float(text.replace(",", ".")) for text in re.findall(r"\d\d?[.,]\d+", cell)]
        if (
            place not in beyond
            or _LOST_NUMBER.fullmatch(cell)
            or (not cell and (values % 1).any())
            or any(abs(shift - abs(beyond[place])) < np.abs(steps).min() / 2 for shift in shifts)
        ):
            where = page.where(axis.line, place)
            raise InputError(f"{where} must be a ppm; found {'text' if cell else 'nothing'}")


def _are_ramps(page: _Page, lines: list[int], values: Array) -> Array:
    """Which lines only count the points, or give the axis again, perhaps in Hz."""
    ppm, ramps = page.axis.ppm, np.zeros(len(lines), bool)
    one_way = np.abs(np.sign(np.diff(values)).sum(axis=1)) == len(ppm) - 1
    for index in np.flatnonzero(one_way & (len(ppm) > 3)):
        ramp, is_count = values[index], (np.diff(values[index]) == 1).all()
        ramps[index] = is_count or abs(np.corrcoef(ramp, ppm)[0, 1]) > 1 - 1e-4
        is_ppm = ramps[index] and not is_count and np.ptp(ramp) < 4 * np.ptp(ppm)
        if is_ppm and np.abs(ramp - ppm).max() > np.abs(np.diff(ppm)).min() / 2:
            where = page.where(lines[index], page.axis.places[0])
            raise InputError(f"another ppm axis starts at {where}; give each a file of its own")
    return ramps


def _notes(page: _Page, lines: list[int]) -> dict[str, list[str]]:
    notes: dict[str, list[str]] = {}
    for place in sorted({*range(page.numbers.shape[1])} - {*page.axis.places}):
        if any(cells := [page.cell(line, place) for line in lines]):
            heading = page.cell(page.axis.line, place)
            notes.setdefault("ppm" if is_heading(heading) else heading, cells)
    return notes
