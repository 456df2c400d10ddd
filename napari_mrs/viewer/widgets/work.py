"""Running work off the UI thread, with progress and cancel."""

import logging
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from threading import Event, get_ident
from time import monotonic
from typing import Any

from napari.utils.notifications import notification_manager, show_warning
from qtpy.QtCore import QCoreApplication, QObject, Qt, Signal
from qtpy.QtWidgets import QHBoxLayout, QProgressBar, QPushButton, QWidget

from napari_mrs.errors import Cancelled, InputError
from napari_mrs.progress import checkpoint, watching
from napari_mrs.viewer.state.survey import Survey

_PROGRESS_EVERY_S = 0.2  # Qt draws the whole window for each step of a progress bar.
_OPENINGS = ("the ", "there ", "this ", "no ", "nothing ", "open ", "paint ", "name ", "every ")


def sentence(error: InputError) -> str:
    """The message with a capital, unless it starts with a name or a path."""
    text = error.problem
    return text.capitalize()[:1] + text[1:] if text.startswith(_OPENINGS) else text


def report(error: BaseException) -> None:
    """Tell the user: in plain words if they can mend it, and otherwise with the traceback."""
    if isinstance(error, InputError):
        show_warning(sentence(error))
    elif not isinstance(error, Cancelled):
        notification_manager.receive_error(type(error), error, error.__traceback__)


def reported(action: Callable[[], object]) -> Callable[..., None]:
    """A slot that ignores its signal's arguments, and turns bad input into a notification."""

    def slot(*_: Any) -> None:
        try:
            action()
        except InputError as error:
            report(error)

    return slot


class _Notifier(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        show_warning(record.getMessage())


@contextmanager
def _notifying() -> Iterator[None]:
    """Show what this thread's work warns of, since nobody reads the terminal behind a window."""
    log, handler, thread = logging.getLogger("napari_mrs"), _Notifier(logging.WARNING), get_ident()
    handler.addFilter(lambda record: record.thread == thread)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


@dataclass(eq=False)
class _Job:
    then: Callable[[Any], object]
    failed: Callable[[BaseException], object]
    viewer: object  # held, so that it is still there when the work ends
    stop: Event = field(default_factory=Event)


class Runner(QObject):
    """One thread that does one piece of work at a time. New work cancels the old."""

    progressed = Signal(str, int, int)
    busy_changed = Signal(bool)
    _delivered = Signal(object, object, bool)

    def __init__(self, parent: QObject, space: Survey) -> None:
        super().__init__(parent)
        self._space = space
        self._thread = ThreadPoolExecutor(1, "napari-mrs")
        self._job: _Job | None = None
        self._delivered.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self.cancel)

    @property
    def busy(self) -> bool:
        return self._job is not None

    def run(
        self,
        work: Callable[[], Any],
        then: Callable[[Any], object],
        failed: Callable[[BaseException], object] = report,
    ) -> None:
        """Call `work` in the background, and then `then(result)` here, unless it was cancelled.

        Work that is a generator has `then` called on each value that it yields.
        """
        if self._job:
            self._job.stop.set()
        job = self._job = _Job(then, failed, self._space.viewer)
        self.busy_changed.emit(True)
        self._thread.submit(self._do, job, work)

    def cancel(self) -> None:
        """Stop the work at its next checkpoint, and drop whatever it still gives."""
        if job := self._job:
            job.stop.set()
            self._end()

    def _do(self, job: _Job, work: Callable[[], Any]) -> None:
        due = 0.0

        def watcher(task: str, done: int, total: int) -> None:
            nonlocal due
            if job.stop.is_set():
                raise Cancelled
            if monotonic() > due:
                due = monotonic() + _PROGRESS_EVERY_S
                self.progressed.emit(task, done, total)

        try:
            with watching(watcher), _notifying():
                checkpoint("Working")
                result = work()
                if not isinstance(result, Generator):
                    self._delivered.emit(job, partial(job.then, result), True)
                    return
                for value in result:
                    self._delivered.emit(job, partial(job.then, value), False)
                    checkpoint("Working")
            self._delivered.emit(job, lambda: None, True)
        except Exception as error:
            self._delivered.emit(job, partial(job.failed, error), True)

    def _deliver(self, job: _Job, receive: Callable[[], object], last: bool) -> None:
        if job is self._job:
            if last:
                self._end()
            reported(receive)()

    def _end(self) -> None:
        self._job = None
        self.busy_changed.emit(False)


class Progress(QWidget):
    """A progress bar and a cancel button. They keep their room, so that nothing jumps."""

    def __init__(self, *runners: Runner) -> None:
        super().__init__()
        self._runners = runners
        self.bar, self.cancel = QProgressBar(), QPushButton("Cancel")
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self.bar, 1)
        row.addWidget(self.cancel)
        policy = self.sizePolicy()
        policy.setRetainSizeWhenHidden(True)
        self.setSizePolicy(policy)
        self.hide()
        for runner in runners:
            self.cancel.clicked.connect(runner.cancel)
            runner.busy_changed.connect(self._on_busy)
            runner.progressed.connect(self._show)

    def _on_busy(self) -> None:
        self.setVisible(any(runner.busy for runner in self._runners))

    def _show(self, task: str, done: int, total: int) -> None:
        self.bar.setFormat(task.replace("%", ""))
        self.bar.setRange(0, max(total, 1))
        self.bar.setValue(done)
