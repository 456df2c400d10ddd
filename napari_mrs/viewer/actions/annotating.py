"""The layers that the user paints on: the strokes and the mask."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels

from napari_mrs.annotation import (
    Kind,
    accepted,
    axis_along,
    blank_labels,
    class_names,
    filled_between,
    kept,
    next_to_label,
    with_classes,
)
from napari_mrs.data import Array, Spectra, Volume
from napari_mrs.errors import InputError
from napari_mrs.viewer.layers.content import Content, Role
from napari_mrs.viewer.layers.frame import positioned
from napari_mrs.viewer.layers.looks import labels_content
from napari_mrs.viewer.layers.placing import anatomy_among, set_visible, size_brush
from napari_mrs.viewer.state.workspace import Workspace, workspace

from .gathering import strokes_of, volume_of
from .showing import current_result

# An action as its slow part, which a dock runs in the background, and what then uses its value.
Steps = tuple[Callable[[], Any], Callable[[Any], Any]]

LAYER_NAMES = {"paint": "strokes", "mask": "mask"}


def start_painting(viewer: ViewerModel, classes: Sequence[str] | str) -> Labels:
    """Take up the brush, on the anatomy or else on the grid. Label k is the k-th class.

    Strokes that are there already stay.
    """
    space = workspace(viewer)
    layer = space.latest("paint")
    if layer is None:
        labels = _stored(space, "truth") or blank_labels(_canvas(space), classes)
        layer = put_labels(space, "paint", labels)
    if class_names(classes) != getattr(space.layers()[layer].value, "classes", ()):
        labels = volume_of(layer)
        layer = put_labels(space, "paint", relisted := with_classes(labels, classes))
        if relisted.array.any():
            space.edits.edited(layer, before=labels.array)
    return _take_brush(space, layer)


def draw_mask(viewer: ViewerModel) -> Labels:
    """Take up the brush on the organ mask, which is made if there is none."""
    space = workspace(viewer)
    layer = space.latest("mask")
    if layer is None:
        grid = (space.spectra or _canvas(space)).grid
        blank = Volume(np.zeros(grid.shape, dtype=np.uint8), grid.affine, name="mask")
        layer = put_labels(space, "mask", _stored(space, "mask") or blank)
    content = space.layers()[layer]
    if not isinstance(content.shown_in(space.frame).placement.data, np.ndarray):
        space.align(layer)  # Strokes on a slanting plane would leave gaps in its slices.
    layer.selected_label = 1
    return _take_brush(space, layer)


def fill_mask(viewer: ViewerModel) -> None:
    """Fill the mask between the slices of this view on which it is drawn. Undo takes it back."""
    work, then = filling(workspace(viewer))
    then(work())


def filling(space: Workspace) -> Steps:
    if (layer := space.latest("mask")) is None:
        raise InputError("there is no mask; draw it on two or more slices first")
    mask = volume_of(layer)
    axis = axis_along(positioned(mask.grid), space.plane[1])

    def added() -> tuple[Array, Array]:
        filled = filled_between(mask, axis).array
        return np.argwhere(new := filled != mask.array), filled[new]

    def paint(found: tuple[Array, Array]) -> None:
        pixels = (space.world_of(mask.grid, found[0]) - layer.translate) / layer.scale
        layer.data_setitem(tuple(np.round(pixels).astype(int).T), found[1])

    return added, paint


def accept_result(viewer: ViewerModel) -> Labels:
    """Make the current result the painting, to correct it by hand. Strokes overrule it."""
    work, then = accepting(workspace(viewer))
    return then(work())


def accepting(space: Workspace) -> Steps:
    def take(labels: Volume) -> Labels:
        space.edits.edited(layer := put_labels(space, "paint", labels))
        return _take_brush(space, layer)

    return partial(accepted, current_result(space.viewer), strokes_of(space)), take


def go_to_next_label(viewer: ViewerModel) -> tuple[int, ...]:
    """Centre the view on the voxel most worth labelling, and return its index in the result."""
    space, result = workspace(viewer), current_result(viewer)
    voxel = next_to_label(result, strokes_of(space))
    space.point_at(result.grid, voxel)
    return voxel


def restore_strokes(viewer: ViewerModel) -> None:
    """Bring back what was last painted on this scan outside a cohort, as after a crash."""
    space = workspace(viewer)
    found = stored_contents(space.folder) if space.folder else []
    if not found:
        raise InputError("no strokes are stored for this scan")
    for content in found:
        space.put(replace(content, sources=space.scans), space.latest(content.role))


def stored_contents(folder: Path) -> list[Content]:
    stored: dict[Role, Volume | None] = {
        "mask": kept(folder, "mask"),
        "paint": kept(folder, "truth"),
    }
    return [labels_content(LAYER_NAMES[r], r, volume) for r, volume in stored.items() if volume]


def put_labels(space: Workspace, role: Role, labels: Volume) -> Labels:
    """Make `labels` the current case's painting or mask."""
    content = replace(labels_content(LAYER_NAMES[role], role, labels), sources=space.scans)
    layer = space.put(content, space.latest(role))
    size_brush(layer, role)
    return layer


def _stored(space: Workspace, kind: Kind) -> Volume | None:
    """A cohort case's annotation, which a new, blank layer would write over."""
    return kept(space.visit.folder, kind) if space.visit and space.visit.folder else None


def _canvas(space: Workspace) -> Spectra | Volume:
    if (scan := canvas_among(list(space.layers().values()))) is None:
        raise InputError("there is nothing to paint on; open spectra or an image first")
    return scan


def canvas_among(contents: Sequence[Content]) -> Spectra | Volume | None:
    anatomy = anatomy_among(contents)
    spectra = next((c.value for c in reversed(contents) if isinstance(c.value, Spectra)), None)
    if spectra and (not anatomy or spectra.affine is None or anatomy.affine is None):
        return spectra
    return anatomy


def _take_brush(space: Workspace, layer: Labels) -> Labels:
    space.viewer.layers.selection.active = layer
    set_visible(layer, True)
    layer.mode = "paint"
    space.viewer.canvas.overlays["_brush_circle"].box = False  # It would hide what is under it.
    return layer
