"""The `sfcm-svm` and `svm` methods: a linear SVM, taught by clustering or by labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

import numpy as np

from napari_mrs import Array, InputError, Method, Plot, Prediction, Samples, Voxels

from . import evidence, linear_svm
from .detection import Detection, Indeterminate
from .morphology import smoothed
from .sfcm import Sfcm, standardised, with_values
from .tissues import TissueName, choose_tissue, with_units

_CONTEXT_MM = 3.0
_FEWEST_ROWS = 20  # of a class, to learn it from
_SCALES_MM = (1.0, 4.0)
# The share of a class's paint that must lie outside lesions, and inside them, for unpainted voxels
# there to take that class. Far more voxels are outside, so an error costs more there.
_LEAST_PAINT = np.array([[0.5], [0.2]])
_NOT_SEPARABLE = (
    "would all get one class, since these channels do not tell the labelled classes apart"
)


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
            judged, inputs = np.ones(len(voxels.values), dtype=bool), _published_inputs(voxels)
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
    absolute = voxels.values[found.near[voxels.mask]] * np.array(
        [channel.quantitative for channel in voxels.channels]
    )
    return np.concatenate([cues, context, absolute.T])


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
    tissue
        Whose reference values apply. Auto takes the prostate's if the mask is up to 250 mL or, with
        no mask, if three of PET, ADC, Ktrans and Kep show one. Generic has only those of PET.
    """

    name = "svm"
    takes = "volumes"
    uses_unlabelled = True
    state_version = 2

    inputs: Literal["context", "values"] = "context"
    cost: Annotated[float | None, {"min": 0.001, "max": 1e9}] = 100.0
    unlabelled_share: Annotated[float, {"min": 0, "max": 0.99}] = 0.8
    tissue: TissueName = "auto"

    @classmethod
    def published(cls) -> Self:
        return cls("values", cost=None, unlabelled_share=0).with_settings(spacing_mm=1)

    def features(self, voxels: Voxels) -> Array:
        """Blocks of a column a channel. In context, each block ends with one for the lesions."""
        if self.inputs == "values":
            return _published_inputs(voxels).T
        body = evidence.in_body(voxels)
        converted = with_units(voxels, body)
        tissue = choose_tissue(self.tissue, converted)
        scores = np.arcsinh(evidence.z_scores(converted, body, tissue))
        block = np.concatenate([scores, _lesions(voxels, self.tissue)[None]])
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
            pseudo_labels = np.where(painted, labels, self._pseudo_labels(samples))
            self._train(samples, slice(None), pseudo_labels, weights * shares)
        guesses = linear_svm.probabilities(samples.features[painted], self.svm_).argmax(axis=1)
        self.tells_apart_ = bool(np.ptp(guesses))
        return self

    def restore(self, state: Mapping[str, Any], version: int) -> None:
        if version == 1:
            state, version = {**state, "tells_apart_": True}, 2
        super().restore(state, version)

    def _train(self, samples: Samples, rows: Array | slice, labels: Array, weights: Array) -> None:
        self.svm_ = linear_svm.train(
            samples.features[rows],
            labels[rows],
            weights[rows],
            samples.patient[rows],
            self.cost,
            samples.seed,
        )

    def _pseudo_labels(self, samples: Samples) -> Array:
        """Each row's likeliest class among those painted on its side of the lesions' edge."""
        inside = samples.features[:, len(self.channels_)] > 0.5
        shares = np.array([inside[samples.labels == k].mean() for k in range(len(samples.classes))])
        shares = np.array([1 - shares, shares])
        allowed = shares >= np.minimum(_LEAST_PAINT, shares.max(axis=1, keepdims=True))
        estimates = linear_svm.probabilities(samples.features, self.svm_)
        return (estimates + 2 * allowed[inside.astype(int)]).argmax(axis=1)

    def predict(self, features: Array) -> Prediction:
        estimates = linear_svm.probabilities(features, self.svm_)
        if self.tells_apart_:
            return Prediction(estimates)
        return Prediction(
            estimates, unfamiliar=np.ones(len(features), dtype=bool), doubt=_NOT_SEPARABLE
        )

    def explain(self, values: Array, features: Array, classes: Sequence[str]) -> Plot:
        names = self._block(with_values(self.channels_, values))
        return linear_svm.reasons_plot(self.svm_, features, names, classes)

    def plots(self, classes: Sequence[str]) -> Sequence[Plot]:
        return [linear_svm.weights_plot(self.svm_, self._block(self.channels_), classes)]

    def _block(self, names: list[str]) -> list[str]:
        return names + ["in a lesion"] * (self.inputs == "context")


def _lesions(voxels: Voxels, tissue: TissueName) -> Array:
    """Each row's probability of tumour by `Sfcm`."""
    clustering = Sfcm(tissue=tissue)
    try:
        features = clustering.features(voxels)
    except InputError:  # Labels make up for the directions or units that it lacks.
        return np.zeros(len(voxels.values), dtype=np.float32)
    columns = clustering.columns(features, len(voxels.channels))
    refined = clustering.refine(Prediction(columns.memberships), replace(voxels, values=features))
    # Labels also say whether what lies at the edge of the field of view is tumour.
    return np.maximum(refined.probabilities[:, 1], columns.indeterminate == Indeterminate.TRUNCATED)


def _published_inputs(voxels: Voxels) -> Array:
    """(channels, rows): as in the paper, those with no absolute scale are standardised."""
    quantitative = [channel.quantitative for channel in voxels.channels]
    return np.where(quantitative, voxels.values, standardised(voxels.values)).T
