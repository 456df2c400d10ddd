"""Naming the classes, and a brush for each."""

from functools import partial

from napari.layers import Labels
from qtpy.QtCore import Signal
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QGridLayout, QLineEdit, QPushButton, QWidget

from napari_mrs.annotation import class_names, has_strokes
from napari_mrs.data import class_colours
from napari_mrs.viewer.actions.annotating import restore_strokes, start_painting
from napari_mrs.viewer.state.workspace import Workspace
from napari_mrs.viewer.widgets.controls import button, row, stack
from napari_mrs.viewer.widgets.work import reported

_COLUMNS = 4


class Brushes(QWidget):
    """A button a class. A click on one takes up its brush."""

    taken = Signal()

    def __init__(self, space: Workspace) -> None:
        super().__init__()
        self.space = space
        self.classes: tuple[str, ...] = ()
        self.buttons: dict[str, QPushButton] = {}
        self._drawn: object = None
        self.names = QLineEdit()
        self.names.setToolTip("From least to most severe, separated by commas")
        self.names.editingFinished.connect(reported(self._rename))
        holder = QWidget()
        self._grid = QGridLayout(holder)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(4)
        self.restore = button("Restore the last strokes on this scan", self._restore)
        stack(self, row("Classes", self.names), row("Paint", holder), self.restore)
        space.viewer.layers.selection.events.active.connect(self._show_brush)

    def refresh(self) -> None:
        space = self.space
        painted = [getattr(c.value, "classes", ()) for c in space.layers("paint").values()]
        self.classes = (painted or [space.classes_to_paint])[-1]
        self.restore.setVisible(not painted and bool(space.folder and has_strokes(space.folder)))
        if layer := space.latest("paint"):
            layer.events.mode.connect(self._show_brush)
            layer.events.selected_label.connect(self._show_brush)
        if self._drawn != (self.classes, space.colour_blind):
            self._drawn = self.classes, space.colour_blind
            self._make_buttons()
        self._show_brush()

    def _make_buttons(self) -> None:
        self.names.setText(", ".join(self.classes))
        for old in self.buttons.values():
            old.setParent(None)
        self.buttons = {}
        colours = class_colours(self.classes, self.space.colour_blind).tolist()
        for at, name in enumerate([*self.classes, ""]):
            made = button(name[:12].replace("&", "&&") or "erase", partial(self._take, name))
            made.setCheckable(True)
            made.setToolTip(name)
            made.setMinimumWidth(30)
            if name:
                swatch = QPixmap(10, 10)
                swatch.fill(QColor.fromRgbF(*colours[at]))
                made.setIcon(QIcon(swatch))
            self.buttons[name] = made
            self._grid.addWidget(made, *divmod(at, _COLUMNS))

    def _show_brush(self) -> None:
        layer, held = self.space.latest("paint"), None
        if isinstance(layer, Labels) and self.space.viewer.layers.selection.active is layer:
            if layer.mode == "erase":
                held = ""
            elif layer.mode != "pan_zoom" and 0 < layer.selected_label <= len(self.classes):
                held = self.classes[layer.selected_label - 1]
        for name, made in self.buttons.items():
            made.setChecked(name == held)

    def _take(self, name: str) -> None:
        try:
            layer = start_painting(self.space.viewer, self.classes)
            if name:
                layer.selected_label = 1 + self.classes.index(name)
            else:
                layer.mode = "erase"
        finally:
            self._show_brush()
        self.space.record(f"mrs.viewer.start_painting(viewer, {list(self.classes)!r})")
        self.taken.emit()

    def _rename(self) -> None:
        try:
            classes = class_names(self.names.text())
            if classes != self.classes:
                if self.space.latest("paint"):
                    start_painting(self.space.viewer, classes)
                self.space.classes = classes
                self.refresh()
        finally:
            self.names.setText(", ".join(self.classes))

    def _restore(self) -> None:
        restore_strokes(self.space.viewer)
        self.space.record("mrs.viewer.restore_strokes(viewer)")
        self.taken.emit()
