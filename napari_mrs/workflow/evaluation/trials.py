"""The work of an evaluation: fitting and scoring variants on splits of the cases."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from napari_mrs.data import Model
from napari_mrs.io.result_folder import safe_name, write_result
from napari_mrs.report import case_picture, case_report

from ..cases.classes import given_order
from ..cases.sources import Names, Source
from ..runs.batch import Failure, Runner, attempt
from ..runs.shelf import Kept, Shelf
from ..steps.classifying import classify
from ..steps.fitting import fit
from ..steps.preparing import Extracted
from ..steps.sampling import Draw
from ..steps.tables import with_tables
from .diagnoses import as_class
from .outcomes import Outcome, Reference, missed, outcome
from .outlines import abnormal
from .parts import Part, read_parts
from .splits import Split
from .variants import Variant


@dataclass(frozen=True, eq=False)
class Trial:
    """One variant on one split, and the folder for its results if they are to be written."""

    variant: Variant
    split: Split
    folder: Path | None = None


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
    parts: list[list[Part | Failure]] = field(default_factory=list)  # by case, then by variant
    pictures: dict[int, Kept[str]] = field(default_factory=dict)  # of the written results, by case
    misses: dict[int, Outcome] = field(default_factory=dict)  # of the cases that failed

    def read(self, training_cases: int, with_anatomy: bool) -> None:
        shared = (training_cases, len(self.sources), self.seed, with_anatomy, self.shelf)
        tasks = [(source, self.variants, *shared) for source in self.sources]
        self.parts = self.shelf.map(self.runner, read_parts, tasks, "Reading cases")
        if not self.usable:
            raise self.failures[0].of(self.sources[0].name)

    @property
    def failures(self) -> dict[int, Failure]:
        """The cases that some variant could not use."""
        return {c: p for c, parts in enumerate(self.parts) for p in parts if isinstance(p, Failure)}

    @property
    def usable(self) -> list[tuple[int, Part]]:
        """Every variant's parts, each with its case."""
        return [(c, p) for c, parts in enumerate(self.parts) for p in parts if isinstance(p, Part)]

    def draws(self, variant: Variant) -> list[Draw]:
        return [part.draw.get() for part in self._parts(variant).values()]

    def run(self, trials: Sequence[Trial], stage: str = "") -> list[dict[int, Outcome]]:
        """Each trial's outcomes by case. A case that could not be mapped counts as wrong."""
        parts = {variant: self._parts(variant) for variant in self.variants}
        tested = {case for trial in trials for case in trial.split.test}
        labels = {part.diagnosis for c, part in self.usable if c in tested and part.diagnosis}
        options = (self.order, self.seed, self.allow_mismatch, self.shelf, len(trials))
        # Patients may have been joined since the draw, and a method may tune itself by patient.
        draws = {
            variant: {c: (part.draw, self.sources[c].patient) for c, part in own.items()}
            for variant, own in parts.items()
        }
        fits = [
            (_fit, t.variant, [own[c] for c in t.split.train if c in own], *options)
            for t in trials
            for own in [draws[t.variant]]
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
        outcomes = [{c: self._settled(c, own[c]) for c in sorted(own)} for own in answers]
        return self._with_labels_as_classes(trials, outcomes)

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

    def _parts(self, variant: Variant) -> dict[int, Part]:
        at = self.variants.index(variant)
        return {c: p for c, parts in enumerate(self.parts) if isinstance(p := parts[at], Part)}

    def _settled(self, case: int, answer: tuple[Outcome, Kept[str] | None] | Failure) -> Outcome:
        if not isinstance(answer, Failure):
            if answer[1]:
                self.pictures.setdefault(case, answer[1])
            return answer[0]
        if case not in self.misses:
            self.misses[case] = missed(self.sources[case])
        return replace(self.misses[case], grounds=answer.message)


def _fit(
    variant: Variant,
    draws: Sequence[tuple[Kept[Draw], str]],
    order: Names,
    seed: int,
    allow_mismatch: bool,
    shelf: Shelf,
    models: int,
) -> Kept[Model]:
    rows = [replace(kept.get(), patient=patient) for kept, patient in draws]
    model = fit(variant.method, rows, order, seed, allow_mismatch, with_scatter=False)
    return shelf.keep(model, models)


def _score_all(
    kept: Kept[Model] | Failure,
    parts: Sequence[Part],
    folder: Path | None,
    labels: set[str],
    allow_mismatch: bool,
    shelf: Shelf,
    cases: int,
) -> list[tuple[Outcome, Kept[str] | None] | Failure]:
    if isinstance(kept, Failure):
        return [kept] * len(parts)
    model = kept.get()

    def score(part: Part) -> tuple[Outcome, Kept[str] | None]:
        known: Reference
        prepared, known = part.prepared.get()
        if not model.graded:  # It gives no grade, and outlines ask for none.
            known = replace(known, outlined=None)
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
