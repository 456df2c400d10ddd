"""Siemens RDA: a text header, then the signal as doubles.

spec2nii is not used: it loads a cut file in silence, and fails on a header with LF line ends, a
blank line or no TM.
"""

import re
from math import prod
from pathlib import Path

import numpy as np

from napari_mrs.data import Array, Spectra
from napari_mrs.errors import InputError

from ..stated import Stated
from .files import Fields, head
from .scan import (
    build_spectra,
    check_length,
    check_points,
    from_lps,
    plane_axes,
    siemens_box,
    siemens_grid,
)
from .sequence import localisation

_END = re.compile(rb">>> End of header <<<[ \t]*(\r\n|\n|\r)", re.IGNORECASE)
_LONGEST_HEADER = 2**16
_NAMES = ("SequenceName", "SequenceDescription", "ProtocolName", "SeriesDescription")
_PATIENT_AXES = ("Sag", "Cor", "Tra")


def recognises(path: Path) -> bool:
    return b">>> begin of header <<<" in head(path, 256).lower()


def read(path: Path, stated: Stated) -> Spectra:
    start = head(path, _LONGEST_HEADER)
    if not (end := _END.search(start)):
        raise InputError("cut short: the RDA header has no end")
    fields = Fields.from_lines(start[: end.start()].decode("latin-1"))
    x, y, z = (fields.count(f"CSIMatrixSize[{axis}]", 1) for axis in range(3))
    shape = (z, y, x, fields.count("VectorSize"))
    check_points(*shape)
    found, expected = path.stat().st_size - end.end(), 16 * prod(shape)
    blank = start[end.end() : end.end() + max(found - expected, 0)]
    offset = end.end() + (0 if blank.strip() else len(blank))
    check_length(path.stat().st_size - offset, expected)
    signal = np.fromfile(path, "<c16", offset=offset).reshape(shape)
    single = x * y * z == 1
    return build_spectra(
        np.conjugate(signal.transpose(2, 1, 0, 3), order="C"),
        stated,
        mhz=fields.number("MRFrequency"),
        dwell=fields.number("DwellTime", 1e-6),
        echo_time=fields.number("TE", 1e-3),
        nucleus=fields.text("Nucleus"),
        affine=_affine(fields, single, z) if "RowVector[0]" in fields else None,
        excited=_excited(fields) if not single and "VOINormalTra" in fields else None,
        header={
            "Manufacturer": "Siemens",
            "sequence": localisation(*map(fields.text, _NAMES)),
            "repetition_time": fields.number("TR", 1e-3),
            "mixing_time": fields.number("TM", 1e-3),
            "SequenceName": fields.text("SequenceName") or None,
        },
    )


def _vector(fields: Fields, name: str) -> list[float]:
    return [fields.required(f"{name}[{axis}]") for axis in range(3)]


def _voi_vector(fields: Fields, name: str) -> list[float]:
    return [fields.required(f"VOI{name}{axis}") for axis in _PATIENT_AXES]


def _affine(fields: Fields, single: bool, slices: int) -> Array | None:
    orientation = [_vector(fields, "RowVector"), _vector(fields, "ColumnVector")]
    depth = "PixelSpacing3D" if slices > 1 and "PixelSpacing3D" in fields else "SliceThickness"
    spacing = [fields.required(key) for key in ("PixelSpacingCol", "PixelSpacingRow", depth)]
    position = _vector(fields, "PositionVector")
    if not single:
        return siemens_grid(orientation, spacing, position, slices)
    # XA software has no VOI fields, and gives the voxel's centre as its position.
    centre = _voi_vector(fields, "Position") if "VOIPositionSag" in fields else position
    return from_lps(plane_axes(orientation), spacing, centre)


def _excited(fields: Fields) -> Array | None:
    size = [fields.required(f"VOI{key}") for key in ("ReadoutFOV", "PhaseFOV", "Thickness")]
    turn = fields.number("VOIRotationInPlane") or 0
    return siemens_box(_voi_vector(fields, "Normal"), turn, size, _voi_vector(fields, "Position"))
