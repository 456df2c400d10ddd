"""The values of an image series, in real units."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from napari_mrs.data import Array, Volume
from napari_mrs.errors import InputError
from napari_mrs.progress import checkpoint

from ..acquisition import GAIN, acquisition
from ..stated import Select
from .clock import seconds_of_day
from .header import Frame, grouped
from .scales import Scale, philips_gain, scale_of
from .stack import Stack


def read_image(stack: Stack, select: Select) -> Volume:
    scales = {frame: scale_of(frame, select) for frame in stack.frames}
    unit, *others = dict.fromkeys(scale.unit for scale in scales.values())
    if others:
        raise InputError(f"the images differ in unit: {unit or 'none'} and {others[0] or 'none'}")
    gains: list[Any] = [philips_gain(frame, scale) for frame, scale in scales.items()]
    if None in gains:
        return image_volume(stack, scales, unit)
    # Every frame is brought to the first one's gain, which the header keeps for later joins.
    for (frame, scale), gain in zip(scales.items(), gains, strict=True):
        scales[frame] = scale.times(gains[0] / gain)
    return image_volume(stack, scales, unit, **{GAIN: gains[0]})


def image_volume(
    stack: Stack, scales: Mapping[Frame, Scale], unit: str | None, **header: Any
) -> Volume:
    first = stack.volumes[0][0]
    started = first.acquired if len(stack.volumes) == 1 else None
    header |= acquisition(
        modality=first.text("Modality"),
        sequence=first.text("SequenceName") or first.text("PulseSequenceName"),
        time_of_day_s=seconds_of_day(started) if started else None,
        repetition_time=(first.number("RepetitionTime") or 0) / 1000,
        echo_time=(first.number("EffectiveEchoTime", "EchoTime") or 0) / 1000,
        flip_deg=first.number("FlipAngle"),
        tesla=first.number("MagneticFieldStrength"),
    )
    values = _pixels(stack, scales)
    return Volume(
        values.T if len(values) > 1 else values[0].T,
        stack.grid.affine,
        unit=unit,
        b_values=stack.b_values,
        times=stack.times,
        header=header,
    )


def _pixels(stack: Stack, scales: Mapping[Frame, Scale]) -> Array:
    """(volumes, slices, rows, columns). Each file is decoded once, and scaled at once."""
    places = {f: (v, s) for v, volume in enumerate(stack.volumes) for s, f in enumerate(volume)}
    files = grouped(places, lambda frame: frame.instance)
    scaled, values = not all(scale.changes_nothing for scale in scales.values()), None
    for done, (instance, frames) in enumerate(files.items()):
        checkpoint("Reading DICOM images", done, len(files))
        pixels = instance.pixels()
        if values is None:
            shape = (len(stack.volumes), *stack.grid.shape[::-1])
            values = np.zeros(shape, np.float32 if scaled else pixels.dtype.newbyteorder("="))
        if not scaled and not np.can_cast(pixels.dtype, values.dtype):
            values = values.astype(np.float32)
        for frame in frames:
            scales[frame].apply(pixels[frame.index], values[places[frame]])
    assert values is not None
    return values
