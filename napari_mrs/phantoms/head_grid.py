"""An MRSI grid over the whole head, with the faults that come from how space is encoded."""

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from napari_mrs.data import WATER_PPM, Array, Case, Grid, Volume

from . import metabolites
from .glioma import CLASSES, HEAD_GRID, check_grade, head_anatomy
from .scanner import Imperfections, Scanner
from .shapes import centred_grid, filled, points, ripples

_VOXELS, _VOXEL_MM, _SLICE_MM, _HEIGHT_MM = (20, 22), 10, 12, 21
_FINER = 4  # points of tissue across a voxel
_KNOTS_PPM = np.array([0.9, 1.3, 2.0, 2.6, 3.2, 4.0])  # where the box is worked out
_CARRIER_PPM = 2.3
_DISPLACEMENT = 0.033  # of the box, for each ppm and tesla


def whole_head(
    tesla: float = 3.0,
    grade: str = "normal",
    echo_time: float = 0.03,
    seed: int = 0,
    box_mm: tuple[float, float] | None = (90, 110),
    fat: float = 10,
) -> Case:
    """A grid that takes in scalp and air, and does not state its excited box.

    Few phase encodings let signal leak between voxels. `truth` marks the voxels that are mostly
    brain.

    Parameters
    ----------
    tesla, grade, echo_time, seed
        As for `brain`.
    box_mm
        The excited box, which is displaced for each resonance, or None to excite the whole slice.
    fat
        The height of the scalp's fat where it is fully excited, over that of NAA.
    """
    check_grade(grade)
    scanner = Scanner(tesla, echo_time)
    rng = np.random.default_rng([seed, len(CLASSES) + 1, CLASSES.index(grade)])
    head, centre = head_anatomy(rng, grade), (*rng.uniform(-5, 5, 2), _HEIGHT_MM)
    grid = centred_grid((*_VOXELS, 1), (_VOXEL_MM, _VOXEL_MM, _SLICE_MM), centre)
    fine = centred_grid(
        (*(_FINER * n for n in _VOXELS), 1), grid.spacing / (_FINER, _FINER, 1), centre
    )
    brain, scalp, grey, tumour, high, necrosis = (
        _in_slice(share, fine)
        for share in (
            head.brain,
            head.scalp,
            head.grey,
            head.tumour,
            head.high_grade,
            head.necrosis,
        )
    )
    white_and_grey = metabolites.healthy(rng, np.array([0.0, 1.0]))
    cellular_and_necrotic = metabolites.high_grade(rng, np.array([0.1, 1.0]))
    contents = np.vstack([white_and_grey, metabolites.low_grade(rng), cellular_and_necrotic])
    basis = scanner.basis(rng)
    fids, healthy = contents @ basis, brain * (1 - tumour)
    shares = [
        healthy * (1 - grey),
        healthy * grey,
        brain * (tumour - high),
        high - necrosis,
        necrosis,
    ]

    # The field in the scalp varies, so its fat is taken at a few shifts, each with its own phase.
    typical = np.exp(-np.pi * 0.05 * scanner.mhz * scanner.times)
    naa, lipid = (np.abs(np.fft.fft(fid * typical)).max() for fid in (fids[0], basis[-1]))
    field = ripples(rng, points(fine), 120)[..., 0]
    for level in (-1, 0, 1):
        turns = rng.normal(0, 0.1) * level * scanner.mhz * scanner.times + rng.normal(0, 0.15)
        fids = np.vstack([fids, fat * naa / lipid * basis[-1] * np.exp(2j * np.pi * turns)])
        shares.append(scalp * (1 - np.abs(field.clip(-1, 1) - level)).clip(0))

    ppm = np.fft.fftfreq(fids.shape[-1], scanner.times[1]) / scanner.mhz + WATER_PPM
    windows = np.array([np.interp(ppm, _KNOTS_PPM, row) for row in np.eye(len(_KNOTS_PPM))])
    pieces = np.fft.ifft(windows[:, None] * np.fft.fft(fids))
    seen = _encoded(rng, _boxes(rng, fine, box_mm, tesla)[:, None] * np.array(shares))
    x, y, _ = at = points(grid)
    imperfections = Imperfections(
        width_ppm=(0.028 + 0.015 * ((x**2 + y**2) / 70**2).clip(max=2)) * np.ones(grid.shape),
        shift_ppm=rng.normal(0, 0.02) + 0.02 * ripples(rng, at, 140),
        phase_deg=rng.normal(0, 20) + 10 * ripples(rng, at, 160),
        snr=np.full(grid.shape, rng.uniform(30, 70)),
    )
    name = f"head_{grade}"
    fid = np.einsum("ktxy,ktp->xyp", seen, pieces, optimize=True)[:, :, None]
    spectra = scanner.record(rng, fid, imperfections, affine=grid.affine, name=name)
    tissues = np.array([1 - brain, healthy, brain * (tumour - high), high])
    labels = _voxel_means(tissues).argmax(0).astype(np.uint8)[..., None]
    truth = Volume(labels, grid.affine, classes=CLASSES, simulated=True, name="truth")
    image = Volume(head.image.astype(np.int16), HEAD_GRID.affine, simulated=True, name="t2")
    return Case(name, spectra, anatomy=image, truth={"truth": truth}, label=grade)


def _in_slice(share: Array, fine: Grid) -> Array:
    """The mean of a tissue's share through the slice."""
    voxels = np.moveaxis(np.indices(fine.shape), 0, -1) + np.outer([-1, 0, 1], [0, 0, 1 / 3])
    where = np.moveaxis(HEAD_GRID.to_indices(fine.to_ras(voxels)), -1, 0)
    return ndimage.map_coordinates(share, where, order=1).mean(-1, dtype=float)


def _boxes(rng: Generator, fine: Grid, box_mm: tuple[float, float] | None, tesla: float) -> Array:
    """How fully each place (knots, x, y) is excited."""
    if box_mm is None:
        return np.ones((len(_KNOTS_PPM), *fine.shape[:2]))
    moved = (_KNOTS_PPM - _CARRIER_PPM)[:, None, None] * _DISPLACEMENT * min(tesla, 4)
    along = (
        filled(size / 2 - np.abs(mm[..., 0] - rng.choice([-1, 1]) * moved * size), size / 10)
        for mm, size in zip(points(fine), box_mm, strict=False)
    )
    return next(along) * next(along)


def _encoded(rng: Generator, images: Array) -> Array:
    """Fine images (..., x, y) as the voxels see them, through a k-space that is weighted or not."""
    taper = rng.choice([0, 0.23, 0.46])  # up to Hamming's
    for count in _VOXELS:
        k = np.arange(count) - (count - 1) / 2
        offsets = np.subtract.outer(
            (np.arange(_FINER * count) + 0.5) / _FINER, np.arange(count) + 0.5
        )
        weights = 1 - taper + taper * np.cos(2 * np.pi * k / count)
        spread = np.cos(2 * np.pi * offsets[..., None] * k / count) @ weights / (_FINER * count)
        images = images.swapaxes(-1, -2) @ spread
    return images


def _voxel_means(images: Array) -> Array:
    return images.reshape(-1, _VOXELS[0], _FINER, _VOXELS[1], _FINER).mean((2, 4))
