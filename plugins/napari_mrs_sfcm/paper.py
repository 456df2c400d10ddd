"""The paper's scaling of channels, which takes no account of what is normal."""

import numpy as np

from napari_mrs import Array, Voxels


def standardised(values: Array) -> Array:
    """Each column of (rows, channels) with mean 0 and standard deviation 1."""
    spread = values.std(axis=0, dtype=float)
    centred = values - values.mean(axis=0, dtype=float).astype(np.float32)
    return centred / np.where(spread > 0, spread, 1).astype(np.float32)


def svm_inputs(voxels: Voxels) -> Array:
    """(channels, rows): those without an absolute scale are standardised within the case."""
    quantitative = [channel.quantitative for channel in voxels.channels]
    return np.where(quantitative, voxels.values, standardised(voxels.values)).T
