"""Finding the conditions of an edited scan in its signal, since few formats flag them.

An editing pulse saturates the resonance that it lands on, so the height of that resonance in each
transient tells the condition.
"""

from typing import NamedTuple

import numpy as np

from napari_mrs.data import Array, Spectra

from .sequence import SHORTEST_EDITED_ECHO

# The bands that are measured, in ppm
_BANDS = (
    (2.9, 3.35),  # creatine and choline, which no usual pulse saturates
    (1.85, 2.15),  # NAA, under a pulse at 1.9 ppm for GABA or 2-hydroxyglutarate
    (3.85, 4.0),  # creatine, beside one at 4.1 ppm for lactate
    (4.45, 4.85),  # water, under one at 4.56 ppm for glutathione
)
_UNEDITED, _NAA, _CREATINE, _WATER = range(4)
# A band counts as saturated below this share. Phase cycling varies the water too, but less.
_SATURATED = {_NAA: 0.7, _CREATINE: 0.5, _WATER: 0.3}
_WINDOW = 5  # s × MHz: the time at which the window peaks, 40 ms at 3 T
_STRONGEST_COILS = 4  # The others add more noise than signal.
_SURE, _SURE_IF_NAMED = 7, 5  # standard errors by which two conditions must differ
_MANY_CYCLES = 4
_LONGEST_RUN = 64  # of one condition, in a pattern that repeats
_APART = 6  # deviations between two groups of transients, for each to be told by its own height
_CLEAR_NAA = 0.35  # of creatine and choline. Less may be lipid, or what a pulse leaves.
_UNSUPPRESSED = 200  # water over creatine and choline


class Conditions(NamedTuple):
    order: Array  # the indices of the transients, as (repeat, condition)
    names: list[str] | None = None


def in_turn(count: int, conditions: int) -> Conditions:
    return Conditions(np.arange(count - count % conditions).reshape(-1, conditions))


class Heights:
    """The height of each band in each transient of a single ¹H voxel."""

    def __init__(self, scan: Spectra, axis: int) -> None:
        assert scan.fid is not None and scan.dwell and scan.mhz
        time = np.arange(scan.shape[-1]) * scan.dwell * scan.mhz / _WINDOW
        # It starts from zero, which suppresses the wide tails of water and lipid.
        window = (time * np.exp(-time))[time < 6]
        fid = np.moveaxis(scan.fid[..., : len(window)], axis, 0)
        coils = fid.reshape(len(fid), -1, len(window))
        strongest = np.argsort(np.abs(coils[0]).sum(axis=1))[-_STRONGEST_COILS:]
        self._spectra = np.fft.fft(coils[:, strongest] * window)
        power = np.abs(self._spectra) ** 2
        ppm = np.fft.fftfreq(len(window), scan.dwell) / scan.mhz + scan.centre_ppm
        self._is_in = is_in = np.array([(ppm > low) & (ppm < high) for low, high in _BANDS])
        noise_power = np.median(power[0]) / np.log(2)
        self.count = len(fid)
        self._norms = np.sqrt(is_in @ power.sum(axis=1).T)
        self._floors = noise_power * len(strongest) * is_in.sum(axis=1)
        self._noise = np.sqrt(noise_power)
        is_long = (scan.echo_time or 0) >= SHORTEST_EDITED_ECHO
        self._targets = [_NAA, _CREATINE, _WATER] if is_long else [_NAA]

    def conditions(self, named: int) -> Conditions | None:
        """Those that the heights show. The sequence's name speaks of `named` conditions, or 0."""
        splits = [
            is_on for band in self._targets if (is_on := self._split(band, named)) is not None
        ]
        if not splits:
            return None
        is_on = splits[0]
        are_fours = [(split[4:] == split[:-4]).all() for split in splits]
        is_simple = all((split[2:] == split[:-2]).all() for split in splits) and named != 4
        if self.count >= (4 if named == 4 else 8) and all(are_fours) and not is_simple:
            return in_turn(self.count, 4)  # HERMES, HERCULES
        first, second = np.flatnonzero(is_on == is_on[0]), np.flatnonzero(is_on != is_on[0])
        order = np.array([*zip(first, second, strict=False)])
        return Conditions(order, ["ON", "OFF"] if is_on[0] else ["OFF", "ON"])

    @property
    def is_water(self) -> bool:
        return bool(self._height(_WATER) > _UNSUPPRESSED * np.median(self._norms[_UNEDITED]))

    @property
    def has_naa_throughout(self) -> bool:
        """Whether NAA stands clear, and steadily enough that no transient can have lost it."""
        low, high = np.percentile(self._norms[_NAA], [10, 90])
        is_clear = self._height(_NAA) > max(_CLEAR_NAA * self._height(_UNEDITED), 2 * self._noise)
        kept = self._kept_in_mean(_NAA, _lower_group(self._norms[_NAA]))
        return bool(is_clear and low > high / 2 and not kept < _SATURATED[_NAA])

    def _height(self, band: int, among: Array | slice = slice(None)) -> float:
        """Without the share of the noise, which would hide that a line is gone."""
        return max((self._norms[band, among] ** 2).mean() - self._floors[band], 0) ** 0.5

    def _kept_in_mean(self, band: int, is_on: Array) -> float:
        """The share of the band that is left in the mean spectrum, where stray echoes cancel."""
        shares = []
        for among in is_on, ~is_on:
            power = self._is_in @ (np.abs(self._spectra[among].mean(axis=0)) ** 2).sum(axis=0)
            if not power[_UNEDITED] > self._height(_UNEDITED, among) ** 2 / 4:  # out of phase
                return np.nan
            shares.append(np.sqrt(power[band] / power[_UNEDITED]))
        return shares[0] / shares[1]

    def _split(self, band: int, named: int) -> Array | None:
        """The transients in which a pulse has saturated the band, if it has."""
        norms = self._norms[band]
        is_on = _lower_group(norms)
        gap, scatter = _gap_and_scatter(norms, is_on)
        error = max(scatter, self._noise) / np.sqrt(min(is_on.sum(), (~is_on).sum()))
        if gap <= (_SURE_IF_NAMED if named else _SURE) * error:
            return None
        kept = self._height(band, is_on) / (self._height(band, ~is_on) or np.nan)
        if not (kept := np.fmin(kept, self._kept_in_mean(band, is_on))) < _SATURATED[band]:
            return None
        if _is_regular(is_on):
            return is_on
        # In a few long blocks, motion could do the same, unless only this band is lost.
        low, high = sorted(self._height(_UNEDITED, part) for part in (is_on, ~is_on))
        loses_naa = band == _NAA and kept < 0.5 and self._height(band, ~is_on) > _CLEAR_NAA * high
        return is_on if low > 0.75 * high and (named or loses_naa) else None


def _is_regular(is_on: Array) -> bool:
    """Whether the conditions change many times, at even intervals."""
    changes = np.flatnonzero(np.diff(is_on))
    cycles = changes[2:] - changes[:-2]
    return len(changes) >= 2 * _MANY_CYCLES - 1 and not np.ptp(cycles)


def _lower_group(norms: Array) -> Array:
    is_in = _best_pattern(norms)
    return is_in if norms[is_in].mean() < norms[~is_in].mean() else ~is_in


def _best_pattern(norms: Array) -> Array:
    """The two groups of transients whose heights differ most, preferring the usual orders."""
    count, index = len(norms), np.arange(len(norms))
    runs = np.array([*range(1, min(count // 4, _LONGEST_RUN) + 1), max(count // 2, 1)])
    usual = [*(index // runs[:, None] % 2 == 1)]
    if count >= 8:  # the other orders of four steps
        usual += [(index + 1) % 4 < 2, *(index % 4 == np.arange(4)[:, None])]
    patterns = np.array(usual)
    explained = (patterns @ (norms - norms.mean())) ** 2 / (patterns.sum(1) * (~patterns).sum(1))
    best = patterns[explained.argmax()]
    if count < 8:
        return best
    # A run that was stopped early has unequal blocks, and a lost transient upsets any order.
    fifth, is_odd = max(count // 5, 3), index % 2 == 1
    alternation = (norms - norms.mean()) * np.where(is_odd, 1, -1)
    others = [index >= _best_cut(norms, fifth), is_odd ^ (index >= _best_cut(alternation, 2))]
    by_height = norms.argsort().argsort() >= _best_cut(np.sort(norms), fifth)
    gap, scatter = _gap_and_scatter(norms, by_height)
    for other in [*others, by_height] if gap > _APART * scatter else others:
        if _gap_and_scatter(norms, other)[1] < 0.9 * _gap_and_scatter(norms, best)[1]:
            best = other
    return best


def _best_cut(values: Array, fewest: int) -> int:
    """Where they part into the two most different stretches, each of `fewest` or more."""
    count = len(values)
    cuts = np.arange(fewest, count - fewest + 1)
    sums = np.cumsum(values - values.mean())[cuts - 1]
    return int(cuts[(sums**2 / (cuts * (count - cuts))).argmax()])


def _gap_and_scatter(norms: Array, is_in: Array) -> tuple[float, float]:
    """The difference between two groups' means, and the deviation within them."""
    groups = norms[is_in], norms[~is_in]
    squares = sum(group.var() * len(group) for group in groups)
    return abs(groups[0].mean() - groups[1].mean()), np.sqrt(squares / max(len(norms) - 2, 1))
