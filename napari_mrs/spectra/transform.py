"""Between FIDs and spectra: windows, phase and frequency changes, and any ppm axis."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from napari_mrs.data import WATER_PPM, Array
from napari_mrs.errors import InputError

_NEGATIVE_PENALTY = 1000
_BROADEST_PEAK_PPM = 0.08


def phasor(turns: ArrayLike) -> Array:
    """exp(2πi · turns) in single precision, several times faster than the complex exponential."""
    turns = np.asarray(turns)
    angle = (turns - np.rint(turns)).astype(np.float32) * np.float32(2 * np.pi)
    result = np.empty(angle.shape, np.complex64)
    result.real, result.imag = np.cos(angle), np.sin(angle)
    return result


def gaussian(width: Array | float, time: Array) -> Array:
    """The decay that gives a Gaussian line of this full width at half height."""
    return np.exp(-((np.pi * width * time) ** 2) / (4 * np.log(2)))


def apodise(fid: Array, dwell: float, shape: str = "exponential", width_hz: float = 0) -> Array:
    """Multiply FIDs by a window.

    Parameters
    ----------
    fid
        FIDs (..., points).
    dwell
        Seconds between points.
    shape
        ``"gaussian"``, ``"exponential"``, or ``"hann"`` for the falling half of a Hann window.
    width_hz
        The line width of a Gaussian or exponential window.
    """
    points = fid.shape[-1]
    time = dwell * np.arange(points)
    if shape == "exponential":
        window = np.exp(-np.pi * width_hz * time)
    elif shape == "gaussian":
        window = gaussian(width_hz, time)
    elif shape == "hann":
        window = np.cos(np.pi / 2 * np.arange(points) / points) ** 2
    else:
        raise InputError(f"apodisation must be one of gaussian, exponential, hann; got {shape!r}")
    # Denormal numbers would slow every later step.
    return fid * np.where(window > 1e-12, window, 0).astype(np.float32)


def shift(fid: Array, dwell: float, hz: ArrayLike) -> Array:
    """Move each spectrum up the ppm axis by `hz`."""
    return fid * phasor(np.multiply.outer(hz, dwell * np.arange(fid.shape[-1])))


def rephase(spectrum: Array, degrees: ArrayLike) -> Array:
    """Add a zero-order phase to each spectrum or FID."""
    return spectrum * phasor(np.asarray(degrees) / 360)[..., None]


def tilt_phase(spectrum: Array, ppm: Array, degrees_per_ppm: ArrayLike) -> Array:
    """Add a first-order phase to each spectrum, which leaves 2 ppm as it is."""
    return spectrum * phasor(np.multiply.outer(degrees_per_ppm, ppm - 2) / 360)


def to_spectrum(
    fid: Array, dwell: float, mhz: float, ppm: Array, centre_ppm: float = WATER_PPM
) -> Array:
    """The Fourier integral of each FID at evenly spaced `ppm`, by the chirp z-transform.

    Nothing is interpolated, and heights depend on neither bandwidth nor number of points. The first
    point counts half, as the trapezium rule has it, or the whole spectrum would be lifted.

    Parameters
    ----------
    fid
        FIDs (..., points).
    dwell, mhz
        Seconds between points, and the spectrometer's frequency.
    ppm
        The axis of the result.
    centre_ppm
        The chemical shift at the centre of the spectrum.
    """
    points, wanted = fid.shape[-1], len(ppm)
    start = (ppm[0] - centre_ppm) * mhz * dwell
    step = (ppm[-1] - ppm[0]) / (wanted - 1) * mhz * dwell
    size = fast_length(points + wanted - 1)
    n = np.arange(points)
    weights = dwell * phasor(-start * n - step * n**2 / 2)
    weights[0] /= 2
    chirp = phasor(step * np.arange(1 - points, wanted) ** 2 / 2)
    padded: Array = np.zeros((*fid.shape[:-1], size), np.complex64)
    np.multiply(fid, weights, out=padded[..., :points])
    product = np.fft.fft(padded, norm="ortho", out=padded)
    product *= np.fft.fft(chirp, size)
    convolved = np.fft.ifft(product, norm="ortho", out=product)
    return convolved[..., points - 1 : points - 1 + wanted] * chirp[points - 1 :].conj()


def fast_length(at_least: int) -> int:
    """A length with no prime factor above 5, for the FFT."""
    return min(odd << (-(-at_least // odd) - 1).bit_length() for odd in (1, 3, 5, 9, 15))


def resample(spectrum: Array, ppm: Array, new_ppm: Array) -> Array:
    """Processed spectra on another rising axis, which may differ by spectrum: (..., points).

    Where the new axis is coarser, each point is the mean over its step, so that no narrow peak is
    missed. Past either end the last value is held.
    """
    new_ppm = np.broadcast_to(new_ppm, (*spectrum.shape[:-1], new_ppm.shape[-1]))
    old_step, new_step = np.median(np.diff(ppm)), np.diff(new_ppm).mean()
    count = max(round(new_step / old_step), 1)
    total = np.zeros(new_ppm.shape, np.result_type(spectrum, np.float32))
    for offset in ((np.arange(count) + 0.5) / count - 0.5) * new_step:
        index = np.interp(new_ppm + offset, ppm, np.arange(len(ppm)))
        below = np.minimum(index.astype(int), len(ppm) - 2)
        left, right = (np.take_along_axis(spectrum, i, -1) for i in (below, below + 1))
        total += left + (index - below) * (right - left)
    return total / count


def moving_mean(values: Array, points: int) -> Array:
    """The mean of about so many points around each, with the ends held."""
    reach = points // 2
    margins = [(0, 0)] * (values.ndim - 1) + [(reach + 1, reach)]
    total = np.cumsum(np.pad(values, margins, "edge"), -1, np.result_type(values, float))
    means = (total[..., 2 * reach + 1 :] - total[..., : -2 * reach - 1]) / (2 * reach + 1)
    return means.astype(np.result_type(values, np.float32))


def with_dispersion(absorption: Array, window: Callable[[Array], Array] | None = None) -> Array:
    """The complex spectra that have this real part, since a FID is zero before it starts.

    A `window` apodises them. It takes times, in turns from one point of the spectrum to the next.
    """
    points = absorption.shape[-1]
    margins = [(0, 0)] * (absorption.ndim - 1) + [(points, points)]
    fid = np.fft.ifft(np.pad(absorption, margins, "edge"))
    turns = np.fft.fftfreq(3 * points)
    if window:
        fid *= window(np.abs(turns))
        absorption = np.fft.fft(fid)[..., points:-points].real
    fid *= 2 * (turns > 0)
    return absorption + 1j * np.fft.fft(fid)[..., points:-points].imag


def entropy_phase(spectrum: Array) -> Array:
    """The zero-order phase error in degrees that minimises ACME's objective (Chen 2002)."""
    spectrum = spectrum / np.maximum(np.linalg.norm(spectrum, axis=-1, keepdims=True), 1e-30)
    best = np.zeros(spectrum.shape[:-1])
    for step, reach in ((20.0, 9), (4.0, 4), (0.8, 4)):
        trials = best[..., None] + step * np.arange(-reach, reach + 1)
        real = rephase(spectrum[..., None, :], -trials).real
        slope = np.abs(np.diff(real)) + 1e-12
        share = slope / slope.sum(-1, keepdims=True)
        entropy = -(share * np.log(share)).sum(-1)
        cost = entropy + _NEGATIVE_PENALTY * (np.minimum(real, 0) ** 2).sum(-1)
        best = np.take_along_axis(trials, cost.argmin(-1)[..., None], -1)[..., 0]
    return (best + 180) % 360 - 180


def absorption_phase(spectrum: Array, ppm: Array) -> Array:
    """The zero-order phase error in degrees of spectra whose peaks are narrow and stand apart.

    The dispersion of a peak cancels between its two sides, so their sum has the peak's own phase.
    """
    peaks = spectrum - moving_mean(spectrum, max(round(_BROADEST_PEAK_PPM / (ppm[1] - ppm[0])), 3))
    return np.angle((peaks * np.abs(peaks) ** 2).sum(-1), deg=True)
