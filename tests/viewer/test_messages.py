import ast
import re
from pathlib import Path

import pytest

import napari_mrs as mrs
from napari_mrs.errors import ALLOW_MISMATCH, Remedy
from napari_mrs.viewer.messages import worded


@pytest.mark.parametrize(
    ("remedy", "advice"),
    [
        (ALLOW_MISMATCH, "ticking “Go on despite a mismatch” goes on, and marks the result"),
        (Remedy("channels", "{} drops it"), "the Channels list in the Classify dock drops it"),
        (Remedy("order", "{} sets one"), "the Classes field in the Classify dock sets one"),
        (Remedy("weight_kg", "give {}"), "give “Weight, kg”"),
        (Remedy("folds", "lower {}"), "lower the Python keyword folds"),
    ],
)
def test_a_remedy_is_worded_as_its_control(remedy, advice):
    assert worded(mrs.InputError("the scan is odd", remedy)) == f"The scan is odd; {advice}"


def test_a_files_name_keeps_its_letter_case():
    assert worded(mrs.InputError("t2.nii is cut short")) == "t2.nii is cut short"


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("/data/my study/p01/t2.nii: cut short: 1/2", "p01/t2.nii: cut short: 1/2"),
        (r"C:\Users\me\p01\t2.nii: cut short", r"p01\t2.nii: cut short"),
        ("cho/naa/cr: expected one ratio", "cho/naa/cr: expected one ratio"),
    ],
)
def test_a_long_path_does_not_fill_the_notification(said, shown):
    assert worded(mrs.InputError(said)) == shown


def test_no_message_that_a_dock_can_show_names_a_command_line_option():
    core = Path(mrs.__file__).parent
    files = [path for path in core.rglob("*.py") if core / "cli" not in path.parents]
    files += (core.parent / "plugins").glob("napari_mrs_*/*.py")
    calls = (
        node
        for path in files
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Call) and re.search("Error$|warning$", ast.unparse(node.func))
    )
    messages = list(map(ast.unparse, calls))
    assert len(messages) > 100
    assert [message for message in messages if re.search(r"[ (]--[a-z]", message)] == []
