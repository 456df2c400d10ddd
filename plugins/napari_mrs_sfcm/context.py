"""A case as `sfcm` sees it, which is where the supervised methods start from."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_mrs import Array, Prediction, Voxels
from napari_mrs.volumes import widened

from . import evidence
from .filters import averaged
from .morphology import dilated
from .sfcm import Sfcm
from .tissues import GENERIC, TissueName

_REACH_MM = 20.0  # about a lesion or candidate, within which labels are about it
_DEPTH_MM = 4.0  # the blur that tells the middle of a lesion from its rim
_MOST_REGIONS = 200  # Each costs a blur, and those beyond are specks.


class Found(NamedTuple):
    """What `sfcm` found, a value a row. These are the last columns of the features."""

    tumour: Array  # its probability
    region: Array  # from 1 in each lesion or candidate, and within reach of it
    depth: Array  # up to 1 in the middle of one, and 0 outside it
    doubts: Array
    ranks: Array


@dataclass(frozen=True, eq=False)
class Context:
    """What a classifier's inputs are made from."""

    voxels: Voxels
    scores: Array  # (channels, rows)
    evidence: Array
    found: Found

    def region_means(self) -> Array:
        """(channels + 1, rows): the mean scores and the size of each lesion or candidate."""
        means = np.zeros((len(self.scores) + 1, len(self.evidence)), dtype=np.float32)
        inside = np.flatnonzero(self.found.depth)
        regions = self.found.region[inside].astype(int)
        sizes = np.bincount(regions)[regions]
        for mean, score in zip(means, self.scores, strict=False):
            mean[inside] = np.arcsinh(np.bincount(regions, score[inside])[regions] / sizes)
        means[-1, inside] = np.log1p(sizes * self.voxels.spacing.prod() / 100)
        return means


def context(voxels: Voxels, tissue: TissueName) -> Context:
    if not evidence.directions(voxels.channels).any():  # Labels make up for that.
        scores = evidence.z_scores(voxels, evidence.field_of_view(voxels)[1], GENERIC, 1)
        nothing = np.zeros(len(voxels.values), dtype=np.float32)
        return Context(voxels, np.nan_to_num(scores), nothing, Found(*[nothing] * 5))
    clustering = Sfcm(tissue=tissue)
    features = clustering.features(voxels)
    columns = clustering.columns(features, len(voxels.channels))
    mapped = clustering.refine(Prediction(columns.memberships), replace(voxels, values=features))
    tumour, ranks = mapped.probabilities[:, 1], np.asarray(mapped.candidates)
    doubts = columns.doubts * (np.asarray(mapped.unfamiliar) | (ranks > 0))
    doubts[(ranks > 0) & (doubts == 0)] = doubts[ranks == 1].max(initial=0)  # a filled core
    region, depth = _regions(voxels.image(tumour > 0.5), voxels.image(ranks), voxels)
    found = Found(tumour, region, depth, doubts, ranks)
    return Context(voxels, columns.scores.T, columns.evidence, found)


def _regions(marked: Array, ranks: Array, voxels: Voxels) -> tuple[Array, Array]:
    """The rows of `Found.region` and `Found.depth`."""
    numbered, count = ndimage.label(marked, np.ones((3, 3, 3)))
    numbered[~marked & (ranks > 0)] = count + ranks[~marked & (ranks > 0)]
    sizes = np.bincount(numbered[numbered > 0])
    # Lesions come before candidates, and large ones before small ones.
    order = sorted(np.flatnonzero(sizes), key=lambda n: (n > count, -sizes[n]))[:_MOST_REGIONS]
    region, depth = np.zeros((2, *marked.shape), dtype=np.float32)
    boxes, margins = ndimage.find_objects(numbered), np.ceil(_REACH_MM / voxels.spacing).astype(int)
    for place, number in enumerate(order, 1):
        box = widened(boxes[number - 1], margins)
        own = numbered[box] == number
        region[box][own | dilated(own, voxels.spacing, _REACH_MM) & (region[box] == 0)] = place
        depth[box][own] = averaged(own, voxels.mask[box], voxels.spacing, _DEPTH_MM)[own]
    return region[voxels.mask], depth[voxels.mask]
