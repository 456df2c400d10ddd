"""The fixed thresholds by which PET is outlined: a share of SUVmax, or an SUV."""

import logging
import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_mrs.data import Array, Case, Grid, Result, Volume
from napari_mrs.errors import InputError
from napari_mrs.pipeline import find_lesions
from napari_mrs.volumes import bounding_box, resample_labels, seeded_components

from .blocks import Slices, covers, cube_about, voxels_about
from .cropping import Box, axes_of, box_between
from .finished import TUMOUR, as_outline, outline_on
from .lesions import Labels, Numbers, only_lesions, with_lesion, without_lesions
from .outline_grid import pets_of

log = logging.getLogger("napari_mrs")

# As keywords of `pet_outline`. 41 % of SUVmax is the EANM guideline's threshold.
PET_STANDARDS: dict[str, dict[str, Any]] = {
    "41 % of SUVmax": {"share": 0.41},
    "SUV 2.5": {"suv": 2.5},
    "SUV 4": {"suv": 4.0},
}
_CLICK_REACH_MM = 200.0
_HIGHEST_SUV = 500  # No tissue reaches it, and any image in Bq/mL does.


def pet_outline(
    pet: Volume, within: Labels | ArrayLike, *, share: float = 0.41, suv: float | None = None
) -> Volume:
    """A lesion by a standard PET threshold, on the PET's own grid.

    Parameters
    ----------
    pet
        The PET, in SUV if `suv` is given.
    within
        A label image, or two opposite corners of a box or a point in RAS mm. From a point, or a
        rectangle on one slice, the uptake that is connected to it is followed in 3-D.
    share
        The threshold, as a share of the region's SUVmax.
    suv
        A fixed threshold in place of `share`, such as 2.5 or 4.
    """
    _check(pet, share, suv)
    voxels, region, seeds = _region(within, pet.grid)
    values = np.where(region, np.nan_to_num(pet.array[voxels], posinf=0), 0)
    if not (peak := values[seeds].max(initial=0)) > 0:
        raise InputError(f"there is no uptake in the region, or it lies outside {pet.name}")
    while True:  # The hottest voxel may lie on another slice, and then the threshold rises.
        threshold = share * peak if suv is None else suv
        lesion = seeded_components(values >= threshold, seeds, diagonal=True)
        if not lesion.any():
            why = "it adjoins hotter uptake" if suv is None else f"its highest is {peak:.3g}"
            raise InputError(f"no voxel there reaches SUV {threshold:.3g}, as {why}")
        if suv is not None or values[lesion].max() <= peak:
            break
        peak = values[lesion].max()
    array = np.zeros_like(pet.array, dtype=np.uint8)
    array[voxels] = lesion
    return outline_on(pet.grid, array, [TUMOUR], pet.simulated)


def pet_thresholded(
    labels: Labels,
    pet: Volume,
    lesions: Numbers | None = None,
    *,
    share: float = 0.41,
    suv: float | None = None,
) -> Volume:
    """The outline with lesions redrawn by a PET threshold, each by its own SUVmax.

    Parameters
    ----------
    labels
        A result, an annotation or an outline.
    pet, share, suv
        As for `pet_outline`.
    lesions
        The lesions' numbers in the table of `measure`. By default, all.
    """
    found = find_lesions(labels)
    numbers = range(1, len(found) + 1) if lesions is None else np.atleast_1d(lesions).tolist()
    outline = without_lesions(labels, numbers)
    for number in numbers:
        kept = pet_outline(pet, only_lesions(labels, number), share=share, suv=suv)
        outline = with_lesion(outline, kept, found.classes[found.class_counts[number - 1].argmax()])
    return outline


def pet_of(case: Case) -> Volume:
    if not (pets := pets_of(case)):
        raise InputError("there is no PET among the channels, so no threshold of SUV applies")
    return pets[0]


def _check(pet: Volume, share: float, suv: float | None) -> None:
    if not isinstance(pet, Volume) or pet.array.ndim != 3:
        raise InputError(f"pet must be one 3-D image; got {pet!r}")
    if not (0 < share <= 1 if suv is None else suv > 0):
        raise InputError(f"share must lie between 0 and 1, and suv above 0; got {share} and {suv}")
    if suv is None or re.match("su[vl]|g/ml", pet.unit or "", re.I):
        return
    if pet.unit or np.nanmax(pet.array) > _HIGHEST_SUV:
        raise InputError(f"{pet.name} is not in SUV, so only a share of its maximum applies")
    log.warning("%s states no unit, so its values are taken as SUV.", pet.name)


def _region(within: Labels | ArrayLike, grid: Grid) -> tuple[Slices, Array, Array]:
    """A block of the grid, the region in it, and the voxels that the lesion must touch."""
    if isinstance(within, Result | Volume):
        if not (mask := as_outline(within).array > 0).any():
            raise InputError("the region is empty")
        block = within.grid.cropped(box := bounding_box(mask))
        voxels = _on_scan(grid, block.corners)
        region = resample_labels(mask[box], block, grid.cropped(voxels))
        return voxels, region, region
    points = np.array(within, dtype=float, ndmin=2)
    if points.shape not in ((1, 3), (2, 3)) or not np.isfinite(points).all():
        raise InputError(f"within must be labels, two corners or a point in RAS mm; got {within!r}")
    if not covers(grid, points.mean(axis=0)):
        raise InputError("the region lies outside the PET; is it in RAS mm?")
    if len(points) == 2:
        drawn = box_between(points, [grid])
        reach = np.where(drawn.half > 0, drawn.half, drawn.reach)
    else:
        drawn, reach = Box(axes_of(grid), points[0], np.zeros(3)), np.full(3, _CLICK_REACH_MM)
    voxels = _on_scan(grid, drawn.centre + cube_about(np.zeros(3), 1) * reach @ drawn.axes.T)
    to_box = np.c_[drawn.axes.T, -drawn.centre @ drawn.axes] @ grid.voxel_to_ras
    i, j, k = (index.astype(np.float32) for index in np.ogrid[voxels])
    region = seeds = np.array(True)
    for row, half, far in zip(to_box.astype(np.float32), drawn.half, reach, strict=True):
        apart = np.abs(row[0] * i + row[1] * j + (row[2] * k + row[3]))
        voxel = np.abs(row[:3]).sum() / 2 + 1e-3
        region, seeds = region & (apart <= max(far, voxel)), seeds & (apart <= max(half, voxel))
    return voxels, region, seeds


def _on_scan(grid: Grid, corners: Array) -> Slices:
    voxels = voxels_about(grid, corners)
    if any(part.stop <= part.start for part in voxels):
        raise InputError("the region lies outside the PET; is it in RAS mm?")
    return voxels
