"""The method in use, and which of those installed suit the open case."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from napari_mrs.errors import InputError
from napari_mrs.methods import Method, get_method, methods
from napari_mrs.spectra import preset_for

from .case import OpenCase
from .scripts import call_code


@dataclass(frozen=True)
class MethodChoice:
    """A method as plain values, so that it can be imported and made in the background."""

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


def installed_methods() -> tuple[dict[str, Method], list[InputError]]:
    """Every installed method, which takes a second or more, and why any could not be loaded."""
    loaded, errors = {}, [InputError(problem) for problem in methods().problems]
    for name in methods().offers:
        try:
            loaded[name] = get_method(name)
        except InputError as error:
            errors.append(error)
    return loaded, errors


def can_map(method: Method, case: OpenCase) -> bool:
    """Whether the case holds the kind of scan that the method takes."""
    return bool(case.spectra if method.takes == "spectra" else case.items("channel"))


def by_suitability(offered: Iterable[Method], case: OpenCase, painting: bool) -> list[Method]:
    """Those that can map the case, the best first, whichever of its files came first.

    Spectra go before the image that they lie on. Until the user paints, a method that needs no
    labels goes first, unless there is only one voxel and so no normal tissue to compare it with.
    """
    preset = preset_for(case.spectra).name if case.spectra else None

    def rank(method: Method) -> tuple[bool, bool, int]:
        takes_spectra = method.takes == "spectra"
        is_other_tissue = takes_spectra and method.preparation.preset != preset
        needs_labels = painting or (takes_spectra and case.is_single_voxel)
        labels = (
            ("required", "naming", "unused") if needs_labels else ("unused", "required", "naming")
        )
        return not takes_spectra, is_other_tissue, labels.index(method.labels)

    usable = (method for method in offered if can_map(method, case))
    return sorted((x for x in usable if not (painting and x.labels == "unused")), key=rank)
