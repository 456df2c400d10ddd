"""What the Maps dock does to the viewer, for scripts."""

from dataclasses import replace

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer

from napari_mrs.data import Volume
from napari_mrs.errors import InputError
from napari_mrs.viewer.layers.content import KEY, Content, content_of
from napari_mrs.viewer.layers.looks import image_content, labels_content, map_content
from napari_mrs.viewer.state.workspace import Workspace, workspace

ARTERY = "artery"
_DERIVED_KEY = f"{KEY} derived"
_IN_FALSE_COLOUR = ("ktrans", "kep", "ve", "fit_error")
_NO_CHANNELS = ("ve", "fit_error")  # ve is Ktrans over Kep, and tells a method nothing more


def show_derived(viewer: ViewerModel, *volumes: Volume) -> list[Layer]:
    """Add maps to the open case as its channels, in place of those that were derived before.

    Only the first is visible. A scan that has the same name stays, and the map is "adc_derived".
    """
    space, layers = workspace(viewer), []
    with space.changing():
        for volume in volumes:
            images = {c.name: (x, c) for x, c in space.layers("channel", "map").items()}
            content = _look(volume.name, volume)
            if content.name in images and not _is_derived(images[content.name][0]):
                content = _look(f"{volume.name}_derived", volume)
            layer, old = images.get(content.name, (None, None))
            content = replace(content, sources=space.scans)
            if old:
                content = replace(content, sources=old.sources)
                # Under a new serial it is a new scan, and the strokes are another patient's.
                if old.value.grid.matches(volume.grid):
                    content = replace(content, serial=old.serial)
            layers.append(space.put(content, layer))
            layers[-1].metadata[_DERIVED_KEY] = content.serial
            layers[-1].visible, layers[-1].colorbar.visible = volume is volumes[0], True
    if layers and getattr(space.viewer.layers.selection.active, "mode", "") != "paint":
        space.viewer.layers.selection.active = layers[0]
    return layers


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
    """Make an image layer stand for `volume`, such as itself after `register`."""
    layer = getattr(layer, "__wrapped__", layer)
    content = _image_in(layer)
    workspace(viewer).put(replace(content, value=volume, array=volume.array), layer)


def paint_artery(viewer: ViewerModel, series: Layer) -> Labels:
    """Take up a small brush on the grid of a DCE series, in a layer named "artery"."""
    space, series = workspace(viewer), getattr(series, "__wrapped__", series)
    grid = _image_in(series).value.grid
    painted = (x for x, c in space.layers("truth").items() if c.name == ARTERY)
    layer = next((x for x in painted if space.layers()[x].value.grid.matches(grid)), None)
    with space.changing():
        space.align(series)  # so that a stroke marks whole voxels of the series
        show_only(space, series)
        if layer is None:
            blank = Volume(np.zeros(grid.shape, np.uint8), grid.affine, name=ARTERY)
            content = labels_content(ARTERY, "truth", blank)
            style = {**content.style, "contour": 0, "opacity": 0.7}
            layer = space.put(replace(content, style=style, sources=space.scans))
    space.viewer.layers.selection.active = layer
    layer.visible, layer.selected_label, layer.brush_size, layer.mode = True, 1, 2, "paint"
    return layer


def show_only(space: Workspace, *images: Layer) -> None:
    """Hide the case's other images, which could cover these."""
    for layer in space.layers("anatomy", "channel", "map", "heatmap"):
        if layer.visible != (layer in images):
            layer.visible = layer in images


def _image_in(layer: Layer) -> Content:
    content = content_of(layer)
    if not (content and isinstance(content.value, Volume) and content.layer_type == "image"):
        raise InputError(f"{layer.name}: expected an image that napari-mrs opened or made")
    return content
