"""One slice and its attributes, whether its file is classic or enhanced."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from datetime import datetime, timedelta
from functools import lru_cache
from typing import TypeVar

from napari_mrs.errors import InputError

from .header import Attributes
from .instances import Instance
from .tags import GROUPS

K = TypeVar("K", bound=Hashable)

DAY_S = 86400
_GROUPS = {name for name, _ in GROUPS.values()}
_IDENTITY = ("PatientName", "PatientID", "PatientBirthDate", "OtherPatientIDs", "OtherPatientNames")
_DATE_TIME = re.compile(r"(\d{4})(\d\d)(\d\d)(\d\d)?(\d\d)?(\d\d(?:\.\d*)?)? *([-+]\d{4})?")
_NO_DATE = "20000101"


def clock_difference(later: datetime, earlier: datetime, earliest: float = -DAY_S / 2) -> float:
    """Seconds between two times of day, whatever their dates, and no fewer than `earliest`."""
    return ((later - earlier).total_seconds() - earliest) % DAY_S + earliest


class Frame:
    """Attributes come from the frame's functional groups, then the shared ones, then the file."""

    def __init__(self, instance: Instance, index: int, attributes: Attributes) -> None:
        self.instance, self.index, self._attributes = instance, index, attributes
        self.position = self.numbers("ImagePositionPatient")  # of the first pixel, in LPS mm

    def items(self, key: str) -> list[Attributes]:
        return self._attributes.get(key, [])

    def text(self, key: str) -> str:
        """The value as DICOM writes it, with a backslash between several; "" if there is none."""
        return self._attributes.get(key, "")

    def numbers(self, key: str) -> tuple[float, ...]:
        return _numbers(self._attributes.get(key, ""))

    def number(self, *keys: str) -> float | None:
        """The first number under the first of `keys` that has one."""
        for key in keys:
            if key in self._attributes and (numbers := self.numbers(key)):
                return numbers[0]
        return None

    def code(self, key: str, part: str = "CodeValue") -> str:
        return items[0].get(part, "") if (items := self.items(key)) else ""

    def moment(self, key: str, date_key: str | None = None) -> datetime | None:
        """The scanner's clock, from a date-time or from a time and its date."""
        if not (text := self.text(key)):
            return None
        if date_key is not None:
            day = self.text(date_key) or self.text("StudyDate") or _NO_DATE
            text = day.replace(".", "") + text.replace(":", "")
        return _moment(text, self.text("TimezoneOffsetFromUTC"))

    @property
    def acquired(self) -> datetime | None:
        return (
            self.moment("FrameAcquisitionDateTime")
            or self.moment("AcquisitionTime", "AcquisitionDate")
            or self.moment("AcquisitionDateTime")
        )

    def made_by(self, vendor: str) -> bool:
        return self.text("Manufacturer").upper().startswith(vendor)

    def decoded(self, text: str) -> str:
        """Free text from this file, in the file's own character set."""
        if text.isascii() and text.isprintable():
            return text
        from pydicom.charset import convert_encodings, decode_bytes

        encodings = convert_encodings(self.text("SpecificCharacterSet").split("\\"))
        return decode_bytes(text.encode("latin-1"), encodings, set(b"^=\\"))

    def impersonal(self, text: str) -> str:
        """Free text from this file, or "" if someone typed the patient's identity into it."""
        text, identity = self.decoded(text), self.decoded(" ".join(map(self.text, _IDENTITY)))
        for word in re.findall(r"[^\W_]+", identity.casefold()):
            pattern = re.escape(word) if len(word) > 3 else rf"(?<![^\W_]){word}(?![^\W_])"
            if re.search(pattern, text.casefold()):
                return ""
        return "".join(filter(str.isprintable, text))


# Most values are the same in every slice. Neither cache is given a name or a birth date.
@lru_cache(256)
def _numbers(text: str) -> tuple[float, ...]:
    return tuple([float(part) for part in text.replace(",", ".").split("\\") if part])


@lru_cache(256)
def _moment(text: str, local_zone: str) -> datetime:
    if not (match := _DATE_TIME.fullmatch(text)):
        raise InputError("a date or time in the header is not of the form YYYYMMDD or HHMMSS")
    *whole, seconds, zone = match.groups("")
    year, month, day, hour, minute = (int(part or 0) for part in whole)
    moment = datetime(year, month, day, hour, minute) + timedelta(seconds=float(seconds or 0))
    if zone and local_zone:
        moment += datetime.strptime(zone, "%z") - datetime.strptime(local_zone, "%z")
    return moment


def frames_of(instance: Instance) -> list[Frame]:
    common = _flattened(instance.header)
    groups = common.get("PerFrameFunctionalGroupsSequence", ())
    if groups and len(groups) != (count := int(common.get("NumberOfFrames", 1))):
        raise InputError(f"the header gives {count} frames and describes {len(groups)}")
    each = [common | _flattened(own) for own in groups] or [common]
    return [Frame(instance, index, _with_agent(own)) for index, own in enumerate(each)]


def _flattened(attributes: Attributes) -> Attributes:
    flat = dict(attributes)
    for name in sorted(_GROUPS.intersection(attributes)):
        flat |= _flattened(attributes[name][0])
    return flat


def _with_agent(attributes: Attributes) -> Attributes:
    """Enhanced PET may list several injections, and each frame says which is its own."""
    agents = attributes.get("RadiopharmaceuticalInformationSequence", ())
    used = attributes.get("RadiopharmaceuticalAgentNumber")
    own = [agent for agent in agents if agent.get("RadiopharmaceuticalAgentNumber") == used]
    return attributes | (own or agents)[0] if agents else attributes


def grouped(frames: Iterable[Frame], key: Callable[[Frame], K]) -> dict[K, list[Frame]]:
    groups = defaultdict(list)
    for frame in frames:
        groups[key(frame)].append(frame)
    return dict(groups)
