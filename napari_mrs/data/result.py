"""A tissue map and its verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal, NamedTuple

import numpy as np

from .classes import Roles, class_roles, meaning
from .findings import Table
from .spectra import Spectra
from .volume import Array, Grid, Volume

UNDETERMINED = "undetermined"
CANDIDATE = "candidate"  # the map of their ranks, and their class in the table of lesions
SIMULATED_SCAN = "only_scan_simulated"  # in a result's provenance: its training data are not
FRAMES = "frame_of_reference_checksums"  # there too: those of the DICOM images that it is of
RESULT_OF = "result_of"  # in an image's header: the classes of the result that it is part of
ROLES = "roles"  # in its header too: the role of each class whose name does not imply it


def simulation_note(simulated: bool, provenance: Mapping[str, Any]) -> dict[str, str]:
    """What of a result was simulated, as a table's heading and cell."""
    if provenance.get(SIMULATED_SCAN):
        return {"scan": "simulated"}
    return {"model": "trained on simulated data"} if simulated else {}


def simulation_remark(simulated: bool, provenance: Mapping[str, Any]) -> str:
    """The same in running text. It is empty if nothing was simulated."""
    return "".join(map(" ".join, simulation_note(simulated, provenance).items()))


class LeftOut(IntEnum):
    """Why a voxel has no class. The numbers are stored in files, so they never change."""

    NO = 0
    OUTSIDE_MASK = 1
    NO_DATA = 2
    EMPTY = 3
    OUTSIDE_EXCITED_BOX = 4
    EDGE_OF_EXCITED_BOX = 5
    LOW_SNR = 6
    BROAD_LINES = 7
    RESIDUAL_WATER = 8
    LIPID_FROM_OUTSIDE = 9
    UNRECOGNISED_SPECTRUM = 10
    REJECTED_BY_HAND = 11
    UNFAMILIAR = 12
    OUTSIDE_BRAIN = 13
    DISTORTED_BASELINE = 14

    @classmethod
    def counts(cls, codes: Array) -> Array:
        """How many voxels have each code."""
        return _counts(codes, len(cls))

    @property
    def words(self) -> str:
        return self.name.lower().replace("_", " ").replace("snr", "SNR")


NOT_SEARCHED = (
    LeftOut.OUTSIDE_MASK,
    LeftOut.OUTSIDE_BRAIN,
    LeftOut.OUTSIDE_EXCITED_BOX,
    LeftOut.EDGE_OF_EXCITED_BOX,
)


def _counts(values: Array, length: int) -> Array:
    # In parts, since bincount makes a copy eight times the size.
    parts = np.array_split(values.ravel("K"), 1 + values.size // 2**20)
    return np.sum([np.bincount(part, minlength=length) for part in parts], axis=0)


class AmongTraining(NamedTuple):
    """A single voxel among some of those that a model learnt from, in the model's own plane."""

    here: Array  # (2,)
    points: Array  # (rows, 2)
    labels: Array  # (rows,): an index into the classes, or -1


class Scans(NamedTuple):
    """What a result was made from, for its report. None of it is saved."""

    anatomy: Volume | None = None
    channels: Mapping[str, Volume] = {}
    spectra: Spectra | None = None  # as they were read
    prepared: Spectra | None = None
    among_training: AmongTraining | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """One case, classified on the grid and in the voxel order of its spectra or first channel."""

    name: str
    classes: tuple[str, ...]  #: from least to most severe, if they have an order
    labels: Array  #: (x, y, z) uint8, 0 for not classified, else 1 + the index into `classes`
    probabilities: Array  #: (x, y, z, classes) float32, NaN where not classified
    left_out: Array  #: (x, y, z) uint8, a `LeftOut`
    affine: Array | None  #: from voxel indices to RAS mm, or None if the scan has no position
    verdict: str  #: a class, or "undetermined"
    grounds: str  #: what the verdict rests on, as a sentence
    #: Quality maps, metabolite ratios and the method's own maps.
    maps: Mapping[str, Array] = field(default_factory=dict)
    voxels: Table | None = None  #: for spectra, a row for each spectrum
    lesions: Table | None = None  #: the table of `measure`
    simulated: bool = False  #: whether the scan is, or the data that the model learnt from
    mismatches: tuple[str, ...] = ()  #: how the scan differs from the model, if that was allowed
    unchecked: tuple[str, ...] = ()  #: what could not be compared, because a file did not state it
    provenance: Mapping[str, Any] = field(default_factory=dict)  #: method, parameters, versions
    roles: Roles = ()  #: by default, what the classes' names imply
    #: The channels that `lesions` was measured in, to measure again. They are not saved.
    images: Mapping[str, Volume] = field(default_factory=dict)
    scans: Scans = field(default_factory=Scans)

    def __post_init__(self) -> None:
        object.__setattr__(self, "roles", self.roles or class_roles(self.classes, graded=False))

    @property
    def grid(self) -> Grid:
        return Grid(self.labels.shape, self.affine)

    @property
    def learnt_from_simulation(self) -> bool:
        """Whether it is its model's training data that were simulated, and not only the scan."""
        return self.simulated and SIMULATED_SCAN not in self.provenance

    @property
    def class_counts(self) -> dict[str, int]:
        """How many voxels each class has."""
        counts = _counts(self.labels, len(self.classes) + 1)[1:].tolist()
        return dict(zip(self.classes, counts, strict=True))

    @property
    def left_out_counts(self) -> dict[str, int]:
        counts = LeftOut.counts(self.left_out)
        return {LeftOut(code).words: int(n) for code, n in enumerate(counts) if code and n}

    def volume(self, part: Literal["labels", "probabilities"]) -> Volume:
        """A part as an image, which can be another model's channel."""
        roles = zip(self.classes, self.roles, strict=True)
        stated = {name: role for name, role in roles if role != meaning(name)}
        return Volume(
            getattr(self, part),
            self.affine,
            classes=self.classes if part == "labels" else (),
            header={RESULT_OF: list(self.classes), **({ROLES: stated} if stated else {})},
            simulated=self.simulated,
            name=self.name,
        )

    def __repr__(self) -> str:
        classified = f"{np.count_nonzero(self.labels)} of {self.labels.size} voxels classified"
        simulated = f"; {simulation_remark(self.simulated, self.provenance)}" * self.simulated
        return f"<Result {self.name}: {self.verdict}; {classified}{simulated}>"
