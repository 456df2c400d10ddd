"""How the layers look in napari's 3-D view.

As they are, the anatomy would be a white block that hides all else. So it becomes the slice that
was in view, with the lesions standing on it as solids, and PET as a projection about them.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Layer

from napari_mrs.viewer.session import Item

from .layers import label_colours

if TYPE_CHECKING:
    from .display import Display

_FROM_THE_FRONT = np.array([-0.62, 0.72, 0.3])  # and above, so that each of the planes is seen


class VolumeView:
    """Restyles the open case's layers while the view is in 3-D, and then puts them back."""

    def __init__(self, display: "Display") -> None:
        self._display = display
        self._before: dict[Layer, dict[str, Any]] = {}
        # napari says so of the mask before it can be restyled, and there is nothing to be done.
        warnings.filterwarnings("ignore", "Contours are not displayed during 3D rendering")
        dims = display.viewer.dims.events
        dims.ndisplay.connect(self._on_view, position="last")
        dims.order.connect(self._on_view, position="last")

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """Within it the layers have their usual look, and can be changed."""
        for layer, look in self._before.items():
            _set(layer, look)
        self._before = {}
        try:
            yield
        finally:
            if self._display.viewer.dims.ndisplay == 3:
                looks = {x: self._look(x, item) for x, item in self._display.layers().items()}
                for layer, look in looks.items():
                    self._before[layer] = {name: getattr(layer, name) for name in look}
                    _set(layer, look)

    def usual(self, layer: Layer, name: str) -> Any:
        """A layer's attribute as it is on a slice."""
        return self._before.get(layer, {}).get(name, getattr(layer, name))

    def _on_view(self) -> None:
        display = self._display
        if not self._before and display.viewer.dims.ndisplay == 2:
            return
        with display.updating(), self.suspended():
            pass
        display.label_canvas()
        self._face_the_patient()

    def _face_the_patient(self) -> None:
        """Superior, posterior and left are left-handed, so napari would show a mirror image."""
        dims, camera = self._display.viewer.dims, self._display.viewer.scene.camera
        axes = [axis - (dims.ndim - 3) for axis in dims.displayed]
        if self._display.layers() and sorted(axes) == [0, 1, 2]:
            is_turned_over = np.linalg.det(np.eye(3)[axes]) < 0
            camera.orientation = ("towards" if is_turned_over else "away", "down", "right")
            camera.set_view_direction(tuple(_FROM_THE_FRONT[axes]), tuple(np.eye(3)[0, axes]))

    def _look(self, layer: Layer, item: Item) -> dict[str, Any]:
        session = self._display.session
        solid = {"opacity": 0.9, "iso_gradient_mode": "smooth"}
        if item.is_pet:
            return {"blending": "translucent_no_depth", "opacity": 0.6}
        if item.role == "heatmap":  # Its labels stand in for it.
            return {"visible": False}
        if item.shows_lesions:
            return solid
        if item.role == "labels" and item.value is session.result:
            colours = label_colours(item, session.colour_blind, outlined=True)
            return solid | {"visible": True, "colormap": colours, "opacity": 0.7}
        if item.role in ("mask", "truth"):
            return solid | {"opacity": 0.2, "blending": "translucent_no_depth"}
        if item.is_scan and layer.ndim >= 3:
            dims = self._display.viewer.dims  # A plane's axes are those in view, in their order.
            at = np.r_[np.zeros(dims.ndim - layer.ndim), layer.world_to_data(dims.point)]
            layer.plane.position, layer.plane.normal = at[list(dims.displayed)], (1, 0, 0)
            return {
                "depiction": "plane",
                "rendering": "average",
                "blending": "translucent_no_depth",
            }
        return {}


def _set(layer: Layer, look: dict[str, Any]) -> None:
    for name, value in look.items():
        if name == "colormap" or getattr(layer, name) != value:
            setattr(layer, name, value)
