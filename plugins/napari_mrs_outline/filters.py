"""Filters for a crop's cubic voxels. Distances are in voxels."""

import numpy as np
from scipy import ndimage

from napari_mrs import Array


def blurred(image: Array, sigma: float) -> Array:
    """A Gaussian blur by matrix products, which take no longer for a wide one."""
    image = image.astype(np.float32, copy=False)
    for length in image.shape:  # Each product moves the first axis to the end.
        apart = np.subtract.outer(np.arange(length), np.arange(length)) / sigma
        weights = np.exp(-0.5 * apart**2) * (np.abs(apart) < 5)
        image = np.tensordot(image, (weights / weights.sum(axis=0)).astype(np.float32), (0, 0))
    return image


def differences(these: Array, those: Array) -> Array:
    """The squared distance over the channels (the first axis) in which both have data."""
    return np.fmax(np.square(these - those), 0).sum(axis=0)


class EdgeAwareBlur:
    """A blur that stops at the images' edges: a recursive filter along each axis in turn.

    An edge of one standard deviation counts as much as a distance of two `sigma`.
    """

    def __init__(self, images: Array, sigma: float) -> None:
        self.couplings = []
        for axis in range(3):
            rows = np.moveaxis(images, axis + 1, 1)
            distance = 1 / sigma + 2 * np.sqrt(differences(rows[:, 1:], rows[:, :-1]))
            is_scanned = np.isfinite(rows).any(axis=(0, 2, 3))
            distance[np.diff(is_scanned)] = np.inf  # Nothing comes in from past the last slice.
            self.couplings.append(np.ascontiguousarray(np.exp(-(2**0.5) * distance), np.float32))

    def __call__(self, image: Array) -> Array:
        for axis, coupling in 2 * list(enumerate(self.couplings)):
            rows = np.moveaxis(image, axis, 0).copy()
            for ahead, weights in ((rows, coupling), (rows[::-1], coupling[::-1])):
                for i, weight in enumerate(weights):
                    ahead[i + 1] += weight * (ahead[i] - ahead[i + 1])
            image = np.moveaxis(rows, 0, axis)
        return image


def valleys_filled(image: Array) -> Array:
    """Each voxel raised to the lower of the peaks on its two sides, averaged over the axes."""
    filled = np.zeros_like(image)
    for axis in range(3):
        before = np.maximum.accumulate(image, axis)
        after = np.flip(np.maximum.accumulate(np.flip(image, axis), axis), axis)
        filled += np.minimum(before, after) / 3
    return filled


def halved(images: Array) -> Array:
    """Every second voxel, averaged with its neighbours."""
    for axis in (-3, -2, -1):
        kept = np.arange(0, images.shape[axis], 2)
        before, middle, after = (images.take(kept + i, axis, mode="clip") for i in (-1, 0, 1))
        images = (before + 2 * middle + after) / 4
    return images


def doubled(image: Array, shape: tuple[int, ...]) -> Array:
    """A halved image on the voxels that it came from."""
    for axis, length in enumerate(shape):
        before, after = (
            image.take(np.arange(i, length + i) // 2, axis, mode="clip") for i in (0, 1)
        )
        image = (before + after) / 2
    return image


def depth_in(mask: Array) -> Array:
    """The distance to a mask's surface, which is negative outside it."""
    if mask.all() or not mask.any():
        return np.where(mask, 1, -1).astype(np.float32)
    within, beyond = (ndimage.distance_transform_edt(side) for side in (mask, ~mask))
    return blurred(np.where(mask, within - 0.5, 0.5 - beyond), 0.7)


def nearest_voxel(points: Array, shape: tuple[int, ...]) -> Array:
    return np.clip(np.floor(points + 0.5), 0, np.subtract(shape, 1)).astype(int)


def block_about(voxel: Array, reach: float, shape: tuple[int, ...]) -> tuple[slice, ...]:
    low, high = np.maximum(voxel - int(reach), 0), np.minimum(voxel + int(reach) + 1, shape)
    return tuple(map(slice, low, high))


def radius_of(mask: Array) -> float:
    """That of the ball of the same volume."""
    return float(np.cbrt(np.count_nonzero(mask) / (4 / 3 * np.pi)))
