"""Shapes of lesions on the grid."""

import numpy as np
from scipy import ndimage

from napari_mrs import Array
from napari_mrs.volumes import bounding_box, lesions

from .filters import blurred

SPILL_MM = 3.0  # how far a hot lesion raises the tissue beyond its edge
IN_VIEW = 0.15  # the most of `cut_shares` in a part that counts as seen whole
_CRUMB = 0.001  # of the volume of the lesion beside it


def box_about(mask: Array, spacing: Array, margin_mm: float = 0) -> tuple[slice, ...]:
    """The block that holds `mask`, which must not be empty, and a margin."""
    return bounding_box(mask, np.ceil(margin_mm / spacing).astype(int))


def volume_ml(mask: Array, spacing: Array) -> float:
    return float(np.count_nonzero(mask) * spacing.prod() / 1000)


def width_mm(mask: Array, spacing: Array) -> float:
    """The side of a cube of the same volume."""
    return float(np.cbrt(np.count_nonzero(mask) * spacing.prod()))


def attached(mask: Array, seeds: Array) -> Array:
    """The connected parts of `mask` that hold a seed."""
    parts, count = ndimage.label(mask)
    kept = np.zeros(count + 1, dtype=bool)
    kept[parts[seeds & mask]] = True
    return kept[parts]


def crumbs(mask: Array, spacing: Array) -> Array:
    """Specks at the rim of a far larger lesion, which would each be listed as a lesion."""
    found, parts = np.zeros_like(mask), lesions(mask)[0]
    sizes = np.bincount(parts[mask])
    reach = np.ceil(SPILL_MM / spacing).astype(int) + 1
    for number, box in enumerate(ndimage.find_objects(parts)[1:], 2):  # 1 is the largest
        about = (slice(max(s.start - r, 0), s.stop + r) for s, r in zip(box, reach, strict=True))
        if sizes[number] < _CRUMB * sizes[parts[*about]].max():
            found[box] |= parts[box] == number
    return found


def widened(mask: Array, spacing: Array, rim_mm: float) -> Array:
    """With a rim of about this thickness, or less about thin parts."""
    wider = mask.copy()
    if mask.any():
        box = box_about(mask, spacing, 2 * rim_mm)
        wider[box] |= blurred(mask[box], spacing, rim_mm / 2) > 0.02
    return wider


def cut_shares(parts: Array, seen: Array, spacing: Array) -> Array:
    """(axes, 2 sides, parts): the area of each numbered part beyond which nothing is `seen`.

    It is a share of the surface of a cube of that volume, which a ragged outline does not change.
    A ball that is cut in half has 0.32.
    """
    parts, unseen = np.pad(parts, 1), np.pad(~seen, 1, constant_values=True)
    own = np.flatnonzero(parts)
    numbers = parts.take(own) - 1
    faces = [
        [np.bincount(numbers, unseen.take(own + side * stride)) / step for side in (-1, 1)]
        for stride, step in zip((unseen[0].size, unseen.shape[2], 1), spacing, strict=True)
    ]
    return np.array(faces) * np.cbrt(spacing.prod() / np.bincount(numbers) ** 2) / 6


def with_cores(tumour: Array, spacing: Array, closing_mm: float) -> Array:
    """Add what tumour encloses in a plane of the grid, after bridging gaps in its rim."""
    if not tumour.any():
        return tumour
    box = box_about(tumour, spacing)
    margins = [(margin, margin) for margin in (2 * closing_mm / spacing).astype(int) + 1]
    rim = np.pad(tumour[box], margins)
    # A closing by blurs leaves small lesions alone, where one by a ball would join neighbours.
    rim |= blurred(blurred(rim, spacing, closing_mm) > 0.05, spacing, closing_mm) > 0.95
    rim = np.pad(rim[*(slice(margin, -margin) for margin, _ in margins)], 1)
    whole = rim.copy()
    for axis in range(3):
        in_plane = ndimage.generate_binary_structure(3, 1)
        np.moveaxis(in_plane, axis, 0)[::2] = False
        parts, _ = ndimage.label(~rim, in_plane)
        whole |= parts != parts[*(slice(None) if a == axis else slice(1) for a in range(3))]
    result = tumour.copy()
    result[box] = whole[1:-1, 1:-1, 1:-1]
    return result
