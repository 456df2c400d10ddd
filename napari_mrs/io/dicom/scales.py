"""From stored values to real ones: the rescale and real-world value mappings (PS3.3 C.7.6.16)."""

import re
from dataclasses import dataclass, replace
from math import inf
from typing import NamedTuple, Self

import numpy as np

from napari_mrs.data import Array, standard_unit
from napari_mrs.errors import InputError

from ..choices import Option, choose
from ..stated import Select
from .header import Frame, tag_name

_STANDARD_UNITS = ("1e-6 mm2/s", "1/min", "Bq/mL")
_TIME_UNITS = ("ms", "s")
_NO_UNIT = ("", "1", "[arb'U]", "US")


class Piece(NamedTuple):
    """The real values of the stored ones from `first` to `last`: a line, or else a table."""

    slope: float = 1
    intercept: float = 0
    first: float = -inf
    last: float = inf
    table: tuple[float, ...] = ()

    def overlaps(self, other: Self) -> bool:
        return self.first <= other.last and other.first <= self.last


@dataclass(frozen=True)
class Scale:
    """Stored values that lie in no piece have no real value, and become NaN."""

    pieces: tuple[Piece, ...] = (Piece(),)
    unit: str | None = None
    label: str = ""
    factor: float = 1

    def times(self, factor: float) -> Self:
        return replace(self, factor=self.factor * factor)

    @property
    def slope(self) -> float | None:
        """None unless the scale is one line."""
        is_line = len(self.pieces) == 1 and not self.pieces[0].table
        return self.pieces[0].slope * self.factor if is_line else None

    @property
    def changes_nothing(self) -> bool:
        return self.factor == 1 and self.pieces == (Piece(),)

    def apply(self, stored: Array, out: Array) -> None:
        if (slope := self.slope) is not None:
            _, intercept, first, last, _ = self.pieces[0]
            out[:] = stored
            if slope != 1:
                out *= slope
            if intercept:
                out += intercept * self.factor
            if last < inf:
                out[(stored < first) | (stored > last)] = np.nan
            return
        out[:] = np.nan
        for slope, intercept, first, last, table in self.pieces:
            values = stored[inside := (first <= stored) & (stored <= last)].astype(float)
            if table:
                values = np.array(table)[(values - first).astype(int)]
            out[inside] = (values * slope + intercept) * self.factor


def scale_of(frame: Frame, select: Select) -> Scale:
    """A mapping replaces the rescale, unless only the rescale has a unit."""
    mapped = mappings(frame)
    with_unit = [scale for scale in mapped if scale.unit]
    if not with_unit and (not mapped or _rescale_unit(frame)):
        return rescale(frame)
    mapped = with_unit or mapped
    units = [standard_unit(scale.unit)[0] for scale in mapped]
    # One quantity may come in several units.
    alike = len(set(units)) == 1 and len({scale.unit for scale in mapped}) == len(mapped)
    if alike and "mapping" not in select:
        return mapped[0]
    options = [Option(str(n), one, one.label or one.unit or "") for n, one in enumerate(mapped, 1)]
    return choose("mapping", options, select)


def rescale(frame: Frame) -> Scale:
    return Scale((_line(frame, "Rescale", usual_slope=1),), _rescale_unit(frame))


def _rescale_unit(frame: Frame) -> str | None:
    """The rescale type is free text, which mostly says nothing: US, normalized, none."""
    unit = re.sub(r"[.*^ ]", "", frame.text("RescaleType"))
    return unit if _is_known(unit) else None


def mappings(frame: Frame) -> list[Scale]:
    """Items that share a unit, and no stored value, are the pieces of one mapping."""
    found: list[Scale] = []
    for item in map(frame.with_attributes, frame.items("RealWorldValueMappingSequence")):
        unit, factor = _unit(item)
        if (piece := _piece(item, needed=bool(unit))) is None:
            continue
        for index, scale in enumerate(found):
            if (scale.unit, scale.factor) == (unit, factor) and not any(
                map(piece.overlaps, scale.pieces)
            ):
                found[index] = replace(scale, pieces=(*scale.pieces, piece))
                break
        else:
            found.append(Scale((piece,), unit, frame.impersonal(item.text("LUTLabel")), factor))
    # Writers round the range of floats to whole numbers, and Philips leaves that of a plain
    # image at 12 bits. One line needs no range.
    return [
        replace(scale, pieces=(Piece(*scale.pieces[0][:2]),))
        if scale.slope and (not scale.unit or frame.instance.holds_floats)
        else scale
        for scale in found
    ]


def _piece(item: Frame, needed: bool) -> Piece | None:
    first, last = (
        item.number(*(f"{kind}RealWorldValue{end}ValueMapped" for kind in ("DoubleFloat", "")))
        for end in ("First", "Last")
    )
    if item.text("PixelRepresentation") == "1":  # An implicit VR leaves their sign open.
        first, last = (
            end - 2**16 if end and 2**15 <= end < 2**16 else end for end in (first, last)
        )
    if table := item.numbers("RealWorldValueLUTData"):
        if first is None or last != first + len(table) - 1:
            raise InputError(
                f"{tag_name('RealWorldValueLUTData')} has {len(table)} values, "
                f"for the stored values from {first} to {last}"
            )
        return Piece(first=first, last=last, table=table)
    if not (needed or item.number("RealWorldValueSlope")):
        return None
    line = _line(item, "RealWorldValue")
    if first is None or last is None or first >= last:
        return line
    return line._replace(first=first, last=last)


def _line(frame: Frame, prefix: str, usual_slope: float | None = None) -> Piece:
    slope, intercept = (
        frame.number(key) if frame.text(key) else usual
        for key, usual in ((f"{prefix}Slope", usual_slope), (f"{prefix}Intercept", 0))
    )
    if not slope:
        raise InputError(f"{tag_name(f'{prefix}Slope')} must be a number other than 0")
    if intercept is None:
        raise InputError(f"{tag_name(f'{prefix}Intercept')} must be a number")
    return Piece(slope, intercept)


def _unit(item: Frame) -> tuple[str | None, float]:
    """A mapping's unit from its UCUM code, and any power of ten that belongs in the values."""
    key = "MeasurementUnitsCodeSequence"
    code = item.code(key) or item.code(key, "LongCodeValue")
    if re.search("{SUV", code, re.I):  # The annotation says by which body size.
        return "SUV" if "{suvbw}" in code.lower() else item.impersonal(code), 1
    if "counts}" in code:  # Counts a second are no rate constant.
        return None, 1
    code = re.sub(r"{.*?}", "", code)
    for text in (code, item.code(key, "CodeMeaning")):
        if _is_known(unit := re.sub(r"[.*^ ]", "", text)):
            return unit, 1
    factor = 1.0
    if power := re.match(r"10[*^]([-+]?\d\d?)[. ]?", code):
        code, factor = code[power.end() :], 10.0 ** int(power[1])
    is_ucum = item.code(key, "CodingSchemeDesignator") in ("UCUM", "")
    if code in _NO_UNIT or not is_ucum:
        return None, factor
    return item.impersonal(code) or None, factor


def _is_known(unit: str) -> bool:
    return unit in _TIME_UNITS or standard_unit(unit)[0] in _STANDARD_UNITS


def philips_gain(frame: Frame, scale: Scale) -> float | None:
    """The scaled value over the scanner's own, which alone compares between series.

    Philips scales each series to fill the range of stored values (Chenevert et al. 2014).
    """
    own_slope = frame.number("PhilipsScaleSlope") if frame.made_by("PHILIPS") else None
    if scale.unit or not (own_slope and scale.slope) or own_slope < 0:
        return None
    return scale.slope * own_slope
