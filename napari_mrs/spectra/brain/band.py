"""The part of the spectrum that is fitted, and the form in which the fit sees it.

The fit works on the real part of the band, turned back into a FID. There a shift and a line shape
are one envelope for all components, and a smooth baseline is no more than extra noise in the first
few points. Time is in s × MHz, so that it is the inverse of ppm at any field.
"""

from typing import NamedTuple, Self

import numpy as np

from napari_mrs.data import Array

from ..signals import STEP_PPM
from ..transform import phasor, to_spectrum

POINT_PPM = STEP_PPM / 2  # the real part holds all the information at twice the resolution
MARGIN = 30  # points on either side, for the band to follow a shift
ZERO = slice(8, 16)  # points near the low end, which hold no peak
FINE_TIME = np.arange(320) / 16  # for broad signals, whose tails reach past the band

_LOW_PPM, _HIGH_PPM = 0.175, 4.175  # short of the water
_FEWEST_STEPS = 24


class Band(NamedTuple):
    low_ppm: float = _LOW_PPM
    steps: int = round((_HIGH_PPM - _LOW_PPM) / STEP_PPM)
    reach: tuple[int, int] = (-MARGIN, MARGIN)  # how many points it can move within the scan

    @classmethod
    def within(cls, lowest_ppm: float, highest_ppm: float) -> Self:
        """As much of the usual band as a scan covers."""
        low = max(_LOW_PPM, round(lowest_ppm, 4))
        steps = int((min(_HIGH_PPM, highest_ppm) - low) / STEP_PPM + 0.01)
        if steps < _FEWEST_STEPS:
            return cls()
        room = low - lowest_ppm, highest_ppm - low - steps * STEP_PPM
        below, above = (min(int(ppm / POINT_PPM), MARGIN) for ppm in room)
        return cls(low, steps, (-below, above))

    @property
    def ppm(self) -> Array:
        return self.wide_ppm[MARGIN:-MARGIN]

    @property
    def wide_ppm(self) -> Array:
        return self.low_ppm + POINT_PPM * (np.arange(-MARGIN, 2 * self.steps + MARGIN) + 0.5)

    @property
    def time(self) -> Array:
        """Without time zero, which holds only the spectrum's offset."""
        return np.arange(1, self.steps) / (self.steps * STEP_PPM)

    def to_fid(self, real: Array) -> Array:
        """The FID of real spectra (..., points), in which noise has the same deviation."""
        fid = np.fft.rfft(real.astype(np.float32, copy=False), norm="ortho")[..., 1:-1]
        return fid.conj() * np.float32(np.sqrt(2))

    def to_real(self, fid: Array) -> Array:
        """The real spectra of FIDs, offset so that they start at zero."""
        padded = np.zeros((*fid.shape[:-1], self.steps + 1), np.complex64)
        np.conjugate(fid, out=padded[..., 1:-1])
        real = np.fft.irfft(padded, norm="ortho") * np.float32(np.sqrt(0.5))
        return real - real[..., ZERO].mean(-1, keepdims=True)

    def lines(self, ppm: Array) -> Array:
        """The FID of a line at each ppm, or zeros if it lies outside."""
        low, high = self.ppm[[0, -1]]
        return phasor(np.outer(ppm - low, self.time)) * ((ppm > low) & (ppm < high))[:, None]

    def cut(self, fid: Array, step: float = FINE_TIME[1], centre_ppm: float = 0) -> Array:
        """What lies within the band of FIDs that were sampled more finely, on the same scale."""
        real = to_spectrum(fid, step, 1, self.ppm, centre_ppm).real
        return self.to_fid(real) * np.float32(self.gain)

    @property
    def gain(self) -> float:
        """What `to_fid` makes of the Fourier integral of a FID is that FID over this."""
        return float(np.sqrt(self.steps) * STEP_PPM)
