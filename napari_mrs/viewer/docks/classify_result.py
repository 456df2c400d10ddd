"""The lower part of the Classify dock: the verdict, the lesions, and what to do with a result."""

from functools import partial

import numpy as np
from napari.utils.notifications import show_info
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem, QWidget
from superqt import QLabeledDoubleSlider
from superqt.utils import signals_blocked

from napari_mrs.annotation import class_volumes
from napari_mrs.data import Result, Table
from napari_mrs.io import result_files, safe_name
from napari_mrs.pipeline import save
from napari_mrs.viewer import actions
from napari_mrs.viewer.session import Classifier
from napari_mrs.viewer.widgets import (
    Dock,
    button,
    folder_to_use,
    may_replace,
    row,
    set_ticked,
    stack,
    text_label,
    tick_box,
)

_LESION_COLUMNS = {"class": "Lesion", "volume_ml": "mL", "diameter_mm": "Longest, mm"}
_MOST_LESIONS_LISTED = 50
_ROW_HEIGHT = 22


class ResultPanel(QWidget):
    """Shows the session's result, whoever made it."""

    def __init__(self, dock: Dock, classifier: Classifier) -> None:
        super().__init__()
        self._display, self._session, self._classifier = dock.display, dock.session, classifier
        self._saver = dock.new_worker()
        self._shown: Result | None = None
        self.verdict, self.details = text_label(), text_label()
        self.verdict.setStyleSheet("font-weight: bold")
        self.lesions = LesionTable()
        self.lesions.cellClicked.connect(self._go_to_lesion)
        self.threshold = QLabeledDoubleSlider(Qt.Orientation.Horizontal)
        self.threshold.setMinimumWidth(90)
        self.threshold.setRange(0.01, 0.99)
        self.threshold.setValue(classifier.threshold)
        self.threshold.setToolTip("The probability from which a voxel counts as abnormal")
        self.threshold.valueChanged.connect(self._on_threshold)
        self.uncertainty = tick_box(
            "uncertainty", "A layer that is brightest where the two best classes tie"
        )
        self.uncertainty.toggled.connect(self._on_uncertainty)
        self.next = button("Label next", self._label_next, "Go to the voxel most worth labelling")
        self.accept = button("Accept", self._accept, "Make the result a painting, to correct it")
        self.save = button("Save…", self._save, "Write the maps and tables into a folder")
        stack(
            self,
            self.verdict,
            self.details,
            self.lesions,
            row("Threshold", self.threshold, self.uncertainty),
            row(self.next, self.accept, self.save),
        )

    def refresh(self) -> None:
        set_ticked(self.uncertainty, self._classifier.shows_uncertainty)
        if round(self.threshold.value(), 2) != self._classifier.threshold:
            with signals_blocked(self.threshold):
                self.threshold.setValue(self._classifier.threshold)
        result = self._session.result
        self.setVisible(result is not None)
        if result and result is not self._shown:
            self.verdict.setText(f"{result.name}: {result.verdict}")
            self.details.setText("\n".join(_details(result)))
            self.lesions.fill((result.lesions or [])[:_MOST_LESIONS_LISTED])
        self._shown = result

    def _on_threshold(self) -> None:
        self._classifier.set_threshold(threshold := round(self.threshold.value(), 2))
        # The heatmap shows probabilities, so only the labels' outline can show the change.
        for item in self._session.case.result_items:
            if item.role == "labels" and not (layer := self._display.layer_of(item)).visible:
                layer.contour, layer.visible = 1, True
        self._session.record(
            f"result = mrs.thresholded(mrs.viewer.current_result(viewer), {threshold})",
            "mrs.show(viewer, result)",
        )

    def _on_uncertainty(self, on: bool) -> None:
        self._classifier.show_uncertainty(on)
        self._session.record(f"mrs.viewer.show_uncertainty(viewer, {on})")

    def _go_to_lesion(self, at: int) -> None:
        assert self._shown and self._shown.lesions
        centre = [self._shown.lesions[at][f"centre_{axis}_mm"] for axis in "ras"]
        self._display.point_at(self._shown.grid, self._shown.grid.to_indices(centre))

    def _label_next(self) -> None:
        self._classifier.run(*actions.next_label_steps(self._display))
        self._session.record("mrs.viewer.go_to_next_label(viewer)")

    def _accept(self) -> None:
        self._classifier.run(*actions.accept_result_steps(self._display))
        self._session.record("mrs.viewer.accept_result(viewer)")

    def _save(self) -> None:
        result = actions.current_result(self._display.viewer)
        if parent := folder_to_use(self, f"Where to put the folder for {result.name}"):
            folder = parent / safe_name(result.name)
            if result_files(folder) and not may_replace(self, folder):
                return
            work = partial(save, result, folder, overwrite=True)
            self._saver.run(work, lambda saved: show_info(f"Saved in {saved}"))
            self._session.record(f"mrs.save(mrs.viewer.current_result(viewer), {str(folder)!r})")


class LesionTable(QTableWidget):
    """As tall as its rows, up to four."""

    def __init__(self) -> None:
        super().__init__(0, len(_LESION_COLUMNS))
        self.setHorizontalHeaderLabels(list(_LESION_COLUMNS.values()))
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(_ROW_HEIGHT)
        self.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)

    def fill(self, lesions: Table) -> None:
        self.setVisible(bool(lesions))
        self.setRowCount(len(lesions))
        header = self.horizontalHeader().sizeHint().height()
        self.setFixedHeight(header + 6 + _ROW_HEIGHT * min(len(lesions), 4))
        for at, lesion in enumerate(lesions):
            for column, name in enumerate(_LESION_COLUMNS):
                text = f"{at + 1}  {lesion[name]}" if name == "class" else _number(lesion[name])
                self.setItem(at, column, QTableWidgetItem(text))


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
