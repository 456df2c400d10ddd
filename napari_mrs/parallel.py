"""Running one function over many cases: in this process, on joblib's workers or on Dask."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from .errors import Cancelled, InputError
from .progress import checkpoint, within

T = TypeVar("T")
Tasks = Sequence[tuple[Any, ...]]
WORKER_WAIT_S = 20.0  # for a cluster that starts its workers on demand
_POLL_S = 0.5

log = logging.getLogger("napari_mrs")


@dataclass(frozen=True)
class Workers:
    """Maps functions over tasks, in order, reporting progress."""

    jobs: int = 1
    dask_client: Any = None

    def map(self, function: Callable[..., T], tasks: Tasks, doing: str) -> Iterator[T]:
        if tasks and self.dask_client:
            yield from self._on_dask(function, tasks, doing)
        elif tasks and self.jobs != 1:
            yield from self._on_joblib(function, tasks, doing)
        else:
            for done, task in enumerate(tasks):
                with within(doing, done, len(tasks)):
                    outcome = function(*task)
                yield outcome
        checkpoint(doing, len(tasks), len(tasks))

    def _on_joblib(self, function: Callable[..., T], tasks: Tasks, doing: str) -> Iterator[T]:
        from joblib import Parallel, delayed, parallel_config

        checkpoint(doing, 0, len(tasks))
        with parallel_config("loky", inner_max_num_threads=1, initializer=_follow_parent):
            parallel = Parallel(self.jobs, return_as="generator", max_nbytes=None)
        outcomes = parallel(delayed(function)(*task) for task in tasks)
        for done, outcome in enumerate(outcomes, 1):
            try:
                checkpoint(doing, done, len(tasks))
            except Cancelled as cancel:
                outcomes.throw(cancel)  # Merely dropped, joblib would go on, and then warn.
            yield outcome

    def _on_dask(self, function: Callable[..., T], tasks: Tasks, doing: str) -> Iterator[T]:
        """Not through joblib, whose Dask back end waits for ever on what a dead worker held."""
        # As bare arguments, Dask would search the tasks for keys of its own, and rebuild them.
        futures = [self.dask_client.submit(partial(function, *task), pure=False) for task in tasks]
        for done, future in enumerate(futures):
            idle_since = time.monotonic()
            while not _finishes(future, _POLL_S):
                checkpoint(doing, done, len(tasks))
                if self.dask_client.nthreads():
                    idle_since = time.monotonic()
                elif time.monotonic() - idle_since > WORKER_WAIT_S:
                    address = self.dask_client.scheduler.address
                    raise InputError(
                        f"the Dask scheduler at {address} has had no worker for "
                        f"{WORKER_WAIT_S:g} s; start one with 'dask worker {address}'"
                    )
            checkpoint(doing, done, len(tasks))
            yield future.result()
            future.release()


@contextmanager
def start_workers(jobs: int = 1, scheduler: str | None = None) -> Iterator[Workers]:
    """Set up `jobs` workers (-1 for one on each core), or join a Dask scheduler.

    Each job gets one thread, so that sums round alike and any number of jobs gives one result.
    """
    if jobs < 1 and jobs != -1:
        raise InputError(f"jobs must be 1 or more, or -1 for every core; got {jobs}")
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))
        try:
            yield Workers(jobs, stack.enter_context(_dask_client(scheduler)) if scheduler else None)
        except BrokenExecutor as error:
            raise InputError("a worker died, perhaps for lack of memory; try fewer jobs") from error


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end if it is killed, so that no worker goes on writing."""

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, args=(os.getppid(),), daemon=True).start()


@contextmanager
def _dask_client(address: str) -> Iterator[Any]:
    try:
        from distributed import Client, KilledWorker
        from distributed.client import ClosedClientError
        from distributed.comm import CommClosedError
        from distributed.utils import silence_logging_cmgr
    except ImportError as error:
        raise InputError("a scheduler needs Dask: install napari-mrs[cluster]") from error
    # Dask logs a traceback for each broken connection, and one line says as much.
    with silence_logging_cmgr(logging.CRITICAL + 1):
        try:
            client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {address}") from error
        try:
            with client:
                if not client.nthreads():
                    log.warning("The Dask scheduler has no worker yet; waiting for one.")
                yield client
        except KilledWorker as error:
            raise InputError(
                "one task killed several Dask workers; do they lack memory?"
            ) from error
        except (CancelledError, ClosedClientError, CommClosedError) as error:
            raise InputError(
                f"the Dask scheduler at {address} went away; run the command again to go on"
            ) from error


def _finishes(future: Any, seconds: float) -> bool:
    with suppress(TimeoutError):
        future.exception(seconds)
    return future.done()


@dataclass(frozen=True)
class Failure:
    """A case that could not be done, while the rest go on."""

    message: str

    def of(self, case: str) -> InputError:
        """The error to raise if no case could be done."""
        return InputError(f"{case}: {self.message.removeprefix(f'{case}: ')}")


def attempt(function: Callable[..., T], *arguments: Any) -> T | Failure:
    try:
        return function(*arguments)
    except Cancelled:
        raise
    except InputError as error:
        return Failure(error.worded())
    except Exception as error:  # One case must not end a run of hundreds, whatever is wrong.
        return Failure(" ".join(f"{type(error).__name__}: {error}".split()))
