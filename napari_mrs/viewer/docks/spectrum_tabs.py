"""The Spectrum dock's tabs: a live map, and corrections by hand."""

from functools import partial
from typing import Any

import numpy as np
from napari.layers import Layer
from qtpy.QtCore import Qt, QTimer, Signal
from qtpy.QtWidgets import QCheckBox, QComboBox, QMessageBox, QWidget
from superqt import QLabeledDoubleSlider
from superqt.utils import signals_blocked

from napari_mrs.data import Spectra, Volume
from napari_mrs.errors import InputError
from napari_mrs.inspection import QUALITY
from napari_mrs.pipeline import correct, corrections_of
from napari_mrs.viewer import spectrum_actions
from napari_mrs.viewer.messages import reported
from napari_mrs.viewer.session import call_code
from napari_mrs.viewer.widgets import Dock, button, combo, row, stack, text_label

from .spectrum_plot import Range, own_index
from .spectrum_voxel import PreparedSpectra, Voxel, VoxelPicker

_NONE = "none"
_HINT = "Or drag across the spectrum to map a ppm range. For a ratio, Shift + drag a second range."
_USUAL = ("cho/naa", "cho/cr", "naa/cr", "cho", "cr", "naa", "lip", "lac", "ins", "glx")


class MapTab(QWidget):
    """A map of a peak, a ratio or a measure of quality.

    Its one layer follows the choice, the corrections and the case, until the user keeps it.
    """

    changed = Signal()

    def __init__(self, dock: Dock, spectra: PreparedSpectra) -> None:
        super().__init__()
        self.display, self.session, self.spectra = dock.display, dock.session, spectra
        self.layer: Layer | None = None
        self.volume: Volume | None = None
        self.ranges: list[Range] = []
        self._name = ""
        self._made_from: object = None
        self._covered: list[Layer] = []
        self._changing = False
        names: Any = combo("A peak, a ratio, or ppm ranges such as 3.1-3.3/1.9-2.1")
        self.names = names
        self.names.addItems([_NONE, *_USUAL, *QUALITY])
        self.names.setEditable(True)
        self.names.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        names.setCompleter(None)
        self.names.setMaxVisibleItems(self.names.count())
        chosen = reported(lambda: self.choose(self.names.currentText()))
        self.names.activated.connect(chosen)
        names.lineEdit().returnPressed.connect(chosen)
        self.keep = button("Keep", self._keep, "Keep this map as a layer of its own")
        self.hint = text_label(_HINT)
        stack(self, row(self.names, self.keep), self.hint).addStretch(1)
        # Moves of the mouse that come while the layer is drawn count as one.
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(chosen)

    def choose(self, name: str) -> None:
        name = "" if name.strip().lower() == _NONE else name.strip()
        try:
            if name and self.spectra.inspection is None:
                raise InputError("open spectra first")
            self._show(name)
        finally:
            self.names.setEditText(self._name or _NONE)
        if name:
            made, making = f"spectra.map({name!r})", self.spectra.code()
            if self._is_index(name):
                made = f"mrs.Volume(result.maps[{name.lower()!r}], result.affine, name={name!r})"
                making = f"result = mrs.apply({name.lower()!r}, mrs.viewer.case_of(viewer))"
            self.session.record(making, f"mrs.viewer.show_map(viewer, {made})")

    def drag(self, which: int, low: float, high: float) -> None:
        """Set the map's range, or its denominator's."""
        if not (self.spectra.inspection and self.spectra.inspection.prepared):
            return  # The case was switched in the middle of the drag.
        ppm = self.spectra.inspection.prepared.ppm
        parts = self.names.currentText().split("/") if self.ranges else []
        low, high = np.clip([low, high], ppm[0], ppm[-1])
        parts[which : which + 1] = [f"{low:.2f}-{high:.2f}"]
        if self.ranges or which == 0:
            self.names.setEditText("/".join(parts))
            self._soon.start()

    def follow(self) -> None:
        """Make the map anew for other spectra, or let it go if its layer was removed."""
        if (index := own_index(self.session.result)) and self.names.findText(index) < 0:
            self.names.insertItem(1, index)
        if self._changing or not self._name:
            return
        made_from = self._source(self._name)
        if made_from is not self._made_from:
            try:
                self._show(self._name)
            except InputError:  # The name stays, for when there are spectra that have this map.
                self._made_from = made_from
                self._put(None)
        elif self.layer and (
            self.layer not in self.display.viewer.layers or self._under_new_result()
        ):
            self.choose(_NONE)

    def _under_new_result(self) -> bool:
        return any(x.visible and x not in self._covered for x in self.display.layers("heatmap"))

    def _is_index(self, name: str) -> bool:
        return bool(name) and name.lower() == own_index(self.session.result)

    def _source(self, name: str) -> object:
        inspection = self.spectra.inspection
        return self.session.result if self._is_index(name) else inspection and inspection.prepared

    def _show(self, name: str) -> None:
        inspection, result = self.spectra.inspection, self.session.result
        if result and self._is_index(name):
            volume: Volume | None = Volume(result.maps[name.lower()], result.affine, name=name)
        else:
            volume = inspection.map(name) if name and inspection else None
        self._name, self._made_from = name, self._source(name)
        self._put(volume)

    def _put(self, volume: Volume | None) -> None:
        """Other colours would mix with the map's, so their layers are hidden while it is shown."""
        viewer, inspection = self.display.viewer, self.spectra.inspection
        self.volume = volume
        self.ranges = []
        if volume and inspection and not self._is_index(volume.name):
            self.ranges = inspection.ranges(volume.name)
        self.hint.setText(_HINT)
        if volume and "reasons" in volume.header:
            counts = ", ".join(f"{count} {why}" for why, count in volume.header["reasons"].items())
            self.hint.setText(f"Left out: {counts or 'none'}.")
        layer, self._changing = self.layer if self.layer in viewer.layers else None, True
        try:
            if volume:
                self.layer = spectrum_actions.show_map(viewer, volume, layer)
                for other in self.display.layers("spectra", "heatmap", "map"):
                    if other.visible and other is not self.layer:
                        other.visible = False
                        self._covered.append(other)
            else:
                if layer:
                    viewer.layers.remove(layer)
                self._uncover()
        finally:
            self._changing = False
        self.changed.emit()

    def _uncover(self) -> None:
        current, has_result = self.display.layers(), self._under_new_result()
        for layer in self._covered:
            layer.visible = layer in current and not has_result
        self.layer, self._covered = None, []

    def _keep(self) -> None:
        if self.layer is None:
            raise InputError("there is no map to keep; choose one, or drag across the spectrum")
        # It stays in view, so what it covers stays hidden until the next map is put away.
        covered = [layer for layer in self._covered if layer not in self.display.layers("map")]
        self.layer, self._covered = None, []
        self.choose(_NONE)
        self._covered = covered


class CorrectTab(QWidget):
    """Phase, shift and rejection, of the voxel that is shown or of the whole grid."""

    def __init__(self, dock: Dock, spectra: PreparedSpectra, picker: VoxelPicker) -> None:
        super().__init__()
        self.display, self.session = dock.display, dock.session
        self.spectra, self.picker = spectra, picker
        self.sliders = {"phase_deg": _slider(180, 1, 0), "shift_ppm": _slider(0.3, 0.005, 3)}
        for name, slider in self.sliders.items():
            slider.valueChanged.connect(reported(partial(self._slide, name)))
            slider.sliderPressed.connect(self._hold)
            slider.sliderReleased.connect(reported(partial(self._let_go, name)))
        self._is_held = False
        self._held_on: Spectra | None = None
        self.whole = QCheckBox("the whole grid")
        self.whole.setToolTip("Correct every voxel, and not only the one that is shown")
        self.whole.toggled.connect(self.refresh)
        self.keep = button(
            "Reject", self._toggle_keep, "Leave this voxel out of every map, or restore it"
        )
        self.reset = button("Reset", self._reset, "Remove the manual corrections")
        phase, shift = map(row, ("Phase, °", "Shift, ppm"), self.sliders.values())
        self.hint = text_label("Click a voxel to pin it.")
        stack(self, self.whole, phase, shift, row(self.keep, self.reset), self.hint).addStretch(1)

    def refresh(self) -> None:
        scan, voxel = self.session.case.spectra, self.picker.voxel
        if self._is_held or not (self.isVisible() and scan and voxel and self._points_at_spectra()):
            return
        self.whole.setEnabled(scan.grid.shape != (1, 1, 1))
        is_loose = self.whole.isEnabled() and not (self.whole.isChecked() or self.picker.pins)
        self.hint.setVisible(is_loose)
        at: Any = ... if self.whole.isChecked() else voxel
        for name, slider in self.sliders.items():
            with signals_blocked(slider):
                slider.setValue(float(np.median(getattr(corrections_of(scan), name)[at])))
        self.keep.setText("Restore" if self._is_left_out(voxel) else "Reject")

    def showEvent(self, event: Any) -> None:
        self.refresh()

    def _points_at_spectra(self) -> bool:
        scan, grid = self.session.case.spectra, self.picker.grid
        return bool(scan and grid and grid.matches(scan.grid))

    def _voxel(self) -> Voxel:
        spectrum_actions.spectra_of(self.display.viewer)
        if not (self.picker.voxel and self._points_at_spectra()):
            raise InputError("there is no spectrum in the plot; choose Spectrum under Show")
        return self.picker.voxel

    def _is_left_out(self, voxel: Voxel) -> bool:
        return bool(self.spectra.inspection and self.spectra.inspection.left_out(voxel))

    def _correct(self, voxel: Voxel | None, **correction: Any) -> None:
        spectrum_actions.correct(self.display.viewer, voxel, **correction)
        self.session.record(call_code("mrs.viewer.correct", "viewer", str(voxel), **correction))

    def _slide(self, name: str) -> None:
        slider = self.sliders[name]
        value = round(slider.value(), slider.decimals())
        voxel = None if self.whole.isChecked() else self._voxel()
        correction: dict[str, Any] = {name: value}
        if not self._is_held:
            self._correct(voxel, **correction)
        elif self._held_on and self._held_on is self.session.case.spectra:
            # Only the plot follows the drag: a real correction makes every method start again.
            self.spectra.preview(correct(self._held_on, voxel, **correction))

    def _hold(self) -> None:
        self._is_held, self._held_on = True, self.session.case.spectra

    def _let_go(self, name: str) -> None:
        self._is_held, scan, self._held_on = False, self._held_on, None
        if scan is self.session.case.spectra:  # The case may have changed during the drag.
            self._slide(name)
        self.refresh()

    def _toggle_keep(self) -> None:
        voxel, scan = self._voxel(), spectrum_actions.spectra_of(self.display.viewer)
        keep = "no"
        if self._is_left_out(voxel):
            if not self.spectra.inspection.has_signal(voxel):  # type: ignore[union-attr]
                raise InputError("this voxel holds no signal to restore")
            # If quality control refuses it too, restoring it takes a second click.
            keep = "auto" if corrections_of(scan).keep[voxel] < 0 else "yes"
        self._correct(voxel, keep=keep)

    def _reset(self) -> None:
        if not self.whole.isChecked():
            self._correct(self._voxel(), phase_deg=0, shift_ppm=0, keep="auto")
        elif spectrum_actions.spectra_of(self.display.viewer).corrections and self._is_sure():
            spectrum_actions.clear_corrections(self.display.viewer)
            self.session.record("mrs.viewer.clear_corrections(viewer)")

    def _is_sure(self) -> bool:
        answer = QMessageBox.question(
            self, "Reset?", "Remove the manual corrections of every voxel?"
        )
        return answer == QMessageBox.StandardButton.Yes


def _slider(reach: float, step: float, decimals: int) -> QLabeledDoubleSlider:
    slider: Any = QLabeledDoubleSlider(Qt.Orientation.Horizontal)
    slider.setDecimals(decimals)
    slider.setRange(-reach, reach)
    slider.setSingleStep(step)
    slider.setPageStep(5 * step)
    slider.setValue(0)
    return slider
