"""JCAMP-DX, as a FID or a processed spectrum.

nmrglue decodes the numbers, a line at a time. Given a whole file, it skips the checks between
lines, misreads a repeat count after such a check, expands repeat counts without limit, and leaves
NTUPLES unscaled if they have no imaginary part. It also passes over stray characters, so each
line's form is checked first.
"""

import re
import warnings
from itertools import product
from pathlib import Path

import numpy as np

from napari_mrs.data import Array, Spectra
from napari_mrs.errors import InputError

from ..stated import Stated, unstated
from .bruker import carrier_ppm, filter_delay, without_delay
from .files import Fields, head_text, header_file
from .scan import build_spectra, causal, check_length, check_points, nucleus_name

_IGNORED_IN_LABELS = str.maketrans("", "", " -_/$")
_KINDS = ("NMRSPECTRUM", "NMRFID")
# In a packed table, a letter stands for a number's sign and first digit, and says whether it is a
# value (@, A to I, a to i), a difference (%, J to R, j to r) or a repeat count (S to Z, s).
_PACKED = re.compile("[%@A-DF-Za-df-s]")  # An E alone could be an exponent.
_DECIMAL = r"(?>\d+\.?\d*|\.\d+)"
_PLAIN_LINE = re.compile(rf"(?:(?:^| +|(?=[-+]))[-+]?{_DECIMAL}(?:[eE][-+]?\d+)?+)++ *")
_PACKED_LINE = re.compile(rf" *[-+]?{_DECIMAL}((?: *(?:[%@A-Za-s]|[-+ ]\d)\d*+(?:\.\d*)?+)*+) *")
_VALUE_LETTERS = "@ABCDEFGHIihgfedcba"  # indexed by the first digit, with its sign
_PLAIN_VALUE = re.compile(r"[ +]\d|-[1-9]")
_REPEAT = re.compile(r"[S-Zs]\d*")
_REPEAT_DIGITS = str.maketrans("STUVWXYZs", "123456789")
_ENDS_IN_DIFFERENCE = re.compile(r"[%J-Rj-r][\d.]*(?:[S-Zs]\d*)?$")


def recognises(path: Path) -> bool:
    return head_text(path).lstrip().startswith("##title")


def read(path: Path, stated: Stated) -> Spectra:
    text = header_file(path)
    if not re.match(r"END\s*=", text.rpartition("##")[2]):
        raise InputError("cut short: the JCAMP-DX file has no ##END=")
    kind, fields, tables = _block(text)
    x, unit = _abscissa(fields)
    signal = _signal(fields, tables, len(x))
    mhz = stated.settle("mhz", fields.each(".OBSERVEFREQUENCY", "SFO1"))
    nucleus = nucleus_name(fields.text(".OBSERVENUCLEUS"))
    if kind == "NMRSPECTRUM":
        ppm = x if unit == "PPM" else _ppm(fields, x, mhz)
        return Spectra.from_spectrum(causal(signal, ppm), ppm, mhz=mhz, nucleus=nucleus)
    return build_spectra(
        without_delay(signal, filter_delay(fields)),
        stated,
        mhz=mhz,
        dwell={"its time axis": x[1] - x[0], "$SW_h": fields.dwell("SWH")},
        nucleus=nucleus,
        centre_ppm=carrier_ppm(fields),
    )


def _block(text: str) -> tuple[str, Fields, list[str]]:
    """The kind, values and tables of the first spectrum in the file, or else of its first FID."""
    blocks: list[list[tuple[str, str]]] = [[]]
    for record in re.sub(r"\$\$[^\r\n]*", "", text).split("##")[1:]:
        label, _, value = record.partition("=")
        if (label := label.translate(_IGNORED_IN_LABELS).upper()) in ("TITLE", "END"):
            blocks.append([])
        blocks[-1].append((label, value))
    for kind, block in product(_KINDS, blocks):
        fields = Fields.from_pairs(reversed(block))
        tables = [value for label, value in block if label in ("XYDATA", "DATATABLE")]
        if tables and fields.text("DATATYPE").upper().replace(" ", "") == kind:
            return kind, fields, tables
    raise InputError("holds no one-dimensional NMR FID or NMR SPECTRUM")


def _variable(fields: Fields, symbol: str) -> Fields:
    """What the header says of X, Y, R or I. NTUPLES list each value for every variable."""
    symbols = fields.text("SYMBOL").upper().replace(" ", "").split(",")
    if symbol not in symbols:
        keys = {"FIRST": "FIRSTX", "LAST": "LASTX", "VARDIM": "NPOINTS", "UNITS": "XUNITS"}
        return Fields(lambda key: fields.text(keys.get(key, f"Y{key}")))
    return Fields(lambda key: "".join(fields.text(key).split(",")[symbols.index(symbol) :][:1]))


def _abscissa(fields: Fields) -> tuple[Array, str]:
    """The time or frequency of each point, and its unit."""
    x = _variable(fields, "X")
    check_points(points := x.count("VARDIM"))
    return np.linspace(x.required("FIRST"), x.required("LAST"), points), x.text("UNITS").upper()


def _signal(fields: Fields, tables: list[str], points: int) -> Array:
    parts = {}
    for table in tables:
        form = re.match(r"\s*\(X\+\+\(([YRI])\.\.[^\r\n]*", table, re.IGNORECASE)
        if form is None or (symbol := form[1].upper()) in parts:
            raise InputError("must hold one evenly spaced signal, in the form (X++(Y..Y))")
        factor = _variable(fields, symbol).number("FACTOR") or 1
        parts[symbol] = factor * _ordinates(table[form.end() :], points)
    real = parts["R" if "R" in parts else "Y"]
    return real + 1j * parts["I"] if "I" in parts else real


def _ordinates(table: str, points: int) -> Array:
    """The values in a table of the form (X++(Y..Y))."""
    from nmrglue.fileio.jcampdx import getdataarray

    lines = [line for line in re.sub("[,;\t]", " ", table).splitlines() if line.strip()]
    form = _PACKED_LINE if _PACKED.search(table) else _PLAIN_LINE
    damaged = InputError("damaged: its table has a gap or something that is not a number")
    if not lines or not all(map(form.fullmatch, lines)):
        raise damaged
    if form is _PACKED_LINE:
        repeats = (float(count.translate(_REPEAT_DIGITS)) for count in _REPEAT.findall(table))
        check_points(int(min(sum(repeats), 1e18)) // 2 or 1)  # Half of them could be checks.
        # nmrglue expects an abscissa, and with no space after it would take E for its exponent.
        lines = [f"0 {line}" for line in map(_packed_ordinates, lines) if line]
    with warnings.catch_warnings(action="ignore"):
        rows = [getdataarray({"XYDATA": [f"(X++(Y..Y))\n{line}"]}) for line in lines]
    if any(row is None or not np.isfinite(row).all() for row in rows):
        raise damaged
    if sum(map(len, rows)) > points:
        # After a line that ends in a difference, the next repeats the last value as a check.
        checked = [k for k in range(1, len(rows)) if _ENDS_IN_DIFFERENCE.search(lines[k - 1])]
        for index in reversed(checked):
            is_last = index == len(rows) - 1 and len(rows[index]) == 1  # Some programs garble it.
            if abs(rows[index][0] - rows[index - 1][-1]) > 1 and not is_last:
                raise InputError("damaged: a line of its table does not go on from the one before")
            rows[index] = rows[index][1:]
    values = np.concatenate(rows)
    check_length(len(values), points, "points")
    return values


def _packed_ordinates(line: str) -> str:
    """A line without its abscissa, and all in letters: nmrglue misreads plain values among them."""
    line = _PLAIN_VALUE.sub(
        lambda start: _VALUE_LETTERS[int(start[0])], _PACKED_LINE.sub(r"\1", line)
    )
    line = line.replace(" ", "")
    if not re.match("[@A-Ia-i]|$", line):
        raise InputError("damaged: a line of its table starts with no value")
    return line


def _ppm(fields: Fields, hz: Array, mhz: float | None) -> Array:
    if mhz is None:
        raise unstated(["mhz"])
    if reference := fields.text(".SHIFTREFERENCE").strip("()"):
        *_, point, shift = reference.split(",")
        if (index := int(float(point)) - 1) >= 0:  # 0 means that no point is named.
            return (hz - hz[index]) / mhz + float(shift)
    first = fields.number("OFFSET")
    return hz / mhz if first is None else (hz - hz[0]) / mhz + first
