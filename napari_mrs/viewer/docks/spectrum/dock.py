"""The parts of the Spectrum dock, and what joins them."""

from typing import Any, get_args

import napari.viewer
import numpy as np
from napari.utils.notifications import show_info
from qtpy.QtCore import Qt
from qtpy.QtGui import QGuiApplication, QPainter
from qtpy.QtWidgets import QCheckBox, QFileDialog, QGridLayout, QTabWidget, QWidget

from napari_mrs.data import Grid
from napari_mrs.errors import InputError
from napari_mrs.inspection import Part, Stage
from napari_mrs.pipeline import open_dimensions
from napari_mrs.report import save_plot
from napari_mrs.viewer.actions.spectra import latest_series, plotter, zoom_to_spectra
from napari_mrs.viewer.grid_overlay.drawing import Drawing
from napari_mrs.viewer.grid_overlay.visual import put_drawing
from napari_mrs.viewer.state.workspace import workspace
from napari_mrs.viewer.widgets.controls import Dock, button, combo, copy_python_button, row, stack
from napari_mrs.viewer.widgets.plots import OTHER_COLOURS
from napari_mrs.viewer.widgets.work import Progress, Runner

from .correcting import Acquisition, Correcting
from .mapping import Mapping
from .plotting import Plotting, Wanted
from .pointer import PIN_KEY, Pointer, Voxel
from .source import Source

_VIEWS = {
    "spectrum": "Spectrum",
    "why": "Why this class",
    "scatter": "Among the training voxels",
    "curve": "DCE or diffusion curve",
}
_KINDS = {"SVG picture (*.svg)": ".svg", "PNG picture (*.png)": ".png", "Numbers (*.csv)": ".csv"}
_STAGES, _PARTS = get_args(Stage), get_args(Part)
_PANEL_WIDTH = 250


class SpectrumDock(Dock):
    """The voxel under the cursor: its spectrum or curve, its quality, and why it got its class."""

    def __init__(self, viewer: "napari.viewer.Viewer") -> None:
        super().__init__()
        space = self.space = workspace(viewer)
        self.source, self.pointer = Source(space, self), Pointer(space, self)
        self.plotting = Plotting(self.source, self.pointer)
        self.mapping = Mapping(self.source)
        self.correcting = Correcting(self.source, self.pointer)
        self.acquisition = Acquisition(self.source)
        self._exporter = Runner(self, space)
        self._seen: dict[str, Any] = {}

        self.views, self.stages, self.parts = combo(), combo(), combo()
        for view, name in _VIEWS.items():
            self.views.addItem(name, view)
        self.stages.addItems(_STAGES)
        self.parts.addItems(_PARTS)
        self.means = _tick("class means", "The mean ± SD of each class that is painted")
        self.outline = _tick("grid", "Draw the grid, and the excited box in cyan")
        self.small = _tick("small spectra", "In their voxels, once you zoom in; orange if left out")
        self.unpin = button(
            "Unpin", self.pointer.unpin, f"Click a voxel to pin it, or press {PIN_KEY} over it"
        )
        self.export = button("Export…", self._export, "The plot as SVG or PNG, or its numbers")
        self.copy_python = copy_python_button(space)
        self.tabs = QTabWidget()
        self._lay_out()

        for box in (self.views, self.stages, self.parts):
            box.currentIndexChanged.connect(self._on_wanted)
        self.means.toggled.connect(self._on_wanted)
        for tick in (self.outline, self.small):
            tick.toggled.connect(self._on_drawing)
        self.tabs.currentChanged.connect(self._on_tab)
        self.pointer.moved.connect(self._on_voxel)
        self.pointer.pinned.connect(self._on_voxel)
        self.pointer.pinned.connect(self._draw_grid)
        self.plotting.view.dragged.connect(self.mapping.drag)
        self.mapping.changed.connect(self._on_map)
        self.source.changed.connect(self._refresh)
        self.listen(space.method_chosen, self.source.follow)
        self.listen(space.changed, self._on_layers)
        self.listen(space.painted, self._on_painted)
        self.closed.connect(self.pointer.release)
        self.closed.connect(lambda: put_drawing(space.viewer, Drawing(())))
        self._on_layers()

    def showEvent(self, event: Any) -> None:
        """Take a window of X's own, or each new line would be composed with the OpenGL canvas.

        Without a graphics card that takes three times as long as all the rest.
        """
        if QGuiApplication.platformName() == "xcb":
            self.setAttribute(Qt.WidgetAttribute.WA_DontCreateNativeAncestors)
            self.setAttribute(Qt.WidgetAttribute.WA_NativeWindow)

    def paintEvent(self, event: Any) -> None:
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)  # Each new theme takes this off.
        QPainter(self).fillRect(event.rect(), self.plotting.view.backgroundBrush())

    def _lay_out(self) -> None:
        show = QWidget()
        rows = row(self.stages, self.parts), row(self.means, self.unpin)
        stack(show, self.views, *rows, row(self.outline, self.small)).addStretch(1)
        pages = {"Show": show, "Map": self.mapping, "Correct": self.correcting}
        for name, page in (pages | {"Scan": self.acquisition}).items():
            page.setContentsMargins(2, 4, 2, 0)
            self.tabs.addTab(page, name)
        self.tabs.setFixedWidth(_PANEL_WIDTH)
        progress = Progress(self.source.runner)
        progress.cancel.hide()  # Half prepared, the maps would not show the corrections.
        progress.setFixedSize(_PANEL_WIDTH, self.plotting.heading.sizeHint().height())
        layout = QGridLayout(self)
        layout.setContentsMargins(6, 0, 6, 2)
        layout.setSpacing(3)
        layout.addWidget(self.plotting.heading, 0, 0, 1, 2)
        figure = QWidget()
        stack(figure, self.plotting.view, self.plotting.view.key).setStretch(0, 1)
        layout.addWidget(figure, 1, 0, 2, 1)
        layout.addWidget(self.tabs, 1, 1)
        layout.addWidget(row(self.export, self.copy_python), 2, 1)
        layout.addWidget(progress, 0, 1)
        layout.setColumnStretch(0, 1)
        layout.setRowStretch(1, 1)

    def _is_new(self, what: str, *now: object) -> bool:
        before, self._seen[what] = self._seen.get(what), now
        return before != now

    def _on_layers(self) -> None:
        self.source.follow()
        self._refresh()

    def _on_tab(self) -> None:
        """Ranges are dragged, and corrections seen, in the prepared spectrum."""
        if self.tabs.currentWidget() in (self.mapping, self.correcting) and self.space.spectra:
            self.views.setCurrentIndex(self.views.findData("spectrum"))
            self.stages.setCurrentText("prepared")

    def _on_wanted(self) -> None:
        stage, part = _STAGES[self.stages.currentIndex()], _PARTS[self.parts.currentIndex()]
        self.plotting.wanted = Wanted(self.views.currentData(), stage, part, self.means.isChecked())
        for control in (self.stages, self.parts, self.means):
            control.setEnabled(self.plotting.wanted.view == "spectrum")
        self._refresh()

    def _refresh(self) -> None:
        """Bring each part up to date with what it rests on, and leave the others alone."""
        space, inspection = self.space, self.source.inspection
        state = space.corrector.current if space.spectra else None
        opened, series = state and state.opened, latest_series(space)
        if self._is_new("kind", bool(opened), bool(series), bool(space.scans)):
            view = "spectrum" if opened or not space.scans else "curve" if series else "why"
            self.views.setCurrentIndex(self.views.findData(view))
            for tick in (self.outline, self.small):
                tick.setEnabled(bool(opened))
            if not opened:
                self.tabs.setCurrentIndex(0)
            for tab in range(1, self.tabs.count()):
                self.tabs.setTabEnabled(tab, bool(opened))
                self.tabs.setTabToolTip(tab, "" if opened else "Open spectra first")
        if self._is_new("scan", opened) and state:
            self.views.setCurrentIndex(self.views.findData("spectrum"))  # It has no result yet.
            if open_dimensions(state.shown):
                self.tabs.setCurrentWidget(self.acquisition)
        if self._is_new("choices", state):
            self.acquisition.refresh()

        wanted, grid = self.plotting.wanted, self._grid()
        is_elsewhere = not (grid and self.pointer.grid and grid.matches(self.pointer.grid))
        case = opened or space.visit or next(iter(space.scans), None)
        # The result goes for a moment whenever it is made anew, and the pins must outlast that.
        if self._is_new("case", case) or (grid and is_elsewhere):
            of_spectra = bool(opened and grid and grid.matches(opened.grid))
            self.pointer.start(grid, self._middle() if of_spectra else None, of_spectra)

        self.mapping.follow()
        strokes = space.layers("paint").get(space.latest("paint"))
        prepared = inspection and inspection.prepared
        is_other = self._is_new("means of", opened, wanted, strokes and strokes.serial)
        if self._is_new("means", prepared) or is_other:
            self.plotting.average(keep_old=not is_other and bool(prepared))
        maps = tuple(space.layers("channel", "map").values()) if wanted.view == "curve" else ()
        if self._is_new("plot", inspection, wanted, space.result, space.scans, maps) or is_other:
            self.plotting.renew()
            self.correcting.refresh()
        if self._is_new("drawing", space.scans, prepared, space.spectra, self.pointer.grid):
            self._draw_grid()

    def _grid(self) -> Grid | None:
        if self.plotting.wanted.view == "spectrum":
            return self.space.spectra.grid if self.space.spectra else None
        try:
            return plotter(self.space, self.plotting.wanted.view)[0]
        except InputError:
            return None

    def _middle(self) -> Voxel | None:
        """The voxel with signal that is nearest to the middle of all such."""
        content = self.space.layers("spectra")[self.space.latest("spectra")]
        filled = np.argwhere(content.array > 0)
        if not len(filled):
            return (0, 0, 0)
        return tuple(filled[np.abs(filled - filled.mean(axis=0)).sum(axis=1).argmin()].tolist())

    def _on_voxel(self) -> None:
        self.plotting.draw()
        self.correcting.refresh()

    def _on_painted(self) -> None:
        self.plotting.average(keep_old=True)

    def _on_map(self) -> None:
        self.plotting.map, self.plotting.ranges = self.mapping.volume, self.mapping.ranges
        self.plotting.draw()

    def _on_drawing(self) -> None:
        self._draw_grid()
        small, outline = self.small.isChecked(), self.outline.isChecked()
        if small and self.sender() is self.small:
            zoom_to_spectra(self.space)
        line = f"mrs.viewer.draw_grid(viewer, {'spectra' if small else None}, outline={outline})"
        self.space.record(*[self.source.code()] * small, line)

    def _draw_grid(self) -> None:
        scan, inspection = self.space.spectra, self.source.inspection
        drawing = Drawing(
            self.space.scans,
            scan if self.outline.isChecked() else None,
            inspection.prepared if inspection and self.small.isChecked() else None,
            self.pointer.grid,
            tuple(zip(self.pointer.pins, OTHER_COLOURS, strict=False)),
        )
        put_drawing(self.space.viewer, drawing)

    def _export(self) -> None:
        make, code = self.plotting.exported()
        dialog = QFileDialog.getSaveFileName
        name, kind = dialog(self, "Export the plot", self.plotting.wanted.view, ";;".join(_KINDS))
        if not name:
            return
        # The dialog has asked before replacing a file, but only under the name that it gave.
        is_whole = name.lower().endswith(tuple(_KINDS.values()))
        path = name if is_whole else name + _KINDS.get(kind, ".svg")
        self._exporter.run(
            lambda: save_plot(make(), path, overwrite=is_whole),
            lambda saved: show_info(f"Saved {saved}"),
        )
        self.space.record(*code, f"mrs.save_plot(plot, {path!r})")


def _tick(text: str, tip: str) -> QCheckBox:
    tick = QCheckBox(text)
    tick.setToolTip(tip)
    tick.setChecked(True)
    return tick
