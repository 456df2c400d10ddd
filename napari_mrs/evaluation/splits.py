"""Folds that never put one patient on both sides."""

import logging
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_mrs.data import Array, Source, patient_key
from napari_mrs.errors import InputError, Remedy
from napari_mrs.io import MAX_FOLDS_TIMES_CASES

log = logging.getLogger("napari_mrs")

INNER_FOLDS = 5
Scans = Sequence[tuple[int, str]]  # cases, each with a hash of its scan


@dataclass(frozen=True)
class Split:
    """Indices of the cases to learn from and of those to score."""

    train: tuple[int, ...]
    test: tuple[int, ...]
    repeat: int = 1
    fold: int = 1


def with_patients_joined(sources: Sequence[Source], scans: Scans) -> list[Source]:
    """One patient for cases that hold the same scan, or whose patients are spelt as P01 and p-1."""
    parent = {source.patient: source.patient for source in sources}

    def root(patient: str) -> str:
        while parent[patient] != patient:
            patient = parent[patient]
        return patient

    first: dict[object, str] = {}
    for case, key in (*scans, *_spellings(sources)):
        patient = sources[case].patient
        parent[root(patient)] = root(first.setdefault(key, patient))
    if joined := [
        f"{patient} as {root(patient)}" for patient in parent if root(patient) != patient
    ]:
        log.warning("To keep each patient in one fold, counting %s.", _some(joined))
    codes = {source.patient: source.patient_code for source in sources}
    roots = (root(source.patient) for source in sources)
    return [
        replace(s, patient=p, patient_code=codes[p]) for s, p in zip(sources, roots, strict=True)
    ]


def _spellings(sources: Sequence[Source]) -> list[tuple[int, object]]:
    """For each case, what is left of its patient's name without punctuation and leading zeros."""
    parts = (re.findall(r"\d+|[^\W\d_]+", patient_key(source.patient)) for source in sources)
    return [(case, tuple(part.lstrip("0") for part in own)) for case, own in enumerate(parts)]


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
            f"{MAX_FOLDS_TIMES_CASES:,}",
            Remedy("folds", "set {} to a smaller number, such as 10"),
        )
    if folds == "patient":
        if repeats > 1:
            raise InputError("repeats needs a number of folds, as leave-one-out has only one split")
        return _folds(sources, cases, count, seed), f"leaving one patient out, {every}"
    splits = [
        split
        for repeat in range(repeats)
        for split in _folds(sources, cases, count, seed + repeat, repeat + 1)
    ]
    times = f", {repeats} times" if repeats > 1 else ""
    return splits, f"{folds} folds by patient{times}, {every}"


def outside_test(
    sources: Sequence[Source], count: int, scans: Scans = ()
) -> tuple[list[Split], str]:
    """One split after the first `count` cases. The sides may have no patient or scan in common."""
    keys = [*scans, *_spellings(sources)]
    seen = {key for case, key in keys if case < count}
    if shared := {
        sources[case].patient: None for case, key in keys if case >= count and key in seen
    }:
        raise InputError(
            f"the test cohort shares a patient or scan with the training cohort: {_some([*shared])}"
        )
    test = sources[count:]
    split = Split(tuple(range(count)), tuple(range(count, count + len(test))))
    patients = len({source.patient for source in test})
    design = f"trained on {count} cases, tested on {len(test)} from {patients} other patients"
    return [split], design


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + f" and {len(names) - 5} more" * (len(names) > 5)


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
