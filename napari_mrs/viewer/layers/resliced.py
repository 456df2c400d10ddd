"""An array seen along other axes, computed a slice at a time."""

from math import prod
from typing import Any

import numpy as np
from scipy import ndimage

from napari_mrs.data import Array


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
