"""The axes that a viewer shows, and how a grid is laid along them.

napari cannot slice an oblique affine: it drops the part that leaves the plane. So every layer is
axis-aligned in one shared frame, and a grid that is oblique to it is resliced.
"""

from dataclasses import dataclass
from itertools import permutations
from math import prod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from napari_mrs.data import Array, Grid

# Superior, posterior, left: napari's default view is then axial, as a radiologist reads it.
_RAS_TO_SPL = np.array([[0.0, 0, 1], [0, -1, 0], [-1, 0, 0]])
_ALIGNED_WITHIN_VOXELS = 0.05
_MOST_PIXELS = 640  # along an axis, past which a coarse grid is drawn on a coarser lattice


def positioned(grid: Grid) -> Grid:
    """The grid itself or, if it has no position, one at the origin, for display only."""
    return Grid(grid.shape, np.diag([-1.0, -1, 1, 1])) if grid.affine is None else grid


@dataclass(frozen=True, eq=False)
class Placement:
    """What napari needs to draw an array. `data` shares its memory with the native array."""

    data: "Array | Resliced"
    scale: Array
    translate: Array


@dataclass(frozen=True, eq=False)
class Frame:
    """napari's world: RAS mm, turned so that the axes are a reference grid's own.

    They are ordered and signed to lie nearest to superior, posterior and left. Resliced layers
    share one lattice of pixels, given by `origin` and `step`.
    """

    axes: Array  # a row a world axis, in RAS
    origin: Array
    step: Array

    @classmethod
    def of(cls, reference: Grid, detail: Grid | None = None) -> Self:
        """The frame of `reference`, with its voxels divided until they can show `detail`."""
        reference = positioned(reference)
        left, _, right = np.linalg.svd(reference.voxel_to_ras[:3, :3] / reference.spacing)
        directions = (left @ right).T  # the nearest perpendicular axes, should the grid be sheared
        likeness = _RAS_TO_SPL @ directions.T
        order = list(max(permutations(range(3)), key=lambda p: abs(likeness[range(3), p]).sum()))
        axes = directions[order] * np.sign(likeness[range(3), order])[:, None]
        frame = cls(axes, axes @ reference.to_ras([0, 0, 0]), reference.spacing[order])
        return frame if detail is None else cls(axes, frame.origin, frame._step_for(detail, 1.25))

    def matches(self, other: "Frame") -> bool:
        return all(np.allclose(vars(self)[name], vars(other)[name]) for name in vars(self))

    def to_world(self, ras: ArrayLike) -> Array:
        return np.asarray(ras) @ self.axes.T

    def to_ras(self, world: ArrayLike) -> Array:
        """RAS mm of napari positions. A leading axis of frames is ignored."""
        return np.asarray(world)[..., -3:] @ self.axes

    def grid_at(self, shape: tuple[int, ...], data_to_world: Array) -> Grid:
        """The grid of a layer that is known only by its transform."""
        return Grid(shape, _affine(self.axes.T) @ data_to_world)

    def place(
        self, array: Array, grid: Grid, rgb: bool = False, smooth: bool = False, fine: bool = False
    ) -> Placement:
        """Lay out `array`, whose fourth axis is colour or else frames, which then come first.

        Where it is resliced, `smooth` interpolates it. `fine` reslices a coarse grid even if it is
        aligned.
        """
        grid = positioned(grid)
        if array.ndim == 4 and not rgb:
            array = np.moveaxis(array, 3, 0)
        frames = array.ndim - 3 - rgb
        linear = self.axes @ grid.voxel_to_ras[:3, :3]
        order = np.abs(linear / grid.spacing).argmax(axis=1)
        step = linear[range(3), order]
        shape = np.array(grid.shape)[order]
        drift = np.abs(linear) @ grid.shape - np.abs(step) * shape
        aligned = len(set(order)) == 3 and (drift < _ALIGNED_WITHIN_VOXELS * abs(step)).all()
        data: Array | Resliced
        if aligned and not (fine and (np.abs(step) > 1.5 * self.step).any()):
            data = np.moveaxis(array, order + frames, np.arange(3) + frames)
            data = np.flip(data, tuple(np.flatnonzero(step < 0) + frames))
            step = np.abs(step)
            start = self.to_world(grid.corners.mean(axis=0)) - step * (shape - 1) / 2
        else:
            start, step, shape = self._lattice_over(grid)
            pixel_to_ras = _affine(self.axes.T) @ _affine(np.diag(step), start)
            pixel_to_voxel = np.linalg.solve(grid.voxel_to_ras, pixel_to_ras)
            data = Resliced(array, pixel_to_voxel, tuple(shape.tolist()), rgb, smooth)
        return Placement(data, np.r_[[1.0] * frames, step], np.r_[[0.0] * frames, start])

    def _voxel_mm(self, grid: Grid) -> Array:
        """How far to go along each world axis to move by one of the grid's voxels."""
        world_to_voxel = np.linalg.solve(positioned(grid).voxel_to_ras[:3, :3], self.axes.T)
        return 1 / np.linalg.norm(world_to_voxel, axis=0)

    def _step_for(self, grid: Grid, voxels: float) -> Array:
        """The lattice's step, divided until it spans at most so many of the grid's voxels."""
        # An odd number of parts keeps the centres and the edges of the reference's voxels.
        parts = np.ceil(self.step / self._voxel_mm(grid) / voxels).astype(int) | 1
        return self.step / parts

    def _lattice_over(self, grid: Grid) -> tuple[Array, Array, Array]:
        """The first pixel, the step and the shape of the part of the lattice that holds `grid`."""
        corners = self.to_world(grid.corners) - self.origin
        step = self._step_for(grid, 2)  # No finer, as the slider takes the smallest step.
        too_many = np.ceil(np.ptp(corners, axis=0) / step / _MOST_PIXELS)
        step = step * np.clip(self._voxel_mm(grid) // (2 * step), 1, too_many)
        first = np.floor(corners.min(axis=0) / step + 0.501)
        last = np.ceil(corners.max(axis=0) / step - 0.501)
        return self.origin + first * step, step, np.maximum(last - first + 1, 1).astype(int)


def _affine(linear: Array, offset: ArrayLike = 0) -> Array:
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = linear, offset
    return affine


SCANNER = Frame(_RAS_TO_SPL, np.zeros(3), np.ones(3))


class Resliced:
    """A view of `array` (frames?, x, y, z, colour?) on a lattice of pixels, as napari's layer data.

    Writing to a pixel writes to the voxel under it, so labels are painted in their own geometry
    from any view.
    """

    def __init__(
        self, array: Array, pixel_to_voxel: Array, pixels: tuple[int, ...], rgb: bool, smooth: bool
    ) -> None:
        self.array = array
        self._pixel_to_voxel = pixel_to_voxel
        self._smooth = smooth
        frames = array.shape[: array.ndim - 3 - rgb]
        self._voxels = array.shape[len(frames) :][:3]
        self._layer_shape = frames + pixels
        self.shape = self._layer_shape + array.shape[len(self._layer_shape) :]
        self.ndim, self.size = len(self.shape), prod(self.shape)
        self.dtype = np.dtype(np.float32) if smooth else array.dtype

    def __getitem__(self, key: Any) -> Array:
        key = key if isinstance(key, tuple) else (key,)
        pixels = self._pixels(key[: len(self._layer_shape)])
        if pixels[0].ndim > 2:  # A slice at a time, or the coordinates would dwarf the volume.
            values = np.stack([self[plane] for plane in zip(*pixels, strict=True)])
        else:
            exact, inside = self._voxels_under(pixels)
            values = np.full(
                inside.shape + self.shape[len(self._layer_shape) :],
                np.nan if self.dtype.kind == "f" else 0,
                self.dtype,
            )
            if self._smooth:
                values[inside] = ndimage.map_coordinates(
                    self.array, exact, self.dtype, 1, "nearest"
                )
            else:
                values[inside] = self.array[_nearest(exact)]
        return values[(..., *key[len(self._layer_shape) :])]

    def __setitem__(self, key: Any, values: Any) -> None:
        exact, inside = self._voxels_under(self._pixels(key))
        nearest, values = _nearest(exact), np.broadcast_to(values, inside.shape)[inside]
        # Pixels can share a voxel, so one that is written back unchanged must not undo another.
        changed = self.array[nearest] != values
        self.array[tuple(index[changed] for index in nearest)] = values[changed]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def _pixels(self, key: Any) -> list[Array]:
        """The index along each axis of every pixel that `key` selects."""
        axes: Any = np.indices(self._layer_shape, sparse=True)
        return [np.asarray(np.broadcast_to(axis, self._layer_shape)[key]) for axis in axes]

    def _voxels_under(self, pixels: list[Array]) -> tuple[list[Array], Array]:
        """The fractional indices of the pixels that lie on the array, and which those are."""
        *frames, i, j, k = pixels
        inside = np.ones(i.shape, dtype=bool)
        # A slice's indices are a row, a column and a constant, which need combining only once.
        i, j, k = (a[tuple(slice(None if step else 1) for step in a.strides)] for a in (i, j, k))
        exact = [a * i + d + b * j + c * k for a, b, c, d in self._pixel_to_voxel[:3]]
        for coordinate, size in zip(exact, self._voxels, strict=True):
            inside &= (coordinate + 0.5 >= 0) & (coordinate + 0.5 < size)
        return [np.broadcast_to(index, inside.shape)[inside] for index in frames + exact], inside


def _nearest(exact: list[Array]) -> tuple[Array, ...]:
    return tuple((index + 0.5).astype(np.intp) for index in exact)
