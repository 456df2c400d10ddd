"""What the methods that write a spectrum as a sum of classes have in common."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from napari_mrs import Array, Method, Plot, Prediction, Series, Voxels
from napari_mrs.spectra import against_own_normal

from .cosines import Cosines, cosines_on, unit
from .familiarity import Familiar, learn_familiar, unexplained
from .tissues import Group


@dataclass(kw_only=True)
class Unmixing(Method):
    """A method whose probabilities are shares of unit-norm signal.

    Parameters
    ----------
    max_unfamiliar_share
        A voxel is unfamiliar if more than this share of its signal is unlike any in training.
    adapt
        Judge a grid against its own normal tissue, since people differ.
    """

    takes = "spectra"

    max_unfamiliar_share: Annotated[float, {"min": 0, "max": 1}] = 0.3
    adapt: bool = True

    @abstractmethod
    def unmix(self, spectra: Array) -> tuple[Array, Mapping[str, Array]]:
        """The weights, and any maps that go with them."""

    @abstractmethod
    def parts(self, spectrum: Array) -> tuple[Array, Array | None]:
        """What each class adds to the fit of one spectrum, and the baseline if there is one."""

    @abstractmethod
    def typical(self) -> tuple[Array, Array]:
        """A spectrum for each class, and the classes' order from normal to the most severe."""

    @property
    def cosines(self) -> Cosines:
        return cosines_on(self.ppm_)

    def features(self, voxels: Voxels) -> Array:
        return unit(voxels.values)

    def remember(self, groups: Sequence[Group], ppm: Array | None) -> None:
        """Keep the ppm axis, and learn what is familiar."""
        assert ppm is not None
        self.ppm_ = ppm
        self.familiar_ = learn_familiar(groups, ppm)._asdict()

    def predict(self, features: Array) -> Prediction:
        weights, maps = self.unmix(features)
        share = unexplained(Familiar(**self.familiar_), self.cosines.shapes(features))
        return Prediction(
            weights, {**maps, "unfamiliar_share": share}, share > self.max_unfamiliar_share
        )

    def refine(self, prediction: Prediction, voxels: Voxels) -> Prediction:
        if not self.adapt:
            return prediction
        spectra, cosines = voxels.values, self.cosines
        shapes, (typical, order) = cosines.shapes(spectra), self.typical()

        def unmixed(adapted: Array) -> Prediction:
            sizes = np.linalg.norm(spectra @ cosines.kept.T, axis=1, keepdims=True)
            return Prediction(
                *self.unmix(unit(spectra + sizes * (adapted - shapes) @ cosines.kept))
            )

        grid = replace(voxels, values=shapes)
        return against_own_normal(unmixed, cosines.shapes(typical), prediction, grid, order)

    def explain(self, values: Array, features: Array, classes: Sequence[str]) -> Plot:
        parts, baseline = self.parts(features)
        fit = parts.sum(axis=0) + (0 if baseline is None else baseline)
        curves = [("spectrum", features), ("fit", fit), *zip(classes, parts, strict=True)]
        curves += [] if baseline is None else [("baseline", baseline)]
        # Drawn below the rest, as is usual.
        residual = features - fit
        curves += [("residual", residual - residual.max() + min(c.min() for _, c in curves))]
        scale = np.linalg.norm(values)
        series = [Series(self.ppm_, scale * curve, name) for name, curve in curves]
        return Plot(self._account(features, classes), series, "ppm")

    def _account(self, spectrum: Array, classes: Sequence[str]) -> str:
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
