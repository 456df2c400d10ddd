"""The commands that describe: info for a file, and methods for what is installed."""

import sys
from collections.abc import Mapping
from pathlib import Path
from textwrap import fill
from typing import Annotated, Any

from typer import Argument

import napari_mrs as mrs
from napari_mrs.errors import InputError

from . import options as o


def info(
    file: Annotated[Path, Argument(help="A scan, cohort table, model file or result folder.")],
    stated: o.StatedOfOne,
) -> None:
    """Describe a file."""

    from .describing import described

    for name, value in described(file, stated).items():
        if value not in (None, ""):
            print(f"{name + ':':14} {value}")


def methods(
    name: Annotated[str | None, Argument(metavar="[METHOD]", help="A method or study.")] = None,
) -> None:
    """List the methods and studies, or the parameters of one."""
    import napari_mrs.methods as installed

    methods, studies = installed.methods(), installed.studies()
    if name is None:
        for registry, title in ((methods, "Methods"), (studies, "Studies")):
            print(title)
            for offered, offer in registry.offers.items():
                try:
                    print(f"  {offered:12} {offer.package:12} {_summary(registry.load(offered))}")
                except InputError as error:
                    print(f"warning: {error}", file=sys.stderr)
        for problem in dict.fromkeys(methods.problems + studies.problems):
            print(f"warning: {problem}", file=sys.stderr)
    elif methods.spelt(name) not in methods.offers and studies.spelt(name) in studies.offers:
        _describe_study(name, studies.load(name))
    else:
        _describe_method(mrs.get_method(name))


def _describe_study(name: str, study: Any) -> None:
    from inspect import signature

    from napari_mrs.evaluation import study_parameters

    defaults = {key: argument.default for key, argument in signature(study).parameters.items()}
    print(f"{name}: {_summary(study)}")
    _print_parameters("Parameters", study_parameters(name), defaults, defaults)


def _describe_method(method: Any) -> None:
    from napari_mrs.methods import parameters_of, preparation_parameters, preparation_values

    paper = method.published()
    print(f"{method.name}: {_summary(type(method))}")
    print(f"It takes {method.takes}. Labels: {method.labels}.")
    own = parameters_of(method.__class__)
    _print_parameters("Parameters", own, method.get_params(), paper.get_params())
    preparation = preparation_parameters(method.takes)
    _print_parameters("Preparation", preparation, *map(preparation_values, (method, paper)))


def _print_parameters(
    title: str, known: Mapping[str, Any], defaults: Mapping[str, Any], paper: Mapping[str, Any]
) -> None:
    from .describing import spelt

    print(f"\n{title} (--set NAME=VALUE)")
    for name in (name for name in known if name in defaults):
        published = f" (published: {spelt(paper[name])})" * (paper[name] != defaults[name])
        text = f"{known[name].description} Takes {known[name].allowed}.".strip()
        print(f"  {name} = {spelt(defaults[name])}{published}")
        print(fill(text, 88, initial_indent=" " * 6, subsequent_indent=" " * 6))


def _summary(documented: Any) -> str:
    return (documented.__doc__ or "").strip().partition("\n")[0]
