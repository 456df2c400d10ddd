"""Rigid registration by normalised gradient fields (Haber and Modersitzki 2006).

It aligns the direction of edges, whichever side is brighter. Mutual information assumes that one
MR intensity goes with one uptake, and so misplaces a tumour that looks like muscle on MR.

A pose takes fixed points to moving ones, along the fixed image's axes. It is a shift in mm, and a
rotation vector times the image's radius, so that a step in either moves points about as far.
"""

from itertools import product

import numpy as np
from numba import njit
from scipy import ndimage
from scipy.optimize import minimize

from napari_mrs.data import Array, Grid
from napari_mrs.errors import InputError
from napari_mrs.progress import checkpoint

from .resampling import resample

_COARSE_ACROSS, _FINE_ACROSS = 32, 80  # voxels, at most
_FEW_POINTS, _MANY_POINTS = 3000, 24_000
_STARTS_APART = 3  # coarse voxels
_CANDIDATES = 3
_SMOOTHING = 0.6  # voxels
_FAINT = 0.3  # of the mean gradient; an edge under this counts for less
_MOST_ERROR_MM = 2  # Twice this standard error is a PET voxel.
_SECOND_PEAK = 0.9  # of the best agreement, at another peak
_SHARP, _RIDGE = 0.85, 0.98  # of it, beside the best peak
_BLOCKS_ACROSS, _HALVINGS = 4, 5

Vector = tuple[float, float, float]


def rigid_motion(
    moving: Array, moving_grid: Grid, fixed: Array, fixed_grid: Grid
) -> tuple[Array, float]:
    """The matrix that takes the moving image onto the fixed one, and its standard error in mm.

    NaN is left out, and one fixed slice keeps the motion in its plane. A match that the images
    do not determine is refused.
    """
    axes, across_mm = extent_of(fixed_grid)
    voxel_mm = max(grid.spacing[:axes].prod() ** (1 / axes) for grid in (moving_grid, fixed_grid))
    fine_mm = max(across_mm / _FINE_ACROSS, 0.6 * voxel_mm)
    coarse_mm = max(across_mm / _COARSE_ACROSS, fine_mm)
    step_mm, limit_mm = _STARTS_APART * coarse_mm, min(_MOST_ERROR_MM, 2 * fine_mm)
    coarse, fine = (
        Level(moving, moving_grid, fixed, fixed_grid, mm, 2 * step_mm, count)
        for mm, count in ((coarse_mm, _FEW_POINTS), (fine_mm, _MANY_POINTS))
    )
    starts = [np.pad(s, (0, 6 - axes)) for s in product((0, -step_mm, step_mm), repeat=axes)]
    candidates = [pose for _, pose in coarse.peaks(starts, coarse_mm)[:_CANDIDATES]]
    far_mm = 5 * limit_mm
    (best, pose), *other_peaks = fine.peaks([starts[0], *candidates], far_mm)
    # Only points that both images cover, or the match would be drawn to where they overlap most.
    rows = fine.covered(pose)
    pose = fine.maximise(pose, rows)[1]
    if not rows.any():
        raise InputError("the images overlap too little to be registered")
    kept = fine.share_beside_peak(pose, rows, far_mm)
    if kept > _RIDGE or any(score > _SECOND_PEAK * best for score, _ in other_peaks):
        raise _undetermined(f"they match about as well {far_mm:.2g} mm or more away")
    # On a broad peak the split-half error understates the true one, so the limit is stricter.
    limit_mm *= 1.5 if kept < _SHARP else 1
    if (error_mm := fine.split_half_error_mm(pose, rows)) > limit_mm:
        raise _undetermined(
            f"the alignment is uncertain by {error_mm:.1f} mm, and the limit is {limit_mm:.2g}"
        )
    return fine.motion(pose), error_mm


def _undetermined(reason: str) -> InputError:
    return InputError(f"the images have too few features in common to be registered: {reason}")


def extent_of(grid: Grid) -> tuple[int, float]:
    """How many axes an image has, and its mean length along them in mm."""
    axes = 2 if grid.shape[2] == 1 else 3
    return axes, float((grid.spacing * grid.shape)[:axes].prod() ** (1 / axes))


def frame_of(grid: Grid) -> Array:
    """The affine to RAS from mm about the grid's centre, along its axes."""
    frame = np.eye(4)
    frame[:3, :3] = np.linalg.qr(grid.voxel_to_ras[:3, :3])[0]
    frame[:3, 3] = grid.corners.mean(axis=0)
    return frame


def windowed(image: Array) -> tuple[Array, Array]:
    """The image from 0 to 1 without its outliers, and where it has data."""
    known = np.isfinite(image)
    low, high = np.percentile(image[known], [0.1, 99.9]) if known.any() else (0, 0)
    if high - low <= 1e-5 * abs(high):
        raise InputError("an image is blank where it is to be registered")
    values = np.where(known, (np.clip(image, low, high) - low) / (high - low), 0)
    return values.astype(np.float32), known


class Level:
    """Points on the fixed image's edges, and the moving image's gradient, in voxels of `mm`."""

    def __init__(
        self,
        moving: Array,
        moving_grid: Grid,
        fixed: Array,
        grid: Grid,
        mm: float,
        margin_mm: float,
        count: int,
    ) -> None:
        self.axes, across_mm = extent_of(grid)
        self.mm, self.radius_mm, self.rng = mm, across_mm / 2, np.random.default_rng(0)
        self.free = np.array([1, 1, 1, 1, 1, 1] if self.axes == 3 else [1, 1, 0, 0, 0, 1])
        self.to_ras = frame_of(grid)
        extent = np.ptp(grid.corners @ self.to_ras[:3, :3], axis=0)
        self.field, self.known = gradient_of(
            self._isotropic(moving, moving_grid, extent + 2 * margin_mm)
        )
        self.points, self.normals = self._edges(
            *gradient_of(self._isotropic(fixed, grid, extent)), count
        )

    def _isotropic(self, image: Array, grid: Grid, extent_mm: Array) -> Array:
        shape = np.maximum(np.round(extent_mm / self.mm), 2).astype(int)
        if self.axes == 2:  # A slice is drawn out along its normal.
            shape[2], grid = 2, Grid(grid.shape, grid.voxel_to_ras @ np.diag([1, 1, 1000, 1]))
        to_frame = np.diag([self.mm, self.mm, self.mm, 1])
        to_frame[:3, 3] = -self.mm * (shape - 1) / 2
        return resample(image, grid, Grid(tuple(shape.tolist()), self.to_ras @ to_frame))

    def _edges(self, field: Array, known: Array, count: int) -> tuple[Array, Array]:
        """Points and their normals. They are jittered, or voxel centres would attract a match."""
        squares = np.einsum("...a,...a", field, field)[known]
        shares = np.cumsum(squares / (1 + squares), dtype=float)
        chosen = np.searchsorted(shares, (np.arange(count) + 0.5) / count * shares[-1])
        voxels = np.unravel_index(np.flatnonzero(known)[chosen], known.shape)
        points = np.transpose(voxels) + self.rng.uniform(-0.5, 0.5, (count, 3))
        points = np.clip(points, 0, np.subtract(known.shape, 1.001))
        normals = np.column_stack(
            [ndimage.map_coordinates(field[..., a], points.T, float, 1) for a in range(3)]
        )
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-9
        return points - np.subtract(known.shape, 1) / 2, normals

    def _rotation_and_centre(self, pose: Array) -> tuple[Array, Array]:
        turn = _rotation(pose[3:] / self.radius_mm)
        return turn, np.subtract(self.known.shape, 1) / 2 + pose[:3] / self.mm

    def _loss(self, voxels: Array, points: Array, normals: Array) -> tuple[float, Array]:
        """The negative of the mean agreement, and its slope, at a pose counted in voxels."""
        sums = _agreement(
            self.field, points, normals, *self._rotation_and_centre(voxels * self.mm), 1 / self.axes
        )
        sums /= -max(len(points), 1)
        return sums[0], sums[1:] * self.free * np.repeat([1, self.mm / self.radius_mm], 3)

    def _apart_mm(self, one: Array, other: Array) -> float:
        """The root mean square distance between where two poses take the points."""
        turn, shift = map(
            np.subtract, self._rotation_and_centre(one), self._rotation_and_centre(other)
        )
        gaps = self.points[::20] @ turn.T + shift
        return self.mm * float(np.sqrt((gaps**2).sum(axis=1).mean()))

    def maximise(self, start: Array, rows: Array | slice = slice(None)) -> tuple[float, Array]:
        """The nearest peak of agreement over those points, and its pose."""
        checkpoint("Registering")
        edges, options = (self.points[rows], self.normals[rows]), {"maxfun": 60, "ftol": 1e-6}
        peak = minimize(self._loss, start / self.mm, edges, "L-BFGS-B", jac=True, options=options)
        return -peak.fun, peak.x * self.mm

    def peaks(self, starts: list[Array], apart_mm: float) -> list[tuple[float, Array]]:
        """The distinct peaks that the starts lead to, highest first."""
        peaks: list[tuple[float, Array]] = []
        for score, pose in sorted(map(self.maximise, starts), key=lambda peak: -peak[0]):
            if all(self._apart_mm(pose, other) > apart_mm for _, other in peaks):
                peaks.append((score, pose))
        return peaks

    def covered(self, pose: Array) -> Array:
        """Whether the moving image has data at each point."""
        turn, centre = self._rotation_and_centre(pose)
        return ndimage.map_coordinates(self.known, (self.points @ turn.T + centre).T, order=0)

    def share_beside_peak(self, pose: Array, rows: Array, probe_mm: float) -> float:
        """The share of the agreement that is left in the weakest direction, as along a limb."""

        def loss(pose: Array, rows: Array) -> tuple[float, Array]:
            return self._loss(pose / self.mm, self.points[rows], self.normals[rows])

        steps = np.eye(6)[self.free > 0]
        bend = [
            loss(pose + s, rows)[1] - loss(pose - s, rows)[1] for s in steps * self.mm
        ] @ steps.T
        probe = probe_mm * np.linalg.eigh(bend + bend.T)[1][:, 0] @ steps
        rows = rows & self.covered(pose + probe) & self.covered(pose - probe)
        beside = (loss(pose + probe, rows)[0] + loss(pose - probe, rows)[0]) / 2
        peak = loss(pose, rows)[0]
        return float(beside / peak) if peak < 0 else 1

    def split_half_error_mm(self, pose: Array, rows: Array) -> float:
        """How far the match moves if it starts a voxel off and sees half of the image's blocks."""
        places = self.points[:, : self.axes] - self.points[rows, : self.axes].min(axis=0)
        blocks = (places / (places[rows].max(axis=0) + 1e-6) * _BLOCKS_ACROSS).astype(int)
        blocks = np.clip(blocks, 0, _BLOCKS_ACROSS - 1) @ _BLOCKS_ACROSS ** np.arange(self.axes)
        errors = []
        for _ in range(_HALVINGS):
            half = self.rng.permutation(_BLOCKS_ACROSS**self.axes)[blocks] % 2 == 0
            for part in (half, ~half):
                start = pose + self.mm * self.free * self.rng.choice([-1, 1], 6)
                errors.append(self._apart_mm(self.maximise(start, rows & part)[1], pose))
        return float(np.sqrt(np.mean(np.square(errors))))

    def motion(self, pose: Array) -> Array:
        """The matrix in RAS mm that brings the moving image onto the fixed one."""
        to_moving = np.eye(4)
        to_moving[:3, :3], to_moving[:3, 3] = self._rotation_and_centre(pose)[0], pose[:3]
        return self.to_ras @ np.linalg.inv(self.to_ras @ to_moving)


def gradient_of(image: Array) -> tuple[Array, Array]:
    """The gradient over that of a faint edge, with its axes last, and where the image has data."""
    values, known = windowed(image)
    # Smoothing carries values a little past the data's border, which is then no edge.
    total, weight = (ndimage.gaussian_filter(a, _SMOOTHING, output="f4") for a in (values, known))
    smooth = total / np.where(weight > 0, weight, np.nan)
    field = np.stack(np.gradient(smooth), axis=-1)
    field[np.isnan(field)] = 0
    field /= _FAINT * np.sqrt(np.einsum("...a,...a", field, field))[known].mean() + 1e-12
    return np.ascontiguousarray(field), known


@njit(cache=True, nogil=True)
def _rotation(vector: Array) -> Array:
    """The matrix of a rotation vector, by Rodrigues' formula. scipy's takes as long as a step."""
    angle = np.sqrt((vector**2).sum())
    x, y, z = axis = vector / max(angle, 1e-300)
    across = np.array(((0.0, -z, y), (z, 0.0, -x), (-y, x, 0.0)))
    return (
        np.cos(angle) * np.eye(3)
        + np.sin(angle) * across
        + (1 - np.cos(angle)) * np.outer(axis, axis)
    )


@njit(cache=True, nogil=True, fastmath=True)
def _agreement(
    field: Array, points: Array, normals: Array, turn: Array, centre: Array, chance: float
) -> Array:
    """The sum over `points` of the squared cosine between two gradients, less its `chance` value.

    One is the point's normal, and the other is read from `field` at ``turn @ point + centre``.
    Gives seven numbers: the sum, its gradient by the shift, and its gradient by the rotation.
    """
    sums = np.zeros(7)
    nx, ny, nz, _ = field.shape
    for n in range(len(points)):
        at, normal = _turned(turn, points, n), _turned(turn, normals, n)
        x, y, z = at[0] + centre[0], at[1] + centre[1], at[2] + centre[2]
        if not (0 <= x < nx - 1 and 0 <= y < ny - 1 and 0 <= z < nz - 1):
            continue
        gx, gy, gz = _read(field, x, y, z, 0), _read(field, x, y, z, 1), _read(field, x, y, z, 2)
        g = gx[3], gy[3], gz[3]
        along, size, by_chance = _dot(normal, g), _dot(g, g), chance * _dot(normal, normal)
        damping = 1 / (1 + size)
        score = (along**2 - by_chance * size) * damping
        p, q = 2 * along * damping, 2 * (by_chance + score) * damping
        by_g = p * normal[0] - q * g[0], p * normal[1] - q * g[1], p * normal[2] - q * g[2]
        pull = (
            _dot(by_g, (gx[0], gy[0], gz[0])),
            _dot(by_g, (gx[1], gy[1], gz[1])),
            _dot(by_g, (gx[2], gy[2], gz[2])),
        )
        lever, twist = _cross(at, pull), _cross(normal, g)
        sums[0] += score
        for a in range(3):
            sums[1 + a] += pull[a]
            sums[4 + a] += lever[a] + p * twist[a]
    return sums


# These work on tuples, which stay in the processor's registers.


@njit(inline="always")
def _read(field: Array, x: float, y: float, z: float, part: int) -> tuple[float, ...]:
    """The slopes along x, y and z of one part of the field between its voxels, and its value."""
    i, j, k, one = np.uintp(x), np.uintp(y), np.uintp(z), np.uintp(1)
    u, v, w = x - int(x), y - int(y), z - int(z)
    a, b = field[i, j, k, part], field[i, j + one, k, part]
    c, d = field[i + one, j, k, part], field[i + one, j + one, k, part]
    da, db = field[i, j, k + one, part] - a, field[i, j + one, k + one, part] - b
    dc, dd = field[i + one, j, k + one, part] - c, field[i + one, j + one, k + one, part] - d
    a, b, c, d = a + w * da, b + w * db, c + w * dc, d + w * dd
    near, far = a + v * (b - a), c + v * (d - c)
    by_z = (1 - u) * (da + v * (db - da)) + u * (dc + v * (dd - dc))
    return far - near, (1 - u) * (b - a) + u * (d - c), by_z, near + u * (far - near)


@njit(inline="always")
def _turned(turn: Array, vectors: Array, n: int) -> Vector:
    x, y, z = vectors[n, 0], vectors[n, 1], vectors[n, 2]
    return (
        turn[0, 0] * x + turn[0, 1] * y + turn[0, 2] * z,
        turn[1, 0] * x + turn[1, 1] * y + turn[1, 2] * z,
        turn[2, 0] * x + turn[2, 1] * y + turn[2, 2] * z,
    )


@njit(inline="always")
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@njit(inline="always")
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
