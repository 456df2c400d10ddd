"""Boosted trees that scikit-learn grows, kept as plain arrays so that any release can read them."""

from typing import TypedDict

import numpy as np
from scipy.special import softmax

from napari_mrs import Array, checkpoint

_ROUNDS_A_STEP = 100  # between chances to cancel; each step bins the rows anew
_LEAST_LEAF = 0.002  # of the rows


class Forest(TypedDict):
    """The nodes of all the trees, end to end."""

    baseline: Array  # (classes,): log odds
    roots: Array  # (rounds, classes): the first node of each tree; one column for two classes
    feature: Array
    threshold: Array
    children: Array  # (nodes, 2): where a value up to the threshold leads, and a higher one
    value: Array  # of a leaf, whose children are 0
    gain: Array


def grow(
    inputs: Array, labels: Array, weights: Array, rounds: int, leaves: int, seed: int
) -> Forest:
    from sklearn.ensemble import HistGradientBoostingClassifier

    booster = HistGradientBoostingClassifier(
        max_leaf_nodes=leaves,
        min_samples_leaf=int(np.clip(_LEAST_LEAF * len(labels), 1, np.bincount(labels).min())),
        max_features=0.3,
        l2_regularization=1,
        max_bins=63,
        early_stopping=False,
        warm_start=True,
        random_state=seed,
    )
    for done in range(0, rounds, _ROUNDS_A_STEP):
        checkpoint("Growing trees", done, rounds)
        booster.max_iter = min(done + _ROUNDS_A_STEP, rounds)
        booster.fit(inputs, labels, sample_weight=weights / weights.mean())
    return as_arrays(booster)


def as_arrays(booster: object) -> Forest:
    """scikit-learn has no public view of these trees; a test compares the two predictions."""
    fitted = vars(booster)
    trees = [tree.nodes for same_round in fitted["_predictors"] for tree in same_round]
    sizes = [len(nodes) for nodes in trees]
    roots, nodes = np.cumsum(sizes) - sizes, np.concatenate(trees)
    is_split = nodes["is_leaf"] == 0
    children = np.column_stack([nodes["left"], nodes["right"]]) + np.repeat(roots, sizes)[:, None]
    return Forest(
        baseline=fitted["_baseline_prediction"].ravel(),
        roots=roots.reshape(len(fitted["_predictors"]), -1),
        feature=nodes["feature_idx"].astype(np.int64),
        threshold=np.ascontiguousarray(nodes["num_threshold"]),
        children=children * is_split[:, None],
        value=np.ascontiguousarray(nodes["value"]),
        gain=nodes["gain"] * is_split,
    )


def check(forest: Forest) -> None:
    """Refuse stored trees that would lead the compiled loop astray."""
    count, children = len(forest["value"]), forest["children"]
    onward = (children > np.arange(count)[:, None]) & (children < count)
    sound = (onward.all(axis=1) | ~children.any(axis=1)).all() and forest["feature"].min() >= 0
    sound &= len(forest["feature"]) == len(forest["threshold"]) == count and children.shape[1] == 2
    if not sound or forest["roots"].min() < 0 or forest["roots"].max() >= count:
        raise ValueError("its trees are damaged")


def probabilities(inputs: Array, forest: Forest) -> Array:
    """(rows, classes)."""
    from .kernels import tree_sums

    if forest["feature"].max() >= inputs.shape[1]:
        raise ValueError("its trees are damaged")
    nodes = (forest[part] for part in ("roots", "feature", "threshold", "children", "value"))
    odds = tree_sums(np.ascontiguousarray(inputs, np.float32), *nodes) + forest["baseline"]
    return softmax(odds if odds.shape[1] > 1 else odds * [0, 1], axis=1).astype(np.float32)
