"""The size and shape of a mask, its dilation, and the filling of its holes. Lengths are in mm."""

from itertools import product

import numpy as np
from scipy import ndimage

from napari_mrs import Array
from napari_mrs.volumes import bounding_box, lesions, widened

from .filters import blurred

_SPILL_MM = 3.0  # how far a hot lesion raises the tissue beyond its edge
_SMALL_SHARE = 0.001  # of the volume of the lesion beside it, under which a part is a speck


def box_about(mask: Array, spacing: Array, margin_mm: float = 0) -> tuple[slice, ...]:
    """The block that holds `mask`, which must not be empty, and a margin."""
    return bounding_box(mask, np.ceil(margin_mm / spacing).astype(int))


def volume_ml(mask: Array, spacing: Array) -> float:
    return float(np.count_nonzero(mask) * spacing.prod() / 1000)


def width_mm(mask: Array, spacing: Array) -> float:
    """The side of a cube of the same volume."""
    return float(np.cbrt(np.count_nonzero(mask) * spacing.prod()))


def small_components(mask: Array, spacing: Array) -> Array:
    """Specks at the rim of a far larger lesion, which would each be listed as a lesion."""
    found, components = np.zeros_like(mask), lesions(mask)[0]
    sizes = np.bincount(components[mask])
    reach = np.ceil(_SPILL_MM / spacing).astype(int) + 1
    for number, box in enumerate(ndimage.find_objects(components)[1:], 2):  # 1 is the largest
        if sizes[number] < _SMALL_SHARE * sizes[components[widened(box, reach)]].max():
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
