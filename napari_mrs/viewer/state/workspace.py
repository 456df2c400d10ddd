"""One viewer's layers, kept in one frame, and its latest model and result."""

import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer
from napari.utils.notifications import show_info
from psygnal import Signal

from napari_mrs.annotation import Annotations, blank_labels, has_strokes
from napari_mrs.data import GRADE_CLASSES, OUTLINE_CLASSES, Model, Volume
from napari_mrs.errors import InputError
from napari_mrs.inspection import Preparations
from napari_mrs.viewer.layers.content import (
    FRAME_KEY,
    KEY,
    RESULT_ROLES,
    Content,
    Role,
    Visit,
    content_of,
)
from napari_mrs.viewer.layers.frame import Frame
from napari_mrs.viewer.layers.looks import labels_content
from napari_mrs.viewer.layers.placing import (
    adopted,
    frame_for,
    is_moved,
    place,
    reassigned,
    recolour,
    restyle,
    set_content,
    size_brush,
)

from .belonging import objection
from .choice import Choice
from .corrector import Corrector
from .edits import Edits
from .marks import draw_legend, mark_sides
from .navigation import Navigator
from .script import script_of
from .survey import newest_scans

_workspaces: dict[int, "Workspace"] = {}


def workspace(viewer: ViewerModel) -> "Workspace":
    """The viewer's workspace, made on first use."""
    viewer = getattr(viewer, "__wrapped__", viewer)  # napari hands plugins a proxy
    if id(viewer) not in _workspaces:
        _workspaces[id(viewer)] = Workspace(viewer)
        weakref.finalize(viewer, _workspaces.pop, id(viewer))
    return _workspaces[id(viewer)]


class Workspace(Navigator):
    """Watches a viewer, and places every layer that joins it."""

    changed = Signal()  # layers came or went, were renamed or show something else
    painted = Signal(object)  # this paint or mask layer was edited, by a stroke or by undo
    method_chosen = Signal()

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(viewer)
        self.models: dict[str, Model] = {}  # those trained or loaded here, by description
        self.annotations: Annotations | None = None  # of the cohort that is open
        self.classes: tuple[str, ...] = ()  # the last that were named
        self.choice: Callable[[], Choice] | None = None  # asks the Classify dock, if it is open
        self.prepare = Preparations()  # which the docks share
        self.colour_blind = self.outlines = False
        self.overlaid: dict[Layer, bool] = {}  # what was visible before going side by side
        self.script = ""  # the Python that repeats the last thing done in a dock
        self._reference: Layer | None = None
        self._scans: set[int] = set()
        self._added: list[Layer] = []
        self._hidden: weakref.WeakSet[Layer] = weakref.WeakSet()  # for being of an earlier case
        self.edits = Edits(self, self.painted.emit)
        self._changing = False
        self.corrector = Corrector(self, self.put)
        self.changed.connect(self.corrector.restore)
        with self.changing():
            for layer in list(viewer.layers):
                self._watch(layer)
        viewer.layers.events.inserted.connect(self._on_inserted, position="last")
        viewer.layers.events.removed.connect(self._on_change, position="last")
        viewer.dims.events.order.connect(self._mark)
        viewer.dims.events.ndisplay.connect(self._mark)

    @property
    def classes_to_paint(self) -> tuple[str, ...]:
        return self.classes or (GRADE_CLASSES if self.spectra else OUTLINE_CLASSES)

    def put(self, content: Content, layer: Layer | None = None) -> Layer:
        """Show `content` in a new layer, or in place of what `layer` shows."""
        with self.changing():
            old, (content,) = self._all().get(layer), self.admitted([content])
            if layer is not None and old and old.array.ndim == content.array.ndim:
                restyle(layer, old, content)
                place(layer, content, self.frame)
                return layer
            if old:
                self.viewer.layers.remove(layer)
            return self._add(content)

    def exchange(self, old: Sequence[Layer], new: Sequence[Content]) -> list[Layer]:
        """Show `new` instead of `old`, in the same layers where role and name allow."""
        with self.changing():
            new = self.admitted(new)
            case = self.layers_of(new[0].visit) if new else self.layers()
            kept = [content for layer, content in case.items() if layer not in old]
            self.frame = self._frame_for([*kept, *new])
            spare = {_kinship(self._all()[layer]): layer for layer in old}
            layers = [self.put(content, spare.pop(_kinship(content), None)) for content in new]
            if unused := [x for x in old if x not in layers and x in self.viewer.layers]:
                with self.viewer.layers.batched_update():  # which collects garbage only once
                    for layer in unused:
                        self.viewer.layers.remove(layer)
        return layers

    def admitted(self, contents: Sequence[Content]) -> list[Content]:
        """The contents of one file or value, as part of the open case or else of a new one."""
        if not contents or contents[0].visit:
            return list(contents)
        first, visit = contents[0], self.visit
        if not first.sources and (found := objection(first, list(self.layers().values()))):
            said = f"{first.name} {found.reason}"
            show_info(f"{said}, so it starts a new case. The earlier one is hidden.")
            visit = Visit(doubt="" if found.is_certain else said)
        visit = visit or Visit()
        return [self._as_part_of(visit, content) for content in contents]

    def join_cases(self) -> None:
        """Make the open case a part of the one before it."""
        if len(visits := self.visits) < 2:
            raise InputError("there is no earlier case to join this one to")
        with self.changing():
            for layer, content in self.layers().items():
                set_content(layer, self._as_part_of(visits[-2], content))

    def align(self, reference: Layer | None = None) -> None:
        """Turn the view to a layer's own grid; with None, to the spectra's or the anatomy's."""
        with self.changing():
            self._reference = reference

    def record(self, *lines: str) -> None:
        """Keep the Python that repeats what the user just did, for napari's console."""
        self.script = script_of(*lines)

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Group changes, so that the view is aligned and listeners are told once, at the end."""
        if self._changing:
            yield
            return
        self._changing, frame = True, self.frame
        try:
            yield
            self._settle(frame)
        finally:
            self._changing = False
        self.changed.emit()

    def _frame_for(self, contents: Sequence[Content]) -> Frame:
        frame = frame_for(contents, self.layers().get(self._reference))
        return self.frame if frame.matches(self.frame) else frame

    def _add(self, content: Content) -> Layer:
        layers, layer = self.viewer.layers, content.layer_in(self.frame)
        # Selecting each new layer would lay the window out twice, and take the brush away.
        layers._activate_on_insert = False
        try:
            layers.append(layer)
        finally:
            layers._activate_on_insert = True
        self._added.append(layer)
        return layer

    def _stack(self, layer: Layer, content: Content) -> None:
        """Move it from the top to just under the lowest of our layers that belongs above it."""
        layers = self.viewer.layers
        if above := [x for x, other in self._all().items() if other.height > content.height]:
            layers.move(layers.index(layer), layers.index(above[0]))

    def _select_added(self) -> None:
        """Select the uppermost new layer that can be seen, unless a brush is in the user's hand."""
        selection = self.viewer.layers.selection
        added, self._added = [x for x in self.viewer.layers if x in self._added and x.visible], []
        if added and getattr(selection.active, "mode", "pan_zoom") == "pan_zoom":
            selection.active = added[-1]

    def _settle(self, before: Frame) -> None:
        current = self.layers()
        self.frame = self._frame_for(list(current.values()))
        for layer, content in self._all().items():
            if not layer.metadata[KEY].frame.matches(self.frame):
                place(layer, content, self.frame)
            recolour(layer, content, self.colour_blind)
            if layer.visible and layer not in current:
                layer.visible = False  # or it would seem to belong to the case that is shown
                self._hidden.add(layer)
            elif layer in current and layer in self._hidden:
                layer.visible = True
                self._hidden.remove(layer)
        self.edits.follow_layers()
        self._select_added()
        if current and (set(self.scans) - self._scans or self.frame is not before):
            self._show_the_data(list(current.values()))
        self._scans = set(self.scans)
        self._mark()

    def _mark(self) -> None:
        layers = self.layers()
        mark_sides(self.viewer, any(c.value.affine is not None for c in layers.values()))
        draw_legend(self.viewer, layers, self.colour_blind)

    def _watch(self, layer: Layer) -> None:
        self._adopt(layer)
        layer.events.name.connect(self._on_change)
        layer.events.data.connect(self._on_data)
        layer.events.affine.connect(self._on_moved)
        layer.events.visible.connect(self._on_visible)
        if isinstance(layer, Labels):
            layer.events.contour.connect(self._on_contour)

    def _adopt(self, layer: Layer) -> None:
        if content := content_of(layer):
            set_content(layer, *self.admitted([content]))
            return
        if content := adopted(layer, list(self._all()), self.frame):
            if isinstance(layer, Labels) and not content.array.any():
                content = self._as_strokes(content)
            place(layer, replace(content, visit=self.visit, sources=self.scans), self.frame)
            if content.role == "paint":
                size_brush(layer, "paint")
        elif self._all():
            layer.metadata = {**layer.metadata, FRAME_KEY: self.frame}

    def _as_part_of(self, visit: Visit, content: Content) -> Content:
        """Strokes and results belong to the case's scans, and new strokes displace no others."""
        case, content = self.layers_of(visit).values(), replace(content, visit=visit)
        if content.sources or content.role not in ("paint", *RESULT_ROLES):
            return content
        is_second = content.role == "paint" and any(
            c.role == "paint" and c.array.any() for c in case
        )
        role: Role = "truth" if is_second else content.role
        return replace(content, role=role, sources=newest_scans(case))

    def _as_strokes(self, blank: Content) -> Content:
        """An empty layer from napari's own button takes the strokes, unless the case has some."""
        kept = self.visit and self.visit.folder and has_strokes(self.visit.folder)
        if self.latest("paint") or kept:
            show_info(f"{blank.name} is not learnt from. Click a class to go on with the strokes.")
            return blank
        assert isinstance(blank.value, Volume)
        return labels_content(blank.name, "paint", blank_labels(blank.value, self.classes_to_paint))

    def _on_inserted(self, event: Any) -> None:
        layer, by_others = event.value, not self._changing
        with self.changing():
            if content := content_of(layer):
                self._stack(content.finish(layer) if by_others else layer, content)
            self._watch(layer)

    def _on_change(self) -> None:
        with self.changing():
            pass

    def _on_data(self, event: Any) -> None:
        """Take in the new array of a script that assigned to one of our layers' `data`."""
        layer = event.source
        if KEY in layer.metadata and content_of(layer) is None and layer in self.viewer.layers:
            with self.changing():
                if content := reassigned(layer):
                    place(layer, content, self.frame)
            if layer in self.layers("paint", "mask"):
                self.edits.edited(layer)

    def _on_moved(self, event: Any) -> None:
        if content_of(event.source) and is_moved(event.source):
            event.source.affine = np.eye(event.source.ndim + 1)
            show_info("Scans keep the position that the scanner gave them, so that maps are right.")

    def _on_visible(self) -> None:
        if not self._changing:
            self._mark()

    def _on_contour(self, event: Any) -> None:
        if content := self._all().get(event.source):
            with self.changing():
                place(event.source, content, self.frame)


def _kinship(content: Content) -> tuple[str, str]:
    return content.role, "" if content.role in RESULT_ROLES else content.name
