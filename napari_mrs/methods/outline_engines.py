"""The class that every outlining engine extends, and the block of images that it sees."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from napari_mrs.data import Array, Channel


@dataclass(frozen=True, eq=False)
class Crop:
    """The images about one lesion, in cubic voxels, and the prompt that began the lesion.

    Positions are fractional voxel indices. There is a `box`, a `start` or a `seed`. A `seed`
    comes alone at first, and then with the `box` that holds what the engine found from it.
    """

    images: Array  #: (channels, x, y, z) float32 in standard units; NaN where a channel has no data
    channels: tuple[Channel, ...]
    spacing_mm: float
    mask: Array  #: (x, y, z) bool, in the case's mask, and with data in some channel
    box: Array | None = None  #: (2, 3), the low and high corner, equal along a rectangle's normal
    start: Array | None = None  #: (x, y, z) float32, each voxel's share in the lesion to correct
    seed: Array | None = None  #: (3,), the click that began the lesion; `predict` gets it too


class OutlineEngine(ABC):
    """A way to turn a box and clicks into a lesion. It sees arrays, and never an affine.

    One is made for each crop and kept while the user clicks, so slow work belongs in `__init__`.
    """

    name: ClassVar[str]

    def __init__(self, crop: Crop) -> None:
        self.crop = crop

    @abstractmethod
    def predict(self, inside: Array, outside: Array) -> Array:
        """Each voxel's probability of being lesion, or a mask, given all the (n, 3) clicks so far.

        It must not depend on earlier calls, since an undo is a call with one click fewer.
        """
