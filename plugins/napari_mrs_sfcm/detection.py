"""Detecting the lesions of one case: evidence, then candidates, then the doubts about them.

Two clusters over a whole organ always find a tumour, and halve the organ if the lesion is small.
So lesions are first detected by their cores. Clustering then sees only those lesions and a thin
shell about them, where the two classes are of similar size.
"""

from dataclasses import dataclass

import numpy as np

from napari_mrs import Array, Voxels

from . import doubts, evidence
from .doubts import Candidate, Doubt
from .lesions import MAX_CONTRAST, Core, Scene, cores, outline, plateau
from .morphology import dilated, exposed_shares
from .tissues import TissueName, choose_tissue, with_units

_ENCLOSURE, _ENCLOSURE_ON_PET = 0.7, 0.55
_AGREEING_SD = 1.5
# How many times `core_ml` it takes on one channel alone to be a candidate, and to be a lesion.
_CANDIDATE_FACTOR, _LESION_FACTOR = 40, 400
_MINOR_SHARE = 0.1  # of the strongest lesion, under which a faint candidate is not shown
_MOST_FAINT = 20
_SHELL_MM = 8.0
_TAKEN_MM = 8


@dataclass(frozen=True, eq=False)
class Detection:
    """All that clustering and the classifiers need to know of one case."""

    body: Array  # (rows,): tissue, not air or padding
    scores: Array  # (channels, rows): standard deviations from normal tissue; 0 with no data
    evidence: Array  # (rows,): those that can mark tumour, combined
    doubts: Array  # (rows,): a `Doubt`
    ranks: Array  # (rows,): from 1 in the candidates that are in doubt, best first
    seeds: Array  # on the grid: the cores of what is to be marked
    near: Array  # on the grid: what is to be marked, and a shell about it
    contrast: Array  # (near rows,): from 0 to `MAX_CONTRAST`, and 1 at a lesion's edge
    cues: Array  # (channels, near rows): each channel's part in that


def enclosure(voxels: Voxels) -> float:
    """The share of directions in which lesion must lie, for a voxel to be its core.

    On PET, necrosis is as cold as normal tissue, so shape is all there is to go by.
    """
    finding = np.array(voxels.channels)[evidence.roles(voxels.channels).finding]
    return _ENCLOSURE_ON_PET if {channel.kind for channel in finding} == {"pet"} else _ENCLOSURE


def detect(
    voxels: Voxels, tissue_name: TissueName, smoothing_mm: float, core_sd: float, core_ml: float
) -> Detection:
    mask, spacing, roles = voxels.mask, voxels.spacing, evidence.roles(voxels.channels)
    scanned, body = evidence.field_of_view(voxels)
    voxels = with_units(voxels, body)
    tissue = choose_tissue(tissue_name, voxels)
    scores = evidence.z_scores(voxels, body, tissue, smoothing_mm)
    anatomy = [voxels.image(score, np.nan) for score in scores[roles.anatomical]]
    np.nan_to_num(scores, copy=False)

    in_body, fine = voxels.image(body), voxels.image(evidence.combined(scores, roles, body))
    coarse, level, spread = evidence.blurred_range(fine, in_body, spacing)
    if tissue.in_place_of_mask(voxels):  # The case's own range is that of fat and muscle.
        level, spread = 0, 1
    salience, finders = (coarse - level) / spread * in_body, []
    if roles.finding.sum() > 1:  # Channels that agree can show a lesion too small for the blur.
        large = np.zeros_like(mask)
        for core in cores(salience, spacing, core_sd, core_ml * _CANDIDATE_FACTOR):
            large[core.box] |= core.region
        salience = np.maximum(salience * large, fine)
        finders = [voxels.image(score) for score in scores[roles.finding]]
    scene = Scene((fine - level) / spread * in_body, anatomy, in_body, spacing, enclosure(voxels))
    found = cores(salience, spacing, core_sd, core_ml * (1 if finders else _CANDIDATE_FACTOR))
    # Within a mask nothing is physiological, and so nothing counts as cut off.
    view = voxels.image(scanned) if voxels.zones is None else None
    unhealthy = voxels.image(tissue.z_scores(voxels).max(axis=0, initial=0) > core_sd)
    candidates = _candidates(list(found), scene, finders, unhealthy, view, core_ml)
    reasons, marked = doubts.judge(candidates, voxels, body, tissue)

    seeds, near, contrast, edges, unlike = _to_cluster(marked, scene)
    doubted, ranks = _ranked(dict(zip(candidates, reasons, strict=True)), marked, near)
    any_lesion = Doubt.NONE in reasons
    near &= mask & (ranks <= (not any_lesion))
    doubted, rest = doubted[mask], body & ~(near | (ranks > 0))[mask]
    abnormal = doubts.abnormal(voxels, tissue, rest, any_lesion, smoothing_mm, core_ml)
    doubted[abnormal] = Doubt.ABNORMAL
    if not any_lesion:
        doubted[rest & doubts.varied_adc(voxels, tissue, body, core_sd)] = Doubt.VARIED_ADC
        doubted[rest & doubts.small_regions(voxels, tissue, body)] = Doubt.SMALL_REGION

    cues = scores[:, near[mask]]
    cues[roles.finding] = np.clip(cues[roles.finding] / spread / edges[near], -1, MAX_CONTRAST)
    cues[roles.enhancing] = np.clip(cues[roles.enhancing] - 2, 0, 1)
    cues[roles.anatomical] = unlike[:, near]
    return Detection(
        body, scores, scene.evidence[mask], doubted, ranks[mask], seeds, near, contrast[near], cues
    )


def _candidates(
    found: list[Core],
    scene: Scene,
    finders: list[Array],
    unhealthy: Array,
    view: Array | None,
    core_ml: float,
) -> list[Candidate]:
    """The cores that are worth showing, outlined, strongest first."""
    candidates: list[Candidate] = []
    waiting = sorted(found, key=lambda core: core.strength_ml)
    taken = np.zeros_like(scene.body)  # A faint core must not grow over a hot one's spill.
    while waiting:
        core = waiting.pop()
        agreeing = sum(np.median(image[core.box][core.seed]) > _AGREEING_SD for image in finders)
        strong = agreeing > 1 or core.strength_ml >= _LESION_FACTOR * core_ml
        strong |= unhealthy[core.box][core.seed].mean() > 0.5
        whole = (c for c in candidates if c.strong and not c.truncated.any())
        minor = core.strength_ml < _MINOR_SHARE * next((c.core.strength_ml for c in whole), 0)
        if not strong and (minor or sum(not c.strong for c in candidates) >= _MOST_FAINT):
            continue
        if grown := outline(core.without(taken), scene):
            if strong and (rest := plateau(core, grown, scene)):
                waiting.append(rest)
            else:
                taken[core.box] |= dilated(grown.inside, scene.spacing, _TAKEN_MM) & core.territory
            sides = np.array(scene.body.shape)[:, None] > 1  # A single slice is not cut off.
            surface = sides * exposed_shares(grown.inside, scene.body[core.box], scene.spacing)
            truncated = np.zeros_like(surface)
            if view is not None:
                truncated = sides * exposed_shares(grown.inside, view[core.box], scene.spacing)
            candidates.append(
                Candidate(core, grown, bool(agreeing > 1), strong, truncated, surface.sum())
            )
    return candidates


def _to_cluster(marked: list[Candidate], scene: Scene) -> tuple[Array, ...]:
    """Images of the cores, the lesions with their shells, and the fields of their `Outline`."""
    seeds, near = np.zeros((2, *scene.body.shape), dtype=bool)
    contrast, edges = np.zeros((2, *near.shape), dtype=np.float32)
    unlike = np.zeros((len(scene.anatomy), *near.shape), dtype=np.float32)
    for candidate in marked:
        box, own = candidate.core.box, candidate.outline
        about = dilated(own.inside, scene.spacing, _SHELL_MM)
        taken = about & (~near[box] | (own.contrast > contrast[box]))
        parts = (own.contrast, np.array(own.edge), *own.unlike)
        for whole, part in zip((contrast, edges, *unlike), parts, strict=True):
            np.copyto(whole[box], part, where=taken)
        near[box] |= about
        seeds[box] |= candidate.core.seed & own.inside
    return seeds, near, contrast, edges, unlike


def _ranked(
    reasons: dict[Candidate, Doubt], marked: list[Candidate], near: Array
) -> tuple[Array, Array]:
    """Images of the doubt and the rank of each candidate. A marked one is first, with its shell."""
    doubted, ranks = np.zeros((2, *near.shape), dtype=np.uint16)
    taken = np.zeros_like(near)
    if marked and reasons[marked[0]]:
        doubted[near], ranks[near] = reasons[marked[0]], 1
    for candidate in marked:
        taken[candidate.core.box] |= candidate.outline.inside
    others = [candidate for candidate in reasons if candidate not in marked]
    for rank, candidate in enumerate(others, 1 + int(ranks.max())):
        box = candidate.core.box
        own = candidate.outline.inside & ~taken[box]
        doubted[box][own], ranks[box][own], taken[box][own] = reasons[candidate], rank, True
    return doubted, ranks
