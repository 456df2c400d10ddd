"""The preset for brain: it fits a model of brain spectra, and judges each voxel by that fit.

What a whole scan shares and its header may not tell, first-order phase and the echo time, is
settled on a few of its clearest voxels.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from napari_mrs.data import Array, LeftOut, Preparation, Spectra

from ..preset import Landmark, Measures, Preset
from ..signals import Signals, Suppression
from ..transform import tilt_phase
from .basis import BAND_PPM
from .fit import Match, match_brain
from .quality import brain_faults, outside_lipid

# The shapes of the multiplets need a field and an echo time. Where these are unknown, phase and
# shift rest on the singlets, and all that matters is which way up lactate is.
_USUAL_MHZ = 128
_USUAL_ECHO_TIMES = 0.03, 0.144
_OTHER_ECHO_TIMES = 0.075, 0.288
_LONGEST_ECHO = 0.5  # s: a header that says more is wrong
_CLEAREST, _CLEAR_SNR = 8, 10
_TILTS = np.arange(-180, 181, 30)  # degrees a ppm: 180 is a delay of 1.7 ms at 7 T
_MISFIT = 0.02  # the unexplained share below which nothing is worth trying
_GROSS_MISFIT = 0.08
_CLEARLY_BETTER = 30  # in -2 log evidence a spectrum


class Brain(Preset):
    """In vivo brain, healthy or with a glioma."""

    name = "brain"
    suppression = Suppression(water_half_width_ppm=0.45, signal_ppm=(0.0, 5.8))
    landmarks = (
        Landmark("healthy brain", "normal", "naa_ratio", share=0.75),
        Landmark("necrosis", "high", "lipid_ratio", share=0.1),
    )

    def __init__(self, scan: Spectra, preparation: Preparation) -> None:
        super().__init__(scan, preparation)
        self.sequence = PulseSequence.of(scan)

    def measure(self, signals: Signals) -> dict[str, Array]:
        match = self.sequence.match(_band(signals))
        return match._asdict() | match.ratios()

    def revise(self, found: Measures, load: Callable[[Array], Signals]) -> bool:
        best, before = _clearest_voxels(found), self.sequence
        if not best.size:
            return False
        fits_badly = np.median(found["unexplained"].flat[best]) > _MISFIT
        may_tilt = fits_badly and self.preparation.phasing != "none"
        if may_tilt or not before.is_echo_stated:
            band = _band(load(np.transpose(np.unravel_index(best, self.scan.shape[:3]))))
            if not before.is_echo_stated:
                self.sequence, self.is_short_echo = _with_best_echo_time(band, self.sequence)
            if may_tilt:
                self.sequence = _with_best_tilt(band, self.sequence)
        self.degrees_per_ppm = self.sequence.degrees_per_ppm
        return self.sequence != before

    def measure_grid(self, found: Measures) -> dict[str, Array]:
        return {"outside_lipid": outside_lipid(found, self.preparation)}

    def faults(self, found: Measures, general: dict[LeftOut, Array]) -> dict[LeftOut, Array]:
        return brain_faults(found, general, self.preparation)


def _band(signals: Signals) -> Array:
    return signals.coarse(BAND_PPM) / signals.noise[:, None]


class PulseSequence(NamedTuple):
    """What the model of the spectra is simulated for."""

    mhz: float
    echo_time: float
    is_echo_stated: bool
    degrees_per_ppm: float = 0

    @classmethod
    def of(cls, spectra: Spectra) -> "PulseSequence":
        mhz, stated = spectra.mhz or _USUAL_MHZ, spectra.echo_time
        if stated is not None and 0 <= stated <= _LONGEST_ECHO:
            return cls(mhz, stated, is_echo_stated=True)
        return cls(mhz, _USUAL_ECHO_TIMES[0], is_echo_stated=False)

    def match(self, band: Array) -> Match:
        level = tilt_phase(band, BAND_PPM, -self.degrees_per_ppm) if self.degrees_per_ppm else band
        return match_brain(level, self.mhz, self.echo_time)


def _clearest_voxels(found: Mapping[str, Array]) -> Array:
    """The flat indices of a few clear voxels, which speak for the scan."""
    metabolites = np.nan_to_num(np.maximum(found["naa"], found["cho"]))
    # Some of all the strong voxels: the very strongest lie together, and may share a fault.
    strong = np.flatnonzero(metabolites >= metabolites.max() / 2)
    chosen = strong[:: -(-len(strong) // _CLEAREST)]
    return chosen[found["snr"].flat[chosen] + found["stray_lipid"].flat[chosen] > _CLEAR_SNR]


def _with_best_echo_time(band: Array, sequence: PulseSequence) -> tuple[PulseSequence, bool | None]:
    """Short or long, whichever explains these spectra better, and whether it is clearly short.

    Macromolecules and upright multiplets mark a short echo. None if the spectra leave it open.
    """
    tried = [sequence._replace(echo_time=t) for t in (*_USUAL_ECHO_TIMES, *_OTHER_ECHO_TIMES)]
    short, *longer = (float(np.mean(each.match(band).cost)) for each in tried)
    lead = min(longer) - short
    return tried[longer[0] < short], lead > 0 if abs(lead) > _CLEARLY_BETTER else None


def _with_best_tilt(band: Array, sequence: PulseSequence) -> PulseSequence:
    """Add a first-order phase if it clearly explains these spectra better.

    A spin echo has none, and a free slope would only add noise to the zero-order phase.
    """

    def tried(tilts: Array) -> Match:
        found = sequence.match(np.concatenate(tilt_phase(band, BAND_PPM, -tilts[:, None])))
        return Match(*(values.reshape(len(tilts), -1).mean(-1) for values in found))

    # Most scans have no slope, and a nudge either way shows that at little cost.
    nudged = tried(np.array([0, -15, 15]))
    if nudged.unexplained[0] < _GROSS_MISFIT and nudged.cost.argmin() == 0:
        return sequence
    coarse, level = tried(_TILTS), len(_TILTS) // 2
    tilts = _TILTS[coarse.cost.argmin()] + np.arange(-20, 21, 5)
    fine = tried(tilts)
    best = fine.cost.argmin()
    is_better = (
        fine.cost[best] < coarse.cost[level] - _CLEARLY_BETTER
        and fine.unexplained[best] < 0.7 * coarse.unexplained[level]
        # A slope can be told only from peaks that lie apart.
        and min(fine.naa[best], fine.cr[best]) > 0.15 * fine.snr[best]
    )
    return sequence._replace(degrees_per_ppm=float(tilts[best])) if is_better else sequence
