"""Rank tests for comparisons and studies. Groups go in by name, and plain tables come out."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from napari_mrs.data import Table

Groups = Mapping[str, ArrayLike]


def bonferroni(p_values: Sequence[float]) -> list[float]:
    return [min(1.0, p * len(p_values)) for p in p_values]


def paired_test(first: ArrayLike, second: ArrayLike) -> tuple[str, float]:
    """The name and two-sided p-value of the test that suits scores on the same patients.

    That is Wilcoxon's signed-rank test or, for scores of right or wrong, McNemar's exact test.
    """
    differences = np.subtract(first, second, dtype=float)
    differences = differences[differences != 0]
    if np.isin(np.append(first, second), (0, 1)).all():
        wins, count = int((differences > 0).sum()), len(differences)
        return "McNemar's exact test", float(stats.binomtest(wins, count).pvalue) if count else 1.0
    p = float(stats.wilcoxon(differences).pvalue) if differences.size else 1.0
    return "Wilcoxon's signed-rank test", p


def rank_sum(groups: Groups) -> Table:
    """Wilcoxon's rank-sum test for each pair of independent groups."""
    pairs = list(combinations(groups, 2))
    return _corrected(pairs, [stats.mannwhitneyu(groups[a], groups[b]).pvalue for a, b in pairs])


def friedman(groups: Groups) -> tuple[float, Table]:
    """Friedman's p-value for groups scored on the same patients, and a test for each pair."""
    pairs = list(combinations(groups, 2))
    table = _corrected(pairs, [paired_test(groups[a], groups[b])[1] for a, b in pairs])
    if len(groups) == 2:  # Friedman's test needs three.
        return table[0]["p"], table
    differ = np.ptp(np.array(list(groups.values()), dtype=float), axis=0).any()
    return float(stats.friedmanchisquare(*groups.values()).pvalue) if differ else 1.0, table


def kruskal_dunn(groups: Groups) -> tuple[float, Table]:
    """The Kruskal-Wallis p-value for independent groups, and Dunn's test for each pair."""
    samples = {name: np.ravel(values) for name, values in groups.items()}
    ranks = stats.rankdata(np.concatenate(list(samples.values())))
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
    table = _corrected(pairs, 2 * stats.norm.sf(np.abs(z)))
    return float(stats.kruskal(*samples.values()).pvalue), table


def _corrected(pairs: Sequence[tuple[str, str]], p_values: Sequence[float]) -> Table:
    p_values = [float(p) for p in p_values]
    return [
        {"first": first, "second": second, "p": p, "p_bonferroni": corrected}
        for (first, second), p, corrected in zip(pairs, p_values, bonferroni(p_values), strict=True)
    ]
