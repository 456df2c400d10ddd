"""Tables, plots and scores as plain data, which docks and reports draw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, Literal

# A dict a row, as `pandas.DataFrame` and `csv.DictWriter` take them.
Table = list[dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Series:
    """One set of marks.

    ``line`` and ``points`` take numbers, and NaN breaks a line. ``bars`` takes names as `x`.
    ``boxes`` takes names as `x` and a list of values for each as `y`. ``band`` takes
    (lower, upper) as `y`. A `label` that is a class gets that class's colour.
    """

    x: Any
    y: Any
    label: str = ""
    kind: Literal["line", "points", "bars", "boxes", "band"] = "line"


@dataclass(frozen=True, eq=False)
class Plot:
    """A figure. An x axis labelled "ppm" runs right to left."""

    title: str
    series: Sequence[Series]
    x_label: str = ""
    y_label: str = ""


@dataclass(frozen=True, eq=False)
class Findings:
    """What a study returns. Each table becomes a CSV file named after its key."""

    title: str
    summary: str
    tables: Mapping[str, Table] = field(default_factory=dict)
    plots: Sequence[Plot] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Plain tables with a ``variant`` column. ``evaluation["smm"]["accuracy"]`` is one score."""

    headline: str  #: the metric that comparisons and sweeps go by
    design: str  #: how the cases were split, in words
    scores: Mapping[
        str, Mapping[str, Mapping[str, Any]]
    ]  #: value, low, high, by variant and metric
    cases: Table
    confusion: Table
    roc: Table
    calibration: Table
    comparisons: Table  #: the first variant against each other one
    sweeps: Table  #: each candidate's score on all folds, and how often the inner folds chose it
    provenance: Mapping[str, Any]

    def __getitem__(self, variant: str) -> dict[str, float]:
        return {metric: estimate["value"] for metric, estimate in self.scores[variant].items()}

    @property
    def metrics(self) -> Table:
        """A row for each variant and metric, with its 95 % interval from `low` to `high`."""
        return [
            {"variant": variant, "metric": metric, **estimate}
            for variant, estimates in self.scores.items()
            for metric, estimate in estimates.items()
        ]

    def by_patient(self, variant: str, column: str | None = None) -> dict[str, float]:
        """Each patient's mean of a column of `cases`; by default, that behind the headline."""
        column = column or {"accuracy": "correct"}.get(self.headline, self.headline)
        values: dict[str, list[float]] = {}
        for row in self.cases:
            if row["variant"] == variant and row.get(column) is not None:
                values.setdefault(row["patient"], []).append(row[column])
        return {patient: fmean(own) for patient, own in values.items()}

    def summary(self, variant: str) -> str:
        """The headline with its interval, and how much got an answer at all."""
        scores = self.scores[variant]
        if self.headline not in scores:
            return f"{variant}: no {self.headline}"
        value, low, high = (scores[self.headline][key] for key in ("value", "low", "high"))
        text = f"{variant}: {self.headline} {value:.3f}"
        if low is not None:
            text += f" (95 % interval {low:.3f} to {high:.3f})"
        shares = {"coverage": "cases got a verdict", "voxel_coverage": "voxels got a class"}
        for metric, words in shares.items():
            text += f"; {scores[metric]['value']:.0%} of {words}" if metric in scores else ""
        return text

    def __repr__(self) -> str:
        return f"<Evaluation, {self.design}: {'; '.join(map(self.summary, self.scores))}>"
