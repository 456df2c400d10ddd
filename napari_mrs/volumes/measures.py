"""Measuring lesions: their size and place, and an image's values in them.

Each measure is an array with a value for each lesion, which is NaN where it is not known.
"""

from collections.abc import Collection, Iterator
from itertools import pairwise

import numpy as np

from napari_mrs.data import Array, Grid

from .components import Lesions, values_at
from .lesion_kernels import diameters, for_size
from .resampling import LPS_TO_RAS

PEAK_RADIUS_MM = (3000 / (4 * np.pi)) ** (1 / 3)  # a sphere of 1 mL
_PEAK_DETAIL_MM = 0.25
_HEADER_ROUNDING = 1e-4  # of a voxel

_DIAMETERS = ("diameter_mm", "axial_diameter_mm", "perpendicular_diameter_mm")
_CENTRE = ("centre_r_mm", "centre_a_mm", "centre_s_mm")


def geometry(lesions: Lesions) -> dict[str, Array]:
    """Volume, diameters and centroid, by their columns in the lesion table."""
    grid, names = lesions.grid, ("volume_ml", *_DIAMETERS, *_CENTRE)
    if grid.affine is None or not lesions:
        return dict.fromkeys(names, np.full(len(lesions), np.nan))
    sizes, starts = np.diff(lesions.bounds), lesions.bounds[:-1]
    centres = grid.to_ras(np.add.reduceat(lesions.indices, starts, dtype=float) / sizes[:, None])
    edges = grid.affine[:3, :3].T
    normals = np.linalg.inv(edges).T
    axial = np.abs(normals[:, 2] / np.linalg.norm(normals, axis=1)).argmax()
    axes = [axial, *(axis for axis in (2, 1, 0) if axis != axial)]
    indices = np.asfortranarray(lesions.indices[:, axes])
    corners = np.minimum.reduceat(indices, starts) - 1
    boxes = np.maximum.reduceat(indices, starts) + 2 - corners
    arrays = map(np.ascontiguousarray, (indices, lesions.bounds, corners, boxes, edges[axes]))
    lengths = for_size(diameters, boxes.prod(axis=1).sum())(*arrays)
    found = sizes * grid.voxel_ml, *lengths.T, *centres.T
    return dict(zip(names, found, strict=True))


def volumes_by_class(lesions: Lesions) -> dict[str, Array]:
    """There are none for a single class, whose volume is the lesion's."""
    counts = zip(lesions.classes, lesions.class_counts.T, strict=True)
    volumes = {f"volume_{name}_ml": own * lesions.voxel_ml for name, own in counts}
    return volumes if len(volumes) > 1 else {}


def statistics(
    lesions: Lesions, grid: Grid, images: Collection[tuple[Array, bool]]
) -> Iterator[dict[str, Array]]:
    """Those of some images on one grid, each with whether it is to have its ``suvpeak`` too.

    They are of the image's own voxels whose centres lie in the lesion. A lesion that holds none
    takes the voxels in which its own centres lie. ``coverage`` is the share of them with data.
    """
    voxels, numbers = voxels_on(grid, lesions)
    totals = np.bincount(numbers, minlength=len(lesions) + 1)[1:]
    if not (within := _is_within(voxels, grid)).all():
        voxels, numbers = voxels[within], numbers[within]
    for image, with_peak in images:
        values, own, owners = values_at(image, voxels).astype(float), voxels, numbers
        if not (known := np.isfinite(values)).all():
            values, own, owners = values[known], voxels[known], numbers[known]
        bounds = np.searchsorted(owners, np.arange(1, len(lesions) + 2))
        found = _summary(values, bounds) | {"coverage": np.diff(bounds) / totals}
        if with_peak:
            found["suvpeak"] = _peaks(image, grid, own, bounds)
        yield found


def voxels_on(grid: Grid, lesions: Lesions) -> tuple[Array, Array]:
    """The voxels of `grid`, or of its continuation, that stand for each lesion, and its number."""
    if grid.matches(lesions.grid) or not lesions:
        return lesions.indices, lesions.numbers
    from .kernels import centres_inside

    back = _into(lesions.grid, grid)
    arrays = np.ascontiguousarray(lesions.indices), lesions.bounds, np.linalg.inv(back), back
    expected = len(lesions.indices) / abs(np.linalg.det(back))
    voxels = np.empty((int(1.25 * expected) + 64, 3), np.int32)
    while (bounds := centres_inside(*arrays, voxels))[-1] > len(voxels):
        voxels = np.empty((bounds[-1], 3), np.int32)
    counts = np.diff(bounds)
    voxels, numbers = voxels[: bounds[-1]], np.repeat(np.arange(1, len(lesions) + 1), counts)
    if counts.all():
        return voxels, numbers
    small, to = counts[lesions.numbers - 1] == 0, _into(grid, lesions.grid)
    holding = np.floor(lesions.indices[small] @ to[:3, :3].T + to[:3, 3] + 0.5).astype(np.int32)
    numbers = np.append(numbers, lesions.numbers[small])
    order = np.argsort(numbers, kind="stable")
    return np.concatenate([voxels, holding])[order], numbers[order]


def _into(target: Grid, source: Grid) -> Array:
    """The matrix from the source's indices to the target's.

    A centre on the face between two voxels falls to the patient's left, back or head, so that the
    order in which the target is stored does not matter.
    """
    edges = (LPS_TO_RAS @ target.voxel_to_ras)[:3, :3]
    matrix = np.linalg.solve(target.voxel_to_ras, source.voxel_to_ras)
    matrix[:3, 3] += _HEADER_ROUNDING * np.sign(edges[np.abs(edges).argmax(axis=0), range(3)])
    return np.ascontiguousarray(matrix)


def _is_within(voxels: Array, grid: Grid) -> Array:
    inside = [(at >= 0) & (at < size) for at, size in zip(voxels.T, grid.shape, strict=True)]
    return np.logical_and.reduce(inside)


def _summary(values: Array, bounds: Array) -> dict[str, Array]:
    """Of the values between each pair of bounds, which it sorts."""
    has_data = np.diff(bounds) > 0
    starts, counts = bounds[:-1][has_data], np.diff(bounds)[has_data]
    for start, count in zip(starts[counts > 1].tolist(), counts[counts > 1].tolist(), strict=True):
        values[start : start + count].sort()
    means = np.add.reduceat(values, starts) / counts
    found = {
        "mean": means,
        "min": values[starts],
        "max": values[starts + counts - 1],
        "sd": np.sqrt(np.add.reduceat((values - means.repeat(counts)) ** 2, starts) / counts),
        "median": (values[starts + (counts - 1) // 2] + values[starts + counts // 2]) / 2,
    }
    table = np.full((len(found), len(has_data)), np.nan)
    table[:, has_data] = list(found.values())
    return dict(zip(found, table, strict=True))


def _peaks(image: Array, grid: Grid, voxels: Array, bounds: Array) -> Array:
    """Each lesion's highest mean over a sphere of 1 mL that is centred on one of its voxels."""
    peaks = np.full(len(bounds) - 1, np.nan)
    if grid.affine is None or not len(voxels):
        return peaks
    from .kernels import highest_mean

    weights = _sphere(grid.spacing)
    reach = np.array(weights.shape) // 2
    for lesion, (start, stop) in enumerate(pairwise(bounds.tolist())):
        if len(own := voxels[start:stop]):
            low, high = np.maximum(own.min(axis=0) - reach, 0), own.max(axis=0) + reach + 1
            crop = np.array(image[*map(slice, low, high)], np.float64, order="C")
            peaks[lesion] = highest_mean(crop, np.ascontiguousarray(own - low), weights)
    return peaks


def _sphere(spacing: Array) -> Array:
    """The part of each voxel that lies in a sphere of 1 mL about the centre of the middle one."""
    squares, shape = [], []
    for size in spacing.round(4):
        voxels_across = 2 * round(PEAK_RADIUS_MM / size) + 1
        samples = int(np.ceil(size / _PEAK_DETAIL_MM))
        points = (np.arange(voxels_across * samples) + 0.5) / samples - voxels_across / 2
        squares.append((points * size) ** 2)
        shape += [voxels_across, samples]
    inside = sum(np.ix_(*squares)) <= PEAK_RADIUS_MM**2
    return np.reshape(inside, shape).mean(axis=(1, 3, 5))
