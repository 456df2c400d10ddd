"""The files that lie beside a NIfTI image: b-values, and the JSON of dcm2niix and BIDS."""

import json
import os
import re
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from napari_mrs.data import Array
from napari_mrs.errors import InputError

from .acquisition import GAIN, acquisition
from .dicom.clock import from_time, seconds_of_day
from .table import read_text

SIDECARS = (".json", ".bval", ".bvals", ".bvec", ".bvecs")
_SUFFIX = re.compile(r"\.((nii|hdr|img)(\.gz)?|json|bvals?|bvecs?)$", re.IGNORECASE)
_SETTLED_S = 3  # A folder's time of change can be as coarse as 2 s.
_ABOVE_ANY_SUV = 1000


def scan_name(path: Path) -> str:
    return _SUFFIX.sub("", path.name)


def beside(path: Path, *suffixes: str) -> Path | None:
    """The file of the same name with the first of these suffixes, in any letter case."""
    names = [scan_name(path) + suffix for suffix in suffixes]
    if exact := next((p for p in map(path.with_name, names) if p.is_file()), None):
        return exact
    with suppress(OSError):
        changed = path.parent.stat().st_mtime
        # A folder of thousands of cases must not be listed again for each.
        listing = _names if time.time() - changed > _SETTLED_S else _names.__wrapped__
        found = listing(path.parent.absolute(), changed)
        return next((path.with_name(found[n.lower()]) for n in names if n.lower() in found), None)
    return None


@lru_cache(16)
def _names(folder: Path, changed: float) -> dict[str, str]:
    with os.scandir(folder) as entries:
        return {entry.name.lower(): entry.name for entry in entries if entry.is_file()}


def b_values_beside(path: Path, frames: int) -> tuple[float, ...]:
    if (bval := beside(path, ".bval", ".bvals")) is None:
        return ()
    try:
        b_values = tuple(map(float, re.findall(r"[^\s,;\0]+", read_text(bval))))
    except ValueError:  # The image is of use without them, and an ADC map will ask.
        return ()
    if len(b_values) != frames > 1:
        raise InputError(f"has {frames} frames, but {bval.name} {len(b_values)} b-values")
    return b_values if len(b_values) == frames else ()


def fields_beside(path: Path, array: Array) -> dict[str, Any]:
    """The header and unit of a `Volume`, from those values of the JSON that name no one."""
    stated = {}
    if file := beside(path, ".json"):
        with suppress(ValueError, TypeError, RecursionError):  # It is optional, so may be anything.
            stated = dict(json.loads(read_text(file).rstrip("\0"), strict=False))

    def number(*keys: str) -> float | None:
        values = (stated.get(key) for key in keys)
        return next((v for v in values if isinstance(v, int | float) and 0 < v < np.inf), None)

    def text(*keys: str) -> str:
        return " ".join(str(stated[key]) for key in keys if key in stated)

    started = from_time(text("AcquisitionTime"), "") if array.ndim == 3 else None
    header = acquisition(
        modality=text("Modality"),
        sequence=text("SequenceName", "PulseSequenceName"),
        time_of_day_s=seconds_of_day(started) if started else None,
        repetition_time=number("RepetitionTimeExcitation", "RepetitionTime"),
        echo_time=number("EchoTime"),
        flip_deg=number("FlipAngle"),
        tesla=number("MagneticFieldStrength"),
    )
    # dcm2niix takes the gain out, unless it is run with -p n.
    if stated.get("UsePhilipsFloatNotDisplayScaling"):
        header[GAIN] = 1.0
    elif own_slope := number("PhilipsScaleSlope"):
        header[GAIN] = own_slope * (number("PhilipsRescaleSlope") or 1)
    # An image that was converted to SUV often keeps its sidecar.
    unit = text("Units").lower().replace("/", "")
    is_activity = unit == "bqml" and np.nanmax(array) > _ABOVE_ANY_SUV
    return {"header": header} | ({"unit": "Bq/mL"} if is_activity else {})
