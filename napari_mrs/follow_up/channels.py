"""Which channel of the later visit is which of the earlier, and whether their values compare."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from napari_mrs.data import Channel, Measure, kind_label
from napari_mrs.errors import InputError
from napari_mrs.pipeline import compare_signatures, is_ratio, is_suv
from napari_mrs.spectra import metabolite_name

from .visits import Visit

_UPTAKE_APART_MIN = 15
_MAIN_RATIOS = ("tcho_tnaa", "tcho_tcr", "tnaa_tcr")
_UNITS = {"1e-6 mm2/s": "10⁻⁶ mm²/s"}


class Pair(NamedTuple):
    """One channel at both visits."""

    name: str
    before: Channel
    after: Channel
    objection: str = ""  # why their values do not compare

    @property
    def sides(self) -> tuple[Channel, Channel]:
        return self.before, self.after

    @property
    def is_pet(self) -> bool:
        return "pet" in (self.before.kind, self.after.kind)

    @property
    def unit(self) -> str:
        return self.before.unit or self.after.unit or ""

    @property
    def is_map(self) -> bool:
        """Whether it comes from spectra."""
        return is_ratio(self.name) or self.name.startswith("p_")

    @property
    def has_scale(self) -> bool:
        """Whether a value means the same at each visit, as MR signal and Bq/mL do not."""
        return self.is_map or any(each.quantitative or each.kind == "ct" for each in self.sides)

    @property
    def label(self) -> str:
        if is_ratio(self.name):
            return "/".join(map(metabolite_name, self.name.split("_")))
        if self.is_map:
            return f"Probability of {self.name.removeprefix('p_')}"
        kind = self.before.kind
        return kind_label(kind) if kind and self.name in (kind, "t1c") else self.name

    def measures(self, is_only_pet: bool) -> Iterator[Measure]:
        if self.objection or not self.has_scale:
            return
        if self.is_pet:
            suv = "SUL" if self.unit.upper().startswith(("SUL", "SUVLBM")) else "SUV"
            of = "" if is_only_pet else f" of {self.name}"
            yield Measure(f"{self.name}_suvpeak", f"{suv}peak{of}")
            yield Measure(f"{self.name}_tlg", f"TLG{of}", f"{suv} × mL", is_size=True)
            yield Measure(f"{self.name}_max", f"{suv}max{of}")
            yield Measure(f"{self.name}_mean", f"{suv}mean{of}", is_main=False)
        elif self.is_map:
            is_main = self.name in _MAIN_RATIOS or not is_ratio(self.name)
            yield Measure(
                f"{self.name}_mean", self.label, is_main=is_main, is_ratio=is_ratio(self.name)
            )
        else:
            yield Measure(
                f"{self.name}_mean", f"Mean {self.label}", _UNITS.get(self.unit, self.unit)
            )


def paired_channels(before: Visit, after: Visit) -> tuple[list[Pair], list[str]]:
    """The channels that both visits have, and remarks on them."""
    ours, theirs = ({**_of_images(visit), **visit.channels} for visit in (before, after))
    pairs: list[Pair] = []
    remarks: list[str] = []
    for name, one, other in _partners(ours, theirs):
        pair = Pair(name, one, other)
        pair = pair._replace(objection=_objection(pair, before, after))
        pairs.append(pair)
        remarks += _remarks(pair, before, after)
    for own, side, visit in ((ours, 0, "earlier"), (theirs, 1, "later")):
        alone = [
            n for n, c in own.items() if c.quantitative and all(p.sides[side] != c for p in pairs)
        ]
        remarks += [f"Only the {visit} visit has {', '.join(alone)}."] * bool(alone)
    return pairs, list(dict.fromkeys(remarks))


def _of_images(visit: Visit) -> dict[str, Channel]:
    return {name: Channel.named(name, image.unit) for name, image in visit.images.items()}


def _partners(
    ours: Mapping[str, Channel], theirs: Mapping[str, Channel]
) -> Iterator[tuple[str, Channel, Channel]]:
    """By name, or else the one of a kind, as ``pet_march`` and ``pet_june`` are."""
    yield from ((name, ours[name], theirs[name]) for name in ours if name in theirs)
    rest = [
        [channel for name, channel in own.items() if name not in other and not is_ratio(name)]
        for own, other in ((ours, theirs), (theirs, ours))
    ]
    are_lone = len(ours) == len(theirs) == 1 and not all(c.kind for own in rest for c in own)
    for kind in dict.fromkeys(channel.kind for channel in rest[0]):
        one, other = ([c for c in own if are_lone or (kind and c.kind == kind)] for own in rest)
        if len(one) == len(other) == 1:
            name = (one[0].kind or other[0].kind or "image").replace("contrast-t1", "t1c")
            yield one[0].name if name in ours else name.replace("-", "_"), one[0], other[0]


def _objection(pair: Pair, before: Visit, after: Visit) -> str:
    if pair.is_map:
        mismatches, _ = compare_signatures(before.signature, after.signature, "the earlier scan")
        return " and ".join(mismatches).replace(" here ", " in the later scan ")
    facts = {
        "kind": [channel.kind and kind_label(channel.kind) for channel in pair.sides],
        "unit": [channel.unit for channel in pair.sides],
        "tracer": [
            before.signature.tracers.get(pair.before.name),
            after.signature.tracers.get(pair.after.name),
        ],
    }
    for fact, (one, other) in facts.items():
        if one and other and one.casefold() != other.casefold():
            return f"its {fact} is {one} before and {other} after"
    images = before.images.get(pair.before.name), after.images.get(pair.after.name)
    if pair.is_pet and any(x and not x.unit and not is_suv("pet", x) for x in images):
        return "a scan states no unit, and its values are too high for SUV"
    return ""


def _remarks(pair: Pair, before: Visit, after: Visit) -> Iterator[str]:
    if pair.objection and pair.is_map:
        if before.is_one_voxel:
            raise InputError(f"the spectra cannot be compared: {pair.objection}")
        yield f"Metabolite ratios are not compared: {pair.objection}."
    elif pair.objection:
        yield f"{pair.label} is not compared: {pair.objection}."
    elif pair.is_pet and not pair.has_scale:
        yield f"{pair.label} is not compared: it is in {pair.unit}, and not in SUV."
    images = before.images.get(pair.before.name), after.images.get(pair.after.name)
    one, other = (image.header.get("uptake_min") if image else None for image in images)
    if one and other and abs(one - other) > _UPTAKE_APART_MIN:
        yield f"The uptake time was {one:.0f} min before and {other:.0f} after, which changes SUV."
