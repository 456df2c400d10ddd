"""Files that are dropped on the canvas."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from napari.qt import QtViewer
from qtpy.QtCore import QEvent, QObject
from qtpy.QtWidgets import QMainWindow, QWidget

from napari_mrs.data import Result
from napari_mrs.errors import UnstatedError

from .actions.opening import Read, can_open, one_a_scan, read_file
from .state.script import call_code
from .state.workspace import Workspace
from .widgets.questions import ask
from .widgets.work import Runner, report


class Drops(QObject):
    """Takes those that napari-mrs reads, and reads them in turn.

    Left to napari, each would raise a choice of readers, of which the others lose the geometry.
    """

    def __init__(
        self, space: Workspace, window: QMainWindow, present: Callable[[Read, str], object]
    ) -> None:
        super().__init__(window)
        self.space, self._present = space, present
        self.runner = Runner(self, space)
        self._waiting: list[tuple[Path, list[Path]]] = []  # each with all that were dropped with it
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
        scans = one_a_scan(paths)
        self._waiting += [(path, scans) for path in scans]
        if not self.runner.busy:
            self._read_next()
        return True

    def _read_next(self) -> None:
        self.space.viewer.status = "Ready"
        if self._waiting:
            self._read(*self._waiting.pop(0), {})

    def _read(self, path: Path, dropped: list[Path], stated: dict[str, Any]) -> None:
        def show(read: Read) -> None:
            self._read_next()
            self._present(read, path.name)
            if isinstance(read, list) and not isinstance(read[0].value, Result):
                code = call_code("mrs.read", repr(str(path)), **stated)
                self.space.record(f"mrs.show(viewer, {code})")

        def failed(error: BaseException) -> None:
            if not (isinstance(error, UnstatedError) and error.questions):
                report(error)
            elif (answered := ask(error, stated)) is not None:
                self._read(path, dropped, answered)
                return
            self._read_next()

        self.space.viewer.status = f"Reading {path.name}"
        self.runner.run(partial(read_file, path, dropped, **stated), show, failed)
