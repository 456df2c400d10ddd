"""A `Drawing` on napari's canvas.

As a layer it would change the sliders' range, take a panel of its own side by side, and have lines
that vanish on zooming out. napari has no public way to add a kind of overlay, so this file alone
reaches into its `_vispy` package.
"""

from typing import Any

import numpy as np
from napari._vispy.overlays.base import VispySceneOverlay
from napari._vispy.utils.visual import overlay_to_visual
from napari.components import ViewerModel
from napari.components.overlays import SceneOverlay
from vispy.color import Color
from vispy.scene.visuals import Compound, Line

from napari_mrs.viewer.layers.content import KEY
from napari_mrs.viewer.state.workspace import workspace

from .drawing import Drawing
from .sections import Plane

_NAME = f"{KEY} grid"


class GridOverlay(SceneOverlay):
    drawing: Any = None


def put_drawing(viewer: ViewerModel, drawing: Drawing) -> None:
    overlays = viewer.scene.overlays
    if _NAME not in overlays:
        overlays[_NAME] = GridOverlay(visible=True, blending="translucent_no_depth")
    overlays[_NAME].drawing = drawing


def shown_lines(viewer: ViewerModel) -> list[tuple[Any, str, bool]]:
    """The drawing's lines in the plane that is shown. There are none in 3-D."""
    space, dims = workspace(viewer), viewer.dims
    drawing = getattr(viewer.scene.overlays.get(_NAME), "drawing", None)
    axes = [axis - (dims.ndim - 3) for axis in dims.displayed]
    is_slice = len(axes) == 2 and min(axes) >= 0 and dims.ndim >= 3
    if drawing is None or drawing.scans != space.scans or not is_slice:
        return []
    plane = Plane(space.frame, np.array(dims.point[-3:]), axes[0], axes[1])
    lines = drawing.lines(plane, drawing.is_legible(viewer.scene.camera.zoom), _ink(viewer))
    return [(ends[..., axes[::-1]], *look) for ends, *look in lines if len(ends)]


def _ink(viewer: ViewerModel) -> str:
    """White, unless the lines lie on a light canvas with no anatomy."""
    is_light = np.mean(viewer.canvas.background_color[:3]) > 0.5
    return "#000000" if is_light and workspace(viewer).anatomy is None else "#ffffff"


class _Visual(VispySceneOverlay):
    def __init__(self, **keywords: Any) -> None:
        self._lines = {bold: Line(connect="segments", width=1 + bold) for bold in (False, True)}
        super().__init__(node=Compound(list(self._lines.values())), **keywords)
        dims = self.viewer.dims.events
        for event in (dims.point, dims.order, dims.ndisplay, self.viewer.events.theme):
            event.connect(self._redraw, position="last")
        self.overlay.events.drawing.connect(self._redraw)
        workspace(self.viewer).changed.connect(self._redraw)
        self.viewer.scene.camera.events.zoom.connect(self._redraw)
        self._drawn: object = None
        self.reset()
        self._redraw()

    def _redraw(self) -> None:
        viewer, space, drawing = self.viewer, workspace(self.viewer), self.overlay.drawing
        close, dims = drawing and drawing.is_legible(viewer.scene.camera.zoom), viewer.dims
        state = drawing, close, space.scans, space.frame, dims.point, dims.displayed, viewer.theme
        if state == self._drawn:
            return
        self._drawn, found = state, shown_lines(viewer)
        for bold, line in self._lines.items():
            parts = [(ends.reshape(-1, 2), colour) for ends, colour, b in found if b == bold]
            line.visible = bool(parts)
            if parts:
                colours = [np.tile(Color(colour).rgba, (len(ends), 1)) for ends, colour in parts]
                points = np.concatenate([ends for ends, _ in parts]).astype(np.float32)
                line.set_data(points, np.concatenate(colours))
        self.node.update()

    def close(self) -> None:
        self.overlay.events.drawing.disconnect(self._redraw)
        workspace(self.viewer).changed.disconnect(self._redraw)
        super().close()


overlay_to_visual[GridOverlay] = _Visual
