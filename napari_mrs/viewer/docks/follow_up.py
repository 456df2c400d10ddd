"""The Follow-up dock: two visits side by side, their difference, and the table of change."""

from functools import partial
from pathlib import Path
from typing import Any

import napari.viewer
import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem

from napari_mrs.data import Array, Change, Measure
from napari_mrs.io import CHANGE_SUMMARY, REPORT
from napari_mrs.pipeline import save
from napari_mrs.report import View, criteria, place_of, views_of
from napari_mrs.viewer.display import PLANES
from napari_mrs.viewer.session import title_of
from napari_mrs.viewer.widgets import (
    Dock,
    button,
    combo,
    folder_to_use,
    may_replace,
    row,
    set_items,
    stack,
    text_label,
)

from .follow_up_panes import VisitPanes
from .report_button import open_in_browser

_NO_VISITS = (
    "Open one visit's scans, and then drop the next visit's on the window. They are aligned and "
    "shown side by side here."
)
_EDIT_TIP = "Show that visit in the main view, to outline or map it. Then come back to this tab"
_ROW_HEIGHT, _ROWS_IN_VIEW, _LISTED = 22, 4, 200


class FollowUpDock(Dock):
    def __init__(self, viewer: "napari.viewer.Viewer") -> None:
        super().__init__(viewer)
        self.follow_up, self._worker = self.session.follow_up, self.new_worker()
        self._shown: Change | None = None
        self._views: list[View] = []

        self.panes, self.table = VisitPanes(), ChangeTable()
        self.summary, self.remarks, self.account = (text_label() for _ in range(3))
        self.summary.setStyleSheet("font-weight: bold")
        self.remarks.setStyleSheet("border-left: 3px solid orange; padding-left: 4px")
        self.channel, self.plane = combo("The image that is shown"), combo("The plane")
        self.plane.addItems(PLANES)
        self.swap = button("Swap visits", self.follow_up.swap, "Exchange Before and After")
        self.edit = [
            button(f"Outline “{title}”", partial(self.follow_up.edit, side), _EDIT_TIP)
            for side, title in enumerate(("Before", "After"))
        ]
        self.export = button("Export…", self._export, "Save the tables, difference maps and report")
        self.controls = row(self.channel, self.plane, self.swap, *self.edit, self.export)
        for box in (self.channel, self.plane):
            box.setMaximumWidth(220)
        parts = self.summary, self.remarks, self.panes, self.table, self.account, self.controls
        layout = stack(self, *parts)
        layout.setContentsMargins(4, 0, 4, 2)
        layout.setStretchFactor(self.panes, 1000)
        layout.addStretch(1)
        self.setMinimumHeight(120)  # Behind another tab it must not take the canvas's room.

        self.channel.currentIndexChanged.connect(self._show_view)
        self.plane.currentIndexChanged.connect(self.panes.turn)
        self.table.cellClicked.connect(self._on_row)
        self.panes.pointed.connect(self._on_pointed)
        self.listen(self.follow_up.changed, self._refresh)
        self.in_front.connect(self.follow_up.watch)
        self.on_close.callback(self.follow_up.watch, False)
        self._refresh()

    def _refresh(self) -> None:
        follow_up, change = self.follow_up, self.follow_up.change
        if change is not self._shown and change is not None:
            self._present(change, is_new=self._shown is None or not self._shown.lesions)
        self._shown = change
        if follow_up.is_stale:
            self.summary.setText("Comparing the two visits…")
        elif change:
            self.summary.setText(change.summary + " (simulated data)" * change.simulated)
        else:
            problem = follow_up.problem and f"The visits cannot be compared: {follow_up.problem}."
            self.summary.setText(problem or _NO_VISITS)
        self.table.fill(change, follow_up.is_stale)
        self.remarks.setText(" ".join(change.remarks) if change else "")
        self.remarks.setVisible(bool(change and change.remarks))
        self.panes.setVisible(bool(change and self._views))
        self.account.setVisible(change is not None)
        self.controls.setVisible(bool(follow_up.visits))
        for control in (self.channel, self.plane):
            control.setEnabled(bool(change and self._views))

    def _present(self, change: Change, is_new: bool) -> None:
        before, after = map(title_of, self.follow_up.visits)
        self._views = views_of(change)
        set_items(self.channel, [view.label for view in self._views], self.channel.currentText())
        sentences = criteria(change, briefly=True)
        self.account.setText(" ".join([f"From {before} to {after}.", change.alignment, *sentences]))
        self.account.setToolTip("\n".join(criteria(change)))
        if self._views:
            self._show_view()
            if is_new and change.outlines and change.lesions:
                self.panes.go_to(place_of(change, 1))
            elif self._shown is None:
                self.panes.go_to(self.panes.grid.corners.mean(axis=0))
            if self._shown is None:
                self.panes.turn(self.plane.currentIndex())

    def _show_view(self) -> None:
        if change := self.follow_up.change:
            self.panes.present(self._views[self.channel.currentIndex()], change.outlines)

    def _on_row(self, at: int) -> None:
        change, number = self.follow_up.change, self.table.numbers[at]
        if change and change.outlines and number:
            self.panes.go_to(place_of(change, number))
            self._on_pointed(self.panes.ras)

    def _on_pointed(self, ras: Array) -> None:
        """Select the lesion there, and take the main view to the same place."""
        if (change := self.follow_up.change) is None:
            return
        for outline in change.outlines:
            if (at := outline.grid.voxel_at(ras)) and outline.array[at]:
                self.table.choose(int(outline.array[at]))
                break
        if change.motion is not None and self.viewer.dims.ndim >= 3:
            if self.session.case is self.follow_up.visits[1]:
                ras = np.linalg.solve(change.motion, [*ras, 1])[:3]
            self.display.move_crosshair(self.display.frame.to_world(ras))

    def _export(self) -> None:
        self.follow_up.current_change()  # With none, it says so before a dialog opens.
        if folder := folder_to_use(self, "Export the comparison to a folder"):
            is_taken = (folder / CHANGE_SUMMARY).exists()
            if not is_taken or may_replace(self, folder):
                work = partial(save, self.follow_up.current_change(), folder, overwrite=is_taken)
                self._worker.run(work, self._exported)

    def _exported(self, folder: Path) -> None:
        self.session.notified.emit("info", f"Wrote the tables, maps and report in {folder}")
        open_in_browser(folder / REPORT)


class ChangeTable(QTableWidget):
    """The totals, and then each lesion. A cell is before, after and the change."""

    def __init__(self) -> None:
        super().__init__()
        self.numbers: list[int] = []  # of the lesion in each row, and 0 for the totals
        self.verticalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(_ROW_HEIGHT)
        self.horizontalHeader().setHighlightSections(False)
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QTableWidget.ScrollMode.ScrollPerPixel)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # The keys stay with the canvas.
        self.setWordWrap(False)

    def fill(self, change: Change | None, is_stale: bool) -> None:
        self.setVisible(bool(change and change.lesions))
        if change is None:
            return
        measures = [measure for measure in change.measures if measure.is_main]
        measures.sort(key=lambda measure: "diameter" in measure.name)
        rows = {f"{own['lesion']} {own['status']}": own for own in change.lesions[:_LISTED]}
        if len(rows) > 1:
            rows = {"All lesions": dict(change.totals), **rows}
        self.numbers = [own.get("lesion", 0) for own in rows.values()]
        self.setRowCount(len(rows))
        self.setColumnCount(1 + len(measures))
        self.setHorizontalHeaderLabels(["Lesion", *(measure.heading for measure in measures)])
        for at, (name, own) in enumerate(rows.items()):
            # No number may stand beside an outline that it is not of.
            cells = ("…" if is_stale else _cell(measure, own) for measure in measures)
            for column, text in enumerate((name, *cells)):
                self.setItem(at, column, QTableWidgetItem(text))
        if not is_stale:
            self.resizeColumnsToContents()
        self.setFixedHeight((min(len(rows), _ROWS_IN_VIEW) + 2) * _ROW_HEIGHT - 4)

    def choose(self, lesion: int) -> None:
        if lesion in self.numbers:
            self.selectRow(self.numbers.index(lesion))


def _cell(measure: Measure, own: dict[str, Any]) -> str:
    before, after, percent = measure.worded(own)
    values = f"{before or 'n/a'} → {after or 'n/a'}" if before or after else ""
    return f"{values} ({percent})" if percent else values
