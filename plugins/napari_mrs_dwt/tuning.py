"""The paper's searches for its best settings, as a method, so that they can be validated."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal, Self

import numpy as np
from scipy.optimize import linear_sum_assignment

import napari_mrs as mrs
from napari_mrs import Array, Method, Prediction, Preparation, Samples, Table, checkpoint

from . import tree
from .clustering import WaveletClustering
from .linkage import linkage
from .wavelets import coefficients, named_wavelet, summaries, window

WAVELETS = tuple(f"{family}{order}" for family in ("db", "coif", "sym") for order in (1, 2, 3))
WINDOWS = {"choline": 3.21, "creatine": 3.02, "NAA": 2.0, "lipid 1.3": 1.3, "lipid 0.9": 0.9}
_LEVELS = range(1, 13)
_WIDTHS_PPM = tuple(step / 50 for step in range(1, 16))
_MOST_ROWS = 400  # a search clusters them hundreds of times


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
        rows = np.random.default_rng(samples.seed).permutation(len(samples.labels))[:_MOST_ROWS]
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


def labelled_spectra(cohort: mrs.Cohort, **options: Any) -> mrs.Samples:
    """The spectra that have a label, prepared as in the paper."""
    rows = mrs.samples(Tuned(), cohort, **options)
    if len(rows.classes) < 2:
        raise mrs.InputError(f"this study needs at least two classes; found {rows.classes[0]}")
    return rows


def _accuracy(features: Array, samples: Samples) -> float:
    clusters = tree.cut(linkage(features.astype(float), "ward"), len(samples.classes))
    return _matched(clusters, samples)[1]


def _matched(clusters: Array, samples: Samples) -> tuple[Array, float]:
    """Each class's cluster, and the share of the rows in which those two agree."""
    overlap = np.zeros((len(samples.classes),) * 2)
    np.add.at(overlap, (samples.labels, clusters[: len(samples.labels)]), samples.weights)
    classes, matches = linear_sum_assignment(overlap, maximize=True)
    return matches, float(overlap[classes, matches].sum() / overlap.sum())
