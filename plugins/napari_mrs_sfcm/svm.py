"""The `sfcm-svm` and `svm` methods: a linear SVM, taught by clustering or by labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Annotated, Any, Literal, Self

import numpy as np

from napari_mrs import Array, Channel, Plot, Prediction, Samples, Voxels

from . import evidence, linear_svm
from .context import Context
from .detection import Detection
from .filters import smoothed
from .sfcm import MOST_VOXELS, Sfcm, standardised, with_values
from .supervised import Supervised, separable
from .tissues import TissueName

_CONTEXT_MM = 3.0  # the blur in which `sfcm-svm` sees a voxel's surroundings
_FEWEST_ROWS = 20  # of a class, to learn it from
_WIDER_MM = 4.0  # the same for `svm`
_MOST_SD = 14  # Scores are cut off here, so that one very hot lesion cannot decide the fit.
_IN_LESION = "in a lesion"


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
    learns = True

    cost: Annotated[float | None, {"min": 0.001, "max": 1e9}] = 10.0

    @classmethod
    def published(cls) -> Self:
        return super().published().with_settings(cost=None)

    def _rest(self, voxels: Voxels, found: Detection | None, memberships: Array) -> list[Array]:
        """Whether a row is the SVM's to judge, and the SVM's inputs."""
        if found is None:
            judged, inputs = np.ones(len(voxels.values), dtype=bool), _published_inputs(voxels)
        else:
            judged = found.near[voxels.mask]
            inputs = _lesion_inputs(voxels, found, memberships[0, judged] < 0.5)
        filled = np.zeros((1 + len(inputs), len(judged)), dtype=np.float32)
        filled[0], filled[1:, judged] = judged, inputs
        return [filled]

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
            self.svm_ = linear_svm.train(inputs, labels, weights, patients, self.cost, samples.seed)
        return self

    def predict(self, features: Array) -> Prediction:
        clustered = super().predict(features)
        if self.svm_ is None:
            return clustered
        judged, inputs = self._inputs(features)
        probabilities = clustered.probabilities.copy()
        sides = linear_svm.probabilities(inputs, self.svm_)
        # The SVM weighs lesion against normal; the clustering still grades within a lesion.
        grades = probabilities[judged, 1:] + 1e-9
        probabilities[judged, 0] = sides[:, 0]
        probabilities[judged, 1:] = sides[:, 1:] * grades / grades.sum(axis=1, keepdims=True)
        return replace(clustered, probabilities=probabilities)

    def plots(self, classes: Sequence[str]) -> Sequence[Plot]:
        if self.svm_ is None:
            return super().plots(classes)
        names = self.channels_ + ["all together"] * (self.scope == "lesions")
        names = list(islice(cycle(names), len(self.svm_["mean"])))
        weights = linear_svm.weights_plot(self.svm_, names, (classes[0], classes[-1]))
        return [*super().plots(classes), weights]


def _lesion_inputs(voxels: Voxels, found: Detection, marked: Array) -> Array:
    """For each channel and for all together: the cue, its surroundings, and the absolute value."""
    cues = np.concatenate([found.cues, found.contrast[None]])
    if marked.any() and not marked.all():
        # Put the clusters' border at 1 in every case, so that faint and hot lesions pool.
        border = (found.contrast[marked].mean() + found.contrast[~marked].mean()) / 2
        cues[np.append(evidence.directions(voxels.channels) != 0, True)] /= border
    context = smoothed(cues, found.near, voxels.spacing, _CONTEXT_MM)
    absolute = np.nan_to_num(voxels.values[found.near[voxels.mask]]) * np.array(
        [channel.quantitative for channel in voxels.channels]
    )
    return np.concatenate([cues, context, absolute.T])


@dataclass
class Svm(Supervised):
    """A linear support vector machine learns any classes from painted or outlined PET and MRI.

    Parameters
    ----------
    inputs
        Learn from each voxel in its context (against normal tissue, with its neighbours and the
        lesions that sfcm finds), or from its channel values alone as the paper does.
    cost
        The SVM's C, for the mean loss. With none, it is chosen by 10-fold cross-validation.
    unlabelled_share
        How much say unpainted voxels have, which keep the class that sfcm gives them. With 0,
        only paint counts.
    tissue
        Whose reference values apply, as for sfcm.
    """

    name = "svm"
    state_version = 3

    inputs: Literal["context", "values"] = "context"
    cost: Annotated[float | None, {"min": 0.001, "max": 1e9}] = 100.0
    unlabelled_share: Annotated[float, {"min": 0, "max": 0.99}] = 0.8
    tissue: TissueName = "auto"

    @classmethod
    def published(cls) -> Self:
        return cls("values", cost=None, unlabelled_share=0).with_settings(spacing_mm=1)

    def inputs_from(self, case: Context) -> list[Array]:
        """Blocks of a column a channel, each ending with one for the lesions."""
        scores = np.arcsinh(np.clip(case.scores, -_MOST_SD, _MOST_SD))
        block = np.concatenate([scores, case.found.tumour[None]])
        wider = smoothed(block, case.voxels.mask, case.voxels.spacing, _WIDER_MM)
        # With squares, a class can lie between two others on a channel.
        return [block, wider, block**2, case.region_means()]

    def learn(self, inputs: Array, labels: Array, weights: Array, samples: Samples) -> None:
        rows = weights > 0
        self.svm_ = linear_svm.train(
            inputs[rows],
            labels[rows],
            weights[rows],
            samples.patient[rows],
            self.cost,
            samples.seed,
        )

    def estimate(self, inputs: Array) -> Array:
        return linear_svm.probabilities(inputs, self.svm_)

    # The paper's SVM sees values alone, and so takes none of the steps that need a context.

    @property
    def most_voxels(self) -> int | None:  # type: ignore[override]
        return MOST_VOXELS if self.inputs == "context" else None

    def optional_channels(self, channels: Sequence[Channel]) -> Sequence[str]:
        return super().optional_channels(channels) if self.inputs == "context" else ()

    def features(self, voxels: Voxels) -> Array:
        return super().features(voxels) if self.inputs == "context" else _published_inputs(voxels).T

    def rare_rows(self, features: Array) -> Array | None:
        return super().rare_rows(features) if self.inputs == "context" else None

    def fit(self, samples: Samples) -> Self:
        if self.inputs == "context":
            return super().fit(samples)
        self.channels_, painted = (
            [channel.name for channel in samples.channels],
            samples.labels >= 0,
        )
        self.learn(samples.features, samples.labels, samples.weights * painted, samples)
        self.tells_apart_ = bool(np.ptp(self.estimate(samples.features[painted]).argmax(axis=1)))
        return self

    def predict(self, features: Array) -> Prediction:
        if self.inputs == "context":
            return super().predict(features)
        return separable(self.estimate(features), self.tells_apart_)

    def refine(self, prediction: Prediction, voxels: Voxels) -> Prediction:
        return super().refine(prediction, voxels) if self.inputs == "context" else prediction

    def restore(self, state: Mapping[str, Any], version: int) -> None:
        if version < 3:
            state = {"tells_apart_": True, **state}
            state |= _in_context(state["svm_"]) if self.inputs == "context" else {}
        super().restore(state, 3)

    def explain(self, values: Array, features: Array, classes: Sequence[str]) -> Plot:
        names = self._names(with_values(self.channels_, values))
        return linear_svm.reasons_plot(self.svm_, features[: len(names)], names, classes)

    def plots(self, classes: Sequence[str]) -> Sequence[Plot]:
        return [linear_svm.weights_plot(self.svm_, self._names(self.channels_), classes)]

    def _names(self, channels: list[str]) -> list[str]:
        """Of each input. The last block describes the voxel's lesion, and not the voxel."""
        if self.inputs != "context":
            return channels
        return 3 * [*channels, _IN_LESION] + (len(channels) + 1) * [_IN_LESION]


def _in_context(svm: linear_svm.LinearSvm) -> dict[str, Any]:
    """The state of an SVM before version 3, which had all but the last block of inputs."""
    block, coefficients = len(svm["mean"]) // 3, svm["coefficients"]
    # It keeps to the lesions that sfcm finds if it gave them weight.
    odds = coefficients[block - 1 : -1 : block].sum(axis=0)
    padded = svm | {
        "coefficients": np.insert(coefficients, [-1] * block, 0, axis=0),
        "limits": np.pad(svm["limits"], [(0, 0), (0, block)]),
        "mean": np.pad(svm["mean"], (0, block)),
        "spread": np.pad(svm["spread"], (0, block), constant_values=1),
    }
    return {
        "svm_": padded,
        "lesion_classes_": np.arange(len(odds)) > 0,
        "background_": 0,
        "by_strokes_": False,
        "within_reach_": bool((odds[1:] - odds[0] > 1).all()),
    }


def _published_inputs(voxels: Voxels) -> Array:
    """(channels, rows): as in the paper, those with no absolute scale are standardised."""
    quantitative = [channel.quantitative for channel in voxels.channels]
    return np.where(quantitative, voxels.values, standardised(voxels.values)).T
