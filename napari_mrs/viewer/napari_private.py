"""Everything that we use of napari and that it does not promise to keep. No other module does."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np
from napari.components import LayerList, ViewerModel
from napari.components.overlays import SceneOverlay
from napari.layers import Layer

from napari_mrs.data import Array

T = TypeVar("T")
Ranges = Sequence[tuple[float, float, float]]  # for each axis: the first, the last and the step


def unwrapped(viewer_or_layer: T) -> T:
    """The object itself, and not the proxy that napari hands to a plugin's widget."""
    return getattr(viewer_or_layer, "__wrapped__", viewer_or_layer)


def attached(viewer: ViewerModel, make: Callable[[ViewerModel], T]) -> T:
    """The object of ours that a viewer carries, made on first use. They are freed together.

    A viewer has no field for a plugin's state, but it accepts a private attribute.
    """
    viewer = unwrapped(viewer)
    if not hasattr(viewer, "_napari_mrs"):
        viewer._napari_mrs = make(viewer)
    return viewer._napari_mrs


def append_unselected(layers: LayerList, layer: Layer) -> None:
    """Selecting each new layer would lay the window out twice, and take the brush away."""
    layers._activate_on_insert = False
    try:
        layers.append(layer)
    finally:
        layers._activate_on_insert = True


def before_insertion(layers: LayerList, prepare: Callable[[Layer], object]) -> None:
    """Have each new layer prepared first. napari draws it before it tells any plugin of it."""
    insert = layers.insert

    def prepared_insert(index: int, layer: Layer) -> None:
        prepare(layer)
        insert(index, layer)

    layers.insert = prepared_insert


def set_ranges_by(layers: LayerList, ranges: Callable[[], Ranges]) -> None:
    """Have napari take its sliders' ranges from a function, and not from all of the layers.

    To narrow them afterwards would move the slice, as each slider then writes its step back.
    """
    layers.__class__, layers.slider_ranges = _LayersWithRanges, ranges


class _LayersWithRanges(LayerList):
    slider_ranges: Callable[[], Ranges]

    @property
    def _ranges(self) -> Ranges:
        return self.slider_ranges()


@contextmanager
def sliders_set_once(viewer: ViewerModel) -> Iterator[None]:
    """napari would set its sliders anew, and slice every layer, for each change to any of them."""
    with ExitStack() as blocked:
        before = {layer: layer.extent for layer in viewer.layers}
        for layer in viewer.layers:
            for event in (layer.events.data, layer.events.scale, layer.events.translate):
                blocked.enter_context(event.blocker(viewer._on_layers_change))
        yield
    if any(layer.extent is not extent for layer, extent in before.items()):
        point = viewer.dims.point
        viewer._on_layers_change()
        viewer.dims.point = point  # A slider that gets shorter would drag the slice along.


@contextmanager
def drawn_once(viewer: ViewerModel) -> Iterator[None]:
    """napari would slice every layer, or rebuild its scene, at each step of a change."""
    qt_viewer = getattr(getattr(viewer, "window", None), "_qt_viewer", None)
    canvas = qt_viewer.canvas if qt_viewer and not qt_viewer.canvas._pause_scene_graph else None
    point, stack = viewer.dims.point, [(layer, layer.visible) for layer in viewer.layers]
    dims, slice_layers = viewer.dims.events, viewer._update_layers
    if canvas:
        canvas._pause_scene_graph = True
    try:
        with dims.point.blocker(slice_layers), dims.current_step.blocker(slice_layers):
            yield
    finally:
        if viewer.dims.point != point:
            slice_layers()
        if canvas:
            canvas._pause_scene_graph = False
            if stack != [(layer, layer.visible) for layer in viewer.layers]:
                canvas._update_scenegraph()


def move_unsliced(layer: Layer, scale: Array, translate: Array) -> None:
    """For a layer that is about to get new data. napari would slice the old for each of the two."""
    with layer._block_refresh():
        for name, value in (("scale", scale), ("translate", translate)):
            if not np.allclose(getattr(layer, name), value, 1e-6, 1e-6):
                setattr(layer, name, value)


class Segments(NamedTuple):
    ends: Array  # (count, 2 ends, x and y), in napari's world
    colour: str
    bold: bool


@dataclass(frozen=True, eq=False)
class _Picture:
    """napari compares an overlay's fields with ==, which arrays do not answer."""

    lines: list[Segments]
    shadowed: bool


class _LinesOverlay(SceneOverlay):
    picture: Any = None


def draw_lines(
    viewer: ViewerModel, name: str, lines: list[Segments], shadowed: bool = False
) -> None:
    """Draw over the layers, in place of the last lines of this name.

    `shadowed` lines have a dark edge, so that they can be read on bright tissue.

    As a layer they would change the sliders' range, take a panel of their own side by side, and
    vanish on zooming out. napari has no public way to add a kind of overlay.
    """
    overlays = viewer.scene.overlays
    if name not in overlays:
        _register_lines_overlay()
        overlays[name] = _LinesOverlay(visible=True, blending="translucent_no_depth")
    overlays[name].picture = _Picture(lines, shadowed)


@cache
def _register_lines_overlay() -> None:
    """The imports are here because a viewer with no window does not need them."""
    from napari._vispy.overlays.base import VispySceneOverlay
    from napari._vispy.utils.visual import overlay_to_visual
    from vispy.color import Color
    from vispy.scene.visuals import Compound, Line

    class LinesVisual(VispySceneOverlay):
        def __init__(self, **keywords: Any) -> None:
            self.lines = {bold: Line(connect="segments", width=1 + bold) for bold in (False, True)}
            self.shadow = Line(connect="segments", width=3, color=(0, 0, 0, 0.7))
            super().__init__(node=Compound([self.shadow, *self.lines.values()]), **keywords)
            self.overlay.events.picture.connect(self.redraw)
            self.reset()
            self.redraw()

        def redraw(self) -> None:
            drawn = self.overlay.picture.lines if self.overlay.picture else []
            strong = [x.ends for x in drawn if Color(x.colour).alpha > 0.5]
            self.shadow.visible = bool(strong) and self.overlay.picture.shadowed
            if self.shadow.visible:
                self.shadow.set_data(np.concatenate(strong).reshape(-1, 2).astype(np.float32))
            for bold, line in self.lines.items():
                parts = [(x.ends.reshape(-1, 2), Color(x.colour)) for x in drawn if x.bold == bold]
                line.visible = bool(parts)
                if parts:
                    points = np.concatenate([ends for ends, _ in parts]).astype(np.float32)
                    colours = [np.tile(colour.rgba, (len(ends), 1)) for ends, colour in parts]
                    line.set_data(points, np.concatenate(colours))
            self.node.update()

        def close(self) -> None:
            self.overlay.events.picture.disconnect(self.redraw)
            super().close()

    overlay_to_visual[_LinesOverlay] = LinesVisual
