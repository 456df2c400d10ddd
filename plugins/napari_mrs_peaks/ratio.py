"""The `cho-cr` method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

import numpy as np

from napari_mrs import Array, InputError, Plot, Prediction, Samples, Series, Voxels

from .discriminant import discriminant, posterior
from .heights import PeakHeights

_NO_GRADE = "are tumour by their Cho/Cr, which cannot tell their grade"


@dataclass
class CholineCreatine(PeakHeights):
    """A threshold on the ratio of choline to creatine.

    Parameters
    ----------
    ratio
        Of the areas, taken as height times width, or of the heights alone. Auto takes heights in
        brain, where the two peaks overlap too much for their widths to be measured well.
    certainty
        Tumour gets a grade only if that is this probable among the grades.
    """

    name = "cho-cr"

    ratio: Literal["auto", "area", "height"] = "auto"
    certainty: Annotated[float, {"min": 0, "max": 1}] = 0.9

    @classmethod
    def published(cls) -> Self:
        return cls(ratio="area", certainty=0, adapt=False)

    def learn(self, heights: Array, widths: Array, samples: Samples) -> None:
        ratios = self._log_ratios(heights, widths)
        self.slopes_, self.offsets_ = discriminant(ratios, samples.labels, samples.weights, 0)
        self.range_ = np.array([ratios.min(), ratios.max()])

    def probabilities(self, heights: Array, widths: Array) -> Array:
        return posterior(self._log_ratios(heights, widths), self.slopes_, self.offsets_)

    def predict(self, features: Array) -> Prediction:
        prediction = super().predict(features)
        ratios = np.exp(self._log_ratios(*self.split(features)[:2])[:, 0])
        return replace(prediction, maps={"cho_cr": ratios, **prediction.maps})

    def refine(self, prediction: Prediction, voxels: Voxels) -> Prediction:
        found = super().refine(prediction, voxels)
        grades = found.probabilities[:, 1:]
        is_ungraded = grades.max(axis=1) < self.certainty * grades.sum(axis=1)
        is_ungraded &= found.probabilities.argmax(axis=1) > 0
        if not is_ungraded.any():
            return found
        if found.unfamiliar is not None:
            is_ungraded |= found.unfamiliar
        return replace(found, unfamiliar=is_ungraded, doubt=_NO_GRADE)

    def plots(self, classes: Sequence[str]) -> list[Plot]:
        ratios = np.linspace(self.range_[0], self.range_[1], 200)
        curves = zip(
            posterior(ratios[:, None], self.slopes_, self.offsets_).T, classes, strict=True
        )
        series = [Series(np.exp(ratios), curve, name) for curve, name in curves]
        title = "The thresholds lie where the curves cross"
        return [*super().plots(classes), Plot(title, series, "Cho/Cr", "probability")]

    def _log_ratios(self, heights: Array, widths: Array) -> Array:
        """(rows, 1). The reference's log height over itself is 0."""
        distances = np.abs(np.subtract.outer((3.21, 3.02), self.centres))
        if distances.min(axis=1).max() > 0.08:
            raise InputError(
                "peaks and reference must include choline (3.2) and creatine (3.0); "
                f"got {', '.join(map(str, self.centres))}"
            )
        choline, creatine = distances.argmin(axis=1)
        sizes = np.pad(heights, ((0, 0), (0, 1)))
        if self.ratio == "area" or (self.ratio == "auto" and self.preparation.preset == "ex-vivo"):
            sizes += widths
        return sizes[:, [choline]] - sizes[:, [creatine]]
