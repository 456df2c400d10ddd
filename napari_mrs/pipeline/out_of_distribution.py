"""Scans and voxels that are unlike what a model was trained on."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median_low
from typing import Any

import numpy as np

from napari_mrs.data import Array, Channel, Model, Prediction, Signature, kind_label
from napari_mrs.methods import Method
from napari_mrs.spectra import PRESETS, Landmark

from .features import Prepared

MHZ_TOLERANCE = 0.10
ECHO_TOLERANCE_S = 0.015
SHORT_ECHO_S = 0.045  # at most
# A unit is off by a power of ten, and patients differ too, so the line lies a little under ten.
TYPICAL_RATIO = 8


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
    shown = [s.is_short_echo for s in signatures if s.is_short_echo is not None]
    return Signature(
        nucleus=middle([s.nucleus for s in signatures]),
        mhz=middle([s.mhz for s in signatures]),
        echo_time=middle([s.echo_time for s in signatures]),
        channels=channels,
        typical=by_channel("typical"),
        tracers=by_channel("tracers"),
        simulated=any(s.simulated for s in signatures),
        is_short_echo=median_low(shown) if shown else None,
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
        if expected.kind and found.kind:
            check(f"the kind of {name}", found.kind, expected.kind, same, kind_label)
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


def unverified_acquisition(model: Signature, scan: Signature) -> str:
    """Why there can be no verdict, if a fact on which the grade depends cannot be checked."""
    are_short = {
        side.echo_time <= SHORT_ECHO_S if side.echo_time else side.is_short_echo
        for side in (model, scan)
    }
    if not (model.echo_time or scan.echo_time) and are_short == {True, False}:
        return (
            "The scan and the training data seem to differ in echo time, and neither states it. "
            "State it (echo_time) for both to get a verdict."
        )
    facts = [("echo time", "echo_time", 1000, "ms")] if are_short != {True} else []
    for fact, keyword, factor, unit in (*facts, ("frequency", "mhz", 1, "MHz")):
        trained, found = getattr(model, keyword), getattr(scan, keyword)
        if trained and not found:
            return (
                f"The scan does not state its {fact}, and the model holds only for "
                f"{factor * trained:.4g} {unit}. State it ({keyword}) to get a verdict."
            )
        if found and not trained:
            return (
                f"The scan's {fact} is {factor * found:.4g} {unit}, but the training data did not "
                f"state theirs. State it ({keyword}) and train again to get a verdict."
            )
    return ""


def landmark_rows(method: Method, prepared: Prepared) -> dict[Landmark, Array]:
    """Which rows plainly show each tissue that the method's preset knows, such as necrosis."""
    if method.takes != "spectra":
        return {}
    landmarks = [m for m in PRESETS[method.preparation.preset].landmarks if m.map in prepared.maps]
    return {mark: prepared.maps[mark.map][prepared.voxels.mask] > 1 for mark in landmarks}


def flag_unseen_tissue(prediction: Prediction, model: Model, prepared: Prepared) -> Prediction:
    """Leave unclassified a tissue for which the model has no class, and which it would misname."""
    if None in model.roles:
        return prediction
    for landmark, rows in landmark_rows(model.method, prepared).items():
        holders = {landmark.role} if landmark.role == "normal" else {landmark.role, "tumour"}
        if holders.isdisjoint(model.roles) and rows.any():
            flagged = False if prediction.unfamiliar is None else prediction.unfamiliar
            doubt = f"look like {landmark.name}, for which there is no class"
            prediction = replace(prediction, unfamiliar=rows | flagged, doubt=doubt)
    return prediction


def flag_scalp_ringing(
    prediction: Prediction, labels: Array, model: Model, prepared: Prepared
) -> Prediction:
    """Leave unclassified what is graded high, if its lipid could be the scalp's."""
    if not {"low", "high"} <= {*model.roles} or "may_be_ringing" not in prepared.maps:
        return prediction
    is_high = np.array([role == "high" for role in model.roles])[labels - 1]
    rows = is_high & (prepared.maps["may_be_ringing"][prepared.voxels.mask] > 0)
    if not rows.any():
        return prediction
    flagged = False if prediction.unfamiliar is None else prediction.unfamiliar
    doubt = prediction.doubt or "hold lipid that could be either necrosis or fat from the scalp"
    return replace(prediction, unfamiliar=rows | flagged, doubt=doubt)
