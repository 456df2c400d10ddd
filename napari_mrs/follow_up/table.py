"""The table of change: a row for each match, and the case's totals."""

from collections.abc import Mapping, Sequence
from math import hypot
from typing import Any

from napari_mrs.data import (
    NEW,
    NOT_ASSESSED,
    NOT_MATCHED,
    OUT_OF_VIEW,
    VANISHED,
    Array,
    Measure,
    Table,
)
from napari_mrs.pipeline import totals

from .channels import Pair
from .matching import Match
from .visits import CENTRE, Visit

UNCOUNTED = {
    OUT_OF_VIEW: "outside the other scan's field of view",
    NOT_ASSESSED: "which the other visit can neither confirm nor rule out",
}
_SPECK = 0.05  # of the case's volume. Lesions that add up to less cannot spoil its totals.
_MOSTLY = 0.5  # of a lesion's voxels. With so many lower bounds, its ratio has no known change
_SIZES = (
    Measure("volume_ml", "Volume", "mL", is_size=True),
    Measure("diameter_mm", "Longest diameter", "mm", is_size=True, is_main=False),
    Measure("axial_diameter_mm", "Axial diameter", "mm", is_size=True),
    Measure("perpendicular_diameter_mm", "Perpendicular diameter", "mm", True, is_main=False),
    Measure("diameter_product_mm2", "Product of diameters", "mm²", is_size=True),
)


class Tables:
    """Both visits' lesion tables, with each channel's columns under the name that they share."""

    def __init__(self, visits: Sequence[Visit], pairs: Sequence[Pair]) -> None:
        self.measures = _measures(visits[0], pairs)
        self._visits = visits
        self._tables = [_renamed(visit.table, pairs, side) for side, visit in enumerate(visits)]

    def row(self, number: int, match: Match, motion: Array) -> dict[str, Any]:
        members = before, after = self._members([match])
        is_known = match.status not in (*UNCOUNTED, NOT_MATCHED)
        sides = [self._together(rows) if rows or is_known else {} for rows in members]
        centre = [(before or after)[0][key] for key in CENTRE]
        if not before and None not in centre:
            centre = (motion @ [*centre, 1])[:3].tolist()
        return {
            "lesion": number,
            "status": match.status,
            "lesions_before": "+".join(map(str, match.before)),
            "lesions_after": "+".join(map(str, match.after)),
            **self._changes(sides, match.sizes_compare),
            "coverage": match.coverage,
            **dict(zip(CENTRE, centre, strict=True)),
        }

    def totals(self, found: Sequence[Match]) -> dict[str, Any]:
        if not self.measures:
            return {}
        members = self._members([match for match in found if match.status not in UNCOUNTED])
        are_all_left_out = bool(found) and not any(members)  # That is not 0 mL at both visits.
        sides = [
            {}
            if visit.lists_candidates or visit.is_undetermined or are_all_left_out
            else self._together(rows)
            for visit, rows in zip(self._visits, members, strict=True)
        ]
        unsure = self._members([match for match in found if not match.sizes_compare])
        unsure_ml = max(sum(row["volume_ml"] for row in rows) for rows in unsure)
        statuses = [match.status for match in found]
        return {
            "lesions_before": len(members[0]) if sides[0] else None,
            "lesions_after": len(members[1]) if sides[1] else None,
            **{
                f"lesions_{status}": None if NOT_MATCHED in statuses else statuses.count(status)
                for status in (NEW, VANISHED)
            },
            **self._changes(sides, unsure_ml <= _SPECK * (sides[0].get("volume_ml") or 0)),
        }

    def remarks(self, totals: Mapping[str, Any]) -> list[str]:
        bounds, noise = [], []
        for measure in (each for each in self.measures if each.is_main and each.is_ratio):
            own = {key.removeprefix(f"{measure.name}_"): value for key, value in totals.items()}
            if own["bound_before"] or own["bound_after"]:
                bounds.append(measure.label)
            elif own.get("sd_before") and own.get("sd_after") and own["change"] is not None:
                is_noise = abs(own["change"]) < 2 * hypot(own["sd_before"], own["sd_after"])
                noise += [measure.label] * is_noise
        sentences = {
            "Only a lower bound is known of {}, as the denominator was not detected.": bounds,
            "The change in {} is within twice the fit's standard deviation.": noise,
        }
        return [said.format(", ".join(labels)) for said, labels in sentences.items() if labels]

    def _members(self, found: Sequence[Match]) -> list[Table]:
        return [
            [table[number - 1] for match in found for number in match.sides[side]]
            for side, table in enumerate(self._tables)
        ]

    def _together(self, rows: Table) -> dict[str, Any]:
        """Several lesions as one. Diameters are summed, as RECIST and RANO sum them."""
        found = rows[0] if len(rows) == 1 else totals(rows) if rows else {}
        sizes = {m.name: [row.get(m.name) for row in rows] for m in self.measures if m.is_size}
        sums = {
            name: None if None in own else sum(filter(None, own), 0.0)
            for name, own in sizes.items()
        }
        return found | sums

    def _changes(self, sides: Sequence[Mapping[str, Any]], sizes_compare: bool) -> dict[str, Any]:
        columns: dict[str, Any] = {}
        for measure in self.measures:
            one, other = (side.get(measure.name) for side in sides)
            change = percent = None
            ratio = measure.name.removesuffix("_mean")
            bounds = [(side.get(f"{ratio}_bound_mean") or 0) >= _MOSTLY for side in sides]
            compares = not any(bounds) and (sizes_compare or not measure.is_size)
            if one is not None and other is not None and compares:
                change, percent = other - one, 100 * (other / one - 1) if one > 0 else None
            ends = {"before": one, "after": other, "change": change, "change_percent": percent}
            if measure.is_ratio:
                ends |= {"bound_before": bounds[0], "bound_after": bounds[1]}
            if measure.is_ratio and self._visits[0].is_one_voxel:
                sds = [side.get(f"{ratio}_sd_mean") for side in sides]
                ends |= {"sd_before": sds[0], "sd_after": sds[1]}
            columns |= {f"{measure.name}_{end}": value for end, value in ends.items()}
        return columns


def _measures(before: Visit, pairs: Sequence[Pair]) -> tuple[Measure, ...]:
    if before.lesions is None:
        return ()
    is_only_pet = sum(pair.is_pet for pair in pairs) == 1
    measured = [pair for pair in pairs if pair.before.name in before.channels]
    measured.sort(key=lambda pair: not pair.is_pet)
    sizes = [] if before.is_one_voxel else list(_SIZES)
    if before.is_spectral:  # Its voxels are too large for a diameter to mean much.
        sizes = [size._replace(is_main=size.name == "volume_ml") for size in sizes]
    return (*sizes, *(measure for pair in measured for measure in pair.measures(is_only_pet)))


def _renamed(table: Table, pairs: Sequence[Pair], side: int) -> Table:
    ends = ("mean", "max", "suvpeak", "tlg", "coverage", "bound_mean", "sd_mean")
    names = {f"{p.sides[side].name}_{end}": f"{p.name}_{end}" for p in pairs for end in ends}
    names |= {key: key for key in (*(size.name for size in _SIZES), *CENTRE)}
    rows = [{new: row[old] for old, new in names.items() if old in row} for row in table]
    for row in rows:
        if across := row["axial_diameter_mm"]:
            row["diameter_product_mm2"] = across * row["perpendicular_diameter_mm"]
    return rows
