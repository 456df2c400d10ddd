"""First guesses of phase, shift and width, by trying every shift at a few widths."""

from functools import lru_cache

import numpy as np

from napari_mrs.data import Array

from ..transform import gaussian, phasor
from .templates import BASELINE_POWER, POINTS, STRAY_LIPID, TIME, templates

_SHIFTS_PPM = np.arange(-24, 25) * 0.015
_UNSHIFT = phasor(-np.outer(_SHIFTS_PPM, TIME))
# Most scans are within 0.1 ppm, but phantoms and cold tissue are not, so the penalty levels off.
_SHIFT_PENALTY = np.minimum((_SHIFTS_PPM / 0.07) ** 2, 10)
_WIDTHS_PPM = np.array([0.025, 0.055, 0.1, 0.2])
_GAUSS, _LORENTZ = 0.75 * _WIDTHS_PPM, 0.4 * _WIDTHS_PPM
_WEIGHTS = (1 / np.sqrt(1 + 100 * BASELINE_POWER)).astype(np.float32)
_LIPID_SPACE = np.linalg.qr((STRAY_LIPID * _WEIGHTS).T)[0]
_PAST_LIPID = (1 - gaussian(0.15, TIME)).astype(np.float32)
_SHAPES = 10
_CLOSE = 0.9  # a shift that scores this share of the best is a candidate too
_CLEAR_OF_NOISE = 40
_UPRIGHT = 0.4  # the likeness to typical tissue that settles the sign
_FLIP = np.array([np.pi, 0, 0, 0])


def lipid_share(signal: Array) -> Array:
    """How much of the energy of each signal (spectra, POINTS) lies where lipid does."""
    weighted = signal * _WEIGHTS
    lipid = weighted @ _LIPID_SPACE.conj()
    return np.vecdot(lipid, lipid).real / np.maximum(np.vecdot(weighted, weighted).real, 1e-30)


def first_guesses(
    signal: Array, mhz: float, echo_time: float, *, without_lipid: bool = False
) -> tuple[Array, Array]:
    """Candidates for each signal, in units of its noise: their rows, and their line shapes.

    A line shape is (phase in radians, shift, squared Gaussian width, Lorentzian width), in ppm.
    """
    shapes, variance, typical = _principal_shapes(mhz, echo_time)
    signal = signal * _WEIGHTS
    if without_lipid:
        signal = signal - signal @ _LIPID_SPACE.conj() @ _LIPID_SPACE.T
        signal *= _PAST_LIPID
    energy = np.maximum(np.vecdot(signal, signal).real - 2 * _WEIGHTS @ _WEIGHTS, 20)
    variance = energy[:, None, None, None] * variance
    overlap = (signal[:, None] * _UNSHIFT).reshape(-1, POINTS) @ shapes
    overlap = overlap.reshape(len(signal), len(_SHIFTS_PPM), len(_WIDTHS_PPM), _SHAPES)
    shrunk = overlap * (variance / (1 + variance)).astype(np.float32)
    # With real amounts, the best phase is half the angle of this sum, up to a change of sign.
    turned = np.einsum("nswk,nswk->nsw", shrunk, overlap)
    score = (np.einsum("nswk,nswk->nsw", shrunk.view("f4"), overlap.view("f4")) + abs(turned)) / 2
    score = score - np.log1p(variance).sum(-1) - _SHIFT_PENALTY[:, None]

    by_shift = score.max(-1)
    best = by_shift.max(-1, keepdims=True)
    is_candidate = by_shift > np.maximum(_CLOSE * best, _CLEAR_OF_NOISE)
    is_candidate[:, 1:] &= by_shift[:, 1:] > by_shift[:, :-1]
    is_candidate[:, :-1] &= by_shift[:, :-1] >= by_shift[:, 1:]
    is_candidate[np.arange(len(signal)), by_shift.argmax(-1)] = True
    row, shift = np.nonzero(is_candidate)
    width = score[row, shift].argmax(-1)
    phase = np.angle(turned[row, shift, width]) / 2
    amounts = (shrunk[row, shift, width] * np.exp(-1j * phase)[:, None]).real
    likeness = np.vecdot(typical[width], amounts) / (np.linalg.norm(amounts, axis=-1) + 1e-30)
    phase += np.pi * (likeness < 0)
    guesses = np.stack([phase, _SHIFTS_PPM[shift], _GAUSS[width] ** 2, _LORENTZ[width]], -1)
    # Inverted lactate can outweigh all else, and then either way up must be tried.
    is_unsure = (np.abs(likeness) < _UPRIGHT) & (best[row, 0] > _CLEAR_OF_NOISE)
    return np.append(row, row[is_unsure]), np.vstack([guesses, guesses[is_unsure] + _FLIP])


@lru_cache(maxsize=8)
def _principal_shapes(mhz: float, echo_time: float) -> tuple[Array, Array, Array]:
    """For each width: orthonormal shapes, their shares of variance, and a typical mix of them."""
    model = templates(mhz, echo_time)
    envelopes = gaussian(_GAUSS[:, None], TIME) * np.exp(-np.pi * _LORENTZ[:, None] * TIME)
    components = model.fids * (envelopes * _WEIGHTS)[:, None]
    spread = np.linalg.inv(np.linalg.cholesky(model.precision)) @ components
    variance, vectors = np.linalg.eigh((spread @ spread.conj().mT).real)
    variance, vectors = variance[:, -_SHAPES:], vectors[..., -_SHAPES:]
    shapes = vectors.mT @ spread / np.sqrt(variance)[..., None]
    typical = np.vecdot(shapes, (model.tissues.sum(0) @ components)[:, None]).real
    return (
        shapes.reshape(-1, POINTS).conj().T.astype(np.complex64),
        variance / variance.sum(-1, keepdims=True),
        typical / np.linalg.norm(typical, axis=-1, keepdims=True),
    )
