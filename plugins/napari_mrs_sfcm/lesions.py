"""Outlining lesions in an image of evidence: first their cores, then out to half their level."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_mrs import Array, checkpoint

from .morphology import (
    MAX_TRUNCATED_SHARE,
    SPILL_MM,
    blurred,
    box_about,
    dilated,
    seeded_components,
    truncated_shares,
    width_mm,
)

EDGE = 0.55  # of a lesion's median level
# The highest edge, in SD, times the lesions' width in mm. Spill is a rim of fixed thickness, so the
# larger a lesion, the less a high edge saves and the more of its fainter parts it would cost.
_HIGHEST_EDGE = 300
_MAX_STEPS, _TOLERANCE = 5, 0.02
_RAISED = 0.5  # of the level of a core
_GRAIN_MM = 2.0  # the blur that keeps noise from stringing raised voxels together
_BEYOND_MM = 6.0
_MOST_RATIO = 3  # of the volumes of a plateau and its hot spot, either way
_FALL = 6  # how many times lower the evidence is just beyond a plateau than on it


@dataclass(frozen=True, eq=False)
class Lesions:
    """Images of a case's lesions."""

    cores: Array
    inside: Array
    edges: Array  # the evidence at which a voxel would join them
    halos: Array  # raised tissue that fades out about a lesion, and outweighs it


def cores(image: Array, spacing: Array, least: float, needed_ml: float) -> tuple[Array, Array]:
    """Number the regions above `least` that are large enough, and give their sizes.

    A voxel counts by the square of its level, so that a small, intense lesion qualifies.
    """
    above = image > least
    numbered = ndimage.label(above)[0]
    components = numbered[above] - 1
    sizes_ml = np.bincount(components, (image[above] / least) ** 2) * spacing.prod() / 1000
    kept = sizes_ml >= needed_ml
    numbered[above] = (np.cumsum(kept) * kept)[components]
    return numbered, sizes_ml[kept]


def outline(
    image: Array, seen: Array, spacing: Array, core_sd: float, needed_ml: float, corroborated: bool
) -> Lesions:
    """The lesions in an image that is 0 where it is not `seen`."""
    numbered, sizes_ml = cores(image, spacing, core_sd, needed_ml)
    seeds = numbered > 0
    if not len(sizes_ml):
        return Lesions(seeds, seeds, image, seeds)
    raised = _RAISED * core_sd
    if len(sizes_ml) == 1:
        owner = np.zeros_like(numbered)
    elif corroborated:
        owner = _nearest(numbered, spacing)
    else:
        owner = _joined(seeds, image > raised)
    largest_ml = np.zeros(owner.max() + 1)
    np.maximum.at(largest_ml, owner[seeds], sizes_ml[numbered[seeds] - 1])
    # The larger a region is, the fainter it can be and still be told from normal tissue.
    lowest = np.clip(2.5 - 0.6 * np.log10(largest_ml), 1, core_sd)
    inside, edges = _grown(image, spacing, seeds, owner, lowest)
    found = Lesions(seeds & inside, inside, edges, np.zeros_like(inside))
    # Where channels agree on a plateau beside a lesion, it is more often a benign nodule.
    return found if corroborated else _with_surroundings(image, seen, spacing, raised, found)


def _nearest(numbered: Array, spacing: Array) -> Array:
    """For each voxel, the number from 0 of the nearest core."""
    nearest = ndimage.distance_transform_edt(
        numbered == 0, spacing, return_distances=False, return_indices=True
    )
    return numbered[*nearest] - 1


def _joined(seeds: Array, raised: Array) -> Array:
    """For each voxel, the number from 0 of its group of cores, the greatest where it has none.

    On one channel, a lesser core that raised tissue joins to a greater is mostly its halo.
    """
    components, count = ndimage.label(raised)
    held = np.bincount(components[seeds])
    ranks = np.zeros(count + 1, dtype=components.dtype)
    ranked = np.argsort(-held)[: np.count_nonzero(held)]
    ranks[ranked] = np.arange(len(ranked))
    return ranks[components]


def _grown(
    image: Array, spacing: Array, seeds: Array, owner: Array, lowest: Array
) -> tuple[Array, Array]:
    """The outline of each owner at about half the level of what it holds, and that threshold."""
    inside, edges = seeds, np.zeros_like(lowest)
    for _ in range(_MAX_STEPS):
        checkpoint("Finding lesions")
        levels = ndimage.median(image[inside], owner[inside], np.arange(len(lowest)))
        highest = _HIGHEST_EDGE / width_mm(inside, spacing)
        edges, previous = np.maximum(np.minimum(EDGE * levels, highest), lowest), edges
        thresholds = edges.astype(np.float32)[owner]
        inside = seeded_components(image > thresholds, seeds)
        if np.allclose(edges, previous, rtol=_TOLERANCE):
            break
    return inside, thresholds


def _with_surroundings(
    image: Array, seen: Array, spacing: Array, raised: float, found: Lesions
) -> Lesions:
    """Judge the raised tissue about each lesion, where there is more than spill explains.

    Half the level of a hot spot is above the rest of its tumour. That rest is a plateau with an
    edge of its own, and joins the lesion. What merely fades out could be tumour or inflammation.
    """
    inside, edges, halos = found.inside.copy(), found.edges, np.zeros_like(seen)
    components, count = ndimage.label(blurred(image, spacing, _GRAIN_MM) > raised)
    spill = dilated(inside, spacing, SPILL_MM)
    about = (image > raised) & ~spill
    held, outside = (np.bincount(components[rows], minlength=count + 1) for rows in (inside, about))
    for number in 1 + np.flatnonzero(((held > 0) & (_MOST_RATIO * outside > held))[1:]):
        checkpoint("Finding lesions")
        box = box_about(components == number, spacing, _BEYOND_MM)
        part, values = components[box] == number, image[box]
        level = np.median(values[part & about[box]])
        wider = dilated(part, spacing, _BEYOND_MM)
        beyond = values[wider & ~part & ~spill[box] & seen[box]]
        falls = 2 * np.count_nonzero(beyond < level / _FALL) > len(beyond)
        in_view = (
            truncated_shares(part.view(np.uint8), seen[box], spacing).sum() < MAX_TRUNCATED_SHARE
        )
        if falls and in_view and outside[number] < _MOST_RATIO * held[number]:
            edges[box][wider] = np.minimum(edges[box][wider], max(EDGE * level, raised))
            inside[box] |= seeded_components(
                wider & (values > edges[box]), part & found.inside[box]
            )
        elif outside[number] > held[number]:
            halos[box] |= part
    return Lesions(found.cores, inside, edges, halos)
