"""A model as plain state, and back through the installed methods."""

import platform
from functools import cache
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

from napari_mrs.data import Model, Signature
from napari_mrs.errors import InputError, about
from napari_mrs.io.model_file import read_state
from napari_mrs.methods import Method, methods
from napari_mrs.methods.parameters import preparation_values

from .runs.fingerprint import code_of, fingerprint
from .steps.guarded import blaming, package_of


@cache
def core_versions() -> dict[str, str]:
    packages = {name: version(name) for name in ("napari-mrs", "numpy", "scipy")}
    return {**packages, "python": platform.python_version()}


def description(method: Method) -> dict[str, Any]:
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
    return fingerprint(description(method), code_of(type(method)))


def provenance(model: Model) -> dict[str, Any]:
    facts = {"channels": model.channels, "seed": model.seed, "training_cases": model.cases}
    return description(model.method) | facts


def model_state(model: Model) -> dict[str, Any]:
    with blaming(model.method, "state"):
        fitted = model.method.state()
    return description(model.method) | {
        "state_version": model.method.state_version,
        "classes": model.classes,
        "graded": model.graded,
        "columns": model.columns,
        "trained_on": vars(model.trained_on),
        "cases": model.cases,
        "seed": model.seed,
        "scatter": model.scatter,
        "fitted": fitted,
    }


def load_model(path: str | PathLike[str]) -> Model:
    """Read a model file. It can name an installed method, and never brings code of its own."""
    path = Path(path).expanduser()
    with about(path):
        state = read_state(path)
        try:
            name = state["method"]
            if name not in methods().offers:
                raise InputError(
                    f"needs the method {name}; install {state['package']} or register it"
                )
            return restored_model(methods().load(name), state)
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"the model file is damaged ({error!r})") from error


def restored_model(cls: type[Method], state: dict[str, Any]) -> Model:
    if state["state_version"] > cls.state_version:
        raise InputError(f"was trained by a newer {cls.name}; upgrade {state['package']}")
    method = cls().with_settings(**state["parameters"]).with_settings(**state["preparation"])
    with blaming(method, "restore"):
        method.restore(state["fitted"], state["state_version"])
    fields = {
        name: state[name] for name in ("classes", "graded", "columns", "cases", "seed", "scatter")
    }
    return Model(method, trained_on=Signature(**state["trained_on"]), **fields)
