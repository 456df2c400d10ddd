"""The work of an evaluation: read each case once, then fit and score variants on splits."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from napari_mrs.data import Model, Volume
from napari_mrs.io.result_folder import safe_name, write_result
from napari_mrs.report import backdrop, case_picture, case_report

from ..cases.channels import scan_columns
from ..cases.loading import load_case
from ..cases.sources import Names, Source
from ..runs.batch import Failure, Runner, attempt
from ..runs.shelf import Kept, Shelf
from ..steps.classifying import classify
from ..steps.fitting import fit
from ..steps.guarded import features_of
from ..steps.preparing import Extracted, Prepared, prepare_case
from ..steps.sampling import Draw, draw
from ..steps.tables import with_tables
from .outcomes import Outcome, Reference, missed, outcome, reference
from .outlines import abnormal
from .splits import Split
from .variants import Variant


@dataclass(frozen=True, eq=False)
class Trial:
    """One variant on one split, and the folder for its results if they are to be written."""

    variant: Variant
    split: Split
    folder: Path | None = None


@dataclass(frozen=True, eq=False)
class _Part:
    """What one variant needs of one case."""

    prepared: Kept  # with its Reference; shared by the variants that prepare alike
    features: Kept
    draw: Kept[Draw]
    anatomy: Kept[Volume | None]
    label: str | None
    simulated: bool


@dataclass
class Bench:
    """Cases that have been read for some variants, ready for any number of trials."""

    sources: Sequence[Source]
    variants: Sequence[Variant]
    order: Names
    seed: int
    allow_mismatch: bool
    shelf: Shelf
    runner: Runner
    parts: list[list[_Part | Failure]] = field(default_factory=list)  # by case, then by variant
    pictures: dict[int, Kept[str]] = field(default_factory=dict)  # of the written results, by case
    misses: dict[int, Outcome] = field(default_factory=dict)  # of the cases that failed

    def read(self, training_cases: int, with_anatomy: bool) -> None:
        shared = (training_cases, len(self.sources), self.seed, with_anatomy, self.shelf)
        tasks = [(_read, source, self.variants, *shared) for source in self.sources]
        self.parts = [
            [parts] * len(self.variants) if isinstance(parts, Failure) else parts
            for parts in self.shelf.map(self.runner, attempt, tasks, "Reading cases")
        ]
        if not any(map(self._parts, self.variants)):
            raise self.failures[0].of(self.sources[0].name)

    @property
    def failures(self) -> dict[int, Failure]:
        """The cases that some variant could not use."""
        return {c: p for c, parts in enumerate(self.parts) for p in parts if isinstance(p, Failure)}

    @property
    def simulated(self) -> bool:
        return any(isinstance(p, _Part) and p.simulated for parts in self.parts for p in parts)

    def draws(self, variant: Variant) -> list[Draw]:
        return [part.draw.get() for part in self._parts(variant).values()]

    def run(self, trials: Sequence[Trial], stage: str = "") -> list[dict[int, Outcome]]:
        """Each trial's outcomes by case. A case that could not be mapped counts as wrong."""
        parts = {variant: self._parts(variant) for variant in self.variants}
        labels = {part.label for own in parts.values() for part in own.values() if part.label}
        options = (self.order, self.seed, self.allow_mismatch, self.shelf, len(trials))
        fits = [
            (_fit, t.variant, [own[c].draw for c in t.split.train if c in own], *options)
            for t in trials
            for own in [parts[t.variant]]
        ]
        models = self.shelf.map(self.runner, attempt, fits, f"Fitting{stage}")

        # Light cases go to a worker together, and heavy ones alone so that the load is even.
        batches = []
        for number, trial in enumerate(trials):
            own = parts[trial.variant]
            cases = [case for case in trial.split.test if case in own]
            heavy = trial.folder or any(own[case].prepared.file for case in cases)
            batches += [(number, batch) for batch in ([[c] for c in cases] if heavy else [cases])]
        shared = (labels, self.allow_mismatch, self.shelf, len(self.sources))
        tasks = [
            (models[n], [parts[trials[n].variant][c] for c in cases], trials[n].folder, *shared)
            for n, cases in batches
        ]
        scored = self.shelf.map(self.runner, _score_all, tasks, f"Scoring{stage}")

        answers: list[dict[int, tuple[Outcome, Kept[str] | None] | Failure]] = [{} for _ in trials]
        for (number, cases), batch in zip(batches, scored, strict=True):
            answers[number].update(zip(cases, batch, strict=True))
        for trial, given in zip(trials, answers, strict=True):
            at = self.variants.index(trial.variant)
            given |= {c: p for c in trial.split.test if isinstance(p := self.parts[c][at], Failure)}
        return [{case: self._settled(case, own[case]) for case in sorted(own)} for own in answers]

    def _parts(self, variant: Variant) -> dict[int, _Part]:
        at = self.variants.index(variant)
        return {c: p for c, parts in enumerate(self.parts) if isinstance(p := parts[at], _Part)}

    def _settled(self, case: int, answer: tuple[Outcome, Kept[str] | None] | Failure) -> Outcome:
        if not isinstance(answer, Failure):
            if answer[1]:
                self.pictures.setdefault(case, answer[1])
            return answer[0]
        if case not in self.misses:
            self.misses[case] = missed(self.sources[case])
        return replace(self.misses[case], grounds=answer.message)


def _read(
    source: Source,
    variants: Sequence[Variant],
    training_cases: int,
    cases: int,
    seed: int,
    with_anatomy: bool,
    shelf: Shelf,
) -> list[_Part | Failure]:
    """A variant that fails on the case fails alone, or its rivals' scores would suffer too."""
    columns = {column for v in variants for column in scan_columns(v.method, v.channels)}
    case = load_case(source, columns | {"truth", "histology", *["anatomy"] * with_anatomy})
    anatomy = shelf.keep(backdrop(case) if with_anatomy else None, cases)
    alike: dict[object, list[Variant]] = {}
    for v in variants:
        alike.setdefault((v.method.takes, v.method.preparation, v.channels), []).append(v)

    def ready(variant: Variant) -> tuple[Prepared, Kept, str | None]:
        prepared = prepare_case(case, variant.method, variant.channels)
        known = reference(case, prepared.grid, vote=prepared.voxels.ppm is not None)
        return prepared, shelf.keep((prepared, known), cases * len(alike)), known.label

    def part(variant: Variant, prepared: Prepared, kept: Kept, label: str | None) -> _Part:
        features = features_of(variant.method, prepared.voxels)
        drawn = draw(case, Extracted(prepared, features), variant.method, training_cases, seed)
        keeps = (
            shelf.keep(features, cases * len(variants)),
            shelf.keep(drawn, cases * len(variants)),
        )
        return _Part(kept, *keeps, anatomy, label, prepared.signature.simulated)

    parts = {}
    for group in alike.values():
        shared = attempt(ready, group[0])
        for v in group:
            parts[v] = shared if isinstance(shared, Failure) else attempt(part, v, *shared)
    return [parts[variant] for variant in variants]


def _fit(
    variant: Variant,
    draws: Sequence[Kept[Draw]],
    order: Names,
    seed: int,
    allow_mismatch: bool,
    shelf: Shelf,
    models: int,
) -> Kept[Model]:
    rows = [kept.get() for kept in draws]
    model = fit(variant.method, rows, order, seed, allow_mismatch, with_scatter=False)
    return shelf.keep(model, models)


def _score_all(
    kept: Kept[Model] | Failure,
    parts: Sequence[_Part],
    folder: Path | None,
    labels: set[str],
    allow_mismatch: bool,
    shelf: Shelf,
    cases: int,
) -> list[tuple[Outcome, Kept[str] | None] | Failure]:
    if isinstance(kept, Failure):
        return [kept] * len(parts)
    model = kept.get()

    def score(part: _Part) -> tuple[Outcome, Kept[str] | None]:
        known: Reference
        prepared, known = part.prepared.get()
        if known.inferred and not model.graded:  # It gives no grade, and none was asked of it.
            known = replace(known, label=None)
        result = classify(model, Extracted(prepared, part.features.get()), allow_mismatch)
        if folder is None:
            return outcome(result, known, labels), None
        result = with_tables(result, prepared)
        result = replace(result, provenance={**result.provenance, "out_of_sample": True})
        truth = abnormal(known.readers[0], result.classes[0]) if known.readers else None
        picture = case_picture(result, part.anatomy.get(), prepared.voxels, truth)
        write_result(result, folder / safe_name(result.name), case_report(result, picture))
        return outcome(result, known, labels), shelf.keep(picture, cases)

    return [attempt(score, part) for part in parts]
