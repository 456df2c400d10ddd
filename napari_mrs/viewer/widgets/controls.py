"""The small pieces that the docks are built from."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from psygnal import SignalInstance
from qtpy.QtCore import QEvent, Qt, Signal
from qtpy.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QFileDialog,
    QFrame,
    QHBoxLayout,
    QLabel,
    QMessageBox,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from napari_mrs.errors import InputError
from napari_mrs.viewer.state.workspace import Workspace

from .work import Runner, reported

TABLES = "Tables (*.csv *.tsv *.xlsx);;All files (*)"


class Dock(QWidget):
    """napari takes a closed dock out of its window but leaves it alive, so it must fall silent."""

    closed = Signal()

    def listen(self, signal: SignalInstance, slot: Callable[..., object]) -> None:
        signal.connect(slot)
        self.closed.connect(lambda: signal.disconnect(slot))

    def changeEvent(self, event: Any) -> None:
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self._stop_work()
            self.closed.emit()
        super().changeEvent(event)

    def closeEvent(self, event: Any) -> None:
        self._stop_work()  # or it could end after its viewer is gone
        super().closeEvent(event)

    def _stop_work(self) -> None:
        for runner in self.findChildren(Runner):
            runner.cancel()


def button(text: str, action: Callable[[], object], tip: str = "") -> QPushButton:
    """A button that stays enabled, so that it can say what it lacks."""
    made = QPushButton(text)
    made.setToolTip(tip)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # A click leaves the keys with the canvas.
    made.clicked.connect(reported(action))
    return made


def combo(tip: str = "") -> QComboBox:
    """A drop-down list whose longest item does not widen the dock."""
    made = QComboBox()
    made.setToolTip(tip)
    made.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    made.setMinimumWidth(60)
    return made


def words(text: str = "") -> QLabel:
    """Wrapped text that stays plain, whatever a file or class is called."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Minimum)
    policy.setHeightForWidth(True)
    label.setSizePolicy(policy)
    return label


def row(*parts: QWidget | str) -> QWidget:
    """Widgets side by side. Text becomes a label, and lists and fields take the spare room."""
    made = QWidget()
    layout = QHBoxLayout(made)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for part in parts:
        if isinstance(part, str):
            label = QLabel(part)
            label.setFixedWidth(label.fontMetrics().horizontalAdvance("Threshold") + 10)
            layout.addWidget(label)
        else:
            layout.addWidget(part, 1 if isinstance(part, QAbstractButton) else 100)
    return made


def stack(parent: QWidget, *parts: QWidget) -> QVBoxLayout:
    """Lay widgets out in `parent`, from the top down."""
    layout = QVBoxLayout(parent)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for part in parts:
        layout.addWidget(part)
    return layout


def rule() -> QWidget:
    line = QFrame()
    line.setFixedHeight(1)
    line.setStyleSheet("background: rgba(128, 128, 128, 90)")
    return line


def scrolling(*parts: QWidget) -> QScrollArea:
    """A column that scrolls rather than make the window taller than the screen."""
    inner, area = QWidget(), QScrollArea()
    stack(inner, *parts).addStretch(1)
    area.setWidget(inner)
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setMinimumWidth(330)
    return area


def copy_python_button(space: Workspace) -> QPushButton:
    def copy() -> None:
        if not space.script:
            raise InputError("nothing has been done yet that Python could repeat")
        QApplication.clipboard().setText(space.script)

    return button("Copy Python", copy, "Copy the code that repeats the last step in the console")


def file_to_open(parent: QWidget, title: str, kinds: str) -> Path | None:
    return _chosen(QFileDialog.getOpenFileName(parent, title, "", kinds)[0])


def file_to_save(parent: QWidget, title: str, name: str, kinds: str) -> Path | None:
    return _chosen(QFileDialog.getSaveFileName(parent, title, name, kinds)[0])


def folder_to_use(parent: QWidget, title: str) -> Path | None:
    return _chosen(QFileDialog.getExistingDirectory(parent, title))


def may_replace(parent: QWidget, folder: Path) -> bool:
    answer = QMessageBox.question(parent, "Replace?", f"{folder} holds a result. Replace it?")
    return answer == QMessageBox.StandardButton.Yes


def _chosen(path: str) -> Path | None:
    return Path(path) if path else None
