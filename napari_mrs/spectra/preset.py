"""A tissue preset: what the preparation has to know about one kind of spectra."""

from collections.abc import Callable, Mapping
from typing import ClassVar, NamedTuple

import numpy as np

from napari_mrs.data import Array, LeftOut, Preparation, Role, Spectra

from .signals import Signals, Suppression

Measures = Mapping[str, Array]  # by name, a value a voxel


class Landmark(NamedTuple):
    """A kind of tissue that one map marks plainly, whatever a method was taught."""

    name: str  # in words: "necrosis"
    role: Role  # of the class that holds it
    map: str  # which is over 1 in this tissue
    share: float  # of a class's spectra that must show it, for the class to hold it


class Preset:
    """One scan's alignment and checks. This base, the preset "none", corrects nothing.

    A tissue overrides the reference values and the steps that it knows better.
    """

    name: ClassVar[str] = "none"
    suppression: ClassVar[Suppression | None] = None  # None leaves water and phase as they are
    landmarks: ClassVar[tuple[Landmark, ...]] = ()

    degrees_per_ppm: float = 0  # the scan's first-order phase
    is_short_echo: bool | None = None  # where no echo time is stated, and the spectra show it

    def __init__(self, scan: Spectra, preparation: Preparation) -> None:
        self.scan, self.preparation = scan, preparation

    def measure(self, signals: Signals) -> dict[str, Array]:
        """Each voxel's `phase_deg`, `shift_ppm`, `snr` and `linewidth_ppm`, and any more."""
        ppm, zero = self.preparation.ppm, np.zeros(len(signals.noise))
        spectrum = signals.spectrum(ppm, zero, dry=True)
        real = np.abs(spectrum) if self.scan.fid is not None else spectrum.real
        return {"phase_deg": zero, "shift_ppm": zero, **tallest_peak(real, ppm, signals)}

    def revise(self, found: Measures, load: Callable[[Array], Signals]) -> bool:
        """Learn from the whole scan, loading voxels by index. True if it must be measured again."""
        return False

    def measure_grid(self, found: Measures) -> dict[str, Array]:
        """The measures that depend on a voxel's neighbours."""
        return {}

    def faults(self, found: Measures, general: dict[LeftOut, Array]) -> dict[LeftOut, Array]:
        """The voxels that fail each check, given those that fail the `general` ones."""
        return general


def tallest_peak(real: Array, ppm: Array, signals: Signals) -> dict[str, Array]:
    """Its height above the median of each spectrum over the noise, and its width at half height."""
    above = real - np.median(real, -1, keepdims=True)
    top, index = above.argmax(-1)[..., None], np.arange(len(ppm))
    height = above.max(-1)
    is_low = above < height[..., None] / 2
    right = np.where(is_low & (index > top), index, len(ppm)).min(-1)
    left = np.where(is_low & (index < top), index, -1).max(-1)
    width = (right - left - 1) * (ppm[1] - ppm[0])
    return {"snr": height / signals.spectrum_noise, "linewidth_ppm": width}
