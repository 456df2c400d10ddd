"""Before, after and their difference, side by side with one crosshair, zoom and slice."""

from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QRectF, Qt, Signal
from qtpy.QtGui import QColor, QPainter
from qtpy.QtWidgets import QHBoxLayout, QSlider, QWidget
from scipy.ndimage import affine_transform
from superqt.utils import signals_blocked

from napari_mrs.data import Array, Grid, Volume
from napari_mrs.report import OUTLINE_COLOURS, Shading, View
from napari_mrs.viewer.display import SIDES, Frame, Slice, crosshair
from napari_mrs.viewer.widgets import Pane

_TITLES = "Before", "After", "Difference"
_MOST_IN_VIEW_MM = 420
_MOST_SAMPLES = 260  # across a pane
_BAR_PIXELS = np.array([7, 70])
_ALIGN = Qt.AlignmentFlag


class VisitPanes(QWidget):
    """Its world is a `Frame` along the earlier visit's own axes."""

    pointed = Signal(object)  # the crosshair in RAS mm, once the user has put it somewhere

    def __init__(self) -> None:
        super().__init__()
        self.view = View("", [], [], [])
        self.outlines: tuple[Volume, ...] = ()
        self.grid = Grid((1, 1, 1), np.eye(4))
        self.frame = Frame.of(self.grid)
        self.point, self.across = np.zeros(3), 0
        self.panes = [VisitPane(self, side) for side in range(3)]
        self.slices = QSlider(Qt.Orientation.Vertical)
        self.slices.setToolTip("The slice. Ctrl + wheel also changes it")
        self.slices.valueChanged.connect(self._on_slider)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        for pane in self.panes:
            layout.addWidget(pane, 1)
        layout.addWidget(self.slices)

    @property
    def shown(self) -> list[int]:
        return [axis for axis in range(3) if axis != self.across]

    @property
    def ras(self) -> Array:
        return self.frame.to_ras(self.point)

    def present(self, view: View, outlines: tuple[Volume, ...]) -> None:
        """The crosshair stays where it is in the patient, and so does the zoom on one grid."""
        self.view, self.outlines, ras = view, outlines, self.ras
        stack = next(filter(None, view.stacks), None)
        grid = stack[0].volume.grid if stack else outlines[0].grid
        self.frame = Frame.of(stack[-1].volume.grid if stack else grid)
        is_new, self.grid = not grid.matches(self.grid), grid
        for pane in self.panes:
            pane.forget()
        self.go_to(ras)
        if is_new:
            self.turn(self.across)

    def turn(self, across: int) -> None:
        """Show the plane across a world axis. Of a whole body, show the part at the crosshair."""
        self.across, corners = across, self.frame.to_world(self.grid.corners)
        low, high = corners.min(axis=0), corners.max(axis=0)
        reach = np.minimum(high - low, _MOST_IN_VIEW_MM) / 2
        middle = np.clip(self.point, low + reach, high - reach)
        for pane in self.panes:
            pane.is_upright = across != 0
            pane.fit((middle - reach)[self.shown], (middle + reach)[self.shown])
        self.go_to(self.ras)

    def go_to(self, ras: Array) -> None:
        corners, frame, across = self.frame.to_world(self.grid.corners), self.frame, self.across
        low, high = corners.min(axis=0), corners.max(axis=0)
        self.point = np.clip(frame.to_world(ras), low, high)
        ends = np.array([low[across], high[across], self.point[across]])
        first, last, at = (ends - frame.origin[across]) / frame.step[across]
        with signals_blocked(self.slices):
            self.slices.setRange(round(first + 0.5), round(last - 0.5))
            self.slices.setValue(round(at))
        self._on_slider(self.slices.value())

    def _on_slider(self, index: int) -> None:
        self.point[self.across] = (
            self.frame.origin[self.across] + index * self.frame.step[self.across]
        )
        for pane in self.panes:
            if not any(each.is_held for each in self.panes):
                pane.bring_into_sight(self.point[self.shown])
            pane.update()


class VisitPane(Pane):
    def __init__(self, panes: VisitPanes, side: int) -> None:
        super().__init__()
        self._panes, self._side = panes, side
        self._drawn: tuple[Any, list[Slice], list[tuple[Array, str]]] = None, [], []
        self.setMinimumHeight(130)

    def forget(self) -> None:
        self._drawn = None, [], []

    @property
    def stack(self) -> list[Shading]:
        return self._panes.view.stacks[self._side]

    @property
    def value(self) -> float:
        """That under the crosshair, or NaN. It is interpolated, so that the three add up."""
        if not self.stack:
            return np.nan
        to_ras = np.eye(4)
        to_ras[:3, 3] = self._panes.ras
        return float(_values(self.stack[-1], to_ras, (1, 1)).item())

    def place_of(self, ras: Array) -> Array:
        return self._panes.frame.to_world(ras)[self._panes.shown]

    def draw(self, painter: QPainter) -> None:
        panes = self._panes
        if not (self.stack or panes.outlines):
            return
        state = panes.across, panes.point[panes.across], *self._centre, self.zoom, self.size()
        if state != self._drawn[0]:
            self._drawn = state, *self._cut()
        for cut in self._drawn[1]:
            self.draw_image(painter, cut.values, cut.corner, cut.step, is_smooth=True)
        for ends, colour in self._drawn[2]:
            self.draw_lines(painter, ends, colour, is_bold=self._side < 2)
        self.draw_lines(painter, *crosshair(panes.point[panes.shown], 1 / self.zoom))
        rows, columns = panes.shown
        self.draw_sides(painter, SIDES[rows][rows == 0], *SIDES[columns])
        self._draw_captions(painter)

    def _cut(self) -> tuple[list[Slice], list[tuple[Array, str]]]:
        """The images and the lesions' edges, in the part of the slice that is in view."""
        panes, size_mm = self._panes, np.array([self.height(), self.width()]) / self.zoom
        step = np.full(2, size_mm.max() / _MOST_SAMPLES)
        shape, corner = tuple(np.ceil(size_mm / step).astype(int)), self._centre - size_mm / 2
        first = panes.point.copy()
        first[panes.shown] = corner + step / 2
        to_ras = np.eye(4)
        to_ras[:3, :2] = panes.frame.axes[panes.shown].T * step
        to_ras[:3, 3] = panes.frame.to_ras(first)

        images = [
            Slice((255 * each.rgba(_values(each, to_ras, shape))).astype(np.uint8), corner, step)
            for each in self.stack
        ]
        lines = [
            (
                Slice(_sampled(outline, to_ras, shape, 0) > 0, corner, step).edges(True),
                QColor.fromRgbF(*rgb).name(),
            )
            for side, (outline, rgb) in enumerate(
                zip(panes.outlines, OUTLINE_COLOURS, strict=False)
            )
            if self._side in (side, 2)
        ]
        return images, lines

    def _draw_captions(self, painter: QPainter) -> None:
        area, metrics = QRectF(self.rect().adjusted(4, 2, -4, -2)), painter.fontMetrics()

        write = partial(self.draw_text, painter)
        white, is_difference = QColor("white"), self._side == 2
        title = _TITLES[self._side] if self.stack or not is_difference else "Both"
        title = metrics.elidedText(title, Qt.TextElideMode.ElideMiddle, self.width() // 2 - 14)
        colour = white if is_difference else QColor.fromRgbF(*OUTLINE_COLOURS[self._side])
        write(title, _ALIGN.AlignTop | _ALIGN.AlignLeft, colour)
        if not self.stack:
            return
        volume, low, high, _ = self.stack[-1]
        if np.isfinite(value := self.value):
            figures = f"{value:{'+' * is_difference}.{0 if abs(value) >= 100 else 2}f}".replace(
                "-", "−"
            )
            write(
                f"{figures} {volume.unit or ''}".strip(),
                _ALIGN.AlignBottom | _ALIGN.AlignLeft,
                white,
            )
        if is_difference or self.stack[-1].is_coarse:
            scale = self.stack[-1].rgba(np.linspace(low, high, _BAR_PIXELS[1])[None])
            left = area.right() - _BAR_PIXELS[1]
            for x, rgba in enumerate(scale[0].tolist()):
                strip = QRectF(left + x, area.bottom() - _BAR_PIXELS[0], 1, _BAR_PIXELS[0])
                painter.fillRect(strip, QColor.fromRgbF(*rgba[:3]))
            ends = f"±{high:g}" if is_difference else f"0 to {high:.2g}"
            write(ends, _ALIGN.AlignBottom | _ALIGN.AlignRight, white, _BAR_PIXELS[0] + 1)

    # The mouse

    def on_press(self, place: Array, is_inside: bool, is_plain: bool) -> None:
        self.on_drag(place)

    def on_drag(self, place: Array) -> None:
        world = self._panes.point.copy()
        world[self._panes.shown] = place
        self._panes.go_to(self._panes.frame.to_ras(world))

    def on_release(self, place: Array) -> None:
        self._panes.pointed.emit(self._panes.ras)

    def on_scroll(self, steps: int) -> None:
        self._panes.slices.setValue(self._panes.slices.value() + steps)

    def wheelEvent(self, event: Any) -> None:
        super().wheelEvent(event)
        self._lead()

    def mouseMoveEvent(self, event: Any) -> None:
        super().mouseMoveEvent(event)
        self._lead()

    def _lead(self) -> None:
        """Have the other panes show the same part."""
        for pane in self._panes.panes:
            self.share_view(pane)


def _values(shading: Shading, to_ras: Array, shape: tuple[int, ...]) -> Array:
    nearest = _sampled(shading.volume, to_ras, shape, 0)
    if shading.is_coarse:
        return nearest
    smooth = _sampled(shading.volume, to_ras, shape, 1)
    return np.where(np.isfinite(nearest + smooth), smooth, nearest)


def _sampled(volume: Volume, to_ras: Array, shape: tuple[int, ...], order: int) -> Array:
    """On a plane of pixels. The nearest voxels are NaN beyond the image."""
    matrix, values = np.linalg.solve(volume.grid.voxel_to_ras, to_ras), np.empty((*shape, 1), "f4")
    mode = "nearest" if order else "grid-constant"
    affine_transform(volume.array, matrix, output=values, order=order, mode=mode, cval=np.nan)
    return values[..., 0]
