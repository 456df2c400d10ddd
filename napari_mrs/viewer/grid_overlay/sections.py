"""Grids, boxes and small spectra as line segments in the plane that is shown."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_mrs.data import Array, Grid, Spectra
from napari_mrs.viewer.layers.frame import Frame, positioned

_POINTS_A_VOXEL = 130


@dataclass(frozen=True, eq=False)
class Plane:
    """A slice of napari's world. Each method gives segments as (count, 2 ends, 3 world axes)."""

    frame: Frame
    point: Array
    rows: int  # the world axis that runs down the canvas, or up it if it is superior
    columns: int

    @cached_property
    def across(self) -> int:
        return 3 - self.rows - self.columns

    def box(self, grid: Grid, first: Array, last: Array, ruled: bool = False) -> Array:
        """The outline of the voxels from `first` to `last` and, if `ruled`, the walls between."""
        low, high = np.subtract(first, 0.5), np.add(last, 0.5)
        walls = []
        for axis in range(3):
            places = np.arange(low[axis], high[axis] + 0.5) if ruled else (low[axis], high[axis])
            corners = np.roll(np.array([[0, 0, 0], [0, 1, 0], [0, 1, 1], [0, 0, 1]]), axis, axis=1)
            wall = np.tile(np.where(corners, high, low), (len(places), 1, 1))
            wall[..., axis] = np.c_[np.array(places)]
            walls.append(wall)
        start = self._world(grid, np.concatenate(walls))
        end = np.roll(start, -1, axis=1)
        before, after = (ends[..., self.across] - self.point[self.across] for ends in (start, end))
        # A wall that the plane cuts has exactly two edges that cross it.
        cut = (before > 1e-4) != (after > 1e-4)
        share = before[cut] / (before[cut] - after[cut])
        return (start[cut] + share[:, None] * (end[cut] - start[cut])).reshape(-1, 2, 3)

    def spectra(self, prepared: Spectra, where: Array) -> Array:
        """The spectra of the voxels in `where` that the plane cuts, each across its own voxel."""
        grid, voxels = positioned(prepared.grid), np.argwhere(where)
        centres = self._world(grid, voxels)
        centres[:, self.across] = self.point[self.across]
        is_cut = (np.floor(grid.to_indices(self.frame.to_ras(centres)) + 0.5) == voxels).all(axis=1)
        if not is_cut.any():
            return np.empty((0, 2, 3))
        real = prepared.spectrum[*voxels[is_cut].T].real
        step = -(-real.shape[1] // _POINTS_A_VOXEL)
        real = real[:, : real.shape[1] // step * step].reshape(len(real), -1, step).mean(axis=2)
        low, high = real.min(axis=1, keepdims=True), real.max(axis=1, keepdims=True)
        heights = (real - low) / np.maximum(high - low, 1e-30) - 0.5
        size = 0.86 / np.abs(np.linalg.solve(grid.voxel_to_ras[:3, :3], self.frame.axes.T)).sum(0)
        points = np.repeat(centres[is_cut, None], real.shape[1], axis=1)
        points[..., self.columns] += size[self.columns] * np.linspace(0.5, -0.5, real.shape[1])
        points[..., self.rows] += size[self.rows] * heights * (1 if self.rows == 0 else -1)
        return np.stack([points[:, :-1], points[:, 1:]], axis=2).reshape(-1, 2, 3)

    def _world(self, grid: Grid, indices: Array) -> Array:
        return self.frame.to_world(positioned(grid).to_ras(indices))
