"""Blurs with sizes in mm, which take nothing from beyond an image's edges or a mask."""

from collections.abc import Sequence

import numpy as np

from napari_mrs import Array

_BLOCK = 48  # voxels of an axis for each product, so that the cost a voxel is the same at any size


def box_kernels(spacing: Array, width_mm: float) -> list[Array]:
    """A kernel for each axis, which weighs a voxel by its share inside a cube about the centre."""
    halves = np.maximum(width_mm / spacing, 1) / 2
    return [np.minimum(half + 0.5 - np.abs(_offsets(half + 0.5)), 1) for half in halves]


def _gaussian_kernels(spacing: Array, sigma_mm: float) -> list[Array]:
    """A kernel for each axis, which sums to 1 and ends at four standard deviations."""
    sigmas = max(sigma_mm, 1e-6) / spacing
    bells = [np.exp(-0.5 * (_offsets(4 * sigma) / sigma) ** 2) for sigma in sigmas]
    return [bell / bell.sum() for bell in bells]


def _offsets(reach: float) -> Array:
    return np.arange(-int(reach), int(reach) + 1)


def filtered(images: Array, kernels: Sequence[Array]) -> Array:
    """Weighted sums along the last three axes, with nothing beyond the edges.

    They are products with a banded matrix, which BLAS does several times faster than
    `scipy.ndimage` runs a kernel.
    """
    *_, x, y, z = shape = images.shape
    images = images.astype(np.float32, copy=False)
    for kernel, size, after in zip(kernels, (x, y, z), (y * z, z, 1), strict=True):
        images = _along(images.reshape(-1, size, after), kernel)
    return images.reshape(shape)


def _along(lines: Array, kernel: Array) -> Array:
    """Run a symmetric kernel along the middle of three axes."""
    size, reach = lines.shape[1], len(kernel) // 2
    # Rows one longer than the matrix's put the kernel one place on in each.
    rows = np.zeros((_BLOCK, _BLOCK + len(kernel)), dtype=np.float32)
    rows[:, : len(kernel)] = kernel
    band = rows.ravel()[:-_BLOCK].reshape(_BLOCK, -1)
    sums = np.empty(lines.shape, dtype=np.float32)
    for start in range(0, size, _BLOCK):
        stop = min(start + _BLOCK, size)
        low, high = max(start - reach, 0), min(stop + reach, size)
        weights = band[: stop - start, low - start + reach : high - start + reach]
        if lines.shape[2] == 1:  # one large product, in place of many with a vector
            np.matmul(lines[:, low:high, 0], weights.T, out=sums[:, start:stop, 0])
        else:
            np.matmul(weights, lines[:, low:high], out=sums[:, start:stop])
    return sums


def blurred(image: Array, spacing: Array, sigma_mm: float) -> Array:
    """A Gaussian blur, with 0 beyond the edges."""
    return filtered(image, _gaussian_kernels(spacing, sigma_mm))


def averaged(image: Array, mask: Array, spacing: Array, sigma_mm: float) -> Array:
    """A Gaussian average over the voxels of `mask` alone, and 0 far from them."""
    sums = blurred(image * mask, spacing, sigma_mm)
    return np.divide(sums, np.maximum(blurred(mask, spacing, sigma_mm), 1e-6), out=sums)


def smoothed(columns: Array, mask: Array, spacing: Array, sigma_mm: float) -> Array:
    """Gaussian averages of (columns, rows) over the voxels of `mask` alone."""
    if not sigma_mm:
        return columns
    kernels, image = _gaussian_kernels(spacing, sigma_mm), np.zeros(mask.shape, dtype=np.float32)
    share = filtered(mask, kernels)[mask]
    averages = np.empty(columns.shape, dtype=np.float32)
    for column, average in zip(columns, averages, strict=True):
        image[mask] = column
        np.divide(filtered(image, kernels)[mask], share, out=average)
    return averages
