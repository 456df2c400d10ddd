"""Sorting files into series, and finding the one that is meant."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_mrs.errors import InputError
from napari_mrs.progress import checkpoint

from .choices import Option, Select, choose
from .files import find_files, is_zip
from .frames import Frame, frames_of, grouped
from .instances import Instance, quiet

_STORAGE = "1.2.840.10008.5.1.4.1.1."
RTSTRUCT = f"{_STORAGE}481.3"
_OUTLINES = (f"{_STORAGE}66.4", f"{_STORAGE}66.7", RTSTRUCT)
_SCANS = re.compile(rf"{_STORAGE}(2|2\.[12]|4|4\.[14]|128|128\.1|130)")  # CT, MR and PET
_PROTOCOL = ("StudyInstanceUID", "ImageType", "RepetitionTime", "EchoTime", "FlipAngle", "Rows")


def is_outline(frame: Frame) -> bool:
    return frame.instance.sop_class in _OUTLINES


@contextmanager
def open_series(path: Path, select: Select, prefer_outline: bool = False) -> Iterator[list[Frame]]:
    """Yield the frames of one series. Their pixels can be read until the block ends."""
    with quiet(), find_files(path) as files:
        frames = _frames_in(map(Instance.open, files))
        if frames and path.is_file() and not is_zip(path) and not is_outline(frames[0]):
            frames = _with_rest_of_series(frames, path.parent)
        else:
            frames = choose("series", _options(frames, prefer_outline), select)
        yield frames


def _with_rest_of_series(frames: list[Frame], folder: Path) -> list[Frame]:
    if not (series := frames[0].instance.header.get("SeriesInstanceUID")):
        return frames
    with find_files(folder, recursive=False) as files:
        found = filter(None, map(Instance.open, files))
        return _frames_in(one for one in found if one.header.get("SeriesInstanceUID") == series)


def _frames_in(instances: Iterable[Instance | None]) -> list[Frame]:
    """The frames that have a place in the patient. A file that is there twice counts once."""
    frames = {}
    for done, instance in enumerate(instances):
        checkpoint("Reading DICOM headers", done)
        if instance is None:
            continue
        header, kind = instance.header, instance.sop_class
        if not (kind or instance.stored) or (_SCANS.fullmatch(kind) and not instance.stored):
            raise InputError("a DICOM file is cut short inside its header")
        if "BitsAllocated" in header or kind in _OUTLINES:
            for frame in filter(_is_usable, frames_of(instance)):
                identity = (frame.text("SOPInstanceUID") or done, frame.text("InstanceNumber"))
                frames[*identity, frame.index, frame.position] = frame
    return list(frames.values())


def _is_usable(frame: Frame) -> bool:
    """Screenshots, colour overlays and dose grids lie among a study's images."""
    placed = frame.position or frame.text("ImageOrientationPatient")
    plain = frame.text("SamplesPerPixel") != "3" and frame.text("Modality") != "RTDOSE"
    return is_outline(frame) or bool(placed and plain)


def _options(frames: list[Frame], prefer_outline: bool) -> list[Option[list[Frame]]]:
    if not frames:
        raise InputError("holds no greyscale DICOM image with a position, and no outline")
    # Each outline file stands alone, even if it shares its series.
    found = grouped(frames, lambda f: f.instance if is_outline(f) else f.text("SeriesInstanceUID"))
    series = sorted(found.values(), key=_number)
    outlines = any(is_outline(s[0]) for s in series) if prefer_outline else False
    outlines = outlines or all(is_outline(s[0]) for s in series)

    options = []
    for run in _runs(series):
        offered = is_outline(run[0][0]) == outlines
        if len(run) > 1:
            key = f"{_number(run[0])}-{_number(run[-1])}"
            options.append((key, [frame for one in run for frame in one], offered))
        # Two alike may be a scan that was repeated; more are the frames of one dynamic scan.
        options += [(str(_number(one)), one, offered and len(run) < 3) for one in run]
    repeats, seen = Counter(key for key, _, _ in options), Counter[str]()
    named = []
    for key, members, offered in options:
        seen[key] += 1
        first = members[0]
        name = first.impersonal(first.text("SeriesDescription")) or first.text("Modality")
        key += f".{seen[key]}" if repeats[key] > 1 else ""
        named.append(Option(key, members, name, offered))
    return named


def _number(series: list[Frame]) -> int:
    return int(series[0].number("SeriesNumber") or 0)


def _runs(series: list[list[Frame]]) -> Iterable[list[list[Frame]]]:
    """Group MR series that repeat one volume, as some scanners store each time point."""
    if len(series) == 1:
        return [series]
    runs: dict[object, list[list[Frame]]] = defaultdict(list)
    for index, frames in enumerate(series):
        first, places = frames[0], {tuple(round(x, 1) for x in f.position) for f in frames}
        words = re.sub(r"[\d.]+", "", first.text("SeriesDescription"))
        alike = (words, frozenset(places), *map(first.text, _PROTOCOL))
        one_volume = first.text("Modality") == "MR" and len(places) == len(frames)
        runs[alike if one_volume else index].append(frames)
    return runs.values()
