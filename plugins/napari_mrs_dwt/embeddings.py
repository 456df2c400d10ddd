"""The paper's rivals: the same clustering after PCA, PCA and ICA, or Laplacian eigenmaps."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Literal, Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA, FastICA
from sklearn.manifold import SpectralEmbedding

from napari_mrs import Array, Method, Preparation, Samples

from . import tree
from .linkage import linkage

Embedding = Literal["PCA", "PCA + ICA", "Laplacian eigenmaps"]
_MOST_ROWS = 2000
_NEIGHBOURS = 10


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
        self.spectra_ = samples.features[:: 1 + len(samples.features) // _MOST_ROWS].astype(float)
        eigenmaps = partial(
            SpectralEmbedding, n_neighbors=min(_NEIGHBOURS, len(self.spectra_) // 3)
        )
        kinds = {"PCA": PCA, "PCA + ICA": FastICA, "Laplacian eigenmaps": eigenmaps}
        # A graph that falls apart, or an unfinished rotation, changes no cluster.
        with warnings.catch_warnings(action="ignore"):
            reducer = kinds[self.embedding](self.clusters - 1, random_state=samples.seed)
            self.points_ = reducer.fit_transform(self.spectra_)
        nodes = tree.cut(linkage(self.points_, "ward"), self.clusters)
        self.clusters_ = nodes[: len(self.points_)]
        return self

    def predict(self, features: Array) -> Array:
        nearest = cdist(features, self.spectra_).argmin(axis=1)
        return np.eye(self.clusters)[self.clusters_[nearest]]
