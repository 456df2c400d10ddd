"""The steps of the fit: Gauss-Newton on a batch of spectra, and new variances between steps.

A spectrum is the model's components under one line shape, plus nuisance signals: the water's tail
and lipid from outside. What is left counts as noise in the FID, from four sources that decay
differently: white noise, narrow errors of line shape, broad errors as of the macromolecules, and
the baseline. The variance of each, and of the nuisance signals, is estimated from the spectrum.
"""

from typing import NamedTuple, Self

import numpy as np
import scipy

from napari_mrs.data import Array

from ..signals import Sampling
from ..transform import gaussian
from . import line_shape
from .band import MARGIN, POINT_PPM
from .line_shape import DEVIATION, PHASE, PHASED_DEVIATION, PIVOT_PPM, SHIFT, TILT, USUAL, Envelopes
from .model import KINDS, SINGLETS, Model, nuisance_signals
from .prior import Prior, diagonal
from .search import Search, energy

# Variances, in shares of the signal's energy.
_FIRST_NOISE = np.array([0, 5e-5, 2e-4, 3e-3])
_LEAST_NOISE = np.array([0, 1e-6, 3e-6, 3e-6])
_FIRST_TAILS, _FIRST_STRAY, _LEAST_NUISANCE, _LIPID_MISFIT = 0.02, 0.01, 1e-4, 1e-4
# Of the noise that was measured, which is too much in a spectrum with no empty part.
_LEAST_WHITE_NOISE = 0.02
_LEAST_ENERGY = 20  # in units of the noise

_NARROW_TIME, _BROAD_PPM, _BASELINE_TIME = 12, 0.06, 0.35
_FEWEST_STEPS, _MOST_STEPS = 2, 5
_CONVERGED = 0.03  # the share by which the singlets may still change
_SHAPE_CONVERGED = 0.08  # and by which the line shape may still change the spectrum
_HOLD = 1e3  # the stiffness that holds an amount near zero
_ROUNDING = 1e-6  # of single precision, which must not make a matrix singular


class State(NamedTuple):
    """All that is known of each spectrum, as the fit goes on. Its unit is the noise."""

    spectrum: Array  # complex, on the band, which has moved by `origin_ppm`
    offset: Array  # its mean, which was taken out
    origin_ppm: Array
    shape: Array
    amounts: Array  # of the components, and then of the nuisance signals
    prior_weights: Array  # with the next, the `Prior`
    prior_components: Array
    nuisance_variance: Array  # of the water's tail, and of stray lipid
    noise_variance: Array  # of each source of noise
    # From the last step: the patterns' weights, what it left, and its columns' products.
    mixture: Array
    residual: Array
    products: Array

    @property
    def prior(self) -> Prior:
        return Prior(self.prior_weights, self.prior_components)

    def at(self, rows: Array) -> Self:
        return type(self)(*(values[rows] for values in self))

    def put(self, rows: Array, other: Self) -> None:
        for values, new in zip(self, other, strict=True):
            values[rows] = new


class Solver:
    """The steps for one model and one sampling of the FID."""

    def __init__(self, model: Model, sampling: Sampling) -> None:
        self.sampling = sampling
        self.precision = DEVIATION**-2
        if sampling.is_phased:
            self.precision[PHASE] = PHASED_DEVIATION**-2
        self.model, self.band, time = model, model.band, model.time
        tails, stray, _ = nuisance_signals(self.band)
        self.nuisance_fids = np.vstack([tails, stray])
        self.is_stray = np.arange(len(self.nuisance_fids)) >= len(tails)
        # The columns: components, nuisance signals, and derivatives by the line shape.
        self.linear = len(model.names) + len(self.nuisance_fids)
        self.own, self.nuisance = slice(len(model.names)), slice(len(model.names), self.linear)
        starts = np.searchsorted(model.kinds, np.arange(len(KINDS) + 1))
        self.by_kind = list(map(slice, starts, starts[1:]))
        self.envelopes = Envelopes(time)
        self.from_pivot_ppm = (self.band.ppm - PIVOT_PPM).astype(np.float32)
        self.is_sampled = time < max(sampling.duration, time[4])
        narrow, broad = np.exp(-time / _NARROW_TIME), gaussian(_BROAD_PPM, time) ** 2
        baseline = (1 + (time / _BASELINE_TIME) ** 2) ** -2
        self.noise_decays = (
            np.array([np.ones_like(time), narrow, broad, baseline]) * self.is_sampled
        )
        # Of each point's two degrees of freedom, about so many are left once the model is fitted.
        self.freedom = 2 - 1.5 / (1 + (time / 3) ** 2)

    def start(
        self, spectra: Array, search: Search, rows: Array, guesses: Array, as_scalp: bool
    ) -> State:
        """Each variance is scaled to the energy of the signal that it has to explain."""
        count, total = len(rows), search.total[rows, None]
        not_lipid = np.maximum(total * (1 - search.lipid_share[rows, None]), _LEAST_ENERGY)
        own = not_lipid if as_scalp else total
        stray = total if as_scalp else _FIRST_STRAY * not_lipid + _LIPID_MISFIT * total
        tails = _FIRST_TAILS * total + (search.whole[rows, None] - total).clip(0)
        noise = own * _FIRST_NOISE
        noise[:, 0] = 1 / self.is_sampled.mean()
        moved = np.rint(guesses[:, SHIFT] / POINT_PPM).astype(int).clip(*self.band.reach)
        window = MARGIN + moved[:, None] + np.arange(2 * self.band.steps)
        shape = np.tile(USUAL, (count, 1))
        shape[:, : guesses.shape[1]] = guesses
        spectra = spectra[rows[:, None], window]
        return State(
            spectra - (offset := spectra.mean(-1, keepdims=True)),
            offset,
            moved * POINT_PPM,
            shape,
            np.zeros((count, self.linear)),
            *Prior.first(self.model, own),
            np.hstack([tails, stray]),
            noise,
            *np.zeros((3, count, 0)),
        )

    def steps(self, state: State, count: int) -> State:
        """Gauss-Newton steps under the same variances. A fresh state first needs its amounts."""
        precision, to_mixture = state.prior.precision(self.model)
        weights = self.weights(state)
        for with_shape in [False] * (not state.residual.size) + [True] * count:
            design = self._design(state, weights, with_shape).view(np.float32)
            products = design @ design.mT
            normal = self._normal(products, precision, state)
            right = products[:, -1, :-1].astype(float)
            if with_shape:
                right[:, self.linear :] -= _unusual(state.shape) * self.precision
            # Amounts that came out negative the last time are held near zero.
            is_held = (state.amounts[:, self.own] < 0) & ~self.model.is_side_chain
            diagonal(normal)[:, self.own] *= 1 + _HOLD * is_held
            solution = _solved(normal, right)
            amounts, change = np.split(solution, [self.linear], -1)
            shape = line_shape.stepped(state.shape, change) if with_shape else state.shape
            state = state._replace(amounts=amounts, shape=shape)
        residual = design[:, -1] - (solution[:, None].astype(np.float32) @ design[:, :-1])[:, 0]
        mixture = np.vecdot(to_mixture, amounts[:, None, self.own])
        return state._replace(mixture=mixture, residual=residual.view("c8"), products=products)

    def converged(self, state: State) -> State:
        """Step on, setting the variances anew each time, until little changes."""
        for _ in range(_FEWEST_STEPS - 1):
            state = self.steps(self._adapted(state), 1)
        active, singlets = np.arange(len(state.shape)), self.model.members[: len(SINGLETS)].T
        for _ in range(_FEWEST_STEPS, _MOST_STEPS + 1):
            before = state.at(active)
            after = self.steps(self._adapted(before), 1)
            state.put(active, after)
            old, new = (each.amounts[:, self.own] @ singlets for each in (before, after))
            is_moving = np.abs(new - old).max(-1) > _CONVERGED * np.abs(new).max(-1) + 0.02
            change, products = after.shape - before.shape, after.products[:, self.linear :]
            moved = np.vecdot(
                change, np.vecdot(products[:, :-1, self.linear : -1], change[:, None])
            )
            active = active[is_moving | (moved > _SHAPE_CONVERGED**2 * products[:, -1, -1])]
            if not active.size:
                break
        return state

    def cost(self, state: State) -> Array:
        """-2 log evidence."""
        precision, allowed = (
            state.prior.precision(self.model)[0],
            state.nuisance_variance[:, 1 * self.is_stray],
        )
        own, nuisance = state.amounts[:, self.own], state.amounts[:, self.nuisance]
        cost = energy(state.residual) + np.vecdot(own, np.vecdot(precision, own[:, None]))
        cost += (nuisance**2 / allowed + np.log(allowed)).sum(-1)
        cost += _unusual(state.shape) ** 2 @ self.precision
        cost -= 4 * np.log(self.weights(state)[:, self.is_sampled]).sum(-1)
        normal = self._normal(state.products, precision, state)
        return cost + np.linalg.slogdet(normal)[1] - np.linalg.slogdet(precision)[1]

    def covariance(self, state: State, rows: Array, widening: float) -> Array:
        """That of sums (sums, components) of the amounts, under a prior so many times as wide."""
        precision = state.prior.precision(self.model)[0] / widening**2
        normal = self._normal(state.products, precision, state)
        padded = np.zeros((len(rows), normal.shape[-1]))
        padded[:, self.own] = rows
        return _solved(normal, np.tile(padded, (len(normal), 1, 1))) @ padded.T

    def weights(self, state: State) -> Array:
        return (
            (state.noise_variance @ self.noise_decays + 1e12 * ~self.is_sampled) ** -0.5
        ).astype(np.float32)

    def phased(self, state: State, *, with_offset: bool = False) -> Array:
        """The real spectra, with the phase found so far taken out."""
        phase, tilt = state.shape.T[[PHASE, TILT], :, None].astype(np.float32)
        angle = phase + tilt * self.from_pivot_ppm
        real = state.spectrum.real * np.cos(angle) + state.spectrum.imag * np.sin(angle)
        return real + (state.offset * np.exp(-1j * phase)).real if with_offset else real

    def kinds(self, amounts: Array, envelopes: Array) -> Array:
        """The FID of each kind (spectra, kinds, time)."""
        fids, amounts = self.model.fids.view(np.float32), amounts.astype(np.float32)
        sums = np.stack([amounts[:, rows] @ fids[rows] for rows in self.by_kind], 1)
        return sums.view(np.complex64) * envelopes

    def _design(self, state: State, weights: Array, with_shape: bool) -> Array:
        """The weighted signals (spectra, columns, time) that are fitted, and then the data."""
        band, columns = self.band, self.linear + with_shape * len(USUAL)
        design = np.empty((len(weights), columns + 1, weights.shape[1]), np.complex64)
        weights = weights.astype(np.complex64)
        envelopes = self.envelopes.of(state.shape, state.origin_ppm) * weights[:, None]
        for kind, rows in enumerate(self.by_kind):
            np.multiply(self.model.fids[rows], envelopes[:, kind, None], out=design[:, rows])
        np.multiply(self.nuisance_fids, weights[:, None], out=design[:, self.nuisance])
        design[:, -1] = band.to_fid(self.phased(state)) * weights
        if with_shape:
            kinds, by_shape = self.kinds(state.amounts, envelopes), design[:, self.linear : -1]
            self.envelopes.derivatives(kinds, whole := kinds.sum(1), by_shape)
            by_tilt = band.to_real(whole / weights.real) * self.from_pivot_ppm
            by_shape[:, TILT] = band.to_fid(by_tilt) * (1j * weights)
        return design

    def _normal(self, products: Array, precision: Array, state: State) -> Array:
        """The inverse of the covariance of all that a step solves for."""
        normal = products[:, :-1, :-1].astype(float)
        on_diagonal = diagonal(normal)
        on_diagonal *= 1 + _ROUNDING
        normal[:, self.own, self.own] += precision
        on_diagonal[:, self.nuisance] += 1 / state.nuisance_variance[:, 1 * self.is_stray]
        on_diagonal[:, self.linear :] += self.precision[: normal.shape[-1] - self.linear]
        return normal

    def _adapted(self, state: State) -> State:
        """Set each variance from what the last step found, by MacKay's fixed-point rule."""
        model, weights = self.model, self.weights(state)
        own, nuisance = state.amounts[:, self.own], state.amounts[:, self.nuisance]
        not_lipid = (own * (model.kinds < KINDS.index("lipid"))).astype(np.float32)
        signal = energy(not_lipid @ model.typical.view(np.float32))[:, None] + _LEAST_ENERGY

        groups = np.array([~self.is_stray, self.is_stray], float).T
        seen = (
            weights**2
            @ np.abs(self.nuisance_fids.T) ** 2
            * state.nuisance_variance[:, 1 * self.is_stray]
        )
        allowed = (
            nuisance**2 @ groups / (seen / (2 + seen) @ groups + 0.5) + _LEAST_NUISANCE * signal
        )

        found = np.abs(state.residual * weights) ** 2 @ self.noise_decays.T
        expected = (self.freedom * weights**2) @ self.noise_decays.T + 0.5 / state.noise_variance
        noise = np.maximum(state.noise_variance * (found / expected) ** 1.5, signal * _LEAST_NOISE)
        noise[:, 0] = noise[:, 0].clip(_LEAST_WHITE_NOISE)
        prior = state.prior.adapted_to(model, own, state.mixture)
        return state._replace(
            prior_weights=prior.weights,
            prior_components=prior.components,
            nuisance_variance=allowed,
            noise_variance=noise,
        )


def _unusual(shapes: Array) -> Array:
    """How far line shapes are from the usual. A phased spectrum may still be upside down."""
    offsets = shapes - USUAL
    offsets[:, PHASE] = (offsets[:, PHASE] + np.pi / 2) % np.pi - np.pi / 2
    return offsets


def _solved(matrices: Array, rights: Array) -> Array:
    """Solve in place by Cholesky, twice as fast as numpy's LU. Several right sides are rows."""
    for matrix, right in zip(matrices, rights, strict=True):
        _, solution, failed = scipy.linalg.lapack.dposv(matrix.T, right.T, lower=1, overwrite_a=1)
        right[:] = np.nan if failed else solution.T
    return rights
