"""Keeping the plot and its heading on the voxel that is pointed at."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from html import escape
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Qt
from qtpy.QtWidgets import QLineEdit

from napari_mrs.data import WATER_PPM, Plot, Series, Volume
from napari_mrs.errors import InputError
from napari_mrs.inspection import Inspection, Part, Stage, class_words, voxel_name
from napari_mrs.pipeline import open_dimensions
from napari_mrs.viewer.actions.gathering import strokes_of
from napari_mrs.viewer.actions.spectra import plotter
from napari_mrs.viewer.widgets.work import Runner, report, sentence

from .pointer import Pointer
from .source import Source
from .view import Range, SpectrumView


@dataclass(frozen=True)
class Wanted:
    """What the user asked to see."""

    view: str = "spectrum"
    stage: Stage = "prepared"
    part: Part = "real"
    means: bool = True


class Plotting(QObject):
    """Spectra are drawn at once. A method's account may be slow, so it is made in a thread."""

    def __init__(self, source: Source, pointer: Pointer) -> None:
        super().__init__(source)
        self.source, self.space, self.pointer = source, source.space, pointer
        self.view = SpectrumView(self.space)
        # A label would lay the window out again at each new text.
        self.heading = QLineEdit(readOnly=True)
        self.heading.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.heading.setStyleSheet("background: transparent; border: none; padding: 0")
        self.wanted = Wanted()
        self.map: Volume | None = None  # whose value the heading gives
        self.ranges: list[Range] = []
        self._runner, self._averager = Runner(self, source.space), Runner(self, source.space)
        self._means: list[Series] = []
        self._classes: tuple[str, ...] = ()
        self._again = False

    def renew(self) -> None:
        """Draw with nothing kept from before: the case, the result or the view has changed."""
        self._runner.cancel()
        self._again = False
        self.draw()

    def average(self, keep_old: bool = False) -> None:
        """Make the painted classes' means again."""
        inspection, wanted = self.source.inspection, self.wanted
        self._averager.cancel()
        strokes = strokes_of(self.space) if inspection and wanted.means else None
        if not (keep_old and strokes):
            self._means = []
        if inspection and inspection.prepared and strokes and wanted.view == "spectrum":
            work = partial(inspection.class_means, strokes, self._stage(inspection), wanted.part)
            self._averager.run(work, partial(self._on_means, strokes.classes), _unless_lacking)

    def draw(self) -> None:
        is_spectrum, inspection = self.wanted.view == "spectrum", self.source.inspection
        self.view.can_drag = bool(is_spectrum and inspection and inspection.prepared)
        self.view.names_peaks = bool(inspection and _is_proton(inspection))
        self.view.shade(self.ranges if is_spectrum else [])
        try:
            if is_spectrum:
                self._draw_spectra()
            else:
                self._draw_account()
        except InputError as error:
            self._lacking(error)

    def exported(self) -> tuple[Callable[[], Plot], list[str]]:
        """What makes the plot that is shown, with all its names, and the Python that does."""
        voxel, wanted, inspection = self.pointer.voxel, self.wanted, self.source.inspection
        if self.view.shown is None or voxel is None:
            raise InputError("there is no plot to export")
        if wanted.view != "spectrum" or inspection is None:
            line = f"plot = mrs.viewer.voxel_plot(viewer, {voxel}, {wanted.view!r})"
            return partial(plotter(self.space, wanted.view)[1], voxel), [line]
        voxels, stage = list(dict.fromkeys([voxel, *self.pointer.pins])), self._stage(inspection)
        strokes = strokes_of(self.space) if self._means else None
        labels = ", mrs.viewer.case_of(viewer).truth['truth']" * bool(strokes)
        line = f"plot = spectra.plot({voxels}, {stage!r}, {wanted.part!r}{labels})"
        work = partial(inspection.plot, voxels, stage, wanted.part, strokes)
        return work, [self.source.code(), line]

    def _stage(self, inspection: Inspection) -> Stage:
        is_lacking = self.wanted.stage == "prepared" and not inspection.prepared
        return "raw" if is_lacking else self.wanted.stage

    def _draw_spectra(self) -> None:
        inspection, voxel, pins = self.source.inspection, self.pointer.voxel, self.pointer.pins
        if inspection is None or voxel is None:
            raise InputError("reading the spectra" if self.space.spectra else "open spectra first")
        stage, part, notes = self._stage(inspection), self.wanted.part, []
        lines = list(inspection.plot([voxel], stage, part).series)
        if len(lines) == 1:
            # With no name it keeps its colour, and the legend need not be made again.
            lines = [Series([], []) if voxel in pins else replace(lines[0], label="")]
            lines += [*inspection.plot(pins, stage, part).series, *self._means]
        if dimensions := open_dimensions(inspection.scan):
            notes = [f"raw: choose the {' and '.join(dimensions)} under Scan to prepare it"]
        elif stage != self.wanted.stage:
            notes = ["raw: " + inspection.lacking.removeprefix(f"{inspection.scan.name}: ")]
        subject = self.space.corrector.current.opened, stage == "water", not inspection.prepared
        plot = Plot("", lines, "ppm")
        self.view.show_plot(plot, self._classes, subject, _first_range(inspection, stage))
        self._write([*self._words(), *notes])

    def _draw_account(self) -> None:
        plot = plotter(self.space, self.wanted.view)[1]
        if self.pointer.voxel is None:
            raise InputError("point at a voxel, or click one to pin it")
        # Starting anew at each move of the mouse, nothing would be drawn until it rests.
        self._again = self._runner.busy
        if not self._again:
            said = self._words()
            self._runner.run(
                partial(plot, self.pointer.voxel),
                partial(self._on_account, said),
                partial(self._on_account, said),
            )

    def _on_account(self, said: list[str], plot: Plot | BaseException) -> None:
        if isinstance(plot, Plot):
            classes = self.space.result.classes if self.space.result else ()
            self.view.show_plot(plot, classes, (self.wanted.view, plot.x_label, self.space.scans))
            self._write([*said, *filter(None, [plot.title])])
        else:
            _unless_lacking(plot)
            self.view.show_plot(None, (), None)
            is_said = any(text.startswith("left out") for text in said)
            self._write(said if is_said else [*said, str(plot)])
        if self._again:
            self.draw()

    def _on_means(self, classes: tuple[str, ...], means: list[Series]) -> None:
        self._means, self._classes = means, classes
        self.draw()

    def _lacking(self, error: InputError) -> None:
        self._runner.cancel()
        self.view.show_plot(None, (), None)
        text = sentence(error)
        self._write([f"{text[:1].upper()}{text[1:]}."])

    def _write(self, parts: list[str]) -> None:
        self.heading.setText(text := "  ·  ".join(parts))
        self.heading.setCursorPosition(0)
        self.heading.setToolTip(f"<p>{escape(text)}</p>")

    def _words(self) -> list[str]:
        voxel, grid = self.pointer.voxel, self.pointer.grid
        assert voxel and grid
        inspection, result = self.source.inspection, self.space.result
        said = [voxel_name(voxel).capitalize() + " (pinned)" * (voxel in self.pointer.pins)]
        of_spectra = inspection and grid.matches(inspection.scan.grid)
        if inspection and of_spectra and grid.shape == (1, 1, 1):
            said = [inspection.scan.name]
        is_left_out = inspection and of_spectra and inspection.left_out(voxel)
        if result and grid.matches(result.grid) and not is_left_out:
            said.append(class_words(result, voxel))
        if inspection and of_spectra:
            # Beside a method's account there is room only for why a voxel was left out.
            room = None if self.wanted.view == "spectrum" else int(bool(is_left_out))
            said += inspection.words(voxel)[:room]
            if self.map and self.ranges and np.isfinite(value := self.map.array[voxel]):
                said.append(f"{self.map.name} = {value:.3g}")
        return said


def _first_range(inspection: Inspection, stage: Stage) -> Range | None:
    """Where the metabolites are, since in the raw spectrum the water would dwarf them."""
    if stage == "water":
        return WATER_PPM - 1, WATER_PPM + 1
    if inspection.prepared:
        return inspection.prepared.ppm[0], inspection.prepared.ppm[-1]
    return (0.2, 4.0) if _is_proton(inspection) else None


def _is_proton(inspection: Inspection) -> bool:
    return inspection.scan.nucleus.upper() in ("1H", "H1")


def _unless_lacking(error: Any) -> None:
    """What is lacking is said in the heading, and not at every move of the mouse."""
    if not isinstance(error, InputError):
        report(error)
