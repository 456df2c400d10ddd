"""From a scan as it was read to clean, checked spectra on a common ppm axis."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from napari_mrs.data import Array, LeftOut, Preparation, Spectra
from napari_mrs.progress import checkpoint

from .baseline import remove_baseline
from .brain.acquisition import Acquisition, misfits, pilots, with_best_echo_time, with_best_tilt
from .brain.templates import BAND_PPM
from .ex_vivo import tallest_peak, tissue_shift
from .phase import absorption_phase, entropy_phase
from .quality.faults import left_out
from .quality.lipid import outside_lipid
from .refusals import check
from .signals import Fids, Processed, gather
from .steps import steps_taken
from .transform import rephase, tilt_phase

_BATCH_VOXELS, _BATCH_POINTS = 48, 2**20
_KEPT_BYTES = 2**24
_SAMPLE_PPM = np.linspace(0.4, 4.2, 1901)  # where samples are phased and referenced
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
    if preparation.preset == "brain":
        if run.revise_acquisition():
            run.prepare_all()
        run.found["outside_lipid"] = outside_lipid(run.found, preparation)
    reasons = left_out(run.found, run.absent, spectra, preparation)
    steps = steps_taken(spectra, preparation, run.acquisition.degrees_per_ppm)
    names = [*_MAPS, *(name for name in _MAPS_IF_FOUND if name in run.found)]
    maps = {name: run.found[name] for name in names}
    return replace(
        spectra,
        fid=None,
        processed=(run.prepared, preparation.ppm),
        dims=(),
        water=None,
        corrections=None,
        maps={**spectra.maps, **maps, "usable": reasons == LeftOut.NO, "left_out": reasons},
        steps=(*spectra.steps, *steps),
    )


class _Run:
    """One scan on its way through, a batch of voxels at a time so that memory stays small."""

    def __init__(self, scan: Spectra, preparation: Preparation, mask: Array | None) -> None:
        self.scan, self.preparation = scan, preparation
        self.ppm, self.acquisition = preparation.ppm, Acquisition.of(scan)
        shape = scan.shape[:3]
        self.prepared = np.zeros((*shape, len(self.ppm)), np.complex64)
        self.found: dict[str, Array] = defaultdict(lambda: np.full(shape, np.nan, np.float32))
        self.absent = {
            LeftOut.OUTSIDE_MASK: np.zeros(shape, bool) if mask is None else ~mask,
            LeftOut.NO_DATA: np.zeros(shape, bool),
            LeftOut.EMPTY: np.zeros(shape, bool),
        }

    def prepare_all(self) -> None:
        # Once a block this large has been freed, glibc keeps the batches' memory for reuse, and
        # does not map it anew for each. That saves a fifth of the time.
        np.empty(_KEPT_BYTES, np.uint8)
        voxels = np.argwhere(~self.absent[LeftOut.OUTSIDE_MASK])
        batch = int(np.clip(_BATCH_POINTS // np.prod(self.scan.shape[3:]), 1, _BATCH_VOXELS))
        for start in range(0, len(voxels), batch):
            checkpoint("Preparing spectra", start, len(voxels))
            if loaded := self._load(voxels[start : start + batch]):
                self._prepare(*loaded)

    def revise_acquisition(self) -> bool:
        """Let the best voxels choose what the header does not say. True if that changed."""
        best = pilots(self.found)
        if not best.size:
            return False
        before = self.acquisition
        tilts = self.preparation.phasing != "none" and misfits(self.found["unexplained"].flat[best])
        if tilts or not before.is_echo_stated:
            loaded = self._load(np.transpose(np.unravel_index(best, self.scan.shape[:3])))
            assert loaded
            band = loaded[0].coarse(BAND_PPM) / loaded[0].noise[:, None]
            if not before.is_echo_stated:
                self.acquisition = with_best_echo_time(band, self.acquisition)
            if tilts:
                self.acquisition = with_best_tilt(band, self.acquisition)
        return self.acquisition != before

    def _load(self, voxels: Array) -> tuple[Fids | Processed, tuple[Array, ...], Array] | None:
        """The signals of the voxels that have one, their indices, and their divisors."""
        points = gather(self.scan, tuple(voxels.T))
        size = np.abs(points).max((1, 2, 3)).astype(float)
        self.absent[LeftOut.NO_DATA][*voxels.T] = ~np.isfinite(size)
        self.absent[LeftOut.EMPTY][*voxels.T] = size == 0
        filled = np.isfinite(size) & (size > 0)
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
