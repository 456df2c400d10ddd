"""The formulas of standardised uptake values."""

from collections.abc import Callable
from math import expm1, log

from napari_mrs.errors import InputError

Formula = Callable[[float, float], float]


def _james(slope: float, curve: float) -> Formula:
    return lambda kg, cm: slope * kg - curve * (kg / cm) ** 2


def _janmahasatian(offset: float, slope: float) -> Formula:
    return lambda kg, cm: 9270 * kg / (offset + slope * kg / (cm / 100) ** 2)


def _du_bois(kg: float, cm: float) -> float:
    return 0.07184 * kg**0.425 * cm**0.725


# DICOM's SUV types (PS3.3 C.8.9.1): the formulas for a man and a woman, of weight and height.
BODY_SIZES: dict[str, tuple[Formula, Formula]] = {
    "LBM": (_james(1.10, 120), _james(1.07, 148)),
    "LBMJAMES128": (_james(1.10, 128), _james(1.07, 148)),
    "LBMJANMA": (_janmahasatian(6680, 216), _janmahasatian(8780, 244)),
    "IBW": (lambda kg, cm: 48 + 1.06 * (cm - 152), lambda kg, cm: 45.5 + 0.91 * (cm - 152)),
    "BSA": (_du_bois, _du_bois),
}


def body_size(kind: str, weight_kg: float, height_cm: float, sex: str) -> float:
    """A mass in kg, or an area in 1000 cm². A sex other than M or F takes the mean of both."""
    man, woman = (formula(weight_kg, height_cm) for formula in BODY_SIZES[kind])
    size = {"M": man, "F": woman}.get(sex, (man + woman) / 2)
    if size <= 0:
        raise InputError(f"no SUV: {kind} is not positive at {weight_kg:g} kg and {height_cm:g} cm")
    return size


def suv_factor(weight_kg: float, dose_mbq: float, half_lives: float = 0) -> float:
    """Body-weight SUV for each Bq/mL that is left `half_lives` after the injection."""
    return 1e-3 * weight_kg / dose_mbq * 2**half_lives


def mean_count_delay(duration_s: float, half_life_s: float) -> float:
    """Seconds into a frame at which decaying activity equals its mean over the frame."""
    rate = log(2) / half_life_s
    return log(rate * duration_s / -expm1(-rate * duration_s)) / rate
