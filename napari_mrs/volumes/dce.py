"""Dynamic contrast enhancement: the signal equation, bolus arrival and the Tofts model."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from napari_mrs.data import Array
from napari_mrs.errors import InputError
from napari_mrs.progress import checkpoint

_FOOT_S = 4  # how long before a curve's knee the first agent may have come
_LOG_KEP = np.linspace(np.log(0.005), np.log(20), 96)  # 1/min
_KEP = np.exp(_LOG_KEP)
_FINE_STEP_S, _MOST_STEPS = 0.25, 4000
_MOST_KTRANS = 5
_GAUSS_NEWTON_STEPS = 3
_SIGNIFICANT = 3**2  # the squared signal-to-noise ratio at which a curve counts as enhancing


def parker(times_s: ArrayLike) -> Array:
    """Parker's population curve (2006) in mM of whole blood, for a bolus that arrives at 0."""
    minutes = np.maximum(np.asarray(times_s) / 60, 0)
    blood = 1.050 * np.exp(-0.1685 * minutes) / (1 + np.exp(-38.078 * (minutes - 0.483)))
    for area, centre, width in ((0.809, 0.17046, 0.0563), (0.330, 0.365, 0.132)):
        blood += (
            area / (width * np.sqrt(2 * np.pi)) * np.exp(-(((minutes - centre) / width) ** 2) / 2)
        )
    return np.where(np.asarray(times_s) < 0, 0, blood)


def before_contrast(signal: Array, baseline_frames: int) -> Array:
    """The mean signal of the baseline, without the first frame, which is not yet steady."""
    before = signal[..., int(baseline_frames > 1) : baseline_frames].mean(axis=-1, dtype=float)
    return np.where(before > 0, before, np.nan)


def enhancement(signal: Array, baseline_frames: int) -> Array:
    """The signal over its level before contrast, with time last."""
    return signal / before_contrast(signal, baseline_frames)[..., None]


@dataclass(frozen=True, eq=False)
class SpoiledGradientEcho:
    """How enhancement follows concentration. `t1_s` is one value, or a column of one a curve."""

    t1_s: Array | float
    tr_s: float
    flip_deg: float
    relaxivity: float  # 1/(mM s)

    @property
    def _cosine(self) -> float:
        return float(np.cos(np.radians(self.flip_deg)))

    @property
    def ceiling(self) -> Array:
        """The enhancement that no concentration reaches."""
        decay = np.exp(-self.tr_s / self.t1_s)
        return (1 - self._cosine * decay) / (1 - decay)

    def concentration(self, enhanced: Array) -> Array:
        """In mM, and NaN from the ceiling up."""
        share = enhanced / self.ceiling
        share[share >= 1] = np.nan
        rate = np.log((1 - self._cosine * share) / (1 - share)) / self.tr_s
        return (rate - 1 / self.t1_s) / self.relaxivity

    def enhancement(self, concentration: Array) -> tuple[Array, Array]:
        """The enhancement, and its derivative by concentration."""
        decay = np.exp(-self.tr_s * self.relaxivity * concentration - self.tr_s / self.t1_s)
        inverse = 1 / (1 - self._cosine * decay)
        scaled = self.ceiling * inverse
        gain = self.tr_s * self.relaxivity * (1 - self._cosine)
        return scaled * (1 - decay), scaled * inverse * decay * gain


def clearly_enhancing(signal: Array) -> Array:
    """Indices of rows whose lasting gain stands highest above their own noise.

    This does not depend on coil sensitivity, and leaves out arteries, which fill before tissue.
    """
    rows = np.arange(0, len(signal), 1 + len(signal) // 50_000)
    curves, count = signal[rows].astype(np.float32), signal.shape[1]
    early = curves[:, : max(count // 10, 1)].mean(axis=1)
    noise = np.abs(np.diff(curves, axis=1)).mean(axis=1) + 1e-3 * early
    snr = (curves[:, count // 2 :].mean(axis=1) - early) / np.where(early > 0, noise, np.inf)
    top = np.sort(snr)[-1 - min(len(rows) // 1000, 10)]
    return rows[snr >= min(top / 2, top)]


def rise_time(curve: Array, times_s: Array) -> float:
    """The knee of the flat and then rising line that best fits the curve up to half its peak."""
    peak = 1 + int(curve[1:].argmax())
    low = curve[:peak].min()
    if curve[peak] <= low + 0.002 * abs(low):
        raise InputError("the signal never rises, so no contrast agent arrives in this series")
    end = 2 + int(np.argmax(curve[1:] >= (low + curve[peak]) / 2))
    start = int(end > 4)
    knees = np.linspace(times_s[start], times_s[end - 2], 200)
    ramps = np.maximum(times_s[start:end] - knees[:, None], 0)
    ramps -= ramps.mean(axis=1, keepdims=True)
    return float(knees[np.argmax(ramps @ curve[start:end] / np.linalg.norm(ramps, axis=1))])


def frames_before(rise_s: float, times_s: Array) -> int:
    """How many frames are free of contrast agent. The first is taken to be."""
    margin = max(_FOOT_S - np.median(np.diff(times_s)) / 3, 0)
    return max(int(np.count_nonzero(times_s <= rise_s - margin)), 1)


class Tofts:
    """The standard Tofts model: C(t) = Ktrans ∫ Cp(τ) exp(−kep (t − τ)) dτ.

    The input function Cp is `plasma` in mM at `times_s`, and linear in between.

    For each kep the best Ktrans is a projection, so one matrix product tries every kep on every
    voxel. That finds the least-squares optimum with no starting guess, and at any frame rate,
    where the integrated linear form (Murase 2004) is biased by slow frames.
    """

    def __init__(self, times_s: Array, plasma: Array) -> None:
        span = times_s[-1] - times_s[0]
        count = min(int(span / _FINE_STEP_S), _MOST_STEPS) + 2
        fine = np.union1d(times_s, np.linspace(times_s[0], times_s[-1], count))
        fine = fine[np.append(True, np.diff(fine) > 1e-6)]
        plasma = np.interp(fine, times_s, plasma)[:, None]
        x = np.outer(np.diff(fine) / 60, _KEP)
        gone = -np.expm1(-x)
        inflow = (plasma[:-1] * gone + np.diff(plasma, axis=0) * (1 - gone / x)) / _KEP
        responses = np.zeros((len(fine), len(_KEP)))
        for step, kept in enumerate(1 - gone):
            responses[step + 1] = responses[step] * kept + inflow[step]
        self._fine, self._responses = fine, responses
        self._rise_s = float(fine[np.argmax(plasma >= plasma.max() / 10)])

    def _basis(self, times_s: Array) -> Array:
        """(kep, time): the tissue curves for a Ktrans of 1/min."""
        where = np.interp(times_s, self._fine, np.arange(len(self._fine)))
        low = np.minimum(where.astype(int), len(self._fine) - 2)
        share = (where - low)[:, None]
        return (self._responses[low] * (1 - share) + self._responses[low + 1] * share).T

    def curve(self, ktrans: float, kep: float, times_s: Array) -> Array:
        """The tissue's concentration in mM."""
        where = np.interp(kep, _KEP, np.arange(len(_KEP)))
        return (
            ktrans * np.maximum(1 - np.abs(np.arange(len(_KEP)) - where), 0) @ self._basis(times_s)
        )

    def fit(
        self, curves: Array, times_s: Array, sequence: SpoiledGradientEcho | None = None
    ) -> dict[str, Array]:
        """Fit rows of concentration in mM or, given the `sequence`, of enhancement.

        Gives ktrans and kep in 1/min, ve between 0 and 1, and fit_error: the residual's norm over
        the curve's. The parameters are 0 if a curve is only noise, and NaN if it has a gap.
        """
        basis = self._basis(times_s)
        if sequence is None:
            ktrans, kep, modelled = _least_squares(curves, basis)
        else:
            ktrans, kep, modelled = _least_squares_in_signal(curves, basis, sequence)
            curves, modelled = curves - 1, modelled - 1
        total, left_over = (
            np.vecdot(curves, curves),
            np.vecdot(curves - modelled, curves - modelled),
        )
        about_mean = total - curves.sum(axis=1) ** 2 / len(times_s)
        # Model and curve may differ by an offset, since the baseline is noisy too.
        unexplained = left_over - (curves - modelled).sum(axis=1) ** 2 / len(times_s)
        is_noise = (about_mean - unexplained) * (len(times_s) - 3) <= _SIGNIFICANT * unexplained
        ktrans[is_noise] = 0
        return {
            "ktrans": ktrans,
            "kep": kep * np.sign(ktrans),
            "ve": ktrans / kep,
            "fit_error": np.sqrt(left_over / np.maximum(total, 1e-300)),
        }

    def delay(
        self, curves: Array, times_s: Array, sequence: SpoiledGradientEcho, rise_s: float
    ) -> float:
        """How much later than the input the tissue runs: the median of each curve's best delay.

        It is sought about the delay at which the input rises with the tissue, at `rise_s`.
        """
        near_s = rise_s - self._rise_s
        reach_s = 12 + np.median(np.diff(times_s))
        for count in (17, 9, 9):
            # Each round searches one step of the last to either side.
            delays, reach_s = np.linspace(near_s - reach_s, near_s + reach_s, count, retstep=True)
            errors = []
            for delay in delays:
                checkpoint("Finding the bolus arrival")
                errors.append(self.fit(curves, times_s - delay, sequence)["fit_error"])
            near_s = float(np.median(delays[np.argmin(errors, axis=0)]))
        return near_s


def _least_squares_in_signal(
    enhanced: Array, basis: Array, sequence: SpoiledGradientEcho
) -> tuple[Array, Array, Array]:
    """Least squares in the signal, where the noise is even, by Gauss-Newton steps.

    Near the sequence's ceiling a little noise is any concentration at all, so a fit to converted
    values would fail in the very voxels that enhance most.
    """
    modelled = sequence.concentration(np.clip(enhanced, 0, 0.8 * sequence.ceiling))
    for _ in range(_GAUSS_NEWTON_STEPS):
        predicted, slope = sequence.enhancement(modelled)
        slope += 1e-9
        ktrans, kep, modelled = _least_squares(
            modelled + (enhanced - predicted) / slope, basis, slope**2
        )
    return ktrans, kep, sequence.enhancement(modelled)[0]


def _least_squares(curves: Array, basis: Array, weights: Array | None = None) -> tuple[Array, ...]:
    """Ktrans, kep and the model curve that lie closest to each row."""
    weighted = curves if weights is None else curves * weights
    products = weighted @ basis.T
    norms = (basis**2).sum(axis=1) if weights is None else weights @ (basis**2).T
    ktrans = np.clip(products / (norms + 1e-300), 0, np.minimum(_KEP, _MOST_KTRANS))
    explained = ktrans * (2 * products - ktrans * norms)

    # A parabola through the best kep and its neighbours gives the optimum between them.
    best = np.clip(explained.argmax(axis=1), 1, len(_KEP) - 2)
    left, middle, right = np.take_along_axis(explained, best[:, None] + [-1, 0, 1], axis=1).T
    bend = np.minimum(left - 2 * middle + right, -1e-100)
    offset = np.clip((left - right) / (2 * bend), -1, 1)
    kep = np.exp(np.interp(best + offset, range(len(_KEP)), _LOG_KEP))
    x = offset[:, None]
    shape = x * (x - 1) / 2 * basis[best - 1] + x * (x + 1) / 2 * basis[best + 1]
    shape += (1 - x * x) * basis[best]

    norm = np.vecdot(shape, shape if weights is None else shape * weights) + 1e-300
    ktrans = np.clip(np.vecdot(weighted, shape) / norm, 0, np.minimum(kep, _MOST_KTRANS))
    return ktrans, kep, ktrans[:, None] * shape
