"""Writes that happen whole or not at all, and that replace nothing unasked."""

import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count, takewhile
from pathlib import Path

from napari_mrs.errors import OVERWRITE, InputError

PARTIAL_PREFIX = ".partial-"


@contextmanager
def staging(path: Path) -> Iterator[Path]:
    """Yield a scratch folder on the same disk as `path`, so that a rename can move files there."""
    folder = (path if path.is_dir() else path.parent) / f"{PARTIAL_PREFIX}{secrets.token_hex(4)}"
    try:
        folder.mkdir(parents=True)
        yield folder
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a file to write, which becomes `path` if the block succeeds."""
    if any(part.startswith(PARTIAL_PREFIX) for part in path.parts):  # already a draft
        path.parent.mkdir(parents=True, exist_ok=True)
        yield path
        return
    with staging(path) as folder:
        yield folder / path.name
        (folder / path.name).replace(path)


def publish(draft: Path, folder: Path, old: Iterable[Path], last: str) -> None:
    """Move the files of `draft` into `folder`, in place of `old` ones. Others there stay.

    The file named `last` marks the whole as finished, so it goes first and comes last.
    """
    for file in sorted(old, key=lambda file: file != folder / last):
        file.unlink()
        with suppress(OSError):
            for parent in takewhile(lambda parent: parent != folder, file.parents):
                parent.rmdir()
    if not folder.exists():
        draft.rename(folder)
        return
    for path in sorted(draft.iterdir(), key=lambda path: path.name == last):
        if path.is_dir():
            publish(path, folder / path.name, (), last)
        else:
            path.replace(folder / path.name)


def check_free(path: Path, overwrite: bool, taken: bool | None = None) -> None:
    if taken is None and path.is_dir():
        raise InputError(f"{path} is a folder; expected the name of a file")
    if (path.exists() if taken is None else taken) and not overwrite:
        raise InputError(f"{path} exists", OVERWRITE)


def free_folder(folder: Path) -> Path:
    """`folder` or, if it exists, the first of ``folder-2``, ``folder-3``, … that does not."""
    names = (folder.name + f"-{number}" * (number > 1) for number in count(1))
    return _first_free(folder.parent, names)


def place_for_earlier(file: Path) -> Path:
    """Where to keep an earlier version of a file: beside it, as ``earlier_1_<name>`` or so on."""
    return _first_free(file.parent, (f"earlier_{number}_{file.name}" for number in count(1)))


def _first_free(folder: Path, names: Iterable[str]) -> Path:
    return next(folder / name for name in names if not (folder / name).exists())
