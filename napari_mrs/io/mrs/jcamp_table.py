"""The ordinates in a JCAMP-DX table of the form (X++(Y..Y)), plain or packed into letters.

nmrglue decodes these a character at a time, takes a second to import, and skips the Y checks.
"""

import re

import numpy as np
from fastnumbers import try_array

from napari_mrs.data import Array
from napari_mrs.errors import InputError

from .acquisition import check_length, check_points

# Each letter stands for a number's sign and first digit, and says what kind of number it is.
_VALUES, _DIFFERENCES, _REPEATS = b"@ABCDEFGHIabcdefghi", b"%JKLMNOPQRjklmnopqr", b"STUVWXYZs"
_LETTERS = _VALUES + _DIFFERENCES + _REPEATS
_DIGITS = bytes.maketrans(_LETTERS, b"0123456789123456789" * 2 + b"123456789")
_GAPS = bytes.maketrans(b",;\t", b"   ")


def ordinates(table: str, points: int) -> Array:
    numbers, initials, is_first = _numbers(table)
    is_repeat = _among(initials, _REPEATS)
    source = np.arange(len(numbers)) - is_repeat
    counts = np.where(is_repeat, numbers - 1, 1)
    check_points(int(min(counts.sum(), 1e18)) // 2 or 1)  # Each value may have a check.
    counts = counts.astype(int)
    is_step = _among(initials, _DIFFERENCES)[source]
    if is_step[0] or is_repeat[is_first].any():
        raise InputError("damaged: a line of its table starts with no value")
    values = _summed(numbers[source].repeat(counts), is_step.repeat(counts))
    if len(values) > points:
        # A line that ends in a difference has its last value again at the start of the next.
        checks = counts.cumsum()[:-1][is_first[1:] & is_step[:-1] & ~is_step[1:]]
        inner = checks[checks < len(values) - 1]  # Some programs get the very last one wrong.
        if (np.abs(values[inner] - values[inner - 1]) > 1).any():
            raise InputError("damaged: a line of its table does not go on from the one before")
        values = np.delete(values, checks)
    check_length(len(values), points, "points")
    return values


def _numbers(table: str) -> tuple[Array, Array, Array]:
    """Each number but the abscissae, its first character, and whether it is first in its line."""
    text = f"\n{table}".encode().translate(_GAPS)
    characters = np.frombuffer(text, np.uint8)
    before, here = characters[:-1], characters[1:]
    opens = (before <= ord(" ")) & (here > ord(" "))
    if is_packed := bool(re.search(rb"[%@A-DF-Za-df-s]", text)):
        opens |= _among(here, _LETTERS + b"+-")
    else:  # An E is then an exponent.
        opens |= _among(here, b"+-") & ~_among(before, b"Ee")
    starts = np.flatnonzero(opens) + 1
    plain = np.frombuffer(text.translate(_DIGITS), np.uint8) if is_packed else characters
    words = np.insert(plain, starts, ord(" ")).tobytes().split()
    numbers, initials = try_array(words, on_fail=np.nan), characters[starts]
    lines = np.searchsorted(np.flatnonzero(_among(characters, b"\r\n")), starts)
    is_y = np.diff(lines, prepend=0) == 0
    if not is_y.any() or len(numbers) != len(starts) or not np.isfinite(numbers).all():
        raise InputError("damaged: its table has a gap or something that is not a number")
    numbers[_among(initials, _VALUES[10:] + _DIFFERENCES[10:])] *= -1
    return numbers[is_y], initials[is_y], ~np.roll(is_y, 1)[is_y]


def _among(characters: Array, wanted: bytes) -> Array:
    table = np.zeros(256, bool)
    table[list(wanted)] = True
    return table.take(characters)


def _summed(numbers: Array, is_step: Array) -> Array:
    """Each step added to the value before it."""
    total = np.where(is_step, numbers, 0).cumsum()
    start = np.maximum.accumulate(np.where(is_step, 0, np.arange(len(numbers))))
    return numbers[start] + (total - total[start])
