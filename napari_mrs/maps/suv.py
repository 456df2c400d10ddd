"""An SUV map from PET."""

import re
from dataclasses import replace
from datetime import time
from pathlib import Path

import numpy as np

from napari_mrs.data import Volume, standard_unit
from napari_mrs.errors import InputError, Remedy, UnstatedError, about
from napari_mrs.io import read_suv, reading
from napari_mrs.volumes import suv_factor

from .inputs import Image, Select, as_volume, check_ranges, giving

_RANGES = {
    "weight_kg": (0.005, 500),
    "dose_mbq": (0.01, 10_000),
    "uptake_min": (-15, 30 * 1440),
    "half_life_s": (60, 1e8),
}


def suv_map(
    pet: Image,
    *,
    weight_kg: float | None = None,
    dose_mbq: float | None = None,
    injection_time: str | None = None,
    uptake_min: float | None = None,
    half_life_s: float | None = None,
    select: Select | None = None,
) -> Volume:
    """Body-weight SUV. A value that is given wins over the headers.

    Parameters
    ----------
    pet
        A PET series in DICOM, or an image in Bq/mL that is decay-corrected to the scan's start.
    weight_kg
        The patient's weight.
    dose_mbq
        The activity injected, at the time of injection.
    injection_time
        On the scanner's clock, as HH:MM or HH:MM:SS.
    uptake_min
        Minutes from the injection to the start of the scan, in place of the injection time.
    half_life_s
        The radionuclide's half-life: 6586.2 for ¹⁸F.
    select
        Which series, if a DICOM folder holds several.
    """
    given = {
        "weight_kg": weight_kg,
        "dose_mbq": dose_mbq,
        "uptake_min": uptake_min,
        "half_life_s": half_life_s,
    }
    check_ranges(_RANGES, **given)
    if injection_time and uptake_min is not None:
        raise InputError(
            "the time of injection is given twice",
            Remedy("injection_time", "give {} or {}, not both", others=("uptake_min",)),
        )
    clock = _clock(injection_time) if injection_time else None
    if not isinstance(pet, Volume):
        with reading(path := Path(pet).expanduser()):
            if suv := read_suv(path, select or {}, injection_time=clock, **given):
                return replace(suv, name="suv")
    activity = as_volume(pet, select)
    with about(activity.name):
        by_hand = {name: value for name, value in given.items() if value is not None}
        if standard_unit(activity.unit)[0] != "SUV":
            return _from_activity(activity, by_hand)
        if by_hand or clock:
            raise InputError("it is in SUV already; to change a value, start from the DICOM files")
        return replace(activity, name="suv")


def _clock(text: str) -> time:
    try:
        return time.fromisoformat(re.sub(r"^(\d:)", r"0\1", text.strip()))
    except ValueError:
        raise InputError(
            f"{text!r} is not a time of day",
            Remedy("injection_time", "write {} as HH:MM or HH:MM:SS"),
        ) from None


def _from_activity(activity: Volume, given: dict[str, float]) -> Volume:
    unit, to_bq_ml = standard_unit(activity.unit)
    if unit not in ("Bq/mL", None):
        raise InputError(f"SUV needs activity in Bq/mL; found {unit}")
    if missing := [name for name in _RANGES if name not in given]:
        message = "only DICOM states the injection"
        raise UnstatedError(message, dict.fromkeys(missing, ()), giving(missing))
    half_lives = 60 * given["uptake_min"] / given["half_life_s"]
    if half_lives > 20:
        raise InputError(
            f"the uptake time is {half_lives:.0f} half-lives",
            Remedy("uptake_min", "check the units of {} and {}", others=("half_life_s",)),
        )
    factor = to_bq_ml * suv_factor(given["weight_kg"], given["dose_mbq"], half_lives)
    values = activity.array.astype(np.float32) * np.float32(factor)
    if unit is None and (peak := np.nanmax(values)) < 0.1:
        raise InputError(f"the highest SUV would be {peak:.2g}, so the image is not in Bq/mL")
    header = {**activity.header, **given, "given": list(given)}
    return replace(activity, array=values, unit="SUV", header=header, name="suv")
