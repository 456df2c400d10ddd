"""A PRESS acquisition: from concentrations to a FID, with the imperfections of a real scan."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.random import Generator

from napari_mrs.data import WATER_PPM, Array, Spectra
from napari_mrs.errors import InputError

from .metabolites import COMPONENTS, LIPID, MACROMOLECULES, METABOLITES

_MHZ_PER_TESLA = 42.577
_POINTS = 1024
_SWEEP_PPM = 15.66  # 1 kHz at 1.5 T
_CARRIER_PPM = 2.7  # the shift for which the voxel is where it was planned
# s at 3 T. Other metabolites have 0.18.
_T2 = {"NAA": 0.27, "NAAG": 0.27, "Cr": 0.16, "PCr": 0.15, "GPC": 0.22, "PCh": 0.22, "Lac": 0.25}


def decay(times: Array, lorentz_hz: Array | float, gauss_hz: Array | float) -> Array:
    """The envelope of a Voigt line, from the full widths of its two parts."""
    return np.exp(-np.pi * lorentz_hz * times - (np.pi * gauss_hz * times) ** 2 / np.log(16))


def complex_noise(rng: Generator, shape: tuple[int, ...]) -> Array:
    """Noise whose real and imaginary parts have a standard deviation of 1 in the spectrum."""
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)) / np.sqrt(shape[-1])


@dataclass(frozen=True)
class Imperfections:
    """The shim, frequency, phase and noise of each voxel. Every field has the voxels' shape."""

    width_ppm: Array  # added by the shim
    shift_ppm: Array
    phase_deg: Array
    snr: Array  # of the peak that 10 mM of NAA would give


@dataclass(frozen=True)
class Scanner:
    tesla: float
    echo_time: float

    def __post_init__(self) -> None:
        if not 0.5 <= self.tesla <= 14.1:
            raise InputError(f"tesla must be from 0.5 to 14.1; got {self.tesla}")
        if not 0 < self.echo_time <= 0.5:
            raise InputError(f"echo_time must be above 0 and at most 0.5 s; got {self.echo_time}")

    @property
    def mhz(self) -> float:
        return self.tesla * _MHZ_PER_TESLA

    @property
    def times(self) -> Array:
        return np.arange(_POINTS) / (_SWEEP_PPM * self.mhz)

    def t2(self, name: str) -> float:
        return _T2.get(name, 0.18) * np.sqrt(3 / self.tesla)

    def basis(self, rng: Generator, tilt: float | None = None) -> Array:
        """(components, points): the FID of 1 mM of each, with one person's broad resonances.

        Each resonance is excited in a slightly different place, so that near the edge of the brain
        or of the excited box one end of the spectrum fades. That is taken as a linear gain,
        whose `tilt` is drawn unless it is given.
        """
        tilt = float(np.clip(rng.normal(0, 0.13), -0.3, 0.3)) if tilt is None else tilt
        fids = {
            **{name: fid + tilt * lever for name, (fid, lever) in _metabolite_fids(self).items()},
            "macromolecules": self._broad(rng, MACROMOLECULES, 0.035, tilt),
            "lipid": self._broad(rng, LIPID, 0.06, tilt),
        }
        return np.array([fids[name] for name in COMPONENTS])

    def norm(self, fid: Array) -> Array:
        """The length of the real spectrum from 0.2 to 4 ppm, at a typical linewidth."""
        ppm = np.fft.fftfreq(_POINTS) * _SWEEP_PPM + WATER_PPM
        spectrum = np.fft.fft(fid * decay(self.times, 0, 0.04 * self.mhz)) - fid[..., :1] / 2
        return np.linalg.norm(spectrum.real[..., (ppm >= 0.2) & (ppm <= 4)], axis=-1)

    def record(
        self, rng: Generator, fid: Array, imperfections: Imperfections, **fields: Any
    ) -> Spectra:
        """Measure tissue FIDs (..., points). The planted errors go into `maps`."""
        lineshape = self._lineshape(rng, imperfections.width_ppm[..., None] * self.mhz)
        naa = np.abs(np.fft.fft(10 * _metabolite_fids(self)["NAA"][0] * lineshape)).max(axis=-1)
        signal = (fid + self._water(rng, fid.shape[:-1])) * lineshape
        signal += self._baseline(rng, fid.shape[:-1]) * naa[..., None]
        turns = imperfections.shift_ppm[..., None] * self.mhz * self.times
        signal *= np.exp(2j * np.pi * turns + 1j * np.radians(imperfections.phase_deg)[..., None])
        signal += complex_noise(rng, fid.shape) * (naa / imperfections.snr)[..., None]
        maps = {
            "planted_shift_ppm": imperfections.shift_ppm,
            "planted_phase_deg": imperfections.phase_deg,
        }
        return Spectra(
            signal.astype(np.complex64),
            dwell=float(self.times[1]),
            mhz=self.mhz,
            echo_time=self.echo_time,
            maps=maps | fields.pop("maps", {}),
            simulated=True,
            **fields,
        )

    def _lines(self, ppm: Array, width_ppm: Array) -> Array:
        """(lines, points): broad lines of unit area."""
        hz, width_hz = (ppm[:, None] - WATER_PPM) * self.mhz, width_ppm[:, None] * self.mhz
        envelope = decay(self.times, 0.35 * width_hz, 0.8 * width_hz)
        return np.exp(2j * np.pi * hz * self.times) * envelope

    def _broad(
        self, rng: Generator, table: tuple[tuple[float, ...], ...], t2: float, tilt: float
    ) -> Array:
        ppm, protons, width_ppm = np.array(table).T
        protons = protons * rng.lognormal(0, 0.2, len(ppm)) * np.exp(-self.echo_time / t2)
        width_ppm = width_ppm * rng.lognormal(0, 0.15) * rng.lognormal(0, 0.1, len(ppm))
        ppm = ppm + rng.normal(0, 0.012) + rng.normal(0, 0.008, len(ppm))
        return protons * (1 + tilt * (ppm - _CARRIER_PPM)) @ self._lines(ppm, width_ppm)

    def _lineshape(self, rng: Generator, width_hz: Array) -> Array:
        """A Voigt line, skewed by a badly shimmed part of the voxel and by an eddy current."""
        lorentz = rng.uniform(0.1, 0.7)
        envelope = decay(self.times, lorentz * width_hz, np.sqrt(1 - lorentz) * width_hz)
        off_resonance = rng.uniform(0, 0.2)
        shoulder = np.exp(2j * np.pi * rng.uniform(-0.8, 0.8) * width_hz * self.times)
        eddy = rng.normal(0, 0.08) * -np.expm1(-self.times / rng.uniform(0.03, 0.15))
        return envelope * (1 - off_resonance + off_resonance * shoulder) * np.exp(1j * eddy)

    def _water(self, rng: Generator, shape: tuple[int, ...]) -> Array:
        """What suppression leaves: a few lines of any phase, up to some tens of times NAA."""
        lines = self._lines(WATER_PPM + rng.normal(0, 0.04, 3), rng.uniform(0.02, 0.09, 3))
        amounts = 50 * rng.lognormal(0, 0.9) * np.exp(2j * np.pi * rng.random(3))
        return (amounts * rng.lognormal(0, 0.3, (*shape, 3))) @ lines

    def _baseline(self, rng: Generator, shape: tuple[int, ...]) -> Array:
        """Signal from outside the voxel: rolls and scalp fat, a few per cent of NAA's height."""
        ppm = np.append(np.linspace(0.5, 4.4, 6), rng.uniform(1.1, 1.6))
        lines = self._lines(ppm, np.append(rng.uniform(0.6, 1.4, 6), rng.uniform(0.15, 0.35)))
        lines /= np.abs(lines).sum(axis=-1, keepdims=True)
        heights = rng.normal(size=(7, 2)) + 0.5 * rng.normal(size=(*shape, 7, 2))
        size = 0.035 * rng.lognormal(0, 0.5) * np.exp(-self.echo_time / 0.1)
        return size * (heights @ [1, 1j]) @ lines


@cache
def _metabolite_fids(scanner: Scanner) -> dict[str, Array]:
    """Each metabolite's FID, and the same with every line scaled by its ppm from the carrier."""
    # Time is split into coarse and fine steps, so that thousands of lines sum as one product.
    coarse, fine = scanner.times[::32], scanner.times[:32]
    fids = {}
    for name, groups in METABOLITES.items():
        lines = [spins.lines(scanner.mhz, scanner.echo_time) for spins in groups]
        hz, amplitudes = map(np.concatenate, zip(*lines, strict=True))
        gains = np.array([np.ones_like(hz), hz / scanner.mhz + WATER_PPM - _CARRIER_PPM])
        starts = (gains * amplitudes)[:, None] * np.exp(2j * np.pi * np.outer(coarse, hz))
        fid = (starts @ np.exp(2j * np.pi * np.outer(hz, fine))).reshape(2, -1)
        fids[name] = fid * np.exp(-(scanner.echo_time + scanner.times) / scanner.t2(name))
    return fids
