"""From trials to an `Evaluation`: nested sweeps, each method's scores, and comparisons."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from napari_mrs.batch import without_paths
from napari_mrs.data import Evaluation, Table, given_order, ordered_classes, shareable
from napari_mrs.errors import InputError, Remedy
from napari_mrs.methods import predict_rows
from napari_mrs.pipeline import describe_method, fit, pooled

from .case_scores import Outcome
from .metrics import patient_accuracy, score_sheet
from .splits import Split, inner_splits
from .statistics import Estimate, bonferroni, estimates, mean, paired_test, point
from .trials import Experiment, Trial
from .variants import Candidates, Variant

log = logging.getLogger("napari_mrs")

Folds = Sequence[Mapping[int, Outcome]]  # for each split, the outcomes by case
_SILHOUETTE_ROWS = 3000


def compare_methods(
    experiment: Experiment,
    candidates_by_name: Mapping[str, Candidates],
    splits: Sequence[Split],
    design: str,
    folders: Mapping[int, Path],
) -> Evaluation:
    """`folders` gives, by repeat, where the first method's results are written."""
    chosen = _choices(experiment, candidates_by_name, splits)
    main = next(iter(candidates_by_name))
    trials = {
        (name, candidate, split): Trial(
            variant,
            split,
            folders.get(split.repeat) if (name, candidate) == (main, choice) else None,
        )
        for name, candidates in candidates_by_name.items()
        for candidate, variant in candidates.items()
        for split, choice in zip(splits, chosen[name], strict=True)
    }
    done = dict(zip(trials, experiment.run(list(trials.values())), strict=True))
    folds = {
        name: [
            done[name, choice, split] for split, choice in zip(splits, chosen[name], strict=True)
        ]
        for name in candidates_by_name
    }
    for name, own in folds.items():
        if all(o.failed for fold in own for o in fold.values()):
            raise InputError(f"{name}: {next(iter(own[0].values())).grounds}")
    headline = _headline(folds[main])
    tables: dict[str, Table] = {
        k: [] for k in ("cases", "confusion", "roc", "calibration", "sweeps")
    }
    scores = {}
    for name, candidates in candidates_by_name.items():
        scores[name], own_tables = _scored(experiment, folds[name], splits, warn=name == main)
        if len(candidates) > 1:
            merits = {c: _merit([done[name, c, s] for s in splits], headline) for c in candidates}
            scores[name][f"{headline}_tuned_on_everything"] = point(max(merits.values()))
            own_tables["sweeps"] = [
                {"candidate": c, headline: merit, "folds_that_chose_it": chosen[name].count(c)}
                for c, merit in merits.items()
            ]
        usual = candidates[Counter(chosen[name]).most_common(1)[0][0]]
        if usual.method.labels == "naming":
            scores[name] |= _cluster_scores(experiment, usual, splits)
        for key, table in own_tables.items():
            tables[key] += [{"variant": name, **row} for row in table]
    if headline not in scores[main]:
        raise InputError("there is nothing to score against: add a label or a truth column")
    contradicted = [
        *{experiment.sources[c].name: None for c, p in experiment.usable if p.contradicted}
    ]
    if contradicted:
        log.warning(
            "The label and the outlines disagree on whether there is a tumour in %s.",
            ", ".join(contradicted),
        )
    provenance = {
        "variants": {
            name: {
                c: describe_method(v.method) | {"channels": v.channels}
                for c, v in candidates.items()
            }
            for name, candidates in candidates_by_name.items()
        },
        "seed": experiment.seed,
        "simulated": any(record.simulated for _, record in experiment.usable),
        "contradicted": contradicted,
        "unread": {
            experiment.sources[case].name: without_paths(f, experiment.sources[case])
            for case, f in experiment.failures.items()
        },
    }
    evaluation = Evaluation(
        headline, design, scores, comparisons=[], provenance=provenance, **tables
    )
    return replace(evaluation, comparisons=_comparisons(evaluation, experiment.seed))


def _choices(
    experiment: Experiment, candidates_by_name: Mapping[str, Candidates], splits: Sequence[Split]
) -> dict[str, list[str]]:
    """Each method's candidate for each split, chosen on that split's training cases alone."""
    chosen = {name: [next(iter(own))] * len(splits) for name, own in candidates_by_name.items()}
    sweeps = {
        name: candidates for name, candidates in candidates_by_name.items() if len(candidates) > 1
    }
    if not sweeps:
        return chosen
    inner = [inner_splits(experiment.sources, split, experiment.seed) for split in splits]
    trials = {
        (variant, split): Trial(variant, split)
        for candidates in sweeps.values()
        for variant in candidates.values()
        for own in inner
        for split in own
    }
    done = dict(zip(trials, experiment.run(list(trials.values()), " the sweep"), strict=True))
    headline = _headline(list(done.values()))
    if headline == "silhouette":
        raise InputError("a sweep needs a label or truth column to score its values")
    for name, candidates in sweeps.items():
        for at, own in enumerate(inner):
            merits = {c: _merit([done[v, s] for s in own], headline) for c, v in candidates.items()}
            chosen[name][at] = max(merits, key=merits.__getitem__)
    return chosen


def _headline(folds: Folds) -> str:
    for metric in ("dice", "histology_dice", "accuracy"):
        if any(o.merit(metric) is not None for fold in folds for o in fold.values()):
            return metric
    return "silhouette"


def _merit(folds: Folds, headline: str) -> float:
    merits = [o.merit(headline) for fold in folds for o in fold.values()]
    return fmean([merit for merit in merits if merit is not None] or [0])


def _scored(
    experiment: Experiment, folds: Folds, splits: Sequence[Split], warn: bool
) -> tuple[dict[str, Estimate], dict[str, Table]]:
    rows = sorted(
        (
            (split, case, o)
            for split, fold in zip(splits, folds, strict=True)
            for case, o in fold.items()
        ),
        key=lambda row: (row[0].repeat, row[1]),
    )
    labels = {o.label for *_, o in rows if o.label}
    answers = {name for *_, o in rows for name in o.classes}
    # The user's order may be of labels that have since been read as the method's classes.
    order = experiment.order if labels and answers <= set(given_order(experiment.order)) else None
    classes, graded = ordered_classes(labels | answers, order)
    if warn and not graded and (labels or any(o.measures for *_, o in rows)):
        problem = (
            "The classes have no order, so there is no sensitivity or specificity, and the ROC "
            f"curve is that of {classes[-1]}"
        )
        log.warning(InputError(problem, Remedy("order", "state the order with {}.")))
    scored = [(experiment.sources[case].patient, o) for _, case, o in rows]
    sheet = score_sheet(scored, classes, experiment.seed)
    for metric in () if graded else ("sensitivity", "specificity"):
        sheet.scores.pop(metric, None)
    once = len(rows) // splits[-1].repeat
    if labels and graded and len({patient for patient, _ in scored}) < once:
        repeats = [scored[start : start + once] for start in range(0, len(rows), once)]
        sheet.scores["patient_accuracy"] = patient_accuracy(repeats, classes)
    cases = [_case_row(experiment, split, case, o) for split, case, o in rows]
    tables = {"confusion": sheet.confusion, "roc": sheet.roc, "calibration": sheet.calibration}
    return sheet.scores, tables | {"cases": cases}


def _case_row(experiment: Experiment, split: Split, case: int, outcome: Outcome) -> dict[str, Any]:
    source = experiment.sources[case]
    patient, notes = shareable(source)
    row = {
        "case": source.name,
        "patient": patient,
        "repeat": split.repeat,
        "fold": split.fold,
        "label": outcome.label,
        "verdict": outcome.verdict,
        "correct": outcome.label and int(outcome.verdict == outcome.label),
        **{f"p_{name}": value for name, value in outcome.probabilities.items()},
        **outcome.measures,
        "status": "failed" if outcome.failed else "ok",
        "message": outcome.grounds,
    }
    taken = {*row, "variant", "dice"}
    return row | {f"note_{k}" if k in taken else k: note for k, note in notes.items()}


def _cluster_scores(
    experiment: Experiment, variant: Variant, splits: Sequence[Split]
) -> dict[str, Estimate]:
    """How well one clustering of all the training rows hangs together. No label shapes it."""
    from sklearn.metrics import silhouette_samples

    training = {experiment.sources[case].name for split in splits for case in split.train}
    draws = [d for d in experiment.draws(variant) if len(d.labels) and d.name in training]
    model = fit(variant.method, draws, experiment.order, experiment.seed, experiment.allow_mismatch)
    rows = pooled(draws, model.classes, variant.method, experiment.seed)
    cluster = predict_rows(model.method, rows.features).probabilities.argmax(axis=1)
    scores = {}
    if (known := rows.labels >= 0).any():
        matched = np.array(model.columns)[cluster] == rows.labels
        scores["matched_on_everything"] = point(
            np.average(matched[known], weights=rows.weights[known])
        )
    some = slice(None, None, 1 + len(cluster) // _SILHOUETTE_ROWS)
    if 1 < len(set(cluster[some])) < len(cluster[some]):
        widths = silhouette_samples(rows.features[some], cluster[some])
        scores |= {"silhouette": point(widths.mean()), "silhouette_sd": point(widths.std())}
    return scores


def _comparisons(evaluation: Evaluation, seed: int) -> Table:
    main, *rivals = evaluation.scores
    ours = evaluation.by_patient(main)
    if not rivals or not ours:
        return []

    def compared(rival: str) -> dict[str, Any]:
        theirs = evaluation.by_patient(rival)
        patients = [patient for patient in ours if patient in theirs]
        first, second = (np.array([own[p] for p in patients]) for own in (ours, theirs))
        gap = estimates(lambda w: {"": mean(w, (first - second).tolist())}, patients, seed)[""]
        test, p = paired_test(first, second)
        names = {"variant": main, "against": rival, "metric": evaluation.headline}
        return names | {"difference": gap.pop("value"), **gap, "test": test, "p": p}

    table = [compared(rival) for rival in rivals]
    corrected = bonferroni([row["p"] for row in table])
    return [row | {"p_bonferroni": p} for row, p in zip(table, corrected, strict=True)]
