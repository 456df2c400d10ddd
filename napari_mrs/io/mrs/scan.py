"""From a file's signal and header values to `Spectra`: its values and checks."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import prod
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from napari_mrs.data import WATER_PPM, Array, Spectra
from napari_mrs.errors import InputError

from ..limits import MAX_DECODED_BYTES, MAX_POINTS, check_size
from ..stated import Found, Stated, credible, unstated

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
    "EditCondition": str,  # the one that was chosen
}
STANDARD_NAMES = {"repetition_time": "RepetitionTime", "mixing_time": "MixingTime"}
_LONGEST_SECONDS = {"repetition_time": 100, "mixing_time": 5}  # Longer ones are in ms.
_MHZ_PER_TESLA = {"1H": 42.58, "2H": 6.54, "13C": 10.71, "23NA": 11.26, "31P": 17.24}
_NOMINAL_FIELD = 0.1  # by which a stated field may be off: a magnet of 2.89 T is sold as 3 T
_SHORTEST_SLASER_ECHO = 0.012  # s
_SPAN = 64  # points
_SHORTEST_FID = 256


def build_spectra(
    fid: Array,
    stated: Stated,
    *,
    mhz: Found = None,
    dwell: Found = None,
    echo_time: Found = None,
    tesla: Mapping[str, float | None] | None = None,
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
    mhz, nucleus = _with_field(credible("mhz", mhz), tesla or {}, nucleus)
    mhz, dwell = stated.settle("mhz", mhz), stated.settle("dwell", dwell)
    if missing := [name for name, value in (("mhz", mhz), ("dwell", dwell)) if value is None]:
        raise unstated(missing)
    if centre_ppm is not None and not np.isfinite(centre_ppm):
        raise InputError("the header gives no finite ppm for the centre of the spectrum")
    echoes = {echo for values in (along or {}).values() for echo in values.get("EchoTime", ())}
    header = kept_header(header or {})
    if header.get("sequence") == "slaser":  # Some give only the first of its three echoes.
        parts = credible("echo_time", echo_time).items()
        echo_time = {source: time for source, time in parts if time >= _SHORTEST_SLASER_ECHO}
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
        header=header | ({"along": along} if along else {}),
        excited=None if is_single else excited,  # A single voxel is itself the excited box.
        **fields,
    )
    if water is not None and water.any():
        scan = replace(scan, water=water_reference(scan, water))
    return scan


def _with_field(
    mhz: dict[str, float], tesla: Mapping[str, float | None], nucleus: object
) -> tuple[Found, str]:
    """The frequency and nucleus. The field tells a missing nucleus, and can contradict the rest."""
    name = nucleus_name(nucleus)
    for (source, field), frequency in product(tesla.items(), [*mhz.values()][:1]):
        field = field / 10_000 if field and field > 1000 else field  # from gauss
        if field is None or not 0.1 < field < 40:
            continue
        misfits = {key: abs(frequency / field / ratio - 1) for key, ratio in _MHZ_PER_TESLA.items()}
        nearest = min(misfits, key=misfits.__getitem__)
        if not nucleus and misfits[nearest] < _NOMINAL_FIELD / 2:
            name = nearest
        if misfits.get(name, 0) > _NOMINAL_FIELD:
            mhz = {**mhz, f"{source} of {field:g} T": field * _MHZ_PER_TESLA[name]}
    return mhz, name


def kept_header(header: Mapping[str, Any]) -> dict[str, Any]:
    """The values in `HEADER_KEYS`, and so nothing that identifies the patient or the site."""
    kept = {
        key: header[key] for key, kind in HEADER_KEYS.items() if isinstance(header.get(key), kind)
    }
    if kept.get("Manufacturer") == "GE":  # spec2nii gives the site's own name for the scanner.
        kept.pop("ManufacturersModelName", None)
    if "SequenceName" in kept:  # That of a research sequence may lie in its author's folder.
        kept["SequenceName"] = re.sub(r"^(/.*/|.*\\)", "", kept["SequenceName"])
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
    name = re.sub(r"[\W_]", "", normalize("NFKC", str(text or ""))).upper()
    if name in ("", "H", "PROTON"):
        return "1H"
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


def unpadded(content: Array, expected: int, what: str = "bytes of signal") -> Array:
    """The first `expected` values. Only zeros may follow, as after a run that was stopped early."""
    if len(content) < expected or content[expected:].any():
        check_length(len(content), expected, what)
    return content[:expected]


def signal_bytes(path: Path, expected: int, offset: int = 0) -> Array:
    """The `expected` bytes from `offset` on, in a file that holds only padding after them."""
    what, found = f"bytes in {path.name}", path.stat().st_size - offset
    if not expected <= found <= expected + MAX_DECODED_BYTES // 8:
        check_length(found, expected, what)
    return unpadded(np.fromfile(path, np.uint8, offset=offset), expected, what)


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
            f"the signal starts again after {_SHORTEST_FID * (restarts.argmax() + 1)} points; "
            "save one FID in each file, or a grid as NIfTI-MRS"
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
