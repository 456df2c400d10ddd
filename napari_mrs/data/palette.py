"""Class colours and the heatmap, one rule for the viewer and the reports."""

from collections.abc import Sequence

import numpy as np

from .classes import GRADE_CLASSES, OUTLINE_CLASSES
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


def class_colours(classes: Sequence[str], colour_blind: bool = False) -> Array:
    """(classes, 3) RGB from 0 to 1. A known class keeps its colour when others are absent."""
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


def heatmap(result: Result, colour_blind: bool = False) -> Array:
    """(x, y, z, 4) uint8: class colours mixed by probability, clear where there is no class."""
    rgba = np.zeros((*result.labels.shape, 4), dtype=np.uint8)
    classified = result.labels > 0
    mixed = result.probabilities[classified] @ class_colours(result.classes, colour_blind)
    rgba[classified, :3] = np.round(255 * mixed)
    rgba[classified, 3] = 255
    unfamiliar = np.array([*unfamiliar_colour(colour_blind), 1])
    rgba[result.left_out == LeftOut.UNFAMILIAR] = 255 * unfamiliar
    return rgba
