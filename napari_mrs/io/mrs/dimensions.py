"""The dimensions between space and time: what a scan's transients hold, and choosing among them.

Few formats flag padding, water references or editing, so `sorted_transients` finds them in the
signal. `selected` then applies the user's `select`.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from napari_mrs.data import WATER_PPM, Array, Spectra
from napari_mrs.errors import InputError, Remedy, UnstatedError

from ..stated import Stated
from .scan import water_reference, with_our_names

_WATER_OVER_SUPPRESSED = 10
_EDITED_SEQUENCE = re.compile(
    "mega|mpres|mslaser|edit|gaba|hermes|herc|hyper|isthmus|msspnav|moconav"
)
# An editing pulse saturates the resonance that it lands on.
_NAA_PPM = (1.85, 2.15)  # under a pulse at 1.9 ppm, for GABA or 2-hydroxyglutarate
_CREATINE_PPM = (3.85, 4.0)  # beside one at 4.1 ppm, for lactate
_WATER_BAND_PPM = (4.45, 4.85)  # under one at 4.56 ppm, for glutathione
_UNEDITED_PPM = (2.9, 3.35)  # creatine and choline, which no usual pulse saturates
_SHORTEST_EDITED_ECHO = 0.06  # s
_SIGNAL_SECONDS = 0.25  # The rest is mostly noise.
_MANY_CYCLES = 4
_STRONGEST_COILS = 4  # The others add more noise than signal.
_MOST_LISTED = 12


def repeats_dim(sequence: object) -> str:
    """``dyn``, unless the sequence's name says that its transients differ."""
    name = re.sub("unedit|non?.?edit", "", str(sequence).lower())
    return "user_0" if _EDITED_SEQUENCE.search(name) else "dyn"


def sorted_transients(scan: Spectra) -> Spectra:
    """Drop a single voxel's empty transients, move its water ones, and split edit conditions."""
    if scan.fid is None or "dyn" not in scan.dims or scan.shape[:3] != (1, 1, 1):
        return scan
    if scan.shape[axis := 3 + scan.dims.index("dyn")] == 1:
        return scan
    starts = np.moveaxis(scan.fid[..., :128], axis, 0)
    starts = starts.reshape(len(starts), -1, starts.shape[-1])
    strength = np.abs(starts).mean(axis=(1, 2))
    if not np.isfinite(strength).all() or not strength.any():
        return scan
    typical = np.sort(filled := strength[strength > 0])[(len(filled) - 1) // 2]
    is_water = strength > _WATER_OVER_SUPPRESSED * typical
    peaks = np.abs(np.fft.fft(starts[is_water])).sum(axis=1).argmax(axis=-1)
    assert scan.dwell and scan.mhz
    peak_ppm = np.fft.fftfreq(starts.shape[-1], scan.dwell)[peaks] / scan.mhz + scan.centre_ppm
    is_water[is_water] = abs(peak_ppm - WATER_PPM) < 0.7
    kept = (strength > 0) & ~is_water
    if kept.all():
        return _with_edit_dim(scan, axis)
    water = scan.water
    if water is None and is_water.any():
        water = water_reference(scan, scan.fid.compress(is_water, axis))
    scan = replace(
        scan, fid=scan.fid.compress(kept, axis), water=water, header=_without_dyn_values(scan)
    )
    return _with_edit_dim(scan, axis)


def _with_edit_dim(scan: Spectra, axis: int) -> Spectra:
    assert scan.fid is not None
    if "edit" in scan.dims or (order := _edit_order(scan, axis)) is None:
        return scan
    dims = (*scan.dims[: axis - 2], "edit", *scan.dims[axis - 2 :])
    return replace(
        scan, fid=scan.fid.take(order, axis), dims=dims, header=_without_dyn_values(scan)
    )


def _without_dyn_values(scan: Spectra) -> dict[str, Any]:
    """The header without its values for each transient, whose numbers are about to change."""
    header = {**scan.header}
    if "along" in header:
        header["along"] = {dim: values for dim, values in header["along"].items() if dim != "dyn"}
    return header


def _edit_order(scan: Spectra, axis: int) -> Array | None:
    """The indices along `axis` as (repeat, condition), if the transients show editing."""
    if scan.nucleus != "1H" or scan.shape[axis] < 2:
        return None
    # A band counts as saturated below this share. Phase cycling varies the water too, but less.
    bands = {_NAA_PPM: 0.7}
    if (scan.echo_time or 0) >= _SHORTEST_EDITED_ECHO:
        bands |= {_CREATINE_PPM: 0.5, _WATER_BAND_PPM: 0.3}
    heights, noise = _band_norms(scan, axis, [_UNEDITED_PPM, *bands])
    for order in _edit_schemes(scan.shape[axis]):
        by_step = heights[order]
        low, high = np.sort(by_step.mean(axis=0), axis=0)[[0, -1]]
        scatter = np.sqrt(by_step.var(axis=0).mean(axis=0) * len(order) / max(len(order) - 1, 1))
        differs = high - low > 10 * np.maximum(scatter, noise) / np.sqrt(len(order))
        saturated = differs[1:] & (low[1:] < [*bands.values()] * high[1:])
        if (np.diff(order[:, 0]) > 1).sum() + 1 >= _MANY_CYCLES:
            if saturated.any():
                return order
        # Over few cycles, motion could do the same, unless only NAA is lost.
        elif saturated[0] and low[1] < high[1] / 2 and low[0] > 0.75 * high[0]:
            return order
    return None


def _band_norms(scan: Spectra, axis: int, bands: list[tuple[float, float]]) -> tuple[Array, float]:
    """The norm of each transient in each band of ppm, and its standard deviation from noise."""
    assert scan.fid is not None and scan.dwell and scan.mhz
    fid = np.moveaxis(scan.fid[..., : max(round(_SIGNAL_SECONDS / scan.dwell), 1)], axis, 0)
    coils = fid.reshape(len(fid), -1, fid.shape[-1])
    strongest = np.argsort(np.abs(coils[0]).sum(axis=1))[-_STRONGEST_COILS:]
    power = np.abs(np.fft.fft(coils[:, strongest])) ** 2
    ppm = np.fft.fftfreq(fid.shape[-1], scan.dwell) / scan.mhz + scan.centre_ppm
    sums = [power[..., (ppm > low) & (ppm < high)].sum(axis=(1, 2)) for low, high in bands]
    return np.sqrt(np.transpose(sums)), float(np.sqrt(np.median(power[0]) / np.log(4)))


def _edit_schemes(count: int) -> Iterator[Array]:
    """Two or four interleaved conditions, or two that alternate in blocks of transients."""
    runs = sorted({run for run in (2, 4, 8, 16, 32, count // 2) if run > 1})
    for steps, run in [(2, 1), (4, 1), *((2, run) for run in runs)]:
        cycles = count // (steps * run)
        # An unfinished last cycle is dropped only where there are many whole ones.
        if cycles >= _MANY_CYCLES or (steps == 2 and cycles * steps * run == count):
            indices = np.arange(cycles * steps * run).reshape(cycles, steps, run)
            yield indices.transpose(0, 2, 1).reshape(-1, steps)


# Selecting


def selected(scan: Spectra, select: Mapping[str, int | str], stated: Stated) -> Spectra:
    """The spectra without the dimensions that `select` picks from, or that hold one entry."""
    for dim, size in _sizes(scan).items():
        if dim in select or size == 1:
            labels = scan.header.get("along", {}).get(dim, {}).get("EditCondition", range(size))
            scan = _picked(scan, dim, chosen(dim, [*map(str, labels)], select.get(dim)))
    if scan.water is not None:
        scan = replace(scan, water=selected(scan.water, {}, Stated()))
    echo_time = stated.settle("echo_time", scan.echo_time)
    return scan if echo_time == scan.echo_time else replace(scan, echo_time=echo_time)


def check_keys(select: Mapping[str, int | str], known: Sequence[str]) -> None:
    if unknown := [key for key in select if key not in known]:
        offer = f"it has {', '.join(known)}" if known else "it has nothing to select"
        raise InputError(f"select names {unknown[0]!r}, which this scan lacks; {offer}")


def chosen(key: str, labels: Sequence[str], answer: int | str | None, by_index: bool = True) -> int:
    """Which of `labels` the user means by `answer`: a label in any letter case, or an index."""
    if answer is None and len(labels) == 1:
        return 0
    text = str(answer).strip()
    if not (by_index and isinstance(answer, int)):
        for names, name in ((list(labels), text), ([*map(str.lower, labels)], text.lower())):
            if answer is not None and names.count(name) == 1:
                return names.index(name)
    if by_index and text.isdecimal() and int(text) < len(labels):
        return int(text)
    listed = ", ".join([*labels[:_MOST_LISTED], *["..."] * (len(labels) > _MOST_LISTED)])
    found = "none is chosen" if answer is None else f"got {answer!r}"
    raise UnstatedError(
        f"{key} must be one of {listed}; {found}",
        {f"select.{key}": tuple(labels)},
        Remedy("select", f"choose with {{}} {key}=..., or in a cohort column"),
    )


def _sizes(scan: Spectra) -> dict[str, int]:
    return dict(zip(scan.dims, scan.shape[3:], strict=False))


def _picked(scan: Spectra, dim: str, index: int) -> Spectra:
    axis = 3 + scan.dims.index(dim)
    header = dict(scan.header)
    along = dict(header.pop("along", {}))
    header |= with_our_names({key: values[index] for key, values in along.pop(dim, {}).items()})
    water = scan.water
    # The same choice applies to the water reference, whose transients are unrelated.
    if water is not None and dim != "dyn" and _sizes(water).get(dim) == scan.shape[axis]:
        water = _picked(water, dim, index)
    return replace(
        scan,
        fid=None if scan.fid is None else _taken(scan.fid, index, axis),
        processed=scan.processed and (_taken(scan.spectrum, index, axis), scan.ppm),
        dims=tuple(other for other in scan.dims if other != dim),
        echo_time=header.pop("EchoTime", scan.echo_time),
        header=header | ({"along": along} if along else {}),
        water=water,
    )


def _taken(values: Array, index: int, axis: int) -> Array:
    """A copy, so that the other entries can be freed, or a view if there are none."""
    return values.squeeze(axis) if values.shape[axis] == 1 else values.take(index, axis)
