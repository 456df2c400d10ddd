"""Tissue that can be called neither lesion nor normal, and why."""

from enum import IntEnum

import numpy as np
from scipy import ndimage

from napari_mrs import Array, Voxels

from . import absolute, evidence
from .filters import smoothed
from .lesions import cores
from .regions import IN_VIEW, SPILL_MM, attached, cut_shares, volume_ml, widened

_ABNORMAL_SD = 1.5  # beyond a healthy gland
_CONFIRMING_SD = 0.7  # the same where a lesion has been found: the customary SUV of 2.5
_WIDESPREAD = 0.25  # of the tissue
_CLEAR_SHARE = 0.25  # of a lesion that must be intense, for it not to be faint
_CENTRE_CUT = 0.4  # the share of `cut_shares` beyond which a lesion's centre is out of view
_LARGEST_TUMOUR_ML = 250  # as in a brain
_LEAST_ML = 1  # of tissue, to seek a lesion in by absolute values


class Doubt(IntEnum):
    NONE = 0
    SLIGHT = 1
    HALO = 2
    CUT_OFF = 3
    ABNORMAL = 4
    NO_REFERENCE = 5


_CLAUSES = {
    Doubt.SLIGHT: "stand out on one channel alone, and too slightly to call",
    Doubt.HALO: "are raised about a lesion and have no edge, so they may or may not belong to it",
    Doubt.CUT_OFF: "stand out where the images end, as an organ reaching in would "
    "(a mask has them judged)",
    Doubt.ABNORMAL: "have, or lie among, absolute values that a healthy gland would not have",
    Doubt.NO_REFERENCE: "are in a region so small that it could be mostly tumour, and these "
    "channels would not show it (take in more normal tissue)",
}


def in_words(doubts: Array) -> str:
    """The reasons among some rows, to follow "N voxels"."""
    return ", or ".join(clause for doubt, clause in _CLAUSES.items() if (doubts == doubt).any())


def cut_off(inside: Array, intense: Array, voxels: Voxels) -> Array:
    """The lesions that the images show too little of to tell them from an organ.

    A bladder is as hot as a tumour, but a tumour that is being imaged has its centre in view. And
    one as faint as muscle or bowel is known only by falling away on all sides.
    """
    parts = ndimage.label(inside)[0]
    numbers = parts[inside] - 1
    intense = intense | voxels.image(absolute.departures(voxels).sum(axis=0) > _CONFIRMING_SD)
    faint = np.bincount(numbers, intense[inside]) < _CLEAR_SHARE * np.bincount(numbers)
    cuts = cut_shares(parts, voxels.mask, voxels.spacing)
    # Cuts on opposite sides, as in a thin stack of slices, leave the centre in view.
    one_sided = np.abs(cuts[:, 0] - cuts[:, 1]).sum(axis=0)
    unsure = (one_sided > _CENTRE_CUT) | faint & (cuts.sum(axis=(0, 1)) > IN_VIEW)
    fringed = widened(np.append(False, unsure)[parts], voxels.spacing, 2 * SPILL_MM)
    return inside & ~attached(inside, ~fringed)


def abnormal(
    voxels: Voxels, rest: Array, found: bool, smoothing_mm: float, core_ml: float
) -> Array:
    """The rows that absolute values forbid calling normal, of the `rest` that is in no lesion.

    Half the measures must object. Where they do so widely, the tissue that the case was measured
    against may itself be tumour. And one channel alone cannot rule out even a small lesion.
    """
    leading, enhancing = evidence.roles(voxels)
    count, alone = len(absolute.measures(voxels)), leading.sum() == 1
    # A healthy brain has a low ADC, so measures in the minority cast no doubt on a lesion found.
    if 2 * count <= found * (leading | enhancing).sum():
        return np.zeros_like(rest)
    scores = smoothed(absolute.departures(voxels), voxels.mask, voxels.spacing, smoothing_mm)
    rows = rest & (2 * (scores > _ABNORMAL_SD).sum(axis=0) >= count)
    if rows.sum() > _WIDESPREAD * rest.sum():
        return rest if alone else rows
    if found or not alone:
        return np.zeros_like(rest)
    spots, _ = cores(voxels.image(scores[0] * rest), voxels.spacing, _ABNORMAL_SD, core_ml)
    return spots[voxels.mask] > 0


def without_reference(voxels: Voxels, tissue: Array) -> Array:
    """The rows of each zone that could be mostly tumour without any channel showing it."""
    least_ml = _LEAST_ML if absolute.measures(voxels) else 2 * _LARGEST_TUMOUR_ML
    rows = np.zeros_like(tissue)
    for zone in evidence.zones(voxels):
        rows[zone] = tissue[zone] & (volume_ml(tissue[zone], voxels.spacing) < least_ml)
    return rows
