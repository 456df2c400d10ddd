"""The question at the top of the Classify and Lesions docks, while a case is in doubt."""

from qtpy.QtWidgets import QFrame

from napari_mrs.viewer.widgets import Dock, button, row, stack, text_label


class PatientQuestion(QFrame):
    """Asks whether a file that started a new case is of the patient before it after all.

    It stops no work. Until it is answered the cases stay apart, which is the safe way.
    """

    def __init__(self, dock: Dock) -> None:
        super().__init__()
        self._session = dock.session
        self.text = text_label()
        self.same = button("Same patient", self._join, "Show and use the earlier images again")
        self.other = button("Another patient", dock.session.keep_cases_apart)
        stack(self, self.text, row(self.same, self.other)).setContentsMargins(6, 6, 6, 6)
        self.setStyleSheet("PatientQuestion { border: 2px solid orange; border-radius: 4px }")

    def refresh(self) -> None:
        doubt = self._session.doubt
        self.text.setText(f"{doubt}, so the earlier images are hidden. Is it the same patient?")
        self.setVisible(bool(doubt))

    def _join(self) -> None:
        self._session.join_cases()
        self._session.record("mrs.viewer.join_cases(viewer)")
