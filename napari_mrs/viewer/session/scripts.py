"""Writing out the Python that repeats what was done in a dock."""

from typing import Any

from napari_mrs.annotation import Annotations


def script_of(*lines: str) -> str:
    return "\n".join(("import napari_mrs as mrs", "import napari_mrs.viewer", "", *lines, ""))


def call_code(function: str, /, *arguments: str, **keywords: Any) -> str:
    """A call, from arguments that are code already and keywords that are values."""
    named = (f"{name}={value!r}" for name, value in keywords.items())
    return f"{function}({', '.join([*arguments, *named])})"


def annotations_code(annotations: Annotations) -> str:
    table = f"mrs.read_cohort({str(annotations.cohort.path)!r})"
    return f"mrs.Annotations.of({table}, {str(annotations.folder)!r})"
