"""The options that several commands share, and how their text becomes keywords."""

import re
import shlex
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from inspect import Parameter, Signature, isfunction, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from napari_mrs.errors import InputError

Keywords = dict[str, Any]

MethodName = Annotated[str, Argument(metavar="METHOD", help="See 'napari-mrs methods'.")]
CohortTable = Annotated[Path, Argument(metavar="COHORT", help="A CSV, TSV or xlsx table of cases.")]
Folder = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace existing output.")]
Published = Annotated[bool, Option("--published", help="Use the paper's settings.")]
Classes = Annotated[
    str | None, Option(metavar="1=A,2=B", help="Names for the values of truth outlines.")
]
Order = Annotated[
    str | None,
    Option(
        metavar="A,B",
        help="The classes, least severe first. NAME=normal or NAME=tumour says what a name means.",
    ),
]
ByValue = Annotated[
    bool | None, Option(help="Treat each label value as its own lesion, even if they touch.")
]
Jobs = Annotated[int, Option(help="How many cases to work on at once; -1 uses every core.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")
]
AllowMismatch = Annotated[
    bool,
    Option(
        "--allow-mismatch",
        help="Accept scans whose field, echo time or units differ from the training data's.",
    ),
]


def _settings(
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="Set a parameter. Repeatable.")
    ] = None,
) -> Keywords:
    return pairs(settings, "--set")


def _run(
    channels: Annotated[
        str | None,
        Option(metavar="A,B", help="The images to use; by default those that all cases have."),
    ] = None,
    order: Order = None,
    seed: Annotated[int, Option(min=0, max=2**31, help="The random seed.")] = 0,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
) -> Keywords:
    return given(channels=channels, order=order, seed=seed, jobs=jobs, scheduler=scheduler)


def _selected(
    select: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=VALUE", help="Which part of a file to read, as in series=4 or edit=0."
        ),
    ] = None,
) -> Keywords:
    from napari_mrs.io import parse_select

    return {"select": parse_select(";".join(select))} if select else {}


Settings = Annotated[Keywords, _settings]  # of a method or its preparation
Run = Annotated[Keywords, _run]  # of any run over a cohort
Selected = Annotated[Keywords, _selected]  # of `read`, for an image


def _stated(
    selected: Selected,
    mhz: Annotated[float | None, Option(help="The frequency in MHz, if the file lacks it.")] = None,
    dwell: Annotated[
        float | None, Option(help="The dwell time in s, if the file lacks it.")
    ] = None,
    echo_time: Annotated[
        float | None, Option(help="The echo time in s, if the file lacks it.")
    ] = None,
    excited: Annotated[
        str | None,
        Option(metavar="BOX", help="The excited box: 110x110x36 in mm, or voxels 2-11,2-11,0-2."),
    ] = None,
) -> Keywords:
    return selected | given(mhz=mhz, dwell=dwell, echo_time=echo_time, excited=excited)


Stated = Annotated[Keywords, _stated]  # of `read`, for every scan of a cohort


def _stated_of_one(
    stated: Stated,
    water: Annotated[Path | None, Option(metavar="FILE", help="The water reference.")] = None,
) -> Keywords:
    return stated | given(water=water)


StatedOfOne = Annotated[Keywords, _stated_of_one]  # of `read`, for one scan


def given(**options: Any) -> Keywords:
    return {name: value for name, value in options.items() if value is not None}


def pairs(texts: list[str] | None, option: str) -> dict[str, str]:
    """Each NAME=VALUE of a repeatable option."""
    from napari_mrs.io import parse_pair

    return dict(parse_pair(text, option) for text in texts or ())


def cohort_from(path: Path, classes: str | None, stated: Keywords) -> Any:
    """The cohort, with what the options state filled in where its rows state nothing."""
    from napari_mrs.io import parse_pairs, read_cohort

    def filled(own: Keywords) -> Keywords:
        select = {**stated.get("select", {}), **own.get("select", {})}
        return stated | own | given(select=select or None)

    names = parse_pairs(classes or "", "--classes")
    if not all(value.isdecimal() for value in names):
        raise InputError(f"--classes must be written 1=NAME,2=NAME; got {classes!r}")
    cohort = read_cohort(path, {int(value): name for value, name in names.items()})
    entries = (replace(entry, stated=filled(dict(entry.stated))) for entry in cohort)
    return replace(cohort, entries=tuple(entries))


def command_line() -> str:
    """The command for a report, less folders and addresses, which may name a patient or a site."""
    folders = re.compile(r"^(--[\w-]+=|-o)?.*[/\\](?=[^/\\])")
    line = shlex.join(["napari-mrs", *(folders.sub(r"\1", word) for word in sys.argv[1:])])
    return re.sub(r" '?--scheduler[ =]\S+", "", line)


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
    def run(**values: Any) -> Any:
        for name, group in groups.items():
            values[name] = group(**{key: values.pop(key) for key in signature(group).parameters})
        return command(**values)

    vars(run)["__signature__"] = Signature([p.replace(kind=Parameter.KEYWORD_ONLY) for p in flat])
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run
