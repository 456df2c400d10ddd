"""A Gaussian model of each tissue class, over the cosine transform of its spectra.

The slowest cosines are set aside as baseline and the fastest dropped as noise. In the rest, a
change of linewidth is a simple taper. A class's covariance has two terms: the variation seen in
training, and the errors of phase, shift, linewidth and peak height that any voxel may have.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from napari_mrs import Array, Samples
from napari_mrs.spectra import with_dispersion

_BASELINE_PPM = 1.5  # a cosine with wider lobes is baseline
_DETAIL_PPM = 0.025  # and one with narrower lobes is noise
_FEWEST, _MOST = 8, 400  # cosines

# Standard deviations of what may differ from voxel to voxel, for spectra of unit norm.
_SCALE = 0.1
_TILT_PER_PPM = 0.05  # of all heights, as where the excited box differs from peak to peak
_PHASE_RAD = 0.06
_PHASE_RAD_PER_PPM = 0.03
_SHIFT_PPM = 0.005
_LORENTZIAN_WIDTH_PPM = 0.008
_GAUSSIAN_WIDTH_PPM = 0.015
_BASELINE_SD, _BASELINE_HALVING_PPM = 0.1, 0.6  # it halves at cosines with lobes this wide
_HEIGHT, _PEAK_PPM = 0.1, 0.08  # each peak's height, as with relaxation, and a peak's width
_LIPID, _LIPID_PPM = 0.25, (1.2, 1.7)  # lipid from outside, where there is any
_UNSEEN_HEIGHT = 0.15  # peak heights in a class known from one patient; less with more patients


class CosineBasis(NamedTuple):
    """Orthonormal rows. They follow from the ppm axis, so no model stores them."""

    kept: Array  # (cosines, points)
    slow: Array
    lobes_per_ppm: Array  # (cosines,)

    def shapes(self, spectra: Array) -> Array:
        """The shape of each spectrum: its `kept` cosines, scaled to unit norm."""
        return unit_norm(spectra @ self.kept.T)

    def baseline(self, spectra: Array) -> Array:
        return spectra @ self.slow.T @ self.slow


def unit_norm(rows: Array) -> Array:
    return rows / np.maximum(np.sqrt(np.vecdot(rows, rows)), 1e-20)[..., None]


def cosine_basis(ppm: Array) -> CosineBasis:
    return _cosines(len(ppm), float(ppm[-1] - ppm[0]))


@lru_cache(maxsize=2)
def _cosines(points: int, span_ppm: float) -> CosineBasis:
    first = min(int(span_ppm / _BASELINE_PPM) + 1, points - 1)
    count = min(max(int(span_ppm / _DETAIL_PPM), _FEWEST), _MOST, points - first)
    lobes, along = np.arange(first + count), (np.arange(points) + 0.5) / points
    rows = unit_norm(np.cos(np.pi * lobes[:, None] * along)).astype(np.float32)
    return CosineBasis(rows[first:], rows[:first], lobes[first:] / span_ppm)


class ClassSpectra(NamedTuple):
    """The training spectra of one class."""

    spectra: Array
    weights: Array
    patient: Array

    def where(self, rows: Array) -> "ClassSpectra":
        return ClassSpectra(*(column[rows] for column in self))


def split_by_class(samples: Samples) -> list[ClassSpectra]:
    every = ClassSpectra(samples.features, samples.weights, samples.patient)
    return [every.where(samples.labels == index) for index in range(len(samples.classes))]


class Tissues(NamedTuple):
    """The mean and covariance of every class. Model files store these fields by name."""

    ppm: Array
    means: Array  # (classes, points)
    own: Array  # (classes, cosines, cosines): the covariance within each class
    shared: Array  # (classes, errors, cosines): how each error of the voxel changes each class
    roll: Array  # (cosines,): the variance of the baseline

    @property
    def cosines(self) -> CosineBasis:
        return cosine_basis(self.ppm)

    @property
    def centres(self) -> Array:
        """The means as cosines."""
        return self.means @ self.cosines.kept.T

    def amounts(self, weights: Array) -> Array:
        """Weights scaled so that their mixture has a shape of unit norm, as a voxel does."""
        norms = np.linalg.norm(weights @ self.centres, axis=-1, keepdims=True)
        return weights / np.maximum(norms, 1e-3)

    def covariance(self, amounts: Array, basis: Array | None = None) -> Array:
        """The covariance of each mixture before noise, in cosines or along columns of `basis`."""
        own, shared, roll = self.own, self.shared, np.diag(self.roll)
        if basis is not None:
            own, shared, roll = basis.T @ own @ basis, shared @ basis, basis.T @ roll @ basis
        errors = np.tensordot(amounts, shared, 1)
        return np.tensordot(amounts**2, own, 1) + errors.mT @ errors + roll


def fit_tissues(groups: Sequence[ClassSpectra], ppm: Array) -> Tissues:
    return stack_tissues([fit_tissue(group, ppm) for group in groups], ppm)


def stack_tissues(classes: Sequence[tuple[Array, ...]], ppm: Array) -> Tissues:
    """Several results of `fit_tissue` as one model."""
    means, own, shared = map(np.stack, zip(*classes, strict=True))
    roll = (
        _BASELINE_SD / (1 + (_BASELINE_HALVING_PPM * cosine_basis(ppm).lobes_per_ppm) ** 2)
    ) ** 2
    return Tissues(ppm, means, own, shared, roll)


def fit_tissue(group: ClassSpectra, ppm: Array) -> tuple[Array, Array, Array]:
    """One class's part of `means`, `own` and `shared`."""
    cosines, _, lobes_per_ppm = cosine_basis(ppm)
    shares = group.weights / group.weights.sum()
    mean = shares @ group.spectra
    heights = (mean * _peak_windows(ppm, len(cosines))) @ cosines.T
    spread = np.sqrt(shares)[:, None] * ((group.spectra - mean) @ cosines.T)
    # For n equal shares this is (n + 1) / (n - 1): a new spectrum also meets the mean's error.
    one_in = min(shares @ shares, 0.5)
    own = spread.T @ spread * (1 + one_in) / (1 - one_in)
    own += _UNSEEN_HEIGHT**2 / len(np.unique(group.patient)) * heights.T @ heights

    dispersion, from_middle = with_dispersion(mean).imag, ppm - ppm.mean()
    moved = [
        _SCALE * mean,
        _TILT_PER_PPM * mean * from_middle,
        _PHASE_RAD * dispersion,
        _PHASE_RAD_PER_PPM * dispersion * from_middle,
        _SHIFT_PPM * np.gradient(mean, ppm),
    ]
    taper = np.pi / 2 * lobes_per_ppm
    tapers = [_LORENTZIAN_WIDTH_PPM * taper, (_GAUSSIAN_WIDTH_PPM * taper) ** 2 / np.log(16)]
    return (
        mean,
        own,
        np.vstack([np.array(moved) @ cosines.T, cosines @ mean * tapers, _HEIGHT * heights]),
    )


def outside_lipid(ppm: Array) -> Array:
    """Rows of cosines whose sum, with standard normal factors, is lipid at any shift and phase."""
    centres = np.arange(*_LIPID_PPM, _PEAK_PPM)[:, None]
    bumps = np.exp(-np.minimum(((ppm - centres) / _PEAK_PPM) ** 2, 30))
    norm = np.sqrt(np.sqrt(np.pi / 2) * _PEAK_PPM / (ppm[1] - ppm[0]))
    return _LIPID / norm * bumps @ cosine_basis(ppm).kept.T


def _peak_windows(ppm: Array, most: int) -> Array:
    """(bumps, points): overlapping Gaussians a peak wide, whose squares sum to one."""
    count = min(int((ppm[-1] - ppm[0]) / _PEAK_PPM) + 2, most)
    distances = np.linspace(0, count - 1, len(ppm))[:, None] - np.arange(count)
    return unit_norm(np.exp(-np.minimum(distances**2, 30))).T
