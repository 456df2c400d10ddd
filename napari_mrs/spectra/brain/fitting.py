"""The fit of the brain model to spectra, from a first guess of their line shape.

The amounts of the components are real, and have a Gaussian prior that spans normal brain, glioma
and necrosis. So no one peak has to be there. They serve the checks, and are not concentrations.
"""

from typing import NamedTuple

import numpy as np

from napari_mrs.data import Array

from ..transform import gaussian, phasor
from .components import NAMES
from .search import lipid_share
from .templates import (
    BAND_PPM,
    BASELINE_POWER,
    MARGIN,
    POINTS,
    STEP_PPM,
    STRAY_LIPID,
    STRAY_VARIANCE,
    TIME,
    Templates,
)

# Prior variances, as shares of the signal's energy.
_BASELINE, _POLYNOMIAL, _STRAY, _LIPID_MISFIT = 5e-4, 0.02, 0.05, 1e-4
# No model is exact. Its error in broad peaks dies away early, and must not drown the narrow ones.
_MISFIT = 1e-4
_BROAD = gaussian(0.1, TIME) ** 2
_IS_LATE = (TIME > 6) & (TIME < 30)

_ABOVE_NOISE = 3  # deviations: the least that a height may divide by

# A line shape is (phase, shift, squared Gaussian width, Lorentzian width).
_EXPONENTS = np.array(
    [np.full(POINTS, 1j), 2j * np.pi * TIME, -((np.pi * TIME) ** 2) / np.log(16), -np.pi * TIME]
).astype(np.complex64)
_USUAL_SHAPE = np.array([0, 0, 0.04**2, 0.02])
_SHAPE_PRECISION = np.array([1e-6, 0.15**-2, 0.01**-2, 0.03**-2])
_LONGEST_STEP = np.array([0.5, 0.03, 0.02, 0.08])
_EXCHANGE = np.array([1 / 9, 9])  # Gaussian² and Lorentzian widths that damp a typical line alike

_POLYNOMIALS = np.fft.ifft(np.linalg.qr(np.vander(np.arange(POINTS), 3))[0].T, norm="ortho")
_NUISANCE = np.vstack([_POLYNOMIALS, 1j * _POLYNOMIALS, STRAY_LIPID, 1j * STRAY_LIPID]).astype("c8")
# Rows of the design: components, polynomials, stray lipid, and derivatives by the line shape.
_OWN = slice(len(NAMES))
_SMOOTH = slice(_OWN.stop, _OWN.stop + 2 * len(_POLYNOMIALS))
_STRAYS = slice(_SMOOTH.stop, _OWN.stop + len(_NUISANCE))
_LINEAR = _STRAYS.stop
_IS_LIPID = np.array([name.startswith("lipid") for name in NAMES])
_STAYS_UPRIGHT = ~np.isin(NAMES, ["lac", "ala"])
_IS_NEAR_LIPID = _IS_LIPID | ~_STAYS_UPRIGHT
_SINGLETS = [np.isin(NAMES, names) for names in (["naa", "naag"], ["cr"], ["cho"])]
_PARTS = np.array([np.ones(len(NAMES), bool), _IS_LIPID, *_SINGLETS])


class Match(NamedTuple):
    """What was found in each spectrum. Heights are in units of the noise."""

    phase_deg: Array
    shift_ppm: Array
    linewidth_ppm: Array
    snr: Array  # the tallest of the voxel's own peaks
    tallest_ppm: Array
    naa: Array
    cr: Array
    cho: Array
    lipid: Array  # in phase with the metabolites, and where it belongs
    stray_lipid: Array
    unexplained: Array  # the share of the energy that is neither model nor noise
    cost: Array  # -2 log evidence

    def ratios(self) -> dict[str, Array]:
        """What rules each spectrum, whatever a method was taught. Over 1, the first marks healthy
        brain and the second necrosis."""
        singlet = np.maximum.reduce([self.naa, self.cr, self.cho])
        return {
            "naa_ratio": self.naa / np.maximum(self.cho, self.lipid).clip(_ABOVE_NOISE),
            "lipid_ratio": self.lipid / singlet.clip(_ABOVE_NOISE),
        }


class Fit:
    """Gauss-Newton on a batch of candidates. If `swamped`, stray lipid is expected to dominate."""

    def __init__(self, band: Array, shapes: Array, swamped: bool, model: Templates) -> None:
        self.model, self.swamped = model, swamped
        moved = np.rint(shapes[:, 1] / STEP_PPM).astype(int)
        window = np.take_along_axis(band, MARGIN + moved[:, None] + np.arange(POINTS), -1)
        self.signal = np.fft.ifft(window, norm="ortho")
        self.origin = np.outer(moved * STEP_PPM, [0, 1, 0, 0])
        self.shapes = shapes.copy()

        # Each part of the prior is scaled to the energy of the signal that it has to explain.
        self.total = np.maximum(_energy(self.signal[:, 1:]) - 2 * POINTS, 20)[:, None]
        not_lipid = np.maximum(self.total * (1 - lipid_share(self.signal)[:, None]), 20)
        self.own = not_lipid if swamped else self.total
        self.usual_stray = _STRAY * not_lipid + _LIPID_MISFIT * self.total
        narrow = np.maximum(_energy(self.signal * _IS_LATE) - 2 * _IS_LATE.sum(), 0)[:, None]
        misfit = self.own * (_BASELINE * BASELINE_POWER + _MISFIT * _BROAD) + _MISFIT * narrow
        misfit[:, :1] += (np.abs(self.signal[:, :1]) ** 2 - self.total / 3).clip(0)  # an offset
        self.weights = ((1 + misfit) ** -0.5).astype(np.float32)

        self.design = np.zeros((len(band), _LINEAR + 5, POINTS), np.complex64)  # the data come last
        self.design[:, _OWN.stop : _LINEAR] = _NUISANCE * self.weights[:, None]
        self.amounts = np.zeros((len(band), len(NAMES)), np.float32)

    def run(self, steps: int) -> Match:
        precision = self._precision(self.own, self.total if self.swamped else self.usual_stray)
        for step in range(steps + 1):  # the first finds only the amounts
            decay = self._update_design()
            flat = self.design.view(np.float32)
            products = (flat @ flat.mT).astype(float)
            normal, right = products[:, :-1, :-1] + precision, products[:, :-1, -1]
            pull = (self.shapes - _USUAL_SHAPE) * _SHAPE_PRECISION
            right[:, _LINEAR:] -= pull * (step > 0)
            solution = self._solve(normal, right)
            self._move(solution[:, _LINEAR:])
        misfit = products[:, -1, -1] - np.vecdot(right, solution)
        cost = misfit + np.vecdot(pull, pull / _SHAPE_PRECISION) - 4 * np.log(self.weights).sum(-1)
        cost += np.linalg.slogdet(normal[:, :_LINEAR, :_LINEAR])[1] - self.model.log_determinant
        cost -= np.log(_diagonal(precision)[:, :_LINEAR]).sum(-1)
        noise = 2 * _energy(self.weights)
        unexplained = (misfit - noise) / np.maximum(products[:, -1, -1] - noise, noise)
        if self.swamped:
            # Lipid counts as stray only if, at the phase found, the voxel's own cannot explain it.
            lipid = np.where(_IS_NEAR_LIPID, self.total, self.own)
            normal = products[:, :-1, :-1] + self._precision(lipid, self.usual_stray)
            for _ in range(2):
                solution = self._solve(normal[:, :_LINEAR, :_LINEAR], right[:, :_LINEAR])
        return self._summary(solution.astype(np.float32), decay, unexplained, cost)

    def _move(self, change: Array) -> None:
        """Step the line shapes. What one width cannot give up is taken from the other."""
        old = self.shapes[:, 2:]
        self.shapes = (
            self.shapes + change / (np.abs(change) / _LONGEST_STEP).max(-1).clip(1)[:, None]
        )
        owed = np.minimum(self.shapes[:, 2:], 0)[:, ::-1] * _EXCHANGE
        self.shapes[:, 2:] = (self.shapes[:, 2:].clip(0) + owed).clip(0)
        self.shapes[:, 2:] += old / 4 * ~self.shapes[:, 2:].any(-1, keepdims=True)

    def _precision(self, energy: Array, stray: Array) -> Array:
        """The prior, for components of so much energy and stray lipid of so much."""
        precision = np.zeros((len(energy), _LINEAR + 4, _LINEAR + 4))
        size = np.sqrt(energy)
        precision[:, _OWN, _OWN] = self.model.precision / (size[:, None] * size[..., None])
        diagonal = _diagonal(precision)
        diagonal[:, _SMOOTH] = 1 / (_POLYNOMIAL * self.total)
        diagonal[:, _STRAYS] = 1 / (stray * np.tile(STRAY_VARIANCE, 2))
        diagonal[:, _LINEAR:] = _SHAPE_PRECISION
        return precision

    def _solve(self, normal: Array, right: Array) -> Array:
        """Solve for new amounts, holding near zero those that came out negative the last time."""
        held = normal.copy()
        _diagonal(held)[:, _OWN] *= 1 + 1e3 * ((self.amounts < 0) & _STAYS_UPRIGHT)
        solution = np.linalg.solve(held, right[..., None])[..., 0]
        self.amounts = solution[:, _OWN].astype(np.float32)
        return solution

    def _update_design(self) -> Array:
        """Fill in the rows that depend on the line shape, and return its decay."""
        phase, shift = (self.shapes - self.origin).T[:2]
        decay = np.exp((self.shapes[:, 2:] @ _EXPONENTS[2:].real).clip(-30), dtype=np.float32)
        envelope = decay * self.weights * phasor(np.outer(shift, TIME))
        np.multiply(self.model.fids, envelope[:, None], out=self.design[:, _OWN])
        self.design[:, _OWN] += self.model.tails * self.weights[:, None]
        fitted = self.amounts @ self.model.fids * envelope
        self.design[:, _LINEAR:-1] = _EXPONENTS * fitted[:, None]
        self.design[:, _LINEAR] += 1j * (self.amounts @ self.model.tails) * self.weights
        self.design[:, -1] = self.signal * self.weights * phasor(-phase[:, None] / (2 * np.pi))
        return decay

    def _summary(self, solution: Array, decay: Array, unexplained: Array, cost: Array) -> Match:
        amounts = np.where(_STAYS_UPRIGHT, solution[:, _OWN].clip(0), solution[:, _OWN])
        parts = np.fft.fft((amounts * _PARTS[:, None]) @ self.model.fids * decay, norm="ortho")
        tallest, lipid = np.abs(parts[:2].real).max(-1)
        naa, cr, cho = np.abs(parts[2:]).max(-1)
        stray = solution[:, _STRAYS] @ _NUISANCE[2 * len(_POLYNOMIALS) :]
        phase, shift, gauss_squared, lorentz = self.shapes.T
        # In noise, components and baseline can cancel, and claim a peak that the data lack.
        data = np.fft.fft(self.design[:, -1] / self.weights, norm="ortho").real
        seen = np.abs(data - data.mean(-1, keepdims=True)).max(-1)
        return Match(
            phase_deg=(np.degrees(phase) + 180) % 360 - 180,
            shift_ppm=shift,
            linewidth_ppm=0.5346 * lorentz + np.sqrt(0.2166 * lorentz**2 + gauss_squared),  # Voigt
            snr=np.minimum(tallest, 1.5 * seen),
            tallest_ppm=BAND_PPM[MARGIN + np.abs(parts[0].real).argmax(-1)],
            naa=naa,
            cr=cr,
            cho=cho,
            lipid=lipid,
            stray_lipid=np.abs(np.fft.fft(stray, norm="ortho")).max(-1),
            unexplained=unexplained.clip(0, 1),
            cost=cost,
        )


def _energy(signal: Array) -> Array:
    return np.vecdot(signal, signal).real.astype(float)


def _diagonal(matrices: Array) -> Array:
    return np.einsum("nii->ni", matrices)  # a view that can be written to
