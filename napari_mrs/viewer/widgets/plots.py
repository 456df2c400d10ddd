"""Drawing a `Plot` with pyqtgraph, in the viewer's theme."""

from collections.abc import Sequence
from html import escape
from itertools import chain, cycle
from typing import Any

import numpy as np
import pyqtgraph as pg
from napari.utils.theme import get_theme
from qtpy.QtGui import QColor

from napari_mrs.data import Plot, Series, class_colours
from napari_mrs.viewer.display import Display

OTHER_COLOURS = ("#e69f00", "#56b4e9", "#cc79a7", "#009e73", "#d55e00", "#999999")


class PlotView(pg.PlotWidget):
    """Shows one plot at a time. Items added to it by others stay when the plot changes."""

    def __init__(self, display: Display) -> None:
        super().__init__(enableMenu=False)
        self._viewer, self._session = display.viewer, display.session
        self.shown: Plot | None = None
        self._classes: Sequence[str] = ()
        self._items: list[list[Any]] = []  # by series
        self._layout_key: object = None
        self._legend = self.addLegend(offset=(-4, 4), verSpacing=-6)
        self.hideButtons()
        for side in ("left", "bottom"):
            self.getAxis(side).enableAutoSIPrefix(False)
        display.viewer.events.theme.connect(self._follow_theme)
        self._follow_theme()

    def draw(self, plot: Plot | None, classes: Sequence[str] = ()) -> None:
        """A series named after one of `classes` takes its colour. None clears the view."""
        before, self.shown, self._classes = self.shown, plot, classes
        plot = plot or Plot("", ())
        if before is None or before.title != plot.title:
            self.setTitle(escape(plot.title) or None, color=self.ink, size="9pt")
        kinds = [(series.kind, series.label) for series in plot.series]
        key = kinds, plot.x_label, plot.y_label, tuple(classes), self._session.colour_blind
        # Giving lines new numbers is quick enough to follow the cursor; making them is not.
        if before and key == self._layout_key:
            pairs = zip(plot.series, before.series, self._items, strict=True)
            changed = [(series, items) for series, old, items in pairs if series is not old]
            if all(series.kind in ("line", "points") for series, _ in changed):
                for series, (item,) in changed:
                    item.setData(*_numbers(series), connect="finite")
                return
        self._layout_key = key
        self._draw_anew(plot)

    def _draw_anew(self, plot: Plot) -> None:
        for item in chain(*self._items):
            self.removeItem(item)
        named = [series for series in plot.series if series.kind in ("bars", "boxes")]
        names = list(dict.fromkeys(str(name) for series in named for name in series.x))
        self._items, colours = [], self._colours(plot)
        for series in plot.series:
            colour = colours[series.label]
            if series in named:
                width = 0.8 / len(named)
                at = np.array([names.index(str(name)) for name in series.x], dtype=float)
                at += (named.index(series) + 0.5) * width - 0.4
                items = _columns(series, at, width, colour)
            else:
                items = [_curve(series, colour)]
            for item in items:
                self.addItem(item)
            self._items.append(items)
        ticks = [name.replace(" = ", "\n") for name in names]  # "adc = 756" takes two lines
        self.getAxis("bottom").setTicks([list(enumerate(ticks))] if ticks else None)
        self.getAxis("bottom").setHeight(40 if any("\n" in tick for tick in ticks) else None)
        self.invertX(plot.x_label == "ppm")
        self._label(plot)

    def _label(self, plot: Plot) -> None:
        self._legend.clear()
        for label, colour in self._colours(plot).items():
            if label:
                self._legend.addItem(pg.PlotDataItem(pen=pg.mkPen(colour, width=3)), escape(label))
        for side, label in (("bottom", plot.x_label), ("left", plot.y_label)):
            self.setLabel(side, escape(label), **{"font-size": "8pt", "color": self.ink.name()})
            self.showLabel(side, bool(label))

    def _colours(self, plot: Plot) -> dict[str, QColor]:
        of_class = class_colours(self._classes, self._session.colour_blind) if self._classes else ()
        # Pure blue is lost on the dark theme, and pure green on the light.
        dark = self.ink.lightness() > 127
        known = {
            name: QColor.fromRgbF(*(0.75 * colour + 0.25 * dark).tolist())
            for name, colour in zip(self._classes, of_class, strict=True)
        }
        others = cycle([self.ink, *map(QColor, OTHER_COLOURS)])
        labels = dict.fromkeys(series.label for series in plot.series)
        return {label: known[label] if label in known else next(others) for label in labels}

    def _follow_theme(self) -> None:
        theme = get_theme(self._viewer.theme)
        self.ink = QColor(theme.text.as_hex())
        self.setBackground(theme.background.as_hex())
        self._legend.setLabelTextColor(self.ink)
        for side in ("left", "bottom"):
            self.getAxis(side).setPen(self.ink)
            self.getAxis(side).setTextPen(self.ink)
        plot, self.shown, self._layout_key = self.shown, None, None
        self.draw(plot, self._classes)


def _numbers(series: Series) -> tuple[Any, Any]:
    return np.asarray(series.x, dtype=float), np.asarray(series.y, dtype=float)


def _faint(colour: QColor) -> QColor:
    return QColor(colour.red(), colour.green(), colour.blue(), 70)


def _curve(series: Series, colour: QColor) -> Any:
    x, y = _numbers(series)
    if series.kind == "band":
        return pg.FillBetweenItem(*(pg.PlotCurveItem(x, edge) for edge in y), _faint(colour))
    if series.kind == "points":
        symbols = {"symbol": "o", "symbolSize": 5, "symbolPen": None, "symbolBrush": colour}
        return pg.PlotDataItem(x, y, pen=None, **symbols)
    return pg.PlotDataItem(x, y, pen=pg.mkPen(colour), connect="finite")


def _columns(series: Series, at: Any, width: float, colour: QColor) -> list[Any]:
    if series.kind == "bars":
        return [pg.BarGraphItem(x=at, height=np.asarray(series.y), width=width, brush=colour)]
    centiles = [np.percentile(y if len(y) else [0], [0, 25, 50, 75, 100]) for y in series.y]
    least, lower, median, upper, most = np.transpose(centiles)
    style = {"x": at, "width": 0.8 * width, "pen": colour, "brush": _faint(colour)}
    return [
        pg.ErrorBarItem(x=at, y=median, top=most - median, bottom=median - least, pen=colour),
        pg.BarGraphItem(y0=lower, y1=median, **style),
        pg.BarGraphItem(y0=median, y1=upper, **style),
    ]
