"""Keeping napari's sliders to the open case."""

from typing import TYPE_CHECKING

from .layers import item_of

if TYPE_CHECKING:
    from .display import Display


class Sliders:
    """napari stretches them over every layer, also over the hidden ones: earlier cases, and series.

    It sets their ranges anew whenever a layer changes, and each time they are narrowed again.
    """

    def __init__(self, display: "Display") -> None:
        self._display, self._is_fitting, self._is_narrowed = display, False, False
        display.viewer.dims.events.range.connect(self.fit, position="last")

    def fit(self) -> None:
        viewer, session = self._display.viewer, self._display.session
        if self._is_fitting or not (
            len(session.cases) > 1 or viewer.dims.ndim > 3 or self._is_narrowed
        ):
            return
        earlier = session.items.keys() - session.case.by_id.keys()
        layers = [
            layer
            for layer in viewer.layers
            if layer.visible
            or not ((item := item_of(layer)) and (item.id in earlier or layer.ndim > 3))
        ]
        if not layers:
            return
        extent = viewer.layers.get_extent(layers)
        ranges = list(zip(*extent.world, extent.step, strict=True))
        self._is_fitting, self._is_narrowed = True, len(layers) < len(viewer.layers)
        try:  # An axis that only a hidden series has gets one step, and so no slider.
            viewer.dims.range = ([(0, 0, 1)] * viewer.dims.ndim + ranges)[-viewer.dims.ndim :]
        finally:
            self._is_fitting = False
