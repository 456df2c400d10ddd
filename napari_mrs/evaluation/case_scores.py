"""Scoring one result against what is known of its case: its diagnosis and its outlines."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from napari_mrs.data import (
    GRADE_CLASSES,
    OUTLINE_CLASSES,
    UNDETERMINED,
    Array,
    Case,
    Grid,
    LeftOut,
    Result,
    Source,
    is_normal,
    meaning,
)
from napari_mrs.errors import InputError, Remedy
from napari_mrs.pipeline import labels_on, load_case
from napari_mrs.volumes import lesions

LEVELS = 200  # of probability, in the histogram behind a voxel ROC curve
_FALSE_ALARMS = ("false_positive_rate", "false_lesions")
UNCLASSIFIED = "not classified"

Labelled = tuple[Array, tuple[str, ...]]  # 0 for none, else 1 + an index into the class names
FOUND_SHARE = 0.1  # of a true lesion's voxels that must be marked
LESION_RULE = (
    "A lesion is a group of voxels that touch at a face, edge or corner. A true lesion is found "
    "if at least a tenth of it is marked. A marked lesion is false if it overlaps no true one."
)

_KIND_OF_TUMOUR = re.compile(
    r"(?!no|benign|susp|poss).*((carcin|sarc|gli|blast|cyt|lymph|melan)oma|cancer|metastas[ie]s)"
    r"|gbm|pca|(gleason|isup|(who )?grade) ?[1-9iv].*"
)


@dataclass(frozen=True, eq=False)
class Reference:
    """What is known of a case, on the grid of its result."""

    label: str | None
    readers: tuple[Labelled, ...] = ()
    histology: Labelled | None = None
    outlined: str | None = None  # the diagnosis by the outlines: normal or tumour


@dataclass(frozen=True, eq=False)
class Outcome:
    """How one model did on one case."""

    label: str | None
    verdict: str = UNDETERMINED
    grounds: str = ""
    failed: bool = False
    classes: tuple[str, ...] = ()
    # A single voxel's probabilities. For a grid, only that of the last class.
    probabilities: Mapping[str, float] = field(default_factory=dict)
    measures: Mapping[str, float] = field(default_factory=dict)  # of outlines; means over readers
    voxels: Mapping[tuple[str, str], float] = field(default_factory=dict)  # by truth and answer
    histogram: Array | None = None  # (normal or not, LEVELS): voxels by their probability
    outlined: str | None = None

    def merit(self, headline: str) -> float | None:
        """This case's part in the headline, if it has one."""
        if headline == "accuracy":
            return None if self.label is None else float(self.verdict == self.label)
        return self.measures.get(headline)


def reference(case: Case, grid: Grid, vote: bool) -> Reference:
    readers = tuple(labels_on(truth, grid, vote) for truth in case.truth.values())
    histology = labels_on(case.histology, grid, vote) if case.histology else None
    # Where every reader outlined the whole scan and they agree, that is the diagnosis.
    diagnoses = {abnormal(reader).any() if reader[0].all() else None for reader in readers}
    agreed = diagnoses in ({True}, {False})
    outlined = OUTLINE_CLASSES[int(diagnoses == {True})] if agreed else None
    return Reference(case.label, readers, histology, outlined)


def missed(source: Source) -> Outcome:
    """A case that could not be mapped: its verdict is wrong, and whatever it holds is missed."""
    try:
        case = load_case(source, {"truth", "histology"})
        first = next(filter(None, (*case.truth.values(), case.histology)), None)
        known = reference(case, first.grid, vote=False) if first else Reference(case.label)
    except InputError:  # The outline is what is damaged.
        return Outcome(source.label, failed=True, measures={"dice": 0.0, "voxel_coverage": 0.0})

    def unmarked(truth: Labelled) -> dict[str, float]:
        blank = np.zeros_like(truth[0])
        scores = measures(truth, (blank, truth[1]), blank == 0)
        # Marking nothing must not earn a good false positive rate.
        return {name: value for name, value in scores.items() if name not in _FALSE_ALARMS}

    scores = averaged([unmarked(reader) for reader in known.readers])
    if known.histology:
        scores |= {f"histology_{name}": value for name, value in unmarked(known.histology).items()}
    return Outcome(known.label, failed=True, measures=scores, outlined=known.outlined)


def outcome(result: Result, known: Reference, labels: Collection[str]) -> Outcome:
    """Score `result`. `labels` are the diagnoses found in the cohort."""
    label, verdict, classes = known.label, result.verdict, result.classes
    probabilities = result.probabilities
    if knows_only_tumour(labels, classes):
        if verdict != UNDETERMINED:
            verdict = OUTLINE_CLASSES[verdict != classes[0]]
        normal = probabilities[..., 0]
        classes, probabilities = OUTLINE_CLASSES, np.stack([normal, 1 - normal], axis=-1)
    if result.labels.size == 1:
        by_class = dict(zip(classes, probabilities.ravel().tolist(), strict=True))
    else:
        by_class = {classes[-1]: _highest_pair(probabilities[..., -1])}
    by_class = {name: value for name, value in by_class.items() if not np.isnan(value)}
    if not known.readers and not known.histology:
        return Outcome(label, verdict, result.grounds, False, classes, by_class)

    answer, inside = (result.labels, result.classes), result.left_out != LeftOut.OUTSIDE_MASK
    scores = averaged([measures(reader, answer, inside) for reader in known.readers])
    if known.histology:
        own = measures(known.histology, answer, inside)
        readers = averaged([measures(known.histology, r, inside) for r in known.readers])
        scores |= {f"histology_{name}": value for name, value in own.items()}
        scores |= {f"readers_histology_{name}": value for name, value in readers.items()}
    voxels, histogram = _voxel_tallies(result, known, inside) if known.readers else ({}, None)
    return Outcome(
        label,
        verdict,
        result.grounds,
        False,
        classes,
        by_class,
        scores,
        voxels,
        histogram,
        known.outlined,
    )


def _highest_pair(probability: Array) -> float:
    """The highest probability that two adjoining voxels reach, as the verdict goes by pairs."""
    along = (np.moveaxis(probability, axis, 0) for axis in range(3))
    pairs = [np.minimum(planes[1:], planes[:-1]) for planes in along if len(planes) > 1]
    return float(np.fmax.reduce([np.fmax.reduce(pair, axis=None) for pair in pairs]))


def _voxel_tallies(
    result: Result, known: Reference, inside: Array
) -> tuple[Counter[tuple[str, str]], Array]:
    voxels: Counter[tuple[str, str]] = Counter()
    histogram = np.zeros((2, LEVELS))
    # An unclassified voxel is never marked, at any threshold.
    probability = np.nan_to_num(1 - result.probabilities[..., 0][inside])
    level = np.minimum(probability * LEVELS, LEVELS - 1).astype(np.int16)
    for reader in known.readers:
        counts = confusion(reader, (result.labels, result.classes), inside) / len(known.readers)
        for truth, row in zip(reader[1], counts[1:].tolist(), strict=True):
            answers = zip((UNCLASSIFIED, *result.classes), row, strict=True)
            voxels.update({(truth, answer): count for answer, count in answers})
        truth_inside = (reader[0][inside], reader[1])
        true = abnormal(truth_inside, result.classes[0])
        scored = true | ((truth_inside[0] > 0) & (result.labels[inside] > 0))
        bins = (level + LEVELS * true)[scored]
        histogram += np.bincount(bins, minlength=2 * LEVELS).reshape(2, -1) / len(known.readers)
    return voxels, histogram


def abnormal(labelled: Labelled, background: str = "normal") -> Array:
    """Where the class is any but `background` or, if that is not among them, any but the first."""
    labels, classes = labelled
    return (labels > 0) & (
        labels != 1 + (classes.index(background) if background in classes else 0)
    )


def confusion(truth: Labelled, answer: Labelled, inside: Array) -> Array:
    """Counts of the voxels `inside` by true label (rows) and by answer, each from 0."""
    rows, columns = len(truth[1]) + 1, len(answer[1]) + 1
    pairs = truth[0][inside].astype(np.uint16) * columns + answer[0][inside]
    return np.bincount(pairs, minlength=rows * columns).reshape(rows, columns)


def measures(truth: Labelled, answer: Labelled, inside: Array) -> dict[str, float]:
    """The scores that are defined for this case. Voxels that the reader left blank do not count."""
    labelled = truth[0] > 0
    background = "normal" if "normal" in answer[1] else answer[1][0]
    true, marked = abnormal(truth, background), abnormal(answer) & labelled
    scores = _dice("dice", true, marked)
    shared = [name for name in truth[1] if name in answer[1]]
    by_name = len(shared) > 2 or set(truth[1]) == set(answer[1])
    for name in shared if len(shared) > 2 else ():
        own = truth[0] == 1 + truth[1].index(name)
        if name == background:  # Tumour outside the mask is missed, but air there is no tissue.
            own &= inside
        scores |= _dice(f"dice_{name}", own, labelled & (answer[0] == 1 + answer[1].index(name)))

    counts = confusion(truth, answer, inside)[1:]
    is_true = abnormal((np.arange(1, len(truth[1]) + 1), truth[1]), background)
    is_marked = abnormal((np.arange(len(answer[1]) + 1), answer[1]))
    agree = (
        np.equal.outer(truth[1], answer[1]) if by_name else np.equal.outer(is_true, is_marked[1:])
    )
    positives, hits = counts[is_true].sum(), counts[is_true][:, is_marked].sum()
    shares = {
        "voxel_accuracy": (
            counts[:, 1:][agree].sum(),
            counts[:, 1:].sum() + counts[is_true, 0].sum(),
        ),
        "voxel_sensitivity": (hits, positives),
        "false_negative_rate": (positives - hits, positives),
        "false_positive_rate": (counts[~is_true][:, is_marked].sum(), counts[~is_true].sum()),
        "voxel_coverage": (counts[:, 1:].sum(), counts.sum()),
    }
    scores |= {name: float(part / whole) for name, (part, whole) in shares.items() if whole}
    if 2 * counts.sum() > np.count_nonzero(inside):  # A few strokes do not outline lesions.
        scores |= _lesion_counts(true, marked)
    return scores


def averaged(readings: Sequence[dict[str, float]]) -> dict[str, float]:
    names = dict.fromkeys(name for scores in readings for name in scores)
    return {name: fmean(scores[name] for scores in readings if name in scores) for name in names}


def _dice(name: str, true: Array, marked: Array) -> dict[str, float]:
    if not (size := np.count_nonzero(true)):
        return {}
    return {name: float(2 * np.count_nonzero(true & marked) / (size + np.count_nonzero(marked)))}


def _lesion_counts(true: Array, marked: Array) -> dict[str, float]:
    (true_lesion, true_count), (marked_lesion, marked_count) = lesions(true), lesions(marked)
    both = true & marked
    sizes = np.bincount(true_lesion[true], minlength=true_count + 1)[1:]
    overlaps = np.bincount(true_lesion[both], minlength=true_count + 1)[1:]
    return {
        "lesions": true_count,
        "lesions_found": int((overlaps >= FOUND_SHARE * sizes).sum()),
        "false_lesions": marked_count - len(np.unique(marked_lesion[both])),
    }


def knows_only_tumour(labels: Collection[str], classes: Sequence[str]) -> bool:
    """Whether the cohort says just "tumour" where the model tells kinds, so all count as that."""
    return (
        is_normal(classes[0])
        and "tumour" not in map(meaning, classes)
        and set(map(meaning, labels)) - {"normal"} == {"tumour"}
    )


def as_class(
    label: str | None, outlined: str | None, classes: Sequence[str], order: Sequence[str]
) -> str | None:
    """The class that is right for a case. `outlined` is what its outlines say: normal or tumour.

    A label that is none of them stays as it is, and so is missed, if it is known to be another.
    """
    name = label or outlined
    if name is None or name in classes or not classes:
        return name
    meanings = tuple(map(meaning, classes))
    meant: str | None = meaning(name)
    if meanings == OUTLINE_CLASSES:
        meant = _normal_or_tumour(name, order) or outlined
    if meant and meanings.count(meant) == 1:
        return classes[meanings.index(meant)]
    if label is None:
        return None
    if label in order or (meant in GRADE_CLASSES and set(meanings) <= set(GRADE_CLASSES)):
        return label
    raise InputError(
        f"the label {label!r} is none of the method's classes ({', '.join(classes)})",
        Remedy("order", "rename it, or place it among them with {}"),
    )


def contradicts(label: str | None, outlined: str | None) -> bool:
    return bool(label and outlined and _normal_or_tumour(label) not in (None, outlined))


def _normal_or_tumour(label: str, order: Sequence[str] = ()) -> str | None:
    if label in order and any(map(is_normal, order)):
        return "normal" if any(map(is_normal, order[order.index(label) :])) else "tumour"
    if is_normal(label):
        return "normal"
    return "tumour" if meaning(label) or _KIND_OF_TUMOUR.fullmatch(label) else None
