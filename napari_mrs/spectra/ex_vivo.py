"""The preset for tissue samples at high field."""

import numpy as np

from napari_mrs.data import Array, Basis, Preparation, Spectra
from napari_mrs.errors import InputError

from .baseline import clipped_baseline
from .preset import Indices, Preset, tallest_peak
from .signals import Signals, Suppression
from .transform import absorption_phase, rephase

# Lipid, creatine and choline. Any of them may be the tallest, or missing.
_LANDMARKS_PPM = np.array([0.89, 1.3, 2.04, 2.24, 3.03, 3.21])
_LANDMARK_WEIGHTS = np.array([1, 1.5, 0.3, 0.3, 1, 1])
_LANDMARK_WIDTH_PPM = 0.015
_REACH_PPM = 0.36
_PHASING_PPM = np.linspace(0.4, 4.2, 1901)
LOWEST_MHZ = 299  # 7 T scanners run at 297 to 298 MHz


class ExVivo(Preset):
    """Narrow lines that stand apart, so phasing needs no model of them."""

    name = "ex-vivo"
    # The water is narrow, and the lipid at 5.3 ppm must stay.
    suppression = Suppression(water_half_width_ppm=0.25, signal_ppm=(-0.3, 9.5))

    def __init__(self, scan: Spectra, preparation: Preparation, basis: Basis | None = None) -> None:
        super().__init__(scan, preparation, basis)
        if (scan.mhz or np.inf) < LOWEST_MHZ:
            raise InputError(
                f"{scan.name}: preset ex-vivo expects 300 MHz or more; got {scan.mhz:.0f} MHz. "
                "For a scan of the brain, set preset=brain"
            )

    def measure(self, signals: Signals, at: Indices) -> dict[str, Array]:
        ppm = _PHASING_PPM
        spectrum = signals.spectrum(ppm, np.zeros(len(signals.noise)), dry=True)
        phase = absorption_phase(spectrum, ppm)
        real = rephase(spectrum, -phase).real
        errors = {"phase_deg": phase, "shift_ppm": tissue_shift(real, ppm)}
        return errors | tallest_peak(real, ppm, signals)


def tissue_shift(real: Array, ppm: Array) -> Array:
    """How many ppm phased spectra lie above their place, by the peaks that tissues share."""
    step = ppm[1] - ppm[0]
    shifts = step * np.arange(-int(_REACH_PPM / step), int(_REACH_PPM / step) + 1)
    offsets = ppm[:, None] - _LANDMARKS_PPM
    comb = np.exp(-0.5 * (offsets / _LANDMARK_WIDTH_PPM) ** 2) @ _LANDMARK_WEIGHTS
    # The root lets several small peaks in their places outvote one tall peak in another's.
    peaks = np.sqrt((real - clipped_baseline(real, ppm)).clip(0))
    size = 2 * len(ppm) + len(shifts)
    overlap = np.fft.irfft(np.fft.rfft(peaks, size) * np.fft.rfft(comb, size).conj(), size)
    score = overlap[..., np.rint(shifts / step).astype(int)]
    return shifts[(score * (1 - 0.2 * np.abs(shifts))).argmax(-1)]
