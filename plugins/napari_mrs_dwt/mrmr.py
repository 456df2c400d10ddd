"""Selecting features by minimum redundancy and maximum relevance."""

import numpy as np
from scipy.special import xlogy

from napari_mrs import Array


def mrmr(values: Array, labels: Array, count: int) -> tuple[list[int], Array]:
    """Columns by most relevance less mean redundancy, and every column's relevance in bits.

    As in Peng, Long and Ding (2005), a column has three states, cut one deviation from its mean.
    """
    centred = values - values.mean(axis=0)
    states = 1 + np.sign(centred).astype(int) * (np.abs(centred) > centred.std(axis=0))
    relevance = _information(states, labels)
    chosen, redundancy = [int(relevance.argmax())], np.zeros(len(relevance))
    while len(chosen) < count:
        redundancy += _information(states, states[:, chosen[-1]])
        merit = relevance - redundancy / len(chosen)
        merit[chosen] = -np.inf
        chosen.append(int(merit.argmax()))
    return chosen, relevance


def _information(states: Array, other: Array) -> Array:
    """The mutual information in bits of each column with `other`."""
    members = (other == np.unique(other)[:, None]) / len(other)
    joint = np.array([members @ (states == state) for state in range(3)])
    independent = joint.sum(axis=0) * joint.sum(axis=1, keepdims=True)
    return (xlogy(joint, joint) - xlogy(joint, independent)).sum(axis=(0, 1)) / np.log(2)
