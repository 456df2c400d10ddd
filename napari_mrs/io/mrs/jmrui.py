"""jMRUI text.

spec2nii is not used: it fails on decimal commas and on text saved as Windows-1252 or UTF-16.
"""

import re
from pathlib import Path

import numpy as np

from napari_mrs.data import Spectra
from napari_mrs.errors import InputError

from ..stated import Stated
from .files import Fields, check_last_number, head_text, number_rows, read_lines
from .scan import build_spectra, check_length, check_points

_SIGNAL = re.compile(r"signal\s+(?:number:?\s*)?\d+\s+out\s+of[^\n]*\n")
_MHZ_PER_TESLA = {"31P": 17.24, "23NA": 11.26, "13C": 10.71, "2H": 6.54}


def recognises(path: Path) -> bool:
    start = head_text(path)
    return "jmrui data textfile" in start or "pointsindataset" in start


def read(path: Path, stated: Stated) -> Spectra:
    text = read_lines(path)
    header, *signals = _SIGNAL.split(text.lower())
    fields = Fields.from_lines(header)
    count, points = fields.count("DatasetsInFile", 1), fields.count("PointsInDataset")
    check_points(count, points)
    if "fft(real)" in header and "sig(real)" not in header:
        raise InputError("holds only the FFT; save the signal from jMRUI too")
    check_length(len(signals), count, "signals")
    check_last_number(text)
    fid, line = [], header.count("\n") + 2
    for signal in signals:
        rows = number_rows(signal, line)
        check_length(len(rows), points, "points")
        fid.append(rows[:, 0] + 1j * rows[:, 1])
        line += signal.count("\n") + 1
    mhz = fields.number("TransmitterFrequency")
    mhz = mhz / 1e6 if mhz and mhz > 1e4 else mhz  # It should be in Hz, but is not always.
    return build_spectra(
        np.array(fid),
        stated,
        mhz=mhz,
        dwell=fields.number("SamplingInterval", 1e-3),
        nucleus=_nucleus(fields, mhz),
        dims=("user_0",),  # The file does not say whether they are repeats, voxels or patients.
    )


def _nucleus(fields: Fields, mhz: float | None) -> str:
    """Its name if given. The numeric codes are rarely set, so frequency over field decides."""
    if re.fullmatch(r"\d+[A-Za-z]+", name := fields.text("TypeOfNucleus")):
        return name
    tesla = fields.number("MagneticField")
    ratio = mhz / tesla if mhz and tesla else 0
    nearest = min(_MHZ_PER_TESLA, key=lambda name: abs(ratio - _MHZ_PER_TESLA[name]))
    return nearest if abs(ratio / _MHZ_PER_TESLA[nearest] - 1) < 0.06 else "1H"
