"""One result against what is known of its case, boiled down to a few numbers."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from napari_mrs.data import Array, Case, Grid, LeftOut, Result
from napari_mrs.data.result import OUTLINE_CLASSES, UNDETERMINED
from napari_mrs.errors import InputError

from ..cases.labels import labels_on
from ..cases.loading import load_case
from ..cases.sources import Source
from .diagnoses import knows_only_tumour
from .outlines import Labelled, abnormal, averaged, confusion, measures

LEVELS = 200  # of probability, in the histogram behind a voxel ROC curve
_FALSE_ALARMS = ("false_positive_rate", "false_lesions")
UNCLASSIFIED = "not classified"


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
