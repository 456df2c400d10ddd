"""Where the fit starts: every shift is tried at a few widths, and the phase follows directly."""

from functools import lru_cache

import numpy as np

from napari_mrs.data import Array

from ..transform import gaussian, phasor
from .band import Band
from .model import Model, nuisance_signals
from .prior import Prior, usual_amounts

_SHIFTS_PPM = np.arange(-24, 25) * 0.015
# Most scans are within 0.1 ppm, but phantoms and cold tissue are not, so the penalty levels off.
_SHIFT_PENALTY = np.minimum((_SHIFTS_PPM / 0.07) ** 2, 10)
_WIDTHS_PPM = np.array([0.025, 0.055, 0.1, 0.2])
_GAUSS, _LORENTZ = 0.75 * _WIDTHS_PPM, 0.4 * _WIDTHS_PPM
_SHAPES = 10
_LIPID_FADES_PPM = 2.45, 2.75
_CLOSE = 0.9  # a shift that scores this share of the best is a candidate too
_CLEAR_OF_NOISE = 40
_UPRIGHT = 0.4  # the likeness to typical tissue that settles the sign
_FLIP = np.array([np.pi, 0, 0, 0])


class Search:
    """Complex spectra (spectra, points) on the model's band, in units of their noise."""

    def __init__(self, spectra: Array, model: Model) -> None:
        self.model, band = model, model.band
        self.weights, tails, self.lipids = _spaces(band)
        spectra = spectra - spectra.mean(-1, keepdims=True)
        fid = (band.to_fid(spectra.real) + 1j * band.to_fid(spectra.imag)) / 2
        self.whole = energy(fid)
        self.signal = _without(fid * self.weights, tails)
        self.total = np.maximum(energy(self.signal / self.weights) - 2 * band.steps, 20)
        # How much of the energy lies where lipid does.
        self.lipid_share = energy(self.signal @ self.lipids.conj()) / (energy(self.signal) + 1e-30)

    def guesses(self, among: Array, *, past_lipid: bool) -> tuple[Array, Array]:
        """Candidates for some of the spectra: their rows, and their line shapes.

        A line shape is (phase in radians, shift, squared Gaussian width, Lorentzian width), in ppm.
        """
        signal = self.signal[among]
        shapes, variance, typical = _principal_shapes(self.model)
        if past_lipid:
            signal = _past_lipid(_without(signal, self.lipids), self.model.band)
        size = np.maximum(energy(signal) - 2 * self.weights @ self.weights, 20)
        variance = size[:, None, None, None] * variance
        overlap = (signal @ shapes).reshape(len(signal), len(_SHIFTS_PPM), len(_WIDTHS_PPM), -1)
        shrunk = overlap * (variance / (1 + variance)).astype(np.float32)
        # With real amounts, the best phase is half the angle of this sum, up to a change of sign.
        phased_sum = np.einsum("nswk,nswk->nsw", shrunk, overlap)
        score = np.einsum("nswk,nswk->nsw", shrunk.view("f4"), overlap.view("f4")) + abs(phased_sum)
        score = score / 2 - np.log1p(variance).sum(-1) - _SHIFT_PENALTY[:, None]

        by_shift = score.max(-1)
        best = by_shift.max(-1, keepdims=True)
        is_candidate = by_shift > np.maximum(_CLOSE * best, _CLEAR_OF_NOISE)
        is_candidate[:, 1:] &= by_shift[:, 1:] > by_shift[:, :-1]
        is_candidate[:, :-1] &= by_shift[:, :-1] >= by_shift[:, 1:]
        is_candidate[np.arange(len(signal)), by_shift.argmax(-1)] = True
        row, shift = np.nonzero(is_candidate)
        width = score[row, shift].argmax(-1)
        phase = np.angle(phased_sum[row, shift, width]) / 2
        amounts = (shrunk[row, shift, width] * np.exp(-1j * phase)[:, None]).real
        likeness = np.vecdot(typical[width], amounts) / (np.linalg.norm(amounts, axis=-1) + 1e-30)
        phase += np.pi * (likeness < 0)
        guesses = np.stack([phase, _SHIFTS_PPM[shift], _GAUSS[width] ** 2, _LORENTZ[width]], -1)
        # Inverted lactate can outweigh all else, and then either way up must be tried.
        is_unsure = (np.abs(likeness) < _UPRIGHT) & (best[row, 0] > _CLEAR_OF_NOISE)
        rows = np.flatnonzero(among)[np.append(row, row[is_unsure])]
        return rows, np.vstack([guesses, guesses[is_unsure] + _FLIP])


def energy(signal: Array) -> Array:
    return np.vecdot(signal, signal).real.astype(float)


def _without(signal: Array, space: Array) -> Array:
    return signal - signal @ space.conj() @ space.T


def _past_lipid(signal: Array, band: Band) -> Array:
    """The narrow peaks from creatine upwards. Below it, what is left of lipid can pass for NAA."""
    narrow = np.pad(signal * (1 - gaussian(0.15, band.time)), [(0, 0), (1, band.steps)])
    kept = np.interp(band.ppm, _LIPID_FADES_PPM, (0, 1))
    return np.fft.ifft(np.fft.fft(narrow) * kept)[:, 1 : band.steps].astype(np.complex64)


@lru_cache(maxsize=8)
def _spaces(band: Band) -> tuple[Array, Array, Array]:
    """Weights that play down the baseline; under them, orthonormal columns for tails and lipid."""
    weights = ((1 + 100 / (1 + (band.time / 0.6) ** 2) ** 2) ** -0.5).astype(np.float32)
    tails, stray, _ = nuisance_signals(band)
    # The second half of the stray shapes is the first at another phase.
    spans = [np.linalg.qr((x * weights).T)[0] for x in (tails[:3], stray[: len(stray) // 2])]
    return weights, spans[0], spans[1]


@lru_cache(maxsize=32)
def _principal_shapes(model: Model) -> tuple[Array, Array, Array]:
    """Orthonormal shapes at each shift and width, their shares of variance, and a typical mix."""
    time, one = model.time, np.ones((1, 1))
    envelopes = gaussian(_GAUSS[:, None], time) * np.exp(-np.pi * _LORENTZ[:, None] * time)
    components = model.fids * (envelopes * _spaces(model.band)[0])[:, None]
    spread = np.linalg.cholesky(Prior.first(model, one).covariance(model)[0]).T @ components
    variance, vectors = np.linalg.eigh((spread @ spread.conj().mT).real)
    variance, vectors = variance[:, -_SHAPES:].clip(1e-12), vectors[..., -_SHAPES:]
    shapes = vectors.mT @ spread / np.sqrt(variance)[..., None]
    typical = np.vecdot(shapes, (usual_amounts(model) @ components)[:, None]).real
    shifted = phasor(np.outer(_SHIFTS_PPM, time))[:, None, None] * shapes.astype(np.complex64)
    return (
        np.ascontiguousarray(shifted.reshape(-1, len(time)).conj().T),
        variance / variance.sum(-1, keepdims=True),
        typical / np.linalg.norm(typical, axis=-1, keepdims=True),
    )
