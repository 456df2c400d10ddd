"""What the channels of one case say: where to cluster, on what scale, and what is in doubt.

Two clusters over a whole organ always find a tumour, and halve the organ if the lesion is small.
So lesions are first detected by their cores. Clustering then sees only those lesions and a thin
shell about them, where the two sides are of a size.
"""

from dataclasses import dataclass, replace

import numpy as np

from napari_mrs import Array, Voxels, checkpoint

from . import absolute, doubts, evidence
from .doubts import Doubt
from .filters import smoothed
from .lesions import EDGE, Lesions, cores, outline
from .regions import widened, width_mm

TOP = 1 / EDGE  # the contrast of a lesion's own level, where its edge has 1
_SHELL_MM, _SHELL_SHARE = 6.0, 0.12  # the least thickness, and its share of the lesions' width
_UNCORROBORATED = 40  # how much more core it takes where no second channel can agree
_SLIGHT = 0.5  # the share of that which is enough for doubt


@dataclass(frozen=True, eq=False)
class Search:
    """All that clustering and the SVM need to know of one case."""

    scores: Array  # (channels, rows): departures from normal tissue
    evidence: Array  # (rows,): those that can mark tumour, combined
    doubts: Array  # (rows,): a `Doubt`, which holds where no lesion is marked in the end
    cores: Array  # on the grid
    near: Array  # on the grid: lesions and their shells
    contrast: Array  # (near rows,): from 0 to `TOP`
    cues: Array  # (channels, near rows): each channel's part in that


def search(voxels: Voxels, smoothing_mm: float, core_sd: float, core_ml: float) -> Search:
    mask, spacing = voxels.mask, voxels.spacing
    tissue = evidence.in_body(voxels)
    voxels = absolute.with_units(voxels, tissue)
    absolute.require_normal_tissue(voxels)
    leading, enhancing = evidence.roles(voxels)
    scores = smoothed(evidence.departures(voxels, tissue), mask, spacing, smoothing_mm)
    combined = evidence.combined(scores[leading], tissue)
    checkpoint("Finding lesions")

    image, corroborated = voxels.image(combined), leading.sum() > 1
    needed_ml = core_ml * (1 if corroborated else _UNCORROBORATED)
    found = outline(image, mask, spacing, core_sd, needed_ml, corroborated)
    cut = np.zeros_like(mask)
    # A mask vouches that its organ is what is being looked at, and so do channels that agree.
    if voxels.zones is None and not corroborated and found.inside.any():
        cut = doubts.cut_off(found.inside, image > 2 * core_sd, voxels)
        found = replace(found, cores=found.cores & ~cut, inside=found.inside & ~cut)
    shell_mm = max(_SHELL_MM, _SHELL_SHARE * width_mm(found.inside, spacing))
    near = widened(found.inside, spacing, shell_mm) & mask
    checkpoint("Finding lesions")

    # Where several reasons hold, the last is given.
    doubt, rest = np.zeros(len(tissue), dtype=np.uint8), tissue & ~found.inside[mask]
    if not corroborated:
        slight, _ = cores(image * ~near, spacing, core_sd, _SLIGHT * needed_ml)
        doubt[slight[mask] > 0] = Doubt.SLIGHT
    any_found = bool(near.any())
    doubt[doubts.abnormal(voxels, rest, any_found, smoothing_mm, core_ml)] = Doubt.ABNORMAL
    doubt[found.halos[mask]] = Doubt.HALO
    doubt[cut[mask]] = Doubt.CUT_OFF
    if any_found:
        contrast, cues = _cues(scores[:, near[mask]], image[near], found, near, leading, enhancing)
        return Search(scores, combined, doubt, found.cores, near, contrast, cues)
    doubt[doubts.without_reference(voxels, tissue)] = Doubt.NO_REFERENCE
    return Search(scores, combined, doubt, near, near, combined[:0], scores[:, :0])


def _cues(
    scores: Array, combined: Array, found: Lesions, near: Array, leading: Array, enhancing: Array
) -> tuple[Array, Array]:
    """The `contrast` and `cues` of the rows that are `near`, on the scale of their lesion."""
    cues, edges, undirected = scores.copy(), found.edges[near], ~(leading | enhancing)
    cues[leading] = np.clip(scores[leading] / edges, -1, TOP)
    cues[enhancing] = np.clip(scores[enhancing] - 2, 0, 1)
    for channel in np.flatnonzero(undirected):
        cues[channel] = _unlikeness(scores[channel], found.inside[near])
    contrast = np.clip(combined / edges, 0, TOP)
    contrast = np.maximum(contrast, TOP * cues[enhancing].max(axis=0, initial=0))
    if undirected.any():  # PET spills over into tissue that anatomy shows to be another.
        contrast *= 1 - cues[undirected].mean(axis=0) / 2
    return contrast, cues


def _unlikeness(values: Array, in_lesion: Array) -> Array:
    """From 0 among the lesions' usual values to 1 far outside them, as fat is on T1."""
    low, high = np.quantile(values[in_lesion], (0.25, 0.75))
    return np.clip(np.maximum(values - high, low - values) / (3 * (high - low) + 1e-3), 0, 1)
