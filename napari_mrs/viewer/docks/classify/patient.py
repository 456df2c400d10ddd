"""Asking whether a file that started a new case is of the patient before it after all."""

from qtpy.QtWidgets import QFrame

from napari_mrs.viewer.actions.showing import join_cases
from napari_mrs.viewer.layers.content import Visit
from napari_mrs.viewer.state.belonging import open_doubt
from napari_mrs.viewer.state.workspace import Workspace
from napari_mrs.viewer.widgets.controls import button, row, stack, words


class PatientQuestion(QFrame):
    """It stops no work. Until it is answered the cases stay apart, which is the safe way."""

    def __init__(self, space: Workspace) -> None:
        super().__init__()
        self.space = space
        self._answered: Visit | None = None
        self.text = words()
        self.same = button("Same patient", self._join, "Show and use the earlier images again")
        self.other = button("Another patient", self._dismiss)
        stack(self, self.text, row(self.same, self.other)).setContentsMargins(6, 6, 6, 6)
        self.setStyleSheet("PatientQuestion { border: 2px solid orange; border-radius: 4px }")

    def refresh(self) -> None:
        doubt = "" if self.space.visit is self._answered else open_doubt(self.space)
        self.text.setText(f"{doubt}, so the earlier images are hidden. Is it the same patient?")
        self.setVisible(bool(doubt))

    def _join(self) -> None:
        join_cases(self.space.viewer)
        self.space.record("mrs.viewer.join_cases(viewer)")

    def _dismiss(self) -> None:
        self._answered = self.space.visit
        self.hide()
