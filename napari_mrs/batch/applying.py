"""Mapping a whole cohort into a folder, case by case, in a run that can be resumed."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from shutil import copy2
from typing import Any

from napari_mrs.data import Case, Entry, Model, Names, Source, Table, is_truth
from napari_mrs.errors import OVERWRITE, InputError
from napari_mrs.io import (
    fingerprint,
    is_whole,
    read_summary,
    remove_result,
    result_files,
    safe_name,
    write_table,
)
from napari_mrs.methods import Method, get_method
from napari_mrs.parallel import Failure, Workers, attempt, start_workers
from napari_mrs.pipeline import (
    Cases,
    Draw,
    Extracted,
    as_sources,
    check_distinct,
    check_no_settings,
    classify,
    extract,
    fit,
    for_field,
    load_case,
    model_state,
    recipe_of,
    result_subject,
    sample_rows,
    scan_columns,
    training_columns,
    used_channels,
    with_tables,
    write_with_report,
)
from napari_mrs.report import Backdrop, backdrops

from .cases_table import (
    CASES_TABLE,
    earlier_rows,
    keep_if_it_says_more,
    pending_row,
    report_failure,
)
from .output import Cache, Cached, check_not_inputs, input_files, writing_to
from .summarising import SUMMARIES, check_summaries_free, write_summaries

log = logging.getLogger("napari_mrs")

Ready = tuple[Extracted, list[Backdrop]]  # a case's features, and the images to draw it on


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
    """Map a cohort as ``napari-mrs apply`` does, and return the rows of ``cases.csv``.

    A case that fails is reported in its row while the rest go on. Results that are already there
    are kept if their input and model are unchanged.

    Parameters
    ----------
    model
        A trained model, or a method, which is first fitted once to all the cases.
    cohort
        A cohort, the path of its table, or cases in memory.
    output
        The folder to write.
    overwrite
        Whether to map every case again. Without it, a run over results of other input or another
        model is refused.
    allow_mismatch
        Whether to map scans that differ from the training data in field, echo time or units.
    published, channels, order, seed, **settings
        As for `train`. They go only with a method.
    jobs
        How many cases to work on at once, or -1 for one on each core.
    scheduler
        The address of a Dask scheduler, to work on its cluster.
    """
    output, sources = Path(output).expanduser().absolute(), as_sources(cohort)
    check_distinct(sources)
    if isinstance(model, Model):
        check_no_settings(published, channels, order, settings)
        method, channels = model.method, model.channels
    else:
        method = for_field(get_method(model, published, **settings), sources)
    names = used_channels(method, sources, channels)
    inputs = [fingerprint(_what_counts(source, method, names)) for source in sources]
    fitted = model_state(model) if isinstance(model, Model) else (order, seed)
    kind = fingerprint(recipe_of(method), names, fitted)
    recipe = kind if isinstance(model, Model) else fingerprint(kind, inputs)
    shared = recipe if method.learns else kind  # what a result depends on, beside its own case
    stamps = [
        {"fingerprint": fingerprint(shared, own), "model_fingerprint": kind} for own in inputs
    ]
    folders = [output / safe_name(source.name) for source in sources]

    with writing_to(output, recipe) as cache, start_workers(jobs, scheduler) as workers:
        # A run that was replacing results when it was stopped has left a list of those it did.
        replaced_so_far = cache.folder / "replaced"
        overwrite = overwrite or replaced_so_far.exists()
        todo = _unfinished(folders, stamps, overwrite, allow_mismatch, replaced_so_far)
        earlier = earlier_rows(output, sources, kind, overwrite)
        if kept := len(sources) - len(todo):
            log.warning("Keeping %d finished results whose input and model are unchanged.", kept)
        summaries = [output / name for name in SUMMARIES]
        replaced = [*summaries, *(f for i in todo for f in result_files(folders[i]))]
        check_not_inputs(replaced, input_files(cohort, sources))
        check_summaries_free(output, overwrite)
        ready: Sequence[Source | Cached[Ready] | Failure] = sources
        if todo and not isinstance(model, Model):
            draws, ready = _read_all(method, sources, names, seed, cache, workers)
            model = fit(method, draws, order, seed, allow_mismatch)
        tasks = [(_map_case, model, ready[i], folders[i], stamps[i], allow_mismatch) for i in todo]
        # Until every folder is new, the old summaries would contradict some of them.
        old = [file for file in summaries if overwrite and file.exists()]
        for file in old:
            copy2(file, cache.folder)
            if file.name != CASES_TABLE:
                file.unlink()
        first_table = cache.folder / "first table"  # as it was before any run that was stopped
        if output / CASES_TABLE in old:
            if not first_table.exists():
                first_table.mkdir()
                copy2(output / CASES_TABLE, first_table)
            write_table(earlier + list(map(pending_row, sources)), output / CASES_TABLE)
        if overwrite:
            replaced_so_far.mkdir(exist_ok=True)
        failures = {}
        for index, failure in zip(todo, workers.map(attempt, tasks, "Mapping cases"), strict=True):
            if failure:
                failures[index] = failure
            elif overwrite:
                (replaced_so_far / folders[index].name).touch()
        if len(failures) == len(sources):
            for file in old:
                (cache.folder / file.name).replace(file)
            raise failures[0].of(sources[0].name)
        for index, failure in failures.items():
            report_failure(failure, sources[index])
            if not _is_current(folders[index], stamps[index], allow_mismatch):
                remove_result(folders[index])  # It must not pass for this run's.
        table = write_summaries(output, earlier, sources, [*map(failures.get, range(len(sources)))])
        keep_if_it_says_more(first_table, output)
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
    replaced_so_far: Path,
) -> list[int]:
    """Which cases to map. Refuses, before any work, a run that would replace something unasked."""
    todo = []
    for index, (folder, stamp) in enumerate(zip(folders, stamps, strict=True)):
        current = _is_current(folder, stamp, allow_mismatch)
        if not (overwrite or current) and result_files(folder):
            raise InputError(f"{folder} holds a result of another input or model", OVERWRITE)
        is_old = overwrite and not (replaced_so_far / folder.name).exists()
        if is_old or not current or not is_whole(folder):
            todo.append(index)
    return todo


def _read_all(
    method: Method,
    sources: Sequence[Source],
    channels: Sequence[str],
    seed: int,
    cache: Cache,
    workers: Workers,
) -> tuple[list[Draw], list[Cached[Ready] | Failure]]:
    tasks = [
        (_read_case, source, method, channels, len(sources), seed, cache) for source in sources
    ]
    outcomes = cache.map(workers, attempt, tasks, "Reading cases")
    draws = [outcome[0] for outcome in outcomes if not isinstance(outcome, Failure)]
    if not draws:
        raise outcomes[0].of(sources[0].name)
    return draws, [o if isinstance(o, Failure) else o[1] for o in outcomes]


def _read_case(
    source: Source, method: Method, channels: Sequence[str], cases: int, seed: int, cache: Cache
) -> tuple[Draw, Cached[Ready]]:
    case = load_case(source, training_columns(method, channels) | {"anatomy"})
    extracted = extract(case, method, channels)
    images = [image.compact() for image in backdrops(case.channels, case.anatomy)]
    ready = cache.keep((extracted, images), cases)
    return sample_rows(case, extracted, method, cases, seed), ready


def _map_case(
    model: Model,
    ready: Source | Cached[Ready] | Failure,
    folder: Path,
    stamp: Mapping[str, str],
    allow_mismatch: bool,
) -> Failure | None:
    if isinstance(ready, Failure):
        return ready
    if isinstance(ready, Case | Entry):
        case = load_case(ready, scan_columns(model.method, model.channels) | {"anatomy"})
        extracted = extract(case, model.method, model.channels)
        images = backdrops(case.channels, case.anatomy)
    else:
        extracted, images = ready.get()
    result = with_tables(classify(model, extracted, allow_mismatch), extracted.prepared)
    del extracted  # The report of a whole body needs the room.
    result = replace(result, provenance={**result.provenance, **stamp})
    write_with_report(result_subject(result, images), folder)
    return None
