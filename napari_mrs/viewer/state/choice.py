"""A method as the user chose it, which the docks share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from napari_mrs.methods import Method, get_method

from .script import call_code


@dataclass(frozen=True)
class Choice:
    """Plain values, so that the method can be imported and made off the UI thread."""

    name: str
    published: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)
    channels: tuple[str, ...] = ()  # for a cohort; none means those that every case has

    def method(self) -> Method:
        return get_method(self.name, self.published, **self.settings)

    def code(self, function: str, cases: str, **more: Any) -> str:
        """A call of `train` or `evaluate`."""
        options = {"published": self.published, "channels": self.channels, **more}
        keywords = {name: value for name, value in options.items() if value} | dict(self.settings)
        return call_code(f"mrs.{function}", repr(self.name), cases, **keywords)
