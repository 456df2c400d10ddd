"""The loops that join voxels into lesions and find their diameters.

`indices` and `bounds` are those of `Lesions`, and the rows of `edges` are a voxel's edges in mm.
"""

from collections.abc import Callable
from functools import cache
from math import ceil, floor, inf, sqrt

import numpy as np

from napari_mrs.data import Array

Loop = Callable[..., Array]

_MANY_VOXELS = 2000
_SAME_LENGTH = 1 - 1e-5  # Lengths that differ by a header's rounding are equal.
_LINES_A_VOXEL = 16  # that are tried as the perpendicular diameter


def for_size(loop: Loop, voxels: int) -> Loop:
    """`components` or `diameters`, compiled if it is to go through many voxels.

    Loading numba takes as long as mapping a grid of spectra, whose few voxels need none.
    """
    return loop if voxels < _MANY_VOXELS else _compiled()[loop]


@cache
def _compiled() -> dict[Loop, Loop]:
    from numba import njit
    from numba.extending import register_jitable

    for part in (_ends_in_slices, _ends_in_space, _longest, _cross, _width):
        register_jitable(part)
    return {loop: njit(cache=True, nogil=True)(loop) for loop in (components, diameters)}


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
