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

from napari_mrs.data import Model, Volume
from napari_mrs.data.result import GRADE_CLASSES, OUTLINE_CLASSES
from napari_mrs.viewer.layers.content import (
    FRAME_KEY,
    KEY,
    RESULT_ROLES,
    SCAN_ROLES,
    Content,
    Role,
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
    size_brush,
)
from napari_mrs.workflow.annotating.annotations import Annotations, has_strokes
from napari_mrs.workflow.annotating.painting import blank_labels

from .choice import Choice
from .corrector import Corrector
from .edits import Edits
from .marks import draw_legend, mark_sides
from .survey import Survey

_IMPORTS = ("import napari_mrs as mrs", "import napari_mrs.viewer")
_workspaces: dict[int, "Workspace"] = {}


def workspace(viewer: ViewerModel) -> "Workspace":
    """The viewer's workspace, made on first use."""
    viewer = getattr(viewer, "__wrapped__", viewer)  # napari hands plugins a proxy
    if id(viewer) not in _workspaces:
        _workspaces[id(viewer)] = Workspace(viewer)
        weakref.finalize(viewer, _workspaces.pop, id(viewer))
    return _workspaces[id(viewer)]


class Workspace(Survey):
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
        self.colour_blind = self.outlines = False
        self.overlaid: dict[Layer, bool] = {}  # what was visible before going side by side
        self.script = ""  # the Python that repeats the last thing done in a dock
        self._reference: Layer | None = None
        self._scans: set[int] = set()
        self._edits = Edits(self, self.painted.emit)
        self._changing = False
        self.corrector = Corrector(self, self.put)
        self.changed.connect(self.corrector.restore)
        with self.changing():
            for layer in list(viewer.layers):
                self._watch(layer)
        self.painted.connect(self._edits.save)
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
            old = self._all().get(layer)
            if layer is not None and old and old.array.ndim == content.array.ndim:
                restyle(layer, old, content)
                place(layer, content, self.frame)
                return layer
            if old:
                self.viewer.layers.remove(layer)
            layer, active = content.layer_in(self.frame), self.viewer.layers.selection.active
            self.viewer.layers.insert(self._index_for(content), layer)
            if isinstance(active, Labels) and active.mode != "pan_zoom":
                self.viewer.layers.selection.active = active  # Leave the brush in the user's hand.
            return layer

    def exchange(self, old: Sequence[Layer], new: Sequence[Content]) -> list[Layer]:
        """Show `new` instead of `old`, in the same layers where role and name allow."""
        with self.changing():
            kept = [content for layer, content in self.layers().items() if layer not in old]
            self.frame = self._frame_for([*kept, *new])
            spare = {_kinship(self._all()[layer]): layer for layer in old}
            layers = [self.put(content, spare.pop(_kinship(content), None)) for content in new]
            for layer in old:
                if layer not in layers and layer in self.viewer.layers:
                    self.viewer.layers.remove(layer)
        return layers

    def align(self, reference: Layer | None = None) -> None:
        """Turn the view to a layer's own grid; with None, to the spectra's or the anatomy's."""
        with self.changing():
            self._reference = reference

    def record(self, *lines: str) -> None:
        """Keep the Python that repeats what the user just did, for napari's console."""
        self.script = "\n".join((*_IMPORTS, "", *lines, ""))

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

    def _index_for(self, content: Content) -> int:
        """Just under the lowest of our layers that belongs above it."""
        above = [layer for layer, other in self._all().items() if other.height > content.height]
        return self.viewer.layers.index(above[0]) if above else len(self.viewer.layers)

    def _settle(self, before: Frame) -> None:
        current = self.layers()
        self.frame = self._frame_for(list(current.values()))
        for layer, content in self._all().items():
            if not layer.metadata[KEY].frame.matches(self.frame):
                place(layer, content, self.frame)
            recolour(layer, content, self.colour_blind)
            if layer.visible and layer not in current:
                layer.visible = False  # or it would seem to belong to the case that is shown
        self._edits.follow_layers()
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
            if content.role == "paint" and not (content.visit or content.sources):
                # An annotation from a file belongs to the open scans, and displaces no strokes.
                others = (c for c in self.layers("paint").values() if c is not content)
                role: Role = "truth" if any(c.array.any() for c in others) else "paint"
                place(layer, replace(content, role=role, sources=self.scans), self.frame)
            elif content.role in SCAN_ROLES and not (content.visit or content.sources):
                placed = replace(content, case_began=self._case_began(content))
                layer.metadata[KEY] = replace(layer.metadata[KEY], content=placed)
            return
        if content := adopted(layer, list(self._all()), self.frame):
            if isinstance(layer, Labels) and not content.array.any():
                content = self._as_strokes(content)
            place(layer, replace(content, sources=self.scans), self.frame)
            if content.role == "paint":
                size_brush(layer, "paint")
        elif self._all():
            layer.metadata = {**layer.metadata, FRAME_KEY: self.frame}

    def _case_began(self, scan: Content) -> int:
        """A second t2 is taken for another patient's, who must not get this one's adc or mask."""
        others = [c for c in self.layers(*SCAN_ROLES).values() if c.serial < scan.serial]
        for other in others:
            if other.place_in_case == scan.place_in_case and (
                other.visit or other.role != "spectra"
            ):
                show_info(f"This {scan.name} starts a new case. The earlier one is hidden.")
                return scan.drop if scan.drop and scan.drop > other.serial else scan.serial
        return max((other.case_began for other in others), default=0)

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
            if by_others and (content := content_of(layer)):
                content.finish(layer)
                self.viewer.layers.move(event.index, self._index_for(content))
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
                self.painted.emit(layer)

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
