"""Where spectra lie on the anatomy: a grid's maps, or a single voxel's box."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from napari_mrs.data import Array, LeftOut, Result, class_colours, left_out_colour
from napari_mrs.volumes import bounding_box

from .fits import Voxel
from .lesion_pictures import GAP, WIDTH, Key, body_corners, on_image
from .panels import SIDE, Panel, Plane, colour_bar, figure, shaded
from .subject import Subject
from .svg import css, tag

_LARGE = 112
_BOX, _WHITE = (1.0, 0.85, 0.1), (1.0, 1.0, 1.0)
_NOT_ACQUIRED = [LeftOut.OUTSIDE_MASK, LeftOut.NO_DATA, LeftOut.EMPTY]
# From dark to light, so that the order survives a grey print.
_SCALE = np.array(
    [(0.1, 0.1, 0.45), (0.5, 0.15, 0.6), (0.9, 0.3, 0.35), (1, 0.7, 0.1), (1, 1, 0.6)]
)


class Index(NamedTuple):
    """A number that is mapped beside the classes."""

    name: str
    values: Array
    is_bound: Array | None = None


def voxels_to_show(result: Result, index: Index | None) -> dict[str, Voxel]:
    """The voxels whose spectra are shown, by the letter that marks them.

    The first is the most abnormal: the likeliest of the highest class. The second is typical of
    the normal tissue furthest from any other voxel. Among clusters they are the surest voxels of
    the two largest.
    """

    def best(scores: Array, among: Array) -> Voxel:
        flat = np.where(among, np.nan_to_num(scores), -np.inf).argmax()
        return tuple(map(int, np.unravel_index(flat, among.shape)))

    labels, found = result.labels, {}
    is_normal = np.array([role == "normal" for role in result.roles])
    if not any(result.roles):
        counts = np.bincount(labels.ravel())[1:]
        largest = [k for k in np.argsort(-counts, kind="stable")[:2] if counts[k]]
        for letter, k in zip("ab", largest, strict=False):
            found[letter] = best(result.probabilities[..., k], labels == k + 1)
    elif labels.any():
        normal, doubted = np.isin(labels - 1, np.flatnonzero(is_normal)), _doubted(result)
        chance = result.probabilities[..., ~is_normal].sum(axis=-1)
        top = result.classes.index(result.verdict) + 1 if result.verdict in result.classes else 0
        top = top if top and not is_normal[top - 1] else labels.max()
        if not is_normal[top - 1]:
            # Many voxels may be all but certain. The index then tells them apart.
            sure = np.round(result.probabilities[..., top - 1], 2)
            among = (labels == top) & (sure == np.nanmax(sure[labels == top]))
            found["a"] = best(index.values if index else sure, among)
        elif doubted.any():
            found["a"] = best(index.values if index else result.maps["snr"], doubted)
        else:
            found["a"] = best(chance, labels > 0)
        normal[found["a"]] = False
        if normal.any() and "snr" in result.maps:  # The faintest hold fluid, or little tissue.
            normal &= ~(result.maps["snr"] < np.quantile(result.maps["snr"][normal], 0.25))
        across = np.indices(labels.shape)[thinnest := int(np.argmin(labels.shape))]
        in_slice = normal & (across == found["a"][thinnest])
        if (deep := _innermost(in_slice if in_slice.any() else normal, thinnest)).any():
            found["b"] = best(-np.abs(chance - np.median(chance[deep])), deep)
    if not found and "snr" in result.maps and np.isfinite(result.maps["snr"]).any():
        found["a"] = best(result.maps["snr"], np.isfinite(result.maps["snr"]))
    return found


def grid_figure(subject: Subject, indices: Sequence[Index], marked: Mapping[str, Voxel]) -> Markup:
    """The classes, each index and what was left out, in the slice of the first marked voxel."""
    assert subject.result
    main, *across = _planes(subject, next(iter(marked.values()), None))
    base = _base(subject, main)
    panels, bars = [_classes(subject, base)], []
    for index in indices:
        top, left = _top_of_scale(index.values), len(panels) * (_LARGE + GAP)
        panels.append(_index_map(base, index, top))
        ends = ["≤ 0" if np.nanmin(index.values) < 0 else "0", index.name, f"≥ {top:g}"]
        bars.append(colour_bar([_SCALE], left + 4, _LARGE + GAP, _LARGE - 8, ends))
    panels.append(_quality(subject.result, base))
    for each in panels[:-1]:
        for letter, voxel in marked.items():
            if voxel[main.normal] == main.index:
                each.outline(main.mask(np.array([voxel])), _WHITE)
                x, y = main.place(voxel)
                each.label(
                    letter, x, y - main.box[3] / main.cut(subject.result.labels).shape[0] / 2 - 3
                )
    parts = [each.svg(at * (_LARGE + GAP), 0, _LARGE) for at, each in enumerate(panels)]
    width, small = len(panels) * (_LARGE + GAP) - GAP, (_LARGE - GAP) / 2
    for at, plane in enumerate(across):
        each = replace(_classes(subject, _base(subject, plane)), title="")
        parts.append(each.svg(width + GAP, at * (small + GAP), small))
    width += (GAP + small) * bool(across)
    return figure([*parts, *bars], width, _LARGE + 11 * bool(bars), f"Maps of {subject.name}")


def class_panel(subject: Subject) -> Panel:
    """The classes, in the slice that holds the most abnormal voxel."""
    assert subject.result
    voxel = next(iter(voxels_to_show(subject.result, None).values()), None)
    return _classes(subject, _base(subject, _planes(subject, voxel)[0]))


def grid_legend(subject: Subject) -> list[Key]:
    assert subject.result
    keys = [*map(Key, subject.result.classes, class_colours(subject.result.classes))]
    if _doubted(subject.result).any():
        keys.append(Key("unfamiliar", left_out_colour(LeftOut.UNFAMILIAR)))
    return keys + [Key("the reader's outline", _WHITE, "dashed")] * (subject.truth is not None)


def voxel_figure(subject: Subject) -> Markup | None:
    """A single voxel's box in three planes, if there is anatomy."""
    if not subject.images:
        return None
    parts = []
    for at, plane in enumerate(_framed(subject, (0, 0, 0))):
        each = on_image(subject, plane, subject.images[0])
        each.outline(np.ones((1, 1), bool), _BOX)
        parts.append(each.svg(at * (SIDE + GAP), 0, SIDE))
    return figure(parts, WIDTH - SIDE - GAP, SIDE, "The voxel on the anatomy")


def _planes(subject: Subject, voxel: Voxel | None) -> list[Plane]:
    """The grid's own plane first, and the two across it if they show more than its edge."""
    shape = subject.grid.shape
    planes = _framed(subject, voxel or tuple(size // 2 for size in shape))
    planes.sort(key=lambda plane: shape[plane.normal])
    return planes if subject.images or min(shape) > 1 else planes[:1]


def _framed(subject: Subject, voxel: Voxel) -> list[Plane]:
    """Planes through a voxel, which show the whole body and all that was acquired."""
    assert subject.result
    grid, acquired = subject.grid, ~np.isin(subject.result.left_out, _NOT_ACQUIRED)
    acquired[voxel] = True
    box = np.array([(part.start, part.stop) for part in bounding_box(acquired)]).T - 0.5
    if subject.images:
        usable = np.argwhere(subject.result.labels > 0)
        box = np.vstack([body_corners(subject), usable, voxel])
    middle = (box.min(axis=0) + box.max(axis=0)) / 2
    width_mm = float(np.max(np.ptp(box, axis=0) * grid.spacing)) * (1.04 if subject.images else 1.2)
    return [
        replace(plane, centre=np.where(np.arange(3) == plane.normal, voxel, middle))
        for plane in Plane.upright(grid, middle, width_mm)
    ]


def _base(subject: Subject, plane: Plane) -> Panel:
    return on_image(subject, plane, subject.images[0] if subject.images else None)


def _over(base: Panel, title: str) -> Panel:
    return Panel(base.plane, title, layers=[*base.layers])


def _classes(subject: Subject, base: Panel) -> Panel:
    result, made, cut = subject.result, _over(base, "Classes"), base.plane.cut
    assert result
    probabilities = np.nan_to_num(cut(result.probabilities))
    colours = probabilities @ class_colours(result.classes)
    normal = probabilities[..., [role == "normal" for role in result.roles]].sum(axis=-1)
    # Normal tissue is faint, so that the anatomy shows where nothing was found.
    opacity = (0.55 - 0.42 * normal if subject.images else 0.95 - 0.4 * normal) * (
        cut(result.labels) > 0
    )
    doubted = cut(_doubted(result))
    colours[doubted], opacity[doubted] = left_out_colour(LeftOut.UNFAMILIAR), 0.5
    made.paint(np.dstack([colours, opacity]).clip(0, 1))
    if subject.truth is not None:
        made.outline(cut(subject.truth), _WHITE, dashed=True)
    return made


def _index_map(base: Panel, index: Index, top: float) -> Panel:
    made, plane = _over(base, index.name), base.plane
    values = plane.cut(index.values)
    colours = shaded(np.nan_to_num(values / top), _SCALE)
    made.paint(np.dstack([colours, np.isfinite(values) * (0.65 if base.layers else 1)]))
    if index.is_bound is not None:
        bounds = np.argwhere(index.is_bound)
        places = plane.place(bounds[bounds[:, plane.normal] == plane.index])
        dots = "".join(f"M{x:.1f} {y:.1f}h0" for x, y in places)
        made.marks.append(tag("path", d=dots, stroke=css((0, 0, 0)), class_="bound"))
    return made


def _quality(result: Result, base: Panel) -> Panel:
    left_out = base.plane.cut(result.left_out)
    made = _over(base, "Left out" if left_out.any() else "None left out")
    palette = np.zeros((len(LeftOut), 4))
    for reason in set(LeftOut) - {LeftOut.NO, LeftOut.OUTSIDE_MASK, LeftOut.EMPTY}:
        palette[reason] = *left_out_colour(reason), 0.6 if base.layers else 1
    made.paint(palette[left_out])
    made.outline(left_out == LeftOut.NO, _WHITE)
    return made


def _innermost(mask: Array, across: int) -> Array:
    """The voxels that lie deepest in a mask, within their slices."""
    while True:
        padded = inner = np.pad(mask, 1)
        for axis in {0, 1, 2} - {across}:
            inner = inner & np.roll(padded, 1, axis) & np.roll(padded, -1, axis)
        if not inner.any():
            return mask
        mask = inner[1:-1, 1:-1, 1:-1]


def _top_of_scale(values: Array) -> float:
    """A round number that few voxels pass. It is at least 1, so that noise stays dark."""
    top = np.quantile(values[np.isfinite(values)], 0.98)
    return next((n for n in (1, 1.5, 2, 3, 5, 10, 20, 50) if n >= top), float(f"{top:.1g}"))


def _doubted(result: Result) -> Array:
    return result.left_out == LeftOut.UNFAMILIAR
