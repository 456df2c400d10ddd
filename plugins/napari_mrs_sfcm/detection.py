"""Detecting the lesions of one case, and the tissue that can be called neither lesion nor normal.

Two clusters over a whole organ always find a tumour, and halve the organ if the lesion is small.
So lesions are first detected by their cores. Clustering then sees only those lesions and a thin
shell about them, where the two classes are of similar size.
"""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from scipy import ndimage

from napari_mrs import Array, Voxels, checkpoint

from . import evidence
from .lesions import EDGE, Lesions, cores, outline
from .morphology import (
    MAX_TRUNCATED_SHARE,
    SPILL_MM,
    dilated,
    seeded_components,
    smoothed,
    truncated_shares,
    volume_ml,
    width_mm,
)
from .tissues import Tissue, TissueName, choose_tissue, with_units

MAX_CONTRAST = 1 / EDGE  # the contrast of a lesion's own level, where its edge has 1
_SHELL_MM, _SHELL_SHARE = 6.0, 0.12  # the least thickness, and its share of the lesions' width
_ONE_CHANNEL_FACTOR = 40  # how much more core it takes where no second channel can agree
_FAINT_SHARE = 0.5  # the share of that which makes a spot indeterminate

_ABNORMAL_SD = 1.5  # beyond the tissue's reference values
_CONFIRMING_SD = 0.7  # the same where a lesion has been found: the customary SUV of 2.5
_WIDESPREAD = 0.25  # of the tissue
_CLEAR_SHARE = 0.25  # of a lesion that must be intense, for it not to be faint
_CENTRE_TRUNCATED = 0.4  # beyond this truncated share, a lesion's centre is out of view
_LARGEST_TUMOUR_ML = 250  # as in a brain
_LEAST_ML = 1  # of tissue, to seek a lesion in by reference values


class Indeterminate(IntEnum):
    """Why a voxel can be called neither lesion nor normal."""

    NONE = 0
    FAINT = 1
    HALO = 2
    TRUNCATED = 3
    ABNORMAL = 4
    SMALL_REGION = 5
    VARIED_ADC = 6


_REASONS = {
    Indeterminate.FAINT: "stand out on one channel alone, and too slightly to call",
    Indeterminate.HALO: "are raised about a lesion and have no edge, so they may or may not belong "
    "to it",
    Indeterminate.TRUNCATED: "stand out at the edge of the field of view, which may be "
    "physiological (draw a mask to include them)",
    Indeterminate.ABNORMAL: "have, or lie among, values outside the reference range of healthy "
    "tissue",
    Indeterminate.SMALL_REGION: "are in a region so small that it could be mostly tumour, and "
    "these channels would not show it (take in more normal tissue)",
    Indeterminate.VARIED_ADC: "vary too much in ADC for a lesion to stand out (draw a mask of the "
    "organ, or add a channel)",
}


@dataclass(frozen=True, eq=False)
class Detection:
    """All that clustering and the SVM need to know of one case."""

    scores: Array  # (channels, rows): standard deviations from normal tissue
    evidence: Array  # (rows,): those that can mark tumour, combined
    indeterminate: Array  # (rows,): an `Indeterminate`, which counts unless the voxel is marked
    cores: Array  # on the grid
    near: Array  # on the grid: lesions and their shells
    contrast: Array  # (near rows,): from 0 to `MAX_CONTRAST`
    cues: Array  # (channels, near rows): each channel's part in that


def detect(
    voxels: Voxels, tissue_name: TissueName, smoothing_mm: float, core_sd: float, core_ml: float
) -> Detection:
    mask, spacing = voxels.mask, voxels.spacing
    body = evidence.in_body(voxels)
    voxels = with_units(voxels, body)
    tissue = choose_tissue(tissue_name, voxels)
    tissue.require_units(voxels)
    primary, enhancing = evidence.roles(voxels)
    scores = smoothed(evidence.z_scores(voxels, body, tissue), mask, spacing, smoothing_mm)
    combined = evidence.combined(scores[primary], body)
    checkpoint("Finding lesions")

    image, corroborated = voxels.image(combined), primary.sum() > 1
    needed_ml = core_ml * (1 if corroborated else _ONE_CHANNEL_FACTOR)
    found = outline(image, mask, spacing, core_sd, needed_ml, corroborated)
    cut = np.zeros_like(mask)
    # Physiological uptake is ruled out by a mask, or by a second channel that agrees.
    if voxels.zones is None and not corroborated and found.inside.any():
        cut = _truncated(found.inside, image > 2 * core_sd, voxels, tissue)
        found = replace(found, cores=found.cores & ~cut, inside=found.inside & ~cut)
    shell_mm = max(_SHELL_MM, _SHELL_SHARE * width_mm(found.inside, spacing))
    near = dilated(found.inside, spacing, shell_mm) & mask
    checkpoint("Finding lesions")

    # Where several reasons hold, the last is given.
    reasons, rest = np.zeros(len(body), dtype=np.uint8), body & ~found.inside[mask]
    if not corroborated:
        faint, _ = cores(image * ~near, spacing, core_sd, _FAINT_SHARE * needed_ml)
        reasons[faint[mask] > 0] = Indeterminate.FAINT
    any_found = bool(near.any())
    abnormal = _abnormal(voxels, tissue, rest, any_found, smoothing_mm, core_ml)
    reasons[abnormal] = Indeterminate.ABNORMAL
    reasons[found.halos[mask]] = Indeterminate.HALO
    reasons[cut[mask]] = Indeterminate.TRUNCATED
    if any_found:
        contrast, cues = _cues(scores[:, near[mask]], image[near], found, near, primary, enhancing)
        return Detection(scores, combined, reasons, found.cores, near, contrast, cues)
    reasons[_varied_adc(voxels, tissue, body, core_sd)] = Indeterminate.VARIED_ADC
    reasons[_small_regions(voxels, tissue, body)] = Indeterminate.SMALL_REGION
    return Detection(scores, combined, reasons, near, near, combined[:0], scores[:, :0])


def _cues(
    scores: Array, combined: Array, found: Lesions, near: Array, primary: Array, enhancing: Array
) -> tuple[Array, Array]:
    """The `contrast` and `cues` of the rows that are `near`, on the scale of their lesion."""
    cues, edges, undirected = scores.copy(), found.edges[near], ~(primary | enhancing)
    cues[primary] = np.clip(scores[primary] / edges, -1, MAX_CONTRAST)
    cues[enhancing] = np.clip(scores[enhancing] - 2, 0, 1)
    for channel in np.flatnonzero(undirected):
        cues[channel] = _dissimilarity(scores[channel], found.inside[near])
    contrast = np.clip(combined / edges, 0, MAX_CONTRAST)
    contrast = np.maximum(contrast, MAX_CONTRAST * cues[enhancing].max(axis=0, initial=0))
    if undirected.any():  # PET spills over into tissue that anatomy shows to be another.
        contrast *= 1 - cues[undirected].mean(axis=0) / 2
    return contrast, cues


def _dissimilarity(values: Array, in_lesion: Array) -> Array:
    """From 0 among the lesions' usual values to 1 far outside them, as fat is on T1."""
    low, high = np.quantile(values[in_lesion], (0.25, 0.75))
    return np.clip(np.maximum(values - high, low - values) / (3 * (high - low) + 1e-3), 0, 1)


def reasons_in_words(reasons: Array) -> str:
    """The reasons among some rows, to follow "N voxels"."""
    return ", or ".join(clause for reason, clause in _REASONS.items() if (reasons == reason).any())


def _truncated(inside: Array, intense: Array, voxels: Voxels, tissue: Tissue) -> Array:
    """The lesions that the images show too little of to tell them from an organ.

    A bladder is as hot as a tumour, but a tumour that is being imaged has its centre in view. One
    as faint as muscle or bowel must be in view on all sides.
    """
    components = ndimage.label(inside)[0]
    numbers = components[inside] - 1
    intense = intense | voxels.image(tissue.z_scores(voxels).sum(axis=0) > _CONFIRMING_SD)
    faint = np.bincount(numbers, intense[inside]) < _CLEAR_SHARE * np.bincount(numbers)
    cuts = truncated_shares(components, voxels.mask, voxels.spacing)
    # Cuts on opposite sides, as in a thin stack of slices, leave the centre in view.
    one_sided = np.abs(cuts[:, 0] - cuts[:, 1]).sum(axis=0)
    unsure = (one_sided > _CENTRE_TRUNCATED) | faint & (cuts.sum(axis=(0, 1)) > MAX_TRUNCATED_SHARE)
    fringed = dilated(np.append(False, unsure)[components], voxels.spacing, 2 * SPILL_MM)
    return inside & ~seeded_components(inside, ~fringed)


def _abnormal(
    voxels: Voxels, tissue: Tissue, rest: Array, found: bool, smoothing_mm: float, core_ml: float
) -> Array:
    """The rows beyond the tissue's reference range, of the `rest` that is in no lesion.

    Half the references must be exceeded. If that is widespread, the tissue that the case was
    measured against may itself be tumour. And one channel alone cannot rule out even a small
    lesion.
    """
    primary, enhancing = evidence.roles(voxels)
    count, alone = len(tissue.references(voxels)), primary.sum() == 1
    # Once a lesion is found, references count only if most of the channels have one.
    if 2 * count <= found * (primary | enhancing).sum():
        return np.zeros_like(rest)
    scores = smoothed(tissue.z_scores(voxels), voxels.mask, voxels.spacing, smoothing_mm)
    rows = rest & (2 * (scores > _ABNORMAL_SD).sum(axis=0) >= count)
    if rows.sum() > _WIDESPREAD * rest.sum():
        return rest if alone else rows
    if found or not alone:
        return np.zeros_like(rest)
    spots, _ = cores(voxels.image(scores[0] * rest), voxels.spacing, _ABNORMAL_SD, core_ml)
    return spots[voxels.mask] > 0


def _small_regions(voxels: Voxels, tissue: Tissue, body: Array) -> Array:
    """The rows of each zone that could be mostly tumour without any channel showing it."""
    least_ml = _LEAST_ML if tissue.references(voxels) else 2 * _LARGEST_TUMOUR_ML
    rows = np.zeros_like(body)
    for zone in evidence.zones(voxels):
        rows[zone] = body[zone] & (volume_ml(body[zone], voxels.spacing) < least_ml)
    return rows


def _varied_adc(voxels: Voxels, tissue: Tissue, body: Array, core_sd: float) -> Array:
    """The rows of each zone in which ADC, alone and with no reference values, would miss a lesion.

    That is so where the threshold lies below half the normal ADC, as in fat and muscle together.
    """
    first, *others = np.flatnonzero(evidence.roles(voxels)[0])
    channel, rows = voxels.channels[first], np.zeros_like(body)
    if not others and channel.kind == "adc" and channel not in tissue.references(voxels):
        for zone in evidence.zones(voxels):
            level, spread = evidence.normal_range(-voxels.values[zone, first][body[zone]])
            rows[zone] = body[zone] & (core_sd * spread > -level / 2)
    return rows
