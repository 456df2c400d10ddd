"""The functions of `napari_mrs.viewer` that open and show a case, and paint on it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer, Shapes

from napari_mrs.annotation import (
    Annotations,
    accepted,
    axis_along,
    filled_between,
    maps_lesions,
    next_to_label,
)
from napari_mrs.data import Case, Model, Result, Spectra, Volume
from napari_mrs.errors import InputError

from .display import (
    PLANES,
    Display,
    positioned,
    set_visible,
)
from .lesion_actions import mask_of_shapes
from .napari_private import unwrapped
from .session import (
    ItemRole,
    Session,
    entry_items,
    in_other_palette,
    load_labels,
    uncertainty_item,
)

# A slow action as its work, which a dock runs in the background, and what then takes the value.
Steps = tuple[Callable[[], Any], Callable[[Any], Any]]

_ACCEPTED_OPACITY = 0.2  # The strokes then cover all of the map, and the anatomy under it.


def session_of(viewer: ViewerModel) -> Session:
    """The viewer's open case, its annotation, the models and the result."""
    return Display.of(viewer).session


# Opening and showing


def show(viewer: ViewerModel, value: Spectra | Volume | Case | Result) -> list[Layer]:
    """Add a value's layers to a napari `Viewer` or `ViewerModel`, and return them.

    It joins the open case unless it cannot be that patient's. The layers of an earlier case or
    result stay in the list, hidden.

    Parameters
    ----------
    value
        Spectra, an image, a case or a result.
    """
    display = Display.of(viewer)
    return list(map(display.layer_of, display.session.open(value)))


def open_case(viewer: ViewerModel, annotations: Annotations, name: str) -> list[Layer]:
    """Show a cohort's case with its annotations, in place of the case that is shown.

    From then on each stroke saves itself. Layers are reused, and keep their window and level.

    Parameters
    ----------
    annotations
        The cohort, and the folder of its annotations.
    name
        The case to show.
    """
    display = Display.of(viewer)
    items = entry_items(annotations.cohort[name]) + load_labels(annotations.folder_of(name))
    return list(map(display.layer_of, display.session.open_cohort_case(annotations, name, items)))


def join_cases(viewer: ViewerModel) -> None:
    """Say that what started a new case is of the same patient as the case before it."""
    session_of(viewer).join_cases()


def case_of(
    viewer: ViewerModel, channels: Sequence[str] | None = None, mask: str | bool = True
) -> Case:
    """The open layers as a case, whose truth is the outline or the strokes, whichever is newer.

    Parameters
    ----------
    channels
        The names of the layers to use. By default, every 3-D image.
    mask
        The name of a layer of labels or shapes, True for the mask layer, or False for none.
    """
    display = Display.of(viewer)
    shapes = next(
        (x for x in display.viewer.layers if x.name == mask and isinstance(x, Shapes)), None
    )
    case = display.session.to_case(channels, shapes is None and mask)
    if shapes is not None:
        case = replace(case, mask=mask_of_shapes(display, shapes))
    if display.session.learns_from_outline:  # A script may write into its copy.
        outline = case.truth["truth"]
        case = replace(case, truth={"truth": replace(outline, array=outline.array.copy("K"))})
    return case


def current_result(viewer: ViewerModel) -> Result:
    """The latest result of the case that is shown."""
    if (result := session_of(viewer).result) is None:
        raise InputError("there is no result yet; classify the case first")
    return result


def models_of(viewer: ViewerModel) -> dict[str, Model]:
    """The models in the Classify dock's list, by their names there."""
    return dict(session_of(viewer).models)


def align(viewer: ViewerModel, reference: Layer | None = None) -> None:
    """Slice the view along a layer's own grid.

    Parameters
    ----------
    reference
        The layer. By default the spectra, or else the anatomy.
    """
    Display.of(viewer).align(unwrapped(reference))


def show_uncertainty(viewer: ViewerModel, on: bool = True) -> None:
    """Add or remove a layer that is brightest where the two best classes tie.

    Parameters
    ----------
    on
        True to switch it on, and False to switch it off.
    """
    session = session_of(viewer)
    new = [uncertainty_item(current_result(viewer))] if on else []
    new = [replace(item, made_by=session.case.made_by) for item in new]
    session.attach(new, replacing=session.case.items("uncertainty"))


def show_outlines(viewer: ViewerModel, on: bool = True) -> None:
    """Draw the result as outlines, in place of the heatmap.

    Parameters
    ----------
    on
        True to switch it on, and False to switch it off.
    """
    session = session_of(viewer)
    with session.changing():
        session.shows_outlines = on


def show_truth(viewer: ViewerModel, on: bool = True) -> None:
    """Show the outlines that came with the case. Those of the next case are hidden again.

    Parameters
    ----------
    on
        True to switch it on, and False to switch it off.
    """
    for layer in Display.of(viewer).layers("truth"):
        set_visible(layer, on)


def show_plane(viewer: ViewerModel, plane: str) -> None:
    """Turn the canvas to another plane through the crosshair.

    Parameters
    ----------
    plane
        ``"axial"``, ``"coronal"`` or ``"sagittal"``.
    """
    if plane.capitalize() not in PLANES:
        raise InputError(f"plane must be one of {', '.join(PLANES).lower()}; got {plane!r}")
    Display.of(viewer).show_plane(PLANES.index(plane.capitalize()))


def show_side_by_side(viewer: ViewerModel, on: bool = True) -> None:
    """Give each channel and the heatmap a panel of its own, with one cursor in all of them.

    Parameters
    ----------
    on
        True to switch it on, and False to switch it off.
    """
    Display.of(viewer).show_side_by_side(on)


def use_colour_blind_palette(viewer: ViewerModel, on: bool = True) -> None:
    """Colour the classes so that they stay apart for everyone, or as the papers do.

    Parameters
    ----------
    on
        True to switch it on, and False to switch it off.
    """
    session = session_of(viewer)
    with session.changing():
        session.colour_blind = on
        session.update(*map(in_other_palette, session.miscoloured))


# The strokes and the mask


def start_painting(viewer: ViewerModel, classes: Sequence[str] | str) -> Labels:
    """Take up the brush, on the anatomy or else on the grid. Strokes that are there already stay.

    Parameters
    ----------
    classes
        The names of the classes. Label k is the k-th.
    """
    display = Display.of(viewer)
    return display.take_brush(display.session.drawings.start_strokes(classes))


def restore_strokes(viewer: ViewerModel) -> None:
    """Bring back what was last drawn on this scan outside a cohort, as after a crash."""
    session_of(viewer).drawings.restore_labels()


def draw_mask(viewer: ViewerModel) -> Labels:
    """Take up the brush on the organ mask, which is made if there is none."""
    display = Display.of(viewer)
    mask = display.session.drawings.start_mask()
    if not isinstance(display.frame.place(mask.array, mask.value.grid).data, np.ndarray):
        display.align(display.layer_of(mask))  # Strokes on an oblique plane would leave gaps.
    display.layer_of(mask).selected_label = 1
    return display.take_brush(mask)


def fill_mask(viewer: ViewerModel) -> None:
    """Fill the mask between the slices of this view on which it is drawn. Undo takes it back."""
    work, then = fill_mask_steps(Display.of(viewer))
    then(work())


def fill_mask_steps(display: Display) -> Steps:
    if (item := display.session.case.latest("mask")) is None:
        raise InputError("there is no mask; draw it on two or more slices first")
    mask = item.volume
    axis = axis_along(positioned(mask.grid), display.plane[1])

    def keep(filled: Volume) -> None:
        new = filled.array != mask.array  # Strokes that were made meanwhile stay.
        labels = item.volume
        labels.array[new] = filled.array[new]
        display.session.drawings.edit(item, labels, "fill between slices")

    return partial(filled_between, mask, axis), keep


def accept_result(viewer: ViewerModel) -> Labels:
    """Make the current result your own, as it is, to correct it by hand. Nothing is refitted.

    Lesions in images become the outline. Any other map joins the strokes, which overrule it.
    """
    display = Display.of(viewer)
    role = accept(display)
    display.session.workers.wait(display.session.outliner.worker)
    return display.take_brush(display.session.case.items(role)[-1])


def accept(display: Display) -> ItemRole:
    """Begin it, and say where the result goes."""
    session, result = display.session, current_result(display.viewer)
    if maps_lesions(result):
        session.outliner.adopt("acceptance", result)
        return "outline"
    session.drawings.accept_as_strokes(accepted(result, session.case.strokes))
    display.layer_of(session.case.items("strokes")[-1]).opacity = _ACCEPTED_OPACITY
    return "strokes"


def go_to_next_label(viewer: ViewerModel) -> tuple[int, ...]:
    """Centre the view on the voxel most worth labelling, and return its index in the result."""
    work, then = next_label_steps(Display.of(viewer))
    then(voxel := work())
    return voxel


def next_label_steps(display: Display) -> Steps:
    result, strokes = current_result(display.viewer), display.session.case.strokes
    return partial(next_to_label, result, strokes), partial(display.point_at, result.grid)
