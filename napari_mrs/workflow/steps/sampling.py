"""Drawing the rows that a method learns from, so that memory never holds whole cases."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_mrs.data import Array, Case, Samples, Signature
from napari_mrs.errors import about
from napari_mrs.methods import Method

from ..cases.labels import labels_on
from ..cases.placement import check_placed
from .guarded import read_only
from .preparing import Extracted, Prepared

_ROWS_A_CASE = (32, 20_000)
_ROWS_IN_ALL = {"spectra": 8000, "volumes": 400_000}
_VALUES_IN_ALL = 2**24


@dataclass(frozen=True, eq=False)
class Draw:
    """One case's share of the training rows."""

    name: str
    patient: str
    features: Array
    labels: Array  # index into `classes`, or -1
    classes: tuple[str, ...]
    weights: Array  # sum to 1
    signature: Signature


def row_labels(case: Case, prepared: Prepared) -> tuple[Array, tuple[str, ...]]:
    """Each row's index into the classes returned; -1 if unlabelled, or if readers tie."""
    rows, spectra = len(prepared.voxels.values), prepared.voxels.ppm is not None
    if spectra and prepared.left_out.size == 1 and case.label:
        return np.zeros(rows, dtype=np.int8), (case.label,)
    votes: dict[str, Array] = {}
    for truth in case.truth.values():
        with about(truth.name):  # The working grid is cropped, and so could not tell.
            check_placed(truth.grid, prepared.grid)
        labels, classes = labels_on(truth, prepared.working, vote=spectra)
        labels = labels[prepared.voxels.mask]
        for value, name in enumerate(classes, start=1):
            votes[name] = votes.get(name, 0) + (labels == value).view(np.uint8)
    most = np.maximum.reduce([np.ones(rows, dtype=np.uint8), *votes.values()])
    winner, winners = np.full(rows, -1, dtype=np.int8), np.zeros(rows, dtype=np.uint8)
    for index, count in enumerate(votes.values()):
        winner[count == most] = index
        winners += count == most
    return np.where(winners == 1, winner, np.int8(-1)), tuple(votes)


def draw(case: Case, extracted: Extracted, method: Method, cases: int = 1, seed: int = 0) -> Draw:
    """Draw from one of `cases` cases, taking labels from `case` if the method may have them."""
    features = extracted.features
    labels, classes = np.full(len(features), -1, dtype=np.int8), tuple[str, ...]()
    if method.labels != "unused":
        labels, classes = row_labels(case, extracted.prepared)
    # Only a supervised method's draw may depend on the labels.
    groups = [np.arange(len(labels))]
    if method.labels == "required":
        lowest = -1 if method.uses_unlabelled else 0
        groups = [np.flatnonzero(labels == value) for value in range(lowest, len(classes))]
    groups = sorted((group for group in groups if len(group)), key=len)

    share = min(_ROWS_IN_ALL[method.takes], _VALUES_IN_ALL // features.shape[1]) // cases
    room, total = int(np.clip(share, *_ROWS_A_CASE)), sum(map(len, groups))
    random = np.random.default_rng(seed)
    rows, weights = [np.zeros(0, dtype=int)], [np.zeros(0)]
    for done, group in enumerate(groups):
        count = min(len(group), max(room // (len(groups) - done), 1))
        room -= count
        rows.append(group if count == len(group) else random.choice(group, count, replace=False))
        weights.append(np.full(count, len(group) / count / total))
    chosen = np.concatenate(rows)
    order = np.argsort(chosen)
    return Draw(
        case.name,
        case.patient,
        features[chosen[order]],
        labels[chosen[order]],
        classes,
        np.concatenate(weights)[order],
        extracted.prepared.signature,
    )


def found_classes(draws: Sequence[Draw]) -> set[str]:
    return {name for d in draws for i, name in enumerate(d.classes) if (d.labels == i).any()}


def pooled(draws: Sequence[Draw], classes: tuple[str, ...], method: Method, seed: int) -> Samples:
    """All draws as one table, with labels that index `classes`."""
    index = {name: at for at, name in enumerate(classes)}
    labels = [np.array([*(index.get(n, -1) for n in d.classes), -1])[d.labels] for d in draws]
    sizes = [len(d.labels) for d in draws]
    patients = {patient: at for at, patient in enumerate(dict.fromkeys(d.patient for d in draws))}
    weights = np.concatenate([d.weights for d in draws])
    return Samples(
        features=read_only(np.concatenate([d.features for d in draws])),
        labels=np.concatenate(labels),
        classes=classes,
        weights=weights / weights.mean(),
        case=np.repeat(np.arange(len(draws)), sizes),
        patient=np.repeat([patients[d.patient] for d in draws], sizes),
        ppm=method.preparation.ppm if method.takes == "spectra" else None,
        channels=draws[0].signature.channels,
        seed=seed,
    )
