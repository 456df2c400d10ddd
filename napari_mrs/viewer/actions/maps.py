"""What the Maps dock does to the viewer, for scripts."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer

from napari_mrs.data import Volume
from napari_mrs.errors import InputError
from napari_mrs.pipeline import Origin
from napari_mrs.viewer.layers.content import KEY, Content, content_of
from napari_mrs.viewer.layers.looks import image_content, labels_content, map_content
from napari_mrs.viewer.layers.placing import set_visible
from napari_mrs.viewer.state.belonging import objection
from napari_mrs.viewer.state.workspace import Workspace, workspace

ARTERY = "artery"
_DERIVED_KEY = f"{KEY} derived"
_IN_FALSE_COLOUR = ("ktrans", "kep", "ve", "fit_error")
_NO_CHANNELS = ("ve", "fit_error")  # ve is Ktrans over Kep, and tells a method nothing more


def show_derived(viewer: ViewerModel, *volumes: Volume, source: Layer | None = None) -> list[Layer]:
    """Add maps to the open case as its channels, in place of those that were derived before.

    Only the first is visible. A scan that has the same name stays, and the map is "adc_derived".
    If the image in the layer `source` is moved later, they move with it.
    """
    space, layers = workspace(viewer), []
    moves_with = _image_in(source).serial if source else None
    with space.changing():
        for volume in volumes:
            images = {c.name: (x, c) for x, c in space.layers("channel", "map").items()}
            content = _look(volume.name, volume)
            if content.name in images and not _is_derived(images[content.name][0]):
                content = _look(f"{volume.name}_derived", volume)
            layer, old = images.get(content.name, (None, None))
            content = replace(content, sources=space.scans, moves_with=moves_with)
            if old:
                content = replace(content, sources=old.sources, visit=old.visit, origin=old.origin)
                # Under a new serial it is a new scan, and the strokes are another patient's.
                if old.value.grid.matches(volume.grid):
                    content = replace(content, serial=old.serial)
            layers.append(space.put(content, layer))
            layers[-1].metadata[_DERIVED_KEY] = content.serial
            layers[-1].visible, layers[-1].colorbar.visible = volume is volumes[0], True
    if layers and getattr(space.viewer.layers.selection.active, "mode", "") != "paint":
        space.viewer.layers.selection.active = layers[0]
    return layers


def show_derived_from(space: Workspace, path: Path, volume: Volume) -> None:
    """A map made from files that are not open, which may be the next patient's."""
    content = replace(_look(volume.name, volume), origin=Origin.of(path))
    case = list(space.layers().values())
    if case and not objection(replace(content, role="map"), case):  # A map takes no scan's place.
        show_derived(space.viewer, volume)
    else:
        space.put(content).metadata[_DERIVED_KEY] = content.serial


def _is_derived(layer: Layer) -> bool:
    """By the serial, since the next case may take the layer over for a scan of the same name."""
    content = content_of(layer)
    return bool(content and layer.metadata.get(_DERIVED_KEY) == content.serial)


def _look(name: str, volume: Volume) -> Content:
    if volume.name not in _IN_FALSE_COLOUR:
        return image_content(name, "channel", volume)
    content = map_content(name, volume)
    return content if volume.name in _NO_CHANNELS else replace(content, role="channel")


def replace_image(viewer: ViewerModel, layer: Layer, volume: Volume) -> None:
    """Make an image layer stand for `volume`, such as itself after `register`.

    Maps that were derived from it, and an artery painted on it, go where it goes.
    """
    space, image = workspace(viewer), _image_in(layer)
    before = image.value.grid
    painted = (c for c in space.layers("paint").values() if c.array.any())
    if image.value is space.anatomy and any(c.value.grid.matches(before) for c in painted):
        raise InputError(f"the strokes lie on {layer.name}; move the other image onto it instead")
    with space.changing():
        for other, content in space.layers().items():
            if content is image:
                space.put(replace(image, value=volume, array=volume.array), other)
            elif content.moves_with == image.serial and content.value.grid.matches(before):
                space.put(
                    replace(content, value=replace(content.value, affine=volume.affine)), other
                )


def paint_artery(viewer: ViewerModel, series: Layer) -> Labels:
    """Take up a small brush on the grid of a DCE series, in a layer named "artery"."""
    space, series = workspace(viewer), getattr(series, "__wrapped__", series)
    image = _image_in(series)
    grid = image.value.grid
    painted = (x for x, c in space.layers("truth").items() if c.name == ARTERY)
    layer = next((x for x in painted if space.layers()[x].value.grid.matches(grid)), None)
    with space.changing():
        space.align(series)  # so that a stroke marks whole voxels of the series
        show_only(space, series)
        if layer is None:
            blank = Volume(np.zeros(grid.shape, np.uint8), grid.affine, name=ARTERY)
            content = labels_content(ARTERY, "truth", blank)
            style = {**content.style, "contour": 0, "opacity": 0.7}
            layer = space.put(
                replace(content, style=style, sources=space.scans, moves_with=image.serial)
            )
    space.viewer.layers.selection.active = layer
    layer.visible, layer.selected_label, layer.brush_size, layer.mode = True, 1, 2, "paint"
    return layer


def show_only(space: Workspace, *images: Layer) -> None:
    """Hide the case's other images, which could cover these."""
    for layer in space.layers("anatomy", "channel", "map", "heatmap"):
        set_visible(layer, layer in images)


def _image_in(layer: Layer) -> Content:
    content = content_of(getattr(layer, "__wrapped__", layer))
    if not (content and isinstance(content.value, Volume) and content.layer_type == "image"):
        raise InputError(f"{layer.name}: expected an image that napari-mrs opened or made")
    return content
