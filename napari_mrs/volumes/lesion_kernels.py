"""The compiled loops that find and measure lesions.

They are apart from their callers, which import them on first use, because numba is slow to load.
`indices` and `bounds` are those of `Lesions`, and the rows of `edges` are a voxel's edges in mm.
"""

from math import ceil, floor, inf, isfinite, sqrt

import numpy as np
from numba import njit

from napari_mrs.data import Array

_SAME_LENGTH = 1 - 1e-5  # Lengths that differ by a header's rounding are equal.
_LINES_A_VOXEL = 16  # that are tried as the perpendicular diameter


@njit(cache=True, nogil=True)
def components(flat: Array, kinds: Array, steps: Array) -> Array:
    """The component, from 0, of each of the rising `flat` indices. Neighbours are `steps` apart."""
    parents = np.arange(len(flat))
    for step in steps:
        other = 0
        for voxel in range(len(flat)):
            while flat[other] < flat[voxel] - step:
                other += 1
            a, b = parents[voxel], parents[other]
            if a != b and flat[other] == flat[voxel] - step and kinds[other] == kinds[voxel]:
                while parents[a] != a:
                    parents[a] = parents[parents[a]]
                    a = parents[a]
                while parents[b] != b:
                    parents[b] = parents[parents[b]]
                    b = parents[b]
                parents[a] = parents[b] = parents[voxel] = min(a, b)
    count = 0
    for voxel in range(len(flat)):  # A parent comes before its children, so it is numbered by now.
        is_root = parents[voxel] == voxel
        parents[voxel] = count if is_root else parents[parents[voxel]]
        count += is_root
    return parents


@njit(cache=True, nogil=True)
def centres_inside(indices: Array, bounds: Array, to: Array, back: Array, found: Array) -> Array:
    """Fill `found` with another grid's voxels whose centres lie in each lesion; give their bounds.

    `to` takes the lesions' indices to that grid's, and `back` is its inverse. Voxels for which
    `found` has no room are still counted.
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


@njit(cache=True, nogil=True)
def diameters(indices: Array, bounds: Array, corners: Array, sizes: Array, edges: Array) -> Array:
    """(lesions, 3): the longest diameter, that within a slice, and the one perpendicular to it.

    The first axis counts slices. Each lesion fits in a box of `sizes` from one of the `corners`,
    with a voxel to spare on every side.
    """
    found = np.zeros((len(bounds) - 1, 3))
    for lesion in range(len(found)):
        inside = np.zeros((sizes[lesion, 0], sizes[lesion, 1], sizes[lesion, 2]), np.bool_)
        x, y, z = corners[lesion, 0], corners[lesion, 1], corners[lesion, 2]
        for n in range(bounds[lesion], bounds[lesion + 1]):
            inside[indices[n, 0] - x, indices[n, 1] - y, indices[n, 2] - z] = True
        ends = np.empty((bounds[lesion + 1] - bounds[lesion], 3), np.int64)
        flat = ends[: _ends_in_slices(inside, ends)]
        found[lesion, 1], found[lesion, 2] = _cross(inside, flat, edges)
        found[lesion, 0] = _longest(ends[: _ends_in_space(inside, flat)], edges)
    return found


@njit(cache=True, nogil=True)
def _ends_in_slices(inside: Array, ends: Array) -> int:
    """List the voxels at which a diameter could end: none that lies between two others."""
    count = 0
    for i in range(1, inside.shape[0] - 1):
        for j in range(1, inside.shape[1] - 1):
            before, row, after = inside[i, j - 1], inside[i, j], inside[i, j + 1]
            for k in range(1, len(row) - 1):
                if row[k] and not (
                    (row[k - 1] and row[k + 1])
                    or (before[k] and after[k])
                    or (before[k - 1] and after[k + 1])
                    or (before[k + 1] and after[k - 1])
                ):
                    ends[count, 0], ends[count, 1], ends[count, 2] = i, j, k
                    count += 1
    return count


@njit(cache=True, nogil=True)
def _ends_in_space(inside: Array, ends: Array) -> int:
    """Move to the front those `ends` that do not lie between voxels of the next slices either."""
    count = 0
    for n in range(len(ends)):
        i, j, k = ends[n, 0], ends[n, 1], ends[n, 2]
        is_between = False
        for dj in range(-1, 2):
            for dk in range(-1, 2):
                is_between |= inside[i - 1, j - dj, k - dk] and inside[i + 1, j + dj, k + dk]
        ends[count, 0], ends[count, 1], ends[count, 2] = i, j, k
        count += not is_between
    return count


@njit(cache=True, nogil=True, fastmath=True)
def _longest(ends: Array, edges: Array) -> float:
    """The greatest distance between the centres of two faces of the voxels."""
    squares, along = np.empty(len(ends)), np.empty((3, len(ends)))
    for n in range(len(ends)):
        for axis in range(3):
            along[axis, n] = ends[n, 0] * edges[0, axis] + ends[n, 1] * edges[1, axis]
            along[axis, n] += ends[n, 2] * edges[2, axis]
    xs, ys, zs = along[0], along[1], along[2]
    longest = 0.0
    for axis in range(3):  # The two faces are opposite ones, so they add one whole edge.
        squares[:] = 0
        for a in range(len(ends)):
            x, y, z = xs[a] + edges[axis, 0], ys[a] + edges[axis, 1], zs[a] + edges[axis, 2]
            for b in range(len(ends)):
                square = (x - xs[b]) ** 2 + (y - ys[b]) ** 2 + (z - zs[b]) ** 2
                squares[b] = square if square > squares[b] else squares[b]
        for square in squares:
            longest = max(longest, square)
    return sqrt(longest)


@njit(cache=True, nogil=True)
def _cross(inside: Array, ends: Array, edges: Array) -> tuple[float, float]:
    """The longest diameter in any slice, and the longest perpendicular to one of that length."""
    # A slice's own coordinates, in which a step is (p, 0) along j, and (q, r) along k.
    p = sqrt(edges[1, 0] ** 2 + edges[1, 1] ** 2 + edges[1, 2] ** 2)
    q = (edges[1, 0] * edges[2, 0] + edges[1, 1] * edges[2, 1] + edges[1, 2] * edges[2, 2]) / p
    r = sqrt(edges[2, 0] ** 2 + edges[2, 1] ** 2 + edges[2, 2] ** 2 - q**2)
    pitch = min(p, sqrt(q**2 + r**2)) / _LINES_A_VOXEL
    longest = widest = 0.0
    for is_known in (False, True):
        for a in range(len(ends)):
            for b in range(a, len(ends)):
                if ends[b, 0] != ends[a, 0]:
                    break
                j, k = ends[b, 1] - ends[a, 1], ends[b, 2] - ends[a, 2]
                for dj, dk in ((1, 0), (-1, 0), (0, 1), (0, -1)):
                    x, y = (j + dj) * p + (k + dk) * q, (k + dk) * r
                    length = sqrt(x**2 + y**2)
                    longest = max(longest, length)
                    if is_known and length >= _SAME_LENGTH * longest:
                        along = p * x / length / pitch, (q * x + r * y) / length / pitch
                        across = -p * y / length, (r * x - q * y) / length
                        middle = ends[a, 1] + j / 2, ends[a, 2] + k / 2
                        lines = ceil(length / pitch / 2) + 1
                        width = _width(inside[ends[a, 0]], middle, along, across, lines)
                        widest = max(widest, width)
    return longest, widest


@njit(cache=True, nogil=True)
def _width(
    inside: Array,
    middle: tuple[float, float],
    along: tuple[float, float],
    across: tuple[float, float],
    lines: int,
) -> float:
    """The longest way from edge to edge on any of the `lines` to either side of the `middle`.

    A step along j and one along k each pass `along` lines, and go `across` mm on them. The edge
    joins the centres of the outer faces within each square of four voxels.
    """
    lows, highs = np.full(2 * lines + 1, inf), np.full(2 * lines + 1, -inf)
    at, heights = np.empty(4), np.empty(4)
    for j in range(inside.shape[0] - 1):
        for k in range(inside.shape[1] - 1):
            square = inside[j, k], inside[j, k + 1], inside[j + 1, k + 1], inside[j + 1, k]
            if square[0] == square[1] == square[2] == square[3]:
                continue
            count = 0
            for side, (dj, dk) in enumerate(((0.0, 0.5), (0.5, 1.0), (1.0, 0.5), (0.5, 0.0))):
                if square[side] != square[(side + 1) % 4]:
                    x, y = j + dj - middle[0], k + dk - middle[1]
                    at[count] = lines + x * along[0] + y * along[1]
                    heights[count] = x * across[0] + y * across[1]
                    count += 1
            for a in range(count):
                b = (a + 1) % count
                first, last = min(at[a], at[b]), max(at[a], at[b])
                for line in range(ceil(first - 1e-3), floor(last + 1e-3) + 1):
                    share = (line - at[a]) / (at[b] - at[a]) if last - first > 1e-3 else 0.0
                    height = heights[a] + min(max(share, 0.0), 1.0) * (heights[b] - heights[a])
                    if 0 <= line < len(lows):
                        lows[line], highs[line] = min(lows[line], height), max(highs[line], height)
    widest = 0.0
    for line in range(len(lows)):
        widest = max(widest, highs[line] - lows[line])
    return widest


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
