"""Saving what the user does by hand as they do it: strokes, masks and corrections of spectra."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from weakref import WeakKeyDictionary

from napari_mrs.annotation import Kind, load_annotation, recovery_folder, save_annotation, set_aside
from napari_mrs.data import Array, Spectra
from napari_mrs.errors import InputError
from napari_mrs.pipeline import CORRECTIONS_FILE, Choices, read_choices, write_choices

from .case import Item, ItemRole, labels_item

_KINDS: dict[ItemRole, Kind] = {"mask": "mask", "strokes": "truth"}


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
    """Labels are written in the background, and corrections at once."""

    def __init__(self, notify: Callable[[str, str], object]) -> None:
        self._notify = notify  # takes a severity and a message, from any thread
        self._saved_in: WeakKeyDictionary[Item, Path] = WeakKeyDictionary()
        self._unreadable: set[Path] = set()

    def save_labels(self, item: Item, folder: Path, before: Array | None) -> None:
        """The first save sets the stored labels aside, unless the edit went on from them.

        `before` is what the item held before the edit.
        """
        if self._saved_in.get(item) != folder:
            self._saved_in[item] = folder
            set_aside(folder, _KINDS[item.role], before, self._on_set_aside)
        save_annotation(item.volume, folder, _KINDS[item.role], self._on_failure)

    def save_corrections(self, scan: CorrectedScan) -> None:
        """A file that could not be read is kept under another name."""
        if scan.file in self._unreadable:
            self._unreadable.remove(scan.file)
            with suppress(FileNotFoundError):
                scan.file.replace(scan.file.with_name(f"earlier_{CORRECTIONS_FILE}"))
        write_choices(scan.choices, scan.file, scan.opened)

    def load_corrections(self, spectra: Spectra, cohort_folder: Path | None) -> CorrectedScan:
        """Spectra that have just been opened, with the choices that were saved for them."""
        file = (cohort_folder or recovery_folder(spectra)) / CORRECTIONS_FILE
        scan = CorrectedScan(spectra, Choices(spectra.corrections), spectra, file)
        if not file.exists():
            return scan
        try:
            choices = read_choices(file, spectra)
            if choices.corrections or choices.select or choices.water_file is not True:
                scan = scan.with_choices(choices)
                message = f"{spectra.name} is shown as you last set it in the Spectrum dock."
                self._notify("info", message)
        except InputError as error:
            self._unreadable.add(file)
            self._notify("warning", f"What you set by hand was not brought back: {error.problem}")
        return scan

    def _on_set_aside(self, path: Path) -> None:
        self._notify("info", f"What was painted on this scan before is kept as {path}")

    def _on_failure(self, error: Exception) -> None:
        self._notify("error", f"Your strokes are not being saved: {error}")


def load_labels(folder: Path, *roles: ItemRole) -> list[Item]:
    """The mask and the strokes that are saved in a case's folder, or one of the two."""
    stored = {role: load_annotation(folder, _KINDS[role]) for role in roles or _KINDS}
    return [labels_item(role, role, volume) for role, volume in stored.items() if volume]
