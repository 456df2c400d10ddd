"""Asking for what a file does not state."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QApplication,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QLabel,
    QLineEdit,
)

from napari_mrs.errors import UnstatedError

T = TypeVar("T")

_LABELS = {"mhz": "Frequency (MHz)", "dwell": "Dwell time (s)", "echo_time": "Echo time (s)"}


class Questions(QDialog):
    """A form that starts empty, since nothing may be guessed."""

    def __init__(self, error: UnstatedError) -> None:
        super().__init__(QApplication.activeWindow())
        self.setWindowTitle("The file leaves something open")
        form = QFormLayout(self)
        reason = QLabel(str(error), wordWrap=True)
        reason.setTextFormat(Qt.TextFormat.PlainText)
        form.addRow(reason)
        self.fields: dict[str, QComboBox | QLineEdit] = {}
        for name, answers in error.questions.items():
            field: QComboBox | QLineEdit
            if answers:
                field = QComboBox()
                field.addItems([str(answer) for answer in answers])
                field.setCurrentIndex(-1)
                field.currentIndexChanged.connect(self._check)
            else:
                field = QLineEdit()
                field.textChanged.connect(self._check)
            self.fields[name] = field
            words = name.removeprefix("select.").replace("_", " ").capitalize()
            form.addRow(_LABELS.get(name, words), field)
        kinds = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(kinds.Open | kinds.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        form.addRow(buttons)
        self.open_button = buttons.button(kinds.Open)
        self._check()

    def answers(self) -> dict[str, Any]:
        """By question; None where there is no valid answer yet."""
        return {name: _answer(field) for name, field in self.fields.items()}

    def _check(self) -> None:
        self.open_button.setEnabled(None not in self.answers().values())


def _answer(field: QComboBox | QLineEdit) -> Any:
    if isinstance(field, QComboBox):
        return field.currentText() or None
    try:
        number = float(field.text().replace(",", "."))
    except ValueError:
        return None
    return number if 0 < number < float("inf") else None


def asking(read: Callable[..., T]) -> T | None:
    """Call `read` with the answers that it needs as keywords. None if the user declines."""
    stated: dict[str, Any] | None = {}
    while stated is not None:
        try:
            return read(**stated)
        except UnstatedError as error:
            stated = ask(error, stated)
    return None


def ask(error: UnstatedError, stated: Mapping[str, Any]) -> dict[str, Any] | None:
    """The keywords of `read` with the user's answers added, or None if they cancel."""
    if not error.questions:
        raise error
    dialog = Questions(error)
    if not dialog.exec():
        return None
    stated = dict(stated)
    for name, answer in dialog.answers().items():
        if name.startswith("select."):
            stated["select"] = {**stated.get("select", {}), name.removeprefix("select."): answer}
        else:
            stated[name] = answer
    return stated
