"""A case's images as a report shows them: in which order, and in what window."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from napari_mrs.data import Array, Channel, Grid, Volume, kind_label

_ANATOMICAL = ("t2", "contrast-t1", "flair", "t1", "ct")
_SOFT_TISSUE_HU = (-160.0, 240.0)
_SAMPLED = 40_000  # voxels, for a window
_HIGHEST = 1.9, 4.5  # times bright tissue; the second where tumour is brighter still
_AIR = 0.08  # of the window


@dataclass(frozen=True, eq=False)
class Backdrop:
    """An image with its window."""

    name: str
    volume: Volume
    channel: Channel
    low: float
    high: float
    body: Grid  # the part that is not air

    @classmethod
    def of(cls, name: str, volume: Volume) -> Self:
        channel, array = Channel.named(name, volume.unit), volume.array
        step = max(round((array.size / _SAMPLED) ** (1 / 3)), 1)
        some = array[::step, ::step, ::step].astype(np.float32)
        known = some[np.isfinite(some)]
        low = float(np.quantile(known, 0.005)) if known.size else 0.0
        tissue = known[known > (low + known.mean()) / 2] if known.size else known
        usual, high = np.quantile(tissue, [0.9, 0.998]).tolist() if tissue.size else (low + 1,) * 2
        if channel.kind != "pet":  # Maps such as ADC run wild where there is no signal.
            high = min(high, low + _HIGHEST[channel.direction == "high"] * (usual - low))
        high = high if high > low else low + 1
        filled = np.argwhere(some > low + _AIR * (high - low)) * step
        first, last = (filled.min(0), filled.max(0)) if len(filled) else ((0,) * 3, array.shape)
        box = tuple(
            slice(max(start - step, 0), end + step) for start, end in zip(first, last, strict=True)
        )
        if channel.kind == "ct" and low < -500:
            low, high = _SOFT_TISSUE_HU
        return cls(name, volume, channel, low, high, volume.grid.cropped(box))

    @property
    def is_pet(self) -> bool:
        return self.channel.kind == "pet" and self.volume.header.get("modality") not in ("CT", "MR")

    @property
    def label(self) -> str:
        return channel_label(self.name)

    def shares(self, values: Array) -> Array:
        """Values as shares of the window, from 0 to 1. No data is 0."""
        return np.fmin(np.fmax((values - self.low) / np.float32(self.high - self.low), 0), 1)

    def compact(self) -> Self:
        """In 8 bits, to be cheap to keep. PET stays, as its window depends on what is found."""
        if self.is_pet:
            return self
        grey = self.volume.array - np.float32(self.low)
        grey *= np.float32(255 / (self.high - self.low))
        grey = np.fmin(np.fmax(grey, 0, out=grey), 255, out=grey).astype(np.uint8)
        return replace(self, volume=replace(self.volume, array=grey), low=0.0, high=255.0)


def backdrops(channels: Mapping[str, Volume], anatomy: Volume | None = None) -> list[Backdrop]:
    """The 3-D images, from the most anatomical on. PET comes last."""
    images = {"anatomy": anatomy, **channels}
    found = [
        Backdrop.of(n, image) for n, image in images.items() if image and image.array.ndim == 3
    ]

    def rank(image: Backdrop) -> tuple[bool, bool, int]:
        kinds = (*_ANATOMICAL, image.channel.kind)
        return image.name != "anatomy", image.is_pet, kinds.index(image.channel.kind)

    return sorted(found, key=rank)


def channel_label(name: str) -> str:
    """As it is usually written, as ADC is, if the name says no more than its kind."""
    kind = Channel.named(name).kind
    return kind_label(kind) if kind and name in (kind, "t1c") else name
