"""The `smm` method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np

from napari_mrs import Array, Plot, Preparation, Samples, Series

from . import descent, posterior
from .tissues import Tissues, fit_tissues, split_by_class
from .unmixing import Unmixing, deviation_map


@dataclass(kw_only=True)
class SignalMixture(Unmixing):
    """Signal mixture model: the share of each tissue class in every spectrum (Asad 2016).

    Parameters
    ----------
    estimator
        The posterior mean of the weights, or the paper's gradient descent.
    energy
        Descent only: the share of each class's variance that its eigenvectors hold.
    steps
        Descent only: the number of steps. More fit the spectrum better, and the weights worse.
    step_size
        Descent only: the multiple of the gradient that a step takes.
    """

    name = "smm"

    estimator: Literal["posterior", "descent"] = "posterior"
    energy: Annotated[float, {"min": 0, "max": 1}] = 0.9
    steps: Annotated[int, {"min": 0, "max": 100_000}] = 300
    step_size: Annotated[float, {"min": 0.001, "max": 0.2}] = 0.1

    @classmethod
    def published(cls) -> Self:
        method = cls(estimator="descent", adapt=False)
        method.preparation = Preparation.published()
        return method

    @property
    def pools_grades(self) -> bool:
        """The descent's weights are no probabilities, and the paper takes the largest."""
        return self.estimator != "descent"

    def fit(self, samples: Samples) -> Self:
        groups = split_by_class(samples)
        self.fit_distribution(groups, samples.ppm)
        self.classes_ = list(samples.classes)
        self.ranges_ = np.stack([np.quantile(g.spectra, (0.1, 0.5, 0.9), axis=0) for g in groups])
        if self.estimator == "descent":
            components = [descent.components(group) for group in groups]
            self.models_ = descent.class_models(components, self.energy)._asdict()
        else:
            tissues = fit_tissues(groups, self.ppm_)
            self.tissues_ = tissues._asdict()
            self.posterior_ = posterior.fit_posterior(tissues)._asdict()
        return self

    def unmix(self, spectra: Array) -> tuple[Array, Mapping[str, Array]]:
        if self.estimator == "descent":
            return self._descend(spectra)[0], {}
        shapes = self.cosines.shapes(spectra)
        weights, deviations = posterior.unmix(posterior.Posterior(**self.posterior_), shapes)
        return weights, dict(zip(map(deviation_map, self.classes_), deviations.T, strict=True))

    def contributions(self, spectrum: Array) -> tuple[Array, Array | None]:
        if self.estimator == "descent":
            (weights,), (alphas,) = self._descend(spectrum[None])
            return descent.contributions(descent.ClassModels(**self.models_), weights, alphas), None
        tissues = Tissues(**self.tissues_)
        return posterior.contributions(tissues, posterior.Posterior(**self.posterior_), spectrum)

    def typical_spectra(self) -> tuple[Array, Array]:
        means = (self.models_ if self.estimator == "descent" else self.tissues_)["means"]
        return means, np.arange(len(means))

    def plots(self, classes: Sequence[str]) -> Sequence[Plot]:
        series = []
        for name, (low, median, high) in zip(classes, self.ranges_, strict=True):
            series += [
                Series(self.ppm_, median, name),
                Series(self.ppm_, (low, high), name, "band"),
            ]
        return [Plot("Training spectra: median, and 10th to 90th centile", series, "ppm")]

    def _descend(self, spectra: Array) -> tuple[Array, Array]:
        models = descent.ClassModels(**self.models_)
        return descent.descend(models, spectra, self.steps, self.step_size)
