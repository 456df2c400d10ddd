"""A FID as bare columns of text: real and imaginary, then perhaps the same for the water."""

import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from napari_mrs.data import Array, Spectra
from napari_mrs.errors import InputError

from ..stated import Stated
from . import spectrum_table
from .files import NUMBER, check_last_number, head_text, number_rows, read_lines
from .scan import build_spectra, check_one_whole_fid

_SUFFIXES = (".txt", ".csv", ".tsv", ".dat", ".asc")
_FEWEST_LINES = 8
_MOST_COLUMNS = 5
_ROW = re.compile(rf"[\s;]*{NUMBER}(?:[\s;]+{NUMBER})+[\s;]*")
_GAP = re.compile(r"(?i)[-+]?(nan|inf\w*|n/?a|null|#\S+|\d\S*)")
_PART = re.compile(r"(?<![a-z])(?:re|real|im|imag|imaginary)(?![a-z])")
_MIRRORED = 3  # how much taller the peaks on the wrong side of water must be


def recognises(path: Path) -> bool:
    if path.suffix.lower() not in _SUFFIXES:
        return False
    heading, body = _parts(head_text(path).replace("\r", "\n"))
    lines = filter(_ROW.fullmatch, body.split("\n")[:-1])
    rows = [line.replace(";", " ").split() for line in islice(lines, 2 * _FEWEST_LINES)]
    if len(rows) < _FEWEST_LINES:  # If it is headed as one, `read` says what is wrong with it.
        return len(set(_parts_named(heading))) == 2 and not spectrum_table.recognises(path)
    first = [float(row[0].replace(",", ".").replace("d", "e")) for row in rows]
    # Three columns from 0 could be time and a FID, which only a heading can settle.
    could_be_time = first[0] == 0 and len(rows[0]) in (3, 5)
    has_axis = "ppm" in heading or (sorted(first) in (first, first[::-1]) and not could_be_time)
    return len(rows[0]) <= _MOST_COLUMNS and not (has_axis and spectrum_table.recognises(path))


def _parts(text: str) -> tuple[str, str]:
    """The heading, and the lines of numbers with spaces in place of commas that separate."""
    text = text.replace("−", "-").replace('"', "")
    lines = re.finditer(".+", text)
    start = next((line.start() for line in lines if _starts_numbers(line[0])), len(text))
    sample = "|".join(line.strip() for line in text[start:].split("\n", _FEWEST_LINES)[:-1])
    has_gaps = re.search(r"\d[\s;]+[-+\d]", sample)
    return text[:start], text[start:] if has_gaps else text[start:].replace(",", " ")


def _parts_named(heading: str) -> list[str]:
    """``re`` and ``im``, in the order in which the last line of the heading names them."""
    return [word[:2] for word in _PART.findall(heading.rstrip().rpartition("\n")[2].lower())]


def _starts_numbers(line: str) -> bool:
    """A damaged first row counts too, or it would be dropped in silence as a heading."""
    cells = line.replace(",", " ").replace(";", " ").split(maxsplit=2 * _MOST_COLUMNS)
    if len(cells) > 2 * _MOST_COLUMNS:  # twice, for decimal commas
        return False
    numbers = sum(bool(re.fullmatch(NUMBER, cell)) for cell in cells)
    is_row = all(re.fullmatch(NUMBER, cell) or _GAP.fullmatch(cell) for cell in cells)
    return numbers > 0 and (is_row or numbers > max(len(cells) - 2, 1))


def _without_axis(rows: Array, heading: str) -> tuple[Array, float | None]:
    """The columns of the signal, and the dwell time if a column of time states its unit."""
    steps = np.diff(rows[:, 0])
    is_axis = steps.mean() != 0 and (np.abs(steps / steps.mean() - 1) < 0.5).all()
    time = re.search(r"(?im)^\W*(?:time|t)(?:[ _(\[]+(m?s))?\b", heading)
    if is_axis and rows.shape[1] % 2 and (time or (steps == 1).all()):
        unit = {"s": 1, "ms": 1e-3}.get(str(time and time[1]).lower())
        return rows[:, 1:], steps.mean() * unit if unit else None
    if is_axis:
        raise InputError(
            "the first column looks like an axis; give it the heading ppm, or time for a FID"
        )
    if rows.shape[1] not in (2, 4):
        raise InputError(f"expected 2 or 4 columns, real and imaginary; found {rows.shape[1]}")
    return rows, None


def read(path: Path, stated: Stated) -> Spectra:
    heading, body = _parts(read_lines(path))
    check_last_number(body.replace(",", " ") if "." in body else body)
    rows, dwell = _without_axis(number_rows(body, heading.count("\n") + 1), heading)
    if len(named := _parts_named(heading)) == rows.shape[1] == 2 * named.count("re"):
        real, imaginary = (np.flatnonzero(np.equal(named, part)) for part in ("re", "im"))
        rows = rows[:, np.column_stack([real, imaginary]).ravel()]
    fid, *water = np.conjugate(np.ascontiguousarray(rows).view(complex).T, order="C")
    for signal in fid, *water:
        check_one_whole_fid(signal)
    scan = build_spectra(fid, stated, dwell=dwell, water=next(iter(water), None))
    if is_mirrored := _is_mirrored(scan):
        scan = build_spectra(
            fid.conj(), stated, dwell=dwell, water=water[0].conj() if water else None
        )
    return replace(scan, header={"Conjugated": is_mirrored})


def _is_mirrored(scan: Spectra) -> bool:
    """Bare columns follow no convention, but tissue has its tall peaks below water's shift."""
    assert scan.fid is not None
    # A window that starts from zero suppresses the wide tails of the water peak.
    window = np.hanning(points := min(scan.shape[-1], round(0.25 / (scan.dwell or 1))))
    heights = np.abs(
        np.fft.fftshift(np.fft.fft(scan.fid.ravel()[:points] * window, scan.shape[-1]))
    )
    offset = scan.ppm - scan.centre_ppm
    above, below = (heights[(side > 1) & (side < 4)].max(initial=0) for side in (offset, -offset))
    return bool(above > _MIRRORED * below)
