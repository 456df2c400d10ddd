"""FDG PET alone: a whole body with its avid organs, and a hot sphere in uniform tissue."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from napari_mrs.data import Array, Case, Grid, Volume
from napari_mrs.errors import InputError

from .shapes import Points, centred_grid, ellipsoid, filled, paint, points, texture

_RESOLUTION_MM = 6.5
_NOISE = 0.15  # at an SUV of 1

# Centre and radii in RAS mm, and SUV. Each lies over those before it. Those off the midline that
# are named in the plural are mirrored.
_ANATOMY = {
    "thighs": ((85, 0, -560), (78, 82, 420), 0.6),
    "arms": ((205, 0, 60), (40, 44, 330), 0.6),
    "pelvis": ((0, 0, -230), (170, 108, 190), 0.7),
    "trunk": ((0, 0, 60), (165, 112, 350), 0.8),
    "neck": ((0, -5, 400), (55, 55, 110), 0.9),
    "head": ((0, 5, 530), (78, 98, 108), 0.9),
    "lungs": ((72, -5, 215), (55, 72, 105), 0.4),
    "brain": ((0, 0, 560), (66, 84, 58), 8.0),
    "heart": ((-28, 28, 165), (48, 42, 46), 6.0),
    "ventricle": ((-28, 28, 172), (33, 27, 36), 1.8),
    "liver": ((52, 8, 55), (92, 72, 56), 2.4),
    "spleen": ((-98, -35, 55), (28, 40, 46), 1.9),
    "kidneys": ((68, -48, -50), (27, 24, 54), 4.5),
    "bladder": ((0, 35, -290), (40, 35, 32), 20.0),
}
_LESION_SITES = ((80, 0, -480), (75, -10, 240), (-75, 30, -170), (-205, 0, 120))
_LARGEST_MM = 60


def whole_body(
    seed: int = 0,
    lesions: Sequence[tuple[float, float]] = (),
    shape: tuple[int, int, int] = (128, 80, 330),
    voxel_mm: tuple[float, float, float] = (4, 4, 4),
) -> Case:
    """A patient from head to thigh, with lesions given as (diameter in mm, SUV), and no mask.

    Brain, heart, liver, kidneys and bladder take up as much as a tumour. The lesions lie in a
    thigh, a lung, the abdomen and an arm, in that order, and `truth` outlines them.

    Parameters
    ----------
    seed
        Seeds every random draw.
    lesions
        The diameter in mm and the SUV of each.
    shape, voxel_mm
        The number and size of the voxels along each axis.
    """
    if len(lesions) > len(_LESION_SITES) or not all(0 < mm <= _LARGEST_MM for mm, _ in lesions):
        raise InputError(
            f"lesions must be up to {len(_LESION_SITES)} pairs of a diameter of at most "
            f"{_LARGEST_MM} mm and an SUV; got {tuple(lesions)}"
        )
    rng, grid = np.random.default_rng(seed), centred_grid(shape, voxel_mm)
    at = points(grid)
    image, truth = np.zeros(shape, dtype=np.float32), np.zeros(shape, dtype=bool)
    for depth, suv in _organs(rng, at):
        paint(image, filled(depth, max(voxel_mm)), suv)
    image *= np.exp(0.12 * texture(rng, grid, 30))
    for (diameter_mm, suv), site in zip(lesions, _LESION_SITES, strict=False):
        depth = ellipsoid(at, site, [diameter_mm / 2] * 3)
        paint(image, filled(depth, max(voxel_mm)), suv)
        truth |= depth > 0
    return _scanned(rng, image, truth, grid, "whole_body")


def _organs(rng: Generator, at: Points) -> Iterator[tuple[Array, float]]:
    x, y, z = at
    for name, (centre, radii, suv) in _ANATOMY.items():
        mirrored = name.endswith("s") and centre[0]
        depth = ellipsoid((np.abs(x) if mirrored else x, y, z), centre, radii)
        yield depth, suv * rng.lognormal(0, 0.15)


def pet_sphere(diameter_mm: float = 30, suv: float = 8, seed: int = 0, voxel_mm: float = 3) -> Case:
    """One sphere, off the centre of a 150 mm cube of tissue at an SUV of 1. `truth` outlines it.

    Parameters
    ----------
    diameter_mm, suv
        The sphere's true size and uptake, before the scanner's blur.
    seed
        Seeds every random draw.
    voxel_mm
        The size of the cubic voxels.
    """
    if not 0 < diameter_mm <= _LARGEST_MM:
        raise InputError(
            f"diameter_mm must be above 0 and at most {_LARGEST_MM}; got {diameter_mm}"
        )
    rng = np.random.default_rng(seed)
    grid = centred_grid((round(150 / voxel_mm),) * 3, voxel_mm)
    depth = ellipsoid(points(grid), rng.uniform(-20, 20, 3), [diameter_mm / 2] * 3)
    return _scanned(rng, 1 + (suv - 1) * filled(depth, voxel_mm), depth > 0, grid, "sphere")


def _scanned(rng: Generator, image: Array, truth: Array, grid: Grid, name: str) -> Case:
    image = ndimage.gaussian_filter(image, _RESOLUTION_MM / 2.355 / grid.spacing)
    image += _NOISE * np.sqrt(image) * texture(rng, grid, _RESOLUTION_MM)
    header = {"modality": "PT", "tracer": "FDG"}
    pet = Volume(
        np.maximum(image, 0), grid.affine, unit="SUV", header=header, simulated=True, name="pet"
    )
    outline = Volume(truth.astype(np.uint8), grid.affine, simulated=True, name="truth")
    label = "tumour" if truth.any() else "normal"
    return Case(name, channels={"pet": pet}, truth={"truth": outline}, label=label)
