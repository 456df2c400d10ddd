"""The `peak-nn` method: perceptrons with one hidden layer, trained by Rprop as one batch.

A network is a row of numbers: the hidden layer's weights, then the output layer's, each node's
bias after its weights. Activations are laid out as (networks, nodes, rows).
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from numpy.random import Generator

from napari_mrs import Array, Samples, checkpoint

from .heights import PeakHeights

_HELD_OUT_SHARE = 0.2
_ROWS_PER_CLASS = 500  # far more than a network of this size can use
_ACTIVATIONS_AT_ONCE = 2**20

# Riedmiller and Braun's (1993) constants.
_FIRST_STEP, _GROWTH, _SHRINKAGE, _STEP_RANGE = 0.1, 1.2, 0.5, (1e-6, 50)


@dataclass(frozen=True)
class Layout:
    """The number of nodes in each layer."""

    inputs: int
    hidden: int
    outputs: int

    @property
    def size(self) -> int:
        return self.hidden * (self.inputs + 1) + self.outputs * (self.hidden + 1)

    def layers(self, networks: Array) -> tuple[Array, Array]:
        """Weights of (networks, hidden, inputs + 1) and (networks, outputs, hidden + 1)."""
        count, first = len(networks), self.hidden * (self.inputs + 1)
        return (
            networks[:, :first].reshape(count, self.hidden, -1),
            networks[:, first:].reshape(count, self.outputs, -1),
        )

    def forward(self, networks: Array, inputs: Array) -> tuple[Array, Array]:
        """Hidden activations and log probabilities, for inputs of (rows, inputs)."""
        first, second = self.layers(networks)
        sums = (first[..., :-1].reshape(-1, self.inputs) @ inputs.T).reshape(*first.shape[:2], -1)
        hidden = np.tanh(sums + first[..., -1:])
        scores = second[..., :-1] @ hidden + second[..., -1:]
        scores -= scores.max(axis=1, keepdims=True)
        return hidden, scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))

    def gradient(
        self, networks: Array, inputs: Array, targets: Array, weights: Array
    ) -> tuple[Array, Array]:
        """The cross-entropy of each (network, row), and the gradient of its weighted sum.

        `targets` is one-hot, (outputs, rows), and `weights` is (networks, rows).
        """
        hidden, log_probabilities = self.forward(networks, inputs)
        at_output = (np.exp(log_probabilities) - targets) * weights[:, None]
        at_hidden = self.layers(networks)[1][..., :-1].mT @ at_output * (1 - hidden**2)
        gradient = np.empty_like(networks)
        first, second = self.layers(gradient)
        first[..., :-1], first[..., -1] = at_hidden @ inputs, at_hidden.sum(axis=-1)
        second[..., :-1], second[..., -1] = at_output @ hidden.mT, at_output.sum(axis=-1)
        return -(log_probabilities * targets).sum(axis=1), gradient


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

    @property
    def pools_grades(self) -> bool:
        """One network that stops early gives flat outputs, and the paper takes the largest."""
        return self.networks > 1

    def learn(self, heights: Array, widths: Array, samples: Samples) -> None:
        rng = np.random.default_rng(samples.seed)
        by_class = [np.flatnonzero(samples.labels == k) for k in range(len(samples.classes))]
        rows = np.concatenate([rng.permutation(each)[:_ROWS_PER_CLASS] for each in by_class])
        labels = samples.labels[rows]
        self.outputs_ = len(samples.classes)
        self.weights_ = train(
            rng,
            self._layout,
            heights[rows].astype(np.float32),
            labels,
            samples.weights[rows],
            held_out(rng, self.networks, labels, samples.patient[rows], _HELD_OUT_SHARE),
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
    def _layout(self) -> Layout:
        return Layout(len(self.centres) - 1, self.hidden, self.outputs_)


def held_out(rng: Generator, networks: int, labels: Array, groups: Array, share: float) -> Array:
    """(networks, rows): the rows that stop each network's training, a `share` of every class.

    Whole groups are held out, except in a class that has only one.
    """
    held = np.zeros((networks, len(labels)), dtype=bool)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        units = np.unique(groups[rows], return_inverse=True)[1]
        units = units if units.any() else np.arange(len(rows))
        count = units.max() + 1
        ranks = rng.random((networks, count)).argsort(axis=1)
        held[:, rows] = ranks[:, units] < min(max(round(share * count), 1), count - 1)
    return held


def train(
    rng: Generator,
    layout: Layout,
    inputs: Array,
    labels: Array,
    weights: Array,
    held: Array,
    decay: float,
    epochs: int,
    patience: int,
) -> Array:
    """Each network as it was when its error on its `held` rows was least.

    A network stops once that error has not fallen for `patience` epochs. Every class weighs the
    same, and `decay` is the precision of a Gaussian prior on each weight.
    """
    targets = (labels == np.arange(layout.outputs)[:, None]).astype(np.float32)
    training = _balanced(weights * ~held, targets)
    # With too few rows to spare any, the error on the training rows has to do.
    stopping = _balanced(weights * (held | ~held.any(axis=1, keepdims=True)), targets)
    networks = rng.uniform(-0.5, 0.5, (len(held), layout.size)).astype(np.float32)
    steps, last_signs = np.full_like(networks, _FIRST_STEP), np.zeros_like(networks)
    best, least, waited = networks.copy(), np.full(len(held), np.inf), np.zeros(len(held), int)
    for epoch in range(epochs):
        checkpoint("Training networks", epoch, epochs)
        errors, gradient = layout.gradient(networks, inputs, targets, training)
        error = np.vecdot(errors, stopping)
        better = (error < least - 1e-4) & (waited < patience)
        best[better], least[better] = networks[better], error[better]
        waited = np.where(better, 0, waited + 1)
        if waited.min() >= patience:
            break
        signs = np.sign(gradient + decay / len(inputs) * networks)
        agreement = signs * last_signs
        steps[agreement > 0] *= _GROWTH
        steps[agreement < 0] *= _SHRINKAGE
        steps.clip(*_STEP_RANGE, out=steps)
        last_signs = signs * (agreement >= 0)  # a weight that overshot skips an epoch
        networks -= last_signs * steps
    return best


def _balanced(weights: Array, targets: Array) -> Array:
    """Weights (networks, rows) rescaled so that every class has an equal share of a total of 1."""
    totals = np.maximum(weights @ targets.T, 1e-12) @ targets
    return (weights / totals / len(targets)).astype(np.float32)
