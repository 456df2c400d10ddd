"""Text on the canvas: which side is which, and what the colours mean."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.components.overlays import TextOverlay
from napari.layers import Layer
from napari.utils.color import ColorValue

from napari_mrs.data import LeftOut, Result, class_colours, unfamiliar_colour
from napari_mrs.viewer.layers.content import KEY, RESULT_ROLES, Content

_ENDS = ("IS", "AP", "RL")  # of each world axis, low then high
_LETTERS_IN_A_ROW = 56
_WARNING = "orange"
_BACKGROUND = (0, 0, 0, 0.85)  # in either theme, so that the class colours can be read
Line = tuple[str, Any]


def mark_sides(viewer: ViewerModel, known: bool) -> None:
    """Put the head at the top of a coronal or sagittal view, and name the edges."""
    axes = [axis - (viewer.dims.ndim - 3) for axis in viewer.dims.displayed]
    letters = {}
    if known and len(axes) == 2 and min(axes) >= 0:
        rows, columns = axes
        viewer.scene.camera.orientation2d = ("up" if rows == 0 else "down", "right")
        letters = {"top_center": _ENDS[rows][rows == 0]}
        letters |= zip(("middle_left", "middle_right"), _ENDS[columns], strict=True)
    for position in ("top_center", "middle_left", "middle_right"):
        _write(viewer, position, [(letters[position], "white")] if letters else [])


def draw_legend(viewer: ViewerModel, layers: Mapping[Layer, Content], colour_blind: bool) -> None:
    """Name the classes of the uppermost result that can be seen, or else of the labels."""
    visible = [layers[layer] for layer in viewer.layers if layer in layers and layer.visible]
    named = [c for c in visible if c.role in RESULT_ROLES]
    named = named or [c for c in visible if getattr(c.value, "classes", ())]
    lines: list[Line] = []
    if named:
        value: Any = named[-1].value
        colours = class_colours(value.classes, colour_blind)
        # Pure blue cannot be read on black.
        lines += [(f"● {n}", 0.65 * c + 0.35) for n, c in zip(value.classes, colours, strict=True)]
        if isinstance(value, Result):
            lines += _caveats(value, colour_blind)
    long = sum(len(text) for text, _ in lines) > _LETTERS_IN_A_ROW
    viewer.canvas.overlay_tiling.bottom_left = "vertical" if long else "horizontal"
    _write(viewer, "bottom_left", lines[::-1] if long else lines)
    units = [getattr(c.value, "unit", None) or "unit not stated" for c in visible if c.is_pet]
    names = [c.visit.name for c in layers.values() if c.visit and c.visit.folder]
    notes = [f"PET: {unit}" for unit in units[-1:]] + names[:1]
    _write(viewer, "bottom_right", [(note, "white") for note in notes])


def _caveats(result: Result, colour_blind: bool) -> list[Line]:
    lines: list[Line] = []
    if np.any(result.left_out == LeftOut.UNFAMILIAR.value):
        lines.append(("● unfamiliar", unfamiliar_colour(colour_blind)))
    if result.simulated:
        lines.append(("Model trained on simulated data", _WARNING))
    if result.mismatches:
        lines.append(("The scan does not match the model", _WARNING))
    return lines


def _write(viewer: ViewerModel, position: str, lines: list[Line]) -> None:
    """An overlay has one colour, so each line is an overlay. napari stacks them from the edge."""
    overlays, prefix = viewer.canvas.overlays, f"{KEY} {position} "
    for index in range(max(len(lines), sum(name.startswith(prefix) for name in overlays))):
        name = f"{prefix}{index}"
        if name not in overlays:
            overlays[name] = TextOverlay(
                position=position, color="white", box_color=_BACKGROUND, font_size=9
            )
        overlay = overlays[name]
        if index < len(lines):
            text, colour = lines[index]
            if overlay.text != text or not np.allclose(overlay.color, ColorValue(colour)):
                overlay.text, overlay.color = text, colour
        if overlay.visible != (index < len(lines)):
            overlay.visible = index < len(lines)
