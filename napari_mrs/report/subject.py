"""What one case's report is about."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from napari_mrs.data import CANDIDATE, Array, Grid, Result, Table
from napari_mrs.volumes import Lesions

from .backdrops import Backdrop
from .panels import Plane


@dataclass(frozen=True, eq=False)
class Subject:
    """A result or an outline, with its measurements and the images to draw it on."""

    name: str
    grid: Grid
    images: Sequence[Backdrop]
    result: Result | None = None  # None for an outline
    lesions: Lesions | None = None  # None where nothing tells what a lesion is
    table: Table = field(default_factory=list)  # a row for each of `lesions`
    totals: Mapping[str, Any] = field(default_factory=dict)  # what those come to
    truth: Array | None = None  # a mask on `grid`, if the result is being validated
    reader: str = ""  # whose outline it is
    simulated: bool = False  # whether an outline or its images are

    _samples: dict[Any, Array] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        def can_lie_beneath(image: Backdrop) -> bool:
            if self.grid.affine is None or image.volume.affine is None:
                return image.volume.grid.matches(self.grid)
            return True

        object.__setattr__(self, "images", [*filter(can_lie_beneath, self.images)])

    @property
    def is_spectral(self) -> bool:
        result = self.result
        return result is not None and (result.voxels is not None or bool(result.scans.prepared))

    @property
    def is_single_voxel(self) -> bool:
        return self.is_spectral and self.grid.shape == (1, 1, 1)

    @property
    def lists_candidates(self) -> bool:
        return self.result is not None and bool(self.lesions and CANDIDATE in self.lesions.classes)

    @property
    def pet(self) -> Backdrop | None:
        return next((image for image in self.images if image.is_pet), None)

    @property
    def is_pet_alone(self) -> bool:
        return len(self.images) == 1 and self.images[0].is_pet

    def sample(self, image: Backdrop, plane: Plane) -> Array:
        """An image on a plane, as shares of its window. Page and thumbnail share the work."""
        key = image.name, plane.view, plane.width_mm, *plane.centre.tolist()
        if key not in self._samples:
            self._samples[key] = image.shares(plane.sample(image.volume, image.low))
        return self._samples[key]

    def voxels_of(self, row: int) -> Array:
        """The indices (n, 3) of the lesion in a row of the table."""
        assert self.lesions is not None
        return np.transpose(self.lesions.voxels(row + 1))
