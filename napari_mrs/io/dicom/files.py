"""The files in a folder or zip, which of them are DICOM, and whether they are of one patient."""

import logging
import os
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from io import BufferedReader
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZipFile, ZipInfo

from napari_mrs.data import Identity
from napari_mrs.errors import InputError

from ..limits import MAX_ARCHIVE_MEMBERS, check_size

Opener = Callable[[], BinaryIO]

_PREAMBLE = 132
_IDENTIFIERS = ("PatientID", "StudyInstanceUID", "FrameOfReferenceUID")
_FILES_COMPARED = 8
_SIDE_FILE = re.compile(
    r"(^|[/\\])(__MACOSX\b|\._|(DICOMDIR|\.DS_Store|Thumbs\.db|desktop\.ini)$)", re.IGNORECASE
)


@contextmanager
def find_files(path: Path, recursive: bool = True) -> Iterator[Iterator[Opener]]:
    """Yield a way to open each file in a folder or zip, or else the file itself."""
    if path.is_dir() or is_index(path):
        yield _in_folder(path if path.is_dir() else path.parent, recursive)
    elif is_zip(path):
        with ZipFile(path) as archive:
            members = [
                m for m in archive.infolist() if not (m.is_dir() or is_side_file(m.filename))
            ]
            _check_count(len(members))
            check_size([max(sum(member.file_size for member in members), 1)], 1)
            if any(member.flag_bits & 1 for member in members):
                raise InputError("the zip has a password; unpack it first")
            yield (partial(_open_member, archive, member) for member in members)
    else:
        yield iter([partial(_open_file, path)])


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and not has_dicom_mark(path)


def has_dicom_mark(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(_PREAMBLE)
            return start[128:] == b"DICM" and not start.startswith(b"PK\3\4")
    return False


def is_index(path: Path) -> bool:
    """A DICOMDIR stands for its folder. It is never read, as the files say all that it does."""
    return path.name.upper() == "DICOMDIR"


def is_side_file(name: str) -> bool:
    """Whether it is an index, or what macOS and Windows leave in a folder or a zip."""
    return bool(_SIDE_FILE.search(name))


def looks_like_dicom(opener: Opener) -> bool:
    with opener() as file:
        return starts_like_dicom(file.read(_PREAMBLE))


def starts_like_dicom(head: bytes) -> bool:
    # Some planning systems leave out the preamble, and start at an early tag of group 2 or 8.
    bare = rb"[\x02\x08]\0[\0-\x18]\0(UL|OB|CS|DA|UI|[^\0]\0\0\0)"
    return head[128:132] == b"DICM" or bool(re.match(bare, head))


def _check_whole(name: str, size: int) -> None:
    """A file cut within its preamble looks like no DICOM at all, so go by its name."""
    if size < _PREAMBLE and name.lower().endswith((".dcm", ".ima")):
        raise InputError(f"a DICOM file is cut short at {size} bytes")


def _in_folder(folder: Path, recursive: bool) -> Iterator[Opener]:
    count, folders = 0, [str(folder)]
    while folders:
        with os.scandir(folders.pop()) as found:
            entries = sorted((e for e in found if not is_side_file(e.name)), key=lambda e: e.name)
        _check_count(count := count + len(entries))
        for entry in entries:
            if entry.is_file():
                _check_whole(entry.name, entry.stat().st_size)
                yield partial(_open_file, entry.path)
        inner = (e for e in reversed(entries) if recursive and e.is_dir(follow_symlinks=False))
        folders += [e.path for e in inner if e.name[0] != "." and os.access(e.path, os.R_OK)]


def _open_file(path: Path | str) -> BinaryIO:
    return open(path, "rb")  # noqa: PTH123 - making a Path takes longer than opening the file


def _open_member(archive: ZipFile, member: ZipInfo) -> BinaryIO:
    _check_whole(member.filename, member.file_size)
    raw: Any = archive.open(member)
    return BufferedReader(raw)


def _check_count(count: int) -> None:
    if count > MAX_ARCHIVE_MEMBERS:
        raise InputError(f"holds {count:,} files or more; the limit is {MAX_ARCHIVE_MEMBERS:,}")


@contextmanager
def quiet() -> Iterator[None]:
    """Drop the libraries' warnings: they quote the odd value, which may be a patient's name."""
    logger, drop = logging.getLogger("pydicom"), lambda record: False
    logger.addFilter(drop)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.removeFilter(drop)


def identity_of(path: Path) -> Identity:
    """The identifiers that a sample of the files share. All are None for another format."""
    with find_files(path) as found:
        files = list(found)
        tried = files[:: 1 + len(files) // _FILES_COMPARED] + files[1:][-1:]
        each = [one for one in map(_identity, filter(looks_like_dicom, tried)) if any(one)]
    agreed = [set(values) for values in zip(*each, strict=True)]
    return Identity(*(values.pop() if len(values) == 1 else None for values in agreed))


def _identity(opener: Opener) -> Identity:
    from pydicom import dcmread

    with opener() as file:
        header = dcmread(
            file, stop_before_pixels=True, force=True, specific_tags=list(_IDENTIFIERS)
        )
    # As bytes, since pydicom's conversion quotes a value that it finds odd in a warning.
    values = (getattr(header.get_item(tag), "value", None) or b"" for tag in _IDENTIFIERS)
    return Identity.of(*(value.decode("latin-1") for value in values))
