"""What has been drawn on the cases of a cohort, kept in a folder as it is drawn."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from math import inf
from os import PathLike
from pathlib import Path
from typing import Literal, Self, get_args

import numpy as np
from platformdirs import user_data_path

from napari_mrs.data import Array, Cohort, Entry, Spectra, Volume, is_truth
from napari_mrs.errors import InputError
from napari_mrs.io import read, replacing, safe_name, write
from napari_mrs.pipeline import CORRECTIONS_FILE

from .autosave import AutosavedFile, file_stamp, flush, unsaved_in
from .finished import as_annotation, as_outline

Kind = Literal["truth", "mask", "outline"]  # "truth" is the strokes, which teach a classifier

_TRUTHS: tuple[Kind, ...] = ("outline", "truth")
_DONE = "done"


def annotation_file(
    folder: Path, kind: Kind, continued: Array | None, notify: Callable[[str, str], object]
) -> AutosavedFile:
    """Where to save an annotation. A stored one is replaced only if it is blank or `continued`."""

    def may_replace(path: Path) -> bool:
        labels = _read(path, kind).array
        return not labels.any() or (continued is not None and np.array_equal(labels, continued))

    writer = _write_outline if kind == "outline" else write
    return AutosavedFile(_file(folder, kind), writer, may_replace, notify)


def _write_outline(labels: Volume, path: Path) -> None:
    """With 0 for normal tissue, as other programs expect. A blank one says nothing of any voxel."""
    write(as_outline(labels) if labels.array.max() else labels, path)


def _read(path: Path, kind: Kind) -> Volume:
    if not isinstance(volume := read(path), Volume):
        raise InputError(f"{path}: expected labels; found spectra")
    return as_annotation(volume) if kind == "outline" and not volume.classes else volume


def load_annotation(folder: Path, kind: Kind) -> Volume | None:
    """The latest version, by this process or an earlier one, even if it could not be saved yet.

    An outline comes numbered as a result is, with 1 for normal tissue.
    """
    flush()
    if volume := unsaved_in(folder).get(_file(folder, kind)):
        return volume
    return _read(file, kind) if (file := _file(folder, kind)).exists() else None


def has_annotation(folder: Path, *kinds: Kind) -> bool:
    """Whether one of these kinds is stored, or of any kind."""
    files = [_file(folder, kind) for kind in kinds or get_args(Kind)]
    return any(file in unsaved_in(folder) or file.exists() for file in files)


def recovery_folder(scan: Spectra | Volume) -> Path:
    """Where the work on a scan outside any cohort is kept, under a hash of its values.

    Users' drawings and corrections are stored under it, so the hash must never change.
    """
    values = (
        scan.array if isinstance(scan, Volume) else scan.spectrum if scan.fid is None else scan.fid
    )
    sample = values[tuple(slice(None, None, 1 + size // 24) for size in values.shape)]
    digest = sha256(np.ascontiguousarray(sample).tobytes() + repr(scan.grid).encode())
    return user_data_path("napari-mrs", appauthor=False) / "strokes" / digest.hexdigest()[:24]


def drawing_folder(scans: Sequence[Spectra | Volume]) -> Path:
    """Where the last drawing on any of a case's scans was saved, or else the first scan's place.

    A drawing lies in the patient, so it is of no use once its scan has another position. Those
    of format version 1 are in the recovery folder itself.
    """
    folders = []
    for scan in scans:
        own = recovery_folder(scan)
        if scan.affine is not None:
            corners = scan.grid.corners.round(1) + 0.0  # Adding turns -0 into 0.
            folders.append(own / f"position_{sha256(corners.tobytes()).hexdigest()[:8]}")
        folders.append(own)
    return max(folders, key=_last_drawn)


def _last_drawn(folder: Path) -> float:
    files = [_file(folder, kind) for kind in get_args(Kind)]
    if not unsaved_in(folder).keys().isdisjoint(files):
        return inf
    return max((stamp[1] for stamp in map(file_stamp, files) if stamp), default=0)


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
        return has_annotation(self.folder_of(case))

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
        """The cases drawn on so far, with any mask that was drawn.

        A case's only truth is its outline or, if it has none, its strokes.
        """
        entries = []
        for entry in self.corrected():
            folder = self.folder_of(entry.name)
            if kind := next((kind for kind in _TRUTHS if _is_drawn(folder, kind)), None):
                files = {name: path for name, path in entry.files.items() if not is_truth(name)}
                drawn = {"truth": _file(folder, kind), "mask": _file(folder, "mask")}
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


def _is_drawn(folder: Path, kind: Kind) -> bool:
    labels = load_annotation(folder, kind)
    return labels is not None and bool(labels.array.max())


def _with_files(entry: Entry, files: dict[str, Path]) -> Entry:
    found = {column: file for column, file in files.items() if file.exists()}
    return replace(entry, files={**entry.files, **found})
