"""A batch of voxels, as one clean signal each that can be read out on any ppm axis."""

from typing import NamedTuple

import numpy as np

from napari_mrs.data import WATER_PPM, Array, Preparation, Spectra

from .baseline import mend_first_points
from .combine import average_dynamics, coil_weights, combine_coils, correct_eddy_currents
from .noise import floored_noise
from .transform import apodise, resample, shift, to_spectrum, with_dispersion
from .water import remove_water

STEP_PPM = 0.025  # the resolution at which noise is measured, about that of a line in vivo


class Suppression(NamedTuple):
    """Where a tissue's water lies, and where its signal does."""

    water_half_width_ppm: float
    signal_ppm: tuple[float, float]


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

    `noise` is that of `coarse`, and `water` the height of the water that was there.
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
        measured = np.flatnonzero(fid.any((0, 1, 2)))[-1] + 1  # zeros after that were filled in
        fid = fid[..., : max(measured, 64)]
        self.fid = self._combined(fid.astype(np.complex64), scan.water, voxels)
        # Noise is measured over a fixed time, so that a longer record does not lower the SNR.
        self.early = min(max(round(1 / (STEP_PPM * self.dwell * self.mhz)), 64), fid.shape[-1])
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
        water = None if reference is None else _unit_sized(gather(reference, voxels))
        if fid.shape[1] > 1:
            guide = water if water is not None and water.shape[1] == fid.shape[1] else fid
            fid = combine_coils(fid, coil_weights(guide))
        else:
            fid = fid[:, 0]
        if fid.shape[1] > 1:
            # Suppressed water wavers in phase, so it guides the alignment only a little.
            dry = self._without_water(fid)
            wet, size = fid - dry, np.linalg.norm(dry, axis=(1, 2), keepdims=True)
            share = 0.3 * size / np.maximum(np.linalg.norm(wet, axis=(1, 2), keepdims=True), size)
            fid, kept = average_dynamics(fid, self.dwell, self.mhz, dry + share * wet)
            self.maps["dropped_transients"] = (~kept).sum(-1)
        else:
            fid = fid[:, 0]
        if reference is None or water is None or self.suppression is None:
            return fid
        return correct_eddy_currents(fid, self._water_phase(water, reference, fid.shape[-1]))

    def _water_phase(self, water: Array, reference: Spectra, points: int) -> Array:
        """The water reference at the times of the FIDs, and with no turn if it is on resonance."""
        assert reference.dwell
        water = combine_coils(water) if water.shape[1] > 1 else water[:, 0]
        if water.shape[1] > 1:
            water = average_dynamics(water, reference.dwell, self.mhz)[0][:, None]
        times = np.arange(water.shape[-1]) * reference.dwell
        water = resample(water[:, 0], times, np.arange(points) * self.dwell)
        return shift(water, self.dwell, (reference.centre_ppm - WATER_PPM) * self.mhz)


class Processed:
    """Spectra that came without a FID. They are taken as apodised and free of water."""

    def __init__(self, spectrum: Array, scan: Spectra) -> None:
        # Rows of a table may be unevenly spaced, and the Hilbert transform needs them even.
        self.ppm = np.linspace(scan.ppm[0], scan.ppm[-1], len(scan.ppm))
        self.points = resample(spectrum.mean((1, 2)), scan.ppm, self.ppm)
        if not np.iscomplexobj(self.points):
            self.points = with_dispersion(self.points)
        self.maps: dict[str, Array] = {}
        self.water = np.zeros(len(spectrum))
        count = max(round((self.ppm[-1] - self.ppm[0]) / STEP_PPM), 32)
        self.noise = floored_noise(self.coarse(np.linspace(self.ppm[0], self.ppm[-1], count)))
        self.spectrum_noise = self.noise

    def coarse(self, ppm: Array) -> Array:
        return resample(self.points, self.ppm, ppm)

    def spectrum(self, ppm: Array, shift_ppm: Array, *, dry: bool = False) -> Array:
        return resample(self.points, self.ppm, ppm - shift_ppm[:, None])


Signals = Fids | Processed


def _unit_sized(points: Array) -> Array:
    points = np.where(np.isfinite(points), points, 0)
    size = np.abs(points).max((1, 2, 3), keepdims=True)
    return (points / np.where(size > 0, size, 1)).astype(np.complex64)
