"""What `svm` and `trees` share: they start from the map that needs no labels, and correct it."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from napari_mrs import Array, Channel, Method, Prediction, Samples, Voxels
from napari_mrs.volumes import seeded_components

from . import evidence, strokes
from .context import Context, Found, context
from .sfcm import MOST_VOXELS, reassigned, with_doubts
from .tissues import TissueName

_WITHIN_REACH = 0.8  # of all lesion, for a model to mark nothing elsewhere
_LESION_PAINT = 0.2  # of a class's paint that lies within reach, for it to be a kind of lesion
_MOST_FITS = 4
_MISS_WEIGHT = 1.4  # Dice is highest if voxels are marked from half the Dice, or about 0.4.
_NOT_SEPARABLE = (
    "would all get one class, since these channels do not tell the labelled classes apart"
)


class Supervised(Method):
    """A classifier of voxels in their `Context`. Its features are its inputs, and then `Found`."""

    takes = "volumes"
    uses_unlabelled = True
    most_voxels = MOST_VOXELS

    unlabelled_share: float
    tissue: TissueName

    @abstractmethod
    def inputs_from(self, case: Context) -> list[Array]:
        """Blocks of (inputs, rows). The last is `Context.region_means`."""

    @abstractmethod
    def learn(self, inputs: Array, labels: Array, weights: Array, samples: Samples) -> None:
        """Fit the classifier to the rows of `samples` that have a weight."""

    @abstractmethod
    def estimate(self, inputs: Array) -> Array:
        """(rows, classes) probabilities."""

    def optional_channels(self, channels: Sequence[Channel]) -> Sequence[str]:
        return evidence.optional_channels(channels)

    def features(self, voxels: Voxels) -> Array:
        case = context(voxels, self.tissue)
        blocks = self.inputs_from(case)
        blocks += [column[None] for column in case.found]
        return np.concatenate(blocks, dtype=blocks[0].dtype, casting="unsafe").T

    @staticmethod
    def split(features: Array) -> tuple[Array, Found]:
        count = len(Found._fields)
        return features[..., :-count], Found(*np.moveaxis(features[..., -count:], -1, 0))

    def rare_rows(self, features: Array) -> Array | None:
        return self.split(features)[1].region > 0

    def fit(self, samples: Samples) -> Self:
        self.channels_ = [channel.name for channel in samples.channels]
        inputs, found = self.split(samples.features)
        labels, painted, near = samples.labels, samples.labels >= 0, found.region > 0
        weights, is_lesion = samples.weights * painted, _lesion_classes(samples, found)
        in_lesions = weights * is_lesion[labels]
        self.lesion_classes_, self.background_ = is_lesion, int(np.argmin(is_lesion))
        self.by_strokes_ = bool(weights.sum() < samples.weights.sum() / 2)
        self.within_reach_ = bool(
            in_lesions[near].sum() > _WITHIN_REACH * in_lesions.sum()
            and (~is_lesion).sum() == 1
            and (self.by_strokes_ or np.isin(labels[painted], labels[near]).all())
        )
        if not self.by_strokes_:
            # What describes a whole lesion would only tell a cohort's patients apart.
            inputs = inputs * (np.arange(inputs.shape[1])[::-1] > len(self.channels_))
            weights = weights * (near | (not self.within_reach_))
            weights = weights * np.where(is_lesion[labels], _MISS_WEIGHT, 1)
        self.learn(inputs, labels, weights, samples)
        if self.by_strokes_ and self.unlabelled_share:
            self._learn_from_map(samples)
        self.tells_apart_ = bool(np.ptp(self._estimates(samples.features).argmax(axis=1)))
        return self

    def _learn_from_map(self, samples: Samples) -> None:
        """Fit again with the unpainted rows, and with less say for paint that upsets the map."""
        inputs, found = self.split(samples.features)
        is_lesion, painted = self.lesion_classes_, samples.labels >= 0
        say = (1 - self.unlabelled_share) / self.unlabelled_share
        spread = strokes.spread(samples, found, self.estimate(inputs), is_lesion, say)
        weights = spread.weights
        for _ in range(_MOST_FITS):
            self.learn(inputs, spread.labels, weights, samples)
            marked = is_lesion[self._estimates(samples.features).argmax(axis=1)]
            changed = (marked != is_lesion[spread.labels]) & ~painted
            if samples.weights[changed].sum() <= spread.leeway:
                break
            weights = np.where(painted, weights / 3, weights)

    def _estimates(self, features: Array) -> Array:
        inputs, found = self.split(features)
        if not self.within_reach_:
            return self.estimate(inputs)
        estimates = np.zeros((len(features), len(self.lesion_classes_)), dtype=np.float32)
        estimates[:, self.background_], near = 1, found.region > 0
        estimates[near] = self.estimate(inputs[near])
        return estimates

    def predict(self, features: Array) -> Prediction:
        return separable(self._estimates(features), self.tells_apart_)

    def refine(self, prediction: Prediction, voxels: Voxels) -> Prediction:
        """Where lesions were taught to be what `sfcm` finds, keep to those, and to its doubts."""
        if self.by_strokes_ or not self.within_reach_ or not self.tells_apart_:
            return prediction
        found, probabilities = self.split(voxels.values)[1], prediction.probabilities
        marked = voxels.image(probabilities.argmax(axis=1) != self.background_)
        strays = marked & ~seeded_components(marked, voxels.image(found.depth > 0))
        probabilities = reassigned(probabilities, strays[voxels.mask], self.background_)
        prediction = replace(prediction, probabilities=probabilities)
        if self.background_:
            return prediction
        return with_doubts(prediction, found.doubts, found.ranks, found.tumour > 0.5)


def separable(estimates: Array, tells_apart: bool) -> Prediction:
    """The estimates, all in doubt if the classifier gave every training voxel one class."""
    if tells_apart:
        return Prediction(estimates)
    return Prediction(estimates, unfamiliar=np.ones(len(estimates), bool), doubt=_NOT_SEPARABLE)


def _lesion_classes(samples: Samples, found: Found) -> Array:
    """Which classes are kinds of lesion. The others are normal, or were painted far from any."""
    groups = [samples.labels == k for k in range(len(samples.classes))]
    is_normal = np.array([role == "normal" for role in samples.roles])
    if not is_normal.any() or is_normal.all():
        inside = [np.mean(found.tumour[rows] + (found.depth[rows] > 0)) for rows in groups]
        is_normal = np.arange(len(groups)) == np.argmin(inside)
    near = np.array([np.mean(found.region[rows] > 0) > _LESION_PAINT for rows in groups])
    return ~is_normal & near if (~is_normal & near).any() else ~is_normal
