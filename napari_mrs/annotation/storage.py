"""What has been painted on the cases of a cohort, kept in a folder as it is painted."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Literal, Self

import numpy as np
from platformdirs import user_data_path

from napari_mrs.data import Array, Cohort, Entry, Spectra, Volume, is_truth
from napari_mrs.errors import InputError
from napari_mrs.io import read, replacing, safe_name, write
from napari_mrs.pipeline import CORRECTIONS_FILE

from .autosave import AutosavedFile, flush, unsaved_in

Kind = Literal["truth", "mask"]

_DONE = "done"


def annotation_file(
    folder: Path, kind: Kind, continued: Array | None, notify: Callable[[str, str], object]
) -> AutosavedFile:
    """Where to save an annotation. A stored one is replaced only if it is blank or `continued`."""

    def may_replace(path: Path) -> bool:
        labels = getattr(read(path), "array", np.ones(1))
        return not labels.any() or (continued is not None and np.array_equal(labels, continued))

    return AutosavedFile(_file(folder, kind), write, may_replace, notify)


def load_annotation(folder: Path, kind: Kind) -> Volume | None:
    """The latest version, by this process or an earlier one, even if it could not be saved yet."""
    flush()
    if volume := unsaved_in(folder).get(_file(folder, kind)):
        return volume
    if not _file(folder, kind).exists():
        return None
    volume = read(_file(folder, kind))
    assert isinstance(volume, Volume)
    return volume


def has_strokes(folder: Path) -> bool:
    files = _file(folder, "truth"), _file(folder, "mask")
    return any(file in unsaved_in(folder) or file.exists() for file in files)


def recovery_folder(scan: Spectra | Volume) -> Path:
    """Where strokes on a scan outside any cohort are kept, under a hash of its values.

    Users' strokes and corrections are stored under it, so the hash must never change.
    """
    values = (
        scan.array if isinstance(scan, Volume) else scan.spectrum if scan.fid is None else scan.fid
    )
    sample = values[tuple(slice(None, None, 1 + size // 24) for size in values.shape)]
    digest = sha256(np.ascontiguousarray(sample).tobytes() + repr(scan.grid).encode())
    return user_data_path("napari-mrs", appauthor=False) / "strokes" / digest.hexdigest()[:24]


def _file(folder: Path, kind: Kind) -> Path:
    return folder / f"{kind}.nii.gz"


@dataclass(frozen=True)
class Annotations:
    """A cohort's annotations: in `folder`, a subfolder a case. The cohort's files never change."""

    cohort: Cohort
    folder: Path

    @classmethod
    def of(cls, cohort: Cohort, folder: str | PathLike[str] | None = None) -> Self:
        """By default the folder is beside the table: ``cohort_annotations`` for ``cohort.csv``."""
        if folder is None:
            if cohort.path is None:
                raise InputError("this cohort has no table, so name a folder for its annotations")
            folder = cohort.path.with_name(f"{cohort.path.stem}_annotations")
        return cls(cohort, Path(folder).expanduser().absolute())

    @property
    def writable(self) -> bool:
        existing = next(path for path in (self.folder, *self.folder.parents) if path.exists())
        return existing.is_dir() and os.access(existing, os.W_OK)

    def classes(self) -> tuple[str, ...]:
        """Those of the case painted last, so that the work goes on under the same names."""
        files = sorted(self.folder.glob("*/truth.nii.gz"), key=lambda file: file.stat().st_mtime)
        last = load_annotation(files[-1].parent, "truth") if files else None
        return last.classes if last else ()

    def folder_of(self, case: str) -> Path:
        return self.folder / safe_name(case)

    def is_started(self, case: str) -> bool:
        return has_strokes(self.folder_of(case))

    def is_done(self, case: str) -> bool:
        return (self.folder_of(case) / _DONE).exists()

    def mark(self, case: str, done: bool = True) -> None:
        marker = self.folder_of(case) / _DONE
        if done:
            self._check_saved(case)
            with replacing(marker) as draft:
                draft.touch()
        else:
            marker.unlink(missing_ok=True)

    def corrected(self) -> Cohort:
        """The cohort with the corrections that were made by hand to its spectra."""
        entries = []
        for entry in self.cohort:
            self._check_saved(entry.name)
            file = self.folder_of(entry.name) / CORRECTIONS_FILE
            entries.append(_with_files(entry, {"corrections": file}))
        return replace(self.cohort, entries=tuple(entries))

    def painted(self) -> Cohort:
        """The cases painted so far, with that as their only truth, and any mask that was drawn."""
        entries = []
        for entry in self.corrected():
            folder = self.folder_of(entry.name)
            if (strokes := load_annotation(folder, "truth")) and strokes.array.any():
                files = {name: path for name, path in entry.files.items() if not is_truth(name)}
                drawn = {"truth": _file(folder, "truth"), "mask": _file(folder, "mask")}
                entries.append(_with_files(replace(entry, files=files, outline_classes={}), drawn))
        if not entries:
            raise InputError("no case of the cohort has been painted yet")
        return Cohort(tuple(entries))

    def _check_saved(self, case: str) -> None:
        folder = self.folder_of(case)
        if unsaved_in(folder):
            flush()
        if unsaved_in(folder):
            raise InputError(f"the work on {case} is not saved yet; is the disk of {folder} full?")


def _with_files(entry: Entry, files: dict[str, Path]) -> Entry:
    found = {column: file for column, file in files.items() if file.exists()}
    return replace(entry, files={**entry.files, **found})
