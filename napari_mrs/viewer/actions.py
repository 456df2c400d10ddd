"""The functions of `napari_mrs.viewer`: what the docks do, for a script that has the viewer."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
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
from napari_mrs.data import Case, Grid, Model, Plot, Result, Spectra, Volume
from napari_mrs.errors import InputError
from napari_mrs.inspection import Inspection, curve_plot, scatter_plot, why_plot
from napari_mrs.pipeline import checked_voxel
from napari_mrs.pipeline import correct as with_correction

from .display import (
    LEFT_OUT_COLOURS,
    PLANES,
    Display,
    GridDrawing,
    item_of,
    positioned,
    set_visible,
    style_of,
)
from .napari_private import unwrapped
from .outlining import mask_of_shapes
from .session import (
    LABEL_ROLES,
    Item,
    ItemRole,
    Origin,
    Session,
    entry_items,
    image_item,
    in_other_palette,
    labels_item,
    load_labels,
    map_item,
    objection_to,
    uncertainty_item,
)

# A slow action as its work, which a dock runs in the background, and what then takes the value.
Steps = tuple[Callable[[], Any], Callable[[Any], Any]]

_ACCEPTED_OPACITY = 0.2  # The strokes then cover all of the map, and the anatomy under it.
_ARTERY = "artery"
_TOFTS_CHANNELS = ("ktrans", "kep")
_TOFTS_MAPS = ("ve", "fit_error")  # ve is Ktrans over Kep, so it would tell a method nothing more.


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
    return display.take_brush(display.session.start_strokes(classes))


def restore_strokes(viewer: ViewerModel) -> None:
    """Bring back what was last drawn on this scan outside a cohort, as after a crash."""
    session_of(viewer).restore_labels()


def draw_mask(viewer: ViewerModel) -> Labels:
    """Take up the brush on the organ mask, which is made if there is none."""
    display = Display.of(viewer)
    mask = display.session.start_mask()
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
        display.session.edit(item, labels, "fill between slices")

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
    session.accept_as_strokes(accepted(result, session.case.strokes))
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


# Spectra


def spectra_of(viewer: ViewerModel) -> Spectra:
    """The spectra that are open, with all that was set by hand."""
    return session_of(viewer).corrected.shown


def correct(viewer: ViewerModel, voxel: Sequence[int] | None = None, **correction: Any) -> None:
    """Correct the open spectra as `napari_mrs.correct` does, and save that for the next time.

    Parameters
    ----------
    voxel, **correction
        As for `napari_mrs.correct`.
    """
    corrected = with_correction(spectra_of(viewer), voxel, **correction)
    session_of(viewer).correct(corrections=corrected.corrections)


def clear_corrections(viewer: ViewerModel) -> None:
    """Take every voxel's correction off the open spectra."""
    session_of(viewer).correct(corrections=None)


def select_spectra(viewer: ViewerModel, **entries: int | str) -> None:
    """Choose which part of the open spectra to use. Earlier choices are dropped.

    Parameters
    ----------
    **entries
        An index or label for each dimension, as in ``edit="OFF"``.
    """
    session_of(viewer).correct(select=entries)


def use_water(viewer: ViewerModel, file: str | PathLike[str] | bool) -> None:
    """Choose the water reference of the open spectra.

    Parameters
    ----------
    file
        Its file, True for the scan's own, or False for none.
    """
    work, then = use_water_steps(session_of(viewer), file)
    then(work())


def use_water_steps(session: Session, file: str | PathLike[str] | bool) -> Steps:
    scan = session.corrected
    read = partial(scan.choices.with_water, file, scan.opened)
    return read, lambda chosen: session.correct(water_file=chosen.water_file, water=chosen.water)


def state(
    viewer: ViewerModel,
    *,
    excited: str | None = None,
    echo_time: float | None = None,
    basis: str | PathLike[str] | None = None,
) -> None:
    """State what the file of the open spectra lacks. An empty string or 0 takes a statement back.

    Parameters
    ----------
    excited
        The excited box, as `napari_mrs.read` takes it.
    echo_time
        The echo time in s.
    basis
        The file of a basis set to fit with.
    """
    session = session_of(viewer)
    if echo_time and (own := session.corrected.opened.echo_time):
        raise InputError(f"the file states its echo time, {1000 * own:g} ms")
    session.correct(**vars(session.corrected.choices.with_stated(excited, echo_time, basis)))


def show_map(viewer: ViewerModel, volume: Volume, layer: Layer | None = None) -> Layer:
    """Lay a map over the open case in false colour.

    Parameters
    ----------
    volume
        The map.
    layer
        A layer to replace. By default a new one is added.
    """
    display = Display.of(viewer)
    old = display.item_in(unwrapped(layer)) if layer else None
    (item,) = display.session.attach([map_item(volume.name, volume)], [old] if old else [])
    shown, style = display.layer_of(item), style_of(item)
    # A colour map that the user picked stays. Their window does not, as the scale is another.
    is_left_out = style["colormap"] is LEFT_OUT_COLOURS
    if is_left_out != (shown.colormap.name == LEFT_OUT_COLOURS.name):
        shown.colormap = style["colormap"]
    if not np.allclose(shown.contrast_limits, style["contrast_limits"], atol=0):
        shown.contrast_limits = style["contrast_limits"]
    set_visible(shown, True)
    shown.colorbar.visible = not is_left_out
    return shown


def draw_grid(viewer: ViewerModel, spectra: Inspection | None = None, outline: bool = True) -> None:
    """Draw the open grid of spectra.

    Parameters
    ----------
    spectra
        What `napari_mrs.inspect` gave, to draw a small spectrum in each voxel.
    outline
        Whether to draw the grid's lines and its excited box.
    """
    display, scan = Display.of(viewer), spectra_of(viewer)
    scans, prepared = display.session.case.scans, spectra.prepared if spectra else None
    display.grid_overlay.draw(GridDrawing(scans, scan if outline else None, prepared))
    if spectra:
        display.grid_overlay.zoom_to_spectra()


def voxel_plot(viewer: ViewerModel, voxel: Sequence[int], view: str = "why") -> Plot:
    """Plot one voxel.

    Parameters
    ----------
    voxel
        Its indices.
    view
        ``"why"`` shows why it got its class in the result, and ``"scatter"`` where it lies among
        the training voxels. ``"curve"`` shows its signal in the open series, with any Tofts fit.
    """
    grid, plot = plotter(session_of(viewer), view)
    return plot(checked_voxel(voxel, grid))


def plotter(session: Session, view: str) -> tuple[Grid, Callable[[Sequence[int]], Plot]]:
    """The grid that a view is of, and a function that plots its voxels in any thread."""
    case = session.case
    if view == "curve":
        if (series := case.series) is None:
            raise InputError("open a DCE or diffusion series first")
        maps = {item.volume.name: item.volume for item in case.items("channel", "map")}
        return series.grid, partial(curve_plot, series, maps)
    if view not in ("why", "scatter"):
        raise InputError(f"view must be one of why, scatter, curve; got {view!r}")
    if (made_by := case.made_by) is None:
        raise InputError("paint, or apply a model, in the Classify dock first")
    return made_by[1].prepared.grid, partial(why_plot if view == "why" else scatter_plot, *made_by)


# Derived maps, and registration


def show_derived(viewer: ViewerModel, *volumes: Volume, source: Layer | None = None) -> list[Layer]:
    """Add maps to the open case as its channels, in place of those that were derived before.

    Only the first is visible. A scan that has the same name stays, and the map is "adc_derived".

    Parameters
    ----------
    *volumes
        The maps.
    source
        The layer that they were made from. If it is moved later, they move with it.
    """
    display, moves_with = Display.of(viewer), _image_in(source).id if source else None
    with display.session.changing():
        items = [_add_derived(display.session, volume, moves_with) for volume in volumes]
    layers = [display.layer_of(item) for item in items]
    for layer in layers:
        set_visible(layer, layer is layers[0])
        layer.colorbar.visible = True
    selection = display.viewer.layers.selection
    if layers and getattr(selection.active, "mode", "") != "paint":
        selection.active = layers[0]
    return layers


def show_derived_from_file(display: Display, path: Path, volume: Volume) -> None:
    """A map made from files that are not open, which may be the next patient's."""
    session, item = display.session, replace(_derived(volume.name, volume), origin=Origin.of(path))
    # It is checked as a map, so that an earlier one of its name is no objection.
    if session.case.by_id and not objection_to(replace(item, role="map"), session.case):
        show_derived(display.viewer, volume)
    else:
        session.add([item])


def _add_derived(session: Session, volume: Volume, moves_with: int | None) -> Item:
    images = {item.name: item for item in session.case.items("channel", "map")}
    item = _derived(volume.name, volume)
    if item.name in images and not images[item.name].is_derived:
        item = _derived(f"{volume.name}_derived", volume)
    item = replace(item, moves_with=moves_with)
    if (old := images.get(item.name)) is None:
        return session.attach([item])[0]
    item = replace(item, sources=old.sources, origin=old.origin)
    if old.value.grid.matches(volume.grid):
        # With a new id it would be a new scan, and the strokes would no longer count.
        session.update(item := replace(item, id=old.id))
    else:
        session.add([item], session.case)
        session.remove(old)
    return item


def _derived(name: str, volume: Volume) -> Item:
    if volume.name in _TOFTS_CHANNELS:
        item = replace(map_item(name, volume), role="channel")
    else:
        item = (map_item if volume.name in _TOFTS_MAPS else image_item)(name, volume)
    return replace(item, is_derived=True)


def replace_image(viewer: ViewerModel, layer: Layer, volume: Volume) -> None:
    """Put another image in a layer's place.

    Maps that were derived from it, and an artery painted on it, go where it goes.

    Parameters
    ----------
    layer
        An image layer.
    volume
        What it is to show, such as the same image after `napari_mrs.register`.
    """
    session, image = session_of(viewer), _image_in(layer)
    if volume.array.ndim != image.array.ndim:
        raise InputError(
            f"a series and a single image cannot take each other's place ({layer.name})"
        )
    on_its_grid = [x for x in session.case.items() if x.value.grid.matches(image.value.grid)]
    is_painted = any(item.role == "strokes" and item.array.any() for item in on_its_grid)
    if image.value is session.case.anatomy and (is_painted or session.outline):
        what = "the strokes lie" if is_painted else "the outline lies"
        raise InputError(f"{what} on {layer.name}; move the other image onto it instead")
    with session.changing():
        for item in on_its_grid:
            if item.id == image.id:
                session.update(replace(item, value=volume, array=volume.array))
            elif item.moves_with == image.id:
                session.update(replace(item, value=replace(item.value, affine=volume.affine)))


def paint_artery(viewer: ViewerModel, series: Layer) -> Labels:
    """Take up a small brush on the grid of a DCE series, in a layer named "artery".

    Parameters
    ----------
    series
        The layer of the series.
    """
    display, series, image = Display.of(viewer), unwrapped(series), _image_in(series)
    session, grid = display.session, image.value.grid
    display.align(series)  # so that a stroke marks whole voxels of the series
    display.show_only(series)
    arteries = (item for item in session.case.items("truth") if item.name == _ARTERY)
    if (artery := next((x for x in arteries if x.value.grid.matches(grid)), None)) is None:
        blank = Volume(np.zeros(grid.shape, np.uint8), grid.affine, name=_ARTERY)
        item = replace(labels_item(_ARTERY, "truth", blank), moves_with=image.id)
        (artery,) = session.attach([item])
        display.layer_of(artery).contour, display.layer_of(artery).opacity = 0, 0.7
    layer = display.take_brush(artery)
    layer.selected_label, layer.brush_size = 1, 2
    return layer


def _image_in(layer: Layer) -> Item:
    item = item_of(layer)
    if not (item and isinstance(item.value, Volume) and item.role not in LABEL_ROLES):
        raise InputError(f"{layer.name}: expected an image that napari-mrs opened or made")
    return item
