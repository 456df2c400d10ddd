"""Where in the patient a viewer's slice, camera and cursor are."""

from collections.abc import Sequence

import numpy as np
from napari.layers import Layer
from numpy.typing import ArrayLike

from napari_mrs.data import Array, Grid
from napari_mrs.viewer.layers.content import Content
from napari_mrs.viewer.layers.frame import SCANNER, positioned
from napari_mrs.viewer.layers.placing import anatomy_among

from .survey import Survey


class Navigator(Survey):
    """The part of a workspace that goes between voxels and napari's world."""

    frame = SCANNER

    def voxel_at(self, grid: Grid, position: ArrayLike | None = None) -> tuple[int, ...] | None:
        """The grid's voxel at a position in napari's world, by default the cursor's."""
        position = np.asarray(self.viewer.cursor.position if position is None else position)
        if len(position) < 3:
            return None
        index = np.floor(positioned(grid).to_indices(self.frame.to_ras(position)) + 0.5)
        inside = ((index >= 0) & (index < grid.shape)).all()
        return tuple(index.astype(int).tolist()) if inside else None

    def world_of(self, grid: Grid, indices: ArrayLike) -> Array:
        """The positions in napari's world of the grid's (..., 3) voxel indices."""
        return self.frame.to_world(positioned(grid).to_ras(indices))

    @property
    def plane(self) -> tuple[Array, Array]:
        """A point on the slice in view, and its normal, in RAS."""
        dims = self.viewer.dims
        across = [axis - (dims.ndim - 3) for axis in dims.not_displayed]
        return self.frame.to_ras(dims.point), self.frame.axes[max([0, *across])]

    def go_to(self, grid: Grid, indices: ArrayLike, centre: bool = True) -> None:
        """Move the sliders, and the camera too if `centre`, to a voxel."""
        dims = self.viewer.dims
        dims.set_point(range(dims.ndim - 3, dims.ndim), self.world_of(grid, indices).tolist())
        if centre:
            self.viewer.scene.camera.center = [dims.point[axis] for axis in dims.displayed]

    def point_at(self, grid: Grid, indices: ArrayLike) -> None:
        """Go to a voxel, and put the cursor and its crosshair on it until the mouse moves."""
        self.go_to(grid, indices)
        self.viewer.cursor.position = tuple(self.viewer.dims.point)
        self.viewer.scene.overlays["crosshair"].visible = True
        self.viewer.cursor.events.position.connect(self._stop_pointing)

    def _show_the_data(self, contents: Sequence[Content]) -> None:
        """Move to the slice that holds the most signal or mask, or else to the middle."""
        guides = [c for c in contents if c.role in ("spectra", "mask")]
        anatomy = anatomy_among(contents)
        grid = (guides[-1].value if guides else anatomy or contents[0].value).grid
        filled = np.argwhere(guides[-1].array > 0) if guides else np.empty((0, 3))
        middle = np.round(filled.mean(axis=0)) if len(filled) else np.array(grid.shape) // 2
        self.go_to(grid, middle, centre=False)
        base = anatomy or contents[0].value
        self._zoom_to(next(layer for layer, c in self.layers().items() if c.value is base))

    def _zoom_to(self, layer: Layer) -> None:
        """Fill the canvas with what the slice holds, as many scans are mostly background."""
        viewer = self.viewer
        viewer.fit_to_view()
        shown = [axis - viewer.dims.ndim for axis in viewer.dims.displayed]
        if layer.ndim > 3 or len(shown) != 2 or min(shown) < -3 or getattr(layer, "rgb", False):
            return
        at = np.round(layer.world_to_data(viewer.dims.point[-3:])).astype(int)
        at = np.clip(at, 0, np.array(layer.data.shape) - 1)
        box = tuple(
            slice(i, i + 1) if a - 3 not in shown else slice(None) for a, i in enumerate(at)
        )
        values = np.nan_to_num(layer.data[box])
        filled = np.argwhere(values > 0.1 * np.percentile(values, 99))[:, shown]
        if len(filled) > 0.05 * values.size > 1:
            low, high = (end * layer.scale[shown] for end in (filled.min(0), filled.max(0)))
            viewer.scene.camera.center = layer.translate[shown] + (low + high) / 2
            size = high - low + layer.scale[shown]
            viewer.scene.camera.zoom = 0.85 * min(viewer.canvas.viewbox_size(viewer.layers) / size)

    def _stop_pointing(self) -> None:
        self.viewer.cursor.events.position.disconnect(self._stop_pointing)
        self.viewer.scene.overlays["crosshair"].visible = self.viewer.canvas.grid.enabled
