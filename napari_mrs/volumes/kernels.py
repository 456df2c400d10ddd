"""The compiled loops of resampling, and of reading an image within lesions.

They are apart from their callers, which import them on first use, because numba is slow to load.
"""

from math import ceil, floor, inf, isfinite

import numpy as np
from numba import njit

from napari_mrs.data import Array

Index = np.uint32  # unsigned, which spares numba the check for counting from the end

# A centre on the face between two voxels must fall to the same side whatever the rounding.
_HALF = 0.5 + 1e-6


@njit(cache=True, nogil=True)
def nearest(source: Array, matrix: Array, target: Array) -> None:
    """Copy to each target voxel the source voxel that holds its centre, if there is one.

    Here and in `linear`, `matrix` takes target indices to source indices.
    """
    nx, ny, nz = source.shape
    dx, dy, dz = matrix[0, 2], matrix[1, 2], matrix[2, 2]
    for i in range(target.shape[0]):
        for j in range(target.shape[1]):
            x0 = matrix[0, 0] * i + matrix[0, 1] * j + matrix[0, 3] + _HALF
            y0 = matrix[1, 0] * i + matrix[1, 1] * j + matrix[1, 3] + _HALF
            z0 = matrix[2, 0] * i + matrix[2, 1] * j + matrix[2, 3] + _HALF
            for k in range(target.shape[2]):
                x, y, z = x0 + dx * k, y0 + dy * k, z0 + dz * k
                if 0 <= x < nx and 0 <= y < ny and 0 <= z < nz:
                    target[i, j, k] = source[np.uint32(x), np.uint32(y), np.uint32(z)]


@njit(cache=True, nogil=True)
def _between(x: float, size: int) -> tuple[Index, Index, float]:
    """The voxels on either side of `x` and the second's share. Edge values extend outwards."""
    x = min(max(x, 0.0), size - 1.0)
    low = floor(x)
    return np.uint32(low), np.uint32(min(low + 1, size - 1)), x - low


@njit(cache=True, nogil=True, fastmath={"contract"})
def _across(
    source: Array, a: Index, b: Index, u: float, c: Index, d: Index, v: float, z: Index
) -> float:
    """The value in plane `z`, `u` of the way from row a to b and `v` from column c to d."""
    near = source[a, c, z] + v * (source[a, d, z] - source[a, c, z])
    far = source[b, c, z] + v * (source[b, d, z] - source[b, c, z])
    return near + u * (far - near)


@njit(cache=True, nogil=True)
def _beside_gap(source: Array, x: float, y: float, z: float) -> tuple[float, float]:
    """The weighted sum of the neighbours that have data, and their weight."""
    a, b, u = _between(x, source.shape[0])
    c, d, v = _between(y, source.shape[1])
    e, f, w = _between(z, source.shape[2])
    total = weight = 0.0
    for corner in range(8):
        value = source[b if corner & 1 else a, d if corner & 2 else c, f if corner & 4 else e]
        if isfinite(value):
            share = (u if corner & 1 else 1 - u) * (v if corner & 2 else 1 - v)
            share *= w if corner & 4 else 1 - w
            total += share * value
            weight += share
    return total, weight


@njit(cache=True, nogil=True, fastmath={"contract"})
def linear(source: Array, matrix: Array, offsets: Array, target: Array) -> None:
    """Replace each finite target voxel by the mean of the source at `offsets` about its centre."""
    nx, ny, nz = source.shape
    count = target.shape[2]
    dx, dy, dz = matrix[0, 2], matrix[1, 2], matrix[2, 2]
    parallel = (abs(dx) + abs(dy)) * count < 1e-6
    line, totals, weights = np.empty(nz), np.empty(count), np.empty(count)
    for i in range(target.shape[0]):
        for j in range(target.shape[1]):
            row = target[i, j]
            for k in range(count):
                totals[k] = weights[k] = 0.0
            for n in range(len(offsets)):
                x = matrix[0, 0] * i + matrix[0, 1] * j + matrix[0, 3] + offsets[n, 0]
                y = matrix[1, 0] * i + matrix[1, 1] * j + matrix[1, 3] + offsets[n, 1]
                z = matrix[2, 0] * i + matrix[2, 1] * j + matrix[2, 3] + offsets[n, 2]
                a, b, u = _between(x, nx)
                c, d, v = _between(y, ny)
                if parallel:  # The whole row lies between the same four rows of the source.
                    for m in range(nz):
                        line[m] = _across(source, a, b, u, c, d, v, np.uint32(m))
                for k in range(count):
                    if not isfinite(row[k]):
                        continue
                    e, f, w = _between(z + dz * k, nz)
                    if parallel:
                        near, far = line[e], line[f]
                    else:
                        a, b, u = _between(x + dx * k, nx)
                        c, d, v = _between(y + dy * k, ny)
                        near = _across(source, a, b, u, c, d, v, e)
                        far = _across(source, a, b, u, c, d, v, f)
                    value, weight = near + w * (far - near), 1.0
                    if not isfinite(value):
                        value, weight = _beside_gap(source, x + dx * k, y + dy * k, z + dz * k)
                    totals[k] += value
                    weights[k] += weight
            for k in range(count):
                if weights[k] > 0:
                    row[k] = totals[k] / weights[k]
                elif not isfinite(row[k]):
                    row[k] = np.nan


@njit(cache=True, nogil=True)
def centres_inside(indices: Array, bounds: Array, to: Array, back: Array, found: Array) -> Array:
    """Fill `found` with another grid's voxels whose centres lie in each lesion; give their bounds.

    `indices` and `bounds` are those of `Lesions`. `to` takes them to that grid's, and `back` is
    its inverse. Voxels for which `found` has no room are still counted.
    """
    ends, count = np.zeros_like(bounds), 0
    dx = (abs(to[0, 0]) + abs(to[0, 1]) + abs(to[0, 2])) / 2 + 1e-6
    dy = (abs(to[1, 0]) + abs(to[1, 1]) + abs(to[1, 2])) / 2 + 1e-6
    dz = (abs(to[2, 0]) + abs(to[2, 1]) + abs(to[2, 2])) / 2 + 1e-6
    for lesion in range(len(bounds) - 1):
        for n in range(bounds[lesion], bounds[lesion + 1]):
            own = indices[n, 0], indices[n, 1], indices[n, 2]
            x, y, z = _moved(to, *own)
            for i in range(ceil(x - dx), floor(x + dx) + 1):
                for j in range(ceil(y - dy), floor(y + dy) + 1):
                    for k in range(ceil(z - dz), floor(z + dz) + 1):
                        a, b, c = _moved(back, i, j, k)
                        if (floor(a + 0.5), floor(b + 0.5), floor(c + 0.5)) == own:
                            if count < len(found):
                                found[count, 0], found[count, 1], found[count, 2] = i, j, k
                            count += 1
        ends[lesion + 1] = count
    return ends


@njit(cache=True, nogil=True)
def _moved(matrix: Array, i: int, j: int, k: int) -> tuple[float, float, float]:
    return (
        matrix[0, 0] * i + matrix[0, 1] * j + matrix[0, 2] * k + matrix[0, 3],
        matrix[1, 0] * i + matrix[1, 1] * j + matrix[1, 2] * k + matrix[1, 3],
        matrix[2, 0] * i + matrix[2, 1] * j + matrix[2, 2] * k + matrix[2, 3],
    )


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def highest_mean(image: Array, voxels: Array, weights: Array) -> float:
    """The highest mean of the finite values under `weights`, centred on any of the voxels."""
    highest = -inf
    for n in range(len(voxels)):
        x = voxels[n, 0] - weights.shape[0] // 2
        y = voxels[n, 1] - weights.shape[1] // 2
        z = voxels[n, 2] - weights.shape[2] // 2
        total = weight = 0.0
        for i in range(max(0, -x), min(weights.shape[0], image.shape[0] - x)):
            for j in range(max(0, -y), min(weights.shape[1], image.shape[1] - y)):
                values, shares = image[x + i, y + j, max(0, z) :], weights[i, j, max(0, -z) :]
                for k in range(min(len(values), len(shares))):
                    if isfinite(values[k]):
                        total += shares[k] * values[k]
                        weight += shares[k]
        highest = max(highest, total / weight)
    return highest
