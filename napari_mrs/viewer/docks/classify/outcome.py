"""The verdict, the lesions, and what can be done with a result."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Layer
from napari.utils.notifications import show_info
from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QCheckBox,
    QHeaderView,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)
from superqt import QLabeledDoubleSlider

from napari_mrs.annotation import class_volumes, next_to_label
from napari_mrs.data import Result
from napari_mrs.io import result_files, safe_name
from napari_mrs.pipeline import save
from napari_mrs.viewer.actions import showing
from napari_mrs.viewer.actions.annotating import accepting
from napari_mrs.viewer.actions.gathering import strokes_of
from napari_mrs.viewer.layers.content import Content
from napari_mrs.viewer.state.workspace import Workspace
from napari_mrs.viewer.widgets.controls import button, folder_to_use, may_replace, row, stack, words
from napari_mrs.viewer.widgets.work import Runner, reported

from .runs import USUAL_THRESHOLD, View, is_preview

_LESION_COLUMNS = {"class": "Lesion", "volume_ml": "mL", "diameter_mm": "Longest, mm"}
_MOST_LESIONS_LISTED = 50
_ROW_HEIGHT = 22


class Outcome(QWidget):
    """Shows the workspace's current result, whoever made it."""

    def __init__(self, space: Workspace, run: Callable[..., None]) -> None:
        super().__init__()
        self.space, self._run = space, run
        self._saver = Runner(self, space)
        self._shown: Result | None = None
        self._before_preview: list[Content] = []
        self.verdict, self.details = words(), words()
        self.verdict.setStyleSheet("font-weight: bold")
        self.lesions = QTableWidget(0, len(_LESION_COLUMNS))
        self.lesions.setHorizontalHeaderLabels(list(_LESION_COLUMNS.values()))
        self.lesions.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.lesions.verticalHeader().hide()
        self.lesions.verticalHeader().setDefaultSectionSize(_ROW_HEIGHT)
        self.lesions.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        self.lesions.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.lesions.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.lesions.cellClicked.connect(self._go_to_lesion)
        self.threshold = QLabeledDoubleSlider(Qt.Orientation.Horizontal)
        self.threshold.setMinimumWidth(90)
        self.threshold.setRange(0.01, 0.99)
        self.threshold.setValue(USUAL_THRESHOLD)
        self.threshold.setToolTip("The probability from which a voxel counts as abnormal")
        self.threshold.valueChanged.connect(reported(self._on_threshold))
        self.doubt = QCheckBox("uncertainty")
        self.doubt.setToolTip("A layer that is brightest where the two best classes tie")
        self.doubt.toggled.connect(reported(self._redraw))
        self.next = button("Label next", self._label_next, "Go to the voxel most worth labelling")
        self.accept = button("Accept", self._accept, "Make the result a painting, to correct it")
        self.save = button("Save…", self._save, "Write the maps and tables into a folder")
        stack(
            self,
            self.verdict,
            self.details,
            self.lesions,
            row("Threshold", self.threshold, self.doubt),
            row(self.next, self.accept, self.save),
        )

    def view(self) -> View:
        threshold, space = round(self.threshold.value(), 2), self.space
        return View(threshold, self.doubt.isChecked(), space.colour_blind, space.plane)

    def put(self, contents: list[Content]) -> None:
        """napari is slow to add a layer, so the window gets a turn between two."""
        old = showing.result_layers(self.space)
        showing.put_result(self.space, contents[: len(old) + 1], old)
        if contents[len(old) + 1 :]:
            self._run(lambda: contents, self.put)

    def put_preview(self, contents: list[Content]) -> None:
        heatmaps = self._heatmaps()
        if not any(map(is_preview, heatmaps.values())):
            self._before_preview = list(heatmaps.values())
        showing.put_result(self.space, contents, list(heatmaps))

    def drop_preview(self) -> None:
        """After a run was stopped, its one slice must not stand beside an older verdict."""
        before, self._before_preview = self._before_preview, []
        if any(map(is_preview, (heatmaps := self._heatmaps()).values())):
            showing.put_result(self.space, before, list(heatmaps))

    def _heatmaps(self) -> dict[Layer, Content]:
        shown = showing.result_layers(self.space)
        return {layer: c for layer, c in self.space.layers("heatmap").items() if layer in shown}

    def refresh(self) -> None:
        result = self.space.result
        self.setVisible(result is not None)
        if result is None or result is self._shown:
            self._shown = result
            return
        self._shown = result
        self.verdict.setText(f"{result.name}: {result.verdict}")
        self.details.setText("\n".join(_details(result)))
        lesions = (result.lesions or [])[:_MOST_LESIONS_LISTED]
        self.lesions.setVisible(bool(lesions))
        self.lesions.setRowCount(len(lesions))
        header = self.lesions.horizontalHeader().sizeHint().height()
        self.lesions.setFixedHeight(header + 6 + _ROW_HEIGHT * min(len(lesions), 4))
        for at, lesion in enumerate(lesions):
            for column, name in enumerate(_LESION_COLUMNS):
                text = f"{at + 1}  {lesion[name]}" if name == "class" else _number(lesion[name])
                self.lesions.setItem(at, column, QTableWidgetItem(text))

    def _redraw(self) -> None:
        result = showing.current_result(self.space.viewer)
        self._run(partial(self.view().contents, result, self.space.made_by), self.put)
        self.space.record(f"mrs.viewer.show_uncertainty(viewer, {self.doubt.isChecked()})")

    def _on_threshold(self) -> None:
        self._redraw()
        # The heatmap shows probabilities, so only the labels' outline can show the change.
        with self.space.changing():
            for layer in self.space.layers("labels"):
                if layer in showing.result_layers(self.space) and not layer.visible:
                    layer.contour, layer.visible = 1, True
        value = self.view().threshold
        self.space.record(
            f"result = mrs.thresholded(mrs.viewer.current_result(viewer), {value})",
            "mrs.show(viewer, result)",
        )

    def _go_to_lesion(self, at: int) -> None:
        assert self._shown and self._shown.lesions
        centre = [self._shown.lesions[at][f"centre_{axis}_mm"] for axis in "ras"]
        self.space.point_at(self._shown.grid, self._shown.grid.to_indices(centre))

    def _label_next(self) -> None:
        result = showing.current_result(self.space.viewer)
        work = partial(next_to_label, result, strokes_of(self.space))
        self._run(work, partial(self.space.point_at, result.grid))
        self.space.record("mrs.viewer.go_to_next_label(viewer)")

    def _accept(self) -> None:
        self._run(*accepting(self.space))
        self.space.record("mrs.viewer.accept_result(viewer)")

    def _save(self) -> None:
        result = showing.current_result(self.space.viewer)
        if parent := folder_to_use(self, f"Where to put the folder for {result.name}"):
            folder = parent / safe_name(result.name)
            if result_files(folder) and not may_replace(self, folder):
                return
            self._saver.run(partial(save, result, folder, overwrite=True), _say_saved)
            self.space.record(f"mrs.save(mrs.viewer.current_result(viewer), {str(folder)!r})")


def _say_saved(folder: Any) -> None:
    show_info(f"Saved in {folder}")


def _number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def _details(result: Result) -> list[str]:
    amounts = [
        f"{row['class']} {row['voxels']} voxels"
        if np.isnan(row["volume_ml"])
        else f"{row['class']} {_number(row['volume_ml'])} mL"
        for row in class_volumes(result)
    ]
    lines = [result.grounds, ", ".join(amounts)]
    if result.voxels and (counts := result.left_out_counts):
        lines.append("Left out: " + ", ".join(f"{count} {why}" for why, count in counts.items()))
    if (method := result.provenance.get("method")) and (
        n := result.provenance.get("training_cases")
    ):
        lines.append(f"By {method}, which learnt from {'one case' if n == 1 else f'{n} cases'}.")
    lines += ["The model was trained on simulated data."] * result.simulated
    lines += [f"Mismatch: {mismatch}." for mismatch in result.mismatches]
    return lines + [f"Not checked: {', '.join(result.unchecked)}."] * bool(result.unchecked)
