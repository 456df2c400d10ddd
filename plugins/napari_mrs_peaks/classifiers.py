"""The `peak-nn` and `peak-lda` methods."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from napari_mrs import Array, Plot, Samples, Series

from . import perceptrons
from .discriminant import discriminant, posterior
from .heights import PeakHeights

_HELD_OUT_SHARE = 0.2
_ROWS_A_CLASS = 500  # far more than a network of this size can use
_ACTIVATIONS_AT_ONCE = 2**20


@dataclass
class PeakNetworks(PeakHeights):
    """Peak heights classified by small neural networks, trained by Rprop and stopped early.

    Parameters
    ----------
    hidden
        The number of hidden nodes.
    networks
        How many networks are averaged. Each has its own start and its own fifth to stop on.
    decay
        How strongly the weights are drawn towards 0.
    patience
        A network stops after this many epochs without a lower error on its held-out fifth.
    epochs
        The most epochs that a network is trained for.
    """

    name = "peak-nn"

    hidden: Annotated[int, {"min": 1, "max": 64}] = 2
    networks: Annotated[int, {"min": 1, "max": 1000}] = 100
    decay: Annotated[float, {"min": 0, "max": 100}] = 1.0
    patience: Annotated[int, {"min": 1, "max": 10_000}] = 10
    epochs: Annotated[int, {"min": 1, "max": 10_000}] = 200

    @classmethod
    def published(cls) -> Self:
        return cls(networks=1, decay=0, adapt=False)

    def learn(self, heights: Array, widths: Array, samples: Samples) -> None:
        rng = np.random.default_rng(samples.seed)
        by_class = [np.flatnonzero(samples.labels == k) for k in range(len(samples.classes))]
        rows = np.concatenate([rng.permutation(each)[:_ROWS_A_CLASS] for each in by_class])
        labels = samples.labels[rows]
        self.outputs_ = len(samples.classes)
        self.weights_ = perceptrons.train(
            rng,
            self._layout,
            heights[rows].astype(np.float32),
            labels,
            samples.weights[rows],
            perceptrons.held_out(
                rng, self.networks, labels, samples.patient[rows], _HELD_OUT_SHARE
            ),
            self.decay,
            self.epochs,
            self.patience,
        )

    def probabilities(self, heights: Array, widths: Array) -> Array:
        step = _ACTIVATIONS_AT_ONCE // (self.networks * self.hidden)
        parts = np.split(heights, range(step, len(heights), step))
        votes = (np.exp(self._layout.forward(self.weights_, part)[1]) for part in parts)
        return np.concatenate([each.mean(axis=0).T for each in votes])

    @property
    def _layout(self) -> perceptrons.Layout:
        return perceptrons.Layout(len(self.centres) - 1, self.hidden, self.outputs_)


def _decorrelated(heights: Array) -> Array:
    """Log ratios share their reference, so independent peaks give them a covariance of I + 11ᵀ.

    This multiplies rows by its inverse square root.
    """
    return heights - heights.mean(axis=1, keepdims=True) * (1 - (heights.shape[1] + 1) ** -0.5)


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
