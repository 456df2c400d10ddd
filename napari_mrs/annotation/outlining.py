"""Outlining a lesion from a box and clicks: the prompts are checked, and dealt out to lesions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from napari_mrs.data import Array, Case, Entry, Grid, Names, Result, Volume, is_normal, plain_name
from napari_mrs.errors import InputError
from napari_mrs.methods import outline_engines
from napari_mrs.pipeline import as_sources, load_case
from napari_mrs.volumes import bounding_box

from .blocks import (
    Block,
    Slices,
    between,
    block_of,
    corners_of,
    covers,
    cube_about,
    shifted,
    spanning,
    voxels_about,
    voxels_of,
)
from .correcting import NO_CLICKS, Engine, Lesion, begun
from .cropping import Box, Scans, axes_of, box_between

DEFAULT_ENGINE = "contrast"

_SEARCH_MM = 130.0  # how far from a click its lesion is looked for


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
        raise InputError(
            "there is nothing to outline; give a box, a click inside or a start outline"
        )
    _check_clicks(inside, outside, [start.grid] if start else scans.grids)
    if start is None:
        grid = next(grid for grid in scans.grids if covers(grid, firsts[0]))
    else:
        grid = start.grid

    lesions = [begun(scans, engine, drawn)] if drawn else []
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
        return NO_CLICKS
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


def _beside(others: Sequence[Box], click: Array, scans: Scans, engine: Engine) -> Lesion:
    """A further lesion. One that would swallow another is looked for only as far as that."""
    lesion = _found_from(click, scans, engine, _SEARCH_MM)
    gaps = [box.distance_to(click) for box in others if not lesion.box.distance_to(box.centre)]
    return _found_from(click, scans, engine, min(gaps)) if gaps else lesion


def _found_from(click: Array, scans: Scans, engine: Engine, reach_mm: float) -> Lesion:
    """The lesion under a lone click. A wide crop tells its size, and a close one its edge."""
    wide = Box(axes_of(scans.grids[0]), click, np.full(3, reach_mm / 2))
    search = begun(scans, engine, wide, click, is_search=True)
    found = search.first > 0.5
    found[*voxels_of(click[None], search.working).T] = True
    box = Box.about(search.working, bounding_box(found))
    # Coarse voxels miss the tips of a round lesion.
    return begun(scans, engine, replace(box, half=box.half + search.working.spacing / 4), click)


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
) -> Iterator[Lesion]:
    """The lesions of `start` that hold a click, or are the largest near a click inside."""
    grid, clicks = start.grid, np.vstack([inside, outside])
    if not len(clicks):
        return
    near = voxels_about(grid, np.vstack([cube_about(click, 2 * _SEARCH_MM) for click in clicks]))
    if not (marked := _lesions_in(start, near)).any():
        return
    part = bounding_box(marked)
    corner = corners_of(near)[0] + corners_of(part)[0]
    numbered, _ = ndimage.label(np.ascontiguousarray(marked[part]), np.ones((3, 3, 3)))
    extents = dict(enumerate(ndimage.find_objects(numbered), 1))
    places = {n: shifted(extent, corner) for n, extent in extents.items()}
    by_size = sorted(extents, key=lambda number: -numbered[extents[number]].size)
    chosen = set()
    for index, click in enumerate(clicks):
        voxel = np.floor(grid.to_indices(click) + 0.5).astype(int) - corner
        number = numbered[*voxel] if ((voxel >= 0) & (voxel < numbered.shape)).all() else 0
        if not number and index < len(inside):
            number = next((n for n in by_size if Box.about(grid, places[n]).reaches(click)), 0)
        chosen.add(int(number))
    for number in sorted(chosen - {0}):
        piece = Block(numbered[extents[number]] == number, places[number])
        yield begun(scans, engine, Box.about(grid, piece.voxels), start=(piece, grid))


def _joined(
    blocks: Sequence[Block], replaced: Sequence[Block], grid: Grid, start: Volume | Result | None
) -> OutlinePatch:
    """The lesions in one block of a grid, which grows to hold them unless it is that of `start`."""
    filled = [block.trimmed().voxels for block in (*blocks, *replaced) if block.array.any()]
    voxels = spanning(filled or [(slice(0, 0),) * 3])
    if start is None:
        array = np.zeros(np.ptp(corners_of(voxels), axis=0), dtype=bool)
    else:
        voxels = between(*np.clip(corners_of(voxels), 0, grid.shape))
        array = _lesions_in(start, voxels)
    for value, group in ((False, replaced), (True, blocks)):
        for block in group:
            block.put(array, voxels, value)
    whole = spanning([voxels, between((0, 0, 0), grid.shape)])
    return OutlinePatch(array, shifted(voxels, -corners_of(whole)[0]), block_of(grid, whole))
