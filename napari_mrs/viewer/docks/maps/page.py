"""What the pages of the Maps dock share."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from napari.layers import Layer
from qtpy.QtWidgets import QWidget

from napari_mrs.errors import InputError, UnstatedError
from napari_mrs.viewer.layers.content import value_of
from napari_mrs.viewer.state.workspace import Workspace
from napari_mrs.viewer.widgets.controls import words
from napari_mrs.viewer.widgets.questions import ask
from napari_mrs.viewer.widgets.work import Runner, report

from .picking import LayerChoice, value_code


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


class Page(QWidget):
    """One job. The dock cancels its work when the case goes."""

    title: ClassVar[str]
    labels: ClassVar[Mapping[str, tuple[str, str]]] = {}  # by keyword: label, and text while empty

    def __init__(self, space: Workspace, runner: Runner) -> None:
        super().__init__()
        self.space, self.runner = space, runner
        self.said = words()

    def refresh(self) -> None:
        for choice in self.findChildren(LayerChoice):
            choice.refresh()

    def showEvent(self, event: Any) -> None:
        self.refresh()

    def forget(self) -> None:
        """Clear whatever holds for one patient alone."""
        self.said.clear()

    def run(self, made: Call, then: Callable[[Any], object], *code: str) -> None:
        """`code` repeats it, with {} in its first line for the call.

        A choice among DICOM series is asked for.
        """

        def done(value: Any) -> None:
            lines = [line.replace("{}", str(made), 1) for line in code[:1]]
            then(value)
            self.space.record(*lines, *code[1:])

        def failed(error: BaseException) -> None:
            questions = error.questions if isinstance(error, UnstatedError) else {}
            if isinstance(error, UnstatedError) and any(q.startswith("select.") for q in questions):
                scans = self.space.scans
                keywords = ask(error, made.keywords)
                if keywords is not None and scans == self.space.scans:
                    self.run(Call(made.function, made.arguments, keywords), then, *code)
            elif isinstance(error, InputError):
                self.said.setText(text := self._with_labels(str(error)))
                report(InputError(text))
            else:
                report(error)

        self.said.clear()
        self.runner.run(made.bound(), done, failed)

    def _with_labels(self, message: str) -> str:
        """The message with this page's labels in place of the function's keywords."""
        for name, (label, _) in self.labels.items():
            message = re.sub(rf"\b{name}\b", f"“{label}”", message)
        return message
