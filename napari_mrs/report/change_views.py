"""How a change is shown, alike in its report and in the window."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from napari_mrs.data import FROM_SPECTRA, Array, Change, Volume

from .backdrops import Backdrop
from .panels import shaded

VISITS = ("Before", "After")
OUTLINE_COLOURS = ((0.25, 0.9, 1.0), (0.35, 1.0, 0.3))  # of each visit
GREYS = np.array([(0.0, 0, 0), (1, 1, 1)])
_HEAT = np.array([(0.2, 0.05, 0.4), (0.7, 0.15, 0.45), (0.98, 0.55, 0.1), (1, 1, 0.65)])
# No change is dark, as the rest of an image's ground is.
FALL_AND_RISE = np.array(
    [(0.6, 0.8, 1), (0.1, 0.35, 0.85), (0.1, 0.1, 0.1), (0.85, 0.25, 0.1), (1, 0.85, 0.5)]
)
_OVER_ANATOMY = 0.7
_LEAST_RANGE = 0.25  # of an image's window, so that noise alone stays dark

# In full, and briefly.
_PERCIST = (
    "PERCIST 1.0, for FDG PET, uses a fall or a rise of 30 % and 0.8 units in the peak of the "
    "hottest lesion, and a rise of 75 % in TLG. Its peak is SULpeak, normalised to lean body mass, "
    "and not SUVpeak by body weight.",
    "PERCIST uses ±30 % in SULpeak (by lean body mass).",
)
_RANO = (
    "RANO, for gliomas, uses a fall of 50 % or a rise of 25 % in the summed products of the "
    "enhancing lesions' perpendicular diameters. For a sphere these are 65 % and 40 % in volume.",
    "RANO uses −50 % and +25 % in the product of diameters.",
)
_NO_CATEGORY = "The criteria ask for more than these figures, so no response category is given."


class Shading(NamedTuple):
    """An image, and the colours that run from `low` to `high`."""

    volume: Volume
    low: float
    high: float
    colours: Array = GREYS

    @property
    def is_coarse(self) -> bool:
        """Whether its voxels are those of spectra, which are not blurred into one another."""
        return FROM_SPECTRA in self.volume.header

    def rgba(self, values: Array) -> Array:
        """From 0 to 1, and clear where there is no data."""
        shares = np.nan_to_num((values - self.low) / (self.high - self.low))
        alpha = np.isfinite(values) * (_OVER_ANATOMY if self.is_coarse else 1)
        return np.dstack([shaded(shares, self.colours), alpha])


class View(NamedTuple):
    """One channel in three panels: before, after and the difference. Each is a stack of images."""

    label: str
    before: list[Shading]
    after: list[Shading]
    difference: list[Shading]  # empty if there is none

    @property
    def stacks(self) -> list[list[Shading]]:
        return [self.before, self.after, self.difference]


def views_of(change: Change) -> list[View]:
    """The most telling first: PET or ratios, and then the image on which lesions were outlined."""
    minor = {
        measure.name for measure in change.measures if measure.is_ratio and not measure.is_main
    }
    shadings = {n: _shadings(change, n) for n in change.images if f"{n}_mean" not in minor}
    fine = [both for both in shadings.values() if not both[0].is_coarse]
    beneath = [[each] for each in fine[-1]] if fine else [[], []]

    def rank(name: str) -> tuple[bool, bool]:
        image = change.images[name][0]
        is_outlined = any(image.grid.matches(outline.grid) for outline in change.outlines[:1])
        is_measured = any(m.name == f"{name}_suvpeak" for m in change.measures)
        return not (is_measured or FROM_SPECTRA in image.header), not is_outlined

    views = []
    for name in sorted(shadings, key=rank):
        before, after = shadings[name]
        under = beneath if before.is_coarse else [[], []]
        difference = []
        if volume := change.differences.get(name):
            is_relative = (volume.unit or "").startswith("%")
            least = _LEAST_RANGE * (200 if is_relative else before.high - before.low)
            difference = [*under[0], _about_zero(volume, least)]
        views.append(View(before.volume.name, [*under[0], before], [*under[1], after], difference))
    for name in change.differences.keys() - shadings.keys():
        difference = [_about_zero(change.differences[name], least=1)]
        views.append(View(name.replace("_", " ").capitalize(), [], [], difference))
    has_shapes = any(outline.array.size > 1 for outline in change.outlines)
    return views or [View("Outlines", [], [], [])] * has_shapes


def _shadings(change: Change, name: str) -> list[Shading]:
    """Values that compare share one window, so that a change shows."""
    images = [Backdrop.of(name, image) for image in change.images[name]]
    first = images[0]
    if FROM_SPECTRA in first.volume.header:
        high = max(image.high for image in images)
        return [Shading(image.volume, 0, high, _HEAT) for image in images]
    if first.channel.quantitative and first.volume.unit == images[1].volume.unit:
        peaks = (change.totals.get(f"{name}_suvpeak_{visit}") for visit in ("before", "after"))
        high = max(filter(None, peaks), default=max(image.high for image in images))
        images = [replace(image, low=0, high=high) for image in images]
    return [Shading(image.volume, image.low, image.high) for image in images]


def _about_zero(difference: Volume, least: float) -> Shading:
    step = max(round((difference.array.size / 1e5) ** (1 / 3)), 1)
    sizes = np.abs(difference.array[::step, ::step, ::step])
    sizes = sizes[np.isfinite(sizes)]
    limit = float(f"{max(np.quantile(sizes, 0.999) if sizes.size else 0, least):.2g}")
    return Shading(difference, -limit, limit, FALL_AND_RISE)


def place_of(change: Change, number: int) -> Array:
    """A point in a row's lesion, in RAS mm: where the earlier visit has it, if it does."""
    for outline in change.outlines:
        if len(voxels := np.argwhere(outline.array == number)):
            apart = (voxels - voxels.mean(axis=0)) * outline.grid.spacing
            return outline.grid.to_ras(voxels[(apart**2).sum(axis=1).argmin()])
    raise IndexError(f"no outline holds lesion {number}")


def criteria(change: Change, briefly: bool = False) -> list[str]:
    """The percentages that response criteria use, for those measures that the change has."""
    names = [measure.name for measure in change.measures if measure.is_main]
    applies = any(name.endswith("_suvpeak") for name in names), "diameter_product_mm2" in names
    said = [each[briefly] for each, is_so in zip((_PERCIST, _RANO), applies, strict=True) if is_so]
    return said + [_NO_CATEGORY] * bool(said and not briefly)
