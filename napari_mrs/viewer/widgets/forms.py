"""A form that magicgui builds from a signature's parameters."""

from collections.abc import Mapping
from math import floor, log10
from typing import Any, Literal, get_origin

from magicgui.widgets import LineEdit, create_widget
from qtpy.QtWidgets import QFormLayout, QWidget

from napari_mrs.methods import Parameter

_UNLIMITED = {"min": -(10**9), "max": 10**9}


class ParameterForm(QWidget):
    """A field a parameter, starting from `values`."""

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
        changed = (
            field for field in self.fields.values() if field.value != self._start[field.name]
        )
        return {
            field.name: _checked(self._parameters[field.name], field.value) for field in changed
        }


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
