"""Siemens twix raw data of a single voxel, through pymapvbvd and spec2nii."""

import re
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_mrs.data import Spectra
from napari_mrs.errors import InputError

from ..stated import Stated
from .dimensions import sorted_by_sequence, sorted_transients
from .files import Fields, head
from .nifti_mrs import from_spec2nii, quietly
from .positions import LPS_TO_RAS
from .scan import check_length, check_points, water_reference
from .sequence import edit_conditions
from .siemens import PATIENT_AXES, Protocol

SELECT_KEYS = ("scan",)
_MOST_MEASUREMENTS = 64
_DEFAULT_DIMS = {"dims": (None,) * 3, "tags": (None,) * 3}
_PRODUCT_SEQUENCES = ("svs_se", "svs_st", "svs_slaser")
_COPIED = {
    "Dicom": "DeviceSerialNumber InstitutionName InstitutionAddress tProtocolName",
    "Meas": "PatientName tPatientName PatientBirthDay PatientPosition tPatientPosition",
}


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
        protocol, more = _protocol(twix.hdr), {}
        if (echoes := protocol.summed_echo_time) is not None:
            more["EchoTime"] = echoes
        if tesla := _fields(twix.hdr["Dicom"]).optional("flMagneticFieldStrength"):
            more["MagneticFieldStrength"] = tesla
        _blank_what_is_not_needed(twix.hdr)
        images, names = process_twix(twix, "_", "", "image", _DEFAULT_DIMS, quiet=True)
        scan = from_spec2nii(images, names, stated, **more)
    _check_position(twix.hdr, protocol)
    scan = _from_echo_top(scan, _points_before_echo(twix.image))
    sequence = [twix.hdr["Meas"].get(key) for key in ("tSequenceFileName", "tSequenceString")]
    if sequence[1] in _PRODUCT_SEQUENCES and "Phs" in twix.image.sqzDims and scan.water is None:
        scan = _with_reference_split_off(scan, twix.image.sqzDims.index("Phs") - 1)
    # The conditions may have a counter of their own, which differs between sequences.
    if edit_conditions(sequence, scan.echo_time) and {*twix.image.sqzDims} & {"Ida", "Ide"}:
        scan = _with_edit_counter(scan)
    return sorted_by_sequence(scan, sequence)


def _with_edit_counter(scan: Spectra) -> Spectra:
    if {*scan.dims} - {"coil", "dyn"} != {"user_0"}:
        return scan
    dims = tuple(dim.replace("user_0", "edit") for dim in scan.dims)
    return replace(scan, dims=dims, water=scan.water and _with_edit_counter(scan.water))


def _fields(section: Any) -> Fields:
    return Fields(lambda key: str(section.get(key, "")))


def _protocol(header: Any) -> Protocol:
    """pymapvbvd splits a name such as ``alTE[0]`` into its parts."""
    section = header["MeasYaps"]
    return Protocol(Fields(lambda key: str(section.get(tuple(re.findall(r"\w+", key)), ""))))


def _blank_what_is_not_needed(header: Any) -> None:
    """spec2nii fails where an anonymiser has removed or overwritten a value that it copies."""
    for section, keys in _COPIED.items():
        header[section].update(dict.fromkeys(keys.split(), ""))
    header["Meas"].update(PatientSex=3, flUsedPatientWeight=0)


def _check_position(header: Any, protocol: Protocol) -> None:
    """The reconstruction's settings repeat the voxel's place, with blanks for zeros."""
    for section, size, place in [
        ("Config", "VoI_RoFOV", "VoI_Position_"),
        ("Spice", "VoiReadoutFOV", "VoiPosition"),
    ]:
        if section in header and (fields := _fields(header[section])).optional(size):
            centre = np.array([fields.optional(place + axis) or 0 for axis in PATIENT_AXES])
            protocol.check_centre(place.rstrip("_"), centre * LPS_TO_RAS)


def _with_reference_split_off(scan: Spectra, dim: int) -> Spectra:
    """Siemens' own sequences store the water reference as the first of two phases."""
    assert scan.fid is not None
    if scan.shape[3 + dim] != 2:
        return scan
    water, fid = np.moveaxis(scan.fid, 3 + dim, 0)
    scan = replace(scan, fid=fid, dims=scan.dims[:dim] + scan.dims[dim + 1 :])
    return replace(scan, water=sorted_transients(water_reference(scan, water)))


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
