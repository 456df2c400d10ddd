"""An output folder, held by one run at a time, and the cache that lets a stopped run resume."""

import os
import pickle
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Generic, TypeVar

import cloudpickle
from filelock import FileLock, Timeout

from napari_mrs.data import Entry
from napari_mrs.errors import InputError
from napari_mrs.io import PARTIAL_PREFIX
from napari_mrs.parallel import Tasks, Workers

_LOCK = ".lock"

T = TypeVar("T")
_BYTES_IN_MEMORY = 32 * 2**20  # for all the values of one kind


@dataclass(frozen=True)
class Cached(Generic[T]):
    """A small value itself, or the file that holds a large one."""

    value: Any = None
    file: Path | None = None

    def get(self) -> T:
        if self.file is None:
            return self.value
        with self.file.open("rb") as file:
            return pickle.load(file)


@dataclass(frozen=True)
class Cache:
    """A private folder that one run and its workers write and read. It goes when the run ends."""

    folder: Path

    def keep(self, value: T, one_of: int) -> Cached[T]:
        """Keep `value`, which is one of `one_of` like it."""
        arrays: list[pickle.PickleBuffer] = []
        size = len(cloudpickle.dumps(value, protocol=5, buffer_callback=arrays.append))
        if (size + sum(memoryview(a).nbytes for a in arrays)) * one_of <= _BYTES_IN_MEMORY:
            return Cached(value)
        path = self.folder / secrets.token_hex(8)
        with path.open("wb") as file:
            cloudpickle.dump(value, file, protocol=5)
        return Cached(file=path)

    def map(
        self, workers: Workers, function: Callable[..., T], tasks: Tasks, doing: str
    ) -> list[T]:
        """`workers.map`, skipping the tasks that a killed run with this cache had finished."""
        outcomes: list[T] = []
        with (self.folder / doing).open("a+b") as journal:
            journal.seek(end := 0)
            with suppress(EOFError, pickle.UnpicklingError):  # The kill may have cut an entry.
                while True:
                    outcomes.append(pickle.load(journal))
                    end = journal.tell()
            journal.truncate(end)
            for outcome in workers.map(function, tasks[len(outcomes) :], doing):
                outcomes.append(outcome)
                journal.write(cloudpickle.dumps(outcome))
                journal.flush()
        return outcomes


@contextmanager
def writing_to(output: Path | None, recipe: str) -> Iterator[Cache]:
    """Hold `output` for one run. Its cache outlives an interruption, for a rerun of `recipe`."""
    if output is None:
        with TemporaryDirectory(prefix="napari-mrs-") as folder:
            yield Cache(Path(folder))
        return
    output = output.absolute()
    created = [folder for folder in (output, *output.parents) if not folder.exists()]
    lock = FileLock(output / _LOCK, timeout=0)
    try:
        output.mkdir(parents=True, exist_ok=True)
        with lock, _cache_in(output, recipe) as cache:
            yield cache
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
def _cache_in(output: Path, recipe: str) -> Iterator[Cache]:
    folder = output / f"{PARTIAL_PREFIX}{recipe[:16]}"
    # A folder with a lock of its own is another run's output, and that run may be going on.
    inner = [p for p in output.glob(f"*/{PARTIAL_PREFIX}*") if not p.with_name(_LOCK).exists()]
    for stale in (*output.glob(f"{PARTIAL_PREFIX}*"), *inner):
        # A cache holds pickles, so only the user's own is ever read again.
        if stale != folder or (hasattr(os, "getuid") and stale.stat().st_uid != os.getuid()):
            shutil.rmtree(stale)
    folder.mkdir(mode=0o700, exist_ok=True)
    try:
        yield Cache(folder)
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
