"""Keeping napari's sliders to the open case."""

from typing import TYPE_CHECKING

import numpy as np
from napari.layers import Layer

from napari_mrs.viewer.napari_private import Ranges, set_ranges_by

from .layers import item_of

if TYPE_CHECKING:
    from .display import Display


class Sliders:
    """napari would stretch them over every layer, also over hidden cases and hidden series."""

    def __init__(self, display: "Display") -> None:
        self._display = display
        set_ranges_by(display.viewer.layers, self._ranges)

    def fit(self) -> None:
        """Follow a change in what is hidden, and stay on the slice."""
        dims, ranges = self._display.viewer.dims, self._ranges()
        if len(ranges) == dims.ndim and not np.allclose(ranges, dims.range):
            point, dims.range = dims.point, ranges
            dims.point = point

    def _ranges(self) -> Ranges:
        layers, session = self._display.viewer.layers, self._display.session
        earlier = session.items.keys() - session.case.by_id.keys()

        def counts(layer: Layer) -> bool:
            item = None if layer.visible else item_of(layer)
            return not (item and (item.id in earlier or layer.ndim > 3))

        counted = list(filter(counts, layers))
        extent = layers.get_extent(counted) if 0 < len(counted) < len(layers) else layers.extent
        ranges = list(zip(*extent.world, extent.step, strict=True)) if layers else []
        # An axis that only a hidden series has gets one step, and so no slider.
        return [(0, 0, 1)] * (layers.ndim - len(ranges)) + ranges if layers else []
