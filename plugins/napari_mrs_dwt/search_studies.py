"""The paper's searches over wavelets and windows, and the methods that it compares them with.

Each study gives the out-of-sample score beside the paper's own.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Annotated, Any, Literal, Self, get_args

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA, FastICA
from sklearn.manifold import SpectralEmbedding
from sklearn.metrics import silhouette_samples

import napari_mrs as mrs
from napari_mrs import Array, Method, Prediction, Preparation, Samples, Table, checkpoint

from .clustering import WaveletClustering, coefficients, cut, named_wavelet, summaries, window

Folds = Annotated[int, {"min": 2, "max": 1000}]
Embedding = Literal["PCA", "PCA + ICA", "Laplacian eigenmaps"]

_SCORES = ("balanced_error_rate", "precision", "recall", "f", "coverage")
_TWO_FIGURES = (
    "own_labels is the paper's figure: one clustering of everything, tuned on, and matched to, "
    "the labels that score it. out_of_sample repeats the whole search within each fold"
)
WAVELETS = tuple(f"{family}{order}" for family in ("db", "coif", "sym") for order in (1, 2, 3))
WINDOWS = {"choline": 3.21, "creatine": 3.02, "NAA": 2.0, "lipid 1.3": 1.3, "lipid 0.9": 0.9}
_LEVELS = range(1, 13)
_WIDTHS_PPM = tuple(step / 50 for step in range(1, 16))
_MOST_SEARCH_ROWS = 400  # a search clusters them hundreds of times
_MOST_EMBEDDED_ROWS = 2000
_NEIGHBOURS = 10


def wavelets(cohort: mrs.Cohort, *, folds: Folds = 5, **options: Any) -> mrs.Findings:
    """Every wavelet and level, against PCA, PCA with ICA, and Laplacian eigenmaps.

    Parameters
    ----------
    folds
        The number of folds, by patient, for the out-of-sample scores.
    """
    rows = labelled_spectra(cohort, **options)
    searches = {
        f"{kind}, tuned": Tuned(kind).fit(rows) for kind in ("whole-spectral", "sub-spectral")
    }
    embeddings = {name: Embedded(name, len(rows.classes)).fit(rows) for name in get_args(Embedding)}
    summary, tables = _compared(cohort, rows, searches | embeddings, folds, options)

    plots, tables["wavelets"], tables["dunn"] = [], [], []
    for search in searches.values():
        kind = {"analysis": search.analysis}
        groups = {w: [t["accuracy"] for t in search.trials_ if t["wavelet"] == w] for w in WAVELETS}
        p, pairs = mrs.kruskal_dunn(groups)
        summary += f" Kruskal-Wallis across {search.analysis} wavelets: p = {p:.2g}."
        tables["wavelets"] += [
            kind | {"wavelet": name, "mean": np.mean(own), "sd": np.std(own), "best": max(own)}
            for name, own in groups.items()
        ]
        tables["dunn"] += [kind | pair for pair in pairs]
        boxes = mrs.Series(WAVELETS, list(groups.values()), kind="boxes")
        title = f"All {search.analysis} settings tried"
        plots.append(mrs.Plot(title, [boxes], "wavelet", "accuracy on own labels"))
    tables["levels"] = searches["whole-spectral, tuned"].trials_
    plots.append(_lines("Whole-spectral accuracy by level", tables["levels"], "level", "wavelet"))
    return mrs.Findings("Wavelets and their rivals", summary, tables, plots)


def windows(
    cohort: mrs.Cohort, *, wavelet: str = "coif1", folds: Folds = 5, **options: Any
) -> mrs.Findings:
    """The width of each sub-spectral window from 0.02 to 0.30 ppm, one window after another.

    Parameters
    ----------
    wavelet
        Any discrete wavelet of PyWavelets, or sym1.
    folds
        The number of folds, by patient, for the out-of-sample scores.
    """
    rows = labelled_spectra(cohort, **options)
    search = Tuned(wavelets=(wavelet,)).fit(rows)
    summary, tables = _compared(cohort, rows, {"windows, tuned": search}, folds, options)
    paper = WaveletClustering.published()
    published = dict(zip(paper.centres, paper.widths, strict=True))
    tables["windows"] = [
        {"window": name, "ppm": ppm, "chosen_width": width, "published_width": published[ppm]}
        for (name, ppm), width in zip(WINDOWS.items(), search.best_["widths"], strict=True)
    ]
    tables["widths"] = [{k: t[k] for k in ("window", "width", "accuracy")} for t in search.trials_]
    plot = _lines("Each window in turn; widths in ppm", tables["widths"], "width", "window")
    return mrs.Findings("Widths of the sub-spectral windows", summary, tables, [plot])


def _compared(
    cohort: mrs.Cohort,
    rows: Samples,
    fitted: dict[str, Any],
    folds: int,
    options: dict[str, Any],
) -> tuple[str, dict[str, Table]]:
    """Methods that were `fitted` to all `rows`, validated beside the default and published ones."""
    count = len(rows.classes)
    variants = {
        "dwt, default": WaveletClustering(clusters=count),
        "dwt, published": WaveletClustering.published().with_settings(clusters=count),
        **fitted,
    }
    evaluation = mrs.evaluate(variants, cohort, folds=folds, **options)
    methods = []
    for name, method in variants.items():
        scores = evaluation[name]
        if isinstance(method, Tuned):
            scores["matched_on_everything"] = method.best_["accuracy"]
            scores |= _silhouette(method.method_.members_, method.method_.nodes_)
        elif isinstance(method, Embedded):
            scores |= _silhouette(method.points_, method.clusters_)
        methods.append(
            {
                "method": name,
                "own_labels": scores["matched_on_everything"],
                "out_of_sample": scores.get("accuracy", scores.get("voxel_accuracy")),
                **{key: scores.get(key) for key in (*_SCORES, "silhouette", "silhouette_sd")},
            }
        )
    by_class = [
        {"method": name, "class": label}
        | {key: evaluation[name].get(f"{key}_{label}") for key in ("precision", "recall", "f")}
        for name in variants
        for label in rows.classes
    ]
    tables = {"methods": methods, "classes": by_class, "confusion": evaluation.confusion}
    return (
        f"{_TWO_FIGURES} ({evaluation.design}), as do the other scores but the silhouette.",
        tables,
    )


def _silhouette(points: Array, clusters: Array) -> dict[str, float]:
    widths = silhouette_samples(points, clusters[: len(points)])
    return {"silhouette": float(widths.mean()), "silhouette_sd": float(widths.std())}


def _lines(title: str, trials: Table, along: str, by: str) -> mrs.Plot:
    series = []
    for name in dict.fromkeys(trial[by] for trial in trials):
        own = [trial for trial in trials if trial[by] == name]
        series.append(mrs.Series([t[along] for t in own], [t["accuracy"] for t in own], name))
    return mrs.Plot(title, series, along, "accuracy on own labels")


def labelled_spectra(cohort: mrs.Cohort, **options: Any) -> Samples:
    """The spectra that have a label, prepared as in the paper."""
    rows = mrs.samples(Tuned(), cohort, **options)
    if len(rows.classes) < 2:
        raise mrs.InputError(f"this study needs at least two classes; found {rows.classes[0]}")
    return rows


@dataclass
class Tuned(Method):
    """The published `dwt`, with the settings whose clusters best match the training labels.

    The whole-spectral search tries every level. The sub-spectral one starts with all windows at
    their narrowest and widens one after another, so its candidates cannot be listed beforehand.
    `trials_` holds each step with its accuracy on the labels that steered it.
    """

    name = "dwt, tuned"
    takes = "spectra"
    preparation = Preparation.published()

    analysis: Literal["sub-spectral", "whole-spectral"] = "sub-spectral"
    wavelets: tuple[str, ...] = WAVELETS

    def fit(self, samples: Samples) -> Self:
        rows = np.random.default_rng(samples.seed).permutation(len(samples.labels))[
            :_MOST_SEARCH_ROWS
        ]
        fields = ("features", "labels", "weights", "case", "patient")
        samples = replace(samples, **{name: getattr(samples, name)[rows] for name in fields})
        search = self._levels if self.analysis == "whole-spectral" else self._widths
        count = len(samples.classes)
        self.trials_: Table = []
        for done, wavelet in enumerate(self.wavelets):
            checkpoint("Searching", done, len(self.wavelets))
            self.trials_ += search(samples, wavelet)
        self.best_ = max(self.trials_, key=lambda trial: trial["accuracy"])
        settings = {k: v for k, v in self.best_.items() if k in ("wavelet", "level", "widths")}
        self.method_ = method = WaveletClustering.published().with_settings(
            analysis=self.analysis, centres=[*WINDOWS.values()], clusters=count, **settings
        )
        method.preparation = self.preparation
        method.fit(replace(samples, features=method.transform(samples.features)))
        self.columns_ = _matched(method.nodes_, samples)[0]
        return self

    def predict(self, features: Array) -> Prediction:
        prediction = self.method_.predict(self.method_.transform(features))
        return replace(prediction, probabilities=prediction.probabilities[:, self.columns_])

    def _levels(self, samples: Samples, wavelet: str) -> Iterator[dict[str, Any]]:
        for level in _LEVELS:
            features = coefficients(samples.features, named_wavelet(wavelet), level)
            yield {"wavelet": wavelet, "level": level, "accuracy": _accuracy(features, samples)}

    def _widths(self, samples: Samples, wavelet: str) -> Iterator[dict[str, Any]]:
        @cache
        def summary(name: str, width: float) -> Array:
            points = window(self.preparation.ppm, WINDOWS[name], width)
            return summaries(samples.features, [points], named_wavelet(wavelet))

        chosen = dict.fromkeys(WINDOWS, _WIDTHS_PPM[0])
        for name in WINDOWS:
            accuracies = {}
            for width in _WIDTHS_PPM:
                widths = chosen | {name: width}
                features = np.hstack([summary(*each) for each in widths.items()])
                accuracies[width] = _accuracy(features, samples)
                trial = {"wavelet": wavelet, "widths": (*widths.values(),), "window": name}
                yield trial | {"width": width, "accuracy": accuracies[width]}
            chosen[name] = max(accuracies, key=accuracies.__getitem__)


def _accuracy(features: Array, samples: Samples) -> float:
    clusters = cut(linkage(features.astype(float), "ward"), len(samples.classes))
    return _matched(clusters, samples)[1]


def _matched(clusters: Array, samples: Samples) -> tuple[Array, float]:
    """Each class's cluster, and the share of the rows in which those two agree."""
    overlap = np.zeros((len(samples.classes),) * 2)
    np.add.at(overlap, (samples.labels, clusters[: len(samples.labels)]), samples.weights)
    classes, matches = linear_sum_assignment(overlap, maximize=True)
    return matches, float(overlap[classes, matches].sum() / overlap.sum())


@dataclass
class Embedded(Method):
    """Ward's clusters of spectra in one dimension fewer than there are clusters.

    An eigenmap has no place for a new spectrum, so that joins the nearest training spectrum.
    """

    name = "embedded"
    takes = "spectra"
    labels = "naming"
    preparation = Preparation.published()

    embedding: Embedding = "PCA"
    clusters: int = 3

    def fit(self, samples: Samples) -> Self:
        self.spectra_ = samples.features[
            :: 1 + len(samples.features) // _MOST_EMBEDDED_ROWS
        ].astype(float)
        eigenmaps = partial(
            SpectralEmbedding, n_neighbors=min(_NEIGHBOURS, len(self.spectra_) // 3)
        )
        kinds = {"PCA": PCA, "PCA + ICA": FastICA, "Laplacian eigenmaps": eigenmaps}
        # A graph that falls apart, or an unfinished rotation, changes no cluster.
        with warnings.catch_warnings(action="ignore"):
            reducer = kinds[self.embedding](self.clusters - 1, random_state=samples.seed)
            self.points_ = reducer.fit_transform(self.spectra_)
        nodes = cut(linkage(self.points_, "ward"), self.clusters)
        self.clusters_ = nodes[: len(self.points_)]
        return self

    def predict(self, features: Array) -> Array:
        nearest = cdist(features, self.spectra_).argmin(axis=1)
        return np.eye(self.clusters)[self.clusters_[nearest]]
