"""One DICOM file: its header at once, and its pixels when they are wanted."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Self

import numpy as np

from napari_mrs.data import Array
from napari_mrs.errors import InputError

from ..limits import check_size
from .files import Opener
from .header import EXPLICIT, IMPLICIT, Attributes, Pixels, read_header
from .tags import TAGS

if TYPE_CHECKING:
    from pydicom import Dataset

_PIXEL_LAYOUT = slice(0x00280002, 0x00280104)


@contextmanager
def quiet() -> Iterator[None]:
    """Drop the libraries' warnings, which quote a value that they find odd, be it a name."""
    logger, drop = logging.getLogger("pydicom"), lambda record: False
    logger.addFilter(drop)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.removeFilter(drop)


@dataclass(frozen=True, eq=False)
class Instance:
    opener: Opener
    header: Attributes
    stored: Pixels | None

    @classmethod
    def open(cls, opener: Opener) -> Self | None:
        """Read the header, or return None for a file that is not DICOM."""
        with opener() as file:
            found = read_header(file, TAGS)
        return cls(opener, *found) if found else None

    @property
    def sop_class(self) -> str:
        return self.header.get("MediaStorageSOPClassUID") or self.header.get("SOPClassUID", "")

    def dataset(self, pixels: bool) -> "Dataset":
        from pydicom import dcmread

        with self.opener() as file:
            return dcmread(file, stop_before_pixels=not pixels, force=True)

    def pixels(self) -> Array:
        """The stored values, as (frames, rows, columns)."""
        header, syntax = self.header, self.header.get("TransferSyntaxUID", IMPLICIT)
        shape = [int(header.get(key, 1)) for key in ("NumberOfFrames", "Rows", "Columns")]
        check_size(shape, 4)
        if shape[0] > 1 and "PerFrameFunctionalGroupsSequence" not in header:
            raise InputError(f"a file has {shape[0]} frames and gives a position for only one")
        try:
            if self.stored and syntax in (IMPLICIT, EXPLICIT):
                return self._plain(self.stored, prod(shape)).reshape(shape)
            return _decoded(self.dataset(pixels=True)).reshape(shape)
        except (AttributeError, ValueError, RuntimeError, EOFError) as error:
            number = header.get("InstanceNumber", "")
            raise InputError(
                f"image {number if number.isdecimal() else '?'} is cut short, "
                "or its pixels cannot be decoded"
            ) from error

    def _plain(self, stored: Pixels, count: int) -> Array:
        bits = int(self.header["BitsAllocated"])
        with self.opener() as file:
            file.seek(stored.offset)
            content = file.read(min(stored.length, (count * bits + 7) // 8))
        if bits == 1:
            return np.unpackbits(np.frombuffer(content, np.uint8), bitorder="little")[:count]
        kind = "f" if stored.is_float else "ui"[self.header.get("PixelRepresentation") == "1"]
        values = np.frombuffer(content, f"<{kind}{bits // 8}")
        # The bits above those stored may hold anything, such as an overlay.
        if kind != "f" and 0 < (unused := bits - int(self.header.get("BitsStored", bits))) < bits:
            return (values << unused) >> unused
        return values


def _decoded(image: "Dataset") -> Array:
    from pydicom import dcmwrite, uid

    syntax = image.file_meta.TransferSyntaxUID
    if syntax not in (uid.JPEGLossless, uid.JPEGLosslessSV1):
        return image.pixel_array
    # Lossless JPEG is common in archives, and pydicom has no decoder of its own for it.
    import SimpleITK as sitk

    bare = image[_PIXEL_LAYOUT]
    bare.add(image["PixelData"])
    bare.SOPClassUID, bare.SOPInstanceUID = uid.MRImageStorage, uid.generate_uid()
    bare.ensure_file_meta()
    bare.file_meta.TransferSyntaxUID = syntax
    with TemporaryDirectory() as folder:
        path = Path(folder, "pixels.dcm")
        dcmwrite(path, bare, enforce_file_format=True)
        return sitk.GetArrayFromImage(sitk.ReadImage(str(path)))
