"""One lesion as an engine finds it in a crop, and as clicks correct it.

What must hold whatever the engine is kept here: clicks hold, a correction changes only what
adjoins it, and a lesion is one piece inside the mask.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from threading import Lock

import numpy as np
from scipy import ndimage

from napari_mrs.data import Array, Grid
from napari_mrs.methods import OutlineEngine, outline_engines, package_errors, read_only
from napari_mrs.volumes import bounding_box, resample, resample_labels, seeded_components

from .blocks import (
    Block,
    between,
    block_of,
    corners_of,
    covers,
    cube_about,
    spanning,
    voxels_about,
    voxels_of,
)
from .cropping import Box, Scans, checksum

NO_CLICKS = np.empty((0, 3))
_KEPT_CROPS = 12

Engine = type[OutlineEngine]


@dataclass(frozen=True, eq=False)
class Lesion:
    """One lesion before any correction, with the engine that has seen its crop."""

    box: Box
    working: Grid
    engine: OutlineEngine
    first: Array  # probabilities on `working`
    is_masked: bool  # One that was begun outside the case's mask is not held to it.
    piece: Block | None  # the lesion of `start` that this is

    def on(self, grid: Grid, scans: Scans, inside: Array, outside: Array) -> Block:
        """The corrected lesion on the outline's grid."""
        inside, outside = (
            clicks[[covers(self.working, click) for click in clicks]]
            for clicks in (inside, outside)
        )
        probability, changed = self._corrected(inside, outside)
        found = (probability > 0.5) | changed
        extent = self.working.cropped(bounding_box(found, 1)).corners if found.any() else NO_CLICKS
        voxels = voxels_about(grid, np.vstack([extent, inside, self.box.centre]), clip=False)
        voxels = spanning([voxels, self.piece.voxels]) if self.piece else voxels
        block = block_of(grid, voxels)

        on_block = resample(probability, self.working, block)
        lesion = on_block > 0.5
        if not lesion.any() and probability.max() > 0.5:  # It is smaller than a voxel.
            lesion.flat[np.nan_to_num(on_block).argmax()] = True
        lesion &= self._allowed(block, scans, inside)
        if not all(covers(grid, corner) for corner in block.corners):
            lesion &= scans.scanned_on(block)  # The crop's last voxels can overhang the scans.
        if self.piece:  # Its own voxels stay wherever no click reached.
            before = np.zeros_like(lesion)
            self.piece.put(before, voxels, True)
            lesion = np.where(resample_labels(changed, self.working, block), lesion, before)
        _hold(lesion, block, inside, outside, self.working.spacing[0])
        # Those of `start` are joined as in the lesion table, so that none is taken apart.
        clicked = (*voxels_of(inside, block).T,)
        kept = seeded_components(lesion, clicked, diagonal=bool(self.piece), largest=True)
        return Block(kept, voxels)

    def _corrected(self, inside: Array, outside: Array) -> tuple[Array, Array]:
        """The engine's answer in the regions that it changed about a click, and those regions."""
        changed = np.zeros(self.working.shape, dtype=bool)
        if len(inside) + len(outside) == (self.engine.crop.seed is not None):
            return self.first, changed
        answer = _predicted(self.engine, self.working, inside, outside)
        before, after = self.first > 0.5, answer > 0.5
        for clicks, change in ((inside, after & ~before), (outside, before & ~after)):
            if len(clicks) and change.any():
                changed |= _adjoining(change, voxels_of(clicks, self.working))
        if changed.any():  # With a rim, as the edge is interpolated between voxels.
            part = bounding_box(changed, 1)
            changed[part] = ndimage.maximum_filter(changed[part], 3)
        return np.where(changed, answer, self.first), changed

    def _allowed(self, block: Grid, scans: Scans, inside: Array) -> Array:
        """The case's mask, which gives way about a click beyond it."""
        if not self.is_masked:
            return np.array(True)
        allowed = scans.mask_on(block).copy()
        for click in inside[~allowed[*voxels_of(inside, block).T]]:
            _paint_ball(allowed, block, click, self.box.radius, True)
        return allowed


def _predicted(engine: OutlineEngine, grid: Grid, inside: Array, outside: Array) -> Array:
    with package_errors(_package_of(type(engine)), f"{engine.name}.predict"):
        answer = engine.predict(grid.to_indices(inside), grid.to_indices(outside))
        answer = np.array(answer, dtype=np.float32)
        if answer.shape != grid.shape:
            raise ValueError(f"expected probabilities of {grid.shape}; got {answer.shape}")
        if not (answer.min() >= 0 and answer.max() <= 1):
            raise ValueError("probabilities must be finite and lie between 0 and 1")
    return answer


def _package_of(engine: Engine) -> str:
    return outline_engines().package_of(engine.name, engine)[0]


_recent: dict[Hashable, Lesion] = {}
_recent_lock = Lock()


def begun(
    scans: Scans,
    engine: Engine,
    box: Box,
    seed: Array | None = None,
    start: tuple[Block, Grid] | None = None,
    is_search: bool = False,
) -> Lesion:
    """The lesion that a box, a click or a piece of `start` begins. The last few are kept."""
    grid = scans.working_grid(box)
    seeds = NO_CLICKS if seed is None else seed[None]
    place = np.concatenate([grid.voxel_to_ras, box.half, seeds], axis=None).tobytes()
    key = (engine, place, is_search, scans.checksum(grid), start and checksum(start[0].array))
    with _recent_lock:
        if lesion := _recent.pop(key, None):
            return _recent.setdefault(key, replace(lesion, piece=start and start[0]))

    centre = box.centre if seed is None else seed
    voxel = voxels_of(centre, grid)
    is_masked = bool(start or scans.mask_on(block_of(grid, between(voxel, voxel + 1))).any())
    crop = (scans if is_masked else replace(scans, mask=None)).crop(grid)
    if start:
        piece, whole = start
        padded = block_of(whole, between(*corners_of(piece.voxels) + np.c_[[-1, 1]]))
        shares = np.nan_to_num(resample(np.pad(piece.array, 1), padded, grid))
        crop = replace(crop, start=read_only(shares))
    else:
        corners = grid.to_indices(box.centre) + np.outer((-1, 1), box.half / crop.spacing_mm)
        clicked = None if seed is None else grid.to_indices(seed)
        crop = replace(crop, box=None if is_search else corners, seed=clicked)
    with package_errors(_package_of(engine), engine.name):
        instance = engine(crop)
        instance.crop = crop
    if crop.start is None:
        first = _predicted(instance, grid, seeds, NO_CLICKS)
        found = (first > 0.5) & crop.mask
        kept = seeded_components(found, (*voxels_of(seeds, grid).T,), diagonal=True, largest=True)
        first[found & ~kept] = 0
    else:
        first = crop.start
    lesion = Lesion(box, grid, instance, first, is_masked, start and start[0])
    with _recent_lock:
        _recent[key] = lesion
        if len(_recent) > _KEPT_CROPS:
            del _recent[next(iter(_recent))]
    return lesion


def _hold(lesion: Array, grid: Grid, inside: Array, outside: Array, radius_mm: float) -> None:
    """Overrule the engine about any click that it did not follow."""
    clicks = [(c, value) for points, value in ((outside, False), (inside, True)) for c in points]
    clicks = [(click, value) for click, value in clicks if covers(grid, click)]
    for click, value in clicks:
        if lesion[*voxels_of(click, grid)] != value:
            _paint_ball(lesion, grid, click, radius_mm, value)
    for click, value in clicks:  # Both voxels, for a click on the face between two.
        at = grid.to_indices(click) + 0.5
        lesion[between(np.maximum(np.floor(at - 1e-3), 0), np.floor(at + 1e-3) + 1)] = value


def _paint_ball(array: Array, grid: Grid, centre: Array, radius_mm: float, value: bool) -> None:
    voxels = voxels_about(grid, cube_about(centre, radius_mm))
    offsets = zip(np.ogrid[voxels], grid.to_indices(centre), grid.spacing, strict=True)
    squares = sum(((at - middle) * mm) ** 2 for at, middle, mm in offsets)
    array[voxels][squares <= radius_mm**2] = value


def _adjoining(mask: Array, voxels: Array) -> Array:
    """The connected regions of a mask that hold or touch one of the voxels."""
    part, (seeds, found) = bounding_box(mask), np.zeros((2, *mask.shape), dtype=bool)
    for voxel in voxels:
        seeds[between(np.maximum(voxel - 1, 0), voxel + 2)] = True
    found[part] = seeded_components(mask[part], seeds[part], diagonal=True)
    return found
