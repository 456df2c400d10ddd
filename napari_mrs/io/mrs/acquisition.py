"""What every spectral format ends in: a file's signal and values become `Spectra`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from napari_mrs.data import WATER_PPM, Array, Spectra
from napari_mrs.errors import InputError

from ..limits import MAX_POINTS, check_size
from ..stated import Stated, unstated

# All that is taken from a header, by its NIfTI-MRS name. No field that an operator types is here.
HEADER_KEYS: Mapping[str, Any] = {
    "RepetitionTime": int | float,
    "InversionTime": int | float,
    "MixingTime": int | float,
    "ExcitationFlipAngle": int | float,
    "TxOffset": int | float,
    "WaterSuppressed": bool,
    "Manufacturer": str,
    "ManufacturersModelName": str,
    "SequenceName": str,
}


def check_points(*shape: int) -> None:
    """Refuse spectra of a shape (..., points) that a header announces, before decoding any."""
    if shape[-1] > MAX_POINTS:
        raise InputError(f"the header gives {shape[-1]} points; the limit is {MAX_POINTS}")
    check_size(shape, np.dtype(np.complex64).itemsize)


def check_length(found: int, expected: int, what: str = "bytes of signal") -> None:
    if found != expected:
        fault = "cut short" if found < expected else "longer than its header says"
        raise InputError(f"{fault}: expected {expected} {what}, found {found}")


def nucleus_named(text: object) -> str:
    """``1H`` from ``1H``, ``^1H``, ``H1`` and the like."""
    name = str(text or "1H").strip(' "<>^').upper()
    if match := re.fullmatch(r"(\d{1,3})([A-Z]{1,2})|([A-Z]{1,2})(\d{1,3})", name):
        return (match[1] or match[4]) + (match[2] or match[3])
    raise InputError("the header's nucleus is not a name such as 1H or 31P")


def usual_centre(nucleus: str) -> float:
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


def acquired(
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
    nucleus = nucleus_named(nucleus)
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
        centre_ppm=usual_centre(nucleus) if centre_ppm is None else centre_ppm,
        dims=tuple(dims),
        header=allowed(header or {}) | ({"along": along} if along else {}),
        excited=None if is_single else excited,  # A single voxel is its own box, and has no edge.
        **fields,
    )
    if water is not None and water.any():
        scan = replace(scan, water=water_reference(scan, water))
    return scan


def allowed(header: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: header[key] for key, kind in HEADER_KEYS.items() if isinstance(header.get(key), kind)
    }


def water_reference(scan: Spectra, fid: Array) -> Spectra:
    return replace(scan, fid=fid, water=None, header={}, name="water")
