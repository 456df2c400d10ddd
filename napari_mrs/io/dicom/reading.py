"""From a path to a Volume, by the kind of series that it holds."""

from pathlib import Path

from napari_mrs.data import Grid, Volume
from napari_mrs.errors import InputError

from .choices import Select
from .images import read_image
from .pet import Injection, read_pet
from .series import RTSTRUCT, is_outline, open_series
from .stack import stack
from .structures import read_rtstruct, read_seg


def read_volume(
    path: Path, select: Select, *, grid: Grid | None = None, given: Injection | None = None
) -> Volume:
    """With a `grid`, an outline is wanted. With `given`, a PET series is."""
    with open_series(path, select, prefer_outline=grid is not None) as frames:
        modality = frames[0].text("Modality")
        if modality == "PT":
            return read_pet(stack(frames, select), given or Injection())
        if given is not None:
            raise InputError(f"expected a PET series; found {frames[0].impersonal(modality)}")
        if not is_outline(frames[0]):
            return read_image(stack(frames, select))
        if frames[0].instance.sop_class != RTSTRUCT:
            return read_seg(frames, select)
        if grid is None:
            raise InputError("an RTSTRUCT has no grid of its own; use it as a case's mask or truth")
        return read_rtstruct(frames[0], grid, select)
