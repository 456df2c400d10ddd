"""What NIfTI images and NIfTI-MRS share: the stream, plain or gzipped, and the values in it."""

from math import prod
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np

from napari_mrs.data import Array
from napari_mrs.errors import InputError

from .limits import check_size
from .nifti_header import Header

_MOST_DEFLATED = 1032  # the highest ratio that gzip can reach


def is_nifti(path: Path) -> bool:
    return path.name.lower().endswith((".nii", ".nii.gz")) and path.is_file()


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def opened(path: Path, mode: str = "rb") -> BinaryIO:
    """The file's bytes. ISA-L's gzip is two to several times as fast as Python's own."""
    if not _is_gzipped(path):
        return cast(BinaryIO, path.open(mode))
    from isal import igzip

    # At level 1 the same values now and then give other bytes, so that two runs would differ.
    return cast(BinaryIO, igzip.IGzipFile(path, mode, compresslevel=3, mtime=0))


def most_bytes(path: Path) -> int:
    """The most that `opened` could give."""
    return path.stat().st_size * (_MOST_DEFLATED if _is_gzipped(path) else 1)


def check_claim(header: Header, most: int) -> None:
    """Refuse an array that is too large, or that the file cannot hold, before allocating it."""
    check_size(header.shape, header.dtype.itemsize)
    if prod(header.shape) * header.dtype.itemsize > most:
        raise _cut_short(header)


def fill(values: Array, file: Any, header: Header) -> None:
    """Read the next of the file's values into a contiguous array."""
    if file.readinto(values.view(np.uint8)) < values.nbytes:
        raise _cut_short(header)


def _cut_short(header: Header) -> InputError:
    size = " × ".join(map(str, header.shape))
    return InputError(f"cut short: it ends before the {size} values that its header gives")


def write_values(array: Array, file: BinaryIO) -> None:
    """Little-endian, in NIfTI's order of axes."""
    stored = array.astype(array.dtype.newbyteorder("<"), copy=False)
    # A plane at a time, so that a large array is never copied whole.
    for part in stored.T if stored.nbytes > 2**20 else [stored.T]:
        file.write(np.ascontiguousarray(part).data.cast("B"))
