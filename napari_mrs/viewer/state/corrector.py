"""Keeping what the user sets by hand on spectra, and bringing it back when they are opened."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from napari.layers import Layer
from napari.utils.notifications import show_info, show_warning

from napari_mrs.annotation import recovery_folder
from napari_mrs.data import Spectra
from napari_mrs.errors import InputError
from napari_mrs.pipeline import CORRECTIONS_FILE, Choices, read_choices, write_choices
from napari_mrs.viewer.layers.content import Content, content_of

from .survey import Survey


@dataclass(frozen=True, eq=False)
class Corrected:
    """A scan as it was opened and as it is shown, and the choices that lie between."""

    opened: Spectra
    choices: Choices
    shown: Spectra
    file: Path


class Corrector:
    """The layer's value always carries the choices, so every method gets them."""

    def __init__(self, survey: Survey, put: Callable[[Content, Layer], object]) -> None:
        self._survey, self._put = survey, put
        self._scans: dict[int, Corrected] = {}  # by the serial of the layer's content
        self._unread: set[Path] = set()  # files that did not fit, which are not written over

    @property
    def current(self) -> Corrected:
        self.restore()
        return self._scans[self._latest()[1].serial]

    def choose(self, choices: Choices) -> None:
        """Show the open spectra with these choices, and save them."""
        scan = self.current
        self._show(scan, choices)
        if scan.file in self._unread:
            self._unread.remove(scan.file)
            with suppress(FileNotFoundError):
                scan.file.replace(scan.file.with_name(f"earlier_{CORRECTIONS_FILE}"))
        write_choices(choices, scan.file, scan.opened)

    def restore(self) -> None:
        """Give spectra that have just been opened the choices that were saved for them."""
        live = {c.serial: c.value for x in self._survey.viewer.layers if (c := content_of(x))}
        self._scans = {n: scan for n, scan in self._scans.items() if live.get(n) is scan.shown}
        spectra = self._survey.spectra
        if spectra is None or (content := self._latest()[1]).serial in self._scans:
            return
        folder = (content.visit and content.visit.folder) or recovery_folder(spectra)
        scan = Corrected(spectra, Choices(spectra.corrections), spectra, folder / CORRECTIONS_FILE)
        self._scans[content.serial] = scan
        if scan.file.exists():
            try:
                choices = read_choices(scan.file, spectra)
                if choices.corrections or choices.select or choices.water_file is not True:
                    self._show(scan, choices)
                    show_info(f"{spectra.name} is shown as you last set it in the Spectrum dock.")
            except InputError as error:
                self._unread.add(scan.file)
                show_warning(f"What you set by hand was not brought back: {error}")

    def _show(self, scan: Corrected, choices: Choices) -> None:
        layer, content = self._latest()
        shown = choices.applied_to(scan.opened)
        self._scans[content.serial] = replace(scan, choices=choices, shown=shown)
        self._put(replace(content, value=shown), layer)

    def _latest(self) -> tuple[Layer, Content]:
        if not (layers := self._survey.layers("spectra")):
            raise InputError("open spectra first")
        return next(reversed(layers.items()))
