"""Folds that never put one patient on both sides."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_mrs.data import Array, Entry
from napari_mrs.data.case import patient_key
from napari_mrs.errors import InputError
from napari_mrs.io.limits import MAX_FOLDS_TIMES_CASES

from ..cases.sources import Source

INNER_FOLDS = 5


@dataclass(frozen=True)
class Split:
    """Indices of the cases to learn from and of those to score."""

    train: tuple[int, ...]
    test: tuple[int, ...]
    repeat: int = 1
    fold: int = 1


def cross_validation(
    sources: Sequence[Source], folds: int | str, repeats: int, seed: int
) -> tuple[list[Split], str]:
    """The splits, and the design in words."""
    patients = len({source.patient for source in sources})
    if patients < 2:
        raise InputError("validation by patient needs at least two patients; found one")
    if repeats < 1:
        raise InputError(f"repeats must be 1 or more; got {repeats}")
    cases, every = range(len(sources)), f"{len(sources)} cases from {patients} patients"
    folds = str(folds).strip().lower()
    if folds != "patient" and not (folds.isdecimal() and 2 <= int(folds) <= patients):
        raise InputError(f"folds must be 'patient' or a number from 2 to {patients}; got {folds}")
    count = patients if folds == "patient" else int(folds)
    if count * repeats * len(sources) > MAX_FOLDS_TIMES_CASES:
        raise InputError(
            f"{count * repeats:,} folds times {len(sources):,} cases is past the limit of "
            f"{MAX_FOLDS_TIMES_CASES:,}; ask for fewer, as with --folds 10"
        )
    if folds == "patient":
        if repeats > 1:
            raise InputError("repeats needs a number of folds: leaving one out has one split")
        return _folds(sources, cases, count, seed), f"leaving one patient out, {every}"
    splits = [
        split
        for repeat in range(repeats)
        for split in _folds(sources, cases, count, seed + repeat, repeat + 1)
    ]
    times = f", {repeats} times" if repeats > 1 else ""
    return splits, f"{folds} folds by patient{times}, {every}"


def outside_test(train: Sequence[Source], test: Sequence[Source]) -> tuple[list[Split], str]:
    """One split over the cases of both cohorts, which must have no patient or scan in common."""

    def identities(source: Source) -> list[object]:
        scan = source.identity if isinstance(source, Entry) else source
        return [patient_key(source.patient), scan]

    seen = {identity for source in train for identity in identities(source)}
    if shared := [source.patient for source in test if seen.intersection(identities(source))]:
        raise InputError(
            f"the test cohort shares a patient or scan with the training cohort: "
            f"{', '.join(shared[:5])}{' and more' * (len(shared) > 5)}"
        )
    count = len(train)
    split = Split(tuple(range(count)), tuple(range(count, count + len(test))))
    patients = len({source.patient for source in test})
    design = f"trained on {count} cases, tested on {len(test)} from {patients} other patients"
    return [split], design


def inner_splits(sources: Sequence[Source], outer: Split, seed: int) -> list[Split]:
    """Folds within the training side of `outer`, on which a sweep chooses."""
    patients = len({sources[case].patient for case in outer.train})
    if patients < 2:
        raise InputError("a sweep needs at least two training patients in each fold")
    return _folds(sources, outer.train, min(INNER_FOLDS, patients), seed)


def _folds(
    sources: Sequence[Source], cases: Sequence[int], count: int, seed: int, repeat: int = 1
) -> list[Split]:
    index = np.array(cases)
    patients, group = np.unique([sources[case].patient for case in cases], return_inverse=True)
    fold = group
    if count < len(patients):
        # Patients are dealt out in the order of their numbers, so those are shuffled.
        group = np.random.default_rng(seed).permutation(len(patients))[group]
        labels = np.array([sources[case].label or "" for case in cases])
        sizes = np.unique(labels, return_counts=True)[1]
        can_stratify = len(sizes) > 1 and sizes.max() >= count
        fold = _stratified(labels, group, count) if can_stratify else group % count
    return [
        Split(tuple(index[fold != n].tolist()), tuple(index[fold == n].tolist()), repeat, at)
        for at, n in enumerate(np.unique(fold), start=1)
    ]


def _stratified(labels: Array, patients: Array, count: int) -> Array:
    from sklearn.model_selection import StratifiedGroupKFold

    fold = np.zeros_like(patients)
    with warnings.catch_warnings(action="ignore"):  # of a class with fewer cases than folds
        for number, (_, test) in enumerate(
            StratifiedGroupKFold(count).split(fold, labels, patients)
        ):
            fold[test] = number
    return fold
