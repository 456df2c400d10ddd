"""Keeping the open spectra prepared as the method in use prepares them."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from qtpy.QtCore import QObject, Signal

from napari_mrs.data import Preparation, Spectra
from napari_mrs.errors import InputError
from napari_mrs.inspection import Inspection
from napari_mrs.methods import preparation_parameters
from napari_mrs.viewer.state.choice import Choice
from napari_mrs.viewer.state.script import call_code
from napari_mrs.viewer.state.workspace import Workspace
from napari_mrs.viewer.widgets.work import Runner

Settings = dict[str, Any]


class Source(QObject):
    """`inspection` is always of the spectra that are open, or None."""

    changed = Signal()

    def __init__(self, space: Workspace, parent: QObject) -> None:
        super().__init__(parent)
        self.space, self.runner = space, Runner(self, space)
        self.inspection: Inspection | None = None
        self._settings: Settings = {}
        self._asked: object = None
        self._signal: object = None  # what the spectra are, apart from their corrections

    def code(self) -> str:
        call = call_code("mrs.inspect", "mrs.viewer.spectra_of(viewer)", **self._settings)
        return f"spectra = {call}"

    def preview(self, scan: Spectra) -> None:
        """Plot corrections that are not made yet."""
        if self.inspection:
            self.inspection = self.inspection.previewing(scan)
            self.changed.emit()

    def follow(self) -> None:
        scan, guide = self.space.spectra, self._guide()
        if (scan, guide) == self._asked:
            return
        self._asked = scan, guide
        if scan is None:
            self.runner.cancel()
            self.inspection = self._signal = None
            self.changed.emit()
            return
        state = self.space.corrector.current
        signal = state.opened, state.choices.select, state.choices.water, state.choices.water_file
        is_same, self._signal = signal == self._signal, signal
        known = self.inspection.previewing(scan) if self.inspection and is_same else None
        self.inspection, before = known, self._settings

        def work() -> Iterator[tuple[Inspection, Settings]]:
            if (raw := known) is None:
                yield (raw := Inspection.of(scan)), {}
            settings = _settings(guide)
            if not (raw.prepared and raw.basis is scan and settings == before):
                inspection = raw.prepared_with(settings, self.space.prepare)
                if settings and not inspection.prepared:  # The method is for other tissue.
                    inspection, settings = raw.prepared_with({}, self.space.prepare), {}
                yield inspection, settings

        self.runner.run(work, self._receive)
        self.changed.emit()

    def _receive(self, found: tuple[Inspection, Settings]) -> None:
        self.inspection, self._settings = found
        self.changed.emit()

    def _guide(self) -> Preparation | Choice | None:
        if (made_by := self.space.made_by) and made_by[0].method.takes == "spectra":
            return made_by[0].method.preparation
        with suppress(InputError):  # The Classify dock tells of a bad setting.
            return self.space.choice() if self.space.choice and self.space.spectra else None
        return None


def _settings(guide: Preparation | Choice | None) -> Settings:
    """Making a method may import it, which is too slow for the UI thread."""
    if isinstance(guide, Choice):
        with suppress(InputError):
            method = guide.method()
            guide = method.preparation if method.takes == "spectra" else None
    if not isinstance(guide, Preparation):
        return {}
    values, usual = vars(guide), vars(Preparation()) | {"preset": None}
    return {n: values[n] for n in preparation_parameters("spectra") if values[n] != usual[n]}
