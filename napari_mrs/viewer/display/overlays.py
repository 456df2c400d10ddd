"""What is drawn over the layers: the sides' letters, the legend, and a grid of spectra."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from napari.components import ViewerModel
from napari.components.overlays import TextOverlay
from napari.utils.color import ColorValue

from napari_mrs.data import (
    Array,
    Grid,
    LeftOut,
    Result,
    Spectra,
    class_colours,
    left_out_colour,
    unfamiliar_colour,
)
from napari_mrs.viewer.napari_private import Segments, draw_lines
from napari_mrs.viewer.session import RESULT_ROLES, Item, Session

from .frame import Frame, positioned
from .layers import KEY, lesion_colours_of

if TYPE_CHECKING:
    from .display import Display

_Line = tuple[str, Any]  # a text and its colour
SIDES = ("IS", "AP", "RL")  # of each world axis, low then high
_LETTERS_IN_A_ROW = 56
_WARNING = "orange"
_BACKGROUND = (0, 0, 0, 0.85)  # in either theme, so that the class colours can be read

_LEGIBLE_PIXELS = 26  # across a voxel; any smaller, its spectrum is a smudge that hides the map
_POINTS_A_VOXEL = 130
_EXCITED = "#00e0e0"
_STRONG, _FAINT = "d8", "38"  # opacities, to follow a colour


def label_sides(viewer: ViewerModel, is_known: bool) -> None:
    """Put the head at the top of a coronal or sagittal view, and name the edges."""
    letters = {}
    if is_known and (axes := axes_in_view(viewer)):
        rows, columns = axes
        viewer.scene.camera.orientation2d = ("up" if rows == 0 else "down", "right")
        letters = {"top_center": SIDES[rows][rows == 0]}
        letters |= zip(("middle_left", "middle_right"), SIDES[columns], strict=True)
    for position in ("top_center", "middle_left", "middle_right"):
        _write(viewer, position, [(letters[position], "white")] if letters else [])


def draw_legend(viewer: ViewerModel, session: Session, visible: Sequence[Item]) -> None:
    """Name the lesions' lines, and the classes of the uppermost heatmap, or else of the labels."""
    filled = [x for x in visible if not x.shows_lesions]
    named = [x for x in filled if x.role in RESULT_ROLES] or [x for x in filled if x.classes]
    lines = _legend(named[-1], session.colour_blind) if named else []
    for item in (x for x in visible if x.shows_lesions):
        if item.role == "labels" or session.outline:
            form = "□ {}" if item.role == "outline" else "┅ {}, automatic"
            colours = lesion_colours_of(item, session.colour_blind)
            lines += [(form.format(item.classes[at - 1]), rgb) for at, rgb in colours.items()]
    if results := [x.value for x in visible if isinstance(x.value, Result)]:
        is_trained = results[-1].provenance.get("training_cases", 0) > 1  # not fitted to the scan
        is_trained &= results[-1].learnt_from_simulation
        source = "Model trained on" if is_trained else "Based on"
        lines += [(f"{source} simulated data", _WARNING)] * results[-1].simulated
        lines += [("The scan does not match the model", _WARNING)] * bool(results[-1].mismatches)
    is_long = sum(len(text) for text, _ in lines) > _LETTERS_IN_A_ROW
    viewer.canvas.overlay_tiling.bottom_left = "vertical" if is_long else "horizontal"
    _write(viewer, "bottom_left", lines[::-1] if is_long else lines)
    notes = [f"PET: {x.volume.unit or 'unit not stated'}" for x in visible if x.is_pet][-1:]
    case = session.case
    notes += [case.name] if case.cohort_folder else []
    if case.is_single_voxel and not (case.anatomy or case.cohort_folder):
        is_placed = case.items("spectra")[-1].value.affine is not None
        notes += [
            "Drop an image to see where the voxel lies"
            if is_placed
            else "The file gives no position"
        ]
    _write(viewer, "bottom_right", [(note, "white") for note in notes])


def name_reasons(viewer: ViewerModel, visible: Sequence[Item], marked: Sequence[LeftOut]) -> None:
    """The legend of the voxels that are `marked` as left out, or shown in a map of those."""
    mapped = {
        words for x in visible if x.false_colour for words in x.volume.header.get("reasons", ())
    }
    reasons = [reason for reason in LeftOut if reason in marked or reason.words in mapped]
    lines = [(f"× {reason.words}", left_out_colour(reason)) for reason in reasons]
    viewer.canvas.overlay_tiling.top_left = "vertical"
    _write(viewer, "top_left", [("Left out", "white"), *lines] if lines else [])


def hex_of(rgb: Sequence[float]) -> str:
    return "#" + bytes(round(255 * part) for part in rgb).hex()


def _legend(item: Item, colour_blind: bool) -> list[_Line]:
    # Paler than the map, since pure blue cannot be read on black.
    colours = 0.65 * class_colours(item.classes, colour_blind) + 0.35
    lines = [(f"● {name}", colour) for name, colour in zip(item.classes, colours, strict=True)]
    if isinstance(item.value, Result) and np.any(item.value.left_out == LeftOut.UNFAMILIAR.value):
        lines.append(("● unfamiliar", unfamiliar_colour(colour_blind)))
    return lines


def _write(viewer: ViewerModel, position: str, lines: list[_Line]) -> None:
    """An overlay has one colour, so each line is an overlay. napari stacks them from the edge."""
    overlays, prefix = viewer.canvas.overlays, f"{KEY} {position} "
    for index in range(max(len(lines), sum(name.startswith(prefix) for name in overlays))):
        name = f"{prefix}{index}"
        if name not in overlays:
            overlays[name] = TextOverlay(
                position=position, color="white", box_color=_BACKGROUND, font_size=9
            )
        overlay = overlays[name]
        if index < len(lines):
            text, colour = lines[index]
            if overlay.text != text or not np.allclose(overlay.color, ColorValue(colour)):
                overlay.text, overlay.color = text, colour
        if overlay.visible != (index < len(lines)):
            overlay.visible = index < len(lines)


def axes_in_view(viewer: ViewerModel) -> list[int]:
    """The world axes of the canvas's rows and columns, or none unless it shows a slice."""
    axes = [axis - (viewer.dims.ndim - 3) for axis in viewer.dims.displayed]
    return axes if len(axes) == 2 and min(axes) >= 0 else []


@dataclass(frozen=True, eq=False)
class GridDrawing:
    """A grid, its excited box, its small spectra and its pinned voxels, each if it is given."""

    scans: tuple[int, ...] = ()  # It is shown only while these are the open case's.
    outlined: Spectra | None = None
    prepared: Spectra | None = None  # whose spectra are drawn in their voxels
    pinned_on: Grid | None = None
    pins: tuple[tuple[tuple[int, ...], str], ...] = ()  # each voxel with its colour

    def is_legible(self, pixels_a_mm: float) -> bool:
        scan = self.prepared or self.outlined
        return bool(scan and pixels_a_mm * scan.grid.spacing.min() >= _LEGIBLE_PIXELS)

    def reasons(self, detailed: bool) -> tuple[LeftOut, ...]:
        """Those that are marked. From afar the excited box speaks for the voxels outside it."""
        codes = np.unique(self.prepared.maps["left_out"]) if self.prepared else ()
        last_unmarked = LeftOut.EMPTY if detailed else LeftOut.EDGE_OF_EXCITED_BOX
        return tuple(LeftOut(code) for code in codes if code > last_unmarked)

    def lines(self, plane: "Plane", detailed: bool, ink: str) -> Iterator[tuple[Array, str, bool]]:
        """Segments, their colour, and whether they are bold."""
        if scan := self.outlined:
            grid = scan.grid
            is_single = grid.shape == (1, 1, 1)
            whole = np.zeros(3), np.subtract(grid.shape, 1)
            if detailed and not is_single:
                yield plane.box(grid, *whole, ruled=True), ink + _FAINT, False
            yield plane.box(grid, *whole), _EXCITED if is_single else ink + _STRONG, is_single
            if scan.excited is not None and scan.affine is not None and not is_single:
                box = plane.box(Grid((1, 1, 1), scan.excited), np.zeros(3), np.zeros(3))
                yield box, _EXCITED, False
        if prepared := self.prepared:
            codes = prepared.maps["left_out"]
            if detailed and codes.size > 1:
                yield plane.spectra(prepared, codes == LeftOut.NO), ink, False
            for reason in self.reasons(detailed):
                mark = plane.spectra if detailed and codes.size > 1 else plane.crosses
                yield mark(prepared, codes == reason), hex_of(left_out_colour(reason)), False
        for pin, colour in self.pins:
            assert self.pinned_on
            yield plane.box(self.pinned_on, np.array(pin), np.array(pin)), colour, True


class GridOverlay:
    """Keeps a `GridDrawing` on the slice in view. There is none in 3-D."""

    def __init__(self, display: "Display") -> None:
        self.lines: list[Segments] = []
        self._display, self._drawing = display, GridDrawing()
        self._drawn_for: object = None
        viewer, dims = display.viewer, display.viewer.dims.events
        zoom, theme = viewer.scene.camera.events.zoom, viewer.events.theme
        for event in (dims.point, dims.order, dims.ndisplay, zoom, theme):
            event.connect(self._redraw, position="last")
        display.session.changed.connect(self._redraw)

    def draw(self, drawing: GridDrawing) -> None:
        self._drawing = drawing
        self._redraw()

    def zoom_to_spectra(self) -> None:
        """Come close enough for the small spectra to be drawn."""
        if (scan := self._display.session.case.spectra) is None:
            return
        camera, dims = self._display.viewer.scene.camera, self._display.viewer.dims
        grid = positioned(scan.grid)
        if camera.zoom < (enough := 1.1 * _LEGIBLE_PIXELS / grid.spacing.min()):
            camera.zoom = enough
            middle = self._display.world_of(grid, (np.array(grid.shape) - 1) / 2)
            camera.center = [middle[axis - dims.ndim] for axis in dims.displayed]

    def _redraw(self) -> None:
        viewer, frame, drawing = self._display.viewer, self._display.frame, self._drawing
        case, axes = self._display.session.case, axes_in_view(viewer)
        detailed = drawing.is_legible(viewer.scene.camera.zoom)
        state = drawing, detailed, case.scans, frame, viewer.dims.point, axes, viewer.theme
        if state == self._drawn_for:
            return
        self._drawn_for, self.lines = state, []
        reasons, is_on_white = cast(tuple[LeftOut, ...], ()), False
        if axes and viewer.dims.ndim >= 3 and drawing.scans == case.scans:
            plane = Plane(frame, np.array(viewer.dims.point[-3:]), *axes)
            is_on_white = np.mean(viewer.canvas.background_color[:3]) > 0.5 and not case.anatomy
            lines = drawing.lines(plane, detailed, "#000000" if is_on_white else "#ffffff")
            self.lines = [
                Segments(x[..., axes[::-1]], ink, bold) for x, ink, bold in lines if len(x)
            ]
            reasons = drawing.reasons(detailed)
        draw_lines(viewer, f"{KEY} grid", self.lines, shadowed=not is_on_white)
        if reasons != self._display.marked_reasons:
            self._display.marked_reasons = reasons
            self._display.label_canvas()


@dataclass(frozen=True, eq=False)
class Plane:
    """A slice of napari's world. Each method gives segments as (count, 2 ends, 3 world axes)."""

    frame: Frame
    point: Array
    rows: int  # the world axis that runs down the canvas, or up it if it is superior
    columns: int

    @cached_property
    def across(self) -> int:
        return 3 - self.rows - self.columns

    def box(self, grid: Grid, first: Array, last: Array, ruled: bool = False) -> Array:
        """The outline of the voxels from `first` to `last` and, if `ruled`, the walls between."""
        low, high = np.subtract(first, 0.5), np.add(last, 0.5)
        walls = []
        for axis in range(3):
            places = np.arange(low[axis], high[axis] + 0.5) if ruled else (low[axis], high[axis])
            corners = np.roll(np.array([[0, 0, 0], [0, 1, 0], [0, 1, 1], [0, 0, 1]]), axis, axis=1)
            wall = np.tile(np.where(corners, high, low), (len(places), 1, 1))
            wall[..., axis] = np.c_[np.array(places)]
            walls.append(wall)
        start = self._world(grid, np.concatenate(walls))
        end = np.roll(start, -1, axis=1)
        before, after = (ends[..., self.across] - self.point[self.across] for ends in (start, end))
        # A wall that the plane cuts has exactly two edges that cross it.
        cut = (before > 1e-4) != (after > 1e-4)
        share = before[cut] / (before[cut] - after[cut])
        return (start[cut] + share[:, None] * (end[cut] - start[cut])).reshape(-1, 2, 3)

    def spectra(self, prepared: Spectra, where: Array) -> Array:
        """The spectra of the voxels in `where` that the plane cuts, each across its own voxel."""
        voxels, centres, size = self._cut(prepared.grid, where)
        if not len(voxels):
            return np.empty((0, 2, 3))
        real = prepared.spectrum[*voxels.T].real
        step = -(-real.shape[1] // _POINTS_A_VOXEL)
        real = real[:, : real.shape[1] // step * step].reshape(len(real), -1, step).mean(axis=2)
        low, high = real.min(axis=1, keepdims=True), real.max(axis=1, keepdims=True)
        heights = (real - low) / np.maximum(high - low, 1e-30) - 0.5
        points = np.repeat(centres[:, None], real.shape[1], axis=1)
        points[..., self.columns] += size[self.columns] * np.linspace(0.5, -0.5, real.shape[1])
        points[..., self.rows] += size[self.rows] * heights * (1 if self.rows == 0 else -1)
        return np.stack([points[:, :-1], points[:, 1:]], axis=2).reshape(-1, 2, 3)

    def crosses(self, prepared: Spectra, where: Array) -> Array:
        """A small cross in each of those voxels."""
        _, centres, size = self._cut(prepared.grid, where)
        arms = np.zeros((2, 2, 3))
        arms[..., self.rows], arms[..., self.columns] = [[-1, 1], [-1, 1]], [[-1, 1], [1, -1]]
        return (centres[:, None, None] + 0.3 * size * arms).reshape(-1, 2, 3)

    def _cut(self, grid: Grid, where: Array) -> tuple[Array, Array, Array]:
        """The voxels in `where` that the plane cuts, their centres on it, and the room in one."""
        grid, voxels = positioned(grid), np.argwhere(where)
        centres = self._world(grid, voxels)
        centres[:, self.across] = self.point[self.across]
        is_cut = (np.floor(grid.to_indices(self.frame.to_ras(centres)) + 0.5) == voxels).all(axis=1)
        size = 0.86 / np.abs(np.linalg.solve(grid.voxel_to_ras[:3, :3], self.frame.axes.T)).sum(0)
        return voxels[is_cut], centres[is_cut], size

    def _world(self, grid: Grid, indices: Array) -> Array:
        return self.frame.to_world(positioned(grid).to_ras(indices))
