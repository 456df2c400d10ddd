"""The parameters of the fit that are not linear, as one row for each spectrum.

All components share a phase and a skewed Voigt line. Each kind may shift and broaden a little more.
Widths and shifts are in ppm, and angles in radians.
"""

from typing import NamedTuple

import numpy as np

from napari_mrs.data import Array

from .model import KINDS


class _Parameter(NamedTuple):
    usual: float
    deviation: float  # of its prior
    longest_step: float


_SHARED = (
    _Parameter(0, 1000, 0.5),  # phase
    _Parameter(0, 0.15, 0.03),  # shift
    _Parameter(0.04**2, 0.02, 0.02),  # squared Gaussian width
    _Parameter(0.02, 0.04, 0.08),  # Lorentzian width
    _Parameter(0, 0.05, 0.3),  # first-order phase, for each ppm
    _Parameter(0, 0.15, 1),  # an early and a late turn of the FID's phase, which skew the line
    _Parameter(0, 0.5, 1),
)
_OWN_SHIFT_AND_WIDTH = [(0.003, 0.0015)] * 4 + [(0.012, 0.02), (0.02, 0.03)]  # by kind
USUAL, DEVIATION, _LONGEST_STEP = np.transpose(
    [*_SHARED, *(_Parameter(0, deviation, 0.05) for deviation in np.ravel(_OWN_SHIFT_AND_WIDTH))]
)
PHASED_DEVIATION = 0.2  # of the phase of spectra that someone has phased already
PHASE, SHIFT, _GAUSSIAN, _LORENTZIAN, TILT = range(5)
PIVOT_PPM = 2.6  # where the first-order phase is zero

_WIDTHS = [_GAUSSIAN, _LORENTZIAN]
_MOST_NARROWING = 0.5
_TURNS = (0, 18), (6, 40)  # s × MHz: when each begins and ends
_EXCHANGE = np.array([1 / 9, 9])  # Gaussian² and Lorentzian widths that damp a typical line alike


class Envelopes:
    """What line shapes do to a FID at some times. The data carry the phase, not the envelopes."""

    def __init__(self, time: Array) -> None:
        turns = [1 - np.cos(np.pi * ((time - a) / (b - a)).clip(0, 1)) for a, b in _TURNS]
        widths = -((np.pi * time) ** 2) / np.log(16), -np.pi * time
        rows = [time * 0 + 1j, 2j * np.pi * time, *widths, time * 0, *(0.5j * x for x in turns)]
        # What each shared parameter adds to the logarithm of the FID.
        self.exponents = np.array(rows, np.complex64)
        self._decays, self._angles = self.exponents.real.copy(), self.exponents.imag.copy()
        self._angles[PHASE] = 0

    def of(self, shapes: Array, origin_ppm: Array) -> Array:
        """Each kind's (spectra, kinds, time), on a band that has moved by `origin_ppm`."""
        shared, own = np.split(shapes, [len(_SHARED)], -1)
        rows = np.repeat(shared[:, None], len(KINDS), 1)
        rows[..., [SHIFT, _LORENTZIAN]] += own.reshape(len(own), -1, 2)
        rows[..., SHIFT] -= origin_ppm[:, None]
        rows = rows.reshape(-1, len(_SHARED)).astype(np.float32)
        size, angle = np.exp((rows @ self._decays).clip(-20, 3)), rows @ self._angles
        envelopes = np.empty(angle.shape, np.complex64)
        envelopes.real, envelopes.imag = size * np.cos(angle), size * np.sin(angle)
        return envelopes.reshape(len(shapes), len(KINDS), -1)

    def derivatives(self, by_kind: Array, whole: Array, out: Array) -> None:
        """How the sum of FIDs (spectra, kinds, time) changes with each parameter but the tilt."""
        np.multiply(self.exponents, whole[:, None], out=out[:, : len(_SHARED)])
        for own, shared in enumerate((SHIFT, _LORENTZIAN), len(_SHARED)):
            np.multiply(by_kind, self.exponents[shared], out=out[:, own::2])


def stepped(shapes: Array, change: Array) -> Array:
    """The line shapes after a step. What one width cannot give up is taken from the other."""
    # A step is linear in the widths, so it overshoots if it narrows a line by much.
    damping = np.array([_EXCHANGE[1], 1])
    narrowing = -(change[:, _WIDTHS] @ damping) / (_MOST_NARROWING * shapes[:, _WIDTHS] @ damping)
    length = np.maximum((np.abs(change) / _LONGEST_STEP).max(-1), narrowing)
    moved = shapes + change / length.clip(1)[:, None]
    widths = moved[:, _WIDTHS]
    moved[:, _WIDTHS] = (widths.clip(0) + np.minimum(widths, 0)[:, ::-1] * _EXCHANGE).clip(0)
    return moved


def full_width(shapes: Array) -> Array:
    """The width of the shared Voigt line at half its height (Olivero 1977)."""
    lorentzian = shapes[:, _LORENTZIAN]
    return 0.5346 * lorentzian + np.sqrt(0.2166 * lorentzian**2 + shapes[:, _GAUSSIAN])
