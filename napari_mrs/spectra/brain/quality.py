"""The checks on brain spectra: line width, the excited box's rim, and lipid from the scalp."""

from collections.abc import Mapping

import numpy as np

from napari_mrs.data import Array, LeftOut, Preparation

from ..neighbours import neighbour_max, neighbour_sum

_MOST_UNEXPLAINED = 0.3
_TIMES_USUAL_WIDTH = 2
_FADED = 0.75  # NAA over choline, as a share of that just inside
_RISEN = 1.2


_SEEN = 5  # deviations of noise, for a peak to be reasoned from
_GLIMPSED = 2.5
_CLEAR_OF_NOISE = 4
_OVER_MISFIT = 50  # lipid this many times a singlet can feign it
_BLEED_FALL = 2  # the least by which fat fades from one voxel to the next
_OVER_INTACT_NAA = 1.5
_OVER_TYPICAL_NAA = 15
_ODD_PHASE_DEG, _ODD_SHIFT_PPM = 45, 0.12
_FEWEST_HEALTHY = 5  # voxels, to say what is typical of a grid


def brain_faults(
    found: Mapping[str, Array], general: dict[LeftOut, Array], limits: Preparation
) -> dict[LeftOut, Array]:
    """The voxels (x, y, z) that fail each check, in the order in which the reasons are given."""
    failing = dict(general)
    # Brain that has NAA has creatine or choline too; a lone line near 2 ppm is something else.
    is_lone = found["naa"] > 8 * np.maximum(found["cr"], found["cho"]).clip(2)
    is_lone &= found["naa"] > found["lipid"]
    # Lipid is tallest at 1.3 ppm. Only macromolecules or amino acids are tallest at 0.9.
    is_methyl = (found["tallest_ppm"] < 1.05) & (found["snr"] > 2 * found["cr"].clip(5))
    is_odd = is_lone | is_methyl | (found["unexplained"] > _MOST_UNEXPLAINED)
    has_lipid = found["outside_lipid"] > limits.max_lipid
    # Where there is nothing but lipid from outside, that is the reason to give.
    failing[LeftOut.LOW_SNR] &= ~(has_lipid & (found["stray_lipid"] > limits.min_snr))
    failing |= {
        LeftOut.LIPID_FROM_OUTSIDE: has_lipid,
        LeftOut.BROAD_LINES: _is_broad(found, limits),
        LeftOut.UNRECOGNISED_SPECTRUM: is_odd,
    }
    is_prepared = np.isfinite(found["snr"])
    if limits.edge_margin and LeftOut.OUTSIDE_EXCITED_BOX not in failing and not is_prepared.all():
        naa, cho = (found[name] * found["unit"] for name in ("naa", "cho"))
        failing[LeftOut.EDGE_OF_EXCITED_BOX] = _displaced_rim(is_prepared, naa, cho)
    return failing


def _is_broad(found: Mapping[str, Array], limits: Preparation) -> Array:
    """Past the limit; or near it and far past the rest of the grid, where the shim has failed."""
    width = found["linewidth_ppm"]
    # Without singlets the width is that of lipid, which is broad by nature.
    is_measured = np.maximum(found["naa"], found["cho"]) > np.maximum(
        found["lipid"], limits.min_snr
    )
    usual = np.median(width[is_measured]) if is_measured.any() else np.inf
    is_odd = is_measured & (
        width > max(_TIMES_USUAL_WIDTH * usual, limits.max_linewidth_ppm * 2 / 3)
    )
    return (width > limits.max_linewidth_ppm) | is_odd


def _displaced_rim(region: Array, naa: Array, cho: Array) -> Array:
    """The voxels on the rim of `region` (x, y, z) that show chemical-shift displacement.

    Each resonance is excited in a slightly different box, so on one side NAA fades before choline
    does, and healthy brain looks like tumour.

    A mask may be the excited box or any other region, so its rim is judged by the signal: against
    the voxels just inside, NAA has faded more than choline, and choline has not risen.
    """
    is_inner = region & (neighbour_sum(~region) == 0)
    inner_naa, inner_cho = (neighbour_sum(np.where(is_inner, peak, 0)) for peak in (naa, cho))
    has_faded = naa * inner_cho < _FADED * cho * inner_naa
    return region & ~is_inner & has_faded & (cho * neighbour_sum(is_inner) < _RISEN * inner_cho)


def outside_lipid(found: Mapping[str, Array], limits: Preparation) -> Array:
    """The height (x, y, z) of the lipid that cannot be the voxel's own, over its tallest own peak.

    Lipid that is out of phase or out of place came from outside. Lipid that happens to look right
    did too if it towers over intact NAA, since necrosis destroys neurons; if it is stronger than
    any necrosis; if it gives the voxel another phase or shift than its neighbours have; if it lies
    around the brain and not within it; or if it has bled from any of these.
    """
    naa, cr, cho, lipid = (found[name] * found["unit"] for name in ("naa", "cr", "cho", "lipid"))
    # Lipid at 2 ppm can pass for NAA, but brings no creatine with it.
    has_naa = (found["naa"] > _SEEN) & (found["cr"] > np.maximum(found["naa"] / 4, _GLIMPSED))
    is_intact = has_naa & (naa > 1.5 * cho) & (cr > 0.7 * cho)
    is_foreign = np.zeros_like(is_intact)
    is_sharp = found["linewidth_ppm"] <= limits.max_linewidth_ppm
    if (is_healthy := has_naa & is_sharp & (naa > np.maximum(cho, lipid))).sum() >= _FEWEST_HEALTHY:
        typical = np.median(naa[is_healthy])
        is_intact |= has_naa & (naa > 0.7 * typical) & (naa > cho)
        is_foreign = lipid > _OVER_TYPICAL_NAA * typical

    stray = found["stray_lipid"] / np.maximum(found["snr"], 1)
    singlet = np.maximum.reduce([found["naa"], found["cr"], found["cho"]])
    all_lipid = (found["stray_lipid"] + found["lipid"]) / np.maximum(singlet, 1)
    is_foreign |= is_intact & (lipid > _OVER_INTACT_NAA * naa)
    is_foreign |= _is_unlike_neighbours(found, singlet)
    is_source = is_foreign | (stray > limits.max_lipid) & (found["stray_lipid"] > _SEEN)
    is_scalp = _is_around_brain(found, is_source, limits.min_snr)
    has_lipid = all_lipid > limits.max_lipid
    is_foreign |= is_scalp | _has_bled(found, is_source | is_scalp, has_lipid, is_intact)
    return np.where(is_foreign, all_lipid, stray)


def _is_around_brain(found: Mapping[str, Array], is_source: Array, min_snr: float) -> Array:
    """The voxels with no metabolites that have no brain on either side, and reach to air or fat."""
    metabolites = np.maximum(found["cr"], found["cho"])
    is_brain = metabolites > np.maximum(_CLEAR_OF_NOISE, found["lipid"] / _OVER_MISFIT)
    is_open = np.isfinite(metabolites) & ~is_brain
    for axis in range(3):
        before = is_brain.cumsum(axis)
        is_open &= (before == 0) | (before == is_brain.sum(axis, keepdims=True))
    is_quiet = is_open & (found["snr"] < min_snr)
    reached = is_open & (neighbour_sum(is_source) > 0) | is_quiet & (neighbour_sum(is_quiet) > 2)
    while (more := is_open & ~reached & (neighbour_sum(reached) > 0)).any():
        reached |= more
    return reached


def _has_bled(
    found: Mapping[str, Array], is_source: Array, has_lipid: Array, is_intact: Array
) -> Array:
    """The voxels on a steep slope of lipid that falls from a source. Necrosis is a hill apart."""
    size = (found["lipid"] + found["stray_lipid"]) * found["unit"]
    reached = np.zeros_like(is_source)
    while True:
        beside = neighbour_max(np.where(is_source | reached, size, 0))
        # Ringing can skip a voxel, and where neurons are intact no necrosis is at stake.
        beside = np.where(is_intact, neighbour_max(beside), beside)
        if not (more := has_lipid & ~reached & (beside > _BLEED_FALL * size)).any():
            return reached
        reached |= more


def _is_unlike_neighbours(found: Mapping[str, Array], singlet: Array) -> Array:
    """The voxels that lipid rules, and whose neighbours agree on a different phase or shift."""
    is_ruled = found["lipid"] > 2 * np.maximum(singlet, _SEEN)
    if not is_ruled.any():
        return is_ruled
    is_guide = (singlet > _SEEN) & ~is_ruled
    phase, count = np.radians(found["phase_deg"]), neighbour_sum(is_guide)
    cos, sin, shift = (
        neighbour_sum(np.where(is_guide, values, 0)) / np.maximum(count, 1)
        for values in (np.cos(phase), np.sin(phase), found["shift_ppm"])
    )
    turn = np.angle(np.exp(1j * phase) * (cos - 1j * sin), deg=True)
    is_odd = (np.abs(turn) > _ODD_PHASE_DEG) | (np.abs(found["shift_ppm"] - shift) > _ODD_SHIFT_PPM)
    return is_ruled & is_odd & (count >= 3) & (np.hypot(cos, sin) > 0.95)
