"""Measurements as a reader expects them: with their usual names, units and figures."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from napari_mrs.data import Table
from napari_mrs.spectra import metabolite_name

from .backdrops import channel_label
from .subject import Subject

LISTED = 12  # lesions
_MOST_CHANNELS, _MOST_CLASSES, _MOST_COLUMNS = 6, 3, 11
_OF_PET = {"max": "SUVmax", "suvpeak": "SUVpeak", "mean": "SUVmean", "tlg": "TLG"}
_UNITS = {"1e-6 mm2/s": "10⁻⁶ mm²/s"}


class Column(NamedTuple):
    heading: str
    unit: str
    cells: Sequence[str]
    is_text: bool = False


def figures(value: Any) -> str:
    """A number to three figures, and at most two decimals unless it is smaller than that."""
    if value is None or value != value:
        return "–"
    size = abs(value)
    if isinstance(value, int) or size >= 99.95:
        return f"{value:,.0f}".replace("-", "−")
    written = f"{value:.2g}" if 1e-4 <= size < 0.095 else f"{value:.{1 if size >= 9.995 else 2}f}"
    return written.replace("-", "−")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def ratio_name(key: str) -> str:
    return "/".join(map(metabolite_name, key.split("_")))


def pet_channels(row: Mapping[str, Any]) -> list[str]:
    """Those that were measured as SUV."""
    return [name.removesuffix("_tlg") for name in row if name.endswith("_tlg")]


def heading_of(column: str, row: Mapping[str, Any]) -> tuple[str, str]:
    """The heading and unit of a column of measurements, among those of `row`."""
    name, _, what = column.rpartition("_")
    if name in (pets := pet_channels(row)) and what in _OF_PET:
        return f"{name} " * (len(pets) > 1) + _OF_PET[what], "SUV × mL" * (what == "tlg")
    if part := re.fullmatch("volume_(?:(.+)_)?ml", column):
        return part[1] or "Volume", "mL"
    return f"{channel_label(name)} {what}", ""


def lesion_columns(subject: Subject, noun: str, most: int = LISTED) -> list[Column]:
    """Those that a report quotes. ``lesions.csv`` has the rest."""
    rows = subject.table[:most]

    def numbers(column: str) -> Column:
        return Column(*heading_of(column, rows[0]), [figures(row[column]) for row in rows])

    columns = [Column(noun, "", [str(row["lesion"]) for row in rows], is_text=True)]
    if subject.lesions is not None and len(subject.lesions.classes) > 1:
        columns.append(Column("Class", "", [row["class"] for row in rows], is_text=True))
    if rows[0].get("volume_ml") is not None:
        parts = [name for name in rows[0] if re.fullmatch("volume_.+_ml", name)]
        parts = [name for name in parts if any(row[name] for row in rows)]
        columns += map(numbers, ["volume_ml", *parts * (1 < len(parts) <= _MOST_CLASSES)])
        if "axial_diameter_mm" in rows[0]:
            both = "{axial_diameter_mm:.0f} × {perpendicular_diameter_mm:.0f}"
            columns.append(Column("Axial size", "mm", [both.format_map(row) for row in rows]))
        columns.append(Column("Longest", "mm", [f"{row['diameter_mm']:.0f}" for row in rows]))
        columns.append(Column("Centre", "RAS mm", [*map(_centre, rows)]))
    pets = pet_channels(rows[0])
    columns += [numbers(f"{name}_{what}") for name in pets[:2] for what in _OF_PET]
    units = {image.name: image.channel.unit or "" for image in subject.images}
    others = [name for name in _channels(rows[0]) if name not in pets[:2]]
    for name in sorted(others, key=lambda name: not units.get(name))[
        : _MOST_CHANNELS - 2 * bool(pets)
    ]:
        cells = [figures(row[f"{name}_mean"]) + "*" * _is_partial(row, name) for row in rows]
        unit = units.get(name, "")
        columns.append(Column(f"{channel_label(name)} mean", _UNITS.get(unit, unit), cells))
    return [c for c in columns if c.heading != "Centre" or len(columns) <= _MOST_COLUMNS]


def partly_covered(table: Table) -> list[str]:
    """The channels that lack data in a part of a listed lesion."""
    names = _channels(table[0]) if table else []
    return [channel_label(n) for n in names if any(_is_partial(row, n) for row in table[:LISTED])]


def _channels(row: Mapping[str, Any]) -> list[str]:
    return [name.removesuffix("_coverage") for name in row if name.endswith("_coverage")]


def _is_partial(row: Mapping[str, Any], channel: str) -> bool:
    return 0 < (row[f"{channel}_coverage"] or 0) < 0.99


def _centre(row: Mapping[str, Any]) -> str:
    return position([row[f"centre_{axis}_mm"] for axis in "ras"])


def position(ras: Sequence[float]) -> str:
    """As signed numbers. "L 28" would be read as a side, but the origin may lie anywhere."""
    return ", ".join(figures(round(mm)) for mm in ras)
