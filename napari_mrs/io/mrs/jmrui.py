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
from .scan import build_spectra, check_length, check_points, unpadded

_SIGNAL = re.compile(r"signal\s+(?:number:?\s*)?\d+\s+out\s+of[^\n]*\n")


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
        rows = unpadded(number_rows(signal, line), points, "points")
        fid.append(rows[:, 0] + 1j * rows[:, 1])
        line += signal.count("\n") + 1
    mhz = fields.number("TransmitterFrequency")
    mhz = mhz / 1e6 if mhz and mhz > 1e4 else mhz  # It should be in Hz, but is not always.
    nucleus = fields.text("TypeOfNucleus")  # Its numeric codes are rarely set.
    return build_spectra(
        np.array(fid),
        stated,
        mhz={"TransmitterFrequency": mhz},
        tesla=fields.each("MagneticField"),
        dwell=fields.number("SamplingInterval", 1e-3),
        nucleus=nucleus if re.fullmatch(r"\d+[A-Za-z]+", nucleus) else None,
        dims=("user_0",),  # The file does not say whether they are repeats, voxels or patients.
    )
