"""What a channel's name and unit say about it."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple, Self

Direction = Literal["high", "low"]


class _Kind(NamedTuple):
    words: str  # a pattern for the words of a name that say so
    label: str
    direction: Direction | None = None
    quantitative: bool = False  # whether values compare between patients
    also_named: tuple[str, ...] = ()  # what it is made from or a sort of, as T2 in "t2_flair"


# T1 and T2 have no direction: tumour is dark on T2 in the prostate and bright in the brain.
_KINDS = {
    "pet": _Kind(r"pet|suv(bw)?|fdg|psma|fet|fdopa", "PET", "high", True),
    "ct": _Kind(r"ct|ctac|acct", "CT"),
    "adc": _Kind(r"adc", "ADC", "low", True, ("high-b",)),
    "ktrans": _Kind(r"k_?trans", "Ktrans", "high", True, ("dce", "t1", "contrast-t1")),
    "kep": _Kind(r"k_?ep", "Kep", "high", True, ("dce", "t1", "contrast-t1")),
    "dce": _Kind(r"dce", "peak DCE", "high", False, ("t1", "contrast-t1")),
    "high-b": _Kind(r"b_?([7-9]\d\d|\d{4})|hbv|high_?b", "high-b diffusion", "high"),
    "flair": _Kind(r"(?<!t1_)(?<!t1w_)flair|t2f", "FLAIR", "high", False, ("t2",)),
    "contrast-t1": _Kind(r"t1w?_?(c|ce|gd|post)", "contrast T1", "high", False, ("t1",)),
    "t1": _Kind(r"t1[wn]?", "T1"),
    "t2": _Kind(r"t2w?", "T2"),
}
_OTHER_MR = r"mri?|dwi|dti|stir|swi|asl|pd|dixon|vibe|mprage|t[12]w?fs|b\d{1,3}"
_ANY_SCAN = "|".join((*(kind.words for kind in _KINDS.values()), _OTHER_MR))
# What follows these words is where an image was put or what it was made from, not what it is.
_LINK = r"to|on|onto|in|into|2|as|like|from|for|with|vs|(co)?reg(istered)?2"
_SPACE = r"space|grid|frame|res"
# An image about a scan is not that scan: high uptake is tumour, but a high error is not.
_NOT_THE_SCAN = (
    r"m?u_?map|err(or)?|sd|std|residuals?|r2|ttp|inv(erse|erted)?|neg(ated)?|bias_?field"
)
_PROTOCOL = (
    r"tse|fse|se|gre|epi|ep2d|diff|tra|ax(ial)?|sag(ittal)?|cor(onal)?|fs|[23]d|wb|n?ac|map|max|pre"
    r"|post|gd|ce?|k|trans|ep|high|b|\d{1,4}|registered"
)

# spelling: (the unit that methods get, the factor that leads to it).
_DIFFUSIVITY, _RATE = "1e-6 mm2/s", "1/min"
_UNITS = {
    "mm2/s": (_DIFFUSIVITY, 1e6),
    "1e-3mm2/s": (_DIFFUSIVITY, 1e3),
    "1e-6mm2/s": (_DIFFUSIVITY, 1.0),
    "um2/ms": (_DIFFUSIVITY, 1e3),
    "um2/s": (_DIFFUSIVITY, 1.0),
    "m2/s": (_DIFFUSIVITY, 1e12),
    "1e-9m2/s": (_DIFFUSIVITY, 1e3),
    **dict.fromkeys(("1/min", "/min", "min-1"), (_RATE, 1.0)),
    **dict.fromkeys(("1/s", "/s", "s-1"), (_RATE, 60.0)),
    **dict.fromkeys(("suv", "suvbw", "g/ml"), ("SUV", 1.0)),
    "hu": ("HU", 1.0),
    "bq/ml": ("Bq/mL", 1.0),
    "kbq/ml": ("Bq/mL", 1e3),
}
_KIND_OF_UNIT = {_DIFFUSIVITY: "adc", "SUV": "pet", "Bq/mL": "pet", "HU": "ct"}
_PLAIN_SPELLING = str.maketrans("²³⁶⁹¹⁻−µμ", "23691--uu", " ^×*·")


def standard_unit(unit: str | None) -> tuple[str | None, float]:
    """The standard unit for `unit` and the factor that converts to it. Unknown units stay."""
    spelling = re.sub(r"^x?10-", "1e-", (unit or "").lower().translate(_PLAIN_SPELLING))
    return _UNITS.get(spelling, (unit, 1.0))


@dataclass(frozen=True)
class Channel:
    """One image of a multiparametric case, as a method sees it."""

    name: str
    kind: str | None = None  #: pet, ct, adc, ktrans, kep, dce, high-b, flair, contrast-t1, t1 or t2
    unit: str | None = None  #: as stated and then made standard; never guessed
    direction: Direction | None = None  #: which way tumour departs from normal tissue
    quantitative: bool = False  #: whether its values are comparable between patients
    assumed: tuple[str, ...] = field(default=(), compare=False)  #: of "kind" and "direction"

    @classmethod
    @lru_cache(maxsize=256)  # Every case of a cohort asks about the same names.
    def named(cls, name: str, unit: str | None = None, direction: Direction | None = None) -> Self:
        """Describe a channel from what is stated, and the rest from a well-known name or unit."""
        unit, _ = standard_unit(unit)
        named, by_unit = kinds_named(name), kind_of_unit(unit)
        kind = by_unit or (named[0] if len(named) == 1 and named[0] in _KINDS else None)
        usual = _KINDS.get(kind or "", _Kind("", ""))
        quantitative = (usual.quantitative or unit == _RATE) and unit != "Bq/mL"
        assumed = {"kind": kind and not by_unit, "direction": usual.direction and not direction}
        facts = tuple(fact for fact, is_assumed in assumed.items() if is_assumed)
        return cls(name, kind, unit, direction or usual.direction, quantitative, facts)

    @property
    def summary(self) -> str:
        """Its kind, unit and direction in words, and which of them nobody stated."""
        kind = kind_label(self.kind) if self.kind else "kind unknown"
        kind += " (assumed from its name)" * ("kind" in self.assumed)
        direction = f"tumour is {self.direction}" if self.direction else "no tumour direction"
        direction += " (assumed)" * ("direction" in self.assumed)
        return f"{kind}, {f'in {self.unit}' if self.unit else 'unit not stated'}, {direction}"


def kinds_named(name: str) -> list[str]:
    """The kinds that a name could mean: one for "t1_to_pet" and "t2_flair", two for "ct_pet".

    An MR sequence that is none of the kinds is "mr".
    """
    words = re.sub(r"[\W_]+", "_", name.lower())
    words = re.sub(rf"^({_ANY_SCAN})(to|on|2)(?=({_ANY_SCAN})(_|$))", r"\1_to_", words)
    # "t2_space" alone is Siemens' SPACE sequence.
    placed = re.sub(rf"(^|_)({_ANY_SCAN})_?({_SPACE})(?=_|$)", "", words)
    words = placed if re.search(rf"(^|_)({_ANY_SCAN})(_|$)", placed) else words
    words = re.sub(rf"_({_LINK})_(.*_)?({_ANY_SCAN})(_.*)?$", "", words)

    def has(pattern: str) -> bool:
        return re.search(f"(^|_)({pattern})(_|$)", words) is not None

    if has(_NOT_THE_SCAN):
        return []
    found = [kind for kind, row in _KINDS.items() if has(row.words)]
    found = [kind for kind in found if not any(kind in _KINDS[k].also_named for k in found)]
    return found + ["mr"] * (has(_OTHER_MR) and set(found) <= {"pet", "ct"})


def scan_words(name: str) -> str:
    """The words of a name that describe a scan: "t2_tse" of "Smith_John_T2_TSE"."""
    known = re.compile("|".join((_ANY_SCAN, _NOT_THE_SCAN, _PROTOCOL, _LINK, _SPACE)))
    words = "_".join(filter(known.fullmatch, re.split(r"[\W_]+", name.lower())))
    return words if re.search(rf"(^|_)({_ANY_SCAN})(_|$)", words) else ""


def kind_of_unit(unit: str | None) -> str | None:
    return _KIND_OF_UNIT.get(standard_unit(unit)[0] or "")


def kind_label(kind: str) -> str:
    return _KINDS[kind].label if kind in _KINDS else kind.upper()
