"""A batch of voxels, as one clean signal each that can be read out on any ppm axis."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from napari_mrs.data import WATER_PPM, Array, Preparation, Spectra

from .baseline import mend_first_points
from .combine import average_dynamics, coil_weights, combine_coils, correct_eddy_currents
from .noise import floored_noise, noise_power
from .transform import apodise, resample, shift, to_spectrum, with_dispersion
from .water import remove_water

STEP_PPM = 0.025  # the resolution at which noise is measured, about that of a line in vivo
_WATER_TIME = 3  # s × MHz
_CLEAR_WATER = 100  # times the power of noise


class Suppression(NamedTuple):
    """Where a tissue's water lies, and where its signal does."""

    water_half_width_ppm: float
    signal_ppm: tuple[float, float]


class Sampling(NamedTuple):
    """What a fit has to know of how spectra were recorded."""

    duration: float  # of the FID, in s × MHz
    is_phased: bool = False


def gather(spectra: Spectra, voxels: tuple[Array, ...]) -> Array:
    """The points of some voxels, as (voxels, coils, transients, points)."""
    points = (spectra.spectrum if spectra.fid is None else spectra.fid)[voxels]
    sizes = dict(zip(spectra.dims, points.shape[1:], strict=False))
    if "coil" in sizes:
        points = np.moveaxis(points, 1 + spectra.dims.index("coil"), 1)
    points = points.reshape(len(points), sizes.get("coil", 1), -1, points.shape[-1])
    is_whole = np.isfinite(points).all((1, 3), keepdims=True)
    if np.all(is_whole):
        return points
    # A transient with a gap is emptied, and so dropped, unless the voxel has no other.
    return np.where(is_whole | ~np.any(is_whole, 2, keepdims=True), points, 0)


class Fids:
    """FIDs (voxels, coils, transients, points) of about unit size, combined and rid of water.

    `noise` is that of `coarse`, `water` the height of the water that was there, and `reference`
    the size of the water reference's FID as it was read.
    """

    def __init__(
        self,
        fid: Array,
        scan: Spectra,
        voxels: tuple[Array, ...],
        preparation: Preparation,
        suppression: Suppression | None,
    ) -> None:
        assert scan.dwell and scan.mhz
        self.dwell, self.mhz, self.centre_ppm = scan.dwell, scan.mhz, scan.centre_ppm
        self.preparation, self.suppression = preparation, suppression
        self.maps: dict[str, Array] = {}
        self.reference = np.full(len(fid), np.nan)
        fid = fid[..., : max(_recorded_points(fid), 64)]
        self.fid = self._combined(fid.astype(np.complex64), scan.water, voxels)
        # Noise is measured over a fixed time, so that a longer record does not lower the SNR.
        self.early = min(max(round(1 / (STEP_PPM * self.dwell * self.mhz)), 64), fid.shape[-1])
        self.sampling = Sampling(round(self.early * self.dwell * self.mhz, 1))
        self.water = np.zeros(len(fid))
        if suppression:
            dry = self._without_water(self.fid)
            wet = self.fid - dry
            self.water = np.abs(np.fft.fft(wet[:, : self.early])).max(-1) * self.dwell
            self.dry = mend_first_points(
                dry, self.dwell, self.mhz, self.centre_ppm, suppression.signal_ppm
            )
            self.fid = self.dry if preparation.remove_water else wet + self.dry
        else:
            self.dry = self.fid
        self.noise = floored_noise(np.fft.fft(self.dry[:, : self.early]) * self.dwell)

    def coarse(self, ppm: Array) -> Array:
        """The spectra without water or a window, at a resolution that suits a fit."""
        return to_spectrum(self.dry[:, : self.early], self.dwell, self.mhz, ppm, self.centre_ppm)

    def spectrum(self, ppm: Array, shift_ppm: Array, *, dry: bool = False) -> Array:
        """The apodised spectra, moved up by `shift_ppm`."""
        fid = shift(self.dry if dry else self.fid, self.dwell, shift_ppm * self.mhz)
        fid = apodise(fid, self.dwell, *self.preparation.window)
        return to_spectrum(fid, self.dwell, self.mhz, ppm, self.centre_ppm)

    @property
    def spectrum_noise(self) -> Array:
        window = apodise(np.ones(self.fid.shape[-1]), self.dwell, *self.preparation.window)
        return self.noise * np.sqrt(window @ window / self.early)

    def _without_water(self, fid: Array) -> Array:
        half_width = self.suppression.water_half_width_ppm if self.suppression else 0.25
        return remove_water(fid, self.dwell, self.mhz, self.centre_ppm, half_width)

    def _combined(self, fid: Array, reference: Spectra | None, voxels: tuple[Array, ...]) -> Array:
        water, size = (None, 1) if reference is None else _unit_sized(gather(reference, voxels))
        # Coils that were combined apart have another gain.
        gain = size if water is not None and water.shape[1] == fid.shape[1] else np.nan
        if fid.shape[1] > 1:
            guide = water if water is not None and water.shape[1] == fid.shape[1] else fid
            fid = combine_coils(fid, coil_weights(guide))
        else:
            fid = fid[:, 0]
        if fid.shape[1] > 1:
            # Suppressed water wavers in phase, so it guides the alignment only a little.
            dry = self._without_water(fid)
            wet, norm = fid - dry, np.linalg.norm(dry, axis=(1, 2), keepdims=True)
            share = 0.3 * norm / np.maximum(np.linalg.norm(wet, axis=(1, 2), keepdims=True), norm)
            fid, kept = average_dynamics(fid, self.dwell, self.mhz, dry + share * wet)
            self.maps["dropped_transients"] = (~kept).sum(-1)
        else:
            fid = fid[:, 0]
        if reference is None or water is None or self.suppression is None:
            return fid
        assert reference.dwell
        water = combine_coils(water) if water.shape[1] > 1 else water[:, 0]
        if water.shape[1] > 1:
            water = average_dynamics(water, reference.dwell, self.mhz)[0][:, None]
        times = np.arange(water.shape[-1]) * reference.dwell
        self.reference = gain * _first_point(water[:, 0], times * self.mhz)
        # At the times of the FIDs, and with no turn if it is on resonance.
        water = resample(water[:, 0], times, np.arange(fid.shape[-1]) * self.dwell)
        water = shift(water, self.dwell, (reference.centre_ppm - WATER_PPM) * self.mhz)
        return correct_eddy_currents(fid, water)


class Processed:
    """Spectra that came without a FID. They are taken as apodised and free of water."""

    def __init__(self, spectrum: Array, scan: Spectra) -> None:
        # Rows of a table may be unevenly spaced, and the Hilbert transform needs them even.
        self.ppm = np.linspace(scan.ppm[0], scan.ppm[-1], len(scan.ppm))
        self.points = resample(spectrum.mean((1, 2)), scan.ppm, self.ppm)
        if not np.iscomplexobj(self.points):
            self.points = with_dispersion(self.points)
        self.maps: dict[str, Array] = {}
        self.water, self.reference = np.zeros(len(spectrum)), np.full(len(spectrum), np.nan)
        # Whoever kept only the real part had phased it. It needs two points for each of the FID.
        is_real = np.isrealobj(spectrum)
        self.sampling = Sampling((0.5 if is_real else 1) / (self.ppm[1] - self.ppm[0]), is_real)
        count = max(round((self.ppm[-1] - self.ppm[0]) / STEP_PPM), 32)
        self.noise = floored_noise(self.coarse(np.linspace(self.ppm[0], self.ppm[-1], count)))
        self.spectrum_noise = self.noise

    def coarse(self, ppm: Array) -> Array:
        return resample(self.points, self.ppm, ppm)

    def spectrum(self, ppm: Array, shift_ppm: Array, *, dry: bool = False) -> Array:
        return resample(self.points, self.ppm, ppm - shift_ppm[:, None])


Signals = Fids | Processed


def load_signals(
    scan: Spectra,
    voxels: tuple[Array, ...],
    preparation: Preparation,
    suppression: Suppression | None,
) -> tuple[Signals, Array]:
    """The signals of some voxels that have one, and what each was divided by."""
    points = gather(scan, voxels)
    size = np.abs(points).max((1, 2, 3)).astype(float)
    points = points / size[:, None, None, None]
    if scan.fid is not None:
        return Fids(points, scan, voxels, preparation, suppression), size
    if "scale" in scan.maps:
        size = size * scan.maps["scale"][voxels]
    return Processed(points, scan), size


def stacking_key(scan: Spectra) -> Hashable:
    """Equal for single voxels whose FIDs can be cleaned in one batch, and None for other scans."""
    if scan.fid is None or scan.shape[:3] != (1, 1, 1) or scan.corrections:
        return None
    # Each patient has their own frequency, but a kilohertz moves no peak by 0.0001 ppm.
    sampling = scan.dwell, round(scan.mhz or 0, 3), scan.centre_ppm, _recorded_points(scan.fid)
    return scan.shape, scan.dims, sampling, scan.water and (stacking_key(scan.water) or scan)


def stacked(scans: Sequence[Spectra]) -> Spectra:
    """Single voxels of one `stacking_key`, as a row of a grid."""
    waters = [scan.water for scan in scans if scan.water]
    fid = np.concatenate([scan.fid for scan in scans])
    return replace(scans[0], fid=fid, water=stacked(waters) if waters else None, maps={})


def _recorded_points(fid: Array) -> int:
    """Any zeros after these were filled in."""
    return int(np.flatnonzero(fid.reshape(-1, fid.shape[-1]).any(0)).max(initial=0)) + 1


def _unit_sized(points: Array) -> tuple[Array, Array]:
    """The points of each voxel over their largest, and that divisor."""
    points = np.where(np.isfinite(points), points, 0)
    size = np.abs(points).max((1, 2, 3), keepdims=True)
    return (points / np.where(size > 0, size, 1)).astype(np.complex64), size.ravel().astype(float)


def _first_point(water: Array, time: Array) -> Array:
    """The size of water FIDs at time zero, or NaN if they are lost in noise. Time is in s × MHz.

    The receiver's filter spoils the first points, so a Voigt decay through the next ones gives it.
    """
    early = slice(2, max(int(np.searchsorted(time, _WATER_TIME)), 8))
    size = np.abs(water[:, early]).astype(float)
    logarithm = np.polyfit(time[early], np.log(size + 1e-30).T, 2)[-1]
    is_clear = size.mean(-1) ** 2 > _CLEAR_WATER * noise_power(water)[:, 0]
    return np.where(is_clear, np.exp(logarithm.clip(max=10)), np.nan)
