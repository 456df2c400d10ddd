"""Scanner and text files: their first bytes, partner files, header values and lines of numbers.

No message here quotes a value, which could be a patient's name.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np

from napari_mrs.data import Array
from napari_mrs.errors import InputError

from ..table import read_text

MAX_HEADER_BYTES = 16 * 2**20
NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eEdD][-+]?\d+)?"
_PLAIN = {"−": "-", "D": "e", "d": "e", ",": ".", ";": " ", '"': " ", "\x1a": " "}


def head(path: Path, size: int = 4096) -> bytes:
    """The first bytes of a file, to recognise it by; none for a folder."""
    if not path.is_file():
        return b""
    with path.open("rb", buffering=0) as file:
        return file.read(size)


def head_text(path: Path) -> str:
    """The ASCII among the first bytes in lower case, which is the same in every usual encoding."""
    return head(path).replace(b"\0", b"").decode("ascii", "ignore").lower()


def header_file(path: Path) -> str:
    """A scanner's parameter file. Only its ASCII matters, so any 8-bit encoding will do."""
    if path.stat().st_size > MAX_HEADER_BYTES:
        raise InputError(
            f"{path.name} is over the limit of {MAX_HEADER_BYTES >> 20} MiB for headers"
        )
    return path.read_bytes().replace(b"\0", b"").decode("ascii", "ignore")


def partner(path: Path, name: str) -> Path:
    """The file called `name`, in any letter case, that must lie beside `path`."""
    if (exact := path.with_name(name)).is_file():
        return exact
    for other in path.parent.iterdir():
        if other.name.lower() == name.lower():
            return other
    raise InputError(f"its partner {name} is missing from the same folder")


class Fields:
    """A header's values by name, with either decimal mark. `find` gives None for a missing one."""

    def __init__(self, find: Callable[[str], str | None]) -> None:
        self._find = find

    @classmethod
    def from_pairs(cls, pairs: Iterable[tuple[str, str]]) -> "Fields":
        """With names in any letter case."""
        values = {key.strip().lower(): value for key, value in pairs}
        return cls(lambda key: values.get(key.lower()))

    @classmethod
    def from_lines(cls, text: str) -> "Fields":
        """From lines of ``name: value``."""
        lines = text.replace("\r", "\n").split("\n")
        return cls.from_pairs(line.partition(":")[::2] for line in lines if ":" in line)

    def __contains__(self, key: str) -> bool:
        return bool(self.text(key))

    def text(self, key: str) -> str:
        return (self._find(key) or "").strip().strip("\"'<>")

    def number(self, key: str, scale: float = 1) -> float | None:
        if not (text := self.text(key)):
            return None
        try:
            if isfinite(value := float(text.replace(",", ".").replace("−", "-"))):
                return value * scale
        except ValueError:
            pass
        raise InputError(f"the header's {key} is not a number")

    def optional(self, key: str, scale: float = 1) -> float | None:
        """A number that the job can do without, so that a blanked or odd one counts as missing."""
        try:
            return self.number(key, scale)
        except InputError:
            return None

    def each(self, *keys: str, scale: float = 1) -> dict[str, float | None]:
        """Optional numbers that state the same thing, by their keys."""
        return {key: self.optional(key, scale) for key in keys}

    def vector(self, pattern: str, parts: Iterable[object] = range(3)) -> Array | None:
        """The numbers whose keys fill `pattern`, or None unless all are there."""
        values = [self.optional(pattern.format(part)) for part in parts]
        return None if None in values else np.array(values)

    def required(self, key: str) -> float:
        if (value := self.number(key)) is None:
            raise InputError(f"the header lacks {key}, so it is damaged or cut short")
        return value

    def count(self, key: str, default: int | None = None) -> int:
        if default is not None and key not in self:
            return default
        if (value := self.required(key)) < 1 or value % 1:
            raise InputError(f"the header's {key} must be a whole number above 0")
        return int(value)

    def dwell(self, width_key: str) -> float | None:
        """The dwell time from a spectral width in Hz."""
        return reciprocal(self.optional(width_key))


def reciprocal(value: float | None) -> float | None:
    return 1 / value if value else None


def read_lines(path: Path) -> str:
    """The text, with every line ending in LF."""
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
    """Refuse text whose last number has fewer digits than all those just before it."""
    if not text[-1:].strip():
        return
    *others, last = (
        re.sub(r"\d", "0", re.sub(r"^[-+]?\d*|(?<=[eE])[-+]", "", cell))
        for cell in re.split(r"[\s;]+", text[-500:])[-12:]
    )
    if len(set(others[1:])) == 1 and last != others[-1] and others[-1].startswith(last):
        raise InputError("cut short: the file ends within a number")


def parsed_json(text: str, source: str) -> Any:
    try:
        return json.loads(text.strip("\0\ufeff"), strict=False)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{source} is cut short or not plain JSON, at {where}") from None
