"""Lesions on their images: three planes through each, and a projection of the PET."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from napari_mrs.data import (
    CANDIDATE,
    Array,
    LeftOut,
    class_colours,
    lesion_colours,
    unfamiliar_colour,
)
from napari_mrs.volumes import bounding_box

from .backdrops import Backdrop
from .panels import SIDE, Panel, Plane, colour_bar, figure, shaded
from .subject import Subject
from .svg import text
from .tables import LISTED

PICTURED = 3  # lesions
GAP = 2.0
WIDTH = 4 * SIDE + 3 * GAP
_SMALL = (WIDTH - 5 * GAP) / 6
_FILL, _UNDER_PET = 0.1, 0.75  # the opacity of a lesion, and of the anatomy in a fusion
_SPECK_ML, _SPECK_SHARE = 0.1, 0.05  # of the first lesion
_INVERSE_GREY = np.array([(1.0, 1, 1), (0, 0, 0)])
_WHITE, _SEARCHED = (1.0, 1.0, 1.0), (0.45, 0.75, 1.0)
# A small lesion is enlarged, but enough lies about it to tell where it is.
_LEAST_VIEW_MM, _USUAL_VIEW_MM, _LESIONS_ACROSS = 130, 260, 4
_WHOLE_BODY_MM = 600
_SUV_TOPS = (5, 8, 10, 15)
_FUSED = np.array(
    [(0.4, 0, 0, 0), (0.8, 0.1, 0, 0.42), (1, 0.6, 0, 0.6), (1, 1, 0.7, 0.7)], dtype=np.float32
)


class Key(NamedTuple):
    """An entry of a legend."""

    words: str
    colour: Sequence[float] | Array
    style: str = "filled"  # or line, or dashed


def main_figure(subject: Subject) -> Markup:
    """The first lesion on every image, or else the middle of what was searched."""
    planes, images, pet = planes_through(subject), _windowed(subject), subject.pet
    first = images[0] if images else None
    fused = images[-1] if pet and len(images) > 1 else None
    others = [image for image in images[1:] if image is not fused]
    rows = [[panel(subject, plane, first) for plane in planes]]
    if fused:
        rows.append([fusion(subject, row, fused) for row in rows[0]])
    elif others:
        second = others.pop(0)
        rows.append([panel(subject, plane, second) for plane in planes])
    elif pet:  # With no other image, there is room for the next lesions beside the projection.
        rows += [key_panels(subject, planes_through(subject, row)) for row in further_rows(subject)]
    extra = [panel(subject, planes[0], image) for image in others[:6]]

    parts = [
        each.svg(column * (SIDE + GAP), row * (SIDE + GAP), SIDE)
        for row, panels in enumerate(rows)
        for column, each in enumerate(panels)
    ]
    width, height = len(planes) * (SIDE + GAP) - GAP, len(rows) * (SIDE + GAP) - GAP
    if pet:
        shown, left = images[-1], width + GAP
        top, grid = 0.0, pet.volume.grid
        is_whole_body = grid.affine is not None and np.ptp(grid.corners[:, 2]) > _WHOLE_BODY_MM
        height = max(height, (2 * SIDE + GAP) * bool(is_whole_body))
        for each in _projections(subject, shown, height - 12):
            parts.append(each.svg(left, top, SIDE))
            top += each.plane.height
        ends = ["0", _pet_unit(shown), f"≥ {shown.high:.3g}"]
        scales = [_INVERSE_GREY, _FUSED] if fused else [_INVERSE_GREY]
        parts.append(colour_bar(scales, left + 4, height - 10, SIDE - 8, ends))
        width += GAP + SIDE
    elif 0 < len(extra) <= len(rows):
        parts += [each.svg(width + GAP, at * (SIDE + GAP), SIDE) for at, each in enumerate(extra)]
        width, extra = width + GAP + SIDE, []
    if extra:
        parts += [
            each.svg(at * (_SMALL + GAP), height + GAP, _SMALL) for at, each in enumerate(extra)
        ]
        width, height = max(width, len(extra) * (_SMALL + GAP) - GAP), height + GAP + _SMALL
    return figure(parts, width, height, f"Planes through {subject.name}")


def further_figure(subject: Subject, noun: str) -> Markup | None:
    """The next lesions, smaller."""
    if subject.is_pet_alone:
        return None
    parts = []
    for place, row in enumerate(further_rows(subject)):
        left = place * (WIDTH + 2 * GAP) / 2
        parts.append(text(f"{noun} {subject.table[row]['lesion']}", left, 5, class_="heading"))
        for at, each in enumerate(key_panels(subject, planes_through(subject, row))):
            parts.append(each.svg(left + at * (_SMALL + GAP / 2), 8, _SMALL))
    return figure(parts, WIDTH, _SMALL + 8, f"Further {noun.lower()}s") if parts else None


def key_panels(subject: Subject, planes: Sequence[Plane]) -> list[Panel]:
    """The planes in one row: on the anatomy, with any PET fused."""
    images = _windowed(subject)
    panels = [panel(subject, plane, images[0] if images else None) for plane in planes]
    is_fused = subject.pet and len(images) > 1
    return [fusion(subject, each, images[-1]) for each in panels] if is_fused else panels


def legend(subject: Subject) -> list[Key]:
    result, lesions, keys = subject.result, subject.lesions, []
    if lesions is not None:
        colours, counts = _colours(subject), lesions.class_counts.sum(axis=0)
        keys += [
            Key(name, colours[k], "line") for k, name in enumerate(lesions.classes) if counts[k]
        ]
    elif result:
        keys += map(Key, result.classes, class_colours(result.classes))
    if result and _doubted(subject, np.asarray).any():
        keys.append(Key("in doubt, with no class", unfamiliar_colour(), "dashed"))
    if _shows_search(subject):
        keys.append(Key("region searched", _SEARCHED, "dashed"))
    if subject.truth is not None:
        keys.append(Key("the reader's outline", _WHITE, "dashed"))
    return keys


def planes_through(subject: Subject, row: int = 0, voxels: Array | None = None) -> list[Plane]:
    """The planes that hold most of a lesion, or of some `voxels`, with its surroundings in view."""
    grid = subject.grid
    if voxels is None:
        voxels = subject.voxels_of(row) if subject.table else _telling_voxels(subject)
    slices = np.array([_fullest(along) for along in voxels.T])
    lesion = np.array([voxels.min(axis=0) - 0.5, voxels.max(axis=0) + 0.5])
    body = np.vstack([lesion, body_corners(subject)])
    low, high = body.min(axis=0), body.max(axis=0)
    lesion_mm, body_mm = (
        float(np.max(np.ptp(box, axis=0) * grid.spacing)) for box in (lesion, body)
    )
    wanted_mm = (_LESIONS_ACROSS if subject.table else 2) * lesion_mm
    wanted_mm = max(min(wanted_mm, _USUAL_VIEW_MM), _LEAST_VIEW_MM, 1.5 * lesion_mm)
    width_mm = min(1.08 * body_mm, np.inf if grid.affine is None else wanted_mm)
    reach = np.minimum(width_mm / grid.spacing, high - low) / 2
    middle = np.clip(lesion.mean(axis=0), low + reach, high - reach)
    planes = [
        replace(plane, centre=np.where(np.arange(3) == plane.normal, slices, middle))
        for plane in Plane.upright(grid, middle, width_mm)
    ]
    # A single slice seen edge on shows nothing, unless there is anatomy about it.
    is_thin = min(grid.shape) == 1 and all(min(i.volume.grid.shape) == 1 for i in subject.images)
    return [p for p in planes if grid.shape[p.normal] == 1][:1] if is_thin else planes


def body_corners(subject: Subject) -> Array:
    """The corners of the first image's body, or else of the grid, as indices of the grid."""
    grid = subject.grid
    if subject.images and grid.affine is not None:
        return grid.to_indices(subject.images[0].body.corners)
    return np.array([[-0.5] * 3, np.subtract(grid.shape, 0.5)])


def on_image(subject: Subject, plane: Plane, image: Backdrop | None) -> Panel:
    """A panel of an image alone. PET is dark on white, as nuclear medicine shows it."""
    if image is None:
        return Panel(plane)
    made, shares = Panel(plane, image.label, image.is_pet), subject.sample(image, plane)
    made.cover(1 - shares if image.is_pet else shares)
    return made


def panel(subject: Subject, plane: Plane, image: Backdrop | None) -> Panel:
    made, result, lesions = on_image(subject, plane, image), subject.result, subject.lesions
    if lesions is not None:
        is_in_plane = lesions.indices[:, plane.normal] == plane.index
        indices, classes = lesions.indices[is_in_plane], lesions.class_of[is_in_plane]
        for number, colour in enumerate(_colours(subject)):
            made.outline(plane.mask(indices[classes == number]), colour, _FILL)
        numbers = lesions.numbers[is_in_plane]
        for row, name in _numbered(subject):
            if (numbers == row + 1).any():
                _number(made, name, plane.place(indices[numbers == row + 1]))
    elif result:
        labels, palette = plane.cut(result.labels), class_colours(result.classes)
        colours = np.vstack([np.zeros(3), palette])[labels]
        made.paint(np.dstack([colours, (labels > 0) * (0.35 if image else 1)]))
    if result:
        left_out = plane.cut(result.left_out)
        made.outline(_doubted(subject, plane.cut), unfamiliar_colour(), dashed=True)
        if _shows_search(subject):
            made.outline(np.isin(left_out, [0, LeftOut.UNFAMILIAR]), _SEARCHED, dashed=True)
    if subject.truth is not None:
        made.outline(plane.cut(subject.truth), _WHITE, dashed=True)
    return made


def fusion(subject: Subject, beneath: Panel, pet: Backdrop) -> Panel:
    """The panel with PET over its image. Its outlines lose their fill, which would tint the PET."""
    outlines = [outline._replace(fill=0) for outline in beneath.outlines]
    layers = [layer._replace(opacity=_UNDER_PET) for layer in beneath.layers]
    title = f"{pet.label} on {beneath.title}"
    made = replace(beneath, title=title, layers=layers, outlines=outlines)
    made.cover(shaded(subject.sample(pet, beneath.plane), _FUSED))
    return made


def _projections(subject: Subject, pet: Backdrop, height: float) -> Iterator[Panel]:
    """The PET's highest values from the front and, if there is room, from the side."""
    grid = pet.volume.grid
    _, *planes = Plane.upright(grid, (np.array(grid.shape) - 1) / 2, SIDE)
    wide_mm, tall_mm = max(plane.box[2] for plane in planes), planes[0].box[3]
    planes = planes[: 1 + (height > SIDE and tall_mm < 1.4 * wide_mm)]
    height /= len(planes)
    width_mm = 1.15 * max(max(plane.box[2] for plane in planes), tall_mm * SIDE / height)
    for plane in (replace(each, width_mm=width_mm, height=height) for each in planes):
        made = Panel(plane, f"{pet.label} MIP", is_light=True)
        made.paint(1 - pet.shares(np.fmax.reduce(plane.turned(pet.volume.array))), is_smooth=True)
        for row, name in _numbered(subject, always=True):
            voxels = subject.voxels_of(row)
            if grid.affine is not None:
                voxels = grid.to_indices(subject.grid.to_ras(voxels))
            made.ring(name, plane.place(voxels), is_drawn=row < PICTURED)
        yield made


def _doubted(subject: Subject, part: Callable[[Array], Array]) -> Array:
    """The voxels in doubt in a part of the grid, but for candidates, which have their own line."""
    assert subject.result
    doubted = part(subject.result.left_out) == LeftOut.UNFAMILIAR
    if subject.lists_candidates:
        doubted &= part(subject.result.maps[CANDIDATE]) == 0
    return doubted


def _colours(subject: Subject) -> Array:
    """A candidate must not pass for a lesion, so it has the colour of doubt."""
    assert subject.lesions is not None
    if subject.lists_candidates:
        return np.array([unfamiliar_colour()])
    return lesion_colours(len(subject.lesions.classes))


def _main_rows(subject: Subject) -> list[int]:
    """The first rows of the table, but for specks beside a larger lesion."""
    volumes = [row.get("volume_ml") or 0 for row in subject.table[:LISTED]]
    least = (
        0 if subject.lists_candidates else min(_SPECK_ML, _SPECK_SHARE * max(volumes, default=0))
    )
    return [row for row, volume in enumerate(volumes) if volume >= least or not row]


def further_rows(subject: Subject) -> list[int]:
    """Those of the lesions after the first that get planes of their own."""
    return _main_rows(subject)[1:PICTURED]


def _numbered(subject: Subject, always: bool = False) -> Iterator[tuple[int, str]]:
    """The rows whose lesions are numbered in pictures. A lone lesion needs no number."""
    if len(subject.table) > 1 or always:
        yield from ((row, str(subject.table[row]["lesion"])) for row in _main_rows(subject))


def _number(made: Panel, name: str, places: Array) -> None:
    x, y = places[(places[:, 0] - places[:, 1]).argmax()]
    if 0 < x < SIDE and 0 < y < SIDE:
        made.label(name, min(x + 5, SIDE - 4), max(y - 5, 9))


def _windowed(subject: Subject) -> list[Backdrop]:
    """The images, with the one PET that is shown last, and its window set from zero."""
    if (pet := subject.pet) is None:
        return list(subject.images)
    top = max(pet.high, 1e-6)
    if _pet_unit(pet).upper().startswith("SU"):
        hottest = max(
            (row.get(f"{pet.name}_max") or 0 for row in subject.table[:PICTURED]), default=0
        )
        top = next((top for top in _SUV_TOPS if top >= hottest), _SUV_TOPS[-1])
    return [*(i for i in subject.images if i is not pet), replace(pet, low=0.0, high=top)]


def _pet_unit(pet: Backdrop) -> str:
    """PET that states no unit is measured as SUV, but is not windowed so if it cannot be."""
    unit = pet.channel.unit if pet.channel.unit == "SUV" else pet.volume.unit
    return unit or ("SUV (assumed)" if 0.5 < pet.high < 100 else "no unit")


def _shows_search(subject: Subject) -> bool:
    """Where nothing was found, a reader needs to see where it was looked for."""
    if subject.result is None or subject.lesions is None or subject.table:
        return False
    return not subject.result.left_out_counts.keys() <= {LeftOut.UNFAMILIAR.words}


def _telling_voxels(subject: Subject) -> Array:
    """With no lesion: those in doubt, those that were missed, or the box of those searched."""
    if result := subject.result:
        for mask in (result.left_out == LeftOut.UNFAMILIAR, subject.truth):
            if mask is not None and mask.any():
                return np.argwhere(mask)
        if (searched := result.labels > 0).any():
            ends = np.array([(part.start, part.stop - 1) for part in bounding_box(searched)]).T
            return np.vstack([ends, *[ends.sum(axis=0) // 2] * 3])
    ends = np.array([(0, 0, 0), np.subtract(subject.grid.shape, 1)])
    return np.vstack([ends, *[ends.sum(axis=0) // 2] * 3])


def _fullest(along: Array) -> int:
    """The commonest index, and of several the middle one."""
    counts = np.bincount(along)
    fullest = np.flatnonzero(counts == counts.max())
    return int(fullest[len(fullest) // 2])
