"""A tissue preset: what the preparation has to know about one kind of spectra."""

from collections.abc import Callable, Hashable, Mapping
from typing import ClassVar, NamedTuple

import numpy as np

from napari_mrs.data import Array, Basis, LeftOut, Metabolites, Preparation, Role, Spectra

from .signals import Signals, Suppression

Measures = Mapping[str, Array]  # by name, a value a voxel
Indices = tuple[Array, ...]  # of some voxels, along each axis


class Landmark(NamedTuple):
    """A kind of tissue that one map marks plainly, whatever a method was taught."""

    name: str  # in words: "necrosis"
    role: Role  # of the class that holds it
    map: str  # which is over 1 in this tissue
    share: float  # of a class's spectra that must show it, for the class to hold it


class Check(NamedTuple):
    """A voxel is left out for `reason` if its `measure` is past the limit."""

    measure: str
    limit: float | str  # or the field of `Preparation` that holds it
    reason: LeftOut
    is_minimum: bool = False


WATER_CHECK = Check("water", "max_water", LeftOut.RESIDUAL_WATER)
SNR_CHECK = Check("snr", "min_snr", LeftOut.LOW_SNR, is_minimum=True)


class Preset:
    """One scan's alignment and checks. This base, the preset "none", corrects nothing.

    A tissue overrides the reference values and the steps that it knows better.
    """

    name: ClassVar[str] = "none"
    suppression: ClassVar[Suppression | None] = None  # None leaves water and phase as they are
    landmarks: ClassVar[tuple[Landmark, ...]] = ()
    named_peaks: ClassVar[Mapping[str, float]] = {}  # in ppm, for a report to label
    checks: ClassVar[tuple[Check, ...]] = (
        WATER_CHECK,
        SNR_CHECK,
    )  # the first to fail is the reason

    protocol: Hashable = None  # equal for scans whose spectra can be measured in one batch
    degrees_per_ppm: float = 0  # the scan's first-order phase
    is_short_echo: bool | None = None  # where no echo time is stated, and the spectra show it

    def __init__(self, scan: Spectra, preparation: Preparation, basis: Basis | None = None) -> None:
        self.scan, self.preparation, self.basis = scan, preparation, basis

    def measure(self, signals: Signals, at: Indices) -> dict[str, Array]:
        """Each voxel's `phase_deg`, `shift_ppm`, `linewidth_ppm` and `tallest` peak, and more.

        A `nuisance` spectrum (voxels, ppm) is subtracted. It is phased, and in units of the noise.
        """
        ppm, zero = self.preparation.ppm, np.zeros(len(signals.noise))
        spectrum = signals.spectrum(ppm, zero, dry=True)
        real = np.abs(spectrum) if self.scan.fid is not None else spectrum.real
        return {"phase_deg": zero, "shift_ppm": zero, **tallest_peak(real, ppm, signals)}

    def revise(self, found: Measures, load: Callable[[Indices], Signals]) -> bool:
        """Learn from the voxels so far, loaded by index. True if they must be measured again."""
        return False

    def measure_grid(self, found: Measures) -> dict[str, Array]:
        """Each voxel's `snr`, and any measures that depend on its neighbours."""
        return {"snr": found["tallest"]}

    def leaked_signal(self, found: Measures, at: Indices) -> Array | None:
        """Like the `nuisance`, for signal that only the whole grid shows to have leaked in."""
        return None

    def metabolites(self, found: Measures) -> Metabolites | None:
        return None

    def outside(self, found: Measures) -> dict[LeftOut, Array]:
        """The voxels that the signal shows to lie outside the tissue, or at the edge of its box."""
        return {}


def tallest_peak(real: Array, ppm: Array, signals: Signals) -> dict[str, Array]:
    """Its height above the median of each spectrum over the noise, and its width at half height."""
    above = real - np.median(real, -1, keepdims=True)
    top, index = above.argmax(-1)[..., None], np.arange(len(ppm))
    height = above.max(-1)
    is_low = above < height[..., None] / 2
    right = np.where(is_low & (index > top), index, len(ppm)).min(-1)
    left = np.where(is_low & (index < top), index, -1).max(-1)
    width = (right - left - 1) * (ppm[1] - ppm[0])
    return {"tallest": height / signals.spectrum_noise, "linewidth_ppm": width}
