"""An arterial input function from a table."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

import numpy as np

from napari_mrs.data import Array
from napari_mrs.errors import InputError, Remedy, UnstatedError

from .table import read_rows

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("ms", "msec"), 1e-3),
}
_MILLIMOLAR = {"mm": 1, "mmol": 1, **dict.fromkeys(("um", "μm", "umol", "μmol"), 1e-3)}
_UNITS = {*_SECONDS, *_MILLIMOLAR, "l", "in", "unit", "units"}
_TIME = {"t", "ta", "time", "times", *_SECONDS}
_CONCENTRATION = {"c", "ca", "aif", "conc", "concentration", *_MILLIMOLAR}
# Blood plasma is plasma, so that is tried first.
_KINDS = {"plasma": re.compile(r"plasma|^ca?p[la]?$"), "blood": re.compile(r"blood|^(ca?w?|w)ba?$")}


@dataclass(frozen=True, eq=False)
class InputFunction:
    times_s: Array | None  # None for a single column, which has a value for each frame
    concentration: Array  # mM
    is_plasma: bool


def read_input_function(path: Path, kind: str | None = None) -> InputFunction:
    """Times are in seconds and the curve in mM, unless the headings say otherwise.

    `kind` is blood or plasma, for a curve whose heading says neither.
    """
    if kind not in (None, *_KINDS):
        raise InputError(f"aif_kind must be blood or plasma; got {kind!r}")
    if not path.is_file():
        raise InputError("no such file")
    # The data are the columns that mostly hold numbers. The rows above them give the headings.
    rows = [(n, _cells(row)) for n, row in enumerate(read_rows(path), 1) if any(row)]
    numeric = [{c for c, cell in enumerate(row) if _NUMBER.fullmatch(cell)} for _, row in rows]
    counts = Counter(column for columns in numeric for column in columns)
    if max(counts.values(), default=0) < 4:
        raise InputError("an input function needs 4 or more rows of plain numbers")
    used = sorted(column for column, count in counts.items() if 2 * count > max(counts.values()))
    start, *_, end = (n for n, columns in enumerate(numeric) if columns.intersection(used))
    values = np.array([_numbers(number, row, used) for number, row in rows[start : end + 1]])
    words = _headings([row for _, row in rows[:start]], used)

    # Time is the column so headed, or else the first. The curve is the other, or the one so headed.
    timed = [n for n, found in enumerate(words) if found & _TIME]
    time = None if len(used) == 1 else timed[0] if timed else 0
    others = [n for n in range(len(used)) if n != time]
    kinds = [_kind(found) for found in words]
    preferred = (
        [n for n in others if kinds[n] == (kind or "plasma")],
        [n for n in others if kinds[n]],
        [n for n in others if words[n] & _CONCENTRATION],
    )
    curves = next(filter(None, preferred), others)
    if len(curves) != 1 or (
        time is None and (words[0] & _TIME or sum(map(bool, rows[start][1])) > 1)
    ):
        raise InputError(
            f"expected time and concentration; found {len(used)} columns of plain numbers"
        )
    (column,) = curves
    curve = values[:, column] * _factor(words[column], _MILLIMOLAR)
    if not 0.05 < curve.max() < 100:
        raise InputError(f"the input function must be in mM; its peak is {curve.max():g}")
    if time is None:
        return InputFunction(None, curve, _is_plasma(kinds[column], kind))
    times = values[:, time] * _factor(words[time], _SECONDS)
    order = 1 if times[1] > times[0] else -1
    if (wrong := np.flatnonzero(order * np.diff(times) <= 0)).size:
        number, row = rows[start + 1 + wrong[0]]
        raise InputError(f"the times must be in order; row {number} has {row[used[time]]}")
    return InputFunction(times[::order], curve[::order], _is_plasma(kinds[column], kind))


def _headings(above: list[list[str]], columns: list[int]) -> list[set[str]]:
    """The words over each column: of the last row and, if that holds only units, the one before."""
    words: list[set[str]] = [set() for _ in columns]
    for row in above[:-3:-1]:
        cells = [" ".join(row[column : column + 1]) for column in columns]
        if len(row) == 1 and len(columns) > 1:  # as in "# time (min)  Cp (mM)", or a mere title
            cells = re.findall(r"[^\W\d][\w/]*(?:\s*[(\[].*?[)\]])*|[(\[].*?[)\]]", row[0])
        if len(cells) == len(columns):
            words = [found | _words(cell) for found, cell in zip(words, cells, strict=True)]
        if set().union(*map(_words, cells)) - _UNITS:
            break
    return words


def _words(heading: str) -> set[str]:
    """In lower case, with C_p, C_{p}(t) and Cₚ all as cp."""
    text = re.sub(r"[${}]|\\[a-z]+|\(t\)", "", normalize("NFKC", heading).lower())
    text = re.sub(r"(?<![^\W_])c[_ .-]?[(\[]?(p|pl|b|wb|t|a)(?![^\W_])", r"c\1", text)
    return set(re.findall(r"[^\W\d_]+", text))


def _kind(words: set[str]) -> str | None:
    return next((kind for kind, said in _KINDS.items() if any(map(said.search, words))), None)


def _factor(words: set[str], units: Mapping[str, float]) -> float:
    return next((factor for unit, factor in units.items() if unit in words), 1)


def _is_plasma(headed: str | None, stated: str | None) -> bool:
    """To take plasma for blood would make Ktrans about 0.6 of what it is."""
    if not (headed or stated):
        raise UnstatedError(
            "the heading does not say whether the concentration is in whole blood or in plasma",
            {"aif_kind": ("blood", "plasma")},
            Remedy("aif_kind", "state it with {}, or head the column Cb or Cp"),
        )
    if headed and stated and headed != stated:
        raise InputError(f"aif_kind is {stated}, but the column's heading says {headed}")
    return (headed or stated) == "plasma"


def _cells(row: list[str]) -> list[str]:
    """Split a row of numbers that are separated by spaces alone, as programs often write them."""
    parts = [part.replace("−", "-") for cell in row for part in cell.split() or [""]]
    return parts if all(_NUMBER.fullmatch(part) for part in parts if part) else row


def _numbers(number: int, row: list[str], columns: list[int]) -> list[float]:
    cells = [row[column] if column < len(row) else "" for column in columns]
    if not all(map(_NUMBER.fullmatch, cells)):
        raise InputError(f"row {number} must hold {len(columns)} numbers; found {row}")
    return [float(cell.replace(",", ".")) for cell in cells]
