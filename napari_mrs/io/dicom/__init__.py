"""DICOM images and outlines, from a folder, a zip or one file of a series."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from napari_mrs.data import Grid, Volume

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


def read_outline(path: Path, grid: Grid, select: Mapping[str, int | str]) -> Volume:
    from .reading import read_volume

    return read_volume(path, select, grid=grid)


def read_suv(path: Path, select: Mapping[str, int | str], **injection: Any) -> Volume | None:
    """PET as SUV, where the fields of `Injection` overrule the headers. None if it is not DICOM."""
    from .pet import Injection
    from .reading import read_volume

    return read_volume(path, select, given=Injection(**injection)) if recognises(path) else None
