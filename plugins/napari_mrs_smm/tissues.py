"""Each class as a Gaussian, and the ways in which any spectrum may stray from it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_mrs import Array, Samples
from napari_mrs.spectra import with_dispersion

from .cosines import Cosines, cosines_on, unit

# Standard deviations of what may differ from voxel to voxel, for spectra of unit norm.
_SCALE = 0.1
_TILT_A_PPM = 0.05  # of all heights, as where the excited box differs from peak to peak
_PHASE_RAD = 0.06
_PHASE_RAD_A_PPM = 0.03
_SHIFT_PPM = 0.005
_LORENTZIAN_WIDTH_PPM = 0.008
_GAUSSIAN_WIDTH_PPM = 0.015
_ROLL, _ROLL_PPM = 0.1, 0.6  # the baseline's cosines, and the width of lobe at which that halves
_HEIGHT, _PEAK_PPM = 0.1, 0.08  # each peak's height, as with relaxation, and how far that reaches
_LIPID, _LIPID_PPM = 0.25, (1.2, 1.7)  # lipid from outside, where there is any
_UNSEEN_HEIGHT = 0.15  # the same within a class known from one patient; it falls as they grow


class Group(NamedTuple):
    """The training spectra of one class."""

    spectra: Array
    weights: Array
    patient: Array

    def where(self, rows: Array) -> "Group":
        return Group(*(column[rows] for column in self))


def class_groups(samples: Samples) -> list[Group]:
    every = Group(samples.features, samples.weights, samples.patient)
    return [every.where(samples.labels == index) for index in range(len(samples.classes))]


class Tissues(NamedTuple):
    """What is known of the classes."""

    ppm: Array
    means: Array  # (classes, points)
    own: Array  # (classes, cosines, cosines): the covariance within each class
    shared: Array  # (classes, faults, cosines): how each fault of the voxel changes each class
    roll: Array  # (cosines,): the variance of the baseline

    @property
    def cosines(self) -> Cosines:
        return cosines_on(self.ppm)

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
        faults = np.tensordot(amounts, shared, 1)
        return np.tensordot(amounts**2, own, 1) + faults.mT @ faults + roll


def learn_tissues(groups: Sequence[Group], ppm: Array) -> Tissues:
    return joined([learn_tissue(group, ppm) for group in groups], ppm)


def joined(classes: Sequence[tuple[Array, ...]], ppm: Array) -> Tissues:
    """Several results of `learn_tissue` as one model."""
    means, own, shared = map(np.stack, zip(*classes, strict=True))
    roll = (_ROLL / (1 + (_ROLL_PPM * cosines_on(ppm).lobes_a_ppm) ** 2)) ** 2
    return Tissues(ppm, means, own, shared, roll)


def learn_tissue(group: Group, ppm: Array) -> tuple[Array, Array, Array]:
    """One class's part of `means`, `own` and `shared`."""
    cosines, _, lobes_a_ppm = cosines_on(ppm)
    shares = group.weights / group.weights.sum()
    mean = shares @ group.spectra
    heights = (mean * _bumps(ppm, len(cosines))) @ cosines.T
    spread = np.sqrt(shares)[:, None] * ((group.spectra - mean) @ cosines.T)
    # For n equal shares this is (n + 1) / (n - 1): a new spectrum also meets the mean's error.
    one_in = min(shares @ shares, 0.5)
    own = spread.T @ spread * (1 + one_in) / (1 - one_in)
    own += _UNSEEN_HEIGHT**2 / len(np.unique(group.patient)) * heights.T @ heights

    dispersion, from_middle = with_dispersion(mean).imag, ppm - ppm.mean()
    moved = [
        _SCALE * mean,
        _TILT_A_PPM * mean * from_middle,
        _PHASE_RAD * dispersion,
        _PHASE_RAD_A_PPM * dispersion * from_middle,
        _SHIFT_PPM * np.gradient(mean, ppm),
    ]
    taper = np.pi / 2 * lobes_a_ppm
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
    return _LIPID / norm * bumps @ cosines_on(ppm).kept.T


def _bumps(ppm: Array, most: int) -> Array:
    """(bumps, points): overlapping Gaussians a peak wide, whose squares sum to one."""
    count = min(int((ppm[-1] - ppm[0]) / _PEAK_PPM) + 2, most)
    distances = np.linspace(0, count - 1, len(ppm))[:, None] - np.arange(count)
    return unit(np.exp(-np.minimum(distances**2, 30))).T
