"""Picking a page's inputs: layers, files and numbers."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from napari.layers import Layer
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QComboBox, QSizePolicy, QWidget

from napari_mrs.data import Volume
from napari_mrs.errors import InputError
from napari_mrs.methods import parameters_of
from napari_mrs.viewer.layers.content import Content, value_of
from napari_mrs.viewer.state.workspace import Workspace
from napari_mrs.viewer.widgets.controls import (
    button,
    file_to_open,
    folder_to_use,
    row,
    stack,
    words,
)
from napari_mrs.viewer.widgets.forms import ParameterForm


def is_image(content: Content, axes: tuple[int, ...] = (3, 4)) -> bool:
    return content.role in ("anatomy", "channel", "map") and content.array.ndim in axes


def is_outline(content: Content) -> bool:
    return content.role in ("mask", "truth")


def layer_code(layer: Layer) -> str:
    return f"viewer.layers[{layer.name!r}]"


def value_code(layer: Layer) -> str:
    return f"mrs.viewer.value_of({layer_code(layer)})"


class LayerChoice(QComboBox):
    """The current case's layers of one kind, after any `others` that are no layer.

    Until the user picks, the choice is the last layer that is `usual`.
    """

    def __init__(
        self,
        space: Workspace,
        offers: Callable[[Content], bool],
        *others: str,
        usual: Callable[[Content], bool] = lambda _: False,
    ) -> None:
        super().__init__()
        self.space, self._offers, self._usual, self._others = space, offers, usual, others
        self._listed: dict[Layer | str, str] = {}
        self._picked: Layer | str | None = None
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setPlaceholderText("none is open")
        self.activated.connect(lambda: self.pick(self.chosen))

    @property
    def chosen(self) -> Layer | str | None:
        return list(self._listed)[self.currentIndex()] if self.currentIndex() >= 0 else None

    @property
    def layer(self) -> Layer | None:
        return self.chosen if isinstance(self.chosen, Layer) else None

    def needed(self, lacking: str) -> Layer:
        if self.layer is None:
            raise InputError(lacking)
        return self.layer

    def value(self) -> Any:
        return self.layer and value_of(self.layer)

    def pick(self, entry: Layer | str | None) -> None:
        self._picked = entry
        self.refresh()

    def refresh(self) -> None:
        layers = {layer: c for layer, c in self.space.layers().items() if self._offers(c)}
        listed: dict[Any, str] = {text: text for text in self._others} | {x: x.name for x in layers}
        if list(listed.items()) != list(self._listed.items()):
            self._listed = listed
            self.clear()
            self.addItems(list(listed.values()))
        usual = [layer for layer, content in layers.items() if self._usual(content)]
        wanted = [entry for entry in (self._picked, *usual[-1:], *listed) if entry in listed]
        self.setCurrentIndex(list(listed).index(wanted[0]) if wanted else -1)


class SeriesPath(QWidget):
    """A DICOM series on disk."""

    replaced = Signal()  # by another, which may be another patient's

    def __init__(self) -> None:
        super().__init__()
        self.path: Path | None = None
        self.name = words()
        title = "Open the DICOM series"
        folder = button("Folder…", lambda: self._take(folder_to_use(self, title)))
        file = button("File or zip…", lambda: self._take(file_to_open(self, title, "All (*)")))
        stack(self, row("DICOM", folder, file), self.name)
        self.set(None)

    def set(self, path: Path | None) -> None:
        before, self.path = self.path, path
        self.name.setText(path.name if path else "")
        self.name.setVisible(path is not None)
        if before and before != path:
            self.replaced.emit()

    def _take(self, path: Path | None) -> None:
        if path:
            self.set(path)


class Numbers(ParameterForm):
    """Some keywords of a function. `labels` gives each its label, and its text while empty."""

    def __init__(self, function: Callable[..., Any], labels: Mapping[str, tuple[str, str]]) -> None:
        super().__init__({name: parameters_of(function)[name] for name in labels}, {})
        form: Any = self.layout()
        for name, (label, unset) in labels.items():
            form.labelForField(self.fields[name].native).setText(label)
            self.fields[name].native.setPlaceholderText(unset)

    def clear(self, *names: str) -> None:
        for name in names or self.fields:
            self.fields[name].value = ""


def volume_of(content: Content) -> Volume:
    assert isinstance(content.value, Volume)
    return content.value
