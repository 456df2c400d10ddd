"""Peak heights and widths above the baseline, and what the three methods share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np

from napari_mrs import (
    Array,
    InputError,
    Method,
    Plot,
    Prediction,
    Preparation,
    Samples,
    Series,
    Voxels,
    checkpoint,
)
from napari_mrs.spectra import against_own_normal, clipped_baseline

_ROWS_AT_ONCE = 512
_WATER_PPM = (4.4, 5.0)
_WIDEST_PPM = 0.3
_NOISE_LAG_PPM = 0.03  # beyond the broadening, which makes neighbouring points alike
_DYNAMIC_RANGE = 1000


class PresetPeaks(NamedTuple):
    """What is measured under one preset, unless the parameters say otherwise."""

    peaks: tuple[float, ...]  # ppm
    reference: float  # the ppm of the peak that divides the rest
    cho_cr: Literal["area", "height"]


# Choline, NAA and two lipids, over creatine. In vivo, choline and creatine overlap too much for
# their widths to be measured well.
_BRAIN = PresetPeaks((3.21, 2.01, 1.3, 0.9), 3.03, "height")
_PRESETS = {
    "ex-vivo": PresetPeaks((5.3, 3.5, 3.4, 3.2, 3.0, 2.2, 0.9), 1.3, "area"),
    "brain": _BRAIN,
    "none": _BRAIN,
}


class Peaks(NamedTuple):
    """`ppm`, `heights` and `widths_ppm` are (rows, peaks)."""

    baseline: Array
    ppm: Array  # where each top was found
    heights: Array  # never under the noise, so that they have a logarithm
    widths_ppm: Array  # full, at half height
    prominence: Array  # (rows,): the tallest of these peaks over the tallest signal of any kind


@dataclass
class PeakHeights(Method):
    """A classifier of the logarithms of peak heights, each over that of a reference peak.

    Parameters
    ----------
    peaks
        The ppm of each peak. If unset, the paper's seven ex vivo, and four with preset brain.
    reference
        The ppm of the peak that divides the rest. If unset, 1.3, or creatine in brain.
    tolerance_ppm
        How far the top of a peak may lie from its ppm.
    adapt
        Correct each grid by its own normal-appearing tissue, as spectra vary between subjects.
    """

    takes = "spectra"
    preparation = Preparation.ex_vivo()
    follows_field = True

    peaks: tuple[float, ...] | None = None
    reference: float | None = None
    tolerance_ppm: Annotated[float, {"min": 0, "max": 0.5}] = 0.04
    adapt: bool = True

    @property
    def preset_peaks(self) -> PresetPeaks:
        return _PRESETS[self.preparation.preset]

    @property
    def centres(self) -> tuple[float, ...]:
        """The ppm of each peak, and last that of the reference."""
        peaks, reference, _ = self.preset_peaks
        reference = reference if self.reference is None else self.reference
        others = dict.fromkeys(ppm for ppm in self.peaks or peaks if ppm != reference)
        if not others:
            raise InputError(f"peaks must hold a peak besides the reference; got {reference}")
        return (*others, reference)

    @abstractmethod
    def learn(self, heights: Array, widths: Array, samples: Samples) -> None:
        """Fit to log heights over the reference, and to log widths, the reference's last."""

    @abstractmethod
    def probabilities(self, heights: Array, widths: Array) -> Array:
        """The (rows, classes) probabilities, from the inputs that `learn` takes."""

    def features(self, voxels: Voxels) -> Array:
        rows = []
        for start in range(0, len(voxels.values), _ROWS_AT_ONCE):
            checkpoint("Measuring peaks", start, len(voxels.values))
            found = self._measure(voxels.values[start : start + _ROWS_AT_ONCE])
            ratios = found.heights[:, :-1] / found.heights[:, -1:]
            rows.append(np.c_[np.log(ratios), np.log(found.widths_ppm), found.prominence])
        return np.concatenate(rows, dtype=np.float32)

    def split(self, features: Array) -> tuple[Array, Array, Array]:
        """Log heights, log widths and prominence."""
        count = len(self.centres) - 1
        return features[:, :count], features[:, count:-1], features[:, -1]

    def fit(self, samples: Samples) -> Self:
        heights, widths, prominence = self.split(samples.features)
        self.least_prominence_ = float(np.quantile(prominence, 0.05)) / 2
        self.quartiles_ = np.array(
            [
                np.quantile(heights[samples.labels == index], [0.25, 0.5, 0.75], axis=0)
                for index in range(len(samples.classes))
            ]
        )
        self.learn(heights, widths, samples)
        return self

    def predict(self, features: Array) -> Prediction:
        heights, widths, prominence = self.split(features)
        maps = {f"height_{self.centres[k]}": np.exp(column) for k, column in enumerate(heights.T)}
        maps |= {f"width_{self.centres[k]}": np.exp(column) for k, column in enumerate(widths.T)}
        # Where some other signal is far taller than all the peaks, their heights are unreliable.
        unfamiliar = prominence < self.least_prominence_
        return Prediction(self.probabilities(heights, widths), maps, unfamiliar)

    def refine(self, prediction: Prediction, voxels: Voxels) -> Prediction:
        if not self.adapt:
            return prediction
        heights, widths, _ = self.split(voxels.values)
        return against_own_normal(
            lambda adapted: Prediction(self.probabilities(adapted, widths)),
            self.quartiles_[:, 1],
            prediction,
            replace(voxels, values=heights),
            pools_grades=self.pools_grades,
        )

    def explain(self, values: Array, features: Array, classes: Sequence[str]) -> Plot:
        ppm, found = self.preparation.ppm, self._measure(values[None])
        baseline, tops, heights, widths = (part[0] for part in found[:4])
        feet, gaps = np.interp(tops, ppm, baseline), np.full(len(tops), np.nan)
        sides, half = (tops - widths / 2, tops + widths / 2), feet + heights / 2
        series = [
            Series(ppm, values, "spectrum"),
            Series(ppm, baseline, "baseline"),
            Series(np.repeat(tops, 3), np.c_[feet, feet + heights, gaps].ravel(), "heights"),
            Series(np.c_[*sides, gaps].ravel(), np.repeat(half, 3), "widths"),
        ]
        return Plot("Peaks above the baseline", series, "ppm", "signal")

    def plots(self, classes: Sequence[str]) -> list[Plot]:
        ppm = np.array(self.centres[:-1])
        # The classes stand side by side at each peak.
        offsets = 0.02 * (np.arange(len(classes)) - (len(classes) - 1) / 2)
        series = []
        for name, offset, (low, middle, high) in zip(
            classes, offsets, self.quartiles_, strict=True
        ):
            ranges = np.c_[low, high, np.full(len(ppm), np.nan)].ravel()
            series += [
                Series(ppm + offset, middle, name, "points"),
                Series(np.repeat(ppm + offset, 3), ranges, name),
            ]
        y_label = f"log of the height over that at {self.centres[-1]} ppm"
        return [Plot("Median and quartiles of each class", series, "ppm", y_label)]

    def _measure(self, spectra: Array) -> Peaks:
        return measure(spectra, self.preparation.ppm, self.centres, self.tolerance_ppm)


def measure(spectra: Array, ppm: Array, centres: Sequence[float], tolerance_ppm: float) -> Peaks:
    """Take the highest point within `tolerance_ppm` of each centre, in real (rows, points)."""
    step = ppm[1] - ppm[0]
    if outside := [centre for centre in centres if not ppm[0] <= centre <= ppm[-1]]:
        raise InputError(
            f"peaks and reference must lie within ppm_range, {ppm[0]:g} to {ppm[-1]:g}; "
            f"got {outside[0]:g}"
        )
    baseline = clipped_baseline(spectra, ppm)
    above = spectra - baseline
    reach = int(tolerance_ppm / step + 1e-6)
    nearest = np.abs(ppm - np.array(centres)[:, None]).argmin(axis=1)
    windows = np.clip(nearest[:, None] + np.arange(-reach, reach + 1), 0, len(ppm) - 1)
    tops = windows[np.arange(len(centres)), above[:, windows].argmax(axis=-1)]
    heights = np.take_along_axis(above, tops, axis=1)

    tallest = above.max(axis=1, where=(ppm < _WATER_PPM[0]) | (ppm > _WATER_PPM[1]), initial=1e-30)
    floor = np.maximum(_noise(spectra, step), tallest / _DYNAMIC_RANGE)
    prominence = heights.max(axis=1) / tallest
    heights = np.maximum(heights, floor[:, None])
    widths = step * _widths(above, tops, heights, max(int(_WIDEST_PPM / 2 / step), 1))
    return Peaks(baseline, ppm[tops], heights, widths, prominence)


def _noise(spectra: Array, step: float) -> Array:
    """The standard deviation of the noise, from the median of second differences."""
    coarse = spectra[:, :: max(round(_NOISE_LAG_PPM / step), 1)]
    if coarse.shape[1] < 3:
        return np.zeros(len(spectra))
    return np.median(np.abs(np.diff(coarse, 2)), axis=1) / (0.6745 * np.sqrt(6))


def _widths(above: Array, tops: Array, heights: Array, reach: int) -> Array:
    """Full widths at half height, in points."""
    outwards = np.array([[-1], [1]]) * np.arange(reach + 1)
    where = np.clip(tops[..., None, None] + outwards, 0, above.shape[1] - 1)
    flanks = above[np.arange(len(above))[:, None, None, None], where] / heights[..., None, None]
    flanks[..., 0] = 1
    flanks[..., -1] = np.minimum(flanks[..., -1], 0.5)
    crossing = (flanks <= 0.5).argmax(axis=-1, keepdims=True)
    before, after = (np.take_along_axis(flanks, crossing - k, axis=-1) for k in (1, 0))
    halves = (crossing - (0.5 - after) / (before - after))[..., 0]
    # A flank that runs into a neighbour is cut short, at not much more than the free flank.
    return np.minimum(halves, 1.5 * halves[..., ::-1]).sum(axis=-1)
