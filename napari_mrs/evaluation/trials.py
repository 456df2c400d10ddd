"""The work of an evaluation: fitting and scoring variants on splits of the cases."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter
from pathlib import Path

from napari_mrs.batch import Cache, Cached, report_failure, without_paths
from napari_mrs.data import Case, Model, Names, Scans, Source, given_order
from napari_mrs.io import fingerprint, safe_name
from napari_mrs.methods import features_of
from napari_mrs.parallel import Failure, Workers, attempt
from napari_mrs.pipeline import (
    Draw,
    Extracted,
    classify,
    fit,
    load_case,
    preparation_key,
    prepare_case,
    result_subject,
    sample_rows,
    scan_columns,
    with_tables,
    write_with_report,
)
from napari_mrs.report import Backdrop, backdrops, case_picture

from .case_scores import (
    Outcome,
    Reference,
    abnormal,
    as_class,
    contradicts,
    missed,
    outcome,
    reference,
)
from .splits import Split
from .variants import Variant

Answer = tuple[Outcome, Cached[str] | None] | Failure  # with the picture of a written result
_by_case = itemgetter(0)


@dataclass(frozen=True, eq=False)
class Trial:
    """One variant on one split, and the folder for its results if they are to be written."""

    variant: Variant
    split: Split
    folder: Path | None = None


@dataclass(frozen=True, eq=False)
class CaseRecord:
    """What one variant needs of one case."""

    prepared: Cached  # with its Reference; shared by the variants that prepare alike
    features: Cached
    draw: Cached[Draw]
    images: Cached[list[Backdrop]]
    scan: str  # a hash of the values, equal for copies
    diagnosis: str | None
    contradicted: bool  # whether the label and the outlines disagree
    simulated: bool


@dataclass
class Experiment:
    """Cases that have been read for some variants, ready for any number of trials."""

    sources: Sequence[Source]
    variants: Sequence[Variant]
    order: Names
    seed: int
    allow_mismatch: bool
    cache: Cache
    workers: Workers
    records: dict[Variant, dict[int, CaseRecord]] = field(default_factory=dict)  # then by case
    unread: dict[Variant, dict[int, Failure]] = field(default_factory=dict)  # likewise
    pictures: dict[int, Cached[str]] = field(default_factory=dict)  # of the written results
    misses: dict[int, Outcome] = field(default_factory=dict)  # of the cases that failed

    def read(self, training_cases: int, with_anatomy: bool) -> None:
        shared = (training_cases, len(self.sources), self.seed, with_anatomy, self.cache)
        tasks = [(source, self.variants, *shared) for source in self.sources]
        by_case = self.cache.map(self.workers, _read_case, tasks, "Reading cases")
        for variant, own in zip(self.variants, zip(*by_case, strict=True), strict=True):
            self.records[variant] = {c: r for c, r in enumerate(own) if isinstance(r, CaseRecord)}
            self.unread[variant] = {c: r for c, r in enumerate(own) if isinstance(r, Failure)}
        if not self.usable:
            raise self.failures[0].of(self.sources[0].name)
        for case, failure in self.failures.items():
            report_failure(failure, self.sources[case])

    @property
    def failures(self) -> dict[int, Failure]:
        """The cases that some variant could not use."""
        return dict(sorted((i for own in self.unread.values() for i in own.items()), key=_by_case))

    @property
    def usable(self) -> list[tuple[int, CaseRecord]]:
        """Every variant's records, each with its case."""
        return sorted((i for own in self.records.values() for i in own.items()), key=_by_case)

    def draws(self, variant: Variant) -> list[Draw]:
        return [record.draw.get() for record in self.records[variant].values()]

    def run(self, trials: Sequence[Trial], stage: str = "") -> list[dict[int, Outcome]]:
        """Each trial's outcomes by case. A case that could not be mapped counts as wrong."""
        models = self._fit_all(trials, f"Fitting{stage}")
        answers = self._score_all(trials, models, f"Scoring{stage}")
        for trial, own in zip(trials, answers, strict=True):
            own |= {c: f for c, f in self.unread[trial.variant].items() if c in trial.split.test}
        outcomes = [{c: self._outcome(c, own[c]) for c in sorted(own)} for own in answers]
        return self._with_labels_as_classes(trials, outcomes)

    def _fit_all(self, trials: Sequence[Trial], doing: str) -> list[Cached[Model] | Failure]:
        options = (self.order, self.seed, self.allow_mismatch, self.cache, len(trials))
        tasks = []
        for trial in trials:
            records = self.records[trial.variant]
            # Patients may have been joined since the draw, and a method may tune itself by patient.
            cases = [case for case in trial.split.train if case in records]
            draws = [(records[case].draw, self.sources[case].patient) for case in cases]
            tasks.append((_fit, trial.variant, draws, *options))
        return self.cache.map(self.workers, attempt, tasks, doing)

    def _score_all(
        self, trials: Sequence[Trial], models: Sequence[Cached[Model] | Failure], doing: str
    ) -> list[dict[int, Answer]]:
        tested = {case for trial in trials for case in trial.split.test}
        labels = {record.diagnosis for c, record in self.usable if c in tested and record.diagnosis}
        shared = (labels, self.allow_mismatch, self.cache, len(self.sources))
        answers: list[dict[int, Answer]] = [{} for _ in trials]
        batches, tasks = [], []
        for trial, model, own in zip(trials, models, answers, strict=True):
            records = self.records[trial.variant]
            cases = [case for case in trial.split.test if case in records]
            # Light cases go to a worker together, and heavy ones alone so that the load is even.
            heavy = trial.folder or any(records[case].prepared.file for case in cases)
            for batch in [[case] for case in cases] if heavy else [cases]:
                batches.append((own, batch))
                tasks.append((model, [records[case] for case in batch], trial.folder, *shared))
        scored = self.cache.map(self.workers, _score, tasks, doing)
        for (own, batch), found in zip(batches, scored, strict=True):
            own.update(zip(batch, found, strict=True))
        return answers

    def _with_labels_as_classes(
        self, trials: Sequence[Trial], outcomes: Sequence[dict[int, Outcome]]
    ) -> list[dict[int, Outcome]]:
        """By the classes of all a variant's folds, as one fold may lack a class."""
        order, classes = given_order(self.order), {t.variant: dict[str, None]() for t in trials}
        for trial, own in zip(trials, outcomes, strict=True):
            classes[trial.variant] |= dict.fromkeys(c for o in own.values() for c in o.classes)
        return [
            {
                case: replace(o, label=as_class(o.label, o.outlined, [*classes[t.variant]], order))
                for case, o in own.items()
            }
            for t, own in zip(trials, outcomes, strict=True)
        ]

    def _outcome(self, case: int, answer: Answer) -> Outcome:
        if not isinstance(answer, Failure):
            if answer[1]:
                self.pictures.setdefault(case, answer[1])
            return answer[0]
        if case not in self.misses:
            if case not in self.failures:
                report_failure(answer, self.sources[case])
            self.misses[case] = missed(self.sources[case])
        return replace(self.misses[case], grounds=without_paths(answer, self.sources[case]))


def _read_case(
    source: Source,
    variants: Sequence[Variant],
    training_cases: int,
    cases: int,
    seed: int,
    with_anatomy: bool,
    cache: Cache,
) -> list[CaseRecord | Failure]:
    """A variant that fails on the case fails alone, or its rivals' scores would suffer too."""
    alike: dict[object, list[Variant]] = {}
    for v in variants:
        alike.setdefault(preparation_key(v.method, v.channels), []).append(v)

    def loaded(users: Sequence[Variant]) -> Case:
        columns = {column for v in users for column in scan_columns(v.method, v.channels)}
        return load_case(source, columns | {"truth", "histology", *["anatomy"] * with_anatomy})

    @functools.cache
    def of_all(case: Case) -> tuple[Cached[list[Backdrop]], str]:
        images = backdrops(case.channels, case.anatomy) if with_anatomy else []
        return cache.keep([image.compact() for image in images], cases), _scan_hash(case)

    def records(group: Sequence[Variant]) -> list[CaseRecord | Failure]:
        case = loaded(group) if isinstance(whole, Failure) else whole
        prepared = prepare_case(case, group[0].method, group[0].channels)
        known = reference(case, prepared.grid, vote=prepared.voxels.ppm is not None)
        if not with_anatomy:  # No result is written, so no lesion is measured.
            prepared = replace(prepared, images={}, scans=Scans())
        shared = cache.keep((prepared, known), cases * len(alike))
        facts = (known.label or known.outlined, contradicts(known.label, known.outlined))

        def record(variant: Variant) -> CaseRecord:
            features = features_of(variant.method, prepared.voxels)
            drawn = sample_rows(
                case, Extracted(prepared, features), variant.method, training_cases, seed
            )
            own = cache.keep(features, cases * len(variants))
            rows = cache.keep(drawn, cases * len(variants))
            return CaseRecord(
                shared, own, rows, *of_all(case), *facts, prepared.signature.simulated
            )

        return [attempt(record, variant) for variant in group]

    whole, found = attempt(loaded, variants), dict[Variant, CaseRecord | Failure]()
    for group in alike.values():
        made = attempt(records, group)
        found |= (
            dict.fromkeys(group, made)
            if isinstance(made, Failure)
            else zip(group, made, strict=True)
        )
    return [found[variant] for variant in variants]


def _scan_hash(case: Case) -> str:
    # Transposed, since images lie that way in memory and so need no copy.
    arrays = [volume.array.T for _, volume in sorted(case.channels.items())]
    if spectra := case.spectra:
        arrays.append(spectra.spectrum if spectra.fid is None else spectra.fid)
    return fingerprint(arrays)


def _fit(
    variant: Variant,
    draws: Sequence[tuple[Cached[Draw], str]],
    order: Names,
    seed: int,
    allow_mismatch: bool,
    cache: Cache,
    models: int,
) -> Cached[Model]:
    rows = [replace(cached.get(), patient=patient) for cached, patient in draws]
    model = fit(variant.method, rows, order, seed, allow_mismatch, with_scatter=False)
    return cache.keep(model, models)


def _score(
    cached: Cached[Model] | Failure,
    records: Sequence[CaseRecord],
    folder: Path | None,
    labels: set[str],
    allow_mismatch: bool,
    cache: Cache,
    cases: int,
) -> list[Answer]:
    if isinstance(cached, Failure):
        return [cached] * len(records)
    model = cached.get()

    def score(record: CaseRecord) -> tuple[Outcome, Cached[str] | None]:
        known: Reference
        prepared, known = record.prepared.get()
        if not model.graded:  # It gives no grade, and outlines ask for none.
            known = replace(known, outlined=None)
        result = classify(model, Extracted(prepared, record.features.get()), allow_mismatch)
        if folder is None:
            return outcome(result, known, labels), None
        result = with_tables(result, prepared)
        result = replace(result, provenance={**result.provenance, "out_of_sample": True})
        truth = abnormal(known.readers[0], result.classes[0]) if known.readers else None
        subject = result_subject(result, record.images.get(), truth)
        write_with_report(subject, folder / safe_name(result.name))
        picture = attempt(case_picture, subject)
        kept = cache.keep("" if isinstance(picture, Failure) else picture, cases)
        return outcome(result, known, labels), kept

    return [attempt(score, record) for record in records]
