"""The page that moves one image onto another."""

from napari.layers import Layer
from qtpy.QtWidgets import QDoubleSpinBox, QGridLayout, QLabel, QWidget
from superqt.utils import signals_blocked

from napari_mrs.data import Volume
from napari_mrs.errors import InputError
from napari_mrs.maps import motion_of, register, unregistered
from napari_mrs.viewer.actions.maps import replace_image, show_only
from napari_mrs.viewer.layers.content import Content
from napari_mrs.viewer.state.workspace import Workspace
from napari_mrs.viewer.widgets.controls import button, row, stack, words
from napari_mrs.viewer.widgets.work import Runner, reported

from .page import Page, call
from .picking import LayerChoice, is_image, is_outline, layer_code

_DIRECTIONS = ("Right", "Front", "Head")


class RegisterPage(Page):
    """The nudge counts from where the image last lay: as it was opened, or as it was matched."""

    title = "Register an image"

    def __init__(self, space: Workspace, runner: Runner) -> None:
        super().__init__(space, runner)
        self.moving = LayerChoice(space, is_image, usual=self._may_have_moved)
        self.fixed = LayerChoice(space, is_image, usual=self._is_anatomy)
        self.where = LayerChoice(
            space, is_outline, "all that both show", usual=lambda c: c.role == "mask"
        )
        self.shifts = [_spin(200, f"Towards the {name.lower()}") for name in _DIRECTIONS]
        self.turns = [_spin(45, f"About the axis to the {name.lower()}") for name in _DIRECTIONS]
        self.match = button("Match", self._match, "Search for the best match, from where it lies")
        self.reset = button("Reset", self._reset, "Put it back where the scanner had it")
        self._start: Volume | None = None  # what the nudge acts on
        self._shown: object = None  # the moving image, as this page last saw or left it
        nudge = QWidget()
        grid = QGridLayout(nudge)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.addWidget(QLabel("Shift, mm"), 0, 1)
        grid.addWidget(QLabel("Turn about it, °"), 0, 2)
        for at, parts in enumerate(zip(_DIRECTIONS, self.shifts, self.turns, strict=True), 1):
            for column, part in enumerate((QLabel(parts[0]), *parts[1:])):
                grid.addWidget(part, at, column)
        for spin in (*self.shifts, *self.turns):
            spin.valueChanged.connect(reported(self._nudge))
        self.moving.activated.connect(self.refresh)
        rows = row("Move", self.moving), row("Onto", self.fixed), row("Match in", self.where)
        hint = words("Only its position changes. Nudge it by hand, match it, or both.")
        stack(self, hint, *rows, nudge, row(self.match, self.reset), self.said)

    def refresh(self) -> None:
        super().refresh()
        if (moving := self.moving.value()) is not self._shown:
            self._shown = self._start = moving
            self._zero()

    def _is_anatomy(self, content: Content) -> bool:
        return content.value is self.space.anatomy

    def _may_have_moved(self, content: Content) -> bool:
        return not (content.sources or self._is_anatomy(content))

    def _zero(self) -> None:
        for spin in (*self.shifts, *self.turns):
            with signals_blocked(spin):
                spin.setValue(0)

    def _pair(self) -> tuple[Layer, Layer]:
        moving, fixed = self.moving.layer, self.fixed.layer
        if moving is None or fixed is None or moving is fixed:
            self._zero()
            raise InputError("open two images, and pick one to move onto the other")
        self.moving.pick(moving)  # or a layer that comes meanwhile would take its place
        return moving, fixed

    def _nudge(self) -> None:
        (moving, fixed), start = self._pair(), self._start
        shift, turn = (tuple(spin.value() for spin in spins) for spins in (self.shifts, self.turns))
        keywords = {"shift_mm": shift, "turn_deg": turn, "automatic": False}
        self.runner.run(
            call(register, start, fixed, **keywords).bound(),
            lambda moved: self._put(moving, fixed, moved),
        )
        made = call(register, moving, fixed, **keywords)
        self.space.record(f"moved = {made}", self._code(moving))

    def _match(self) -> None:
        moving, fixed = self._pair()
        made = call(register, moving, fixed, mask=self.where.layer)
        self.run(made, lambda to: self._settle(moving, fixed, to), "moved = {}", self._code(moving))

    def _reset(self) -> None:
        moving, fixed = self._pair()
        self.runner.cancel()
        self._settle(moving, fixed, unregistered(self.moving.value()))
        self.space.record(f"moved = {call(unregistered, moving)}", self._code(moving))

    def _settle(self, moving: Layer, fixed: Layer, moved: Volume) -> None:
        self._put(moving, fixed, moved)
        if moving is self.moving.layer:
            self._start = moved
            self._zero()

    def _put(self, moving: Layer, fixed: Layer, moved: Volume) -> None:
        if not {moving, fixed} <= self.space.layers().keys():
            return
        if moving is self.moving.layer:
            self._shown = moved
        replace_image(self.space.viewer, moving, moved)
        # Both must be seen for the match to be judged.
        upper = max((moving, fixed), key=self.space.viewer.layers.index)
        show_only(self.space, moving, fixed)
        upper.opacity = 0.5 if upper.opacity == 1 else upper.opacity
        self.said.setText("In all, moved {:.1f} mm and turned {:.1f}°.".format(*motion_of(moved)))

    @staticmethod
    def _code(moving: Layer) -> str:
        return f"mrs.viewer.replace_image(viewer, {layer_code(moving)}, moved)"


def _spin(reach: float, tip: str) -> QDoubleSpinBox:
    spin = QDoubleSpinBox(minimum=-reach, maximum=reach, decimals=1, singleStep=0.5)
    spin.setToolTip(tip)
    spin.setKeyboardTracking(False)
    return spin
