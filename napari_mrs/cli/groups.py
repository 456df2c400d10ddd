"""Options that go together, declared once as the parameters of a function."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, isfunction, signature
from typing import Any


def with_groups(command: Callable[..., Any]) -> Callable[..., Any]:
    """`command` as typer needs it, with each ``Annotated[T, function]`` parameter spelt out.

    The function's parameters become options, and the command gets what it makes of them.
    """
    groups: dict[str, Callable[..., Any]] = {}
    flat: list[Parameter] = []
    for name, parameter in signature(command).parameters.items():
        if isfunction(group := getattr(parameter.annotation, "__metadata__", [None])[0]):
            groups[name] = with_groups(group)
        flat += signature(groups[name]).parameters.values() if name in groups else [parameter]

    @wraps(command)
    def run(**given: Any) -> Any:
        for name, group in groups.items():
            given[name] = group(**{key: given.pop(key) for key in signature(group).parameters})
        return command(**given)

    vars(run)["__signature__"] = Signature([p.replace(kind=Parameter.KEYWORD_ONLY) for p in flat])
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run
