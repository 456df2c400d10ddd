"""What is open in a viewer, and where in the patient its view and cursor are."""

import weakref
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from numpy.typing import ArrayLike

from napari_mrs.data import Array, Grid, Model, Result, Spectra, Volume
from napari_mrs.viewer.layers.content import (
    RESULT_ROLES,
    SCAN_ROLES,
    Content,
    Role,
    Visit,
    content_of,
)
from napari_mrs.viewer.layers.frame import SCANNER, positioned
from napari_mrs.viewer.layers.placing import anatomy_among
from napari_mrs.workflow.annotating.annotations import recovery_folder
from napari_mrs.workflow.steps.preparing import Extracted


class Survey:
    """The half of a workspace that changes no layer."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = weakref.ref(viewer)
        self.frame = SCANNER

    @property
    def viewer(self) -> ViewerModel:
        viewer = self._viewer()
        assert viewer is not None
        return viewer

    def layers(self, *roles: Role) -> dict[Layer, Content]:
        """The current case's layers with any of these roles, in the order of opening.

        A result or painting is no longer among them once all of its scans are closed, or a newer
        scan, perhaps of another patient, has taken the place of one.
        """
        ours = dict(sorted(self._all().items(), key=lambda pair: pair[1].serial))
        began = max((c.visit.began for c in ours.values() if c.visit), default=0)
        ours = {layer: content for layer, content in ours.items() if content.serial >= began}
        # Spectra opened on their own stay, since a patient's anatomy often follows them.
        began = max((content.case_began for content in ours.values()), default=0)
        ours = {
            layer: c
            for layer, c in ours.items()
            if c.serial >= began or (c.role == "spectra" and not c.visit)
        }
        newest = set(_newest_scans(ours.values()))
        older = {c.serial for c in ours.values() if c.role in SCAN_ROLES} - newest
        return {
            layer: c
            for layer, c in ours.items()
            if c.role in (roles or [c.role])
            and (not c.sources or (newest.intersection(c.sources) and older.isdisjoint(c.sources)))
        }

    def latest(self, *roles: Role) -> Layer | None:
        return next(reversed(self.layers(*roles)), None)

    @property
    def scans(self) -> tuple[int, ...]:
        """The serials of the current case's scans, as `Content.sources` takes them."""
        return _newest_scans(self.layers().values())

    @property
    def visit(self) -> Visit | None:
        return next((content.visit for content in self.layers().values() if content.visit), None)

    @property
    def folder(self) -> Path | None:
        """Where the current case's strokes are kept."""
        if self.visit and self.visit.folder:
            return self.visit.folder
        scan = self.spectra or self.anatomy
        return recovery_folder(scan) if scan else None

    @property
    def result(self) -> Result | None:
        return self._latest_value(Result, *RESULT_ROLES)

    @property
    def made_by(self) -> tuple[Model, Extracted] | None:
        """The model and the features behind `result`, if a dock made it."""
        results = [c for c in self.layers(*RESULT_ROLES).values() if c.value is self.result]
        return results[-1].made_by if results else None

    @property
    def spectra(self) -> Spectra | None:
        return self._latest_value(Spectra, "spectra")

    @property
    def anatomy(self) -> Volume | None:
        return anatomy_among(list(self.layers().values()))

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

    def _all(self) -> dict[Layer, Content]:
        return {layer: content for layer in self.viewer.layers if (content := content_of(layer))}

    def _latest_value(self, kind: type, *roles: Role) -> Any:
        values = (content.value for content in reversed(self.layers(*roles).values()))
        return next((value for value in values if isinstance(value, kind)), None)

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


def _newest_scans(contents: Iterable[Content]) -> tuple[int, ...]:
    """The serials of the last spectra, and of the last image of each name."""
    scans = (content for content in contents if content.role in SCAN_ROLES)
    return tuple({c.place_in_case: c.serial for c in scans}.values())
