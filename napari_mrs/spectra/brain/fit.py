"""Phase, shift and line width together, by fitting a model of brain spectra.

Every shift is tried at a few widths, and Gauss-Newton refines the best guesses. The amounts of the
components are real, and have a Gaussian prior that spans normal brain, glioma and necrosis, so no
one peak has to be there. They serve the checks, and are not concentrations.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from napari_mrs.data import Array

from ..transform import gaussian, phasor
from .basis import (
    BAND_PPM,
    BASELINE_POWER,
    MARGIN,
    NAMES,
    POINTS,
    STEP_PPM,
    STRAY_LIPID,
    STRAY_VARIANCE,
    TIME,
    Templates,
    templates,
)

_STEPS, _LIPID_STEPS = 2, 6  # under much lipid the first guess is rough
_LIPID_RICH = 0.4  # of the energy
_SEEN = 4  # deviations of noise
_SWAMPED_PENALTY = 20  # in -2 log evidence

_SHIFTS_PPM = np.arange(-24, 25) * 0.015
_UNSHIFT = phasor(-np.outer(_SHIFTS_PPM, TIME))
# Most scans are within 0.1 ppm, but phantoms and cold tissue are not, so the penalty levels off.
_SHIFT_PENALTY = np.minimum((_SHIFTS_PPM / 0.07) ** 2, 10)
_WIDTHS_PPM = np.array([0.025, 0.055, 0.1, 0.2])
_GAUSS, _LORENTZ = 0.75 * _WIDTHS_PPM, 0.4 * _WIDTHS_PPM
_WEIGHTS = (1 / np.sqrt(1 + 100 * BASELINE_POWER)).astype(np.float32)
_LIPID_SPACE = np.linalg.qr((STRAY_LIPID * _WEIGHTS).T)[0]
_PAST_LIPID = (1 - gaussian(0.15, TIME)).astype(np.float32)
_SHAPES = 10
_CLOSE = 0.9  # a shift that scores this share of the best is a candidate too
_CLEAR_OF_NOISE = 40
_UPRIGHT = 0.4  # the likeness to typical tissue that settles the sign
_FLIP = np.array([np.pi, 0, 0, 0])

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


def match_brain(band: Array, mhz: float, echo_time: float) -> Match:
    """Fit spectra (spectra, points) that lie on `BAND_PPM` and are divided by their noise.

    Where lipid is strong it is tried both as the voxel's own and as the scalp's, which says nothing
    of the voxel's phase. The fit with the most evidence wins.
    """
    mhz, echo_time = max(round(mhz), 1), round(echo_time, 3)
    band = band.astype(np.complex64)
    signal = np.fft.ifft(band[:, MARGIN:-MARGIN], norm="ortho")
    is_rich = lipid_share(signal) > _LIPID_RICH
    trials = (~is_rich, False, _STEPS), (is_rich, False, _LIPID_STEPS), (is_rich, True, _STEPS)
    tried, fits = [], []
    for among, swamped, steps in trials:
        if among.any():
            rows, shapes = first_guesses(signal[among], mhz, echo_time, without_lipid=swamped)
            tried.append(np.flatnonzero(among)[rows])
            fit = Fit(band[tried[-1]], shapes, swamped, templates(mhz, echo_time)).run(steps)
            fits.append(_doubted(fit) if swamped else fit)
    rows, found = np.concatenate(tried), Match(*map(np.concatenate, zip(*fits, strict=True)))
    order = np.lexsort((found.cost, rows))
    best = order[np.searchsorted(rows[order], np.arange(len(band)))]
    return Match(*(values[best] for values in found))


def _doubted(fit: Match) -> Match:
    """Lipid is taken as the voxel's own unless two singlets are there to say otherwise."""
    is_told = np.median([fit.naa, fit.cr, fit.cho], 0) > _SEEN
    return fit._replace(cost=np.where(is_told, fit.cost + _SWAMPED_PENALTY, np.inf))


def lipid_share(signal: Array) -> Array:
    """How much of the energy of each signal (spectra, POINTS) lies where lipid does."""
    weighted = signal * _WEIGHTS
    lipid = weighted @ _LIPID_SPACE.conj()
    return np.vecdot(lipid, lipid).real / np.maximum(np.vecdot(weighted, weighted).real, 1e-30)


def first_guesses(
    signal: Array, mhz: float, echo_time: float, *, without_lipid: bool = False
) -> tuple[Array, Array]:
    """Candidates for each signal, in units of its noise: their rows, and their line shapes.

    A line shape is (phase in radians, shift, squared Gaussian width, Lorentzian width), in ppm.
    """
    shapes, variance, typical = _principal_shapes(mhz, echo_time)
    signal = signal * _WEIGHTS
    if without_lipid:
        signal = signal - signal @ _LIPID_SPACE.conj() @ _LIPID_SPACE.T
        signal *= _PAST_LIPID
    energy = np.maximum(np.vecdot(signal, signal).real - 2 * _WEIGHTS @ _WEIGHTS, 20)
    variance = energy[:, None, None, None] * variance
    overlap = (signal[:, None] * _UNSHIFT).reshape(-1, POINTS) @ shapes
    overlap = overlap.reshape(len(signal), len(_SHIFTS_PPM), len(_WIDTHS_PPM), _SHAPES)
    shrunk = overlap * (variance / (1 + variance)).astype(np.float32)
    # With real amounts, the best phase is half the angle of this sum, up to a change of sign.
    turned = np.einsum("nswk,nswk->nsw", shrunk, overlap)
    score = (np.einsum("nswk,nswk->nsw", shrunk.view("f4"), overlap.view("f4")) + abs(turned)) / 2
    score = score - np.log1p(variance).sum(-1) - _SHIFT_PENALTY[:, None]

    by_shift = score.max(-1)
    best = by_shift.max(-1, keepdims=True)
    is_candidate = by_shift > np.maximum(_CLOSE * best, _CLEAR_OF_NOISE)
    is_candidate[:, 1:] &= by_shift[:, 1:] > by_shift[:, :-1]
    is_candidate[:, :-1] &= by_shift[:, :-1] >= by_shift[:, 1:]
    is_candidate[np.arange(len(signal)), by_shift.argmax(-1)] = True
    row, shift = np.nonzero(is_candidate)
    width = score[row, shift].argmax(-1)
    phase = np.angle(turned[row, shift, width]) / 2
    amounts = (shrunk[row, shift, width] * np.exp(-1j * phase)[:, None]).real
    likeness = np.vecdot(typical[width], amounts) / (np.linalg.norm(amounts, axis=-1) + 1e-30)
    phase += np.pi * (likeness < 0)
    guesses = np.stack([phase, _SHIFTS_PPM[shift], _GAUSS[width] ** 2, _LORENTZ[width]], -1)
    # Inverted lactate can outweigh all else, and then either way up must be tried.
    is_unsure = (np.abs(likeness) < _UPRIGHT) & (best[row, 0] > _CLEAR_OF_NOISE)
    return np.append(row, row[is_unsure]), np.vstack([guesses, guesses[is_unsure] + _FLIP])


@lru_cache(maxsize=8)
def _principal_shapes(mhz: float, echo_time: float) -> tuple[Array, Array, Array]:
    """For each width: orthonormal shapes, their shares of variance, and a typical mix of them."""
    model = templates(mhz, echo_time)
    envelopes = gaussian(_GAUSS[:, None], TIME) * np.exp(-np.pi * _LORENTZ[:, None] * TIME)
    components = model.fids * (envelopes * _WEIGHTS)[:, None]
    spread = np.linalg.inv(np.linalg.cholesky(model.precision)) @ components
    variance, vectors = np.linalg.eigh((spread @ spread.conj().mT).real)
    variance, vectors = variance[:, -_SHAPES:], vectors[..., -_SHAPES:]
    shapes = vectors.mT @ spread / np.sqrt(variance)[..., None]
    typical = np.vecdot(shapes, (model.tissues.sum(0) @ components)[:, None]).real
    return (
        shapes.reshape(-1, POINTS).conj().T.astype(np.complex64),
        variance / variance.sum(-1, keepdims=True),
        typical / np.linalg.norm(typical, axis=-1, keepdims=True),
    )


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
