"""The `peak-lda` and `cho-cr` methods: Fisher's discriminant on all peaks, or on one ratio."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

import numpy as np

from napari_mrs import Array, InputError, Plot, Prediction, Samples, Series, Voxels

from .heights import PeakHeights

_NO_GRADE = "are tumour by their Cho/Cr, which cannot tell their grade"


@dataclass
class PeakDiscriminant(PeakHeights):
    """Peak heights classified by Fisher's linear discriminant.

    Parameters
    ----------
    shrinkage
        How far the covariance is drawn towards that of independent peaks. Unset, the data decide.
    """

    name = "peak-lda"

    shrinkage: Annotated[float | None, {"min": 0, "max": 1}] = None

    @classmethod
    def published(cls) -> Self:
        return cls(shrinkage=0, adapt=False)

    def learn(self, heights: Array, widths: Array, samples: Samples) -> None:
        slopes, self.offsets_ = discriminant(
            _decorrelated(heights), samples.labels, samples.weights, self.shrinkage
        )
        self.slopes_ = _decorrelated(slopes.T).T

    def probabilities(self, heights: Array, widths: Array) -> Array:
        return posterior(heights, self.slopes_, self.offsets_)

    def plots(self, classes: Sequence[str]) -> list[Plot]:
        names = [f"{ppm} ppm" for ppm in self.centres[:-1]]
        bars = Series(names, self.slopes_[:, -1] - self.slopes_[:, 0], kind="bars")
        title = f"How each peak speaks for {classes[-1]} against {classes[0]}"
        return [*super().plots(classes), Plot(title, [bars], "peak", "weight of the log height")]


def _decorrelated(heights: Array) -> Array:
    """Log ratios share their reference, so independent peaks give them a covariance of I + 11ᵀ.

    This multiplies rows by its inverse square root.
    """
    return heights - heights.mean(axis=1, keepdims=True) * (1 - (heights.shape[1] + 1) ** -0.5)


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
        is_ungraded &= grades.sum(axis=1) > found.probabilities[:, 0]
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
        if (self.preset_peaks.cho_cr if self.ratio == "auto" else self.ratio) == "area":
            sizes += widths
        return sizes[:, [choline]] - sizes[:, [creatine]]


def discriminant(
    inputs: Array, labels: Array, weights: Array, shrinkage: float | None
) -> tuple[Array, Array]:
    """Slopes (inputs, classes) and offsets for `posterior`, under equal priors.

    The pooled covariance is shrunk towards a sphere: by `shrinkage`, or else by the oracle
    approximating rule of Chen et al. (2010).
    """
    members = (labels == np.arange(labels.max() + 1)[:, None]) * weights
    means = members @ inputs / members.sum(axis=1, keepdims=True)
    residuals = inputs - means[labels]
    covariance = residuals.T * weights @ residuals / weights.sum()
    size = len(covariance)
    variance = np.trace(covariance) / size
    if shrinkage is None:
        square = np.mean(covariance**2)
        excess = (len(inputs) + 1) * (square - variance**2 / size)
        shrinkage = min((square + variance**2) / excess, 1) if excess > 0 else 1
    # The last term leaves a solution when there are fewer rows than inputs.
    covariance = (1 - shrinkage) * covariance + (shrinkage * variance + 1e-9) * np.eye(size)
    slopes = np.linalg.solve(covariance, means.T)
    return slopes, -np.sum(means.T * slopes, axis=0) / 2


def posterior(inputs: Array, slopes: Array, offsets: Array) -> Array:
    """The (rows, classes) probabilities. scipy's softmax would add 0.2 s to every command."""
    scores = inputs @ slopes + offsets
    return np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))
