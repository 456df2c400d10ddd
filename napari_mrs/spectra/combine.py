"""From the coils, transients and water reference of a voxel to one FID."""

import numpy as np

from napari_mrs.data import Array

from .noise import noise_power
from .transform import fast_length, phasor, rephase, shift

_EARLY = 10  # s × MHz: the time in which a line 0.03 ppm wide falls to a third
_DRIFT_PPM = 0.3
_SURE = 5  # deviations of noise that a correlation must reach to be acted on
_CLEAR = 12.5  # times the power of noise, for a water reference to be trusted


def coil_weights(fid: Array) -> Array:
    """The weights (..., coils) that give FIDs (..., coils, transients, points) the best SNR.

    They are the leading singular vector once the coils' noise is whitened (Rodgers 2010).
    """
    coils, points = fid.shape[-3], fid.shape[-1]

    def covariance(part: Array) -> Array:
        samples = part.reshape(*part.shape[:-2], -1).astype(complex)
        return samples @ samples.conj().mT

    # Differences, so that water that is still ringing does not count as noise.
    noise = covariance(np.diff(fid[..., points // 2 :]))
    level = np.einsum("...ii->...i", noise).real
    noise += (
        np.eye(coils) * (0.05 * level + 1e-6 * level.mean(-1, keepdims=True) + 1e-30)[..., None]
    )
    whiten = np.linalg.inv(np.linalg.cholesky(noise))
    signal = whiten @ covariance(fid[..., : max(points // 8, 1)]) @ whiten.conj().mT
    weights = (np.linalg.eigh(signal)[1][..., -1:].conj().mT @ whiten)[..., 0, :]
    strongest = np.take_along_axis(weights, np.abs(weights).argmax(-1)[..., None], -1)
    return weights * np.exp(-1j * np.angle(strongest)) / np.linalg.norm(weights, axis=-1)[..., None]


def combine_coils(fid: Array, weights: Array | None = None) -> Array:
    """Sum FIDs (..., coils, transients, points) over the coils, by default with `coil_weights`."""
    weights = coil_weights(fid) if weights is None else weights
    return np.einsum("...c,...ctp->...tp", weights.astype(np.complex64), fid)


def average_dynamics(
    fid: Array, dwell: float, mhz: float, guide: Array | None = None
) -> tuple[Array, Array]:
    """Align FIDs (..., transients, points), drop the outliers and average the rest.

    Returns the mean and which transients are in it. Drift and outliers are judged on `guide`, by
    default the FIDs themselves. The mean keeps the transients' typical frequency and phase.
    """
    time = np.arange(fid.shape[-1]) * dwell * mhz
    window = np.exp(-time[time < 3 * _EARLY] / (2 * _EARLY)).astype(np.float32)
    guide = (fid if guide is None else guide)[..., : len(window)] * window
    energy = np.vecdot(guide, guide).real
    kept = energy > 0
    typical = np.argsort(energy)[..., -(energy.shape[-1] // 3) - 1, None, None]
    reference = np.take_along_axis(guide, typical, -2)
    for _ in range(3):
        hz, degrees = _drift(guide, reference, dwell, mhz)
        aligned = rephase(shift(guide, dwell, -hz), -degrees)
        # Against the others only: a transient's noise would match itself.
        reference = (aligned * kept[..., None]).sum(-2, keepdims=True) - aligned * kept[..., None]
    middle = np.median(aligned.view(aligned.real.dtype), -2, keepdims=True).view(aligned.dtype)
    distance = np.linalg.norm(aligned - middle, axis=-1)
    usual = np.median(distance, -1, keepdims=True)
    spread = 1.4826 * np.median(np.abs(distance - usual), -1, keepdims=True)
    limit = np.maximum(usual + 4 * spread, 1.25 * usual)
    kept &= distance <= np.maximum(limit, 0.05 * np.linalg.norm(middle, axis=-1))
    hz -= np.median(hz, -1, keepdims=True)
    degrees -= np.angle((phasor(degrees / 360) * kept).sum(-1, keepdims=True), deg=True)
    total = (rephase(shift(fid, dwell, -hz), -degrees) * kept[..., None]).sum(-2)
    return total / np.maximum(kept.sum(-1, keepdims=True), 1).astype(np.float32), kept


def _drift(fid: Array, reference: Array, dwell: float, mhz: float) -> tuple[Array, Array]:
    """The shift in Hz and phase in degrees against `reference`, or zero where noise hides them."""
    product = fid * reference.conj()
    size = fast_length(4 * fid.shape[-1])
    correlation = np.abs(np.fft.fft(product, size))
    frequencies = np.fft.fftfreq(size, dwell)
    best = (correlation * (np.abs(frequencies) <= _DRIFT_PPM * mhz)).argmax(-1)[..., None]
    around = np.take_along_axis(correlation, (best + np.arange(-1, 2)) % size, -1)
    before, peak, after = np.moveaxis(around, -1, 0)
    between = (before - after) / np.minimum(2 * (before - 2 * peak + after), -1e-30)
    hz = frequencies[best[..., 0]] + between.clip(-0.5, 0.5) * frequencies[1]
    degrees = np.angle(shift(product, dwell, -hz).sum(-1), deg=True)
    is_sure = peak > _SURE * np.median(correlation, -1) / 1.177
    return hz * is_sure, degrees * is_sure


def correct_eddy_currents(fid: Array, water: Array) -> Array:
    """Take the phase of an unsuppressed water FID out of each point (Klose 1990).

    A FID whose reference holds no clear signal is left as it is.
    """
    is_clear = np.abs(water[..., :8]).mean(-1, keepdims=True) ** 2 > _CLEAR * noise_power(water)
    return fid * phasor(-np.angle(water) * is_clear / (2 * np.pi))
