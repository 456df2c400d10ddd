"""The preset for brain: it fits every spectrum, and judges each voxel by that fit."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np

from napari_mrs.data import Array, Basis, LeftOut, Metabolites, Preparation, Spectra

from ..concentrations import is_unsuppressed
from ..preset import Indices, Landmark, Measures, Preset
from ..ratios import RATIOS, ratio_of
from ..signals import Signals, Suppression
from ..transform import apodise, resample
from .fit import Fit, as_measured, own_lipid
from .lipid import leaked_share
from .protocol import Protocol
from .quality import CHECKS, grid_measures
from .region import outside_brain

log = logging.getLogger("napari_mrs")

_CLEAREST, _CLEAR_SNR = 8, 10
# A correction by hand that is larger than these says that the fit took the wrong peaks.
_WRONG_SHIFT_PPM, _WRONG_PHASE_DEG = 0.05, 45

_NAMED_PEAKS = {"Ins": 3.56, "Cho": 3.21, "Cr": 3.03, "Glx": 2.35, "NAA": 2.01, "Lac, Lip": 1.31}
_TOO_LITTLE_WATER = (
    "%s: the water reference holds far too little water, so amounts are not given in mM. "
    "Is it suppressed, swapped with the scan, or recorded at another gain?"
)


class Brain(Preset):
    """In vivo brain, healthy or with a glioma."""

    name = "brain"
    suppression = Suppression(water_half_width_ppm=0.45, signal_ppm=(0.0, 5.8))
    landmarks = (
        Landmark("healthy brain", "normal", "naa_ratio", share=0.75),
        Landmark("necrosis", "high", "lipid_ratio", share=0.1),
    )
    named_peaks = _NAMED_PEAKS
    checks = CHECKS
    protocol: Protocol

    def __init__(self, scan: Spectra, preparation: Preparation, basis: Basis | None = None) -> None:
        super().__init__(scan, preparation, basis)
        self.protocol = Protocol.of(scan, basis)

    def measure(self, signals: Signals, at: Indices) -> dict[str, Array]:
        fit = self.protocol.fit(signals)
        found = fit.measures() | {"summary": fit.summary}
        found["nuisance"] = self._as_prepared(fit.nuisance(), fit.summary, at)
        amounts, covariance = self.as_corrected(fit, signals, at).amounts()
        deviations = np.sqrt(np.einsum("nii->ni", covariance))
        keys = list(fit.model.outputs)
        pairs = [[keys.index(key) for key in pair] for pair in self._ratios]
        top, below = np.array(pairs, int).reshape(-1, 2).T
        correlations = covariance[:, top, below] / (deviations[:, top] * deviations[:, below])
        return found | {"amounts": amounts, "deviations": deviations, "correlations": correlations}

    def as_corrected(self, fit: Fit, signals: Signals, at: Indices) -> Fit:
        """The fit, begun anew in each voxel that the user has shifted or phased far from it."""
        if not (by_hand := self.scan.corrections):
            return fit
        phase, shift = by_hand.phase_deg[at], by_hand.shift_ppm[at]
        is_wrong = (np.abs(shift) > _WRONG_SHIFT_PPM) | (np.abs(phase) > _WRONG_PHASE_DEG)
        if not is_wrong.any():
            return fit
        start = fit.state.shape[:, :2] - np.column_stack([np.radians(phase), shift])
        again = self.protocol.fit(signals, start)
        again.state.put(~is_wrong, fit.state.at(~is_wrong))
        return Fit(again.solver, again.state)

    def revise(self, found: Measures, load: Callable[[Indices], Signals]) -> bool:
        """Settle what the header leaves open on a few clear voxels, which speak for the scan."""
        singlet = np.nan_to_num(np.maximum(found["naa"], found["cho"]))
        # Some of all the strong voxels: the very strongest lie together, and may share a fault.
        strong = np.flatnonzero(singlet >= singlet.max() / 2)
        best = strong[:: -(-len(strong) // _CLEAREST)]
        best = best[found["tallest"].flat[best] + found["stray_lipid"].flat[best] > _CLEAR_SNR]
        before = self.protocol
        if best.size:
            misfit, tilt = (
                float(np.median(found[name].flat[best])) * (self.preparation.phasing != "none")
                for name in ("unexplained", "degrees_per_ppm")
            )
            self.protocol = before.completed(
                lambda: load(np.unravel_index(best, singlet.shape)),
                misfit,
                tilt,
            )
        self.degrees_per_ppm = self.protocol.degrees_per_ppm
        self.is_short_echo = self.protocol.is_short_echo
        return self.protocol.differs_from(before)

    def measure_grid(self, found: Measures) -> dict[str, Array]:
        share = leaked_share(found)
        return {"leaked_share": share, **grid_measures(found, share)}

    def outside(self, found: Measures) -> dict[LeftOut, Array]:
        reasons = outside_brain(found, is_box_stated=self.scan.excited is not None)
        if not self.preparation.edge_margin:
            del reasons[LeftOut.EDGE_OF_EXCITED_BOX]
        return reasons

    def leaked_signal(self, found: Measures, at: Indices) -> Array | None:
        """The lipid that is in phase, but which the grid shows to have leaked in."""
        if not (share := found["leaked_share"][at][:, None]).any():
            return None
        summary = found["summary"][at]
        return self._as_prepared(share * own_lipid(summary, self.protocol.model), summary, at)

    def _as_prepared(self, real: Array, summary: Array, at: Indices) -> Array:
        """Fitted curves on the common axis, under the same window as the rest of the spectrum."""
        scan, band = self.scan, self.protocol.band

        def window(time: Array) -> Array:
            if scan.fid is None or not (scan.dwell and scan.mhz):
                return np.ones_like(time)
            weights = apodise(np.ones(scan.shape[-1]), scan.dwell, *self.preparation.window)
            return np.interp(time / (scan.dwell * scan.mhz), range(len(weights)), weights)

        spectra, moved = as_measured(real, summary, band, window)
        moved = moved + (scan.corrections.shift_ppm[at] if scan.corrections else 0)
        return resample(spectra, band.ppm, self.preparation.ppm - moved[:, None])

    def metabolites(self, found: Measures) -> Metabolites:
        protocol, amounts = self.protocol, {}
        ratios: dict[str, Array] = {}
        keys = list(protocol.model.outputs)
        gain = found["unit"] * np.float32(protocol.band.gain * protocol.acquisition.mhz)
        for column, key in enumerate(keys):
            for name, values in ((key, "amounts"), (f"{key}_sd", "deviations")):
                amounts[name] = found[values][..., column] if values in found else gain
        for key in {"lipid", "lipid_methyl"} & amounts.keys():
            # Under lipid from outside, the voxel's own could be anything up to the whole.
            leaked = amounts[key] * found["leaked_share"].astype(np.float32)
            amounts[key] = amounts[key] - leaked
            amounts[f"{key}_sd"] = amounts[f"{key}_sd"] + leaked / 2
        for column, pair in enumerate(self._ratios):
            parts = [amounts[key + suffix] for key in pair for suffix in ("", "_sd")]
            correlation = found["correlations"][..., column] if "amounts" in found else 0
            names = ("_".join(pair) + suffix for suffix in ("", "_sd", "_bound"))
            ratios |= dict(zip(names, ratio_of(*parts, correlation=correlation), strict=True))
        amounts = {name: values * gain for name, values in amounts.items()}
        water, method = self._water(found)
        if water is not None and not is_unsuppressed(water, amounts.get("tcr", 0 * water)):
            log.warning(_TOO_LITTLE_WATER, self.scan.name)
            water, method = None, {}
        method = protocol.record() | method
        return Metabolites(amounts, ratios, water, method, found["leaked_share"], protocol)

    def _water(self, found: Measures) -> tuple[Array | None, dict[str, Any]]:
        """The amount of water, which has two protons, and the timing of its scan."""
        if before := self.scan.metabolites:  # Prepared spectra no longer hold their reference.
            return before.water, {k: v for k, v in before.method.items() if k.startswith("water")}
        if not (water := self.scan.water) or not np.isfinite(found["reference"]).any():
            return None, {}
        timing = {
            "echo_time": water.echo_time,
            "repetition_time": water.header.get("repetition_time"),
        }
        return found["reference"] / 2, {f"water_{name}": s for name, s in timing.items() if s}

    @property
    def _ratios(self) -> list[tuple[str, str]]:
        return [pair for pair in RATIOS if set(pair) <= self.protocol.model.outputs.keys()]
