"""A case as it is open: its scans, annotations and results, as one item for each layer."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from napari_mrs.annotation import drawing_folder, maps_lesions, uncertainty
from napari_mrs.data import (
    RESULT_OF,
    Array,
    Case,
    Channel,
    Entry,
    Model,
    Result,
    Spectra,
    Volume,
    heatmap,
)
from napari_mrs.errors import InputError
from napari_mrs.pipeline import Extracted, holds_labels, load_case, whole_numbers
from napari_mrs.spectra import signal_map

from .history import History
from .patient_identity import Origin

if TYPE_CHECKING:
    from .autosave import CorrectedScan

# In the order in which their layers are stacked, from the bottom.
ItemRole = Literal[
    "anatomy",
    "channel",
    "spectra",
    "map",  # derived, and not a channel unless the user ticks it
    "heatmap",
    "uncertainty",
    "labels",
    "truth",  # any outline that is shown and not learnt from
    "mask",
    "outline",  # the user's finished lesions, numbered as a result is. All 0 until there is one
    "strokes",  # which teach the classifier
]
SCAN_ROLES: tuple[ItemRole, ...] = ("anatomy", "channel", "spectra")
RESULT_ROLES: tuple[ItemRole, ...] = ("heatmap", "uncertainty", "labels")
LABEL_ROLES: tuple[ItemRole, ...] = ("labels", "truth", "mask", "outline", "strokes")
DRAWN_ROLES: tuple[ItemRole, ...] = ("mask", "outline", "strokes")  # saved, and can be undone

NO_POSITION = " (no position)"
_next_id = count(1).__next__


class Window(NamedTuple):
    """The contrast limits to start with, and how far their slider reaches."""

    limits: tuple[float, float]
    extremes: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False)
class Item:
    """One layer's worth of a value. A changed item keeps its `id`, and a new one has a higher."""

    name: str
    role: ItemRole
    value: Spectra | Volume | Result
    array: Array  # what is drawn, on the value's grid. The brush writes into it
    visible: bool = True  # at first
    window: Window | None = None
    false_colour: bool = False
    colour_blind: bool = False  # the palette in which a heatmap was mixed
    origin: Origin | None = None  # of one that was read from a file
    renamed: str = ""  # its layer's name, if the user has given it one that says what it is
    is_named: bool = False  # by a case or a cohort table, and not after its file
    sources: tuple[int, ...] = ()  # the scans that it was painted on or made from, by id
    moves_with: int | None = None  # the image on whose voxels it was made, by id
    is_derived: bool = False  # a map that the next of its name replaces
    made_by: tuple[Model, Extracted] | None = None  # of a result from the session's classifier
    corrected: "CorrectedScan | None" = None  # of spectra
    id: int = field(default_factory=_next_id)

    @property
    def volume(self) -> Volume:
        """The image, or a copy of the labels as they are now painted."""
        assert isinstance(self.value, Volume)
        is_labels = self.role in LABEL_ROLES
        return replace(self.value, array=self.array.copy("K")) if is_labels else self.value

    @property
    def classes(self) -> tuple[str, ...]:
        return getattr(self.value, "classes", ())

    @property
    def is_scan(self) -> bool:
        return self.role in SCAN_ROLES

    @property
    def is_pet(self) -> bool:
        name = self.renamed or self.name
        return self.is_scan and isinstance(self.value, Volume) and _is_pet(name, self.value)

    @property
    def is_preview(self) -> bool:
        """Whether it only holds the place of a result: it is blank, or one slice's heatmap."""
        return self.role in ("heatmap", "labels") and not isinstance(self.value, Result)

    @property
    def shows_lesions(self) -> bool:
        """Whether it is drawn as lines about a light fill, with normal tissue clear."""
        if isinstance(self.value, Result):
            return self.role == "labels" and maps_lesions(self.value)
        return self.role == "outline"

    @property
    def slot(self) -> str | None:
        """Equal for scans of which a case has only one: spectra, and images of one name."""
        return None if self.role == "spectra" else self.name

    def as_new(self) -> "Item":
        return replace(self, id=_next_id())


@dataclass(eq=False)
class OpenCase:
    """One patient's examination in a session. Only the session changes it."""

    name: str = ""  # empty for files that were opened one by one
    cohort_folder: Path | None = None  # where a cohort keeps this case's annotations
    doubt: str = ""  # why it was kept apart from the case before, if the user may know better
    by_id: dict[int, Item] = field(default_factory=dict)
    began: int = field(default_factory=_next_id)
    history: History = field(default_factory=History)

    @property
    def all_items(self) -> list[Item]:
        """In the order of opening, with those that are out of date."""
        return [self.by_id[key] for key in sorted(self.by_id)]

    def items(self, *roles: ItemRole) -> list[Item]:
        """The items with any of these roles, or with any role, in the order of opening.

        Strokes and results no longer count once all of their scans are closed, or a newer scan,
        perhaps of another patient, has taken the place of one.
        """
        items = self.all_items
        newest = set(newest_scans(items))
        replaced = {item.id for item in items if item.is_scan} - newest

        def counts(sources: tuple[int, ...]) -> bool:
            return not sources or (not newest.isdisjoint(sources) and replaced.isdisjoint(sources))

        return [
            item for item in items if (item.role in roles or not roles) and counts(item.sources)
        ]

    def latest(self, *roles: ItemRole) -> Item | None:
        return next(reversed(self.items(*roles)), None)

    @property
    def opened_items(self) -> list[Item]:
        """Those that came from a file or a script. Without one, the case is closed."""
        return [item for item in self.all_items if not item.sources]

    @property
    def scans(self) -> tuple[int, ...]:
        return newest_scans(self.items())

    @property
    def spectra(self) -> Spectra | None:
        item = self.latest("spectra")
        return item.value if item and isinstance(item.value, Spectra) else None

    @property
    def is_single_voxel(self) -> bool:
        return self.spectra is not None and self.spectra.grid.shape == (1, 1, 1)

    @property
    def anatomy(self) -> Volume | None:
        return anatomy_among(self.items())

    @property
    def images(self) -> list[Item]:
        """Its channels and maps. A method maps on the grid of the first that it is given.

        A table or a script has put them in order. Files come in any, so they are sorted: PET,
        whose lesions are what is sought, and then from the most anatomical on.
        """
        items = self.items("channel", "map")
        if self.name:
            return items
        files = [item for item in items if item.origin and not item.is_derived]
        files.sort(key=lambda x: (not x.is_pet, _anatomical_rank(x.name, x.volume), x.name))
        return files + [item for item in items if item not in files]

    @property
    def default_channels(self) -> list[Item]:
        """Every 3-D image; of two with one name, the later."""
        later = {x.name: x for x in self.items("channel") if x.array.ndim == 3}
        return [item for item in self.images if later.get(item.name) is item]

    @property
    def series(self) -> Volume | None:
        """The last image with frames. One over time goes before one over b-values."""
        series = [item.volume for item in self.items("anatomy", "channel") if item.array.ndim == 4]
        return min(reversed(series), key=lambda volume: bool(volume.b_values), default=None)

    @property
    def scan_to_paint_on(self) -> Spectra | Volume | None:
        """The anatomy, unless there is none or it cannot be placed against the spectra."""
        spectra, anatomy = self.spectra, self.anatomy
        if spectra and (not anatomy or spectra.affine is None or anatomy.affine is None):
            return spectra
        return anatomy

    @property
    def strokes(self) -> Volume | None:
        item = self.latest("strokes")
        return item.volume if item else None

    @property
    def folder(self) -> Path | None:
        """Where its outline, strokes and mask are saved."""
        if self.cohort_folder:
            return self.cohort_folder
        if (scan := self.spectra or self.anatomy) is None:
            return None
        # Any of its images may have been the anatomy when the user began to draw.
        images = [] if self.spectra else [x.volume for x in self.default_channels if x.origin]
        return drawing_folder([scan, *(image for image in images if image is not scan)])

    @property
    def result(self) -> Result | None:
        values = (item.value for item in reversed(self.items(*RESULT_ROLES)))
        return next((value for value in values if isinstance(value, Result)), None)

    @property
    def result_items(self) -> list[Item]:
        """Those of `result`, and any preview of the next."""
        result = self.result
        return [x for x in self.items(*RESULT_ROLES) if x.value is result or x.is_preview]

    @property
    def made_by(self) -> tuple[Model, Extracted] | None:
        """The model and the features behind `result`, if the session's classifier made it."""
        return next((x.made_by for x in reversed(self.result_items) if not x.is_preview), None)


def newest_scans(items: Iterable[Item]) -> tuple[int, ...]:
    """The ids of the last spectra, and of the last image of each name."""
    return tuple({item.slot: item.id for item in items if item.is_scan}.values())


def anatomy_among(items: Sequence[Item]) -> Volume | None:
    """The image that the rest is shown and painted on."""
    images = [item for item in items if item.role == "anatomy"]
    images = images or [item for item in items if item.role == "channel"]
    if all(item.origin for item in images):  # Between equals, the order of files must not decide.
        images.sort(key=lambda item: item.name)
    return _most_anatomical({item.renamed or item.name: item.volume for item in images})


def _most_anatomical(channels: Mapping[str, Volume]) -> Volume | None:
    name = min(channels, key=lambda name: _anatomical_rank(name, channels[name]), default=None)
    return None if name is None else channels[name]


def _anatomical_rank(name: str, volume: Volume) -> tuple[bool, bool, float]:
    """Not PET, then T2 or T1 before the rest, then the finest."""
    kind = kind_of(name, volume.unit)
    structural = kind in ("t1", "t2", "flair", "contrast-t1")
    return kind == "pet", not structural, round(volume.grid.spacing.prod(), 3)


# From values to items. This can be slow, and is safe in any thread.


def items_of(value: object, colour_blind: bool = False) -> list[Item]:
    if isinstance(value, Case):
        return _case_items(value)
    if isinstance(value, Result):
        return result_items(value, colour_blind)
    if isinstance(value, Spectra):
        return [_spectra_item(value.name, value)]
    if not isinstance(value, Volume):
        raise InputError(f"expected Spectra, a Volume, a Case or a Result; got {type(value)}")
    if not (value.classes or holds_labels(value)):
        return [image_item(value.name, value)]
    # A model's own labels become strokes only when the user accepts them.
    if value.classes and RESULT_OF not in value.header:
        return [labels_item(value.name, "strokes", value)]
    # Only this exact name is trusted to bound the work: "pet_mask" may well be the tumour.
    return [labels_item(value.name, "mask" if value.name.lower() == "mask" else "truth", value)]


def entry_items(entry: Entry) -> list[Item]:
    """Read a cohort's case."""
    return [
        replace(item, origin=Origin.of(file)) if (file := entry.files.get(item.name)) else item
        for item in _case_items(load_case(entry))
    ]


def _case_items(case: Case) -> list[Item]:
    items = [replace(image_item("anatomy", case.anatomy), role="anatomy")] if case.anatomy else []
    base = case.anatomy or _most_anatomical(case.channels)
    for name, volume in case.channels.items():
        visible = volume is base or _is_pet(name, volume)
        items.append(replace(image_item(name, volume), visible=visible, is_named=True))
    items += [_spectra_item("spectra", case.spectra)] if case.spectra else []
    items += [labels_item("mask", "mask", case.mask)] if case.mask else []
    outlines = {**case.truth, **({"histology": case.histology} if case.histology else {})}
    for name, volume in outlines.items():
        items.append(replace(labels_item(name, "truth", volume), visible=False))
    return items


def image_item(name: str, volume: Volume) -> Item:
    channel = Channel.named(name, volume.unit)
    # In a quantitative map the few highest values are the lesion, and must not saturate.
    top = 99.9 if channel.quantitative else 99.5
    # An ADC over four times the median was fitted to noise, and would darken the tissue.
    window = _window(volume.array, top, most_medians=4 if channel.kind == "adc" else None)
    return Item(_full_name(name, volume), "channel", volume, volume.array, window=window)


def map_item(name: str, volume: Volume) -> Item:
    name, window = _full_name(name, volume), _window(volume.array, 99)
    return Item(name, "map", volume, volume.array, window=window, false_colour=True)


def _spectra_item(name: str, spectra: Spectra) -> Item:
    signal = signal_map(spectra).astype(np.float32)
    signal[signal == 0] = np.nan
    window = Window((0, _window(signal, 98).limits[1]))
    return Item(_full_name(name, spectra), "spectra", spectra, signal, window=window)


def labels_item(name: str, role: ItemRole, volume: Volume) -> Item:
    """It holds a copy of the labels, since they can be painted on."""
    is_plain = volume.array.dtype == np.uint8 and volume.array.ndim == 3
    array = np.array(volume.array if is_plain else whole_numbers(volume))
    return Item(_full_name(name, volume), role, replace(volume, array=array), array)


def result_items(result: Result, colour_blind: bool = False) -> list[Item]:
    """Its heatmap and its labels. Lesions in images show as labels, and all else as a heatmap."""
    mixed, as_lesions = (
        _part(result, "heatmap", heatmap(result, colour_blind)),
        maps_lesions(result),
    )
    return [
        replace(mixed, colour_blind=colour_blind, visible=not as_lesions),
        replace(_part(result, "labels", result.labels), visible=as_lesions),
    ]


def blank_result_items(case: OpenCase, scan: Spectra | Volume) -> list[Item]:
    """They keep the last case's layers for this one's map, as layers are slow to come and go."""
    blank = Volume(np.zeros((1, 1, 1), np.uint8), scan.affine)
    arrays: dict[ItemRole, Array] = {
        "heatmap": np.zeros((1, 1, 1, 4), np.uint8),
        "labels": blank.array,
    }
    return [
        Item(f"{role}, not ready", role, blank, array, visible=False, sources=case.scans)
        for role, array in arrays.items()
    ]


def in_other_palette(item: Item) -> Item:
    assert isinstance(item.value, Result)
    colour_blind = not item.colour_blind
    return replace(item, array=heatmap(item.value, colour_blind), colour_blind=colour_blind)


def uncertainty_item(result: Result) -> Item:
    return replace(_part(result, "uncertainty", uncertainty(result)), window=Window((0, 1)))


def _part(result: Result, role: ItemRole, array: Array) -> Item:
    name = f"{role} of {result.name}" + " (simulated data)" * result.simulated
    return Item(name, role, result, array)


def _full_name(name: str, value: Spectra | Volume) -> str:
    return name + NO_POSITION * (value.affine is None)


def _is_pet(name: str, volume: Volume) -> bool:
    return kind_of(name, volume.unit) == "pet"


@lru_cache(256)
def kind_of(name: str, unit: str | None = None) -> str | None:
    """The docks ask this some hundred times after each click."""
    return Channel.named(name, unit).kind


def _window(array: Array, top_centile: float, most_medians: float | None = None) -> Window:
    """A window that ignores the background and a few extreme voxels, unless there is no more."""
    extremes = [np.fmin.reduce(array, axis=None), np.fmax.reduce(array, axis=None)]
    step = max(1, round((np.prod(array.shape[:3]) / 1e5) ** (1 / 3)))  # for about 100,000 values
    values = array[::step, ::step, ::step].ravel("K").astype(float)
    values = values[np.isfinite(values) & (values != 0)]
    if (is_background := values == extremes[0]).sum() > 0.2 * values.size:
        values = values[~is_background]  # as of a standardised image, in which it is not 0
    known = np.r_[0.0, values, [extreme for extreme in extremes if np.isfinite(extreme)]]
    limits = whole = known.min(), known.max() if np.ptp(known) else 1.0
    if values.size:
        low, median, high = np.percentile(values, [0.5, 50, top_centile])
        if most_medians and median > 0:
            high = min(high, most_medians * median)
        limits = (min(low, 0), high) if low < high else whole
    return Window(limits, whole)
