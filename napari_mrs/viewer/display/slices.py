"""A layer's slice in any of the three planes, and the lines that are drawn over one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from napari.components import Dims
from napari.layers import Layer

from napari_mrs.data import Array
from napari_mrs.viewer.napari_private import Segments, draw_lines

from .layers import KEY, lesion_colours_of
from .overlays import axes_in_view, hex_of

if TYPE_CHECKING:
    from .display import Display

PLANES = ("Axial", "Coronal", "Sagittal")  # by the world axis that each lies across

_CROSSHAIR, _SKETCH = "#ffffff60", "#ffffff"
_GAP_PIXELS, _DASH_PIXELS, _FAR_MM = 14, 5, 5000


@dataclass(frozen=True, eq=False)
class Slice:
    """Pixels, whose rows and columns run along the two world axes in view, the lower first."""

    values: Array
    corner: Array  # where the first pixel begins, along those two axes
    step: Array

    @classmethod
    def of(cls, layer: Layer, point: tuple[float, ...], across: int) -> Self | None:
        """The slice of one of our layers through a point, or None if it has none there."""
        at = np.floor((point[-layer.ndim :] - layer.translate) / layer.scale + 0.5).astype(int)
        shown = [layer.ndim - 3 + axis for axis in range(3) if axis != across]
        fixed = [axis for axis in range(layer.ndim) if axis not in shown]
        if not all(0 <= at[axis] < layer.data.shape[axis] for axis in fixed):
            return None
        key = tuple(slice(None) if axis in shown else at[axis] for axis in range(layer.ndim))
        step = layer.scale[shown]
        return cls(np.asarray(layer.data[key]), layer.translate[shown] - step / 2, step)

    def edges(self, label: int) -> Array:
        """The boundary of a label's pixels, as (count, 2 ends, 2 axes)."""
        inside = np.pad(self.values == label, 1)
        across_rows = np.argwhere(inside[1:, 1:-1] != inside[:-1, 1:-1])
        across_columns = np.argwhere(inside[1:-1, 1:] != inside[1:-1, :-1])
        ends = [across_rows[:, None] + [(0, 0), (0, 1)], across_columns[:, None] + [(0, 0), (1, 0)]]
        return self.corner + self.step * np.concatenate(ends)


def cross(centre: Array, inner: float, outer: float) -> Array:
    """The ends of four arms, which run from one distance to another."""
    return centre + np.vstack([np.eye(2), -np.eye(2)])[:, None] * np.c_[[inner, outer]]


def crosshair(centre: Array, pixel_mm: float) -> Segments:
    return Segments(cross(centre, _GAP_PIXELS * pixel_mm, _FAR_MM), _CROSSHAIR, False)


def filled_part(layer: Layer, dims: Dims) -> Array | None:
    """Two corners about what is not background in the slice in view, along the canvas's axes."""
    shown = [axis - dims.ndim for axis in dims.displayed]
    if layer.ndim > 3 or len(shown) != 2 or min(shown) < -3 or getattr(layer, "rgb", False):
        return None
    at = np.round(layer.world_to_data(dims.point[-3:])).astype(int)
    at = np.clip(at, 0, np.array(layer.data.shape) - 1)
    box = tuple(slice(None) if a - 3 in shown else slice(i, i + 1) for a, i in enumerate(at))
    values = np.nan_to_num(layer.data[box]).astype(np.float32)
    values -= values.min()  # The background of CT, or of a standardised image, is not 0.
    filled = np.argwhere(values > 0.1 * np.percentile(values, 99))[:, shown]
    if not len(filled) > 0.05 * values.size > 1:
        return None
    ends = np.array([filled.min(axis=0) - 0.5, filled.max(axis=0) + 0.5])
    return layer.translate[shown] + layer.scale[shown] * ends


class SliceLines:
    """The lesions' edges, the crosshair and what the mouse is drawing, for any plane.

    It keeps them on napari's canvas. A labels layer draws its own contour a voxel wide, which
    hides a small lesion and vanishes about a fine one.
    """

    def __init__(self, display: "Display") -> None:
        self._display = display
        self._is_drawn = False
        viewer, dims = display.viewer, display.viewer.dims.events
        for event in (dims.point, dims.order, dims.ndisplay, viewer.scene.camera.events.zoom):
            event.connect(self.redraw, position="last")
        display.mouse.changed.connect(self.redraw)

    def across(self, axis: int, pixel_mm: float) -> list[Segments]:
        """Those in the plane across a world axis, along the two others, the lower first."""
        mouse, shown = self._display.mouse, np.arange(3) != axis
        lines = list(self._lesions(axis, pixel_mm))
        if mouse.has_crosshair:
            centre = np.array(self._display.viewer.dims.point[-3:])[shown]
            lines.append(crosshair(centre, pixel_mm))
        if mouse.sketch and mouse.sketch[0] == axis:
            points = mouse.sketch[1][:, shown]
            lines.append(Segments(np.stack([points, np.roll(points, 1, 0)], 1), _SKETCH, False))
        return lines

    def _lesions(self, axis: int, pixel_mm: float) -> Iterator[Segments]:
        display = self._display
        for layer, item in display.layers("labels", "outline").items():
            if not (item.shows_lesions and display.is_in_view(layer)):
                continue
            if (cut := Slice.of(layer, display.viewer.dims.point, axis)) is None:
                continue
            for label, rgb in lesion_colours_of(item, display.session.colour_blind).items():
                if len(ends := cut.edges(label)):
                    ends = (
                        ends if item.role == "outline" else _dashed(ends, _DASH_PIXELS * pixel_mm)
                    )
                    yield Segments(ends, hex_of(rgb), True)

    def redraw(self) -> None:
        viewer, lines = self._display.viewer, []
        if (axes := axes_in_view(viewer)) and viewer.dims.ndim >= 3:
            x_and_y = [1, 0] if axes[0] < axes[1] else [0, 1]
            found = self.across(3 - sum(axes), 1 / viewer.scene.camera.zoom)
            lines = [
                Segments(ends[..., x_and_y], ink, bold) for ends, ink, bold in found if len(ends)
            ]
        if lines or self._is_drawn:
            draw_lines(viewer, f"{KEY} lesions", lines)
        self._is_drawn = bool(lines)


def _dashed(ends: Array, dash_mm: float) -> Array:
    """The parts of some segments that lie on the dark squares of a chessboard."""
    longest = np.abs(ends[:, 1] - ends[:, 0]).max()
    count = int(np.clip(np.ceil(2 * longest / dash_mm), 1, 16))
    shares = (np.arange(count)[:, None] + (0, 1))[..., None] / count
    parts = (ends[:, None, :1] + shares * (ends[:, None, 1:] - ends[:, None, :1])).reshape(-1, 2, 2)
    return parts[np.floor(parts.mean(axis=1) / dash_mm + 0.01).sum(axis=1) % 2 == 0]
