"""DICOM images and outlines, from a folder, a zip or one file of a series."""

from itertools import islice
from pathlib import Path

from napari_mrs.data import Volume

from ..stated import Stated
from .files import find_files, looks_like_dicom

CHOICES = ("series", "echo", "type", "orientation", "b", "frame", "segment", "slices")
_FILES_TRIED = 1000


def recognises(path: Path) -> bool:
    with find_files(path) as files:
        return any(map(looks_like_dicom, islice(files, _FILES_TRIED)))


def read(path: Path, stated: Stated) -> Volume:
    from .reading import read_volume

    return read_volume(path, stated.select)
