"""Aligning two scans of one contrast, wherever the scanner put them, as at two visits.

Both are reduced to the directions of their edges. How well these agree is found for every shift
at once, by FFT, and for a few turns. The best is refined as in `rigid_motion`. That takes any two
contrasts, so it must start near and can tell less well whether the anatomy is the same.
"""

from itertools import product

import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from napari_mrs.data import Array, Grid
from napari_mrs.errors import InputError
from napari_mrs.progress import checkpoint

from .resampling import resample
from .rigid import Level, extent_of, gradient_of

_ROUGH_ACROSS, _COARSE_ACROSS, _FINE_ACROSS = 20, 24, 56  # voxels, in the smaller scan
_MOST_VOXELS = 60_000  # in the larger, for the FFT
_FEW_POINTS, _MANY_POINTS = 1000, 4000
_TURN_DEG = 16
_SURE_MM, _MOST_ERROR_MM = 1, 3  # Noise lowers the likeness, so a very precise match needs none.
# The looser a match, the more alike the images must be. In public scans, two people's brains match
# to 1.5 mm at best, with a likeness of up to 0.22.
_LIKENESS_PER_MM, _PLAIN_LIKENESS = 0.17, 0.25
_DETAIL_MM = 2.5  # the voxels in which likeness is judged
_RIDGE, _PROBE_MM = 0.95, 15  # the share of the agreement that may be left so far from the peak


class UnlikeError(InputError):
    """Two images do not show the same anatomy."""


def motion_between_visits(
    moving: Array, moving_grid: Grid, fixed: Array, fixed_grid: Grid
) -> tuple[Array, float]:
    """The matrix that takes the moving image onto the fixed one, and its standard error in mm.

    Images that do not show the same anatomy, or do not fix the motion, are refused.
    """
    grids = moving_grid, fixed_grid
    if min(min(grid.shape) for grid in grids) < 3:
        raise InputError("one of them has fewer than three slices")
    smaller_mm, larger_mm = sorted(extent_of(grid)[1] for grid in grids)
    voxel_mm = max(grid.spacing.prod() ** (1 / 3) for grid in grids)
    fine_mm = max(smaller_mm / _FINE_ACROSS, larger_mm / _FINE_ACROSS / 4, voxel_mm)
    originals = moving, moving_grid, fixed, fixed_grid
    moving, moving_grid = _reduced(moving, moving_grid, fine_mm)
    fixed, fixed_grid = _reduced(fixed, fixed_grid, fine_mm)

    rough_mm = max(smaller_mm / _ROUGH_ACROSS, larger_mm / _MOST_VOXELS ** (1 / 3))
    rough = _rough_motion(*_reduced(moving, moving_grid, rough_mm), fixed, fixed_grid, rough_mm)
    moving_grid = _moved(moving_grid, rough)
    box = _box_about(moving_grid, fixed_grid)
    images = moving, moving_grid, fixed[box], fixed_grid.cropped(box)

    coarse_mm = max(extent_of(images[3])[1] / _COARSE_ACROSS, fine_mm)
    coarse = Level(*images, coarse_mm, 3 * rough_mm, _FEW_POINTS)
    starts = [
        np.zeros(6),
        *(sign * rough_mm * way for sign, way in product((2, -2), np.eye(6)[:3])),
    ]
    fine = Level(*images, fine_mm, 3 * rough_mm, _MANY_POINTS)
    pose = fine.maximise(coarse.peaks(starts, coarse_mm)[0][1])[1]
    rows = fine.covered(pose)
    if not rows.any():
        raise InputError("they overlap too little")
    pose = fine.maximise(pose, rows)[1]
    motion = fine.motion(pose) @ rough
    error_mm = fine.split_half_error_mm(pose, rows)
    doubt = f"the alignment is uncertain by {error_mm:.0f} mm" * (error_mm > _MOST_ERROR_MM)
    if fine.share_beside_peak(pose, rows, _PROBE_MM) > _RIDGE:
        doubt = f"they match about as well {_PROBE_MM} mm away"
    if doubt or error_mm > _SURE_MM:
        shared = images[3].with_spacing(max(_DETAIL_MM, voxel_mm, fine_mm / 2))
        likeness = _likeness(
            resample(originals[0], _moved(originals[1], motion), shared),
            resample(*originals[2:], shared),
        )
        if likeness < min(np.inf if doubt else _LIKENESS_PER_MM * error_mm, _PLAIN_LIKENESS):
            raise UnlikeError("they do not seem to show the same anatomy")
    if doubt:
        raise InputError(doubt)
    return motion, error_mm


def _rough_motion(moving: Array, moving_grid: Grid, fixed: Array, grid: Grid, mm: float) -> Array:
    """The motion to within a few voxels of `mm`."""
    turns = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)]) * np.radians(_TURN_DEG)
    motions = np.tile(np.eye(4), (len(turns), 1, 1))
    motions[:, :3, :3] = Rotation.from_rotvec(turns).as_matrix()
    target = _upright(grid, mm)
    sources = [_upright(_moved(moving_grid, motion), mm) for motion in motions]
    longest = np.max([source.shape for source in sources], axis=0)
    shape = [fft.next_fast_len(int(size), True) for size in longest + target.shape]

    def spectrum(image: Array) -> Array:
        return fft.rfftn(np.moveaxis(_directions(image), -1, 0), shape)

    wanted, scores = spectrum(resample(fixed, grid, target)), []
    for motion, source in zip(motions, sources, strict=True):
        checkpoint("Aligning")
        offered = spectrum(resample(moving, _moved(moving_grid, motion), source))
        sums = fft.irfftn((wanted * offered.conj()).sum(axis=0), shape)
        peak = np.array(np.unravel_index(sums.argmax(), shape))
        peak = np.where(peak < target.shape, peak, peak - shape)
        motion[:3, 3] = target.to_ras(peak) - source.to_ras((0, 0, 0))
        scores.append(sums.max())
    return motions[np.argmax(scores)]


def _likeness(one: Array, other: Array) -> float:
    """The correlation of two images' fine edges: 1 for the same image, and 0 for unrelated ones."""
    shared = np.isfinite(one) & np.isfinite(other)
    edges = (_directions(np.where(shared, image, np.nan)) for image in (one, other))
    # What survives a blur is the shape that all people share.
    a, b = ((own - gaussian_filter(own, 2, axes=(0, 1, 2))).ravel() for own in edges)
    return float(a @ b / np.sqrt((a @ a) * (b @ b)))


def _directions(image: Array) -> Array:
    """A unit vector across each clear edge, a shorter one across a faint edge, 0 without data."""
    field, known = gradient_of(image)
    return field * (known / np.sqrt(1 + np.einsum("...a,...a", field, field)))[..., None]


def _reduced(image: Array, grid: Grid, mm: float) -> tuple[Array, Grid]:
    coarse = grid.with_spacing(mm)
    return resample(image, grid, coarse), coarse


def _moved(grid: Grid, motion: Array) -> Grid:
    return Grid(grid.shape, motion @ grid.voxel_to_ras)


def _upright(grid: Grid, mm: float) -> Grid:
    """A grid along the patient's axes that holds another."""
    low, high = grid.corners.min(axis=0), grid.corners.max(axis=0)
    shape = np.maximum(np.round((high - low) / mm), 2).astype(int)
    affine = np.diag([mm, mm, mm, 1])
    affine[:3, 3] = (low + high - mm * (shape - 1)) / 2
    return Grid(tuple(shape.tolist()), affine)


def _box_about(inner: Grid, grid: Grid) -> tuple[slice, ...]:
    """The part of `grid` that another reaches."""
    corners = grid.to_indices(inner.corners)
    low, high = np.maximum(corners.min(axis=0), 0), np.minimum(corners.max(axis=0) + 1, grid.shape)
    if (high - low < 3).any():
        raise InputError("they overlap too little")
    return tuple(map(slice, low.astype(int), high.astype(int)))
