"""The engine: a first outline, which clicks then bend."""

import numpy as np

from napari_mrs import Array, Crop, OutlineEngine

from .clicks import Bendable
from .growing import Extent, grown
from .lone_click import found_about

_RAMP = 6  # voxels from a probability of 0 to 1, so that the edge interpolates smoothly


class Contrast(OutlineEngine):
    """Learns what sets the lesion apart from the tissue about it, on this case alone."""

    name = "contrast"

    def __init__(self, crop: Crop) -> None:
        super().__init__(crop)
        self.outline = Bendable(_first_score(crop), crop.images, crop.mask)

    def predict(self, inside: Array, outside: Array) -> Array:
        return np.clip(0.5 + self.outline.bent(inside, outside) / _RAMP, 0, 1)


def _first_score(crop: Crop) -> Array:
    if crop.start is not None:
        return 4 * (crop.start - 0.5)
    if crop.box is None:
        return found_about(crop)
    return grown(crop.images, crop.mask, Extent.of_box(crop.box), crop.seed)
