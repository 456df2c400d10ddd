"""The Spectrum dock's Scan tab: what the user chooses or states about the acquisition."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtWidgets import QComboBox, QLineEdit, QWidget

from napari_mrs.data import Grid
from napari_mrs.errors import InputError
from napari_mrs.pipeline import open_dimensions
from napari_mrs.spectra import SEQUENCES
from napari_mrs.viewer import spectrum_actions
from napari_mrs.viewer.display import positioned
from napari_mrs.viewer.messages import reported
from napari_mrs.viewer.session import call_code, refuse_other_patient
from napari_mrs.viewer.widgets import Dock, button, combo, file_to_open, row, stack, text_label

from .spectrum_voxel import PreparedSpectra

_BASIS_KINDS = "LCModel, jMRUI or FSL-MRS (*.basis *.BASIS *.txt *.json);;All files (*)"


class ScanTab(QWidget):
    """The edit or echo, the water reference, the basis, the echo time and the excited box."""

    def __init__(self, dock: Dock, spectra: PreparedSpectra) -> None:
        super().__init__()
        self.spectra = spectra
        self.display, self.session, self.worker = dock.display, dock.session, dock.new_worker()
        self.entries: dict[str, QComboBox] = {}
        self._opened: object = None
        self._rows: list[QWidget] = []
        self.water = combo(
            "The unsuppressed scan that corrects eddy currents and weights the coils"
        )
        self.water.activated.connect(reported(self._on_water))
        self.facts = text_label()
        self.basis = combo("The basis set of the fit: simulated for this scan, or your own")
        self.basis.activated.connect(reported(self._on_basis))
        self.echo_time, self.box = QLineEdit(placeholderText="not in the file"), QLineEdit()
        self.echo_time.editingFinished.connect(reported(self._on_echo_time))
        self.box.setToolTip(
            "The excited box: its size in mm (110x110x36), or its voxels (2-11,2-11)"
        )
        self.box.editingFinished.connect(reported(self._on_box))
        self.drag = button("Drag the excited box", self._arm, "Then drag a rectangle on the grid")
        self.drag.setCheckable(True)
        self._box_row = QWidget()
        stack(self._box_row, row("Box", self.box), self.drag)
        rows = row("Water", self.water), row("Basis", self.basis), row("TE, ms", self.echo_time)
        self._stack = stack(self, *rows, self._box_row, self.facts)
        self._stack.addStretch(1)
        dock.viewer.mouse_drag_callbacks.append(self._on_canvas)
        dock.on_close.callback(dock.viewer.mouse_drag_callbacks.remove, self._on_canvas)

    def refresh(self) -> None:
        state = self.session.corrected if self.session.case.spectra else None
        if (opened := state and state.opened) is not self._opened:
            self._opened = opened
            self.worker.cancel()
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
        self._show_stated()

    def _list(self, dimensions: dict[str, list[str]]) -> None:
        for old in self._rows:
            old.setParent(None)
        self.entries = {dim: combo(f"Which {dim} to use") for dim in dimensions}
        self._rows = [row(dim, entries) for dim, entries in self.entries.items()]
        for at, (dim, entries) in enumerate(self.entries.items()):
            entries.setPlaceholderText("choose one")
            entries.addItems(dimensions[dim])
            entries.activated.connect(reported(self._on_entry))
            self._stack.insertWidget(at, self._rows[at])

    def _on_entry(self) -> None:
        chosen = {d: e.currentIndex() for d, e in self.entries.items() if e.currentIndex() >= 0}
        spectrum_actions.select_spectra(self.display.viewer, **chosen)
        self.session.record(call_code("mrs.viewer.select_spectra", "viewer", **chosen))

    def _on_water(self) -> None:
        file = self.water.currentData()
        if file is None:
            path = file_to_open(self, "Open the water reference", "All files (*)")
            file = path and str(path)
        self.refresh()
        if file is not None:
            self.use_water(file)

    def use_water(self, file: str | bool) -> None:
        if isinstance(file, str):
            refuse_other_patient(Path(file), self.session.case)
        self.worker.run(*spectrum_actions.use_water_steps(self.session, file))
        self.session.record(f"mrs.viewer.use_water(viewer, {file!r})")

    def _show_stated(self) -> None:
        state, inspection = self.session.corrected, self.spectra.inspection
        choices, scan = state.choices, state.shown
        self.basis.clear()
        self.basis.addItem("simulated", "")
        if choices.basis_file:
            self.basis.addItem(Path(choices.basis_file).name, choices.basis_file)
        self.basis.setCurrentIndex(self.basis.count() - 1)
        self.basis.addItem("from a file…", None)
        found = inspection and inspection.found_box
        unstated = f"found: {found}" if found else "none found"
        self.box.setPlaceholderText(unstated if scan.excited is None else "as in the file")
        self._box_row.setVisible(scan.grid.shape != (1, 1, 1))
        self.echo_time.setEnabled(bool(choices.echo_time or not scan.echo_time))
        echo_ms = f"{1000 * scan.echo_time:g}" if scan.echo_time else ""
        for field, text in ((self.box, choices.excited), (self.echo_time, echo_ms)):
            if not field.isModified():
                field.setText(text)
        if inspection and inspection.prepared and (fitted := inspection.prepared.metabolites):
            fit = fitted.method
            said = {"sequence": SEQUENCES.get(fit.get("sequence", ""))}
            said["echo_time"] = f"TE {1000 * fit['echo_time']:g} ms"
            if assumed := [text for name, text in said.items() if text and name in fit["assumed"]]:
                self.facts.setText(f"{self.facts.text()}. The fit assumes {' and '.join(assumed)}.")

    def _state(self, **fact: Any) -> None:
        try:
            spectrum_actions.state(self.display.viewer, **fact)
        finally:
            self.refresh()
        self.session.record(call_code("mrs.viewer.state", "viewer", **fact))

    def _on_basis(self) -> None:
        if (file := self.basis.currentData()) is None:
            file = file_to_open(self, "Open a basis set", _BASIS_KINDS)
        self.refresh()
        if file is not None:
            self._state(basis=str(file))

    def _on_box(self) -> None:
        if _take_edit(self.box):
            self._state(excited=self.box.text())

    def _on_echo_time(self) -> None:
        if _take_edit(self.echo_time):
            text = self.echo_time.text().lower().removesuffix("ms").replace(",", ".").strip()
            try:
                milliseconds = float(text or 0)
            except ValueError:
                self.refresh()
                raise InputError(f"the echo time must be a number of ms; got {text!r}") from None
            self._state(echo_time=milliseconds / 1000)

    def _arm(self) -> None:
        """While its button is down, the next drag on the canvas draws the box and does not pan."""
        is_armed, viewer = self.drag.isChecked(), self.display.viewer
        if is_armed:
            self.display.mouse.take("")
        viewer.scene.camera.mouse_pan = not is_armed

    def _on_canvas(self, viewer: Any, event: Any) -> Iterator[None]:
        scan, mouse = self.session.case.spectra, self.display.mouse
        if not (self.drag.isChecked() and scan and viewer.dims.ndisplay == 2):
            return
        start = end = np.array(event.position[-3:])
        yield
        while event.type == "mouse_move":
            end = np.array(event.position[-3:])
            mouse.sketch_rectangle(start, end, self.display.across)
            yield
        mouse.set_sketch(None)
        self.drag.setChecked(False)
        self._arm()
        ends = self.display.frame.to_ras([start, end])
        reported(lambda: self._state(excited=_voxels_between(ends, scan.grid)))()


def _take_edit(field: QLineEdit) -> bool:
    """Whether the user has typed since this was last asked."""
    was_edited = field.isModified()
    field.setModified(False)
    return was_edited


def _voxels_between(corners: np.ndarray, grid: Grid) -> str:
    """The ranges of the voxels under a rectangle, through the whole grid along the third axis."""
    ends, last = np.sort(positioned(grid).to_indices(corners), axis=0), np.array(grid.shape) - 1
    across = np.ptp(ends, axis=0).argmin()
    ends = np.rint(ends).clip(0, last).astype(int)
    if (np.ptp(np.delete(ends, across, axis=1), axis=0) < 1).any():
        raise InputError("drag from one corner of the excited box to the opposite one")
    ends[:, across] = 0, last[across]
    return ",".join(f"{low}-{high}" for low, high in ends.T)
