"""The open layers as a case."""

from collections.abc import Sequence

from napari.components import ViewerModel
from napari.layers import Layer

from napari_mrs.data import Case, Channel, Volume, plain_name
from napari_mrs.errors import InputError
from napari_mrs.viewer.layers.content import Content, value_of
from napari_mrs.viewer.state.workspace import Workspace, workspace


def case_of(
    viewer: ViewerModel, channels: Sequence[str] | None = None, mask: str | bool = True
) -> Case:
    """The open layers as a case, whose truth is what has been painted.

    `channels` and `mask` name layers. By default they are every 3-D image and the mask layer.
    """
    space = workspace(viewer)
    layers = space.layers()
    picked = default_channels(space) if channels is None else [_named(space, n) for n in channels]
    images = {channel_name(layer, layers[layer]): volume_of(layer) for layer in picked}
    if not (space.spectra or images):
        raise InputError("open spectra or images first, and tick at least one channel")
    mask_layer = _named(space, mask) if isinstance(mask, str) else mask and space.latest("mask")
    strokes = strokes_of(space)
    name = space.spectra.name if space.spectra else "+".join(images)
    return Case(
        name=(space.visit and space.visit.name) or name,
        spectra=space.spectra,
        channels=images,
        anatomy=space.anatomy,
        mask=volume_of(mask_layer) if mask_layer else None,
        truth={"truth": strokes} if strokes else {},
    )


def default_channels(space: Workspace) -> list[Layer]:
    """Every 3-D image; of two with one name, the later."""
    images = {c.name: layer for layer, c in space.layers("channel").items() if c.array.ndim == 3}
    return list(images.values())


def channel_name(layer: Layer, content: Content) -> str:
    """The name that it came with, unless only the layer's new name says what it is."""
    assert isinstance(content.value, Volume)
    name = content.name.removesuffix(" (no position)")
    renamed = Channel.named(layer.name).kind and not Channel.named(name, content.value.unit).kind
    return plain_name(layer.name if renamed else name)


def _named(space: Workspace, name: str) -> Layer:
    layers = {
        layer.name: layer for layer, c in space.layers().items() if isinstance(c.value, Volume)
    }
    if name not in layers:
        raise InputError(
            f"expected an image or labels of this case ({', '.join(layers)}); got {name!r}"
        )
    return layers[name]


def strokes_of(space: Workspace) -> Volume | None:
    """What is painted on the current case, as it now stands."""
    return volume_of(layer) if (layer := space.latest("paint")) else None


def volume_of(layer: Layer) -> Volume:
    volume = value_of(layer)
    assert isinstance(volume, Volume)
    return volume
