"""Changing what a layer shows and where, and taking in layers that others made."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from napari.layers import Image, Labels, Layer

from napari_mrs.data import Volume

from .content import KEY, Content, Role, content_of, volume_at
from .frame import SCANNER, Frame
from .looks import class_colormap, image_content, most_anatomical
from .resliced import Resliced

_COLOURS_KEY = f"{KEY} colours"
_BRUSH_MM = {"paint": 4, "mask": 10}


def anatomy_among(contents: Sequence[Content]) -> Volume | None:
    """The image that the rest is shown and painted on."""
    images = [c for c in contents if c.role == "anatomy"]
    images = images or [c for c in contents if c.role == "channel"]
    return most_anatomical({c.name: c.value for c in images})


def frame_for(contents: Sequence[Content], reference: Content | None = None) -> Frame:
    """The frame of the reference: by default a grid of spectra, else the anatomy, else any."""
    placed = [c for c in contents if c.value.affine is not None] or contents
    anatomy = anatomy_among(placed)
    grids = [reference.value.grid] if reference else []
    grids += [c.value.grid for c in reversed(placed) if c.role == "spectra" and c.array.size > 1]
    grids += [anatomy.grid] if anatomy else [c.value.grid for c in placed]
    return Frame.of(grids[0], anatomy.grid if anatomy else None) if grids else SCANNER


def place(layer: Layer, content: Content, frame: Frame) -> None:
    """Make the layer show `content` in `frame`."""
    shown = content.shown_in(frame, outlined=bool(getattr(layer, "contour", 0)))
    mode = layer.mode
    if isinstance(layer, Labels) and layer.editable:
        layer.editable = False  # which clears the undo history, as it is of pixels that are gone
    layer.metadata = {**layer.metadata, KEY: shown}  # A duplicate shares the original's dict.
    layer.data = shown.placement.data
    for name in ("scale", "translate"):
        if not np.allclose(getattr(layer, name), getattr(shown.placement, name), 1e-6, 1e-6):
            setattr(layer, name, getattr(shown.placement, name))
    layer.editable = content.role != "labels"
    if layer.mode != mode and layer.editable:
        layer.mode = mode


def set_content(layer: Layer, content: Content) -> None:
    """Change what is known of the layer's pixels, and leave them as they are."""
    layer.metadata = {**layer.metadata, KEY: replace(layer.metadata[KEY], content=content)}


def set_visible(layer: Layer, visible: bool) -> None:
    """napari rebuilds its whole scene at each assignment, even of the same value."""
    if layer.visible != visible:
        layer.visible = visible


def size_brush(layer: Labels, role: Role) -> None:
    layer.brush_size = max(1, round(_BRUSH_MM[role] / np.sort(layer.scale)[0]))


def restyle(layer: Layer, old: Content, new: Content) -> None:
    """Give the layer the look of `new`, but keep a name, window or level that the user set."""
    if old.name != new.name:
        layer.name = new.name
    if new.style.get("visible", True) != old.style.get("visible", True):
        set_visible(layer, new.style.get("visible", True))
    if "contrast_limits" in new.style:
        limits = layer.contrast_limits
        if np.allclose(limits, old.style["contrast_limits"]):
            limits = new.style["contrast_limits"]
        low, high = new.style.get("contrast_limits_range", limits)
        layer.contrast_limits_range = min(low, limits[0]), max(high, limits[1])
        layer.contrast_limits = limits


def recolour(layer: Layer, content: Content, colour_blind: bool) -> None:
    """Keep a labels layer in its classes' colours."""
    classes = getattr(content.value, "classes", ())
    if isinstance(layer, Labels) and classes and content.role != "mask":
        look = classes, colour_blind, layer.contour > 0
        if layer.metadata.get(_COLOURS_KEY) != look:
            layer.metadata[_COLOURS_KEY], layer.colormap = look, class_colormap(*look)


def adopted(layer: Layer, others: Sequence[Layer], frame: Frame) -> Content | None:
    """Content for an image or labels from elsewhere, such as napari's "new labels" button."""
    in_memory = isinstance(layer, Image | Labels) and isinstance(layer.data, np.ndarray | Resliced)
    if not (in_memory and layer.ndim == layer.data.ndim == 3 and others):
        return None
    if is_moved(layer) or not np.allclose(layer.rotate, np.eye(3)) or layer.shear.any():
        return None
    volume = volume_at(layer, frame)
    for other in others:
        twin = content_of(other)
        if twin and _same_pixels(layer, other):
            native = np.zeros(twin.value.grid.shape, volume.array.dtype)
            view = frame.place(native, twin.value.grid).data
            if isinstance(view, np.ndarray) and view.shape == layer.data.shape:
                view[...] = layer.data
            elif volume.array.any():
                break  # Sampling it back onto an oblique grid would leave holes.
            volume = replace(volume, array=native, affine=twin.value.affine)
            break
    else:
        if isinstance(layer, Image):
            return None  # Nothing says that it is of this patient.
    if isinstance(layer, Image):
        return image_content(layer.name, "channel", volume)
    # The labels stay exactly as they are, however many there may be.
    return Content(layer.name, "truth", volume, volume.array)


def reassigned(layer: Layer) -> Content | None:
    """The content of one of our volumes, now that a script has given its layer another array."""
    content, frame, placement = vars(layer.metadata[KEY]).values()
    if not isinstance(content.value, Volume) or layer.ndim != 3:
        return None
    if isinstance(layer, Labels) and layer.data.shape == placement.data.shape:
        placement.data[...] = np.asarray(layer.data)
        return content
    drawn = volume_at(layer, frame)
    affine = None if content.value.affine is None else drawn.affine
    volume = replace(content.value, array=drawn.array, affine=affine)
    return replace(content, value=volume, array=volume.array)


def is_moved(layer: Layer) -> bool:
    """Whether napari's transform tool has been used on it."""
    return not np.allclose(layer.affine.affine_matrix, np.eye(layer.ndim + 1))


def _same_pixels(layer: Layer, other: Layer) -> bool:
    return (
        layer.data.shape == other.data.shape[: other.ndim][-3:]
        and np.allclose(layer.scale, other.scale[-3:])
        and np.allclose(layer.translate, other.translate[-3:])
    )
