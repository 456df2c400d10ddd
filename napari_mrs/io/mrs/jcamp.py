"""JCAMP-DX, as a FID or a processed spectrum."""

import re
from itertools import product
from pathlib import Path

import numpy as np

from napari_mrs.data import Array, Spectra
from napari_mrs.errors import InputError

from ..stated import Stated, unstated
from .acquisition import acquired, causal, check_points, nucleus_named
from .bruker import carrier_ppm
from .bruker_filter import filter_delay, without_delay
from .header_text import Fields, head_text, header_file

_IGNORED_IN_LABELS = str.maketrans("", "", " -_/$")
_KINDS = ("NMRSPECTRUM", "NMRFID")


def recognises(path: Path) -> bool:
    return head_text(path).lstrip().startswith("##title")


def read(path: Path, stated: Stated) -> Spectra:
    text = header_file(path)
    if not re.match(r"END\s*=", text.rpartition("##")[2]):
        raise InputError("cut short: the JCAMP-DX file has no ##END=")
    kind, fields, tables = _block(text)
    x, unit = _abscissa(fields)
    signal = _signal(fields, tables, len(x))
    mhz = stated.settle("mhz", fields.number(".OBSERVEFREQUENCY"))
    nucleus = nucleus_named(fields.text(".OBSERVENUCLEUS"))
    if kind == "NMRSPECTRUM":
        ppm = x if unit == "PPM" else _ppm(fields, x, mhz)
        return Spectra.from_spectrum(causal(signal, ppm), ppm, mhz=mhz, nucleus=nucleus)
    return acquired(
        without_delay(signal, filter_delay(fields)),
        stated,
        mhz=mhz,
        dwell=x[1] - x[0],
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
    from .jcamp_table import ordinates

    parts = {}
    for table in tables:
        form = re.match(r"\s*\(X\+\+\(([YRI])\.\.[^\r\n]*", table, re.IGNORECASE)
        if form is None or (symbol := form[1].upper()) in parts:
            raise InputError("must hold one evenly spaced signal, in the form (X++(Y..Y))")
        factor = _variable(fields, symbol).number("FACTOR") or 1
        parts[symbol] = factor * ordinates(table[form.end() :], points)
    real = parts["R" if "R" in parts else "Y"]
    return real + 1j * parts["I"] if "I" in parts else real


def _ppm(fields: Fields, hz: Array, mhz: float | None) -> Array:
    if mhz is None:
        raise unstated(["mhz"])
    if reference := fields.text(".SHIFTREFERENCE").strip("()"):
        *_, point, shift = reference.split(",")
        if (index := int(float(point)) - 1) >= 0:  # 0 means that no point is named.
            return (hz - hz[index]) / mhz + float(shift)
    first = fields.number("OFFSET")
    return hz / mhz if first is None else (hz - hz[0]) / mhz + first
