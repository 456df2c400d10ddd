"""Keeping linear algebra on one thread while spectra are fitted.

The fit turns between numpy's BLAS and scipy's many times a second. The idle threads of each spin on
the cores that the other needs, which makes it three times slower than with no threads at all.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from threading import Lock

from threadpoolctl import ThreadpoolController

_limiting = Lock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, and only the thread that set it can lift it.

    So a fit that starts during another's runs under that one's limit. Keep the block short.
    """
    if not _limiting.acquire(blocking=False):
        yield
        return
    try:
        with _libraries().limit(limits=1):
            yield
    finally:
        _limiting.release()


@cache
def _libraries() -> ThreadpoolController:
    """Kept, since finding them takes about as long as fitting a spectrum."""
    import_module("scipy.linalg")  # Only a library that is loaded is found.
    return ThreadpoolController().select(user_api="blas")
