"""A method's parameters, read from its constructor and checked against their annotations."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, is_dataclass, replace
from functools import cache, cached_property
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import docstring_parser
import pydantic.fields  # Left half imported, pydantic breaks once a script imports PySide.

from napari_mrs.data import Preparation
from napari_mrs.errors import InputError

T = TypeVar("T")
_VOLUME_SETTINGS = {"spacing_mm"}
_TYPE_WORDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


@dataclass(frozen=True)
class Parameter:
    """One argument of a constructor, with its annotation taken apart."""

    name: str
    type: Any  # without `Annotated` and `| None`
    optional: bool
    limits: Mapping[str, float]  # min and max, as magicgui takes them
    description: str

    @property
    def allowed(self) -> str:
        """What it takes, in words."""
        if get_origin(self.type) is Literal:
            words = "one of " + ", ".join(map(str, get_args(self.type)))
        elif get_origin(self.type) is tuple:
            count = "" if ... in get_args(self.type) else f"{len(get_args(self.type))} "
            words = f"{count}values separated by commas"
        else:
            words = _TYPE_WORDS.get(self.type, str(self.type))
        for key, phrase in (("min", "from"), ("max", "up to")):
            words += f" {phrase} {self.limits[key]:g}" if key in self.limits else ""
        return words + ", or none" * self.optional

    @cached_property
    def _adapter(self) -> pydantic.TypeAdapter[Any]:
        config = pydantic.ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True)
        return pydantic.TypeAdapter(self.type, config=config)

    def checked(self, given: Any) -> Any:
        """Convert a value, or its spelling on the command line, to the parameter's type."""
        value = given.strip() if isinstance(given, str) else given
        if self.optional and str(value).lower() in ("none", ""):
            return None
        if isinstance(value, str) and get_origin(self.type) is tuple:
            value = [part.strip() for part in value.split(",") if part.strip()]
        elif isinstance(value, str) and get_origin(self.type) is Literal:
            value = {str(c).lower(): c for c in get_args(self.type)}.get(value.lower(), value)
        try:
            value = self._adapter.validate_python(value)
            if not self.limits or (
                self.limits.get("min", value) <= value <= self.limits.get("max", value)
            ):
                return value
        except pydantic.ValidationError:
            pass
        raise InputError(f"{self.name} must be {self.allowed}; got {given!r}")


@cache
def parameters_of(cls: Callable[..., Any]) -> dict[str, Parameter]:
    """The arguments of a class or function, described by its docstring or a base class's."""
    described = {
        entry.arg_name: " ".join((entry.description or "").split())
        for base in reversed(getattr(cls, "__mro__", [cls]))
        for entry in docstring_parser.parse(base.__doc__ or "").params
    }
    found = {}
    is_plain_class = inspect.isclass(cls) and not is_dataclass(cls)
    # A dataclass's fields may come from bases in other modules, where their names are known.
    annotated = inspect.getattr_static(cls, "__init__") if is_plain_class else cls
    hints = get_type_hints(annotated, include_extras=True)
    for name, argument in inspect.signature(cls).parameters.items():
        if argument.kind in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD):
            continue
        kind, optional, limits = hints.get(name, argument.annotation), False, {}
        if kind is inspect.Parameter.empty:
            kind = Any if argument.default is None else type(argument.default)
        while True:
            origin, arguments = get_origin(kind), get_args(kind)
            if origin is Annotated:
                kind, limits = arguments[0], next((a for a in arguments if isinstance(a, dict)), {})
            elif origin in (Union, UnionType) and len(arguments) == 2 and NoneType in arguments:
                kind, optional = next(a for a in arguments if a is not NoneType), True
            else:
                break
        found[name] = Parameter(name, kind, optional, limits, described.get(name, ""))
    return found


def preparation_parameters(takes: str) -> dict[str, Parameter]:
    """The fields of `Preparation` that bear on spectra or on volumes."""
    return {
        name: parameter
        for name, parameter in parameters_of(Preparation).items()
        if (name in _VOLUME_SETTINGS) == (takes == "volumes")
    }


def parameter_values(method: Any) -> dict[str, Any]:
    return {name: getattr(method, name) for name in parameters_of(method.__class__)}


def preparation_values(method: Any) -> dict[str, Any]:
    """The method's preparation, without the fields that a parameter of its own stands for."""
    own = parameters_of(method.__class__)
    names = [name for name in preparation_parameters(method.takes) if name not in own]
    return {name: getattr(method.preparation, name) for name in names}


def checked_settings(
    known: Mapping[str, Parameter], settings: Mapping[str, Any], owner: str
) -> dict[str, Any]:
    """Each setting converted to its type, refusing names that `owner` does not have."""
    spelt = {name.lower(): name for name in known}
    checked = {}
    for given, value in settings.items():
        name = spelt.get(given.strip().lower().replace("-", "_"))
        if name is None:
            raise InputError(f"{owner} has no parameter {given!r}; it has {', '.join(known)}")
        checked[name] = known[name].checked(value)
    return checked


def configured(method: T, settings: Mapping[str, Any]) -> T:
    """An unfitted copy of `method`, with `settings` sent to its constructor or its preparation."""
    old: Any = method
    own = parameters_of(old.__class__)
    known = own | {n: p for n, p in preparation_parameters(old.takes).items() if n not in own}
    values = parameter_values(old) | checked_settings(known, settings, old.name)
    new = type(old)(**{name: values.pop(name) for name in own})
    # A class may derive its preparation from its parameters, so only changes to that carry over.
    derived = vars(type(old)(**parameter_values(old)).preparation)
    changes = {name: v for name, v in vars(old.preparation).items() if v != derived[name]}
    preparation = replace(new.preparation, **changes | values)
    if preparation != new.preparation:
        vars(new)["preparation"] = preparation
    if type(old).follows_field and ("preset" in changes | values or not old.follows_field):
        vars(new)["follows_field"] = False
    return new
