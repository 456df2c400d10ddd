"""Ktrans, Kep and ve maps from a dynamic contrast-enhanced series."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from napari_mrs.data import Array, Plot, Series, Volume
from napari_mrs.errors import InputError, about
from napari_mrs.io.input_function import read_input_function
from napari_mrs.progress import checkpoint
from napari_mrs.volumes import (
    SpoiledGradientEcho,
    Tofts,
    before_contrast,
    clearly_enhancing,
    enhancement,
    frames_before,
    parker,
    rise_time,
)

from .images import Image, Select, as_series, as_volume, mask_on
from .perfusion_settings import (
    check_order,
    check_plausible,
    check_saturation,
    frame_times,
    one_of,
    settings,
    t1_seconds,
)

_UNITS = {"ktrans": "1/min", "kep": "1/min", "ve": None, "fit_error": None}
_CURVES_FOR_ARRIVAL = 200
_CHUNK = 512  # voxels, so that the fit stays in the cache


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
        A table of time and concentration in blood. By default, Parker's population curve.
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
    one_of(aif=aif, artery=artery)
    one_of(t1_ms=t1_ms, t1_map=t1_map)
    one_of(frame_s=frame_s, times_s=times_s)
    given = {"tr_ms": tr_ms, "flip_deg": flip_deg}
    given |= {"relaxivity": relaxivity, "haematocrit": haematocrit}
    given |= {"t1_ms": t1_ms} if t1_map is None else {}
    given |= {"blood_t1_ms": blood_t1_ms} if artery is not None else {}
    check_order(images)
    series = as_series(images, select)
    with about(series.name):
        times = frame_times(series, times_s, frame_s)
        if arrival_s is not None and not -times[-1] < arrival_s < times[-2]:
            raise InputError(
                f"arrival_s must fall in the scan's {times[-1]:g} s; got {arrival_s:g}"
            )
        used = settings(series, given)
        if t1_map is not None:
            t1_map = as_volume(t1_map)
            used["t1_map"] = t1_map.name
        t1_s = t1_seconds(t1_map, series, used)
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
    elif aif is not None:
        with about(aif):
            used |= _file_input(Path(aif).expanduser(), times, used)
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
        check_saturation(used)
        _, kep, ve, _ = maps = _fit(model, signal, t1_s, times - arrival_s, used)
        check_plausible(kep, ve, times[-1] - rise_s, used)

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
    """One voxel's signal and, from the `maps` that `tofts_maps` made of the series, its fit."""
    voxel, used = tuple(voxel), maps["ktrans"].header
    ktrans, kep, ve = (float(maps[name].array[voxel]) for name in ("ktrans", "kep", "ve"))
    times, signal = np.array(used["times_s"]), series.array[voxel]
    marks, title = [Series(times, signal, "measured", "points")], "Not fitted"
    if np.isfinite(ktrans):
        if "t1_map" in used and t1_map is None:
            raise InputError("the maps were fitted with a T1 map; give it as t1_map")
        sequence = _sequence(t1_seconds(t1_map, series, used)[voxel], used)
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
        raise InputError("it gets brighter than TR, flip angle and blood_t1_ms allow")
    return {"input_function": "artery", "input_times_s": times.tolist(), "input_mm": blood.tolist()}


def _file_input(path: Path, times: Array, used: Mapping[str, Any]) -> dict[str, Any]:
    curve = read_input_function(path)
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
    if curve.is_plasma:
        found |= {"haematocrit": 0, "assumed": [n for n in used["assumed"] if n != "haematocrit"]}
    return found
