"""Joining the files of a series, as DICOM and RDA export one for each transient."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from napari_mrs.data import Spectra
from napari_mrs.errors import Cancelled, InputError, UnstatedError
from napari_mrs.progress import checkpoint

from ..dicom.files import Opener
from ..limits import check_size
from ..stated import Stated
from .dimensions import chosen, sorted_by_sequence
from .positions import middle, sides


class Instance(NamedTuple):
    """One file, with its header read. Its spectra have their transients as the first dimension."""

    series: tuple[int, str]  # its number, and whatever else sets it apart
    number: int
    names: Sequence[object]  # of the sequence, the scanner's own first
    spectra: Callable[[Stated], Spectra]


@dataclass
class _Scan:
    """The files that measure the same thing."""

    series: tuple[int, str]
    names: Sequence[object]
    transients: list[Spectra]


def read_series(
    path: Path, files: Sequence[Opener], instance: Callable[[BinaryIO], Instance], stated: Stated
) -> Spectra:
    """The series that the user chose. A fault in another series does not matter."""
    sound: list[tuple[int, _Scan]] = []
    faults: dict[tuple[int, str], InputError] = {}
    values = 0
    for done, opener in enumerate(files):
        checkpoint("Reading spectra", done, len(files))
        with opener() as file, _named(name := Path(file.name).name, path):
            series, number, names, spectra = instance(file)
        try:
            with _named(name, path):
                transient = _with_own_echo_time(spectra, stated)
        except InputError as error:
            faults.setdefault(series, error)
        else:
            sound.append((number, _Scan(series, names, [transient])))
            check_size([values := values + prod(transient.shape)], 8)
    scans = [_Scan(series, (), []) for series in faults]
    for _, one in sorted(sound, key=lambda each: each[0]):
        if one.series in faults:
            continue
        if scan := next((scan for scan in scans if _is_repeat(scan, one)), None):
            scan.transients += one.transients
        else:
            scans.append(one)
    scans.sort(key=lambda scan: scan.series)
    labels = _labels([scan.series[0] for scan in scans])
    scan = scans[chosen("series", labels, stated.select.get("series"), by_index=False)]
    if scan.series in faults:
        raise faults[scan.series]
    joined, (first, *typed) = _joined(scan.transients), scan.names
    return sorted_by_sequence(joined, [first, joined.header.get("SequenceName"), *typed])


@contextmanager
def _named(name: str, path: Path) -> Iterator[None]:
    """Say which file of a folder or zip is at fault."""
    prefix = "" if name == path.name else f"{name}: "
    try:
        yield
    except InputError as error:
        error.args = (prefix + error.problem,)
        raise
    except (Cancelled, ImportError, MemoryError, OSError):
        raise
    except Exception as error:  # Its own words may quote the header.
        raise InputError(f"{prefix}damaged or cut short ({type(error).__name__})") from None


def _with_own_echo_time(spectra: Callable[[Stated], Spectra], stated: Stated) -> Spectra:
    """The user's echo time is checked only against the chosen series, but it can settle a doubt."""
    try:
        return spectra(replace(stated, echo_time=None))
    except UnstatedError:
        return spectra(stated)


def _is_repeat(one: _Scan, other: _Scan) -> bool:
    """Whether two files measure the same thing. Motion correction moves a voxel a little."""
    if one.series != other.series:
        return False
    first, scan = one.transients[0], other.transients[0]
    keys = ("shape", "dwell", "echo_time", "nucleus", "header")
    if any(getattr(first, key) != getattr(scan, key) for key in keys):
        return False
    if first.affine is None or scan.affine is None:
        return first.affine is scan.affine
    moved = np.linalg.norm(middle(first.affine) - middle(scan.affine))
    size = sides(first.affine)
    return bool(moved < size.min() / 2 and np.abs(size - sides(scan.affine)).max() < 1)


def _labels(numbers: list[int]) -> list[str]:
    """Series numbers, and 30.1, 30.2, ... where a number stands for several scans."""
    seen: Counter[int] = Counter()
    labels = []
    for number in numbers:
        seen[number] += 1
        labels.append(f"{number}.{seen[number]}" if numbers.count(number) > 1 else str(number))
    return labels


def _joined(scans: list[Spectra]) -> Spectra:
    if len(scans) == 1:
        return scans[0]
    fid = np.concatenate([scan.fid for scan in scans if scan.fid is not None], axis=3)
    waters = [scan.water for scan in scans if scan.water is not None]
    return replace(scans[0], fid=fid, water=_joined(waters) if waters else None)
