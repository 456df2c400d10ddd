"""Detecting the lesions of one case: evidence, then candidates, then the doubts about them.

Two clusters over a whole organ always find a tumour, and halve the organ if the lesion is small.
So lesions are first detected by their cores. Clustering then sees only those lesions and a thin
shell about them, where the two classes are of similar size.
"""

from dataclasses import dataclass

import numpy as np

from napari_mrs import Array, Voxels

from . import doubts, evidence
from .candidates import Candidate, Search
from .doubts import Doubt
from .lesions import MAX_CONTRAST, Scene
from .morphology import dilated
from .tissues import Tissue, TissueName, choose_tissue, with_units

_SHELL_MM = 8.0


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


def detect(
    voxels: Voxels, tissue_name: TissueName, smoothing_mm: float, core_sd: float, core_ml: float
) -> Detection:
    mask, roles = voxels.mask, evidence.roles(voxels.channels)
    scanned, body = evidence.field_of_view(voxels)
    voxels = with_units(voxels, body)
    tissue = choose_tissue(tissue_name, voxels)
    scores = evidence.z_scores(voxels, body, tissue, smoothing_mm)
    search = Search(voxels, scanned, body, tissue, scores, core_sd, core_ml)
    scores = np.nan_to_num(scores)
    scene, reasons, marked = _best_look(search, scores, body, tissue)

    seeds, near, contrast, edges, unlike = _to_cluster(marked, scene)
    doubted, ranks = _ranked(reasons, marked, near)
    any_lesion = Doubt.NONE in reasons.values()
    near &= mask & (ranks <= (not any_lesion))
    doubted, rest = doubted[mask], body & ~(near | (ranks > 0))[mask]
    abnormal = doubts.abnormal(voxels, tissue, rest, any_lesion, smoothing_mm, core_ml)
    doubted[abnormal] = Doubt.ABNORMAL
    if not any_lesion:
        doubted[rest & doubts.varied_adc(voxels, tissue, body, core_sd)] = Doubt.VARIED_ADC
        doubted[rest & doubts.small_regions(voxels, tissue, body)] = Doubt.SMALL_REGION

    cues = scores[:, near[mask]]
    cues[roles.finding] = np.clip(
        cues[roles.finding] / scene.spread / edges[near], -1, MAX_CONTRAST
    )
    cues[roles.enhancing] = np.clip(cues[roles.enhancing] - 2, 0, 1)
    cues[roles.anatomical] = unlike[:, near]
    return Detection(
        body, scores, scene.evidence[mask], doubted, ranks[mask], seeds, near, contrast[near], cues
    )


def _best_look(
    search: Search, scores: Array, body: Array, tissue: Tissue
) -> tuple[Scene, dict[Candidate, Doubt], list[Candidate]]:
    """The evidence, and what `doubts.judge` makes of it. With no lesion, it looks again."""

    def judged(
        scene: Scene, candidates: list[Candidate]
    ) -> tuple[Scene, dict[Candidate, Doubt], list[Candidate]]:
        return scene, *doubts.judge(candidates, search.voxels, body, tissue)

    roles = evidence.roles(search.voxels.channels)
    total = evidence.combined(scores, roles, body)
    scene, reasons, marked = first = judged(*search.look(total))
    if Doubt.NONE in reasons.values() or Doubt.ORGAN in reasons.values():
        return first
    if roles.enhancing.any():
        enhanced = judged(*search.look(total + evidence.enhancement(scores, roles)))
        if Doubt.NONE in enhanced[1].values():
            return enhanced
    if not marked and (faint := judged(scene, search.faint(scene)))[2]:
        return faint
    return first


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
