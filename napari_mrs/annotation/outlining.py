"""Outlining a lesion from a box and clicks.

An engine finds the lesion in a crop. What must hold whatever the engine is kept here: clicks
hold, a correction changes only what adjoins it, and a lesion is one piece inside the mask.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from threading import Lock

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from napari_mrs.data import Array, Case, Entry, Grid, Names, Result, Volume, is_normal, plain_name
from napari_mrs.errors import InputError
from napari_mrs.methods import OutlineEngine, outline_engines, package_errors, read_only
from napari_mrs.pipeline import as_sources, load_case
from napari_mrs.volumes import bounding_box, resample, resample_labels

from .cropping import (
    Box,
    Scans,
    Slices,
    axes_of,
    block_of,
    box_between,
    checksum,
    covers,
    cube_about,
    voxels_about,
)

DEFAULT_ENGINE = "contrast"

_SEARCH_MM = 130.0  # how far from a click its lesion is looked for
_KEPT_CROPS = 12
_TOUCHING = np.ones((3, 3, 3), dtype=bool)
_NO_CLICKS = np.empty((0, 3))

Engine = type[OutlineEngine]


@dataclass(frozen=True, eq=False)
class OutlinePatch:
    """The part of an outline that the prompts decide: ``volume[voxels] = array``.

    Elsewhere the outline is empty, or is the `start` that was given.
    """

    array: Array  # bool
    voxels: Slices
    grid: Grid  # of the whole outline

    @property
    def affine(self) -> Array:
        """From indices of `array` to RAS mm."""
        return block_of(self.grid, self.voxels).voxel_to_ras


def outline(
    case: Case | Entry | Volume,
    box: ArrayLike | None = None,
    inside: ArrayLike = (),
    outside: ArrayLike = (),
    *,
    start: Volume | Result | None = None,
    engine: str | Engine = DEFAULT_ENGINE,
    channels: Names = None,
) -> Volume:
    """A lesion in 3-D, as 1 on a background of 0, from all the prompts so far.

    Parameters
    ----------
    case
        A case, a row of a cohort, or one image.
    box
        Two opposite corners in RAS mm: of a rectangle about the lesion on one slice, or of a box.
    inside, outside
        Clicks in RAS mm. One inside that is far from the outline so far starts another lesion.
    start
        Lesions to correct or add to. The outline is then on their grid. Otherwise it is on the
        finest channel's, which is extended if the lesion goes beyond it.
    engine
        The name of an installed engine, or its class.
    channels
        The channels to work from; by default all.
    """
    case = load_case(as_sources([case])[0])
    patch = outline_patch(case, box, inside, outside, start=start, engine=engine, channels=channels)
    if start is None:
        array = np.zeros(patch.grid.shape, dtype=np.uint8, order="F")
    else:
        array = _lesions_in(start).view(np.uint8)
    array[patch.voxels] = patch.array
    simulated = any(volume.simulated for volume in case.channels.values())
    return Volume(array, patch.grid.affine, simulated=simulated, name="outline")


def outline_patch(
    case: Case | Entry | Volume,
    box: ArrayLike | None = None,
    inside: ArrayLike = (),
    outside: ArrayLike = (),
    *,
    start: Volume | Result | None = None,
    engine: str | Engine = DEFAULT_ENGINE,
    channels: Names = None,
) -> OutlinePatch:
    """The same as `outline`, but only the block about the lesion, which is quicker in a large scan.

    Parameters
    ----------
    case, box, inside, outside, start, engine, channels
        As for `outline`.
    """
    scans = _scans(load_case(as_sources([case])[0]), channels)
    engine = outline_engines().load(engine) if isinstance(engine, str) else _checked(engine)
    inside, outside = _points("inside", inside), _points("outside", outside)
    drawn = None if box is None else _drawn_box(box, scans)
    firsts = [*([drawn.centre] if drawn else []), *inside]
    if start is None and not firsts:
        raise InputError("there is nothing to outline; give a box, a click inside or a start")
    _check_clicks(inside, outside, [start.grid] if start else scans.grids)
    if start is None:
        grid = next(grid for grid in scans.grids if covers(grid, firsts[0]))
    else:
        grid = start.grid

    lesions = [_begun(scans, engine, drawn)] if drawn else []
    if start is not None:
        lesions += _clicked_in(start, scans, engine, inside, outside)
    for click in inside:
        if not any(lesion.box.reaches(click) for lesion in lesions):
            lesions.append(_beside([lesion.box for lesion in lesions], click, scans, engine))
    blocks = [lesion.on(grid, scans, inside, outside) for lesion in lesions]
    return _joined(blocks, [lesion.piece for lesion in lesions if lesion.piece], grid, start)


def _scans(case: Case, wanted: Names) -> Scans:
    offered = case.channels or ({"anatomy": case.anatomy} if case.anatomy else {})
    if not offered:
        raise InputError(f"outlining needs an image, but {case.name} holds none")
    listed = wanted.split(",") if isinstance(wanted, str) else wanted or offered
    names = set(map(plain_name, listed))
    if missing := sorted(names - set(offered)):
        raise InputError(f"the channel {', '.join(missing)} is missing; found {', '.join(offered)}")
    order = sorted(names, key=lambda name: (round(offered[name].grid.voxel_ml, 8), name))
    return Scans({name: offered[name] for name in order}, case.mask)


def _checked(engine: Engine) -> Engine:
    if fault := outline_engines().fault(getattr(engine, "name", "my-engine"), engine):
        raise InputError(f"engine {fault}")
    return engine


def _points(name: str, given: ArrayLike) -> Array:
    try:
        points = np.array(given, dtype=float, ndmin=2)
    except (TypeError, ValueError):
        points = np.array(np.nan)
    if not points.size:
        return _NO_CLICKS
    if points.shape[1:] != (3,) or not np.isfinite(points).all():
        raise InputError(f"{name} must be points of three numbers, in RAS mm; got {given!r}")
    return points


def _drawn_box(given: ArrayLike, scans: Scans) -> Box:
    corners = _points("box", given)
    if len(corners) != 2:
        raise InputError(f"box must be two opposite corners; got {len(corners)} points")
    box = box_between(corners, scans.grids)
    if not any(covers(grid, box.centre) for grid in scans.grids):
        raise InputError(
            f"the box about {_worded(box.centre)} lies outside the scan; is it in RAS mm?"
        )
    return box


def _check_clicks(inside: Array, outside: Array, grids: Sequence[Grid]) -> None:
    for click in inside:
        if not any(covers(grid, click) for grid in grids):
            raise InputError(
                f"the click at {_worded(click)} lies outside the scan; is it in RAS mm?"
            )
        if (np.linalg.norm(outside - click, axis=1) < 0.01).any():
            raise InputError(f"the click at {_worded(click)} is both inside and outside")


def _worded(point: Array) -> str:
    return f"({', '.join(f'{mm:.1f}' for mm in point)})"


@dataclass(frozen=True, eq=False)
class _Block:
    """A mask on some voxels of the outline's grid."""

    array: Array
    voxels: Slices

    def put(self, target: Array, voxels: Slices, value: bool) -> None:
        """Set this mask's voxels in an array that holds other `voxels` of the same grid."""
        low = np.maximum(_starts(self.voxels), _starts(voxels))
        high = np.maximum(low, np.minimum(_stops(self.voxels), _stops(voxels)))
        own, other = (_slices(low - _starts(v), high - _starts(v)) for v in (self.voxels, voxels))
        np.copyto(target[other], value, where=self.array[own])


def _starts(voxels: Slices) -> Array:
    return np.array([part.start for part in voxels])


def _stops(voxels: Slices) -> Array:
    return np.array([part.stop for part in voxels])


def _slices(low: Array, high: Array) -> Slices:
    return tuple(slice(int(a), int(b)) for a, b in zip(low, high, strict=True))


def _spanning(blocks: Sequence[Slices]) -> Slices:
    return _slices(np.min([*map(_starts, blocks)], axis=0), np.max([*map(_stops, blocks)], axis=0))


@dataclass(frozen=True, eq=False)
class _Lesion:
    """One lesion before any correction, with the engine that has seen its crop."""

    box: Box
    working: Grid
    engine: OutlineEngine
    first: Array  # probabilities on `working`
    is_masked: bool  # One that was begun outside the case's mask is not held to it.
    piece: _Block | None  # the lesion of `start` that this is

    def on(self, grid: Grid, scans: Scans, inside: Array, outside: Array) -> _Block:
        """The corrected lesion on the outline's grid."""
        inside, outside = (
            clicks[[covers(self.working, click) for click in clicks]]
            for clicks in (inside, outside)
        )
        probability, changed = self._corrected(inside, outside)
        found = (probability > 0.5) | changed
        extent = self.working.cropped(bounding_box(found, 1)).corners if found.any() else _NO_CLICKS
        voxels = voxels_about(grid, np.vstack([extent, inside, self.box.centre]), clip=False)
        voxels = _spanning([voxels, self.piece.voxels]) if self.piece else voxels
        block = block_of(grid, voxels)

        on_block = resample(probability, self.working, block)
        lesion = on_block > 0.5
        if not lesion.any() and probability.max() > 0.5:  # It is smaller than a voxel.
            lesion.flat[np.nan_to_num(on_block).argmax()] = True
        lesion &= self._allowed(block, scans, inside)
        if self.piece:  # Its own voxels stay wherever no click reached.
            before = np.zeros_like(lesion)
            self.piece.put(before, voxels, True)
            lesion = np.where(resample_labels(changed, self.working, block), lesion, before)
        _hold(lesion, block, inside, outside, self.working.spacing[0])
        # Those of `start` are joined as in the lesion table, so that none is taken apart.
        structure = _TOUCHING if self.piece else None
        return _Block(_one_piece(lesion, _voxels_of(inside, block), structure), voxels)

    def _corrected(self, inside: Array, outside: Array) -> tuple[Array, Array]:
        """The engine's answer in the regions that it changed about a click, and those regions."""
        changed = np.zeros(self.working.shape, dtype=bool)
        if len(inside) + len(outside) == (self.engine.crop.seed is not None):
            return self.first, changed
        answer = _predicted(self.engine, self.working, inside, outside)
        before, after = self.first > 0.5, answer > 0.5
        for clicks, change in ((inside, after & ~before), (outside, before & ~after)):
            if len(clicks) and change.any():
                changed |= _adjoining(change, _voxels_of(clicks, self.working))
        if changed.any():  # With a rim, as the edge is interpolated between voxels.
            part = bounding_box(changed, 1)
            changed[part] = ndimage.maximum_filter(changed[part], 3)
        return np.where(changed, answer, self.first), changed

    def _allowed(self, block: Grid, scans: Scans, inside: Array) -> Array:
        """The case's mask, which gives way about a click beyond it."""
        if not self.is_masked:
            return np.array(True)
        allowed = scans.mask_on(block).copy()
        for click in inside[~allowed[*_voxels_of(inside, block).T]]:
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


_recent: dict[Hashable, _Lesion] = {}
_recent_lock = Lock()


def _begun(
    scans: Scans,
    engine: Engine,
    box: Box,
    seed: Array | None = None,
    start: tuple[_Block, Grid] | None = None,
    is_search: bool = False,
) -> _Lesion:
    """The lesion that a box, a click or a piece of `start` begins. The last few are kept."""
    grid = scans.working_grid(box)
    seeds = _NO_CLICKS if seed is None else seed[None]
    place = np.concatenate([grid.voxel_to_ras, box.half, seeds], axis=None).tobytes()
    key = (engine, place, is_search, scans.checksum(grid), start and checksum(start[0].array))
    with _recent_lock:
        if lesion := _recent.pop(key, None):
            return _recent.setdefault(key, replace(lesion, piece=start and start[0]))

    centre = grid.to_indices(box.centre if seed is None else seed)
    is_masked = bool(start) or _mask_reaches(scans, grid, box if seed is None else seed)
    crop = (scans if is_masked else replace(scans, mask=None)).crop(grid)
    if start:
        piece, whole = start
        padded = block_of(whole, _slices(_starts(piece.voxels) - 1, _stops(piece.voxels) + 1))
        shares = np.nan_to_num(resample(np.pad(piece.array, 1), padded, grid))
        crop = replace(crop, start=read_only(shares))
    else:
        corners = grid.to_indices(box.centre) + np.outer((-1, 1), box.half / crop.spacing_mm)
        crop = replace(
            crop, box=None if is_search else corners, seed=centre if len(seeds) else None
        )
    with package_errors(_package_of(engine), engine.name):
        instance = engine(crop)
        instance.crop = crop
    if crop.start is None:
        first = _predicted(instance, grid, seeds, _NO_CLICKS)
        found = (first > 0.5) & crop.mask
        kept = _one_piece(found, _voxels_of(seeds, grid), _TOUCHING)
        first[found & ~kept] = 0
    else:
        first = crop.start
    lesion = _Lesion(box, grid, instance, first, is_masked, start and start[0])
    with _recent_lock:
        _recent[key] = lesion
        if len(_recent) > _KEPT_CROPS:
            del _recent[next(iter(_recent))]
    return lesion


def _mask_reaches(scans: Scans, grid: Grid, prompt: Box | Array) -> bool:
    point = prompt.centre if isinstance(prompt, Box) else prompt
    voxel = _voxels_of(point[None], grid)[0]
    return bool(scans.mask_on(block_of(grid, _slices(voxel, voxel + 1))).any())


def _beside(others: Sequence[Box], click: Array, scans: Scans, engine: Engine) -> _Lesion:
    """A further lesion. One that would swallow another is looked for only as far as that."""
    lesion = _found_from(click, scans, engine, _SEARCH_MM)
    gaps = [box.distance_to(click) for box in others if not lesion.box.distance_to(box.centre)]
    return _found_from(click, scans, engine, min(gaps)) if gaps else lesion


def _found_from(click: Array, scans: Scans, engine: Engine, reach_mm: float) -> _Lesion:
    """The lesion under a lone click. A wide crop tells its size, and a close one its edge."""
    wide = Box(axes_of(scans.grids[0]), click, np.full(3, reach_mm / 2))
    search = _begun(scans, engine, wide, click, is_search=True)
    found = search.first > 0.5
    found[*_voxels_of(click[None], search.working).T] = True
    box = Box.about(search.working, bounding_box(found))
    # Coarse voxels miss the tips of a round lesion.
    return _begun(scans, engine, replace(box, half=box.half + search.working.spacing / 4), click)


def _lesions_in(start: Volume | Result, voxels: Slices = (slice(None),) * 3) -> Array:
    """Where a result, an annotation or an outline has a lesion."""
    labels = start.volume("labels") if isinstance(start, Result) else start
    if labels.array.ndim > 3:
        raise InputError(f"start must be a 3-D label image; it has {labels.array.shape[3]} frames")
    array = labels.array[voxels]
    is_first_normal = isinstance(start, Result) or any(map(is_normal, labels.classes[:1]))
    return array > int(is_first_normal)


def _clicked_in(
    start: Volume | Result, scans: Scans, engine: Engine, inside: Array, outside: Array
) -> Iterator[_Lesion]:
    """The lesions of `start` that hold a click, or are the largest near a click inside."""
    grid, clicks = start.grid, np.vstack([inside, outside])
    if not len(clicks):
        return
    near = voxels_about(grid, np.vstack([cube_about(click, 2 * _SEARCH_MM) for click in clicks]))
    if not (marked := _lesions_in(start, near)).any():
        return
    part = bounding_box(marked)
    corner = _starts(near) + _starts(part)
    numbered, _ = ndimage.label(np.ascontiguousarray(marked[part]), _TOUCHING)
    extents = dict(enumerate(ndimage.find_objects(numbered), 1))
    places = {n: _slices(corner + _starts(e), corner + _stops(e)) for n, e in extents.items()}
    by_size = sorted(extents, key=lambda number: -numbered[extents[number]].size)
    chosen = set()
    for index, click in enumerate(clicks):
        voxel = np.floor(grid.to_indices(click) + 0.5).astype(int) - corner
        number = numbered[*voxel] if ((voxel >= 0) & (voxel < numbered.shape)).all() else 0
        if not number and index < len(inside):
            number = next((n for n in by_size if Box.about(grid, places[n]).reaches(click)), 0)
        chosen.add(int(number))
    for number in sorted(chosen - {0}):
        piece = _Block(numbered[extents[number]] == number, places[number])
        yield _begun(scans, engine, Box.about(grid, piece.voxels), start=(piece, grid))


def _voxels_of(points: Array, grid: Grid) -> Array:
    """The voxel that holds each point, or the nearest."""
    return np.clip(np.floor(grid.to_indices(points) + 0.5), 0, np.subtract(grid.shape, 1)).astype(
        int
    )


def _adjoining(mask: Array, voxels: Array) -> Array:
    """The connected regions of a mask that hold or touch one of the voxels."""
    part, found = bounding_box(mask), np.zeros_like(mask)
    numbered, count = ndimage.label(mask[part], _TOUCHING)
    kept = np.zeros(count + 1, dtype=bool)
    for voxel in voxels - _starts(part):
        kept[numbered[_slices(np.maximum(voxel - 1, 0), np.maximum(voxel + 2, 0))]] = True
    kept[0] = False
    found[part] = kept[numbered]
    return found


def _one_piece(mask: Array, voxels: Array, structure: Array | None) -> Array:
    """The largest connected region of a mask, and those that hold one of the voxels."""
    numbered, count = ndimage.label(mask, structure)
    if count < 2:
        return mask
    kept = np.zeros(count + 1, dtype=bool)
    kept[[np.bincount(numbered[mask]).argmax(), *numbered[*voxels.T]]] = True
    kept[0] = False
    return kept[numbered]


def _hold(lesion: Array, grid: Grid, inside: Array, outside: Array, radius_mm: float) -> None:
    """Overrule the engine about any click that it did not follow."""
    clicks = [(c, value) for points, value in ((outside, False), (inside, True)) for c in points]
    clicks = [(click, value) for click, value in clicks if covers(grid, click)]
    for click, value in clicks:
        if lesion[*_voxels_of(click, grid)] != value:
            _paint_ball(lesion, grid, click, radius_mm, value)
    for click, value in clicks:  # Both voxels, for a click on the face between two.
        at = grid.to_indices(click) + 0.5
        lesion[_slices(np.maximum(np.floor(at - 1e-3), 0), np.floor(at + 1e-3) + 1)] = value


def _paint_ball(array: Array, grid: Grid, centre: Array, radius_mm: float, value: bool) -> None:
    voxels = voxels_about(grid, cube_about(centre, radius_mm))
    offsets = zip(np.ogrid[voxels], grid.to_indices(centre), grid.spacing, strict=True)
    array[voxels][sum(((at - middle) * mm) ** 2 for at, middle, mm in offsets) <= radius_mm**2] = (
        value
    )


def _joined(
    blocks: Sequence[_Block], replaced: Sequence[_Block], grid: Grid, start: Volume | Result | None
) -> OutlinePatch:
    """The lesions in one block of a grid, which grows to hold them unless it is that of `start`."""
    filled = [
        _slices(_starts(b.voxels) + _starts(part), _starts(b.voxels) + _stops(part))
        for b in (*blocks, *replaced)
        if b.array.any()
        for part in [bounding_box(b.array)]
    ]
    voxels = _spanning(filled or [(slice(0, 0),) * 3])
    if start is None:
        array = np.zeros(_stops(voxels) - _starts(voxels), dtype=bool)
    else:
        voxels = _slices(*np.clip([_starts(voxels), _stops(voxels)], 0, grid.shape))
        array = _lesions_in(start, voxels)
    for value, group in ((False, replaced), (True, blocks)):
        for block in group:
            block.put(array, voxels, value)
    whole = _spanning([voxels, _slices(np.zeros(3), np.array(grid.shape))])
    voxels = _slices(_starts(voxels) - _starts(whole), _stops(voxels) - _starts(whole))
    return OutlinePatch(array, voxels, block_of(grid, whole))
