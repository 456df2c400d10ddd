"""An output folder: one run at a time, and no leftovers."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock, Timeout

from napari_mrs.data import Entry
from napari_mrs.errors import InputError
from napari_mrs.io.atomic import PARTIAL_PREFIX

from .shelf import Shelf

_LOCK = ".lock"


@contextmanager
def writing_to(output: Path | None, recipe: str) -> Iterator[Shelf]:
    """Hold `output` for one run. Its shelf outlives an interruption, for a rerun of `recipe`."""
    if output is None:
        with TemporaryDirectory(prefix="napari-mrs-") as folder:
            yield Shelf(Path(folder))
        return
    output = output.absolute()
    created = [folder for folder in (output, *output.parents) if not folder.exists()]
    lock = FileLock(output / _LOCK, timeout=0)
    try:
        output.mkdir(parents=True, exist_ok=True)
        with lock, _shelf_in(output, recipe) as shelf:
            yield shelf
    except Timeout:
        raise InputError(f"{output} is in use by another run") from None
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            with lock:
                Path(lock.lock_file).unlink()
            for empty in created:
                empty.rmdir()


@contextmanager
def _shelf_in(output: Path, recipe: str) -> Iterator[Shelf]:
    folder = output / f"{PARTIAL_PREFIX}{recipe[:16]}"
    # A folder with a lock of its own is another run's output, and that run may be going on.
    inner = [p for p in output.glob(f"*/{PARTIAL_PREFIX}*") if not p.with_name(_LOCK).exists()]
    for stale in (*output.glob(f"{PARTIAL_PREFIX}*"), *inner):
        # A shelf holds pickles, so only the user's own is ever read again.
        if stale != folder or (hasattr(os, "getuid") and stale.stat().st_uid != os.getuid()):
            shutil.rmtree(stale)
    folder.mkdir(mode=0o700, exist_ok=True)
    try:
        yield Shelf(folder)
    except (InputError, OSError):
        shutil.rmtree(folder, ignore_errors=True)
        raise
    shutil.rmtree(folder, ignore_errors=True)


def input_files(*cohorts: Any) -> list[Path]:
    """The tables and scans behind some cohorts. Cases in memory have none."""
    files = []
    for cohort in cohorts:
        if isinstance(cohort, str | PathLike):
            files.append(Path(cohort).expanduser())
        elif isinstance(cohort, Sequence):
            files += filter(None, [getattr(cohort, "path", None)])
            files += [file for e in cohort if isinstance(e, Entry) for file in e.inputs]
    return files


def check_not_inputs(targets: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse to replace a file that the run reads, or a folder that holds one."""
    replaced = {target.resolve() for target in targets if target.exists()}
    for file in inputs if replaced else ():
        if not replaced.isdisjoint((file.resolve(), *file.resolve().parents)):
            raise InputError(f"{file} is an input, and the output would replace it")
