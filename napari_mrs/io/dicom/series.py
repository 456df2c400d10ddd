"""Sorting files into series, and asking the user where there is more than one to read."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from napari_mrs.errors import InputError, Remedy, UnstatedError
from napari_mrs.progress import checkpoint

from ..stated import Select
from .files import find_files, is_zip, quiet
from .header import Frame, Instance, frames_of, grouped

T = TypeVar("T")

_STORAGE = "1.2.840.10008.5.1.4.1.1."
RTSTRUCT = f"{_STORAGE}481.3"
_OUTLINES = (f"{_STORAGE}66.4", f"{_STORAGE}66.7", RTSTRUCT)
_SCANS = re.compile(rf"{_STORAGE}(2|2\.[12]|4|4\.[14]|128|128\.1|130)")  # CT, MR and PET
_PROTOCOL = ("StudyInstanceUID", "ImageType", "RepetitionTime", "EchoTime", "FlipAngle", "Rows")


@dataclass(frozen=True)
class Option(Generic[T]):
    """One answer to a key of `select`. The user may give its key, its name or its whole label."""

    key: str
    value: T
    name: str = ""
    offered: bool = True  # If not, it is not listed, and only its key chooses it.

    @property
    def label(self) -> str:
        return f"{self.key}: {self.name}" if self.name else self.key

    def answers_to(self, answer: object) -> bool:
        spellings = (self.key, self.name, self.label)
        return str(answer).strip().casefold() in (text.casefold() for text in spellings if text)


def choose(what: str, options: Sequence[Option[T]], select: Select) -> T:
    """The option that `select[what]` names, or else the only one on offer."""
    offered = [option for option in options if option.offered]
    matching, problem = offered, f"holds more than one {what}"
    if what in select:
        answer = select[what]
        matching = [option for option in options if option.key == str(answer).strip()]
        matching = matching or [option for option in offered if option.answers_to(answer)]
        problem = f"{what} {answer!r} matches {len(matching) or 'none'} of these"
    if len(matching) == 1:
        return matching[0].value
    labels = [option.label for option in offered]
    raise UnstatedError(
        f"{problem} ({'; '.join(labels)})",
        {f"select.{what}": labels},
        Remedy("select", f"choose with {{}} {what}=..."),
    )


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
            frames = choose("series", _series_options(frames, prefer_outline), select)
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
        if not (kind or instance.pixel_data) or (
            _SCANS.fullmatch(kind) and not instance.pixel_data
        ):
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


def _series_options(frames: list[Frame], prefer_outline: bool) -> list[Option[list[Frame]]]:
    if not frames:
        raise InputError("holds no greyscale DICOM image with a position, and no outline")
    # Each outline file stands alone, even if it shares its series.
    found = grouped(frames, lambda f: f.instance if is_outline(f) else f.text("SeriesInstanceUID"))
    series = sorted(found.values(), key=_series_number)
    outlines = any(is_outline(s[0]) for s in series) if prefer_outline else False
    outlines = outlines or all(is_outline(s[0]) for s in series)

    options = []
    for run in _dynamic_runs(series):
        offered = is_outline(run[0][0]) == outlines
        if len(run) > 1:
            key = f"{_series_number(run[0])}-{_series_number(run[-1])}"
            options.append((key, [frame for one in run for frame in one], offered))
        # Two like series may be a repeated scan; more are the time points of a dynamic one.
        options += [(str(_series_number(one)), one, offered and len(run) < 3) for one in run]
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


def _dynamic_runs(series: list[list[Frame]]) -> Iterable[list[list[Frame]]]:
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
