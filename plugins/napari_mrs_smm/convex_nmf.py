"""The `convex-nmf` method: the paper's baseline, which needs no labels."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from napari_mrs import Array, InputError, Plot, Preparation, Samples, Series, checkpoint
from napari_mrs.spectra import lone_naa

from .tissues import ClassSpectra, unit_norm
from .unmixing import Unmixing

_TINY = 1e-12
_STARTS, _ROWS_TO_START = 10, 1000


@dataclass(kw_only=True)
class ConvexNMF(Unmixing):
    """Convex NMF: source spectra found without labels, and their shares (Ding 2010).

    Parameters
    ----------
    sources
        How many source spectra to find.
    iterations
        Rounds of multiplicative updates. With more, each source rests on fewer spectra.
    ignore_baseline
        Compare spectra without their slowest and fastest variations: baseline and noise.
    """

    name = "convex-nmf"
    labels = "naming"

    sources: Annotated[int, {"min": 2, "max": 20}] = 3
    iterations: Annotated[int, {"min": 0, "max": 100_000}] = 50
    ignore_baseline: bool = True

    @classmethod
    def published(cls) -> Self:
        method = cls(iterations=500, ignore_baseline=False, adapt=False)
        method.preparation = Preparation.published()
        return method

    def fit(self, samples: Samples) -> Self:
        spectra, weights = samples.features, samples.weights
        if (found := len(np.unique(spectra, axis=0))) < self.sources:
            raise InputError(
                f"convex-nmf needs at least as many different spectra as sources "
                f"({self.sources}); found {found}"
            )
        self.fit_distribution([ClassSpectra(spectra, weights, samples.patient)], samples.ppm)
        shapes, roots = unit_norm(self._compared(spectra)), np.sqrt(weights)[:, None]
        clusters = _k_means(shapes, weights, self.sources, np.random.default_rng(samples.seed))
        loadings, _ = factorise(roots * shapes, np.eye(self.sources)[clusters], self.iterations)
        commonest_first = np.argsort(-np.bincount(clusters, weights, self.sources), stable=True)
        self.sources_ = unit_norm((roots * loadings).T @ spectra)[commonest_first]
        return self

    def unmix(self, spectra: Array) -> tuple[Array, Mapping[str, Array]]:
        amounts = self._amounts(spectra) + _TINY
        return amounts / amounts.sum(axis=1, keepdims=True), {}

    def typical_spectra(self) -> tuple[Array, Array]:
        likeness = self.cosines.shapes(self.sources_) @ self.cosines.shapes(lone_naa(self.ppm_))
        return self.sources_, np.argsort(-likeness)

    def contributions(self, spectrum: Array) -> tuple[Array, Array | None]:
        parts = self._amounts(spectrum[None]).T * self.sources_
        left = spectrum - parts.sum(axis=0)
        return parts, self.cosines.baseline(left) if self.ignore_baseline else None

    def plots(self, classes: Sequence[str]) -> Sequence[Plot]:
        named = zip(classes, self.sources_, strict=True)
        return [Plot("Sources", [Series(self.ppm_, source, name) for name, source in named], "ppm")]

    def _amounts(self, spectra: Array) -> Array:
        from scipy.optimize import nnls

        basis, sources = np.linalg.qr(self._compared(self.sources_).T)
        return np.array([nnls(sources, seen)[0] for seen in self._compared(spectra) @ basis])

    def _compared(self, spectra: Array) -> Array:
        return spectra @ self.cosines.kept.T if self.ignore_baseline else spectra


def _k_means(rows: Array, weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Each row's cluster, from the best of several starts. scikit-learn's takes 1 s to import."""
    from scipy.cluster.vq import kmeans2, vq

    # Systematic resampling stands in for the weights, and keeps every row if they are equal.
    size = len(rows) * max(_ROWS_TO_START // len(rows), 1)
    drawn = rows[np.searchsorted(weights.cumsum() / weights.sum(), (np.arange(size) + 0.5) / size)]
    with warnings.catch_warnings(action="ignore"):  # a start that empties a cluster just loses
        starts = [kmeans2(drawn, count, minit="++", seed=rng)[0] for _ in range(_STARTS)]
    return vq(rows, min(starts, key=lambda centres: np.sum(vq(drawn, centres)[1] ** 2)))[0]


def factorise(spectra: Array, members: Array, iterations: int) -> tuple[Array, Array]:
    """Non-negative `loadings` and `amounts`, with spectra ≈ amounts @ loadings.T @ spectra.

    Both are (spectra, sources), as is `members`, the clusters to start from. The updates need the
    spectra's inner products as a difference of two non-negative matrices. Splitting the spectra
    by sign, and not their products, gives one that is never formed, so the cost is linear.
    """
    signed = np.stack([np.abs(spectra), spectra]).astype(np.float32)

    def products(columns: Array) -> tuple[Array, Array]:
        magnitudes, plain = signed @ (signed.mT @ columns.astype(np.float32))
        return (magnitudes + plain) / 2, np.maximum(magnitudes - plain, 0) / 2

    amounts = members + 0.2
    loadings = amounts / np.maximum(members.sum(axis=0), 1)
    for done in range(iterations):
        checkpoint("Finding sources", done, iterations)
        plus, minus = products(loadings)
        gain, loss = plus + amounts @ (loadings.T @ minus), minus + amounts @ (loadings.T @ plus)
        amounts = np.maximum(amounts * np.sqrt(gain / (loss + _TINY)), _TINY)
        overlap, (seen_plus, seen_minus) = amounts.T @ amounts, products(amounts)
        gain, loss = seen_plus + minus @ overlap, seen_minus + plus @ overlap
        loadings = np.maximum(loadings * np.sqrt(gain / (loss + _TINY)), _TINY)
    return loadings, amounts
