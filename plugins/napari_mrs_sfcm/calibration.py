"""From the scores of a classifier to probabilities."""

import numpy as np
from scipy.special import softmax

from napari_mrs import Array

_MAX_STEPS = 50


def with_ones(features: Array) -> Array:
    return np.column_stack([features, np.ones(len(features))])


def calibration(scores: Array, labels: Array, weights: Array, count: int) -> Array:
    """Platt's scaling for any number of classes: a map from (scores, 1) to log odds."""
    inputs = with_ones(scores)
    # Platt's softened targets keep the slope finite where the classes do not overlap.
    doubt = (1 / (np.bincount(labels, minlength=count) + 2))[labels, None]
    targets = np.where(labels[:, None] == np.arange(count), 1 - doubt, doubt / (count - 1))
    mapping = np.zeros((inputs.shape[1], count))
    for _ in range(_MAX_STEPS):
        chances = softmax(mapping.T @ inputs.T, axis=0).T
        gradient = inputs.T @ (weights[:, None] * (chances - targets))[:, 1:]
        free = range(1, count)
        hessian = np.block(
            [
                [
                    inputs.T * (weights * chances[:, a] * ((a == b) - chances[:, b])) @ inputs
                    for b in free
                ]
                for a in free
            ]
        )
        step = np.linalg.solve(hessian + 1e-6 * np.eye(len(hessian)), gradient.T.ravel())
        mapping[:, 1:] -= step.reshape(count - 1, -1).T
        if np.abs(step).max() < 1e-3:
            break
    return mapping
