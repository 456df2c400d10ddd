"""The Planes dock: the two planes that napari's canvas does not show, and a projection of PET.

They are painted here from the layers' own arrays. napari-orthogonal-views 0.5 makes a napari viewer
for each, with a copy of every layer, and so took twice as long to open a case. It also requires
OpenCV and a napari before 0.10, and has no projection.
"""

from typing import Any

import napari.viewer
import numpy as np
from napari.layers import Labels, Layer
from qtpy.QtCore import Qt
from qtpy.QtGui import QPainter
from qtpy.QtWidgets import QBoxLayout

from napari_mrs.data import Array
from napari_mrs.viewer.display import PLANES, SIDES, Display, Gesture, Slice, finish, hex_of
from napari_mrs.viewer.widgets import Dock, Pane, button

from .projection import ProjectionPane

_LOOKS = {"visible", "opacity", "contrast_limits", "gamma", "colormap", "interpolation2d"}
_PIXELS = {"labels_update", "set_data", "moved", "removed"}


class PlanesDock(Dock):
    """All panes share napari's point as their crosshair, and the tool in hand works in each."""

    repaints_often = True

    def __init__(self, viewer: "napari.viewer.Viewer") -> None:
        super().__init__(viewer)
        self.planes = [PlanePane(self.display, rank) for rank in (0, 1)]
        self.projection = ProjectionPane(self)
        self._panes: list[Pane] = [*self.planes, self.projection]
        self._layout = QBoxLayout(QBoxLayout.Direction.LeftToRight, self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(2)
        for pane in self._panes:
            self._layout.addWidget(pane, 1)
        self._fitted_to: object = None

        dims = self.viewer.dims.events
        for event, slot in (
            (dims.point, self._redraw),
            (dims.order, self._redraw),
            (self.viewer.layers.events, self._on_layer_event),
        ):
            event.connect(slot)
            self.on_close.callback(event.disconnect, slot)
        for signal in (self.session.changed, self.session.painted, self.display.mouse.changed):
            self.listen(signal, self._redraw)
        self.in_front.connect(self._on_visible)
        self.on_close.callback(setattr, self.display.mouse, "has_crosshair", False)
        self._redraw()

    def _redraw(self) -> None:
        view = self.session.case.scans, self.display.frame, self.display.across
        is_new, self._fitted_to = view != self._fitted_to, view
        for pane in self.planes:
            pane.follow(is_new)
        self.projection.follow()

    def _on_layer_event(self, event: Any) -> None:
        if event.type in _LOOKS or event.type in _PIXELS:
            for pane in self._panes:
                pane.update()

    def _on_visible(self, is_visible: bool) -> None:
        if self.parent() is not None:
            self.display.mouse.show_crosshair(is_visible)

    def paintEvent(self, event: Any) -> None:
        QPainter(self).fillRect(event.rect(), Qt.GlobalColor.darkGray)

    def resizeEvent(self, event: Any) -> None:
        """Docked at a side, it stacks its panes."""
        ways = QBoxLayout.Direction
        is_wide = self.width() >= self.height()
        self._layout.setDirection(ways.LeftToRight if is_wide else ways.TopToBottom)


class PlanePane(Pane):
    """One of the two planes that the canvas does not show."""

    def __init__(self, display: Display, rank: int) -> None:
        super().__init__()
        self._display, self._rank = display, rank
        self._gesture: Gesture | None = None
        self.swap = button(
            "", lambda: display.show_plane(self.across), "Show this plane in the main view"
        )
        self.swap.setParent(self)
        self.swap.setStyleSheet("background: rgba(0, 0, 0, 160); color: white; padding: 2px 4px")

    @property
    def across(self) -> int:
        return [axis for axis in range(3) if axis != self._display.across][self._rank]

    @property
    def _shown(self) -> list[int]:
        return [axis for axis in range(3) if axis != self.across]

    def follow(self, is_new_view: bool) -> None:
        """Fit a new case in the pane, and otherwise keep the crosshair in sight."""
        display = self._display
        anatomy = display.session.case.anatomy
        if is_new_view:
            self.swap.setText(f"{PLANES[self.across]} ⤢")
            self.swap.adjustSize()
            self.is_upright = self.across != 0
            if anatomy and anatomy.affine is not None:
                corners = display.frame.to_world(anatomy.grid.corners)[:, self._shown]
                self.fit(corners.min(axis=0), corners.max(axis=0))
        if display.viewer.dims.ndim >= 3 and not self.is_held:
            self.bring_into_sight(np.array(display.viewer.dims.point[-3:])[self._shown])
        self.setCursor(
            Qt.CursorShape.CrossCursor if display.mouse.tool else Qt.CursorShape.ArrowCursor
        )
        self.update()

    def draw(self, painter: QPainter) -> None:
        display = self._display
        ours, point = display.layers(), display.viewer.dims.point
        if not ours or len(point) < 3:
            return
        for layer in display.viewer.layers:
            is_shown = layer in ours and display.is_in_view(layer)
            if not (is_shown and (cut := Slice.of(layer, point, self.across))):
                continue
            if getattr(layer, "contour", 0):
                painter.setOpacity(1)
                for label in np.unique(cut.values[cut.values > 0]):
                    *rgb, alpha = layer.colormap.map(label)
                    if alpha:
                        self.draw_lines(painter, cut.edges(label), hex_of(rgb), False)
            else:
                is_smooth = getattr(layer, "interpolation2d", "nearest") != "nearest"
                painter.setOpacity(display.in_3d.usual(layer, "opacity"))
                self.draw_image(
                    painter, _coloured(layer, cut.values), cut.corner, cut.step, is_smooth
                )
        painter.setOpacity(1)
        for ends, colour, is_bold in display.lines.across(self.across, 1 / self.zoom):
            self.draw_lines(painter, ends, colour, is_bold)
        if any(item.value.affine is not None for item in ours.values()):
            rows, columns = self._shown
            self.draw_sides(painter, SIDES[rows][rows == 0], *SIDES[columns])

    def world_at(self, place: Array) -> Array:
        world = np.array(self._display.viewer.dims.point[-3:], dtype=float)
        world[self._shown] = place
        return world

    def on_press(self, place: Array, is_inside: bool, is_plain: bool) -> None:
        if self._display.layers():
            mouse, at = self._display.mouse, self.world_at(place)
            self._gesture = (
                mouse.press(at, self.across, 1 / self.zoom, is_inside) if is_plain else None
            )
            self.on_drag(place)

    def on_drag(self, place: Array) -> None:
        if self._gesture:
            self._gesture.send(self.world_at(place))
        elif self._display.layers():
            self._display.mouse.point_at(self.world_at(place))

    def on_release(self, place: Array) -> None:
        if gesture := self._gesture:
            self.on_drag(place)
            self._gesture = None
            finish(gesture)

    def on_scroll(self, steps: int) -> None:
        dims = self._display.viewer.dims
        if dims.ndim >= 3:
            axis = dims.ndim - 3 + self.across
            dims.set_current_step(axis, dims.current_step[axis] + steps)


def _coloured(layer: Layer, values: Array) -> Array:
    """A slice as RGBA bytes, as the canvas would show it."""
    if values.ndim == 3:
        return values
    if isinstance(layer, Labels):
        table = layer.colormap.map(np.arange(int(values.max()) + 1))
    else:
        low, high = layer.contrast_limits
        shares = np.clip((values.astype(np.float32) - low) / (high - low), 0, 1)
        values = np.where(np.isnan(shares), 256, 255 * shares + 0.5).astype(np.intp)
        table = np.vstack([layer.colormap.map(np.linspace(0, 1, 256) ** layer.gamma), np.zeros(4)])
    return np.round(255 * table).astype(np.uint8).take(values, axis=0)
