"""What the window shows until something is open."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QWidget

from napari_mrs.data import Case
from napari_mrs.viewer.session import Session, Worker
from napari_mrs.viewer.widgets import (
    button,
    folder_to_use,
    hint_label,
    mark_next,
    row,
    rule,
    stack,
    text_label,
)

_WHAT_OPENS = """Spectra: a single voxel or an MRSI grid, with the T1 or T2 image that it lies on. \
NIfTI-MRS, DICOM, and the vendors' own files.

Images: PET, T2, ADC and others, as DICOM or NIfTI. Name a NIfTI file by its contents, such as \
pet or adc.

Many cases: a table with a row for each, or a table of spectra.

A saved model, or the folder of a result."""


class StartPanel(QWidget):
    def __init__(
        self,
        open_paths: Callable[[Iterable[Path]], object],
        show: Callable[[Case], object],
        session: Session,
    ) -> None:
        super().__init__()
        self._open, self._show, self._worker = open_paths, show, Worker(session.workers)
        hint = hint_label()
        hint.setText("Drop one patient's scans on this window, in any order.")
        self.files = button("Open files…", self._ask_files)
        self.folder = button("Open a DICOM folder…", self._ask_folder)
        mark_next(self.files, self.files)
        self.brain = button("Brain MRSI", partial(self._simulate, "brain"))
        self.prostate = button("Prostate PET/MRI", partial(self._simulate, "prostate"))
        samples = text_label("Or try a simulated patient:"), row(self.brain, self.prostate)
        opening = hint, row(self.files, self.folder), text_label(_WHAT_OPENS)
        layout = stack(self, *opening, rule(), *samples)
        layout.setContentsMargins(6, 2, 6, 4)
        layout.setSpacing(10)
        layout.addStretch(1)

    def _ask_files(self) -> None:
        self._open(map(Path, QFileDialog.getOpenFileNames(self, "Open scans")[0]))

    def _ask_folder(self) -> None:
        if folder := folder_to_use(self, "Open a DICOM folder"):
            self._open([folder])

    def _simulate(self, phantom: str) -> None:
        def make() -> Case:
            from napari_mrs import phantoms

            return getattr(phantoms, phantom)()

        self._worker.run(make, self._show)
