"""Clustering that teaches a support vector machine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from napari_mrs import Array, Plot, Prediction, Samples, Voxels

from . import evidence, linear, paper, plots
from .filters import smoothed
from .search import Search
from .sfcm import Sfcm

_CONTEXT_MM = 3.0
_FEWEST_ROWS = 20  # of a class, to learn it from


@dataclass
class SfcmSvm(Sfcm):
    """Clustering labels each PET or MRI case, and those labels teach a support vector machine.

    Parameters
    ----------
    cost
        The SVM's C, for the mean loss. A small one keeps it from copying the clustering's
        errors. With none, it is chosen by 10-fold cross-validation.
    """

    name = "sfcm-svm"

    cost: Annotated[float | None, {"min": 0.001, "max": 1e9}] = 10.0

    @classmethod
    def published(cls) -> Self:
        return super().published().with_settings(cost=None)

    def features(self, voxels: Voxels) -> Array:
        """The `Columns`, whether a row is the SVM's to judge, and the SVM's inputs."""
        columns, found = self._clustered(voxels)
        if found is None:
            judged, inputs = np.ones(len(voxels.values), dtype=bool), paper.svm_inputs(voxels)
        else:
            judged = found.near[voxels.mask]
            inputs = _lesion_inputs(voxels, found, columns[0][0, judged] < 0.5)
        filled = np.zeros((1 + len(inputs), len(judged)), dtype=np.float32)
        filled[0], filled[1:, judged] = judged, inputs
        return np.concatenate([*columns, filled]).T

    def _inputs(self, features: Array) -> tuple[Array, Array]:
        """The rows that the SVM judges, and its inputs for them."""
        rest = self.columns(features, len(self.channels_)).rest
        judged = np.flatnonzero(rest[:, 0])
        return judged, rest[judged, 1:]

    def fit(self, samples: Samples) -> Self:
        super().fit(samples)
        judged, inputs = self._inputs(samples.features)
        labels = (samples.features[judged, 0] < 0.5).astype(int)
        # Cases with no lesion teach nothing, and then each new case's clustering stands.
        self.svm_ = None
        if np.bincount(labels, minlength=2).min() >= _FEWEST_ROWS:
            weights, patients = samples.weights[judged], samples.patient[judged]
            self.svm_ = linear.train(inputs, labels, weights, patients, self.cost, samples.seed)
        return self

    def predict(self, features: Array) -> Prediction:
        clustered = super().predict(features)
        if self.svm_ is None:
            return clustered
        judged, inputs = self._inputs(features)
        probabilities = clustered.probabilities.copy()
        sides = linear.probabilities(inputs, self.svm_)
        # The SVM weighs lesion against normal; any parts of a lesion remain the clustering's.
        parts = probabilities[judged, 1:] + 1e-9
        probabilities[judged, 0] = sides[:, 0]
        probabilities[judged, 1:] = sides[:, 1:] * parts / parts.sum(axis=1, keepdims=True)
        return replace(clustered, probabilities=probabilities)

    def plots(self, classes: Sequence[str]) -> Sequence[Plot]:
        if self.svm_ is None:
            return super().plots(classes)
        names = self.channels_ + ["all together"] * (self.scope == "lesions")
        weights = plots.weights_plot(self.svm_, names, (classes[0], classes[-1]))
        return [*super().plots(classes), weights]


def _lesion_inputs(voxels: Voxels, found: Search, marked: Array) -> Array:
    """For each channel and for all together: the cue, its surroundings, and the absolute value."""
    cues = np.concatenate([found.cues, found.contrast[None]])
    if marked.any() and not marked.all():
        # Put the clusters' border at 1 in every case, so that faint and hot lesions pool.
        border = (found.contrast[marked].mean() + found.contrast[~marked].mean()) / 2
        cues[np.append(evidence.directions(voxels.channels) != 0, True)] /= border
    context = smoothed(cues, found.near, voxels.spacing, _CONTEXT_MM)
    absolute = voxels.values[found.near[voxels.mask]] * np.array(
        [channel.quantitative for channel in voxels.channels]
    )
    return np.concatenate([cues, context, absolute.T])
