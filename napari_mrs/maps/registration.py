"""Bringing images into line: a common grid, patient motion, and outlines from histology."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from napari_mrs import volumes  # Its registration is named at the call, as it is slow to import.
from napari_mrs.data import Array, Grid, Volume
from napari_mrs.errors import InputError
from napari_mrs.pipeline import whole_numbers
from napari_mrs.volumes import bounding_box, resample_labels

from .inputs import Image, as_volume, check_ranges, frames_on, given_outline, mask_on

_MARGIN_MM = 10  # about a mask, so that the organ's edge counts


def on_grid(image: Image, grid: Grid, *, labels: bool = False) -> Volume:
    """Resample an image, with NaN where it has no data.

    Parameters
    ----------
    image
        What to resample.
    grid
        Where to, such as another volume's grid.
    labels
        Whether it is a label image, whose values must not be mixed. An annotation always is.
    """
    volume = given_outline(image, grid) if labels else as_volume(image)
    if labels or volume.classes or volume.array.dtype == bool:
        array = resample_labels(whole_numbers(volume), volume.grid, grid)
    else:
        array = frames_on(volume, grid).reshape(grid.shape + volume.array.shape[3:])
    return replace(volume, array=array, affine=grid.affine)


def register(
    moving: Image,
    fixed: Image,
    *,
    shift_mm: tuple[float, float, float] = (0, 0, 0),
    turn_deg: tuple[float, float, float] = (0, 0, 0),
    automatic: bool = True,
    mask: Image | None = None,
) -> Volume:
    """Move an image rigidly onto another. Its voxels stay as they are; only its affine changes.

    Parameters
    ----------
    moving
        The image to move.
    fixed
        The image to move it onto. Their contrasts may differ.
    shift_mm
        A nudge by hand towards the right, the front and the head.
    turn_deg
        A turn by hand about those three axes, through the moving image's centre.
    automatic
        Whether to search for the best match, starting from the nudge.
    mask
        The organ to match, drawn on the fixed image. By default, all that both images show.
    """
    moving, fixed = as_volume(moving), as_volume(fixed)
    motion = _nudge(shift_mm, turn_deg, moving.grid.corners.mean(axis=0))
    header = {key: value for key, value in moving.header.items() if key != "motion_error_mm"}
    if automatic:
        nudged = replace(moving, affine=motion @ moving.grid.voxel_to_ras)
        images, _ = _pair(nudged, fixed, mask)
        with _advising("nudge by hand with automatic off", mask):
            found, error_mm = volumes.rigid_motion(*images)
        motion, header["motion_error_mm"] = found @ motion, round(error_mm, 2)
    header["motion"] = motion @ moving.header.get("motion", np.eye(4))
    return replace(moving, affine=motion @ moving.grid.voxel_to_ras, header=header)


def carry_outline(
    outline: Image,
    moving: Image,
    fixed: Image,
    *,
    mask: Image | None = None,
    detail_mm: float = 20,
) -> Volume:
    """Deform an outline onto the fixed image's grid, by a B-spline between the two images.

    Parameters
    ----------
    outline
        A label image or contours, drawn on the moving image.
    moving
        The image that it was drawn on, such as histology, placed roughly right. One slice is
        matched within the nearest slice of the fixed image.
    fixed
        The image to carry it onto, such as the T2.
    mask
        The organ to match, drawn on the fixed image. By default, all that both images show.
    detail_mm
        The distance between the spline's control points. Smaller bends more freely.
    """
    check_ranges({"detail_mm": (1, 500)}, detail_mm=detail_mm)
    moving, fixed = as_volume(moving), as_volume(fixed)
    outline = given_outline(outline, moving.grid)
    labels = whole_numbers(outline)
    images, box = _pair(moving, fixed, mask)
    grid = outline.grid
    if moving.grid.shape[2] == 1:
        labels, grid = resample_labels(labels, grid, moving.grid), moving.grid
    carried = np.zeros(fixed.grid.shape, dtype=labels.dtype)
    with _advising("place the image closer by hand", mask):
        carried[box] = volumes.carry(labels, grid, *images, detail_mm)
    if labels.any() and not carried.any():
        raise InputError(f"{outline.name} lies outside the registered part of {fixed.name}")
    return replace(outline, array=carried, affine=fixed.affine)


def unregistered(image: Volume) -> Volume:
    """The image back where it lay before any `register`.

    Parameters
    ----------
    image
        What `register` gave.
    """
    header = dict(image.header)
    motion = header.pop("motion", np.eye(4))
    return replace(image, affine=np.linalg.solve(motion, image.grid.voxel_to_ras), header=header)


def motion_of(image: Volume) -> tuple[float, float]:
    """How far the image's centre has been moved in mm, and how far it was turned in degrees."""
    centres = (each.grid.corners.mean(axis=0) for each in (image, unregistered(image)))
    turn = np.asarray(image.header.get("motion", np.eye(4)))[:3, :3]
    cosine = np.clip((np.trace(turn) - 1) / 2, -1, 1)
    return float(np.linalg.norm(np.subtract(*centres))), float(np.degrees(np.arccos(cosine)))


@contextmanager
def _advising(remedy: str, mask: Image | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        masking = "give a mask about an organ that both show, or " if mask is None else ""
        raise InputError(f"{error.problem}; {masking}{remedy}") from None


def _nudge(shift_mm: Sequence[float], turn_deg: Sequence[float], centre: Array) -> Array:
    from scipy.spatial.transform import Rotation

    for name, values in (("shift_mm", shift_mm), ("turn_deg", turn_deg)):
        if np.shape(values) != (3,) or not np.isfinite(values).all():
            raise InputError(f"{name} must be three numbers; got {values}")
    motion = np.eye(4)
    motion[:3, :3] = Rotation.from_euler("xyz", turn_deg, degrees=True).as_matrix()
    motion[:3, 3] = centre - motion[:3, :3] @ centre + shift_mm
    return motion


def _pair(
    moving: Volume, fixed: Volume, mask: Image | None
) -> tuple[tuple[Array, Grid, Array, Grid], tuple[slice, ...]]:
    """The two images cut to where they are to match, and that box in the fixed one."""
    from scipy import ndimage

    source, target = (
        v.array.mean(axis=3) if v.array.ndim > 3 else v.array for v in (moving, fixed)
    )
    shared = resample_labels(np.isfinite(source), moving.grid, fixed.grid) & np.isfinite(target)
    reach = np.ceil(_MARGIN_MM / fixed.grid.spacing).astype(int)
    region = shared if mask is None else mask_on(mask, fixed.grid, "mask")
    if not (shared & region).any():
        apart = fixed.grid.corners.mean(axis=0) - moving.grid.corners.mean(axis=0)
        raise InputError(
            f"{moving.name} does not overlap {fixed.name} where they are to match; register with "
            f"shift_mm=({', '.join(f'{mm:.0f}' for mm in apart)}) to bring their centres together"
        )
    box = bounding_box(region, reach)
    if moving.grid.shape[2] == 1:
        nearest = int((shared & region).sum(axis=(0, 1)).argmax())
        box = (*box[:2], slice(nearest, nearest + 1))
        normals = [np.linalg.inv(v.grid.voxel_to_ras)[2, :3] for v in (moving, fixed)]
        if abs(np.dot(*normals)) < 0.9 * np.linalg.norm(normals, axis=1).prod():
            raise InputError(
                f"{moving.name} is a single slice that cuts across the slices of {fixed.name}"
            )
    elif fixed.grid.shape[2] == 1:
        raise InputError(f"{fixed.name} is one slice; register it onto {moving.name} instead")
    target = target[box]
    if mask is not None:
        target = np.where(ndimage.maximum_filter(region[box], 2 * reach + 1), target, np.nan)
    return (source, moving.grid, target, fixed.grid.cropped(box)), box
