"""Spectroscopy DICOM: one file, or a folder or zip whose files are the transients of one scan.

pydicom parses the files, and `dicom_objects` reads the three kinds of object. spec2nii is not used:
it fails on old Siemens and Philips files, and refuses Philips grids.
"""

import re
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from napari_mrs.data import Spectra
from napari_mrs.errors import InputError

from ..dicom.files import Opener, find_files, quiet, starts_like_dicom
from ..stated import Stated
from . import dicom_objects
from .dicom_values import number
from .series import Instance, read_series

SELECT_KEYS = ("series",)
_SIEMENS = "1.3.12.2.1107.5.9.1"
_SPECTRA = {
    "1.2.840.10008.5.1.4.1.1.4.2": dicom_objects.standard,
    _SIEMENS: dicom_objects.siemens,
    "1.3.46.670589.11.0.0.12.1": dicom_objects.philips,
}
_IMAGES = re.compile(r"1\.2\.840\.10008\.5\.1\.4\.1\.1\.(2|4|128|130)(\.|$)")
# These are slow to parse, so files that repeat them share one parsed copy.
_SAME_IN_SERIES = ("SharedFunctionalGroupsSequence", "VolumeLocalizationSequence")
# The element that names a file's class, in its preamble or its body, with or without a VR.
_CLASS = re.compile(rb"(?:\x02\0\x02|\x08\0\x16)\0(?:UI..|..\0\0)([0-9.]+)", re.DOTALL)


def recognises(path: Path) -> bool:
    """A folder that also holds images belongs to the image reader."""
    found = False
    with find_files(path) as files:
        for kind in map(_class_of, files):
            if kind in _SPECTRA:
                found = True
            elif _IMAGES.match(kind):
                return False
    return found


def _class_of(opener: Opener) -> str:
    with opener() as file:
        kind = _class_named_in(start := file.read(1024))
        if kind == _SIEMENS:  # It also holds tensors and raw data.
            start += file.read(2**16)
            return "" if b"SIEMENS CSA NON-IMAGE" in start and b"SPEC NUM" not in start else kind
    return kind


def _class_named_in(start: bytes) -> str:
    match = _CLASS.search(start) if starts_like_dicom(start) else None
    return match[1].decode() if match else ""


def read(path: Path, stated: Stated) -> Spectra:
    with find_files(path) as found, quiet():
        files = [opener for opener in found if _class_of(opener) in _SPECTRA]
        return read_series(path, files, partial(_instance, parsed={}), stated)


def _instance(file: BinaryIO, parsed: dict[tuple[str, bytes], Any]) -> Instance:
    """`parsed` keeps sequences for later files."""
    from pydicom import dcmread

    decode = _SPECTRA[_class_named_in(file.read(1024))]
    file.seek(0)
    try:
        dataset = dcmread(file, force=True)
    except Exception:
        raise InputError("damaged or cut short: the DICOM header cannot be read") from None
    for name in _SAME_IN_SERIES:
        if isinstance(raw := getattr(dataset.get_item(name), "value", None), bytes):
            dataset[name] = parsed.get((name, raw)) or dataset[name]
            parsed[name, raw] = dataset[name]
    series, instance = (
        int(number(dataset, key) or 0) for key in ("SeriesNumber", "InstanceNumber")
    )
    protocol = dicom_objects.siemens_protocol(dataset)
    # A series may hold the scanner's processed spectrum beside the signal that it came from.
    return Instance(
        (series, f"{dataset.get('SeriesInstanceUID')} {dicom_objects.signal_domain(dataset)}"),
        instance,
        dicom_objects.sequence_names(dataset, protocol),
        partial(decode, dataset, protocol),
    )
