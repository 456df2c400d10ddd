"""Fitting a method to a cohort."""

import logging
from collections.abc import Sequence
from typing import Any

from napari_mrs.data import Model, Samples
from napari_mrs.errors import InputError, about
from napari_mrs.methods import Method, methods

from .cases.channels import training_columns, used_channels
from .cases.classes import is_tumour, ordered_classes
from .cases.loading import load_case
from .cases.sources import Cases, Names, Source, as_sources
from .runs.batch import Runner, running
from .steps.fitting import fit
from .steps.preparing import extract
from .steps.sampling import Draw, draw, found_classes, pooled

log = logging.getLogger("napari_mrs")


def get_method(
    method: str | Method | type[Method], published: bool = False, **settings: Any
) -> Method:
    """An unfitted method, by name or as given. "smm:published" means the paper's settings."""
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


def train(
    method: str | Method | type[Method],
    cohort: Cases,
    *,
    published: bool = False,
    channels: Names = None,
    order: Names = None,
    allow_mismatch: bool = False,
    seed: int = 0,
    jobs: int = 1,
    scheduler: str | None = None,
    **settings: Any,
) -> Model:
    """Fit a method to a cohort, or to cases in memory. Other keywords set its parameters.

    `channels` defaults to those that every case has. `order` lists the classes from least to
    most severe. Cases that differ in field, echo time or units are refused unless
    `allow_mismatch` is set. `jobs` cases are read at once, or on the Dask `scheduler`.
    """
    method = get_method(method, published, **settings)
    with running(jobs, scheduler) as runner:
        draws = draw_all(method, as_sources(cohort), channels, seed, runner)
        model = fit(method, draws, order, seed, allow_mismatch)
    if not model.graded and method.labels == "required":
        classes = ", ".join(model.classes)
        log.warning("The classes %s have no order, so grids get no grade; see --order.", classes)
    if is_tumour(model.classes[0]):
        log.warning("No class is normal, so this model is only for tissue known to be tumour.")
    return model


def samples(
    method: str | Method,
    cohort: Cases,
    *,
    channels: Names = None,
    order: Names = None,
    seed: int = 0,
    jobs: int = 1,
    scheduler: str | None = None,
) -> Samples:
    """The rows that `train` would draw, with their labels, for a study to examine."""
    method = get_method(method)
    with running(jobs, scheduler) as runner:
        draws = draw_all(method, as_sources(cohort), channels, seed, runner)
    draws = [d for d in draws if len(d.labels)]
    if not draws:
        raise InputError("no case has a usable voxel with a label")
    return pooled(draws, ordered_classes(found_classes(draws), order)[0], method, seed)


def draw_all(
    method: Method, sources: Sequence[Source], channels: Names, seed: int, runner: Runner
) -> list[Draw]:
    used = used_channels(method, sources, channels)
    tasks = [(source, method, used, len(sources), seed) for source in sources]
    draws = list(runner.map(_draw_case, tasks, "Reading cases"))
    idle = [d.name for d in draws if not len(d.labels)]
    if idle and len(idle) < len(draws):
        log.warning("No usable, labelled voxel to learn from in %s.", ", ".join(idle))
    return draws


def _draw_case(
    source: Source, method: Method, channels: Sequence[str], cases: int, seed: int
) -> Draw:
    with about(source.name):
        case = load_case(source, training_columns(method, channels))
        return draw(case, extract(case, method, channels), method, cases, seed)
