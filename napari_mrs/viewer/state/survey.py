"""Which of a viewer's layers make up the open case."""

import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from napari.components import ViewerModel
from napari.layers import Layer

from napari_mrs.annotation import recovery_folder
from napari_mrs.data import Model, Result, Spectra, Volume
from napari_mrs.pipeline import Extracted
from napari_mrs.viewer.layers.content import (
    RESULT_ROLES,
    SCAN_ROLES,
    Content,
    Role,
    Visit,
    content_of,
)
from napari_mrs.viewer.layers.placing import anatomy_among


class Survey:
    """The part of a workspace that only reads the layers."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = weakref.ref(viewer)

    @property
    def viewer(self) -> ViewerModel:
        viewer = self._viewer()
        assert viewer is not None
        return viewer

    def layers(self, *roles: Role) -> dict[Layer, Content]:
        """The current case's layers with any of these roles, in the order of opening.

        A result or painting is no longer among them once all of its scans are closed, or a newer
        scan, perhaps of another patient, has taken the place of one.
        """
        ours = self.layers_of(self.visit)
        newest = set(newest_scans(ours.values()))
        older = {c.serial for c in ours.values() if c.role in SCAN_ROLES} - newest
        return {
            layer: c
            for layer, c in ours.items()
            if c.role in (roles or [c.role])
            and (not c.sources or (newest.intersection(c.sources) and older.isdisjoint(c.sources)))
        }

    def latest(self, *roles: Role) -> Layer | None:
        return next(reversed(self.layers(*roles)), None)

    @property
    def scans(self) -> tuple[int, ...]:
        """The serials of the current case's scans, as `Content.sources` takes them."""
        return newest_scans(self.layers().values())

    @property
    def visit(self) -> Visit | None:
        return next(reversed(self.visits), None)

    @property
    def visits(self) -> list[Visit]:
        """Of the cases that still have a layer from a file or a script, the open one last."""
        visits = {c.visit for c in self._all().values() if c.visit and not c.sources}
        return sorted(visits, key=lambda visit: visit.began)

    def layers_of(self, visit: Visit | None) -> dict[Layer, Content]:
        ours = sorted(self._all().items(), key=lambda pair: pair[1].serial)
        return {layer: content for layer, content in ours if content.visit is visit}

    @property
    def folder(self) -> Path | None:
        """Where the current case's strokes are kept."""
        if self.visit and self.visit.folder:
            return self.visit.folder
        scan = self.spectra or self.anatomy
        return recovery_folder(scan) if scan else None

    @property
    def result(self) -> Result | None:
        return self._latest_value(Result, *RESULT_ROLES)

    @property
    def made_by(self) -> tuple[Model, Extracted] | None:
        """The model and the features behind `result`, if a dock made it."""
        results = [c for c in self.layers(*RESULT_ROLES).values() if c.value is self.result]
        return results[-1].made_by if results else None

    @property
    def spectra(self) -> Spectra | None:
        return self._latest_value(Spectra, "spectra")

    @property
    def anatomy(self) -> Volume | None:
        return anatomy_among(list(self.layers().values()))

    def _all(self) -> dict[Layer, Content]:
        return {layer: content for layer in self.viewer.layers if (content := content_of(layer))}

    def _latest_value(self, kind: type, *roles: Role) -> Any:
        values = (content.value for content in reversed(self.layers(*roles).values()))
        return next((value for value in values if isinstance(value, kind)), None)


def newest_scans(contents: Iterable[Content]) -> tuple[int, ...]:
    """The serials of the last spectra, and of the last image of each name."""
    scans = (content for content in contents if content.role in SCAN_ROLES)
    return tuple({c.slot: c.serial for c in scans}.values())
