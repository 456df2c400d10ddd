"""The ``napari-mrs`` command. Commands import what they need, so that ``--help`` is quick."""

import atexit
import gc
import logging
import os
import sys
from io import TextIOWrapper

import typer

from napari_mrs.errors import InputError

from . import looking, maps, running
from .console import progress_bar
from .groups import with_groups

app = typer.Typer(
    help="Tumour tissue maps from MR spectra and PET/MRI. For research, not for diagnosis.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Drawing the help with rich would double the time that it takes.
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    *(looking.demo, looking.view, looking.info, looking.methods),
    *(running.train, running.apply, running.evaluate, running.study, running.export),
):
    app.command()(with_groups(command))
app.add_typer(maps.app, name="map")


def main() -> None:
    """Exit with 0; 1 when some cases of a cohort failed; 2 for bad usage or input."""
    # A job uses one thread anyway, and a process with no idle ones can be copied into workers.
    for library in ("OMP", "OPENBLAS"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # Collecting the libraries on the way out would take 0.2 s.
    if isinstance(sys.stdout, TextIOWrapper):  # A name must not end a run on a narrow console.
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.getLogger("napari_mrs").addHandler(logging.StreamHandler(sys.stdout))
    try:
        with progress_bar():
            app(prog_name="napari-mrs")
    except (InputError, OSError) as error:
        print(f"error: {' '.join(str(error).splitlines())}", file=sys.stderr)
        sys.exit(2)
