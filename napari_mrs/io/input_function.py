"""An arterial input function from a table."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_mrs.data import Array
from napari_mrs.errors import InputError

from .table import read_rows

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_TIME = {"t", "ta", "time", "times", "s", "sec", "seconds", "min", "minutes", "ms"}
_BLOOD, _PLASMA = {"blood", "cb"}, {"plasma", "cp"}
_CONCENTRATION = {"c", "ca", "aif", "conc", "concentration", "mm", "mmol"} | _BLOOD | _PLASMA
_SECONDS = {"min": 60, "mins": 60, "minutes": 60, "ms": 1e-3}


@dataclass(frozen=True, eq=False)
class InputFunction:
    times_s: Array | None  # None for a single column, which has a value for each frame
    concentration: Array  # mM
    is_plasma: bool


def read_input_function(path: Path) -> InputFunction:
    """Times are in seconds and the curve is of whole blood, unless the headers say otherwise."""
    if not path.is_file():
        raise InputError("no such file")
    # The data are the columns that mostly hold numbers. The row above them gives the headings.
    rows = [(n, _cells(row)) for n, row in enumerate(read_rows(path), 1) if any(row)]
    numeric = [{c for c, cell in enumerate(row) if _NUMBER.fullmatch(cell)} for _, row in rows]
    counts = Counter(column for columns in numeric for column in columns)
    if max(counts.values(), default=0) < 4:
        raise InputError("an input function needs 4 or more rows of plain numbers")
    used = sorted(column for column, count in counts.items() if 2 * count > max(counts.values()))
    start, *_, end = (n for n, columns in enumerate(numeric) if columns.intersection(used))
    values = np.array([_numbers(number, row, used) for number, row in rows[start : end + 1]])
    headings = rows[start - 1][1] if start else []
    if len(headings) == 1 and len(used) > 1:  # as in "# time (min)  Cp (mM)", or a mere title
        headings = re.findall(r"[^\W\d]\w*(?:\s*[(\[].*?[)\]])?", headings[0])
        headings = headings if len(headings) == len(used) else []
    words = [set(re.findall(r"[^\W_]+", " ".join(headings[c : c + 1]).lower())) for c in used]

    # Time is the column so headed, or else the first. The curve is the other, or the one so headed.
    timed = [n for n, found in enumerate(words) if found & _TIME]
    time = None if len(used) == 1 else timed[0] if timed else 0
    others = [n for n in range(len(used)) if n != time]
    curves = others if len(others) == 1 else [n for n in others if words[n] & _CONCENTRATION]
    if len(curves) != 1 or (
        time is None and (words[0] & _TIME or sum(map(bool, rows[start][1])) > 1)
    ):
        raise InputError(
            f"expected time and concentration; found {len(used)} columns of plain numbers"
        )
    curve, is_plasma = values[:, curves[0]], bool(words[curves[0]] & _PLASMA)
    if not 0.05 < curve.max() < 100:
        raise InputError(f"the input function must be in mM; its peak is {curve.max():g}")
    if time is None:
        return InputFunction(None, curve, is_plasma)
    times = values[:, time] * next((_SECONDS[w] for w in words[time] if w in _SECONDS), 1)
    order = 1 if times[1] > times[0] else -1
    if (wrong := np.flatnonzero(order * np.diff(times) <= 0)).size:
        number, row = rows[start + 1 + wrong[0]]
        raise InputError(f"the times must be in order; row {number} has {row[used[time]]}")
    return InputFunction(times[::order], curve[::order], is_plasma)


def _cells(row: list[str]) -> list[str]:
    """Split a row of numbers that are separated by spaces alone, as programs often write them."""
    parts = [part.replace("−", "-") for cell in row for part in cell.split() or [""]]
    return parts if all(_NUMBER.fullmatch(part) for part in parts if part) else row


def _numbers(number: int, row: list[str], columns: list[int]) -> list[float]:
    cells = [row[column] if column < len(row) else "" for column in columns]
    if not all(map(_NUMBER.fullmatch, cells)):
        raise InputError(f"row {number} must hold {len(columns)} numbers; found {row}")
    return [float(cell.replace(",", ".")) for cell in cells]
