"""Siemens RDA: a text header, then the signal as doubles. A folder or zip holds a file a transient.

spec2nii is not used: it loads a cut file in silence, and fails on a header with LF line ends, a
blank line or no TM.
"""

import re
from functools import partial
from io import SEEK_END, BufferedReader
from math import prod
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np

from napari_mrs.data import Array, Spectra
from napari_mrs.errors import InputError

from ..dicom.files import Opener, find_files, is_zip, looks_like_dicom, starts_like_dicom
from ..stated import Stated
from .files import Fields, head
from .positions import Source, along_plane, middle, slab_box
from .scan import build_spectra, check_points, unpadded
from .sequence import localisation
from .series import Instance, read_series
from .siemens import PATIENT_AXES, Plane, Voi, voxel

SELECT_KEYS = ("series",)
_START = b">>> begin of header <<<"
_END = re.compile(rb">>> End of header <<<[ \t]*(\r\n|\n|\r)", re.IGNORECASE)
_PLANE = Source("PositionVector", "PixelSpacing", "RowVector with ColumnVector")
_VOI = Source("VOIPosition", "VOIReadoutFOV with VOIPhaseFOV and VOIThickness", "VOINormal")
_SLABS = Source("MidSlabPosition", "SlabThickness", "SlabOrientation")
_LONGEST_HEADER = 2**16
_NAMES = ("SequenceDescription", "SequenceName", "ProtocolName", "SeriesDescription")
# RDA has no unique identifier, so two series with one number differ in these.
_SERIES_KEYS = ("PatientID", "PatientName", "SeriesDate", "SeriesTime", "SeriesDescription")


def recognises(path: Path) -> bool:
    """A folder that also holds images or DICOM spectra is more than one RDA series."""
    if not (path.is_dir() or is_zip(path)):
        return _START in head(path, 256).lower()
    found = False
    with find_files(path, recursive=False) as files:
        for opener in files:
            if starts_like_dicom(start := _start(opener)) or ".nii" in _name(opener):
                return False
            found |= _START in start.lower()
    with find_files(path) as files:
        return found and not any(map(looks_like_dicom, files))


def _start(opener: Opener) -> bytes:
    with opener() as file:
        return file.read(256)


def read(path: Path, stated: Stated) -> Spectra:
    with find_files(path, recursive=False) as found:
        files = [opener for opener in found if _START in _start(opener).lower()]
        return read_series(path, sorted(files, key=_numbers_in_name), _instance, stated)


def _name(opener: Opener) -> str:
    with opener() as file:
        return Path(file.name).name


def _numbers_in_name(opener: Opener) -> list[int]:
    """Puts 2.rda before 10.rda, for files whose headers give no order."""
    return [*map(int, re.findall(r"\d+", _name(opener)))]


def _instance(file: BinaryIO) -> Instance:
    start = file.read(_LONGEST_HEADER)
    if not (end := _END.search(start)):
        raise InputError("cut short: the RDA header has no end")
    fields = Fields.from_lines(start[: end.start()].decode("latin-1"))
    number, instance = (int(fields.optional(f"{key}Number") or 0) for key in ("Series", "Instance"))
    content = np.empty(file.seek(0, SEEK_END) - end.end(), np.uint8)
    file.seek(end.end())
    cast(BufferedReader, file).readinto(content.data)
    series = number, "|".join(map(fields.text, _SERIES_KEYS))
    return Instance(
        series, instance, [*map(fields.text, _NAMES)], partial(_spectra, fields, content)
    )


def _spectra(fields: Fields, content: Array, stated: Stated) -> Spectra:
    x, y, z = (fields.count(f"CSIMatrixSize[{axis}]", 1) for axis in range(3))
    shape = (z, y, x, fields.count("VectorSize"))
    check_points(*shape)
    expected = 16 * prod(shape)
    # An editor may leave a blank line after the header, or a line end after the signal.
    if (extra := len(content) - expected) > 0:
        if content[:extra].tobytes().isspace():
            content = content[extra:]
        elif content[expected:].tobytes().isspace():
            content = content[:expected]
    signal = unpadded(content, expected).view("<c16").reshape(shape)
    affine, excited = _position(fields, (x, y, z))
    return build_spectra(
        np.conjugate(signal.transpose(2, 1, 0, 3)[..., None, :], order="C"),
        stated,
        mhz={"MRFrequency": fields.number("MRFrequency")},
        tesla=fields.each("MagneticFieldStrength"),
        dwell=fields.number("DwellTime", 1e-6),
        echo_time=fields.optional("TE", 1e-3),
        nucleus=fields.text("Nucleus"),
        dims=("dyn",),
        affine=affine,
        excited=excited,
        header={
            "Manufacturer": "Siemens",
            "sequence": localisation(*map(fields.text, _NAMES)),
            "repetition_time": fields.optional("TR", 1e-3),
            "mixing_time": fields.optional("TM", 1e-3),
            "SequenceName": fields.text("SequenceName") or None,
        },
    )


def _position(fields: Fields, shape: tuple[int, int, int]) -> tuple[Array | None, Array | None]:
    """The affine and the excited box. XA software gives slabs in place of the VOI fields."""
    keys = (f"{line}Vector[{axis}]" for line in ("Row", "Column") for axis in range(3))
    orientation, spacing = fields.vector("{}", keys), _spacing(fields, shape[2])
    plane = Plane.of(_PLANE, orientation, spacing, fields.vector("PositionVector[{}]"))
    is_grid = prod(shape) > 1
    source, box = _VOI, _voi(fields, None if is_grid else spacing).box(orientation, is_grid)
    is_xa = "XA" in fields.text("SoftwareVersion[0]") or "SlabThickness[0]" in fields
    if is_xa and (slabs := _slabs(fields)) is not None:
        source, box = _SLABS, along_plane(slabs, orientation)
    if not is_grid:
        return voxel(plane, source, box, at_corner=not is_xa, any_order=is_xa), None
    affine = plane.affine(shape[2], at_corner=not is_xa) if plane else None
    if plane is None or affine is None or box is None:
        return affine, box
    # XA's DICOM gives the first voxel's centre, and so should its RDA. But the box is usually
    # planned in the middle of the grid, and it has the last word if it fits a corner exactly.
    if is_xa and (cornered := plane.affine(shape[2])) is not None:
        is_exact = np.linalg.norm(middle(cornered, shape) - middle(box)) < 0.05
        affine = cornered if is_exact else affine
    return affine, box


def _spacing(fields: Fields, slices: int) -> Array | None:
    depths = [fields.optional(key) for key in ("SliceThickness", "PixelSpacing3D")]
    depth = next(filter(None, depths[:: -1 if slices > 1 else 1]), None)
    spacing = fields.vector("PixelSpacing{}", ("Col", "Row"))
    return np.append(spacing, depth) if spacing is not None and depth else None


def _voi(fields: Fields, size_if_unstated: Array | None) -> Voi:
    readout = "ReadoutVOV" if "VOIReadoutVOV" in fields else "ReadoutFOV"  # as syngo 2004 spells it
    size = fields.vector("VOI{}", (readout, "PhaseFOV", "Thickness"))
    return Voi(
        fields.vector("VOIPosition{}", PATIENT_AXES),
        size_if_unstated if size is None else size,
        fields.vector("VOINormal{}", PATIENT_AXES),
        fields.optional("VOIRotationInPlane"),
    )


def _slabs(fields: Fields) -> Array | None:
    slabs = []
    for slab in range(3):
        normal = fields.vector(f"SlabOrientation[{slab},{{}}]")
        position = fields.vector(f"MidSlabPosition[{slab},{{}}]")
        thickness = fields.optional(f"SlabThickness[{slab}]")
        if normal is not None and position is not None and thickness:
            slabs.append((normal, position, thickness))
    return slab_box(slabs)
