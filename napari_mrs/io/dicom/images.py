"""The values of an image series, in real units."""

import re
from datetime import datetime, time
from math import isfinite
from typing import Any

import numpy as np

from napari_mrs.data import Array, Channel, Volume
from napari_mrs.errors import InputError
from napari_mrs.progress import checkpoint

from .header import Frame, grouped
from .stack import Stack

# What `Volume.header` gets, as name: (DICOM keywords, factor to its unit)
_HEADER_VALUES = {
    "repetition_time": (("RepetitionTime",), 1e-3),
    "echo_time": (("EffectiveEchoTime", "EchoTime"), 1e-3),
    "flip_deg": (("FlipAngle",), 1),
    "tesla": (("MagneticFieldStrength",), 1),
}


def image_volume(stack: Stack, scales: Array, unit: str | None, **header: Any) -> Volume:
    """The stack's pixels times `scales[..., 0]` plus `scales[..., 1]`, a pair for each frame."""
    first = stack.volumes[0][0]
    for name, (keys, factor) in _HEADER_VALUES.items():
        if value := first.number(*keys):
            header[name] = round(value * factor, 9)
    if re.fullmatch("[A-Z]{2}", modality := first.text("Modality")):
        header["modality"] = modality
    # In Siemens' segmented TurboFLASH, TR is the time of a whole train of pulses.
    sequence = first.text("SequenceName") or first.text("PulseSequenceName")
    if "tfl" in sequence and header.get("repetition_time", 0) > 5 * header.get("echo_time", 0):
        header["pulse_train"] = True
    if len(stack.volumes) == 1 and first.acquired:  # to time frames that come as separate series
        midnight = datetime.combine(first.acquired.date(), time())
        header["time_of_day_s"] = (first.acquired - midnight).total_seconds()
    values = _pixels(stack, scales)
    return Volume(
        values.T if len(values) > 1 else values[0].T,
        stack.grid.affine,
        unit=unit,
        b_values=stack.b_values,
        times=stack.times,
        header=header,
    )


def read_image(stack: Stack) -> Volume:
    first = stack.volumes[0][0]
    mapped = _diffusivity(first.code("MeasurementUnitsCodeSequence"))
    scales = np.array([[rescale(f, bool(mapped)) for f in volume] for volume in stack.volumes])
    unit = mapped or _diffusivity(first.text("RescaleType"))
    if not unit and first.made_by("PHILIPS") and len(stack.volumes) > 1:
        # Philips scales each series for display. Volumes are brought to the first one's scale.
        gains = [volume[0].number("PhilipsScaleSlope") or 0 for volume in stack.volumes]
        if min(gains) > 0:
            shown = scales[:, 0, 0] * gains
            scales *= (shown[0] / shown)[:, None, None]
    return image_volume(stack, scales, unit)


def rescale(frame: Frame, mapped: bool) -> tuple[float, float]:
    """Slope and intercept, from the real-world value mapping if `mapped`."""
    prefix = "RealWorldValue" if mapped else "Rescale"
    slope, intercept = frame.number(f"{prefix}Slope"), frame.number(f"{prefix}Intercept") or 0
    if slope is None and not mapped:
        slope = 1
    if not slope or not isfinite(slope + intercept):
        raise InputError(f"{prefix}Slope must be a number other than 0; found {slope}")
    return slope, intercept


def _diffusivity(stated: str) -> str | None:
    unit = re.sub(r"[.*^ ]", "", stated)  # UCUM writes 10*-6.mm2/s
    return unit if re.search("2/m?s$", unit) and Channel.named("", unit).kind == "adc" else None


def _pixels(stack: Stack, scales: Array) -> Array:
    """(volumes, slices, rows, columns). Each file is decoded once, and scaled at once."""
    places = {f: (v, s) for v, volume in enumerate(stack.volumes) for s, f in enumerate(volume)}
    files = grouped(places, lambda frame: frame.instance)
    scaled, values = (scales != (1, 0)).any(), None
    for done, (instance, frames) in enumerate(files.items()):
        checkpoint("Reading DICOM images", done, len(files))
        pixels = instance.pixels()
        if values is None:
            shape = (len(stack.volumes), *stack.grid.shape[::-1])
            values = np.zeros(shape, np.float32 if scaled else pixels.dtype.newbyteorder("="))
        if not scaled and not np.can_cast(pixels.dtype, values.dtype):
            values = values.astype(np.float32)
        for frame in frames:
            plane, (slope, intercept) = values[places[frame]], scales[places[frame]].tolist()
            plane[:] = pixels[frame.index]
            if slope != 1:
                plane *= slope
            if intercept:
                plane += intercept
    assert values is not None
    return values
