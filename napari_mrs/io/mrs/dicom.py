"""Spectroscopy DICOM: one file, or a folder or zip whose files are the transients of one scan.

There are three kinds of object: the standard's, Siemens' own and Philips' own. pydicom parses them,
and nibabel Siemens' CSA header. spec2nii is not used: it fails on old Siemens and Philips files,
and refuses Philips grids.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from napari_mrs.data import WATER_PPM, Array, Spectra
from napari_mrs.errors import InputError
from napari_mrs.progress import checkpoint

from ..dicom.files import Opener, find_files, starts_like_dicom
from ..limits import check_size
from ..stated import Stated
from .dimensions import chosen, repeats_dim
from .scan import (
    build_spectra,
    causal,
    check_length,
    check_points,
    from_lps,
    nucleus_name,
    philips_box,
    plane_axes,
    siemens_box,
    siemens_grid,
)
from .sequence import localisation

if TYPE_CHECKING:
    from pydicom import Dataset

SELECT_KEYS = ("series",)
_STANDARD = "1.2.840.10008.5.1.4.1.1.4.2"
_SIEMENS = "1.3.12.2.1107.5.9.1"
_PHILIPS = "1.3.46.670589.11.0.0.12.1"
_SPECTRA = (_STANDARD, _SIEMENS, _PHILIPS)
_IMAGES = re.compile(r"1\.2\.840\.10008\.5\.1\.4\.1\.1\.(2|4|128|130)(\.|$)")
# These are slow to parse, so files that repeat them share one parsed copy.
_SAME_IN_SERIES = ("SharedFunctionalGroupsSequence", "VolumeLocalizationSequence")
# The element that names a file's class, in its preamble or its body, with or without a VR.
_CLASS = re.compile(rb"(?:\x02\0\x02|\x08\0\x16)\0(?:UI..|..\0\0)([0-9.]+)", re.DOTALL)
# The functional group in which an enhanced object keeps each value.
_GROUPS = {
    "EffectiveEchoTime": "MREchoSequence",
    "RepetitionTime": "MRTimingAndRelatedParametersSequence",
    "SpectroscopyAcquisitionDataColumns": "MRSpectroscopyFOVGeometrySequence",
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "PixelSpacing": "PixelMeasuresSequence",
    "SliceThickness": "PixelMeasuresSequence",
}
_PER_FRAME, _SHARED = "PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"
_SIEMENS_SIGNAL = 0x7FE11010
_PHILIPS_SIGNAL = 0x20051270
_PHILIPS_FRAMES = 0x2005140F
_PHILIPS_IS_WATER = 0x20051304
_PHILIPS_IS_EDITED = 0x20051597
_PHILIPS_CONDITION = 0x20051598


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
    """A file's series, instance number and spectra. `parsed` keeps sequences for later files."""
    from pydicom import dcmread

    from ..dicom.files import quiet

    decode = {_STANDARD: _standard, _SIEMENS: _siemens, _PHILIPS: _philips}
    with quiet():
        try:
            dataset = dcmread(file, force=True)
        except Exception:
            raise InputError("damaged or cut short: the DICOM header cannot be read") from None
        for name in _SAME_IN_SERIES:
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


# The standard's MR Spectroscopy Storage, as Siemens XA, Philips and others write it


def _standard(dataset: Dataset, stated: Stated) -> Spectra:
    raw = _signal_bytes(dataset, "SpectroscopyData")
    if int(dataset.get("DataPointRows") or 1) > 1:
        raise InputError("holds two spectral dimensions; convert it to NIfTI-MRS")
    if dataset.get("DataRepresentation", "COMPLEX") != "COMPLEX":
        raise InputError("holds no complex signal; export the original series")
    frames, rows, columns = (
        int(dataset.get(k) or 1) for k in ("NumberOfFrames", "Rows", "Columns")
    )
    points = dataset.get("DataPointColumns") or _frame_value(
        dataset, "SpectroscopyAcquisitionDataColumns"
    )
    signal = _shaped(raw, frames, rows, columns, int(points))
    if dataset.get("SignalDomainColumns") == "FREQUENCY":  # from high frequencies to low
        signal = np.fft.ifft(np.fft.ifftshift(causal(signal[..., ::-1]), axes=-1))
    affine = box = _slab_box(dataset)
    slices = np.zeros((1, 1), int)
    if box is None or signal.size > signal.shape[-1]:
        slices, grid = _slices(dataset, frames, single=rows * columns == 1)
        affine = box if rows * columns * len(slices) == 1 and box is not None else grid
    fid = signal[slices].transpose(3, 2, 0, 1, 4)
    fid, dims, water = _conditions(dataset, fid, slices[0])
    nucleus = nucleus_name(dataset.get("ResonantNucleus"))
    centre = dataset.get("ChemicalShiftReference")
    # Vendors give different nominal shifts for water. All count as 4.65 ppm, so that one scan
    # reads the same from every format.
    is_nominal = not centre or (nucleus == "1H" and abs(centre - WATER_PPM) < 0.15)
    width = dataset.get("SpectralWidth")
    return build_spectra(
        np.ascontiguousarray(fid),
        stated,
        mhz=dataset.get("TransmitterFrequency"),
        dwell=1 / width if width else None,
        echo_time=_seconds(_frame_value(dataset, "EffectiveEchoTime") or dataset.get("EchoTime")),
        nucleus=nucleus,
        centre_ppm=None if is_nominal else centre,
        dims=dims,
        water=water,
        affine=affine,
        excited=box,
        header=_header_values(
            dataset, _frame_value(dataset, "RepetitionTime"), dataset.get("PulseSequenceName")
        ),
    )


def _frame_value(dataset: Dataset, keyword: str, frame: int = 0) -> Any:
    """A value of the frame, else of all frames, else of the whole object."""
    own = (_element(dataset, _PER_FRAME) or ())[frame : frame + 1]
    for groups in (*own, *(_element(dataset, _SHARED) or ())):
        for group in _element(groups, _GROUPS[keyword]) or ():
            if keyword in group:
                return group[keyword].value
    return _element(dataset, keyword)


def _slices(dataset: Dataset, frames: int, single: bool) -> tuple[Array, Array | None]:
    """The frames as (slice, repeat), in order along the normal, and the affine of their grid."""
    repeats = np.arange(frames)[None]
    orientation, spacing = (
        _frame_value(dataset, k) for k in ("ImageOrientationPatient", "PixelSpacing")
    )
    positions = [_frame_value(dataset, "ImagePositionPatient", frame) for frame in range(frames)]
    if not (orientation and spacing and all(positions)):
        return (repeats if single else repeats.T), None  # A grid's frames may well be slices.
    axes, depth = plane_axes(orientation), float(_frame_value(dataset, "SliceThickness") or 0)
    heights = np.array(positions, float) @ axes[2]
    levels, counts = np.unique((heights - heights.min()).round(1), return_counts=True)
    if len(levels) > 1 and not (single and levels[-1] < depth / 2):
        if np.ptp(np.diff(levels)) > 0.25 or np.ptp(counts):
            raise InputError("its slices are unevenly spaced or repeated, so one is missing")
        repeats = np.argsort(heights.round(1), kind="stable").reshape(len(levels), -1)
        depth = np.ptp(heights) / (len(levels) - 1)
    size = [float(spacing[1]), float(spacing[0]), depth]
    return repeats, from_lps(axes, size, np.array(positions[repeats[0, 0]], float))


def _slab_box(dataset: Dataset) -> Array | None:
    """The box in which the three selective pulses meet."""
    slabs = list(dataset.get("VolumeLocalizationSequence", ()))
    if len(slabs) != 3 or not all(slab.get("SlabOrientation") for slab in slabs):
        return None
    normals = np.array([slab.SlabOrientation for slab in slabs], float)
    if abs(np.linalg.det(normals)) < 0.5:
        return None
    heights = (normals * [slab.MidSlabPosition for slab in slabs]).sum(axis=1)
    sizes, centre = np.array([s.SlabThickness for s in slabs]), np.linalg.solve(normals, heights)
    # Vendors list the slabs in their own order; the image plane gives the usual one.
    if orientation := _frame_value(dataset, "ImageOrientationPatient"):
        overlap = plane_axes(orientation) @ normals.T
        if len(set(order := np.abs(overlap).argmax(axis=1))) == 3:
            normals, sizes = normals[order] * np.sign(overlap[range(3), order, None]), sizes[order]
    return from_lps(normals, sizes, centre)


def _philips_flags(dataset: Dataset, tag: int) -> Iterator[str]:
    """A private value of each frame, wherever the software keeps its frames."""
    for holder in _element(dataset, _PER_FRAME) or (), [dataset]:
        items = [item for owner in holder for item in _element(owner, _PHILIPS_FRAMES) or ()]
        if any(tag in item for item in items):
            yield from (str(_element(item, tag) or 0).strip() for item in items)
            return


def _conditions(
    dataset: Dataset, fid: Array, frames: Array
) -> tuple[Array, tuple[str, ...], Array | None]:
    """The repeats of each slice, sorted into transients, edit conditions and water."""
    if len(frames) == 1:
        return fid, ("dyn",), None
    flags = np.array([*_philips_flags(dataset, _PHILIPS_IS_WATER)])
    is_water = np.zeros(len(frames), bool)
    if len(flags) > frames.max():
        is_water = flags[frames] != "0"
    elif dataset.get("WaterReferencedPhaseCorrection") == "YES" and len(frames) == 2:
        is_water[1] = True
    if is_water.all():
        is_water[:] = False
    fid, water, frames = fid[:, :, :, ~is_water], fid[:, :, :, is_water], frames[~is_water]
    if _element(dataset, _PHILIPS_IS_EDITED) == "Y":
        conditions = np.array([*_philips_flags(dataset, _PHILIPS_CONDITION)])[frames]
        parts = [fid[:, :, :, conditions == name] for name in np.unique(conditions)]
        return np.stack(parts, axis=4), ("dyn", "edit"), water[..., None, :]
    echoes = {_frame_value(dataset, "EffectiveEchoTime", frame) for frame in frames}
    if len(echoes) > 1:
        raise InputError("its frames have several echo times; export one series for each")
    return fid, (repeats_dim(dataset.get("PulseSequenceName")),), water


# The private objects of Siemens and Philips


def _siemens(dataset: Dataset, stated: Stated) -> Spectra:
    """The object of syngo VA to VE, which keeps its values in a private CSA header."""
    from nibabel.nicom import csareader

    signal = _signal_bytes(dataset, _SIEMENS_SIGNAL)
    block = dataset.private_block(0x0029, "SIEMENS CSA HEADER")
    tags = csareader.read(block[0x10].value)["tags"]
    csa = {name: tag["items"] for name, tag in tags.items() if tag["items"]}

    def one(name: str, default: Any = None) -> Any:
        return csa.get(name, [default])[0]

    shape = [int(one(name, 1)) for name in ("NumberOfFrames", "Rows", "Columns")]
    # syngo 2002B gives no count of points. DICOM's own length tells whether they are all there.
    length = getattr(dataset.get_item(_SIEMENS_SIGNAL), "length", len(signal))
    points = int(one("DataPointColumns") or length // 8 // max(prod(shape), 1))
    fid = _shaped(signal, *shape, points).transpose(2, 1, 0, 3)
    affine = box = None
    if {"ImageOrientationPatient", "ImagePositionPatient", "PixelSpacing"} <= csa.keys():
        spacing = [*csa["PixelSpacing"][1::-1], one("SliceThickness", 0)]
        corner = csa["ImagePositionPatient"]
        affine = siemens_grid(csa["ImageOrientationPatient"], spacing, corner, shape[0])
    if {"VoiPosition", "VoiReadoutFoV", "ImageOrientationPatient"} <= csa.keys():
        size = [one(f"Voi{name}", 0) for name in ("ReadoutFoV", "PhaseFoV", "Thickness")]
        box = from_lps(plane_axes(csa["ImageOrientationPatient"]), size, csa["VoiPosition"])
        if prod(shape) == 1:
            affine = box
        elif "VoiOrientation" in csa:
            turn = one("VoiInPlaneRotation", 0)
            box = siemens_box(csa["VoiOrientation"], turn, size, csa["VoiPosition"])
    return build_spectra(
        np.conjugate(fid[..., None, :], order="C"),
        stated,
        mhz=one("ImagingFrequency"),
        dwell=one("RealDwellTime", 0) * 1e-9,
        echo_time=_seconds(one("EchoTime")),
        nucleus=one("ImagedNucleus"),
        dims=("dyn",),
        affine=affine,
        excited=box,
        header=_header_values(dataset, one("RepetitionTime"), one("SequenceName"))
        | {"mixing_time": _seconds(one("MixingTime"))},
    )


def _philips(dataset: Dataset, stated: Stated) -> Spectra:
    """Philips' classic object: one transient of one voxel, described in private tags."""
    signal = _signal_bytes(dataset, _PHILIPS_SIGNAL)
    details: Any = next(iter(_element(dataset, _PHILIPS_FRAMES) or ()), {})
    steps = ("PhaseRows", "PhaseColumns", "OutOfPlanePhaseSteps")
    if any((details.get(f"SpectroscopyAcquisition{name}") or 1) > 1 for name in steps):
        raise InputError("a grid in Philips' classic DICOM; export enhanced DICOM or SDAT and SPAR")
    length = getattr(dataset.get_item(_PHILIPS_SIGNAL), "length", len(signal))
    affine = None
    for volume in (_element(dataset, 0x20051085) or ())[:1]:
        # Angulation, size and off-centre each take three tags, in the order ap, fh, lr.
        firsts = (0x20051054, 0x20051057, 0x2005105A)
        affine = philips_box(*([float(volume[tag + k].value) for k in (2, 0, 1)] for tag in firsts))
    width = _element(dataset, 0x20051357) or details.get("SpectralWidth")
    return build_spectra(
        _shaped(signal, 1, length // 8).copy(),
        stated,
        mhz=float(dataset.get("TransmitterFrequency") or _element(dataset, 0x20011083) or 0),
        dwell=1 / float(width) if width else None,
        echo_time=_seconds(_element(dataset, 0x20051310) or dataset.get("EchoTime")),
        nucleus=dataset.get("ResonantNucleus") or _element(dataset, 0x20011087),
        dims=("dyn",),
        affine=affine,
        header=_header_values(dataset, dataset.get("RepetitionTime"), None),
    )


# Elements that all three have


def _signal_bytes(dataset: Dataset, tag: int | str) -> bytes:
    if tag not in dataset:
        raise InputError("cut short: the DICOM file ends before its signal")
    raw = dataset.get_item(tag).value
    return raw if isinstance(raw, bytes) else np.asarray(raw or (), "<f4").tobytes()


def _shaped(signal: bytes, *shape: int) -> Array:
    """The signal as a read-only complex array, once its length is checked."""
    check_points(*shape)
    check_length(len(signal), 8 * prod(shape))
    return np.frombuffer(signal, "<c8").reshape(shape)


def _seconds(milliseconds: Any) -> float | None:
    return None if milliseconds in (None, "") else float(milliseconds) / 1000


def _header_values(dataset: Dataset, repetition_ms: Any, sequence: Any) -> dict[str, Any]:
    typed = localisation(dataset.get("ProtocolName"), dataset.get("SeriesDescription"))
    technique = localisation(dataset.get("VolumeLocalizationTechnique"))
    if (technique, typed) == ("press", "slaser"):  # DICOM has no term for semi-LASER.
        technique = typed
    return {
        "sequence": localisation(sequence, technique, typed),
        "Manufacturer": dataset.get("Manufacturer"),
        "ManufacturersModelName": dataset.get("ManufacturerModelName"),
        "repetition_time": _seconds(repetition_ms),
        "SequenceName": sequence,
    }


def _element(dataset: Dataset, tag: int | str) -> Any:
    return dataset[tag].value if tag in dataset else None
