"""Where joblib's batches run: on copies of this process, on new ones, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cloudpickle
from joblib import ParallelBackendBase, cpu_count, parallel_config
from joblib.parallel import AutoBatchingMixin

from napari_mrs.errors import InputError
from napari_mrs.progress import watching


class ExecutorBackend(AutoBatchingMixin, ParallelBackendBase):
    """Sends each batch whole, so that Dask can run it again if its worker dies.

    joblib's own Dask back end leaves arguments on the workers, and waits for ever if they are lost.
    """

    supports_retrieve_callback = True

    def __init__(self, executor: Any, workers: int) -> None:
        super().__init__()
        self.executor, self.workers = executor, workers

    def effective_n_jobs(self, n_jobs: int) -> int:
        return max(self.workers, 2)  # At 1, joblib would do the work in this process.

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Any:
        future = self.executor.submit(_run_batch, cloudpickle.dumps(func))
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Any) -> Any:
        if future.cancelled():
            raise InputError("the workers went away; run the command again to go on")
        return cloudpickle.loads(future.result())


def _run_batch(batch: bytes) -> bytes:
    """By cloudpickle both ways, which can carry a method that a notebook defines."""
    with watching(None):
        return cloudpickle.dumps(cloudpickle.loads(batch)())


@contextmanager
def on_processes(jobs: int) -> Iterator[None]:
    """Copies of this process need no second to import, but are safe only if it has one thread."""
    if len(list(Path("/proc/self/task").glob("*"))) != 1:
        with parallel_config("loky", inner_max_num_threads=1, max_nbytes=None):
            yield
        return
    count = cpu_count() if jobs == -1 else jobs
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _start_copy)
    try:
        pool.submit(int).result()  # They are made at the first task, so before a thread can start.
        with parallel_config(ExecutorBackend(pool, count)):
            yield
    finally:
        pool.shutdown(cancel_futures=True)


def _start_copy() -> None:
    def end_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it at once, with no traceback.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # for libraries yet to load
    threading.Thread(target=end_with_parent, daemon=True).start()


@contextmanager
def on_dask(address: str) -> Iterator[None]:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise InputError("a scheduler needs Dask: install napari-mrs[cluster]") from error
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address} ({error})") from error
    try:
        threads = sum(client.nthreads().values())
        with client, parallel_config(ExecutorBackend(client, threads)):
            yield
    except KilledWorker as error:
        raise InputError("one task killed several Dask workers; do they lack memory?") from error
