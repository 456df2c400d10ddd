"""Each voxel among those that touch it, for arrays of (x, y, z, ...)."""

from collections.abc import Iterator

import numpy as np

from napari_mrs.data import Array


def neighbour_sum(values: Array) -> Array:
    """The sum over each voxel and those that touch it."""
    return _over_neighbours(np.add, values)


def neighbour_max(values: Array) -> Array:
    """The largest of the same values."""
    return _over_neighbours(np.maximum, values)


def grown(seeds: Array, within: Array) -> Array:
    """The voxels of `within` that are among the seeds, or joined to one by others of it."""
    reached = seeds
    while (more := within & ~reached & (neighbour_sum(reached) > 0)).any():
        reached = reached | more
    return reached & within


def in_groups(mask: Array) -> Array:
    """The voxels of `mask` that share a face with another, so that they are no strays."""
    grouped = np.zeros_like(mask)
    for before, after in _faces(mask):
        both = mask[before] & mask[after]
        grouped[before] |= both
        grouped[after] |= both
    return grouped


def _over_neighbours(combine: np.ufunc, values: Array) -> Array:
    total = values.astype(np.result_type(values, np.float32))
    for before, after in _faces(values):
        along = total.copy()
        combine(total[before], along[after], out=total[before])
        combine(total[after], along[before], out=total[after])
    return total


def _faces(values: Array) -> Iterator[tuple[tuple[slice, ...], tuple[slice, ...]]]:
    """For each axis in space, the voxels on one side of a shared face, and those on the other."""
    for axis in range(3):
        if values.shape[axis] > 1:
            whole = (slice(None),) * axis
            yield (*whole, slice(-1)), (*whole, slice(1, None))
