"""What a method takes and gives: plain arrays with a row a voxel."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from .channel import Channel
from .grid import Array


@dataclass(frozen=True, eq=False, repr=False)
class Voxels:
    """The usable voxels of one prepared case, with no labels and no position in the patient."""

    values: Array  # (rows, ppm points or channels), finite float32, in the order of `grid[mask]`
    mask: Array  # (x, y, z): which voxels the rows are
    spacing: Array  # mm along each axis of `mask`
    ppm: Array | None = None  # for spectra
    channels: tuple[Channel, ...] = ()  # for volumes
    zones: Array | None = None  # (rows,): the value of the case's mask, if it has one

    def image(self, rows: Array, fill: float = 0) -> Array:
        """Put one value or vector a row back on the grid, for spatial work."""
        image = np.full(self.mask.shape + rows.shape[1:], fill, dtype=rows.dtype)
        image[self.mask] = rows
        return image

    def __repr__(self) -> str:
        return f"<Voxels: {len(self.values)} rows of {self.values.shape[1]}>"


@dataclass(frozen=True, eq=False, repr=False)
class Samples:
    """Rows of features to learn from: a seeded draw, capped for each case.

    The draw favours rare classes; `weights` undoes that, so that weighted sums estimate sums
    over whole cases, with every case counting alike. Their mean is 1.
    """

    features: Array  # (rows, features)
    labels: Array  # (rows,): index into `classes`, or -1 where unlabelled or withheld
    classes: tuple[str, ...]  # from least to most severe; each has rows. Empty if withheld
    weights: Array
    case: Array  # (rows,): equal numbers mean the same case
    patient: Array  # (rows,): equal numbers mean the same patient
    ppm: Array | None = None
    channels: tuple[Channel, ...] = ()
    seed: int = 0  # the only source of randomness that a method may use

    def __repr__(self) -> str:
        return f"<Samples: {len(self.features)} rows of {self.features.shape[1]}, {self.classes}>"


@dataclass(frozen=True, eq=False)
class Prediction:
    """A method's answer for some rows."""

    probabilities: Array  # (rows, classes or clusters); each row sums to 1
    maps: Mapping[str, Array] = field(default_factory=dict)  # (rows,) each; saved as images
    unfamiliar: Array | None = None  # (rows,): True where unlike anything in training
    # Why, to follow "12 voxels" in the verdict's grounds: "stand out too little to be a lesion".
    doubt: str = ""
