"""Cutting and drawing the tree of an agglomerative clustering, given as scipy's linkage matrix."""

from collections.abc import Sequence

import numpy as np

from napari_mrs import Array, Plot, Series

_MOST_LEAVES = 150


def cut(tree: Array, count: int) -> Array:
    """The cluster of every leaf and then of every merge, before the last `count` - 1 merges.

    Those last merges get -1. There are exactly `count` clusters even where heights tie.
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
