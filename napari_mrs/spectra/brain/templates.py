"""The band in which brain spectra are matched, and the model of them in that band.

Matching works on the inverse FFT of the band. There a shift and a line width are one envelope for
all components, and a smooth baseline is no more than extra noise in the first few points.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from napari_mrs.data import Array

from ..transform import gaussian, phasor
from .components import NAMES, component_fids, typical_amounts

STEP_PPM = 0.025
POINTS = 192
MARGIN = 15  # points on either side, for the band to follow a shift
_LOWEST_PPM = -0.675  # so that the band ends at 4.1 ppm, short of the water
BAND_PPM = _LOWEST_PPM + STEP_PPM * np.arange(-MARGIN, POINTS + MARGIN)
TIME = np.arange(POINTS) / (POINTS * STEP_PPM)  # in s × MHz
_FROM_ZERO = np.minimum(np.arange(POINTS), POINTS - np.arange(POINTS))
BASELINE_POWER = 1 / (1 + (_FROM_ZERO / 3) ** 2) ** 2

_TYPICAL_WIDTH_PPM = 0.06
# How far each component's amount strays from the others', as a share of itself.
_SPREAD = np.array([{"lipid": 1.0, "lac": 2.0}.get(name.split()[0], 0.5) for name in NAMES])


class Templates(NamedTuple):
    """Components (components, POINTS), scaled so that each amount has a prior variance of 1."""

    fids: Array  # before the envelope
    tails: Array  # added after it, since an FFT folds the peaks' tails back into the band
    tissues: Array  # the amounts in each typical tissue, for a signal of unit energy
    precision: Array  # the inverse of the correlation between the amounts
    log_determinant: float  # of `precision`, less that of its diagonal


@lru_cache(maxsize=8)
def templates(mhz: float, echo_time: float) -> Templates:
    finer = 4
    time = np.arange(finer * POINTS) * TIME[1] / finer
    fids = component_fids(mhz, echo_time, time) * phasor(-_LOWEST_PPM * time)
    fids[:, 0] /= 2
    typical = fids * gaussian(_TYPICAL_WIDTH_PPM, time)
    tails = np.fft.ifft(np.fft.fft(typical)[:, :POINTS] / finer) - typical[:, ::finer]
    tissues = typical_amounts(echo_time)
    tissues /= np.linalg.norm(tissues @ typical[:, ::finer], axis=1, keepdims=True)
    covariance = tissues.T @ tissues
    covariance *= 1 + np.diag(_SPREAD**2)
    deviation = np.sqrt(np.diag(covariance))
    precision = np.linalg.inv(covariance / np.outer(deviation, deviation))
    return Templates(
        (fids[:, ::finer] * deviation[:, None]).astype(np.complex64),
        (tails * deviation[:, None]).astype(np.complex64),
        tissues / deviation,
        precision,
        np.linalg.slogdet(precision)[1] - np.log(precision.diagonal()).sum(),
    )


def _stray_lipid(count: int) -> tuple[Array, Array]:
    """Orthonormal shapes that span fat at many shifts and widths, and their shares of variance."""
    # The pulses that let fat in may or may not let in its smaller peaks.
    protons = np.array([[1, 0, 0, 0, 0], [1, 0.2, 0.08, 0.15, 0.08]])
    fat = protons @ phasor(np.outer(np.array([1.3, 0.9, 1.6, 2.05, 2.25]) - _LOWEST_PPM, TIME))
    fat[:, 0] /= 2
    widths = np.array([0.12, 0.2, 0.35])[:, None]
    decays = np.vstack([gaussian(widths, TIME), np.exp(-np.pi * widths * TIME)])
    family = (
        fat[:, None, None] * phasor(np.outer(np.linspace(-0.3, 0.3, 13), TIME))[:, None] * decays
    )
    family = (family / np.linalg.norm(family, axis=-1, keepdims=True)).reshape(-1, POINTS)
    _, size, shapes = np.linalg.svd(family, full_matrices=False)
    return shapes[:count].astype(np.complex64), size[:count] ** 2 / (size @ size)


# Lipid from the scalp lies in another field and comes by another path, so it takes any phase and
# almost any shape.
STRAY_LIPID, STRAY_VARIANCE = _stray_lipid(9)
