"""DICOM's dates and times. Anonymisers mask, blank or shift them, so each part may be unknown."""

import re
from datetime import date, datetime, time, timedelta
from functools import lru_cache

DAY_S = 86400
NO_DATE = date(1, 2, 1)  # stands in where only the time of day is known

_TIME = re.compile(r"([01]\d|2[0-3])(?::?([0-5]\d)(?::?((?:[0-5]\d|60)(?:[.,]\d*)?))?)?")
_ZONE = re.compile(r"([-+])(0\d|1[0-4]):?([0-5]\d)$")


def date_in(text: str) -> date | None:
    """The day of a date or a date-time."""
    try:
        return date.fromisoformat(re.sub(r"^(\d{4})[-.](\d\d)[-.]", r"\1\2", text)[:8])
    except ValueError:
        return None


def zone_in(text: str) -> timedelta | None:
    """The offset from UTC with which a text ends."""
    if not (match := _ZONE.search(text)):
        return None
    return int(f"{match[1]}1") * timedelta(hours=int(match[2]), minutes=int(match[3]))


# Most values are the same in every slice. No birth date reaches these caches.
@lru_cache(256)
def from_time(text: str, day: str) -> datetime | None:
    """A time on a day, or None if there is no time of day."""
    if not (match := _TIME.fullmatch(text.strip())):
        return None
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in match.groups("0"))
    midnight = datetime.combine(date_in(day) or NO_DATE, time())
    return midnight + timedelta(hours=hours, minutes=minutes, seconds=seconds)


def from_date_time(text: str) -> datetime | None:
    """A date-time on the clock of its own zone. A date alone gives None, and not midnight."""
    return from_time(_ZONE.sub("", text[8:]), text[:8])


def seconds_of_day(moment: datetime) -> float:
    return (moment - datetime.combine(moment.date(), time())).total_seconds()


def clock_difference(later: datetime, earlier: datetime, earliest: float = -DAY_S / 2) -> float:
    """Seconds between two times of day, whatever their dates, and no fewer than `earliest`."""
    return (seconds_of_day(later) - seconds_of_day(earlier) - earliest) % DAY_S + earliest
