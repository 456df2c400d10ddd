"""Turning voxels into planar contours."""

from collections.abc import Iterator

import numpy as np

from napari_mrs.data import Array

# A contour runs this far inside the voxels' edges. So none touches itself or another at a corner,
# and a reader that rounds its points to voxels finds the same voxels as one that tests centres.
_INSET = 0.005
_KEYHOLE = (-0.3, -0.3 + _INSET)  # the sides of the cut to a hole, from the middle of a column
_SIDES = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])  # as (row, column), clockwise from the top
_TOP, _BOTTOM = 0, 2


def trace_contours(mask: Array) -> Iterator[Array]:
    """The outlines of a mask (slices, rows, columns), each as (points, 3) fractional indices.

    They follow the voxels' edges, so they enclose the same area. Each island has one, which
    takes in its holes through narrow cuts: DICOM's keyhole technique (PS3.3 C.8.8.6.3).
    """
    inside = np.pad(mask.astype(bool), ((0, 0), (1, 1), (1, 1)))
    flat, width = inside.ravel(), inside.shape[2]
    steps = _SIDES @ (width, 1)
    is_edge = np.stack([flat & ~np.roll(flat, -step) for step in steps], axis=1)
    edges = np.flatnonzero(is_edge)  # 4 × the voxel + the side, so they go row by row
    voxel, side = np.divmod(edges, 4)

    # Each edge is walked clockwise about its voxel, and then turns right, turns left or goes on.
    onward = (side + 1) % 4
    ahead = voxel + steps[onward]
    right, left = ~flat[ahead], flat[ahead] & flat[ahead + steps[side]]
    turns = 4 * voxel + onward, 4 * (ahead + steps[side]) + (side - 1) % 4
    following = np.searchsorted(edges, np.select([right, left], turns, 4 * ahead + side))
    plane, *at = np.unravel_index(voxel, inside.shape)
    centres = np.transpose(at) - 1.0
    points = np.full((len(edges), 3, 2), np.nan)  # of each edge: two of a cut, and its corner
    reach = np.select([right, left], [0.5 - _INSET, 0.5 + _INSET], np.nan)[:, None]
    points[:, 2] = centres + (0.5 - _INSET) * _SIDES[side] + reach * _SIDES[onward]

    # A loop around a hole is first met at the bottom of the voxel above the hole.
    level = np.flatnonzero(side % 2 == 0).tolist()
    for hole in [loop[0] for loop in _loops(following, level) if side[loop[0]] == _BOTTOM]:
        highest = voxel[hole]
        while flat[highest - width]:
            highest -= width
        top = np.searchsorted(edges, 4 * highest + _TOP)
        rows = [centres[top, 0] - 0.5 + _INSET, centres[hole, 0] + 0.5 - _INSET]
        points[top, :2, 0], points[hole, :2, 0] = rows, rows[::-1]
        points[[top, hole], :2, 1] = centres[hole, 1] + np.array(_KEYHOLE)[:, None]
        points[[top, hole], 2] = points[[hole, top], 2]
        following[[top, hole]] = following[[hole, top]]

    for loop in _loops(following, level):
        corners = points[loop].reshape(-1, 2)
        corners = corners[~np.isnan(corners[:, 0])]
        yield np.column_stack([np.full(len(corners), plane[loop[0]]), corners])


def _loops(following: Array, starts: list[int]) -> Iterator[list[int]]:
    """Each cycle of `following`, from the first of the `starts` that is in it."""
    unseen = following.tolist()
    for edge in starts:
        loop = []
        while (after := unseen[edge]) is not None:
            loop.append(edge)
            unseen[edge], edge = None, after
        if loop:
            yield loop
