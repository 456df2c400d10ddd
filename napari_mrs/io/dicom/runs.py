"""Dynamic scans that are stored as a series for each time point, and where one run of them ends."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from .clock import clock_difference
from .header import Frame

Series = list[Frame]

_PROTOCOL = ("StudyInstanceUID", "ImageType", "RepetitionTime", "EchoTime", "FlipAngle", "Rows")
_PAUSE = 2.5  # times the steps on either side. One lost time point doubles a step.


def repeated_volumes(series: list[Series]) -> Iterable[list[Series]]:
    """Group the MR series that share their protocol and positions. Any other stands alone."""
    if len(series) == 1:
        return [series]
    groups: dict[object, list[Series]] = defaultdict(list)
    for index, frames in enumerate(series):
        first, places = frames[0], {tuple(round(x, 1) for x in f.position) for f in frames}
        words = re.sub(r"[\d.]+", "", first.text("SeriesDescription"))
        alike = (words, frozenset(places), *map(first.text, _PROTOCOL))
        one_volume = first.text("Modality") == "MR" and len(places) == len(frames)
        groups[alike if one_volume else index].append(frames)
    return groups.values()


def runs_of(volumes: list[Series]) -> list[list[Series]]:
    """Cut the time points where the scan paused, or where one of its counters starts again."""
    firsts = [min(frames, key=lambda frame: frame.position) for frames in volumes]
    moments: list[Any] = [frame.acquired for frame in firsts]
    steps = []
    if None not in moments:
        seconds = np.array([clock_difference(moment, moments[0]) for moment in moments])
        order = np.argsort(seconds, kind="stable")  # Two runs may share their series numbers.
        volumes, firsts = [volumes[n] for n in order], [firsts[n] for n in order]
        steps = np.diff(seconds[order]).tolist()
    if not any(steps):
        steps = np.diff([frame.number("SeriesNumber") or 0 for frame in firsts]).tolist()
    starts = set(_pauses(steps))
    for key in ("SeriesDescription", "TemporalPositionIdentifier", "TriggerTime"):
        starts.update(restarts([frame.text(key) for frame in firsts]))
    return [volumes[start:end] for start, end in pairwise([0, *sorted(starts), len(volumes)])]


def restarts(counts: Sequence[Hashable]) -> list[int]:
    """The places at which a count is back at its first value."""
    return [n for n in range(1, len(counts)) if counts[n] == counts[0] != counts[n - 1]]


def _pauses(steps: Sequence[float]) -> list[int]:
    """A lone volume at either end is no run, but the scan before contrast or a late one."""
    return [
        n + 1
        for n in range(1, len(steps) - 1)
        if steps[n] > _PAUSE * max(steps[n - 1], steps[n + 1])
    ]
