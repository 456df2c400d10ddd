"""`evaluate`, and the folder that it writes."""

import json
import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from os import PathLike
from pathlib import Path
from statistics import median
from typing import Any

from napari_mrs.batch import CASES_TABLE, case_row, check_not_inputs, input_files, writing_to
from napari_mrs.data import Evaluation, Names, Source, Table
from napari_mrs.errors import OVERWRITE, InputError
from napari_mrs.io import (
    REPORT,
    SUMMARY,
    fingerprint,
    publish,
    result_files,
    safe_name,
    write_json,
    write_table,
)
from napari_mrs.methods import Method
from napari_mrs.parallel import Failure, start_workers
from napari_mrs.pipeline import Cases, as_sources, check_distinct, recipe_of
from napari_mrs.report import evaluation_report

from .case_scores import LESION_RULE
from .comparison import compare_methods
from .splits import Scans, Split, cross_validation, outside_test, with_patients_joined
from .trials import Experiment
from .variants import candidates_by_name

log = logging.getLogger("napari_mrs")

FORMAT_VERSION = 1
METRICS = "metrics.json"
_TABLES = ("metrics", "cases", "confusion", "roc", "calibration", "comparisons", "sweeps")
_WORST_PICTURED = 6


def evaluate(
    method: str | Method | type[Method] | Mapping[str, Any],
    cohort: Cases,
    *,
    folds: int | str = "patient",
    repeats: int = 1,
    test: Cases | None = None,
    against: Sequence[str | Method] | str = (),
    sweep: Mapping[str, Sequence[Any]] | None = None,
    output: str | PathLike[str] | None = None,
    overwrite: bool = False,
    published: bool = False,
    channels: Names = None,
    order: Names = None,
    allow_mismatch: bool = False,
    seed: int = 0,
    jobs: int = 1,
    scheduler: str | None = None,
    command: str = "",
    **settings: Any,
) -> Evaluation:
    """Score a method out of sample, split by patient.

    Parameters
    ----------
    method
        A method, or a dict of names to methods or `Variant` objects, which are scored on the same
        folds. A name that maps to a dict of methods is a sweep over them.
    cohort
        A cohort, the path of its table, or cases in memory.
    folds
        ``"patient"`` to leave one patient out, or a number of folds.
    repeats
        How many times to draw the folds anew.
    test
        Another cohort to score in place of folds, after training on all of `cohort`.
    against
        Other methods to score on the same folds, each with a paired test.
    sweep
        Values of parameters to choose among within each fold, as in ``{"level": [4, 6]}``.
    output
        A folder for the report, the tables and the out-of-sample results.
    overwrite
        Whether to replace what is already there.
    published, channels, order, allow_mismatch, seed, jobs, scheduler, **settings
        As for `train`.
    command
        A command line for the report to quote.
    """
    sources = as_sources(cohort)
    training_cases = len(sources)
    check_distinct(sources)
    if test is not None:
        if folds != "patient" or repeats != 1:
            raise InputError("an outside test cohort takes the place of folds and repeats")
        check_distinct(tested := as_sources(test))
        sources += tested

    def designed(sources: Sequence[Source], scans: Scans = ()) -> tuple[list[Split], str]:
        if test is None:
            return cross_validation(sources, folds, repeats, seed)
        return outside_test(sources, training_cases, scans)

    _, design = designed(sources)  # What cannot work is refused before any case is read.
    rivals = candidates_by_name(
        method, against, sweep or {}, sources, channels, published, settings
    )
    variants = [variant for candidates in rivals.values() for variant in candidates.values()]

    folder, recipe = None if output is None else Path(output).expanduser().absolute(), ""
    predictions = {n: "predictions" + f"_{n}" * (n > 1) for n in range(1, repeats + 1) if folder}
    if folder:
        methods = [(recipe_of(v.method), v.channels) for v in variants]
        recipe = fingerprint(list(rivals), methods, sources, design, order, seed, allow_mismatch)
        if not overwrite and (finished := _finished(folder, recipe)):
            log.warning("%s already holds this evaluation, so it was not run again.", folder)
            return finished
        old = _evaluation_files(folder)
        check_not_inputs(old, input_files(cohort, test, sources))
        if old and not overwrite:
            raise InputError(f"{old[0]} is from another run", OVERWRITE)

    with writing_to(folder, recipe) as cache, start_workers(jobs, scheduler) as workers:
        draft = cache.folder / "output"
        drafts = {repeat: draft / name for repeat, name in predictions.items()}
        experiment = Experiment(sources, variants, order, seed, allow_mismatch, cache, workers)
        experiment.read(training_cases, with_anatomy=folder is not None)
        scans = [(case, record.scan) for case, record in experiment.usable]
        if test is None:
            # A copy of a scan gives its labels away, but only to a method that sees labels.
            learning = any(variant.method.labels != "unused" for variant in variants)
            experiment.sources = with_patients_joined(sources, scans if learning else ())
        evaluation = compare_methods(
            experiment, rivals, *designed(experiment.sources, scans), drafts
        )
        facts = {"command": command, "lesion_rule": LESION_RULE, "fingerprint": recipe}
        evaluation = replace(evaluation, provenance={**evaluation.provenance, **facts})
        if folder:
            _write(evaluation, experiment, draft, drafts)
            publish(draft, folder, old, last=METRICS)
    return evaluation


def _evaluation_files(folder: Path) -> list[Path]:
    """What an earlier evaluation wrote there, and nothing that the user has put beside it."""
    files = [folder / name for name in (METRICS, REPORT, *(f"{name}.csv" for name in _TABLES))]
    for inner in folder.glob("predictions*"):
        if re.fullmatch(r"predictions(_\d+)?", inner.name):
            files.append(inner / CASES_TABLE)
            files += [f for done in inner.glob(f"*/{SUMMARY}") for f in result_files(done.parent)]
    return [file for file in files if file.exists()]


def _finished(folder: Path, recipe: str) -> Evaluation | None:
    """The evaluation in `folder`, if it is this very one."""
    try:
        stored = json.loads((folder / METRICS).read_bytes())
        if stored["provenance"]["fingerprint"] == recipe:
            return Evaluation(**{field.name: stored[field.name] for field in fields(Evaluation)})
    except (OSError, ValueError, KeyError, TypeError):
        pass
    return None


def _write(
    evaluation: Evaluation, experiment: Experiment, folder: Path, drafts: Mapping[int, Path]
) -> None:
    main = next(iter(evaluation.scores))
    rows = [row for row in evaluation.cases if row["variant"] == main]
    index = {source.name: case for case, source in enumerate(experiment.sources)}
    for repeat, draft in drafts.items():
        table = [
            case_row(
                experiment.sources[index[row["case"]]],
                draft / safe_name(row["case"]),
                Failure(row["message"]) if row["status"] == "failed" else None,
            )
            for row in rows
            if row["repeat"] == repeat
        ]
        write_table(table, draft / CASES_TABLE)
    for name in _TABLES:
        if table := getattr(evaluation, name):
            write_table(table, folder / f"{name}.csv")

    scored = [row for row in rows if row["repeat"] == 1 and row["status"] == "ok"]
    worst = [row["case"] for row in _worst(scored, evaluation.headline)]
    pictures = {case: experiment.pictures[index[case]].get() for case in worst}
    (folder / REPORT).write_text(evaluation_report(evaluation, pictures), encoding="utf-8")
    write_json({"format_version": FORMAT_VERSION, **vars(evaluation)}, folder / METRICS)


def _worst(rows: Table, headline: str) -> Table:
    """Wrong verdicts, lesions found in the healthy, and outlines below the median: worst first."""
    outlines = [row[headline] for row in rows if headline in row]
    usual = median(outlines) if outlines else 1

    def merit(row: dict[str, Any]) -> tuple[float, ...]:
        outline = row.get(headline, 1 - bool(row.get("false_lesions")))
        return row["correct"] != 0, outline, row.get(f"p_{row['label']}", 1)

    poor = (row for row in rows if row["correct"] == 0 or merit(row)[1] < usual)
    return sorted(poor, key=merit)[:_WORST_PICTURED]
