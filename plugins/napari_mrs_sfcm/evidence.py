"""How far each voxel departs from its own case's normal tissue, in standard deviations.

The measure is relative, so a channel whose unit is not stated still gives a sound answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.polynomial.legendre import legvander

from napari_mrs import Array, Channel, InputError, Voxels, checkpoint
from napari_mrs.volumes import is_padding

from .filters import averaged
from .morphology import box_about
from .tissues import Tissue

_COARSE_MM = 3.0  # the blur that lifts a large, faint lesion out of the noise
_MOST_SHIFT_SD = 0.3  # how far that blur can raise normal tissue, whose noise is skewed

_MR_SIGNALS = ("t1", "t2", "flair", "contrast-t1", "high-b")  # these have the coil's bias field
_ZERO_IS_MISSING = (*_MR_SIGNALS, "adc")  # padding, or what scanners write for a failed fit
_MOST_VALUES = 200_000  # are enough for a quantile
_Z_75, _Z_90 = 0.6745, 1.2816  # quantiles of the normal distribution
_OUTLIER_SD = 2.5  # What lies beyond is left out of the normal range.
_NOISELESS_SD = 14  # the score of the highest value in an image that has no noise
_MOST_PET_SPREAD = 0.55  # of its level. Beyond that, what passed for normal tissue holds tumour.

_BIAS_STEP_MM = 4.0  # between the voxels that the field is fitted to
_BIAS_SPAN_MM = 60.0  # of tissue, for each degree of the polynomial along an axis
_BIAS_DEGREES = (1, 2, 2, 2, 2, 2)  # one a round. A plane comes first, as it cannot fit a tumour.
_BIAS_LIMIT_SD = 2.0  # The fit leaves out what lies further from it,
_BIAS_MARGIN_MM, _BIAS_RAISED_SHARE = 5.0, 0.2  # and the margin of a lesion, where much is raised.

# Contrast T1 adds what it has beyond the first, up to the second times the other channels'
# evidence, and never more than the third.
_ENHANCING_SD, _ENHANCING_GAIN, _MOST_ENHANCEMENT_SD = 2.0, 2.0, 2.0
_ENHANCEMENT_ALONE_SD = (1.0, 5.0)  # between which it counts, where nothing else finds a lesion


@dataclass(frozen=True, eq=False)
class Roles:
    """What each channel is for. Each field has a flag a channel."""

    finding: Array  # has a tumour direction, and can find a lesion
    enhancing: Array  # contrast T1 beside those: vessels enhance, and much of a tumour does not
    anatomical: Array  # has no direction, and only sharpens outlines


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


def roles(channels: Sequence[Channel]) -> Roles:
    directed = directions(channels) != 0
    enhancing = directed & [channel.kind == "contrast-t1" for channel in channels]
    enhancing &= (directed & ~enhancing).any()
    return Roles(directed & ~enhancing, enhancing, ~directed)


def optional_channels(channels: Sequence[Channel]) -> list[str]:
    """The names of those that find no lesion, if others do."""
    finding = roles(channels).finding
    return [c.name for c, finds in zip(channels, finding, strict=True) if finding.any() > finds]


def zones(voxels: Voxels) -> list[Array | slice]:
    """The rows of each zone of the mask."""
    if voxels.zones is None or (voxels.zones == voxels.zones[0]).all():
        return [slice(None)]
    return [voxels.zones == zone for zone in np.unique(voxels.zones)]


def measured(voxels: Voxels, channel: int) -> Array:
    """The rows in which a channel has data."""
    values = voxels.values[:, channel]
    known = np.isfinite(values)
    return known & (values != 0) if voxels.channels[channel].kind in _ZERO_IS_MISSING else known


def field_of_view(voxels: Voxels) -> tuple[Array, Array]:
    """Which rows were scanned and are not padding, and which of those are tissue and not air."""
    everything = np.ones(len(voxels.values), dtype=bool)
    if voxels.zones is not None:
        return everything, everything
    # Fitted maps are noise in air, so a measured signal is preferred.
    optional = optional_channels(voxels.channels)
    ranks = [(c.name in optional, c.kind != "pet", c.quantitative) for c in voxels.channels]
    signal = voxels.values[:, ranks.index(min(ranks))]
    filled = is_padding(signal)
    if filled.all():
        return everything, everything
    scanned = np.zeros_like(voxels.mask)
    scanned[box_about(voxels.image(~filled), voxels.spacing)] = True
    scanned &= voxels.mask
    zero = min(np.quantile(_some(signal[scanned[voxels.mask]]), 0.001), 0)
    signal = averaged(voxels.image(signal - zero), scanned, voxels.spacing, _COARSE_MM)[voxels.mask]
    rising = np.sort(np.maximum(_some(signal[~filled]), 0))
    # Air is what has under a quarter of the tissue's median, and each is found from the other.
    floor = np.sqrt(rising).mean() ** 2 / 8  # the roots keep a hot lesion from raising it
    for _ in range(6):
        floor = rising[(np.searchsorted(rising, floor, "right") + len(rising) - 1) // 2] / 4
    return scanned[voxels.mask], ~filled & (signal >= floor)


def _some(values: Array) -> Array:
    return values[:: 1 + len(values) // _MOST_VALUES]


def normal_range(values: Array, most_spread: float | None = None) -> tuple[float, float]:
    """The median of normal tissue and its spread upwards, where up to half may be tumour.

    It starts from the lower values and takes in all that they make plausible. Only the upper
    side counts towards the spread, since fluid or fat may lie far out on the other. `most_spread`
    is a share of the median.
    """
    if not len(values):
        return 0.0, 1.0
    rising = np.sort(_some(values))
    count, widest = max(int(0.6 * len(rising)), 1), np.inf
    for _ in range(12):
        level = rising[count // 2]
        if most_spread:
            widest = most_spread * (level - min(rising[0], 0))
        spread = min((rising[int(0.75 * count)] - level) / _Z_75, widest)
        count = int(np.searchsorted(rising, level + _OUTLIER_SD * spread, "right"))
    spread = min((rising[int(0.9 * count)] - level) / _Z_90, widest)
    # A map of probabilities, or a drawing, has no noise to measure by. Its range stands in.
    reach = float(values.max() - level) or 1.0
    return float(level), float(spread if spread > reach / 1e4 else reach / _NOISELESS_SD)


def bias_field(image: Array, tissue: Array, spacing: Array) -> Array:
    """The quadratic that normal tissue follows, which leaves out what is raised and its margin.

    A field that can bend more takes large, faint lesions with it. A small organ gets none.
    """
    steps = np.maximum(np.round(_BIAS_STEP_MM / spacing), 1).astype(int)
    box = box_about(tissue, spacing)
    sparse = tuple(slice(s.start, s.stop, step) for s, step in zip(box, steps, strict=True))
    chosen = tissue[sparse]
    values, top = image[sparse][chosen], max(_BIAS_DEGREES)
    spans = np.array([s.stop - s.start for s in box])
    bases = [
        legvander(np.clip(2 * (np.arange(size) + 0.5 - s.start) / span - 1, -1, 1), top)
        for size, s, span in zip(image.shape, box, spans, strict=True)
    ]
    terms = np.array(list(product(range(top + 1), repeat=3)))
    terms = terms[
        (terms <= spans * spacing / _BIAS_SPAN_MM).all(axis=1) & (terms.sum(axis=1) <= top)
    ]
    design = np.ones((len(values), len(terms)), dtype=np.float32)
    for axis, indices in enumerate(np.nonzero(chosen)):
        design *= bases[axis][sparse[axis]][:, terms[:, axis]].astype(np.float32)[indices]

    weights, raised = np.zeros(len(terms)), np.zeros_like(chosen)
    for degree in _BIAS_DEGREES:
        residuals = values - design @ weights.astype(np.float32)
        level, spread = normal_range(residuals)
        raised[chosen] = residuals > level + _BIAS_LIMIT_SD * spread
        shares = averaged(raised, chosen, spacing * steps, _BIAS_MARGIN_MM)[chosen]
        normal = np.abs(residuals - level) <= _BIAS_LIMIT_SD * spread
        normal &= shares < _BIAS_RAISED_SHARE
        rows = (design[normal] * (terms.sum(axis=1) <= degree)).astype(float)
        weights = np.linalg.lstsq(rows.T @ rows, rows.T @ values[normal])[0]
    cube = np.zeros((top + 1,) * 3, dtype=np.float32)
    cube[*terms[1:].T] = weights[1:]
    return np.einsum("abc,ia,jb,kc->ijk", cube, *map(np.float32, bases), optimize=True)


def z_scores(voxels: Voxels, body: Array, tissue: Tissue, smoothing_mm: float) -> Array:
    """(channels, rows): each channel against normal tissue of the same zone, tumour positive.

    A channel is NaN where it has no data.
    """
    scores = np.full(voxels.values.shape[::-1], np.nan, dtype=np.float32)
    references = tissue.in_place_of_mask(voxels)
    signs = directions(voxels.channels)
    for at, (score, sign, channel) in enumerate(zip(scores, signs, voxels.channels, strict=True)):
        checkpoint("Measuring normal tissue", at, len(scores))
        known = measured(voxels, at)
        if not (known & body).any():
            continue
        values = np.where(known, voxels.values[:, at], 0) * (sign or 1)
        where = voxels.image(known & body)
        if channel.kind in _MR_SIGNALS:
            values -= bias_field(voxels.image(values), where, voxels.spacing)[voxels.mask]
        most_spread = _MOST_PET_SPREAD if channel.kind == "pet" and sign > 0 else None
        for zone in zones(voxels):
            level, spread = normal_range(values[zone][(known & body)[zone]], most_spread)
            if channel in references:
                level, spread = sign * references[channel].mean, abs(references[channel].sd)
            values[zone] = (values[zone] - level) / spread
        smooth = averaged(voxels.image(values), where, voxels.spacing, smoothing_mm)[voxels.mask]
        score[known] = np.where(body, smooth, 0 if sign else values)[known]
    return scores


def combined(scores: Array, channels: Roles, body: Array) -> Array:
    """The evidence of tumour in each row, itself in standard deviations of normal tissue."""
    finding = scores[channels.finding]
    total = finding.sum(axis=0)
    if len(finding) > 1:
        level, spread = normal_range(total[body])
        total = (total - max(level, 0)) / max(spread, len(finding) ** 0.5)
    if len(finding) > 2:
        # Urine is hot, and fat has a low ADC, but on most channels neither is raised.
        total[(2 * (finding > 0).sum(axis=0) <= len(finding)) & (total > 0)] = 0
    for score in scores[channels.enhancing]:
        # Vessels enhance too, but the other channels do not raise them.
        added = np.minimum(score - _ENHANCING_SD, _ENHANCING_GAIN * total)
        total += np.clip(added, 0, _MOST_ENHANCEMENT_SD)
    return total


def enhancement(scores: Array, channels: Roles) -> Array:
    """The evidence of contrast T1 in its own right, for a tumour that hardly shows on the rest."""
    low, high = _ENHANCEMENT_ALONE_SD
    return np.clip(scores[channels.enhancing].max(axis=0), low, high) - low


def blurred_range(image: Array, body: Array, spacing: Array) -> tuple[Array, float, float]:
    """A blur that lifts large, faint lesions out of the noise, and the normal range under it."""
    blurred = averaged(image, body, spacing, _COARSE_MM)
    level, spread = normal_range(blurred[body])
    # A blur cannot raise or widen the normal range: if it seems to, tumour has been taken in.
    return blurred, min(level, _MOST_SHIFT_SD), min(spread, 1)
