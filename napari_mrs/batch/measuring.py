"""Measuring every outline of a cohort, and how well its readers agree."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from napari_mrs.data import (
    UNDETERMINED,
    Array,
    Case,
    Entry,
    Names,
    Result,
    Source,
    Table,
    Volume,
    is_truth,
    plain_name,
    shareable,
)
from napari_mrs.errors import InputError, about
from napari_mrs.io import (
    REPORT,
    check_free,
    publish,
    read_outline,
    read_result,
    read_rows,
    read_summary,
    replacing,
    safe_name,
    write_table,
)
from napari_mrs.parallel import Failure, attempt, start_workers
from napari_mrs.pipeline import (
    Cases,
    as_sources,
    check_distinct,
    check_not_in_doubt,
    check_one_examination,
    classes_of,
    contour_grids,
    load_case,
    load_outline,
    outline_subject,
    report_and_preview,
)
from napari_mrs.report import Listed, Preview, overview
from napari_mrs.volumes import Lesions, agreement

from .cases_table import (
    CASES_TABLE,
    LESIONS_TABLE,
    notes_beside,
    report_failure,
    stored_table,
    without_paths,
)
from .output import check_not_inputs, input_files, writing_to

Folders = str | PathLike[str] | Sequence[str | PathLike[str]]

AGREEMENT_TABLE = "agreement.csv"
_REPORTS = "reports"  # a folder a case, and in it a page a reader
_DRAWN = ("outline.nii.gz", "truth.nii.gz")  # in a case's annotations: the outline, the strokes
_FIRST_COLUMNS = {
    CASES_TABLE: ("case", "reader", "status", "lesions", "volume_ml"),
    LESIONS_TABLE: ("case", "reader", "lesion", "class", "volume_ml"),
    AGREEMENT_TABLE: ("case", "reader", "other_reader"),
}


@dataclass(frozen=True)
class _Reading:
    """One reader's outline of one case, measured."""

    lesions: Table
    totals: Mapping[str, Any]
    remarks: str
    preview: Preview


def measure_cohort(
    cohort: Cases,
    output: str | PathLike[str],
    *,
    annotations: Folders = (),
    results: Folders = (),
    channels: Names = None,
    order: Names = None,
    by_value: bool | None = None,
    overwrite: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
) -> Table:
    """Measure every outline of a cohort, and return the rows of ``cases.csv``.

    Each truth column is a reader. An outline that fails is reported in its row while the rest go
    on.

    Parameters
    ----------
    cohort
        A cohort, the path of its table, or cases in memory.
    output
        The folder to write.
    annotations
        Folders of annotations from the viewer. Each is one more reader.
    results
        Folders that `apply_cohort` wrote. Each is one more reader.
    channels
        The channels to measure. By default, all.
    order, by_value
        As for `measure`.
    overwrite
        Whether to replace what is already there.
    jobs
        How many cases to work on at once, or -1 for one on each core.
    scheduler
        The address of a Dask scheduler, to work on its cluster.
    """
    output, sources = Path(output).expanduser().absolute(), as_sources(cohort)
    check_distinct(sources)
    stored = _stored("annotation", annotations, sources) | _stored("result", results, sources)
    readers = [
        dict.fromkeys(_truths(source))
        | {name: paths[source.name] for name, paths in stored.items() if source.name in paths}
        for source in sources
    ]
    if not any(readers):
        raise InputError("no case has a truth column, an annotation or a result to measure")
    wanted = _chosen(channels, sources)
    tables = [output / name for name in _FIRST_COLUMNS]
    reports = [output / REPORT, *(output / _REPORTS).glob("*/*.html")]
    check_not_inputs([*tables, *reports], input_files(cohort, sources))
    _check_replaceable(tables, overwrite)
    for report in reports:
        check_free(report, overwrite)
    earlier = [row for row in stored_table(output)[1] if {"case", "reader"} <= row.keys()]
    reports = [output / REPORT, *(output / _report_file(row) for row in earlier)]

    with writing_to(output, "measure") as cache, start_workers(jobs, scheduler) as workers:
        tasks = [
            (*each, wanted, order, by_value, cache.folder)
            for each in zip(sources, readers, strict=True)
        ]
        found: dict[str, Table] = {name: [] for name in _FIRST_COLUMNS}
        failures, previews = [], {}
        outcomes = workers.map(_measure_case, tasks, "Measuring cases")
        for source, (readings, pairs) in zip(sources, outcomes, strict=True):
            for reader, reading in readings.items():
                if isinstance(reading, Failure):
                    failures.append((reading, source))
                else:
                    names = {"case": source.name, "reader": reader}
                    found[LESIONS_TABLE] += [names | row for row in reading.lesions]
                    previews[source.name, reader] = reading.preview
            found[CASES_TABLE] += _case_rows(source, readings)
            found[AGREEMENT_TABLE] += pairs
        if len(failures) == sum(map(len, readers)):
            raise failures[0][0].of(failures[0][1].name)
        for failure, source in {(f, s.name): (f, s) for f, s in failures}.values():
            report_failure(failure, source)
        found[CASES_TABLE] = _with_notes(found[CASES_TABLE], sources)
        found[AGREEMENT_TABLE] = _with_icc(found[AGREEMENT_TABLE])
        for name, table in found.items():
            if table or name != AGREEMENT_TABLE:
                write_table(table, cache.folder / name, _FIRST_COLUMNS[name])
        listed = [
            Listed(row, previews.get((row["case"], row["reader"]), {}), _report_file(row), "reader")
            for row in found[CASES_TABLE]
        ]
        written = [name for name in _FIRST_COLUMNS if (cache.folder / name).exists()]
        (cache.folder / REPORT).write_text(overview(listed, written), encoding="utf-8")
        publish(cache.folder, output, filter(Path.exists, {*tables, *reports}), last=CASES_TABLE)
    return found[CASES_TABLE]


def _report_file(row: Mapping[str, Any]) -> str:
    return f"{_REPORTS}/{safe_name(row['case'])}/{safe_name(row['reader'])}.html"


def _truths(source: Source) -> list[str]:
    return [*source.truth] if isinstance(source, Case) else [*filter(is_truth, source.files)]


def _stored(kind: str, given: Folders, sources: Sequence[Source]) -> dict[str, dict[str, Path]]:
    """By reader and case, where each annotation or result is."""
    readers = {}
    for number, name in enumerate([given] if isinstance(given, str | PathLike) else given, 1):
        folder = Path(name).expanduser().absolute()
        paths = {source.name: folder / safe_name(source.name) for source in sources}
        if kind == "result":
            summaries = {case: own for case, p in paths.items() if (own := read_summary(p))}
            _check_one_model(folder, summaries)
            paths = {case: paths[case] for case in summaries}
        else:
            drawn = {case: [own / name for name in _DRAWN] for case, own in paths.items()}
            paths = {c: file for c in drawn if (file := next(filter(Path.exists, drawn[c]), None))}
        if not paths:
            raise InputError(f"{folder} holds no {kind} of any case of the cohort")
        readers[kind if number == 1 else f"{kind}_{number}"] = paths
    return readers


def _check_one_model(folder: Path, summaries: Mapping[str, Mapping[str, Any]]) -> None:
    """A run with `overwrite` leaves the folders of cases that were not in its cohort."""
    cases = {own.get("model_fingerprint"): case for case, own in summaries.items()}
    if len(examples := [case for model, case in cases.items() if model]) > 1:
        raise InputError(
            f"{folder} holds results of different models, as those of {examples[0]} and "
            f"{examples[1]} are; map the whole cohort with one"
        )


def _chosen(channels: Names, sources: Sequence[Source]) -> list[str]:
    offered = list(dict.fromkeys(name for source in sources for name in source.channels))
    names = channels.split(",") if isinstance(channels, str) else channels or offered
    if missing := [name for name in map(plain_name, names) if name not in offered]:
        raise InputError(f"no case has the channel {missing[0]}; found {', '.join(offered)}")
    return list(map(plain_name, names))


def _check_replaceable(tables: Sequence[Path], overwrite: bool) -> None:
    for table in filter(Path.exists, tables):
        # `apply` and `evaluate` write tables of the same names.
        if not (table.is_file() and any("reader" in row for row in read_rows(table)[:1])):
            raise InputError(f"{table} is not a table of measurements; choose another folder")
        check_free(table, overwrite)


def _measure_case(
    source: Source,
    readers: Mapping[str, Path | None],
    channels: Sequence[str],
    order: Names,
    by_value: bool | None,
    output: Path,
) -> tuple[Mapping[str, _Reading | Failure], Table]:
    """Each reader's measurements, and a row for each pair of readers. It writes their reports."""
    if not readers:
        return {}, []
    if isinstance(case := attempt(_images_of, source, channels), Failure):
        return dict.fromkeys(readers, case), []
    found: dict[str, Lesions] = {}
    # The anatomy is only drawn, so one that cannot be read costs no measurement.
    anatomy = case.anatomy or attempt(_anatomy_of, source, case)
    drawn = case if isinstance(anatomy, Failure) else replace(case, anatomy=anatomy)

    def reading(reader: str, path: Path | None) -> _Reading:
        labels = _labels(source, case, reader, path)
        with about(reader):
            check_not_in_doubt(labels)
            subject = outline_subject(labels, drawn, reader, order=order, by_value=by_value)
        lesions = subject.lesions
        assert lesions is not None
        report, preview = report_and_preview(subject)
        with replacing(output / _report_file({"case": source.name, "reader": reader})) as draft:
            draft.write_text(report, encoding="utf-8")
        found[reader] = lesions
        return _Reading(subject.table, subject.totals, _remarks(labels, order), preview)

    readings = {reader: attempt(reading, reader, path) for reader, path in readers.items()}
    pairs = []
    for one, other in combinations(sorted(found), 2):
        row: dict[str, Any] = {"case": source.name, "reader": one, "other_reader": other}
        scores = attempt(agreement, found[one], found[other])
        row |= {"message": scores.message} if isinstance(scores, Failure) else scores
        volumes = (len(found[reader].indices) * found[reader].voxel_ml for reader in (one, other))
        pairs.append(row | dict(zip(("volume_ml", "other_volume_ml"), volumes, strict=True)))
    return readings, pairs


def _images_of(source: Source, channels: Sequence[str]) -> Case:
    """The channels to measure or, with none, whatever gives contours a grid."""
    own = [name for name in channels if name in source.channels]
    other = "anatomy" if isinstance(source, Entry) and "anatomy" in source.files else "spectra"
    case = load_case(source, own or [other])
    return replace(case, channels={name: case.channels[name] for name in own})


def _anatomy_of(source: Source, case: Case) -> Volume | None:
    anatomy = load_case(source, ["anatomy"]).anatomy
    check_one_examination(
        replace(case, anatomy=anatomy), source if isinstance(source, Entry) else None
    )
    return anatomy


def _labels(source: Source, case: Case, reader: str, path: Path | None) -> Result | Volume:
    if path is not None:
        return read_result(path) if path.is_dir() else _finished(path, case)
    if isinstance(source, Entry):
        outline = load_outline(source, reader, contour_grids(case))
        check_one_examination(replace(case, truth={reader: outline}), source)
        return outline
    return source.truth[reader]


def _finished(annotation: Path, case: Case) -> Volume:
    """A few strokes that taught a classifier would pass for a very small lesion."""
    labels = read_outline(annotation, contour_grids(case))
    if labels.classes and not labels.array.all():
        raise InputError(
            "no outline is finished, and strokes are not measured; in the Lesions dock, draw one, "
            "accept the map, or choose the strokes under From layer"
        )
    return labels


def _remarks(labels: Result | Volume, order: Names) -> str:
    volume = labels.volume("labels") if isinstance(labels, Result) else labels
    classes, roles = classes_of(volume, order)
    remarks = ["rests on simulated data"] * labels.simulated
    if isinstance(labels, Result) and labels.verdict == UNDETERMINED:
        remarks.append("the result is indeterminate")
    if volume.classes and None in roles and "normal" not in roles:
        remarks.append(f"none of {', '.join(classes)} is named as normal, so all count as lesion")
    return "; ".join(remarks)


def _case_rows(source: Source, readings: Mapping[str, _Reading | Failure]) -> Table:
    rows = []
    for reader, reading in readings.items() or [("", None)]:
        row: dict[str, Any] = {"case": source.name, "reader": reader}
        if isinstance(reading, _Reading):
            row |= {"status": "ok", **reading.totals, "message": "", "remarks": reading.remarks}
        elif reading:
            row |= {"status": "failed", "message": without_paths(reading, source)}
        else:
            row |= {"status": "skipped", "message": "It has no outline."}
        rows.append(row)
    return rows


def _with_notes(rows: Table, sources: Sequence[Source]) -> Table:
    """Every row gets every column, so that a note cannot pass for a failed case's measurement."""
    columns = dict.fromkeys(column for row in rows for column in row)
    facts = {
        s.name: {"patient": shareable(s)[0], "label": s.label, **notes_beside(columns, s)}
        for s in sources
    }
    return [columns | row | facts[row["case"]] for row in rows]


def _with_icc(pairs: Table) -> Table:
    """Each row with the ICC of its two readers' volumes over all their cases."""
    volumes = defaultdict(list)
    for row in pairs:
        volumes[row["reader"], row["other_reader"]].append(
            (row["volume_ml"], row["other_volume_ml"])
        )
    names = ("volume_icc", "volume_icc_low", "volume_icc_high")
    scores = {
        readers: dict(zip(names, icc(np.array(own)[np.isfinite(own).all(axis=1)]), strict=True))
        for readers, own in volumes.items()
    }
    return [row | scores[row["reader"], row["other_reader"]] for row in pairs]


def icc(ratings: Array) -> tuple[float, float, float]:
    """ICC(2,1) of (cases, readers), and its 95 % interval. They are NaN where nothing varies.

    It is of absolute agreement between single readers, with cases and readers both random:
    Shrout and Fleiss (1979), and ICC(A,1) in McGraw and Wong (1996).
    """
    from scipy.special import fdtri

    if len(ratings) < 2:
        return np.nan, np.nan, np.nan
    (n, k), centred = ratings.shape, ratings - ratings.mean()
    of_case, of_reader = centred.mean(axis=1, keepdims=True), centred.mean(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        cases = k * (of_case**2).sum() / (n - 1)
        readers = n * (of_reader**2).sum() / (k - 1)
        error = ((centred - of_case - of_reader) ** 2).sum() / ((n - 1) * (k - 1))
        value = (cases - error) / (cases + (k - 1) * error + k * (readers - error) / n)
        a, b = k * value * readers, (n + (k * n - k - n) * value) * error
        freedom = (a + b) ** 2 / (a**2 / (k - 1) + b**2 / ((n - 1) * (k - 1)))
        f = np.array([1 / fdtri(n - 1, freedom, 0.975), fdtri(freedom, n - 1, 0.975)])
        rest = k * readers + (k * n - k - n) * error
        low, high = n * (f * cases - error) / (rest + n * f * cases)
    return float(value), float(low), float(high)
