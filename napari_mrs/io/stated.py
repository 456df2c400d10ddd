"""What the user states because a file does not: the keywords of `read`, and how they are typed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import isclose
from numbers import Real
from typing import NamedTuple

from napari_mrs.errors import InputError, Remedy, UnstatedError

Select = Mapping[str, int | str]  # as in {"series": 4}


class Quantity(NamedTuple):
    meaning: str
    unit: str
    least: float
    most: float
    example: str
    tolerance: float  # within which the user's value agrees with the file's

    def allows(self, value: object) -> bool:
        return isinstance(value, Real) and self.least <= float(value) < self.most


# Each range covers every spectrometer, and still catches a value in Hz for MHz or in ms for s.
QUANTITIES = {
    "mhz": Quantity("frequency", "MHz", 9, 1500, "123.2 for 1H at 2.9 T", tolerance=0.5),
    "dwell": Quantity(
        "dwell time", "s", 1e-7, 0.02, "0.0005 for a width of 2000 Hz", tolerance=1e-6
    ),
    "echo_time": Quantity("echo time", "s", 0, 1, "0.03 for 30 ms", tolerance=0.001),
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

    def settle(self, name: str, found: float | None) -> float | None:
        """The file's value, else the user's. One that no scan could have counts as missing."""
        quantity, stated = QUANTITIES[name], getattr(self, name)
        if found is None or not quantity.allows(found):
            return None if stated is None else float(stated)
        if stated is not None and not isclose(
            stated, found, abs_tol=quantity.tolerance, rel_tol=0.005
        ):
            raise InputError(
                f"{name} is stated as {stated:g} {quantity.unit}, but the file gives {found:g}; "
                "state only what the file lacks"
            )
        return float(found)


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
