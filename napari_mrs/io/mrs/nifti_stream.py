"""The signal of a NIfTI file of spectra, turned as it is read so that time is its fastest axis."""

from itertools import product
from math import prod
from typing import BinaryIO

import numpy as np

from napari_mrs.data import Array
from napari_mrs.errors import InputError
from napari_mrs.progress import checkpoint

from ..nifti_file import fill
from ..nifti_header import Header
from .acquisition import check_points

_BLOCK_BYTES = 2**22
_FEWEST_PLANES = 8  # A block with fewer would write only part of each line of the cache.
_LONG_PLANE = 512  # voxels


def read_signal(file: BinaryIO, header: Header) -> Array:
    """The conjugate of what is stored, as (x, y, z, *dims, points)."""
    if header.dtype.kind != "c":
        raise InputError("NIfTI-MRS must hold complex values; found real ones")
    x, y, z, points, *extra = header.shape
    check_points(x, y, z, *extra, points)
    fid = np.empty((x, y, z, *extra, points), header.dtype.newbyteorder("="))
    # The file holds a plane of all voxels for each point in time, and so on for each repeat.
    in_file_order = fid.transpose(*range(fid.ndim - 2, 2, -1), -1, 2, 1, 0)
    if fid.nbytes <= _BLOCK_BYTES and x * y * z < _LONG_PLANE:
        fill(stored := np.empty(in_file_order.shape, header.dtype), file, header)
        np.conjugate(stored, out=in_file_order)
    else:
        _read_blocks(file, header, in_file_order)
    file.read(1)  # gzip verifies its checksum at the end.
    if scaling := header.scaling:
        fid *= scaling[0]
        fid += scaling[1]
    return fid


def _read_blocks(file: BinaryIO, header: Header, out: Array) -> None:
    *repeats, points, z, y, x = out.shape
    voxels = x * y * z
    planes = min(max(_BLOCK_BYTES // (voxels * out.itemsize), _FEWEST_PLANES), points)
    # Planes that lie a power of two apart would evict each other from the cache.
    is_padded = voxels >= _LONG_PLANE
    buffer = np.empty((planes, voxels + 8 * is_padded), header.dtype)[:, :voxels]
    starts = range(0, points, planes)
    for done, (repeat, start) in enumerate(product(np.ndindex(*repeats), starts)):
        block = buffer[: points - start]
        for part in block if is_padded else [block]:
            fill(part, file, header)
        stored = np.conjugate(block, out=block).reshape(-1, z, y, x)
        for index in range(z):
            out[repeat][start : start + planes, index] = stored[:, index]
        checkpoint("Reading spectra", done + 1, prod(repeats) * len(starts))
