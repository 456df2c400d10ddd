"""What a layer shows: a native value, which all computing and saving uses, and its look."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
from napari.layers import Labels, Layer

from napari_mrs.data import Array, Channel, Model, Result, Spectra, Volume
from napari_mrs.errors import InputError
from napari_mrs.pipeline import Extracted, Origin

from .frame import SCANNER, Frame, Placement

KEY = "napari-mrs"
FRAME_KEY = "napari-mrs frame"  # on the layers of others: the frame that they were made in
_SET_LATER = {"contour", "contrast_limits_range"}
_SLIDERS = ("frame", "axial", "coronal", "sagittal")
_SERIALS = count()

# In the order in which they are stacked, from the bottom.
Role = Literal[
    "anatomy",
    "channel",
    "spectra",
    "map",
    "heatmap",
    "uncertainty",
    "labels",
    "truth",
    "mask",
    "paint",
]
SCAN_ROLES: tuple[Role, ...] = ("anatomy", "channel", "spectra")
RESULT_ROLES: tuple[Role, ...] = ("heatmap", "uncertainty", "labels")
LABEL_ROLES: tuple[Role, ...] = ("labels", "truth", "mask", "paint")


@dataclass(frozen=True, eq=False)
class Visit:
    """One showing of a case. Layers of another visit are of another patient."""

    name: str = ""  # none for files that were opened one by one
    folder: Path | None = None  # where its annotations are kept
    doubt: str = ""  # why it was kept apart from the case before, of which it may yet be a part
    began: int = field(default_factory=_SERIALS.__next__)


@dataclass(frozen=True, eq=False)
class Content:
    """One layer's worth of a value. `array` lies on the value's grid, in its voxel order."""

    name: str
    role: Role
    value: Spectra | Volume | Result
    array: Array
    style: Mapping[str, Any] = field(default_factory=dict)  # attributes of the layer
    sources: tuple[int, ...] = ()  # the serials of the scans that it was painted on or made from
    visit: Visit | None = None  # None until a workspace has decided whose it is
    origin: Origin | None = None  # None for a value that a script or a dock made
    moves_with: int | None = None  # the serial of the image on whose voxels it was made
    made_by: tuple[Model, Extracted] | None = None  # for a result made in a dock
    colour_blind: bool = False  # the palette in which a heatmap was mixed
    serial: int = field(default_factory=_SERIALS.__next__)  # rises in the order of opening

    @property
    def layer_type(self) -> str:
        return "labels" if self.role in LABEL_ROLES else "image"

    @property
    def is_pet(self) -> bool:
        image = self.role in SCAN_ROLES
        return image and isinstance(self.value, Volume) and is_pet(self.name, self.value)

    @property
    def slot(self) -> str | bool:
        """A case has one set of spectra, and one image of each name."""
        return self.role == "spectra" or self.name

    @property
    def height(self) -> tuple[int, bool]:
        """Its place in the stack of layers."""
        return get_args(Role).index(self.role), self.is_pet

    def shown_in(self, frame: Frame, outlined: bool = False) -> "Shown":
        # napari draws an outline one pixel wide, which would fill a coarse voxel.
        placement = frame.place(
            self.array,
            self.value.grid,
            rgb=self.role == "heatmap",
            smooth=self.role in ("anatomy", "channel"),
            fine=outlined,
        )
        return Shown(self, frame, placement)

    def layer_data(self, frame: Frame = SCANNER) -> tuple[Any, dict[str, Any], str]:
        """The layer as napari's readers and samples give it, before `finish`."""
        shown = self.shown_in(frame, bool(self.style.get("contour")))
        data, scale, translate = vars(shown.placement).values()
        settings: dict[str, Any] = (
            {"rgb": self.role == "heatmap"} if self.layer_type == "image" else {}
        )
        settings |= {name: value for name, value in self.style.items() if name not in _SET_LATER}
        place = {"scale": scale, "translate": translate, "units": ["mm"] * len(scale)}
        place["axis_labels"] = _SLIDERS[-len(scale) :]
        settings |= {"name": self.name, "metadata": {KEY: shown}, **place}
        return data, settings, self.layer_type

    def finish(self, layer: Layer) -> Layer:
        """Set what the layer's constructor does not take."""
        for name in self.style.keys() & _SET_LATER:
            if getattr(layer, name) != self.style[name]:
                setattr(layer, name, self.style[name])
        if self.is_pet:
            layer.colorbar.visible = True
        layer.editable = self.role != "labels"
        return layer

    def layer_in(self, frame: Frame = SCANNER) -> Layer:
        return self.finish(Layer.create(*self.layer_data(frame)))


@dataclass(frozen=True, eq=False)
class Shown:
    """What rides in a layer's metadata."""

    content: Content
    frame: Frame
    placement: Placement

    def __deepcopy__(self, memo: Any) -> "Shown":
        return self  # A copied layer has other data, and is adopted by its transform.


def visiting(contents: Sequence[Content], name: str, folder: Path | None = None) -> list[Content]:
    """The contents as those of a case that is opened now."""
    visit = Visit(name, folder)
    return [replace(content, visit=visit, serial=next(_SERIALS)) for content in contents]


def is_pet(name: str, volume: Volume) -> bool:
    return Channel.named(name, volume.unit).kind == "pet"


def content_of(layer: Layer) -> Content | None:
    """What the layer shows, unless its data were made or replaced by someone else."""
    shown = layer.metadata.get(KEY)
    return shown.content if shown and shown.placement.data is layer.data else None


def value_of(layer: Layer) -> Spectra | Volume | Result:
    """The value behind a layer, in its source's own geometry. Labels come as they now stand.

    Any other image or labels layer of two or three axes gives a `Volume` placed by its transform,
    with napari's axes taken as superior, posterior and left, in mm.
    """
    layer = getattr(layer, "__wrapped__", layer)
    if content := content_of(layer):
        if isinstance(layer, Labels) and isinstance(content.value, Volume):
            return replace(content.value, array=content.array.copy())
        return content.value
    if not hasattr(layer.data, "shape") or layer.ndim > 3 or len(layer.data.shape) != layer.ndim:
        raise InputError(f"{layer.name}: expected a grey image or labels with 2 or 3 axes")
    shown = layer.metadata.get(KEY)
    return volume_at(layer, shown.frame if shown else layer.metadata.get(FRAME_KEY, SCANNER))


def volume_at(layer: Layer, frame: Frame) -> Volume:
    """The layer's pixels as a volume that lies where they are drawn."""
    origin, *ends = (layer.data_to_world(i) for i in [[0] * layer.ndim, *np.eye(layer.ndim)])
    data_to_world = np.eye(4)
    axes = slice(3 - layer.ndim, 3)
    data_to_world[axes, axes], data_to_world[axes, 3] = np.subtract(ends, origin).T, origin
    array = np.array(layer.data, ndmin=3).T
    grid = frame.grid_at(array.shape, data_to_world[:, [2, 1, 0, 3]])
    return Volume(array, grid.affine, name=layer.name)
