"""What the user states because a file does not: the keywords of `read`, and how they are typed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import isclose
from numbers import Real
from typing import NamedTuple

from napari_mrs.errors import InputError, Remedy, UnstatedError

Select = Mapping[str, int | str]  # as in {"series": 4}
# What a file gives of a quantity: a value, or a value for each of the fields that state it.
Found = float | Mapping[str, float | None] | None


class Quantity(NamedTuple):
    meaning: str
    unit: str
    least: float
    most: float
    example: str
    tolerance: float  # within which two values agree
    least_in_file: float = 0

    def allows(self, value: object) -> bool:
        return isinstance(value, Real) and self.least <= float(value) < self.most

    def is_credible(self, found: float) -> bool:
        return self.allows(found) and found >= self.least_in_file

    def agree(self, one: float, other: float) -> bool:
        return isclose(one, other, abs_tol=self.tolerance, rel_tol=0.005)


# Each range covers every spectrometer, and still catches a value in Hz for MHz or in ms for s.
QUANTITIES = {
    "mhz": Quantity("frequency", "MHz", 9, 1500, "123.2 for 1H at 2.9 T", tolerance=0.5),
    "dwell": Quantity(
        "dwell time", "s", 1e-7, 0.02, "0.0005 for a width of 2000 Hz", tolerance=1e-6
    ),
    # Exporters write 0 for an unknown echo time, and seconds in fields that are meant for ms.
    "echo_time": Quantity(
        "echo time", "s", 0, 1, "0.03 for 30 ms", tolerance=0.001, least_in_file=0.0005
    ),
}


@dataclass(frozen=True)
class Stated:
    """The keywords of `read`, as the formats get them."""

    mhz: float | None = None
    dwell: float | None = None  # s
    echo_time: float | None = None  # s
    select: Select = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, quantity in QUANTITIES.items():
            value = getattr(self, name)
            if value is not None and not quantity.allows(value):
                raise InputError(
                    f"{name} must be the {quantity.meaning} in {quantity.unit}, "
                    f"such as {quantity.example}; got {value!r}"
                )
        if not isinstance(self.select, Mapping):
            raise InputError(f"select must be a mapping such as {{'edit': 0}}; got {self.select!r}")

    def settle(self, name: str, found: Found) -> float | None:
        """The file's value, else the user's. One that no scan could have counts as missing.

        Where the file's fields contradict each other, the user must say what is right.
        """
        quantity, stated = QUANTITIES[name], getattr(self, name)
        if not (sources := credible(name, found)):
            return None if stated is None else float(stated)
        (first, value), *others = sources.items()
        for source, other in others:
            if quantity.agree(value, other):
                continue
            if stated is None:
                both = f"{first} gives {value:g} {quantity.unit}, but {source} {other:g}"
                raise unstated([name], f"{both}, for the")
            return next((v for v in sources.values() if quantity.agree(v, stated)), float(stated))
        if stated is not None and not quantity.agree(stated, value):
            raise InputError(
                f"{name} is stated as {stated:g} {quantity.unit}, but the file gives {value:g}; "
                "state only what the file lacks"
            )
        return value


def credible(name: str, found: Found) -> dict[str, float]:
    """The values of a quantity that a scan could have, by the field that gives each."""
    sources = found if isinstance(found, Mapping) else {"the header": found}
    return {
        source: float(value)
        for source, value in sources.items()
        if value is not None and QUANTITIES[name].is_credible(value)
    }


def unstated(names: list[str], why: str = "the file gives no") -> UnstatedError:
    """The error that asks for these keywords of `read`."""
    meanings = " or ".join(QUANTITIES[name].meaning for name in names)
    settings = " and ".join(f"{{}} in {QUANTITIES[name].unit}" for name in names)
    remedy = Remedy(names[0], f"give {settings}, or use a cohort column", others=tuple(names[1:]))
    return UnstatedError(f"{why} {meanings}", dict.fromkeys(names, ()), remedy)


def parse_pair(text: str, what: str) -> tuple[str, str]:
    """``NAME=VALUE``, as users type it in a cell or an option. `what` names it in an error."""
    name, equals, value = map(str.strip, text.partition("="))
    if not (name and equals):
        raise InputError(f"{what} must be written NAME=VALUE; got {text!r}")
    return name, value


def parse_pairs(text: str, what: str) -> dict[str, str]:
    """``edit=0, dyn=1`` as a dict, with its names in lower case."""
    parts = [part for part in re.split("[,;](?=[^,;]*=)", text.strip(" ,;")) if part.strip()]
    pairs = {name.lower(): value for name, value in (parse_pair(part, what) for part in parts)}
    if len(pairs) < len(parts) or not all(pairs.values()):
        raise InputError(f"{what} must give each NAME one VALUE; got {text!r}")
    return pairs


def parse_select(text: str) -> dict[str, int | str]:
    pairs = parse_pairs(text, "select").items()
    return {name: int(value) if value.isdecimal() else value for name, value in pairs}
