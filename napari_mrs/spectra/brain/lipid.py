"""Whose lipid it is. Necrosis is rich in it, and so is the scalp, which leaks into the brain.

The fit recognises stray lipid by its phase and shift. The rest looks like the voxel's own, and only
the grid can tell. It is the voxel's own in abnormal tissue, and where it falls away from there.
"""

import numpy as np

from napari_mrs.data import Array

from ..neighbours import in_groups, neighbour_max, neighbour_sum
from ..preset import Measures
from .fit import has_healthy_ratios
from .region import brain_and_outside, heights

_VISIBLE, _FAINT = 5, 2.5  # deviations of noise
_STRAY_SHARE = 0.4  # with so much of it out of phase, the rest is the same fat
_USUAL = 0.15  # of NAA: what is fitted as lipid in healthy brain
_LOST = 0.7  # of the grid's typical NAA
_LEAK_FALL = 2  # the least by which fat fades from one voxel to the next
_ODD_PHASE_DEG, _ODD_SHIFT_PPM = 45, 0.12
_RAISES_GRADE = 0.3  # lipid, as a share of the tallest singlet
_OVER_RINGING = 1.5  # times the upper quartile of what leaks into healthy brain


def leaked_share(found: Measures) -> Array:
    """The share (x, y, z) of each voxel's lipid that came from outside, though it is in phase."""
    naa, lipid, stray = heights(found, "naa", "lipid", "stray_lipid")
    is_outside = brain_and_outside(found)[1]
    is_healthy = _is_healthy(found)
    # Necrosis thins out healthy tissue without changing its ratios. So does the brain's edge.
    is_inner = neighbour_sum(np.pad(~is_outside & (naa + lipid > 0), 1))[1:-1, 1:-1, 1:-1]
    is_inner = is_inner == np.prod(np.minimum(naa.shape, 3))
    typical = np.median(naa[is_healthy]) if is_healthy.any() else 0

    fat = lipid + stray
    has_stray = stray > np.maximum(_STRAY_SHARE * lipid, _VISIBLE * found["unit"])
    is_source = is_outside | has_stray | _is_unlike_neighbours(found)
    # With no metabolites, and about as much fat as the scalp beside it, a voxel is scalp too.
    lacks_metabolites = np.maximum(found["cr"], found["cho"]) < _VISIBLE
    is_source |= lacks_metabolites & (_LEAK_FALL * neighbour_max(fat * is_source) > fat)
    is_leak = _falling_from(is_source, fat, _LEAK_FALL)
    is_peak = in_groups(lipid > np.maximum(naa, _LEAK_FALL * neighbour_max(fat * is_source)))
    is_abnormal = ~is_healthy | is_inner & ((naa < _LOST * typical) | is_peak)
    is_own = _falling_from(is_abnormal & ~is_leak, lipid * ~is_leak, 1)
    return np.where(is_own, 0, 1 - _USUAL * naa / lipid.clip(1e-300)).clip(0)


def may_be_ringing(found: Measures, leaked: Array) -> Array:
    """The voxels whose lipid passes for their own, but is about what leaks into healthy brain.

    With few phase encodings, the scalp's fat rings across the whole grid. In a tumour it looks like
    necrosis. Its sign alternates, so it cannot be subtracted. `leaked` is from `leaked_share`.
    """
    if not (is_healthy := _is_healthy(found)).any():
        return is_healthy
    *singlets, lipid, stray = heights(found, "naa", "cr", "cho", "lipid", "stray_lipid")
    ringing = np.quantile((lipid * leaked + stray)[is_healthy], 0.75)
    matters = lipid > _RAISES_GRADE * np.maximum.reduce(singlets)
    return (leaked == 0) & matters & (lipid < _OVER_RINGING * ringing)


def _is_healthy(found: Measures) -> Array:
    naa, cr, cho = found["naa"], found["cr"], found["cho"]
    return (naa > _VISIBLE) & (cr > _FAINT) & has_healthy_ratios(naa, cr, cho)


def _falling_from(seeds: Array, size: Array, fall: float) -> Array:
    """The seeds, and the voxels reached from them by steps that each fall so many times."""
    reached = seeds
    while (more := ~reached & (size > 0) & (neighbour_max(size * reached) > fall * size)).any():
        reached = reached | more
    return reached


def _is_unlike_neighbours(found: Measures) -> Array:
    """Voxels that are mostly lipid, and whose neighbours agree on another phase or shift."""
    singlet = np.maximum.reduce([found["naa"], found["cr"], found["cho"]])
    is_fatty = found["lipid"] > 2 * np.maximum(singlet, _VISIBLE)
    if not is_fatty.any():
        return is_fatty
    is_guide = (singlet > _VISIBLE) & ~is_fatty
    phase, count = np.radians(found["phase_deg"]), neighbour_sum(is_guide)
    cos, sin, shift = (
        neighbour_sum(np.where(is_guide, values, 0)) / np.maximum(count, 1)
        for values in (np.cos(phase), np.sin(phase), found["shift_ppm"])
    )
    turn = np.angle(np.exp(1j * phase) * (cos - 1j * sin), deg=True)
    is_odd = (np.abs(turn) > _ODD_PHASE_DEG) | (np.abs(found["shift_ppm"] - shift) > _ODD_SHIFT_PPM)
    return is_fatty & is_odd & (count >= 3) & (np.hypot(cos, sin) > 0.95)
