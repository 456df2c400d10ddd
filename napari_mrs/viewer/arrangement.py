"""Which docks the window shows for the open case, and how much room each gets."""

from contextlib import suppress
from typing import Literal

import napari
from qtpy.QtCore import QObject, Qt
from qtpy.QtWidgets import QDockWidget, QMainWindow, QWidget

from .display import KEY, Display

_AT_THE_RIGHT, _BELOW = (
    ("Classify", "Lesions", "Cohort", "Maps"),
    ("Spectrum", "Planes", "Follow-up"),
)
_START = "Start"
_WIDTH = 350
_FOLLOW_UP_SHARE = 0.7

_Kind = Literal["nothing", "images", "spectra", "spectrum alone"]
# The docks in front, at the right and below, and the share of the height that the lower one gets.
_LAYOUTS: dict[_Kind, tuple[str, str, float]] = {
    "nothing": (_START, "", 0),
    "images": ("Lesions", "Planes", 0.36),
    "spectra": ("Classify", "Spectrum", 0.43),
    "spectrum alone": ("Classify", "Spectrum", 0.58),  # The canvas has nothing to show.
}
_AREAS = Qt.DockWidgetArea


class Arrangement(QObject):
    """Adds the docks as tabs, at the right and under the canvas, and follows the kind of case.

    It acts only when that changes, so what the user opens, closes or resizes stays as it is.
    """

    def __init__(self, viewer: napari.Viewer, window: QMainWindow, start: QWidget) -> None:
        super().__init__(window)
        self._display, self._window = Display.of(viewer), window
        self._session = self._display.session
        self._put_away: list[QDockWidget] = []
        self._frames: dict[str, QDockWidget] = {
            _START: viewer.window.add_dock_widget(start, name=_START)
        }
        for name in (*_AT_THE_RIGHT, *_BELOW):
            frame = self._frames[name] = viewer.window.add_plugin_dock_widget(KEY, name)[0]
            if name in _BELOW:
                window.addDockWidget(_AREAS.BottomDockWidgetArea, frame)
            if name != _BELOW[0]:
                window.tabifyDockWidget(
                    self._frames[_BELOW[0] if name in _BELOW else _START], frame
                )
        for name, frame in self._frames.items():
            frame.setWindowTitle(name)
        window.setCorner(Qt.Corner.BottomLeftCorner, _AREAS.LeftDockWidgetArea)
        window.resizeDocks([self._frames[_START]], [_WIDTH], Qt.Orientation.Horizontal)
        self._kind: _Kind | None = None
        self._shown = set(self._frames)
        self._follow_up = self._session.follow_up
        self._room_before: tuple[Qt.DockWidgetArea, int] | None = None
        self._presented: set[object] = set()  # the visits that were last brought forward
        self._follow()
        self._session.changed.connect(self._follow)
        self._follow_up.changed.connect(self._present_visits)
        self._follow_up.editing.connect(lambda: self._arrange(self._kind_of_case(), []))
        self._frames["Follow-up"].visibilityChanged.connect(self._make_room_to_compare)

    def _follow(self) -> None:
        kind = self._kind_of_case()
        if kind == "nothing" and self._session.annotations and self._kind:
            return  # A case of the cohort could not be read, and the list must stay.
        shown = self._docks_that_apply(kind)
        stays = [name for name in shown - {"Classify", "Lesions"} if self._is_in_front(name)]
        height = max((frame.height() for frame in self._below()), default=0)
        for name in shown ^ self._shown:
            with suppress(RuntimeError):  # The user has closed it.
                self._frames[name].setVisible(name in shown)
        if kind != self._kind:
            with suppress(RuntimeError):
                self._arrange(kind, stays)
        elif height and shown - self._shown:  # A new tab would bring the height that it last had.
            self._set_height(height)
        self._kind, self._shown = kind, shown

    def _present_visits(self) -> None:
        """A second visit comes forward once, as soon as it is known to be the same patient's."""
        visits = set(self._follow_up.visits)
        if self._follow_up.is_one_patient and visits != self._presented:
            self._presented = {*visits}
            self._follow()
            with suppress(RuntimeError):
                self._frames["Follow-up"].raise_()

    def _make_room_to_compare(self, is_in_front: bool) -> None:
        """Three panes and a table need most of the window, which they give back afterwards."""
        if is_in_front == (self._room_before is not None):
            return
        window, corner = self._window, Qt.Corner.BottomRightCorner
        with suppress(RuntimeError):  # The window is closing.
            room = _AREAS.BottomDockWidgetArea, round(_FOLLOW_UP_SHARE * window.height())
            area, height = self._room_before or room
            usual = round(_LAYOUTS[self._kind_of_case()][2] * window.height())
            self._room_before = (window.corner(corner), usual) if is_in_front else None
            window.setCorner(corner, area)
            self._set_height(height)
            self._fit_the_case()

    def _kind_of_case(self) -> _Kind:
        case = self._session.case
        if not case.spectra:
            return "images" if case.items() else "nothing"
        return "spectrum alone" if case.is_single_voxel and not case.anatomy else "spectra"

    def _docks_that_apply(self, kind: _Kind) -> set[str]:
        session, case = self._session, self._session.case
        if kind == "nothing":
            return {_START, *_AT_THE_RIGHT} - {"Lesions"}
        shown = {"Classify", *["Cohort"] * bool(session.annotations)}
        shown |= {"Follow-up"} if self._follow_up.visits else set()
        if case.anatomy or kind == "images":
            shown |= {"Lesions", "Maps", "Planes"}
        # Of images it plots a voxel's curve, or why it got its class. A map may go for a moment.
        was_shown = kind == self._kind and "Spectrum" in self._shown
        if case.spectra or case.series or case.made_by or was_shown:
            shown.add("Spectrum")
        return shown

    def _is_in_front(self, name: str) -> bool:
        with suppress(RuntimeError):
            frame = self._frames[name]
            return name in _AT_THE_RIGHT and frame.isVisible() and frame.geometry().right() >= 0
        return False

    def _arrange(self, kind: _Kind, stays: list[str]) -> None:
        """A list of cases, or a map that is being derived, `stays` in front."""
        window, frames, (right, below, share) = self._window, self._frames, _LAYOUTS[kind]
        # A spectrum needs width more than the dock above it needs height, unless that is a list.
        is_wide = below == "Spectrum" and not self._session.annotations
        corner = _AREAS.BottomDockWidgetArea if is_wide else _AREAS.RightDockWidgetArea
        window.setCorner(Qt.Corner.BottomRightCorner, corner)
        frames[stays[0] if stays and kind != "nothing" else right].raise_()
        self._clear_the_left(kind == "spectrum alone")
        if below:
            frames[below].raise_()
            share = 0.76 if kind == "spectrum alone" and not is_wide else share
            self._set_height(round(share * window.height()))
        frames["Spectrum"].setWindowTitle("Voxel" if kind == "images" else "Spectrum")
        self._fit_the_case()

    def _below(self) -> list[QDockWidget]:
        frames, area_of = self._window.findChildren(QDockWidget), self._window.dockWidgetArea
        return [x for x in frames if not x.isHidden() and area_of(x) == _AREAS.BottomDockWidgetArea]

    def _set_height(self, height: int) -> None:
        below = self._below()
        self._window.resizeDocks(below, [height] * len(below), Qt.Orientation.Vertical)

    def _fit_the_case(self) -> None:
        if self._session.case.items() and (layout := self._window.layout()):
            layout.activate()  # The case was fitted to the canvas at its former size.
            self._display.zoom_to_the_data()

    def _clear_the_left(self, on: bool) -> None:
        """With no image, napari's layer controls and list only take the spectrum's room."""
        for frame in self._put_away:
            frame.show()
        frames = self._window.findChildren(QDockWidget) if on else []
        area_of, left = self._window.dockWidgetArea, _AREAS.LeftDockWidgetArea
        self._put_away = [x for x in frames if x.isVisible() and area_of(x) == left]
        for frame in self._put_away:
            frame.hide()
