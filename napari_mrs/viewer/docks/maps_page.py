"""What the pages of the Maps dock are built from: a page, its call, and pickers for its inputs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from napari.layers import Layer
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QComboBox, QSizePolicy, QWidget

from napari_mrs.errors import InputError, UnstatedError
from napari_mrs.methods import parameters_of
from napari_mrs.viewer.display import Display, value_of
from napari_mrs.viewer.messages import report, worded
from napari_mrs.viewer.session import Item, Worker
from napari_mrs.viewer.widgets import (
    ParameterForm,
    ask,
    button,
    file_to_open,
    folder_to_use,
    row,
    stack,
    text_label,
)


class Page(QWidget):
    """One job of the Maps dock. The dock cancels its work when the case changes."""

    title: ClassVar[str]
    labels: ClassVar[Mapping[str, tuple[str, str]]] = {}  # by keyword: label, and text while empty

    def __init__(self, display: Display, worker: Worker) -> None:
        super().__init__()
        self.display, self.session, self.worker = display, display.session, worker
        self.message = text_label()

    def refresh(self) -> None:
        for choice in self.findChildren(LayerChoice):
            choice.refresh()

    def showEvent(self, event: Any) -> None:
        self.refresh()

    def clear_patient(self) -> None:
        """Clear whatever holds for one patient alone."""
        self.message.clear()

    def run(self, made: "Call", then: Callable[[Any], object], *code: str) -> None:
        """Make the call in the background, and ask where it needs a choice, as of a series.

        `code` is the Python that repeats it, with {} for the call in its first line.
        """

        def done(value: Any) -> None:
            lines = [line.replace("{}", str(made), 1) for line in code[:1]]
            then(value)
            self.session.record(*lines, *code[1:])

        def failed(error: BaseException) -> None:
            questions = error.questions if isinstance(error, UnstatedError) else {}
            if isinstance(error, UnstatedError) and any(questions.values()):
                scans = self.session.case.scans
                keywords = ask(error, made.keywords)
                if keywords is not None and scans == self.session.case.scans:
                    self.run(Call(made.function, made.arguments, keywords), then, *code)
            elif isinstance(error, InputError):
                self.message.setText(worded(error))
                report(error)
            else:
                report(error)

        self.message.clear()
        self.worker.run(made.bound(), done, failed)


@dataclass(frozen=True)
class Call:
    """A call of a public function, which can be made and written out. Layers stand for values."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: Mapping[str, Any]

    def bound(self) -> Callable[[], Any]:
        """With the layers' values as they are now, so that the background touches no layer."""
        keywords = {name: _value(given) for name, given in self.keywords.items()}
        return partial(self.function, *map(_value, self.arguments), **keywords)

    def __str__(self) -> str:
        keywords = (f"{name}={_code(given)}" for name, given in self.keywords.items())
        return (
            f"mrs.{self.function.__name__}({', '.join([*map(_code, self.arguments), *keywords])})"
        )


def call(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Call:
    return Call(function, arguments, {n: v for n, v in keywords.items() if v is not None})


def _value(given: Any) -> Any:
    if isinstance(given, list):
        return list(map(_value, given))
    return value_of(given) if isinstance(given, Layer) else given


def _code(given: Any) -> str:
    if isinstance(given, list):
        return f"[{', '.join(map(_code, given))}]"
    return value_code(given) if isinstance(given, Layer) else repr(given)


def is_image(item: Item, axes: tuple[int, ...] = (3, 4)) -> bool:
    return item.role in ("anatomy", "channel", "map") and item.array.ndim in axes


def is_outline(item: Item) -> bool:
    return item.role in ("mask", "truth")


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
        display: Display,
        offers: Callable[[Item], bool],
        *others: str,
        usual: Callable[[Item], bool] = lambda _: False,
    ) -> None:
        super().__init__()
        self.display, self._offers, self._usual, self._others = display, offers, usual, others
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

    def required(self, problem: str) -> Layer:
        if self.layer is None:
            raise InputError(problem)
        return self.layer

    def value(self) -> Any:
        return self.layer and value_of(self.layer)

    def pick(self, entry: Layer | str | None) -> None:
        self._picked = entry
        self.refresh()

    def refresh(self) -> None:
        layers = {
            layer: item for layer, item in self.display.layers().items() if self._offers(item)
        }
        listed: dict[Any, str] = {text: text for text in self._others} | {x: x.name for x in layers}
        if list(listed.items()) != list(self._listed.items()):
            self._listed = listed
            self.clear()
            self.addItems(list(listed.values()))
        usual = [layer for layer, item in layers.items() if self._usual(item)]
        wanted = [entry for entry in (self._picked, *usual[-1:], *listed) if entry in listed]
        self.setCurrentIndex(list(listed).index(wanted[0]) if wanted else -1)


class SeriesPath(QWidget):
    """A DICOM series on disk."""

    replaced = Signal()  # by another, which may be another patient's

    def __init__(self) -> None:
        super().__init__()
        self.path: Path | None = None
        self.name = text_label()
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
