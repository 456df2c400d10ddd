"""The Spectrum dock: its parts, and keeping each up to date with the session."""

from functools import partial
from typing import Any, get_args

import napari.viewer
import numpy as np
from napari.utils.notifications import show_info
from qtpy.QtCore import Qt
from qtpy.QtGui import QPainter
from qtpy.QtWidgets import QGridLayout, QSizePolicy, QTabWidget, QWidget
from superqt.utils import signals_blocked

from napari_mrs.data import Grid
from napari_mrs.errors import InputError
from napari_mrs.inspection import Part, Stage
from napari_mrs.pipeline import open_dimensions
from napari_mrs.report import save_plot
from napari_mrs.viewer import spectrum_actions
from napari_mrs.viewer.display import GridDrawing
from napari_mrs.viewer.widgets import (
    OTHER_COLOURS,
    Dock,
    Progress,
    button,
    combo,
    file_and_kind_to_save,
    file_to_save,
    row,
    stack,
    tick_box,
)

from .spectrum_plot import PlotOptions, VoxelPlot
from .spectrum_scan import ScanTab
from .spectrum_tabs import CorrectTab, MapTab
from .spectrum_voxel import PIN_KEY, PreparedSpectra, Voxel, VoxelPicker

_VIEWS = {
    "fit": "Fit",
    "spectrum": "Spectrum",
    "why": "Why this class",
    "scatter": "Among the training voxels",
    "curve": "DCE or diffusion curve",
}
_PLOT_FILES = "SVG picture (*.svg);;PNG picture (*.png);;Numbers (*.csv)"
_ALL_VOXELS, _THIS_VOXEL = "Every voxel (*.csv)", "This voxel (*.csv)"
_STAGES, _PARTS = get_args(Stage), get_args(Part)
_PANEL_WIDTH = 250
_WIDE_ENOUGH = 900  # for the table to stand beside the plot, and not among the tabs


class SpectrumDock(Dock):
    """The voxel under the cursor: its spectrum or curve, its quality, and why it got its class."""

    repaints_often = True

    def __init__(self, viewer: "napari.viewer.Viewer") -> None:
        super().__init__(viewer)
        self.spectra, self.picker = PreparedSpectra(self), VoxelPicker(self)
        self.plot = VoxelPlot(self, self.spectra, self.picker)
        self.map_tab = MapTab(self, self.spectra)
        self.correct_tab = CorrectTab(self, self.spectra, self.picker)
        self.scan_tab = ScanTab(self, self.spectra)
        self._exporter = self.new_worker()
        self._seen: dict[str, Any] = {}

        self.views, self.stages, self.parts = combo(), combo(), combo()
        for view, name in _VIEWS.items():
            self.views.addItem(name, view)
        self.stages.addItems(_STAGES)
        self.parts.addItems(_PARTS)
        self.means = tick_box("class means", "The mean ± SD spectrum of each painted class")
        self.outline = tick_box("grid", "Draw the grid, and the excited box in cyan")
        self.small = tick_box("small spectra", "Draw each spectrum in its voxel, once you zoom in")
        for tick in (self.means, self.outline, self.small):
            tick.setChecked(True)
        self.unpin = button(
            "Unpin", self.picker.unpin, f"Click a voxel to pin it, or press {PIN_KEY} over it"
        )
        self.export = button(
            "Export plot…", self._export, "As an SVG or PNG picture, or as numbers in CSV"
        )
        self.export_table = button("Export table…", self._export_table, "As CSV")
        self.map_metabolite = button(
            "Map", self._map_metabolite, "Map the selected metabolite over creatine"
        )
        self._beside, self._has_table = QWidget(), False
        self.tabs = QTabWidget()
        self._lay_out()

        self.views.currentIndexChanged.connect(self._on_options)
        for box in (self.stages, self.parts):
            box.currentIndexChanged.connect(self._on_spectrum_options)
        self.means.toggled.connect(self._on_options)
        self.means.setEnabled(False)
        for tick in (self.outline, self.small):
            tick.toggled.connect(self._on_drawing)
        self.tabs.currentChanged.connect(self._on_tab)
        self.picker.moved.connect(self._on_voxel)
        self.picker.pinned.connect(self._on_voxel)
        self.picker.pinned.connect(self._draw_grid)
        self.plot.view.dragged.connect(self.map_tab.drag)
        self.map_tab.changed.connect(self._on_map)
        self.spectra.changed.connect(self._refresh)
        self.listen(self.session.method_chosen, self.spectra.follow)
        self.listen(self.session.changed, self._on_session)
        self.listen(self.session.painted, self._on_painted)
        self.removed.connect(lambda: self.display.grid_overlay.draw(GridDrawing()))
        self._on_session()

    def paintEvent(self, event: Any) -> None:
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)  # Each new theme takes this off.
        QPainter(self).fillRect(event.rect(), self.plot.view.backgroundBrush())

    def _lay_out(self) -> None:
        show = QWidget()
        rows = row(self.stages, self.parts), row(self.means, self.unpin)
        stack(show, self.views, *rows, row(self.outline, self.small)).addStretch(1)
        pages = {"Show": show, "Map": self.map_tab, "Correct": self.correct_tab}
        for name, page in (pages | {"Scan": self.scan_tab}).items():
            page.setContentsMargins(2, 4, 2, 0)
            self.tabs.addTab(page, name)
        self.tabs.setFixedWidth(_PANEL_WIDTH)
        self.tabs.setStyleSheet("QTabBar::tab { padding: 3px 4px }")
        progress = Progress(self.spectra.worker)
        progress.cancel.hide()  # If it were cancelled, the maps would not show the corrections.
        progress.setFixedSize(_PANEL_WIDTH, self.plot.heading.sizeHint().height())
        layout = self._layout = QGridLayout(self)
        layout.setContentsMargins(6, 0, 6, 2)
        layout.setSpacing(3)
        layout.addWidget(self.plot.heading, 0, 0, 1, 3)
        table_buttons = row(self.map_metabolite, self.export_table)
        stack(self._beside, self.plot.table, table_buttons).setStretch(0, 1)
        self._beside.setMaximumWidth(_PANEL_WIDTH)
        self._beside.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self._beside.hide()
        figure = QWidget()
        stack(figure, self.plot.view, self.plot.view.key).setStretch(0, 1)
        layout.addWidget(figure, 1, 0, 2, 1)
        layout.addWidget(self.tabs, 1, 2)
        layout.addWidget(row(self.export, self.copy_python), 2, 2)
        layout.addWidget(progress, 0, 2)
        layout.setColumnStretch(0, 1)
        layout.setRowStretch(1, 1)

    def resizeEvent(self, event: Any) -> None:
        self._place_table()

    def _place_table(self) -> None:
        is_beside = self._has_table and self.width() >= _WIDE_ENOUGH
        if not self._is_new("table", self._has_table, is_beside):
            return
        self.tabs.removeTab(self.tabs.indexOf(self._beside))
        self._layout.setColumnStretch(1, int(is_beside))
        if self._has_table and not is_beside:
            is_first = self.tabs.currentIndex() == 0
            self.tabs.insertTab(0, self._beside, "Table")
            self.tabs.setCurrentIndex(0 if is_first else self.tabs.currentIndex())
        else:
            self._layout.addWidget(self._beside, 1, 1, 2, 1)
            self._beside.setVisible(is_beside)

    def _is_new(self, what: str, *now: object) -> bool:
        """Whether these values differ from those that were last given under this name."""
        before, self._seen[what] = self._seen.get(what), now
        return before != now

    def _on_session(self) -> None:
        self.spectra.follow()
        self._refresh()

    def _on_tab(self) -> None:
        """Corrections are seen in the prepared spectrum, and ranges dragged in it or in the fit."""
        tab = self.tabs.currentWidget()
        needs_spectrum = tab is self.correct_tab or (
            tab is self.map_tab and not self.plot.options.fit
        )
        if needs_spectrum and self.session.case.spectra:
            self.views.setCurrentIndex(self.views.findData("spectrum"))
            self.stages.setCurrentText("prepared")

    def _on_options(self) -> None:
        stage, part = _STAGES[self.stages.currentIndex()], _PARTS[self.parts.currentIndex()]
        view, is_fit = self.views.currentData(), self.views.currentData() == "fit"
        options = PlotOptions(view, stage, part, self.means.isChecked(), fit=False)
        self.plot.options = PlotOptions() if is_fit else options
        for control in (self.stages, self.parts):
            control.setEnabled(self.plot.options.view == "spectrum")
        self.means.setEnabled(view == "spectrum")
        if is_fit:
            for box in (self.stages, self.parts):
                with signals_blocked(box):
                    box.setCurrentIndex(0)
        self._refresh()

    def _on_spectrum_options(self) -> None:
        self.views.setCurrentIndex(self.views.findData("spectrum"))
        self._on_options()

    def _refresh(self) -> None:
        """Update only the parts whose inputs have changed."""
        case, inspection = self.session.case, self.spectra.inspection
        state = self.session.corrected if case.spectra else None
        opened, series = state and state.opened, case.series
        if self._is_new("kind", bool(opened), bool(series), bool(case.scans)):
            view = "fit" if opened or not case.scans else "curve" if series else "why"
            self.views.setCurrentIndex(self.views.findData(view))
            for tick in (self.outline, self.small):
                tick.setEnabled(bool(opened))
            if not opened:
                self.tabs.setCurrentIndex(0)
            for tab in map(self.tabs.indexOf, (self.map_tab, self.correct_tab, self.scan_tab)):
                self.tabs.setTabEnabled(tab, bool(opened))
                self.tabs.setTabToolTip(tab, "" if opened else "Open spectra first")
        if self._is_new("scan", opened) and state:
            if self.plot.options.view != "spectrum":  # It has no result yet.
                self.views.setCurrentIndex(self.views.findData("fit"))
            if open_dimensions(state.shown):
                self.tabs.setCurrentWidget(self.scan_tab)
        if self._is_new("choices", state, inspection):
            self.scan_tab.refresh()

        options, grid = self.plot.options, self._grid()
        is_other_grid = not (grid and self.picker.grid and grid.matches(self.picker.grid))
        # The result goes for a moment whenever it is made anew, and the pins must outlast that.
        if self._is_new("case", opened or case) or (grid and is_other_grid):
            of_spectra = bool(opened and grid and grid.matches(opened.grid))
            self.picker.start(grid, self._middle() if of_spectra else None)
        self.picker.compares = options.view == "spectrum" and not self.plot.shows_fits
        # The table keeps its room while the spectra are prepared, so that the plot does not jump.
        is_pending = bool(opened and options.fit and self.spectra.worker.busy)
        is_unprepared = not (inspection and (inspection.prepared or inspection.refusal))
        self._has_table = self.plot.shows_fits or (is_pending and is_unprepared)
        self._place_table()
        for of_grids in (self.map_metabolite, self.means, self.unpin, self.small):
            of_grids.setVisible(not case.is_single_voxel)

        self.map_tab.follow()
        strokes = case.latest("strokes")
        prepared = inspection and inspection.prepared
        are_other_means = self._is_new("means of", opened, options, strokes and strokes.id)
        if self._is_new("means", prepared) or are_other_means:
            self.plot.average(keep_old=not are_other_means and bool(prepared))
        maps = case.items("channel", "map") if options.view == "curve" else ()
        if (
            self._is_new("plot", inspection, options, case.result, case.scans, maps)
            or are_other_means
        ):
            self.plot.renew()
            self.correct_tab.refresh()
        if self._is_new("drawing", case.scans, prepared, case.spectra, self.picker.grid):
            self._draw_grid()

    def _grid(self) -> Grid | None:
        if self.plot.options.view == "spectrum":
            return self.session.case.spectra.grid if self.session.case.spectra else None
        try:
            return spectrum_actions.plotter(self.session, self.plot.options.view)[0]
        except InputError:
            return None

    def _middle(self) -> Voxel | None:
        """The voxel with signal that is nearest to the middle of all such."""
        item = self.session.case.items("spectra")[-1]
        filled = np.argwhere(item.array > 0)
        if not len(filled):
            return (0, 0, 0)
        return tuple(filled[np.abs(filled - filled.mean(axis=0)).sum(axis=1).argmin()].tolist())

    def _on_voxel(self) -> None:
        self.plot.draw()
        self.correct_tab.refresh()

    def _on_painted(self) -> None:
        self.plot.average(keep_old=True)

    def _on_map(self) -> None:
        self.plot.map, self.plot.ranges = self.map_tab.volume, self.map_tab.ranges
        self.plot.draw()

    def _on_drawing(self) -> None:
        self._draw_grid()
        small, outline = self.small.isChecked(), self.outline.isChecked()
        if small and self.sender() is self.small:
            self.display.grid_overlay.zoom_to_spectra()
        line = f"mrs.viewer.draw_grid(viewer, {'spectra' if small else None}, outline={outline})"
        self.session.record(*[self.spectra.code()] * small, line)

    def _draw_grid(self) -> None:
        scan, inspection = self.session.case.spectra, self.spectra.inspection
        if scan and inspection and (box := inspection.found_box):
            scan = scan.with_excited(box)
        drawing = GridDrawing(
            self.session.case.scans,
            scan if self.outline.isChecked() else None,
            inspection.prepared if inspection and self.small.isChecked() else None,
            self.picker.grid,
            tuple(zip(self.picker.pins, OTHER_COLOURS, strict=False)),
        )
        self.display.grid_overlay.draw(drawing)

    def _export(self) -> None:
        make, code = self.plot.exported()
        if path := file_to_save(self, "Export the plot", self.plot.options.view, _PLOT_FILES):
            self._exporter.run(lambda: save_plot(make(), path, overwrite=True), _say_saved)
            self.session.record(*code, f"mrs.save_plot(plot, {str(path)!r})")

    def _map_metabolite(self) -> None:
        if not (key := self.plot.table.key):
            raise InputError("choose a row of the table first")
        self.tabs.setCurrentWidget(self.map_tab)
        self.map_tab.choose(key if key == "tcr" else f"{key}/tcr")

    def _export_table(self) -> None:
        inspection, voxel = self.spectra.inspection, self.picker.voxel
        if not (inspection and voxel and self.plot.shows_fits):
            raise InputError("there is no fit to export")
        kinds = [_THIS_VOXEL] if self.session.case.is_single_voxel else [_ALL_VOXELS, _THIS_VOXEL]
        path, kind = file_and_kind_to_save(
            self, "Export the table", "metabolites.csv", ";;".join(kinds)
        )
        if path:
            voxel = voxel if kind == _THIS_VOXEL else None
            self._exporter.run(
                partial(inspection.save_table, path, voxel, overwrite=True), _say_saved
            )
            self.session.record(self.spectra.code(), f"spectra.save_table({str(path)!r}, {voxel})")


def _say_saved(path: object) -> None:
    show_info(f"Saved as {path}")
