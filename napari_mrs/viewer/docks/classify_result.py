"""The lower part of the Classify dock: a result's details, and what to do with it."""

from functools import partial
from typing import Any

import numpy as np
from napari.utils.notifications import show_info
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QWidget
from superqt import QLabeledDoubleSlider
from superqt.utils import signals_blocked

from napari_mrs.annotation import class_volumes
from napari_mrs.data import Result, caveats_of
from napari_mrs.pipeline import save
from napari_mrs.spectra import metabolite_name
from napari_mrs.viewer import actions, lesion_actions
from napari_mrs.viewer.session import Classifier
from napari_mrs.viewer.widgets import (
    Dock,
    button,
    folder_for_result,
    row,
    rule,
    set_ticked,
    stack,
    text_label,
    tick_box,
)

from .lesion_table import LesionTable, number
from .report_button import report_button


class ResultPanel(QWidget):
    """Shows the session's result, whoever made it."""

    def __init__(self, dock: Dock, classifier: Classifier) -> None:
        super().__init__()
        self._display, self._session, self._classifier = dock.display, dock.session, classifier
        self.worker, self._may_accept = dock.new_worker(), dock.may_accept
        self._shown: Result | None = None
        self.details, self.regions = text_label(), LesionTable()
        self.regions.clicked.connect(self._go_to)
        self.threshold = QLabeledDoubleSlider(Qt.Orientation.Horizontal)
        self.threshold.setMinimumWidth(90)
        self.threshold.setRange(0.01, 0.99)
        self.threshold.setValue(classifier.threshold)
        self.threshold.setToolTip("A voxel counts as abnormal at or above this probability")
        self.threshold.valueChanged.connect(self._on_threshold)
        self.uncertainty = tick_box(
            "uncertainty", "Highlight the voxels in which two classes are about equally likely"
        )
        self.uncertainty.toggled.connect(self._on_uncertainty)
        self.next = button(
            "Label next", self._label_next, "Go to the voxel where a stroke would help most"
        )
        self.accept = button(
            "Accept", self._accept, "Copy this map into your own labels, to correct it by hand"
        )
        self.save = button("Save…", self._save, "Write the maps and tables into a folder")
        self.report = report_button(dock, self.worker)
        self.review = row(self.next, self.uncertainty)  # The dock puts it beside the brushes.
        self._threshold = row("Threshold", self.threshold)
        self.buttons = row(self.report, self.save, self.accept)  # and these always in sight
        stack(self, rule(), self.details, self.regions, self._threshold)

    def refresh(self) -> None:
        set_ticked(self.uncertainty, self._classifier.shows_uncertainty)
        if round(self.threshold.value(), 2) != self._classifier.threshold:
            with signals_blocked(self.threshold):
                self.threshold.setValue(self._classifier.threshold)
        result = self._session.result
        self.setVisible(result is not None)
        self.buttons.setVisible(result is not None)
        is_map = result is not None and result.labels.size > 1
        for part in (self.review, self.accept):
            part.setVisible(is_map)
        self._threshold.setVisible(bool(result and is_map and result.roles[0] == "normal"))
        if result and result is not self._shown:
            regions = result.lesions if result.voxels else None  # Those of images have their dock.
            self.regions.fill([_in_brief(region) for region in regions or []])
            self.regions.setVisible(bool(regions))
            self.details.setText("\n".join(_details(result)))
        self._shown = result

    def _go_to(self, index: Any) -> None:
        result = actions.current_result(self._display.viewer)
        region = (result.lesions or [])[self.regions.rows.rows[index.row()]["lesion"] - 1]
        grid = result.grid
        centre = [region[f"centre_{axis}_mm"] for axis in "ras"]
        self._display.point_at(grid, np.round(grid.to_indices(centre)))

    def _on_threshold(self) -> None:
        self._classifier.set_threshold(threshold := round(self.threshold.value(), 2))
        # The heatmap shows probabilities, so only the labels' outline can show the change.
        for item in self._session.case.result_items:
            if item.role == "labels" and not (layer := self._display.layer_of(item)).visible:
                layer.contour, layer.visible = int(not item.shows_lesions), True
        self._session.record(
            f"result = mrs.thresholded(mrs.viewer.current_result(viewer), {threshold})",
            "mrs.show(viewer, result)",
        )

    def _on_uncertainty(self, on: bool) -> None:
        self._classifier.show_uncertainty(on)
        self._session.record(f"mrs.viewer.show_uncertainty(viewer, {on})")

    def _label_next(self) -> None:
        self._classifier.run(*actions.next_label_steps(self._display))
        self._session.record("mrs.viewer.go_to_next_label(viewer)")

    def _accept(self) -> None:
        if not self._may_accept():
            return
        if actions.accept(self._display) == "strokes":
            self._display.take_brush(self._session.case.items("strokes")[-1])
        self._session.record("mrs.viewer.accept_result(viewer)")

    def _save(self) -> None:
        result = actions.current_result(self._display.viewer)
        if (folder := folder_for_result(self, result.name)) is None:
            return
        if self._session.outline:  # What the user has corrected is what counts.
            work = lesion_actions.export_work(self._session, folder, None, overwrite=True)
            self._session.record(f"mrs.viewer.export_lesions(viewer, {str(folder)!r})")
        else:
            work = partial(save, result, folder, overwrite=True)
            self._session.record(f"mrs.save(mrs.viewer.current_result(viewer), {str(folder)!r})")
        self.worker.run(work, lambda saved: show_info(f"Saved in {saved}"))


def _in_brief(region: dict[str, Any]) -> dict[str, Any]:
    """Its size and its first mean ratios, under their usual names."""
    means = [name for name in region if name.endswith("_mean")][:3]
    ratios = {"/".join(map(metabolite_name, name.split("_")[:-1])): region[name] for name in means}
    return {name: region.get(name) for name in ("lesion", "class", "volume_ml")} | ratios


def _details(result: Result) -> list[str]:
    lines = [caveats_of(result)]
    if result.labels.size > 1:
        amounts = [
            f"{row['class']} {row['voxels']} voxels"
            if np.isnan(row["volume_ml"])
            else f"{row['class']} {number(row['volume_ml'])} mL"
            for row in class_volumes(result)
        ]
        lines.append(" · ".join(amount.replace(" ", "\N{NO-BREAK SPACE}") for amount in amounts))
        if result.voxels and (counts := result.left_out_counts):
            lines.append("Left out: " + ", ".join(f"{n} {why}" for why, n in counts.items()) + ".")
    cases = result.provenance.get("training_cases", 0)
    trained = f"{cases} {'simulated ' * result.learnt_from_simulation}cases" if cases > 1 else ""
    source = f", trained on {trained}" if trained else ", on simulated data"
    if method := result.provenance.get("method"):
        lines.append(f"Method: {method}" + (source if trained or result.simulated else "") + ".")
    elif result.simulated:
        lines.append("Based on simulated data.")
    lines += [f"Mismatch: {mismatch}." for mismatch in result.mismatches]
    lines += [f"Not checked: {', '.join(result.unchecked)}."] * bool(result.unchecked)
    return list(filter(None, lines))
