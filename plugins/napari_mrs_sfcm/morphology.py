"""Connected components, dilation, hole filling and blurs, with sizes in mm."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy import ndimage

from napari_mrs import Array
from napari_mrs.volumes import bounding_box, lesions

_SPILL_MM = 3.0  # how far a hot lesion raises the tissue beyond its edge
_SMALL_SHARE = 0.001  # of the volume of the lesion beside it
_BLOCK = 48  # voxels of an axis for each product, so that the cost a voxel is the same at any size


def box_about(mask: Array, spacing: Array, margin_mm: float = 0) -> tuple[slice, ...]:
    """The block that holds `mask`, which must not be empty, and a margin."""
    return bounding_box(mask, np.ceil(margin_mm / spacing).astype(int))


def volume_ml(mask: Array, spacing: Array) -> float:
    return float(np.count_nonzero(mask) * spacing.prod() / 1000)


def width_mm(mask: Array, spacing: Array) -> float:
    """The side of a cube of the same volume."""
    return float(np.cbrt(np.count_nonzero(mask) * spacing.prod()))


def seeded_components(mask: Array, seeds: Array) -> Array:
    """The connected components of `mask` that hold a seed."""
    components, count = ndimage.label(mask)
    kept = np.zeros(count + 1, dtype=bool)
    kept[components[seeds & mask]] = True
    return kept[components]


def small_components(mask: Array, spacing: Array) -> Array:
    """Specks at the rim of a far larger lesion, which would each be listed as a lesion."""
    found, components = np.zeros_like(mask), lesions(mask)[0]
    sizes = np.bincount(components[mask])
    reach = np.ceil(_SPILL_MM / spacing).astype(int) + 1
    for number, box in enumerate(ndimage.find_objects(components)[1:], 2):  # 1 is the largest
        about = (slice(max(s.start - r, 0), s.stop + r) for s, r in zip(box, reach, strict=True))
        if sizes[number] < _SMALL_SHARE * sizes[components[*about]].max():
            found[box] |= components[box] == number
    return found


def dilated(mask: Array, spacing: Array, rim_mm: float) -> Array:
    """With a rim of about this thickness, or less about thin parts."""
    wider = mask.copy()
    if mask.any():
        box = box_about(mask, spacing, 2 * rim_mm)
        wider[box] |= blurred(mask[box], spacing, rim_mm / 2) > 0.02
    return wider


def exposed_shares(mask: Array, within: Array, spacing: Array) -> Array:
    """(axes, 2 sides): the area of `mask` that faces what is not `within`, or the array's edge.

    It is a share of the surface of a cube of that volume, which a ragged outline does not change.
    A ball that is cut in half has 0.32.
    """
    own, beyond = np.flatnonzero(np.pad(mask, 1)), np.pad(~(within | mask), 1, constant_values=True)
    faces = [
        [np.count_nonzero(beyond.take(own + side * stride)) / step for side in (-1, 1)]
        for stride, step in zip((beyond[0].size, beyond.shape[2], 1), spacing, strict=True)
    ]
    return np.array(faces) * np.cbrt(spacing.prod() / len(own) ** 2) / 6


def surrounded(mask: Array, spacing: Array) -> Array:
    """For each voxel, the share of directions in which `mask` lies. It is 1 within the mask.

    The directions are those to the faces, edges and corners of a cube, or of a square in a single
    slice. So the core of a rim has a high share even where the rim has a gap.
    """
    strides = np.round(spacing.max() / spacing).astype(int)
    steps = [s for s in product(*[(-1, 0, 1) if n > 1 else (0,) for n in mask.shape]) if any(s)]
    hits = np.zeros(mask.shape, dtype=np.uint8)
    for step in steps:
        met, shift = mask.copy(), (step * strides).tolist()
        while all(abs(n) < size for n, size in zip(shift, met.shape, strict=True)):
            source = [slice(n, None) if n >= 0 else slice(n) for n in shift]
            target = [slice(-n) if n > 0 else slice(-n, None) for n in shift]
            met[*target] |= met[*source]
            shift = [2 * n for n in shift]  # Each pass doubles the length of the ray.
        hits += met
    return hits / np.float32(max(len(steps), 1))


def enclosed(mask: Array, spacing: Array, share: float) -> Array:
    """Add the voxels that are `surrounded` by that share of a mask, which must not be empty."""
    whole, box = mask.copy(), bounding_box(mask, 1)
    whole[box] |= surrounded(mask[box], spacing) >= share
    return whole


def filled(mask: Array, spacing: Array, gap_mm: float, share: float) -> Array:
    """Add what is `enclosed` by each group of parts that lie within `gap_mm` of each other."""
    whole, groups = mask.copy(), ndimage.label(dilated(mask, spacing, gap_mm / 2))[0]
    for number, box in enumerate(ndimage.find_objects(groups), 1):
        if (own := mask[box] & (groups[box] == number)).any():
            whole[box] |= enclosed(_bridged(own, spacing, gap_mm), spacing, share)
    return whole


def _bridged(mask: Array, spacing: Array, gap_mm: float) -> Array:
    """A closing by blurs, which leaves small lesions alone where a ball would join neighbours."""
    margins = (2 * gap_mm / spacing).astype(int) + 1
    wide = blurred(np.pad(mask, margins[:, None]), spacing, gap_mm) > 0.05
    return mask | (blurred(wide, spacing, gap_mm) > 0.95)[*(slice(m, -m) for m in margins)]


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
