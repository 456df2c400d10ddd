"""From a file's signal and header values to `Spectra`: its values, checks and position."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_mrs.data import WATER_PPM, Array, Spectra
from napari_mrs.errors import InputError

from ..limits import MAX_POINTS, check_size
from ..nifti import is_unlocalised
from ..stated import Stated, unstated

# The only header values that are kept. An operator types none of them. Those that the analysis
# reads have our own names, and the others those of NIfTI-MRS.
HEADER_KEYS: Mapping[str, Any] = {
    "sequence": str,  # as `localisation` gives it
    "repetition_time": int | float,  # s
    "mixing_time": int | float,  # s
    "InversionTime": int | float,
    "ExcitationFlipAngle": int | float,
    "TxOffset": int | float,
    "WaterSuppressed": bool,
    "Manufacturer": str,
    "ManufacturersModelName": str,
    "SequenceName": str,
}
STANDARD_NAMES = {"repetition_time": "RepetitionTime", "mixing_time": "MixingTime"}
_LONGEST_SECONDS = {"repetition_time": 100, "mixing_time": 5}  # Longer ones are in ms.
_SPAN = 64  # points
_SHORTEST_FID = 256


def build_spectra(
    fid: Array,
    stated: Stated,
    *,
    mhz: float | None = None,
    dwell: float | None = None,
    echo_time: float | None = None,
    nucleus: object = None,
    centre_ppm: float | None = None,
    dims: Sequence[str] = (),
    water: Array | None = None,
    header: Mapping[str, Any] | None = None,
    along: Mapping[str, Mapping[str, list[Any]]] | None = None,
    excited: Array | None = None,
    **fields: Any,
) -> Spectra:
    """Spectra from what a file gives and the user states.

    `water` has the axes of `fid`. `along` holds, by dimension, the values that change along it.
    """
    check_points(*fid.shape)
    mhz, dwell = stated.settle("mhz", mhz), stated.settle("dwell", dwell)
    if missing := [name for name, value in (("mhz", mhz), ("dwell", dwell)) if value is None]:
        raise unstated(missing)
    nucleus = nucleus_name(nucleus)
    if centre_ppm is not None and not np.isfinite(centre_ppm):
        raise InputError("the header gives no finite ppm for the centre of the spectrum")
    echoes = {echo for values in (along or {}).values() for echo in values.get("EchoTime", ())}
    # An echo time that varies is settled once the user has selected one.
    echo_time = (
        None if len(echoes) > 1 else stated.settle("echo_time", next(iter(echoes), echo_time))
    )
    is_single = prod(fid.shape[: -1 - len(dims)]) == 1
    scan = Spectra(
        fid,
        mhz=mhz,
        dwell=dwell,
        echo_time=echo_time,
        nucleus=nucleus,
        centre_ppm=default_centre_ppm(nucleus) if centre_ppm is None else centre_ppm,
        dims=tuple(dims),
        header=kept_header(header or {}) | ({"along": along} if along else {}),
        excited=None if is_single else excited,  # A single voxel is itself the excited box.
        **fields,
    )
    if water is not None and water.any():
        scan = replace(scan, water=water_reference(scan, water))
    return scan


def kept_header(header: Mapping[str, Any]) -> dict[str, Any]:
    """The values in `HEADER_KEYS`, and so nothing that identifies the patient."""
    kept = {
        key: header[key] for key, kind in HEADER_KEYS.items() if isinstance(header.get(key), kind)
    }
    for key, longest in _LONGEST_SECONDS.items():
        if not 0 < kept.get(key, 0) < longest:
            kept.pop(key, None)
    if kept.get("sequence", "steam") != "steam":  # Protocols keep a mixing time that is not used.
        kept.pop("mixing_time", None)
    return kept


def with_our_names(header: Mapping[str, Any]) -> dict[str, Any]:
    ours = {standard: name for name, standard in STANDARD_NAMES.items()}
    return {ours.get(key, key): value for key, value in header.items()}


def water_reference(scan: Spectra, fid: Array) -> Spectra:
    return replace(scan, fid=fid, water=None, header={}, name="water")


def nucleus_name(text: object) -> str:
    """``1H`` from ``1H``, ``^1H``, ``H1`` and the like."""
    name = str(text or "1H").strip(' "<>^').upper()
    if match := re.fullmatch(r"(\d{1,3})([A-Z]{1,2})|([A-Z]{1,2})(\d{1,3})", name):
        return (match[1] or match[4]) + (match[2] or match[3])
    raise InputError("the header's nucleus is not a name such as 1H or 31P")


def default_centre_ppm(nucleus: str) -> float:
    return WATER_PPM if nucleus in ("1H", "2H") else 0.0


def causal(spectrum: Array, ppm: Array | None = None) -> Array:
    """A complex spectrum with the sign of imaginary part that makes its FID decay, not grow.

    Programs differ in that sign, and no header states it.
    """
    if np.isrealobj(spectrum):
        return spectrum
    rising = spectrum if ppm is None or ppm[0] < ppm[-1] else spectrum[..., ::-1]
    power = np.abs(np.fft.ifft(rising)) ** 2
    span = power.shape[-1] // 4
    grows = power[..., -span:].sum() > power[..., 1 : 1 + span].sum()
    return spectrum.conj() if grows else spectrum


# Checks


def check_points(*shape: int) -> None:
    """Refuse spectra of a shape (..., points) that a header announces, before decoding any."""
    if shape[-1] > MAX_POINTS:
        raise InputError(f"the header gives {shape[-1]} points; the limit is {MAX_POINTS}")
    check_size(shape, np.dtype(np.complex64).itemsize)


def check_length(found: int, expected: int, what: str = "bytes of signal") -> None:
    if found != expected:
        fault = "cut short" if found < expected else "longer than its header says"
        raise InputError(f"{fault}: expected {expected} {what}, found {found}")


def check_one_whole_fid(fid: Array) -> None:
    """Refuse a signal that is not a FID, is several FIDs in a row, or stops before it has decayed.

    This stands in for `check_length` where a text file does not state its length.
    """
    size = np.abs(fid)
    if len(fid) < _SPAN:
        raise InputError(f"cut short: the signal stops after {len(fid)} points")
    spans = size[: len(fid) // _SPAN * _SPAN].reshape(-1, _SPAN)
    every = _SHORTEST_FID // _SPAN
    onsets = np.sort(spans[every::every, : _SPAN // 4])[:, _SPAN // 8]
    if (restarts := onsets > 2 * spans[every - 1 : -1 : every].max(axis=1)).any():
        raise InputError(
            f"the signal starts anew after {_SHORTEST_FID * (restarts.argmax() + 1)} points; "
            "save one FID a file, or a grid as NIfTI-MRS"
        )
    heights = spans.mean(axis=1)
    if heights.max() > 3 * heights[: max(len(heights) // 4, 2)].max():
        raise InputError(
            "the signal does not decay as a FID does; if it is a spectrum, add a ppm column"
        )
    # An odd length alone proves nothing, since programs trim FIDs.
    if len(fid) % _SPAN and len(fid) % 100 and _has_signal_at_end(fid):
        raise InputError(
            f"cut short: the signal stops after {len(fid)} points, before it has died away; "
            f"if it is whole, trim it to {len(fid) // _SPAN * _SPAN}"
        )


def _has_signal_at_end(fid: Array) -> bool:
    """Whether a line stands clear of the noise at the end, at over 5 % of the tallest at first."""
    span = min(len(fid) // 2, 2 * _SPAN)
    first, last = np.abs(np.fft.fft([fid[:span], fid[-span:]]))[:, 1:]  # without any offset
    return bool(last.max() > max(0.05 * first.max(), 5 * np.median(last)))


# Positions, as affines to RAS mm


def from_lps(directions: ArrayLike, spacing: ArrayLike, first_centre: ArrayLike) -> Array | None:
    """The affine for three axis directions (rows) in DICOM's LPS; None if they span no box."""
    affine = np.eye(4)
    affine[:3, :3] = np.transpose(directions) * np.asarray(spacing, float)
    affine[:3, 3] = first_centre
    affine[:2] *= -1
    return localised(affine)


def localised(affine: Array) -> Array | None:
    """None for the placeholders that headers hold in place of a position."""
    is_box = np.abs(affine).max() < 1e6 and abs(np.linalg.det(affine[:3, :3])) > 1e-9
    return affine if is_box and not is_unlocalised(affine) else None


def plane_axes(orientation: ArrayLike) -> Array:
    """The directions along a row, down a column and through the plane, from the first two."""
    (a, b, c), (x, y, z) = np.asarray(orientation, float).reshape(2, 3).tolist()
    return np.array([(a, b, c), (x, y, z), (b * z - c * y, c * x - a * z, a * y - b * x)])


def siemens_grid(
    orientation: ArrayLike, spacing: ArrayLike, corner: ArrayLike, slices: int
) -> Array | None:
    """Siemens gives the outer corner of the first slice, not the centre of its first voxel."""
    axes, spacing = plane_axes(orientation), np.asarray(spacing, float)
    # Slices run along the scanner's normal, whose largest component is positive.
    if slices > 1 and axes[2, np.abs(axes[2]).argmax()] < 0:
        axes[2] *= -1
    return from_lps(axes, spacing, corner + spacing[:2] / 2 @ axes[:2])


def siemens_box(normal: ArrayLike, turn: float, size: ArrayLike, centre: ArrayLike) -> Array | None:
    """The excited box from its normal, in-plane rotation in radians and read, phase, slice size."""
    from spec2nii.GSL.gslfunctions import calc_prs

    normal = np.asarray(normal, float)
    if not normal.any():
        return None
    phase, readout = calc_prs(normal, turn, False)
    return from_lps([readout, phase, normal], size, centre)


def philips_box(angles_deg: ArrayLike, size: ArrayLike, centre: ArrayLike) -> Array | None:
    """A box from Philips' angulation, size and off-centre, each given as (lr, ap, cc)."""
    from scipy.spatial.transform import Rotation

    return from_lps(
        Rotation.from_euler("XYZ", angles_deg, degrees=True).as_matrix().T, size, centre
    )
