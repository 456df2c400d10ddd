"""What can be called neither lesion nor normal, and why.

A lesion must be strong enough, and not explained by an organ. `normal` needs evidence that a lesion
would have been seen.
"""

from enum import IntEnum

import numpy as np
from scipy import ndimage

from napari_mrs import Array, Voxels
from napari_mrs.volumes import bounding_box

from . import evidence
from .candidates import Candidate
from .filters import smoothed
from .lesions import cores
from .morphology import volume_ml
from .tissues import (
    BRAIN_ML,
    BRAIN_SHARE,
    LARGEST_TUMOUR_ML,
    LEAST_ORGAN_ML,
    ORGAN_CONTRASTS,
    TRUNK_CM2,
    TRUNK_ML,
    URINE_EVENNESS,
    URINE_UPTAKE,
    Tissue,
)

# Shares of a candidate's surface at which the images end. The strongest lesion may have the first,
# and any other the second. Beyond the third, on one side, its centre is out of view.
_IN_VIEW, _WHOLLY_IN_VIEW, _CENTRE_IN_VIEW = 0.12, 0.04, 0.35
_ON_SURFACE = 0.4  # the share at which the tissue or the mask ends
_MANY_ORGANS = 3  # So many large, separate bodies are more likely organs than tumours.
_BLURRED_RIM_MM = 10.0  # how far within an edge PET reaches its true level

_ABNORMAL_SD = 1.5  # beyond the tissue's reference values
_WIDESPREAD = 0.25  # of the tissue
_LEAST_ML = 1  # of tissue, to count as a structure or to seek a lesion in


class Doubt(IntEnum):
    NONE = 0
    FAINT = 1
    SURFACE = 2
    TRUNCATED = 3
    ORGAN = 4
    ABNORMAL = 5
    SMALL_REGION = 6
    VARIED_ADC = 7


_REASONS = {
    Doubt.FAINT: "stand out only faintly, and on one channel alone (a second channel that "
    "agrees, or an outline, would settle it)",
    Doubt.SURFACE: "stand out on one channel alone at the surface of the tissue, as vessels and "
    "artefacts do (a second channel that agrees, or an outline, would settle it)",
    Doubt.TRUNCATED: "stand out at the edge of the field of view, which may be physiological (draw "
    "a mask to include them)",
    Doubt.ORGAN: "stand out, but could be a healthy organ (a mask of the region to search would "
    "settle it)",
    Doubt.ABNORMAL: "lie in tissue whose values are outside the reference range of healthy tissue",
    Doubt.SMALL_REGION: "are in a region so small that it could be mostly tumour, and these "
    "channels would not show it (take in more normal tissue)",
    Doubt.VARIED_ADC: "vary too much in ADC for a lesion to stand out (draw a mask of the organ, "
    "or add a channel)",
}


def doubts_in_words(doubts: Array) -> str:
    """The reasons among some rows, to follow "N voxels"."""
    return ", or ".join(clause for doubt, clause in _REASONS.items() if (doubts == doubt).any())


def judge(
    candidates: list[Candidate], voxels: Voxels, body: Array, tissue: Tissue
) -> tuple[dict[Candidate, Doubt], list[Candidate]]:
    """The doubt about each candidate, likeliest first, and those to outline on the map.

    Those are the lesions. With none, it is the best candidate, unless that is likely an organ.
    """
    doubts: dict[Candidate, Doubt] = {}
    lesions: list[Candidate] = []
    for candidate in candidates:
        if candidate.truncated.sum() > (_WHOLLY_IN_VIEW if lesions else _IN_VIEW):
            doubts[candidate] = Doubt.TRUNCATED
        elif _on_surface(candidate):
            doubts[candidate] = Doubt.SURFACE
        else:
            doubts[candidate] = Doubt.NONE if candidate.strong else Doubt.FAINT
            lesions += [candidate] * candidate.strong
    if voxels.zones is None and not tissue.in_place_of_mask(voxels):
        finding = evidence.roles(voxels.channels).finding
        kinds = {channel.kind for channel in np.array(voxels.channels)[finding]}
        organs = _separate(lesions, voxels, LEAST_ORGAN_ML)
        rivals = (
            not kinds.isdisjoint(ORGAN_CONTRASTS) and _separate(candidates, voxels, _LEAST_ML) > 1
        )
        if organs >= _MANY_ORGANS or rivals:
            return _among_organs(doubts), []
        if organs and _may_hold_organs(voxels.image(body), voxels.spacing, lesions[0].volume_ml):
            return _among_organs(doubts), lesions[:1]
        if kinds == {"pet"}:
            boxes = [lesion.core.box for lesion in lesions]  # The parts of a tumour share one.
            whole = [lesion for lesion in lesions if boxes.count(lesion.core.box) == 1]
            doubts |= {c: Doubt.ORGAN for c in whole if _could_be_urine(c, voxels, body)}
            lesions = [lesion for lesion in lesions if not doubts[lesion]]
    return doubts, lesions or [c for c in candidates if _worth_outlining(c)][:1]


def _may_hold_organs(body: Array, spacing: Array, lesion_ml: float) -> bool:
    """Whether the tissue in view could be a trunk, or a head with the lesion as its brain."""
    body_ml, (least_ml, most_ml) = volume_ml(body, spacing), BRAIN_ML
    is_head = max(least_ml, BRAIN_SHARE * body_ml) < lesion_ml < most_ml
    return is_head or body_ml > TRUNK_ML or _cross_section_cm2(body, spacing) > TRUNK_CM2


def _cross_section_cm2(body: Array, spacing: Array) -> float:
    """That of the thickest part, if the scan cuts the body along one axis alone; otherwise 0.

    It tells a trunk from a limb in a scan as short as one bed position.
    """
    body = body[bounding_box(body)]
    areas = [body.sum(axis=tuple({0, 1, 2} - {axis})) for axis in range(3)]
    cut = [axis for axis, area in enumerate(areas) if area[[0, -1]].max() > area.max() / 2]
    if len(cut) != 1:
        return 0
    (axis,) = cut
    parts = ndimage.label(body.take(areas[axis].argmax(), axis))[0]
    return float(np.bincount(parts[parts > 0]).max() * spacing.prod() / spacing[axis] / 100)


def _could_be_urine(lesion: Candidate, voxels: Voxels, body: Array) -> bool:
    """Whether it is as large, hot and even on PET as a bladder. Tumours that large are patchy."""
    if lesion.volume_ml < LEAST_ORGAN_ML:
        return False
    pet = voxels.values[:, evidence.roles(voxels.channels).finding.argmax()]
    depth_mm = ndimage.distance_transform_edt(lesion.outline.inside, voxels.spacing)
    interior = depth_mm >= min(_BLURRED_RIM_MM, depth_mm.max() / 2)
    low, level, high = np.quantile(voxels.image(pet)[lesion.core.box][interior], (0.1, 0.5, 0.9))
    return bool(low > URINE_EVENNESS * high and level > URINE_UPTAKE * np.median(pet[body]))


def _on_surface(candidate: Candidate) -> bool:
    return candidate.surface > _ON_SURFACE and not candidate.corroborated


def _worth_outlining(candidate: Candidate) -> bool:
    """Whether at most one thing speaks against it, and its centre is in view."""
    if candidate.truncated.sum() <= _IN_VIEW:
        return candidate.strong or not _on_surface(candidate)
    # Cuts on opposite sides, as in a thin stack of slices, leave the centre in view.
    one_sided = np.abs(candidate.truncated[:, 0] - candidate.truncated[:, 1]).sum()
    return candidate.strong and one_sided < _CENTRE_IN_VIEW


def _among_organs(doubts: dict[Candidate, Doubt]) -> dict[Candidate, Doubt]:
    """With no lesion certain. First come those that are in no other doubt, and small for organs."""
    ranked = sorted(doubts, key=lambda c: (bool(doubts[c]), c.volume_ml > LEAST_ORGAN_ML))
    return {candidate: doubts[candidate] or Doubt.ORGAN for candidate in ranked}


def _separate(candidates: list[Candidate], voxels: Voxels, least_ml: float) -> int:
    """How many bodies of that size the candidates make, as the lobes of one tumour touch."""
    union = np.zeros_like(voxels.mask)
    for candidate in candidates:
        union[candidate.core.box] |= candidate.outline.inside
    sizes = np.bincount(ndimage.label(union)[0][union])
    return int((sizes * voxels.spacing.prod() / 1000 > least_ml).sum())


def abnormal(
    voxels: Voxels, tissue: Tissue, rest: Array, found: bool, smoothing_mm: float, core_ml: float
) -> Array:
    """The rows beyond the tissue's reference range, of the `rest` that is in no candidate.

    Half the references must be exceeded. If that is widespread, the tissue that the case was
    measured against may itself be tumour. And one channel alone cannot rule out even a small
    lesion.
    """
    roles = evidence.roles(voxels.channels)
    count, alone = len(tissue.references(voxels)), roles.finding.sum() == 1
    # Once a lesion is found, references count only if most of the channels have one.
    if 2 * count <= found * (~roles.anatomical).sum():
        return np.zeros_like(rest)
    scores = smoothed(tissue.z_scores(voxels), voxels.mask, voxels.spacing, smoothing_mm)
    rows = rest & (2 * (scores > _ABNORMAL_SD).sum(axis=0) >= count)
    if rows.sum() > _WIDESPREAD * rest.sum():
        return rest if alone else rows
    spots = np.zeros_like(voxels.mask)
    if alone and not found:
        for core in cores(voxels.image(scores[0] * rest), voxels.spacing, _ABNORMAL_SD, core_ml):
            spots[core.box] |= core.seed
    return spots[voxels.mask]


def small_regions(voxels: Voxels, tissue: Tissue, body: Array) -> Array:
    """The rows of each zone that could be mostly tumour without any channel showing it."""
    least_ml = _LEAST_ML if tissue.references(voxels) else 2 * LARGEST_TUMOUR_ML
    rows = np.zeros_like(body)
    for zone in evidence.zones(voxels):
        rows[zone] = body[zone] & (volume_ml(body[zone], voxels.spacing) < least_ml)
    return rows


def varied_adc(voxels: Voxels, tissue: Tissue, body: Array, core_sd: float) -> Array:
    """The rows of each zone in which ADC, alone and with no reference values, would miss a lesion.

    That is so where the threshold lies below half the normal ADC, as in fat and muscle together.
    """
    first, *others = np.flatnonzero(evidence.roles(voxels.channels).finding)
    channel, rows = voxels.channels[first], np.zeros_like(body)
    if not others and channel.kind == "adc" and channel not in tissue.references(voxels):
        for zone in evidence.zones(voxels):
            level, spread = evidence.normal_range(-voxels.values[zone, first][body[zone]])
            rows[zone] = body[zone] & (core_sd * spread > -level / 2)
    return rows
