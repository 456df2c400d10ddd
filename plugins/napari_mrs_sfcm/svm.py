"""The support vector machine, taught by labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

import numpy as np

from napari_mrs import Array, InputError, Method, Plot, Prediction, Samples, Voxels

from . import absolute, evidence, linear, paper, plots
from .doubts import Doubt
from .filters import smoothed
from .sfcm import Sfcm

_SCALES_MM = (1.0, 4.0)
# The share of a class's paint that lets it claim voxels outside lesions, and inside them.
# Outside is vast, so a wrong claim costs more there.
_CLAIM = np.array([[0.5], [0.2]])
_UNLEARNT = "would all get one class, since these channels do not tell the labelled classes apart"


@dataclass
class Svm(Method):
    """A linear support vector machine learns any classes from painted or outlined PET and MRI.

    Parameters
    ----------
    inputs
        Learn from each voxel in its context (against normal tissue, with its neighbours and the
        lesions that sfcm finds), or from its channel values alone as the paper does.
    cost
        The SVM's C, for the mean loss. With none, it is chosen by 10-fold cross-validation.
    unlabelled_share
        How much say unpainted voxels have, which take their class from the paint in their
        cluster. With 0, only paint counts.
    """

    name = "svm"
    takes = "volumes"
    uses_unlabelled = True
    state_version = 2

    inputs: Literal["context", "values"] = "context"
    cost: Annotated[float | None, {"min": 0.001, "max": 1e9}] = 100.0
    unlabelled_share: Annotated[float, {"min": 0, "max": 0.99}] = 0.8

    @classmethod
    def published(cls) -> Self:
        return cls("values", cost=None, unlabelled_share=0).with_settings(spacing_mm=1)

    def features(self, voxels: Voxels) -> Array:
        """Blocks of a column a channel. In context, each block ends with one for the lesions."""
        if self.inputs == "values":
            return paper.svm_inputs(voxels).T
        tissue = evidence.in_body(voxels)
        scores = np.arcsinh(evidence.departures(absolute.with_units(voxels, tissue), tissue))
        block = np.concatenate([scores, _lesions(voxels)[None]])
        blocks = [smoothed(block, voxels.mask, voxels.spacing, sigma) for sigma in _SCALES_MM]
        # With squares, a class can lie between two others on a channel.
        return np.concatenate([*blocks, blocks[0] ** 2]).T

    def fit(self, samples: Samples) -> Self:
        self.channels_ = [channel.name for channel in samples.channels]
        labels, weights = samples.labels, samples.weights
        painted = labels >= 0
        self._train(samples, painted, labels, weights)
        if self.inputs == "context" and self.unlabelled_share and not painted.all():
            shares = np.where(
                painted,
                (1 - self.unlabelled_share) / weights[painted].sum(),
                self.unlabelled_share / weights[~painted].sum(),
            )
            guessed = np.where(painted, labels, self._guessed(samples))
            self._train(samples, slice(None), guessed, weights * shares)
        guesses = linear.probabilities(samples.features[painted], self.svm_).argmax(axis=1)
        self.tells_apart_ = bool(np.ptp(guesses))
        return self

    def restore(self, state: Mapping[str, Any], version: int) -> None:
        if version == 1:
            state, version = {**state, "tells_apart_": True}, 2
        super().restore(state, version)

    def _train(self, samples: Samples, rows: Array | slice, labels: Array, weights: Array) -> None:
        self.svm_ = linear.train(
            samples.features[rows],
            labels[rows],
            weights[rows],
            samples.patient[rows],
            self.cost,
            samples.seed,
        )

    def _guessed(self, samples: Samples) -> Array:
        """Each row's likeliest class among those painted on its side of the lesions' edge."""
        inside = samples.features[:, len(self.channels_)] > 0.5
        shares = np.array([inside[samples.labels == k].mean() for k in range(len(samples.classes))])
        shares = np.array([1 - shares, shares])
        claims = shares >= np.minimum(_CLAIM, shares.max(axis=1, keepdims=True))
        chances = linear.probabilities(samples.features, self.svm_)
        return (chances + 2 * claims[inside.astype(int)]).argmax(axis=1)

    def predict(self, features: Array) -> Prediction:
        chances = linear.probabilities(features, self.svm_)
        if self.tells_apart_:
            return Prediction(chances)
        return Prediction(chances, unfamiliar=np.ones(len(features), dtype=bool), doubt=_UNLEARNT)

    def explain(self, values: Array, features: Array, classes: Sequence[str]) -> Plot:
        names = self._block(plots.with_values(self.channels_, values))
        return plots.reasons_plot(self.svm_, features, names, classes)

    def plots(self, classes: Sequence[str]) -> Sequence[Plot]:
        return [plots.weights_plot(self.svm_, self._block(self.channels_), classes)]

    def _block(self, names: list[str]) -> list[str]:
        return names + ["in a lesion"] * (self.inputs == "context")


def _lesions(voxels: Voxels) -> Array:
    """Each row's probability of tumour by `Sfcm`."""
    clustering = Sfcm()
    try:
        features = clustering.features(voxels)
    except InputError:  # Labels make up for the directions or units that it lacks.
        return np.zeros(len(voxels.values), dtype=np.float32)
    columns = clustering.columns(features, len(voxels.channels))
    refined = clustering.refine(Prediction(columns.memberships), replace(voxels, values=features))
    # And labels say whether what the images cut off is a tumour or an organ.
    return np.maximum(refined.probabilities[:, 1], columns.doubts == Doubt.CUT_OFF)
