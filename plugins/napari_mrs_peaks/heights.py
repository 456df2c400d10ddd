"""What the three methods share: which peaks to measure, and the maps and plots of them."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Self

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
from napari_mrs.spectra import against_own_normal

from .measuring import Peaks, measure

# The peaks, then their reference. In brain: choline, NAA and two lipids, over creatine.
_EX_VIVO = (5.3, 3.5, 3.4, 3.2, 3.0, 2.2, 0.9), 1.3
_BRAIN = (3.21, 2.01, 1.3, 0.9), 3.03
_ROWS_AT_ONCE = 512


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
        Judge a grid against its own normal tissue, since people differ.
    """

    takes = "spectra"
    preparation = Preparation.ex_vivo()

    peaks: tuple[float, ...] | None = None
    reference: float | None = None
    tolerance_ppm: Annotated[float, {"min": 0, "max": 0.5}] = 0.04
    adapt: bool = True

    @property
    def centres(self) -> tuple[float, ...]:
        """The ppm of each peak, and last that of the reference."""
        peaks, reference = _EX_VIVO if self.preparation.preset == "ex-vivo" else _BRAIN
        reference = reference if self.reference is None else self.reference
        others = dict.fromkeys(ppm for ppm in self.peaks or peaks if ppm != reference)
        if not others:
            raise InputError(f"peaks must hold a peak besides the reference; got {reference}")
        return (*others, reference)

    @abstractmethod
    def learn(self, heights: Array, widths: Array, samples: Samples) -> None:
        """Fit to log heights over the reference, (rows, peaks), and log widths, with its own."""

    @abstractmethod
    def probabilities(self, heights: Array, widths: Array) -> Array:
        """The (rows, classes) for the same."""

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
        # Where something else towers over all the peaks, their heights say nothing.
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
