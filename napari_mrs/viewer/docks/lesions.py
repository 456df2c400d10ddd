"""The Lesions dock, a view of the session's `Outliner`: find or outline, correct, and export."""

from collections.abc import Callable
from functools import partial
from typing import Any

import napari.viewer
from qtpy.QtCore import Qt
from qtpy.QtGui import QCursor
from qtpy.QtWidgets import QDoubleSpinBox, QInputDialog, QMenu, QWidget

from napari_mrs.annotation import (
    PET_STANDARDS,
    grown,
    only_lesions,
    pet_of,
    pet_thresholded,
    reclassified,
    smoothed,
    without_lesions,
)
from napari_mrs.data import OUTLINE_CLASSES, Array, Result, class_name, is_normal
from napari_mrs.errors import InputError
from napari_mrs.methods import outline_engines
from napari_mrs.viewer import lesion_actions
from napari_mrs.viewer.messages import reported, worded
from napari_mrs.viewer.session import call_code
from napari_mrs.viewer.widgets import (
    Dock,
    Progress,
    button,
    combo,
    hint_label,
    mark_next,
    menu_button,
    row,
    rule,
    scrolling,
    set_items,
    stack,
    text_label,
)

from .lesion_export import Export
from .lesion_sources import Automatic, Shown
from .lesion_table import LesionDetails, LesionTable, number, pet_in
from .patient_question import PatientQuestion

_TOOLS = {
    "Move": "Drag to pan, and click to put the crosshair there",
    "Outline": "Drag a rectangle around a lesion. Click to add to it, right-click to take away",
    "Trace": "Draw around a lesion on one slice",
    "Brush": "Paint the outline. A closed ring is filled",
    "Erase": "Erase part of the outline",
}
_EDITS = {
    "Delete": "Remove the selected lesions",
    "Keep only": "Remove all lesions but the selected ones",
    "Class…": "Give the selected lesions another class",
    "Smooth": "Smooth their edges, over the distance in mm beside these buttons",
    "Grow": "Add a margin of the distance in mm beside these buttons",
    "Shrink": "Remove a margin of the distance in mm beside these buttons",
}
_GUIDE = """1. Go to the slice on which the lesion is largest. A click in another plane, or on \
a hot spot in the projection, goes there.

2. With Outline, drag a rectangle around it. Find lesions searches the whole scan instead.

3. Click what is missing, and right-click what is too much. Ctrl + Z undoes a step.

4. Its measurements appear here, to export or to report.

The wheel zooms, Ctrl + wheel changes the slice, and Shift + drag pans."""
_ALL_CHANNELS, _NEW_CLASS = "all images", "new class…"


class LesionsDock(Dock):
    """From an image to a measured outline, from the top down."""

    def __init__(self, viewer: "napari.viewer.Viewer") -> None:
        super().__init__(viewer)
        self.outliner = self.session.outliner
        self.hint, self.guide = hint_label(), text_label(_GUIDE)
        self.patient = PatientQuestion(self)
        self.automatic, self.tools = Automatic(self), Tools(self)
        self.lesions, self.shown = Lesions(self), Shown(self)
        self.export = Export(self)
        self.progress = Progress(self.export.worker)
        # What comes and goes is under the tools, which then stay where the hand has learnt them.
        parts = self.hint, self.automatic, self.tools, self.shown, rule(), self.automatic.findings
        column = scrolling(*parts, self.guide, self.lesions, growing=self.lesions)
        self.lay_out(self.patient, column, self.export, progress=self.progress)

        self.bind_key("Control-Z", self.display.undo)
        for key in ("Control-Shift-Z", "Control-Y"):
            self.bind_key(key, self.session.drawings.redo)
        self.on_close.callback(setattr, self.display.mouse, "tool", "")
        self.listen(self.outliner.changed, self.refresh)
        self.listen(self.display.mouse.changed, self._on_mouse)
        self.refresh()

    def refresh(self) -> None:
        for part in (self.patient, self.automatic, self.tools, self.shown, self.lesions):
            part.refresh()
        has_lesions = self.session.lesions_shown is not None
        self.guide.setVisible(not has_lesions)
        self.lesions.setVisible(has_lesions)
        self.export.refresh()
        self._show_next_step()

    def _on_mouse(self) -> None:
        if not self.display.mouse.sketch:
            self.tools.refresh()
            self._show_next_step()

    def _show_next_step(self) -> None:
        self.hint.setText(self._next_step())
        steps = self.tools.buttons["Outline"], self.automatic.accept, self.export.report
        done = (self.session.lesions_shown is not None) + (self.session.outline is not None)
        is_idle = self.session.case.anatomy and (done == 2 or self.tools.held == "Move")
        mark_next(steps[done] if is_idle else None, *steps)

    def _next_step(self) -> str:
        session, tool = self.session, self.tools.held
        if self.outliner.problem:
            return f"{worded(self.outliner.problem).rstrip('.')}."
        if not session.case.anatomy:
            return "Drop images on the window, or try File ▸ Open Sample."
        if tool == "Outline" and session.lesions_shown:
            return "Click to add, right-click to take away, or drag a new rectangle."
        if tool == "Outline":
            return "Drag a rectangle around the lesion where it is largest, in any plane."
        if tool == "Trace":
            return "Draw around the lesion every few slices, then click Fill between slices."
        if tool != "Move":
            return f"{_TOOLS[tool]}."
        if session.outline:
            return "Your outline is saved as it changes. Report or export it when it is right."
        if session.lesions_shown:
            return "Accept these lesions, or correct them with the tools below."
        if opened := [x for x in self.display.layers("truth") if x.visible]:
            return f"To measure or correct {opened[-1].name}, choose it under From layer."
        return "Click Outline and drag a rectangle around a lesion, or try Find lesions."

    def record(self, function: str, *arguments: str, **keywords: Any) -> None:
        self.session.record(call_code(f"mrs.viewer.{function}", "viewer", *arguments, **keywords))


class Tools(QWidget):
    """What the mouse does, how the Outline tool finds a lesion, and undo."""

    def __init__(self, dock: LesionsDock) -> None:
        super().__init__()
        self._dock, self._display, self._session = dock, dock.display, dock.session
        self._outliner = dock.outliner
        self.buttons = {x: button(x, partial(self._take, x), tip) for x, tip in _TOOLS.items()}
        for made in self.buttons.values():
            made.setCheckable(True)
            made.setMinimumWidth(30)
        self.by = combo("How the Outline tool finds the lesion's edge")
        self.channel = combo("The images that the Outline tool uses")
        self.classes = combo("The class of what you draw next")
        self.by.activated.connect(lambda: self._outliner.choose(by=self.by.currentText()))
        self.channel.activated.connect(self._on_channel)
        self.classes.activated.connect(reported(self._on_class))
        for box in (self.by, self.channel, self.classes):
            box.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.undo = button("Undo", self._display.undo)
        self.redo = button("Redo", self._session.drawings.redo)
        self.fill = button(
            "Fill between slices",
            self._fill,
            "Interpolate the lesion between the slices that you drew on",
        )
        choices, steps = (
            row(self.by, self.channel, self.classes),
            row(self.undo, self.redo, self.fill),
        )
        stack(self, row(*self.buttons.values()), choices, steps)

    @property
    def held(self) -> str:
        mouse, active = self._display.mouse, self._display.viewer.layers.selection.active
        brush = {"paint": "Brush", "erase": "Erase"}.get(mouse.mode)
        if brush and active is self._display.latest("outline"):
            return brush
        return mouse.tool.capitalize() or "Move"

    def refresh(self) -> None:
        session, outliner, held = self._session, self._outliner, self.held
        for name, made in self.buttons.items():
            made.setChecked(
                name == held and (name != "Move" or self._display.mouse.mode == "pan_zoom")
            )
        has_pet = any(item.is_pet for item in session.case.default_channels)
        set_items(
            self.by, [*outline_engines().offers, *(PET_STANDARDS if has_pet else ())], outliner.by
        )
        set_items(self.channel, [_ALL_CHANNELS, *session.channels], outliner.channel)
        self.channel.setEnabled(outliner.by not in PET_STANDARDS)
        set_items(self.classes, [*self.class_names, _NEW_CLASS], outliner.class_name)
        last, undone = session.case.history.last, session.case.history.undone
        self.undo.setToolTip(f"Undo the {last.name} (Ctrl + Z)" if last else "Nothing to undo")
        self.redo.setToolTip(
            f"Redo the {undone[-1].name} (Ctrl + Y)" if undone else "Nothing to redo"
        )

    @property
    def class_names(self) -> list[str]:
        shown = self._session.lesions_shown or self._session.case.latest("outline")
        names = (*(shown.classes if shown else OUTLINE_CLASSES)[1:], self._outliner.class_name)
        return [name for name in dict.fromkeys(names) if name and not is_normal(name)]

    def _take(self, name: str) -> None:
        try:
            if name in ("Brush", "Erase"):
                layer = lesion_actions.paint_outline(
                    self._display.viewer, self._outliner.class_name
                )
                layer.mode = "paint" if name == "Brush" else "erase"
                self._dock.record("paint_outline")
            elif name == "Move":
                self._display.mouse.take("")
            else:
                # Its layer is then ready for the first lesion.
                self._session.drawings.start_outline()
                self._display.mouse.take("outline" if name == "Outline" else "trace")
                self._outliner.warm_up()
        finally:
            self.refresh()

    def _on_channel(self, at: int) -> None:
        self._outliner.choose(channel=self.channel.currentText() if at else None)

    def _on_class(self) -> None:
        name = self.classes.currentText()
        try:
            name = ask_class(self, self.class_names) if name == _NEW_CLASS else name
            if name:
                self._outliner.choose(class_name=name)
                if self.held == "Brush":
                    self._take("Brush")
        finally:
            self.refresh()

    def _fill(self) -> None:
        lesion_actions.fill_between_slices(self._display, self._dock.lesions.table.chosen)
        self._dock.record("edit_outline", "mrs.filled_between_slices")


def ask_class(parent: QWidget, known: list[str]) -> str:
    name, is_given = QInputDialog.getItem(parent, "Class", "The class of lesion:", known)
    if is_given and is_normal(class_name(name)):
        raise InputError(f"{name} is not a class of lesion. To remove a lesion, click Delete")
    return class_name(name) if is_given else ""


class Lesions(QWidget):
    """The table, its totals, and what can be done to the lesions that are chosen in it."""

    def __init__(self, dock: LesionsDock) -> None:
        super().__init__()
        self._dock, self._display, self._outliner = dock, dock.display, dock.outliner
        self._filled: object = None
        self.goes_to_first = False  # when the next table is ready
        self.table, self.totals, self.details = LesionTable(), text_label(), LesionDetails()
        self.table.clicked.connect(self._go_to)
        self.table.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.table.customContextMenuRequested.connect(self._offer_all)
        self.mm = QDoubleSpinBox()
        self.mm.setRange(0.5, 50)
        self.mm.setDecimals(1)
        self.mm.setValue(2)
        self.mm.setSuffix(" mm")
        self.mm.setToolTip("How far to smooth, grow or shrink")
        self.mm.editingFinished.connect(self.mm.clearFocus)  # or it would keep Ctrl + Z
        self._actions: dict[str, Callable[[], object]] = {
            "Delete": partial(self._edit, "deletion", without_lesions),
            "Keep only": partial(self._edit, "deletion of the others", only_lesions),
            "Class…": self._rename,
            "Smooth": lambda: self._edit("smoothing", smoothed, True, mm=self.mm.value()),
            "Grow": lambda: self._edit("growing", grown, True, mm=self.mm.value()),
            "Shrink": lambda: self._edit("shrinking", grown, True, mm=-self.mm.value()),
        }
        self.buttons = {x: button(x, action, _EDITS[x]) for x, action in self._actions.items()}
        self.pet = menu_button(
            "PET",
            self._standards,
            "Keep the part of the selected lesions that reaches an SUV threshold",
        )
        made = [*self.buttons.values()]
        rows = row(*made[:3], self.pet), row(*made[3:], self.mm)
        layout = stack(self, self.table, self.totals, *rows, self.details)
        for growing in (self.table, self.details):
            layout.setStretchFactor(growing, 1)
        self.table.selectionModel().selectionChanged.connect(self._show_details)
        dock.listen(dock.display.mouse.pointed, self._choose_at)

    def refresh(self) -> None:
        table, session = self._outliner.table, self._dock.session
        self.pet.setVisible(any(item.is_pet for item in session.case.default_channels))
        if table is not self._filled:
            self._filled = table
            self.table.fill(table.rows if table else [])
            goes, self.goes_to_first = self.goes_to_first, self.goes_to_first and not table
            if goes and table and table.rows and isinstance(table.labels, Result):
                self._display.move_crosshair(self._display.frame.to_world(table.point_in(1)))
                self._display.keep_crosshair_in_sight()
            if table and len(table.rows) == 1:
                self.table.choose(1)
            elif table:
                self._choose_at(self._display.plane[0])
        self.table.mark_stale(not self._outliner.is_measured)
        self.totals.setText(self._summary() if self._outliner.is_measured else "Measuring…")
        self._show_details()

    def _show_details(self) -> None:
        table, chosen = self._outliner.table, self.table.chosen
        if table and table.rows and self._outliner.is_measured and table is self._filled:
            self.details.fill(table.rows[(chosen or [1])[0] - 1], table.case.channels)
        else:
            self.details.clear()

    def _summary(self) -> str:
        if (table := self._outliner.table) is None:
            return ""
        count, pet = len(table.rows), pet_in(table.totals)
        if not count:
            return "No lesion."
        text = f"{count} lesion{'s' * (count > 1)}, {number(table.totals['volume_ml'])} mL"
        if pet:
            text += f", TLG {number(table.totals[f'{pet}_tlg'])}"
            text += "" if table.case.channels[pet].unit else ". PET is assumed to be in SUV"
        return f"{text}."

    def _choose_at(self, point: Array) -> None:
        if table := self._outliner.table:
            voxel = table.lesions.grid.voxel_at(point)
            self.table.choose(table.lesions.number_at(voxel) if voxel else 0)

    def _go_to(self, index: Any) -> None:
        if table := self._outliner.table:
            grid, point = (
                table.lesions.grid,
                table.point_in(self.table.rows.rows[index.row()]["lesion"]),
            )
            go = (
                self._display.go_to if self._display.mouse.has_crosshair else self._display.point_at
            )
            go(grid, grid.to_indices(point))

    def _chosen(self) -> list[int]:
        lesion_actions.lesions_shown(self._dock.session)  # It says so if there are none.
        if not (chosen := self.table.chosen):
            raise InputError("no lesion is selected; click its row first")
        return chosen

    def _edit(
        self, name: str, function: Callable[..., Any], fine: bool = False, **keywords: Any
    ) -> None:
        chosen = self._chosen()
        self._outliner.edit(name, partial(function, **keywords), chosen, fine)
        self._dock.record("edit_outline", f"mrs.{function.__name__}", **keywords, lesions=chosen)

    def _rename(self) -> None:
        self._chosen()
        if name := ask_class(self, self._dock.tools.class_names):
            self._outliner.edit(
                "change of class", partial(reclassified, name=name), self.table.chosen
            )
            self._dock.record(
                "edit_outline", "mrs.reclassified", name=name, lesions=self.table.chosen
            )

    def _standards(self) -> dict[str, Callable[[], object]]:
        return {name: partial(self._threshold, name) for name in PET_STANDARDS}

    def _threshold(self, name: str) -> None:
        chosen, pet = self._chosen(), pet_of(self._dock.session.images_to_outline())
        self._outliner.edit(
            name, partial(pet_thresholded, pet=pet, **PET_STANDARDS[name]), chosen, True
        )
        channel = next(key for key, image in self._dock.session.channels.items() if image is pet)
        code = f"mrs.viewer.case_of(viewer).channels[{channel!r}]"
        self._dock.record(
            "edit_outline", "mrs.pet_thresholded", code, lesions=chosen, **PET_STANDARDS[name]
        )

    def _offer_all(self) -> None:
        menu = QMenu(self)
        for text, action in (
            self._actions | ({} if self.pet.isHidden() else self._standards())
        ).items():
            menu.addAction(text).triggered.connect(reported(action))
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.popup(QCursor.pos())
