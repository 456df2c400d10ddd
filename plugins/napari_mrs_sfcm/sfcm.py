"""The `sfcm` method, and spatial fuzzy c-means itself (Chuang et al. 2006)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np

from napari_mrs import Array, Channel, Method, Plot, Prediction, Samples, Series, Voxels, checkpoint
from napari_mrs.volumes import seeded_components

from . import evidence
from .candidates import enclosure
from .detection import Detection, detect
from .doubts import doubts_in_words
from .filters import box_kernels, filtered, smoothed
from .lesions import MAX_CONTRAST
from .morphology import box_about, filled, small_components, width_mm
from .tissues import TissueName

MOST_VOXELS = 2**24  # A whole-body PET of more is finer than its resolution.
_SOFTENING = 0.1  # the blur of probabilities across an edge, as a share of the lesions' width
_MAX_ITERATIONS = 100
_TOLERANCE = 2e-3  # of a centre's movement, in the scaled channels' units
_TINY = np.float32(1e-6)


class Columns(NamedTuple):
    """The blocks of columns that make up the features."""

    memberships: Array
    evidence: Array
    doubts: Array
    scores: Array  # a column a channel
    rest: Array  # what a subclass adds
    ranks: Array


@dataclass
class Sfcm(Method):
    """Spatial fuzzy c-means finds tumour in each PET or MRI case on its own, with no labels.

    Parameters
    ----------
    scope
        Cluster about the lesions that stand out from normal tissue, or cluster the whole organ
        as the paper does, which marks part of every organ.
    tissue
        Whose reference values apply. Auto takes the prostate's if the mask is up to 250 mL or, with
        no mask, if three of PET, ADC, Ktrans and Kep show a gland and a bladder. Generic has only
        those of PET.
    clusters
        How many classes. More than 2 divide lesions by how far they depart from normal.
    core_sd
        A lesion needs a core this many standard deviations beyond normal tissue. Lower it to
        find fainter lesions, and more false ones.
    core_ml
        The smallest core on which two channels agree. On one alone it takes 400 times this, or a
        more intense core, and 40 times this to be a candidate.
    smoothing_mm
        Standard deviation of the blur that lesions are sought after.
    closing_mm
        The widest gap between parts of a rim that enclose a necrotic core together. With none,
        nothing is filled.
    fuzziness
        How soft the memberships are.
    window_mm
        Width of the cube of neighbours that sway a voxel's membership.
    p
        Exponent of a voxel's own membership.
    q
        Exponent of its neighbours' membership; 0 gives plain fuzzy c-means.
    """

    name = "sfcm"
    takes = "volumes"
    labels = "unused"
    learns = False

    scope: Literal["lesions", "organ"] = "lesions"
    tissue: TissueName = field(default="auto", kw_only=True)
    clusters: Annotated[int, {"min": 2, "max": 8}] = 2
    core_sd: Annotated[float, {"min": 1, "max": 12}] = 3.5
    core_ml: Annotated[float, {"min": 0, "max": 100}] = 0.1
    smoothing_mm: Annotated[float, {"min": 0, "max": 20}] = 1.0
    closing_mm: Annotated[float | None, {"min": 0, "max": 30}] = 10.0
    fuzziness: Annotated[float, {"min": 1.1, "max": 4}] = 1.5
    window_mm: Annotated[float, {"min": 0, "max": 50}] = 7.0
    p: Annotated[float, {"min": 0, "max": 4}] = 1.0
    q: Annotated[float, {"min": 0, "max": 4}] = 1.0

    @classmethod
    def published(cls) -> Self:
        return cls(scope="organ", closing_mm=None, window_mm=5).with_settings(spacing_mm=1)

    @property
    def classes(self) -> tuple[str, ...]:  # type: ignore[override]
        between = [f"intermediate {number}" for number in range(1, self.clusters - 1)]
        return ("normal", *(["intermediate"] if len(between) == 1 else between), "tumour")

    def optional_channels(self, channels: Sequence[Channel]) -> Sequence[str]:
        return evidence.optional_channels(channels) if self.scope == "lesions" else ()

    @property
    def most_voxels(self) -> int | None:  # type: ignore[override]
        return MOST_VOXELS if self.scope == "lesions" else None

    def features(self, voxels: Voxels) -> Array:
        """The `Columns`, side by side."""
        columns, found = self._clustered(voxels)
        ranks = found.ranks if found else np.zeros(len(voxels.values), dtype=np.uint8)
        columns = [*chain(*columns, *self._rest(voxels, found, columns[0])), ranks]
        # Most columns are 0 but near a lesion, and memory that is never written takes no room.
        features = np.zeros((len(columns), len(ranks)), dtype=np.float32)
        for feature, column in zip(features, columns, strict=True):
            np.copyto(feature, column, where=column != 0)
        return features.T

    def _rest(self, voxels: Voxels, found: Detection | None, memberships: Array) -> list[Array]:
        return []

    def columns(self, features: Array, channels: int) -> Columns:
        memberships, both, scores, rest = np.split(
            features[..., :-1], np.cumsum([self.clusters, 2, channels]), axis=-1
        )
        return Columns(memberships, both[..., 0], both[..., 1], scores, rest, features[..., -1])

    def _clustered(self, voxels: Voxels) -> tuple[list[Array], Detection | None]:
        evidence.require_direction(voxels.channels)
        if self.scope == "organ":
            return self._cluster_organ(voxels), None
        found = detect(voxels, self.tissue, self.smoothing_mm, self.core_sd, self.core_ml)
        memberships = self._cluster_lesions(voxels, found)
        return [memberships, found.evidence[None], found.doubts[None], found.scores], found

    def _cluster_organ(self, voxels: Voxels) -> list[Array]:
        signs = evidence.directions(voxels.channels)
        signs /= np.linalg.norm(signs)
        scores = np.empty_like(voxels.values)
        memberships = np.empty((self.clusters, len(scores)), dtype=np.float32)
        for zone in evidence.zones(voxels):
            scores[zone] = standardised(voxels.values[zone])
            inside = np.zeros(len(scores), dtype=bool)
            inside[zone] = True
            start = np.outer(np.linspace(0, 3, self.clusters), signs)
            centres, own = self._cluster(scores[zone], start, voxels.image(inside), voxels.spacing)
            memberships[:, zone] = own[np.argsort(centres @ signs)]
        towards_tumour = (scores * np.where(signs < 0, -1, 1).astype(np.float32)).T
        return [memberships, (scores @ signs)[None], np.zeros_like(memberships[:1]), towards_tumour]

    def _cluster_lesions(self, voxels: Voxels, found: Detection) -> Array:
        memberships = np.zeros((self.clusters, len(voxels.values)), dtype=np.float32)
        memberships[0] = 1
        if not found.seeds.any():
            return memberships
        start = np.array([[0], [MAX_CONTRAST]])
        _, sides = self._cluster(found.contrast[:, None], start, found.near, voxels.spacing)
        marked = np.zeros_like(found.near)
        marked[found.near] = sides[1] > 0.5
        kept = seeded_components(marked, found.seeds)
        stray = (marked & ~kept)[found.near]
        memberships[:2, found.near[voxels.mask]] = reassigned(sides.T, stray, 0).T
        if self.clusters > 2 and kept.any():
            rows = kept[voxels.mask]
            levels = found.evidence[rows, None]
            low, high = np.quantile(levels, (0.1, 0.9))
            start = np.linspace(low, high, self.clusters - 1)[:, None]
            centres, grades = self._cluster(levels, start, kept, voxels.spacing)
            memberships[1:, rows] = memberships[1, rows] * grades[np.argsort(centres[:, 0])]
        return memberships

    def _cluster(
        self, values: Array, start: Array, mask: Array, spacing: Array
    ) -> tuple[Array, Array]:
        steps = cmeans_steps(
            values,
            start,
            mask[box_about(mask, spacing)],
            spacing,
            fuzziness=self.fuzziness,
            window_mm=self.window_mm,
            p=self.p,
            q=self.q,
        )
        return converged(steps)

    def fit(self, samples: Samples) -> Self:
        """Each case is clustered on its own, so this only notes what `plots` shows."""
        self.channels_ = [channel.name for channel in samples.channels]
        columns = self.columns(samples.features, len(self.channels_))
        shares = np.ascontiguousarray(columns.memberships.T) * samples.weights.astype(np.float32)
        totals = np.maximum(shares.sum(axis=1, keepdims=True), 1e-9)
        self.profiles_ = shares @ columns.scores / totals
        return self

    def predict(self, features: Array) -> Prediction:
        columns = self.columns(features, len(self.channels_))
        return Prediction(columns.memberships, {"evidence": columns.evidence})

    def refine(self, prediction: Prediction, voxels: Voxels) -> Prediction:
        """Keep the lesions that clustering found, fill them, and flag indeterminate voxels."""
        probabilities = prediction.probabilities
        columns = self.columns(voxels.values, len(voxels.channels))
        marked = kept = voxels.image(probabilities.argmax(axis=1) > 0)
        if self.scope == "lesions":
            kept = seeded_components(marked, voxels.image(columns.memberships[:, 0] < 0.5))
            probabilities = reassigned(probabilities, (marked & ~kept)[voxels.mask], 0)
        if self.closing_mm is not None:
            cores = filled(kept, voxels.spacing, self.closing_mm, enclosure(voxels)) & ~kept
            probabilities = reassigned(probabilities, cores[voxels.mask], -1)
        if self.scope == "lesions" and kept.any():
            # Memberships are overconfident at the edge, the more so in a large lesion.
            sigma_mm = _SOFTENING * width_mm(kept, voxels.spacing)
            blurred = smoothed(probabilities.T, voxels.mask, voxels.spacing, sigma_mm).T
            probabilities = (probabilities + blurred) / 2
            specks = small_components(
                voxels.image(probabilities.argmax(axis=1) > 0), voxels.spacing
            )
            probabilities = reassigned(probabilities, specks[voxels.mask], 0)
        prediction = replace(prediction, probabilities=probabilities)
        return with_doubts(
            prediction, columns.doubts, columns.ranks, columns.memberships[:, 0] < 0.5
        )

    def explain(self, values: Array, features: Array, classes: Sequence[str]) -> Plot:
        own = ("this voxel", self.columns(features, len(values)).scores)
        return self._scores_plot(with_values(self.channels_, values), classes, own)

    def plots(self, classes: Sequence[str]) -> Sequence[Plot]:
        return [self._scores_plot(self.channels_, classes)]

    def _scores_plot(
        self, names: Sequence[str], classes: Sequence[str], *first: tuple[str, Array]
    ) -> Plot:
        origin = "normal tissue" if self.scope == "lesions" else "the organ's mean"
        rows = [*first, *zip(classes, self.profiles_, strict=True)]
        bars = [Series(names, scores, label, "bars") for label, scores in rows]
        return Plot("Channels, with each class's mean", bars, "", f"SD from {origin} to tumour")


def with_doubts(prediction: Prediction, doubts: Array, ranks: Array, outlined: Array) -> Prediction:
    """Flag what is in doubt and not marked, and rank the candidates.

    `outlined` are the rows that clustering marked. If those are in doubt too, all that is marked
    is the first candidate.
    """
    marked = prediction.probabilities.argmax(axis=1) > 0
    undecided = ~marked & (doubts > 0)
    if (ranks[outlined] == 1).any():
        undecided &= ranks != 1  # That rank also covers its shell.
        shown = np.where(marked, 1, ranks * undecided)
    else:
        shown = ranks * (undecided if outlined.any() else 1)
    doubt = doubts_in_words(doubts[undecided | (shown > 0)])
    return replace(prediction, unfamiliar=undecided, doubt=doubt, candidates=shown)


def cmeans_steps(
    values: Array,
    centres: Array,
    mask: Array,
    spacing: Array,
    *,
    fuzziness: float,
    window_mm: float,
    p: float = 1,
    q: float = 1,
) -> Iterator[tuple[Array, Array]]:
    """Yield ever better centres (clusters, channels) and memberships (clusters, rows)."""
    columns = np.ascontiguousarray(values.T, dtype=np.float32)
    lengths = np.square(columns).sum(axis=0)
    centres = centres.astype(np.float32)
    window = box_kernels(spacing, window_mm)
    inside = np.flatnonzero(mask)
    images = np.zeros((len(centres), mask.size), dtype=np.float32)
    while True:
        distances = (-2 * centres) @ columns
        distances += lengths
        distances += np.square(centres).sum(axis=1, keepdims=True)
        np.maximum(distances, _TINY, out=distances)
        # Relative to the nearest centre, so that no power overflows.
        memberships = (distances.min(axis=0) / distances) ** (1 / (fuzziness - 1))
        memberships /= memberships.sum(axis=0)
        if q:
            for image, membership in zip(images, memberships, strict=True):
                image[inside] = membership
            support = filtered(images.reshape(-1, *mask.shape), window).reshape(images.shape)
            memberships **= p
            memberships *= support.take(inside, axis=1) ** q
            memberships /= memberships.sum(axis=0)
        weights = memberships * memberships ** (fuzziness - 1)
        centres = weights @ columns.T / (weights.sum(axis=1, keepdims=True) + _TINY)
        yield centres, memberships


def converged(steps: Iterator[tuple[Array, Array]]) -> tuple[Array, Array]:
    """The centres and memberships to which `cmeans_steps` converges."""
    previous, memberships = next(steps)
    for done, step in enumerate(islice(steps, _MAX_ITERATIONS)):
        checkpoint("Clustering", done, _MAX_ITERATIONS)
        centres, memberships = step
        moved, previous = np.abs(centres - previous).max(), centres
        if moved < _TOLERANCE:
            break
    return previous, memberships


def standardised(values: Array) -> Array:
    """Each column of (rows, channels) with mean 0 and standard deviation 1."""
    spread = values.std(axis=0, dtype=float)
    centred = values - values.mean(axis=0, dtype=float).astype(np.float32)
    return centred / np.where(spread > 0, spread, 1).astype(np.float32)


def reassigned(probabilities: Array, rows: Array, winner: int) -> Array:
    """Give some rows to one class by their shape alone, at a probability from 0.6."""
    probabilities = probabilities.copy()
    probabilities[rows] *= 0.4
    probabilities[rows, winner] += 0.6
    return probabilities


def with_values(names: Sequence[str], values: Array) -> list[str]:
    return [f"{name} = {value:.3g}" for name, value in zip(names, values, strict=True)]
