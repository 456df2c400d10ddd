"""Agglomerative clustering, as scipy's linkage matrix."""

import numpy as np

from napari_mrs import Array, checkpoint

_FEWEST_FOR_ROUNDS = 400  # below this, scipy is the quicker
_MOST_PASSES = 10  # over all pairs; real spectra take 2 or 3
_VALUES_A_BLOCK = 2**17
_ROUNDING = 2e-6  # of a square in single precision: a closer race is run again in double


def linkage(rows: Array, method: str) -> Array:
    """As `scipy.cluster.hierarchy.linkage` on Euclidean distance."""
    from scipy.cluster import hierarchy

    tree = _ward_in_rounds(rows) if method == "ward" and len(rows) >= _FEWEST_FOR_ROUNDS else None
    return hierarchy.linkage(rows, method) if tree is None else tree


def _ward_in_rounds(rows: Array) -> Array | None:
    """Ward's tree with no table of distances, or None if ties leave too few merges a round.

    A merge brings no other cluster nearer, so all pairs that are each other's nearest can merge at
    once (Murtagh 1983), and only those who had one of them as nearest must look again.
    """
    leaves = len(rows)
    centres, sizes, heights = rows - rows.mean(axis=0), np.ones(leaves), np.zeros(leaves)
    nodes, nearest, stale = np.arange(leaves), np.zeros(leaves, int), np.arange(leaves)
    merges, budget = [], _MOST_PASSES * leaves**2
    while (count := len(centres)) > 1:
        checkpoint("Clustering", leaves - count, leaves)
        nearest[stale] = _nearest(centres, sizes, stale)
        index = np.arange(count)
        is_paired = nearest[nearest] == index
        kept = np.flatnonzero(is_paired & (index < nearest))
        budget -= max(len(stale), 16) * count
        if budget < 0 or not len(kept):
            return None
        gone = nearest[kept]
        gaps, share = centres[gone] - centres[kept], sizes[gone] / (sizes[kept] + sizes[gone])
        height = np.sqrt(2 * sizes[kept] * share * np.vecdot(gaps, gaps))
        # Rounding must not put a merge below its parts.
        heights[kept] = np.maximum(height, np.maximum(heights[kept], heights[gone]))
        centres[kept] += share[:, None] * gaps
        sizes[kept] += sizes[gone]
        merges.append((nodes[kept], nodes[gone], heights[kept], sizes[kept]))
        nodes[kept] = 2 * leaves - count + np.arange(len(kept))

        is_left = ~is_paired | (index < nearest)
        stale = np.flatnonzero(is_paired[nearest[is_left]])
        nearest = (is_left.cumsum() - 1)[nearest[is_left]]
        centres, sizes, heights, nodes = (
            values.compress(is_left, axis=0) for values in (centres, sizes, heights, nodes)
        )
    return _by_height(np.column_stack([np.concatenate(part) for part in zip(*merges, strict=True)]))


def _nearest(centres: Array, sizes: Array, among: Array, dtype: type = np.float32) -> Array:
    """For the clusters `among`, the one with which a merge would add the least scatter."""
    # Two more columns make one product give the squared distances.
    points: Array = np.ones((len(centres), centres.shape[1] + 2), dtype)
    points[:, 2:], lightness = centres, np.reciprocal(sizes, dtype=points.dtype)
    points[:, 0] = squares = np.vecdot(centres, centres)
    others = np.multiply(points.T, -2, order="C")
    others[0], others[1] = 1, squares
    nearest, lead = np.empty(len(among), int), np.empty(len(among))
    step = _VALUES_A_BLOCK // len(centres) + 1
    for start in range(0, len(among), step):
        block = slice(start, start + step)
        own = among[block]
        costs, rows = points[own] @ others, np.arange(len(own))
        if len(centres) < sizes.sum():  # at first all weigh the same
            costs /= lightness[own, None] + lightness
        costs[rows, own] = np.inf
        nearest[block] = best = costs.argmin(axis=1)
        least, costs[rows, best] = costs[rows, best], np.inf
        lead[block] = costs.min(axis=1) - least
    is_close = lead < _ROUNDING * squares[among] * sizes[among]
    if dtype is np.float32 and is_close.any():
        nearest[is_close] = _nearest(centres, sizes, among[is_close], np.float64)
    return nearest


def _by_height(merges: Array) -> Array:
    """The merges from the lowest up, with the nodes numbered to match."""
    leaves, order = len(merges) + 1, np.argsort(merges[:, 2], stable=True)
    numbers = np.concatenate([np.arange(leaves), leaves + np.argsort(order)])
    children = np.sort(numbers[merges[order, :2].astype(int)], axis=1)
    return np.column_stack([children, merges[order, 2:]])
