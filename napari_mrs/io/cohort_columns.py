"""The header of a cohort table: which row it is, and what each column means."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from napari_mrs.data import Channel, Direction, is_role, means_patient, plain_name
from napari_mrs.errors import InputError

from .cohort_paths import names_a_scan

# Columns that state what a file does not, with the factor from each unit that they may carry.
_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "μs": 1e-6}
NUMBERS = {"mhz": {"mhz": 1.0, "hz": 1e-6}, "dwell": _SECONDS, "echo_time": _SECONDS}
_FIXED = ("case", "patient", "label", "select", "water", *NUMBERS)
_SYNONYMS = {
    "case": ("cases", "case_id", "caseid", "case_name"),
    "spectra": ("spectrum",),
}
_HEADING = re.compile(r"(?P<name>.*?)\s*(?:[\[(](?P<details>[^\])]*)[\])])?", re.S)
_TITLE_ROWS = 50


@dataclass(frozen=True)
class Column:
    """One heading, such as ``psma [SUV, high]``."""

    heading: str
    name: str
    unit: str | None = None
    direction: Direction | None = None

    @classmethod
    def parse(cls, heading: str, others: list[str]) -> Self:
        match = _HEADING.fullmatch(heading)
        assert match
        name, unit = plain_name(match["name"]), None
        direction: Direction | None = None
        for detail in filter(None, map(str.strip, re.split("[,;]", match["details"] or ""))):
            if detail.lower() in ("high", "low"):
                direction = "high" if detail.lower() == "high" else "low"
            else:
                unit = detail
        for meant, synonyms in _SYNONYMS.items():
            if name in synonyms and meant not in map(plain_name, others):
                name = meant
        patients = sorted(filter(means_patient, others), key=lambda h: plain_name(h) != "patient")
        patients += [other for other in others if plain_name(other) == "id"]
        if patients[:1] == [heading]:
            name = "patient"
        return cls(heading, name, unit, direction)

    @property
    def fixed(self) -> bool:
        return self.name in _FIXED or is_role(self.name)

    @property
    def well_known(self) -> bool:
        return self.fixed or Channel.named(self.name, self.unit).kind is not None

    def holds_files(self, cells: list[str], folder: Path) -> bool:
        if self.fixed:
            return is_role(self.name)
        if self.well_known and any(re.search(r"[a-z].*[/\\]|[/\\].*[a-z]", c, re.I) for c in cells):
            return True
        return any(names_a_scan(cell, folder) for cell in set(cells))


def find_header(rows: list[list[str]], folder: Path) -> tuple[int, list[Column]]:
    """The index of the header, below any title, and its columns."""
    filled = [index for index, row in enumerate(rows) if any(row)][:_TITLE_ROWS]
    if not filled:
        raise InputError("the table is empty")
    candidates: list[tuple[int, int, int, list[Column]]] = []
    for index in filled:
        columns = [Column.parse(cell, rows[index]) for cell in rows[index]]
        known = sum(column.well_known for column in columns)
        if candidates and any(names_a_scan(cell, folder) for cell in rows[index] if cell):
            break
        candidates.append((known, sum(map(bool, rows[index])), -index, columns))
    _, _, index, columns = max(candidates, key=lambda candidate: candidate[:3])
    if any(cell.lower().endswith((".nii", ".gz", ".dcm")) for cell in rows[-index]):
        raise InputError(f"row {1 - index} holds files, but no row above names the columns")
    return -index, columns
