"""Which of a case's images a method works on, and what values they give."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_mrs.data import (
    RESULT_OF,
    Array,
    Channel,
    Model,
    Source,
    Volume,
    has_spectra,
    is_reserved_column,
    kind_label,
    kind_of_unit,
    kinds_named,
    plain_name,
    scan_words,
)
from napari_mrs.errors import InputError, Remedy
from napari_mrs.methods import Method

from .labels import holds_labels

log = logging.getLogger("napari_mrs")

_MODALITIES = {"PT": "pet", "CT": "ct", "MR": "mr"}
_LEAVE_OUT = Remedy("channels", "{} can leave it out")


def used_channels(
    method: Method, sources: Sequence[Source], wanted: Sequence[str] | str | None = None
) -> tuple[str, ...]:
    """The channels to work on: those `wanted`, or else the ones that every case has."""
    if method.takes == "spectra":
        if not any(map(has_spectra, sources)):
            raise InputError(f"{method.name} takes spectra, but {sources[0].name} holds none")
        if wanted:
            raise InputError(f"{method.name} takes spectra, so it has no channels to choose")
        return ()
    offered = dict.fromkeys(name for source in sources for name in source.channels)
    if not offered:
        raise InputError(f"{method.name} takes images, but {sources[0].name} holds none")
    if wanted:
        names = wanted.split(",") if isinstance(wanted, str) else wanted
        chosen = tuple(dict.fromkeys(map(plain_name, names)))
        if missing := [name for name in chosen if name not in offered]:
            raise InputError(
                f"{method.name} needs the channel {', '.join(missing)}; found {', '.join(offered)}"
            )
        return chosen
    shared = tuple(name for name in offered if all(name in s.channels for s in sources))
    if not shared:
        raise InputError(f"no channel is in every case; choose channels from {', '.join(offered)}")
    if rest := [name for name in offered if name not in shared]:
        log.warning("Using %s. Not every case has %s.", ", ".join(shared), ", ".join(rest))
    return shared


def modality_of(image: Volume) -> str | None:
    """``pet``, ``ct`` or ``mr``, if its header tells."""
    return _MODALITIES.get(image.header.get("modality", ""))


def own_name(image: Volume) -> str:
    """A DICOM folder is often named after the patient, who must stay out of models and tables.

    So a series keeps only the words that describe a scan, or else is called by its modality.
    """
    modality = any(image.identity) and modality_of(image)
    return (scan_words(image.name) or modality) if modality else image.name


def channel_name(image: Volume, user: Model | Method) -> str:
    """A lone image is a one-channel model's channel, if its name or unit says it is that kind."""
    expected = user.trained_on.channels if isinstance(user, Model) else ()
    if (name := plain_name(image.name)) not in (channel.name for channel in expected):
        name = plain_name(own_name(image))
    kind = Channel.named(name, image.unit).kind
    if kind and [channel.kind for channel in expected] == [kind]:
        return expected[0].name
    return f"image_{name}" if is_reserved_column(name) else name


def scan_columns(method: Method, channels: Sequence[str]) -> set[str]:
    """The columns of a cohort that mapping a case reads."""
    return {"mask", *(["spectra"] if method.takes == "spectra" else channels)}


def training_columns(method: Method, channels: Sequence[str]) -> set[str]:
    """The columns that fitting reads. A method that needs no labels is never shown the truth."""
    return scan_columns(method, channels) | (set() if method.labels == "unused" else {"truth"})


def as_channel(name: str, volume: Volume) -> Volume:
    """One 3-D image. A result gives its grades, or the probability of any class but the first."""
    array = volume.array
    if RESULT_OF in volume.header:
        array = np.where(array > 0, array, np.nan) if array.ndim == 3 else 1 - array[..., 0]
        return replace(volume, array=array, direction=volume.direction or "high", classes=())
    if array.ndim > 3:
        raise InputError(
            f"{name}: a channel must be one 3-D image, and this has {array.shape[3]} frames; "
            "turn it into a map first (napari-mrs map adc or tofts)"
        )
    _check_kind(name, volume)
    # An outline under a heading that we do not know would hand the method the answer.
    is_stated = volume.unit or volume.direction
    if not is_stated and (volume.classes or holds_labels(replace(volume, name=name))):
        raise InputError(
            f"{name} is a label image, not a scan. Name it mask or truth_{name}, or head it "
            f"'{name} [label]' if it is meant as a feature",
            _LEAVE_OUT,
        )
    return volume


def _check_kind(name: str, volume: Volume) -> None:
    """Refuse a name that could mean two kinds of image, or that the image's header contradicts."""
    if kind_of_unit(volume.unit):  # The unit settles it, whatever the name.
        return
    named = kinds_named(name)
    kinds = " or ".join(map(kind_label, named))
    modality = modality_of(volume)
    if modality and named and modality not in (k if k in ("pet", "ct") else "mr" for k in named):
        raise InputError(f"{name} is named as {kinds}, but its header says {kind_label(modality)}")
    if len(named) > 1 and not volume.direction:
        first, second = (kind.replace("contrast-t1", "t1c").replace("-", "_") for kind in named[:2])
        raise InputError(
            f"{name} could be {kinds}. Name it for what it shows, as {first} or "
            f"{first}_on_{second}, or state its unit, as in '{name} [SUV]'"
        )


def check_informative(values: Array, channels: Sequence[Channel]) -> None:
    """Refuse blank images, in which a method would find nothing and call that normal."""
    blank = [c for at, c in enumerate(channels) if len(values) > 1 and not np.ptp(values[:, at])]
    telling = [c for c in channels if c.direction] or channels
    # Beside others, only a scan must vary: another model's grades may well be uniform.
    scans = [c for c in telling if c in blank and (c.kind or set(telling) <= set(blank))]
    if scans:
        raise InputError(
            f"{' and '.join(c.name for c in scans)} holds the same value in every voxel, so the "
            "image may be blank",
            _LEAVE_OUT,
        )
