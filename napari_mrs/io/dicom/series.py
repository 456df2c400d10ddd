"""Sorting files into series, and asking the user where there is more than one to read."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydicom import Dataset, uid
from pydicom.filereader import read_partial

from napari_mrs.errors import InputError
from napari_mrs.progress import checkpoint

from ..choices import Option, choose
from ..stated import Select
from .files import Opener, find_files, is_index, is_zip, quiet
from .header import Frame, Instance, frames_of, grouped
from .runs import repeated_volumes, runs_of

_STORAGE = "1.2.840.10008.5.1.4.1.1."
RTSTRUCT = f"{_STORAGE}481.3"
OUTLINES = (f"{_STORAGE}66.4", f"{_STORAGE}66.7", RTSTRUCT)
_SCANS = re.compile(rf"{_STORAGE}(2|2\.[12]|4|4\.[14]|128|128\.1|130)")  # CT, MR and PET
_SERIES_UID = 0x0020000E


def is_outline(frame: Frame) -> bool:
    return frame.instance.sop_class in OUTLINES


@contextmanager
def open_series(path: Path, select: Select, prefer_outline: bool = False) -> Iterator[list[Frame]]:
    """Yield the frames of one series. Their pixels can be read until the block ends."""
    with quiet(), find_files(path) as files:
        frames, damaged = _frames_in(files)
        is_slice = path.is_file() and not (is_zip(path) or is_index(path))
        if not frames and damaged:
            raise next(iter(damaged.values()))
        if frames and is_slice and not is_outline(frames[0]):
            if series := frames[0].instance.header.get("SeriesInstanceUID"):
                with find_files(path.parent, recursive=False) as beside:
                    frames, damaged = _frames_in(beside, series)
        else:
            frames = choose("series", _series_options(frames, prefer_outline), select)
        for opener, error in damaged.items():
            if _may_be_wanted(opener, frames, is_slice or "series" in select, prefer_outline):
                raise error
        yield frames


def _frames_in(
    files: Iterable[Opener], series: str | None = None
) -> tuple[list[Frame], dict[Opener, Exception]]:
    """The frames that have a place in the patient, and the files that are damaged.

    A file that is there twice counts once.
    """
    frames, damaged = {}, {}
    for done, opener in enumerate(files):
        checkpoint("Reading DICOM headers", done)
        try:
            found = _frames_of_file(opener, series)
        except Exception as error:  # pydicom fails on a damaged file in every possible way.
            damaged[opener], found = error, []
        for frame in found:
            identity = (frame.text("SOPInstanceUID") or done, frame.text("InstanceNumber"))
            frames[*identity, frame.index, frame.position] = frame
    return list(frames.values()), damaged


def _frames_of_file(opener: Opener, series: str | None) -> list[Frame]:
    if (instance := Instance.open(opener)) is None:
        return []
    header, kind = instance.header, instance.sop_class
    if not instance.pixel_data and (not kind or _SCANS.fullmatch(kind)):
        raise InputError("a DICOM file is cut short inside its header")
    is_wanted = series is None or series == header.get("SeriesInstanceUID")
    if is_wanted and ("BitsAllocated" in header or kind in OUTLINES):
        return list(filter(_is_usable, frames_of(instance)))
    return []


def _may_be_wanted(damaged: Opener, chosen: list[Frame], named: bool, prefer_outline: bool) -> bool:
    """Whether a damaged file could belong to the series or, unless that was `named`, rival it."""
    if named and (series := _start_of(damaged, _SERIES_UID).get("SeriesInstanceUID")):
        return any(frame.text("SeriesInstanceUID") == series for frame in chosen)
    meta = getattr(_start_of(damaged, 0), "file_meta", {})
    kind = uid.UID(meta.get("MediaStorageSOPClassUID") or "")
    is_legible = kind.keyword or (kind and kind.is_private)
    if kind == chosen[0].instance.sop_class or not is_legible:
        return True
    if kind in OUTLINES:
        return prefer_outline or is_outline(chosen[0])
    is_image = _SCANS.fullmatch(kind) or kind == uid.ParametricMapStorage
    return bool(is_image) and not (prefer_outline and is_outline(chosen[0]))


def _start_of(damaged: Opener, last_tag: int) -> Dataset:
    """The attributes up to a tag, or none if the damage comes before their end."""
    passed = False

    def is_past(tag: int, vr: str | None, length: int) -> bool:
        nonlocal passed
        return (passed := tag > last_tag)

    with suppress(Exception), damaged() as file:
        start = read_partial(file, is_past, force=True)
        if passed:
            return start
    return Dataset()


def _is_usable(frame: Frame) -> bool:
    """Screenshots, colour overlays and dose grids lie among a study's images."""
    placed = frame.position or frame.text("ImageOrientationPatient")
    plain = frame.text("SamplesPerPixel") != "3" and frame.text("Modality") != "RTDOSE"
    return is_outline(frame) or bool(placed and plain)


def _series_options(frames: list[Frame], prefer_outline: bool) -> list[Option[list[Frame]]]:
    if not frames:
        raise InputError("holds no greyscale DICOM image with a position, and no outline")
    # Each outline file stands alone, even if it shares its series.
    found = grouped(frames, lambda f: f.instance if is_outline(f) else f.text("SeriesInstanceUID"))
    series = sorted(found.values(), key=_series_number)
    outlines = any(is_outline(s[0]) for s in series) if prefer_outline else False
    outlines = outlines or all(is_outline(s[0]) for s in series)

    options = []
    for volumes in repeated_volumes(series):
        offered, runs = is_outline(volumes[0][0]) == outlines, runs_of(volumes)
        # A pause may also be one for the injection, so the whole stays on offer.
        for run in runs if len(runs) == 1 else [*runs, volumes]:
            if len(run) > 1:
                key = f"{min(numbers := list(map(_series_number, run)))}-{max(numbers)}"
                options.append((key, [frame for one in run for frame in one], offered))
        # Two like series may be a repeated scan; more are the time points of a dynamic one.
        options += [(str(_series_number(s)), s, offered and len(r) < 3) for r in runs for s in r]
    repeats, seen = Counter(key for key, _, _ in options), Counter[str]()
    named = []
    for key, members, offered in options:
        seen[key] += 1
        first = members[0]
        name = first.impersonal(first.text("SeriesDescription")) or first.text("Modality")
        key += f".{seen[key]}" if repeats[key] > 1 else ""
        named.append(Option(key, members, name, offered))
    return named


def _series_number(series: list[Frame]) -> int:
    return int(series[0].number("SeriesNumber") or 0)
