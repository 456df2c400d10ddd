"""Scanners' descriptions of a voxel or grid, as affines to RAS mm."""

import numpy as np
from numpy.typing import ArrayLike

from napari_mrs.data import Array

from ..nifti import is_unlocalised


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


def siemens_grid(
    orientation: ArrayLike, spacing: ArrayLike, corner: ArrayLike, slices: int
) -> Array | None:
    """Siemens gives the outer corner of the first slice, not the centre of its first voxel."""
    axes, spacing = plane_axes(orientation), np.asarray(spacing, float)
    # Slices run along the scanner's normal, whose largest component is positive.
    if slices > 1 and axes[2, np.abs(axes[2]).argmax()] < 0:
        axes[2] *= -1
    return from_lps(axes, spacing, corner + spacing[:2] / 2 @ axes[:2])


def siemens_box(normal: ArrayLike, turn: float, size: ArrayLike, centre: ArrayLike) -> Array | None:
    """The excited box from its normal, in-plane rotation in radians and read, phase, slice size."""
    from spec2nii.GSL.gslfunctions import calc_prs

    normal = np.asarray(normal, float)
    if not normal.any():
        return None
    phase, readout = calc_prs(normal, turn, False)
    return from_lps([readout, phase, normal], size, centre)


def philips_box(angles_deg: ArrayLike, size: ArrayLike, centre: ArrayLike) -> Array | None:
    """A box from Philips' angulation, size and off-centre, each given as (lr, ap, cc)."""
    turned = np.eye(3)
    for axis, angle in enumerate(np.radians(angles_deg)):
        first, second = (axis + 1) % 3, (axis + 2) % 3
        turn = np.eye(3)
        turn[first, first] = turn[second, second] = np.cos(angle)
        turn[second, first], turn[first, second] = np.sin(angle), -np.sin(angle)
        turned = turned @ turn
    return from_lps(turned.T, size, centre)
