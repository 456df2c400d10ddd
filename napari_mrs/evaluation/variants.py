"""What an evaluation compares: named methods, each one variant or a sweep over several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from napari_mrs.data import Names, Source
from napari_mrs.errors import InputError
from napari_mrs.methods import Method, get_method
from napari_mrs.pipeline import for_field, used_channels


@dataclass(frozen=True, eq=False)
class Variant:
    """A method on channels of its own, to compare with others in `evaluate`."""

    method: Any  #: a name, class or instance
    channels: Any = None  #: by default, those of the evaluation


# The variants that go under one name. With several, inner folds choose one for each outer fold.
Candidates = dict[str, Variant]


def candidates_by_name(
    main: Any,
    against: Sequence[str | Method] | str,
    sweep: Mapping[str, Sequence[Any]],
    sources: Sequence[Source],
    channels: Names,
    published: bool,
    settings: Mapping[str, Any],
) -> dict[str, Candidates]:
    """Every variant with its method built and its channels settled."""
    used: dict[str, tuple[str, ...]] = {}

    def variant(given: Any, published: bool = False, /, **settings: Any) -> Variant:
        given = given if isinstance(given, Variant) else Variant(given)
        method = for_field(get_method(given.method, published).with_settings(**settings), sources)
        wanted = given.channels or channels
        if (key := f"{method.takes} {wanted}") not in used:
            used[key] = used_channels(method, sources, wanted)
        return Variant(method, used[key])

    def candidates(given: Any) -> Candidates:
        if isinstance(given, Mapping):
            return {name: variant(one, published, **settings) for name, one in given.items()}
        points = [dict(zip(sweep, values, strict=True)) for values in product(*sweep.values())]
        return {
            ", ".join(f"{k}={v}" for k, v in point.items()): variant(
                given, published, **{**settings, **point}
            )
            for point in points
        }

    named = main if isinstance(main, Mapping) else {_name(main, published): main}
    found = {str(name): candidates(given) for name, given in named.items()}
    if not found or not all(found.values()):
        raise InputError("there is no method to evaluate, or a sweep has no values")
    for rival in [against] if isinstance(against, str) else against:
        name = _name(rival)
        while name in found:
            name += " (against)"
        found[name] = {"": variant(rival)}
    return found


def _name(given: Any, published: bool = False) -> str:
    given = given.method if isinstance(given, Variant) else given
    name = given if isinstance(given, str) else get_method(given).name
    return f"{name}:published" if published and ":" not in name else name
