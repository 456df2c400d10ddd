"""The API reference lists every public name, and describes every parameter."""

import inspect
import re
from pathlib import Path

import pytest
from docstring_parser import Style, parse

import napari_mrs as mrs

PUBLIC = {
    f"{module.__name__}.{name}": value
    for module in (mrs, mrs.viewer, mrs.phantoms)
    for name in module.__all__
    if inspect.isfunction(value := getattr(module, name)) or inspect.isclass(value)
}


def test_every_public_name_is_listed():
    page = (Path(__file__).parents[1] / "docs/api.md").read_text("utf-8")
    listed = {
        f"{module}.{name}"
        for module, names in re.findall(r"currentmodule:: (\S+)(.*?)```", page, re.S)
        for name in re.findall(r"^   (\w+)$", names, re.M)
    }
    assert listed == PUBLIC.keys() - {"napari_mrs.show"}  # It stands among the viewer's.


@pytest.mark.parametrize("name", [name for name in PUBLIC if inspect.isfunction(PUBLIC[name])])
def test_every_parameter_is_described(name):
    described = {
        parameter.lstrip("*")
        for entry in parse(inspect.getdoc(PUBLIC[name]) or "", Style.NUMPYDOC).params
        for parameter in entry.arg_name.split(", ")
    }
    # The page says once what `viewer` is.
    assert described == inspect.signature(PUBLIC[name]).parameters.keys() - {"viewer"}
