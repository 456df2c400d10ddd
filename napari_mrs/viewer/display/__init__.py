"""A session shown in a napari viewer. Nothing here needs Qt."""

from .display import Display
from .frame import Frame, positioned
from .layers import (
    KEY,
    LEFT_OUT_COLOURS,
    create_layer,
    item_of,
    layer_data,
    lesion_colours_of,
    set_visible,
    shown_item,
    stack_height,
    style_of,
    value_of,
)
from .mouse import CLICK_PIXELS, Gesture, Tool, finish
from .overlays import SIDES, GridDrawing, hex_of
from .slices import PLANES, Slice, cross, crosshair

__all__ = [
    "CLICK_PIXELS",
    "KEY",
    "LEFT_OUT_COLOURS",
    "PLANES",
    "SIDES",
    "Display",
    "Frame",
    "Gesture",
    "GridDrawing",
    "Slice",
    "Tool",
    "create_layer",
    "cross",
    "crosshair",
    "finish",
    "hex_of",
    "item_of",
    "layer_data",
    "lesion_colours_of",
    "positioned",
    "set_visible",
    "shown_item",
    "stack_height",
    "style_of",
    "value_of",
]
