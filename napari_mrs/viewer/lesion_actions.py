"""The functions of `napari_mrs.viewer` behind the Lesions dock. Each edit is one step to undo."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer, Points, Shapes
from numpy.typing import ArrayLike

from napari_mrs import pipeline
from napari_mrs.annotation import (
    as_outline,
    axis_along,
    filled_between_slices,
    maps_lesions,
    mask_of_contours,
    save_lesions,
    with_lesion,
)
from napari_mrs.data import Array, Result, Table, Volume, class_name
from napari_mrs.errors import InputError

from .display import Display, positioned, set_visible, value_of
from .napari_private import unwrapped
from .session import Session, measured

_ELLIPSE_POINTS = 64


def outline_of(viewer: ViewerModel) -> Volume:
    """The lesions in view, the user's or else the automatic ones, with 0 for normal tissue."""
    return as_outline(lesions_shown(Display.of(viewer).session))


def lesions_of(viewer: ViewerModel) -> Table:
    """The table of the lesions in view."""
    session = Display.of(viewer).session
    return measured(lesions_shown(session), session.images_to_outline()).rows


def lesions_shown(session: Session) -> Result | Volume:
    if (labels := session.lesions_shown) is None:
        raise InputError("there are no lesions yet; find them, or outline one")
    return labels


def outline_lesion(
    viewer: ViewerModel,
    box: ArrayLike | None = None,
    inside: ArrayLike | Points = (),
    outside: ArrayLike | Points = (),
) -> Labels:
    """Outline a lesion as the Outline tool does.

    Parameters
    ----------
    box
        Two opposite corners of a rectangle about it, in RAS mm.
    inside, outside
        Clicks, in RAS mm or as layers of points.
    """
    display = Display.of(viewer)
    outliner = display.session.outliner
    if box is not None:
        outliner.draw_box(box)
    for clicks, is_inside in ((inside, True), (outside, False)):
        if np.size(points := points_in(display, clicks)):
            outliner.click(points, is_inside)
    return _when_done(display)


def edit_outline(
    viewer: ViewerModel, function: Callable[..., Volume], /, *arguments: Any, **keywords: Any
) -> Labels:
    """Change the lesions in view, in a step that can be undone.

    Parameters
    ----------
    function
        One such as `napari_mrs.grown`, which takes an outline first and gives a new one.
    *arguments, **keywords
        Its other arguments.
    """
    display = Display.of(viewer)
    name = getattr(function, "__name__", "edit").replace("_", " ")
    display.session.outliner.edit(name, lambda outline: function(outline, *arguments, **keywords))
    return _when_done(display)


def use_as_outline(viewer: ViewerModel, layer: Layer) -> Labels:
    """Make a labels layer's lesions the outline, or add to it what a shapes layer holds.

    Parameters
    ----------
    layer
        A layer of labels or shapes.
    """
    display = Display.of(viewer)
    take_from_layer(display, unwrapped(layer))
    return _when_done(display)


def take_from_layer(display: Display, layer: Layer) -> None:
    outliner = display.session.outliner
    if not isinstance(layer, Shapes):
        labels = value_of(layer)
        if not (isinstance(layer, Labels) and isinstance(labels, Result | Volume)):
            raise InputError(f"{layer.name}: expected a layer of labels or of shapes")
        outliner.adopt(f"use of {layer.name}", labels)
        set_visible(layer, display.item_in(layer) is display.session.case.latest("outline"))
        return
    contours, name = contours_in(display, layer), outliner.class_name

    def add(outline: Volume) -> Volume:
        return with_lesion(outline, mask_of_contours(contours, outline.grid), name)

    outliner.edit(f"use of {layer.name}", add, fine=True)


def use_as_mask(viewer: ViewerModel, shapes: Shapes) -> Labels:
    """Make the mask what a shapes layer holds. Shapes on one slice reach through all slices.

    Parameters
    ----------
    shapes
        A layer of shapes.
    """
    display, shapes = Display.of(viewer), unwrapped(shapes)
    session, mask = display.session, mask_of_shapes(display, shapes)
    item = session.drawings.start_mask()
    return display.layer_of(session.drawings.edit(item, mask, f"use of {shapes.name}"))


def mask_of_shapes(display: Display, shapes: Shapes) -> Volume:
    case = display.session.case
    if (scan := case.spectra or case.anatomy) is None:
        raise InputError("there is nothing to mask; open spectra or an image first")
    mask = mask_of_contours(contours_in(display, shapes), positioned(scan.grid), through=True)
    return Volume(mask.array, scan.affine, name="mask")


def fill_between_slices(display: Display, lesions: Sequence[int]) -> None:
    """Across the plane in view or, if that leaves no gap, across one of the other two."""
    normals = np.roll(display.frame.axes, -display.across, axis=0)

    def fill(outline: Volume, **chosen: Any) -> Volume:
        *first, last = (axis_along(outline.grid, normal) for normal in normals)
        for axis in first:
            try:
                return filled_between_slices(outline, axis, **chosen)
            except InputError:
                continue
        return filled_between_slices(outline, last, **chosen)

    display.session.outliner.edit("fill between slices", fill, lesions)


def paint_outline(viewer: ViewerModel, name: str | None = None) -> Labels:
    """Take up the brush on the outline. Automatic lesions are accepted first.

    Parameters
    ----------
    name
        One of the outline's classes to paint in.
    """
    display = Display.of(viewer)
    session = display.session
    if session.lesions_shown is None and session.outline_to_take_over is None:
        session.drawings.start_outline()
    else:
        session.outliner.make_fine()
        session.workers.wait(session.outliner.worker)
    item = session.drawings.with_lesion_class(name)
    layer = display.take_brush(item)
    layer.selected_label = 1 + item.classes.index(class_name(name)) if name else 2
    return layer


def undo(viewer: ViewerModel) -> None:
    """Take back the last step on the open case's outline, strokes or mask."""
    Display.of(viewer).undo()


def redo(viewer: ViewerModel) -> None:
    """Make again the step that `undo` took back."""
    Display.of(viewer).session.drawings.redo()


def export_lesions(
    viewer: ViewerModel,
    path: str | PathLike[str],
    *,
    on: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write the lesions in view as a table, an outline or a result's folder.

    Parameters
    ----------
    path, on, overwrite
        As for `napari_mrs.save_lesions`.
    """
    return export_work(Display.of(viewer).session, Path(path), on, overwrite)()


def export_work(
    session: Session, path: Path, on: str | None, overwrite: bool
) -> Callable[[], Path]:
    labels, case = lesions_shown(session), session.images_to_outline()
    return partial(save_lesions, labels, case, path, on=on, overwrite=overwrite)


def save_report(
    viewer: ViewerModel,
    path: str | PathLike[str],
    *,
    of_lesions: bool = False,
    overwrite: bool = False,
) -> Path:
    """Write the open case's report, with the lesions as you have corrected them.

    Parameters
    ----------
    path
        A name that ends in ``.html``.
    of_lesions
        Whether to report the outline where the case has a map of spectra too.
    overwrite
        Whether to replace what is already there.
    """
    return report_work(Display.of(viewer).session, of_lesions)(path, overwrite=overwrite)


def report_work(session: Session, of_lesions: bool) -> Callable[..., Path]:
    result = session.result
    if result and not (of_lesions or maps_lesions(result)):
        return partial(pipeline.save_report, result, replace(session.to_case(), truth={}))
    case = replace(session.images_to_outline(), anatomy=session.case.anatomy)
    return partial(pipeline.save_report, lesions_shown(session), case)


def _when_done(display: Display) -> Labels:
    session = display.session
    session.workers.wait(session.outliner.worker)
    return display.layer_of(session.drawings.start_outline())


# napari's points and shapes, in RAS mm


def points_in(display: Display, points: ArrayLike | Points) -> Array:
    if not isinstance(layer := unwrapped(points), Points):
        return np.asarray(points, dtype=float)
    return _in_patient(display, layer, layer.data)


def contours_in(display: Display, layer: Shapes) -> list[Array]:
    """Each closed shape as a polygon. A line holds nothing, and a path is closed."""
    turns = np.linspace(0, 2 * np.pi, _ELLIPSE_POINTS, endpoint=False)[:, None]
    contours = []
    for points, kind in zip(layer.data, layer.shape_type, strict=True):
        if kind == "ellipse":  # napari keeps the corners of the rectangle about it.
            one, other = (points[1] - points[0]) / 2, (points[3] - points[0]) / 2
            points = points.mean(axis=0) + np.cos(turns) * one + np.sin(turns) * other
        if len(points) > 2:
            contours.append(_in_patient(display, layer, points))
    if not contours:
        raise InputError(f"{layer.name} holds no rectangle, ellipse or polygon")
    return contours


def _in_patient(display: Display, layer: Layer, data: Array) -> Array:
    if layer.ndim < 3:
        raise InputError(f"{layer.name} has two axes, so it lies on no slice; make a new layer")
    world = np.reshape([layer.data_to_world(point) for point in data], (-1, layer.ndim))
    return display.frame.to_ras(world)
