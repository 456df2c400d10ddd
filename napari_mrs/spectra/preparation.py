"""From a scan as it was read to clean, checked spectra on a common ppm axis."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from napari_mrs.data import WATER_PPM, Array, Basis, LeftOut, Preparation, Spectra
from napari_mrs.errors import InputError, UnstatedError
from napari_mrs.progress import checkpoint

from .baseline import remove_baseline
from .brain.preset import Brain
from .ex_vivo import LOWEST_MHZ, ExVivo
from .preset import Indices, Preset
from .quality import left_out
from .signals import Signals, gather, load_signals, stacked, stacking_key
from .threads import one_blas_thread
from .transform import entropy_phase, rephase, tilt_phase

PRESETS: dict[str, type[Preset]] = {preset.name: preset for preset in (Brain, ExVivo, Preset)}


_BATCH_VOXELS, _BATCH_POINTS = 48, 2**20
_PILOT_VOXELS = 96
_PHASED_ENOUGH_DEG = 20
_MAPS = "phase_deg", "shift_ppm", "snr", "linewidth_hz", "water", "scale", "noise"
_MAPS_IF_FOUND = (
    "outside_lipid",
    "naa_ratio",
    "lipid_ratio",
    "may_be_ringing",
    "unexplained",
    "baseline_roll",
    "dropped_transients",
)

_COMBINED = "coil", "dyn"
_FEWEST_POINTS = 64
_WIDEST_PPM = 1000
_SLACK_PPM = 0.02
_WIDEST_STEP_PPM = 0.05
_WATER_CUT_PPM = 0.55  # a gap this near the water loses no peak


def prepare(
    spectra: Spectra,
    preparation: Preparation,
    mask: Array | None = None,
    basis: Basis | None = None,
) -> Spectra:
    """Clean and check every voxel in `mask`, and put it on `preparation.ppm`.

    The result's `maps` hold the errors found (`phase_deg`, `shift_ppm`), the measures of quality
    (`snr`, `linewidth_hz`, `water`, ...), `usable` and `left_out`. A spectrum times `scale` has its
    measured size, and `noise` is the deviation of one of its points. A voxel that fails a check is
    still prepared; one that is empty or outside the mask is zero.
    """
    run = _Run(spectra, preparation, mask, basis)
    run.measure(run.pilot)
    return run.finished()


def prepare_together(scans: Iterable[Spectra], preparation: Preparation) -> dict[Spectra, Spectra]:
    """What `prepare` gives for those scans that are single voxels, in about half the time.

    Fitting one spectrum is mostly overhead, so voxels that were acquired alike share that step.
    Each is still judged on its own. A scan that is missing from the answer needs `prepare`.
    """
    alike: dict[Hashable, list[_Run]] = defaultdict(list)
    for scan in scans:
        with suppress(InputError):  # `prepare` will say why.
            if (key := stacking_key(scan)) and (run := _Run(scan, preparation)).voxels.size:
                alike[key, run.preset.protocol].append(run)
    for runs in alike.values():
        stack = _Run(stacked([run.scan for run in runs]), preparation)
        stack.measure(stack.voxels)
        for row, run in enumerate(runs):
            run.prepared[:] = stack.prepared[row]
            run.found |= {name: values[[row]] for name, values in stack.found.items()}
    return {run.scan: run.finished() for runs in alike.values() for run in runs}


def preset_for(spectra: Spectra) -> type[Preset]:
    """The preset that suits a scan best, by its field."""
    return ExVivo if (spectra.mhz or 0) >= LOWEST_MHZ else Brain


def within_scan(preparation: Preparation, spectra: Spectra) -> Preparation:
    """The preparation with its preset's ppm range cut to what the scan covers.

    This is for looking at a scan. A range that the user set stays, and a model needs all its own.
    """
    wanted = preparation.ppm
    covered = wanted[(wanted >= spectra.ppm[0]) & (wanted <= spectra.ppm[-1])]
    if preparation.ppm_range or not 2 <= len(covered) < len(wanted):
        return preparation
    return replace(preparation, ppm_range=(float(covered[0]), float(covered[-1])))


class _Run:
    """One scan on its way through, a batch of voxels at a time so that memory stays small."""

    def __init__(
        self,
        scan: Spectra,
        preparation: Preparation,
        mask: Array | None = None,
        basis: Basis | None = None,
    ) -> None:
        _check(scan, preparation, mask)
        self.scan, self.preparation, self.ppm = scan, preparation, preparation.ppm
        self.preset = PRESETS[preparation.preset](scan, preparation, basis or scan.basis)
        shape = scan.shape[:3]
        self.prepared = np.zeros((*shape, len(self.ppm)), np.complex64)
        self.found: dict[str, Array] = defaultdict(lambda: np.full(shape, np.nan, np.float32))
        self.batch = int(np.clip(_BATCH_POINTS // np.prod(self.scan.shape[3:]), 1, _BATCH_VOXELS))
        inside = np.ones(shape, bool) if mask is None else np.asarray(mask, bool)
        size = np.ones(shape)
        for at in self._batches(np.argwhere(inside), "Reading spectra"):
            size[at] = np.abs(gather(self.scan, at)).max((1, 2, 3))
        self.absent = {
            LeftOut.OUTSIDE_MASK: ~inside,
            LeftOut.NO_DATA: ~np.isfinite(size),
            LeftOut.EMPTY: size == 0,
        }
        self.voxels = np.argwhere(~np.logical_or.reduce([*self.absent.values()]))
        # These are measured first. They are spread over the scan, and the preset learns from them.
        is_pilot = np.random.default_rng(0).permutation(len(self.voxels)) < _PILOT_VOXELS
        self.pilot, self.rest = self.voxels[is_pilot], self.voxels[~is_pilot]

    def measure(self, voxels: Array) -> None:
        for at in self._batches(voxels):
            self._measure(at)

    def finished(self) -> Spectra:
        """All that follows once the pilot voxels have been measured."""
        scan, preset, found = self.scan, self.preset, self.found
        with one_blas_thread():
            is_revised = self.voxels.size and preset.revise(found, self._signals_at)
        self.measure(self.voxels if is_revised else self.rest)
        found |= preset.measure_grid(found)
        reasons = left_out(found, self.absent, preset)
        for at in self._batches(self.voxels, "Phasing spectra"):
            self._finish(at)
        echo = {} if preset.is_short_echo is None else {"is_short_echo": preset.is_short_echo}
        maps = {name: found[name] for name in (*_MAPS, *(n for n in _MAPS_IF_FOUND if n in found))}
        return replace(
            scan,
            fid=None,
            processed=(self.prepared, self.ppm),
            dims=(),
            water=None,
            corrections=None,
            maps={**scan.maps, **maps, "usable": reasons == LeftOut.NO, "left_out": reasons},
            metabolites=preset.metabolites(found),
            steps=(*scan.steps, *_steps_taken(preset)),
            header={**scan.header, **echo},
        )

    def _batches(self, voxels: Array, doing: str = "Preparing spectra") -> Iterator[Indices]:
        for start in range(0, len(voxels), self.batch):
            checkpoint(doing, start, len(voxels))
            yield tuple(voxels[start : start + self.batch].T)

    def _signals_at(self, at: Indices) -> Signals:
        return load_signals(self.scan, at, self.preparation, self.preset.suppression)[0]

    @one_blas_thread()
    def _measure(self, at: Indices) -> None:
        """Measure some voxels, and put their spectra on the common axis in units of the noise."""
        signals, size = load_signals(self.scan, at, self.preparation, self.preset.suppression)
        found = self.preset.measure(signals, at) | signals.maps
        found["water"] = signals.water / signals.noise / np.maximum(found["tallest"], 1)
        found["linewidth_hz"] = found["linewidth_ppm"] * (self.scan.mhz or np.nan)
        found["noise"] = signals.spectrum_noise / signals.noise
        found["unit"] = signals.noise * size
        found["reference"] = signals.reference
        if corrections := self.scan.corrections:
            found["shift_ppm"] = found["shift_ppm"] - corrections.shift_ppm[at]
        spectrum = signals.spectrum(self.ppm, -found["shift_ppm"]) / signals.noise[:, None]
        if tilt := self.preset.degrees_per_ppm:
            spectrum = tilt_phase(spectrum, self.ppm, -tilt)
            found["phase_deg"] = found["phase_deg"] + tilt * found["shift_ppm"]
        if "nuisance" in found:
            spectrum -= rephase(found.pop("nuisance"), found["phase_deg"])
        self.prepared[at] = spectrum
        for name, values in found.items():
            if name not in self.found:
                self.found[name] = np.full(
                    self.scan.shape[:3] + values.shape[1:], np.nan, np.float32
                )
            self.found[name][at] = values

    def _finish(self, at: Indices) -> None:
        found, spectrum = self.found, self.prepared[at]
        if (leaked := self.preset.leaked_signal(found, at)) is not None:
            spectrum -= rephase(leaked, found["phase_deg"][at])
        phase = self._phase_to_remove(spectrum, found["phase_deg"][at]).astype(float)
        if corrections := self.scan.corrections:
            phase = phase - corrections.phase_deg[at]
        found["phase_deg"][at] = (phase + 180) % 360 - 180
        spectrum = rephase(spectrum, -phase)
        if self.preparation.remove_baseline:
            spectrum = remove_baseline(spectrum, self.ppm)
        unit = found["unit"][at].astype(float)
        norm = np.linalg.norm(spectrum.real, axis=-1) if self.preparation.normalise else 1 / unit
        norm = np.where(norm > 0, norm, 1)
        self.prepared[at] = spectrum / norm[:, None]
        found["scale"][at] = norm * unit
        found["noise"][at] /= norm

    def _phase_to_remove(self, spectrum: Array, matched: Array) -> Array:
        if self.preparation.phasing == "none" or self.preset.suppression is None:
            return np.zeros(len(spectrum))
        phase = entropy_phase(spectrum) if self.preparation.phasing == "entropy" else matched
        if self.scan.fid is None and not np.iscomplexobj(self.scan.spectrum):
            # Whoever kept only the real part had phased it, and the rebuilt rest is not exact.
            return np.where(np.abs(phase) < _PHASED_ENOUGH_DEG, 0, phase)
        return phase


def _check(spectra: Spectra, preparation: Preparation, mask: Array | None) -> None:
    """Refuse, with the reason, what cannot be prepared."""
    name = spectra.name
    if spectra.nucleus.upper() not in ("1H", "H1"):
        raise InputError(f"{name}: only 1H spectra can be prepared; got {spectra.nucleus}")
    if spectra.fid is not None and spectra.shape[-1] < _FEWEST_POINTS:
        raise InputError(f"{name}: a FID needs {_FEWEST_POINTS} points; got {spectra.shape[-1]}")
    _check_dimensions(spectra, name)
    if (water := spectra.water) is not None and spectra.fid is not None:
        _check_dimensions(water, f"the water reference of {name}")
        if water.fid is None or water.shape[:3] != spectra.shape[:3]:
            raise InputError(
                f"{name}: the water reference must be FIDs on the same {spectra.shape[:3]} voxels; "
                f"got {'processed spectra' if water.fid is None else water.shape[:3]}"
            )
    arrays = {"mask": mask, **(vars(spectra.corrections) if spectra.corrections else {})}
    for what, values in arrays.items():
        if values is not None and np.shape(values) != spectra.shape[:3]:
            raise InputError(
                f"{name}: {what} must have the shape {spectra.shape[:3]}; got {np.shape(values)}"
            )
        if values is not None and not np.isfinite(values).all():
            raise InputError(f"{name}: {what} must be finite; got NaN or infinity")
    _check_axis(spectra, preparation.ppm)


def _check_axis(spectra: Spectra, wanted: Array) -> None:
    name, ppm = spectra.name, spectra.ppm
    low, high = ppm[[0, -1]]
    if spectra.fid is not None and high - low > _WIDEST_PPM:
        raise InputError(
            f"{name}: dwell {spectra.dwell:g} s at {spectra.mhz:g} MHz spans {high - low:.0f} ppm; "
            f"expected under {_WIDEST_PPM}. Check their units"
        )
    slack = max(_SLACK_PPM, (high - low) / len(ppm))
    if wanted[0] < low - slack or wanted[-1] > high + slack:
        raise InputError(
            f"{name}: ppm_range is {wanted[0]:g} to {wanted[-1]:g}, "
            f"but the scan covers only {low:.2f} to {high:.2f} ppm"
        )
    if spectra.fid is not None:
        return
    before, after = ppm[:-1], ppm[1:]
    is_gap = after - before > max(_WIDEST_STEP_PPM, 3 * np.median(after - before))
    is_gap &= (after > wanted[0] + slack) & (before < wanted[-1] - slack)
    is_gap &= (before < WATER_PPM - _WATER_CUT_PPM) | (after > WATER_PPM + _WATER_CUT_PPM)
    if is_gap.any():
        raise InputError(
            f"{name}: ppm_range is {wanted[0]:g} to {wanted[-1]:g}, but the spectra have no points "
            f"from {before[is_gap][0]:.2f} to {after[is_gap][0]:.2f} ppm"
        )


def _check_dimensions(spectra: Spectra, name: str) -> None:
    sizes = dict(zip(spectra.dims, spectra.shape[3:], strict=False))
    if apart := {dim: n for dim, n in sizes.items() if n > 1 and dim not in _COMBINED}:
        found = " and ".join(f"{size} along {dim}" for dim, size in apart.items())
        along = spectra.header.get("along", {})
        entries = {}
        for dim, size in apart.items():
            names = along.get(dim, {}).get("EditCondition", ())
            entries[dim] = [*map(str, names if len({*names}) == size else range(size))]
        # The edited condition has lost its NAA, so it is never the example.
        example = (f"{dim}={'OFF' if 'OFF' in names else 0}" for dim, names in entries.items())
        raise UnstatedError(
            f"{name} holds {found}, which must not be averaged; "
            f"choose with select, such as {','.join(example)}",
            {f"select.{dim}": names for dim, names in entries.items()},
        )


def _steps_taken(preset: Preset) -> list[str]:
    scan, preparation, degrees_per_ppm = preset.scan, preset.preparation, preset.degrees_per_ppm
    sizes = dict(zip(scan.dims, scan.shape[3:], strict=False))
    has_fid, corrects = scan.fid is not None, preset.suppression is not None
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
        f"first-order phase of {degrees_per_ppm:g}°/ppm removed": degrees_per_ppm != 0,
        f"phased by {preparation.phasing}": corrects and preparation.phasing != "none",
        "corrected by hand": scan.corrections is not None,
        f"resampled to {len(ppm)} points from {ppm[0]:g} to {ppm[-1]:g} ppm": True,
        "baseline removed": preparation.remove_baseline,
        "normalised": preparation.normalise,
    }
    return [step for step, was_done in steps.items() if was_done]
