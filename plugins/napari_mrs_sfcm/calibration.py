"""From the scores of a classifier to probabilities."""

import numpy as np
from scipy.special import softmax

from napari_mrs import Array

_MAX_STEPS = 50


def calibration(scores: Array, labels: Array, weights: Array, count: int) -> Array:
    """Platt's scaling for `count` classes: a map from (scores, 1) to log odds against the first.

    `scores` has a column for each label.
    """
    inputs = np.vstack([scores, np.ones(len(labels))])
    # Platt's softened targets keep the slope finite where the classes do not overlap.
    doubt = (1 / (np.bincount(labels, minlength=count) + 2))[labels]
    targets = np.where(np.arange(1, count)[:, None] == labels, 1 - doubt, doubt / (count - 1))
    mapping = np.zeros((count, len(inputs)))
    for _ in range(_MAX_STEPS):
        chances = softmax(mapping @ inputs, axis=0)[1:]
        gradient = (weights * (chances - targets)) @ inputs.T
        hessian = np.block(
            [
                [inputs * (weights * p * ((a == b) - q)) @ inputs.T for b, q in enumerate(chances)]
                for a, p in enumerate(chances)
            ]
        )
        step = np.linalg.solve(hessian + 1e-6 * np.eye(len(hessian)), gradient.ravel())
        mapping[1:] -= step.reshape(gradient.shape)
        if np.abs(step).max() < 1e-3:
            break
    return mapping.T
