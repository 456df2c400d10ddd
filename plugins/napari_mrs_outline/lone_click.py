"""The lesion under a click that comes with no box, and so with no size."""

import numpy as np
from scipy.special import expit

from napari_mrs import Array, Crop
from napari_mrs.volumes import bounding_box

from .appearance import evidence, standardised
from .filters import block_about, blurred, nearest_voxel, radius_of
from .growing import Extent, grown

_RADII = (1.5, 2.5, 4, 6, 9, 13)  # voxels of the wide crop, which are about 4 mm
_SIGNS = {"high": 1, "low": -1, None: 0}
_FOR_CONTRAST = 0.2  # a standard deviation
_FOR_SIZE = 0.15  # an e-fold radius. Without it, a lesion's hottest part beats the whole.
_AGAINST_LIMBS = 5.0  # which stand out from air better than any lesion does from tissue
_SLAB = 1.5  # radii. In a scan as thin as this, a lesion too runs from end to end.


def found_about(crop: Crop) -> Array:
    """The score of the outline that stands out best, of those grown from balls of several sizes."""
    assert crop.seed is not None
    voxel = nearest_voxel(crop.seed, crop.mask.shape)
    signs = np.array([_SIGNS[channel.direction] for channel in crop.channels])
    best, merit = np.full(crop.mask.shape, -1, dtype=np.float32), -np.inf
    for radius in _RADII:
        part = block_about(voxel, 3 * radius + 2, crop.mask.shape)
        ball = Extent(crop.seed, np.full(3, radius), np.zeros(3, dtype=bool)).on(part)
        images, mask = crop.images[:, *part], crop.mask[part]
        score = grown(images, mask, ball, ball.centre)
        if score[*nearest_voxel(ball.centre, mask.shape)] <= 0:
            continue
        if (own := _merit(score > 0, images, mask, signs)) > merit:
            best[:], merit = -1, own
            best[part] = score
    return best


def _merit(lesion: Array, images: Array, mask: Array, signs: Array) -> float:
    """How well an outline can be told from its rim, most of all in the way that tumour is."""
    radius = radius_of(lesion)
    rim = mask & ~lesion & (blurred(lesion, max(0.3 * radius, 1)) > 0.05)
    if not rim.any():
        return -np.inf
    scanned = bounding_box(np.isfinite(images).max(axis=0))
    as_limb = _share_at_both_ends(lesion[scanned], radius)
    images = standardised(images, lesion | rim)
    chance = expit(evidence(images, lesion, rim, lesion | rim))
    values = np.nan_to_num(images)
    contrast = values[:, lesion].mean(axis=1) - values[:, rim].mean(axis=1)
    contrast = (signs * contrast)[signs != 0] if signs.any() else np.abs(contrast)
    separation = chance[lesion].mean() - chance[rim].mean()
    merit = separation + _FOR_CONTRAST * contrast.max() + _FOR_SIZE * np.log(radius)
    return float(merit - _AGAINST_LIMBS * as_limb)


def _share_at_both_ends(lesion: Array, radius: float) -> float:
    """How much of its surface is cut by two opposite ends of the images, as a limb's is."""
    surface = sum(np.diff(np.pad(lesion, 1), axis=axis).sum() for axis in range(3))
    cut = [
        2 * min(lesion.take(0, axis).sum(), lesion.take(-1, axis).sum())
        for axis, length in enumerate(lesion.shape)
        if length > _SLAB * radius
    ]
    return sum(cut) / surface
