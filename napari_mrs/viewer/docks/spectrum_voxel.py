"""What the Spectrum dock looks at: the open spectra once prepared, and one voxel of them."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from psygnal import Signal

from napari_mrs.data import Grid, Preparation, Spectra
from napari_mrs.errors import InputError
from napari_mrs.inspection import Inspection
from napari_mrs.methods import preparation_parameters
from napari_mrs.viewer.display import CLICK_PIXELS
from napari_mrs.viewer.session import MethodChoice, call_code
from napari_mrs.viewer.widgets import Dock

Settings = dict[str, Any]
Voxel = tuple[int, ...]
PIN_KEY = "K"
_MOST_PINS = 5


class PreparedSpectra:
    """Keeps `inspection` on the open spectra, prepared as the method in use prepares them."""

    changed = Signal()

    def __init__(self, dock: Dock) -> None:
        self.session, self.worker = dock.session, dock.new_worker()
        self.inspection: Inspection | None = None
        self._settings: Settings = {}
        self._asked: object = None
        self._uncorrected: object = None  # all that the spectra depend on, but for corrections

    def code(self) -> str:
        call = call_code("mrs.inspect", "mrs.viewer.spectra_of(viewer)", **self._settings)
        return f"spectra = {call}"

    def preview(self, scan: Spectra) -> None:
        """Plot corrections that are not made yet."""
        if self.inspection:
            self.inspection = self.inspection.previewing(scan)
            self.changed.emit()

    def follow(self) -> None:
        scan, source = self.session.case.spectra, self._method_in_use()
        if (scan, source) == self._asked:
            return
        self._asked = scan, source
        if scan is None:
            self.worker.cancel()
            self.inspection = self._uncorrected = None
            self.changed.emit()
            return
        state = self.session.corrected
        choices = state.choices
        water = choices.water, choices.water_file
        uncorrected = state.opened, choices.select, water, choices.stated
        is_same, self._uncorrected = uncorrected == self._uncorrected, uncorrected
        known = self.inspection.previewing(scan) if self.inspection and is_same else None
        self.inspection, before = known, self._settings

        def work() -> Iterator[tuple[Inspection, Settings]]:
            if (raw := known) is None:
                yield (raw := Inspection.of(scan)), {}
            settings = _settings(source)
            if not (raw.prepared and raw.source is scan and settings == before):
                inspection = raw.prepared_with(settings, self.session.prepare)
                if settings and not inspection.prepared:  # The method is for other tissue.
                    inspection, settings = raw.prepared_with({}, self.session.prepare), {}
                yield inspection, settings

        self.worker.run(work, self._receive)
        self.changed.emit()

    def _receive(self, found: tuple[Inspection, Settings]) -> None:
        self.inspection, self._settings = found
        self.changed.emit()

    def _method_in_use(self) -> Preparation | MethodChoice | None:
        if (made_by := self.session.case.made_by) and made_by[0].method.takes == "spectra":
            return made_by[0].method.preparation
        return self.session.method_choice if self.session.case.spectra else None


def _settings(source: Preparation | MethodChoice | None) -> Settings:
    """The keywords of `inspect`. This may import a method, so it runs in the background."""
    if isinstance(source, MethodChoice):
        with suppress(InputError):  # The Classify dock tells of a bad setting.
            method = source.method()
            source = method.preparation if method.takes == "spectra" else None
    if not isinstance(source, Preparation):
        return {}
    values, usual = vars(source), vars(Preparation()) | {"preset": None}
    return {n: values[n] for n in preparation_parameters("spectra") if values[n] != usual[n]}


class VoxelPicker:
    """The voxel under the cursor, or else the last that was pinned."""

    moved = Signal()
    pinned = Signal()

    def __init__(self, dock: Dock) -> None:
        self.display, self._dock = dock.display, dock
        self.grid: Grid | None = None
        self.pins: tuple[Voxel, ...] = ()
        self._hovered: Voxel | None = None
        self._last: Voxel | None = None
        self._seen: tuple[float, ...] = ()
        self.compares = False  # whether several voxels can be pinned
        viewer = dock.viewer
        viewer.cursor.events.position.connect(self._on_cursor)
        viewer.events.mouse_over_canvas.connect(self._on_leave)
        viewer.mouse_drag_callbacks.append(self._on_press)
        dock.bind_key(PIN_KEY, lambda: self.toggle(self._under_cursor()))
        dock.on_close.callback(self._release)

    @property
    def voxel(self) -> Voxel | None:
        return self._hovered or (self.pins[-1] if self.pins else self._last)

    def start(self, grid: Grid | None, voxel: Voxel | None) -> None:
        """Start afresh on another grid."""
        self.grid, self.pins, self._hovered, self._last = grid, (), None, voxel

    def toggle(self, voxel: Voxel | None) -> None:
        if voxel and self.grid and self.grid.shape != (1, 1, 1) and self._dock.isVisible():
            others = tuple(pin for pin in self.pins if pin != voxel)
            most = _MOST_PINS if self.compares else 1
            self.pins = others if voxel in self.pins else (*others, voxel)[-most:]
            self.pinned.emit()

    def unpin(self) -> None:
        self.pins, self._last = (), self.voxel
        self.pinned.emit()

    def _release(self) -> None:
        viewer = self.display.viewer
        viewer.cursor.events.position.disconnect(self._on_cursor)
        viewer.events.mouse_over_canvas.disconnect(self._on_leave)
        viewer.mouse_drag_callbacks.remove(self._on_press)

    def _under_cursor(self) -> Voxel | None:
        is_flat = self.display.viewer.dims.ndisplay == 2
        return self.display.voxel_at(self.grid) if self.grid and is_flat else None

    def _on_cursor(self) -> None:
        viewer = self.display.viewer
        before, self._seen = self._seen, tuple(viewer.cursor.position)
        axes = [axis - viewer.dims.ndim for axis in viewer.dims.displayed]
        known = min(len(before), len(self._seen))
        has_moved = any(-axis > known or before[axis] != self._seen[axis] for axis in axes)
        # napari also sets the cursor when layers change. The voxel must then stay as it is.
        if viewer.mouse_over_canvas or has_moved:
            self._hover(self._under_cursor())

    def _on_leave(self) -> None:
        if not self.display.viewer.mouse_over_canvas:
            self._hover(None)

    def _hover(self, voxel: Voxel | None) -> None:
        before, self._hovered, self._last = self.voxel, voxel, voxel or self._last
        if self.voxel != before:
            self.moved.emit()

    def _on_press(self, viewer: Any, event: Any) -> Iterator[None]:
        """A click pins, unless a tool is in use or the click turns into a drag."""
        mouse = self.display.mouse
        is_free = mouse.mode == "pan_zoom" and not (mouse.tool or mouse.has_crosshair)
        if not is_free or event.button != 1 or event.modifiers:
            return
        start, voxel = np.array(event.pos), self._under_cursor()
        yield
        while event.type == "mouse_move":
            if np.abs(event.pos - start).max() > CLICK_PIXELS:
                return
            yield
        self.toggle(voxel)
