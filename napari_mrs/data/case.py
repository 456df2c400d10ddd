"""One examination, in memory (`Case`) or as paths (`Entry`), and a cohort of them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unicodedata import normalize

from napari_mrs.errors import InputError

from .channel import Direction
from .classes import class_name
from .headings import identifies
from .result import Result
from .spectra import Spectra
from .volume import Volume

_OF_SPECTRA = ("mhz", "dwell", "echo_time", "water", "excited")


@dataclass(frozen=True, eq=False, repr=False)
class Case:
    """Everything known of one examination. Its parts may lie on different grids."""

    name: str = "case"
    spectra: Spectra | None = None
    #: The images, by name. A `Result` can be one too.
    channels: Mapping[str, Volume] = field(default_factory=dict)
    anatomy: Volume | None = None  #: an image to show the map on
    mask: Volume | None = None  #: the region to analyse; different values are zones
    #: Reference outlines, by reader (truth, truth_b, ...).
    truth: Mapping[str, Volume] = field(default_factory=dict)
    histology: Volume | None = None  #: a second reference outline
    label: str | None = None  #: a single voxel's class, or else the patient's diagnosis
    patient: str = ""  #: by default the case's name
    notes: Mapping[str, str] = field(default_factory=dict)  #: the other columns of the cohort table
    #: What outputs show in place of a `patient` that may identify someone.
    patient_code: str = field(default="", compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "patient", self.patient or self.name)
        channels = {
            plain_name(name): image.volume("probabilities") if isinstance(image, Result) else image
            for name, image in self.channels.items()
        }
        if len(channels) < len(self.channels):
            raise InputError(f"two channels differ only in spelling: {', '.join(self.channels)}")
        object.__setattr__(self, "channels", channels)
        self._check_kinds()
        missing = self.label is None or class_name(self.label) in ("", "nan", "<na>")  # by pandas
        object.__setattr__(self, "label", None if missing else class_name(str(self.label)))

    def _check_kinds(self) -> None:
        if not isinstance(self.truth, Mapping):
            raise InputError('truth must name its reader, as in {"truth": outline}')
        images = {part: getattr(self, part) for part in ("anatomy", "mask", "histology")}
        _check_kind("spectra", self.spectra, Spectra)
        for name, image in {**images, **self.channels, **self.truth}.items():
            _check_kind(name, image, Volume)

    def __repr__(self) -> str:
        parts = [part for part in ("spectra", "anatomy", "mask") if getattr(self, part)]
        return f"<Case {self.name}: {', '.join([*parts, *self.channels, *self.truth])}>"


def _check_kind(name: str, part: object, kind: type) -> None:
    if not (part is None or isinstance(part, kind)):
        raise InputError(
            f"a case's {name} must be mrs.{kind.__name__}, as mrs.read gives it; "
            f"got {type(part).__name__}"
        )


@dataclass(frozen=True)
class Entry:
    """A row of a cohort table: a case that is not read yet."""

    name: str
    patient: str
    files: Mapping[str, Path]  # by column: spectra, anatomy, mask, truth*, histology, channels
    label: str | None = None
    stated: Mapping[str, Any] = field(default_factory=dict)  # keywords of `read`
    units: Mapping[str, str] = field(default_factory=dict)  # by channel
    directions: Mapping[str, Direction] = field(default_factory=dict)  # by channel
    outline_classes: Mapping[int, str] = field(default_factory=dict)  # names of truth values
    notes: Mapping[str, str] = field(default_factory=dict)
    is_registered: bool = False  # whether the files share a space, whatever their DICOM headers say
    # What outputs show in place of a `patient` that may identify someone.
    patient_code: str = field(default="", compare=False)

    @property
    def inputs(self) -> list[Path]:
        return [*self.files.values(), *filter(None, [self.stated.get("water")])]

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(column for column in self.files if not is_reserved_column(column))

    @property
    def identity(self) -> tuple[Path, Any]:
        """Equal for entries that hold the same scan, however they spell its path."""
        select = self.stated.get("select", {})
        # Other choices, such as an echo, still leave it one patient's.
        return self.scan.resolve(), select.get("spectrum")

    def stated_for(self, column: str) -> dict[str, Any]:
        """The keywords of `read` for one file. A choice such as ``adc.series`` is that column's."""
        stated = {
            k: v for k, v in self.stated.items() if (k in _OF_SPECTRA) == (column == "spectra")
        }
        main = self.files[column] == self.scan
        select = {
            key.removeprefix(f"{column}."): choice
            for key, choice in self.stated.get("select", {}).items()
            if key.startswith(f"{column}.") or (main and "." not in key)
        }
        return stated | {"select": select}

    @property
    def scan(self) -> Path:
        """The file that stands for the case: its spectra, or else its first channel."""
        return self.files[
            next(c for c in ("spectra", *self.channels, *self.files) if c in self.files)
        ]


Source = Case | Entry  # a case, read or not


def has_spectra(source: Source) -> bool:
    return "spectra" in source.files if isinstance(source, Entry) else source.spectra is not None


def plain_name(name: str) -> str:
    """A column or channel name without regard to letter case, spaces and hyphens."""
    return "_".join(normalize("NFKC", name).lower().replace("-", " ").split())


def patient_key(patient: str) -> str:
    return "".join(normalize("NFKC", patient).casefold().split())


def shareable(source: Source) -> tuple[str, dict[str, str]]:
    """The patient and the notes of a case as outputs show them, with no one's identity."""
    notes = {heading: note for heading, note in source.notes.items() if not identifies(heading)}
    return source.patient_code or source.patient, notes


def is_truth(column: str) -> bool:
    return re.fullmatch(r"truth(_.*|\d+)?", column) is not None


def is_reserved_column(column: str) -> bool:
    """Whether a column of files has a fixed meaning, and so is not a channel."""
    return column in ("spectra", "anatomy", "mask", "histology", "corrections") or is_truth(column)


@dataclass(frozen=True, repr=False)
class Cohort(Sequence[Entry]):
    """Cases as paths, so that memory never holds more than a few."""

    entries: tuple[Entry, ...]
    path: Path | None = None  #: the table

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Cohort(self.entries[index], self.path)
        if isinstance(index, str):
            return {entry.name: entry for entry in self.entries}[index]
        return self.entries[index]

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __repr__(self) -> str:
        patients = len({entry.patient for entry in self})
        columns = dict.fromkeys(column for entry in self for column in entry.files)
        return f"<Cohort of {len(self)} cases from {patients} patients: {', '.join(columns)}>"
