"""From a few strokes to a label for every voxel.

Strokes say little about the rest of a case, and those that correct a map lie where it is least
typical. So unpainted voxels keep the class that the map gives them, and paint has a weight in
proportion to the lesions that it corrects.
"""

from typing import NamedTuple

import numpy as np

from napari_mrs import Array, Samples

from .context import Found
from .doubts import Doubt

_STROKE = 0.04  # of the lesions, that paint must contradict to have more say than a stroke
_LEEWAY = 0.15  # of the lesions, that a stroke may change
_LARGE_CANDIDATE = 0.3  # of the lesions; a stray stroke must not accept so much
_MIDDLE = 0.75  # the quantile of depth at which a region's middle starts
_TOUCHING = 0.05  # the probability of tumour just beyond a lesion


class Spread(NamedTuple):
    labels: Array
    weights: Array
    leeway: float  # the weight of unpainted rows that a classifier may move in or out of lesions


def spread(samples: Samples, found: Found, guesses: Array, is_lesion: Array, say: float) -> Spread:
    """A label and a weight for every row. `say` is the paint's, against the map's.

    `guesses` are the probabilities by the paint alone, which choose among the classes that the map
    allows a row. `is_lesion` tells the classes that are kinds of lesion.
    """
    labels, weights, leeway = samples.labels.copy(), samples.weights.copy(), 0.0
    for case in np.unique(samples.case):
        rows = samples.case == case
        own = Found(*(column[rows] for column in found))
        labels[rows], weights[rows], more = _of_case(
            labels[rows], weights[rows], own, guesses[rows], is_lesion, say
        )
        leeway += more
    return Spread(labels, weights, leeway)


def _of_case(
    labels: Array, weights: Array, found: Found, guesses: Array, is_lesion: Array, say: float
) -> Spread:
    painted = labels >= 0
    if painted.all():
        return Spread(labels, weights, 0)
    sides = painted & is_lesion[labels], painted & ~is_lesion[labels]
    lesion, rejected = _decided(found, *sides, weights)
    if lesion.any():
        allowed, size = lesion[:, None] == is_lesion, weights[lesion].sum()
        contrary = weights[painted & (lesion != sides[0])].sum()
        strokes = max(np.sqrt(contrary / size / _STROKE), 1)
        # The map counts least at a lesion's edge, where it is least sure.
        weights = weights * np.where(painted, 1, np.square(2 * found.tumour - 1) + 1e-3)
        stake, leeway = strokes * weights[lesion].sum(), _LEEWAY * strokes * size
    else:  # There is no map to keep to, so the paint speaks for all.
        allowed, stake, leeway = ~(rejected[:, None] & is_lesion), weights.sum() / 2, np.inf
    for side in sides:
        weights[side] *= say * stake / (weights[side].sum() or 1)
    return Spread(
        np.where(painted, labels, (guesses + 2 * allowed).argmax(axis=1)), weights, leeway
    )


def _decided(
    found: Found, for_lesion: Array, against: Array, weights: Array
) -> tuple[Array, Array]:
    """The rows in lesions once paint has rejected or accepted whole regions, and those rejected.

    Paint at a lesion's edge only corrects that edge. Paint in its middle, with none for it, rejects
    it. A candidate that is painted becomes a lesion, but one that is large beside the others
    must be painted in its middle, stand apart, and be in doubt only as a possible organ.
    """
    lesion, rejected, accepted = found.tumour > 0.5, np.zeros_like(against), []
    for number in np.unique(found.region[(for_lesion | against) & (found.depth > 0)]):
        about = found.region == number
        own = about & (found.depth > 0)
        middle = own & (found.depth >= np.quantile(found.depth[own], _MIDDLE))
        if for_lesion[own].sum() > against[own].sum():
            like_organ = found.doubts[own].max() in (Doubt.TRUNCATED, Doubt.ORGAN)
            apart = found.tumour[own].max() < _TOUCHING
            accepted.append((own, like_organ and apart and for_lesion[middle].any()))
        elif against[middle].any() and not for_lesion[about].any():
            rejected |= own
    lesion &= ~rejected
    most = _LARGE_CANDIDATE * weights[lesion].sum() or np.inf
    for own, is_plain in accepted:
        lesion |= own & (is_plain or weights[own].sum() < most)
    return lesion, rejected
