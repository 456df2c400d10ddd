"""The compiled loop of rigid registration: how well the edges of two images line up."""

import numpy as np
from numba import njit

from napari_mrs.data import Array


@njit(cache=True, nogil=True, fastmath=True)
def agreement(
    field: Array, points: Array, normals: Array, turn: Array, centre: Array, chance: float
) -> Array:
    """The sum over `points` of the squared cosine between two gradients, less its `chance` value.

    One is the point's normal, and the other is read from `field` at ``turn @ point + centre``.
    Gives the sum, its force on a shift and its torque on a turn, as seven numbers.
    """
    sums = np.zeros(7)
    at, normal, g, pull = np.empty(3), np.empty(3), np.empty(3), np.empty(3)
    slopes = np.empty((3, 3))
    nx, ny, nz, _ = field.shape
    for n in range(len(points)):
        for a in range(3):
            at[a] = normal[a] = 0.0
            for b in range(3):
                at[a] += turn[a, b] * points[n, b]
                normal[a] += turn[a, b] * normals[n, b]
        x, y, z = at[0] + centre[0], at[1] + centre[1], at[2] + centre[2]
        if not (0 <= x < nx - 1 and 0 <= y < ny - 1 and 0 <= z < nz - 1):
            continue
        i, j, k = int(x), int(y), int(z)
        u, v, w = x - i, y - j, z - k
        along = size = strength = 0.0
        for a in range(3):
            g[a] = slopes[a, 0] = slopes[a, 1] = slopes[a, 2] = 0.0
            for di, dj in ((0, 0), (0, 1), (1, 0), (1, 1)):
                low = field[i + di, j + dj, k, a]
                rise = field[i + di, j + dj, k + 1, a] - low
                p, q, value = u if di else 1 - u, v if dj else 1 - v, low + w * rise
                g[a] += p * q * value
                slopes[a, 0] += (2 * di - 1) * q * value
                slopes[a, 1] += (2 * dj - 1) * p * value
                slopes[a, 2] += p * q * rise
            along += normal[a] * g[a]
            size += g[a] ** 2
            strength += normal[a] ** 2
        damping = 1 / (1 + size)
        score = (along**2 - chance * strength * size) * damping
        pull[:] = 0.0
        for a in range(3):
            by_gradient = 2 * (along * normal[a] - (chance * strength + score) * g[a]) * damping
            for b in range(3):
                pull[b] += by_gradient * slopes[a, b]
        sums[0] += score
        for a, b, c in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
            twist = 2 * along * damping * (normal[b] * g[c] - normal[c] * g[b])
            sums[1 + a] += pull[a]
            sums[4 + a] += at[b] * pull[c] - at[c] * pull[b] + twist
    return sums
