"""How far each voxel departs from its own case's normal tissue, in standard deviations.

The measure is relative, so a channel whose unit is not stated still gives a sound answer.
"""

from collections.abc import Sequence

import numpy as np

from napari_mrs import Array, Channel, InputError, Voxels

from .tissues import Tissue

# Scores are clipped to these, so that a very hot lesion does not raise its own threshold.
_LOWEST, _HIGHEST = -3.0, 14.0
_OUTLIER = 2.5
# If a quarter of the tissue is at rest, avid voxels are left out of the normal range.
_RESTING_SUV, _AVID_SUV = 1.25, 2.5
_Z_75, _Z_90 = 0.6745, 1.2816  # quantiles of the normal distribution


def directions(channels: Sequence[Channel]) -> Array:
    """1 where tumour is high, -1 where it is low, and 0 where that is not known."""
    return np.array([{"high": 1, "low": -1, None: 0}[c.direction] for c in channels], np.float32)


def require_direction(channels: Sequence[Channel]) -> None:
    if not directions(channels).any():
        name = channels[0].name
        raise InputError(
            f"none of the channels ({', '.join(c.name for c in channels)}) says whether tumour is "
            f"high or low on it; state that, as in the column header '{name} [low]', or use svm"
        )


def roles(voxels: Voxels) -> tuple[Array, Array]:
    """Which channels can find a lesion, and which only add to one that those find.

    The latter is contrast T1, since vessels enhance and much of a tumour does not.
    """
    directed = directions(voxels.channels) != 0
    enhancing = directed & [channel.kind == "contrast-t1" for channel in voxels.channels]
    enhancing &= (directed & ~enhancing).any()
    return directed & ~enhancing, enhancing


def zones(voxels: Voxels) -> list[Array | slice]:
    """The rows of each zone of the mask."""
    if voxels.zones is None or (voxels.zones == voxels.zones[0]).all():
        return [slice(None)]
    return [voxels.zones == zone for zone in np.unique(voxels.zones)]


def in_body(voxels: Voxels) -> Array:
    """Which rows are tissue, not air or padding. Inside a mask all are."""
    everything = np.ones(len(voxels.values), dtype=bool)
    if voxels.zones is not None:
        return everything
    # Fitted maps are noise in air, so a measured signal is preferred.
    ranks = [(channel.kind != "pet", channel.quantitative) for channel in voxels.channels]
    signal = voxels.values[:, ranks.index(min(ranks))]
    rising = np.sort(signal)
    rising = rising[len(rising) // 1000 : len(rising) - len(rising) // 1000]  # less any fill values
    zero = min(rising[0], 0)
    rising -= zero
    floor = np.sqrt(rising).mean() ** 2 / 8  # the roots keep a hot lesion from raising it
    for _ in range(6):
        floor = rising[(np.searchsorted(rising, floor, "right") + len(rising) - 1) // 2] / 4
    return signal > zero + floor if floor > 0 else everything


def normal_range(values: Array, suv: bool = False) -> tuple[float, float]:
    """The median of normal tissue and its spread upwards, where up to half may be tumour.

    It starts from the lower values and takes in all that they make plausible. Only the upper
    side counts towards the spread, since fluid or fat may lie far out on the other.
    """
    rising = np.sort(values)
    count = max(int(0.6 * len(rising)), 1)
    for _ in range(12):
        level = rising[count // 2]
        spread = (rising[int(0.75 * count)] - level) / _Z_75
        limit = level + _OUTLIER * spread
        if suv and rising[len(rising) // 4] < _RESTING_SUV:
            limit = min(limit, _AVID_SUV)
        count = int(np.searchsorted(rising, limit, "right"))
    spread = (rising[int(0.9 * count)] - level) / _Z_90
    # A map of probabilities, or a drawing, has no noise to measure by. Its range stands in.
    reach = rising[int(0.999 * len(rising))] - level or rising[-1] - level or 1
    return float(level), float(spread if spread > reach / 1000 else reach / _HIGHEST)


def z_scores(voxels: Voxels, body: Array, tissue: Tissue) -> Array:
    """(channels, rows): each channel against normal tissue of the same zone, tumour positive."""
    signs = directions(voxels.channels)
    scores = np.ascontiguousarray(voxels.values.T) * np.where(signs, signs, 1)[:, None]
    references = tissue.in_place_of_mask(voxels)
    for score, sign, channel in zip(scores, signs, voxels.channels, strict=True):
        failed = score == 0 if channel.kind == "adc" else False  # what scanners write for no fit
        suv = channel.kind == "pet" and channel.unit == "SUV" and sign > 0
        for zone in zones(voxels):
            level, spread = normal_range(score[zone][body[zone]], suv)
            if channel in references:
                level, spread = sign * references[channel].mean, abs(references[channel].sd)
            lowest = _LOWEST if sign else -_HIGHEST
            score[zone] = np.clip(score[zone] - level, lowest * spread, _HIGHEST * spread) / spread
        score[~body & (sign != 0) | failed] = 0
    return scores


def combined(scores: Array, body: Array) -> Array:
    """The sum of several channels' scores, itself in standard deviations of normal tissue."""
    total = scores.sum(axis=0)
    if len(scores) == 1:
        return total
    level, spread = normal_range(total[body])
    total = (total - max(level, 0)) / max(spread, len(scores) ** 0.5)
    if (
        len(scores) > 2
    ):  # Urine is hot, and fat has a low ADC, but on most channels neither is raised.
        total[(2 * (scores > 0).sum(axis=0) <= len(scores)) & (total > 0)] = 0
    return total
