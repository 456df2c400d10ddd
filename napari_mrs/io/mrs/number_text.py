"""Lines of numbers, as the text formats hold a signal."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from napari_mrs.data import Array
from napari_mrs.errors import InputError

NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eEdD][-+]?\d+)?"
_PLAIN = {"−": "-", "D": "e", "d": "e", ",": ".", ";": " ", '"': " ", "\x1a": " "}


def read_lines(path: Path) -> str:
    """The text, with every line ending in LF."""
    from ..table import read_text

    text = read_text(path)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def number_rows(text: str, first_line: int = 1) -> Array:
    """A row for each line that is not blank. A comma is a decimal mark, and "# " starts a note."""
    text = re.sub(r"# [^\r\n]*", "", text) if "#" in text else text
    for typed, plain in _PLAIN.items():
        text = text.replace(typed, plain)
    lines = text.splitlines()
    if not any(map(str.strip, lines)):
        raise InputError("cut short: there are no numbers after the header")
    try:
        rows = np.loadtxt(lines, ndmin=2, comments=None)
        if np.isfinite(rows).all():
            return rows
    except ValueError:
        pass
    [(width, _)] = Counter(len(line.split()) for line in lines if line.strip()).most_common(1)
    for number, line in enumerate(lines, first_line):
        cells = line.split()
        if cells and (len(cells) != width or not all(re.fullmatch(NUMBER, c) for c in cells)):
            raise InputError(f"line {number} is damaged or cut short: expected {width} numbers")
    raise InputError("holds a number that is too large")


def check_last_number(text: str) -> None:
    """Refuse text that stops within a number, as its neighbours' common form shows."""
    if not text[-1:].strip():
        return
    *others, last = (
        re.sub(r"\d", "0", re.sub(r"^[-+]?\d*|(?<=[eE])[-+]", "", cell))
        for cell in re.split(r"[\s;]+", text[-500:])[-12:]
    )
    if len(set(others[1:])) == 1 and last != others[-1] and others[-1].startswith(last):
        raise InputError("cut short: the file ends within a number")
