"""Siemens twix raw data of a single voxel, through pymapvbvd and spec2nii."""

import struct
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari_mrs.data import Spectra
from napari_mrs.errors import InputError

from ..stated import Stated
from .dimensions import repeats_dim
from .files import head
from .nifti_mrs import from_spec2nii, quietly
from .scan import check_length, check_points

SELECT_KEYS = ("scan",)
_MOST_MEASUREMENTS = 64
_DEFAULT_DIMS = {"dims": (None,) * 3, "tags": (None,) * 3}


def recognises(path: Path) -> bool:
    if path.suffix.lower() != ".dat" or len(start := head(path, 16)) < 16:
        return False
    return start[8:14] == b"Config" or bool(_measurements(start))


def _measurements(start: bytes) -> int:
    """How many a file of VD or later software lists. VB files list none."""
    first, count = struct.unpack_from("<2I", start)
    return (
        count if first < 10_000 and count <= _MOST_MEASUREMENTS and start[8:14] != b"Config" else 0
    )


def read(path: Path, stated: Stated) -> Spectra:
    from mapvbvd import mapVBVD
    from spec2nii.Siemens.twixfunctions import id_sequence_type, process_twix

    _check_whole(path)
    with quietly() as warned:
        twix = mapVBVD(str(path), quiet=True)
        if any("read error" in str(warning.message) for warning in warned):
            raise InputError("cut short: the twix file ends before its last scan")
        twix = twix[-1] if isinstance(twix, list) else twix  # Adjustments come first.
        if id_sequence_type(twix.hdr) == "mrsi":
            raise InputError("twix MRSI is k-space; export the grid as DICOM or RDA on the scanner")
        check_points(*map(int, twix.image.dataSize[::-1]))
        images, names = process_twix(twix, "_", "", "image", _DEFAULT_DIMS, quiet=True)
        scan = from_spec2nii(images, names, stated)
    if {*scan.dims} <= {"coil", "dyn"}:
        repeats = repeats_dim(twix.hdr["Meas"].get("tSequenceFileName"))
        scan = replace(scan, dims=tuple(dim.replace("dyn", repeats) for dim in scan.dims))
    return _from_echo_top(scan, _points_before_echo(twix.image))


def _check_whole(path: Path) -> None:
    start = head(path, 8 + 152 * _MOST_MEASUREMENTS)
    count = _measurements(start)
    ends = [sum(struct.unpack_from("<2Q", start, 16 + 152 * index)) for index in range(count)]
    expected = max(ends, default=struct.unpack_from("<I", start)[0])
    # The last measurement's length can count padding that was never written.
    if path.stat().st_size < expected - 512:
        check_length(path.stat().st_size, expected, "bytes")


def _points_before_echo(image: Any) -> int:
    """Sequences start to sample before the echo, and store the count in each scan's header."""
    later_software = image.softwareVersion == "vd"
    points = int(image.freeParam[0, 0] + (image.iceParam[0, 4] if later_software else 0))
    return points if points < image.dataSize[0] / 4 else 0


def _from_echo_top(scan: Spectra, start: int) -> Spectra:
    assert scan.fid is not None
    water = scan.water and _from_echo_top(scan.water, start)
    return replace(scan, fid=scan.fid[..., start:], water=water)
