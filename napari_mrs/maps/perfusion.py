"""Ktrans, Kep and ve maps from a dynamic contrast-enhanced series."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np

from napari_mrs.data import Array, Plot, Series, Volume
from napari_mrs.errors import InputError, Remedy, UnstatedError, about
from napari_mrs.io import InputFunction, read_input_function
from napari_mrs.progress import checkpoint
from napari_mrs.volumes import (
    SpoiledGradientEcho,
    Tofts,
    before_contrast,
    clearly_enhancing,
    enhancement,
    frames_before,
    parker,
    resample,
    rise_time,
)

from .inputs import Image, Select, as_series, as_volume, check_ranges, giving, mask_on

_UNITS = {"ktrans": "1/min", "kep": "1/min", "ve": None, "fit_error": None}
_CURVES_FOR_ARRIVAL = 200
_CHUNK = 512  # voxels, so that the fit stays in the cache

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
_PULSE_TO_PULSE = Remedy(
    "tr_ms",
    "TurboFLASH states the time of a whole train of pulses, so give the time from pulse to pulse "
    "(the protocol's echo spacing, mostly 2 to 5 ms) as {}",
)


def tofts_maps(
    images: Image | Sequence[Image],
    *,
    t1_ms: float | None = None,
    t1_map: Image | None = None,
    tr_ms: float | None = None,
    flip_deg: float | None = None,
    frame_s: float | None = None,
    times_s: Sequence[float] | None = None,
    relaxivity: float | None = None,
    haematocrit: float | None = None,
    aif: str | PathLike[str] | None = None,
    aif_kind: Literal["blood", "plasma"] | None = None,
    artery: Image | None = None,
    blood_t1_ms: float | None = None,
    arrival_s: float | None = None,
    mask: Image | None = None,
    select: Select | None = None,
) -> dict[str, Volume]:
    """Fit the standard Tofts model, giving the maps ktrans, kep, ve and fit_error.

    Each map's header holds every value used, and lists under "assumed" those nobody stated.

    Parameters
    ----------
    images
        A spoiled gradient echo series, or its frames in order.
    t1_ms
        The tissue's T1 before contrast, if there is no map.
    t1_map
        An image of T1 before contrast, in ms or s.
    tr_ms
        The repetition time. By default, the header's.
    flip_deg
        The flip angle. By default, the header's.
    frame_s
        The time from one frame to the next. By default, the headers' times are used.
    times_s
        The time of each frame, if they are not evenly spaced.
    relaxivity
        The agent's r1 in 1/(mM s). By default 4.0 is assumed.
    haematocrit
        As a fraction. By default 0.42 is assumed.
    aif
        A table of time and concentration. By default, Parker's population curve.
    aif_kind
        Whether that concentration is in whole blood or in plasma, if its heading does not say.
    artery
        A label image painted inside an artery, to measure the input function there.
    blood_t1_ms
        The T1 of blood in the artery. By default it is assumed from the field strength.
    arrival_s
        When the input function's time 0 falls, counted from the first frame. By default it is
        fitted. For Parker's curve this is the arrival of the bolus.
    mask
        Where to fit. The arrival is fitted there too. By default, the whole image.
    select
        Which series, if a DICOM folder holds several.
    """
    _one_of(aif=aif, artery=artery)
    _one_of(t1_ms=t1_ms, t1_map=t1_map)
    _one_of(frame_s=frame_s, times_s=times_s)
    if aif_kind and aif is None:
        raise InputError("aif_kind describes a table of the input function; give that as aif")
    with about(aif):  # before the images, so that a question comes at once
        table = None if aif is None else read_input_function(Path(aif).expanduser(), aif_kind)
    given = {"tr_ms": tr_ms, "flip_deg": flip_deg}
    given |= {"relaxivity": relaxivity, "haematocrit": haematocrit}
    given |= {"t1_ms": t1_ms} if t1_map is None else {}
    given |= {"blood_t1_ms": blood_t1_ms} if artery is not None else {}
    _check_order(images)
    series = as_series(images, select)
    with about(series.name):
        times = _frame_times(series, times_s, frame_s)
        if arrival_s is not None and not -times[-1] < arrival_s < times[-2]:
            raise InputError(
                f"{arrival_s:g} s is outside the scan",
                Remedy("arrival_s", f"{{}} must fall in its {times[-1]:g} s"),
            )
        used = _settings(series, given)
        if t1_map is not None:
            t1_map = as_volume(t1_map)
            used["t1_map"] = t1_map.name
        t1_s = _t1_seconds(t1_map, series, used)
        inside = np.isfinite(series.array).all(axis=3) & (series.array[..., 0] > 0) & (t1_s > 0)
        if mask is not None:
            inside &= mask_on(mask, series.grid, "mask")
        if not inside.any():
            raise InputError("no voxel has both a T1 and a signal in every frame")
        signal, t1_s = series.array[inside], t1_s[inside, None]
        clear = clearly_enhancing(signal)
        rise_s = rise_time(signal[clear].mean(axis=0, dtype=float), times)

    baseline = frames_before(rise_s, times)
    if artery is not None:
        blood = series.array[mask_on(artery, series.grid, "artery")]
        blood = np.nanmean(blood, axis=0, dtype=float)
        with about("the artery"):
            baseline = min(baseline, frames_before(rise_time(blood, times), times))
            used |= _measured_input(enhancement(blood, baseline), times, used)
    elif table is not None:
        with about(aif):
            used |= _file_input(table, times, used)
    else:
        used |= {"input_function": "Parker", "assumed": [*used["assumed"], "input_function"]}
        if arrival_s is not None:
            baseline = max(int(np.count_nonzero(times <= arrival_s)), 1)
    used |= {"times_s": times.tolist(), "baseline_frames": baseline}
    model = _model(used)

    if arrival_s is None:
        rows = clear[:: 1 + len(clear) // _CURVES_FOR_ARRIVAL]
        curves = enhancement(signal[rows], baseline)
        arrival_s = model.delay(curves, times, _sequence(t1_s[rows], used), rise_s)
    used["arrival_s"] = arrival_s = round(arrival_s, 2)
    over = enhancement(signal[clear], baseline) > _sequence(t1_s[clear], used).ceiling
    used["saturated_share"] = round(float(np.mean(over.mean(axis=1) > 0.25)), 3)
    with about(series.name):
        _check_saturation(used)
        _, kep, ve, _ = maps = _fit(model, signal, t1_s, times - arrival_s, used)
        _check_plausible(kep, ve, times[-1] - rise_s, used)

    volumes = {}
    for (name, unit), values in zip(_UNITS.items(), maps, strict=True):
        array = np.full(inside.shape, np.nan, dtype=np.float32)
        array[inside] = values
        header = {**series.header, **used}
        volumes[name] = Volume(
            array, series.affine, unit=unit, header=header, simulated=series.simulated, name=name
        )
    return volumes


def tofts_plot(
    series: Volume,
    maps: Mapping[str, Volume],
    voxel: Sequence[int],
    *,
    t1_map: Image | None = None,
) -> Plot:
    """One voxel's signal over time, with the fitted Tofts model.

    Parameters
    ----------
    series
        The dynamic series.
    maps
        What `tofts_maps` made of it.
    voxel
        The voxel's indices.
    t1_map
        The T1 map, if the fit used one.
    """
    voxel, used = tuple(voxel), maps["ktrans"].header
    ktrans, kep, ve = (float(maps[name].array[voxel]) for name in ("ktrans", "kep", "ve"))
    times, signal = np.array(used["times_s"]), series.array[voxel]
    marks, title = [Series(times, signal, "measured", "points")], "Not fitted"
    if np.isfinite(ktrans):
        if "t1_map" in used and t1_map is None:
            raise InputError("the maps were fitted with a T1 map; give it as t1_map")
        sequence = _sequence(_t1_seconds(t1_map, series, used)[voxel], used)
        smooth = np.linspace(0, times[-1], 300)
        enhanced, _ = sequence.enhancement(
            _model(used).curve(ktrans, kep, smooth - used["arrival_s"])
        )
        marks.append(
            Series(smooth, enhanced * before_contrast(signal, used["baseline_frames"]), "Tofts fit")
        )
        title = f"Ktrans {ktrans:.3g}/min, Kep {kep:.3g}/min, ve {ve:.2f}"
    return Plot(title, marks, "time (s)", "signal")


def _model(used: Mapping[str, Any]) -> Tofts:
    scan_s = used["times_s"][-1]
    clock = np.array(used.get("input_times_s", np.arange(0, scan_s + 60, 0.25)))
    blood = np.array(used["input_mm"]) if "input_mm" in used else parker(clock)
    plasma = blood / (1 - used["haematocrit"])
    # The input's last value is held, so that a delay cannot run past its end.
    return Tofts(np.append(clock, clock[-1] + scan_s), np.append(plasma, plasma[-1]))


def _sequence(t1_s: Array | float, used: Mapping[str, Any]) -> SpoiledGradientEcho:
    return SpoiledGradientEcho(t1_s, used["tr_ms"] / 1000, used["flip_deg"], used["relaxivity"])


def _fit(model: Tofts, signal: Array, t1_s: Array, times: Array, used: dict[str, Any]) -> Array:
    maps = np.empty((len(_UNITS), len(signal)), dtype=np.float32)
    for start in range(0, len(signal), _CHUNK):
        checkpoint("Fitting the Tofts model", start, len(signal))
        rows = slice(start, start + _CHUNK)
        curves = enhancement(signal[rows], used["baseline_frames"])
        maps[:, rows] = list(model.fit(curves, times, _sequence(t1_s[rows], used)).values())
    return maps


def _measured_input(enhanced: Array, times: Array, used: Mapping[str, Any]) -> dict[str, Any]:
    blood = _sequence(used["blood_t1_ms"] / 1000, used).concentration(enhanced)
    if not np.isfinite(blood).all():
        raise InputError(
            "it gets brighter than TR, flip angle and the T1 of blood allow",
            Remedy("blood_t1_ms", "check {}"),
        )
    return {"input_function": "artery", "input_times_s": times.tolist(), "input_mm": blood.tolist()}


def _file_input(curve: InputFunction, times: Array, used: Mapping[str, Any]) -> dict[str, Any]:
    clock = times if curve.times_s is None else curve.times_s
    if len(clock) != len(curve.concentration):
        raise InputError(
            f"has {len(curve.concentration)} values for {len(times)} frames, and no times"
        )
    if (span := clock[-1] - clock[0]) < 0.7 * times[-1]:
        raise InputError(
            f"covers {span:g} s of a scan of {times[-1]:g} s; "
            'if its times are minutes, head their column "time (min)"'
        )
    values = curve.concentration.tolist()
    found = {"input_function": "file", "input_times_s": clock.tolist(), "input_mm": values}
    found["aif_kind"] = "plasma" if curve.is_plasma else "blood"
    if curve.is_plasma:
        found |= {"haematocrit": 0, "assumed": [n for n in used["assumed"] if n != "haematocrit"]}
    return found


def _one_of(**alternatives: object) -> None:
    if all(value is not None for value in alternatives.values()):
        raise InputError(f"give {' or '.join(alternatives)}, not both")


def _check_order(images: Image | Sequence[Image]) -> None:
    """A shell lists frame 10 before frame 2, and the maps would look plausible all the same."""
    if isinstance(images, str) or not isinstance(images, Sequence):
        return
    names = [image.name if isinstance(image, Volume) else str(image) for image in images]
    numbers = [[int(digits) for digits in re.findall(r"\d+", name)] for name in names]
    if names == sorted(names) and len({re.sub(r"\d+", "", name) for name in names}) == 1:
        for (name, number), (next_name, next_number) in pairwise(zip(names, numbers, strict=True)):
            if number > next_number:
                raise InputError(f"{name} comes before {next_name}; give the frames in time order")


def _frame_times(series: Volume, times_s: Sequence[float] | None, frame_s: float | None) -> Array:
    check_ranges(_RANGES, frame_s=frame_s)
    if (count := series.array.shape[3]) < 5:
        raise InputError(f"the Tofts model needs 5 or more frames; found {count}")
    times = np.array(series.times if times_s is None else times_s, dtype=float)
    if frame_s is not None:
        times = frame_s * np.arange(count, dtype=float)
    if not times.size:
        raise UnstatedError("the frame times are not stated", {"frame_s": ()}, giving(["frame_s"]))
    if times.shape != (count,) or not (np.diff(times) > 0).all():
        raise InputError(f"expected {count} rising frame times; got {times.size}, or not in order")
    if not 30 <= (span := times[-1] - times[0]) <= 7200:
        message = f"the frames span {span:g} s, which is no contrast study"
        raise UnstatedError(message, {"frame_s": ()}, Remedy("frame_s", "give {} in seconds"))
    return times - times[0]


def _settings(series: Volume, given: dict[str, float | None]) -> dict[str, Any]:
    """Each value as given, or else from the header, or else assumed."""
    header = series.header
    if header.get("pulse_train") and given["tr_ms"] is None:
        raise UnstatedError("the header's TR cannot be used", {"tr_ms": ()}, _PULSE_TO_PULSE)
    stated = {"tr_ms": 1000 * header.get("repetition_time", 0), "flip_deg": header.get("flip_deg")}
    used = {name: value for name, value in stated.items() if value}
    used |= {name: value for name, value in given.items() if value is not None}
    usual = dict(_ASSUMED)
    if tesla := header.get("tesla"):
        usual["blood_t1_ms"] = round(1316 + 110 * tesla)  # Zhang et al. 2013
    assumed = {name: usual[name] for name in given if name not in used and name in usual}
    if missing := [name for name in given if name not in used | assumed]:
        raise UnstatedError(
            "the file does not state all that the model needs",
            dict.fromkeys(missing, ()),
            giving(missing),
        )
    check_ranges(_RANGES, **used)
    return used | assumed | {"assumed": list(assumed)}


def _t1_seconds(t1_map: Image | None, series: Volume, used: Mapping[str, Any]) -> Array:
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
    # No tissue has a T1 of 10 ms or of 10 s.
    to_ms = {"ms": 1, "s": 1000}.get(volume.unit or "", 1000 if typical < 10 else 1)
    with about(volume.name):
        check_ranges(_RANGES, t1_ms=typical * to_ms)
    return t1 * (to_ms / 1000)


def _check_saturation(used: Mapping[str, Any]) -> None:
    if (share := used["saturated_share"]) >= _MOST_IMPOSSIBLE:
        raise UnstatedError(
            f"{share:.0%} of the enhancing voxels get brighter than any concentration allows at "
            f"TR {used['tr_ms']:g} ms, {used['flip_deg']:g}° and this T1, so one of them is wrong",
            {"tr_ms": ()},
            _PULSE_TO_PULSE,
        )


def _check_plausible(
    kep: Array, ve: Array, after_arrival_s: float, used: Mapping[str, Any]
) -> None:
    """Refuse a fit in which much tissue holds more contrast agent than its plasma could give it.

    Slow uptake also ends at ve = 1, but only because the scan is too short to show its washout.
    """
    overfull = (ve > 0.9) & (kep * after_arrival_s / 60 > 0.5)
    if (share := overfull.sum() / max((ve > 0).sum(), 1)) >= _MOST_IMPOSSIBLE:
        raise InputError(
            f"{share:.0%} of the enhancing voxels would need a ve near 1 or above, so the input "
            f"function is too low for this dose, or T1, relaxivity, the flip angle "
            f"({used['flip_deg']:g}°) or TR ({used['tr_ms']:g} ms) is wrong",
            Remedy("tr_ms", "{} is the time from pulse to pulse"),
        )
