"""The dock's plot: named peaks, zooming, and ppm ranges that are dragged."""

from collections.abc import Sequence
from dataclasses import replace
from html import escape
from typing import Any

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QColor, QFont
from qtpy.QtWidgets import QLabel, QSizePolicy

from napari_mrs.data import Plot
from napari_mrs.spectra import PEAKS
from napari_mrs.viewer.state.workspace import Workspace
from napari_mrs.viewer.widgets.plots import PlotView

Range = tuple[float, float]
_PEAK_NAMES = {"ins": "Ins", "cho": "Cho  ", "cr": "  Cr", "glx": "Glx", "naa": "NAA"}
_PEAK_NAMES |= {"lip": "Lip/Lac", "lip0.9": "Lip"}
_NAMED_WITHIN_PPM = 7  # Any wider, and the names would run together.
_SHADES = (
    QColor(86, 180, 233, 70),
    QColor(150, 150, 150, 70),
)  # a map's range, and its denominator's
_DRAG_PIXELS = 3


class SpectrumView(PlotView):
    """The wheel zooms along ppm, and a double click shows it all."""

    dragged = Signal(int, float, float)  # 0 for the map's range or 1 for its denominator's

    def __init__(self, space: Workspace) -> None:
        # In so low a plot, a legend would cover the peaks. This goes below it, with the labels.
        self.key = QLabel(wordWrap=True, alignment=Qt.AlignmentFlag.AlignHCenter)
        self.key.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.key.setTextFormat(Qt.TextFormat.RichText)
        super().__init__(space)
        space.viewer.events.theme.connect(self._name_peaks, position="last")
        self.can_drag = self.names_peaks = False
        self._subject: object = None
        self._press: tuple[int, float, float, Range | None] | None = None
        self._shades = [pg.LinearRegionItem(brush=c, pen=c, movable=False) for c in _SHADES]
        for shade in self._shades:
            self.addItem(shade, ignoreBounds=True)
            shade.hide()
        small = QFont(self.font())
        small.setPointSize(8)
        self.getAxis("top").setStyle(tickFont=small, tickLength=4)
        self.getAxis("top").setTicks([[(PEAKS[peak], name) for peak, name in _PEAK_NAMES.items()]])
        self.getAxis("left").setWidth(40)  # or the plot would shake as the numbers change
        self.getPlotItem().layout.setContentsMargins(1, 7, 1, 1)  # room for the topmost number
        self.setMinimumSize(260, 120)
        self.setMouseEnabled(x=True, y=False)
        self.getViewBox().setAutoVisible(y=True)
        self.getViewBox().sigXRangeChanged.connect(self._name_peaks)

    def show_plot(
        self, plot: Plot | None, classes: Sequence[str], subject: object, ppm: Range | None = None
    ) -> None:
        """The zoom stays while `subject` does, and otherwise starts at `ppm` or the whole."""
        self.draw(plot and replace(plot, title=""), classes)
        if plot and subject != self._subject:
            self._subject = subject
            self.enableAutoRange()
            if plot.x_label == "ppm" and ppm is None:
                every = np.concatenate([series.x for series in plot.series])
                ppm = np.nanmin(every), np.nanmax(every)
            if ppm:
                self.setXRange(*ppm, padding=0.01)
        self._name_peaks()
        # Left to the painting, the new range would have the whole window drawn a second time.
        self.getViewBox().prepareForPaint()

    def shade(self, ranges: Sequence[Range]) -> None:
        for at, shade in enumerate(self._shades):
            shade.setVisible(at < len(ranges))
            if at < len(ranges):
                shade.setRegion(ranges[at])

    def _label(self, plot: Plot) -> None:
        for item in self._items[0] if self._items else ():
            item.setZValue(1)  # The voxel itself comes first, and must not be covered.
        self.showAxis("left", bool(plot.y_label))
        self.showAxis("bottom", bool(plot.series))
        axes = [f"↑ {plot.y_label}"] * bool(plot.y_label)
        axes += [f"→ {plot.x_label}" if axes else plot.x_label] * bool(plot.x_label)
        names = [
            f'<span style="color: {colour.name()}">●</span>&nbsp;{_unbroken(label)}'
            for label, colour in self._colours(plot).items()
            if label
        ]
        text = "&nbsp; ".join([*map(_unbroken, axes), *names])
        self.key.setText(f'<span style="font-size: 8pt">{text}</span>')

    def _name_peaks(self) -> None:
        axis = self.getAxis("top")
        is_ppm = self.shown is not None and self.shown.x_label == "ppm"
        named = is_ppm and self.names_peaks and np.ptp(self.viewRange()[0]) < _NAMED_WITHIN_PPM
        if axis.isVisible() != named:
            self.showAxis("top", bool(named))
        if axis.textPen().color() != self.ink:
            axis.setTextPen(self.ink)
            axis.setPen(None)
            axis.setTickPen(self.ink)

    def _ppm_at(self, event: Any) -> float:
        return self.getViewBox().mapSceneToView(self.mapToScene(event.position().toPoint())).x()

    def mousePressEvent(self, event: Any) -> None:
        if event.button() != Qt.MouseButton.LeftButton or not self.can_drag:
            super().mousePressEvent(event)
            return
        ppm, held = self._ppm_at(event), None
        which = int(bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier))
        for at, shade in enumerate(self._shades):
            low, high = shade.getRegion()
            if shade.isVisible() and low <= ppm <= high and at >= which:
                which, held = at, (low, high)
        self._press = which, event.position().x(), ppm, held

    def mouseMoveEvent(self, event: Any) -> None:
        if self._press is None:
            super().mouseMoveEvent(event)
            return
        which, x, start, held = self._press
        if abs(event.position().x() - x) >= _DRAG_PIXELS:
            now = self._ppm_at(event)
            self.dragged.emit(which, *(np.add(held, now - start) if held else sorted((start, now))))

    def mouseReleaseEvent(self, event: Any) -> None:
        if self._press is None:
            super().mouseReleaseEvent(event)
        self._press = None

    def mouseDoubleClickEvent(self, event: Any) -> None:
        self.enableAutoRange()


def _unbroken(text: str) -> str:
    return escape(text).replace(" ", "&nbsp;")
