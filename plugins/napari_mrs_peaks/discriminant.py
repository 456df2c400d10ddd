"""Fisher's linear discriminant, with errors in every class weighing the same."""

import numpy as np

from napari_mrs import Array


def discriminant(
    inputs: Array, labels: Array, weights: Array, shrinkage: float | None
) -> tuple[Array, Array]:
    """Slopes (inputs, classes) and offsets for `posterior`, under equal priors.

    The pooled covariance is shrunk towards a sphere: by `shrinkage`, or else by the oracle
    approximating rule of Chen et al. (2010).
    """
    members = (labels == np.arange(labels.max() + 1)[:, None]) * weights
    means = members @ inputs / members.sum(axis=1, keepdims=True)
    residuals = inputs - means[labels]
    covariance = residuals.T * weights @ residuals / weights.sum()
    size = len(covariance)
    variance = np.trace(covariance) / size
    if shrinkage is None:
        square = np.mean(covariance**2)
        excess = (len(inputs) + 1) * (square - variance**2 / size)
        shrinkage = min((square + variance**2) / excess, 1) if excess > 0 else 1
    # The last term leaves a solution when there are fewer rows than inputs.
    covariance = (1 - shrinkage) * covariance + (shrinkage * variance + 1e-9) * np.eye(size)
    slopes = np.linalg.solve(covariance, means.T)
    return slopes, -np.sum(means.T * slopes, axis=0) / 2


def posterior(inputs: Array, slopes: Array, offsets: Array) -> Array:
    """The (rows, classes) probabilities. scipy's softmax would add 0.2 s to every command."""
    scores = inputs @ slopes + offsets
    return np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))
