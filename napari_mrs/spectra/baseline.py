"""What lies under the peaks: the receiver's filter, and broad signal."""

from functools import lru_cache

import numpy as np

from napari_mrs.data import WATER_PPM, Array

from .noise import noise_power
from .transform import apodise, moving_mean, phasor

_FIRST_POINTS = 128
_CLEAR = 6  # times the power of noise
_FOLDING_PPM = 0.6
_SMOOTHING_PPM = 0.025
_PASSES = 12
_METHYL_DOUBLETS_PPM = 1.15, 1.6  # lactate and alanine


def mend_first_points(
    fid: Array,
    dwell: float,
    mhz: float,
    centre_ppm: float = WATER_PPM,
    signal_ppm: tuple[float, float] = (0.0, 5.8),
) -> Array:
    """Undo what the receiver's filter did to the start of each FID.

    Scanners halve the first point or not, and the next ones ring. That lifts the spectrum and bends
    its ends, in proportion to the water. Both are measured outside `signal_ppm`.
    """
    points = min(fid.shape[-1], _FIRST_POINTS)
    if centre_ppm - 0.5 / (dwell * mhz) > signal_ppm[0] + _FOLDING_PPM:
        return fid  # peaks fold over the ends of so narrow a spectrum, and none of it is empty
    measure, faults = _filter_faults(
        points, round(dwell * mhz, 4), round(centre_ppm, 2), signal_ppm
    )
    mended = np.array(fid, np.complex64)
    sizes = mended[..., :points] @ measure
    # Only what stands clear of the noise goes, or a sound FID would gain a rolling baseline.
    sizes *= 1 - 1 / np.maximum(np.abs(sizes) ** 2 / (_CLEAR * noise_power(mended) + 1e-30), 1)
    mended[..., :points] -= sizes @ faults
    return mended


@lru_cache(maxsize=8)
def _filter_faults(
    points: int, turns_per_ppm: float, centre_ppm: float, signal_ppm: tuple[float, float]
) -> tuple[Array, Array]:
    """Orthonormal columns that take a FID to the size of each fault, and the faults."""
    n = np.arange(points)
    ringing = (-1.0) ** n / np.maximum(n, 1) * (n > 0)
    faults = np.array([n == 0, ringing, ringing * 0.7**n])
    # The tails of the peaks reach the empty part too, and must not be taken for faults.
    peaks = np.array([1.3, 3.0, WATER_PPM])[:, None] - centre_ppm
    tails = phasor(peaks * turns_per_ppm * n) * np.exp(-np.pi * 0.3 * turns_per_ppm * n)
    ppm = np.fft.fftfreq(points) / turns_per_ppm + centre_ppm
    is_empty = (ppm < signal_ppm[0]) | (ppm > signal_ppm[1])
    to_empty = np.fft.fft(apodise(np.diag(np.where(n, 1, 0.5)), 1, "hann"))[:, is_empty]
    design = np.vstack([faults, tails]) @ to_empty
    # The ridge keeps the answer small where little of the spectrum is empty.
    normal = design @ design.conj().T + 1e-3 * points * np.eye(len(design))
    measure = (to_empty @ design.conj().T @ np.linalg.inv(normal))[:, : len(faults)]
    columns, sizes, rows = np.linalg.svd(measure, full_matrices=False)
    return columns.astype(np.complex64), (sizes[:, None] * rows @ faults).astype(np.complex64)


def clipped_baseline(real: Array, ppm: Array, reach_ppm: float = 0.25) -> Array:
    """What is left of spectra (..., points) once peaks narrower than `reach_ppm` are clipped.

    This is SNIP (Ryan 1988) with a shrinking window (Morháč 2009): each point is lowered to the
    mean of two points on either side of it. A straight baseline passes unchanged.
    """
    step = ppm[1] - ppm[0]
    # Unsmoothed, the baseline would follow the troughs of the noise.
    baseline = moving_mean(real, int(_SMOOTHING_PPM / step))
    widest = np.clip(reach_ppm / step, 1, len(ppm) // 2)
    for k in np.unique(np.geomspace(1, widest, _PASSES).astype(int))[::-1]:
        sides = (baseline[..., 2 * k :] + baseline[..., : -2 * k]) / 2
        np.minimum(baseline[..., k:-k], sides, out=baseline[..., k:-k])
    return baseline


def remove_baseline(spectrum: Array, ppm: Array) -> Array:
    """Subtract the clipped baseline from the real part. It passes over inverted lactate."""
    real = spectrum.real.copy()
    first, last = np.searchsorted(ppm, _METHYL_DOUBLETS_PPM).clip(0, len(ppm) - 1)
    bridge = np.linspace(real[..., first], real[..., last], last - first, axis=-1)
    real[..., first:last] = np.maximum(real[..., first:last], bridge)
    return spectrum - clipped_baseline(real, ppm, reach_ppm=0.5)
