"""The first outline, grown from a box or a click.

It starts as an ellipsoid. Each round learns how the outline differs from the tissue about it, and
draws it again from that evidence and a preference for compact shapes. A score is in log odds, and
is positive in the lesion.
"""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from napari_mrs import Array
from napari_mrs.volumes import bounding_box, seeded_components

from .appearance import evidence, standardised
from .filters import EdgeAwareBlur, blurred, doubled, halved, nearest_voxel, valleys_filled

_ROUNDS = 6

# Distances, in radii of the lesion.
SURROUNDINGS = 0.75  # the tissue that it is compared with
_COARSE_BLUR, _FINE_BLUR = 0.3, 0.06
_NEAR_SLICE = 0.3  # how far from its slice a rectangle's sides count fully

# Log odds that the shape adds or takes away.
_COMPACTNESS = 2.0
_BEYOND_SIDES, _BEYOND_SIDES_NEAR_SLICE = 1.0, 3.0

# Shares.
_EDGE = 0.2  # of the lesion's mean evidence, at which its edge lies
_NECROSIS = 0.25  # of a valley in the evidence, which is filled
_SHORTFALL = 0.15  # of the score at the sides of the box, which should be 0 and is taken off


@dataclass(frozen=True, eq=False)
class Extent:
    """Where the lesion is thought to lie, in voxels."""

    centre: Array
    half: Array
    is_drawn: Array  # for each axis. Along the others, the lesion may go as far as it does.

    @classmethod
    def of_box(cls, corners: Array) -> "Extent":
        half = (corners[1] - corners[0]) / 2
        is_drawn = half > 1e-6
        radius = half[is_drawn].prod() ** (1 / is_drawn.sum())
        return cls(corners.mean(axis=0), np.where(is_drawn, half, radius), is_drawn)

    @property
    def radius(self) -> float:
        return float(np.cbrt(self.half.prod()))

    def offsets(self, shape: tuple[int, ...]) -> list[Array]:
        """For each axis, the distance from the centre, which is 1 at a side."""
        at = np.indices(shape, sparse=True)
        return [
            np.abs((at[i] - self.centre[i]) / self.half[i]).astype(np.float32) for i in range(3)
        ]

    def depth(self, shape: tuple[int, ...]) -> Array:
        """1 at the centre of the ellipsoid, and 0 on its surface."""
        x, y, z = self.offsets(shape)
        return 1 - np.sqrt(x**2 + y**2 + z**2)

    def fitted_to(self, lesion: Array) -> "Extent":
        """With the lesion's own centre and spread along the axes that were not drawn."""
        centre, half = self.centre.copy(), self.half.copy()
        for axis in np.flatnonzero(~self.is_drawn):
            areas = lesion.sum(axis=tuple({0, 1, 2} - {axis}))
            centre[axis] = np.average(at := np.arange(len(areas)), weights=areas)
            half[axis] = max(np.sqrt(5 * np.average((at - centre[axis]) ** 2, weights=areas)), 1)
        return replace(self, centre=centre, half=half)

    def on(self, voxels: tuple[slice, ...]) -> "Extent":
        corner = [part.start for part in voxels]
        return replace(self, centre=self.centre - corner)


def grown(images: Array, mask: Array, extent: Extent, seed: Array | None = None) -> Array:
    """The score of the lesion in an extent: found at half the resolution, and then sharpened."""
    images = standardised(images, mask & (extent.depth(mask.shape) > -0.4))
    if extent.radius < 6:  # too few voxels to halve
        score = _rounds(images, mask, extent)
    else:
        coarse = replace(extent, centre=extent.centre / 2, half=extent.half / 2)
        score = doubled(_rounds(halved(images), mask[::2, ::2, ::2], coarse), mask.shape)
    if (lesion := mask & (score > 0)).any():
        part = bounding_box(lesion, 5)
        blur = EdgeAwareBlur(images[:, *part], _FINE_BLUR * extent.radius)
        fine = _redrawn(lesion[part], images[:, *part], mask[part], extent.on(part), blur)
        if (fine[mask[part]] > 0).any():
            score[part] = blurred(fine, 0.5)
    return np.where(_piece(mask & (score > 0), seed), score, -np.abs(score))


def _rounds(images: Array, mask: Array, extent: Extent) -> Array:
    """The ellipsoid, redrawn a few times, or until nothing would be left of it."""
    blur = EdgeAwareBlur(images, _COARSE_BLUR * extent.radius)
    score = extent.depth(mask.shape)
    for _ in range(_ROUNDS if (score[mask] > 0).any() else 0):
        redrawn = _redrawn(mask & (score > 0), images, mask, extent, blur)
        if not (redrawn[mask] > 0).any():
            break
        score = redrawn
    return score


def _redrawn(
    lesion: Array, images: Array, mask: Array, extent: Extent, blur: EdgeAwareBlur
) -> Array:
    """One round: the score that an outline's own contrast and shape give each voxel."""
    nearness = blurred(lesion, SURROUNDINGS * extent.radius)
    near = mask & (nearness > 0.003)
    score = blur(evidence(images, lesion, nearness * (near & ~lesion), near))
    score += _NECROSIS * (valleys_filled(score) - score)
    depth = np.minimum(extent.fitted_to(lesion).depth(mask.shape), 0.5)
    score -= _EDGE * score[lesion].mean()
    score += _COMPACTNESS * (depth + nearness - 0.25)  # Both are about 0 on a ball's surface.
    return _held_to_box(score, mask, extent) if extent.is_drawn.any() else score


def _held_to_box(score: Array, mask: Array, extent: Extent) -> Array:
    """The lesion should reach each side that was drawn, and not go far past it."""
    offsets = extent.offsets(mask.shape)
    drawn = np.flatnonzero(extent.is_drawn)
    across = offsets[int(extent.is_drawn.argmin())] * ~extent.is_drawn.all()  # off the slice
    on_slice = mask & (across == across.min())
    at_sides = []
    for axis in drawn:
        between = reduce(np.logical_and, [offsets[i] < 1 for i in drawn if i != axis], on_slice)
        best = score.max(axis=tuple({0, 1, 2} - {axis}), where=between, initial=-9)
        sides = extent.centre[axis] + np.array([-1, 1]) * extent.half[axis]
        at_sides += [*np.interp(sides, np.arange(len(best)), best)]
    score = score - _SHORTFALL * float(np.clip(np.median(at_sides), -2, 2))

    beyond = np.clip((reduce(np.maximum, [offsets[i] for i in drawn]) - 1) / 0.1, 0, 1)
    near_slice = np.exp(-0.5 * (across / _NEAR_SLICE) ** 2)
    return score - beyond * (_BEYOND_SIDES + _BEYOND_SIDES_NEAR_SLICE * near_slice)


def _piece(lesion: Array, seed: Array | None) -> Array:
    """The connected piece that holds the seed, or else the largest."""
    seeds = np.empty((0, 3), int) if seed is None else nearest_voxel(seed[None], lesion.shape)
    return seeded_components(lesion, (*seeds.T,), largest=not lesion[*seeds.T].any())
