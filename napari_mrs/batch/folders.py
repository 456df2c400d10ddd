"""Making a cohort table from a folder of scans."""

import logging
import re
from collections.abc import Hashable
from os import PathLike
from pathlib import Path

from napari_mrs.data import Cohort, Entry, Spectra, Volume, is_reserved_column, plain_name
from napari_mrs.errors import InputError
from napari_mrs.io import (
    format_name,
    format_of,
    is_side_file,
    read,
    read_cohort,
    scan_of,
    stem,
    write_cohort,
)
from napari_mrs.pipeline import holds_labels, modality_of
from napari_mrs.progress import checkpoint

log = logging.getLogger("napari_mrs")

_WATER = re.compile(r"(^|_)(water|wref|ref|h2o|w)(_|$)")


def cohort_in(folder: Path) -> Cohort:
    """The folder's ``cohort.csv``, which is first written from its scans if there is none."""
    table = folder / "cohort.csv"
    if not table.exists():
        write_cohort(find_cohort(folder), table)
    return read_cohort(table)


def find_cohort(folder: str | PathLike[str]) -> Cohort:
    """Make a cohort of a folder, with a case for each subfolder, or else for each file of spectra.

    A file's name, less that of its case, is its column: ``p01/p01_t2.nii.gz`` is ``t2``. Loose
    DICOM slices are ``pet``, ``ct`` or ``mr``. A label image is taken only if it is named mask,
    truth or histology, as it could be any of them.

    Parameters
    ----------
    folder
        The folder to look in.
    """
    folder = Path(folder).expanduser().absolute()
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    cases = {
        sub.name: scans for sub in _listed(folder) if _holds_a_case(sub) and (scans := _scans(sub))
    }
    if not cases:
        cases = {_name(scan): [scan] for scan in _scans(folder)}
    kinds: dict[str, str] = {}
    entries = []
    for done, (name, scans) in enumerate(cases.items()):
        checkpoint("Looking at the files", done, len(cases))
        entry = _entry(name, scans, kinds)
        entries += [entry] if "spectra" in entry.files or entry.channels else []
    if not entries:
        raise InputError(f"{folder}: expected a subfolder of scans for each case; found none")
    _tell_of_unclear(kinds)
    return Cohort(tuple(entries))


def case_in(folder: Path) -> Entry:
    """The one case whose scans a folder holds, named as in `find_cohort`."""
    kinds: dict[str, str] = {}
    entry = _entry(folder.name, _scans(folder), kinds)
    _tell_of_unclear(kinds)
    if not ("spectra" in entry.files or entry.channels):
        raise InputError(f"{folder}: expected a result, a cohort.csv or scans; found none")
    return entry


def _tell_of_unclear(kinds: dict[str, str]) -> None:
    if unclear := [column for column, kind in kinds.items() if kind == "labels"]:
        log.warning(
            "Left out %s: a label image is used only if it is named mask or truth.",
            ", ".join(unclear),
        )


def _listed(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if not (p.name[0] == "." or is_side_file(p.name)))


def _holds_a_case(path: Path) -> bool:
    return path.is_dir() and not path.name.endswith("_annotations")


def _scans(folder: Path) -> list[Path]:
    """One path a scan, where a header and its data share a stem."""
    return list({_name(path): path for path in _listed(folder) if format_of(path)}.values())


def _name(path: Path) -> str:
    """A DICOM file that is named by its UID ends in a number, which is no suffix."""
    return path.name if path.suffix[1:].isdigit() and "dicom" in format_name(path) else stem(path)


def _by_column(name: str, scans: list[Path]) -> dict[str, Path]:
    """A file goes by its name less the case's, and the slices of a DICOM series by its modality."""
    case_name = re.compile(rf"^{re.escape(name)}([\W_]+|$)|[\W_]+{re.escape(name)}$", re.I)
    series: dict[Hashable, list[Path]] = {}
    for path in scans:
        series.setdefault(scan_of(path), []).append(path)
    columns: dict[str, Path] = {}
    for path, *others in series.values():
        column = plain_name(case_name.sub("", _name(path)) or "image")
        if others and format_name(path) == "dicom" and isinstance(image := read(path), Volume):
            column = modality_of(image) or "image"
            if column in columns:
                raise InputError(
                    f"{name} holds the slices of several {column.upper()} series; put each in a "
                    "subfolder that is named for it, such as t2 or adc"
                )
        columns[column] = path
    return columns


def _entry(name: str, scans: list[Path], kinds: dict[str, str]) -> Entry:
    """`kinds` remembers what each column holds, so that only its first file is read."""
    found: dict[str, dict[str, Path]] = {"spectra": {}, "image": {}, "labels": {}, "role": {}}
    for column, path in _by_column(name, scans).items():
        if column not in kinds:
            kinds[column] = "role" if is_reserved_column(column) else _kind(read(path))
        found[kinds[column]][column] = path
    water = [path for column, path in found["spectra"].items() if _WATER.search(column)]
    spectra = [path for path in found["spectra"].values() if path not in water]
    files = found["image"] | found["role"]
    if len(spectra) + ("spectra" in files) > 1:
        names = ", ".join(path.name for path in spectra)
        raise InputError(
            f"{name} holds several sets of spectra ({names}); list the one to use in a cohort table"
        )
    files |= {"spectra": spectra[0]} if spectra else {}
    if "spectra" in files and len(found["image"]) == 1 and "anatomy" not in files:
        files["anatomy"] = files.pop(*found["image"])
    return Entry(name, name, files, stated={"water": water[0]} if len(water) == 1 else {})


def _kind(scan: Spectra | Volume) -> str:
    return "spectra" if isinstance(scan, Spectra) else "labels" if holds_labels(scan) else "image"
