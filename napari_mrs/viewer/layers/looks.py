"""How each kind of value looks: the layers that it becomes, and their colours."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from napari.utils.colormaps import Colormap, CyclicLabelColormap

from napari_mrs.data import (
    MAX_CLASSES,
    RESULT_OF,
    Array,
    Case,
    Channel,
    Result,
    Spectra,
    Volume,
    class_colours,
    heatmap,
    is_normal,
)
from napari_mrs.errors import InputError
from napari_mrs.pipeline import holds_labels, whole_numbers
from napari_mrs.spectra import signal_map

from .content import Content, Role, is_pet, visiting

_CLEAR = (0, 0, 0, 0)
_MASK_COLOUR, _OUTLINE_COLOUR, _UNNAMED_COLOUR = (0, 1, 1, 1), (1, 1, 0, 1), (0.5, 0.5, 0.5, 1)
# Clear where there is little uptake, so that the anatomy shows through.
_FUSED = Colormap(
    [(0.4, 0, 0, 0), (0.8, 0.1, 0, 0.6), (1, 0.6, 0, 0.9), (1, 1, 0.7, 1)], name="fused PET"
)
_DOUBT = Colormap([(1, 0.6, 0, 0), (1, 0.6, 0, 0.1), (1, 0.6, 0, 0.9)], name="uncertainty")


def contents(value: Any, colour_blind: bool = False) -> list[Content]:
    """The layers for a value."""
    if isinstance(value, Case):
        return case_contents(value)
    if isinstance(value, Result):
        return result_contents(value, colour_blind)
    if isinstance(value, Spectra):
        return [spectra_content(value)]
    if not isinstance(value, Volume):
        raise InputError(f"expected Spectra, a Volume, a Case or a Result; got {type(value)}")
    if value.classes or holds_labels(value):
        # Only this name is trusted to bound the work: "pet_mask" may well be the tumour.
        role: Role = "mask" if value.name.lower() == "mask" else "truth"
        # A model's own labels become strokes only when the user accepts them.
        painted = value.classes and RESULT_OF not in value.header
        return [labels_content(value.name, "paint" if painted else role, value)]
    return [image_content(value.name, "channel", value)]


def case_contents(case: Case) -> list[Content]:
    found = [image_content("anatomy", "anatomy", case.anatomy)] if case.anatomy else []
    base = case.anatomy or most_anatomical(case.channels)
    for name, volume in case.channels.items():
        found.append(image_content(name, "channel", volume, volume is base or is_pet(name, volume)))
    found += [spectra_content(case.spectra, "spectra")] if case.spectra else []
    found += [labels_content("mask", "mask", case.mask)] if case.mask else []
    standards = {**case.truth, **({"histology": case.histology} if case.histology else {})}
    for name, volume in standards.items():
        truth = labels_content(name, "truth", volume)
        found.append(replace(truth, style={**truth.style, "visible": False}))
    return visiting(found, case.name)


def most_anatomical(channels: Any) -> Volume | None:
    """The channel to show the others on: not PET, and T2 or T1 before the rest, then the finest."""

    def rank(name: str) -> tuple[bool, bool, float]:
        kind = Channel.named(name, channels[name].unit).kind
        structural = kind in ("t1", "t2", "flair", "contrast-t1")
        return kind == "pet", not structural, round(channels[name].grid.spacing.prod(), 3)

    return channels[min(channels, key=rank)] if channels else None


def image_content(name: str, role: Role, volume: Volume, visible: bool = True) -> Content:
    # In a quantitative map the few highest values are the lesion, and must not saturate.
    channel = Channel.named(name, volume.unit)
    top = 99.9 if channel.quantitative else 99.5
    # But no tissue diffuses four times as fast as most does: such an ADC was fitted to noise.
    window = _window(volume.array, top, most_medians=4 if channel.kind == "adc" else None)
    style = {"visible": visible, "interpolation2d": "linear", **window}
    if is_pet(name, volume):
        style |= {"colormap": _FUSED, "opacity": 0.7}
    return Content(_marked(name, volume), role, volume, volume.array, style)


def map_content(name: str, volume: Volume) -> Content:
    """A derived map in false colour, clear where it is NaN."""
    style = {"colormap": "viridis", "opacity": 0.7, **_window(volume.array, 99)}
    return Content(_marked(name, volume), "map", volume, volume.array, style)


def spectra_content(spectra: Spectra, name: str | None = None) -> Content:
    signal = signal_map(spectra).astype(np.float32)
    signal[signal == 0] = np.nan
    top = _window(signal, 98)["contrast_limits"][1]
    style = {"colormap": "viridis", "opacity": 0.25, "contrast_limits": (0, top)}
    return Content(_marked(name or spectra.name, spectra), "spectra", spectra, signal, style)


def labels_content(name: str, role: Role, volume: Volume) -> Content:
    """Labels on a copy of the volume, since the layer can be painted on."""
    plain = volume.array.dtype == np.uint8 and volume.array.ndim == 3
    array = np.array(volume.array if plain else whole_numbers(volume))
    style: dict[str, Any] = {"opacity": 1.0, "contour": int(role != "paint")}
    if volume.classes and role != "mask":
        style["colormap"] = class_colormap(volume.classes)
    else:
        colour = _MASK_COLOUR if role == "mask" else _OUTLINE_COLOUR
        style["colormap"] = _label_colormap([], colour)
    return Content(_marked(name, volume), role, replace(volume, array=array), array, style)


def result_contents(result: Result, colour_blind: bool = False) -> list[Content]:
    colormap = class_colormap(result.classes)
    mixed = _of_result(result, "heatmap", heatmap(result, colour_blind), opacity=0.45)
    return [
        replace(mixed, colour_blind=colour_blind),
        _of_result(result, "labels", result.labels, colormap=colormap, visible=False),
    ]


def uncertainty_content(result: Result, uncertainty: Array) -> Content:
    return _of_result(result, "uncertainty", uncertainty, colormap=_DOUBT, contrast_limits=(0, 1))


def class_colormap(
    classes: Sequence[str], colour_blind: bool = False, outlined: bool = False
) -> CyclicLabelColormap:
    """In outline, normal tissue is not drawn: its line would only double the others."""
    colours = zip(classes, class_colours(classes, colour_blind).tolist(), strict=True)
    named = [_CLEAR if outlined and is_normal(name) else (*rgb, 1) for name, rgb in colours]
    return _label_colormap(named, _UNNAMED_COLOUR)


def _label_colormap(first: list[Any], rest: Any) -> CyclicLabelColormap:
    # A direct colormap would say this more plainly, but napari takes seconds to compile it.
    return CyclicLabelColormap(colors=[_CLEAR, *first, *[rest] * (MAX_CLASSES + 1 - len(first))])


def _of_result(result: Result, role: Role, array: Array, **style: Any) -> Content:
    name = f"{role} of {result.name}" + " (model trained on simulated data)" * result.simulated
    return Content(name, role, result, array, style)


def _marked(name: str, value: Spectra | Volume) -> str:
    return name + " (no position)" * (value.affine is None)


def _sample(array: Array) -> Array:
    """About 100,000 values from all over the array."""
    step = max(1, round((np.prod(array.shape[:3]) / 1e5) ** (1 / 3)))
    return array[::step, ::step, ::step].ravel("K")


def _window(array: Array, top_centile: float, most_medians: float | None = None) -> dict[str, Any]:
    """Contrast limits that ignore the background and a few extreme voxels, unless they are all."""
    extremes = [np.fmin.reduce(array, axis=None), np.fmax.reduce(array, axis=None)]
    values = _sample(array).astype(float)
    values = values[np.isfinite(values) & (values != 0)]
    known = np.r_[0.0, values, [extreme for extreme in extremes if np.isfinite(extreme)]]
    limits = whole = known.min(), known.max() if np.ptp(known) else 1.0
    if values.size:
        low, median, high = np.percentile(values, [0.5, 50, top_centile])
        if most_medians and median > 0:
            high = min(high, most_medians * median)
        limits = (min(low, 0), high) if low < high else whole
    return {"contrast_limits": limits, "contrast_limits_range": whole}
