from dataclasses import dataclass
from typing import Annotated, Literal

import pytest

import napari_mrs as mrs
from napari_mrs.errors import UnstatedError
from napari_mrs.methods.parameters import parameters_of
from napari_mrs.viewer.widgets.forms import ParameterForm, Questions


def test_a_form_comes_from_the_signature_and_reports_only_changes(qtbot):
    @dataclass
    class Settings:
        tolerance: Annotated[float, {"min": 0}] = 1e-7
        rounds: int = 5000
        kind: Literal["a", "b"] = "a"
        peaks: tuple[float, ...] = (1.3, 2.0)
        width: Annotated[float | None, {"max": 3}] = None

    qtbot.addWidget(form := ParameterForm(parameters_of(Settings), vars(Settings())))
    assert [form.fields[name].value for name in ("tolerance", "rounds")] == [1e-7, 5000]
    assert form.settings() == {}
    form.fields["kind"].value, form.fields["peaks"].value = "b", "0.9, 3.2"
    assert form.settings() == {"kind": "b", "peaks": (0.9, 3.2)}
    form.fields["width"].value = "4"
    with pytest.raises(mrs.InputError, match="width must be"):
        form.settings()


def test_a_form_needs_every_answer(qtbot):
    dialog = Questions(UnstatedError("lacks", {"mhz": (), "select.edit": ("on", "off")}))
    qtbot.addWidget(dialog)
    dialog.fields["mhz"].setText("123,2")
    assert not dialog.open_button.isEnabled()
    dialog.fields["select.edit"].setCurrentIndex(1)
    assert dialog.open_button.isEnabled()
    assert dialog.answers() == {"mhz": 123.2, "select.edit": "off"}
