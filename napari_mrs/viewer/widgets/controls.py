"""The small pieces that the docks are built from."""

from collections.abc import Callable, Mapping

from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QAbstractButton,
    QCheckBox,
    QComboBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QMenu,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)
from superqt.utils import signals_blocked

from napari_mrs.viewer.messages import reported

_NEXT_STEP = (
    "QPushButton { background: #13795b; color: white } QPushButton:hover { background: #189a73 }"
)


def button(text: str, action: Callable[[], object], tip: str = "") -> QPushButton:
    """A button that is never disabled: if it cannot act, a click says why."""
    made = QPushButton(text)
    made.setToolTip(tip)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # A click leaves the keys with the canvas.
    made.clicked.connect(reported(action))
    return made


def menu_button(
    text: str, entries: Callable[[], Mapping[str, Callable[[], object]]], tip: str = ""
) -> QPushButton:
    """A button whose menu is made as it opens. `entries` may say why there are none."""

    def open_menu() -> None:
        offered = entries()
        menu.clear()
        for label, action in offered.items():
            menu.addAction(label.replace("&", "&&")).triggered.connect(reported(action))
        menu.popup(made.mapToGlobal(made.rect().bottomLeft()))

    made = button(f"{text} ▾", open_menu, tip)
    menu = QMenu(made)
    return made


def tick_box(text: str, tip: str = "", checked: bool = False) -> QCheckBox:
    made = QCheckBox(text)
    made.setToolTip(tip)
    made.setChecked(checked)
    return made


def set_ticked(box: QCheckBox, on: bool) -> None:
    """Show a state of the session, without acting as if the user had clicked."""
    with signals_blocked(box):
        box.setChecked(on)


def combo(tip: str = "") -> QComboBox:
    """A drop-down list whose longest item does not widen the dock."""
    made = QComboBox()
    made.setToolTip(tip)
    made.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    made.setMinimumWidth(60)
    return made


def set_items(box: QComboBox, items: list[str], current: str | None) -> None:
    """Show a list and the choice in it, which is the first if it is not listed."""
    with signals_blocked(box):
        if items != list(map(box.itemText, range(box.count()))):
            box.clear()
            box.addItems(items)
        box.setCurrentIndex(items.index(current) if current in items else 0)


def text_label(text: str = "") -> QLabel:
    """Wrapped text that stays plain, whatever a file or class is called."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Minimum)
    policy.setHeightForWidth(True)
    label.setSizePolicy(policy)
    return label


def changing_label(style: str) -> QLineEdit:
    """For text that follows the cursor. A label would lay the window out again each time."""
    line = QLineEdit(readOnly=True)
    line.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    line.setStyleSheet(f"background: transparent; border: none; {style}")
    return line


def hint_label() -> QLabel:
    """What to do next. It keeps the room of two lines, so that the controls under it stay put."""
    label = text_label()
    label.setStyleSheet("font-weight: bold")
    label.setAlignment(Qt.AlignmentFlag.AlignTop)
    label.setMinimumHeight(2 * label.fontMetrics().lineSpacing() + 4)
    return label


def mark_next(chosen: QPushButton | None, *among: QPushButton) -> None:
    """Make the button that is the next step stand out from the others."""
    for made in among:
        if made.styleSheet() != (style := _NEXT_STEP if made is chosen else ""):
            made.setStyleSheet(style)


class Section(QWidget):
    """A heading that folds its parts away. It opens by itself when they come to matter."""

    def __init__(self, title: str, *parts: QWidget) -> None:
        super().__init__()
        self._title, self._matters, self._body = title, False, QWidget()
        self.heading = button("", lambda: self.set_open(self._body.isHidden()))
        self.heading.setStyleSheet("background: none; text-align: left; padding: 2px 0")
        stack(self._body, *parts)
        stack(self, rule(), self.heading, self._body).setSpacing(1)
        self.set_open(False)

    def set_open(self, is_open: bool) -> None:
        self._body.setVisible(is_open)
        self.heading.setText(f"{'▾' if is_open else '▸'} {self._title}")

    def follow(self, matters: bool) -> None:
        if matters != self._matters:
            self._matters = matters
            self.set_open(matters)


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


def scrolling(*parts: QWidget, growing: QWidget | None = None) -> QScrollArea:
    """A column that scrolls rather than make the window taller than the screen.

    The spare room goes to the part that is `growing`, or else stays at the bottom.
    """
    inner, area = QWidget(), QScrollArea()
    (layout := stack(inner, *parts)).addStretch(1)
    if growing:
        layout.setStretchFactor(growing, 1000)
    area.setWidget(inner)
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setMinimumWidth(330)
    return area
