"""DICOM's MR Spectroscopy Storage, as Siemens XA, Philips and others write it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.tag import Tag

from napari_mrs.data import WATER_PPM, Array, Spectra
from napari_mrs.errors import InputError

from ..stated import Stated
from .acquisition import acquired, causal, nucleus_named
from .dicom_values import (
    PHILIPS_FRAMES,
    acquisition_header,
    element_value,
    seconds,
    shaped,
    signal_bytes,
)
from .editing import repeats_dim
from .placement import from_lps, plane_axes

_PER_FRAME, _SHARED = Tag("PerFrameFunctionalGroupsSequence"), Tag("SharedFunctionalGroupsSequence")
_PHILIPS_IS_WATER = 0x20051304
_PHILIPS_IS_EDITED = 0x20051597
_PHILIPS_CONDITION = 0x20051598


def standard(dataset: Dataset, stated: Stated) -> Spectra:
    raw = signal_bytes(dataset, "SpectroscopyData")
    if int(dataset.get("DataPointRows") or 1) > 1:
        raise InputError("holds two spectral dimensions; convert it to NIfTI-MRS")
    if dataset.get("DataRepresentation", "COMPLEX") != "COMPLEX":
        raise InputError("holds no complex signal; export the original series")
    frames, rows, columns = (
        int(dataset.get(k) or 1) for k in ("NumberOfFrames", "Rows", "Columns")
    )
    points = dataset.get("DataPointColumns") or _value(
        dataset, "SpectroscopyAcquisitionDataColumns"
    )
    signal = shaped(raw, frames, rows, columns, int(points))
    if dataset.get("SignalDomainColumns") == "FREQUENCY":  # from high frequencies to low
        signal = np.fft.ifft(np.fft.ifftshift(causal(signal[..., ::-1]), axes=-1))
    affine = box = _slab_box(dataset)
    slices = np.zeros((1, 1), int)
    if box is None or signal.size > signal.shape[-1]:
        slices, grid = _slices(dataset, frames, single=rows * columns == 1)
        affine = box if rows * columns * len(slices) == 1 and box is not None else grid
    fid = signal[slices].transpose(3, 2, 0, 1, 4)
    fid, dims, water = _conditions(dataset, fid, slices[0])
    nucleus = nucleus_named(dataset.get("ResonantNucleus"))
    centre = dataset.get("ChemicalShiftReference")
    # Each vendor has its own nominal shift of water, or none, and one scan must read the same
    # from every format.
    is_nominal = not centre or (nucleus == "1H" and abs(centre - WATER_PPM) < 0.15)
    width = dataset.get("SpectralWidth")
    return acquired(
        np.ascontiguousarray(fid),
        stated,
        mhz=dataset.get("TransmitterFrequency"),
        dwell=1 / width if width else None,
        echo_time=seconds(_value(dataset, "EffectiveEchoTime") or dataset.get("EchoTime")),
        nucleus=nucleus,
        centre_ppm=None if is_nominal else centre,
        dims=dims,
        water=water,
        affine=affine,
        excited=box,
        header=acquisition_header(
            dataset, _value(dataset, "RepetitionTime"), dataset.get("PulseSequenceName")
        ),
    )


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


def _value(dataset: Dataset, keyword: str, frame: int = 0) -> Any:
    """A value of the frame, else of all frames, else of the whole object."""
    tag, holder = Tag(keyword), Tag(_GROUPS[keyword])
    own = (element_value(dataset, _PER_FRAME) or ())[frame : frame + 1]
    for groups in (*own, *(element_value(dataset, _SHARED) or ())):
        for group in element_value(groups, holder) or ():
            if tag in group:
                return group[tag].value
    return element_value(dataset, tag)


def _slices(dataset: Dataset, frames: int, single: bool) -> tuple[Array, Array | None]:
    """The frames as (slice, repeat), in order along the normal, and the affine of their grid."""
    repeats = np.arange(frames)[None]
    orientation, spacing = (_value(dataset, k) for k in ("ImageOrientationPatient", "PixelSpacing"))
    positions = [_value(dataset, "ImagePositionPatient", frame) for frame in range(frames)]
    if not (orientation and spacing and all(positions)):
        return (repeats if single else repeats.T), None  # A grid's frames may well be slices.
    axes, depth = plane_axes(orientation), float(_value(dataset, "SliceThickness") or 0)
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
    if orientation := _value(dataset, "ImageOrientationPatient"):
        overlap = plane_axes(orientation) @ normals.T
        if len(set(order := np.abs(overlap).argmax(axis=1))) == 3:
            normals, sizes = normals[order] * np.sign(overlap[range(3), order, None]), sizes[order]
    return from_lps(normals, sizes, centre)


def _philips_flags(dataset: Dataset, tag: int) -> Iterator[str]:
    """A private value of each frame, wherever the software keeps its frames."""
    for holder in element_value(dataset, _PER_FRAME) or (), [dataset]:
        items = [item for owner in holder for item in element_value(owner, PHILIPS_FRAMES) or ()]
        if any(tag in item for item in items):
            yield from (str(element_value(item, tag) or 0).strip() for item in items)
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
    if element_value(dataset, _PHILIPS_IS_EDITED) == "Y":
        conditions = np.array([*_philips_flags(dataset, _PHILIPS_CONDITION)])[frames]
        parts = [fid[:, :, :, conditions == name] for name in np.unique(conditions)]
        return np.stack(parts, axis=4), ("dyn", "edit"), water[..., None, :]
    echoes = {_value(dataset, "EffectiveEchoTime", frame) for frame in frames}
    if len(echoes) > 1:
        raise InputError("its frames have several echo times; export one series for each")
    return fid, (repeats_dim(dataset.get("PulseSequenceName")),), water
