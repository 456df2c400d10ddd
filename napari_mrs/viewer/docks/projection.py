"""The maximum projection of PET. Dragging turns it, and a click goes to the hot spot."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from qtpy.QtGui import QPainter

from napari_mrs.data import Array, Volume
from napari_mrs.viewer.display import CLICK_PIXELS, Frame, Slice, cross
from napari_mrs.viewer.session import Item, Measured
from napari_mrs.viewer.widgets import Dock, Pane
from napari_mrs.volumes import Projection

_REACH_PIXELS = 5
_DEGREES_A_PIXEL, _DEGREES_A_STEP = 1.0, 15
_LESION_COLOUR, _CROSS_COLOUR = "#00a828", "#0070ff"


@dataclass(frozen=True, eq=False)
class _Pet:
    """A PET along its own axes, ordered as superior, posterior and left."""

    frame: Frame
    shape: tuple[int, ...]
    spacing: Array
    first: Array  # where its first voxel lies in `frame`
    stacked: Array

    @classmethod
    def of(cls, pet: Volume) -> "_Pet":
        placed = (frame := Frame.of(pet.grid)).place(pet.array, pet.grid)
        image = np.asarray(placed.data)
        return cls(frame, image.shape, placed.scale, placed.translate, Projection.stacked(image))

    def marked(self, table: Measured) -> Array:
        """Its voxels that hold part of a lesion, laid out as `stacked`."""
        world = self.frame.to_world(table.lesions.grid.to_ras(table.lesions.indices))
        voxels = np.floor((world - self.first) / self.spacing + 0.5).astype(int)
        slices, rows, columns = voxels[((voxels >= 0) & (voxels < self.shape)).all(axis=1)].T
        marks = np.zeros(self.stacked.shape, np.uint8)
        marks[rows * self.shape[2] + columns, slices] = 1
        return marks


class ProjectionPane(Pane):
    """In inverse grey, as PET is read, under the window of its layer. It hides without a PET."""

    def __init__(self, dock: Dock) -> None:
        super().__init__()
        self._display, self._outliner = dock.display, dock.session.outliner
        self._reader, self._marker = dock.new_worker(), dock.new_worker()
        self.degrees, self.is_upright = 0.0, True
        self._item: Item | None = None
        self._pet: _Pet | None = None
        self._table: Measured | None = None
        self._view: Projection | None = None
        self._marks: Array | None = None
        self._picture = self._edges = np.empty((0, 2, 2))
        self._pressed_at, self._degrees_before, self._is_turning = np.zeros(2), 0.0, False
        self.setToolTip(
            "Maximum intensity projection. Drag to rotate it, or click a hot spot to go there"
        )
        dock.listen(self._outliner.changed, self.follow)

    def follow(self) -> None:
        channels = self._display.session.case.default_channels
        item = next((x for x in channels if x.is_pet and x.value.affine is not None), None)
        if (item and item.value) is not (self._item and self._item.value):
            self._pet = self._view = self._table = self._marks = None
            self._marker.cancel()
            self._reader.cancel()
            if item:
                self._reader.run(partial(_Pet.of, item.volume), self._set_pet)
        self._item = item
        self.setVisible(item is not None)
        if self._pet and (table := self._outliner.table) is not self._table:
            self._table = table
            self._marker.run(lambda pet=self._pet: table and pet.marked(table), self._set_marks)  # type: ignore[misc]
        self.update()

    def turn_to(self, degrees: float) -> None:
        self.degrees = degrees % 360
        if pet := self._pet:
            self._view = Projection(pet.shape, pet.spacing, self.degrees)
            self._picture = self._view.of(pet.stacked)
            self._set_marks(self._marks)

    def _set_pet(self, pet: _Pet) -> None:
        self._pet = pet
        height, _, width = pet.spacing * pet.shape
        self.fit(np.array([0, -width / 2]), np.array([height, width / 2]))
        self.turn_to(0)
        self.follow()

    def _set_marks(self, marks: Array | None) -> None:
        self._marks, self._edges = marks, np.empty((0, 2, 2))
        if self._view and marks is not None:
            self._edges = Slice(self._view.of(marks), *self._lattice).edges(1)
        self.update()

    @property
    def _lattice(self) -> tuple[Array, Array]:
        """Where the picture begins, from the PET's foot and its middle, and its pixels' size."""
        assert self._pet and self._view
        step = np.array([self._pet.spacing[0], self._view.column_mm])
        return np.array([0, self._view.first_mm - step[1] / 2]), step

    def place_of(self, ras: Array) -> Array:
        assert self._pet and self._view
        pet = self._pet
        up, back, left = (
            pet.frame.to_world(ras) - pet.first - pet.spacing * np.subtract(pet.shape, 1) / 2
        )
        return np.array(
            [up + pet.spacing[0] * pet.shape[0] / 2, self._view.sideways_mm(back, left)]
        )

    def draw(self, painter: QPainter) -> None:
        layer = next((x for x, item in self._display.layers().items() if item is self._item), None)
        if not (self._view and layer):
            return
        low, high = layer.contrast_limits
        grey = (255 - 255 * np.clip((self._picture - low) / (high - low), 0, 1)).astype(np.uint8)
        self.draw_image(painter, np.dstack([grey, grey, grey, grey | 255]), *self._lattice, True)
        if self._table is self._outliner.table and self._outliner.is_measured:
            self.draw_lines(painter, self._edges, _LESION_COLOUR, False)
        arms = cross(self.place_of(self._display.plane[0]), 3 / self.zoom, 8 / self.zoom)
        self.draw_lines(painter, arms, _CROSS_COLOUR, True)
        turns = round(self.degrees / 90) % 4
        left, right = ("RL", "AP", "LR", "PA")[turns] if self.degrees % 90 == 0 else ("", "")
        self.draw_sides(painter, "", left, right, title=f"MIP {self.degrees:.0f}°")

    def on_press(self, place: Array, is_inside: bool, is_plain: bool) -> None:
        self._pressed_at, self._degrees_before, self._is_turning = place, self.degrees, False

    def on_drag(self, place: Array) -> None:
        pixels = (place - self._pressed_at)[1] * self.zoom
        self._is_turning |= abs(pixels) > CLICK_PIXELS
        if self._is_turning:
            self.turn_to(5 * round((self._degrees_before - _DEGREES_A_PIXEL * pixels) / 5))

    def on_release(self, place: Array) -> None:
        if self._is_turning or not (self._pet and self._view):
            return
        (corner, step), reach = self._lattice, _REACH_PIXELS / self.zoom
        first, last = (
            np.floor((place + way * reach - corner) / step).astype(int) for way in (-1, 1)
        )
        rows, columns = map(slice, np.maximum(first, 0), np.maximum(last + 1, 0))
        if voxel := self._view.hottest(self._pet.stacked, rows, columns):
            ras = self._pet.frame.to_ras(self._pet.first + self._pet.spacing * voxel)
            self._display.mouse.point_at(self._display.frame.to_world(ras))

    def on_scroll(self, steps: int) -> None:
        self.turn_to(self.degrees + _DEGREES_A_STEP * steps)
