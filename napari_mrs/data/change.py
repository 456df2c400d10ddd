"""The change between two visits of one patient."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .findings import Table
from .volume import Array, Volume

# The status of a row. In the first four the lesion is at both visits.
MATCHED, MERGED, SPLIT, REGROUPED = "matched", "merged", "split", "merged and split"
NEW, VANISHED = "new", "vanished"
OUT_OF_VIEW, NOT_ASSESSED, NOT_MATCHED = "outside field of view", "not assessed", "not matched"

FROM_SPECTRA = "from_spectra"  # in the header of a map of metabolite ratios


class Measure(NamedTuple):
    """A quantity that is compared. Its columns add ``_before``, ``_after``, ``_change`` and
    ``_change_percent`` to its name."""

    name: str
    label: str
    unit: str = ""
    is_size: bool = False  # whether it sums over lesions, and is 0 where there is none
    is_main: bool = True  # whether the report and the window show it
    is_ratio: bool = False  # Then ``_bound_before`` and ``_bound_after`` mark a lower bound.

    @property
    def heading(self) -> str:
        return f"{self.label}, {self.unit}" if self.unit else self.label

    def worded(self, row: Mapping[str, Any]) -> tuple[str, str, str]:
        """Before, after and the change in per cent, as text. It is empty without a value."""

        def value(visit: str) -> str:
            ends = (visit, f"bound_{visit}", f"sd_{visit}")
            number, is_bound, sd = (row.get(f"{self.name}_{end}") for end in ends)
            if number is None:
                return ""
            return (
                f"> {_number(number)}"
                if is_bound
                else _number(number) + (f" ± {sd:.2g}" if sd else "")
            )

        before, after, percent = value("before"), value("after"), row[f"{self.name}_change_percent"]
        if percent is None:
            return before, after, ""
        return before, after, f"{percent:+.0f} %".replace("-", "−") if round(percent) else "0 %"


@dataclass(frozen=True, eq=False, repr=False)
class Change:
    """What `compare` gives. Positions are in the RAS mm of the earlier visit."""

    names: tuple[str, str]  #: of the earlier case and the later
    lesions: Table  #: a row for each lesion, or for lesions that merged or split
    totals: Mapping[str, Any]  #: the same columns for the whole case, and counts of lesions
    measures: tuple[Measure, ...]
    motion: Array | None  #: from the later visit's RAS mm to the earlier's; None if not aligned
    alignment: str  #: how the visits were aligned, as a sentence
    alignment_error_mm: float | None = None
    remarks: tuple[str, ...] = ()  #: what limits the comparison, as sentences
    differences: Mapping[str, Volume] = field(default_factory=dict)  #: after less before, by name
    #: To show them. The later ones are in their own voxels, with only their affines moved.
    images: Mapping[str, tuple[Volume, Volume]] = field(default_factory=dict)
    outlines: tuple[Volume, ...] = ()  #: each visit's, valued by the rows of `lesions`
    simulated: bool = False

    @property
    def summary(self) -> str:
        """The main changes in a line."""
        parts = []
        for measure in self.measures:
            before, after, percent = measure.worded(self.totals)
            if measure.is_main and percent and "diameter" not in measure.name:
                unit = f" {measure.unit}" if measure.name == "volume_ml" else ""
                parts.append(f"{measure.label} {before} to {after}{unit} ({percent})")
        counts = ((status, self.totals.get(f"lesions_{status}")) for status in (NEW, VANISHED))
        news = [f"{n} {status} lesion{'s' * (n > 1)}" for status, n in counts if n]
        nothing = (
            "No total change can be given"
            if self.lesions
            else "No lesion is listed at either visit"
        )
        return "; ".join(parts[:3] + news) or (
            nothing if self.measures else "No lesion is outlined"
        )

    def __repr__(self) -> str:
        return f"<Change from {self.names[0]} to {self.names[1]}: {self.summary}>"


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}" if value else "0"
