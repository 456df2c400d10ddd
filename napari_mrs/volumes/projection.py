"""The maximum intensity projection of an image, seen from any side."""

import numpy as np

from napari_mrs.data import Array


class Projection:
    """The view of an image (superior, posterior, left) from an angle about its first axis.

    At 0° it is seen from the front. Every voxel falls into one column of the picture, so a small
    hot spot cannot slip between two rays.
    """

    def __init__(self, shape: tuple[int, ...], spacing: Array, degrees: float) -> None:
        self._shape, self.column_mm = shape, float(max(spacing[1:]))
        back, left = (
            (np.arange(n) - (n - 1) / 2) * mm for n, mm in zip(shape[1:], spacing[1:], strict=True)
        )
        self._sideways = np.array([np.sin(np.radians(degrees)), np.cos(np.radians(degrees))])
        offsets = np.add.outer(back * self._sideways[0], left * self._sideways[1]).ravel()
        columns = np.floor((offsets - offsets.min()) / self.column_mm + 0.5).astype(int)
        self.first_mm = float(offsets.min())  # from the image's middle to the first column's
        self._rays = np.split(
            np.argsort(columns, kind="stable"), np.bincount(columns).cumsum()[:-1]
        )

    @staticmethod
    def stacked(image: Array) -> Array:
        """The image as `of` and `hottest` take it, which is worth keeping while the angle turns."""
        return np.ascontiguousarray(np.nan_to_num(image, posinf=0).reshape(len(image), -1).T)

    def of(self, stacked: Array) -> Array:
        """The picture, with a row for each slice."""
        return np.transpose([stacked[ray].max(axis=0, initial=0) for ray in self._rays])

    def sideways_mm(self, back_mm: float, left_mm: float) -> float:
        """How far to the right of the picture's middle a place lies, given from the image's."""
        return float(self._sideways @ (back_mm, left_mm))

    def hottest(self, stacked: Array, rows: slice, columns: slice) -> tuple[int, ...] | None:
        """The index of the highest voxel behind a part of the picture, if there is any."""
        pixels = np.concatenate([np.empty(0, int), *self._rays[columns]])
        if not (values := stacked[pixels, rows]).size:
            return None
        pixel, row = np.unravel_index(values.argmax(), values.shape)
        return tuple(
            map(int, (rows.start + row, *np.unravel_index(pixels[pixel], self._shape[1:])))
        )
