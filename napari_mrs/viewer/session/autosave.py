"""Saving what the user does by hand as they do it: outlines, strokes, masks and corrections."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path
from weakref import WeakSet

from napari_mrs.annotation import (
    AutosavedFile,
    Kind,
    annotation_file,
    file_stamp,
    flush,
    load_annotation,
    recovery_folder,
    unsaved_in,
)
from napari_mrs.data import Spectra, Volume
from napari_mrs.errors import InputError
from napari_mrs.pipeline import CORRECTIONS_FILE, Choices, read_choices, write_choices

from .case import Item, ItemRole, labels_item

_KINDS: dict[ItemRole, Kind] = {"mask": "mask", "outline": "outline", "strokes": "truth"}


@dataclass(frozen=True, eq=False)
class CorrectedScan:
    """Spectra as they were opened, the user's choices, and the spectra that methods then get."""

    opened: Spectra
    choices: Choices
    shown: Spectra
    file: Path

    def with_choices(self, choices: Choices) -> "CorrectedScan":
        return replace(self, choices=choices, shown=choices.applied_to(self.opened))


class Autosave:
    """One session's files. Labels are written in the background, and corrections at once."""

    def __init__(self, notify: Callable[[str, str], object]) -> None:
        self._notify = notify  # takes a severity and a message, from any thread
        self._labels: dict[int, AutosavedFile] = {}  # by item's id
        self._corrections: dict[Path, AutosavedFile] = {}
        self._files: WeakSet[AutosavedFile] = WeakSet()  # One that is unsaved outlives its item.

    @property
    def problem(self) -> str:
        """Why some work is not on disk; empty if all of it is."""
        return next((file.error for file in list(self._files) if file.error), "")

    def save_labels(self, item: Item, folder: Path, before: Volume, after: Volume) -> None:
        """Neither version may be written to afterwards."""
        file = self._labels.get(item.id)
        if file is None or file.path.parent != folder:
            file = annotation_file(folder, _KINDS[item.role], before.array, self._notify)
            self._labels[item.id] = file
            self._files.add(file)
        file.save(after)

    def keep_only(self, items: Collection[int]) -> None:
        self._labels = {key: file for key, file in self._labels.items() if key in items}

    def save_corrections(self, scan: CorrectedScan) -> None:
        self._corrections[scan.file].save(scan)
        flush()

    def load_corrections(self, spectra: Spectra, cohort_folder: Path | None) -> CorrectedScan:
        """Spectra that have just been opened, with the choices that were saved for them."""
        path = (cohort_folder or recovery_folder(spectra)) / CORRECTIONS_FILE
        scan, continued = CorrectedScan(spectra, Choices(spectra.corrections), spectra, path), None
        try:
            stamp, unsaved = file_stamp(path), unsaved_in(path.parent).get(path)
            if unsaved or stamp:
                choices = unsaved.choices if unsaved else read_choices(path, spectra)
                is_set = choices.corrections or choices.select or choices.stated
                if is_set or choices.water_file is not True:
                    scan = scan.with_choices(choices)
                    message = f"{spectra.name} is shown as you last set it in the Spectrum dock."
                    self._notify("info", message)
            continued = stamp
        except InputError as error:
            self._notify("warning", f"What you set by hand was not brought back: {error.problem}")
        file = AutosavedFile(path, _write, lambda at: file_stamp(at) == continued, self._notify)
        self._corrections[path] = file
        self._files.add(file)
        return scan


def _write(scan: CorrectedScan, path: Path) -> None:
    write_choices(scan.choices, path, scan.opened)


def load_labels(folder: Path, *roles: ItemRole) -> list[Item]:
    """The mask, outline and strokes that are saved in a case's folder, or some of them."""
    stored = {role: load_annotation(folder, _KINDS[role]) for role in roles or _KINDS}
    return [labels_item(role, role, volume) for role, volume in stored.items() if volume]
