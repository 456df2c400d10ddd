"""A napari window with the docks in it, which reads the files that are dropped on it."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import napari
from napari.qt import QtViewer
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QApplication, QDockWidget, QMainWindow, QWidget

from napari_mrs.data import Case, Cohort, Model, Result
from napari_mrs.errors import UnstatedError
from napari_mrs.pipeline import Opened

from .actions import layers_of_opened, session_of, show
from .display import KEY, Display
from .messages import report
from .plugin import FileContents, can_open_all, one_path_a_scan, read_file
from .session import Session, Worker, call_code
from .widgets import ask, ask_until_read, run_in_event_loop

_AT_THE_RIGHT, _BELOW = ("Classify", "Lesions", "Cohort", "Maps"), ("Spectrum", "Planes")


def launch(values: Iterable[Opened | Case | str | PathLike[str]] = ()) -> None:
    """Open a window on some values or files, and return when the user closes it."""
    viewer = open_window(values)  # noqa: F841  (napari holds a viewer only weakly)
    napari.run()


def open_window(values: Iterable[Opened | Case | str | PathLike[str]] = ()) -> napari.Viewer:
    """A viewer with the docks, on scans, cases, results, a cohort or models, or their files."""
    given: list[Any] = [Path(v) if isinstance(v, str | PathLike) else v for v in values]
    paths = one_path_a_scan(value for value in given if isinstance(value, Path))
    # Files are read first, so that a bad one is refused before a window flashes up.
    files: dict[Path, FileContents] = {}
    for path in paths:
        with suppress(UnstatedError):
            files[path] = read_file(path, paths)
    viewer = napari.Viewer(title="napari-mrs")
    DropReader(viewer, _add_docks(viewer))
    QApplication.processEvents()  # The canvas needs its size before a scan is fitted to it.
    for value in given:
        if not isinstance(value, Path):
            present(viewer, value)
    for path in paths:
        if contents := files.get(path) or ask_until_read(partial(read_file, path, paths)):
            present(viewer, contents, path.name)
    return viewer


def _add_docks(viewer: napari.Viewer) -> QMainWindow:
    """Four as tabs on the right, and two as tabs under the canvas."""
    names, areas = (*_AT_THE_RIGHT, *_BELOW), Qt.DockWidgetArea
    frames: dict[str, QDockWidget] = {}
    for name in names:
        frame = frames[name] = viewer.window.add_plugin_dock_widget(KEY, name)[0]
        window: Any = frame.parentWidget()
        first = (_AT_THE_RIGHT if name in _AT_THE_RIGHT else _BELOW)[0]
        if name in _BELOW:
            window.addDockWidget(areas.BottomDockWidgetArea, frame)
        if name != first:
            window.tabifyDockWidget(frames[first], frame)
    for name, frame in frames.items():
        frame.setWindowTitle(name)
    window.setCorner(Qt.Corner.BottomLeftCorner, areas.LeftDockWidgetArea)
    window.setCorner(Qt.Corner.BottomRightCorner, areas.RightDockWidgetArea)
    window.resizeDocks([frames["Classify"]], [340], Qt.Orientation.Horizontal)
    Arrangement(session_of(viewer), window, frames)
    return window


class Arrangement(QObject):
    """Brings forward the docks for spectra, or those for images, when the kind of case changes."""

    def __init__(
        self, session: Session, window: QMainWindow, frames: dict[str, QDockWidget]
    ) -> None:
        super().__init__(window)
        self._session, self._window, self._frames = session, window, frames
        self._is_for_images = False
        self._arrange(True)
        session.changed.connect(self._on_session)

    def _on_session(self) -> None:
        case = self._session.case
        if case.scans and self._is_for_images != (case.spectra is None):
            self._is_for_images = case.spectra is None
            with suppress(RuntimeError):  # The user has closed one of the docks.
                tabs = (self._frames[name] for name in ("Classify", "Lesions"))
                self._arrange(any(tab.geometry().right() >= 0 for tab in tabs))

    def _arrange(self, at_the_right_too: bool) -> None:
        right, below = ("Lesions", "Planes") if self._is_for_images else ("Classify", "Spectrum")
        if at_the_right_too:  # A list of cases, or a map being made, stays in front.
            self._frames[right].raise_()
        self._frames[below].raise_()
        height = round(0.36 * self._window.height()) if self._is_for_images else 215
        self._window.resizeDocks([self._frames[below]], [height], Qt.Orientation.Vertical)


def dock(viewer: napari.Viewer, name: str) -> Any:
    """One of the plugin's docks, opened if need be and brought to the front."""
    frame, widget = viewer.window.add_plugin_dock_widget(KEY, name, tabify=True)
    frame.show()
    frame.raise_()
    return widget


def present(viewer: napari.Viewer, value: Opened | Case | FileContents, name: str = "") -> None:
    """Show a value, or hand it to the dock that takes it."""
    session = session_of(viewer)
    if isinstance(value, Cohort):
        dock(viewer, "Cohort").open(value)
    elif isinstance(value, Model):
        session.add_model(name or f"{value.method.name} from {value.cases} cases", value)
        dock(viewer, "Classify")
    elif isinstance(value, list):
        layers_of_opened(Display.of(viewer), session.add(value))
    else:
        show(viewer, value)


class DropReader(QObject):
    """Takes the dropped files that napari-mrs can open, and reads them in turn.

    napari would offer a choice of readers for each, and the other readers lose the geometry.
    """

    def __init__(self, viewer: napari.Viewer, window: QMainWindow) -> None:
        super().__init__(window)
        self._viewer, self._session = viewer, session_of(viewer)
        self._worker = Worker(self._session.workers)
        self._waiting: list[tuple[Path, list[Path]]] = []  # each with all that were dropped with it
        run_in_event_loop(self._session)
        canvas: Any = window.findChild(QtViewer)
        for widget in (canvas, *canvas.findChildren(QWidget)):
            if widget.acceptDrops():
                widget.installEventFilter(self)
        self.destroyed.connect(self._worker.cancel)

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() != QEvent.Type.Drop:
            return False
        urls = event.mimeData().urls()
        paths = [Path(url.toLocalFile()) for url in urls if url.isLocalFile()]
        if len(paths) < len(urls) or not can_open_all(paths):
            return False
        event.accept()
        scans = one_path_a_scan(paths)
        self._waiting += [(path, scans) for path in scans]
        if not self._worker.busy:
            self._read_next()
        return True

    def _read_next(self) -> None:
        self._viewer.status = "Ready"
        if self._waiting:
            self._read(*self._waiting.pop(0), {})

    def _read(self, path: Path, dropped: list[Path], stated: dict[str, Any]) -> None:
        def done(contents: FileContents) -> None:
            self._read_next()
            present(self._viewer, contents, path.name)
            if isinstance(contents, list) and not isinstance(contents[0].value, Result):
                code = call_code("mrs.read", repr(str(path)), **stated)
                self._session.record(f"mrs.show(viewer, {code})")

        def failed(error: BaseException) -> None:
            if not (isinstance(error, UnstatedError) and error.questions):
                report(error)
            elif (answered := ask(error, stated)) is not None:
                self._read(path, dropped, answered)
                return
            self._read_next()

        self._viewer.status = f"Reading {path.name}"
        self._worker.run(partial(read_file, path, dropped, **stated), done, failed)
