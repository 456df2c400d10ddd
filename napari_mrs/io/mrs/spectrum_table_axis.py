"""Which row or column of a table is its ppm axis."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np

from napari_mrs.data import Array

_LINES_SEARCHED = 40
_CELLS_GLANCED_AT = 48
_FEWEST_POINTS = 16  # of an axis that is not headed ppm
_HEADING = re.compile(r"(?i)\bppm\b|_ppm$|^ppm_\D|^(chemical[ _]?)?shift$|^δ$")
# 3.2, 3,2, 3.2 ppm, ppm_3.2, and the X3.2 that R writes
_SHIFT = re.compile(r"(?i)(?:ppm[ _]?|x)?([-+]?(?:\d*[.,])?\d+(?:e[-+]?\d+)?)[ _]?(?:ppm)?")
_OTHER_AXIS = re.compile(r"(?i)\W*(time|t|hz|freq\w*)\b")


@dataclass(frozen=True)
class Axis:
    """A line is a row, or a column if the spectra run down the page. Its cells have places."""

    in_columns: bool
    line: int
    cells: Sequence[str]
    places: list[int]  # of the cells that hold a ppm
    ppm: Array
    is_headed: bool
    is_even: bool


def find_axis(rows: list[list[str]]) -> Axis | None:
    def line(in_columns: bool, index: int, length: int | None = None) -> Sequence[str]:
        if not in_columns:
            return rows[index][:length]
        return [row[index] if index < len(row) else "" for row in rows[:length]]

    candidates = [
        axis
        for in_columns, count in ((True, max(map(len, rows), default=0)), (False, len(rows)))
        for index in range(min(count, _LINES_SEARCHED))
        if _is_worth_reading(line(in_columns, index, _CELLS_GLANCED_AT))
        if (axis := _axis(in_columns, index, line(in_columns, index)))
    ]
    return max(candidates, key=lambda axis: (axis.is_even, axis.is_headed), default=None)


def is_heading(cell: str) -> bool:
    return len(cell) < 30 and bool(_HEADING.search(cell)) and not _SHIFT.fullmatch(cell)


def plain(cell: str) -> str:
    """With the digits, spaces and minus signs of word processors as ASCII."""
    return cell if cell.isascii() else normalize("NFKC", cell).replace("−", "-")


def _shifts(cells: Sequence[str]) -> tuple[list[int], Array, bool]:
    """The places of the numbers, the numbers, and whether they are said to be ppm."""
    matches = [*map(_SHIFT.fullmatch, map(plain, cells))]
    found = {at: float(match[1].replace(",", ".")) for at, match in enumerate(matches) if match}
    is_headed = any(is_heading(cell) for at, cell in enumerate(cells) if at not in found)
    is_headed |= bool(found) and "ppm" in cells[min(found)].lower()
    return [*found], np.array([*found.values()]), is_headed


def _is_worth_reading(start: Sequence[str]) -> bool:
    _, shifts, is_headed = _shifts(start)
    return is_headed or _runs_one_way(shifts)


def _runs_one_way(shifts: Array) -> bool:
    return bool((shifts[1:] > shifts[:-1]).all() or (shifts[1:] < shifts[:-1]).all())


def _axis(in_columns: bool, index: int, cells: Sequence[str]) -> Axis | None:
    places, ppm, is_headed = _shifts(cells)
    if len(ppm) < 3:
        return None
    steps = np.diff(ppm)
    # Gaps are allowed, because the water is often cut out.
    are_usual = np.abs(steps - (usual := np.median(steps))) < abs(usual) / 2
    is_even = bool(are_usual.mean() >= 0.8 and (ppm % 1).any() and _runs_one_way(ppm))
    fits = len(ppm) >= _FEWEST_POINTS and -30 < ppm.min() < ppm.max() - 1 < 40
    if is_headed or (is_even and fits and not any(map(_OTHER_AXIS.match, cells))):
        return Axis(in_columns, index, cells, places, ppm, is_headed, is_even)
    return None
