"""The later image less the earlier, on the earlier one's grid."""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from napari_mrs.data import Array, Grid, Result, Volume, standard_unit
from napari_mrs.volumes import resample, resample_labels

from .alignment import moved
from .channels import Pair

PROBABILITY = "tumour_probability"
_OTHER_UNIT = 8  # so many times the value in normal tissue
_PET_BACKGROUND = 0.2  # the change in normal uptake that is worth a remark
_SAMPLES, _FEWEST = 20_000, 200
_BACKGROUND_CENTILE, _TISSUE = 2, 0.15  # Tissue is this far from the background to the brightest.


def subtracted(
    pair: Pair, before: Volume, after: Volume, outlines: tuple[Volume, ...]
) -> tuple[Pair, Volume | None, str]:
    """The pair, with an objection if its values show one; its difference map; and a remark."""
    tissue = None if pair.is_map else normal_tissue(before, after, outlines)
    if not pair.has_scale:
        if tissue is None or pair.is_pet or not tissue.is_one_contrast:
            return pair, None, ""
        return pair, _relative_difference(before, after, tissue, pair.name), ""
    remark = ""
    if tissue and tissue.ratio and pair.before.kind != "ct":
        ratio = tissue.ratio * standard_unit(after.unit)[1] / standard_unit(before.unit)[1]
        if not 1 / _OTHER_UNIT < ratio < _OTHER_UNIT:
            why = f"normal tissue has {ratio:.3g} times the value after, so the unit must differ"
            return pair._replace(objection=why), None, f"{pair.label} is not compared: {why}."
        if pair.is_pet and abs(ratio - 1) > _PET_BACKGROUND:
            by = f"{100 * abs(ratio - 1):.0f} % {'higher' if ratio > 1 else 'lower'}"
            remark = f"Uptake in normal tissue is {by} after. Check the dose, weight and timing."
    return pair, _difference(before, after, pair.name), remark


def probability_difference(before: Result, after: Result, motion: Array) -> Volume | None:
    """All that there is to subtract, of results without their scans."""
    if before.affine is None or after.affine is None or before.labels.size == 1:
        return None
    one, other = (
        Volume(own.probabilities @ np.array([r != "normal" for r in own.roles], "f4"), own.affine)
        for own in (before, after)
    )
    return _difference(one, moved(other, motion), PROBABILITY)


class Tissue(NamedTuple):
    """Samples of both images where both show tissue and neither visit has a lesion."""

    indices: Array  # (samples, 3) on the earlier image's grid
    values: Array  # (2, samples)
    backgrounds: Array  # (2, 1)

    @property
    def ratio(self) -> float | None:
        """How the typical value has changed, where values are measured from 0."""
        before, after = np.median(self.values, axis=1)
        return float(after / before) if before > 0 and after > 0 else None

    @property
    def signals(self) -> Array:
        """Each image's typical value above its background, which sets its scale."""
        return np.median(self.values - self.backgrounds, axis=1)

    @property
    def is_one_contrast(self) -> bool:
        """Not so a T1 and a T2 that are both called anatomy."""
        return bool(np.corrcoef(self.values)[0, 1] > 0)


def normal_tissue(before: Volume, after: Volume, outlines: tuple[Volume, ...]) -> Tissue | None:
    """`after` and its outline are aligned already. None if they share too little."""
    step = max(1, round((before.array.size / _SAMPLES) ** (1 / 3)))
    box = (slice(step // 2, None, step),) * 3
    grid = before.grid.cropped(box)
    later = np.where(
        resample_labels(np.broadcast_to(True, after.grid.shape), after.grid, grid),
        resample_labels(after.array, after.grid, grid),
        np.nan,
    )
    images = np.stack([before.array[box], later]).astype(np.float32)
    kept = np.isfinite(images).all(axis=0)
    for outline in outlines:
        kept &= resample_labels(outline.array, outline.grid, grid) == 0
    if kept.sum() < _FEWEST:
        return None
    values = images[:, kept]
    low, high = np.percentile(values, [_BACKGROUND_CENTILE, 98], axis=1, keepdims=True)
    is_tissue = (values > low + _TISSUE * (high - low)).all(axis=0)
    if is_tissue.sum() < _FEWEST:
        return None
    return Tissue(np.argwhere(kept)[is_tissue] * step + step // 2, values[:, is_tissue], low)


def _difference(before: Volume, after: Volume, name: str) -> Volume:
    """Of images whose values compare, in their standard unit."""
    (unit, ours), (other, theirs) = (standard_unit(image.unit) for image in (before, after))
    values = resample(after.array, after.grid, before.grid) * np.float32(theirs)
    values -= before.array * np.float32(ours)
    return Volume(values, before.affine, unit=unit or other, header=before.header, name=name)


def _relative_difference(before: Volume, after: Volume, tissue: Tissue, name: str) -> Volume:
    """Of MR signal, whose scale and shading differ from one visit to the next.

    The later image is scaled so that normal tissue is as bright as it was. The scale varies
    smoothly, as a coil's sensitivity does.
    """
    signals = tissue.values - tissue.backgrounds
    values = resample(after.array, after.grid, before.grid) - np.float32(tissue.backgrounds[1, 0])
    values *= _gain(before.grid, tissue.indices, np.log(signals[0] / signals[1]))
    values -= before.array - np.float32(tissue.backgrounds[0, 0])
    values *= np.float32(100 / tissue.signals[0])
    # Parts of a per cent are noise, and would make the file several times as slow to write.
    return Volume(np.rint(values, out=values), before.affine, unit="% of tissue signal", name=name)


def _gain(grid: Grid, indices: Array, logs: Array) -> Array:
    """The exponential of a quadratic in position, fitted so that true changes count for little."""
    terms = list(combinations_with_replacement(range(4), 2))
    places = np.column_stack([indices / grid.shape - 0.5, np.ones(len(indices))])
    design = np.column_stack([places[:, a] * places[:, b] for a, b in terms])
    fitted = np.full(len(logs), np.median(logs))
    for _ in range(5):
        spread = 3 * np.median(np.abs(logs - fitted)) + 1e-6
        weights = 1 / (1 + ((logs - fitted) / spread) ** 2)
        weighted = design.T * weights
        factors = np.linalg.lstsq(weighted @ design, weighted @ logs)[0]
        fitted = design @ factors
    axes = np.indices(grid.shape, np.float32, sparse=True)
    at = [*(axis / size - np.float32(0.5) for axis, size in zip(axes, grid.shape, strict=True)), 1]
    # Terms without the last axis are summed first, while the array is still flat.
    parts = sorted(zip(terms, factors.tolist(), strict=True), key=lambda part: 2 in part[0])
    field = sum(factor * at[a] * at[b] for (a, b), factor in parts)
    return np.exp(np.clip(field, fitted.min(), fitted.max(), dtype=np.float32))
