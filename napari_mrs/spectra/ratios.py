"""Ratios of fitted amounts. Over a metabolite that was not detected, a ratio is a lower bound."""

from collections.abc import Mapping
from typing import Any, NamedTuple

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
_UPPER_CASE = ("naa", "naag", "gpc", "gaba", "gsh", "pe", "2hg")
_NAMES = {
    **{key: key.upper() for key in _UPPER_CASE},
    **{"tnaa": "tNAA", "tcr": "tCr", "tcho": "tCho", "pcr": "PCr", "pch": "PCh", "sins": "sIns"},
    **{"fcho": "free Cho", "ins_gly": "Ins+Gly", "lipid": "Lip1.3", "lipid_methyl": "Lip0.9"},
}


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


def metabolite_name(key: str) -> str:
    """A key of `metabolite_maps` as it is usually written: tNAA, Gly."""
    return _NAMES.get(key, key.capitalize())


def ratio_words(values: Mapping[str, Any]) -> list[str]:
    """One voxel's ratios, from its row of ``voxels.csv`` or the like: "tCho/tNAA > 2.4"."""
    words = []
    for pair in RATIOS:
        value, sd, is_bound = (values.get("_".join(pair) + end) for end in ("", "_sd", "_bound"))
        if isinstance(value, int | float) and np.isfinite(value):
            size = f"> {value:.2f}" if is_bound else f"{value:.2f} ± {sd:.2f}"
            words.append(f"{'/'.join(map(metabolite_name, pair))} {size}")
    return words
