"""The functions of `napari_mrs.viewer` behind the Maps dock."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer

from napari_mrs.data import Volume
from napari_mrs.errors import InputError

from .actions import session_of
from .display import (
    Display,
    item_of,
    set_visible,
)
from .napari_private import unwrapped
from .session import (
    LABEL_ROLES,
    Item,
    Origin,
    Session,
    image_item,
    labels_item,
    map_item,
    objection_to,
)

_ARTERY = "artery"
_TOFTS_CHANNELS = ("ktrans", "kep")
_TOFTS_MAPS = ("ve", "fit_error")  # ve is Ktrans over Kep, so it would tell a method nothing more.


def show_derived(viewer: ViewerModel, *volumes: Volume, source: Layer | None = None) -> list[Layer]:
    """Add maps to the open case as its channels, in place of those that were derived before.

    Only the first is visible. A scan that has the same name stays, and the map is "adc_derived".

    Parameters
    ----------
    *volumes
        The maps.
    source
        The layer that they were made from. If it is moved later, they move with it.
    """
    display, moves_with = Display.of(viewer), _image_in(source).id if source else None
    with display.session.changing():
        items = [_add_derived(display.session, volume, moves_with) for volume in volumes]
    layers = [display.layer_of(item) for item in items]
    for layer in layers:
        set_visible(layer, layer is layers[0])
        layer.colorbar.visible = True
    selection = display.viewer.layers.selection
    if layers and getattr(selection.active, "mode", "") != "paint":
        selection.active = layers[0]
    return layers


def show_derived_from_file(display: Display, path: Path, volume: Volume) -> None:
    """A map made from files that are not open, which may be the next patient's."""
    session, item = display.session, replace(_derived(volume.name, volume), origin=Origin.of(path))
    # It is checked as a map, so that an earlier one of its name is no objection.
    if session.case.by_id and not objection_to(replace(item, role="map"), session.case):
        show_derived(display.viewer, volume)
    else:
        session.add([item])


def _add_derived(session: Session, volume: Volume, moves_with: int | None) -> Item:
    images = {item.name: item for item in session.case.items("channel", "map")}
    item = _derived(volume.name, volume)
    if item.name in images and not images[item.name].is_derived:
        item = _derived(f"{volume.name}_derived", volume)
    item = replace(item, moves_with=moves_with)
    if (old := images.get(item.name)) is None:
        return session.attach([item])[0]
    item = replace(item, sources=old.sources, origin=old.origin)
    if old.value.grid.matches(volume.grid):
        # With a new id it would be a new scan, and the strokes would no longer count.
        session.update(item := replace(item, id=old.id))
    else:
        session.add([item], session.case)
        session.remove(old)
    return item


def _derived(name: str, volume: Volume) -> Item:
    if volume.name in _TOFTS_CHANNELS:
        item = replace(map_item(name, volume), role="channel")
    else:
        item = (map_item if volume.name in _TOFTS_MAPS else image_item)(name, volume)
    return replace(item, is_derived=True)


def replace_image(viewer: ViewerModel, layer: Layer, volume: Volume) -> None:
    """Put another image in a layer's place.

    Maps that were derived from it, and an artery painted on it, go where it goes.

    Parameters
    ----------
    layer
        An image layer.
    volume
        What it is to show, such as the same image after `napari_mrs.register`.
    """
    session, image = session_of(viewer), _image_in(layer)
    if volume.array.ndim != image.array.ndim:
        raise InputError(
            f"a series and a single image cannot take each other's place ({layer.name})"
        )
    on_its_grid = [x for x in session.case.items() if x.value.grid.matches(image.value.grid)]
    is_painted = any(item.role == "strokes" and item.array.any() for item in on_its_grid)
    if image.value is session.case.anatomy and (is_painted or session.outline):
        what = "the strokes lie" if is_painted else "the outline lies"
        raise InputError(f"{what} on {layer.name}; move the other image onto it instead")
    with session.changing():
        for item in on_its_grid:
            if item.id == image.id:
                session.update(replace(item, value=volume, array=volume.array))
            elif item.moves_with == image.id:
                session.update(replace(item, value=replace(item.value, affine=volume.affine)))


def paint_artery(viewer: ViewerModel, series: Layer) -> Labels:
    """Take up a small brush on the grid of a DCE series, in a layer named "artery".

    Parameters
    ----------
    series
        The layer of the series.
    """
    display, series, image = Display.of(viewer), unwrapped(series), _image_in(series)
    session, grid = display.session, image.value.grid
    display.align(series)  # so that a stroke marks whole voxels of the series
    display.show_only(series)
    arteries = (item for item in session.case.items("truth") if item.name == _ARTERY)
    if (artery := next((x for x in arteries if x.value.grid.matches(grid)), None)) is None:
        blank = Volume(np.zeros(grid.shape, np.uint8), grid.affine, name=_ARTERY)
        item = replace(labels_item(_ARTERY, "truth", blank), moves_with=image.id)
        (artery,) = session.attach([item])
        display.layer_of(artery).contour, display.layer_of(artery).opacity = 0, 0.7
    layer = display.take_brush(artery)
    layer.selected_label, layer.brush_size = 1, 2
    return layer


def _image_in(layer: Layer) -> Item:
    item = item_of(layer)
    if not (item and isinstance(item.value, Volume) and item.role not in LABEL_ROLES):
        raise InputError(f"{layer.name}: expected an image that napari-mrs opened or made")
    return item
