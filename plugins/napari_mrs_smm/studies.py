"""The paper's experiments: grading patients (Table 1), and synthetic mixtures (Figure 3)."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice
from typing import Annotated, Any, TypeVar

import numpy as np

import napari_mrs as mrs
from napari_mrs import Array

from . import descent, posterior
from .convex_nmf import ConvexNMF
from .signal_mixture import SignalMixture
from .tissues import ClassSpectra, fit_tissue, split_by_class, stack_tissues, unit_norm

Row = dict[str, Any]

_MOST_MIXTURES = 66  # steps of 0.1 for three classes; the paper has 62
_REPEATS_PER_BATCH = 20
_CACHED_MODELS = 200  # of one class: in a small cohort the same patients are held out again

Learnt = TypeVar("Learnt")


def grades(
    cohort: mrs.Cohort, *, test: str | None = None, without_iii: str | None = None, **options: Any
) -> mrs.Findings:
    """Patients graded right by smm and convex NMF, trained with and without grade III.

    Parameters
    ----------
    test
        The cohort table of the grids, with each patient's `label` and, if known, `grade`.
    without_iii
        The training table without grade III. By default, the rows whose `grade` is not III.
    """
    if test is None:
        raise mrs.InputError("grades needs the grids to grade: set test to their cohort table")
    grids = mrs.read_cohort(test)
    if not any(entry.label for entry in grids):
        raise mrs.InputError(f"{test}: expected a label column with the diagnoses; found none")
    trainings: dict[str, Any] = {"all": cohort}
    if without_iii:
        trainings["without III"] = mrs.read_cohort(without_iii)
    elif len(kept := [e for e in cohort if _grade(e) != "III"]) < len(cohort):
        trainings["without III"] = kept

    grade_of = {entry.name: _grade(entry) for entry in grids}
    methods = {
        "smm": SignalMixture(),
        "smm, published": SignalMixture.published(),
        "convex-nmf": ConvexNMF(),
        "convex-nmf, published": ConvexNMF.published(),
    }
    patients = [
        {"method": row["variant"], "training": name, "grade": grade_of[row["case"]]}
        | {column: row[column] for column in ("case", "label", "verdict", "correct")}
        for name, training in trainings.items()
        for row in mrs.evaluate(methods, training, test=grids, **options).cases
        if row["label"]
    ]
    table = [
        {"method": method, "training": name}
        | _tally([row for row in patients if (row["method"], row["training"]) == (method, name)])
        for name in trainings
        for method in methods
    ]
    bars = [
        mrs.Series(
            list(methods), [r["accuracy"] for r in table if r["training"] == name], name, "bars"
        )
        for name in trainings
    ]
    summary = "; ".join(f"{row['method']}: {row['all']}" for row in table[: len(methods)])
    if len(trainings) == 1:
        summary += (
            ". No training case has the grade III; set without_iii for that half of the table"
        )
    return mrs.Findings(
        "Patients graded from their grids",
        f"Each grid counts once, and undetermined as wrong. Right with {summary}.",
        {"grades": table, "patients": patients},
        [mrs.Plot("Patients graded right, by training set", bars, "", "accuracy")],
    )


def _grade(entry: Any) -> str:
    """The WHO grade in a row's notes, in Roman numerals, or "" if it has none."""
    noted = {key.lower(): value for key, value in entry.notes.items()}.get("grade", "")
    grade = (
        noted.upper().removeprefix("WHO").strip().removeprefix("GRADE").removeprefix("G").strip()
    )
    grade = {"1": "I", "2": "II", "3": "III", "4": "IV"}.get(grade, grade)
    return grade if grade in ("I", "II", "III", "IV") else ""


def _tally(rows: list[Row]) -> Row:
    """How many are right, by diagnosis, by grade and in all."""
    groups = {
        prefix + value: [row["correct"] for row in rows if row[column] == value]
        for column, prefix in (("label", ""), ("grade", "grade "))
        for value in sorted({row[column] for row in rows} - {""})
    }
    every = groups["all"] = [row["correct"] for row in rows]
    counts = {name: f"{sum(right)} of {len(right)}" for name, right in groups.items()}
    return counts | {"accuracy": sum(every) / len(every)}


def mixtures(
    cohort: mrs.Cohort,
    *,
    repeats: Annotated[int, {"min": 2, "max": 100_000}] = 1000,
    energies: tuple[float, ...] = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99),
    **options: Any,
) -> mrs.Findings:
    """Error of the mixture weights on synthetic mixtures, against eigenvalue energy.

    Parameters
    ----------
    repeats
        How often one spectrum of each class is held out and mixed.
    energies
        The shares of variance, from 0 to 1, at which to try the published descent.
    """
    if not energies or not all(0 <= energy <= 1 for energy in energies):
        raise mrs.InputError(f"energies must be values from 0 to 1; got {energies}")
    energies = tuple(sorted(set(energies)))
    paper = SignalMixture.published()
    ours = _Trials.drawn(mrs.samples(SignalMixture(), cohort, **options), repeats)
    theirs = _Trials.drawn(mrs.samples(paper, cohort, **options), repeats)

    default = _row("posterior", "default", None, _posterior_errors(ours))
    errors, vectors = _descent_errors(theirs, energies, paper)
    published = [
        _row("descent", "published", energy, error)
        | {f"vectors_{name}": count for name, count in zip(theirs.classes, counts, strict=True)}
        for energy, error, counts in zip(energies, errors, vectors.tolist(), strict=True)
    ]
    (errors, *_), _ = _descent_errors(ours, [paper.energy], paper)
    table = [default, *published, _row("descent", "default", paper.energy, errors)]

    best = min(published, key=lambda row: row["squared_error"])
    percent = 100 * np.array(energies)
    curves = [
        mrs.Series(percent, [row["squared_error"] for row in published], "published descent"),
        mrs.Series(percent[[0, -1]], [default["squared_error"]] * 2, "posterior mean"),
    ]
    return mrs.Findings(
        "Synthetic mixtures",
        f"In each of {repeats} repeats, one spectrum of each class was mixed in "
        f"{len(ours.weights)} proportions, and unmixed by a model of the other patients. The mean "
        f"squared error of the weights is {default['squared_error']:.4f} for the posterior mean. "
        f"The published descent does best at {best['energy']:.0%} of the eigenvalue energy, with "
        f"{best['squared_error']:.4f}.",
        {"errors": [dict.fromkeys(published[0]) | row for row in table]},
        [mrs.Plot("Error of the weights", curves, "eigenvalue energy (%)", "mean squared error")],
    )


@dataclass(frozen=True)
class _Trials:
    """Which spectra each repeat holds out, and how they are mixed."""

    classes: tuple[str, ...]
    ppm: Array
    groups: list[ClassSpectra]
    weights: Array  # (mixtures, classes)
    picks: Array  # (repeats, classes): a row of each group

    @classmethod
    def drawn(cls, samples: mrs.Samples, repeats: int) -> "_Trials":
        groups = split_by_class(samples)
        if len(groups) < 2:
            found = ", ".join(samples.classes)
            raise mrs.InputError(f"mixtures needs at least two classes; found {found}")
        random = np.random.default_rng(samples.seed)
        picks = np.column_stack([random.integers(len(g.spectra), size=repeats) for g in groups])
        count = len(groups)
        weights = posterior.lattice(count, posterior.finest_steps(count, _MOST_MIXTURES))
        assert samples.ppm is not None
        return cls(samples.classes, samples.ppm, groups, weights.astype(np.float32), picks)

    def mixed(self, picks: Array) -> Array:
        """(..., mixtures, points), of unit norm like any prepared voxel."""
        pure = [group.spectra[picks[..., index]] for index, group in enumerate(self.groups)]
        return unit_norm(self.weights @ np.stack(pure, axis=-2))

    def models(self, learn: Callable[[ClassSpectra], Learnt]) -> Iterator[list[Learnt]]:
        """For each repeat, what `learn` makes of each class without the patients in the mixture."""

        @lru_cache(_CACHED_MODELS)
        def without(index: int, patients: frozenset[int]) -> Learnt:
            rest = self.groups[index].where(~np.isin(self.groups[index].patient, list(patients)))
            if not len(rest.spectra):
                raise mrs.InputError(
                    f"mixtures holds out whole patients, and that leaves none of "
                    f"{self.classes[index]}"
                )
            return learn(rest)

        members = [frozenset(group.patient) for group in self.groups]
        for done, pick in enumerate(self.picks):
            mrs.checkpoint("Unmixing", done, len(self.picks))
            mixed = {group.patient[row] for group, row in zip(self.groups, pick, strict=True)}
            yield [without(index, patients & mixed) for index, patients in enumerate(members)]

    def error(self, found: Array) -> Array:
        return ((found - self.weights) ** 2).mean(axis=(-2, -1))


def _posterior_errors(trials: _Trials) -> Array:
    errors, learn = [], partial(fit_tissue, ppm=trials.ppm)
    for pick, classes in zip(trials.picks, trials.models(learn), strict=True):
        tissues = stack_tissues(classes, trials.ppm)
        shapes = tissues.cosines.shapes(trials.mixed(pick))
        weights, _ = posterior.unmix(posterior.fit_posterior(tissues), shapes)
        errors.append(trials.error(weights))
    return np.array(errors)


def _descent_errors(
    trials: _Trials, energies: Sequence[float], method: SignalMixture
) -> tuple[Array, Array]:
    """The (energies, repeats) errors, and the mean (energies, classes) count of eigenvectors."""
    repeats, all_learnt = len(trials.picks), trials.models(descent.components)
    errors = np.zeros((len(energies), repeats))
    vectors = np.zeros((len(energies), len(trials.groups)))
    for start in range(0, repeats, _REPEATS_PER_BATCH):
        batch = slice(start, start + _REPEATS_PER_BATCH)
        mixed, learnt = trials.mixed(trials.picks[batch]), [*islice(all_learnt, _REPEATS_PER_BATCH)]
        for at, energy in enumerate(energies):
            mrs.checkpoint("Unmixing", start, repeats)
            models = descent.stacked([descent.class_models(one, energy) for one in learnt])
            weights, _ = descent.descend(models, mixed, method.steps, method.step_size)
            errors[at, batch] = trials.error(weights)
            vectors[at] += np.sum([[c.needed(energy) for c in one] for one in learnt], axis=0)
    return errors, vectors / repeats


def _row(estimator: str, preparation: str, energy: float | None, errors: Array) -> dict[str, Any]:
    return {
        "estimator": estimator,
        "preparation": preparation,
        "energy": energy,
        "squared_error": float(errors.mean()),
        "sd_over_repeats": float(errors.std(ddof=1)),
    }
