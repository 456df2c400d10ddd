"""Comparing each patient of two cohorts into a folder."""

from collections import Counter
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from napari_mrs.batch import check_not_inputs, report_failure, without_paths, writing_to
from napari_mrs.data import Case, Entry, Names, Source, Table, patient_key
from napari_mrs.errors import InputError
from napari_mrs.io import (
    CHANGE_SUMMARY,
    change_files,
    change_tables,
    publish,
    safe_name,
    write_change_tables,
)
from napari_mrs.parallel import Failure, attempt, start_workers
from napari_mrs.pipeline import save

from .comparing import compared, time_points
from .visits import Given, Listed, One


def compare_cohorts(
    before: Given,
    after: Given,
    output: str | PathLike[str],
    *,
    scans: tuple[One, One] | None = None,
    aligned: bool = False,
    order: Names = None,
    by_value: bool | None = None,
    overwrite: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
) -> Table:
    """Compare each patient's two visits into `output`, and return the rows of its ``cases.csv``.

    Parameters
    ----------
    before, after
        Two cohorts, or two folders that `apply_cohort` wrote. Cases are paired by name, or else
        by patient. One that fails or has no partner is reported in its row while the rest go on.
    output
        The folder to write. Each patient gets one in it, unless there is only one.
    scans, aligned, order, by_value
        As for `compare`.
    overwrite
        Whether to replace an earlier comparison.
    jobs, scheduler
        As for `apply_cohort`.
    """
    output, sides = Path(output).expanduser().absolute(), time_points(before, after, scans)
    old = change_files(output, overwrite)
    check_not_inputs(old, [file for side in sides for case in side for file in case.files])
    if len(sides[0]) == len(sides[1]) == 1:
        change = compared(sides[0][0], sides[1][0], aligned, order, by_value)
        save(change, output, overwrite=overwrite)
        return change_tables(change)[0]

    pairs, alone = _paired(*sides)
    cases: Table = []
    lesions: Table = []
    with writing_to(output, "compare") as cache, start_workers(jobs, scheduler) as workers:
        folders = [safe_name(one.name) for one, _ in pairs]
        tasks = [
            (_compare_into, cache.folder / folder, *pair, aligned, order, by_value)
            for folder, pair in zip(folders, pairs, strict=True)
        ]
        outcomes = list(workers.map(attempt, tasks, "Comparing cases"))
        if all(isinstance(outcome, Failure) for outcome in outcomes):
            raise outcomes[0].of(pairs[0][0].name)
        for (one, other), outcome in zip(pairs, outcomes, strict=True):
            if isinstance(outcome, Failure):
                report_failure(outcome, _source(one))
                message = without_paths(outcome, _source(one))
                names = {"case": one.name, "later_case": other.name}
                cases.append(names | {"status": "failed", "message": message})
            else:
                cases += outcome[0]
                lesions += outcome[1]
        write_change_tables(cases + alone, lesions, cache.folder)
        publish(cache.folder, output, old, last=CHANGE_SUMMARY)
    return cases + alone


def _compare_into(
    folder: Path, before: Listed, after: Listed, aligned: bool, order: Names, by_value: bool | None
) -> tuple[Table, Table]:
    change = compared(before, after, aligned, order, by_value)
    save(change, folder)
    return change_tables(change)


def _source(case: Listed) -> Source:
    return case.value if isinstance(case.value, Entry) else Case(case.name)


def _paired(
    before: Sequence[Listed], after: Sequence[Listed]
) -> tuple[list[tuple[Listed, Listed]], Table]:
    """The pairs, and a row for each case that has no partner."""
    for side in (before, after):
        if twice := [
            n for n, count in Counter(c.name.casefold() for c in side).items() if count > 1
        ]:
            raise InputError(f"each case needs a name of its own; several are named {twice[0]!r}")
    rest = [dict(enumerate(side)) for side in (before, after)]
    partners: dict[int, Listed] = {}
    for key in (lambda c: c.name.casefold(), lambda c: patient_key(c.patient or c.name)):
        places: list[dict[str, list[int]]] = [{}, {}]
        for own, cases in zip(places, rest, strict=True):
            for at, case in cases.items():
                own.setdefault(key(case), []).append(at)
        for name, (at, *others) in places[0].items():
            if not others and len(places[1].get(name, ())) == 1:
                partners[at] = rest[1].pop(places[1][name][0])
                del rest[0][at]
    if not partners:
        raise InputError("no case has the same name, or the same patient, at both visits")
    alone = [
        {
            "case": case.name,
            "status": "skipped",
            "message": f"No {other} case, or more than one, goes with it.",
        }
        for cases, other in zip(rest, ("later", "earlier"), strict=True)
        for case in cases.values()
    ]
    return [(before[at], partners[at]) for at in sorted(partners)], alone
