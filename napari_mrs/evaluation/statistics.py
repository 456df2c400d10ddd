"""Confidence intervals by resampling patients, and rank tests for comparisons and studies."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import scipy  # which loads its slow `stats` on first use
from numpy.typing import ArrayLike

from napari_mrs.data import Array, Table

RESAMPLES = 2000
_WEIGHTS_AT_ONCE = 2**22

# From (resamples, cases) weights to each metric's value in each resample.
Metrics = Callable[[Array], Mapping[str, Array]]
Estimate = dict[str, Any]

Groups = Mapping[str, ArrayLike]


def point(value: float) -> Estimate:
    """A figure that has no interval."""
    return {"value": float(value), "low": None, "high": None}


def estimates(metrics: Metrics, patients: Sequence[str], seed: int) -> dict[str, Estimate]:
    """Each metric that is defined on all the cases, with its percentile interval.

    A resample is a row of weights, how often each case's patient was drawn, so that all
    resamples are scored at once: a thousand times faster than calling scikit-learn on each.
    """
    names, patient = np.unique(patients, return_inverse=True)
    random, chances = np.random.default_rng(seed), np.full(len(names), 1 / len(names))
    blocks = np.array_split(np.arange(RESAMPLES), 1 + RESAMPLES * len(patient) // _WEIGHTS_AT_ONCE)
    with np.errstate(invalid="ignore", divide="ignore"):
        values = metrics(np.ones((1, len(patient))))
        resampled = [
            metrics(random.multinomial(len(names), chances, len(block))[:, patient].astype(float))
            for block in blocks
        ]
    found = {}
    for name, (value,) in values.items():
        if np.isfinite(value):
            found[name] = point(value)
            spread = np.concatenate([block[name] for block in resampled])
            low, high = np.quantile(spread[np.isfinite(spread)], [0.025, 0.975]).tolist()
            if high - low > 1e-12:  # An interval of no width would claim certainty.
                found[name] |= {"low": low, "high": high}
    return found


def exact_interval(share: float, patients: int) -> Estimate:
    """A share of cases with Clopper and Pearson's interval. Each patient counts as one trial.

    Resampling gives far too narrow an interval for a share near 0 or 1.
    """
    right, wrong = share * patients, (1 - share) * patients
    low = scipy.special.betaincinv(right, wrong + 1, 0.025) if share > 0 else 0
    high = scipy.special.betaincinv(right + 1, wrong, 0.975) if share < 1 else 1
    return {"value": float(share), "low": float(low), "high": float(high)}


def mean(weights: Array, values: Sequence[float | None]) -> Array:
    """The weighted mean of the values that are not None."""
    array = np.array(values, dtype=float)
    defined = ~np.isnan(array)
    return weights[:, defined] @ array[defined] / weights[:, defined].sum(axis=1)


def bonferroni(p_values: Sequence[float]) -> list[float]:
    """The p-values corrected for their number.

    Parameters
    ----------
    p_values
        One for each test of a family.
    """
    return [min(1.0, p * len(p_values)) for p in p_values]


def paired_test(first: ArrayLike, second: ArrayLike) -> tuple[str, float]:
    """The name and two-sided p-value of the test that suits scores on the same patients.

    That is Wilcoxon's signed-rank test or, for scores of right or wrong, McNemar's exact test.

    Parameters
    ----------
    first, second
        A score for each patient, in the same order.
    """
    differences = np.subtract(first, second, dtype=float)
    differences = differences[differences != 0]
    if np.isin(np.append(first, second), (0, 1)).all():
        wins, count = int((differences > 0).sum()), len(differences)
        return "McNemar's exact test", float(
            scipy.stats.binomtest(wins, count).pvalue
        ) if count else 1.0
    p = float(scipy.stats.wilcoxon(differences).pvalue) if differences.size else 1.0
    return "Wilcoxon's signed-rank test", p


def rank_sum(groups: Groups) -> Table:
    """Wilcoxon's rank-sum test for each pair of independent groups.

    Parameters
    ----------
    groups
        For each name, its values.
    """
    pairs = list(combinations(groups, 2))
    return _corrected(
        pairs, [scipy.stats.mannwhitneyu(groups[a], groups[b]).pvalue for a, b in pairs]
    )


def friedman(groups: Groups) -> tuple[float, Table]:
    """Friedman's p-value for groups scored on the same patients, and a test for each pair.

    Parameters
    ----------
    groups
        For each name, a score for each patient, in the same order.
    """
    pairs = list(combinations(groups, 2))
    table = _corrected(pairs, [paired_test(groups[a], groups[b])[1] for a, b in pairs])
    if len(groups) == 2:  # Friedman's test needs three.
        return table[0]["p"], table
    differ = np.ptp(np.array(list(groups.values()), dtype=float), axis=0).any()
    return float(scipy.stats.friedmanchisquare(*groups.values()).pvalue) if differ else 1.0, table


def kruskal_dunn(groups: Groups) -> tuple[float, Table]:
    """The Kruskal-Wallis p-value for independent groups, and Dunn's test for each pair.

    Parameters
    ----------
    groups
        For each name, its values.
    """
    samples = {name: np.ravel(values) for name, values in groups.items()}
    ranks = scipy.stats.rankdata(np.concatenate(list(samples.values())))
    pairs = list(combinations(groups, 2))
    variance = ranks.var(ddof=1)  # equals N(N + 1)/12 less Dunn's correction for ties
    if not variance:
        return 1.0, _corrected(pairs, [1.0] * len(pairs))
    ends = np.cumsum([len(sample) for sample in samples.values()])[:-1]
    own = dict(zip(samples, np.split(ranks, ends), strict=True))
    z = [
        (own[a].mean() - own[b].mean()) / np.sqrt(variance * (1 / len(own[a]) + 1 / len(own[b])))
        for a, b in pairs
    ]
    table = _corrected(pairs, 2 * scipy.stats.norm.sf(np.abs(z)))
    return float(scipy.stats.kruskal(*samples.values()).pvalue), table


def _corrected(pairs: Sequence[tuple[str, str]], p_values: Sequence[float]) -> Table:
    p_values = [float(p) for p in p_values]
    return [
        {"first": first, "second": second, "p": p, "p_bonferroni": corrected}
        for (first, second), p, corrected in zip(pairs, p_values, bonferroni(p_values), strict=True)
    ]
