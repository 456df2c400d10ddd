"""Judging a grid against its own normal tissue.

Healthy people differ by up to half of what sets a glioma apart. But a person differs alike in all
their voxels, whereas a tumour is in one place.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from napari_mrs.data import Array, Prediction, Voxels

from ..neighbours import in_groups, neighbour_sum
from ..peaks import PEAKS

_FEWEST_VOXELS = 16
_FEWEST_TO_ALARM = 4  # about one voxel: more than lie in a line, as along the edge of a box
_NEARLY_ALL = 0.9
# As shares of the way from one class's centre to another's.
_ALIKE = 0.15
_NOTABLE = 1 / 3
_BEYOND_THE_HEALTHY = 0.75
_RIDGE = 0.1  # so that classes in a line share a row, and do not magnify its noise

_NO_CONTRAST = "lie between normal and tumour, in a grid with no normal tissue to compare"
_FAINT = "stand out from the grid's normal tissue, but not clearly as tumour"
_BETWEEN_GRADES = "lie between their grade and the next"


def against_own_normal(
    classify: Callable[[Array], Prediction],
    centres: Array,
    alone: Prediction,
    voxels: Voxels,
    order: Array | None = None,
    *,
    pools_grades: bool = True,
) -> Prediction:
    """Classify a grid again, without what sets its normal tissue apart from that in training.

    `classify` takes rows like `voxels.values`, and `alone` is its answer for them as they are.
    `centres` holds the typical row of each class, and `order` lists them from normal to the most
    severe if they are not so already. Voxels that could turn the verdict either way come back as
    unfamiliar, with the reason as `doubt`. `pools_grades` is the method's.
    """
    order = np.arange(len(centres)) if order is None else order
    grid, centres = _Grid(voxels, alone.unfamiliar, order, pools_grades), centres[order]
    # A doubt at this stage says that the classes lack a tissue, which may be the normal one.
    if alone.doubt or grid.is_known.sum() < _FEWEST_VOXELS:
        return alone
    rows, was_tumour = voxels.values, grid.grouped(grid.grades(alone) > 0)
    shares = _tumour_shares(rows, centres)
    # The grid's most normal part is chosen by its surroundings, so that noise picks no voxel.
    around = grid.mean(shares)
    is_own = grid.is_known & (around <= np.quantile(around[grid.is_known], 0.1) + _ALIKE)
    level, extent = shares[is_own].mean(), is_own.sum() / grid.is_known.sum()
    contrast = (shares + around) / 2 - level
    is_even = extent > 0.5 and not grid.grouped(contrast > _NOTABLE).any()

    if level > 0.5:  # even that part is more like tumour: an unusual person, or a box within one
        is_all_tumour = level > _BEYOND_THE_HEALTHY and was_tumour[is_own].mean() > _NEARLY_ALL
        if (is_even and not is_all_tumour) or not was_tumour.any():
            return _doubting(alone, was_tumour | (around > _BEYOND_THE_HEALTHY), _NO_CONTRAST)
        return _doubting_the_grade(alone, rows, centres, grid)

    # Where that part is small, it may be no more than the tumour's margin, and counts for less.
    offset = (rows[is_own].mean(axis=0) - centres[0]) * min(2 * extent, 1)
    own_centres = np.vstack([centres[0] + offset, centres[1:]])
    rows = rows - np.outer(1 - _tumour_shares(rows, own_centres).clip(0, 1), offset)
    if is_even:  # there is no edge to blur, only noise
        rows = np.where(contrast[:, None] > _NOTABLE, rows, (rows + grid.mean(rows)) / 2)
    found = classify(rows.astype(voxels.values.dtype))

    is_tumour = grid.grouped(grid.grades(found) > 0)
    if is_tumour.any() and was_tumour.any() and not is_even:
        return _doubting_the_grade(found, rows, centres, grid)
    is_suspect = is_tumour if is_even else is_tumour | was_tumour | grid.grouped(contrast > 0.5)
    if is_suspect.any() and not was_tumour.any() and grid.sum(is_suspect).max() < _FEWEST_TO_ALARM:
        return alone
    return _doubting(found, is_suspect, _FAINT)


def most_likely(probabilities: Array) -> Array:
    """Each row's class, where the first is normal: that only if all the others together are not."""
    is_normal = probabilities[:, 0] >= probabilities[:, 1:].sum(axis=1)
    return np.where(
        is_normal[:, None] == (np.arange(probabilities.shape[1]) == 0), probabilities, -1
    ).argmax(axis=1)


def lone_naa(ppm: Array) -> Array:
    """A spectrum of NAA alone. The less a cluster is like it, the more severe it is taken to be."""
    return np.exp(-(((ppm - PEAKS["naa"]) / 0.04) ** 2))


class _Grid:
    """The voxels that are not unfamiliar, each among its neighbours."""

    def __init__(
        self, voxels: Voxels, unfamiliar: Array | None, order: Array, pools_grades: bool
    ) -> None:
        self.voxels, self.order, self.pools_grades = voxels, order, pools_grades
        self.is_known = np.ones(len(voxels.values), bool) if unfamiliar is None else ~unfamiliar

    def grades(self, found: Prediction) -> Array:
        ordered = found.probabilities[:, self.order]
        return most_likely(ordered) if self.pools_grades else ordered.argmax(axis=1)

    def sum(self, rows: Array) -> Array:
        return neighbour_sum(self.voxels.image((rows.T * self.is_known).T))[self.voxels.mask]

    def mean(self, rows: Array) -> Array:
        return np.where(self.is_known, self.sum(rows).T / self.sum(self.is_known).clip(1), rows.T).T

    def grouped(self, is_chosen: Array) -> Array:
        return in_groups(self.voxels.image(is_chosen & self.is_known))[self.voxels.mask]


def _doubting_the_grade(found: Prediction, rows: Array, centres: Array, grid: _Grid) -> Prediction:
    """Doubt the highest grade found, if some of its voxels are well on the way to the next."""
    labels = grid.grades(found)
    grade = next((k for k in range(labels.max(), 0, -1) if grid.grouped(labels >= k).any()), 0)
    if not 0 < grade < len(centres) - 1:
        return replace(found, unfamiliar=None)
    onward = _shares(rows, centres[[grade, 0, grade + 1]])[:, 1]
    return _doubting(found, grid.grouped((labels >= grade) & (onward > _NOTABLE)), _BETWEEN_GRADES)


def _doubting(found: Prediction, is_in_doubt: Array, doubt: str) -> Prediction:
    return replace(found, unfamiliar=is_in_doubt, doubt=doubt if is_in_doubt.any() else "")


def _tumour_shares(rows: Array, centres: Array) -> Array:
    return _shares(rows, centres).sum(axis=1)


def _shares(rows: Array, centres: Array) -> Array:
    """How far each row has gone from the first centre towards each of the others."""
    ways = centres[1:] - centres[0]
    products = ways @ ways.T
    ridge = _RIDGE**2 * products.diagonal().min() + 1e-12
    to_shares = np.linalg.solve(products + ridge * np.eye(len(ways)), ways).T
    return (rows - centres[0]) @ to_shares
