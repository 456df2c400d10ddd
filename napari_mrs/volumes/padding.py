"""Telling the padding of an image from what was scanned."""

import numpy as np

from napari_mrs.data import Array

_LEAST_SHARE = 0.001  # of the voxels, which no measured value would have in common
_MOST_VALUES = 200_000  # are enough to find it


def is_padding(image: Array) -> Array:
    """Where an image is exactly 0, or has the negative value that standardising made of 0."""
    values = image.ravel("K")[:: 1 + image.size // _MOST_VALUES]
    values = values[np.isfinite(values)]
    lowest = np.quantile(values, _LEAST_SHARE, method="lower") if len(values) else 0
    if lowest < 0 and (values == lowest).mean() > _LEAST_SHARE:
        return (image == 0) | (image <= lowest)
    return image == 0
