"""From the draws of some cases to a model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_mrs.data import Array, Model, Samples
from napari_mrs.errors import InputError
from napari_mrs.methods import Method

from ..cases.classes import ordered_classes
from ..cases.sources import Names
from .compatibility import common_signature, compare
from .guarded import blaming, predict_rows
from .sampling import Draw, found_classes, pooled
from .scatter import scatter_of


def fit(
    method: Method,
    draws: Sequence[Draw],
    order: Names = None,
    seed: int = 0,
    allow_mismatch: bool = False,
    with_scatter: bool = True,
) -> Model:
    """Fit a copy of `method` to the draws of some cases. Only a dock shows the scatter."""
    draws = [d for d in draws if len(d.labels)]
    classes, graded = ordered_classes(found_classes(draws), order)
    if method.labels == "required" and len(classes) < 2:
        raise InputError(
            f"{method.name} learns from usable voxels of at least two classes; found "
            f"{', '.join(classes) or 'none'}. A single voxel needs a label, a grid or image a truth"
        )
    if not draws:
        raise InputError("no voxel is usable, so there is nothing to fit")
    signature = common_signature([d.signature for d in draws])
    for d in () if allow_mismatch else draws:
        if mismatches := compare(signature, d.signature, "the other cases")[0]:
            raise InputError(
                f"{d.name}: {'; '.join(mismatches)}. --allow-mismatch mixes them anyway"
            )

    method = method.with_settings()
    rows = replace(pooled(draws, classes, method, seed), channels=signature.channels)
    withheld = replace(rows, labels=np.full_like(rows.labels, -1), classes=())
    with blaming(method, "fit"):
        method.fit(rows if method.labels == "required" else withheld)
    if method.labels == "unused" and method.classes:
        classes, graded = tuple(method.classes), True
    columns = tuple(range(len(classes)))
    if method.labels == "naming" or not classes:
        clusters = predict_rows(method, rows.features).probabilities
        columns, names = _cluster_names(clusters, rows)
        classes, graded = names, graded and names == classes
    scatter = scatter_of(rows) if with_scatter else {}
    return Model(method, classes, graded, columns, signature, len(draws), seed, scatter)


def _cluster_names(memberships: Array, rows: Samples) -> tuple[tuple[int, ...], tuple[str, ...]]:
    """Match clusters to classes one to one; clusters beyond those join their commonest class."""
    from scipy.optimize import linear_sum_assignment

    count = memberships.shape[1]
    if len(rows.classes) < 2:
        return tuple(range(count)), tuple(f"cluster {number + 1}" for number in range(count))
    known = rows.labels >= 0
    overlap = np.zeros((count, len(rows.classes)))
    np.add.at(overlap, (memberships.argmax(axis=1)[known], rows.labels[known]), rows.weights[known])
    columns = overlap.argmax(axis=1)
    matched, classes = linear_sum_assignment(overlap, maximize=True)
    columns[matched] = classes
    return tuple(columns.tolist()), rows.classes
