"""Removal of residual water by HSVD.

The SVD is not of the Hankel matrix itself but of its product with a few damped sinusoids. Any such
product spans the same sinusoids as the matrix, and costs one FFT a column.
"""

from functools import lru_cache

import numpy as np

from napari_mrs.data import WATER_PPM, Array

from .noise import noise_power
from .transform import fast_length, phasor

_CHUNK = 16  # spectra at a time, so that the work stays in the processor's cache
_RESOLUTION_PPM = 0.025  # later points hold only noise, so the poles are found without them
# As (ppm, width): dense about the water, and on the large peaks that must not be taken for it.
_PROBES = np.array(
    [(WATER_PPM + offset, 0.1) for offset in (-0.3, -0.18, -0.09, -0.03, 0.03, 0.09, 0.18, 0.3)]
    + [(ppm, 0.08) for ppm in (5.3, 3.92, 3.75, 3.55, 3.21, 3.03, 2.3, 2.01, 1.3, 0.9)]
)
# Fitted beside the poles, so that the water does not stand in for broad signal that they miss.
_HUMPS = np.array([(3.8, 0.6), (2.5, 0.6)])
_ABOVE_NOISE = 3  # times the power of noise, for a singular vector to count as signal
_UNUSED = -1e-3  # a pole that stands for nothing, as far from the water as can be


def remove_water(
    fid: Array,
    dwell: float,
    mhz: float,
    centre_ppm: float = WATER_PPM,
    half_width_ppm: float = 0.45,
) -> Array:
    """Model each FID as damped sinusoids, and subtract those near the water's frequency.

    Parameters
    ----------
    fid
        FIDs (..., points).
    dwell, mhz
        Seconds between points, and the spectrometer's frequency.
    centre_ppm
        The chemical shift at the centre of the spectrum.
    half_width_ppm
        How far from 4.65 ppm a sinusoid counts as water.
    """
    turns_per_ppm = dwell * mhz
    points = min(fid.shape[-1], fast_length(max(round(1 / _RESOLUTION_PPM / turns_per_ppm), 256)))
    probes = _probe_spectra(points, round(turns_per_ppm, 4))
    humps = np.exp(_exponents(_HUMPS, turns_per_ppm))
    to_water = phasor((centre_ppm - WATER_PPM) * turns_per_ppm * np.arange(fid.shape[-1]))
    cleaned = np.array(fid, np.complex64, order="C")
    rows = cleaned.reshape(-1, fid.shape[-1])
    for start in range(0, len(rows), _CHUNK):
        chunk = rows[start : start + _CHUNK]
        scale = np.abs(chunk).max(-1, keepdims=True)
        signal = chunk / np.where(scale > 0, scale, 1) * to_water
        poles = np.hstack([_poles(signal[:, :points], probes), np.tile(humps, (len(chunk), 1))])
        is_water = np.abs(np.angle(poles)) < 2 * np.pi * turns_per_ppm * half_width_ppm
        chunk -= scale * _fitted(signal, poles, is_water) * to_water.conj()
    return cleaned


def _exponents(lines: Array, turns_per_ppm: float) -> Array:
    ppm, width = lines.T
    return (2j * np.pi * (ppm - WATER_PPM) - np.pi * width) * turns_per_ppm


@lru_cache(maxsize=8)
def _probe_spectra(points: int, turns_per_ppm: float) -> Array:
    probes = np.exp(np.outer(np.arange(points // 2), _exponents(_PROBES, turns_per_ppm)))
    return np.fft.fft(np.linalg.qr(probes)[0].T, points).conj().astype(np.complex64)


def _poles(fid: Array, probes: Array) -> Array:
    """The poles, from the shift invariance of the leading left singular vectors."""
    spectrum = np.fft.fft(fid, norm="ortho")
    product = spectrum[:, None] * probes
    sketch = np.fft.ifft(product, norm="ortho", out=product)[..., : fid.shape[-1] // 2 + 1]
    sketch = sketch.astype(np.complex128)
    early = sketch[..., :-1].conj()
    power, vectors = np.linalg.eigh(early @ sketch[..., :-1].mT)
    noise = noise_power(spectrum) * early.shape[-1]
    is_signal = power > np.maximum(_ABOVE_NOISE * noise, 1e-12 * power[:, -1:])
    vectors *= (is_signal / np.sqrt(np.where(is_signal, power, 1)))[:, None]
    vectors = vectors[..., -max(is_signal.sum(-1).max(), 1) :]
    poles = np.linalg.eigvals(vectors.conj().mT @ (early @ sketch[..., 1:].mT) @ vectors)
    size = np.abs(poles)
    # Noise can make a pole grow, which no signal does.
    return np.where(size > 1e-3, poles / np.maximum(size * (1 + 1e-6), 1), _UNUSED)


def _fitted(fid: Array, poles: Array, chosen: Array) -> Array:
    """The sum of the chosen sinusoids, with all amplitudes fitted together by least squares."""
    points = fid.shape[-1]
    side = int(np.ceil(np.sqrt(points)))
    # z^(side·a + b) = z^(side·a) · z^b, so the Vandermonde matrix is never formed.
    fine = _powers(poles, side)
    coarse = _powers(fine[..., -1] * poles, side)
    square = np.zeros((len(fid), side * side), np.complex128)
    square[:, :points] = fid
    overlap = np.vecdot(fine, coarse.conj() @ square.reshape(-1, side, side))
    last = poles**points
    gram = (1 - last.conj()[..., None] * last[:, None]) / (
        1 - poles.conj()[..., None] * poles[:, None]
    )
    gram *= 1 + 1e-10 * np.eye(poles.shape[-1])
    # An unused pole must take no signal, or a spectrum would depend on the others in its chunk.
    gram += 1e12 * np.eye(poles.shape[-1]) * (poles == _UNUSED)[:, None]
    amplitudes = np.linalg.solve(gram, overlap[..., None]) * chosen[..., None]
    return ((amplitudes * coarse).mT @ fine).reshape(len(fid), -1)[:, :points]


def _powers(base: Array, count: int) -> Array:
    powers = np.repeat(base[..., None], count, -1)
    powers[..., 0] = 1
    return np.cumprod(powers, -1)
