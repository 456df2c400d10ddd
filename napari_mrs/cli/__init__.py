"""The ``napari-mrs`` command. Commands import what they need, so that ``--help`` is quick."""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import TextIOWrapper
from typing import Any

import typer

from napari_mrs.errors import InputError
from napari_mrs.progress import watching

from . import follow_up, info, maps, outlines, runs, viewing
from .options import with_groups

app = typer.Typer(
    help="Tumour tissue maps from MR spectra and PET/MRI. For research, not for diagnosis.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Drawing the help with rich would double the time that it takes.
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    *(viewing.demo, viewing.view, info.info, info.methods),
    *(runs.train, runs.apply, runs.evaluate, runs.study),
    *(outlines.measure, follow_up.compare, outlines.export),
):
    app.command()(with_groups(command))
app.add_typer(maps.app, name="map")


def main() -> None:
    """Exit with 0; 1 when some cases of a cohort failed; 2 for bad usage or input."""
    _tune_for_a_short_run()
    # After a kill, joblib clears up behind its workers, and need not say so.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    if isinstance(sys.stdout, TextIOWrapper):  # A name must not end a run on a narrow console.
        sys.stdout.reconfigure(errors="backslashreplace")
    notices, failures = logging.StreamHandler(sys.stdout), logging.StreamHandler(sys.stderr)
    notices.addFilter(lambda record: record.levelno < logging.ERROR)
    failures.setLevel(logging.ERROR)
    logging.getLogger("napari_mrs").handlers += [notices, failures]
    try:
        with progress_bar():
            app(prog_name="napari-mrs")
    except (InputError, OSError) as error:
        message = error.worded() if isinstance(error, InputError) else str(error)
        print(f"error: {' '.join(message.splitlines())}", file=sys.stderr)
        sys.exit(2)


def _tune_for_a_short_run() -> None:
    """Together these save a fifth of a command's time."""
    # A job uses one thread, and starting idle ones takes time.
    for library in ("OMP", "OPENBLAS"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    # Python would search the libraries' objects for garbage often as they load, and again at exit.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    # Once glibc has freed a block this large, it reuses the memory of smaller arrays in place of
    # asking the system for each anew. See M_MMAP_THRESHOLD in mallopt(3).
    bytes(30 * 2**20)


@contextmanager
def progress_bar() -> Iterator[None]:
    """Show checkpoints as one bar, from the first one on, and only to a person."""
    bars: list[Any] = []

    def show(task: str, done: int, total: int) -> None:
        if not bars:
            from rich.console import Console
            from rich.progress import Progress

            redirect = sys.stdout.isatty()
            bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=redirect)
            bars.extend((stack.enter_context(bar), bar.add_task(task)))
        bars[0].update(bars[1], description=task, completed=done, total=total or None)
        bars[0].update(bars[1], visible=done != total or not total, refresh=0 < done == total)

    with ExitStack() as stack, watching(show if sys.stderr.isatty() else None):
        yield
