"""The `dwt` method: wavelet features of spectra, and their agglomerative clustering."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

import numpy as np
import pywt

from napari_mrs import (
    Array,
    InputError,
    Method,
    Plot,
    Prediction,
    Preparation,
    Samples,
    Series,
    Voxels,
)
from napari_mrs.spectra import against_own_normal, lone_naa

_SHRINKAGE = 0.2  # of the clusters' covariance, towards a sphere

_LOG_ODDS_AT_CENTRE = 3  # 20 to 1, between the two clusters that lie nearest together

_QUANTILES = np.linspace(0, 1, 5)

_MOST_LEAVES = 150


@dataclass
class WaveletClustering(Method):
    """Agglomerative clustering of wavelet features. Labels, if there are any, only name clusters.

    Parameters
    ----------
    analysis
        Five numbers from each window about a peak, or all coefficients of the whole spectrum.
    wavelet
        Any discrete wavelet of PyWavelets, or sym1.
    level
        Whole-spectral only: the number of levels.
    centres
        Sub-spectral only: the ppm of each window.
    widths
        Sub-spectral only: the full width of each window in ppm.
    compress
        Scale each spectrum's features alike and damp the largest, so that no one peak dominates.
    clusters
        The number of clusters.
    linkage
        How the distance between two clusters is measured.
    assignment
        A spectrum joins the cluster with the nearest member, or that with the nearest centre.
    max_leaves
        The most spectra that the tree is built from. Beyond that it is built from a random draw.
        Time and memory grow with its square.
    adapt
        Correct each grid by its own normal-appearing tissue, as spectra vary between subjects.
    """

    name = "dwt"
    takes = "spectra"
    labels = "naming"
    state_version = 2
    preparation = Preparation(remove_baseline=True)

    analysis: Literal["sub-spectral", "whole-spectral"] = "sub-spectral"
    wavelet: str = "coif1"
    level: Annotated[int, {"min": 1, "max": 20}] = 6
    centres: tuple[float, ...] = (2.0, 3.21, 3.02, 0.9, 1.3)
    widths: tuple[float, ...] = (0.16, 0.16, 0.04, 0.18, 0.2)
    compress: bool = True
    clusters: Annotated[int, {"min": 2, "max": 50}] = 3
    linkage: Literal["ward", "average", "complete", "single"] = "ward"
    assignment: Literal["centre", "member"] = "centre"
    max_leaves: Annotated[int, {"min": 50, "max": 20_000}] = 2000
    adapt: bool = True

    def __post_init__(self) -> None:
        named_wavelet(self.wavelet)
        if not self.centres or len(self.widths) != len(self.centres) or min(self.widths) < 0:
            raise InputError(
                f"widths must give a width of 0 or more for each of the centres {self.centres}; "
                f"got {self.widths}"
            )

    @classmethod
    def published(cls) -> Self:
        method = cls(compress=False, assignment="member", adapt=False)
        method.preparation = Preparation.published()
        return method

    def features(self, voxels: Voxels) -> Array:
        return self.transform(voxels.values)

    def transform(self, spectra: Array) -> Array:
        """The features of prepared real spectra, (rows, points)."""
        wavelet = named_wavelet(self.wavelet)
        if self.analysis == "whole-spectral":
            features = coefficients(spectra, wavelet, self.level)
        else:
            features = summaries(spectra, self._windows, wavelet)
        if not self.compress:
            return features
        size = np.sqrt(np.mean(features**2, axis=1, keepdims=True))
        return np.arcsinh(features / np.maximum(size, 1e-30))

    def fit(self, samples: Samples) -> Self:
        from scipy.cluster.hierarchy import linkage

        rows = samples.features.astype(float)
        if len(rows) > self.max_leaves:
            chances = samples.weights / samples.weights.sum()
            rng = np.random.default_rng(samples.seed)
            rows = rng.choice(rows, self.max_leaves, replace=False, p=chances)
        if len(rows) < self.clusters:
            raise InputError(
                f"clusters={self.clusters} needs at least as many usable spectra; found {len(rows)}"
            )
        self.tree_ = linkage(rows, self.linkage)
        nodes = cut(self.tree_, self.clusters)
        centres = np.array(
            [rows[nodes[: len(rows)] == k].mean(axis=0) for k in range(self.clusters)]
        )

        # The more like a lone NAA peak, the earlier: an order that holds from cohort to cohort.
        naa = self.transform(lone_naa(self.preparation.ppm)[None])[0]
        similarity = centres @ naa / (np.linalg.norm(centres, axis=1) + 1e-30)
        order = np.argsort(-similarity, kind="stable")
        self.centres_, self.nodes_ = centres[order], np.append(np.argsort(order), -1)[nodes]
        self.members_ = rows if self.assignment == "member" else rows[:0]

        scatter = rows - self.centres_[self.nodes_[: len(rows)]]
        self.variance_ = float(np.mean(scatter**2) * rows.shape[1]) + 1e-12
        self.squared_width_ = self.variance_
        if self.assignment == "centre":
            self._learn_metric(scatter)
            # Never surer than if each cluster were a Gaussian with its own scatter.
            gap = np.sort(self._to_centres(self.centres_))[:, 1].min()
            least = self.variance_ / rows.shape[1]
            self.squared_width_ = float(max(gap / (2 * _LOG_ODDS_AT_CENTRE), least))
        # Without the second term, a model of one uniform grid would reject every other scan.
        usual = np.quantile(self._distance_from_plane(rows), 0.95)
        self.reach_ = float(
            max(2.5 * usual, np.sqrt(_squared_distances(centres, centres).max()) * 2 / 3, 1e-6)
        )
        return self

    def restore(self, state: Mapping[str, Any], version: int) -> None:
        if version == 1:
            state, version = {**state, "squared_width_": state["variance_"]}, 2
        super().restore(state, version)

    @property
    def pools_grades(self) -> bool:
        """A spectrum goes to its nearest cluster, however flat the memberships are."""
        return False

    def predict(self, features: Array) -> Prediction:
        by_member = self.assignment == "member"
        squares = self._to_nearest_members(features) if by_member else self._to_centres(features)
        beyond_nearest = squares - squares.min(axis=1, keepdims=True)
        memberships = np.exp(-beyond_nearest / (2 * self.squared_width_))
        memberships /= memberships.sum(axis=1, keepdims=True)
        strangeness = self._distance_from_plane(features) / self.reach_
        return Prediction(memberships, {"strangeness": strangeness}, strangeness > 1)

    def refine(self, prediction: Prediction, voxels: Voxels) -> Prediction:
        if not self.adapt:
            return prediction
        found = against_own_normal(
            self.predict, self.centres_, prediction, voxels, pools_grades=self.pools_grades
        )
        return replace(found, maps={})

    def explain(self, values: Array, features: Array, classes: Sequence[str]) -> Plot:
        return self._profiles("This spectrum beside each cluster's centre", classes, features)

    def plots(self, classes: Sequence[str]) -> list[Plot]:
        centres = self._profiles("The centre of each cluster", classes)
        return [dendrogram(self.tree_, self.nodes_, classes), centres]

    @property
    def _windows(self) -> list[slice]:
        ppm = self.preparation.ppm
        return [window(ppm, *each) for each in zip(self.centres, self.widths, strict=True)]

    def _distance_from_plane(self, features: Array) -> Array:
        """Distance from the plane of the centres, in which mixtures of the clusters lie."""
        axes, offsets = self.centres_[1:] - self.centres_[0], features - self.centres_[0]
        return np.linalg.norm(offsets - offsets @ np.linalg.pinv(axes) @ axes, axis=1)

    def _learn_metric(self, scatter: Array) -> None:
        """Mahalanobis' distance, as the axes along which the clusters scatter and their factors."""
        # R of the QR factorisation has the same axes, and far fewer rows for the SVD.
        _, sizes, self.axes_ = np.linalg.svd(np.linalg.qr(scatter, "r"), full_matrices=False)
        relative = sizes**2 / len(scatter) / (self.variance_ / scatter.shape[1])
        self.factors_ = (1 + (1 / _SHRINKAGE - 1) * relative) ** -0.5

    def _to_centres(self, features: Array) -> Array:
        """Squared distances, (rows, clusters), that count less where the clusters scatter more."""
        rows = np.vstack([self.centres_, features])
        rows -= (rows @ self.axes_.T * (1 - self.factors_)) @ self.axes_
        return _squared_distances(rows[self.clusters :], rows[: self.clusters]) / _SHRINKAGE

    def _to_nearest_members(self, features: Array) -> Array:
        """Squared distances, (rows, clusters)."""
        from scipy.spatial import KDTree

        clusters = self.nodes_[: len(self.members_)]
        trees = (KDTree(self.members_[clusters == k]) for k in range(self.clusters))
        return np.column_stack([each.query(features)[0] for each in trees]) ** 2

    def _profiles(self, title: str, classes: Sequence[str], *spectrum: Array) -> Plot:
        rows = zip([*self.centres_, *spectrum], [*classes, "spectrum"], strict=False)
        if self.analysis == "whole-spectral":
            lines = [Series(np.arange(len(row)), row, name) for row, name in rows]
            return Plot(title, lines, "coefficient, from coarse to fine", "value")
        windows = [f"{centre} ppm" for centre in self.centres]
        bars = [Series(windows, row.reshape(len(windows), -1)[:, -1], n, "bars") for row, n in rows]
        return Plot(title, bars, "window", "largest coefficient")


def _squared_distances(rows: Array, centres: Array) -> Array:
    squares = np.vecdot(rows, rows)[:, None] + np.vecdot(centres, centres)
    return np.maximum(squares - 2 * rows @ centres.T, 0)


def named_wavelet(name: str) -> pywt.Wavelet:
    """PyWavelets' wavelet of that name. It has no sym1, which is the same filter as db1."""
    try:
        return pywt.Wavelet("db1" if name.lower() == "sym1" else name)
    except (ValueError, TypeError):
        raise InputError(
            f"wavelet must be a discrete wavelet such as db1, coif1 or sym2; got {name!r}"
        ) from None


def coefficients(spectra: Array, wavelet: pywt.Wavelet, level: int) -> Array:
    """The approximation, then the details from coarse to fine.

    Unlike `pywt.wavedec`, this goes past the level at which the filter outgrows the signal
    without a warning, as the paper goes to 12.
    """
    approximation, details = spectra, []
    for _ in range(level):
        approximation, detail = pywt.dwt(approximation, wavelet)
        details.append(detail)
    return np.hstack([approximation, *reversed(details)])


def window(ppm: Array, centre: float, width: float) -> slice:
    """The points within half a `width` of `centre`, or else the nearest one."""
    if not ppm[0] <= centre <= ppm[-1]:
        raise InputError(
            f"centres must lie within ppm_range, {ppm[0]:g} to {ppm[-1]:g}; got {centre:g}"
        )
    distances = np.abs(ppm - centre)
    inside = np.flatnonzero(distances <= max(width / 2, distances.min()) + 1e-9)
    return slice(inside[0], inside[-1] + 1)


def summaries(spectra: Array, windows: Sequence[slice], wavelet: pywt.Wavelet) -> Array:
    """For each window in turn, the extremes and quartiles of one level of its coefficients."""
    parts = []
    for each in windows:
        # On short rows, a matrix and a sort are many times quicker than a filter and `np.quantile`.
        transform = coefficients(np.eye(each.stop - each.start, dtype=spectra.dtype), wavelet, 1)
        ordered = np.sort(spectra[:, each] @ transform, axis=1)
        ranks = _QUANTILES * (ordered.shape[1] - 1)
        shares = np.maximum(1 - np.abs(np.arange(ordered.shape[1])[:, None] - ranks), 0)
        parts.append(ordered @ shares.astype(ordered.dtype))
    return np.hstack(parts)


def cut(tree: Array, count: int) -> Array:
    """The cluster of every leaf and then of every merge, in scipy's linkage matrix.

    The last `count` - 1 merges get -1. There are exactly `count` clusters even where heights tie.
    """
    leaves = len(tree) + 1
    kept = 2 * leaves - count
    tops = np.arange(kept)
    tops[tree[: kept - leaves, :2].astype(int)] = np.arange(leaves, kept)[:, None]
    for _ in range(kept.bit_length()):  # each pass doubles the reach up the tree
        tops = tops[tops]
    return np.append(np.unique(tops, return_inverse=True)[1], np.full(count - 1, -1))


def dendrogram(tree: Array, clusters: Array, names: Sequence[str]) -> Plot:
    """The top of the tree, each branch named after its cluster; `clusters` is as `cut` gives."""
    leaves = len(tree) + 1
    lowest_drawn = max(2 * leaves - _MOST_LEAVES, leaves)
    branches: dict[int, list[tuple[float, float]]] = {
        cluster: [] for cluster in np.unique(clusters)
    }
    tips = iter(range(leaves))

    def draw(node: int) -> tuple[float, float]:
        if node < lowest_drawn:
            return next(tips), 0
        *children, height, _ = tree[node - leaves]
        feet = [draw(int(child)) for child in children]
        middle = (feet[0][0] + feet[1][0]) / 2
        for child, (x, y) in zip(children, feet, strict=True):
            branches[clusters[int(child)]] += [(x, y), (x, height), (middle, height), (np.nan,) * 2]
        return middle, height

    draw(len(clusters) - 1)
    series = [
        Series([x for x, _ in line], [y for _, y in line], names[cluster] if cluster >= 0 else "")
        for cluster, line in branches.items()
        if line
    ]
    x_label = "spectra" if leaves <= _MOST_LEAVES else f"{leaves} spectra in {_MOST_LEAVES} groups"
    return Plot("Dendrogram", series, x_label, "distance")
