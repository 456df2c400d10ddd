"""The three DICOM objects that hold spectra: the standard's, Siemens' own and Philips' own."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_mrs.data import WATER_PPM, Array, Spectra
from napari_mrs.errors import InputError

from ..stated import Stated
from .dicom_values import (
    as_sequence,
    items_of,
    number,
    private_float,
    private_value,
    tag_of,
    text_of,
    vector,
)
from .files import Fields, reciprocal
from .positions import (
    SAME_MM,
    Source,
    along_plane,
    check_same_box,
    from_lps,
    middle,
    philips_box,
    plane_axes,
    slab_box,
)
from .scan import build_spectra, causal, check_length, check_points, nucleus_name, unpadded
from .sequence import localisation
from .siemens import PROTOCOL_VOI, Plane, Protocol, Voi, voxel

if TYPE_CHECKING:
    from pydicom import Dataset

# The functional group in which an enhanced object keeps each value.
_GROUPS = {
    "EffectiveEchoTime": "MREchoSequence",
    "RepetitionTime": "MRTimingAndRelatedParametersSequence",
    "SpectroscopyAcquisitionDataColumns": "MRSpectroscopyFOVGeometrySequence",
    "SpectroscopyAcquisitionOutOfPlanePhaseSteps": "MRSpectroscopyFOVGeometrySequence",
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "PixelSpacing": "PixelMeasuresSequence",
    "SliceThickness": "PixelMeasuresSequence",
}
_PER_FRAME, _SHARED = "PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"
_SLABS = Source("MidSlabPosition", "SlabThickness", "SlabOrientation")
_PLANE = Source("ImagePositionPatient", "PixelSpacing", "ImageOrientationPatient")
_VOI = Source("VoiPosition", "VoiReadoutFoV with VoiPhaseFoV and VoiThickness", "VoiOrientation")
_PHILIPS_BOX = Source.named("Philips' volume (2005,1085)")
_SIEMENS_SIGNAL = 0x7FE11010
_PHILIPS_SIGNAL = 0x20051270
_PHILIPS_VOLUMES = 0x20051085
_PHILIPS_FRAMES = 0x2005140F
_PHILIPS_IS_WATER = 0x20051304
_PHILIPS_IS_EDITED = 0x20051597
_PHILIPS_CONDITION = 0x20051598


def standard(dataset: Dataset, protocol: Protocol, stated: Stated) -> Spectra:
    """MR Spectroscopy Storage, as Siemens XA, Philips and others write it."""
    raw = _signal_bytes(dataset, "SpectroscopyData")
    if int(dataset.get("DataPointRows") or 1) > 1:
        raise InputError("holds two spectral dimensions; convert it to NIfTI-MRS")
    if dataset.get("DataRepresentation", "COMPLEX") != "COMPLEX":
        raise InputError("holds no complex signal; export the original series")
    frames, rows, columns = (
        int(dataset.get(k) or 1) for k in ("NumberOfFrames", "Rows", "Columns")
    )
    points = dataset.get("DataPointColumns")
    points = points or _frame_number(dataset, "SpectroscopyAcquisitionDataColumns") or 0
    signal = _shaped(raw, frames, rows, columns, int(points))
    if dataset.get("SignalDomainColumns") == "FREQUENCY":  # from high frequencies to low
        signal = np.fft.ifft(np.fft.ifftshift(causal(signal[..., ::-1]), axes=-1))
    slices, grid = _slices(dataset, frames, single=rows * columns == 1)
    fid, dims, water = _conditions(dataset, signal[slices].transpose(3, 2, 0, 1, 4), slices[0])
    affine, box = _placed(dataset, protocol, grid, is_grid := prod(fid.shape[:3]) > 1)
    nucleus = nucleus_name(dataset.get("ResonantNucleus"))
    centre = number(dataset, "ChemicalShiftReference")
    # Vendors give different nominal shifts for water. All count as 4.65 ppm, so that one scan
    # reads the same from every format.
    is_nominal = not centre or (nucleus == "1H" and abs(centre - WATER_PPM) < 0.15)
    echo_times = {
        "EffectiveEchoTime": _frame_number(dataset, "EffectiveEchoTime", 1e-3),
        "EchoTime": number(dataset, "EchoTime", 1e-3),
    }
    return build_spectra(
        np.ascontiguousarray(fid),
        stated,
        mhz={key: number(dataset, key) for key in ("TransmitterFrequency", "ImagingFrequency")},
        tesla={"MagneticFieldStrength": number(dataset, "MagneticFieldStrength")},
        dwell=protocol.dwells(
            "SpectralWidth", reciprocal(number(dataset, "SpectralWidth")), is_grid
        ),
        echo_time=protocol.echo_times(echo_times),
        nucleus=dataset.get("ResonantNucleus"),
        centre_ppm=None if is_nominal else centre,
        dims=dims,
        water=water,
        affine=affine,
        excited=box,
        header=_header_values(dataset, protocol, text_of(dataset, "PulseSequenceName"))
        | {"repetition_time": _frame_number(dataset, "RepetitionTime", 1e-3)},
        along={"edit": {"EditCondition": ["OFF", "ON"]}} if fid.shape[4:-1] == (2,) else None,
    )


def _holder(dataset: Dataset, keyword: str, frame: int) -> Dataset:
    """What holds a value: a group of the frame, else one of all frames, else the whole object."""
    own = items_of(dataset, _PER_FRAME)[frame : frame + 1]
    for groups in (*own, *items_of(dataset, _SHARED)):
        for group in items_of(groups, _GROUPS[keyword]):
            if tag_of(keyword) in group:
                return group
    return dataset


def _frame_number(dataset: Dataset, keyword: str, scale: float = 1, frame: int = 0) -> float | None:
    return number(_holder(dataset, keyword, frame), keyword, scale)


def _frame_vector(dataset: Dataset, keyword: str, size: int, frame: int = 0) -> Array | None:
    return vector(_holder(dataset, keyword, frame), keyword, size)


def _slices(dataset: Dataset, frames: int, single: bool) -> tuple[Array, Array | None]:
    """The frames as (slice, repeat), in order along the normal, and the affine of their grid."""
    repeats = np.arange(frames)[None]
    orientation = _frame_vector(dataset, "ImageOrientationPatient", 6)
    spacing = _frame_vector(dataset, "PixelSpacing", 2)
    found = (_frame_vector(dataset, "ImagePositionPatient", 3, frame) for frame in range(frames))
    positions = np.array([position for position in found if position is not None])
    if orientation is None or spacing is None or len(positions) < frames:
        return (repeats if single else repeats.T), None  # A grid's frames may well be slices.
    axes, depth = plane_axes(orientation), _frame_number(dataset, "SliceThickness") or 0
    partitions = _frame_number(dataset, "SpectroscopyAcquisitionOutOfPlanePhaseSteps") or 1
    heights = positions @ axes[2]
    levels, counts = np.unique((heights - heights.min()).round(1), return_counts=True)
    if len(levels) > 1 and not (single and levels[-1] < (depth or np.inf) / 2):
        if np.ptp(np.diff(levels)) > 0.25 or np.ptp(counts):
            raise InputError("its slices are unevenly spaced or repeated, so one is missing")
        repeats = np.argsort(heights.round(1), kind="stable").reshape(len(levels), -1)
        depth = np.ptp(heights) / (len(levels) - 1)
    elif frames > 1 and not single and partitions > 1:
        return repeats.T, None  # They are slices, but share one position.
    return repeats, from_lps(axes, [*spacing[::-1], depth], positions[repeats[0, 0]])


def _placed(
    dataset: Dataset, protocol: Protocol, grid: Array | None, is_grid: bool
) -> tuple[Array | None, Array | None]:
    """The affine and the excited box, which a vendor's private elements give a second time."""
    box, private = _slab_box(dataset), _philips_box(dataset)
    orientation = _frame_vector(dataset, "ImageOrientationPatient", 6)
    if box is not None:
        protocol.check(_SLABS, box, orientation, is_grid, any_order=True)
        if private is not None:
            check_same_box({_SLABS: box, _PHILIPS_BOX: private}, any_order=True)
    elif (box := private) is None:
        box = protocol.box(orientation, is_grid)
    if box is None:
        return grid, None
    box = along_plane(box, orientation)
    # Philips' pixel spacing is not the size of a single voxel, and so only Siemens' is checked.
    if not is_grid and "siemens" in text_of(dataset, "Manufacturer").lower():
        plane = _plane(dataset, orientation)
        return voxel(plane, _SLABS, box, at_corner=False, any_order=True), None
    return grid if is_grid else box, box


def _plane(dataset: Dataset, orientation: Array | None) -> Plane | None:
    spacing, depth = (
        _frame_vector(dataset, "PixelSpacing", 2),
        _frame_number(dataset, "SliceThickness"),
    )
    size = np.append(spacing[::-1], depth) if spacing is not None and depth else None
    return Plane.of(_PLANE, orientation, size, _frame_vector(dataset, "ImagePositionPatient", 3))


def _slab_box(dataset: Dataset) -> Array | None:
    slabs = []
    for slab in items_of(dataset, "VolumeLocalizationSequence"):
        normal, position = (vector(slab, key, 3) for key in ("SlabOrientation", "MidSlabPosition"))
        if normal is not None and position is not None and (size := number(slab, "SlabThickness")):
            slabs.append((normal, position, size))
    return slab_box(slabs)


def _philips_box(dataset: Dataset) -> Array | None:
    for volume in items_of(dataset, _PHILIPS_VOLUMES)[:1]:
        # Angulation, size and off-centre each take three tags, in the order ap, fh, lr.
        values = [
            [private_float(volume, first + k) for k in (2, 0, 1)]
            for first in (0x20051054, 0x20051057, 0x2005105A)
        ]
        return philips_box(*np.array(values, float))
    return None


def _philips_flags(dataset: Dataset, tag: int) -> Array:
    """A private value of each frame, wherever the software keeps its frames."""
    for holder in items_of(dataset, _PER_FRAME), [dataset]:
        items = [item for owner in holder for item in items_of(owner, _PHILIPS_FRAMES)]
        if any(tag in item for item in items):
            return np.array([text_of(item, tag) or "0" for item in items])
    return np.array([], str)


def _conditions(
    dataset: Dataset, fid: Array, frames: Array
) -> tuple[Array, tuple[str, ...], Array | None]:
    """The repeats of each slice, sorted into transients, edit conditions and water."""
    if len(frames) == 1:
        return fid, ("dyn",), None
    flags = _philips_flags(dataset, _PHILIPS_IS_WATER)
    is_water = np.zeros(len(frames), bool)
    if len(flags) > frames.max():
        is_water = flags[frames] != "0"
    elif dataset.get("WaterReferencedPhaseCorrection") == "YES" and len(frames) == 2:
        is_water[1] = True
    if is_water.all():
        is_water[:] = False
    fid, water, frames = fid[:, :, :, ~is_water], fid[:, :, :, is_water], frames[~is_water]
    flags = _philips_flags(dataset, _PHILIPS_CONDITION)
    if text_of(dataset, _PHILIPS_IS_EDITED) == "Y" and len(flags) > frames.max():
        parts = [np.flatnonzero(flags[frames] == name) for name in np.unique(flags[frames])]
        if len(parts) > 1:  # A run that was stopped early has more of one.
            order = np.array([*zip(*parts, strict=False)])
            return fid[:, :, :, order], ("dyn", "edit"), water[..., None, :]
    echoes = {_frame_number(dataset, "EffectiveEchoTime", frame=frame) for frame in frames}
    if len(echoes) > 1:
        raise InputError("its frames have several echo times; export one series for each")
    return fid, ("dyn",), water


def siemens(dataset: Dataset, protocol: Protocol, stated: Stated) -> Spectra:
    """The object of syngo VA to VE, which keeps its values in a private CSA header."""
    signal, csa = _signal_bytes(dataset, _SIEMENS_SIGNAL), _csa(dataset)
    _check_time_domain(csa.text("SignalDomainColumns"))
    shape = [csa.count(name, 1) for name in ("NumberOfFrames", "Rows", "Columns")]
    # syngo 2002B gives no count of points. DICOM's own length tells whether they are all there.
    length = getattr(dataset.get_item(_SIEMENS_SIGNAL), "length", len(signal))
    points = int(csa.number("DataPointColumns") or length // 8 // prod(shape))
    fid = _shaped(signal, *shape, points).transpose(2, 1, 0, 3)
    affine, box = _siemens_position(csa, protocol, shape)
    return build_spectra(
        np.conjugate(fid[..., None, :], order="C"),
        stated,
        mhz=csa.each("ImagingFrequency"),
        tesla=csa.each("MagneticFieldStrength"),
        dwell=protocol.dwells(
            "RealDwellTime", csa.optional("RealDwellTime", 1e-9), prod(shape) > 1
        ),
        echo_time=protocol.echo_times(csa.each("EchoTime", scale=1e-3)),
        nucleus=csa.text("ImagedNucleus"),
        dims=("dyn",),
        affine=affine,
        excited=box,
        header=_header_values(dataset, protocol, csa.text("SequenceName"))
        | {
            "repetition_time": csa.optional("RepetitionTime", 1e-3),
            "mixing_time": csa.optional("MixingTime", 1e-3),
        },
    )


def _csa(dataset: Dataset) -> Fields:
    """Its values as ``Name`` or ``Name[index]``."""
    from nibabel.nicom import csareader

    if not (raw := private_value(dataset, 0x0029, "SIEMENS CSA HEADER", 0x10)):
        raise InputError(
            "its private CSA header is missing, as after anonymisation; "
            "export it with private elements kept, or as RDA"
        )
    tags = csareader.read(raw)["tags"]

    def find(key: str) -> str | None:
        name, _, index = key.rstrip("]").partition("[")
        values = tags.get(name, {}).get("items", ())[int(index or 0) :]
        return str(values[0]) if values and not isinstance(values[0], bytes) else None

    return Fields(find)


def _siemens_position(
    csa: Fields, protocol: Protocol, shape: Sequence[int]
) -> tuple[Array | None, Array | None]:
    orientation = csa.vector("ImageOrientationPatient[{}]", range(6))
    spacing = csa.vector("{}", ("PixelSpacing[1]", "PixelSpacing[0]", "SliceThickness"))
    position = csa.vector("ImagePositionPatient[{}]")
    voi = Voi(
        csa.vector("VoiPosition[{}]"),
        csa.vector("Voi{}", ("ReadoutFoV", "PhaseFoV", "Thickness")),
        csa.vector("VoiOrientation[{}]"),
        csa.optional("VoiInPlaneRotation"),
    )
    plane, is_grid = Plane.of(_PLANE, orientation, spacing, position), prod(shape) > 1
    source, box = _VOI, voi.box(orientation, is_grid)
    if box is None:
        source, box = PROTOCOL_VOI, protocol.box(orientation, is_grid)
    else:
        protocol.check(source, box, orientation, is_grid)
    affine = plane.affine(shape[0]) if plane else None
    if is_grid:
        return affine, box
    if affine is not None and box is not None:
        moved = middle(box) + protocol.table_ras  # where only the plane counts the table's move
        box[:3, 3] = moved if np.linalg.norm(moved - middle(affine)) < SAME_MM else middle(box)
    return voxel(plane, source, box, at_corner=True), None


def siemens_protocol(dataset: Dataset) -> Protocol:
    """It is in the CSA header of the series, or from XA on in a sequence that all frames share."""
    raw = private_value(dataset, 0x0029, "SIEMENS CSA HEADER", 0x20)
    for shared in items_of(dataset, _SHARED):
        for series in as_sequence(private_value(shared, 0x0021, "SIEMENS MR SDS 01", 0xFE)):
            raw = private_value(series, 0x0021, "SIEMENS MR SDS 01", 0x19)
    return Protocol.within(raw if isinstance(raw, bytes) else b"")


def philips(dataset: Dataset, protocol: Protocol, stated: Stated) -> Spectra:
    """Philips' classic object: one transient of one voxel, described in private tags."""
    signal = _signal_bytes(dataset, _PHILIPS_SIGNAL)
    details: Any = next(iter(items_of(dataset, _PHILIPS_FRAMES)), {})
    _check_time_domain(signal_domain(dataset))
    steps = ("PhaseRows", "PhaseColumns", "OutOfPlanePhaseSteps")
    if any((details.get(f"SpectroscopyAcquisition{name}") or 1) > 1 for name in steps):
        raise InputError("a grid in Philips' classic DICOM; export enhanced DICOM or SDAT and SPAR")
    length = getattr(dataset.get_item(_PHILIPS_SIGNAL), "length", len(signal))
    check_length(len(signal), length)
    echo_ms = {
        "(2005,1310)": private_float(dataset, 0x20051310),
        "EchoTime": number(dataset, "EchoTime"),
    }
    return build_spectra(
        _shaped(signal, 1, length // 8).copy(),
        stated,
        mhz={
            "TransmitterFrequency": number(dataset, "TransmitterFrequency"),
            "(2001,1083)": number(dataset, 0x20011083),
        },
        tesla={"MagneticFieldStrength": number(dataset, "MagneticFieldStrength")},
        dwell={
            "(2005,1357)": reciprocal(private_float(dataset, 0x20051357)),
            "SpectralWidth": reciprocal(number(details, "SpectralWidth")),
        },
        echo_time={source: time and time / 1000 for source, time in echo_ms.items()},
        nucleus=dataset.get("ResonantNucleus") or text_of(dataset, 0x20011087),
        dims=("dyn",),
        affine=_philips_box(dataset),
        header=_header_values(dataset, protocol, "")
        | {"repetition_time": number(dataset, "RepetitionTime", 1e-3)},
    )


# Elements that all three have


def sequence_names(dataset: Dataset, protocol: Protocol) -> list[str]:
    """The sequence's file, then the names that the operator typed."""
    typed = (text_of(dataset, keyword) for keyword in ("ProtocolName", "SeriesDescription"))
    return [protocol.sequence_file, *typed]


def signal_domain(dataset: Dataset) -> str:
    """TIME or FREQUENCY, if it is stated. Philips' classic object has it among its details."""
    holders = dataset, *items_of(dataset, _PHILIPS_FRAMES)[:1]
    return next(filter(None, (text_of(holder, "SignalDomainColumns") for holder in holders)), "")


def _check_time_domain(domain: str) -> None:
    if domain == "FREQUENCY":
        raise InputError("holds the scanner's processed spectrum; export the time domain")


def _header_values(dataset: Dataset, protocol: Protocol, sequence: str) -> dict[str, Any]:
    file, *names = sequence_names(dataset, protocol)
    typed = localisation(*names)
    technique = localisation(text_of(dataset, "VolumeLocalizationTechnique"))
    if (technique, typed) == ("press", "slaser"):  # DICOM has no term for semi-LASER.
        technique = typed
    return {
        "sequence": localisation(file, sequence, technique, typed),
        "Manufacturer": dataset.get("Manufacturer"),
        "ManufacturersModelName": dataset.get("ManufacturerModelName"),
        "SequenceName": sequence or None,
    }


def _signal_bytes(dataset: Dataset, tag: int | str) -> bytes:
    if tag not in dataset:
        raise InputError("cut short: the DICOM file ends before its signal")
    raw = dataset.get_item(tag).value
    return raw if isinstance(raw, bytes) else np.asarray(raw or (), "<f4").tobytes()


def _shaped(signal: bytes, *shape: int) -> Array:
    """The signal as a read-only complex array, once its length is checked."""
    check_points(*shape)
    return unpadded(np.frombuffer(signal, np.uint8), 8 * prod(shape)).view("<c8").reshape(shape)
