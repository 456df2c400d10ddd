"""What a method takes and gives, as plain arrays with a row a voxel, and the fitted model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .channel import Channel
from .classes import Roles, class_roles
from .volume import Array


@dataclass(frozen=True, eq=False, repr=False)
class Voxels:
    """The usable voxels of one prepared case, with no labels and no position in the patient."""

    #: (rows, ppm points or channels), in the order of `grid[mask]`. It is finite float32, but for
    #: the method's optional channels.
    values: Array
    mask: Array  #: (x, y, z), which voxels the rows are
    spacing: Array  #: mm along each axis of `mask`
    ppm: Array | None = None  #: for spectra
    channels: tuple[Channel, ...] = ()  #: for volumes
    zones: Array | None = None  #: (rows,), the value of the case's mask, if it has one
    #: For brain spectra, (rows,) for each key of `metabolite_maps`, in the scan's own units.
    metabolites: Mapping[str, Array] = field(default_factory=dict)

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

    features: Array  #: (rows, features)
    labels: Array  #: (rows,), index into `classes`, or -1 where unlabelled or withheld
    classes: tuple[str, ...]  #: from least to most severe; each has rows. Empty if withheld
    weights: Array
    case: Array  #: (rows,), equal numbers mean the same case
    patient: Array  #: (rows,), equal numbers mean the same patient
    ppm: Array | None = None
    channels: tuple[Channel, ...] = ()
    seed: int = 0  #: the only source of randomness that a method may use
    roles: Roles = ()  #: of `classes`, as far as their names and order tell

    def __repr__(self) -> str:
        return f"<Samples: {len(self.features)} rows of {self.features.shape[1]}, {self.classes}>"


@dataclass(frozen=True, eq=False)
class Prediction:
    """A method's answer for some rows."""

    probabilities: Array  #: (rows, classes or clusters); each row sums to 1
    maps: Mapping[str, Array] = field(default_factory=dict)  #: (rows,) each; saved as images
    unfamiliar: Array | None = None  #: (rows,), True where unlike anything in training
    #: Why, in words that follow "12 voxels", such as "stand out too little to be a lesion".
    doubt: str = ""
    #: (rows,), from 1 in each possible lesion, likeliest first. These never decide the verdict.
    candidates: Array | None = None


@dataclass(frozen=True)
class Signature:
    """The facts of an acquisition on which a model and a scan must agree. None is unstated."""

    nucleus: str | None = None
    mhz: float | None = None
    echo_time: float | None = None  # s
    channels: tuple[Channel, ...] = ()
    typical: Mapping[str, float] = field(default_factory=dict)  # by quantitative channel
    tracers: Mapping[str, str] = field(default_factory=dict)  # by PET channel
    simulated: bool = False
    is_short_echo: bool | None = None  # as the spectra themselves show, if `echo_time` is None


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `train` gives and `apply` takes."""

    method: Any  #: the fitted `Method`
    classes: tuple[str, ...]
    graded: bool  #: whether `classes` runs from least to most severe
    columns: tuple[int, ...]  #: the class of each column of the method's probabilities
    trained_on: Signature  #: the field, echo time, channels and units of the training data
    cases: int  #: how many it learnt from
    seed: int = 0
    scatter: Mapping[str, Any] = field(default_factory=dict)  #: some training rows, in 2-D
    roles: Roles = ()  #: by default, what the names and their order imply

    def __post_init__(self) -> None:
        object.__setattr__(self, "roles", self.roles or class_roles(self.classes, self.graded))

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(channel.name for channel in self.trained_on.channels)

    @property
    def column_names(self) -> tuple[str, ...]:
        """The `classes` argument of the method's `explain` and `plots`."""
        return tuple(self.classes[column] for column in self.columns)

    def __repr__(self) -> str:
        cases = f"{self.cases} {'simulated ' * self.trained_on.simulated}cases"
        return f"<Model {self.method.name}: {', '.join(self.classes)}; trained on {cases}>"
