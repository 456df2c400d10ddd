"""From a scan as it was read to clean, checked spectra on a common ppm axis."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from napari_mrs.data import Array, LeftOut, Preparation, Spectra
from napari_mrs.progress import checkpoint

from . import quality
from .acquisition import Acquisition, misfits, with_best_echo_time, with_best_tilt
from .baseline import remove_baseline
from .checks import check
from .ex_vivo import tallest_peak, tissue_shift
from .lipid import outside_lipid
from .phase import absorption_phase, entropy_phase
from .signals import Fids, Processed, gather
from .templates import BAND_PPM
from .transform import rephase, tilt_phase

_BATCH_VOXELS, _BATCH_POINTS = 48, 2**20
_KEPT_BYTES = 2**24
_PILOTS = 8  # voxels that speak for the scan
_SAMPLE_PPM = np.linspace(0.4, 4.2, 1901)  # where samples are phased and referenced
_CLEAR_SNR = 10
_PHASED_ENOUGH_DEG = 20
_MAPS = "phase_deg", "shift_ppm", "snr", "linewidth_hz", "water", "scale", "noise"
_MAPS_IF_FOUND = "outside_lipid", "naa_ratio", "lipid_ratio", "unexplained", "dropped_transients"


def prepare(spectra: Spectra, preparation: Preparation, mask: Array | None = None) -> Spectra:
    """Clean and check every voxel in `mask`, and put it on `preparation.ppm`.

    The result's `maps` hold the errors found (`phase_deg`, `shift_ppm`), the measures of quality
    (`snr`, `linewidth_hz`, `water`, ...), `usable` and `left_out`. A spectrum times `scale` has its
    measured size, and `noise` is the deviation of one of its points. A voxel that fails a check is
    still prepared; one that is empty or outside the mask is zero.
    """
    check(spectra, preparation, mask)
    run = _Run(spectra, preparation, None if mask is None else np.asarray(mask, bool))
    run.prepare_all()
    if preparation.preset == "brain" and run.revise_acquisition():
        run.prepare_all()
    left_out = run.left_out()
    names = [*_MAPS, *(name for name in _MAPS_IF_FOUND if name in run.found)]
    maps = {name: run.found[name] for name in names}
    return replace(
        spectra,
        fid=None,
        processed=(run.prepared, preparation.ppm),
        dims=(),
        water=None,
        corrections=None,
        maps={**spectra.maps, **maps, "usable": left_out == LeftOut.NO, "left_out": left_out},
        steps=(*spectra.steps, *_steps(spectra, preparation, run.acquisition)),
    )


class _Run:
    """One scan on its way through, a batch of voxels at a time so that memory stays small."""

    def __init__(self, scan: Spectra, preparation: Preparation, mask: Array | None) -> None:
        self.scan, self.preparation = scan, preparation
        self.ppm, self.acquisition = preparation.ppm, Acquisition.of(scan)
        shape = scan.shape[:3]
        self.prepared = np.zeros((*shape, len(self.ppm)), np.complex64)
        self.found: dict[str, Array] = defaultdict(lambda: np.full(shape, np.nan, np.float32))
        self.is_inside = np.ones(shape, bool) if mask is None else mask
        self.is_finite, self.is_filled = np.ones(shape, bool), np.zeros(shape, bool)

    def prepare_all(self) -> None:
        # Once a block this large has been freed, glibc keeps the batches' memory for reuse, and
        # does not map it anew for each. That saves a fifth of the time.
        np.empty(_KEPT_BYTES, np.uint8)
        voxels = np.argwhere(self.is_inside)
        batch = int(np.clip(_BATCH_POINTS // np.prod(self.scan.shape[3:]), 1, _BATCH_VOXELS))
        for start in range(0, len(voxels), batch):
            checkpoint("Preparing spectra", start, len(voxels))
            if loaded := self._load(voxels[start : start + batch]):
                self._prepare(*loaded)

    def revise_acquisition(self) -> bool:
        """Let the best voxels choose what the header does not say. True if that changed."""
        metabolites = np.nan_to_num(np.maximum(self.found["naa"], self.found["cho"]))
        # Some of all the strong voxels: the very strongest lie together, and may share a fault.
        strong = np.flatnonzero(metabolites >= metabolites.max() / 2)
        best = strong[:: -(-len(strong) // _PILOTS)]
        signal = self.found["snr"].flat[best] + self.found["stray_lipid"].flat[best]
        best = best[signal > _CLEAR_SNR]
        if not best.size:
            return False
        before = self.acquisition
        tilts = self.preparation.phasing != "none" and misfits(self.found["unexplained"].flat[best])
        if tilts or not before.is_echo_stated:
            loaded = self._load(np.transpose(np.unravel_index(best, metabolites.shape)))
            assert loaded
            band = loaded[0].coarse(BAND_PPM) / loaded[0].noise[:, None]
            if not before.is_echo_stated:
                self.acquisition = with_best_echo_time(band, self.acquisition)
            if tilts:
                self.acquisition = with_best_tilt(band, self.acquisition)
        return self.acquisition != before

    def left_out(self) -> Array:
        if self.preparation.preset == "brain":
            self.found["outside_lipid"] = outside_lipid(self.found, self.preparation)
        faults = quality.faults(self.found, self.scan, self.preparation)
        if self.scan.fid is None and "left_out" in self.scan.maps:
            # Prepared once already: the water, for one, is gone and cannot be judged again.
            before = self.scan.maps["left_out"]
            for reason in map(LeftOut, np.unique(before[before > 0])):
                faults[reason] = faults.get(reason, False) | (before == reason)
        if corrections := self.scan.corrections:
            faults = {reason: where & (corrections.keep <= 0) for reason, where in faults.items()}
        first = {
            LeftOut.OUTSIDE_MASK: ~self.is_inside,
            LeftOut.NO_DATA: ~self.is_finite,
            LeftOut.EMPTY: ~self.is_filled,
            LeftOut.REJECTED_BY_HAND: corrections.keep < 0 if corrections else False,
        }
        where = [*first.values(), *faults.values()]
        return np.select(where, [*first, *faults], LeftOut.NO).astype(np.uint8)

    def _load(self, voxels: Array) -> tuple[Fids | Processed, tuple[Array, ...], Array] | None:
        """The signals of the voxels that have one, their indices, and their divisors."""
        points = gather(self.scan, tuple(voxels.T))
        size = np.abs(points).max((1, 2, 3)).astype(float)
        self.is_finite[*voxels.T] = np.isfinite(size)
        self.is_filled[*voxels.T] = filled = np.isfinite(size) & (size > 0)
        if not filled.any():
            return None
        at, size = tuple(voxels[filled].T), size[filled]
        points = points[filled] / size[:, None, None, None]
        if self.scan.fid is None:
            if "scale" in self.scan.maps:
                size = size * self.scan.maps["scale"][at]
            return Processed(points, self.scan), at, size
        return Fids(points, self.scan, at, self.preparation), at, size

    def _prepare(self, signals: Fids | Processed, at: tuple[Array, ...], size: Array) -> None:
        preparation = self.preparation
        found = self._measure(signals)
        found["water"] = signals.water / signals.noise / np.maximum(found["snr"], 1)
        found["linewidth_hz"] = found["linewidth_ppm"] * (self.scan.mhz or np.nan)
        found["unit"] = signals.noise * size
        if corrections := self.scan.corrections:
            found["shift_ppm"] = found["shift_ppm"] - corrections.shift_ppm[at]
        spectrum = signals.spectrum(self.ppm, -found["shift_ppm"])
        if tilt := self.acquisition.degrees_per_ppm:
            spectrum = tilt_phase(spectrum, self.ppm, -tilt)
            found["phase_deg"] = found["phase_deg"] + tilt * found["shift_ppm"]
        found["phase_deg"] = self._phase_to_remove(spectrum, found["phase_deg"])
        if corrections:
            found["phase_deg"] = found["phase_deg"] - corrections.phase_deg[at]
        found["phase_deg"] = (found["phase_deg"] + 180) % 360 - 180
        spectrum = rephase(spectrum, -found["phase_deg"])
        if preparation.remove_baseline:
            spectrum = remove_baseline(spectrum, self.ppm)
        norm = np.linalg.norm(spectrum.real, axis=-1) if preparation.normalise else 1 / size
        norm = np.where(norm > 0, norm, 1)
        self.prepared[at] = spectrum / norm[:, None]
        found |= {"scale": norm * size, "noise": signals.spectrum_noise / norm}
        for name, values in (found | signals.maps).items():
            self.found[name][at] = values

    def _measure(self, signals: Fids | Processed) -> dict[str, Array]:
        """The errors and the heights in each voxel, in the way that suits the tissue."""
        if self.preparation.preset == "brain":
            band = signals.coarse(BAND_PPM) / signals.noise[:, None]
            match = self.acquisition.match(band)
            return match._asdict() | match.ratios()
        phase = shift = np.zeros(len(signals.noise))
        ppm = _SAMPLE_PPM if self.preparation.preset == "ex-vivo" else self.ppm
        spectrum = signals.spectrum(ppm, shift, dry=True)
        real = np.abs(spectrum) if self.scan.fid is not None else spectrum.real
        if self.preparation.preset == "ex-vivo":
            phase = absorption_phase(spectrum, ppm)
            real = rephase(spectrum, -phase).real
            shift = tissue_shift(real, ppm)
        height, width = tallest_peak(real, ppm)
        return {
            "phase_deg": phase,
            "shift_ppm": shift,
            "snr": height / signals.spectrum_noise,
            "linewidth_ppm": width,
        }

    def _phase_to_remove(self, spectrum: Array, matched: Array) -> Array:
        if self.preparation.phasing == "none" or self.preparation.preset == "none":
            return np.zeros(len(spectrum))
        phase = entropy_phase(spectrum) if self.preparation.phasing == "entropy" else matched
        if self.scan.fid is None and not np.iscomplexobj(self.scan.spectrum):
            # Whoever kept only the real part had phased it, and the rebuilt rest is not exact.
            return np.where(np.abs(phase) < _PHASED_ENOUGH_DEG, 0, phase)
        return phase


def _steps(scan: Spectra, preparation: Preparation, acquisition: Acquisition) -> list[str]:
    sizes = dict(zip(scan.dims, scan.shape[3:], strict=False))
    has_fid, corrects = scan.fid is not None, preparation.preset != "none"
    window, hz = preparation.window
    ppm = preparation.ppm
    steps = {
        "coils combined": sizes.get("coil", 1) > 1,
        "transients averaged": sizes.get("dyn", 1) > 1,
        "eddy currents corrected": has_fid and corrects and scan.water is not None,
        "water removed": has_fid and corrects and preparation.remove_water,
        "half-Hann window": has_fid and window == "hann",
        f"{hz:g} Hz {window} window": has_fid and window != "hann" and hz > 0,
        f"referenced as {preparation.preset}": corrects,
        f"first-order phase of {acquisition.degrees_per_ppm:g}°/ppm removed": (
            acquisition.degrees_per_ppm != 0
        ),
        f"phased by {preparation.phasing}": corrects and preparation.phasing != "none",
        "corrected by hand": scan.corrections is not None,
        f"resampled to {len(ppm)} points from {ppm[0]:g} to {ppm[-1]:g} ppm": True,
        "baseline removed": preparation.remove_baseline,
        "normalised": preparation.normalise,
    }
    return [step for step, was_done in steps.items() if was_done]
