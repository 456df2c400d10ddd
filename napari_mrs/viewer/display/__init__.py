"""A session shown in a napari viewer. Nothing here needs Qt."""

from .display import Display
from .frame import positioned
from .layers import (
    KEY,
    LEFT_OUT_COLOURS,
    create_layer,
    item_of,
    layer_data,
    set_visible,
    shown_item,
    stack_height,
    style_of,
    value_of,
)
from .overlays import GridDrawing

__all__ = [
    "KEY",
    "LEFT_OUT_COLOURS",
    "Display",
    "GridDrawing",
    "create_layer",
    "item_of",
    "layer_data",
    "positioned",
    "set_visible",
    "shown_item",
    "stack_height",
    "style_of",
    "value_of",
]
