"""The values that a Tofts fit needs: given, read from the header, or assumed and recorded."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from napari_mrs.data import Array, Volume
from napari_mrs.errors import InputError, UnstatedError, about
from napari_mrs.volumes import resample

from .images import Image, as_volume, check_ranges

_RANGES = {
    "t1_ms": (50, 6000),
    "blood_t1_ms": (500, 4000),
    "tr_ms": (0.5, 1000),
    "flip_deg": (1, 90),
    "relaxivity": (1, 50),
    "haematocrit": (0, 0.8),
    "frame_s": (0.1, 600),
}
_ASSUMED = {"relaxivity": 4.0, "haematocrit": 0.42}
_MOST_IMPOSSIBLE = 0.1  # of the enhancing voxels; vessels, motion and noise account for fewer
_PULSE_TO_PULSE = (
    "TurboFLASH states the time of a whole train of pulses, so give tr_ms, the time from pulse to "
    "pulse (the protocol's echo spacing, mostly 2 to 5 ms)"
)


def one_of(**alternatives: object) -> None:
    if all(value is not None for value in alternatives.values()):
        raise InputError(f"give {' or '.join(alternatives)}, not both")


def check_order(images: Image | Sequence[Image]) -> None:
    """A shell lists frame 10 before frame 2, and the maps would look plausible all the same."""
    if isinstance(images, str) or not isinstance(images, Sequence):
        return
    names = [image.name if isinstance(image, Volume) else str(image) for image in images]
    numbers = [[int(digits) for digits in re.findall(r"\d+", name)] for name in names]
    if names == sorted(names) and len({re.sub(r"\d+", "", name) for name in names}) == 1:
        for (name, number), (next_name, next_number) in pairwise(zip(names, numbers, strict=True)):
            if number > next_number:
                raise InputError(f"{name} comes before {next_name}; give the frames in time order")


def frame_times(series: Volume, times_s: Sequence[float] | None, frame_s: float | None) -> Array:
    check_ranges(_RANGES, frame_s=frame_s)
    if (count := series.array.shape[3]) < 5:
        raise InputError(f"the Tofts model needs 5 or more frames; found {count}")
    times = np.array(series.times if times_s is None else times_s, dtype=float)
    if frame_s is not None:
        times = frame_s * np.arange(count, dtype=float)
    if not times.size:
        raise UnstatedError("the frame times are not stated; give frame_s", {"frame_s": ()})
    if times.shape != (count,) or not (np.diff(times) > 0).all():
        raise InputError(f"expected {count} rising frame times; got {times.size}, or not in order")
    if not 30 <= (span := times[-1] - times[0]) <= 7200:
        message = f"the frames span {span:g} s, which is no contrast study; give frame_s in seconds"
        raise UnstatedError(message, {"frame_s": ()})
    return times - times[0]


def settings(series: Volume, given: dict[str, float | None]) -> dict[str, Any]:
    """Each value as given, or else from the header, or else assumed."""
    header = series.header
    if header.get("pulse_train") and given["tr_ms"] is None:
        raise UnstatedError(f"the header's TR cannot be used: {_PULSE_TO_PULSE}", {"tr_ms": ()})
    stated = {"tr_ms": 1000 * header.get("repetition_time", 0), "flip_deg": header.get("flip_deg")}
    used = {name: value for name, value in stated.items() if value}
    used |= {name: value for name, value in given.items() if value is not None}
    usual = dict(_ASSUMED)
    if tesla := header.get("tesla"):
        usual["blood_t1_ms"] = round(1316 + 110 * tesla)  # Zhang et al. 2013
    assumed = {name: usual[name] for name in given if name not in used and name in usual}
    if missing := [name for name in given if name not in used | assumed]:
        raise UnstatedError(f"give {' and '.join(missing)}", dict.fromkeys(missing, ()))
    check_ranges(_RANGES, **used)
    return used | assumed | {"assumed": list(assumed)}


def t1_seconds(t1_map: Image | None, series: Volume, used: Mapping[str, Any]) -> Array:
    """T1 in each of the series' voxels, from the map or else the one value."""
    if t1_map is None:
        return np.broadcast_to(used["t1_ms"] / 1000, series.grid.shape)
    volume = as_volume(t1_map)
    if volume.array.ndim > 3:
        raise InputError(f"t1_map must have 3 axes; {volume.name} has {volume.array.ndim}")
    t1 = resample(np.where(volume.array > 0, volume.array, np.nan), volume.grid, series.grid)
    if np.isnan(t1).all():
        raise InputError(f"the T1 map {volume.name} has no values where the series lies")
    typical = float(np.nanmedian(t1))
    to_ms = 1000 if typical < 10 else 1  # No tissue has a T1 of 10 ms or of 10 s.
    with about(volume.name):
        check_ranges(_RANGES, t1_ms=typical * to_ms)
    return t1 * (to_ms / 1000)


def check_saturation(used: Mapping[str, Any]) -> None:
    if (share := used["saturated_share"]) >= _MOST_IMPOSSIBLE:
        raise UnstatedError(
            f"{share:.0%} of the enhancing voxels get brighter than any concentration allows at "
            f"TR {used['tr_ms']:g} ms, {used['flip_deg']:g}° and this T1; {_PULSE_TO_PULSE}, "
            "or else check flip_deg and T1",
            {"tr_ms": ()},
        )


def check_plausible(kep: Array, ve: Array, after_arrival_s: float, used: Mapping[str, Any]) -> None:
    """Refuse a fit in which much tissue holds more contrast agent than its plasma could give it.

    Slow uptake also ends at ve = 1, but only because the scan is too short to show its washout.
    """
    overfull = (ve > 0.9) & (kep * after_arrival_s / 60 > 0.5)
    if (share := overfull.sum() / max((ve > 0).sum(), 1)) >= _MOST_IMPOSSIBLE:
        raise InputError(
            f"{share:.0%} of the enhancing voxels would need a ve near 1 or above, so the input "
            f"function is too low for this dose, or T1, relaxivity, flip_deg ({used['flip_deg']:g})"
            f" or tr_ms ({used['tr_ms']:g}) is wrong; tr_ms is the time from pulse to pulse"
        )
