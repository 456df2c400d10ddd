"""Mapping a whole cohort into a folder, case by case, in a run that can be resumed."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from napari_mrs.data import Case, Entry, Model, Table, Volume
from napari_mrs.data.case import is_truth
from napari_mrs.errors import InputError
from napari_mrs.io.result_folder import (
    is_whole,
    read_summary,
    remove_result,
    result_files,
    safe_name,
    write_result,
)
from napari_mrs.io.table import write_table
from napari_mrs.methods import Method
from napari_mrs.report import backdrop, case_picture, case_report

from .applying import check_no_settings
from .cases.channels import scan_columns, training_columns, used_channels
from .cases.loading import load_case
from .cases.sources import Cases, Names, Source, as_sources, check_distinct
from .models import model_state, recipe_of
from .runs.batch import Failure, Runner, attempt, running
from .runs.cases_table import CASES_TABLE, case_row, earlier_rows, merged
from .runs.fingerprint import fingerprint
from .runs.output import check_not_inputs, input_files, writing_to
from .runs.shelf import Kept, Shelf
from .steps.classifying import classify
from .steps.fitting import fit
from .steps.preparing import Extracted, extract
from .steps.sampling import Draw, draw
from .steps.tables import with_tables
from .training import get_method

log = logging.getLogger("napari_mrs")

Ready = tuple[Extracted, Volume | None]  # a case's features, and the image to draw it on


def apply_cohort(
    model: Model | str | Method | type[Method],
    cohort: Cases,
    output: str | PathLike[str],
    *,
    overwrite: bool = False,
    allow_mismatch: bool = False,
    published: bool = False,
    channels: Names = None,
    order: Names = None,
    seed: int = 0,
    jobs: int = 1,
    scheduler: str | None = None,
    **settings: Any,
) -> Table:
    """Map every case into `output`, and return the rows of its ``cases.csv``.

    A method is first fitted once, on all the cases. A case that fails is reported in its row
    while the rest go on. Results already there are kept if their input and model are unchanged;
    otherwise the run is refused, unless `overwrite` is set, which maps every case again.
    """
    output, sources = Path(output).expanduser().absolute(), as_sources(cohort)
    check_distinct(sources)
    if isinstance(model, Model):
        check_no_settings(published, channels, order, settings)
        method, channels = model.method, model.channels
    else:
        method = get_method(model, published, **settings)
    names = used_channels(method, sources, channels)
    inputs = [fingerprint(_what_counts(source, method, names)) for source in sources]
    fitted = model_state(model) if isinstance(model, Model) else (order, seed)
    kind = fingerprint(recipe_of(method), names, fitted)
    recipe = kind if isinstance(model, Model) else fingerprint(kind, inputs)
    stamps = [
        {"fingerprint": fingerprint(recipe, own), "model_fingerprint": kind} for own in inputs
    ]
    folders = [output / safe_name(source.name) for source in sources]

    with writing_to(output, recipe) as shelf, running(jobs, scheduler) as runner:
        todo = _unfinished(folders, stamps, overwrite, allow_mismatch)
        earlier = earlier_rows(output, sources, kind, overwrite)
        if kept := len(sources) - len(todo):
            log.warning("Keeping %d finished results whose input and model are unchanged.", kept)
        replaced = [output / CASES_TABLE, *(f for i in todo for f in result_files(folders[i]))]
        check_not_inputs(replaced, input_files(cohort, sources))
        ready: Sequence[Source | Kept[Ready] | Failure] = sources
        if todo and not isinstance(model, Model):
            draws, ready = _read_all(method, sources, names, seed, shelf, runner)
            model = fit(method, draws, order, seed, allow_mismatch)
        tasks = [(_map_case, model, ready[i], folders[i], stamps[i], allow_mismatch) for i in todo]
        outcomes = dict(zip(todo, runner.map(attempt, tasks, "Mapping cases"), strict=True))
        failures = {index: failure for index, failure in outcomes.items() if failure}
        if len(failures) == len(sources):
            raise failures[0].of(sources[0].name)
        for index in failures:
            if not _is_current(folders[index], stamps[index], allow_mismatch):
                remove_result(folders[index])  # It must not pass for this run's.
        table = [
            case_row(source, folder, failures.get(index))
            for index, (source, folder) in enumerate(zip(sources, folders, strict=True))
        ]
        write_table(merged(earlier, table), output / CASES_TABLE)
    return table


def _what_counts(source: Source, method: Method, channels: Sequence[str]) -> Any:
    """The parts of a case on which its result depends."""
    if isinstance(source, Case):
        return source
    columns = training_columns(method, channels) | {"anatomy", "corrections"}
    files = {c: f for c, f in source.files.items() if ("truth" if is_truth(c) else c) in columns}
    label = None if method.labels == "unused" else source.label
    return replace(source, files=files, label=label, notes={})


def _is_current(folder: Path, stamp: Mapping[str, str], allow_mismatch: bool) -> bool:
    summary = read_summary(folder) or {}
    return stamp.items() <= summary.items() and (allow_mismatch or not summary["mismatches"])


def _unfinished(
    folders: Sequence[Path],
    stamps: Sequence[Mapping[str, str]],
    overwrite: bool,
    allow_mismatch: bool,
) -> list[int]:
    """Which cases to map. Refuses, before any work, a run that would replace something unasked."""
    todo = []
    for index, (folder, stamp) in enumerate(zip(folders, stamps, strict=True)):
        current = _is_current(folder, stamp, allow_mismatch)
        if not (overwrite or current) and result_files(folder):
            raise InputError(
                f"{folder} holds a result of another input or model; --overwrite replaces it"
            )
        if overwrite or not current or not is_whole(folder):
            todo.append(index)
    return todo


def _read_all(
    method: Method,
    sources: Sequence[Source],
    channels: Sequence[str],
    seed: int,
    shelf: Shelf,
    runner: Runner,
) -> tuple[list[Draw], list[Kept[Ready] | Failure]]:
    tasks = [
        (_read_case, source, method, channels, len(sources), seed, shelf) for source in sources
    ]
    outcomes = shelf.map(runner, attempt, tasks, "Reading cases")
    draws = [outcome[0] for outcome in outcomes if not isinstance(outcome, Failure)]
    if not draws:
        raise outcomes[0].of(sources[0].name)
    return draws, [o if isinstance(o, Failure) else o[1] for o in outcomes]


def _read_case(
    source: Source, method: Method, channels: Sequence[str], cases: int, seed: int, shelf: Shelf
) -> tuple[Draw, Kept[Ready]]:
    case = load_case(source, training_columns(method, channels) | {"anatomy"})
    extracted = extract(case, method, channels)
    ready = shelf.keep((extracted, backdrop(case)), cases)
    return draw(case, extracted, method, cases, seed), ready


def _map_case(
    model: Model,
    ready: Source | Kept[Ready] | Failure,
    folder: Path,
    stamp: Mapping[str, str],
    allow_mismatch: bool,
) -> Failure | None:
    if isinstance(ready, Failure):
        return ready
    if isinstance(ready, Case | Entry):
        case = load_case(ready, scan_columns(model.method, model.channels) | {"anatomy"})
        extracted, anatomy = extract(case, model.method, model.channels), backdrop(case)
    else:
        extracted, anatomy = ready.get()
    result = with_tables(classify(model, extracted, allow_mismatch), extracted.prepared)
    result = replace(result, provenance={**result.provenance, **stamp})
    picture = case_picture(result, anatomy, extracted.prepared.voxels)
    write_result(result, folder, case_report(result, picture))
    return None
