"""Putting values in a viewer, and the ways to read them there."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from napari.components import ViewerModel
from napari.layers import Layer

from napari_mrs.annotation import uncertainty
from napari_mrs.data import Case, Model, Result, Spectra, Volume, heatmap
from napari_mrs.errors import InputError
from napari_mrs.viewer.layers.content import RESULT_ROLES, SCAN_ROLES, Content
from napari_mrs.viewer.layers.looks import contents, uncertainty_content
from napari_mrs.viewer.layers.placing import set_visible
from napari_mrs.viewer.state.workspace import Workspace, workspace


def show(viewer: ViewerModel, value: Spectra | Volume | Case | Result) -> list[Layer]:
    """Add a value's layers to a napari `Viewer` or `ViewerModel`, and return them.

    It joins the open case unless it cannot be that patient's. The layers of an earlier case or
    result stay in the list, hidden.
    """
    space = workspace(viewer)
    return show_contents(space, contents(value, space.colour_blind))


def show_contents(space: Workspace, new: Sequence[Content]) -> list[Layer]:
    if not any(content.role in RESULT_ROLES for content in new):
        layers = space.exchange([], new)
        for layer in () if space.anatomy else set(layers) & set(space.layers("spectra")):
            layer.opacity = 1  # There is nothing under it to see.
        return layers
    with space.changing():
        new = space.admitted(new)
        for layer in space.layers(*RESULT_ROLES):
            set_visible(layer, False)
        return put_result(space, new, old=[])


def put_result(space: Workspace, new: Sequence[Content], old: Sequence[Layer]) -> list[Layer]:
    """Show a result's contents as belonging to the scans that are open."""
    with space.changing():
        # The signal map's colours would mix with the heatmap's.
        for layer in () if old else space.layers("spectra"):
            set_visible(layer, not space.anatomy)
            layer.colormap = "gray"
        layers = space.exchange(
            old, [c if c.visit else replace(c, sources=space.scans) for c in new]
        )
        if space.outlines and len(layers) > len(old):
            show_outlines(space.viewer)
    return layers


def result_layers(space: Workspace) -> list[Layer]:
    """The layers of the current result, and of any preview of the next."""
    layers = space.layers(*RESULT_ROLES).items()
    return [
        layer
        for layer, content in layers
        if content.value is space.result or not isinstance(content.value, Result)
    ]


def current_result(viewer: ViewerModel) -> Result:
    """The latest result of the case that is shown."""
    if (result := workspace(viewer).result) is None:
        raise InputError("there is no result yet; classify the case first")
    return result


def models_of(viewer: ViewerModel) -> dict[str, Model]:
    """The models in the Classify dock's list, by their names there."""
    return dict(workspace(viewer).models)


def join_cases(viewer: ViewerModel) -> None:
    """Say that what started a new case is of the same patient as the case before it."""
    workspace(viewer).join_cases()


def align(viewer: ViewerModel, reference: Layer | None = None) -> None:
    """Slice along a layer's own grid. By default that is the spectra's, or else the anatomy's."""
    workspace(viewer).align(getattr(reference, "__wrapped__", reference))


def show_uncertainty(viewer: ViewerModel, on: bool = True) -> None:
    """Add or remove a layer that is brightest where the two best classes tie."""
    space, new = workspace(viewer), []
    if on:
        result = current_result(viewer)
        content = uncertainty_content(result, uncertainty(result))
        new = [replace(content, sources=space.scans, made_by=space.made_by)]
    space.exchange(list(space.layers("uncertainty")), new)


def show_outlines(viewer: ViewerModel, on: bool = True) -> None:
    """Draw the result and any truth as outlines, in place of the heatmap."""
    space = workspace(viewer)
    with space.changing():
        space.outlines = on
        for layer, content in space.layers("truth", "labels", "heatmap").items():
            if content.role == "truth" or content.value is space.result:
                set_visible(layer, on != (content.role == "heatmap"))
                if content.role != "heatmap" and layer.contour != (on or content.role == "truth"):
                    layer.contour = int(on or content.role == "truth")


def show_side_by_side(viewer: ViewerModel, on: bool = True) -> None:
    """Give each channel and the heatmap a panel of its own, with one cursor in all of them."""
    space = workspace(viewer)
    with space.changing():
        if on and not viewer.canvas.grid.enabled:
            space.overlaid = {layer: layer.visible for layer in space.viewer.layers}
            panels = space.layers(*SCAN_ROLES, "map", "heatmap")
            for layer in space.viewer.layers:
                set_visible(layer, layer in panels)
        elif not on and viewer.canvas.grid.enabled:
            for layer in space.viewer.layers:
                set_visible(layer, space.overlaid.get(layer, layer.visible))
        for layer in space.layers():
            layer.name_overlay.visible = on
        viewer.canvas.grid.stride, viewer.canvas.grid.enabled = 1, on
        viewer.scene.overlays["crosshair"].visible = on
    viewer.fit_to_view()


def use_colour_blind_palette(viewer: ViewerModel, on: bool = True) -> None:
    """Colour the classes so that they stay apart for everyone, or as the papers do."""
    space = workspace(viewer)
    with space.changing():
        space.colour_blind = on
        put_remixed(space, remixed(miscoloured(space)))


def miscoloured(space: Workspace) -> list[Content]:
    """The heatmaps that are not in the chosen palette."""
    heatmaps = (c for c in space.layers("heatmap").values() if isinstance(c.value, Result))
    return [content for content in heatmaps if content.colour_blind != space.colour_blind]


def remixed(heatmaps: Sequence[Content]) -> dict[Content, Content]:
    """Each in the other palette. This is the slow part, which a dock runs in the background."""
    return {
        c: replace(c, array=heatmap(c.value, not c.colour_blind), colour_blind=not c.colour_blind)
        for c in heatmaps
        if isinstance(c.value, Result)
    }


def put_remixed(space: Workspace, new: Mapping[Content, Content]) -> None:
    with space.changing():
        for layer, content in space.layers("heatmap").items():
            if content in new:
                space.put(new[content], layer)
