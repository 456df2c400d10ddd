"""What the Spectrum dock does, for scripts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from napari.utils.colormaps import Colormap

from napari_mrs.data import Grid, Plot, Spectra, Volume
from napari_mrs.errors import InputError
from napari_mrs.inspection import Inspection, curve_plot, scatter_plot, why_plot
from napari_mrs.pipeline import checked_voxel
from napari_mrs.pipeline import correct as with_correction
from napari_mrs.viewer.grid_overlay.drawing import LEGIBLE_PIXELS, Drawing
from napari_mrs.viewer.layers.frame import positioned
from napari_mrs.viewer.layers.looks import map_content
from napari_mrs.viewer.state.workspace import Workspace, workspace

VoxelPlot = Callable[[Sequence[int]], Plot]
# One colour for all reasons, and none that a class has.
_LEFT_OUT = Colormap([(0.55, 0.3, 0.05, 1)] * 2, name="left out")


def spectra_of(viewer: ViewerModel) -> Spectra:
    """The spectra that are open, with all that was set by hand."""
    return workspace(viewer).corrector.current.shown


def correct(viewer: ViewerModel, voxel: Sequence[int] | None = None, **correction: Any) -> None:
    """Correct the open spectra as `napari_mrs.correct` does, and save that for the next time."""
    corrected = with_correction(spectra_of(viewer), voxel, **correction)
    _choose(viewer, corrections=corrected.corrections)


def clear_corrections(viewer: ViewerModel) -> None:
    """Take every voxel's correction off the open spectra."""
    _choose(viewer, corrections=None)


def select_spectra(viewer: ViewerModel, **entries: int | str) -> None:
    """Choose along the open scan's dimensions, as in ``edit="OFF"``, and drop earlier choices."""
    _choose(viewer, select=entries)


def use_water(viewer: ViewerModel, file: str | PathLike[str] | bool) -> None:
    """Take the water reference from a file. True is the scan's own, and False is none."""
    corrector = workspace(viewer).corrector
    corrector.choose(corrector.current.choices.with_water(file, corrector.current.opened))


def _choose(viewer: ViewerModel, **changes: Any) -> None:
    corrector = workspace(viewer).corrector
    corrector.choose(replace(corrector.current.choices, **changes))


def show_map(viewer: ViewerModel, volume: Volume, layer: Layer | None = None) -> Layer:
    """Lay a map over the open case in false colour, in a new layer or in place of `layer`."""
    space = workspace(viewer)
    content, is_flat = map_content(volume.name, volume), "reasons" in volume.header
    if is_flat:
        content = replace(content, style={**content.style, "colormap": _LEFT_OUT})
    layer = getattr(layer, "__wrapped__", layer)
    with space.changing():
        layer = space.put(replace(content, sources=space.scans), layer)
        # A colour map that the user picked stays, but not a window: the scale is another.
        if is_flat != (layer.colormap.name == _LEFT_OUT.name):
            layer.colormap = content.style["colormap"]
        if not np.allclose(layer.contrast_limits, content.style["contrast_limits"], atol=0):
            layer.contrast_limits = content.style["contrast_limits"]
        if not layer.visible:
            layer.visible = True
        layer.colorbar.visible = not is_flat
    return layer


def draw_grid(viewer: ViewerModel, spectra: Inspection | None = None, outline: bool = True) -> None:
    """Draw the open grid and its excited box and, given their `inspect`, the spectra in it."""
    from napari_mrs.viewer.grid_overlay.visual import put_drawing

    space = workspace(viewer)
    scan = spectra_of(viewer)
    drawing = Drawing(space.scans, scan if outline else None, spectra.prepared if spectra else None)
    put_drawing(space.viewer, drawing)
    if spectra:
        zoom_to_spectra(space)


def zoom_to_spectra(space: Workspace) -> None:
    """Come close enough for the small spectra to be drawn."""
    if (scan := space.spectra) is None:
        return
    camera, grid = space.viewer.scene.camera, positioned(scan.grid)
    if camera.zoom < (enough := 1.1 * LEGIBLE_PIXELS / grid.spacing.min()):
        camera.zoom = enough
        middle = space.world_of(grid, (np.array(grid.shape) - 1) / 2)
        dims = space.viewer.dims
        camera.center = [middle[axis - dims.ndim] for axis in dims.displayed]


def voxel_plot(viewer: ViewerModel, voxel: Sequence[int], view: str = "why") -> Plot:
    """Why a voxel of the result got its class ("why"), or where it lies among the training voxels
    ("scatter"); or a voxel of the open series over its frames, with any Tofts fit ("curve").
    """
    grid, plot = plotter(workspace(viewer), view)
    return plot(checked_voxel(voxel, grid))


def plotter(space: Workspace, view: str) -> tuple[Grid, VoxelPlot]:
    """The grid that a view is of, and a function for its plots that needs no viewer."""
    if view == "curve":
        if (series := latest_series(space)) is None:
            raise InputError("open a DCE or diffusion series first")
        images = (content.value for content in space.layers("channel", "map").values())
        maps = {image.name: image for image in images if isinstance(image, Volume)}
        return series.grid, lambda voxel: curve_plot(series, maps, voxel)
    if view not in ("why", "scatter"):
        raise InputError(f"view must be one of why, scatter, curve; got {view!r}")
    if (made_by := space.made_by) is None:
        raise InputError("paint, or apply a model, in the Classify dock first")
    draw = why_plot if view == "why" else scatter_plot
    return made_by[1].prepared.grid, lambda voxel: draw(*made_by, voxel)


def latest_series(space: Workspace) -> Volume | None:
    """The last image with frames; one over time goes before one over b-values."""
    values = (content.value for content in space.layers("anatomy", "channel").values())
    series = [value for value in values if isinstance(value, Volume) and value.array.ndim == 4]
    return min(reversed(series), key=lambda volume: bool(volume.b_values), default=None)
