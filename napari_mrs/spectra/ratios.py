"""Ratios of fitted amounts. Over a metabolite that was not detected, a ratio is a lower bound."""

from typing import NamedTuple

import numpy as np

from napari_mrs.data import Array

# The ratios that are always reported, by the key `<numerator>_<denominator>`.
RATIOS = (
    ("tcho", "tnaa"),
    ("tcho", "tcr"),
    ("tnaa", "tcr"),
    ("glx", "tcr"),
    ("ins", "tcr"),
    ("lac", "tcr"),
    ("lipid", "tcr"),
)
DETECTED = 2  # standard deviations above zero
_ONE_SIDED = 1.645  # standard deviations, for 95 %


class Ratio(NamedTuple):
    value: Array  # NaN where neither part was detected
    sd: Array  # NaN where the value is a bound
    is_bound: Array


def ratio_of(
    top: Array, top_sd: Array, below: Array, below_sd: Array, *, correlation: Array | float = 0
) -> Ratio:
    """The ratio of two amounts. A bound divides by the most that `below` is likely to be."""
    is_known = below > DETECTED * below_sd
    is_bound = ~is_known & (top > DETECTED * top_sd)
    divisor = np.where(is_known, below, np.where(is_bound, below + _ONE_SIDED * below_sd, np.nan))
    value = top / divisor
    by_top, by_below = top_sd / divisor, value * below_sd / divisor
    variance = by_top**2 + by_below**2 - 2 * correlation * by_top * by_below
    return Ratio(value, np.where(is_known, np.sqrt(variance.clip(0)), np.nan), is_bound)
