"""DICOM images and outlines, from a folder, a zip or one file of a series.

files → header (a `Frame` for each slice) → series → stack → images or pet, which apply
`scales`; or series → outlines. `export` writes, and `own` knows its files again.
All but `files` need pydicom, and are imported only once a path is known to be DICOM.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from napari_mrs.data import Grid, Volume
from napari_mrs.errors import InputError

from ..stated import Select, Stated
from .files import find_files, is_index, looks_like_dicom, quiet

SELECT_KEYS = (
    *("series", "run", "echo", "type", "orientation", "b", "frame", "mapping", "segment", "slices"),
)
_FILES_TRIED = 1000


def recognises(path: Path) -> bool:
    if is_index(path) or (path / "DICOMDIR").is_file():  # A disc's viewer has many files too.
        return True
    with find_files(path) as files:
        return any(map(looks_like_dicom, islice(files, _FILES_TRIED)))


def read(path: Path, stated: Stated, grids: Mapping[Grid, str] | None = None) -> Volume:
    """With `grids`, on one of which contours are drawn, an outline is preferred to the images."""
    from .images import read_image
    from .injection import Given
    from .outlines import read_rtstruct, read_seg
    from .own import MAP, is_simulated, own_fields
    from .pet import is_pet, read_pet
    from .series import RTSTRUCT, is_outline, open_series
    from .stack import stack

    select = stated.select
    with open_series(path, select, prefer_outline=grids is not None) as frames:
        if not is_outline(frames[0]):
            images = stack(frames, select)
            if fields := own_fields(first := images.frames[0], MAP):
                volume = replace(
                    read_image(images, select), simulated=is_simulated(first), **fields
                )
            else:
                volume = read_pet(images, Given()) if is_pet(first) else read_image(images, select)
        elif frames[0].instance.sop_class != RTSTRUCT:
            volume = read_seg(frames, select)
        elif grids:
            volume = read_rtstruct(frames[0], grids, select)
        else:
            raise InputError("an RTSTRUCT has no grid of its own; use it as a case's mask or truth")
        return replace(volume, identity=frames[0].identity)


def series_of(path: Path) -> str | None:
    """The UID of the series for which a file stands, if it is a slice."""
    from .header import Instance
    from .series import OUTLINES

    with quiet():
        instance = Instance.open(lambda: path.open("rb"))
    if instance is None or instance.sop_class in OUTLINES:
        return None
    return instance.header.get("SeriesInstanceUID")


def read_suv(path: Path, select: Select, **given: Any) -> Volume | None:
    """PET as SUV, where the fields of `Given` overrule the headers.

    None for what `read` gives in a unit of its own: another format, or a parametric map.
    """
    if not recognises(path):
        return None
    from .injection import Given
    from .pet import is_pet, read_pet
    from .scales import mappings
    from .series import open_series
    from .stack import stack

    with open_series(path, select) as frames:
        if is_pet(first := frames[0]):
            return read_pet(stack(frames, select), Given(**given))
        if not any(scale.unit for scale in mappings(first)):
            found = first.impersonal(first.text("Modality"))
            raise InputError(f"expected a PET series; found {found}")
    return None
