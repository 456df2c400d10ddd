"""What every dock shares: its session, its work in the background, and its end."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from typing import Any

from napari.components import ViewerModel
from psygnal import SignalInstance
from qtpy.QtCore import QCoreApplication, QEvent, QObject, Qt, QTimer, Signal
from qtpy.QtWidgets import (
    QApplication,
    QDockWidget,
    QMainWindow,
    QMessageBox,
    QProgressBar,
    QPushButton,
    QWidget,
)

from napari_mrs.annotation import flush
from napari_mrs.errors import InputError
from napari_mrs.pipeline import is_in_doubt
from napari_mrs.viewer.display import Display
from napari_mrs.viewer.session import Session, Worker

from .controls import button, row, stack, text_label

_ANSWERED = "napari-mrs may close"


class Dock(QWidget):
    """A view of a viewer's session.

    napari takes a closed dock out of its window but leaves it alive, so it must stop listening
    and working. Whatever it starts is therefore undone by a callback in `on_close`.
    """

    # Under X11 such a dock becomes a native window, so that its repaints leave the canvas alone.
    # Without a graphics card, the canvas takes three times as long as a plot.
    repaints_often = False
    in_front = Signal(bool)  # Qt calls a dock "visible" even while it is behind another tab.
    removed = Signal()  # from a window that stays open. `on_close` may find the canvas gone.

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self.display = Display.of(viewer)
        self.viewer, self.session = self.display.viewer, self.display.session
        self.on_close = on_close = ExitStack()
        self.destroyed.connect(lambda: on_close.close())
        self.copy_python = button(
            "Copy Python", self._copy, "Copy the code that repeats the last step in the console"
        )
        self.unsaved = text_label()
        self.unsaved.setStyleSheet("color: white; background: #b3261e; padding: 4px")
        self.unsaved.hide()
        self.listen(self.session.notified, self._show_unsaved)
        run_in_event_loop(self.session)

    def listen(self, signal: SignalInstance, slot: Callable[..., object]) -> None:
        signal.connect(slot)
        self.on_close.callback(signal.disconnect, slot)

    def new_worker(self) -> Worker:
        worker = Worker(self.session.workers)
        self.on_close.callback(worker.cancel)
        return worker

    def bind_key(self, key: str, action: Callable[[], object]) -> None:
        self.viewer.bind_key(key, lambda _: action(), overwrite=True)
        self.on_close.callback(self.viewer.bind_key, key, None, overwrite=True)

    def lay_out(self, *parts: QWidget, progress: "Progress") -> None:
        """As a column at the side of the window, between the parts that all such docks have."""
        foot = row(progress, self.copy_python)
        stack(self, self.unsaved, *parts, foot).setContentsMargins(6, 2, 6, 4)

    def changeEvent(self, event: Any) -> None:
        if event.type() == QEvent.Type.ParentChange:
            if isinstance(frame := self.parent(), QDockWidget):
                frame.visibilityChanged.connect(self.in_front)
            elif frame is None:
                self.removed.emit()
                self.on_close.close()
        super().changeEvent(event)

    def showEvent(self, event: Any) -> None:
        if self.repaints_often and QApplication.platformName() == "xcb":
            self.setAttribute(Qt.WidgetAttribute.WA_DontCreateNativeAncestors)
            self.setAttribute(Qt.WidgetAttribute.WA_NativeWindow)
        if self.window() is not self:
            self.window().installEventFilter(self)
        super().showEvent(event)

    def eventFilter(self, window: Any, event: Any) -> bool:
        """Ask before the window closes on work that is not saved. One dock asks for all."""
        is_closing = event.type() == QEvent.Type.Close and isinstance(window, QMainWindow)
        if is_closing and not window.property(_ANSWERED):
            if not self.may_leave("Close anyway, and lose the unsaved changes?"):
                event.ignore()
                return True
            window.setProperty(_ANSWERED, True)
            QTimer.singleShot(0, window, lambda: window.setProperty(_ANSWERED, False))
        return False

    def may_leave(self, question: str) -> bool:
        """Whether all work is saved, or else the user says yes to `question`."""
        self.session.finish_edits()
        if self.session.autosave.problem:
            flush()
        if not (problem := self.session.autosave.problem):
            return True
        buttons = QMessageBox.StandardButton
        text = f"Your work is not saved: {problem}\n\n{question}"
        box = QMessageBox(
            QMessageBox.Icon.Warning, "Not saved", text, buttons.Yes | buttons.No, self
        )
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setDefaultButton(buttons.No)
        return box.exec() == buttons.Yes

    def may_accept(self) -> bool:
        """An empty outline says that there is no lesion, which an indeterminate result does not."""
        if (result := self.session.result) is None or not is_in_doubt(result):
            return True
        buttons = QMessageBox.StandardButton
        question = (
            "The result is indeterminate and marks no lesion. Have you read the scan, and found "
            "no lesion yourself?"
        )
        answer = QMessageBox.question(
            self, "Accept", question, buttons.Yes | buttons.No, buttons.No
        )
        return bool(answer == buttons.Yes)

    def _show_unsaved(self) -> None:
        problem = self.session.autosave.problem
        self.unsaved.setText(f"Saving failed, and will be tried again: {problem}")
        self.unsaved.setVisible(bool(problem) and self.unsaved.parent() is not None)

    def _copy(self) -> None:
        if not self.session.script:
            raise InputError("there is no step to copy as Python yet")
        QApplication.clipboard().setText(self.session.script)


def run_in_event_loop(session: Session) -> None:
    """Have Qt hand over what the session's workers give, and stop them when it quits."""
    relay = _relay()
    session.workers.wake = partial(relay.posted.emit, session.workers.deliver)
    session.workers.wake()  # for work that a script has started
    relay.parent().aboutToQuit.connect(session.workers.cancel)


class _Relay(QObject):
    """Calls in the application's thread each function that any thread posts."""

    posted = Signal(object)

    def __init__(self) -> None:
        super().__init__(QCoreApplication.instance())
        self.posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    def _call(self, function: Callable[[], object]) -> None:
        function()


_relay: Callable[[], Any] = cache(_Relay)


class Progress(QWidget):
    """A progress bar and a cancel button. They keep their room, so that nothing jumps."""

    def __init__(self, *workers: Worker) -> None:
        super().__init__()
        self._workers: list[Worker] = []
        self.bar, self.cancel = QProgressBar(), QPushButton("Cancel")
        stack(self, row(self.bar, self.cancel))
        policy = self.sizePolicy()
        policy.setRetainSizeWhenHidden(True)
        self.setSizePolicy(policy)
        self.hide()
        for worker in workers:
            self.follow(worker)

    def follow(self, worker: Worker) -> None:
        if worker not in self._workers:
            self._workers.append(worker)
            self.cancel.clicked.connect(worker.cancel)
            worker.busy_changed.connect(self._on_busy)
            worker.progressed.connect(self._show)

    def _on_busy(self) -> None:
        self.setVisible(any(worker.busy for worker in self._workers))

    def _show(self, task: str, done: int, total: int) -> None:
        self.bar.setFormat(task.replace("%", ""))
        self.bar.setRange(0, max(total, 1))
        self.bar.setValue(done)
