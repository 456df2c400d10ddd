"""The Spectrum dock's plot and its heading, which follow the voxel that is pointed at."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from html import escape
from typing import Any

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QColor, QFont
from qtpy.QtWidgets import QLabel, QSizePolicy

from napari_mrs.data import WATER_PPM, Plot, Result, Series, Volume
from napari_mrs.errors import InputError
from napari_mrs.inspection import Inspection, Part, Stage, VoxelFit, class_words, voxel_name
from napari_mrs.pipeline import open_dimensions
from napari_mrs.spectra import PEAKS
from napari_mrs.viewer import spectrum_actions
from napari_mrs.viewer.display import Display
from napari_mrs.viewer.messages import report, worded
from napari_mrs.viewer.widgets import Dock, PlotView, changing_label

from .spectrum_table import FitTable
from .spectrum_voxel import PreparedSpectra, VoxelPicker

Range = tuple[float, float]
_PEAK_NAMES = {"ins": "Ins", "cho": "Cho  ", "cr": "  Cr", "glx": "Glx", "naa": "NAA"}
_PEAK_NAMES |= {"lip": "Lip/Lac", "lip0.9": "Lip"}
_NAMED_WITHIN_PPM = 7  # Any wider, and the names would run together.
# Of a map's range, and of its denominator's.
_SHADES = QColor(86, 180, 233, 70), QColor(150, 150, 150, 70)
_DRAG_PIXELS = 3
_FIT_COLOURS = {"fit": "#ff6b35", "baseline": "#56b4e9", "residual": "#999999"}
_FIT_COLOURS |= {"lipid from outside": "#cc79a7"}
_METABOLITE_COLOUR = "#00c08b"


@dataclass(frozen=True)
class PlotOptions:
    """What the user asked to see."""

    view: str = "spectrum"
    stage: Stage = "prepared"
    part: Part = "real"
    means: bool = True
    fit: bool = True  # in place of the spectrum, where there is one


class VoxelPlot:
    """Spectra are drawn at once. A method's explanation is made in the background."""

    def __init__(self, dock: Dock, spectra: PreparedSpectra, picker: VoxelPicker) -> None:
        self.session, self.spectra, self.picker = dock.session, spectra, picker
        self.view = SpectrumView(dock.display)
        self.table = FitTable()
        self.table.chosen.connect(self.draw)
        self.heading = changing_label("padding: 0")
        self.options = PlotOptions()
        self.map: Volume | None = None  # whose value the heading gives
        self.ranges: list[Range] = []
        self._worker, self._averager = dock.new_worker(), dock.new_worker()
        self._means: list[Series] = []
        self._classes: tuple[str, ...] = ()
        self._draw_again = False
        self._fit_of = lru_cache(1)(Inspection.fit)  # Each stroke redraws the same voxel thrice.

    def renew(self) -> None:
        """Draw with nothing kept from before: the case, the result or the view has changed."""
        self._worker.cancel()
        self._draw_again = False
        self.draw()

    def average(self, keep_old: bool = False) -> None:
        """Make the painted classes' means again."""
        inspection, options = self.spectra.inspection, self.options
        self._averager.cancel()
        strokes = self.session.case.strokes if inspection and options.means else None
        if not (keep_old and strokes):
            self._means = []
        if inspection and inspection.prepared and strokes and options.view == "spectrum":
            work = partial(inspection.class_means, strokes, self._stage(inspection), options.part)
            self._averager.run(work, partial(self._on_means, strokes.classes), _report_unexpected)

    def draw(self) -> None:
        is_spectrum, inspection = self.options.view == "spectrum", self.spectra.inspection
        self.view.can_drag = bool(is_spectrum and inspection and inspection.prepared)
        self.view.names_peaks = bool(inspection and _is_proton(inspection))
        self.view.shade(self.ranges if is_spectrum else [])
        try:
            fit = self._fit()
            left_out = inspection.left_out(self.picker.voxel or ()) if fit and inspection else None
            self.table.show_fit(fit, left_out.words if left_out else "")
            if fit:
                self._draw_fit(fit)
            elif is_spectrum:
                self._draw_spectra()
            else:
                self._draw_explanation()
        except InputError as error:
            self._show_problem(error)

    def exported(self) -> tuple[Callable[[], Plot], list[str]]:
        """A function that makes the plot that is shown, fully labelled, and the Python for it."""
        voxel, options, inspection = self.picker.voxel, self.options, self.spectra.inspection
        if self.view.shown is None or voxel is None:
            raise InputError("there is no plot to export")
        if options.view != "spectrum" or inspection is None:
            line = f"plot = mrs.viewer.voxel_plot(viewer, {voxel}, {options.view!r})"
            return partial(spectrum_actions.plotter(self.session, options.view)[1], voxel), [line]
        if fit := self._fit():
            keys = self._parts(fit)
            line = f"plot = spectra.fit({voxel}).plot({', '.join(map(repr, keys))})"
            return partial(fit.plot, *keys), [self.spectra.code(), line]
        voxels, stage = list(dict.fromkeys([voxel, *self.picker.pins])), self._stage(inspection)
        strokes = self.session.case.strokes if self._means else None
        labels = ", mrs.viewer.case_of(viewer).truth['truth']" * bool(strokes)
        line = f"plot = spectra.plot({voxels}, {stage!r}, {options.part!r}{labels})"
        work = partial(inspection.plot, voxels, stage, options.part, strokes)
        return work, [self.spectra.code(), line]

    def _stage(self, inspection: Inspection) -> Stage:
        is_unprepared = self.options.stage == "prepared" and not inspection.prepared
        return "raw" if is_unprepared else self.options.stage

    @property
    def shows_fits(self) -> bool:
        prepared = self.spectra.inspection and self.spectra.inspection.prepared
        return bool(self.options.fit and prepared and prepared.metabolites)

    def _fit(self) -> VoxelFit | None:
        inspection, voxel = self.spectra.inspection, self.picker.voxel
        if not (self.shows_fits and inspection and voxel and inspection.has_signal(voxel)):
            return None
        return self._fit_of(inspection, voxel)

    def _parts(self, fit: VoxelFit) -> list[str]:
        return [key for key in [self.table.key] if key in fit.parts]

    def _draw_fit(self, fit: VoxelFit) -> None:
        inspection = self.spectra.inspection
        assert inspection
        subject = self.session.corrected.opened, False, False
        ppm = _first_range(inspection, "prepared")
        self.view.show_plot(fit.plot(*self._parts(fit)), (), subject, ppm)
        self._write(self._describe_voxel())

    def _draw_spectra(self) -> None:
        inspection, voxel, pins = self.spectra.inspection, self.picker.voxel, self.picker.pins
        if inspection is None or voxel is None:
            raise InputError(
                "reading the spectra" if self.session.case.spectra else "open spectra first"
            )
        stage, part, notes = self._stage(inspection), self.options.part, []
        lines = list(inspection.plot([voxel], stage, part).series)
        if len(lines) == 1:
            # Unnamed, its line keeps one colour, and the legend need not be made again.
            lines = [Series([], []) if voxel in pins else replace(lines[0], label="")]
            lines += [*inspection.plot(pins, stage, part).series, *self._means]
        if dimensions := open_dimensions(inspection.scan):
            notes = [f"raw: choose the {' and '.join(dimensions)} under Scan to prepare it"]
        elif stage != self.options.stage:
            notes = ["raw: " + _why_raw(inspection)]
        subject = self.session.corrected.opened, stage == "water", not inspection.prepared
        plot = Plot("", lines, "ppm")
        self.view.show_plot(plot, self._classes, subject, _first_range(inspection, stage))
        self._write([*self._describe_voxel(), *notes])

    def _draw_explanation(self) -> None:
        plot = spectrum_actions.plotter(self.session, self.options.view)[1]
        if self.picker.voxel is None:
            raise InputError("point at a voxel, or click one to pin it")
        # If each move of the mouse restarted it, nothing would be drawn until the mouse rests.
        self._draw_again = self._worker.busy
        if not self._draw_again:
            notes = self._describe_voxel()
            self._worker.run(
                partial(plot, self.picker.voxel),
                partial(self._on_explanation, notes),
                partial(self._on_explanation, notes),
            )

    def _on_explanation(self, notes: list[str], plot: Plot | BaseException) -> None:
        if isinstance(plot, Plot):
            classes = self.session.result.classes if self.session.result else ()
            self.view.show_plot(
                plot, classes, (self.options.view, plot.x_label, self.session.case.scans)
            )
            self._write([*notes, *filter(None, [plot.title])])
        else:
            _report_unexpected(plot)
            self.view.show_plot(None, (), None)
            is_explained = any(text.startswith("left out") for text in notes)
            self._write(
                notes
                if is_explained
                else [*notes, worded(plot) if isinstance(plot, InputError) else str(plot)]
            )
        if self._draw_again:
            self.draw()

    def _on_means(self, classes: tuple[str, ...], means: list[Series]) -> None:
        self._means, self._classes = means, classes
        self.draw()

    def _show_problem(self, error: InputError) -> None:
        self._worker.cancel()
        self.view.show_plot(None, (), None)
        text = worded(error)
        self._write([f"{text[:1].upper()}{text[1:]}."])

    def _write(self, parts: list[str]) -> None:
        self.heading.setText(text := "  ·  ".join(parts))
        self.heading.setCursorPosition(0)
        self.heading.setToolTip(f"<p>{escape(text)}</p>")

    def _describe_voxel(self) -> list[str]:
        voxel, grid = self.picker.voxel, self.picker.grid
        assert voxel and grid
        inspection, result = self.spectra.inspection, self.session.result
        notes = [voxel_name(voxel).capitalize() + " (pinned)" * (voxel in self.picker.pins)]
        of_spectra = inspection and grid.matches(inspection.scan.grid)
        if inspection and of_spectra and grid.shape == (1, 1, 1):
            notes = [inspection.scan.name]
        is_left_out = inspection and of_spectra and inspection.left_out(voxel)
        if result and grid.matches(result.grid) and not is_left_out:
            notes.append(class_words(result, voxel))
            if (name := own_index(result)) and np.isfinite(index := result.maps[name][voxel]):
                notes.append(f"{name.upper()} {index:.1f}")
        if inspection and of_spectra:
            # Beside a method's explanation there is room only for why a voxel was left out.
            room = None if self.options.view == "spectrum" else int(bool(is_left_out))
            notes += inspection.words(voxel)[:room]
            if self.map and self.ranges and np.isfinite(value := self.map.array[voxel]):
                notes.append(f"{self.map.name} = {value:.3g}")
        return notes


def own_index(result: Result | None) -> str:
    """The name of the map that a method gives under its own name, if it gives one."""
    name = result.provenance.get("method", "") if result else ""
    return name if result and name in result.maps else ""


def _why_raw(inspection: Inspection) -> str:
    why = worded(inspection.refusal) if inspection.refusal else inspection.lacking
    return why.removeprefix(f"{inspection.scan.name}: ")


def _first_range(inspection: Inspection, stage: Stage) -> Range | None:
    """Where the metabolites are, since in the raw spectrum the water would dwarf them."""
    if stage == "water":
        return WATER_PPM - 1, WATER_PPM + 1
    if inspection.prepared:
        return inspection.prepared.ppm[0], inspection.prepared.ppm[-1]
    return (0.2, 4.0) if _is_proton(inspection) else None


def _is_proton(inspection: Inspection) -> bool:
    return inspection.scan.nucleus.upper() in ("1H", "H1")


def _report_unexpected(error: Any) -> None:
    """An `InputError` goes in the heading, and is not reported at every move of the mouse."""
    if not isinstance(error, InputError):
        report(error)


class SpectrumView(PlotView):
    """Names the peaks. The wheel zooms along ppm, and a drag marks a range to map."""

    dragged = Signal(int, float, float)  # 0 for the map's range or 1 for its denominator's

    def __init__(self, display: Display) -> None:
        # A legend would cover the peaks of so low a plot, so this key goes below it.
        self.key = QLabel(wordWrap=True, alignment=Qt.AlignmentFlag.AlignHCenter)
        self.key.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.key.setTextFormat(Qt.TextFormat.RichText)
        super().__init__(display)
        display.viewer.events.theme.connect(self._name_peaks, position="last")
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
        # Otherwise the range changes during painting, and the window is drawn a second time.
        self.getViewBox().prepareForPaint()

    def shade(self, ranges: Sequence[Range]) -> None:
        for at, shade in enumerate(self._shades):
            shade.setVisible(at < len(ranges))
            if at < len(ranges):
                shade.setRegion(ranges[at])

    def _colours(self, plot: Plot) -> dict[str, QColor]:
        """Each curve of a fit keeps its colour, whichever others are drawn."""
        if not _is_fit(plot):
            return super()._colours(plot)
        labels = (series.label for series in plot.series[1:])
        others = {x: QColor(_FIT_COLOURS.get(x, _METABOLITE_COLOUR)) for x in labels}
        return {"data": self.ink, **others}

    def _label(self, plot: Plot) -> None:
        # The voxel itself comes first, and must not be covered. Nor must a fit's baseline.
        for item in self._items[2 if _is_fit(plot) else 0] if self._items else ():
            item.setZValue(1)
        for (item,) in self._items if _is_fit(plot) else ():
            item.setData(*item.getOriginalDataset(), antialias=True)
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


def _is_fit(plot: Plot) -> bool:
    return [series.label for series in plot.series[:2]] == ["data", "fit"]


def _unbroken(text: str) -> str:
    return escape(text).replace(" ", "&nbsp;")
