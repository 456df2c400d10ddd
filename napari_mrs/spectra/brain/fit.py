"""The linear-combination fit, which finds phase, shift, line shape and amounts together."""

from collections.abc import Callable
from functools import cached_property, lru_cache

import numpy as np

from napari_mrs.data import Array

from ..signals import Sampling
from ..transform import moving_mean, phasor, with_dispersion
from .band import MARGIN, POINT_PPM, Band
from .line_shape import PHASE, PIVOT_PPM, SHIFT, TILT, USUAL, Envelopes, full_width
from .model import KINDS, SINGLETS, Model, nuisance_signals
from .prior import diagonal
from .search import Search, energy
from .solver import Solver, State

_LIPID_RICH = 0.4  # of the energy
_FIRST_STEPS, _LIPID_STEPS = 1, 3  # under much lipid the first guess is rough
_SCALP_PENALTY, _DECISIVE = 20, 1e4  # in -2 log evidence
_VISIBLE = 4  # the height of a peak, in deviations of noise
_MEDIAN_SQUARE = 0.455  # of a standard normal
_EDGE = 8  # points, where the band cuts through peaks
_USUAL_BASELINE = 0.25  # of the tallest peak
_ROLL_POINTS = 16
_STEP_REACHES = 1, 4, 8, 16  # points
_OVER_THE_DATA = 1.5  # the most by which a fitted peak is believed to exceed the tallest point
_METHYL_BELOW_PPM, _SINGLETS_FROM_PPM = 1.05, 1.8
_PROTONS = np.array([3, 3, 9])  # in each singlet

# The prior was set from the same spectrum, so deviations are those under a wider one.
_WIDENING = 2
# No basis is exact, as real pulses are not ideal. These are shares, for singlets and the rest.
_BASIS_ERRORS = 0.02, 0.06

_solver_for = lru_cache(maxsize=32)(Solver)


def fit_spectra(
    spectra: Array, model: Model, sampling: Sampling, start: Array | None = None
) -> "Fit":
    """Fit spectra (spectra, points) that lie on the band's `wide_ppm`, in units of their noise.

    `start` gives each one's phase and shift. Without it, every likely start is tried, and the one
    with the most evidence goes on. Strong lipid is fitted both as the voxel's own and as the
    scalp's, which says nothing of the voxel's phase.
    """
    every = np.arange(len(spectra))
    spectra = spectra.astype(np.complex64)
    solver, search = _solver_for(model, sampling), Search(spectra[:, MARGIN:-MARGIN], model)
    if start is not None:
        state = solver.steps(solver.start(spectra, search, every, start, False), _LIPID_STEPS)
        return Fit(solver, solver.converged(state))
    is_rich = search.lipid_share > _LIPID_RICH

    def best(among: Array, steps: int, *, as_scalp: bool = False) -> State:
        rows, guesses = search.guesses(among, past_lipid=as_scalp)
        state = solver.steps(solver.start(spectra, search, rows, guesses, as_scalp), steps)
        cost = np.zeros(len(rows))
        if as_scalp:  # The singlets show only once the variances have settled.
            state = solver.converged(state)
            cost -= _DECISIVE * Fit(solver, state).is_healthy
        if (has_rival := np.bincount(rows)[rows] > 1).any():
            cost[has_rival] += solver.cost(state.at(has_rival))
        order = np.lexsort((cost, rows))
        return state.at(order[np.searchsorted(rows[order], every[among])])

    groups = (~is_rich, _FIRST_STEPS), (is_rich, _LIPID_STEPS)
    parts = [best(among, steps) for among, steps in groups if among.any()]
    joined = State(*map(np.concatenate, zip(*parts, strict=True)))
    state = solver.converged(joined.at(np.argsort(np.append(every[~is_rich], every[is_rich]))))
    if is_rich.any():
        scalp = Fit(solver, best(is_rich, _FIRST_STEPS, as_scalp=True))
        is_better = _is_scalp(scalp, Fit(solver, state.at(is_rich)))
        state.put(every[is_rich][is_better], scalp.state.at(is_better))
    return Fit(solver, state)


def _is_scalp(scalp: "Fit", own: "Fit") -> Array:
    """Whether lipid is the scalp's. It is the voxel's own unless two singlets say otherwise.

    Under very much lipid the evidence tells only which fit has the lipid's shape best. So a fit
    that finds healthy brain wins over one that misses it.
    """
    (naa, cr, cho), own_cr = scalp.singlets.T, own.singlets[:, 1]
    # NAA over choline is healthy brain, which makes no lipid of its own.
    penalty = np.where(naa > cho, -_SCALP_PENALTY, _SCALP_PENALTY)
    is_likelier = (np.median(scalp.singlets, -1) > _VISIBLE) & (scalp.cost + penalty < own.cost)
    return is_likelier | scalp.is_healthy & (~own.is_healthy | (cr > 2 * own_cr))


def has_healthy_ratios(naa: Array, cr: Array, cho: Array) -> Array:
    """By the singlets' heights. Lipid at 2 ppm can pass for NAA, but brings no creatine with it."""
    return (naa > cho) & (cr > np.maximum(0.6 * cho, naa / 4))


class Fit:
    """What was found in a batch of spectra, in units of their noise."""

    def __init__(self, solver: Solver, state: State) -> None:
        self.solver, self.state, self.model, self.band = solver, state, solver.model, solver.band
        own, nuisance = state.amounts[:, solver.own], state.amounts[:, solver.nuisance]
        self.components = np.where(self.model.is_side_chain, own, own.clip(0))
        self.stray = nuisance[:, solver.is_stray].astype(np.float32)
        self.envelopes = solver.envelopes.of(state.shape, state.origin_ppm)

    @property
    def cost(self) -> Array:
        return self.solver.cost(self.state)

    @property
    def is_healthy(self) -> Array:
        """Whether all three singlets are clear, and in the proportions of healthy brain."""
        return (self.singlets.min(-1) > _VISIBLE) & has_healthy_ratios(*self.singlets.T)

    @cached_property
    def singlets(self) -> Array:
        """The heights (spectra, 3) of NAA, creatine and choline."""
        count = len(SINGLETS)
        amounts = self.components * ~self.model.is_side_chain @ self.model.members[:count].T
        areas = np.abs(self.envelopes[:, :count]).sum(-1) + 0.5
        return amounts * _PROTONS * areas / np.sqrt(self.band.steps)

    def amounts(self) -> tuple[Array, Array]:
        """The model's outputs (spectra, outputs), and their covariance."""
        rows = np.array(list(self.model.outputs.values()))
        amounts = self.components @ rows.T
        covariance = self.solver.covariance(self.state, rows, _WIDENING)
        is_singlet = rows @ self.model.of_kind(*SINGLETS) > 0
        diagonal(covariance)[:] += (np.where(is_singlet, *_BASIS_ERRORS) * amounts) ** 2
        return amounts, covariance

    @cached_property
    def curves(self) -> dict[str, Array]:
        """Real spectra on the band: the data, and the parts that add up to it."""
        solver, state, band = self.solver, self.state, self.band
        weights = solver.weights(state)
        kinds = solver.kinds(self.components, self.envelopes)
        is_baseline = (state.noise_variance[:, -1:] * solver.noise_decays[-1] * weights**2).astype(
            np.float32
        )
        data = solver.phased(state, with_offset=True)
        nuisance = state.amounts[:, solver.nuisance].astype(np.float32)
        left = band.to_fid(solver.phased(state)) - kinds.sum(1) - nuisance @ solver.nuisance_fids
        fids = {
            "metabolites": kinds[:, :-2].sum(1),
            "macromolecules": kinds[:, -2],
            "lipid": kinds[:, -1],
            "stray lipid": self.stray @ nuisance_signals(band).stray,
            "residual": left * solver.is_sampled * (1 - is_baseline),
        }
        parts = dict(zip(fids, band.to_real(np.array(list(fids.values()))), strict=True))
        parts["stray lipid"] += (self.stray @ nuisance_signals(band).stray_levels)[:, None]
        parts["residual"] -= parts["residual"].mean(-1, keepdims=True)
        return {"data": data, **parts, "baseline": data - sum(parts.values())}

    def parts(self, groups: Array) -> Array:
        """The real spectra (spectra, groups, points) of some groups (groups, components)."""
        fids = self.model.fids * self.envelopes[:, self.model.kinds] * self.components[..., None]
        return self.band.to_real(groups @ fids)

    def measures(self) -> dict[str, Array]:
        """What the checks measure. Heights are those of the fitted curves."""
        state, band, curves = self.state, self.band, self.curves
        tissue, residual = curves["metabolites"] + curves["macromolecules"], curves["residual"]
        peaks = curves["data"] - curves["baseline"]
        broad = curves["macromolecules"] + curves["lipid"]
        # In noise, components and baseline can cancel, and claim a peak that the data lack.
        seen = _OVER_THE_DATA * np.abs(curves["data"] - np.median(curves["data"], -1)[:, None]).max(
            -1
        )
        stray = np.fft.fft(self.stray @ nuisance_signals(band).stray, band.steps, norm="ortho")
        # Noise lies all along the band and misfit does not, so a median shows any that is smoothed.
        noise = len(band.ppm) * (np.median(residual**2, -1) / _MEDIAN_SQUARE).clip(1)
        unexplained = (energy(residual) - noise) / (energy(peaks) - noise).clip(noise)
        (is_under, trend), is_phased = _trend(band), self.solver.sampling.is_phased
        # With the residual's slow part, so that a stiff baseline hides no roll.
        slow = curves["baseline"] + curves["stray lipid"] + moving_mean(residual, _ROLL_POINTS)
        under = slow[:, is_under]
        return {
            "phase_deg": (np.degrees(state.shape[:, PHASE]) + 180) % 360 - 180,
            "shift_ppm": state.shape[:, SHIFT],
            "linewidth_ppm": full_width(state.shape),
            "tallest": np.minimum(np.abs(tissue + curves["lipid"]).max(-1), seen),
            "tissue": np.minimum(np.abs(tissue).max(-1), seen),
            **dict(zip(("naa", "cr", "cho"), self.singlets.T, strict=True)),
            "metabolites": np.abs(curves["metabolites"]).max(-1),
            "methyl": broad[:, band.ppm < _METHYL_BELOW_PPM].max(-1, initial=0),
            "other_broad": broad[:, band.ppm >= _METHYL_BELOW_PPM].max(-1, initial=0),
            "degrees_per_ppm": np.degrees(state.shape[:, TILT]),
            "lipid": curves["lipid"].max(-1),
            "ace_suc": self._height_of("ace", "suc"),
            "stray_lipid": np.abs(stray).max(-1),
            "roll": np.ptp(under - under @ trend @ trend.T, -1),
            "unexplained": unexplained.clip(0, 1),
            "step": _largest_step(state.spectrum.real) if is_phased else 0 * noise,
            "is_turned_over": is_phased * (np.cos(state.shape[:, PHASE]) < 0),
            "missed_peak": (np.abs(residual[:, _EDGE:-_EDGE]).max(-1) - _VISIBLE)
            / np.ptp(peaks, -1).clip(_VISIBLE),
        }

    def _height_of(self, *names: str) -> Array:
        """The tallest peak of some metabolites of the kind "other"."""
        fids = self.components * np.isin(self.model.names, names) @ self.model.fids
        return self.band.to_real(fids * self.envelopes[:, KINDS.index("other")]).max(-1)

    def nuisance(self) -> Array:
        """The real spectra of the stray lipid, with any baseline beyond the usual."""
        baseline, own = self.curves["baseline"], self.curves["metabolites"] + self.curves["lipid"]
        usual = _USUAL_BASELINE * np.abs(own).max(-1, keepdims=True)
        share = 1 - usual / np.abs(baseline).max(-1, keepdims=True).clip(1e-9)
        return self.curves["stray lipid"] + baseline * share.clip(0)

    @property
    def summary(self) -> Array:
        """The place of the band, the line shape and the lipids' amounts, as a row a spectrum."""
        own = self.components[:, self.model.of_kind("lipid")]
        return np.column_stack([self.state.origin_ppm, self.state.shape, own])


def own_lipid(summary: Array, model: Model) -> Array:
    """The real spectra of the lipid that is in phase, from `Fit.summary`."""
    origin, shape, amounts = np.split(summary, [1, 1 + len(USUAL)], -1)
    envelope = Envelopes(model.time).of(shape, origin[:, 0])[:, -1]
    return model.band.to_real(amounts @ model.fids[model.of_kind("lipid")] * envelope)


def as_measured(
    real: Array, summary: Array, band: Band, window: Callable[[Array], Array]
) -> tuple[Array, Array]:
    """Fitted curves as complex spectra under a window, and how far each band is out of place."""
    origin, shape = summary[:, 0], summary[:, 1:]
    spectra = with_dispersion(real, lambda turns: window(turns / POINT_PPM))
    tilt = phasor(np.outer(shape[:, TILT], band.ppm - PIVOT_PPM) / (2 * np.pi))
    return spectra * tilt, origin - shape[:, SHIFT]


def _largest_step(real: Array) -> Array:
    """The largest sudden and lasting change of level, over the range. No peak gives one."""
    middle = np.arange(_STEP_REACHES[-1], real.shape[-1] - _STEP_REACHES[-1])
    sudden, a, b, c = (real[:, middle + k] - real[:, middle - k] for k in _STEP_REACHES)
    usual = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))  # their median
    lasting = np.minimum(np.abs(sudden), np.sign(sudden) * usual).max(-1)
    # Many steps pass for noise themselves, but not in the median difference.
    noise = _VISIBLE * np.sqrt(np.median(a**2, -1) / (2 * _MEDIAN_SQUARE)).clip(max=1)
    return (lasting - noise) / np.ptp(real, -1).clip(noise + 1e-9)


@lru_cache(maxsize=8)
def _trend(band: Band) -> tuple[Array, Array]:
    """The points under the singlets, and orthonormal columns for a slope and the water's tail."""
    is_under = band.ppm > min(_SINGLETS_FROM_PPM, band.ppm[-1] - 0.5)
    below_top = band.ppm[-1] - band.ppm[is_under]
    return is_under, np.linalg.qr(np.transpose([below_top**0, below_top, 1 / (below_top + 0.5)]))[0]
