"""Noticing every edit of the strokes and the mask, and saving it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from napari.layers import Layer
from napari.utils.notifications import show_error, show_info

from napari_mrs.annotation import Kind, keep, set_aside
from napari_mrs.data import Array, Volume
from napari_mrs.viewer.layers.content import Content, content_of, value_of

from .survey import Survey


class Edits:
    """Undo has no event of its own, but it redraws, so each redraw is compared with the last."""

    def __init__(self, survey: Survey, announce: Callable[[Layer], object]) -> None:
        self._survey, self._announce = survey, announce
        self._seen: dict[Content, Array] = {}
        self._saved_in: WeakKeyDictionary[Content, Path] = WeakKeyDictionary()
        self._announced_early = False

    def follow_layers(self) -> None:
        current = self._survey.layers("paint", "mask")
        self._seen = {
            content: self._seen[content] if content in self._seen else content.array.copy()
            for content in current.values()
        }
        for layer in current:
            layer.events.paint.connect(self._on_paint)
            layer.events.labels_update.connect(self._on_update)
            layer.events.set_data.connect(self._compare)

    def edited(self, layer: Layer, before: Array | None = None) -> None:
        """Save the layer and announce it. `before` is what it held, if it goes on from that."""
        content, folder = self._survey.layers().get(layer), self._survey.folder
        if content and folder and isinstance(labels := value_of(layer), Volume):
            kind: Kind = "mask" if content.role == "mask" else "truth"
            if self._saved_in.get(content) != folder:
                self._saved_in[content] = folder
                set_aside(folder, kind, before, _say_where)
            keep(labels, folder, kind, _not_saved)
        self._announce(layer)

    def _on_paint(self, event: Any) -> None:
        """It comes after a stroke of the mouse, but before the change when a script paints."""
        self._announced_early = not self._compare(event)

    def _on_update(self, event: Any) -> None:
        if self._announced_early:
            self._announced_early = False
            self._compare(event)

    def _compare(self, event: Any) -> bool:
        layer = event.source
        content = content_of(layer)
        if content is None or np.array_equal(content.array, self._seen.get(content, content.array)):
            return False
        before, self._seen[content] = self._seen[content], content.array.copy()
        if event.type != "set_data" and not isinstance(layer.data, np.ndarray):
            layer.refresh()  # The stroke changed whole voxels, which reach beyond the brush.
        self.edited(layer, before)
        return True


def _say_where(path: Path) -> None:
    show_info(f"What was painted on this scan before is kept as {path}")


def _not_saved(error: Exception) -> None:
    show_error(f"Your strokes are not being saved: {error}")
