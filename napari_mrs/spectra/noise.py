"""How much noise a FID or a spectrum holds."""

from functools import cache

import numpy as np

from napari_mrs.data import Array

_WIDE_POINTS = 480  # 12 ppm of a brain spectrum, of which most is empty
_WEAK = 12  # deviations of noise
_QUIETEST = 1e-6  # noise as a share of the tallest peak, for simulations that have none


def noise_power(signal: Array) -> Array:
    """The variance (..., 1) of complex white noise, from the median step between points."""
    steps = np.abs(np.diff(signal))
    middle = steps.shape[-1] // 2
    return np.partition(steps, middle)[..., middle, None] ** 2 / (2 * np.log(2))


def noise_level(spectrum: Array, stretch: int = 16) -> Array:
    """The deviation of the real part's noise, from the quieter stretches of so many points."""
    count = spectrum.shape[-1] // stretch
    stretches = spectrum[..., : count * stretch].reshape(*spectrum.shape[:-1], count, stretch)
    trend = _parabolas(stretch)
    rough = stretches - stretches @ trend @ trend.T
    lower_quartile = np.sort(np.vecdot(rough, rough).real)[..., count // 4]
    freedom = (stretch - 3) * (2 if np.iscomplexobj(spectrum) else 1)
    spread = 2 / (9 * freedom)  # Wilson and Hilferty's approximation to chi-squared
    return np.sqrt(lower_quartile / (freedom * (1 - spread - 0.6745 * spread**0.5) ** 3))


def floored_noise(spectrum: Array) -> Array:
    """The same, but never zero, and not deceived by a window that the scanner applied."""
    noise, peak = noise_level(spectrum), np.abs(spectrum).max(-1)
    if spectrum.shape[-1] >= _WIDE_POINTS:
        # A window makes noise smooth, so that it passes for broad peaks. Long stretches show it,
        # but they take in real peaks too, so they serve only weak spectra.
        smooth = noise_level(spectrum, _WIDE_POINTS // 4)
        noise = np.where(peak < _WEAK * smooth, np.maximum(noise, smooth), noise)
    return np.maximum(noise, _QUIETEST * peak + 1e-15)


@cache
def _parabolas(points: int) -> Array:
    return np.linalg.qr(np.vander(np.linspace(-1, 1, points), 3))[0].astype(np.float32)
