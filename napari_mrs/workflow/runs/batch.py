"""Running one function over many cases: in this process or on workers."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from napari_mrs.errors import Cancelled, InputError
from napari_mrs.progress import checkpoint, within

T = TypeVar("T")
Tasks = Sequence[tuple[Any, ...]]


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
        return Failure(str(error))
    except Exception as error:  # One case must not end a run of hundreds, whatever is wrong.
        return Failure(" ".join(f"{type(error).__name__}: {error}".split()))


@dataclass(frozen=True)
class Runner:
    """Maps functions over tasks, in order, reporting progress."""

    jobs: int = 1

    def map(self, function: Callable[..., T], tasks: Tasks, doing: str) -> Iterator[T]:
        if self.jobs == 1 or not tasks:
            for done, task in enumerate(tasks):
                with within(doing, done, len(tasks)):
                    outcome = function(*task)
                yield outcome
        else:
            from joblib import Parallel, delayed

            checkpoint(doing, 0, len(tasks))
            parallel = Parallel(self.jobs, return_as="generator")
            outcomes = parallel(delayed(function)(*task) for task in tasks)
            for done, outcome in enumerate(outcomes, 1):
                try:
                    checkpoint(doing, done, len(tasks))
                except Cancelled as cancel:
                    outcomes.throw(cancel)  # Merely dropped, joblib would go on, and then warn.
                yield outcome
        checkpoint(doing, len(tasks), len(tasks))


@contextmanager
def running(jobs: int = 1, scheduler: str | None = None) -> Iterator[Runner]:
    """Set up `jobs` workers (-1 for one a core), or join a Dask scheduler.

    Each job gets one thread, so that sums round alike and any number of jobs gives one result.
    """
    if jobs < 1 and jobs != -1:
        raise InputError(f"jobs must be 1 or more, or -1 for every core; got {jobs}")
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))
        if scheduler or jobs != 1:
            from .workers import on_dask, on_processes

            stack.enter_context(on_dask(scheduler) if scheduler else on_processes(jobs))
        try:
            yield Runner(-1 if scheduler else jobs)
        except BrokenExecutor as error:
            raise InputError("a worker died, perhaps for lack of memory; try fewer jobs") from error
