"""The commands that open napari: demo and view."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import napari_mrs as mrs
from napari_mrs.errors import InputError
from napari_mrs.progress import watching

from . import options as o


def demo(
    output: o.Folder = Path("demo"),
    viewer: Annotated[
        bool, Option(help="Open napari on the result, if there is a display.")
    ] = True,
) -> None:
    """Train on simulated scans, map them, and open the result."""
    from .demo import DEMO_PICTURE, run_demo

    shown = run_demo(output)
    for _, result in shown:
        print(f"{result.name} (simulated): {mrs.finding_of(result)}")
    print(f"Results and reports: {output.absolute() / 'results'}")
    print(f"Picture: {output.absolute() / DEMO_PICTURE}")
    if viewer and _has_display():
        _launch(shown[0])
    elif viewer:
        print("There is no display, so napari stays closed.")


def view(
    files: Annotated[list[Path], Argument(help="Scans, result folders or a cohort table.")],
    stated: o.StatedOfOne,
) -> None:
    """Open files in napari."""
    if missing := [str(file) for file in files if not file.exists()]:
        raise InputError(f"{', '.join(missing)}: no such file")
    if not _has_display():
        raise InputError("there is no display to open napari on; 'napari-mrs info' needs none")
    _launch([mrs.read(file, **stated) for file in files] if stated else files)


def _has_display() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def _launch(values: Any) -> None:
    try:
        from napari_mrs.viewer import launch
    except ImportError as error:
        raise InputError(f"napari cannot start ({error}); install napari-mrs[gui]") from error
    with watching(None):
        launch(values)
