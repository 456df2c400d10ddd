"""What the mouse does on a slice, alike on napari's canvas and in the other two planes."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from napari.layers import Labels
from psygnal import Signal

from napari_mrs.data import Array
from napari_mrs.errors import InputError
from napari_mrs.viewer.messages import report

from .overlays import axes_in_view

if TYPE_CHECKING:
    from .display import Display

Tool = Literal["", "outline", "trace"]  # The brush and the eraser are modes of a labels layer.
# It is sent each position in napari's world while the button is held, and then None.
Gesture = Generator[None, Array | None, None]

CLICK_PIXELS = 4  # A hand moves this far in a click.
_LEFT, _RIGHT, _MIDDLE = 1, 2, 3  # as napari numbers them


class Mouse:
    """Turns presses and drags into prompts, brush strokes and moves of the crosshair."""

    changed = Signal()  # one of the attributes below did
    pointed = Signal(object)  # the user has put the crosshair on this position, in RAS mm

    def __init__(self, display: "Display") -> None:
        self.tool: Tool = ""
        self.has_crosshair = False  # while the other planes are in view
        self.sketch: tuple[int, Array] | None = None  # the axis across a contour, and its points
        self._display, viewer = display, display.viewer
        viewer.mouse_drag_callbacks.insert(0, self._on_canvas)
        self._on_double_click: list[Any] = []  # napari's own, while they are set aside
        viewer.layers.selection.events.active.connect(self._on_layer, position="last")
        viewer.layers.events.connect(self._on_layer_event)

    def take(self, tool: Tool) -> None:
        """Take up a tool, or with "" none, and put down any brush."""
        if active := self._display.viewer.layers.selection.active:
            active.mode = "pan_zoom"
        self.tool = tool
        self._on_layer()

    def show_crosshair(self, on: bool) -> None:
        self.has_crosshair = on
        self.changed.emit()

    @property
    def mode(self) -> str:
        """That of the selected layer."""
        return getattr(self._display.viewer.layers.selection.active, "mode", "pan_zoom")

    def press(self, at: Array, across: int, pixel_mm: float, is_inside: bool) -> Gesture | None:
        """What the tool in hand does from here on, in the plane across a world axis."""
        if self.tool == "outline":
            return _begun(self._outline(at, across, pixel_mm, is_inside))
        if self.tool == "trace" and is_inside:
            return _begun(self._trace(at, across))
        layer = self._display.viewer.layers.selection.active
        if is_inside and self.mode in ("paint", "erase") and layer in self._display.layers():
            return _begun(self._brush(layer, at, across))
        return None

    def point_at(self, at: Array) -> None:
        if self.has_crosshair:
            self._display.move_crosshair(at)
            self._display.keep_crosshair_in_sight()
        self.pointed.emit(self._display.frame.to_ras(at))

    # The gestures

    def _outline(self, start: Array, across: int, pixel_mm: float, is_inside: bool) -> Gesture:
        end = start
        while (at := (yield)) is not None:
            end = at
            if is_inside and (self.sketch or np.abs(end - start).max() > CLICK_PIXELS * pixel_mm):
                self.sketch_rectangle(start, end, across)
        self.set_sketch(None)
        sides = np.delete(np.abs(end - start), across) / pixel_mm
        outliner, to_ras = self._display.session.outliner, self._display.frame.to_ras
        if sides.min() > CLICK_PIXELS and is_inside:
            outliner.draw_box(to_ras([start, end]))
            self._display.move_crosshair((start + end) / 2)
        elif sides.max() <= 2 * CLICK_PIXELS:
            outliner.click(to_ras(start), is_inside)
            # The other planes go to a new lesion, and hold still while one is corrected.
            if is_inside and not outliner.is_near_last(to_ras(start)):
                self._display.move_crosshair(start)

    def _trace(self, start: Array, across: int) -> Gesture:
        points = [start]
        while (at := (yield)) is not None:
            points.append(at)
            self.set_sketch((across, np.array(points)))
        self.set_sketch(None)
        if len(np.unique(points, axis=0)) < 3:
            raise InputError("to trace a lesion, hold the button down and drag around it")
        self._display.session.outliner.trace(self._display.frame.to_ras(points))
        self._display.move_crosshair(np.mean(points, axis=0))

    def _brush(self, layer: Labels, start: Array, across: int) -> Gesture:
        """napari's own brush works only in the plane of its canvas."""
        label = 0 if self.mode == "erase" else layer.selected_label
        at: Array | None = start
        with layer.block_history():
            while at is not None:
                layer.data_setitem(_pixels_along(layer, start, at, across), label)
                start, at = at, (yield)

    def sketch_rectangle(self, start: Array, end: Array, across: int) -> None:
        rows, columns = np.eye(3)[np.arange(3) != across] * (end - start)
        self.set_sketch((across, np.array([start, start + rows, end, start + columns])))

    def set_sketch(self, sketch: tuple[int, Array] | None) -> None:
        if sketch or self.sketch:
            self.sketch = sketch
            self.changed.emit()

    # napari's canvas

    def _on_canvas(self, viewer: Any, event: Any) -> Iterator[None]:
        """Shift, or the middle button, gives the mouse back to the view while a tool is in hand."""
        if viewer.dims.ndim < 3 or not axes_in_view(viewer) or self.mode != "pan_zoom":
            return
        start, pixel = np.array(event.position[-3:]), np.array(event.pos)
        keys = [key.name for key in event.modifiers]
        gesture = None
        if event.button in (_LEFT, _RIGHT) and not {"Shift", "Alt"} & {*keys}:
            is_inside = event.button == _LEFT and not keys  # Ctrl + click, for one button
            gesture = self.press(start, self._display.across, 1 / event.camera_zoom, is_inside)
        camera, button, has_moved = viewer.scene.camera, event.button, False
        pans, zooms = camera.mouse_pan, camera.mouse_zoom
        if gesture:
            camera.mouse_pan = camera.mouse_zoom = False
        try:
            while True:
                yield
                at = np.array(event.position[-3:])
                has_moved |= np.abs(event.pos - pixel).max() > CLICK_PIXELS
                if gesture:
                    gesture.send(at)
                elif button == _MIDDLE:
                    shift = (start - at)[axes_in_view(viewer)]
                    camera.center = (0, *(camera.center[-2:] + shift))
                if event.type != "mouse_move":
                    break
        finally:
            camera.mouse_pan, camera.mouse_zoom = pans, zooms
        if gesture:
            finish(gesture)
        elif button == _LEFT and not has_moved:
            self.point_at(start)

    def _on_layer_event(self, event: Any) -> None:
        if event.type in ("mode", "selected_label"):
            self._on_layer()

    def _on_layer(self) -> None:
        """A brush, or any other of napari's own tools, takes the place of ours."""
        if self.mode != "pan_zoom":
            self.tool = ""
        else:
            self._display.viewer.cursor.style = "cross" if self.tool else "standard"
        callbacks = self._display.viewer.mouse_double_click_callbacks
        if self.tool:  # Two quick corrections are no wish to zoom.
            self._on_double_click += callbacks
            callbacks.clear()
        else:
            callbacks += self._on_double_click
            self._on_double_click = []
        self.changed.emit()


def _begun(gesture: Gesture) -> Gesture:
    next(gesture)
    return gesture


def finish(gesture: Gesture) -> None:
    """The button is let go."""
    try:
        with suppress(StopIteration):
            gesture.send(None)
    except InputError as error:
        report(error)


def _pixels_along(layer: Labels, start: Array, end: Array, across: int) -> tuple[Array, ...]:
    """The layer's pixels in one plane that its brush covers between two positions."""
    radius = np.where(np.arange(3) == across, 0, layer.brush_size * min(layer.scale) / 2)
    low, high = (
        np.floor((place - layer.translate) / layer.scale + 0.5).astype(int)
        for place in (np.minimum(start, end) - radius, np.maximum(start, end) + radius)
    )
    spans = map(np.arange, np.maximum(low, 0), np.minimum(high + 1, layer.data.shape))
    pixels = np.stack(np.meshgrid(*spans, indexing="ij"), axis=-1).reshape(-1, 3)
    offsets, way = pixels * layer.scale + layer.translate - start, end - start
    offsets -= np.outer(np.clip(offsets @ way / max(way @ way, 1e-9), 0, 1), way)
    # A slice that is thicker than the brush is still painted where the brush is on it.
    reach = np.maximum(radius, layer.scale / np.sqrt(2))
    return tuple(pixels[np.delete((offsets / reach) ** 2, across, axis=1).sum(axis=1) <= 1].T)
