"""Which lesions of the later visit are which of the earlier, once the two are aligned."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from napari_mrs.data import (
    MATCHED,
    MERGED,
    NEW,
    NOT_ASSESSED,
    NOT_MATCHED,
    OUT_OF_VIEW,
    REGROUPED,
    SPLIT,
    VANISHED,
    Array,
    Grid,
    LeftOut,
)
from napari_mrs.volumes import Lesions

from .visits import Visit

_LEAST_OVERLAP = 0.1  # of the smaller lesion. Less is a neighbour that an error of alignment grazes
_LEAST_SEARCHED = 0.5  # of a lesion's place in the other scan, to call it new or vanished
_WHOLE = 0.9  # of a lesion
_MOST_POINTS = 2000  # of a lesion, to find a gap
_UNSCANNED = (LeftOut.NO_DATA, LeftOut.OUTSIDE_EXCITED_BOX)


class Match(NamedTuple):
    """Lesions that are one, by their numbers at each visit."""

    status: str
    before: list[int]
    after: list[int]
    coverage: float | None = None  # the share of them that the other visit's scan covers
    is_unconfirmed: bool = False  # whether the images belie two automatic maps' change in size

    @property
    def sides(self) -> tuple[list[int], list[int]]:
        return self.before, self.after

    @property
    def is_cut(self) -> bool:
        """Whether both visits have it, but one scan misses so much that sizes do not compare."""
        return all(self.sides) and self.coverage is not None and self.coverage < _WHOLE

    @property
    def sizes_compare(self) -> bool:
        return not (self.is_cut or self.is_unconfirmed)


def unmatched(before: Lesions, after: Lesions) -> list[Match]:
    ours = [Match(NOT_MATCHED, [number + 1], []) for number in range(len(before))]
    return ours + [Match(NOT_MATCHED, [], [number + 1]) for number in range(len(after))]


def matches(before: Visit, after: Visit, motion: Array, near_mm: float) -> list[Match]:
    """Lesions that overlap are one. So are two that are left over and lie within `near_mm`."""
    ours, theirs = before.lesions, after.lesions
    assert ours is not None and theirs is not None
    # Each visit's lesion voxels, in the RAS mm of the other.
    ahead = Grid(ours.grid.shape, np.linalg.solve(motion, ours.grid.voxel_to_ras))
    back = Grid(theirs.grid.shape, motion @ theirs.grid.voxel_to_ras)
    points = ahead.to_ras(ours.indices), back.to_ras(theirs.indices)
    shares = np.maximum(_overlap(ours, points[0], theirs), _overlap(theirs, points[1], ours).T)
    links = shares >= _LEAST_OVERLAP
    reach_mm = near_mm + max(ours.grid.spacing.min(), theirs.grid.spacing.min())
    for one, other in _near(ours, theirs, points[0], links, reach_mm):
        links[one, other] = True

    first, second = np.nonzero(links)
    count = len(ours) + len(theirs)
    graph = coo_array((np.ones(len(first)), (first, second + len(ours))), (count, count))
    groups = connected_components(graph, directed=False)[1] if count else np.empty(0, int)
    sides = groups[: len(ours)], groups[len(ours) :]
    seen = _seen(after, ours, points[0]), _seen(before, theirs, points[1])
    found = []
    for group in np.unique(groups):
        members = [np.flatnonzero(side == group) for side in sides]
        sums = [own[:, at].sum(axis=1) for own, at in zip(seen, members, strict=True) if len(at)]
        scanned, searched = np.min([own[1:] / own[0] for own in sums], axis=0)
        is_open = (after if len(members[0]) else before).is_undetermined
        is_open |= before.lists_candidates or after.lists_candidates
        status = _status(len(members[0]), len(members[1]), scanned, searched * (not is_open))
        coverage = searched if searched < _LEAST_SEARCHED else scanned
        earlier, later = ((at + 1).tolist() for at in members)
        found.append(Match(status, earlier, later, float(coverage)))
    return found


def _status(before: int, after: int, scanned: float, searched: float) -> str:
    if before and after:
        return [[MATCHED, SPLIT], [MERGED, REGROUPED]][before > 1][after > 1]
    if searched < _LEAST_SEARCHED:
        return OUT_OF_VIEW if scanned < _LEAST_SEARCHED else NOT_ASSESSED
    return VANISHED if before else NEW


def _values_at(image: Array, grid: Grid, points: Array, outside: float) -> Array:
    indices = np.floor(grid.to_indices(points) + 0.5).astype(np.intp)
    within = ((indices >= 0) & (indices < grid.shape)).all(axis=1)
    values = np.full(len(points), outside)
    values[within] = image[*indices[within].T]
    return values


def _overlap(own: Lesions, points: Array, other: Lesions) -> Array:
    """(own, other): the share of each of its own lesions that lies in each of the other's."""
    shape = len(own), len(other) + 1
    cells = (own.numbers - 1) * shape[1] + _values_at(other.numbered(), other.grid, points, 0)
    counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    return counts[:, 1:] / np.diff(own.bounds)[:, None]


def _near(
    ours: Lesions, theirs: Lesions, points: Array, links: Array, reach_mm: float
) -> list[tuple[int, int]]:
    """Pairs of lesions with no partner yet, the nearest first. `points` are ours in their space."""
    lone = np.flatnonzero(~links.any(axis=1)), np.flatnonzero(~links.any(axis=0))
    if not (len(lone[0]) and len(lone[1])):
        return []
    from scipy.spatial import KDTree

    def some(lesions: Lesions, numbers: Array) -> Array:
        spans = zip(lesions.bounds[numbers], lesions.bounds[numbers + 1], strict=True)
        return np.concatenate([np.arange(a, b, 1 + (b - a) // _MOST_POINTS) for a, b in spans])

    rows = some(ours, lone[0]), some(theirs, lone[1])
    tree = KDTree(theirs.grid.to_ras(theirs.indices[rows[1]]))
    gaps, nearest = tree.query(points[rows[0]], distance_upper_bound=reach_mm)
    pairs: dict[int, int] = {}
    for at in np.argsort(gaps)[: np.isfinite(gaps).sum()]:
        one, other = ours.numbers[rows[0][at]] - 1, theirs.numbers[rows[1][nearest[at]]] - 1
        if one not in pairs and other not in pairs.values():
            pairs[one] = other
    return list(pairs.items())


def _seen(visit: Visit, lesions: Lesions, points: Array) -> Array:
    """(3, lesions): the voxels of the other visit's lesions, those scanned here, those searched."""
    if result := visit.result:
        reasons = _values_at(result.left_out, result.grid, points, int(LeftOut.NO_DATA))
        scanned, searched = ~np.isin(reasons, _UNSCANNED), reasons == LeftOut.NO
    else:
        # An outline may be cut to its lesions, so it is the images that show what was scanned.
        drawn_on = [image for image in visit.images.values() if image.grid.matches(visit.grid)]
        images = [] if visit.is_spectral else drawn_on or list(visit.images.values())
        fields = [(image.array, image.grid) for image in images if image.affine is not None]
        fields = fields or [(np.broadcast_to(0, visit.grid.shape), visit.grid)]
        values = [_values_at(array, grid, points, np.nan) for array, grid in fields]
        scanned = searched = np.logical_or.reduce(np.isfinite(values))
    weights = None, scanned, searched
    return np.array([np.bincount(lesions.numbers - 1, own, len(lesions)) for own in weights])
