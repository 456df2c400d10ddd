"""A napari window with the docks in it."""

import gc
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import napari
from napari.qt import QtViewer
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QApplication, QMainWindow, QWidget

from napari_mrs.data import Case, Cohort, Model, Result
from napari_mrs.errors import UnstatedError
from napari_mrs.workflow.opening import Opened, opened

from .actions.showing import show, show_contents
from .layers.content import KEY, Content
from .layers.looks import contents
from .plugin import can_open, one_a_scan, opened_asking
from .state.workspace import workspace
from .widgets.questions import ask
from .widgets.work import Runner, report

_TABBED = ("Classify", "Cohort", "Maps")


def launch(values: Iterable[Opened | Case | str | PathLike[str]] = ()) -> None:
    """Open a window on some values or files, and return when the user closes it."""
    viewer = open_window(values)
    gc.freeze()  # napari collects garbage whenever a layer goes, which would scan every module.
    napari.run()
    del viewer


def open_window(values: Iterable[Opened | Case | str | PathLike[str]] = ()) -> napari.Viewer:
    """A viewer with the docks, on scans, cases, results, a cohort or models, or their files."""
    given: list[Any] = list(values)
    if all(isinstance(value, str | PathLike) for value in given):
        given = one_a_scan(map(Path, given))
    # Files are read first, so that a bad one is refused before a window flashes up.
    for at, value in enumerate(given):
        if isinstance(value, str | PathLike):
            with suppress(UnstatedError):
                given[at] = opened(Path(value))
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
    Drops(viewer, window)
    QApplication.processEvents()  # The canvas needs its size before a scan is fitted to it.
    for value in given:
        known = opened_asking(Path(value)) if isinstance(value, str | PathLike) else value
        if known is not None:
            present(viewer, known)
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


def present(viewer: napari.Viewer, value: Opened | Case, name: str = "") -> None:
    """Show a value, or hand it to the dock that takes it."""
    if isinstance(value, Cohort):
        dock(viewer, "Cohort").open(value)
    elif isinstance(value, Model):
        with workspace(viewer).changing():
            workspace(viewer).models[name or f"{value.method.name} from {value.cases} cases"] = (
                value
            )
        dock(viewer, "Classify").models.choose_latest()
    else:
        show(viewer, value)


class Drops(QObject):
    """Takes the files dropped on the canvas that napari-mrs reads, and reads them in turn.

    Left to napari, each would raise a choice of readers, of which the others lose the geometry.
    """

    def __init__(self, viewer: napari.Viewer, window: QMainWindow) -> None:
        super().__init__(window)
        self.space = workspace(viewer)
        self.runner = Runner(self, self.space)
        self._waiting: list[Path] = []
        self._first_serial: int | None = None
        canvas: Any = window.findChild(QtViewer)
        for widget in (canvas, *canvas.findChildren(QWidget)):
            if widget.acceptDrops():
                widget.installEventFilter(self)

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() != QEvent.Type.Drop:
            return False
        urls = event.mimeData().urls()
        paths = [Path(url.toLocalFile()) for url in urls if url.isLocalFile()]
        if not paths or len(paths) < len(urls) or not all(map(can_open, paths)):
            return False
        event.accept()
        self._waiting += one_a_scan(paths)
        if not self.runner.busy:
            self._first_serial = None
            self._read_next()
        return True

    def _read_next(self) -> None:
        if self._waiting:
            self._read(self._waiting.pop(0), {})

    def _read(self, path: Path, stated: dict[str, Any]) -> None:
        def work() -> Cohort | Model | list[Content]:
            value = opened(path, **stated)
            return value if isinstance(value, Cohort | Model) else contents(value)

        def failed(error: BaseException) -> None:
            self.space.viewer.status = "Ready"
            if not (isinstance(error, UnstatedError) and error.questions):
                report(error)
            elif (answered := ask(error, stated)) is not None:
                self._read(path, answered)
                return
            self._read_next()

        self.space.viewer.status = f"Reading {path.name}"
        self.runner.run(work, partial(self._show, path, stated), failed)

    def _show(
        self, path: Path, stated: dict[str, Any], read: Cohort | Model | list[Content]
    ) -> None:
        self._read_next()
        self.space.viewer.status = "Ready"
        if isinstance(read, list):
            if self._first_serial is None:
                self._first_serial = read[0].serial
            show_contents(self.space, [replace(c, drop=self._first_serial) for c in read])
            if not isinstance(read[0].value, Result):
                keywords = "".join(f", {name}={value!r}" for name, value in stated.items())
                self.space.record(f"mrs.show(viewer, mrs.read({str(path)!r}{keywords}))")
        else:
            present(self.space.viewer, read, path.name)
