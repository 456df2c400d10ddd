"""Voxels, grids and excited boxes as affines to RAS mm, and whether two of them are the same."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from napari_mrs.data import Array
from napari_mrs.errors import InputError

from ..nifti import is_unlocalised

LPS_TO_RAS = np.array([-1, -1, 1])
# Headers round, but by far less than this.
SAME_MM = 1.0
_SAME_DEGREES = 2.0
_WAY_OUT = "export the scan again, or in another format"


class Source(NamedTuple):
    """What messages call the fields that give a box."""

    position: str
    size: str
    orientation: str

    @classmethod
    def named(cls, name: str) -> "Source":
        return cls(name, name, name)


def from_lps(directions: ArrayLike, spacing: ArrayLike, first_centre: ArrayLike) -> Array | None:
    """The affine for three axis directions (rows) in DICOM's LPS; None if they span no box."""
    affine = np.eye(4)
    affine[:3, :3] = np.transpose(directions) * np.asarray(spacing, float)
    affine[:3, 3] = first_centre
    affine[:2] *= -1
    return localised(affine)


def localised(affine: Array) -> Array | None:
    """None for the placeholders that headers hold in place of a position."""
    is_box = np.abs(affine).max() < 1e6 and abs(np.linalg.det(affine[:3, :3])) > 1e-9
    return affine if is_box and not is_unlocalised(affine) else None


def plane_axes(orientation: ArrayLike) -> Array:
    """The directions along a row, down a column and through the plane, from the first two."""
    (a, b, c), (x, y, z) = np.asarray(orientation, float).reshape(2, 3).tolist()
    return np.array([(a, b, c), (x, y, z), (b * z - c * y, c * x - a * z, a * y - b * x)])


def philips_box(angles_deg: Array | None, size: Array | None, centre: Array | None) -> Array | None:
    """A box from Philips' angulation, size and off-centre, each given as (lr, ap, cc)."""
    from scipy.spatial.transform import Rotation

    if angles_deg is None or size is None or centre is None or not np.isfinite(angles_deg).all():
        return None
    return from_lps(
        Rotation.from_euler("XYZ", angles_deg, degrees=True).as_matrix().T, size, centre
    )


def slab_box(slabs: Sequence[tuple[ArrayLike, ArrayLike, float]]) -> Array | None:
    """The box in which three selective pulses meet, each as its normal, middle and thickness."""
    if len(slabs) != 3:
        return None
    normals, middles, sizes = (np.array(values, float) for values in zip(*slabs, strict=True))
    # Older Philips software writes three angles in place of a normal.
    are_normals = np.abs(np.linalg.norm(normals, axis=1) - 1).max() < 0.02
    if not (are_normals and abs(np.linalg.det(normals)) > 0.5):
        return None
    return from_lps(normals, sizes, np.linalg.solve(normals, (normals * middles).sum(axis=1)))


def along_plane(box: Array, orientation: Array | None) -> Array:
    """Vendors list a box's axes in their own order; the image plane gives the usual one."""
    return box if orientation is None else aligned(box, (plane_axes(orientation) * LPS_TO_RAS).T)


def sides(affine: Array) -> Array:
    return np.linalg.norm(affine[:3, :3], axis=0)


def middle(affine: Array, shape: Sequence[int] = (1, 1, 1)) -> Array:
    return affine[:3, 3] + affine[:3, :3] @ (np.array(shape) - 1) / 2


def aligned(box: Array, directions: Array) -> Array:
    """The same box, with its axes in the order and sense of the columns of RAS `directions`."""
    overlap = directions[:3, :3].T @ (box[:3, :3] / sides(box))
    if len(set(order := np.abs(overlap).argmax(axis=1))) < 3:
        return box
    return box[:, [*order, 3]] * [*np.sign(overlap[range(3), order]), 1]


def check_same_centre(centres: Mapping[str, Array]) -> None:
    """Refuse two places for one thing. The keys name the fields that give them."""
    (first, one), (second, other) = centres.items()
    if (distance := np.linalg.norm(one - other)) > SAME_MM:
        raise InputError(f"{first} and {second} are {distance:.0f} mm apart; {_WAY_OUT}")


def check_same_shape(boxes: Mapping[Source, Array], any_order: bool = False) -> None:
    """Refuse two sizes or orientations. `any_order` is for sizes whose order is not known."""
    (first, one), (second, other) = boxes.items()
    other = aligned(other, one)
    sizes = np.array([sides(one), sides(other)])
    cosines = np.abs((one[:3, :3] * other[:3, :3]).sum(axis=0)) / sizes.prod(axis=0)
    if (degrees := np.degrees(np.arccos(min(cosines.min(), 1)))) > _SAME_DEGREES:
        raise InputError(
            f"{first.orientation} and {second.orientation} are {degrees:.0f}° apart; {_WAY_OUT}"
        )
    if np.ptp(np.sort(sizes) if any_order else sizes, axis=0).max() > SAME_MM:
        given, other_given = (" × ".join(f"{side:.3g}" for side in size) for size in sizes)
        raise InputError(
            f"{first.size} gives a box of {given} mm, but {second.size} {other_given}; {_WAY_OUT}"
        )


def check_same_box(boxes: Mapping[Source, Array], any_order: bool = False) -> None:
    check_same_centre({source.position: middle(box) for source, box in boxes.items()})
    check_same_shape(boxes, any_order)
