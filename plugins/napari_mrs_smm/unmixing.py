"""What `smm` and `convex-nmf` share, and their test for spectra unlike any in training."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np

from napari_mrs import Array, Method, Plot, Prediction, Series, Voxels
from napari_mrs.spectra import against_own_normal

from .tissues import ClassSpectra, CosineBasis, cosine_basis, fit_tissues, unit_norm

_TRAINING_SD = 0.15  # an offset is discounted along directions in which training varied this much
_MOST_NOISE = 0.55  # the largest share put down to noise, so that pure noise is unfamiliar
_MEDIAN_SQUARE = 0.36  # of a standard normal it is 0.455; this errs on the side of noise


@dataclass(kw_only=True)
class Unmixing(Method):
    """A method whose probabilities are shares of unit-norm signal.

    Parameters
    ----------
    max_unfamiliar_share
        A voxel is unfamiliar if more than this share of its signal is unlike any in training.
    adapt
        Correct each grid by its own normal-appearing tissue, as spectra vary between subjects.
    """

    takes = "spectra"

    max_unfamiliar_share: Annotated[float, {"min": 0, "max": 1}] = 0.3
    adapt: bool = True

    @abstractmethod
    def unmix(self, spectra: Array) -> tuple[Array, Mapping[str, Array]]:
        """The weights, and any maps that go with them."""

    @abstractmethod
    def contributions(self, spectrum: Array) -> tuple[Array, Array | None]:
        """What each class adds to the fit of one spectrum, and the baseline if there is one."""

    @abstractmethod
    def typical_spectra(self) -> tuple[Array, Array]:
        """A spectrum for each class, and the classes' order from normal to the most severe."""

    @property
    def cosines(self) -> CosineBasis:
        return cosine_basis(self.ppm_)

    def features(self, voxels: Voxels) -> Array:
        return unit_norm(voxels.values)

    def fit_distribution(self, groups: Sequence[ClassSpectra], ppm: Array | None) -> None:
        """Keep the ppm axis, and the distribution of all training spectra."""
        assert ppm is not None
        self.ppm_ = ppm
        self.familiar_ = fit_training_distribution(groups, ppm)._asdict()

    def predict(self, features: Array) -> Prediction:
        weights, maps = self.unmix(features)
        share = unexplained_share(
            TrainingDistribution(**self.familiar_), self.cosines.shapes(features)
        )
        return Prediction(
            weights, {**maps, "unfamiliar_share": share}, share > self.max_unfamiliar_share
        )

    def refine(self, prediction: Prediction, voxels: Voxels) -> Prediction:
        if not self.adapt:
            return prediction
        spectra, cosines = voxels.values, self.cosines
        shapes, (typical, order) = cosines.shapes(spectra), self.typical_spectra()

        def unmixed(adapted: Array) -> Prediction:
            sizes = np.linalg.norm(spectra @ cosines.kept.T, axis=1, keepdims=True)
            return Prediction(
                *self.unmix(unit_norm(spectra + sizes * (adapted - shapes) @ cosines.kept))
            )

        grid = replace(voxels, values=shapes)
        return against_own_normal(
            unmixed,
            cosines.shapes(typical),
            prediction,
            grid,
            order,
            pools_grades=self.pools_grades,
        )

    def explain(self, values: Array, features: Array, classes: Sequence[str]) -> Plot:
        parts, baseline = self.contributions(features)
        fit = parts.sum(axis=0) + (0 if baseline is None else baseline)
        curves = [("spectrum", features), ("fit", fit), *zip(classes, parts, strict=True)]
        curves += [] if baseline is None else [("baseline", baseline)]
        # Drawn below the rest, as is usual.
        residual = features - fit
        curves += [("residual", residual - residual.max() + min(c.min() for _, c in curves))]
        scale = np.linalg.norm(values)
        series = [Series(self.ppm_, scale * curve, name) for name, curve in curves]
        return Plot(self._title(features, classes), series, "ppm")

    def _title(self, spectrum: Array, classes: Sequence[str]) -> str:
        prediction = self.predict(spectrum[None])
        if np.any(prediction.unfamiliar):
            share = prediction.maps["unfamiliar_share"][0]
            return f"Unfamiliar: {share:.0%} of the signal is unlike any in training"
        shares = []
        for name, weight in zip(classes, prediction.probabilities[0], strict=True):
            deviation = prediction.maps.get(deviation_map(name))
            shares += [
                f"{name} {weight:.2f}" + ("" if deviation is None else f" ± {deviation[0]:.2f}")
            ]
        return f"On its own: {', '.join(shares)}"


def deviation_map(name: str) -> str:
    """The name of the map that holds the uncertainty of a class's weight."""
    return f"sd_{name}"


class TrainingDistribution(NamedTuple):
    """All training spectra as one Gaussian."""

    residual: Array  # (cosines, places): from a shape to its residual along the ppm axis
    centre: Array  # (places,): the residual of the mean


def fit_training_distribution(groups: Sequence[ClassSpectra], ppm: Array) -> TrainingDistribution:
    balanced = [group._replace(weights=group.weights / group.weights.sum()) for group in groups]
    pooled = fit_tissues([ClassSpectra(*map(np.concatenate, zip(*balanced, strict=True)))], ppm)
    variances, axes = np.linalg.eigh(pooled.covariance(pooled.amounts(np.ones(1))))
    left = axes / np.sqrt(1 + variances / _TRAINING_SD**2) @ axes.T
    kept, slow, _ = pooled.cosines
    stride = len(ppm) // (len(kept) + len(slow))
    residual = (left @ kept[:, stride // 2 :: stride] * np.sqrt(stride)).astype(np.float32)
    return TrainingDistribution(
        residual, unit_norm(pooled.centres[0]).astype(np.float32) @ residual
    )


def unexplained_share(familiar: TrainingDistribution, shapes: Array) -> Array:
    """The share of each spectrum, from 0 to 1, that neither training nor noise accounts for.

    It is a share of the energy and not a likelihood, under which every spectrum from another
    scanner would be improbable.
    """
    found = shapes @ familiar.residual
    # Noise lies all along the axis and a foreign peak does not, so a median tells them apart.
    places = len(familiar.centre)
    typical = np.partition((found - familiar.centre) ** 2, places // 2)[:, places // 2]
    noise = np.minimum(typical * places / _MEDIAN_SQUARE, _MOST_NOISE)
    left = found - np.sqrt(1 - noise)[:, None] * familiar.centre
    return np.clip(np.vecdot(left, left) - noise, 0, 1)
