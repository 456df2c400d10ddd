"""A napari window with the docks in it, which reads the files that are dropped on it."""

import gc
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

import napari
import numpy as np
from napari.layers import Image
from napari.qt import QtViewer
from qtpy.QtCore import QEvent, QObject
from qtpy.QtWidgets import QApplication, QMainWindow, QWidget

from napari_mrs.data import Case, Cohort, Model, Result
from napari_mrs.errors import UnstatedError
from napari_mrs.pipeline import Opened

from .actions import session_of, show
from .arrangement import Arrangement
from .display import KEY, Display
from .docks.start import StartPanel
from .messages import report
from .plugin import FileContents, can_open_all, is_one_dicom_file, one_path_a_scan, read_file
from .session import Item, OpenCase, Worker, call_code, title_of
from .widgets import ask_each, run_in_event_loop


def launch(values: Iterable[Opened | Case | str | PathLike[str]] = ()) -> None:
    """Open a window on some values or files, and return when the user closes it.

    Parameters
    ----------
    values
        As for `open_window`.
    """
    viewer = open_window(values)  # noqa: F841  (napari holds a viewer only weakly)
    # napari collects garbage whenever a layer goes, and would walk all that is imported each time.
    gc.freeze()
    try:
        napari.run()
    finally:
        gc.unfreeze()


def open_window(values: Iterable[Opened | Case | str | PathLike[str]] = ()) -> napari.Viewer:
    """Open a napari window with the docks, and return its viewer.

    Parameters
    ----------
    values
        Scans, cases, results, a cohort or models to open in it, or their files.
    """
    given: list[Any] = [Path(v) if isinstance(v, str | PathLike) else v for v in values]
    paths = one_path_a_scan(value for value in given if isinstance(value, Path))
    # Files are read first, so that a bad one is refused before a window flashes up.
    files: dict[Path, FileContents] = {}
    for path in paths:
        if not (files and is_one_dicom_file(path)):  # Contours need their images to be open.
            with suppress(UnstatedError):
                files[path] = read_file(path, paths)
    viewer = napari.Viewer(title="napari-mrs")
    window: Any = viewer.window.main_menu.parentWidget()
    reader = FileReader(viewer, window)
    Arrangement(viewer, window, StartPanel(reader.open, partial(show, viewer), session_of(viewer)))
    session_of(viewer).changed.connect(partial(_name_the_case, viewer))
    QApplication.processEvents()  # The canvas needs its size before a scan is fitted to it.
    for value in given:
        if not isinstance(value, Path):
            present(viewer, value)
    for path in paths:
        for contents in (
            [files[path]] if path in files else _read_with_answers(viewer, path, paths, {})
        ):
            present(viewer, contents, path.name, paths)
    Worker(session_of(viewer).workers).run(_import_for_first_file, _load_units)
    return viewer


def _name_the_case(viewer: napari.Viewer) -> None:
    case = session_of(viewer).case
    viewer.title = f"{title_of(case)} – napari-mrs" if case.opened_items else "napari-mrs"


def _import_for_first_file() -> None:
    """Otherwise the first drop, and the first layer of labels, would hold up the window."""
    for library in ("nibabel", "pandas"):
        import_module(library)


def _load_units(_: None) -> None:
    """napari reads its table of units for the first layer. That is not safe in another thread."""
    Image(np.zeros((1, 1)), units="mm")


def _read_with_answers(
    viewer: napari.Viewer, path: Path, paths: list[Path], stated: dict[str, Any]
) -> list[FileContents]:
    try:
        return [read_file(path, paths, grids=session_of(viewer).grids, **stated)]
    except UnstatedError as error:
        wanted = ask_each(error, stated)
    return [
        contents for each in wanted for contents in _read_with_answers(viewer, path, paths, each)
    ]


def dock(viewer: napari.Viewer, name: str) -> Any:
    """One of the plugin's docks, opened if need be and brought to the front."""
    frame, widget = viewer.window.add_plugin_dock_widget(KEY, name, tabify=True)
    frame.show()
    frame.raise_()
    return widget


def present(
    viewer: napari.Viewer,
    value: Opened | Case | FileContents,
    name: str = "",
    opened_with: Sequence[Path] = (),
) -> None:
    """Show a value, or hand it to the dock that takes it."""
    session = session_of(viewer)
    if isinstance(value, Cohort):
        dock(viewer, "Cohort").open(value)
    elif isinstance(value, Model):
        session.add_model(name or f"{value.method.name} from {value.cases} cases", value)
        dock(viewer, "Classify")
    elif isinstance(value, list):
        session.add([_named_apart(item, session.case) for item in value])
        _uncover_anatomy(Display.of(viewer), opened_with)
    else:
        show(viewer, value)


def _named_apart(item: Item, case: OpenCase) -> Item:
    """Two series of one kind, such as an axial and a sagittal T2, are told by their numbers."""
    if not (new := item.origin) or not new.series:
        return item
    alike = (x.origin for x in case.opened_items if x.origin and x.name == item.name)
    is_taken = any(old.path == new.path and old.series != new.series for old in alike)
    return replace(item, name=f"{item.name}_{new.series.partition(':')[0]}") if is_taken else item


def _uncover_anatomy(display: Display, paths: Sequence[Path]) -> None:
    """Of grey images that come together the anatomy is shown, and not whichever was read last."""
    together, anatomy = {path.resolve() for path in paths}, display.session.case.anatomy
    grey = {
        layer: item
        for layer, item in display.layers("channel").items()
        if item.origin and item.origin.path in together and not item.is_pet
    }
    if shown := [layer for layer, item in grey.items() if item.value is anatomy]:
        display.show_only(*shown, among=grey)
        if (selection := display.viewer.layers.selection).active in grey:
            selection.active = shown[0]


class FileReader(QObject):
    """Reads files in turn, and takes those that are dropped if napari-mrs can open them.

    napari would offer a choice of readers for each, and the other readers lose the geometry.
    """

    def __init__(self, viewer: napari.Viewer, window: QMainWindow) -> None:
        super().__init__(window)
        self._viewer, self._session = viewer, session_of(viewer)
        self._worker = Worker(self._session.workers)
        # Each with all that were dropped with it, and the keywords to read it with.
        self._waiting: list[tuple[Path, list[Path], dict[str, Any]]] = []
        run_in_event_loop(self._session)
        canvas: Any = window.findChild(QtViewer)
        for widget in (window, canvas, *canvas.findChildren(QWidget)):
            if widget is window or widget.acceptDrops():
                widget.setAcceptDrops(True)
                widget.installEventFilter(self)
        self.destroyed.connect(self._worker.cancel)

    def eventFilter(self, watched: Any, event: Any) -> bool:
        kinds = QEvent.Type
        if event.type() == kinds.DragEnter and watched is self.parent():  # over a dock
            event.setAccepted(event.mimeData().hasUrls())
            return event.isAccepted()
        if event.type() != kinds.Drop:
            return False
        urls = event.mimeData().urls()
        paths = [Path(url.toLocalFile()) for url in urls if url.isLocalFile()]
        if len(paths) < len(urls) or not can_open_all(paths):
            return False
        event.accept()
        self.open(paths)
        return True

    def open(self, paths: Iterable[Path]) -> None:
        scans = one_path_a_scan(paths)
        self._waiting += [(path, scans, {}) for path in scans]
        if not self._worker.busy:
            self._read_next()

    def _read_next(self) -> None:
        self._viewer.status = "Ready"
        if self._waiting:
            self._read(*self._waiting.pop(0))

    def _read(self, path: Path, dropped: list[Path], stated: dict[str, Any]) -> None:
        def done(contents: FileContents) -> None:
            try:
                present(self._viewer, contents, path.name, dropped)
            finally:
                self._read_next()
            if isinstance(contents, list) and not isinstance(contents[0].value, Result):
                code = call_code("mrs.read", repr(str(path)), **stated)
                self._session.record(f"mrs.show(viewer, {code})")

        def failed(error: BaseException) -> None:
            if not (isinstance(error, UnstatedError) and error.questions):
                report(error)
            else:
                self._waiting[:0] = [(path, dropped, each) for each in ask_each(error, stated)]
            self._read_next()

        self._viewer.status = f"Reading {path.name}"
        self._worker.run(
            partial(read_file, path, dropped, grids=self._session.grids, **stated), done, failed
        )
