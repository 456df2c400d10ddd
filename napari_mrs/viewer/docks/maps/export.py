"""The page that writes labels as DICOM SEG."""

from typing import Any

from napari_mrs.errors import InputError
from napari_mrs.viewer.state.belonging import refuse_stranger
from napari_mrs.viewer.state.workspace import Workspace
from napari_mrs.viewer.widgets.controls import button, file_to_save, row, stack, words
from napari_mrs.viewer.widgets.work import Runner

from .page import Page, call
from .picking import LayerChoice, SeriesPath


def export_seg(*arguments: Any, **keywords: Any) -> None:
    """Imported on use, off the UI thread: highdicom takes a second."""
    from napari_mrs.io import export_seg

    export_seg(*arguments, **keywords)


class SegPage(Page):
    title = "Export as DICOM SEG"

    def __init__(self, space: Workspace, runner: Runner) -> None:
        super().__init__(space, runner)
        self.outline = LayerChoice(
            space, lambda c: c.layer_type == "labels", usual=lambda c: c.value is space.result
        )
        self.dicom = SeriesPath()
        self.export = button("Export…", self._export)
        hint = words(
            "The file joins the study of the DICOM series that you pick, "
            "and so carries that patient's name and ID."
        )
        stack(self, hint, row("Labels", self.outline), self.dicom, self.export, self.said)

    def forget(self) -> None:
        super().forget()
        self.dicom.set(None)

    def _export(self) -> None:
        lacking = "there are no labels to export; classify the case, or open an outline"
        labels, source = self.outline.needed(lacking), self.dicom.path
        if source is None:
            raise InputError("open the DICOM series that the labels belong to")
        refuse_stranger(source, self.space)
        if path := file_to_save(self, "Export as DICOM SEG", "seg.dcm", "DICOM (*.dcm)"):
            made = call(export_seg, labels, str(source), str(path))
            self.run(made, lambda _: self.said.setText(f"Wrote {path.name}."), "{}")
