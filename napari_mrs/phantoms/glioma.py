"""Brain spectra with known truth: a single-voxel cohort, and an MRSI grid on a simulated head."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from napari_mrs.data import Array, Case, Grid, Volume
from napari_mrs.errors import InputError

from . import metabolites
from .scanner import Imperfections, Scanner
from .shapes import (
    Points,
    centred_grid,
    ellipsoid,
    filled,
    magnitude,
    paint,
    points,
    ripples,
    texture,
)

CLASSES = ("normal", "low", "high")
HEAD_GRID = centred_grid((160, 196, 52), (1.05, 1.05, 2.5), centre=(0, 0, 14))


def single_voxels(
    tesla: float = 3.0, counts: Sequence[int] = (80, 40, 40), echo_time: float = 0.03, seed: int = 0
) -> list[Case]:
    """A training cohort with `counts` patients who are `normal`, `low` and `high` grade.

    Each has its own concentrations, shim, lineshape, baseline, residual water and noise.
    `spectra.maps` holds `planted_phase_deg` and `planted_shift_ppm`.

    Parameters
    ----------
    tesla
        The field strength.
    counts
        How many patients are normal, low grade and high grade.
    echo_time
        The echo time in s.
    seed
        Seeds every random draw.
    """
    if len(counts) != len(CLASSES) or min(counts) < 0:
        raise InputError(f"counts must be three numbers, for {', '.join(CLASSES)}; got {counts}")
    scanner = Scanner(tesla, echo_time)
    return [
        _single_voxel(np.random.default_rng([seed, k, n]), scanner, label, f"{label}{n + 1:03}")
        for k, (label, count) in enumerate(zip(CLASSES, counts, strict=True))
        for n in range(count)
    ]


def _single_voxel(rng: Generator, scanner: Scanner, label: str, name: str) -> Case:
    voxel = (1, 1, 1)
    content = metabolites.healthy(rng, grey=rng.random(voxel))
    if label != "normal":
        necrosis = rng.beta(0.6, 1.0, voxel)
        tumour = (
            metabolites.low_grade(rng) if label == "low" else metabolites.high_grade(rng, necrosis)
        )
        content = tumour + rng.uniform(0, 0.15) * (content - tumour)  # the corners of the voxel
    imperfections = Imperfections(
        width_ppm=np.clip(rng.lognormal(np.log(0.032), 0.42, voxel), 0.012, 0.08),
        shift_ppm=rng.normal(0, 0.025, voxel),
        phase_deg=rng.normal(0, 25, voxel),
        snr=np.clip(rng.lognormal(np.log(45), 0.5, voxel), 18, None),
    )
    affine = centred_grid(voxel, 20, centre=rng.uniform((-35, -45, 5), (35, 35, 30))).affine
    spectra = scanner.record(
        rng, content @ scanner.basis(rng), imperfections, affine=affine, name=name
    )
    return Case(name, spectra, label=label)


def brain(tesla: float = 3.0, grade: str = "high", echo_time: float = 0.03, seed: int = 0) -> Case:
    """A T2-weighted head, and an oblique MRSI grid through a glioma of `grade`, or through none.

    A high-grade tumour has a necrotic core and a low-grade margin that fades into the brain.
    `spectra.maps` holds `planted_normal`, `planted_low` and `planted_high`, which are shares of
    unit-norm signal, with the planted phase and shift. `truth` is the largest share.

    Parameters
    ----------
    tesla
        The field strength.
    grade
        ``"low"``, ``"high"``, or ``"normal"`` for no tumour.
    echo_time
        The echo time in s.
    seed
        Seeds every random draw.
    """
    check_grade(grade)
    scanner = Scanner(tesla, echo_time)
    rng = np.random.default_rng([seed, len(CLASSES), CLASSES.index(grade)])
    anatomy = head_anatomy(rng, grade)
    tilt, turn = rng.uniform(7, 12), rng.choice([-1, 1]) * rng.uniform(6, 12)
    placed = partial(centred_grid, centre=(0, -3, 21), tilt_deg=tilt, turn_deg=turn)
    grid = placed((16, 18, 1), (6, 6, 12))

    tumour, high = _voxel_means(anatomy.tumour, grid), _voxel_means(anatomy.high_grade, grid)
    necrosis = _voxel_means(anatomy.necrosis, grid) / np.maximum(high, 1e-6)
    contents = [
        (1 - tumour)[..., None] * metabolites.healthy(rng, _voxel_means(anatomy.grey, grid)),
        (tumour - high)[..., None] * metabolites.low_grade(rng),
        high[..., None] * metabolites.high_grade(rng, 0.1 + 0.9 * necrosis),
    ]
    local = (
        rng.lognormal(0, 0.04, contents[0].shape)
        * (1 - _voxel_means(anatomy.fluid, grid))[..., None]
    )
    fids = (contents * local) @ scanner.basis(rng)
    norms = scanner.norm(fids)
    weights = norms / norms.sum(axis=0)

    name = f"brain_{grade}"
    spectra = scanner.record(
        rng,
        fids.sum(axis=0),
        _grid_imperfections(rng, grid),
        affine=grid.affine,
        excited=placed((1, 1, 1), grid.spacing * grid.shape * (1.15, 1.15, 1)).affine,
        maps={f"planted_{label}": share for label, share in zip(CLASSES, weights, strict=True)},
        name=name,
    )
    labels = (weights.argmax(axis=0) + 1).astype(np.uint8)
    truth = Volume(labels, grid.affine, classes=CLASSES, simulated=True, name="truth")
    image = Volume(anatomy.image.astype(np.int16), HEAD_GRID.affine, simulated=True, name="t2")
    return Case(name, spectra, anatomy=image, truth={"truth": truth}, label=grade)


def check_grade(grade: str) -> None:
    if grade not in CLASSES:
        raise InputError(f"grade must be one of {', '.join(CLASSES)}; got {grade!r}")


def _voxel_means(share: Array, grid: Grid) -> Array:
    """The mean of a tissue's share over each MRSI voxel, and a little past its edges."""
    offsets = (np.indices((5, 5, 5)).reshape(3, -1).T - 2) * (0.28, 0.28, 0.2)
    voxels = np.moveaxis(np.indices(grid.shape), 0, -1)[..., None, :]
    where = np.moveaxis(HEAD_GRID.to_indices(grid.to_ras(voxels + offsets)), -1, 0)
    return ndimage.map_coordinates(share, where, order=1).mean(axis=-1, dtype=float)


def _grid_imperfections(rng: Generator, grid: Grid) -> Imperfections:
    """The field drifts smoothly, so neighbours are alike. The shim is worst at the periphery."""
    x, y, _ = at = points(grid)
    outside = (x**2 + y**2) / 70**2
    return Imperfections(
        width_ppm=(0.028 + 0.015 * outside) * np.exp(0.12 * ripples(rng, at, 70)),
        shift_ppm=rng.normal(0, 0.02) + 0.02 * ripples(rng, at, 140),
        phase_deg=rng.normal(0, 20) + 10 * ripples(rng, at, 160),
        snr=rng.uniform(35, 50) * (1 - 0.3 * outside),
    )


@dataclass(frozen=True)
class _Head:
    """The share of each voxel of `HEAD_GRID` that each tissue fills, and the image."""

    brain: Array  # with any tumour, and without fluid
    scalp: Array
    grey: Array
    fluid: Array
    tumour: Array  # of any grade
    high_grade: Array  # within the tumour
    necrosis: Array  # within the high grade
    image: Array


def head_anatomy(rng: Generator, grade: str) -> _Head:
    x, y, z = at = points(HEAD_GRID)
    centre = np.array([rng.choice([-1, 1]) * rng.uniform(25, 28), rng.uniform(-22, 14), 19])
    radii = rng.uniform(0.9, 1.1, 3) * (23, 29, 24)
    lesion = ellipsoid(at, centre, radii) + 2.0 * ripples(rng, at, 36) + 0.8 * ripples(rng, at, 14)
    if grade == "normal":
        lesion = np.full_like(lesion, -100)
    tumour = filled(lesion, 9)
    high_grade = filled(lesion - 10, 4) * (grade == "high")
    necrosis = filled(lesion - 17 + 1.4 * ripples(rng, at, 11), 2) * (grade == "high")

    # The tumour pushes its surroundings away.
    push = 0.22 * filled(lesion + 6, 36)
    pushed = [p - push * (p - c) for p, c in zip(at, centre.tolist(), strict=True)]
    # The skull is an egg, narrower at the forehead and flatter below.
    depth = ellipsoid(
        (x * (1 + y / 1100) * (1 - y**2 / 70_000), y, np.maximum(z, 0.75 * z)),
        (0, 0, 0),
        (68, 86, 68),
    )
    pial = _below_pia(rng, at, depth)
    grey = np.maximum(filled(2.9 - pial, 2.2), 0.7 * _deep_nuclei(pushed))
    fluid = np.maximum(filled(-pial, 1.6) * (1 - tumour), _ventricles(pushed))

    image = 300 + 9 * ripples(rng, at, 31) + 9 * texture(rng, HEAD_GRID, 2)
    paint(image, grey, 500)
    paint(image, tumour * (0.9 - 0.45 * grey), 720)  # oedema spares the cortex
    paint(image, high_grade, 520 + 55 * texture(rng, HEAD_GRID, 3))
    paint(image, necrosis, 900)
    paint(image, fluid, 1000)
    thickness, mottle = 1 + 0.06 * ripples(rng, at, 60), 1 + 0.1 * texture(rng, HEAD_GRID, 3)
    # Outwards: the inner table of the skull, marrow, the outer table, fat, skin and air.
    for below, signal in ((0, 40), (-1.8, 260), (-4, 40), (-5.8, 680), (-8.6, 260), (-10.2, 0)):
        paint(image, filled(below * thickness - depth, 1.3), signal * mottle)
    image *= 1 + (x**2 + y**2) / 70_000  # the coil is more sensitive near its elements
    brain, scalp = filled(depth, 1.3) * (1 - fluid), filled(3 - np.abs(depth + 7.5), 1.3)
    return _Head(brain, scalp, grey, fluid, tumour, high_grade, necrosis, magnitude(rng, image, 13))


def _below_pia(rng: Generator, at: Points, depth: Array) -> Array:
    """Distance below the brain's folded surface, given the depth below the skull."""
    x, y, z = at
    # Sulci are the zero sheets of a random field that changes slowly with depth.
    outward = 68 / np.maximum(68 - 0.8 * depth, 20)
    folds = ripples(rng, (x * outward, y * outward, z * outward), 25, count=16)
    folds += 0.3 * ripples(rng, at, 15)
    slope = np.sqrt(sum(change**2 for change in np.gradient(folds, *HEAD_GRID.spacing.tolist())))
    beside_sulcus = np.abs(folds) / (slope + 0.03)

    # The hemispheres meet only at the corpus callosum and beneath it.
    bridge = ellipsoid((0 * x, y, z), (0, -2, 2), (30, 40, 29))
    midline = np.abs(x + 0.5 * np.sin(y / 11 + z / 17))
    fissure = np.hypot(midline, np.maximum(bridge + 3, 0)) - 0.6
    past_floor = np.minimum(depth - 18, 1.3 * fissure - 7) - 4 * ripples(rng, at, 40)
    sulci = np.hypot(beside_sulcus, np.maximum(past_floor, 0)) - 0.1 + depth / 50
    # A soft minimum rounds the crowns of the gyri.
    surfaces = (depth - 1.0, fissure, sulci)
    return -1.2 * np.log(sum(np.exp(np.clip(each, -20, 40) / -1.2) for each in surfaces))


def _ventricles(at: Points) -> Array:
    x, y, z = at
    # Each lateral ventricle is an arch whose ends curve down and outwards.
    along = (y - 4) ** 2
    arch = (np.abs(x) - along / 130, y, z + along / 150)
    lateral = ellipsoid(arch, (5.5, -6, 19), (4.5, 37, 7))
    horn = ellipsoid((np.abs(x) - y / 2.2, y, z), (-1.5, 25, 13), (4.5, 9, 9))
    atrium = ellipsoid((np.abs(x) + y / 2.5, y, z), (5.5, -36, 7), (5.5, 11, 13))
    third = ellipsoid(at, (0, -4, -2), (1.5, 13, 9))
    return filled(np.maximum.reduce([lateral, horn, atrium, third]), 1.5)


def _deep_nuclei(at: Points) -> Array:
    x, y, z = at
    mirrored = (np.abs(x), y, z)
    thalamus = ellipsoid(mirrored, (11, -13, 0), (9, 15, 10))
    caudate = ellipsoid(mirrored, (15, 17, 9), (5, 11, 11))
    putamen = ellipsoid((np.abs(x) + y / 4, y, z), (27, 5, 0), (5.5, 18, 11))
    return filled(np.maximum(np.maximum(thalamus, caudate), putamen), 2)
