"""Filling the templates, and the reports of evaluations and studies.

Jinja escapes every value, so names and notes stay text.
"""

from collections.abc import Mapping
from functools import cache
from numbers import Integral, Real
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from napari_mrs.data import Evaluation, Findings, Plot, Series, Table, caveats_of

from .charts import INK, proportions_chart
from .figures import figure_url
from .svg import css

_CURVE_COLOURS = [
    "#1f77b4",
    "#e8710a",
    "#2ca02c",
    "#d62728",
    "#9467bd",
    "#8c564b",
    "#d459b0",
    "#17a5b5",
]
_METRIC_NAMES = {
    "coverage": "cases with a verdict",
    "voxel_coverage": "voxels with a class",
    "dice_worst": "lowest Dice",
    "false_lesions": "false lesions per case",
    "f": "F1 score",
    "brier": "Brier score",
}
_SPELLINGS = {"dice": "Dice", "auc": "AUC", "sd": "SD", "binormal": "(binormal)"}


def evaluation_report(evaluation: Evaluation, pictures: Mapping[str, str]) -> str:
    """`pictures` shows the first variant's worst cases, by name."""
    main = next(iter(evaluation.scores))
    level = "voxels" if "dice" in evaluation.headline else "cases"
    matrices: dict[tuple[str, str], dict[str, dict[str, int]]] = {}
    for row in evaluation.confusion:
        matrix = matrices.setdefault((row["variant"], row["level"]), {})
        matrix.setdefault(row["truth"], {})[row["answer"]] = row["count"]
    colours = dict(zip(evaluation.scores, _CURVE_COLOURS, strict=False))
    plots = [plot for plot in _curves(evaluation, level, [*colours]) if plot.series]
    colours = {s.label: colours.get(s.label, INK) for p in plots for s in p.series}
    return render(
        "evaluation.html",
        evaluation=evaluation,
        main=main,
        metrics=dict.fromkeys(m for scores in evaluation.scores.values() for m in scores),
        matrices=matrices,
        figures=[proportions_chart(plot, colours) for plot in plots],
        colours=colours,
        cases=[row for row in evaluation.cases if row["variant"] == main and row["repeat"] == 1],
        pictures={name: picture for name, picture in pictures.items() if picture},
    )


def study_report(findings: Findings, provenance: Mapping[str, Any]) -> str:
    figures = [(plot.title, figure_url(plot)) for plot in findings.plots]
    return render("study.html", findings=findings, figures=figures, provenance=provenance)


def _curves(evaluation: Evaluation, level: str, variants: list[str]) -> list[Plot]:
    def series(
        table: Table, x: str, y: str, label: str, kind: Any = "line", **only: str
    ) -> list[Series]:
        rows = [row for row in table if (only | {"level": level}).items() <= row.items()]
        return [Series([r[x] for r in rows], [r[y] for r in rows], label, kind)] if rows else []

    roc, calibration = [], []
    rates = ("false_positive_rate", "true_positive_rate")
    for name in variants:
        roc += series(evaluation.roc, *rates, name, variant=name, curve="empirical")
        for kind in ("line", "points"):
            calibration += series(
                evaluation.calibration, "predicted", "observed", name, kind, variant=name
            )
    main = variants[0]
    roc += series(evaluation.roc, *rates, f"{main}, binormal fit", variant=main, curve="binormal")
    return [
        Plot(f"ROC over {level}", roc, "false positive rate", "true positive rate"),
        Plot(
            f"Calibration over {level}", calibration, "predicted probability", "observed fraction"
        ),
    ]


def _metric_name(key: str) -> str:
    words = _METRIC_NAMES.get(key, key.replace("_", " "))
    return " ".join(_SPELLINGS.get(word, word) for word in words.split())


def _shown(value: Any) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, list | tuple):
        return ", ".join(map(_shown, value))
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    if isinstance(value, Integral) or abs(float(value)) >= 1000:
        return f"{float(value):,.0f}"
    return f"{float(value):.3g}"


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "shown": _shown,
        "words": lambda name: str(name).replace("_", " "),
        "metric_name": _metric_name,
        "css": css,
        "caveats": caveats_of,
        "columns": lambda table: list(dict.fromkeys(name for row in table for name in row)),
    }
    environment.tests |= {"has": str.__contains__, "ending": str.endswith}
    return environment


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)
