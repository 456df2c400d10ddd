"""The one checkpoint that long loops call, to report progress and to be cancelled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Watcher = Callable[[str, int, int], None]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def checkpoint(task: str, done: int = 0, total: int = 0) -> None:
    """Report progress from a long loop. Raises `Cancelled` if the user has stopped the work.

    Parameters
    ----------
    task
        What is being done, in words for the progress bar.
    done, total
        How many steps are finished, and of how many.
    """
    if watcher := _watcher.get():
        watcher(task, done, total)


@contextmanager
def watching(watcher: Watcher | None) -> Iterator[None]:
    """Follow the progress of the work that this thread does inside the ``with`` block.

    Parameters
    ----------
    watcher
        Called with the task, the steps done and their total. It may raise `Cancelled` to stop the
        work.
    """
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


@contextmanager
def within(task: str, done: int, total: int) -> Iterator[None]:
    """Report the block as one step of `task`. Its own checkpoints still cancel."""
    outer = _watcher.get()
    checkpoint(task, done, total)
    with watching((lambda *_: outer(task, done, total)) if outer and total > 1 else outer):
        yield
