"""PET as body-weight SUV, by the rules of the IBSI-SUV manual (Vácha et al.)."""

import re
from dataclasses import asdict
from math import isclose
from typing import NamedTuple

from pydicom.uid import ParametricMapStorage

from napari_mrs.data import Volume, standard_unit
from napari_mrs.errors import InputError, Remedy
from napari_mrs.volumes import BODY_SIZES, body_size, suv_factor

from .header import Frame, tag_name
from .images import image_volume
from .injection import Given, Injection, contradiction, positive
from .scales import Scale, mappings, rescale
from .stack import Stack

_ACTIVITY, _BY_WEIGHT = "activity", "BW"
_SAME_SUV = 0.05  # Scanners round the weight, the times and their own factors.
_RECOMPUTE = Remedy("weight_kg", "to compute it from the activity, give {} to the SUV map")


class _Source(NamedTuple):
    """An attribute that says what the stored values measure."""

    key: str
    scale: Scale
    quantity: str  # activity in Bq/mL, or the body size of an SUV


def is_pet(frame: Frame) -> bool:
    """Not so a map of some other quantity, such as Ki, that was derived from PET."""
    if frame.text("Modality") != "PT":
        return False
    is_map = frame.instance.sop_class == ParametricMapStorage
    return bool(_sources(frame)) or not (is_map or any(scale.unit for scale in mappings(frame)))


def read_pet(stack: Stack, given: Given) -> Volume:
    first = stack.volumes[0][0]
    corrections = first.text("CorrectedImage") or "ATTN"
    if "ATTN" not in corrections or first.text("AttenuationCorrected") == "NO":
        raise InputError("no SUV: the series is not corrected for attenuation")

    injection = Injection(stack.frames, given)
    by_hand = [name for name, value in asdict(given).items() if value is not None]
    scales = {frame: _to_suv(frame, injection, bool(by_hand)) for frame in stack.frames}
    if unused := [name for name in by_hand if name not in injection.used]:
        raise InputError(f"the stored values are SUV already, so {unused[0]} would change nothing")
    header = injection.used | ({"given": by_hand} if by_hand else {})
    if tracer := _tracer(first):
        header["tracer"] = tracer
    return image_volume(stack, scales, "SUV", **header)


def _tracer(frame: Frame) -> str:
    coded = frame.code("RadiopharmaceuticalCodeSequence", "CodeMeaning")
    name = frame.text("Radiopharmaceutical") or coded
    return "FDG" if re.search("fdg|deo?xy.?glu|desoxy.?glu", name, re.I) else frame.impersonal(name)


def _to_suv(frame: Frame, injection: Injection, by_hand: bool) -> Scale:
    """By the first source that the headers suffice for. Any other must agree with it."""
    if not (sources := _sources(frame)):
        found = frame.impersonal(frame.text("Units") or frame.text("RescaleType")) or "none"
        raise InputError(
            f"no SUV: {tag_name('Units')} must be BQML, GML, CM2ML, or CNTS with a Philips scale "
            f"factor (7053,1000) or (7053,1009); found {found}"
        )
    # Makers differ in their formulas for other body sizes, so those are a last resort.
    exact = [source for source in sources if source.quantity in (_ACTIVITY, _BY_WEIGHT)]
    exact.sort(key=lambda source: source.quantity != _ACTIVITY)
    scales, errors = [], []
    for key, scale, quantity in (exact or sources)[: None if exact and not by_hand else 1]:
        try:
            scales.append((key, scale.times(_factor(frame, quantity, injection))))
        except InputError as error:
            errors.append(error)
    if not scales:
        raise errors[0]
    (key, scale), *others = scales
    for other_key, other in others:
        if scale.slope and other.slope and not isclose(scale.slope, other.slope, rel_tol=_SAME_SUV):
            raise contradiction(
                (key, other_key),
                f"an SUV of {scale.slope:.3g} for each stored unit",
                f"{other.slope:.3g}",
                remedy=_RECOMPUTE if exact[0].quantity == _ACTIVITY else None,
            )
    return scale


def _sources(frame: Frame) -> list[_Source]:
    mapped = [
        _Source("RealWorldValueMappingSequence", *measure)
        for measure in filter(None, map(_measure, mappings(frame)))
    ]
    units = frame.text("Units") or ("" if mapped else frame.text("RescaleType"))
    size = frame.text("SUVType") or _BY_WEIGHT
    if quantity := {"BQML": _ACTIVITY, "GML": size, "CM2ML": "BSA"}.get(units):
        return [_Source("Units", rescale(frame), quantity), *mapped]
    counts = units == "CNTS" and frame.made_by("PHILIPS")
    return mapped + [
        _Source(key, rescale(frame).times(factor), quantity)
        for key, quantity in (("PhilipsToActivity", _ACTIVITY), ("PhilipsToSUV", size))
        if counts and (factor := frame.number(key))
    ]


def _measure(scale: Scale) -> tuple[Scale, str] | None:
    """What a mapping measures, from Bq/ml, g/ml{SUVlbm(Janma)} or the older {SUVbw}g/ml."""
    unit, factor = standard_unit(scale.unit)
    if unit in ("Bq/mL", "SUV"):
        return scale.times(factor), _ACTIVITY if unit == "Bq/mL" else _BY_WEIGHT
    code = re.sub("[()]", "", (unit or "").upper())
    if code == "CM2/ML":
        return scale, "BSA"
    return (scale, size[1]) if (size := re.search("{SUV(.*)}", code)) else None


def _factor(frame: Frame, quantity: str, injection: Injection) -> float:
    if quantity == _ACTIVITY:
        return suv_factor(injection.weight_kg, injection.dose_mbq, injection.half_lives(frame))
    if quantity == _BY_WEIGHT:
        return 1
    if quantity not in BODY_SIZES:
        raise InputError(f"no SUV: {tag_name('SUVType')} must be BW, {', '.join(BODY_SIZES)}")
    height, sex = positive(frame, "PatientSize"), frame.text("PatientSex")
    if quantity != "BSA" and sex not in ("M", "F", "O"):
        raise InputError(f"no SUV: {tag_name('PatientSex')} must be M, F or O")
    weight = injection.weight_kg
    return weight / body_size(quantity, weight, height if height > 3 else 100 * height, sex)
