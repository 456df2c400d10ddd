"""The paper's comparison of its classifiers: its table, and its ROC figure."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import napari_mrs as mrs

from .discriminant import CholineCreatine, PeakDiscriminant
from .networks import PeakNetworks

_HIDDEN_NODES = (1, 2, 3, 4, 8, 10)
_MOST_LEFT_OUT_SINGLY = 30  # patients: the time grows as their square
_DEFAULT = "peak-nn, default"
_PICTURED = (_DEFAULT, "1 hidden node", "2 hidden nodes", "LDA of heights", "Cho/Cr area")
_SCORES = ("sensitivity", "specificity", "accuracy", "auc", "auc_binormal", "coverage")


def networks(
    cohort: mrs.Cohort,
    *,
    preset: Literal["ex-vivo", "brain"] | None = None,
    folds: Annotated[int | None, {"min": 2, "max": 1000}] = None,
    **options: Any,
) -> mrs.Findings:
    """Networks of 1 to 10 hidden nodes against Fisher's discriminant and the Cho/Cr threshold.

    Parameters
    ----------
    preset
        The tissue: ex-vivo for samples at high field, or brain. If unset, the field decides.
    folds
        The number of folds. If unset, one for each patient as in the paper, or 10 past 30 patients.
    """
    network = PeakNetworks.published()
    variants = {
        _DEFAULT: PeakNetworks(),
        "peak-lda, default": PeakDiscriminant(),
        **{
            f"{n} hidden node{'s' * (n > 1)}": network.with_settings(hidden=n)
            for n in _HIDDEN_NODES
        },
        "LDA of heights": PeakDiscriminant.published(),
        "Cho/Cr area": CholineCreatine.published(),
    }
    is_small = len({entry.patient for entry in cohort}) <= _MOST_LEFT_OUT_SINGLY
    design = folds or ("patient" if is_small else 10)
    options |= {"preset": preset} if preset else {}
    evaluation = mrs.evaluate(variants, cohort, folds=design, **options)
    summary = (
        f"Scored by {evaluation.design}. {evaluation.summary(_DEFAULT)}. Rows not marked default "
        "have the paper's settings, where a single network's score depends on the seed."
    )
    tables = {
        "classifiers": [
            {"classifier": name, **{score: evaluation[name].get(score) for score in _SCORES}}
            for name in variants
        ],
        "intervals": [row for row in evaluation.metrics if row["metric"] in _SCORES],
        "comparisons": evaluation.comparisons,
    }
    plots = [_roc(evaluation.roc, curve, _PICTURED) for curve in ("binormal", "empirical")]
    return mrs.Findings("Networks against linear classifiers", summary, tables, plots)


def _roc(roc: mrs.Table, curve: str, names: Sequence[str]) -> mrs.Plot:
    level = "cases" if any(row["level"] == "cases" for row in roc) else "voxels"
    series = [mrs.Series([0, 1], [0, 1])]
    for name in names:
        rows = [r for r in roc if (r["variant"], r["curve"], r["level"]) == (name, curve, level)]
        rates = ([row[f"{kind}_positive_rate"] for row in rows] for kind in ("false", "true"))
        series += [mrs.Series(next(rates), next(rates), name)] if rows else []
    return mrs.Plot(f"{curve.capitalize()} ROC", series, "1 − specificity", "sensitivity")
