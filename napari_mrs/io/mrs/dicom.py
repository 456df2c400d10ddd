"""Spectroscopy DICOM: one file, or a folder or zip whose files are the transients of one scan."""

import re
from collections import Counter
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from napari_mrs.data import Spectra
from napari_mrs.errors import InputError
from napari_mrs.progress import checkpoint

from ..dicom.files import Opener, find_files, starts_like_dicom
from ..limits import check_size
from ..stated import Stated
from .editing import repeats_dim
from .selection import chosen

CHOICES = ("series",)
_STANDARD = "1.2.840.10008.5.1.4.1.1.4.2"
_SIEMENS = "1.3.12.2.1107.5.9.1"
_PHILIPS = "1.3.46.670589.11.0.0.12.1"
_SPECTRA = (_STANDARD, _SIEMENS, _PHILIPS)
_IMAGES = re.compile(r"1\.2\.840\.10008\.5\.1\.4\.1\.1\.(2|4|128|130)(\.|$)")
# Slow to parse, and the same in each file of a series.
_SHARED = ("SharedFunctionalGroupsSequence", "VolumeLocalizationSequence")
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
        start = file.read(1024)
        match = _CLASS.search(start) if starts_like_dicom(start) else None
        kind = match[1].decode() if match else ""
        if kind == _SIEMENS:  # It also holds tensors and raw data.
            start += file.read(2**16)
            return "" if b"SIEMENS CSA NON-IMAGE" in start and b"SPEC NUM" not in start else kind
    return kind


def read(path: Path, stated: Stated) -> Spectra:
    instances: list[tuple[tuple[int, str], int, Spectra]] = []
    values = 0
    any_echo = replace(stated, echo_time=None)  # It is settled once a series is chosen.
    parsed: dict[tuple[str, bytes], Any] = {}
    with find_files(path) as found:
        files = [(opener, kind) for opener in found if (kind := _class_of(opener)) in _SPECTRA]
        for opener, kind in files:
            checkpoint("Reading DICOM spectra", len(instances), len(files))
            with opener() as file:
                try:
                    instances.append(_instance(file, kind, any_echo, parsed))
                except InputError as error:
                    if (name := Path(file.name).name) != path.name:
                        error.args = (f"{name}: {error.problem}",)
                    raise
            check_size([values := values + prod(instances[-1][2].shape)], 8)
    groups: list[tuple[Any, list[Spectra]]] = []
    for series, _, scan in sorted(instances, key=lambda instance: instance[:2]):
        same = (scans for key, scans in groups if key == series and _is_repeat(scans[0], scan))
        if (scans := next(same, None)) is None:
            groups.append((series, scans := []))
        scans.append(scan)
    labels = _labels([number for (number, _), _ in groups])
    return _joined(groups[chosen("series", labels, stated.select.get("series"), by_index=False)][1])


def _instance(
    file: BinaryIO, kind: str, stated: Stated, parsed: dict[tuple[str, bytes], Any]
) -> tuple[tuple[int, str], int, Spectra]:
    """A file's series, its place in the series and its spectra. `parsed` serves the next file."""
    from pydicom import dcmread

    from ..dicom.instances import quiet
    from .dicom_private import philips, siemens
    from .dicom_standard import standard

    decode = {_STANDARD: standard, _SIEMENS: siemens, _PHILIPS: philips}
    with quiet():
        try:
            dataset = dcmread(file, force=True)
        except Exception:
            raise InputError("damaged or cut short: the DICOM header cannot be read") from None
        for name in _SHARED:
            if isinstance(raw := getattr(dataset.get_item(name), "value", None), bytes):
                dataset[name] = parsed.get((name, raw)) or dataset[name]
                parsed[name, raw] = dataset[name]
        series = int(dataset.get("SeriesNumber") or 0), str(dataset.get("SeriesInstanceUID"))
        return (series, int(dataset.get("InstanceNumber") or 0), decode[kind](dataset, stated))


def _is_repeat(first: Spectra, scan: Spectra) -> bool:
    """Whether two files measure the same thing. Motion correction moves a voxel a little."""
    if any(getattr(first, key) != getattr(scan, key) for key in ("shape", "dwell", "echo_time")):
        return False
    if first.affine is None or scan.affine is None:
        return first.affine is scan.affine
    moved = np.linalg.norm(first.affine[:3, 3] - scan.affine[:3, 3])
    return bool(moved < first.grid.spacing.min() / 2)


def _labels(numbers: list[int]) -> list[str]:
    """Series numbers, and 30.1, 30.2, ... where a number stands for several scans."""
    seen: Counter[int] = Counter()
    labels = []
    for number in numbers:
        seen[number] += 1
        labels.append(f"{number}.{seen[number]}" if numbers.count(number) > 1 else str(number))
    return labels


def _joined(scans: list[Spectra]) -> Spectra:
    first = scans[0]
    if len(scans) == 1:
        return first
    # Every object has its transients first, so files join along that axis.
    fid = np.concatenate([scan.fid for scan in scans if scan.fid is not None], axis=3)
    waters = [scan.water for scan in scans if scan.water is not None]
    dims = first.dims if "edit" in first.dims else (repeats_dim(first.header.get("SequenceName")),)
    return replace(first, fid=fid, dims=dims, water=_joined(waters) if waters else None)
