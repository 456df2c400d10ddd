"""Moving images and labels between grids."""

from itertools import product

import numpy as np

from napari_mrs.data import Array, Grid

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])  # DICOM's and ITK's space to ours, and back


def _nearest(array: Array, source: Grid, target: Grid, outside: float) -> tuple[Array, ...]:
    """The source, the matrix and the nearest values, with their axes in the order of memory."""
    from .kernels import nearest

    matrix, shape = np.linalg.solve(source.voxel_to_ras, target.voxel_to_ras), target.shape
    if np.isfortran(array):
        array, shape, matrix = array.T, shape[::-1], matrix[2::-1, [2, 1, 0, 3]]
    array = np.require(array, array.dtype.newbyteorder("="), ["C", "W"])
    matrix = np.ascontiguousarray(matrix)
    values = np.full(shape, outside, dtype=array.dtype)
    nearest(array, matrix, values)
    return array, matrix, values


def _part_of(source: Grid, target: Grid) -> tuple[slice, ...] | None:
    """The slices that cut the target out of the source, if it is a box of the same voxels."""
    if source.matches(target):
        return (slice(None),)
    start = np.round(source.to_indices(target.to_ras((0, 0, 0)))).astype(int)
    box = tuple(slice(*ends) for ends in zip(start, start + target.shape, strict=True))
    return box if source.cropped(box).matches(target) else None


def resample_labels(labels: Array, source: Grid, target: Grid) -> Array:
    """The label nearest to each of the target's voxel centres, and 0 outside the source."""
    if box := _part_of(source, target):
        return labels[box]
    *_, values = _nearest(labels, source, target, outside=0)
    return values.T if np.isfortran(labels) else values


def resample(image: Array, source: Grid, target: Grid) -> Array:
    """Interpolate linearly to float32, averaging over voxels that are larger than the source's.

    A voxel is NaN if its centre lies outside the source or in a source voxel with no data.
    """
    if box := _part_of(source, target):
        return image[box].astype(np.float32, copy=False)
    from .kernels import linear

    image = image.astype(np.float32, copy=False)
    array, matrix, values = _nearest(image, source, target, outside=np.nan)
    linear(array, matrix, _spread_over_voxel(matrix[:3, :3], max(source.shape)), values)
    return values.T if np.isfortran(image) else values


def block_means(image: Array, steps: tuple[int, ...], counted: Array) -> Array:
    """The mean of the finite, `counted` voxels in each block of `Grid.binned`; NaN with none."""
    sums = np.zeros_like(image[*(slice(None, None, step) for step in steps)], dtype=np.float32)
    counts = np.zeros_like(sums)
    for offset in product(*map(range, steps)):
        every = tuple(slice(at, None, step) for at, step in zip(offset, steps, strict=True))
        known = np.isfinite(image[every]) & counted[every]
        reached = tuple(map(slice, known.shape))
        sums[reached] += np.where(known, image[every], 0)
        counts[reached] += known
    return np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)


def _spread_over_voxel(steps: Array, most: int) -> Array:
    """Points about one source voxel apart that fill a target voxel, relative to its centre."""
    counts = np.clip(np.floor(np.linalg.norm(steps, axis=0) + 0.4), 1, most)
    fractions = [(np.arange(count) + 0.5) / count - 0.5 for count in counts]
    return np.array(list(product(*fractions))) @ steps.T


def majority_labels(labels: Array, source: Grid, target: Grid) -> Array:
    """Give each target voxel the label on most of the labelled source voxels inside it.

    0 is unlabelled, and so is a tie. A target voxel that holds no source centre, as on a finer
    grid, takes the nearest label.
    """
    if box := _part_of(source, target):
        return labels[box]
    result = resample_labels(labels, source, target)
    painted = np.nonzero(labels)
    inside = np.floor(target.to_indices(source.to_ras(np.transpose(painted))) + 0.5).astype(int)
    kept = ((inside >= 0) & (inside < target.shape)).all(axis=1)
    if not kept.any():
        return result
    voxels, voxel = np.unique(
        np.ravel_multi_index(inside[kept].T, target.shape), return_inverse=True
    )
    values, value = np.unique(labels[painted][kept], return_inverse=True)
    votes = np.bincount(voxel * len(values) + value, minlength=len(voxels) * len(values))
    votes = votes.reshape(len(voxels), -1)
    tied = (votes == votes.max(axis=1, keepdims=True)).sum(axis=1) > 1
    result.flat[voxels] = np.where(tied, 0, values[votes.argmax(axis=1)])
    return result
