"""Running work in the background, with progress and cancel, and handing back what it gives."""

import logging
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue
from threading import Event, get_ident
from time import monotonic
from typing import Any

from psygnal import Signal

from napari_mrs.errors import Cancelled, InputError
from napari_mrs.progress import checkpoint, watching

OnError = Callable[[BaseException], object]
_PROGRESS_EVERY_S = 0.2  # Qt draws the whole window for each step of a progress bar.


class Workers:
    """A session's workers. What they give is queued, and handled in the session's own thread.

    A window sets `wake` to have its event loop call `deliver`. A script calls `wait`.
    """

    failed = Signal(object)  # an error that the user should be told of
    warned = Signal(object)  # a warning that the work logged, as an InputError

    def __init__(self) -> None:
        self.busy: set[Worker] = set()
        self.wake: Callable[[], object] = lambda: None
        self._queue: SimpleQueue[Callable[[], object]] = SimpleQueue()

    def post(self, call: Callable[[], object]) -> None:
        """Have a function called in the session's thread."""
        self._queue.put(call)
        self.wake()

    def deliver(self) -> None:
        """Call the functions that have been posted so far."""
        for _ in range(self._queue.qsize()):
            if not self._queue.empty():  # A dialog's own event loop may have taken the rest.
                self._call(self._queue.get())

    def wait(self, *workers: "Worker") -> None:
        """Return once none of these workers, or else of all, is busy. Raise the first error."""
        errors: list[BaseException] = []
        self.failed.connect(keep := lambda error: errors.append(error))
        try:
            while self.busy.intersection(workers or self.busy):
                self._call(self._queue.get())
        finally:
            self.failed.disconnect(keep)
        if errors:
            raise errors[0]

    def cancel(self) -> None:
        for worker in list(self.busy):
            worker.cancel()

    def _call(self, call: Callable[[], object]) -> None:
        try:
            call()
        except InputError as error:
            self.failed.emit(error)


@dataclass(eq=False)
class _Job:
    then: Callable[[Any], object]
    failed: OnError
    stop: Event = field(default_factory=Event)


class Worker:
    """One thread that does one job at a time. A new job cancels the old."""

    progressed = Signal(str, int, int)
    busy_changed = Signal(bool)

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._thread = ThreadPoolExecutor(1, "napari-mrs")
        self._job: _Job | None = None

    @property
    def busy(self) -> bool:
        return self._job is not None

    def run(
        self, work: Callable[[], Any], then: Callable[[Any], object], failed: OnError | None = None
    ) -> None:
        """Call `work` in the background, and then `then` on its value, unless it was cancelled.

        If `work` is a generator, `then` is called on each value that it yields.
        """
        if self._job:
            self._job.stop.set()
        job = _Job(then, failed or self._workers.failed.emit)
        self._set_job(job)
        self._thread.submit(self._do, job, work)

    def cancel(self) -> None:
        """Stop the work at its next checkpoint, and drop whatever it still gives."""
        if self._job:
            self._job.stop.set()
            self._set_job(None)

    def _set_job(self, job: _Job | None) -> None:
        self._job = job
        (self._workers.busy.add if job else self._workers.busy.discard)(self)
        self.busy_changed.emit(self.busy)

    def _do(self, job: _Job, work: Callable[[], Any]) -> None:
        due = 0.0

        def post(call: Callable[..., object], *arguments: Any, is_last: bool = False) -> None:
            self._workers.post(partial(self._receive, job, partial(call, *arguments), is_last))

        def at_checkpoint(task: str, done: int, total: int) -> None:
            nonlocal due
            if job.stop.is_set():
                raise Cancelled
            if monotonic() > due:
                due = monotonic() + _PROGRESS_EVERY_S
                post(self.progressed.emit, task, done, total)

        try:
            with watching(at_checkpoint), _warnings_to(partial(post, self._workers.warned.emit)):
                checkpoint("Working")
                value = work()
                if not isinstance(value, Generator):
                    post(job.then, value, is_last=True)
                    return
                for step in value:
                    post(job.then, step)
                    checkpoint("Working")
            post(lambda: None, is_last=True)
        except Exception as error:
            post(job.failed, error, is_last=True)

    def _receive(self, job: _Job, call: Callable[[], object], is_last: bool) -> None:
        if job is self._job:
            if is_last:
                self._set_job(None)
            call()


class _Forwarder(logging.Handler):
    def __init__(self, receive: Callable[[Any], object]) -> None:
        super().__init__(logging.WARNING)
        self._receive, self._thread = receive, get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            has_remedy = isinstance(record.msg, InputError)  # which is how a warning carries one
            self._receive(record.msg if has_remedy else InputError(record.getMessage()))


@contextmanager
def _warnings_to(receive: Callable[[InputError], object]) -> Iterator[None]:
    """Pass on what this thread logs, since nobody reads the terminal behind a window."""
    log, handler = logging.getLogger("napari_mrs"), _Forwarder(receive)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
