"""Finding installed methods, studies and outlining engines through pluggy entry points."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any, TypeVar

import pluggy

from napari_mrs.errors import InputError

from .contract import CONTRACT_VERSION, Method
from .outline_engines import OutlineEngine
from .parameters import parameters_of

GROUP = "napari_mrs"
M = TypeVar("M", bound=type[Method])
E = TypeVar("E", bound=type[OutlineEngine])
hookimpl = pluggy.HookimplMarker(GROUP)
_hookspec = pluggy.HookspecMarker(GROUP)


class Hooks:
    """What a plugin module may define. Each maps names to objects or "module:object" strings."""

    @_hookspec
    def mrs_methods(self) -> Mapping[str, Any] | None:
        """Subclasses of `Method`."""

    @_hookspec
    def mrs_studies(self) -> Mapping[str, Any] | None:
        """Functions of a cohort that return `Findings`."""

    @_hookspec
    def mrs_outline_engines(self) -> Mapping[str, Any] | None:
        """Subclasses of `OutlineEngine`."""


@dataclass(frozen=True)
class Offer:
    """Something that a package provides, not imported until it is used."""

    target: Any
    package: str
    version: str = ""


@dataclass
class Registry:
    """The methods, studies or engines on offer, and what was wrong with those that are not."""

    noun: str
    offers: dict[str, Offer] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def add(self, name: str, offer: Offer) -> None:
        if (holder := self.offers.setdefault(name, offer)) is not offer:
            self.problems.append(
                f"{offer.package}: the {self.noun} name {name!r} is taken by {holder.package}"
            )

    def spelt(self, name: str) -> str:
        """A name as its package spells it, from any letter case."""
        return {known.lower(): known for known in self.offers}.get(name.strip().lower(), name)

    def package_of(self, name: str, cls: type) -> tuple[str, str]:
        """The distribution that offers `name` and its version, or else the class's module."""
        offer = self.offers.get(name)
        return (offer.package, offer.version) if offer else (cls.__module__, "")

    def load(self, name: str) -> Any:
        name = self.spelt(name)
        if name not in self.offers:
            known = ", ".join(sorted(self.offers)) or "(none installed)"
            broken = "".join(f". {problem}" for problem in self.problems)
            raise InputError(f"{self.noun} must be one of {known}; got {name!r}{broken}")
        offer = self.offers[name]
        try:
            found = resolve_name(offer.target) if isinstance(offer.target, str) else offer.target
        except Exception as error:
            raise InputError(f"{offer.package}: {name} failed to import: {error!r}") from error
        if fault := self.fault(name, found):
            raise InputError(f"{offer.package}: {self.noun} {name} {fault}")
        return found

    def register(self, cls: type) -> None:
        """Offer a class of this process under its `name`, which no installed package may hold."""
        name = getattr(cls, "name", f"my-{self.noun}")
        if fault := self.fault(name, cls):
            raise InputError(f"{getattr(cls, '__name__', f'the {self.noun}')} {fault}")
        if (holder := self.offers.get(name)) and holder.version:
            raise InputError(f"the {self.noun} name {name!r} is taken by {holder.package}")
        self.offers[name] = Offer(cls, cls.__module__)

    def fault(self, name: str, found: Any) -> str | None:
        return None if callable(found) else f"must be a function; got {found!r}"


class MethodRegistry(Registry):
    def fault(self, name: str, found: Any) -> str | None:
        if not (isinstance(found, type) and issubclass(found, Method)):
            return f"must be a subclass of napari_mrs.Method; got {found!r}"
        if found.contract_version > CONTRACT_VERSION:
            return (
                f"needs version {found.contract_version} of the method contract, and this "
                f"napari-mrs has version {CONTRACT_VERSION}; upgrade napari-mrs"
            )
        if getattr(found, "name", None) != name:
            return f"must set name = {name!r} in its class"
        if getattr(found, "takes", None) not in ("spectra", "volumes"):
            return 'must set takes = "spectra" or "volumes" in its class'
        if found.labels not in ("required", "naming", "unused"):
            return 'must set labels = "required", "naming" or "unused" in its class'
        try:
            parameters_of(found), found().get_params()
        except Exception as error:
            return f"must work with no arguments, and keep each under its own name: {error!r}"
        return None


class EngineRegistry(Registry):
    def fault(self, name: str, found: Any) -> str | None:
        if not (isinstance(found, type) and issubclass(found, OutlineEngine)):
            return f"must be a subclass of napari_mrs.OutlineEngine; got {found!r}"
        if getattr(found, "name", None) != name:
            return f"must set name = {name!r} in its class"
        return None


def _discover(registry: Registry, hook: str) -> Registry:
    """Load and ask each plugin on its own, so that a broken one cannot hide the rest."""
    points = [(point.dist, point) for point in entry_points(group=GROUP) if point.dist]
    # Ours come first, so that another package cannot take over the name in a stored model.
    for package, point in sorted(points, key=lambda p: (p[0].name != "napari-mrs", p[0].name)):
        manager = pluggy.PluginManager(GROUP)
        manager.add_hookspecs(Hooks)
        try:
            manager.register(point.load())
            for offered in getattr(manager.hook, hook)():
                if not isinstance(offered, Mapping) or {type(n) for n in offered} - {str}:
                    raise TypeError(f"{hook} must return a dict keyed by name; got {offered!r}")
                for name, target in offered.items():
                    registry.add(name, Offer(target, package.name, package.version))
        except (Exception, SystemExit) as error:
            registry.problems.append(f"{package.name}: plugin failed to load: {error!r}")
    return registry


@cache
def methods() -> Registry:
    return _discover(MethodRegistry("method"), "mrs_methods")


@cache
def studies() -> Registry:
    return _discover(Registry("study"), "mrs_studies")


@cache
def outline_engines() -> Registry:
    return _discover(EngineRegistry("engine"), "mrs_outline_engines")


def register_method(cls: M) -> M:
    """Offer a method by its name in this process, with no package. It works as a decorator.

    Registering a name again, as when a notebook's cell is run again, replaces the class.

    Parameters
    ----------
    cls
        A subclass of `Method`.
    """
    methods().register(cls)
    return cls


def register_outline_engine(cls: E) -> E:
    """Offer an outlining engine by its name in this process, as `register_method` does a method.

    Parameters
    ----------
    cls
        A subclass of `OutlineEngine`.
    """
    outline_engines().register(cls)
    return cls


def get_method(
    method: str | Method | type[Method], published: bool = False, **settings: Any
) -> Method:
    """An unfitted method with its settings.

    Parameters
    ----------
    method
        A method's name, such as ``"smm"``, or its class, or an instance.
    published
        Whether to use the settings of the method's paper. The name ``"smm:published"`` says the
        same.
    **settings
        Parameters of the method, or fields of its `Preparation`.
    """
    if isinstance(method, str):
        name, _, suffix = method.partition(":")
        if suffix not in ("", "published"):
            raise InputError(f"a method's name may end in :published; got {method!r}")
        method, published = methods().load(name), published or bool(suffix)
    if isinstance(method, type) and issubclass(method, Method):
        method = method.published() if published else method()
    elif not isinstance(method, Method):
        raise InputError(f"expected a method or its name; got {method!r}")
    elif published:
        method = method.published()
    return method.with_settings(**settings)
