"""Balls planted in noisy images, and what is needed to outline and score them."""

import numpy as np
from scipy.spatial.transform import Rotation

import napari_mrs as mrs


def centred_grid(spacing=(2, 2, 2), size_mm=(120, 120, 120), turn_deg=(0, 0, 0)):
    shape = tuple(np.round(np.divide(size_mm, spacing)).astype(int).tolist())
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("xyz", turn_deg, degrees=True).as_matrix() * spacing
    affine[:3, 3] = -affine[:3, :3] @ np.floor_divide(shape, 2)
    return mrs.Grid(shape, affine)


def positions(grid):
    return grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1))


def ball(grid, radius=15, centre=(0, 0, 0)):
    """An ellipsoid, if it is given three radii."""
    return np.linalg.norm((positions(grid) - centre) / radius, axis=-1) <= 1


def image_of(lesion, grid, contrast=4.0, seed=0):
    noise = np.random.default_rng(seed).normal(0, 0.5, grid.shape)
    return mrs.Volume((10 + contrast * lesion + noise).astype(np.float32), grid.affine)


def case_of(lesion, grid, **parts):
    return mrs.Case(channels={"scan": image_of(lesion, grid)}, **parts)


def rectangle(radius=15, centre=(0, 0, 0), normal=2):
    half = np.where(np.arange(3) == normal, 0, radius)
    return np.array([centre - half, centre + half], dtype=float)


def holds(drawn, point):
    return bool(drawn.array[*np.floor(drawn.grid.to_indices(point) + 0.5).astype(int)])


def dice(drawn, truth):
    found = drawn.array > 0
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())
