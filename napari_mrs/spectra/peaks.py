"""Maps of signal, peaks and peak ratios."""

import re

import numpy as np

from napari_mrs.data import Array, Spectra
from napari_mrs.errors import InputError

from .ratios import Ratio, ratio_of

PEAKS = {
    "ins": 3.56,
    "cho": 3.21,
    "cr": 3.03,
    "glx": 2.35,
    "naa": 2.01,
    "lac": 1.31,
    "lip": 1.3,
    "lip0.9": 0.9,
}
_KEYS = {"cho": "tcho", "cr": "tcr", "naa": "tnaa", "lip": "lipid", "lip0.9": "lipid_methyl"}
_HALF_WIDTH_PPM = 0.08  # the most that keeps choline and creatine apart
# For the mean of a window, in deviations of one point's noise: about three of its own.
_ABOVE_NOISE = 1.5
_NUMBER = r"(-?(?:\d+\.?\d*|\.\d+))"
_RANGE = re.compile(rf"{_NUMBER}(?:(?:-|–|:|to){_NUMBER})?(?:ppm)?")
_FIRST_POINTS = 32


def peak_map(prepared: Spectra, peak: str) -> Array:
    """A peak (x, y, z) or the ratio of two: cho, cho/naa, 3.1-3.3, 3.1-3.3/1.9-2.1.

    Names mean fitted amounts, and ppm mean areas, both in the scan's own units. Where spectra have
    no fit, or a name stands beside ppm, it is the area about that peak. The map is NaN where a
    voxel is unusable. Over a metabolite that was not detected a ratio is a lower bound, and over an
    area that is under the noise it is NaN.
    """
    if "usable" not in prepared.maps:
        raise InputError(f"{prepared.name}: a peak map needs prepared spectra; got raw ones")
    if fitted := fitted_peaks(prepared, peak):
        return np.where(prepared.maps["usable"], fitted.value, np.nan).astype(np.float32)
    parts = _parts(peak)
    windows = [prepared.spectrum[..., peak_window(part, prepared.ppm)].real for part in parts]
    areas = [window.sum(-1) * (prepared.ppm[1] - prepared.ppm[0]) for window in windows]
    is_shown = prepared.maps["usable"]
    if len(parts) == 1:
        return np.where(is_shown, areas[0] * prepared.maps["scale"], np.nan).astype(np.float32)
    is_shown = is_shown & (np.abs(windows[1].mean(-1)) > _ABOVE_NOISE * prepared.maps["noise"])
    return (areas[0] / np.where(is_shown, areas[1], np.nan)).astype(np.float32)


def fitted_peaks(prepared: Spectra, peak: str) -> Ratio | None:
    """The amount or the ratio that `peak` names, or None if it stands for areas."""
    amounts = prepared.metabolites.amounts if prepared.metabolites else {}
    keys = [_KEYS.get(part, part) for part in _parts(peak)]
    if not all(f"{key}_sd" in amounts for key in keys):
        return None
    top, top_sd, *below = (amounts[key + end] for key in keys for end in ("", "_sd"))
    return ratio_of(top, top_sd, *below) if below else Ratio(top, top_sd, np.zeros(top.shape, bool))


def _parts(peak: str) -> list[str]:
    parts = "".join(peak.lower().split()).split("/")
    if len(parts) > 2:
        raise InputError(f"peak must be one peak or the ratio of two; got {peak!r}")
    return parts


def peak_window(peak: str, ppm: Array) -> slice:
    """The points of an even `ppm` axis that one peak covers: cho, 3.2 or 3.1-3.3."""
    found = _RANGE.fullmatch(peak)
    if found and found[2]:
        low, high = sorted(map(float, found.groups()))
    elif found or peak in PEAKS:
        centre = float(found[1]) if found else PEAKS[peak]
        low, high = centre - _HALF_WIDTH_PPM, centre + _HALF_WIDTH_PPM
    else:
        raise InputError(
            f"peak must be one of {', '.join(PEAKS)}, a fitted metabolite such as gly, "
            f"or a ppm range such as 3.1-3.3; got {peak!r}"
        )
    step = ppm[1] - ppm[0]
    first, last = (round((end - ppm[0]) / step) for end in (low, high))
    if first < 0 or last >= len(ppm):
        raise InputError(
            f"peak {peak} needs {low:g} to {high:g} ppm, "
            f"but ppm_range keeps only {ppm[0]:g} to {ppm[-1]:g}"
        )
    return slice(first, last + 1)


def signal_map(spectra: Spectra) -> Array:
    """How much signal each voxel (x, y, z) holds, water included. It needs no preparation."""
    points = spectra.spectrum if spectra.fid is None else spectra.fid[..., :_FIRST_POINTS]
    signal = np.abs(points).mean(tuple(range(3, points.ndim))) * spectra.maps.get("scale", 1)
    return np.where(np.isfinite(signal), signal, 0).astype(np.float32)
