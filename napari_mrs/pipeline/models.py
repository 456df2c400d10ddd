"""A model as plain state, and back through the installed methods."""

import ast
import inspect
import platform
import sys
from functools import cache
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from textwrap import dedent
from typing import Any

from napari_mrs.data import Model, Signature
from napari_mrs.errors import InputError, about
from napari_mrs.io import fingerprint, read_state
from napari_mrs.methods import Method, methods, package_of, plugin_errors, preparation_values


@cache
def core_versions() -> dict[str, str]:
    packages = {name: version(name) for name in ("napari-mrs", "numpy", "scipy")}
    return {**packages, "python": platform.python_version()}


def describe_method(method: Method) -> dict[str, Any]:
    """All that it takes to make the same unfitted method again."""
    package, package_version = package_of(method)
    return {
        "method": method.name,
        "package": package,
        "parameters": method.get_params(),
        "preparation": preparation_values(method),
        "versions": core_versions() | {package: package_version},
    }


def recipe_of(method: Method) -> str:
    """A hash that changes with a method's settings, versions or code."""
    return fingerprint(describe_method(method), _code_of(type(method)))


def _code_of(cls: type) -> list[Any]:
    """What a method is made of, since its author changes that without changing its version."""
    parts: list[Any] = []
    for base in cls.__mro__:
        top = sys.modules.get(base.__module__.partition(".")[0])
        if top and top.__name__ in ("napari_mrs", *sys.stdlib_module_names):
            continue
        parts.append(base.__doc__)  # A wrapped estimator is spelt out there.
        sources = [
            file for folder in getattr(top, "__path__", ()) for file in Path(folder).rglob("*.py")
        ]
        parts += sorted(fingerprint(file.read_bytes()) for file in sources)
        # A notebook has no file, and a script's file holds much else.
        codes = [f.__code__ for f in vars(base).values() if inspect.isfunction(f)]
        parts += [
            (c.co_code, c.co_names, [k for k in c.co_consts if isinstance(k, int | float | str)])
            for c in codes
        ]
    return parts


def provenance(model: Model) -> dict[str, Any]:
    cases = model.cases if model.method.learns else 0
    facts = {"channels": model.channels, "seed": model.seed, "training_cases": cases}
    if meaning := model.method.index_meaning:
        facts["index_meaning"] = meaning
    # Between grades of tumour, doubt of the grade is no doubt of the tumour.
    first, *others = model.roles
    are_grades = first == "normal" and len(others) > 1 and {None, "normal"}.isdisjoint(others)
    if are_grades and model.method.takes == "spectra" and model.method.pools_grades:
        facts["pools_grades"] = True
    return describe_method(model.method) | facts


def model_state(model: Model) -> dict[str, Any]:
    with plugin_errors(model.method, "state"):
        fitted = model.method.state()
    return describe_method(model.method) | {
        "state_version": model.method.state_version,
        "features_code": _features_code(model.method),
        "classes": model.classes,
        "graded": model.graded,
        "roles": model.roles,
        "columns": model.columns,
        "trained_on": vars(model.trained_on),
        "cases": model.cases,
        "seed": model.seed,
        "scatter": model.scatter,
        "fitted": fitted,
    }


def load_model(path: str | PathLike[str]) -> Model:
    """Read a model file. It can name an installed method, and never brings code of its own.

    Parameters
    ----------
    path
        A file that `save` or ``napari-mrs train`` wrote.
    """
    path = Path(path).expanduser()
    with about(path):
        state = read_state(path)
        try:
            name = state["method"]
            if name not in methods().offers:
                raise InputError(
                    f"needs the method {name}; install {state['package']} if it is a package, "
                    "or else first run the Python code that registers the method"
                )
            model = restored_model(methods().load(name), state)
            _check_same_features(model.method, state)
            return model
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"the model file is damaged ({error!r})") from error


def _features_code(method: Method) -> str | None:
    """A hash of the `features` step of someone's own method, without its comments or layout."""
    if package_of(method)[0] == "napari-mrs":  # Stored models of each release test our own.
        return None
    own = [base for base in type(method).__mro__ if base is not Method and "features" in vars(base)]
    try:
        sources = [dedent(inspect.getsource(vars(base)["features"])) for base in own]
        return fingerprint([ast.unparse(ast.parse(source)) for source in sources])
    except (OSError, TypeError, SyntaxError):  # It was typed at a prompt, or made by other code.
        return None


def _check_same_features(method: Method, state: dict[str, Any]) -> None:
    """Edited features would give a plausible, wrong map. A new version vouches for its models."""
    package, package_version = package_of(method)
    then = state["state_version"], state["versions"].get(package)
    codes = {state.get("features_code"), _features_code(method)}
    if then == (method.state_version, package_version) and None not in codes and len(codes) > 1:
        raise InputError(
            f"the code of {method.name}'s features has changed since this model was trained; "
            "train it again"
        )


def restored_model(cls: type[Method], state: dict[str, Any]) -> Model:
    if state["state_version"] > cls.state_version:
        raise InputError(f"was trained by a newer {cls.name}; upgrade {state['package']}")
    method = cls().with_settings(**state["parameters"]).with_settings(**state["preparation"])
    with plugin_errors(method, "restore"):
        method.restore(state["fitted"], state["state_version"])
    fields = {
        name: state[name] for name in ("classes", "graded", "columns", "cases", "seed", "scatter")
    }
    trained_on, roles = Signature(**state["trained_on"]), state.get("roles", ())
    return Model(method, trained_on=trained_on, roles=roles, **fields)
