"""Editing that no header flags, told by a name or by the line that its pulse saturates."""

import re
from collections.abc import Iterator

import numpy as np

from napari_mrs.data import Array, Spectra

_EDITED = re.compile("mega|mpres|mslaser|edit|gaba|hermes|herc|hyper|isthmus|msspnav|moconav")
_NAA_PPM = (1.85, 2.15)  # under a pulse at 1.9 ppm, for GABA or 2-hydroxyglutarate
_CREATINE_PPM = (3.85, 4.0)  # beside one at 4.1 ppm, for lactate
_WATER_PPM = (4.45, 4.85)  # under one at 4.56 ppm, for glutathione
_SPARED_PPM = (2.9, 3.35)
_SHORTEST_EDITED_ECHO = 0.06  # s
_SIGNAL_SECONDS = 0.25  # The rest is mostly noise.
_MANY_CYCLES = 4
_COILS_HEARD = 4  # The others add more noise than signal.


def repeats_dim(sequence: object) -> str:
    """``dyn``, unless the sequence's name says that its transients differ."""
    name = re.sub("unedit|non?.?edit", "", str(sequence).lower())
    return "user_0" if _EDITED.search(name) else "dyn"


def edit_steps(scan: Spectra, axis: int) -> Array | None:
    """The indices along `axis` as (repeat, step), if its transients take turns."""
    if scan.nucleus != "1H" or scan.shape[axis] < 2:
        return None
    # Each band's share that may be left. Phase cycling makes water come and go too, but less.
    bands = {_NAA_PPM: 0.7}
    if (scan.echo_time or 0) >= _SHORTEST_EDITED_ECHO:
        bands |= {_CREATINE_PPM: 0.5, _WATER_PPM: 0.3}
    heights, noise = _heights(scan, axis, [_SPARED_PPM, *bands])
    for order in _patterns(scan.shape[axis]):
        by_step = heights[order]
        low, high = np.sort(by_step.mean(axis=0), axis=0)[[0, -1]]
        scatter = np.sqrt(by_step.var(axis=0).mean(axis=0) * len(order) / max(len(order) - 1, 1))
        differs = high - low > 10 * np.maximum(scatter, noise) / np.sqrt(len(order))
        saturated = differs[1:] & (low[1:] < [*bands.values()] * high[1:])
        if (np.diff(order[:, 0]) > 1).sum() + 1 >= _MANY_CYCLES:
            if saturated.any():
                return order
        # A change that comes only once or twice could be motion, unless it takes NAA alone.
        elif saturated[0] and low[1] < high[1] / 2 and low[0] > 0.75 * high[0]:
            return order
    return None


def _heights(scan: Spectra, axis: int, bands: list[tuple[float, float]]) -> tuple[Array, float]:
    """The norm of each transient in each band of ppm, and its standard deviation from noise."""
    assert scan.fid is not None and scan.dwell and scan.mhz
    fid = np.moveaxis(scan.fid[..., : max(round(_SIGNAL_SECONDS / scan.dwell), 1)], axis, 0)
    coils = fid.reshape(len(fid), -1, fid.shape[-1])
    strongest = np.argsort(np.abs(coils[0]).sum(axis=1))[-_COILS_HEARD:]
    power = np.abs(np.fft.fft(coils[:, strongest])) ** 2
    ppm = np.fft.fftfreq(fid.shape[-1], scan.dwell) / scan.mhz + scan.centre_ppm
    sums = [power[..., (ppm > low) & (ppm < high)].sum(axis=(1, 2)) for low, high in bands]
    return np.sqrt(np.transpose(sums)), float(np.sqrt(np.median(power[0]) / np.log(4)))


def _patterns(count: int) -> Iterator[Array]:
    """Two or four steps that take turns, or two that each last for a run of transients."""
    runs = sorted({run for run in (2, 4, 8, 16, 32, count // 2) if run > 1})
    for steps, run in [(2, 1), (4, 1), *((2, run) for run in runs)]:
        cycles = count // (steps * run)
        # A cycle that was broken off is dropped, but never much of a scan.
        if cycles >= _MANY_CYCLES or (steps == 2 and cycles * steps * run == count):
            indices = np.arange(cycles * steps * run).reshape(cycles, steps, run)
            yield indices.transpose(0, 2, 1).reshape(-1, steps)
