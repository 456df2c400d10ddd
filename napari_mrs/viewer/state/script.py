"""Writing out the Python that repeats what was done in a dock."""

from typing import Any

_IMPORTS = ("import napari_mrs as mrs", "import napari_mrs.viewer")


def script_of(*lines: str) -> str:
    return "\n".join((*_IMPORTS, "", *lines, ""))


def call_code(function: str, /, *arguments: str, **keywords: Any) -> str:
    """The arguments are code already, and the keywords are values."""
    named = (f"{name}={value!r}" for name, value in keywords.items())
    return f"{function}({', '.join([*arguments, *named])})"
