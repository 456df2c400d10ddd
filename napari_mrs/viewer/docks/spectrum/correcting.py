"""The controls for what is set by hand: corrections, the entry of a dimension, the water."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox, QComboBox, QMessageBox, QWidget
from superqt import QLabeledDoubleSlider
from superqt.utils import signals_blocked

from napari_mrs.data import Spectra
from napari_mrs.errors import InputError
from napari_mrs.pipeline import Choices, correct, corrections_of, open_dimensions
from napari_mrs.viewer.actions import spectra as actions
from napari_mrs.viewer.state.belonging import refuse_stranger
from napari_mrs.viewer.state.script import call_code
from napari_mrs.viewer.widgets.controls import button, combo, file_to_open, row, stack, words
from napari_mrs.viewer.widgets.work import Runner, reported

from .pointer import Pointer, Voxel
from .source import Source


class Correcting(QWidget):
    """Acts on the voxel that is shown, or on the whole grid."""

    def __init__(self, source: Source, pointer: Pointer) -> None:
        super().__init__()
        self.source, self.space, self.pointer = source, source.space, pointer
        self.sliders = {"phase_deg": _slider(180, 1, 0), "shift_ppm": _slider(0.3, 0.005, 3)}
        for name, slider in self.sliders.items():
            slider.valueChanged.connect(reported(partial(self._slide, name)))
            slider.sliderPressed.connect(self._hold)
            slider.sliderReleased.connect(reported(partial(self._let_go, name)))
        self._is_held = False
        self._held_on: Spectra | None = None
        self.whole = QCheckBox("the whole grid")
        self.whole.setToolTip("Otherwise the voxel that is shown")
        self.whole.toggled.connect(self.refresh)
        self.keep = button("Reject", self._toggle_keep, "Leave it out of every map, or take it in")
        self.reset = button("Reset", self._reset, "Take the corrections off")
        phase, shift = map(row, ("Phase °", "Shift ppm"), self.sliders.values())
        self.hint = words("Click a voxel to hold on to it.")
        stack(self, self.whole, phase, shift, row(self.keep, self.reset), self.hint).addStretch(1)

    def refresh(self) -> None:
        scan, voxel = self.space.spectra, self.pointer.voxel
        if self._is_held or not (self.isVisible() and scan and voxel and self._points_at_spectra()):
            return
        self.whole.setEnabled(scan.grid.shape != (1, 1, 1))
        is_loose = self.whole.isEnabled() and not (self.whole.isChecked() or self.pointer.pins)
        self.hint.setVisible(is_loose)
        at: Any = ... if self.whole.isChecked() else voxel
        for name, slider in self.sliders.items():
            with signals_blocked(slider):
                slider.setValue(float(np.median(getattr(corrections_of(scan), name)[at])))
        self.keep.setText("Restore" if self._is_left_out(voxel) else "Reject")

    def showEvent(self, event: Any) -> None:
        self.refresh()

    def _points_at_spectra(self) -> bool:
        scan, grid = self.space.spectra, self.pointer.grid
        return bool(scan and grid and grid.matches(scan.grid))

    def _voxel(self) -> Voxel:
        actions.spectra_of(self.space.viewer)
        if not (self.pointer.voxel and self._points_at_spectra()):
            raise InputError("there is no spectrum in the plot; choose Spectrum under Show")
        return self.pointer.voxel

    def _is_left_out(self, voxel: Voxel) -> bool:
        return bool(self.source.inspection and self.source.inspection.left_out(voxel))

    def _correct(self, voxel: Voxel | None, **correction: Any) -> None:
        actions.correct(self.space.viewer, voxel, **correction)
        self.space.record(call_code("mrs.viewer.correct", "viewer", str(voxel), **correction))

    def _slide(self, name: str) -> None:
        slider = self.sliders[name]
        value = round(slider.value(), slider.decimals())
        voxel = None if self.whole.isChecked() else self._voxel()
        correction: dict[str, Any] = {name: value}
        if not self._is_held:
            self._correct(voxel, **correction)
        elif self._held_on and self._held_on is self.space.spectra:
            # A correction has every method start again, which would make the drag stutter.
            self.source.preview(correct(self._held_on, voxel, **correction))

    def _hold(self) -> None:
        self._is_held, self._held_on = True, self.space.spectra

    def _let_go(self, name: str) -> None:
        self._is_held, scan, self._held_on = False, self._held_on, None
        if scan is self.space.spectra:  # and not the next case's, opened with the mouse down
            self._slide(name)
        self.refresh()

    def _toggle_keep(self) -> None:
        voxel, scan = self._voxel(), actions.spectra_of(self.space.viewer)
        keep = "no"
        if self._is_left_out(voxel):
            if not self.source.inspection.has_signal(voxel):  # type: ignore[union-attr]
                raise InputError("this voxel holds no signal to restore")
            # What quality control had refused as well takes a second click.
            keep = "auto" if corrections_of(scan).keep[voxel] < 0 else "yes"
        self._correct(voxel, keep=keep)

    def _reset(self) -> None:
        if not self.whole.isChecked():
            self._correct(self._voxel(), phase_deg=0, shift_ppm=0, keep="auto")
        elif actions.spectra_of(self.space.viewer).corrections and self._is_sure():
            actions.clear_corrections(self.space.viewer)
            self.space.record("mrs.viewer.clear_corrections(viewer)")

    def _is_sure(self) -> bool:
        answer = QMessageBox.question(self, "Reset?", "Take the corrections off every voxel?")
        return answer == QMessageBox.StandardButton.Yes


def _slider(reach: float, step: float, decimals: int) -> QLabeledDoubleSlider:
    slider: Any = QLabeledDoubleSlider(Qt.Orientation.Horizontal)
    slider.setDecimals(decimals)
    slider.setRange(-reach, reach)
    slider.setSingleStep(step)
    slider.setPageStep(5 * step)
    slider.setValue(0)
    return slider


class Acquisition(QWidget):
    """Which edit or echo is used, and which water reference."""

    def __init__(self, source: Source) -> None:
        super().__init__()
        self.space, self.runner = source.space, Runner(self, source.space)
        self.entries: dict[str, QComboBox] = {}
        self._opened: object = None
        self._rows: list[QWidget] = []
        self.water = combo("The unsuppressed scan that corrects eddy currents and weighs the coils")
        self.water.activated.connect(reported(self._on_water))
        self.facts = words()
        self._stack = stack(self, row("Water", self.water), self.facts)
        self._stack.addStretch(1)

    def refresh(self) -> None:
        state = self.space.corrector.current if self.space.spectra else None
        if (opened := state and state.opened) is not self._opened:
            self._opened = opened
            self.runner.cancel()
            self._list(open_dimensions(opened) if opened else {})
        self.water.clear()
        self.facts.setText(repr(state.shown).strip("<>").partition(": ")[2] if state else "")
        if state is None:
            return
        for dim, entries in self.entries.items():
            entry = state.choices.select.get(dim, -1)
            entries.setCurrentIndex(entry if isinstance(entry, int) else entries.findText(entry))
        file = state.choices.water_file
        offers: dict[str, Any] = {"none": False}
        offers |= {"the scan's own": True} if state.opened.water else {}
        offers |= {Path(file).name: file} if isinstance(file, str) else {}
        for name, value in (offers | {"from a file…": None}).items():
            self.water.addItem(name, value)
        self.water.setCurrentIndex(max(self.water.findData(file), 0))

    def _list(self, dimensions: dict[str, list[str]]) -> None:
        for old in self._rows:
            old.setParent(None)
        self.entries = {dim: combo(f"The entry along {dim} that is used") for dim in dimensions}
        self._rows = [row(dim, entries) for dim, entries in self.entries.items()]
        for at, (dim, entries) in enumerate(self.entries.items()):
            entries.setPlaceholderText("choose one")
            entries.addItems(dimensions[dim])
            entries.activated.connect(reported(self._on_entry))
            self._stack.insertWidget(at, self._rows[at])

    def _on_entry(self) -> None:
        chosen = {d: e.currentIndex() for d, e in self.entries.items() if e.currentIndex() >= 0}
        actions.select_spectra(self.space.viewer, **chosen)
        self.space.record(call_code("mrs.viewer.select_spectra", "viewer", **chosen))

    def _on_water(self) -> None:
        file = self.water.currentData()
        if file is None:
            path = file_to_open(self, "Open the water reference", "All files (*)")
            file = path and str(path)
        self.refresh()
        if file is not None:
            self.use_water(file)

    def use_water(self, file: str | bool) -> None:
        corrector = self.space.corrector
        if isinstance(file, str):
            refuse_stranger(Path(file), self.space)

        def use(read: Choices) -> None:
            choices = corrector.current.choices
            corrector.choose(replace(choices, water_file=read.water_file, water=read.water))
            self.space.record(f"mrs.viewer.use_water(viewer, {file!r})")

        self.runner.run(partial(Choices().with_water, file, corrector.current.opened), use)
