"""DICOM images and outlines, from a folder, a zip or one file of a series.

files → header (a `Frame` for each slice) → series → stack → images or pet; or series → outlines.
All but `files` need pydicom, and are imported only once a path is known to be DICOM.
"""

from itertools import islice
from pathlib import Path
from typing import Any

from napari_mrs.data import Grid, Volume
from napari_mrs.errors import InputError

from ..stated import Select, Stated
from .files import find_files, looks_like_dicom

SELECT_KEYS = ("series", "echo", "type", "orientation", "b", "frame", "segment", "slices")
_FILES_TRIED = 1000


def recognises(path: Path) -> bool:
    with find_files(path) as files:
        return any(map(looks_like_dicom, islice(files, _FILES_TRIED)))


def read(path: Path, stated: Stated, grid: Grid | None = None) -> Volume:
    """With a `grid`, on which contours are drawn, an outline is preferred to the images."""
    from .images import read_image
    from .outlines import read_rtstruct, read_seg
    from .pet import Injection, read_pet
    from .series import RTSTRUCT, is_outline, open_series
    from .stack import stack

    select = stated.select
    with open_series(path, select, prefer_outline=grid is not None) as frames:
        if frames[0].text("Modality") == "PT":
            return read_pet(stack(frames, select), Injection())
        if not is_outline(frames[0]):
            return read_image(stack(frames, select))
        if frames[0].instance.sop_class != RTSTRUCT:
            return read_seg(frames, select)
        if grid is None:
            raise InputError("an RTSTRUCT has no grid of its own; use it as a case's mask or truth")
        return read_rtstruct(frames[0], grid, select)


def read_suv(path: Path, select: Select, **injection: Any) -> Volume | None:
    """PET as SUV, where the fields of `Injection` overrule the headers. None if it is not DICOM."""
    if not recognises(path):
        return None
    from .pet import Injection, read_pet
    from .series import open_series
    from .stack import stack

    with open_series(path, select) as frames:
        if (modality := frames[0].text("Modality")) != "PT":
            raise InputError(f"expected a PET series; found {frames[0].impersonal(modality)}")
        return read_pet(stack(frames, select), Injection(**injection))
