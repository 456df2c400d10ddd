"""The injection of a PET tracer, and how long it had decayed when a frame's activity is stated."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from functools import cached_property
from math import inf, isclose
from typing import Any

from napari_mrs.errors import InputError, Remedy
from napari_mrs.volumes import mean_count_delay

from .clock import DAY_S, NO_DATE, clock_difference, date_in, seconds_of_day
from .header import Frame, tag_name

_TIME, _DATE_TIME = "RadiopharmaceuticalStartTime", "RadiopharmaceuticalStartDateTime"
_PRIVATE_DECAY_TIMES = {"SIEMENS": "SiemensDecayDateTime", "GE": "GEScanDateTime"}
_EARLIEST_START_S = -900  # A dynamic scan starts a little before the injection.
_MOST_HALF_LIVES = 8
_SAME_CLOCK_S = 60  # One of two tags may lack the seconds.
_LONGEST_WAIT_S = 4 * 3600  # of any usual protocol, from injection to scan or within a scan
_EITHER_TIME = Remedy("injection_time", "give {} or {} to the SUV map", others=("uptake_min",))
# By mass number and the element's first letters: "^18^Fluorine", "18F" and "F-18" all occur.
_HALF_LIVES_S = {
    ("11", "c"): 1221,
    ("13", "n"): 598,
    ("15", "o"): 122.2,
    ("18", "f"): 6586,
    ("64", "c"): 45720,
    ("68", "ga"): 4063,
    ("82", "r"): 75.5,
    ("89", "z"): 282_280,
    ("124", "i"): 360_800,
}


@dataclass(frozen=True)
class Given:
    """What the user gives by hand, which overrides the headers."""

    weight_kg: float | None = None
    dose_mbq: float | None = None
    injection_time: time | None = None
    uptake_min: float | None = None
    half_life_s: float | None = None


def contradiction(keys: tuple[str, str], *values: str, remedy: Remedy | None = None) -> InputError:
    """The error for two attributes that state one fact differently."""
    first, second = (f"{tag_name(k)} gives {v}" for k, v in zip(keys, values, strict=True))
    return InputError(f"no SUV: {first}, but {second}", remedy)


def positive(frame: Frame, key: str, remedy: Remedy | None = None) -> float:
    if (value := frame.number(key) or 0) <= 0:
        raise _missing(key, remedy)
    return value


def _missing(key: str, remedy: Remedy | None = None) -> InputError:
    return InputError(f"no SUV: {tag_name(key)} is missing or not valid", remedy)


def _give(keyword: str) -> Remedy:
    return Remedy(keyword, "give {} to the SUV map")


@dataclass
class Injection:
    """Each value is looked up when it is first needed, and noted in `used`."""

    frames: list[Frame]
    given: Given
    used: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def weight_kg(self) -> float:
        # Some scanners write grams.
        return self._value("weight_kg", "PatientWeight", lambda kg: kg / 1000 if kg >= 1000 else kg)

    @cached_property
    def dose_mbq(self) -> float:
        # Classic files state Bq, and enhanced ones MBq.
        return self._value(
            "dose_mbq", "RadionuclideTotalDose", lambda d: d / 1e6 if d >= 1e4 else d
        )

    @cached_property
    def half_life_s(self) -> float:
        return self._value("half_life_s", "RadionuclideHalfLife", self._checked_half_life)

    def half_lives(self, frame: Frame) -> float:
        """From the injection to the moment at which the frame's activity is stated."""
        if frame.text("DecayCorrection") == "ADMIN":
            self.used |= dict.fromkeys(("injection_time", "uptake_min", "half_life_s"))
            return 0
        half_life, moment = self.half_life_s, self._decay_time(frame)
        if self.given.uptake_min is not None:
            self.used["uptake_min"] = self.given.uptake_min
            late = clock_difference(moment, self._start) if moment and self._start else 0
            return (60 * self.given.uptake_min + late) / half_life
        assert moment is not None
        seconds = self._since_injection(moment)
        self.used["uptake_min"] = min(round(seconds / 60, 2), self.used.get("uptake_min", inf))
        return seconds / half_life

    def _value(self, keyword: str, key: str, convert: Callable[[float], float]) -> float:
        if (value := getattr(self.given, keyword)) is None:
            values = [convert(positive(f, key, _give(keyword))) for f in self._differing(key)]
            if not isclose(min(values), max(values), rel_tol=0.005):
                problem = f"as both {min(values):g} and {max(values):g}"
                raise InputError(
                    f"no SUV: the slices give {tag_name(key)} {problem}", _give(keyword)
                )
            value = values[0]
        self.used[keyword] = value
        return value

    def _differing(self, *keys: str) -> list[Frame]:
        """A frame for each value that the frames give."""
        return list({tuple(map(frame.text, keys)): frame for frame in self.frames}.values())

    def _checked_half_life(self, seconds: float) -> float:
        name = self.frames[0].code("RadionuclideCodeSequence", "CodeMeaning").lower()
        mass, element = "".join(re.findall(r"\d+", name)[:1]), re.sub("[^a-z]", "", name)
        for (known_mass, start), known in _HALF_LIVES_S.items():
            if mass == known_mass and element.startswith(start) and abs(seconds / known - 1) > 0.05:
                raise contradiction(
                    ("RadionuclideHalfLife", "RadionuclideCodeSequence"),
                    f"{seconds:g} s",
                    f"a nuclide of {known:g} s",
                    remedy=_give("half_life_s"),
                )
        return seconds

    @cached_property
    def _start(self) -> datetime | None:
        return _earliest(frame.acquired for frame in self.frames)

    def _decay_time(self, frame: Frame) -> datetime | None:
        """The moment at which the frame's activity is stated."""
        if corrected := frame.text("DecayCorrected"):
            key = "DecayCorrectionDateTime" if corrected == "YES" else "FrameReferenceDateTime"
            if (moment := frame.moment(key)) is None:
                raise _missing(key)
            return moment
        if (correction := frame.text("DecayCorrection")) == "NONE":
            if "DECY" in frame.text("CorrectedImage"):
                raise contradiction(("DecayCorrection", "CorrectedImage"), "NONE", "DECY")
            return self._mid_frame(frame)
        if correction != "START":
            raise InputError(f"no SUV: {tag_name('DecayCorrection')} must be START, ADMIN or NONE")
        return None if self.given.uptake_min is not None else self._scan_start(frame)

    def _scan_start(self, frame: Frame) -> datetime:
        start = self._start
        for maker, key in _PRIVATE_DECAY_TIMES.items():
            if frame.made_by(maker) and (moment := frame.moment(key)):
                if start and abs(clock_difference(start, moment)) > _LONGEST_WAIT_S:
                    raise _other_clocks(
                        (key, "AcquisitionTime"), moment, start, _give("uptake_min")
                    )
                return moment
        series = frame.moment("SeriesTime", "SeriesDate")
        if series and start and abs(clock_difference(start, series)) < 1:
            return start
        if (offset := frame.number("FrameReferenceTime")) is None or frame.acquired is None:
            # A series time after the scan is that of some later processing.
            if series and start and clock_difference(start, series) > 0:
                return series
            key = "FrameReferenceTime" if frame.acquired else "AcquisitionTime"
            raise _missing(key, _give("uptake_min"))
        # GE counts the frame's reference time to its start; the others, to its mean count rate.
        reference = frame.acquired if frame.made_by("GE") else self._mid_frame(frame)
        return reference - timedelta(milliseconds=offset)

    def _mid_frame(self, frame: Frame) -> datetime:
        if frame.acquired is None:
            raise _missing("AcquisitionTime")
        key = "ActualFrameDuration"
        if not frame.text(key) and frame.text("FrameAcquisitionDuration"):
            key = "FrameAcquisitionDuration"  # in a file of many frames
        delay = mean_count_delay(positive(frame, key) / 1000, self.half_life_s)
        return frame.acquired + timedelta(seconds=delay)

    def _since_injection(self, moment: datetime) -> float:
        injected, half_life = self._injected, self.half_life_s
        if half_life < DAY_S / 2:
            # Such a tracer is imaged within a day, so ignore the dates, which anonymisers shift.
            seconds = clock_difference(moment, injected, earliest=_EARLIEST_START_S)
        elif injected.date() == NO_DATE:
            raise _missing(_DATE_TIME, _give("uptake_min"))
        elif moment.date() == NO_DATE:
            raise _missing("AcquisitionDate", _give("uptake_min"))
        else:
            seconds = (moment - injected).total_seconds()
        times = f"the injection at {injected:%H:%M} and the scan at {moment:%H:%M}"
        # Midnight to the second is how anonymisers blank a clock, unless the other clock fits it.
        if not 0 < seconds <= _LONGEST_WAIT_S:
            if not all(map(seconds_of_day, (moment, self._start or moment))):
                problem = f"the time of the scan seems blanked, with {times}"
                raise InputError(f"no SUV: {problem}", _give("uptake_min"))
            if not (seconds_of_day(injected) or self.given.injection_time):
                problem = f"{tag_name(_TIME)} and {tag_name(_DATE_TIME)} seem blanked, with {times}"
                raise InputError(f"no SUV: {problem}", _EITHER_TIME)
        if not _EARLIEST_START_S <= seconds <= _MOST_HALF_LIVES * half_life:
            problem = f"{times} are {seconds / half_life:.3g} half-lives apart"
            raise InputError(f"no SUV: {problem}", _EITHER_TIME)
        return seconds

    @cached_property
    def _injected(self) -> datetime:
        """On the scanner's clock. Only the date-time can give the day."""
        self._check_scan_clock()
        day = date_in(self.frames[0].text(_DATE_TIME)) or NO_DATE
        if clock := self.given.injection_time:
            self.used["injection_time"] = clock.isoformat()
            return datetime.combine(day, clock)
        stated = []
        for frame in self._differing(_DATE_TIME, _TIME):
            if moment := frame.moment(_DATE_TIME):
                stated.append((_DATE_TIME, moment))
            if moment := frame.moment(_TIME, "SeriesDate"):
                stated.append((_TIME, datetime.combine(day, moment.time())))
        if not stated:
            problem = f"neither {tag_name(_TIME)} nor {tag_name(_DATE_TIME)} gives a time of day"
            raise InputError(f"no SUV: {problem}", _EITHER_TIME)
        (key, injected), *others = stated
        for other_key, other in others:
            if abs(clock_difference(injected, other)) >= _SAME_CLOCK_S:
                raise _other_clocks((key, other_key), injected, other, _EITHER_TIME)
        return injected

    def _check_scan_clock(self) -> None:
        keys = ("AcquisitionTime", "AcquisitionDateTime")
        plain = _earliest(frame.moment(keys[0], "AcquisitionDate") for frame in self.frames)
        dated = _earliest(frame.moment(keys[1]) for frame in self.frames)
        # The time is the one that is used, so a blanked date-time does no harm.
        if not (plain and dated and seconds_of_day(dated)):
            return
        if abs(clock_difference(plain, dated)) >= _SAME_CLOCK_S:
            raise _other_clocks(keys, plain, dated, _give("uptake_min"))


def _earliest(moments: Iterable[datetime | None]) -> datetime | None:
    """By the time of day, since a scan that passes midnight may have lost its dates."""
    known = list(dict.fromkeys(filter(None, moments)))
    return min(known, key=lambda moment: clock_difference(moment, known[0]), default=None)


def _other_clocks(
    keys: tuple[str, str], first: datetime, second: datetime, remedy: Remedy
) -> InputError:
    return contradiction(keys, f"{first:%H:%M:%S}", f"{second:%H:%M:%S}", remedy=remedy)
