"""One variant's scores and curves, from the outcomes of its cases."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from napari_mrs.data import UNDETERMINED, Array, Table

from . import roc
from .case_scores import LEVELS, UNCLASSIFIED, Outcome
from .statistics import Estimate, estimates, exact_interval, mean, point

Scored = Sequence[tuple[str, Outcome]]  # each outcome with its patient


@dataclass
class Sheet:
    """The parts of an `Evaluation` that belong to one variant."""

    scores: dict[str, Estimate] = field(default_factory=dict)
    confusion: Table = field(default_factory=list)
    roc: Table = field(default_factory=list)
    calibration: Table = field(default_factory=list)

    def add_confusion(
        self, level: str, counts: Mapping[tuple[str, str], float], answers: Sequence[str]
    ) -> None:
        truths = sorted({t for t, _ in counts}, key=lambda t: ([*answers, t].index(t), t))
        self.confusion += [
            {
                "level": level,
                "truth": truth,
                "answer": answer,
                "count": round(counts.get((truth, answer), 0)),
            }
            for truth in truths
            for answer in answers
        ]

    def add_curves(self, level: str, negatives: Array, positives: Array, levels: Array) -> None:
        """Levels outside 0 to 1 stand for no answer, which has no probability to calibrate."""
        if not (negatives.any() and positives.any()):
            return
        prefix = "voxel_" * (level == "voxels")
        curves = {"empirical": roc.empirical(negatives, positives)}
        if fitted := roc.binormal(negatives, positives):
            curves["binormal"] = roc.binormal_curve(*fitted)
            self.scores[f"{prefix}auc_binormal"] = point(roc.binormal_area(*fitted))
        self.roc += [
            {"level": level, "curve": curve, "false_positive_rate": x, "true_positive_rate": y}
            for curve, rates in curves.items()
            for x, y in np.transpose(rates).tolist()
        ]
        if (given := (levels >= 0) & (levels <= 1)).any():
            bins = roc.calibration(negatives[given], positives[given], levels[given])
            error = np.average(np.abs(bins[0] - bins[1]), weights=bins[2])
            self.scores[f"{prefix}calibration_error"] = point(error)
            self.calibration += [
                {
                    "level": level,
                    "predicted": predicted,
                    "observed": observed,
                    "count": round(count),
                }
                for predicted, observed, count in np.transpose(bins).tolist()
            ]


def score_sheet(scored: Scored, classes: Sequence[str], seed: int) -> Sheet:
    sheet = Sheet()
    if outlined := [(patient, o) for patient, o in scored if o.measures]:
        _add_outlines(sheet, outlined, seed)
    if labelled := [(patient, o) for patient, o in scored if o.label]:
        _add_verdicts(sheet, labelled, classes, seed)
    return sheet


def _add_verdicts(sheet: Sheet, scored: Scored, classes: Sequence[str], seed: int) -> None:
    patients, outcomes = np.array([p for p, _ in scored]), [o for _, o in scored]
    truth = np.array([[o.label == name for name in classes] for o in outcomes])
    answer = np.array([[o.verdict == name for name in classes] for o in outcomes])
    decided, positive = answer.any(axis=1), truth[:, -1]
    probability = np.array([o.probabilities.get(classes[-1], 0.0) for o in outcomes])
    # An undetermined case is wrong, so it ranks on the wrong side of every other.
    levels, level = np.unique(np.where(decided, probability, 2 - 3 * positive), return_inverse=True)
    by_level = np.argsort(level)
    starts = np.searchsorted(level[by_level], np.arange(len(levels)))
    everyone = np.ones_like(decided)
    shares = {  # metric: (the cases that it counts, the cases that it is taken over)
        "accuracy": ((truth & answer).any(axis=1), everyone),
        "coverage": (decided, everyone),
        "sensitivity": (answer[:, -1], positive),
        "specificity": (decided & ~answer[:, -1], ~positive),
        **{f"recall_{name}": (answer[:, k], truth[:, k]) for k, name in enumerate(classes)},
        **{f"precision_{name}": (truth[:, k], answer[:, k]) for k, name in enumerate(classes)},
    }

    def counts(weights: Array) -> list[Array]:
        sides = (~positive, positive)
        return [np.add.reduceat((weights * side)[:, by_level], starts, axis=1) for side in sides]

    def metrics(weights: Array) -> dict[str, Array]:
        hits, true, called = weights @ (truth & answer), weights @ truth, weights @ answer
        f = 2 * hits / (true + called)

        def over_classes(values: Array) -> Array:
            return np.where(true > 0, np.nan_to_num(values), 0).sum(axis=1) / (true > 0).sum(axis=1)

        rates = {name: weights @ (hit & of) / (weights @ of) for name, (hit, of) in shares.items()}
        if truth.any(axis=0).sum() < 2:  # With one true class, the rest would flatter.
            return {name: rates[name] for name in ("accuracy", "coverage")}
        return {
            **rates,
            "balanced_error_rate": 1 - over_classes(hits / true),
            "precision": over_classes(hits / called),
            "recall": over_classes(hits / true),
            "f": over_classes(f),
            **{f"f_{name}": f[:, k] for k, name in enumerate(classes)},
            "auc": roc.area(*counts(weights)),
            "brier": weights @ (decided * (probability - positive) ** 2) / (weights @ decided),
        }

    for name, estimate in estimates(metrics, patients.tolist(), seed).items():
        sheet.scores[name] = (
            exact_interval(estimate["value"], len(set(patients[shares[name][1]])))
            if name in shares
            else estimate
        )
    pairs = Counter((str(o.label), o.verdict) for o in outcomes)
    sheet.add_confusion("cases", pairs, [*classes, UNDETERMINED])
    negatives, positives = counts(np.ones((1, len(outcomes))))
    sheet.add_curves("cases", negatives[0], positives[0], levels)


def patient_accuracy(repeats: Sequence[Scored], classes: Sequence[str]) -> Estimate:
    """How often the highest verdict among a patient's cases is the highest of their labels."""
    rank = {name: 2 * k for k, name in enumerate(classes)}
    rank[UNDETERMINED] = 2 * len(classes) - 3  # It could hide any grade, so only the top beats it.
    right = []
    for scored in repeats:
        highest: dict[str, tuple[int, int]] = {}
        for patient, o in scored:
            if o.label:
                label, verdict = highest.get(patient, (0, 0))
                highest[patient] = max(label, rank[o.label]), max(verdict, rank[o.verdict])
        right += [
            (patient, float(label == verdict)) for patient, (label, verdict) in highest.items()
        ]
    patients, values = zip(*right, strict=True)
    return exact_interval(sum(values) / len(values), len(set(patients)))


def _add_outlines(sheet: Sheet, scored: Scored, seed: int) -> None:
    outcomes = [o for _, o in scored]
    names = dict.fromkeys(name for o in outcomes for name in o.measures)
    columns = {name: [o.measures.get(name) for o in outcomes] for name in names}
    empty = np.zeros((2, LEVELS))
    histograms = np.array([empty if o.histogram is None else o.histogram for o in outcomes])

    def metrics(weights: Array) -> dict[str, Array]:
        means = {name: mean(weights, values) for name, values in columns.items()}
        for found in [name for name in means if name.endswith("lesions_found")]:
            means[found] /= means.pop(found.removesuffix("_found"))
        return means | {
            "voxel_auc": roc.area(weights @ histograms[:, 0], weights @ histograms[:, 1])
        }

    sheet.scores |= estimates(metrics, [patient for patient, _ in scored], seed)
    if "dice" in columns:
        sheet.scores["dice_worst"] = point(min(d for d in columns["dice"] if d is not None))
    voxels: Counter[tuple[str, str]] = Counter()
    for o in outcomes:
        voxels.update(o.voxels)
    answers = dict.fromkeys(answer for _, answer in voxels if answer != UNCLASSIFIED)
    sheet.add_confusion("voxels", voxels, [*answers, UNCLASSIFIED])
    negatives, positives = histograms.sum(axis=0)
    sheet.add_curves("voxels", negatives, positives, (np.arange(LEVELS) + 0.5) / LEVELS)
