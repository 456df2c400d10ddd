"""The checks on each voxel, and the one reason that is given for leaving it out."""

from collections.abc import Mapping

import numpy as np

from napari_mrs.data import Array, LeftOut, Preparation, Spectra

from .box import box_faults, displaced_rim

_MOST_UNEXPLAINED = 0.3
_TIMES_USUAL_WIDTH = 2


def left_out(
    found: Mapping[str, Array], absent: Mapping[LeftOut, Array], scan: Spectra, limits: Preparation
) -> Array:
    """The first `LeftOut` that applies to each voxel. `absent` holds those that had no signal."""
    faults = _faults(found, scan, limits)
    if scan.fid is None and "left_out" in scan.maps:
        # Prepared once already: the water, for one, is gone and cannot be judged again.
        before = scan.maps["left_out"]
        for reason in map(LeftOut, np.unique(before[before > 0])):
            faults[reason] = faults.get(reason, False) | (before == reason)
    reasons = [*absent.items()]
    if corrections := scan.corrections:
        reasons.append((LeftOut.REJECTED_BY_HAND, corrections.keep < 0))
        faults = {reason: where & (corrections.keep <= 0) for reason, where in faults.items()}
    codes = np.zeros(scan.shape[:3], np.uint8)
    for reason, where in reversed([*reasons, *faults.items()]):
        codes[where] = reason
    return codes


def _faults(found: Mapping[str, Array], scan: Spectra, limits: Preparation) -> dict[LeftOut, Array]:
    """The voxels (x, y, z) that fail each check, in the order in which the reasons are given."""
    box = box_faults(scan, limits.edge_margin)
    failing = box | {
        LeftOut.RESIDUAL_WATER: found["water"] > limits.max_water,
        LeftOut.LOW_SNR: ~(found["snr"] >= limits.min_snr),
    }
    if limits.preset != "brain":
        return failing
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
    if limits.edge_margin and not box and not is_prepared.all():
        naa, cho = (found[name] * found["unit"] for name in ("naa", "cho"))
        failing[LeftOut.EDGE_OF_EXCITED_BOX] = displaced_rim(is_prepared, naa, cho)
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
