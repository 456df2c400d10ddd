"""A small view of a plane in mm, which zooms and pans as napari's canvas does."""

from typing import Any

import numpy as np
from pyqtgraph import arrayToQPath
from qtpy.QtCore import QRectF, Qt
from qtpy.QtGui import QColor, QImage, QPainter, QPen, QTransform
from qtpy.QtWidgets import QWidget

from napari_mrs.data import Array

_KEYS, _ALIGN = Qt.KeyboardModifier, Qt.AlignmentFlag
_WHEEL_STEP = 120


class Pane(QWidget):
    """A place in it is (row, column) in mm. A subclass draws, and hears of the mouse."""

    def __init__(self) -> None:
        super().__init__()
        self.is_upright = False  # whether the rows run up the screen
        self.is_held = False
        self._centre, self._size_mm = np.zeros(2), np.full(2, 200.0)
        self._panned_from: Array | None = None
        self._wheel = 0.0
        self.setMinimumSize(90, 90)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)

    def draw(self, painter: QPainter) -> None: ...

    def on_press(self, place: Array, is_inside: bool, is_plain: bool) -> None:
        """`is_inside` is for the left button without Ctrl, and `is_plain` for no Shift."""

    def on_drag(self, place: Array) -> None: ...

    def on_release(self, place: Array) -> None: ...

    def on_scroll(self, steps: int) -> None:
        """Ctrl and the wheel."""

    # The part that is in view

    @property
    def zoom(self) -> float:
        """Pixels a mm."""
        return float(min((self.height(), self.width()) / self._size_mm))

    def fit(self, low: Array, high: Array, margin: float = 0.02) -> None:
        self._centre, self._size_mm = (low + high) / 2, (1 + margin) * (high - low)

    def share_view(self, other: "Pane") -> None:
        """Have another pane show the same part."""
        other.fit(self._centre - self._size_mm / 2, self._centre + self._size_mm / 2, margin=0)
        other.update()

    def bring_into_sight(self, place: Array) -> None:
        is_beyond = (
            np.abs(place - self._centre) * self.zoom > np.array([self.height(), self.width()]) / 2
        )
        self._centre = np.where(is_beyond, place, self._centre)

    def pixel_of(self, places: Array) -> Array:
        """As (x, y)."""
        down_and_right = (places - self._centre) * self._scale
        return down_and_right[..., ::-1] + np.array([self.width(), self.height()]) / 2

    @property
    def _scale(self) -> Array:
        return self.zoom * np.array([-1 if self.is_upright else 1, 1])

    def _place_of(self, event: Any) -> Array:
        at = event.position()
        return (
            self._centre
            + np.array([at.y() - self.height() / 2, at.x() - self.width() / 2]) / self._scale
        )

    # Drawing

    def paintEvent(self, event: Any) -> None:
        painter = QPainter(self)
        try:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            self.draw(painter)
        finally:
            painter.end()

    def draw_image(
        self, painter: QPainter, rgba: Array, corner: Array, step: Array, is_smooth: bool
    ) -> None:
        rgba = np.ascontiguousarray(rgba)
        image = QImage(
            rgba.data, rgba.shape[1], len(rgba), 4 * rgba.shape[1], QImage.Format.Format_RGBA8888
        )
        (down, right), (x, y) = step * self._scale, self.pixel_of(corner)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, is_smooth)
        painter.setTransform(QTransform(right, 0, 0, down, x, y))
        painter.drawImage(0, 0, image)
        painter.resetTransform()

    def draw_lines(self, painter: QPainter, ends: Array, colour: str, is_bold: bool) -> None:
        """`ends` are (count, 2, 2), and `colour` is #rrggbb or #rrggbbaa."""
        if len(ends):
            x, y = self.pixel_of(ends.reshape(-1, 2)).T
            pen = QPen(QColor(*bytes.fromhex(colour[1:])), 1)
            path = arrayToQPath(x, y, connect="pairs")
            # Two thin lines are drawn a hundred times as fast as one that is two pixels wide.
            for shift in range(1 + is_bold):
                painter.strokePath(path.translated(-shift, -shift), pen)

    def draw_sides(
        self, painter: QPainter, top: str, left: str, right: str, title: str = ""
    ) -> None:
        sides = {
            _ALIGN.AlignTop | _ALIGN.AlignHCenter: top,
            _ALIGN.AlignVCenter | _ALIGN.AlignLeft: left,
            _ALIGN.AlignVCenter | _ALIGN.AlignRight: right,
            _ALIGN.AlignTop | _ALIGN.AlignLeft: title,
        }
        for where, text in sides.items():
            if text:
                self.draw_text(painter, text, where, QColor("white"))

    def draw_text(
        self, painter: QPainter, text: str, where: Any, colour: QColor, raised: int = 0
    ) -> None:
        """At an edge or corner, on a dark ground."""
        box = painter.boundingRect(QRectF(self.rect().adjusted(4, 2, -4, -2 - raised)), where, text)
        painter.fillRect(box.adjusted(-3, 0, 3, 0), QColor(0, 0, 0, 160))
        painter.setPen(colour)
        painter.drawText(box, where, text)

    # The mouse

    def mousePressEvent(self, event: Any) -> None:
        if self.is_held:
            return
        self.is_held, keys = True, event.modifiers()
        if event.button() == Qt.MouseButton.MiddleButton:
            self._panned_from = self._place_of(event)
        else:
            is_inside = (
                event.button() == Qt.MouseButton.LeftButton and not keys & _KEYS.ControlModifier
            )
            self.on_press(self._place_of(event), is_inside, not keys & _KEYS.ShiftModifier)

    def mouseMoveEvent(self, event: Any) -> None:
        if self._panned_from is not None:
            self._centre = self._centre + self._panned_from - self._place_of(event)
            self.update()
        elif self.is_held:
            self.on_drag(self._place_of(event))

    def mouseReleaseEvent(self, event: Any) -> None:
        if self.is_held and self._panned_from is None:
            self.on_release(self._place_of(event))
        self.is_held, self._panned_from = False, None

    def wheelEvent(self, event: Any) -> None:
        turned = event.angleDelta().y() / _WHEEL_STEP
        if event.modifiers() & _KEYS.ControlModifier:
            steps = int(self._wheel + turned)  # A touchpad sends parts of a step.
            self._wheel += turned - steps
            self.on_scroll(-steps)
        else:
            under = self._place_of(event)
            self._size_mm = self._size_mm / 1.1**turned
            self._centre = self._centre + under - self._place_of(event)
            self.update()
