"""Class colours and the heatmap, one rule for the viewer and the reports."""

from collections.abc import Sequence

import numpy as np

from .classes import GRADE_CLASSES, OUTLINE_CLASSES, is_cluster
from .result import LeftOut, Result
from .volume import Array

Colour = tuple[float, float, float]


# The papers' colours, from least to most severe, by the number of classes.
_PAPERS: dict[int, list[Colour]] = {
    2: [(0, 0, 1), (1, 0, 0)],
    3: [(0, 1, 0), (0, 0, 1), (1, 0, 0)],
}
# Okabe and Ito's colours, which stay apart under the common colour deficiencies.
_BLUE, _VERMILION = (0.0, 0.45, 0.7), (0.84, 0.37, 0.0)
_BETWEEN: list[Colour] = [
    (0.94, 0.89, 0.26),
    (0.0, 0.62, 0.45),
    (0.8, 0.47, 0.65),
    (0.34, 0.71, 0.91),
    (0.9, 0.62, 0.0),
]
# A cluster is no grade, so it gets none of the grades' colours in either palette. The first three
# differ in lightness too.
_CLUSTERS: list[Colour] = [
    (0.55, 0.3, 0.8),
    (0.3, 0.9, 0.85),
    (0.95, 0.55, 0.65),
    (0.95, 0.9, 0.75),
    (0.5, 0.5, 0.25),
    (0.7, 0.7, 1.0),
    (0.55, 0.15, 0.4),
    (0.35, 0.65, 0.5),
]
# Grey for voxels that were not looked at, and a colour for each check that a spectrum can fail.
_LEFT_OUT: dict[LeftOut, Colour] = {
    LeftOut.OUTSIDE_MASK: (0.55, 0.55, 0.55),
    LeftOut.NO_DATA: (0.85, 0.85, 0.85),
    LeftOut.EMPTY: (0.35, 0.35, 0.35),
    LeftOut.OUTSIDE_EXCITED_BOX: (0.3, 0.45, 0.55),
    LeftOut.EDGE_OF_EXCITED_BOX: (0.6, 0.75, 0.8),
    LeftOut.LOW_SNR: (0.7, 0.45, 0.95),
    LeftOut.BROAD_LINES: (1.0, 0.6, 0.15),
    LeftOut.RESIDUAL_WATER: (0.2, 0.85, 1.0),
    LeftOut.LIPID_FROM_OUTSIDE: (1.0, 0.55, 0.7),
    LeftOut.UNRECOGNISED_SPECTRUM: (0.65, 0.75, 0.35),
    LeftOut.REJECTED_BY_HAND: (0.6, 0.35, 0.25),
    LeftOut.OUTSIDE_BRAIN: (0.9, 0.8, 0.6),
    LeftOut.DISTORTED_BASELINE: (0.45, 0.15, 0.55),
}


def class_colours(classes: Sequence[str], colour_blind: bool = False) -> Array:
    """(classes, 3) RGB from 0 to 1. A known class keeps its colour when others are absent."""
    if classes and all(map(is_cluster, classes)):
        laps, places = np.divmod(
            [max(int(name.split()[1]) - 1, 0) for name in classes], len(_CLUSTERS)
        )
        return np.array(np.array(_CLUSTERS)[places] * 0.75 ** laps[:, None], dtype=np.float32)
    for known in (OUTLINE_CLASSES, GRADE_CLASSES):
        if set(classes) < set(known):
            return class_colours(known, colour_blind)[[known.index(name) for name in classes]]
    count = len(classes)
    if count in _PAPERS and not colour_blind:
        return np.array(_PAPERS[count], dtype=np.float32)
    between = [_BETWEEN[index % len(_BETWEEN)] for index in range(count - 2)]
    return np.array([_BLUE, *between, _VERMILION][:count], dtype=np.float32)


def lesion_colours(count: int, colour_blind: bool = False) -> Array:
    """(count, 3) RGB for the lines about each class of lesion, bright on grey and on fused PET."""
    green, blue, magenta, white = (0.1, 1, 0.3), (0.3, 0.7, 1), (1, 0.35, 1), (1, 1, 1)
    colours = [blue, white, magenta, green] if colour_blind else [green, magenta, blue, white]
    return np.resize(np.array([*colours, *_BETWEEN], dtype=np.float32), (count, 3))


def unfamiliar_colour(colour_blind: bool = False) -> Colour:
    """A colour that no class has."""
    return (1.0, 0.0, 1.0) if colour_blind else (1.0, 1.0, 0.0)


def left_out_colour(reason: LeftOut, colour_blind: bool = False) -> Colour:
    """Each reason has its own, and none has a grade's."""
    return unfamiliar_colour(colour_blind) if reason == LeftOut.UNFAMILIAR else _LEFT_OUT[reason]


def heatmap(result: Result, colour_blind: bool = False) -> Array:
    """(x, y, z, 4) uint8: class colours mixed by probability, clear where there is no class.

    Normal tissue is faint, so that the anatomy shows where nothing was found.
    """
    rgba = np.zeros((*result.labels.shape, 4), dtype=np.uint8)
    classified = result.labels > 0
    probabilities = result.probabilities[classified]
    normal = probabilities[:, [role == "normal" for role in result.roles]].sum(axis=1)
    mixed = probabilities @ class_colours(result.classes, colour_blind)
    rgba[classified, :3] = np.round(255 * mixed)
    rgba[classified, 3] = np.round(255 * (1 - 0.7 * normal))
    unfamiliar = np.array([*unfamiliar_colour(colour_blind), 1])
    rgba[result.left_out == LeftOut.UNFAMILIAR] = 255 * unfamiliar
    return rgba
