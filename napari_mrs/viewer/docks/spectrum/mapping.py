"""The live map of a peak, a ratio or a measure of quality."""

from typing import Any

import numpy as np
from napari.layers import Layer
from qtpy.QtCore import QTimer, Signal
from qtpy.QtWidgets import QComboBox, QWidget

from napari_mrs.data import Volume
from napari_mrs.errors import InputError
from napari_mrs.inspection import QUALITY
from napari_mrs.viewer.actions.spectra import show_map
from napari_mrs.viewer.widgets.controls import button, combo, row, stack, words
from napari_mrs.viewer.widgets.work import reported

from .source import Source
from .view import Range

_NONE = "none"
_HINT = "Or drag across the spectrum. Shift + drag another range for a ratio."
_USUAL = ("cho/naa", "cho/cr", "naa/cr", "cho", "cr", "naa", "lip", "ins")


class Mapping(QWidget):
    """One layer follows the choice, the corrections and the case, until the user keeps it."""

    changed = Signal()

    def __init__(self, source: Source) -> None:
        super().__init__()
        self.source, self.space = source, source.space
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
        self.keep = button("Keep", self._keep, "Leave this map as a layer of its own")
        self.hint = words(_HINT)
        stack(self, row(self.names, self.keep), self.hint).addStretch(1)
        # Moves of the mouse that come while the layer is drawn count as one.
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(chosen)

    def choose(self, name: str) -> None:
        name = "" if name.strip().lower() == _NONE else name.strip()
        try:
            if name and self.source.inspection is None:
                raise InputError("open spectra first")
            self._show(name)
        finally:
            self.names.setEditText(self._name or _NONE)
        if name:
            line = f"mrs.viewer.show_map(viewer, spectra.map({name!r}))"
            self.space.record(self.source.code(), line)

    def drag(self, which: int, low: float, high: float) -> None:
        """Set the map's range, or its denominator's."""
        if not (self.source.inspection and self.source.inspection.prepared):
            return  # The case was switched in the middle of the drag.
        ppm = self.source.inspection.prepared.ppm
        parts = self.names.currentText().split("/") if self.ranges else []
        low, high = np.clip([low, high], ppm[0], ppm[-1])
        parts[which : which + 1] = [f"{low:.2f}-{high:.2f}"]
        if self.ranges or which == 0:
            self.names.setEditText("/".join(parts))
            self._soon.start()

    def follow(self) -> None:
        """Make the map anew for other spectra, or let it go if its layer was removed."""
        if self._changing or not self._name:
            return
        inspection = self.source.inspection
        made_from = inspection and inspection.prepared
        if made_from is not self._made_from:
            try:
                self._show(self._name)
            except InputError:  # The name stays, for when there are spectra that have this map.
                self._made_from = made_from
                self._put(None)
        elif self.layer and (
            self.layer not in self.space.viewer.layers or self._under_new_result()
        ):
            self.choose(_NONE)

    def _under_new_result(self) -> bool:
        return any(x.visible and x not in self._covered for x in self.space.layers("heatmap"))

    def _show(self, name: str) -> None:
        inspection = self.source.inspection
        volume = inspection.map(name) if name and inspection else None
        self._name = name
        self._made_from = inspection and inspection.prepared
        self._put(volume)

    def _put(self, volume: Volume | None) -> None:
        """Other colours would mix with the map's, so their layers are hidden while it is shown."""
        viewer, inspection = self.space.viewer, self.source.inspection
        self.volume = volume
        self.ranges = inspection.ranges(volume.name) if volume and inspection else []
        self.hint.setText(_HINT)
        if volume and "reasons" in volume.header:
            counts = ", ".join(f"{count} {why}" for why, count in volume.header["reasons"].items())
            self.hint.setText(f"Left out: {counts or 'none'}.")
        layer, self._changing = self.layer if self.layer in viewer.layers else None, True
        try:
            with self.space.changing():
                if volume:
                    self.layer = show_map(viewer, volume, layer)
                    for other in self.space.layers("spectra", "heatmap", "map"):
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
        current, has_result = self.space.layers(), self._under_new_result()
        for layer in self._covered:
            layer.visible = layer in current and not has_result
        self.layer, self._covered = None, []

    def _keep(self) -> None:
        if self.layer is None:
            raise InputError("there is no map to keep; choose one, or drag across the spectrum")
        # It stays in view, so what it covers stays hidden until the next map is put away.
        covered = [layer for layer in self._covered if layer not in self.space.layers("map")]
        self.layer, self._covered = None, []
        self.choose(_NONE)
        self._covered = covered
