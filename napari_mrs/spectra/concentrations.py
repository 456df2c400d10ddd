"""From fitted amounts to mM, against the water reference (Gasparovic 2006, for one tissue)."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from math import exp, inf
from numbers import Real
from typing import Any, Self

import numpy as np

from napari_mrs.data import Array, Metabolites, Spectra
from napari_mrs.errors import InputError

# T1 and T2 in s of water, and then of the singlets, by MHz. Each is a mean over grey and white
# matter of what is published for healthy adults.
_RELAXATION = {
    64: (0.9, 0.085, 1.4, 0.3),
    128: (1.1, 0.095, 1.35, 0.21),
    298: (1.7, 0.047, 1.6, 0.13),
}
_WATER_MM = (43_300 + 35_880) / 2  # grey and white matter (Ernst 1993)
_RANGES = {"water_mm": (1000, 60_000), "repetition_time": (0, 100)}  # Other times are under 10 s.
_MOST_CREATINE = 100 / _WATER_MM  # Brain has under 10 mM, and muscle under 40.


@dataclass(frozen=True)
class WaterScaling:
    """What mM rest on. Times are in s, and one T1 and one T2 stand for all metabolites."""

    water_mm: float
    water_t1: float
    water_t2: float
    metabolite_t1: float
    metabolite_t2: float
    repetition_time: float | None  # None takes everything as fully relaxed

    @classmethod
    def of(cls, prepared: Spectra, stated: Mapping[str, Any]) -> Self:
        """The usual values at the scan's field, but for those that are stated."""
        usual = _RELAXATION[min(_RELAXATION, key=lambda mhz: abs(mhz - (prepared.mhz or 128)))]
        scaling = cls(_WATER_MM, *usual, prepared.header.get("repetition_time"))
        for name, value in stated.items():
            if name not in asdict(scaling):
                raise InputError(f"{name} is no setting; expected {', '.join(asdict(scaling))}")
            least, most = _RANGES.get(name, (0, 10))
            if not (isinstance(value, Real) and least < float(value) < most):
                unit = "mM, such as 35880" if name == "water_mm" else "s, such as 0.08 for 80 ms"
                raise InputError(f"{name} must be in {unit}; got {value!r}")
        return replace(scaling, **stated)

    def visible(self, tissue: str, echo_time: float, repetition_time: float | None) -> float:
        """The share of the signal of the "water" or a "metabolite" that relaxation leaves."""
        t1, t2 = getattr(self, f"{tissue}_t1"), getattr(self, f"{tissue}_t2")
        return exp(-echo_time / t2) * (1 - exp(-(repetition_time or inf) / t1))


def is_unsuppressed(water: Array, creatine: Array) -> bool:
    """Whether a reference holds enough water to be one, and at the gain of the scan."""
    return not np.nanmedian(creatine / water) > _MOST_CREATINE


def amounts_in_mm(
    prepared: Spectra, found: Metabolites, **stated: Any
) -> tuple[dict[str, Array], str, dict[str, Any]]:
    """The fitted amounts, their unit, and what that rests on. With no water it is arbitrary."""
    scaling = WaterScaling.of(prepared, stated)
    if found.water is None:
        if stated:
            raise InputError(
                f"{prepared.name}: {', '.join(stated)} is for mM, which need a water reference"
            )
        return dict(found.amounts), "a.u.", {}
    echo_time = found.method["echo_time"]
    water_echo_time = found.method.get("water_echo_time") or echo_time
    water_repetition = found.method.get("water_repetition_time") or scaling.repetition_time
    seen = scaling.visible("water", water_echo_time, water_repetition)
    seen /= scaling.visible("metabolite", echo_time, scaling.repetition_time)
    factor = np.float32(scaling.water_mm * seen) / found.water
    record = asdict(scaling) | {"fluid_share": 0, "water_gain": "that of the scan"}
    return {key: amount * factor for key, amount in found.amounts.items()}, "mM", record


def scaling_in_words(record: Mapping[str, Any]) -> str:
    """What `amounts_in_mm` assumed, as a sentence."""
    water, own = (
        "/".join(f"{1000 * record[f'{what}_{time}']:g}" for time in ("t1", "t2"))
        for what in ("water", "metabolite")
    )
    seconds = record["repetition_time"]
    relaxed = f"a TR of {1000 * seconds:g} ms" if seconds else "full relaxation between scans"
    return (
        f"Concentrations were scaled to water, assuming {record['water_mm'] / 1000:.1f} M, no CSF, "
        f"equal receiver gain, {relaxed}, and T1/T2 of {water} ms for water and {own} ms for "
        "metabolites."
    )
