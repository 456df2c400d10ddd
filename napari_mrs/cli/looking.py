"""The commands that show things: demo, view, info and methods."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from textwrap import fill
from typing import Annotated, Any

from typer import Argument, Option

import napari_mrs as mrs
from napari_mrs.errors import InputError
from napari_mrs.progress import watching

from . import options as o


def demo(
    output: o.Folder = Path("demo"),
    viewer: Annotated[
        bool, Option(help="Open napari on the result, if there is a display.")
    ] = True,
) -> None:
    """Train on simulated scans, map them, and open the result."""
    from napari_mrs.workflow.demo import PICTURE, run_demo

    shown = run_demo(output)
    for _, result in shown:
        print(f"{result.name} (simulated): {result.verdict}. {result.grounds}")
    print(f"Results and reports: {output.absolute() / 'results'}")
    print(f"Picture: {output.absolute() / PICTURE}")
    if viewer and _has_display():
        _launch(shown[0])
    elif viewer:
        print("There is no display, so napari stays closed.")


def view(
    files: Annotated[list[Path], Argument(help="Scans, result folders or a cohort table.")],
    stated: o.StatedOfOne,
) -> None:
    """Open files in napari."""
    if missing := [str(file) for file in files if not file.exists()]:
        raise InputError(f"{', '.join(missing)}: no such file")
    if not _has_display():
        raise InputError("there is no display to open napari on; 'napari-mrs info' needs none")
    _launch([mrs.read(file, **stated) for file in files] if stated else files)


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

    from napari_mrs.workflow.evaluation.study import study_parameters

    defaults = {key: argument.default for key, argument in signature(study).parameters.items()}
    print(f"{name}: {_summary(study)}")
    _print_parameters("Parameters", study_parameters(name), defaults, defaults)


def _describe_method(method: Any) -> None:
    from napari_mrs.methods.parameters import parameters, preparation_parameters, preparation_values

    paper = method.published()
    print(f"{method.name}: {_summary(type(method))}")
    print(f"It takes {method.takes}. Labels: {method.labels}.")
    own = parameters(method.__class__)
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


def _has_display() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def _launch(values: Any) -> None:
    try:
        from napari_mrs.viewer import launch
    except ImportError as error:
        raise InputError(f"napari cannot start ({error}); install napari-mrs[gui]") from error
    with watching(None):
        launch(values)
