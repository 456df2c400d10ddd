"""The paper's experiment: which channels are worth acquiring."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

import napari_mrs as mrs
from napari_mrs import Array, Findings, InputError, Plot, Samples, Series, Table

from .svm import Svm

_METHODS = ("sfcm-svm", "sfcm")
_MOST_CHANNELS = 6
_MOST_LEFT_OUT_SINGLY = 30  # patients; the time that takes grows with their square
_OF_VOXELS = ("dice", "voxel_accuracy", "false_positive_rate", "false_negative_rate")
_METRICS = [prefix + metric for prefix in ("", "histology_") for metric in _OF_VOXELS]
_TESTED = [metric for metric in _METRICS if metric.endswith(("dice", "accuracy"))]

Subset = tuple[str, ...]
Scores = Mapping[Subset, Array]  # a value for each patient


def channels(cohort: Any, *, published: bool = False, **options: Any) -> Findings:
    """Score sfcm and sfcm-svm on every subset of the channels (Gatidis 2015).

    Parameters
    ----------
    published
        Use the paper's settings.
    """
    rows = mrs.samples(Svm(inputs="values"), cohort, **options)
    names = [channel.name for channel in rows.channels]
    if not 2 <= len(names) <= _MOST_CHANNELS or not rows.classes:
        raise InputError(
            f"this study needs a truth and 2 to {_MOST_CHANNELS} channels, so leave out "
            f"any others; found {', '.join(names)} and {'a' if rows.classes else 'no'} truth"
        )
    undirected = [channel.name for channel in rows.channels if not channel.direction]
    subsets = [
        subset
        for size in range(1, len(names) + 1)
        for subset in combinations(names, size)
        if not set(subset) <= set(undirected)
    ]
    variants = {
        _name(method, subset): mrs.Variant(method, subset)
        for method in _METHODS
        for subset in subsets or [tuple(names)]  # so that the method says what it lacks
    }
    folds = "patient" if len(np.unique(rows.patient)) <= _MOST_LEFT_OUT_SINGLY else 10
    evaluation = mrs.evaluate(variants, cohort, folds=folds, published=published, **options)

    tables: dict[str, Table] = {"subsets": [], "sizes": [], "influence": [], "tests": []}
    for method in _METHODS:
        for subset in subsets:
            known = evaluation[_name(method, subset)]
            row = {"method": method, "channels": " + ".join(subset), "size": len(subset)}
            tables["subsets"].append(row | {m: known[m] for m in _METRICS if m in known})
    for metric in _TESTED:
        if scores := _scores(evaluation, subsets, metric):
            for method, own in scores.items():
                about = {"method": method, "metric": metric}
                by_size = {size: _mean(own, size) for size in sorted({len(s) for s in own})}
                tables["sizes"] += [
                    about | {"size": size, "mean": float(values.mean())}
                    for size, values in by_size.items()
                ]
                tables["influence"] += [about | row for row in _influence(own, names)]
                groups = {f"{size} of {len(names)}": values for size, values in by_size.items()}
                tables["tests"] += [about | row for row in _friedman(groups)]
            groups = {method: _mean(own) for method, own in scores.items()}
            tables["tests"] += [{"method": "both", "metric": metric} | r for r in _friedman(groups)]
    tables["correlations"] = _correlations(rows)

    summary = f"{len(subsets)} subsets of {', '.join(names)}, {evaluation.design}."
    if undirected:
        summary += f" With no tumour direction, {' and '.join(undirected)} cannot be used alone."
    summary += " A subset is classified on its first channel's grid, unless a spacing is set."
    return Findings("Which channels matter", summary, tables, _plots(tables))


def _name(method: str, subset: Subset) -> str:
    return f"{method} on {' + '.join(subset)}"


def _scores(evaluation: mrs.Evaluation, subsets: list[Subset], metric: str) -> dict[str, Scores]:
    """By method and subset, for the patients who have this metric in all. Empty if none has."""
    found = {(m, s): evaluation.by_patient(_name(m, s), metric) for m in _METHODS for s in subsets}
    patients = sorted(set.intersection(*map(set, found.values())))
    return {
        method: {s: np.array([found[method, s][patient] for patient in patients]) for s in subsets}
        for method in _METHODS
        if patients
    }


def _mean(scores: Scores, size: int | None = None) -> Array:
    return np.mean([values for s, values in scores.items() if size in (None, len(s))], axis=0)


def _influence(scores: Scores, names: Sequence[str]) -> Table:
    """What each channel adds, on average, to the subsets that lack it."""
    table: Table = []
    for name in names:
        if lacking := {s: values for s, values in scores.items() if name not in s}:
            joined = [tuple(n for n in names if n == name or n in s) for s in lacking]
            without, added = _mean(lacking), _mean({s: scores[s] for s in joined})
            table.append(
                {
                    "channel": name,
                    "without": float(without.mean()),
                    "with": float(added.mean()),
                    "gain": float((added - without).mean()),
                    "p": mrs.paired_test(added, without)[1],
                }
            )
    corrected = mrs.bonferroni([row["p"] for row in table])
    return [row | {"p_bonferroni": p} for row, p in zip(table, corrected, strict=True)]


def _friedman(groups: Mapping[str, Array]) -> Table:
    overall, pairs = mrs.friedman(groups)
    return [{"p_friedman": overall} | pair for pair in pairs]


def _correlations(rows: Samples) -> Table:
    """Pearson's r between channels over the voxels of a case: its mean and SD across cases."""
    cases = [rows.case == case for case in np.unique(rows.case)]
    table = []
    for (a, first), (b, second) in combinations(enumerate(rows.channels), 2):
        moments = [np.cov(rows.features[c][:, [a, b]].T, aweights=rows.weights[c]) for c in cases]
        if r := [m[0, 1] / np.sqrt(m[0, 0] * m[1, 1]) for m in moments if m[0, 0] and m[1, 1]]:
            pair = {"first": first.name, "second": second.name}
            table.append(pair | {"r_mean": float(np.mean(r)), "r_sd": float(np.std(r))})
    return table


def _plots(tables: Mapping[str, Table]) -> list[Plot]:
    plots = []
    for metric in dict.fromkeys(row["metric"] for row in tables["sizes"]):
        words = metric.replace("_", " ").replace("dice", "Dice")
        for table, x, y, title in (
            ("sizes", "size", "mean", f"Mean {words} by number of channels"),
            ("influence", "channel", "gain", f"Gain in {words} from each channel"),
        ):
            series = []
            for method in _METHODS:
                own = [r for r in tables[table] if (r["method"], r["metric"]) == (method, metric)]
                series.append(Series([str(r[x]) for r in own], [r[y] for r in own], method, "bars"))
            plots.append(Plot(title, series, y_label=words))
    return plots
