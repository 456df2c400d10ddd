"""A napari window with the docks in it."""

import gc
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import napari
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QMainWindow

from napari_mrs.data import Case, Cohort, Model
from napari_mrs.errors import UnstatedError
from napari_mrs.pipeline import Opened

from .actions.opening import Read, one_a_scan, read_file
from .actions.showing import show, show_contents
from .drops import Drops
from .layers.content import KEY
from .state.workspace import workspace
from .widgets.questions import asking

_TABBED = ("Classify", "Cohort", "Maps")


def launch(values: Iterable[Opened | Case | str | PathLike[str]] = ()) -> None:
    """Open a window on some values or files, and return when the user closes it."""
    viewer = open_window(values)
    # napari collects garbage whenever a layer goes, which would scan every loaded module.
    gc.freeze()
    _, classify = viewer.window.add_plugin_dock_widget(KEY, "Classify")
    classify.method.loader.busy_changed.connect(lambda: gc.freeze())
    napari.run()
    del viewer


def open_window(values: Iterable[Opened | Case | str | PathLike[str]] = ()) -> napari.Viewer:
    """A viewer with the docks, on scans, cases, results, a cohort or models, or their files."""
    given: list[Any] = [Path(v) if isinstance(v, str | PathLike) else v for v in values]
    paths = one_a_scan(value for value in given if isinstance(value, Path))
    # Files are read first, so that a bad one is refused before a window flashes up.
    files: dict[Path, Read] = {}
    for path in paths:
        with suppress(UnstatedError):
            files[path] = read_file(path, paths)
    viewer = napari.Viewer(title="napari-mrs")
    frames = [viewer.window.add_plugin_dock_widget(KEY, name)[0] for name in _TABBED]
    window: QMainWindow = frames[0].parentWidget()
    for frame in frames[1:]:
        window.tabifyDockWidget(frames[0], frame)
    for frame, name in zip(frames, _TABBED, strict=True):
        frame.setWindowTitle(name)
    frames[0].raise_()
    window.resizeDocks(frames[:1], [340], Qt.Orientation.Horizontal)
    _add_spectrum_dock(viewer, window)
    space = workspace(viewer)
    Drops(space, window, lambda read, name: present(space.viewer, read, name))
    QApplication.processEvents()  # The canvas needs its size before a scan is fitted to it.
    for value in given:
        if not isinstance(value, Path):
            present(viewer, value)
    for path in paths:
        if read := files.get(path) or asking(partial(read_file, path, paths)):
            present(viewer, read, path.name)
    return viewer


def _add_spectrum_dock(viewer: napari.Viewer, window: QMainWindow) -> None:
    """Under the canvas, between the side docks."""
    frame, _ = viewer.window.add_plugin_dock_widget(KEY, "Spectrum")
    areas = Qt.DockWidgetArea
    window.setCorner(Qt.Corner.BottomLeftCorner, areas.LeftDockWidgetArea)
    window.setCorner(Qt.Corner.BottomRightCorner, areas.RightDockWidgetArea)
    window.addDockWidget(areas.BottomDockWidgetArea, frame)
    window.resizeDocks([frame], [215], Qt.Orientation.Vertical)


def dock(viewer: napari.Viewer, name: str) -> Any:
    """One of the plugin's docks, opened if need be and brought to the front."""
    frame, widget = viewer.window.add_plugin_dock_widget(KEY, name, tabify=True)
    frame.show()
    frame.raise_()
    return widget


def present(viewer: napari.Viewer, value: Opened | Case | Read, name: str = "") -> None:
    """Show a value, or hand it to the dock that takes it."""
    if isinstance(value, Cohort):
        dock(viewer, "Cohort").open(value)
    elif isinstance(value, Model):
        with (space := workspace(viewer)).changing():
            space.models[name or f"{value.method.name} from {value.cases} cases"] = value
        dock(viewer, "Classify").models.choose_latest()
    elif isinstance(value, list):
        show_contents(workspace(viewer), value)
    else:
        show(viewer, value)
