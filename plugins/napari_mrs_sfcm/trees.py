"""The `trees` method: boosted trees on each voxel's surroundings at several scales."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from napari_mrs import Array, Plot, Samples, Series, checkpoint
from napari_mrs.volumes import seeded_components

from . import evidence, forest
from .context import Context
from .filters import averaged, smoothed
from .morphology import box_about, surrounded, width_mm
from .supervised import Supervised
from .tissues import TissueName

_A_CHANNEL = 8  # inputs for each
_SCALES_MM = (2.0, 5.0)  # blurs of each channel, which show a voxel's surroundings
_OUTLINE_SCALES_MM = (3.0, 8.0)  # blurs of the lesions, which show how deep in one a voxel lies
_WIDE = 0.25  # a further blur, as a share of the lesions' width
_FAINT_RIM, _BRIGHT_RIM = 0.3, 0.7  # of the lesions' median evidence
_TOP, _RING = 0.97, 0.4  # the quantile of enhancement in the lesions, and the share that is a ring
_LEAST_SD = 2.0  # the lowest level to scale by, or a faint lesion would magnify the noise
_FILL_MM = 8.0  # the reach of the average that stands in where a channel has no data


@dataclass
class Trees(Supervised):
    """Boosted trees learn any classes from outlined PET and MRI, such as a tumour's parts.

    Parameters
    ----------
    rounds
        How many trees are grown for each class.
    leaves
        The leaves of a tree. More fit the training patients better, and new ones often worse.
    unlabelled_share
        How much say unpainted voxels have, which keep the class that sfcm gives them. With 0,
        only paint counts.
    tissue
        Whose reference values apply, as for sfcm.
    """

    name = "trees"

    rounds: Annotated[int, {"min": 1, "max": 1000}] = 60
    leaves: Annotated[int, {"min": 2, "max": 64}] = 8
    unlabelled_share: Annotated[float, {"min": 0, "max": 0.99}] = 0.8
    tissue: TissueName = "auto"

    def inputs_from(self, case: Context) -> list[Array]:
        """None of them tells where a voxel lies in the image, or where a channel ends."""
        blocks = []
        for at in range(len(case.scores)):
            checkpoint("Describing voxels", at, len(case.scores))
            blocks.append(_of_channel(case, at).astype(np.float16))
        return [*blocks, _of_lesions(case).astype(np.float16), case.region_means()]

    def learn(self, inputs: Array, labels: Array, weights: Array, samples: Samples) -> None:
        rows = weights > 0
        self.forest_ = forest.grow(
            inputs[rows], labels[rows], weights[rows], self.rounds, self.leaves, samples.seed
        )

    def estimate(self, inputs: Array) -> Array:
        return forest.probabilities(inputs, self.forest_)

    def restore(self, state: Mapping[str, Any], version: int) -> None:
        super().restore(state, version)
        forest.check(self.forest_)

    def plots(self, classes: Sequence[str]) -> Sequence[Plot]:
        names = [*self.channels_, "the lesions that sfcm finds"]
        groups = np.minimum(self.forest_["feature"] // _A_CHANNEL, len(self.channels_))
        gains = np.bincount(groups, self.forest_["gain"], len(names))
        bars = [Series(names, gains / (gains.sum() or 1), kind="bars")]
        return [Plot("What the trees go by", bars, "", "share of their gain")]


def _of_channel(case: Context, at: int) -> Array:
    """(`_A_CHANNEL`, rows): against normal tissue, and against the lesions' own values."""
    voxels, score = case.voxels, case.scores[at]
    mask, spacing, marked = voxels.mask, voxels.spacing, case.found.tumour > 0.5
    if not (known := evidence.measured(voxels, at)).all():
        nearby = averaged(voxels.image(score), voxels.image(known), spacing, _FILL_MM)
        score = np.where(known, score, nearby[mask])
    inputs = np.zeros((_A_CHANNEL, len(score)), dtype=np.float32)
    inputs[0] = np.arcsinh(score)
    for row, sigma_mm in enumerate(_SCALES_MM, 1):
        inputs[row] = smoothed(inputs[:1], mask, spacing, sigma_mm)[0]
    inputs[3] = inputs[0] - inputs[2]
    if not marked.any():
        return inputs
    low, middle, high, top = np.quantile(score[marked], (0.25, 0.5, 0.75, _TOP)).tolist()
    if voxels.channels[at].direction:
        inputs[4] = np.clip(score / max(top, _LEAST_SD), -3, 3)
        bright = (inputs[4] > _RING) & (case.found.region > 0)
        inputs[5] = smoothed(bright[None], mask, spacing, _SCALES_MM[-1])[0]
        inputs[6] = _surrounded(voxels.image(bright), spacing)[mask]
    else:
        inputs[4] = np.arcsinh((score - middle) / (high - low + 1e-3))
        alike = np.exp(-np.square(np.sinh(inputs[4])) / 8)
        inputs[5] = smoothed(alike[None], mask, spacing, _SCALES_MM[-1])[0]
        sigma_mm = _WIDE * width_mm(marked, spacing)
        inputs[6] = averaged(voxels.image(marked), voxels.image(alike), spacing, sigma_mm)[mask]
    inputs[7] = smoothed(inputs[4:5], mask, spacing, _SCALES_MM[0])[0]
    return inputs


def _of_lesions(case: Context) -> Array:
    """(inputs, rows): the shape of the lesions that `sfcm` finds, and the evidence about them."""
    voxels, tumour = case.voxels, case.found.tumour
    mask, spacing, marked = voxels.mask, voxels.spacing, voxels.image(tumour > 0.5)
    level = np.median(case.evidence[tumour > 0.5]) if marked.any() else 0
    relative = np.clip(case.evidence / max(level, _LEAST_SD), -1, 3)
    scales_mm = (*_OUTLINE_SCALES_MM, _WIDE * width_mm(marked, spacing))
    outlines = [smoothed(tumour[None], mask, spacing, sigma_mm)[0] for sigma_mm in scales_mm]
    levels = [smoothed(relative[None], mask, spacing, sigma_mm)[0] for sigma_mm in _SCALES_MM]
    image, near = voxels.image(levels[0]), voxels.image(case.found.region > 0)
    rims = (
        marked,
        seeded_components(near & (image > _FAINT_RIM), marked),
        marked & (image > _BRIGHT_RIM),
    )
    shares = [_surrounded(rim, spacing)[mask] for rim in rims]
    return np.array([tumour, relative, *outlines, *levels, *shares])


def _surrounded(rim: Array, spacing: Array) -> Array:
    shares = np.zeros(rim.shape, dtype=np.float32)
    if rim.any():
        box = box_about(rim, spacing, _FILL_MM)
        shares[box] = surrounded(rim[box], spacing)
    return shares
