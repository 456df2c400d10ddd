"""The excited box of a grid of spectra, as a user states it."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from napari_mrs.errors import InputError

from .volume import Array, Grid

Box = str | Sequence[Any] | Array

_SIZE = r"\d+(?:[.,]\d+)?"
_SIZES = re.compile(rf"{_SIZE}(?:mm)?(?:[x×*]{_SIZE}(?:mm)?){{1,2}}")
_RANGE = r"(\d+)(?:-|–|:|to|\.\.)(\d+)"
_RANGES = re.compile(rf"(?:i=)?{_RANGE}[,;](?:j=)?{_RANGE}(?:[,;](?:k=)?{_RANGE})?[,;]?")


def excited_box(box: Box, grid: Grid) -> Array:
    """The matrix that maps the cube from -0.5 to 0.5 onto the box, in RAS mm.

    `box` is its size in mm along the grid's axes, if it is centred on the grid: "110x110x36". Or it
    is its first and last voxel along each axis, from 0: "2-11,2-11,0-2". Either may be numbers, and
    may leave out the last axis.
    """
    values, shape = _numbers(box), np.array(grid.shape)
    centre, size = (shape - 1) / 2, shape.astype(float)
    axes = slice(len(values))
    if values.shape in ((2,), (3,)) and (values > 0).all():
        if grid.affine is None:
            raise InputError("excited is in mm, but the voxels have no size; give their ranges")
        size[axes] = values / grid.spacing[axes]
        if (size[axes] < np.minimum(shape[axes] - 0.5, 2)).any():
            raise InputError(f"excited must be in mm; {box} holds under two of the {grid}")
    elif values.shape in ((2, 2), (3, 2)):
        first, last = np.sort(values).T
        if (first < 0).any() or (last >= shape[axes]).any():
            raise InputError(f"excited counts voxels from 0, and there are {grid}; got {box}")
        centre[axes], size[axes] = (first + last) / 2, last - first + 1
    else:
        raise InputError(
            "excited must be a size in mm, such as 110x110x36, or the first and last voxel along "
            f"each axis, such as 2-11,2-11,0-2; got {box!r}"
        )
    in_voxels = np.diag([*size, 1.0])
    in_voxels[:3, 3] = centre
    return in_voxels if grid.affine is None else grid.affine @ in_voxels


def _numbers(box: Box) -> Array:
    if not isinstance(box, str):
        try:
            return np.atleast_1d(np.array(box, float))
        except (TypeError, ValueError):
            return np.zeros(0)
    text = "".join(box.lower().split())
    if _SIZES.fullmatch(text):
        return np.array([size.replace(",", ".") for size in re.findall(_SIZE, text)], float)
    return np.array(re.findall(_RANGE, text) if _RANGES.fullmatch(text) else [], float)
