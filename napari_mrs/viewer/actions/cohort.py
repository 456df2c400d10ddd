"""Showing one case of a cohort after another."""

from collections.abc import Sequence
from dataclasses import replace

from napari.components import ViewerModel
from napari.layers import Layer

from napari_mrs.annotation import Annotations, blank_labels
from napari_mrs.data import Entry
from napari_mrs.pipeline import Origin, load_case
from napari_mrs.viewer.layers.content import Content, visiting
from napari_mrs.viewer.layers.looks import case_contents, labels_content
from napari_mrs.viewer.layers.placing import size_brush
from napari_mrs.viewer.state.workspace import Workspace, workspace

from .annotating import LAYER_NAMES, canvas_among, stored_contents
from .gathering import strokes_of


def open_case(viewer: ViewerModel, annotations: Annotations, name: str) -> list[Layer]:
    """Show a cohort's case with its annotations, in place of the case that is shown.

    From then on each stroke saves itself. Layers are reused, and keep their window and level.
    """
    new = scan_contents(annotations.cohort[name]) + stored_contents(annotations.folder_of(name))
    return put_case(workspace(viewer), annotations, name, new)


def scan_contents(entry: Entry) -> list[Content]:
    """The slow part of opening a case, which can be done ahead."""
    found = case_contents(load_case(entry))
    return [
        replace(c, origin=Origin.of(entry.files[c.name])) if c.name in entry.files else c
        for c in found
    ]


def put_case(
    space: Workspace, annotations: Annotations, name: str, new: Sequence[Content]
) -> list[Layer]:
    """Of two masks in `new`, the later stands."""
    masks = [content for content in new if content.role == "mask"]
    new = visiting([c for c in new if c not in masks[:-1]], name, annotations.folder_of(name))
    old = list(space.layers()) if space.visit and space.visit.folder else []
    # The brush stays in the user's hand from case to case.
    strokes, scan = strokes_of(space) if old else None, canvas_among(new)
    if strokes and scan and not any(content.role == "paint" for content in new):
        new.append(
            labels_content(LAYER_NAMES["paint"], "paint", blank_labels(scan, strokes.classes))
        )
    layers = space.exchange(old, new)
    for layer, content in space.layers("paint", "mask").items():
        size_brush(layer, content.role)
    return layers


def code_for(annotations: Annotations) -> str:
    table = f"mrs.read_cohort({str(annotations.cohort.path)!r})"
    return f"mrs.Annotations.of({table}, {str(annotations.folder)!r})"
