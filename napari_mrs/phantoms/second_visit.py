"""A second visit of any case, with a known motion and growth."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.spatial.transform import Rotation

from napari_mrs.data import Array, Case, Channel, Grid, Volume
from napari_mrs.errors import InputError
from napari_mrs.volumes import bounding_box, lesions, resample, resample_labels

from .shapes import points, texture

_PUSHED_MM = 6  # how far about a lesion the tissue gives way


def revisit(
    case: Case,
    *,
    growth: float = 1.5,
    uptake: float = 1.0,
    shift_mm: ArrayLike = (4, -6, 5),
    turn_deg: ArrayLike = (4, -3, 6),
    table_mm: ArrayLike = (20, -30, 120),
    noise: float = 0.03,
    seed: int = 0,
) -> Case:
    """The case's images and outlines as if it were scanned again. Spectra are left out.

    Each image's ``header["planted_motion"]`` takes the RAS mm of this visit to those of the first.

    Parameters
    ----------
    case
        The first visit, with a `truth`.
    growth, uptake
        The factors on the largest lesion's volume, and on its PET signal.
    shift_mm, turn_deg
        How the patient lies shifted and turned within the same fields of view.
    table_mm
        How far the fields of view are moved as a whole.
    noise
        The noise to add, as a share of each image's spread.
    seed
        Seeds every random draw.
    """
    if not case.truth:
        raise InputError(f"{case.name} has no outline, so there is no lesion to grow")
    rng, outline = np.random.default_rng(seed), next(iter(case.truth.values()))
    centre, table = outline.grid.corners.mean(axis=0), np.eye(4)
    table[:3, 3], within = table_mm, np.eye(4)
    within[:3, :3] = Rotation.from_euler("xyz", turn_deg, degrees=True).as_matrix()
    within[:3, 3] = centre - within[:3, :3] @ centre + shift_mm
    back = np.linalg.inv(table @ within)
    lesion = replace(outline, array=lesions(outline.array > 0.5)[0] == 1)

    def again(volume: Volume, is_labels: bool, name: str = "") -> Volume:
        array, grid = volume.array if is_labels else volume.array.astype(np.float32), volume.grid
        if uptake != 1 and Channel.named(name, volume.unit).kind == "pet":
            array *= np.where(resample_labels(lesion.array, lesion.grid, grid), uptake, 1)
        scanned = Grid(grid.shape, table @ grid.voxel_to_ras)
        seen = Grid(grid.shape, back @ scanned.voxel_to_ras)
        source, array = (
            array,
            np.array((resample_labels if is_labels else resample)(array, grid, seen)),
        )
        if growth != 1 and lesion.array.any():
            box, places = _sources(seen, lesion, growth ** (1 / 3))
            indices = np.moveaxis(grid.to_indices(places), -1, 0)
            grown = ndimage.map_coordinates(
                source, indices, order=0 if is_labels else 1, mode="nearest"
            )
            is_seen = resample_labels(np.ones(grid.shape, bool), grid, seen.cropped(box))
            array[box] = np.where(is_seen, grown, array[box])
        if not is_labels:
            array += noise * np.nanstd(array) * texture(rng, grid, 2 * grid.spacing.min())
        header = {**volume.header, "planted_motion": back}
        return replace(volume, array=array, affine=scanned.affine, header=header, simulated=True)

    return Case(
        f"{case.name}_later",
        channels={name: again(image, False, name) for name, image in case.channels.items()},
        anatomy=case.anatomy and again(case.anatomy, False),
        mask=case.mask and again(case.mask, True),
        truth={reader: again(labels, True) for reader, labels in case.truth.items()},
        patient=case.patient,
    )


def _sources(grid: Grid, lesion: Volume, scale: float) -> tuple[tuple[slice, ...], Array]:
    """A box about the lesion, and where in RAS mm the tissue in each of its voxels came from.

    The lesion is scaled about its centre, and the tissue about it is pushed aside or drawn in.
    """
    centre = lesion.grid.to_ras(np.argwhere(lesion.array).mean(axis=0))
    scaling = np.diag([scale, scale, scale, 1])
    scaling[:3, 3] = (1 - scale) * centre
    scaled = Grid(lesion.grid.shape, scaling @ lesion.grid.voxel_to_ras)
    either = resample_labels(lesion.array, scaled, grid)
    either = either | resample_labels(lesion.array, lesion.grid, grid)
    if not either.any():
        raise InputError("the motion takes the lesion out of an image's field of view")
    box = bounding_box(either, np.ceil(3 * _PUSHED_MM / grid.spacing).astype(int))
    depth_mm = ndimage.distance_transform_edt(~either[box], grid.spacing)
    at = np.stack(np.broadcast_arrays(*points(grid.cropped(box))), axis=-1)
    pull = (1 / scale - 1) * np.exp(-0.5 * (depth_mm / _PUSHED_MM) ** 2)
    return box, at + pull[..., None] * (at - centre)
