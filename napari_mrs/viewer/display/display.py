"""Keeping a viewer and its session in step, and finding places in the patient on the screen."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any, Self
from weakref import WeakKeyDictionary, WeakSet

import numpy as np
from napari.components import ViewerModel
from napari.components.overlays import BrushCircleOverlay
from napari.layers import Labels, Layer
from napari.utils.notifications import show_info
from numpy.typing import ArrayLike

from napari_mrs.annotation import blank_labels, has_annotation
from napari_mrs.data import Array, Grid, LeftOut
from napari_mrs.viewer.messages import notify, report
from napari_mrs.viewer.napari_private import (
    append_unselected,
    attached,
    before_insertion,
    drawn_once,
    sliders_set_once,
)
from napari_mrs.viewer.session import (
    DRAWN_ROLES,
    RESULT_ROLES,
    SCAN_ROLES,
    Item,
    ItemRole,
    Session,
    anatomy_among,
    labels_item,
)

from .frame import SCANNER, Frame, positioned
from .layers import (
    FRAME_KEY,
    KEY,
    complete,
    create_layer,
    fuse,
    is_moved,
    item_from,
    item_of,
    item_with_new_data,
    measure_in_mm,
    place,
    recolour,
    set_visible,
    show_in,
    size_brush,
    stack_height,
)
from .mouse import Mouse
from .overlays import GridOverlay, axes_in_view, draw_legend, label_sides, name_reasons
from .slices import SliceLines, filled_part
from .sliders import Sliders
from .volume_view import VolumeView


class Display:
    """Gives each of a session's items a layer, and tells it what the user does to the layers."""

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer, self.session = viewer, Session()
        self.frame = SCANNER
        self.marked_reasons: tuple[LeftOut, ...] = ()  # of the voxels that the grid overlay marks
        self._layers: dict[int, Layer] = {}  # by the id of the item that each shows
        self._reference: Layer | None = None  # whose grid the user has asked to slice along
        self._scans: set[int] = set()  # at the last update
        self._result_look: tuple[Any, ...] = (None, False, None, ())  # see `_show_result`
        self._axes_in_view = {*axes_in_view(viewer)}
        self._known: WeakSet[Layer] = WeakSet()  # all in the viewer, whether ours or not
        self._hidden: WeakSet[Layer] = WeakSet()  # by us, because they are out of date
        self._signal_looks: WeakKeyDictionary[Layer, tuple[bool, bool]] = WeakKeyDictionary()
        self._visible_before_panels: dict[Layer, bool] = {}
        self.is_updating = self._expects_edit = False

        self.mouse = Mouse(self)
        self.lines = SliceLines(self)
        self._sliders, self.in_3d = Sliders(self), VolumeView(self)
        for overlay in viewer.canvas.overlays.values():
            if isinstance(overlay, BrushCircleOverlay):
                overlay.box = False  # It is a black square over the very place that is painted.

        self.session.changed.connect(self._update)
        self.session.painted.connect(self._on_edit)
        self.session.notified.connect(notify)
        self.session.reported.connect(report)
        layers, dims = viewer.layers.events, viewer.dims.events
        for event in (layers.inserted, layers.removed, layers.changed):
            event.connect(self._on_layer_list, position="last")
        before_insertion(viewer.layers, self._agree_on_units)
        for event in (dims.point, dims.current_step, dims.order, dims.ndisplay):
            event.connect(self._on_slice)
        dims.order.connect(self._stand_upright, position="last")
        for event in (dims.order, dims.ndisplay):
            event.connect(self.label_canvas)
        with self.session.changing():
            for layer in list(viewer.layers):
                self._take_in(layer)

    @classmethod
    def of(cls, viewer: ViewerModel) -> Self:
        return attached(viewer, cls)

    def layer_of(self, item: Item) -> Layer:
        """A new item has its layer once the session's `changing` block has ended."""
        return self._layers[item.id]

    def layers(self, *roles: ItemRole) -> dict[Layer, Item]:
        """The layers of the open case with any of these roles, in the order of opening."""
        items = self.session.case.items(*roles)
        return {self._layers[item.id]: item for item in items if item.id in self._layers}

    def latest(self, *roles: ItemRole) -> Layer | None:
        return next(reversed(self.layers(*roles)), None)

    # From the session to the layers

    def _update(self) -> None:
        session, frame_before = self.session, self.frame
        items = dict(sorted(session.items.items()))
        with self.updating(), self.in_3d.suspended(), ExitStack() as batch:
            new = [item for item in items.values() if item.id not in self._layers]
            self._reuse_or_remove_layers(new)
            batch.enter_context(drawn_once(self.viewer))
            self.frame = self._choose_frame()
            with sliders_set_once(self.viewer):
                for key, layer in self._layers.items():
                    show_in(layer, items[key], session.case_with(items[key]), self.frame)
            created = {}
            for item in items.values():
                if (layer := self._layers.get(item.id)) is None:
                    layer = create_layer(item, session.case_with(item), self.frame)
                    self._layers[item.id] = layer
                    append_unselected(self.viewer.layers, layer)
                    self._stack(layer, item)
                    self._watch(layer)
                    created[layer] = item
                self._share_history(layer, item)
                if item in new:
                    size_brush(layer, item.role)
            self._hide_earlier_cases()
            self._show_result()
            self._bring_forward(created)
            self._show_signal()
            self._sliders.fit()
            for key, layer in self._layers.items():
                recolour(layer, items[key], session.colour_blind)
            scans, scans_before = set(session.case.scans), self._scans
            if session.case.items() and (scans - scans_before or self.frame is not frame_before):
                self._go_to_the_data()
            self._scans = scans
        session.layer_names = {key: layer.name for key, layer in self._layers.items()}
        self._on_slice()
        self.label_canvas()
        self.lines.redraw()

    def _on_edit(self, item: Item) -> None:
        """An edit in place has changed the pixels of an item's layer, and perhaps its part."""
        with self.updating(), self.in_3d.suspended():
            if layer := self._layers.get(item.id):
                self._set_in_view(layer, True)
                layer.refresh(extent=False)
            self._show_result()
        self.label_canvas()
        self.lines.redraw()

    def _show_result(self) -> None:
        """Show the heatmap or else the labels. Those give way to an outline until they are new."""
        session, before = self.session, self._result_look
        result, has_outline = session.result, session.outline is not None
        layers = {k: x for k, x in self.layers("labels", "heatmap").items() if x.value is result}
        self._result_look = result, has_outline, session.shows_outlines, {*layers}
        if self._result_look == before:
            return
        as_heatmap = session.shows_heatmap(result)
        for layer, item in layers.items():
            is_new_layer = layer not in before[3]  # After that its eye is the user's.
            if item.shows_lesions:
                self._set_in_view(layer, is_new_layer or result is not before[0] or not has_outline)
                if self.viewer.canvas.grid.enabled:  # It would get a panel with no image.
                    set_visible(layer, False)
            elif is_new_layer or session.shows_outlines != before[2]:
                set_visible(layer, as_heatmap == (item.role == "heatmap"))
                if item.role == "labels" and layer.contour != (not as_heatmap):
                    layer.contour = int(not as_heatmap)

    @contextmanager
    def updating(self) -> Iterator[None]:
        """While we change the layers ourselves, their events are not the user's doing."""
        was_updating, self.is_updating = self.is_updating, True
        try:
            yield
        finally:
            self.is_updating = was_updating

    def _reuse_or_remove_layers(self, new: Sequence[Item]) -> None:
        """Hand the layers of items that are gone to new items of their kind, and remove the rest.

        That is quicker than a new layer, and it keeps the user's window, level and brush.
        """
        gone = sorted(self._layers.keys() - self.session.items.keys())
        spare = [self._layers.pop(key) for key in gone]
        for item in new:
            if layer := _layer_to_reuse(item, spare):
                self._layers[item.id] = layer
                spare.remove(layer)
        if spare:
            with self.viewer.layers.batched_update():  # napari then collects garbage only once.
                for layer in spare:
                    self._known.discard(layer)
                    self.viewer.layers.remove(layer)

    def _choose_frame(self) -> Frame:
        """That of the reference layer, or else of a grid of spectra, the anatomy, or any item."""
        items = self.session.case.items()
        placed = [item for item in items if item.value.affine is not None] or items
        anatomy, reference = anatomy_among(placed), self.layers().get(self._reference)
        grids = [reference.value.grid] if reference else []
        grids += [
            x.value.grid for x in reversed(placed) if x.role == "spectra" and x.array.size > 1
        ]
        grids += [anatomy.grid] if anatomy else [item.value.grid for item in placed]
        frame = Frame.of(grids[0], anatomy.grid if anatomy else None) if grids else SCANNER
        return self.frame if frame.matches(self.frame) else frame

    def _stack(self, layer: Layer, item: Item) -> None:
        """Move it to just under the lowest of our layers that belongs above it."""
        layers, height = self.viewer.layers, stack_height(item)
        if above := [x for x in layers if (other := item_of(x)) and stack_height(other) > height]:
            layers.move(layers.index(layer), layers.index(above[0]))

    def _hide_earlier_cases(self) -> None:
        """Their layers would seem to belong to the open case. They come back with their case."""
        current = self.layers()
        for layer in self._layers.values():
            if layer.visible and layer not in current:
                layer.visible = False
                self._hidden.add(layer)
            elif layer in current and layer in self._hidden:
                layer.visible = True
                self._hidden.remove(layer)

    def _bring_forward(self, created: dict[Layer, Item]) -> None:
        """Clear the view for a new result, and select the uppermost new layer that can be seen."""
        for heatmap in (item for item in created.values() if item.role == "heatmap"):
            for layer, item in self.layers(*RESULT_ROLES).items():
                if item.value is not heatmap.value and not heatmap.is_preview:
                    set_visible(layer, False)
                    self._visible_before_panels.pop(layer, None)
        selection = self.viewer.layers.selection
        visible = [layer for layer in self.viewer.layers if layer in created and layer.visible]
        # Beside an image its window and level are of more use than the tools for labels.
        images = [layer for layer in visible if not isinstance(layer, Labels)]
        visible = images or [layer for layer in visible if layer.editable]
        if visible and getattr(selection.active, "mode", "pan_zoom") == "pan_zoom":  # not a brush
            selection.active = visible[-1]

    def _show_signal(self) -> None:
        """The map of the spectra's signal stands in for the anatomy, and gives way to it."""
        case = self.session.case
        for layer, item in self.layers("spectra").items():
            has_anatomy, has_map = look = case.anatomy is not None, bool(case.latest("heatmap"))
            before = self._signal_looks.get(layer)
            # A map goes for a moment whenever it is made anew. The layer then stays as it is.
            if before and has_anatomy == before[0] and has_map <= before[1]:
                continue
            self._signal_looks[layer] = look
            # One voxel's signal, on its own, is a square that says nothing.
            layer.opacity = 0.1 if has_anatomy else 0.6 * (item.array.size > 1)
            if has_map:
                set_visible(layer, not has_anatomy)

    def label_canvas(self) -> None:
        layers = self.layers()
        label_sides(self.viewer, any(item.value.affine is not None for item in layers.values()))
        visible = [layers[x] for x in self.viewer.layers if x in layers and x.visible]
        draw_legend(self.viewer, self.session, visible)
        name_reasons(self.viewer, visible, self.marked_reasons)

    # From the layers to the session

    def _on_layer_list(self) -> None:
        """The user, a script or napari's reader has added or removed a layer."""
        if self.is_updating:
            return
        with self.session.changing():
            for layer in [layer for layer in self._known if layer not in self.viewer.layers]:
                self._known.remove(layer)
                self._release(layer)
            for layer in [layer for layer in self.viewer.layers if layer not in self._known]:
                if item := item_of(layer):
                    complete(layer, item)
                    self._stack(layer, item)
                self._take_in(layer)

    def _agree_on_units(self, new: Layer) -> None:
        if any(map(item_of, layers := [new, *self.viewer.layers])):
            for layer in layers:
                measure_in_mm(layer)

    def _take_in(self, layer: Layer) -> None:
        session, item = self.session, item_of(layer)
        self._watch(layer)
        if item and item.id not in self._layers:
            case = layer.metadata[KEY].case
            is_of_another_viewer = case and case.by_id and case not in session.cases
            session.add([item], None if is_of_another_viewer else case)
            self._layers[item.id] = layer
        elif self._layers and (item := item_from(layer, self._layers.values(), self.frame)):
            if isinstance(layer, Labels) and not item.array.any():
                item = self._as_strokes(item)
            (item,) = session.attach([item])
            self._layers[item.id] = layer
            place(layer, item, session.case, self.frame)
            size_brush(layer, item.role)
        elif self._layers:
            layer.metadata = {**layer.metadata, FRAME_KEY: self.frame}

    def _as_strokes(self, blank: Item) -> Item:
        """An empty layer from napari's own button takes the strokes, unless the case has some."""
        case = self.session.case
        if case.latest("strokes") or (
            case.cohort_folder and has_annotation(case.cohort_folder, "truth")
        ):
            show_info(f"This case has strokes already, so {blank.name} is not used for training.")
            return blank
        labels = blank_labels(blank.volume, self.session.drawings.classes_to_paint)
        return labels_item(blank.name, "strokes", labels)

    def _release(self, layer: Layer) -> None:
        """Take the layer's item out of the session, and leave the layer alone."""
        if item := self.item_in(layer):
            del self._layers[item.id]
            self.session.remove(item)

    def item_in(self, layer: Layer) -> Item | None:
        key = next((key for key, ours in self._layers.items() if ours is layer), 0)
        return self.session.items.get(key)

    def _watch(self, layer: Layer) -> None:
        self._known.add(layer)
        layer.events.name.connect(self._on_name)
        layer.events.data.connect(self._on_data)
        layer.events.affine.connect(self._on_affine)
        layer.events.visible.connect(self._on_visible)
        if isinstance(layer, Labels):
            layer.events.contour.connect(self._on_contour)
            layer.events.paint.connect(self._on_paint)
            layer.events.labels_update.connect(self._on_labels_update)
            layer.events.set_data.connect(self._check_for_edit)

    def _share_history(self, layer: Layer, item: Item) -> None:
        """Undo on it, by key or script, takes back the last step on any of the case's drawings."""
        if item.role in (*DRAWN_ROLES, "labels"):
            layer.undo, layer.redo = self.undo, self.session.drawings.redo

    def undo(self) -> None:
        self.session.outliner.undo()

    def _on_name(self, event: Any) -> None:
        if self.is_updating:
            return
        layer, layers = event.source, self.viewer.layers
        with self.session.changing():  # The update passes on the new name.
            item = self.item_in(layer)
            if item and (named := self.session.rename(item, layer.name)).is_pet > item.is_pet:
                with self.updating():
                    fuse(layer, named)
                    layers.move(layers.index(layer), len(layers))
                    self._stack(layer, named)

    def _on_data(self, event: Any) -> None:
        """A script has assigned an array to the `data` of one of our layers."""
        layer = event.source
        if item_of(layer) or not self.item_in(layer):
            return
        if (item := item_with_new_data(layer)) is None:
            self._release(layer)
            return
        with self.session.changing():
            self.session.update(item)
            place(layer, item, self.session.case_with(item), self.frame)
        if item.role in DRAWN_ROLES and item in self.session.case.items():
            self.session.drawings.edited(item)

    def _on_affine(self, event: Any) -> None:
        if item_of(event.source) and is_moved(event.source):
            event.source.affine = np.eye(event.source.ndim + 1)
            show_info(
                "That would move only the picture. To move a scan, use Register in the Maps dock."
            )

    def _on_visible(self) -> None:
        if not self.is_updating:
            self._sliders.fit()
            self.label_canvas()
            self.lines.redraw()

    def _on_contour(self, event: Any) -> None:
        """An outline needs finer pixels, and other colours."""
        if item := self.item_in(event.source):
            place(event.source, item, self.session.case_with(item), self.frame)
            recolour(event.source, item, self.session.colour_blind)

    def _on_paint(self, event: Any) -> None:
        """napari sends this after a stroke of the mouse, but before a script's stroke."""
        self._expects_edit = not self._check_for_edit(event)

    def _on_labels_update(self, event: Any) -> None:
        self.lines.redraw()
        if self._expects_edit:
            self._expects_edit = False
            self._check_for_edit(event)

    def _check_for_edit(self, event: Any) -> bool:
        """A script may write into a layer's data, so the labels are compared when redrawn."""
        item = item_of(event.source)
        if self.is_updating or not (item and self.session.drawings.is_edited(item)):
            return False
        self.session.drawings.edited(item)
        return True

    def _stand_upright(self) -> None:
        """napari's button for the next plane would lay the coronal one on its side."""
        dims, before = self.viewer.dims, self._axes_in_view
        self._axes_in_view = axes = {*axes_in_view(self.viewer)} or before
        if axes != before and self.layers(*SCAN_ROLES) and not self.is_updating:
            dims.order = (*dims.not_displayed, *sorted(dims.displayed))
            self.zoom_to_the_data()

    def _on_slice(self) -> None:
        self.session.plane = self.plane if len(self.viewer.dims.point) >= 3 else None

    # Ways to read the images

    def align(self, reference: Layer | None = None) -> None:
        """Turn the view to a layer's own grid; with None, to the spectra's or the anatomy's."""
        with self.session.changing():
            self._reference = reference

    def show_plane(self, across: int) -> None:
        """Show the slices across a world axis: 0 is axial, 1 coronal and 2 sagittal."""
        dims = self.viewer.dims
        frames, rest = dims.ndim - 3, [axis for axis in range(3) if axis != across]
        dims.ndisplay = 2
        dims.order = (*range(frames), *(frames + axis for axis in (across, *rest)))

    def show_side_by_side(self, on: bool) -> None:
        viewer, panels = self.viewer, self.layers(*SCAN_ROLES, "map", "heatmap")
        with self.session.changing(), self.updating():
            if on and not viewer.canvas.grid.enabled:
                self._visible_before_panels = {layer: layer.visible for layer in viewer.layers}
                for layer in viewer.layers:
                    set_visible(layer, layer in panels)
            elif not on and viewer.canvas.grid.enabled:
                for layer in viewer.layers:
                    set_visible(layer, self._visible_before_panels.get(layer, layer.visible))
            for layer in self.layers():
                layer.name_overlay.visible = on
            viewer.canvas.grid.stride, viewer.canvas.grid.enabled = 1, on
            viewer.scene.overlays["crosshair"].visible = on
        viewer.fit_to_view()

    def is_in_view(self, layer: Layer) -> bool:
        """Side by side, a layer of lesions is hidden, and its lines are drawn on each panel."""
        before = self._visible_before_panels if self.viewer.canvas.grid.enabled else {}
        return before.get(layer, self.in_3d.usual(layer, "visible"))

    def _set_in_view(self, layer: Layer, on: bool) -> None:
        if self.viewer.canvas.grid.enabled and self.layers()[layer].shows_lesions:
            self._visible_before_panels[layer] = on
        else:
            set_visible(layer, on)

    def show_only(self, *images: Layer, among: Collection[Layer] = ()) -> None:
        """Hide those of the case's other images, by default all, which could cover these."""
        for layer in among or self.layers("anatomy", "channel", "map", "heatmap"):
            set_visible(layer, layer in images)

    def take_brush(self, item: Item) -> Labels:
        layer = self.layer_of(item)
        self.viewer.layers.selection.active = layer
        set_visible(layer, True)
        layer.mode = "paint"
        return layer

    @cached_property
    def grid_overlay(self) -> GridOverlay:
        return GridOverlay(self)

    # Places in the patient

    def voxel_at(self, grid: Grid, position: ArrayLike | None = None) -> tuple[int, ...] | None:
        """The grid's voxel at a position in napari's world, by default the cursor's."""
        position = np.asarray(self.viewer.cursor.position if position is None else position)
        if len(position) < 3:
            return None
        return positioned(grid).voxel_at(self.frame.to_ras(position))

    def world_of(self, grid: Grid, indices: ArrayLike) -> Array:
        """The positions in napari's world of the grid's (..., 3) voxel indices."""
        return self.frame.to_world(positioned(grid).to_ras(indices))

    @property
    def plane(self) -> tuple[Array, Array]:
        """A point on the slice in view, and its normal, in RAS."""
        return self.frame.to_ras(self.viewer.dims.point), self.frame.axes[self.across]

    @property
    def across(self) -> int:
        """The world axis that the slice in view lies across."""
        dims = self.viewer.dims
        return max([0, *(axis - (dims.ndim - 3) for axis in dims.order[:-2])])

    def move_crosshair(self, world: ArrayLike) -> None:
        """Put all three planes through a position in napari's world."""
        dims = self.viewer.dims
        dims.set_point(range(dims.ndim - 3, dims.ndim), np.asarray(world).tolist())

    def keep_crosshair_in_sight(self) -> None:
        viewer, camera = self.viewer, self.viewer.scene.camera
        point = [viewer.dims.point[axis] for axis in viewer.dims.displayed]
        pixels = np.abs(np.subtract(point[-2:], camera.center[-2:])) * camera.zoom
        if (pixels > 0.45 * np.array(viewer.canvas.viewbox_size(viewer.layers))).any():
            camera.center = point

    def go_to(self, grid: Grid, indices: ArrayLike, centre: bool = True) -> None:
        """Move the sliders, and the camera too if `centre`, to a voxel."""
        dims = self.viewer.dims
        self.move_crosshair(self.world_of(grid, indices))
        if centre:
            self.viewer.scene.camera.center = [dims.point[axis] for axis in dims.displayed]

    def point_at(self, grid: Grid, indices: ArrayLike) -> None:
        """Go to a voxel, and put the cursor and its crosshair on it until the mouse moves."""
        self.go_to(grid, indices)
        self.viewer.cursor.position = tuple(self.viewer.dims.point)
        self.viewer.scene.overlays["crosshair"].visible = True
        self.viewer.cursor.events.position.connect(self._stop_pointing)

    def _stop_pointing(self) -> None:
        self.viewer.cursor.events.position.disconnect(self._stop_pointing)
        self.viewer.scene.overlays["crosshair"].visible = self.viewer.canvas.grid.enabled

    def _go_to_the_data(self) -> None:
        """Move to the middle of the spectra's signal or of the mask, or else of the anatomy."""
        case = self.session.case
        base, guide = case.anatomy or case.items()[0].value, case.latest("spectra", "mask")
        grid = (guide.value if guide else base).grid
        filled = np.argwhere(guide.array > 0) if guide else np.empty((0, 3))
        middle = np.round(filled.mean(axis=0)) if len(filled) else np.array(grid.shape) // 2
        self.go_to(grid, middle, centre=False)
        self.zoom_to_the_data()

    def zoom_to_the_data(self) -> None:
        """Fill the canvas with what the slice holds, as many scans are mostly background."""
        base = self.session.case.anatomy or self.session.case.items()[0].value
        layer = next(layer for layer, item in self.layers().items() if item.value is base)
        viewer = self.viewer
        if (corners := filled_part(layer, viewer.dims)) is None:
            viewer.fit_to_view()
            return
        viewer.scene.camera.center = corners.mean(axis=0)
        pixels = viewer.canvas.viewbox_size(viewer.layers)
        viewer.scene.camera.zoom = 0.85 * min(pixels / (corners[1] - corners[0]))


def _layer_to_reuse(item: Item, spare: Sequence[Layer]) -> Layer | None:
    """One that showed the same kind of item. For a scan or an outline, also the same name."""
    old: dict[Layer, Item] = {layer: layer.metadata[KEY].item for layer in spare}
    alike = [x for x in spare if (old[x].role, old[x].array.ndim) == (item.role, item.array.ndim)]
    named = [layer for layer in alike if old[layer].name == item.name]
    return next(reversed(named if named or item.is_scan or item.role == "truth" else alike), None)
