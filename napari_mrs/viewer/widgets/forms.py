"""Forms: one for a signature's parameters, and one that asks what a file does not state."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from math import floor, log10
from typing import Any, Literal, TypeVar, get_origin

from magicgui.widgets import LineEdit, create_widget
from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QApplication,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QLabel,
    QLineEdit,
    QListWidget,
    QVBoxLayout,
    QWidget,
)

from napari_mrs.errors import InputError, UnstatedError
from napari_mrs.methods import Parameter

T = TypeVar("T")

_LABELS = {"mhz": "Frequency (MHz)", "dwell": "Dwell time (s)", "echo_time": "Echo time (s)"}
_LABELS["aif_kind"] = "Concentration in"
_UNLIMITED = {"min": -(10**9), "max": 10**9}


class ParameterForm(QWidget):
    """A field for each parameter, which magicgui builds. They start from `values`."""

    def __init__(self, parameters: Mapping[str, Parameter], values: Mapping[str, Any]) -> None:
        super().__init__()
        self._parameters = parameters
        self.fields = {name: _field(p, values.get(name)) for name, p in parameters.items()}
        self._start = {name: field.value for name, field in self.fields.items()}
        layout = QFormLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setVerticalSpacing(3)
        for field in self.fields.values():
            layout.addRow(field.label, field.native)

    def settings(self) -> dict[str, Any]:
        """What the user changed, checked and converted. The rest keep their exact values."""
        return {name: _checked(self._parameters[name], v) for name, v in self.typed().items()}

    def typed(self) -> dict[str, Any]:
        """What the user changed, converted where it is valid, and as it was typed where not."""
        changed = {n: f.value for n, f in self.fields.items() if f.value != self._start[n]}
        for name, value in changed.items():
            with suppress(InputError):
                changed[name] = _checked(self._parameters[name], value)
        return changed


def _checked(parameter: Parameter, value: Any) -> Any:
    decimal_comma = parameter.type is float and isinstance(value, str)
    return parameter.checked(value.replace(",", ".") if decimal_comma else value)


def _field(parameter: Parameter, value: Any) -> Any:
    kind, options = parameter.type, dict[str, Any]()
    if not parameter.optional and value is not None:
        if kind in (int, float):
            options = _UNLIMITED | dict(parameter.limits)
        if kind is float:
            options["step"] = 10.0 ** (floor(log10(abs(value) or 1)) - 1)
        if options or kind is bool or get_origin(kind) is Literal:
            field = create_widget(value, kind, parameter.name, options=options)
            field.tooltip = parameter.description
            return field
    # Text is parsed as on the command line, so that it can hold a list, or nothing.
    text = ", ".join(map(str, value)) if isinstance(value, tuple | list) else value
    field = LineEdit(value="" if value is None else str(text), name=parameter.name)
    field.tooltip = f"{parameter.description} It takes {parameter.allowed}.".strip()
    field.native.setPlaceholderText("not set")
    return field


class Questions(QDialog):
    """A form that starts empty, since nothing may be guessed."""

    def __init__(self, error: UnstatedError) -> None:
        super().__init__(QApplication.activeWindow())
        self.setWindowTitle("More information is needed")
        form = QFormLayout(self)
        reason = QLabel(error.problem, wordWrap=True)  # The form itself is the remedy.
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


class SeriesList(QDialog):
    """The series of a patient's folder, to tick those that are wanted."""

    def __init__(self, labels: Sequence[str]) -> None:
        super().__init__(QApplication.activeWindow())
        self.setWindowTitle("Open DICOM series")
        self.series = QListWidget()
        self.series.addItems(list(labels))
        for at in range(len(labels)):
            self.series.item(at).setCheckState(Qt.CheckState.Unchecked)
        kinds = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(kinds.Open | kinds.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.open_button = buttons.button(kinds.Open)
        self.open_button.setEnabled(False)
        self.series.itemChanged.connect(lambda: self.open_button.setEnabled(bool(self.ticked)))
        layout = QVBoxLayout(self)
        for part in (QLabel("Tick the series to open together."), self.series, buttons):
            layout.addWidget(part)
        self.resize(420, 360)

    @property
    def ticked(self) -> list[str]:
        items = map(self.series.item, range(self.series.count()))
        return [item.text() for item in items if item.checkState() == Qt.CheckState.Checked]


def ask_each(error: UnstatedError, stated: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The keywords of `read` for each scan that the user wants of a file or folder."""
    if list(error.questions) != ["select.series"]:
        return [] if (answered := ask(error, stated)) is None else [answered]
    dialog, select = SeriesList(error.questions["select.series"]), stated.get("select", {})
    chosen = dialog.ticked if dialog.exec() else []
    return [{**stated, "select": {**select, "series": label}} for label in chosen]


def ask_until_read(read: Callable[..., T]) -> T | None:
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
