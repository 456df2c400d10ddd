"""Choosing one of the images or outlines in a file by `select`, or else asking."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from napari_mrs.errors import Remedy, UnstatedError

from .stated import Select

T = TypeVar("T")


@dataclass(frozen=True)
class Option(Generic[T]):
    """One answer to a key of `select`. The user may give its key, its name or its whole label."""

    key: str
    value: T
    name: str = ""
    offered: bool = True  # If not, it is not listed, and only its key chooses it.

    @property
    def label(self) -> str:
        return f"{self.key}: {self.name}" if self.name else self.key

    def answers_to(self, answer: object) -> bool:
        spellings = (self.key, self.name, self.label)
        return str(answer).strip().casefold() in (text.casefold() for text in spellings if text)


def choose(what: str, options: Sequence[Option[T]], select: Select, problem: str = "") -> T:
    """The option that `select[what]` names, or else the only one on offer."""
    offered = [option for option in options if option.offered]
    matching, problem = offered, problem or f"holds more than one {what}"
    if what in select:
        answer = select[what]
        matching = [option for option in options if option.key == str(answer).strip()]
        matching = matching or [option for option in offered if option.answers_to(answer)]
        problem = f"{what} {answer!r} matches {len(matching) or 'none'} of these"
    if len(matching) == 1:
        return matching[0].value
    labels = [option.label for option in offered]
    raise UnstatedError(
        f"{problem} ({'; '.join(labels)})",
        {f"select.{what}": labels},
        Remedy("select", f"choose with {{}} {what}=..."),
    )
