"""PET as body-weight SUV, by the rules of the IBSI-SUV manual (Vácha et al.)."""

import re
from dataclasses import asdict, dataclass, field
from datetime import datetime, time, timedelta
from functools import lru_cache
from typing import Any

import numpy as np

from napari_mrs.data import Volume
from napari_mrs.errors import InputError, Remedy
from napari_mrs.volumes import BODY_SIZES, body_size, mean_count_delay, suv_factor

from .header import DAY_S, Frame, clock_difference, tag_name
from .images import image_volume, rescale
from .stack import Stack

_PRIVATE_DECAY_TIMES = {"SIEMENS": "SiemensDecayDateTime", "GE": "GEScanDateTime"}
_EARLIEST_START_S = -900  # A dynamic scan starts a little before the injection.
_MOST_HALF_LIVES = 8
_EITHER_TIME = Remedy("injection_time", "give {} or {} to the SUV map", others=("uptake_min",))


@dataclass(frozen=True)
class Injection:
    """What the user gives by hand, which overrides the headers."""

    weight_kg: float | None = None
    dose_mbq: float | None = None
    injection_time: time | None = None
    uptake_min: float | None = None
    half_life_s: float | None = None


def read_pet(stack: Stack, given: Injection) -> Volume:
    frames = [frame for volume in stack.volumes for frame in volume]
    first = frames[0]
    corrections = first.text("CorrectedImage") or "ATTN"
    if "ATTN" not in corrections or first.text("AttenuationCorrected") == "NO":
        raise InputError("no SUV: the series is not corrected for attenuation")

    conversion = _Conversion(frames, given)
    scales = np.reshape([conversion.scale(frame) for frame in frames], (len(stack.volumes), -1, 2))
    by_hand = [name for name, value in asdict(given).items() if value is not None]
    if unused := [name for name in by_hand if name not in conversion.used]:
        raise InputError(f"the stored values are SUV already, so {unused[0]} would change nothing")
    header = conversion.used | ({"given": by_hand} if by_hand else {})
    if tracer := _tracer(first):
        header["tracer"] = tracer
    return image_volume(stack, scales, "SUV", **header)


def _tracer(frame: Frame) -> str:
    coded = frame.code("RadiopharmaceuticalCodeSequence", "CodeMeaning")
    name = frame.text("Radiopharmaceutical") or coded
    return "FDG" if re.search("fdg|deo?xy.?glu|desoxy.?glu", name, re.I) else frame.impersonal(name)


@lru_cache(16)
def _coded_unit(code: str) -> tuple[str, str]:
    """Units and SUV type, from Bq/ml, g/ml{SUVlbm(Janma)} or the older {SUVbw}g/ml."""
    code = re.sub("[/()]", "", code.upper())
    size = re.search("{SUV(.*)}", code)
    return re.sub("{.*}", "", code), size[1] if size else ""


def _missing(key: str, remedy: Remedy | None = None) -> InputError:
    return InputError(f"no SUV: {tag_name(key)} is missing or not positive", remedy)


def _give(keyword: str) -> Remedy:
    return Remedy(keyword, "give {} to the SUV map")


def _positive(frame: Frame, key: str, remedy: Remedy | None = None) -> float:
    if not 0 < (value := frame.number(key) or 0) < np.inf:
        raise _missing(key, remedy)
    return value


@dataclass
class _Conversion:
    """From stored values to SUV. It asks the headers only for what their units need."""

    frames: list[Frame]
    given: Injection
    used: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.first = self.frames[0]
        self.start = min(filter(None, (frame.acquired for frame in self.frames)), default=None)

    def scale(self, frame: Frame) -> tuple[float, float]:
        units, size = _coded_unit(frame.code("MeasurementUnitsCodeSequence"))
        mapped = units in ("BQML", "GML", "CM2ML") and not frame.text("Units")
        if not mapped:
            units, size = frame.text("Units") or frame.text("RescaleType"), frame.text("SUVType")
        slope, intercept = rescale(frame, mapped)
        factor = self._factor(frame, units, size)
        return slope * factor, intercept * factor

    def _factor(self, frame: Frame, units: str, size: str) -> float:
        if units == "BQML":
            return self._per_bq_ml(frame)
        if units in ("GML", "CM2ML"):
            return self._per_other_suv("BSA" if units == "CM2ML" else size or "BW")
        if units == "CNTS" and frame.made_by("PHILIPS"):
            if to_activity := frame.number("PhilipsToActivity"):
                return to_activity * self._per_bq_ml(frame)
            if to_suv := frame.number("PhilipsToSUV"):
                return to_suv * self._per_other_suv(size or "BW")
        raise InputError(
            f"no SUV: {tag_name('Units')} must be BQML, GML, CM2ML, or CNTS with a Philips scale "
            f"factor (7053,1000) or (7053,1009); found {frame.impersonal(units) or 'none'}"
        )

    def _value(self, keyword: str, key: str, in_grams_from: float = np.inf) -> float:
        """What was given, or else the header's value. Some scanners write the weight in grams."""
        if (value := getattr(self.given, keyword)) is None:
            value = _positive(self.first, key, _give(keyword))
            value /= 1000 if value >= in_grams_from else 1
        self.used[keyword] = value
        return value

    def _weight_kg(self) -> float:
        return self._value("weight_kg", "PatientWeight", in_grams_from=1000)

    def _half_life_s(self) -> float:
        return self._value("half_life_s", "RadionuclideHalfLife")

    def _dose_mbq(self) -> float:
        if (dose := self.given.dose_mbq) is None:
            dose = _positive(self.first, "RadionuclideTotalDose", _give("dose_mbq"))
            dose /= 1e6 if dose >= 1e4 else 1  # Classic files state Bq, and enhanced ones MBq.
        self.used["dose_mbq"] = dose
        return dose

    def _per_other_suv(self, size: str) -> float:
        if size == "BW":
            return 1
        if size not in BODY_SIZES:
            raise InputError(f"no SUV: {tag_name('SUVType')} must be BW, {', '.join(BODY_SIZES)}")
        height = _positive(self.first, "PatientSize")
        sex = self.first.text("PatientSex")
        if size != "BSA" and sex not in ("M", "F", "O"):
            raise InputError(f"no SUV: {tag_name('PatientSex')} must be M, F or O")
        weight = self._weight_kg()
        return weight / body_size(size, weight, height if height > 3 else 100 * height, sex)

    def _per_bq_ml(self, frame: Frame) -> float:
        weight, dose = self._weight_kg(), self._dose_mbq()
        if frame.text("DecayCorrection") == "ADMIN":
            self.used |= dict.fromkeys(("injection_time", "uptake_min", "half_life_s"))
            return suv_factor(weight, dose)
        half_life = self._half_life_s()
        decay_s = self._since_injection(self._decay_time(frame, half_life), half_life)
        return suv_factor(weight, dose, decay_s / half_life)

    def _decay_time(self, frame: Frame, half_life: float) -> datetime | None:
        """The moment at which the frame's activity is stated."""

        def mid_frame() -> datetime:
            if frame.acquired is None:
                raise _missing("AcquisitionTime")
            key = "ActualFrameDuration"
            if not frame.text(key) and frame.text("FrameAcquisitionDuration"):
                key = "FrameAcquisitionDuration"  # in a file of many frames
            delay = mean_count_delay(_positive(frame, key) / 1000, half_life)
            return frame.acquired + timedelta(seconds=delay)

        if corrected := frame.text("DecayCorrected"):
            key = "DecayCorrectionDateTime" if corrected == "YES" else "FrameReferenceDateTime"
            if (moment := frame.moment(key)) is None:
                raise _missing(key)
            return moment
        if (correction := frame.text("DecayCorrection")) == "NONE":
            return mid_frame()
        if correction != "START":
            raise InputError(f"no SUV: {tag_name('DecayCorrection')} must be START, ADMIN or NONE")
        if self.given.uptake_min is not None:
            return None
        for vendor, key in _PRIVATE_DECAY_TIMES.items():
            if frame.made_by(vendor) and (moment := frame.moment(key)):
                return moment
        series = frame.moment("SeriesTime", "SeriesDate")
        if series and self.start and abs(clock_difference(self.start, series)) < 1:
            return self.start
        if (offset := frame.number("FrameReferenceTime")) is None or frame.acquired is None:
            # A series time after the scan is that of some later processing.
            if series and self.start and clock_difference(self.start, series) > 0:
                return series
            key = "FrameReferenceTime" if frame.acquired else "AcquisitionTime"
            raise _missing(key, _give("uptake_min"))
        # GE counts the frame's reference time to its start; the others, to its mean count rate.
        reference = frame.acquired if frame.made_by("GE") else mid_frame()
        return reference - timedelta(milliseconds=offset)

    def _since_injection(self, moment: datetime | None, half_life: float) -> float:
        if self.given.uptake_min is not None:
            self.used["uptake_min"] = self.given.uptake_min
            late = (moment - self.start).total_seconds() if moment and self.start else 0
            return 60 * self.given.uptake_min + late
        assert moment is not None
        dated = self.first.moment("RadiopharmaceuticalStartDateTime")
        injected = dated or self.first.moment("RadiopharmaceuticalStartTime", "SeriesDate")
        if clock := self.given.injection_time:
            self.used["injection_time"] = clock.isoformat()
            injected = datetime.combine((dated or moment).date(), clock)
        if injected is None:
            raise _missing("RadiopharmaceuticalStartTime", _EITHER_TIME)
        if half_life < DAY_S / 2:
            # Such a tracer is imaged within a day, so ignore the dates, which anonymisers shift.
            seconds = clock_difference(moment, injected, earliest=_EARLIEST_START_S)
        elif dated:
            seconds = (moment - injected).total_seconds()
        else:
            raise _missing("RadiopharmaceuticalStartDateTime", _give("uptake_min"))
        if not _EARLIEST_START_S <= seconds <= _MOST_HALF_LIVES * half_life:
            raise InputError(
                f"no SUV: the injection at {injected:%H:%M} and the scan at {moment:%H:%M} are "
                f"{seconds / half_life:.3g} half-lives apart",
                _EITHER_TIME,
            )
        self.used["uptake_min"] = min(round(seconds / 60, 2), self.used.get("uptake_min", np.inf))
        return seconds
