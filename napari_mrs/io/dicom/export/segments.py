"""What a SEG and an RTSTRUCT are both written from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from napari_mrs.data import Array


@dataclass(frozen=True)
class Segment:
    name: str
    kind: Literal["tissue", "lesion", "tumour"]
    colour: tuple[float, ...]  # sRGB from 0 to 1
    value: int  # in the label image that it was taken from
    lesion: str = ""  # the one that it is part of


@dataclass(frozen=True, eq=False)
class Segments:
    each: Sequence[Segment]
    numbered: Array  # on the series' grid: 1 + an index into `each`, or 0
    is_automatic: bool
    simulated: bool
    fields: Mapping[str, Any]  # of the label image, which reading restores

    @cached_property
    def boxes(self) -> list[tuple[slice, ...]]:
        """The slices, rows and columns that hold each segment."""
        from scipy.ndimage import find_objects

        return [box or (slice(0, 0),) * 3 for box in find_objects(self.numbered.T, len(self.each))]
