"""Scans and voxels that are unlike what a model was trained on."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median_low
from typing import Any

from napari_mrs.data import Channel, Prediction, Signature, meaning

from .features import Prepared

MHZ_TOLERANCE = 0.10
ECHO_TOLERANCE_S = 0.015
# A unit is off by a power of ten, and patients differ too, so the line lies a little under ten.
TYPICAL_RATIO = 8

# The map that is over 1 in the tissue, the classes that cannot hold it, and the doubt.
_TISSUES = (
    (
        "naa_ratio",
        {"low", "high", "tumour"},
        "look like healthy brain, for which there is no class",
    ),
    ("lipid_ratio", {"normal", "low"}, "look like necrosis, for which there is no class"),
)


def common_signature(signatures: Sequence[Signature]) -> Signature:
    """What the cases of a cohort mostly are."""

    def middle(values: Sequence[Any]) -> Any:
        stated = [value for value in values if value]
        return median_low(stated) if stated else None

    def by_channel(field: str) -> dict[str, Any]:
        names = dict.fromkeys(name for s in signatures for name in getattr(s, field))
        values = {name: middle([getattr(s, field).get(name) for s in signatures]) for name in names}
        return {name: value for name, value in values.items() if value}

    channels = tuple(
        Channel.named(
            alike[0].name, middle([c.unit for c in alike]), middle([c.direction for c in alike])
        )
        for alike in map(list, zip(*(s.channels for s in signatures), strict=True))
    )
    return Signature(
        nucleus=middle([s.nucleus for s in signatures]),
        mhz=middle([s.mhz for s in signatures]),
        echo_time=middle([s.echo_time for s in signatures]),
        channels=channels,
        typical=by_channel("typical"),
        tracers=by_channel("tracers"),
        simulated=any(s.simulated for s in signatures),
    )


def compare_signatures(
    model: Signature, scan: Signature, other: str
) -> tuple[list[str], list[str]]:
    """How `scan` differs from the `other` side, and what either side left unstated."""
    mismatches, unchecked = [], []

    def check(what: str, found: Any, expected: Any, agree: Any, show: Any = str) -> None:
        if found is None or expected is None:
            unchecked.append(what)
        elif not agree(found, expected):
            mismatches.append(f"{what} is {show(found)} here and {show(expected)} in {other}")

    def same(a: str, b: str) -> bool:
        return a.casefold() == b.casefold()

    if model.nucleus:
        check("the nucleus", scan.nucleus, model.nucleus, same)
        check(
            "the frequency",
            scan.mhz,
            model.mhz,
            lambda a, b: abs(a - b) <= MHZ_TOLERANCE * b,
            lambda mhz: f"{mhz:.1f} MHz",
        )
        check(
            "the echo time",
            scan.echo_time,
            model.echo_time,
            lambda a, b: abs(a - b) <= ECHO_TOLERANCE_S + 1e-9,
            lambda seconds: f"{1000 * seconds:g} ms",
        )
    for expected, found in zip(model.channels, scan.channels, strict=True):
        name = expected.name
        if expected.quantitative or (found.unit and expected.unit):
            check(f"the unit of {name}", found.unit, expected.unit, same)
        if expected.direction and found.direction:
            check(f"the tumour direction of {name}", found.direction, expected.direction, same)
        if expected.kind == "pet":
            check(f"the tracer of {name}", scan.tracers.get(name), model.tracers.get(name), same)
        if name in model.typical:
            check(
                f"the typical value of {name}",
                scan.typical.get(name),
                model.typical[name],
                lambda a, b: 1 / TYPICAL_RATIO < a / b < TYPICAL_RATIO,
                lambda value: f"{value:.3g}",
            )
    return mismatches, unchecked


def flag_unseen_tissue(found: Prediction, classes: Sequence[str], prepared: Prepared) -> Prediction:
    for ratio, without_it, doubt in _TISSUES:
        if ratio in prepared.maps and without_it.issuperset(map(meaning, classes)):
            rows = prepared.maps[ratio][prepared.voxels.mask] > 1
            if rows.any():
                known = False if found.unfamiliar is None else found.unfamiliar
                found = replace(found, unfamiliar=rows | known, doubt=doubt)
    return found
