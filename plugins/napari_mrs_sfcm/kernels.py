"""The compiled loop of `forest`, apart from it because numba is slow to load."""

import numpy as np
from numba import njit

from napari_mrs import Array


@njit(cache=True, nogil=True)
def tree_sums(
    rows: Array, roots: Array, feature: Array, threshold: Array, children: Array, value: Array
) -> Array:
    """(rows, columns of `roots`): the sum of the leaves that each row reaches."""
    sums = np.zeros((len(rows), roots.shape[1]))
    for at in range(len(rows)):
        row = rows[at]
        for column in range(roots.shape[1]):
            total = 0.0
            for node in roots[:, column]:
                while children[node, 0]:
                    node = children[node, int(row[feature[node]] > threshold[node])]
                total += value[node]
            sums[at, column] = total
    return sums
