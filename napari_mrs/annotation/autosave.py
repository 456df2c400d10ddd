"""Files that are saved in the background at every change, and that lose nobody's work."""

import atexit
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Lock, Timer
from typing import Any

from napari_mrs.errors import InputError
from napari_mrs.io import place_for_earlier, replacing

log = logging.getLogger("napari_mrs")

RETRY_S = 2.0
FileStamp = tuple[int, int, int] | None

# One queue for all viewers, so that what one has yet to write is what another then opens.
_writer = ThreadPoolExecutor(1, "napari-mrs autosave")  # Python waits for it on the way out.
_unsaved: dict["AutosavedFile", Any] = {}  # the latest version of each, in the order of editing
_guard = Lock()
_retry: Timer | None = None


class AutosavedFile:
    """One author's versions of a file.

    A version on disk that this author neither wrote nor went on from, such as one from a second
    viewer, is kept under another name. A save that fails is tried again until it succeeds.
    """

    def __init__(
        self,
        path: Path,
        write: Callable[[Any, Path], object],
        may_replace: Callable[[Path], bool],
        notify: Callable[[str, str], object],
    ) -> None:
        self.path, self._write, self._may_replace, self._notify = path, write, may_replace, notify
        self.error = ""  # why the latest version is not on disk
        self._written: FileStamp = None

    def save(self, value: Any) -> None:
        """Of the versions that wait, only the last is written."""
        with _guard:
            _unsaved.pop(self, None)
            _unsaved[self] = value
        _writer.submit(_write_all)

    def _try(self, value: Any) -> bool:
        try:
            with replacing(self.path) as draft:
                self._write(value, draft)
                stamp = file_stamp(draft)
                self._keep_other_version()
        except Exception as error:
            was_failing, self.error = self.error, str(error)
            if not was_failing:
                log.error("%s is not saved, and is tried again: %s", self.path, error)
                self._notify("error", f"Your work is not saved, but is still being tried: {error}")
            return False
        was_failing, self.error, self._written = self.error, "", stamp
        if was_failing:
            self._notify("info", "Your work is saved again.")
        return True

    def _keep_other_version(self) -> None:
        if file_stamp(self.path) in (None, self._written):
            return
        with suppress(InputError):  # A damaged file may still be worth something.
            if self._may_replace(self.path):
                return
        kept = self.path.rename(place_for_earlier(self.path))
        if self._written:
            self._notify("warning", f"Another viewer works on this case. Its version is in {kept}")
        else:
            self._notify("info", f"What was saved for this scan before is kept as {kept}")


def file_stamp(path: Path) -> FileStamp:
    """A value that changes whenever the file is replaced; None if there is no file."""
    with suppress(FileNotFoundError, NotADirectoryError):
        status = path.stat()
        return status.st_ino, status.st_mtime_ns, status.st_size
    return None


def flush() -> None:
    """Wait until all that can be saved is on disk."""
    _writer.submit(_write_all).result()


def unsaved_in(folder: Path) -> dict[Path, Any]:
    """The latest version of each file in a folder that is not on disk yet."""
    with _guard:
        return {file.path: value for file, value in _unsaved.items() if file.path.parent == folder}


def _write_all() -> None:
    with _guard:
        waiting = list(_unsaved.items())
    blocked: set[Path] = set()  # A later version must not overtake one that failed.
    for file, value in waiting:
        if file.path in blocked or not file._try(value):
            blocked.add(file.path)
            continue
        with _guard:
            if _unsaved.get(file) is value:
                del _unsaved[file]
    if blocked:
        _schedule_retry()


def _schedule_retry() -> None:
    global _retry
    if _retry:
        _retry.cancel()
    _retry = Timer(RETRY_S, _try_again)
    _retry.daemon = True
    with suppress(RuntimeError):  # Python is on its way out.
        _retry.start()


def _try_again() -> None:
    with suppress(RuntimeError):  # Likewise, and `_last_try` follows.
        _writer.submit(_write_all)


@atexit.register
def _last_try() -> None:
    _write_all()
    for file in _unsaved:
        log.error("%s could not be saved: %s", file.path, file.error)
