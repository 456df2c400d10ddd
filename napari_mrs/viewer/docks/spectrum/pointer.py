"""Which voxel the dock shows: the one under the cursor, or else the last that was pinned."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QWidget

from napari_mrs.data import Grid
from napari_mrs.viewer.state.workspace import Workspace

Voxel = tuple[int, ...]
PIN_KEY = "K"
_MOST_PINS, _CLICK_PIXELS = 5, 4


class Pointer(QObject):
    moved = Signal()
    pinned = Signal()

    def __init__(self, space: Workspace, dock: QWidget) -> None:
        super().__init__(dock)
        self.space, self._dock = space, dock
        self.grid: Grid | None = None
        self.pins: tuple[Voxel, ...] = ()
        self._hovered: Voxel | None = None
        self._last: Voxel | None = None
        self._seen: tuple[float, ...] = ()
        self._most_pins = 1
        viewer = space.viewer
        viewer.cursor.events.position.connect(self._on_cursor)
        viewer.events.mouse_over_canvas.connect(self._on_leave)
        viewer.mouse_drag_callbacks.append(self._on_press)
        viewer.bind_key(PIN_KEY, lambda _: self.toggle(self._under_cursor()), overwrite=True)

    @property
    def voxel(self) -> Voxel | None:
        return self._hovered or (self.pins[-1] if self.pins else self._last)

    def start(self, grid: Grid | None, voxel: Voxel | None, compares: bool) -> None:
        """Point into another grid, or into another patient's, with no pins."""
        self.grid, self.pins, self._hovered, self._last = grid, (), None, voxel
        self._most_pins = _MOST_PINS if compares else 1

    def toggle(self, voxel: Voxel | None) -> None:
        if voxel and self.grid and self.grid.shape != (1, 1, 1) and self._dock.isVisible():
            others = tuple(pin for pin in self.pins if pin != voxel)
            self.pins = others if voxel in self.pins else (*others, voxel)[-self._most_pins :]
            self.pinned.emit()

    def unpin(self) -> None:
        self.pins, self._last = (), self.voxel
        self.pinned.emit()

    def release(self) -> None:
        viewer = self.space.viewer
        viewer.cursor.events.position.disconnect(self._on_cursor)
        viewer.events.mouse_over_canvas.disconnect(self._on_leave)
        viewer.mouse_drag_callbacks.remove(self._on_press)

    def _under_cursor(self) -> Voxel | None:
        is_flat = self.space.viewer.dims.ndisplay == 2
        return self.space.voxel_at(self.grid) if self.grid and is_flat else None

    def _on_cursor(self) -> None:
        viewer = self.space.viewer
        before, self._seen = self._seen, tuple(viewer.cursor.position)
        axes = [axis - viewer.dims.ndim for axis in viewer.dims.displayed]
        known = min(len(before), len(self._seen))
        has_moved = any(-axis > known or before[axis] != self._seen[axis] for axis in axes)
        # napari also sets the cursor when layers change, which must not take a correction's voxel.
        if viewer.mouse_over_canvas or has_moved:
            self._hover(self._under_cursor())

    def _on_leave(self) -> None:
        if not self.space.viewer.mouse_over_canvas:
            self._hover(None)

    def _hover(self, voxel: Voxel | None) -> None:
        before, self._hovered, self._last = self.voxel, voxel, voxel or self._last
        if self.voxel != before:
            self.moved.emit()

    def _on_press(self, viewer: Any, event: Any) -> Iterator[None]:
        """A click pins, unless a tool is in use or the click turns into a drag."""
        is_free = getattr(viewer.layers.selection.active, "mode", "pan_zoom") == "pan_zoom"
        if not is_free or event.button != 1 or event.modifiers:
            return
        start, voxel = np.array(event.pos), self._under_cursor()
        yield
        while event.type == "mouse_move":
            if np.abs(event.pos - start).max() > _CLICK_PIXELS:
                return
            yield
        self.toggle(voxel)
