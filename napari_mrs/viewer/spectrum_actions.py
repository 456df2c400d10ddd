"""The functions of `napari_mrs.viewer` behind the Spectrum dock."""

from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

from napari_mrs.data import Grid, Plot, Spectra, Volume
from napari_mrs.errors import InputError
from napari_mrs.inspection import Inspection, curve_plot, scatter_plot, why_plot
from napari_mrs.pipeline import checked_voxel
from napari_mrs.pipeline import correct as with_correction

from .actions import Steps, session_of
from .display import (
    LEFT_OUT_COLOURS,
    Display,
    GridDrawing,
    set_visible,
    style_of,
)
from .napari_private import unwrapped
from .session import (
    Session,
    map_item,
)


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
