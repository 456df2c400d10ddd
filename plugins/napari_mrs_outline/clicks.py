"""Bending an outline so that it follows clicks, and stays as it was away from them."""

import numpy as np
from scipy.special import expit

from napari_mrs import Array

from .appearance import evidence, standardised
from .filters import (
    block_about,
    blurred,
    depth_in,
    differences,
    doubled,
    halved,
    nearest_voxel,
    radius_of,
)
from .growing import SURROUNDINGS

# In radii of the lesion.
_REACH = 1.5  # Nothing changes further than this from a click.
_MARGIN = 0.15  # A click is taken to lie well within the error, and not on its edge.
_LEAST_MARGIN = 0.1
_FIRMNESS = 0.06  # for each unit of score: what the images show clearly gives way last

_UNLIKE = 0.2  # the share of a click's push that tissue unlike it gets
_YIELDING = 0.8  # the share of its depth that a plainly misplaced voxel loses


class Bendable:
    """An outline as the zero level of a field, which a click raises or lowers about itself."""

    def __init__(self, score: Array, images: Array, mask: Array) -> None:
        lesion = score > 0
        self.radius = max(radius_of(lesion), 2.0)
        self.depth = depth_in(lesion) / self.radius
        field = self.depth + _FIRMNESS * score
        field = np.where(field * score > 0, field, score / 100)  # The score decides the side.

        # At half the resolution, so that a clicked voxel's noise does not decide what is like it.
        images = halved(standardised(images, mask & (self.depth > -0.4)))
        self.images = np.stack([doubled(image, mask.shape) for image in images])
        # A part that is plainly on the wrong side, such as a missed lobe, needs little pushing.
        within, allowed = lesion[::2, ::2, ::2], mask[::2, ::2, ::2]
        about = blurred(within, SURROUNDINGS * self.radius / 2) * (allowed & ~within)
        odds = doubled(evidence(images, within, about, allowed), mask.shape)
        self.field = field * (1 - _YIELDING * expit(2 * np.where(lesion, -odds, odds) - 3))

    def bent(self, inside: Array, outside: Array) -> Array:
        """The field after the clicks, which is roughly the depth in the lesion in voxels."""
        field, pushes = self.field.copy(), []
        # The order of the clicks is known only within each kind, so each kind bends its own copy.
        for clicks, sign in ((inside, 1), (outside, -1)):
            change = np.zeros_like(field)
            for voxel in nearest_voxel(clicks, field.shape):
                # A click marks the middle of an error, so the edge lies as far again beyond it.
                error = np.clip(-sign * (self.depth[*voxel] + change[*voxel]), 0, 1)
                missing = _MARGIN + error - sign * (self.field[*voxel] + change[*voxel])
                part, push = self._push(voxel)
                change[part] += sign * max(missing, 0) * push
                pushes.append((voxel, sign, part, push))
            field += change
        for voxel, sign, part, push in 5 * pushes:  # Opposite clicks weaken each other.
            if (missing := _LEAST_MARGIN - sign * field[*voxel]) > 0:
                field[part] += sign * missing * push
        return field * self.radius

    def _push(self, voxel: Array) -> tuple[tuple[slice, ...], Array]:
        """The block about a click, and a weight that falls from 1 with distance and unlikeness."""
        reach = _REACH * self.radius
        part = block_about(voxel, reach, self.field.shape)
        x, y, z = ((at - i).astype(np.float32) for at, i in zip(np.ogrid[part], voxel, strict=True))
        nearness = np.maximum(1 - np.sqrt(x**2 + y**2 + z**2) / reach, 0) ** 2
        clicked = self.images[:, *voxel].reshape(-1, 1, 1, 1)
        likeness = np.exp(-0.5 * differences(self.images[:, *part], clicked))
        return part, nearness * (_UNLIKE + (1 - _UNLIKE) * likeness)
