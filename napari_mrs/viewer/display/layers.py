"""One item as one napari layer: making it, its colours, changing it, and reading it back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
from napari.layers import Image, Labels, Layer
from napari.utils.colormaps import Colormap, CyclicLabelColormap

from napari_mrs.data import (
    MAX_CLASSES,
    LeftOut,
    Result,
    Roles,
    Spectra,
    Volume,
    class_colours,
    class_roles,
    left_out_colour,
    lesion_colours,
)
from napari_mrs.errors import InputError
from napari_mrs.viewer.napari_private import move_unsliced, unwrapped
from napari_mrs.viewer.session import LABEL_ROLES, Item, ItemRole, OpenCase, image_item

from .frame import SCANNER, Frame, Placement, Resliced

KEY = "napari-mrs"  # the plugin's name, and its key in a layer's metadata
FRAME_KEY = f"{KEY} frame"  # on a layer that is not ours: the frame in which it was made
_COLOURS_KEY = f"{KEY} colours"
_NOT_IN_CONSTRUCTOR = {"contour", "contrast_limits_range"}
_SLIDERS = ("frame", "axial", "coronal", "sagittal")
_BRUSH_MM = {"strokes": 4, "outline": 6, "mask": 10}
_LESION_FILL = 0.12  # its opacity

_CLEAR = (0, 0, 0, 0)
_MASK_COLOUR, _OUTLINE_COLOUR, _UNNAMED_COLOUR = (0, 1, 1, 1), (1, 1, 0, 1), (0.5, 0.5, 0.5, 1)
# Clear where there is little uptake, so that the anatomy shows through.
_FUSED_PET = Colormap(
    [(0.4, 0, 0, 0), (0.8, 0.1, 0, 0.6), (1, 0.6, 0, 0.9), (1, 1, 0.7, 1)], name="fused PET"
)
_UNCERTAINTY = Colormap([(1, 0.6, 0, 0), (1, 0.6, 0, 0.1), (1, 0.6, 0, 0.9)], name="uncertainty")
_REASONS = [reason for reason in LeftOut if reason]
LEFT_OUT_COLOURS = Colormap(
    [(*left_out_colour(reason), 1) for reason in _REASONS], name="left out", interpolation="zero"
)


@dataclass(frozen=True, eq=False)
class Shown:
    """What a layer of ours carries in its metadata."""

    item: Item
    case: OpenCase | None  # None until a session has decided whose it is
    frame: Frame
    placement: Placement

    def __deepcopy__(self, memo: Any) -> "Shown":
        return self  # A copied layer has other data, and is taken in like any other's.


# Making a layer


def create_layer(item: Item, case: OpenCase | None = None, frame: Frame = SCANNER) -> Layer:
    layer = Layer.create(*layer_data(item, case, frame))
    complete(layer, item)
    return layer


def layer_data(
    item: Item, case: OpenCase | None = None, frame: Frame = SCANNER
) -> tuple[Any, dict[str, Any], str]:
    """The layer as napari takes it from a sample. It lacks what `complete` sets."""
    style, is_labels = style_of(item), item.role in LABEL_ROLES
    placed = placement_of(item, frame, outlined=bool(style.get("contour")))
    axes = len(placed.scale)
    settings = {name: value for name, value in style.items() if name not in _NOT_IN_CONSTRUCTOR}
    settings |= {} if is_labels else {"rgb": item.role == "heatmap"}
    settings |= {"name": item.name, "metadata": {KEY: Shown(item, case, frame, placed)}}
    settings |= {"scale": placed.scale, "translate": placed.translate}
    settings |= {"units": ["mm"] * axes, "axis_labels": _SLIDERS[-axes:]}
    return placed.data, settings, "labels" if is_labels else "image"


def complete(layer: Layer, item: Item) -> None:
    """Set what a layer's constructor does not take."""
    style = style_of(item)
    for name in style.keys() & _NOT_IN_CONSTRUCTOR:
        if getattr(layer, name) != style[name]:
            setattr(layer, name, style[name])
    if item.is_pet:
        layer.colorbar.visible = True
    layer.editable = item.role != "labels"


def fuse(layer: Layer, pet: Item) -> None:
    """Give a grey image's layer the look of PET."""
    style = style_of(pet)
    layer.colormap, layer.opacity = style["colormap"], style["opacity"]
    layer.visible = layer.colorbar.visible = True


def placement_of(item: Item, frame: Frame, outlined: bool = False) -> Placement:
    return frame.place(
        item.array,
        item.value.grid,
        rgb=item.role == "heatmap",
        smooth=item.role in ("anatomy", "channel"),
        fine=outlined,  # napari draws an outline one pixel wide, which would fill a coarse voxel.
    )


def stack_height(item: Item) -> tuple[int, bool]:
    """Its place in the list of layers, from the bottom."""
    return get_args(ItemRole).index(item.role), item.is_pet


# Colours


def style_of(item: Item) -> dict[str, Any]:
    """The attributes that its layer starts with."""
    style: dict[str, Any] = {"visible": item.visible}
    if item.window:
        style["contrast_limits"] = item.window.limits
        style |= {"contrast_limits_range": item.window.extremes} if item.window.extremes else {}
    if item.false_colour:
        style |= {"colormap": "viridis", "opacity": 0.6}
        if "reasons" in item.volume.header:  # A step of the colour map for each.
            ends = min(_REASONS) - 0.5, max(_REASONS) + 0.5
            style |= {"colormap": LEFT_OUT_COLOURS, "contrast_limits": ends}
            style["contrast_limits_range"] = ends
        return style
    match item.role:
        case "anatomy" | "channel" | "map":
            style["interpolation2d"] = "linear"
            style |= {"colormap": _FUSED_PET, "opacity": 0.7} if item.is_pet else {}
        case "spectra":
            style["opacity"] = 0.1
        case "heatmap":
            style["opacity"] = 0.45
        case "uncertainty":
            style["colormap"] = _UNCERTAINTY
        case "labels" | "outline":
            style["colormap"] = label_colours(item)
            style["opacity"] = _LESION_FILL if item.shows_lesions else 0.7
        case "truth" | "mask" | "strokes":
            style |= {"colormap": label_colours(item), "opacity": 1.0, "contour": 1}
            style |= {"opacity": 0.6, "contour": 0} if item.role == "strokes" else {}
    return style


def recolour(layer: Layer, item: Item, colour_blind: bool) -> None:
    """Keep a labels layer in its classes' colours."""
    if isinstance(layer, Labels) and item.classes and item.role != "mask":
        look = (item.classes, item.shows_lesions), colour_blind, layer.contour > 0
        if layer.metadata.get(_COLOURS_KEY) != look:
            layer.metadata[_COLOURS_KEY], layer.colormap = look, label_colours(item, *look[1:])


def label_colours(
    item: Item, colour_blind: bool = False, outlined: bool = False
) -> CyclicLabelColormap:
    """In outline, normal tissue is not drawn: its line would only double the others."""
    if item.role == "mask" or not item.classes:
        return _colormap([], _MASK_COLOUR if item.role == "mask" else _OUTLINE_COLOUR)
    if item.shows_lesions:
        own, values = lesion_colours_of(item, colour_blind), range(1, len(item.classes) + 1)
        return _colormap([(*own[v], 1) if v in own else _CLEAR for v in values], _UNNAMED_COLOUR)
    colours = zip(_roles(item), class_colours(item.classes, colour_blind).tolist(), strict=True)
    named = [_CLEAR if outlined and role == "normal" else (*rgb, 1) for role, rgb in colours]
    return _colormap(named, _UNNAMED_COLOUR)


def lesion_colours_of(item: Item, colour_blind: bool) -> dict[int, list[float]]:
    """The RGB of each of its labels that is a lesion."""
    values = [value for value, role in enumerate(_roles(item), 1) if role != "normal"]
    return dict(zip(values, lesion_colours(len(values), colour_blind).tolist(), strict=True))


def _roles(item: Item) -> Roles:
    return item.value.roles if isinstance(item.value, Result) else class_roles(item.classes, False)


def _colormap(first: Sequence[Any], rest: Any) -> CyclicLabelColormap:
    # A direct colormap would say this more plainly, but napari takes seconds to compile it.
    return CyclicLabelColormap(colors=[_CLEAR, *first, *[rest] * (MAX_CLASSES + 1 - len(first))])


# Changing a layer


def show_in(layer: Layer, item: Item, case: OpenCase, frame: Frame) -> None:
    """Make the layer show `item`. Its pixels, and so its undo history, stay if they can."""
    old: Shown | None = layer.metadata[KEY] if item_of(layer) else None
    if old and old.item is not item:
        _restyle(layer, old.item, item)
    is_in_place = (
        old and old.item.array is item.array and old.item.value.affine is item.value.affine
    )
    if not (old and is_in_place and old.frame.matches(frame)):
        place(layer, item, case, frame)
    elif old.item is not item or old.case is not case:
        layer.metadata = {**layer.metadata, KEY: replace(old, item=item, case=case)}


def place(layer: Layer, item: Item, case: OpenCase, frame: Frame) -> None:
    """Give the layer the item's pixels, as they lie in `frame`."""
    placed = placement_of(item, frame, outlined=bool(getattr(layer, "contour", 0)))
    mode = layer.mode
    if isinstance(layer, Labels) and layer.editable:
        layer.editable = False  # This clears the undo history, which is of the old pixels.
    pixel_mm = min(layer.scale)
    move_unsliced(layer, placed.scale, placed.translate)
    # A new dict, since a duplicate of the layer shares the old one.
    layer.metadata = {**layer.metadata, KEY: Shown(item, case, frame, placed)}
    layer.data = placed.data
    if item.role == "outline" and not np.isclose(pixel_mm, min(layer.scale)):
        size_brush(layer, item.role)
    layer.editable = item.role != "labels"
    if layer.mode != mode and layer.editable:
        layer.mode = mode


def _restyle(layer: Layer, old: Item, new: Item) -> None:
    """Give the layer the look of `new`, but keep a name, window or level that the user set."""
    if old.name != new.name:
        layer.name = new.name
    if old.visible != new.visible:
        set_visible(layer, new.visible)
    if old.shows_lesions != new.shows_lesions:
        layer.opacity = style_of(new)["opacity"]
        if layer.contour:
            layer.contour = 0
    if new.role == "truth" and old.id != new.id and not new.visible:
        # The next case's truth was not asked for. A hidden layer keeps its last thumbnail.
        set_visible(layer, False)
        layer.thumbnail = np.zeros_like(layer.thumbnail)
    if old.window and new.window and old.window is not new.window:
        limits = layer.contrast_limits
        if np.allclose(limits, old.window.limits):
            limits = new.window.limits
        low, high = new.window.extremes or limits
        layer.contrast_limits_range = min(low, limits[0]), max(high, limits[1])
        if layer.contrast_limits != list(limits):
            layer.contrast_limits = limits


def set_visible(layer: Layer, visible: bool) -> None:
    """napari rebuilds its whole scene at each assignment, even of the same value."""
    if layer.visible != visible:
        layer.visible = visible


def measure_in_mm(layer: Layer) -> None:
    """A layer from elsewhere is drawn with a unit of 1 mm. napari warns unless it says so."""
    if any(unit.dimensionless or str(unit) == "pixel" for unit in layer.units):
        layer.units = ["mm"] * layer.ndim


def size_brush(layer: Layer, role: ItemRole) -> None:
    if role in _BRUSH_MM:
        layer.brush_size = max(1, round(_BRUSH_MM[role] / min(layer.scale)))


# Reading a layer


def item_of(layer: Layer) -> Item | None:
    """What the layer shows, unless someone else made or replaced its data."""
    layer = unwrapped(layer)
    return shown_item(layer.data, layer.metadata)


def shown_item(data: Any, metadata: Mapping[str, Any]) -> Item | None:
    shown = metadata.get(KEY)
    return shown.item if shown and shown.placement.data is data else None


def value_of(layer: Layer) -> Spectra | Volume | Result:
    """The value behind a layer, in its source's own geometry. Labels come as they now stand.

    Any other image or labels layer of two or three axes gives a `Volume` placed by its transform,
    with napari's axes taken as superior, posterior and left, in mm.

    Parameters
    ----------
    layer
        A napari layer.
    """
    layer = unwrapped(layer)
    if item := item_of(layer):
        return item.volume if isinstance(item.value, Volume) else item.value
    if not hasattr(layer.data, "shape") or layer.ndim > 3 or len(layer.data.shape) != layer.ndim:
        raise InputError(f"{layer.name}: expected a grey image or labels with 2 or 3 axes")
    shown = layer.metadata.get(KEY)
    return _as_drawn(layer, shown.frame if shown else layer.metadata.get(FRAME_KEY, SCANNER))


def item_from(layer: Layer, ours: Iterable[Layer], frame: Frame) -> Item | None:
    """An item for a layer from elsewhere, such as napari's "new labels" button, if it can be one.

    One with the same pixels as a layer of ours takes that layer's own grid.
    """
    in_memory = isinstance(layer, Image | Labels) and isinstance(layer.data, np.ndarray | Resliced)
    if not (in_memory and layer.ndim == layer.data.ndim == 3):
        return None
    if is_moved(layer) or not np.allclose(layer.rotate, np.eye(3)) or layer.shear.any():
        return None
    volume = _as_drawn(layer, frame)
    if twin := next((item_of(other) for other in ours if _has_same_pixels(layer, other)), None):
        native = np.zeros(twin.value.grid.shape, volume.array.dtype)
        view = frame.place(native, twin.value.grid).data
        is_aligned = isinstance(view, np.ndarray) and view.shape == layer.data.shape
        if is_aligned:
            view[...] = layer.data
        if is_aligned or not volume.array.any():  # Resampled onto an oblique grid, it gets holes.
            volume = replace(volume, array=native, affine=twin.value.affine)
    if isinstance(layer, Image):
        return image_item(layer.name, volume) if twin else None  # or it may be anyone's
    return Item(layer.name, "truth", volume, volume.array)  # with all its labels, however many


def item_with_new_data(layer: Layer) -> Item | None:
    """The item of a layer of ours, now that a script has assigned another array to its `data`."""
    shown: Shown = layer.metadata[KEY]
    item = shown.item
    if not isinstance(item.value, Volume) or layer.ndim != 3:
        return None
    if isinstance(layer, Labels) and layer.data.shape == shown.placement.data.shape:
        shown.placement.data[...] = np.asarray(layer.data)
        return item
    drawn = _as_drawn(layer, shown.frame)
    affine = None if item.value.affine is None else drawn.affine
    volume = replace(item.value, array=drawn.array, affine=affine)
    return replace(item, value=volume, array=volume.array)


def is_moved(layer: Layer) -> bool:
    """Whether napari's transform tool has been used on it."""
    return not np.allclose(layer.affine.affine_matrix, np.eye(layer.ndim + 1))


def _as_drawn(layer: Layer, frame: Frame) -> Volume:
    """The layer's pixels as a volume that lies where they are drawn."""
    origin, *ends = (layer.data_to_world(i) for i in [[0] * layer.ndim, *np.eye(layer.ndim)])
    data_to_world = np.eye(4)
    axes = slice(3 - layer.ndim, 3)
    data_to_world[axes, axes], data_to_world[axes, 3] = np.subtract(ends, origin).T, origin
    array = np.array(layer.data, ndmin=3).T
    grid = frame.grid_at(array.shape, data_to_world[:, [2, 1, 0, 3]])
    return Volume(array, grid.affine, name=layer.name)


def _has_same_pixels(layer: Layer, other: Layer) -> bool:
    return (
        layer.data.shape == other.data.shape[: other.ndim][-3:]
        and np.allclose(layer.scale, other.scale[-3:])
        and np.allclose(layer.translate, other.translate[-3:])
    )
