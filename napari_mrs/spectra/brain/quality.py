"""The checks on a brain spectrum, each a measure of its fit and a limit."""

import numpy as np

from napari_mrs.data import Array, LeftOut

from ..preset import SNR_CHECK, WATER_CHECK, Check, Measures
from .lipid import may_be_ringing

CHECKS = (
    WATER_CHECK,
    Check("step", 0.65, LeftOut.UNRECOGNISED_SPECTRUM),
    Check("missed_peak", 0.35, LeftOut.UNRECOGNISED_SPECTRUM),
    Check("outside_lipid", "max_lipid", LeftOut.LIPID_FROM_OUTSIDE),
    # Errors in the shape of so much fat hide the singlets. Necrosis has under half as much.
    Check("fat_over_singlets", 50, LeftOut.LIPID_FROM_OUTSIDE),
    Check("linewidth_ppm", "max_linewidth_ppm", LeftOut.BROAD_LINES),
    SNR_CHECK,
    # Any trough can be fitted as a peak, so only two clear singlets show a spectrum to be inverted.
    Check("turned_over", 0, LeftOut.UNRECOGNISED_SPECTRUM),
    Check("unexplained", 0.3, LeftOut.UNRECOGNISED_SPECTRUM),
    # Brain that has NAA has creatine or choline too; a lone line near 2 ppm is something else.
    Check("lone_naa", 8, LeftOut.UNRECOGNISED_SPECTRUM),
    # Lipid is tallest at 1.3 ppm. Only macromolecules or amino acids are tallest at 0.9.
    Check("methyl_ratio", 1, LeftOut.UNRECOGNISED_SPECTRUM),
    # An abscess is rich in lipid and lactate too, but no tumour has so much acetate or succinate.
    Check("ace_suc_ratio", 1, LeftOut.UNRECOGNISED_SPECTRUM),
    Check("baseline_roll", 0.8, LeftOut.DISTORTED_BASELINE),
)

_ABOVE_NOISE = 3  # deviations: the least that a height may divide by
_CLEAR = 4  # deviations
_LOST_UNDER_FAT = 20  # deviations. Lipid that hides less than this hides little more than noise.


def grid_measures(found: Measures, leaked_share: Array) -> dict[str, Array]:
    """The measures (x, y, z) that can be taken only once the grid has shown whose the lipid is."""
    naa, cr, cho = found["naa"], found["cr"], found["cho"]
    leaked = found["lipid"] * leaked_share
    lipid, snr = found["lipid"] - leaked, np.maximum(found["tallest"] - leaked, found["tissue"])

    def over(height: Array, *others: Array) -> Array:
        return height / np.maximum.reduce(others).clip(_ABOVE_NOISE)

    return {
        "snr": snr,
        "turned_over": found["is_turned_over"] * (np.median([naa, cr, cho], 0) < _CLEAR),
        "outside_lipid": over(found["stray_lipid"] + leaked, snr),
        "may_be_ringing": may_be_ringing(found, leaked_share),
        "fat_over_singlets": over(lipid, naa, cr, cho.clip(_LOST_UNDER_FAT)),
        "baseline_roll": over(found["roll"], found["metabolites"], lipid),
        "lone_naa": over(naa, cr, cho) * (naa > lipid),
        "ace_suc_ratio": over(found["ace_suc"], naa, cr, cho, lipid / 10),
        "methyl_ratio": over(
            found["methyl"], found["other_broad"], 2 * found["metabolites"].clip(5)
        ),
        # Which signal is tallest in each spectrum, whatever a method was taught.
        "naa_ratio": over(naa, cho, lipid),
        "lipid_ratio": over(lipid, naa, cr, cho),
    }
