"""Hashes of content, by which a rerun tells what has changed."""

import glob
import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from . import nifti
from .dicom.files import is_index, is_side_file, is_zip
from .formats import format_name, stem
from .sidecars import beside

# Files read along with a scan: SPAR and SDAT, a JSON sidecar, a detached header's data.
_PARTNERS = {".spar", ".sdat", ".json", ".raw", ".zraw", ".gz", ".h2o", ".bval"}


def fingerprint(*values: Any) -> str:
    """A hash of plain values, arrays and dataclasses. A path stands for its content."""
    return hashlib.sha256(json.dumps(values, default=_plain).encode()).hexdigest()


def _plain(value: Any) -> Any:
    if isinstance(value, Path):
        return [_digest(file) for file in _files_behind(value)]
    if isinstance(value, np.ndarray | np.generic):
        return [
            value.shape,
            value.dtype.str,
            hashlib.sha256(np.ascontiguousarray(value).data).hexdigest(),
        ]
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value) if field.compare}
    return repr(value)


def _files_behind(path: Path) -> Iterator[Path]:
    if path.is_dir():
        yield from sorted(file for file in path.rglob("*") if file.is_file())
    elif images := nifti.image_files(path):
        yield from (*images, nifti.sidecar(path, ".json"))
        yield beside(path, ".bval", ".bvals") or nifti.sidecar(path, ".bval")
    elif not is_zip(path) and format_name(path) == "dicom":
        if is_index(path):
            yield from _files_behind(path.parent)
        else:  # One slice stands for its whole series.
            yield from sorted(file for file in path.parent.iterdir() if _is_slice(file))
    elif not path.suffix:  # Varian's and Bruker's "fid", whose header lies beside it
        yield from (path, *sorted(path.parent.glob("procpar")), *sorted(path.parent.glob("acq*")))
    else:
        others = path.parent.glob(f"{glob.escape(stem(path))}.*")
        yield from (path, *sorted(file for file in others if file.suffix.lower() in _PARTNERS))


def _is_slice(path: Path) -> bool:
    return not is_side_file(path.name) and format_name(path) == "dicom"


def _digest(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return "absent"
