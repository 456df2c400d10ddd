"""Whether the images bear out a difference between two automatic maps.

A method decides anew at each visit what belongs to a lesion, so a part can come or go that looks
the same on both scans. Each difference is therefore measured again, by one rule for both visits.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import ndimage

from napari_mrs.data import NEW, NOT_ASSESSED, VANISHED, Array, Volume
from napari_mrs.volumes import resample, resample_labels, widened

from .difference import normal_tissue
from .matching import Match

# How far a lesion may reach beyond its outlines, as a share of its width. As much again is taken
# for its background.
_RIM = 0.1
_MOST_DISAGREEMENT = 1.2  # between the maps' ratio of volumes and the images'
_STILL_SEEN = 0.5  # of a lesion's contrast at the visit whose map has it
_LEAST_COVERED = 0.9  # of a lesion, for an image to judge it


def confirmed(
    found: Sequence[Match], outlines: tuple[Volume, ...], images: Sequence[tuple[Volume, Volume]]
) -> Iterator[Match]:
    """The matches, marked where the images disagree. `outlines` number them, and all is aligned."""
    earlier, later = outlines
    numbered = np.stack([earlier.array, resample_labels(later.array, later.grid, earlier.grid)])
    boxes = ndimage.find_objects(numbered, len(found))
    tissues = (normal_tissue(*pair, outlines) for pair in images)
    scales = [tissue.signals[:, None, None, None] if tissue else 1 for tissue in tissues]
    for number, (match, box) in enumerate(zip(found, boxes, strict=True), 1):
        if box is None or match.is_cut or not (all(match.sides) or match.status in (NEW, VANISHED)):
            yield match
            continue
        extent = [own.stop - own.start for own in box[1:]]
        rim = np.ceil(_RIM * np.array(extent)).astype(int)
        part = widened(box[1:], 2 * rim)
        grid, labels = earlier.grid.cropped(part), numbered[:, *part]
        pairs = [np.stack([resample(x.array, x.grid, grid) for x in pair]) for pair in images]
        pairs = [pair / scale for pair, scale in zip(pairs, scales, strict=True)]
        yield _judged(match, labels == number, labels.max(axis=0) > 0, pairs, rim)


def _judged(match: Match, maps: Array, any_lesion: Array, pairs: list[Array], rim: Array) -> Match:
    """`maps` and each of `pairs` are (2 visits, x, y, z). The pair that shows it best decides."""
    lesion = maps[0] | maps[1]
    near, about = (
        ndimage.maximum_filter(lesion, 2 * n * rim + 1) & (lesion | ~any_lesion) for n in (1, 2)
    )
    views = []
    for pair in pairs:
        seen = about & np.isfinite(pair).all(axis=0)
        if seen[lesion].mean() >= _LEAST_COVERED and (seen & ~near).any():
            clarity = np.array([_correlation(image[seen], lesion[seen]) for image in pair])
            own = clarity[maps.any(axis=(1, 2, 3))].mean()
            views.append((abs(own), np.sign(own) * pair, seen))
    if not views:
        return match
    _, pair, seen = max(views, key=lambda view: view[0])
    if not all(match.sides):
        contrasts = pair[:, lesion & seen].mean(axis=1) - np.median(pair[:, seen & ~near], axis=1)
        mapped, other = contrasts if match.before else contrasts[::-1]
        is_in_both = other > _STILL_SEEN * mapped
        return match._replace(status=NOT_ASSESSED, is_unconfirmed=True) if is_in_both else match
    by_images = [_size(image[near & seen], image[seen & ~near]) for image in pair]
    ratios = maps.sum(axis=(1, 2, 3)) / by_images
    return match._replace(is_unconfirmed=bool(ratios.max() > _MOST_DISAGREEMENT * ratios.min()))


def _correlation(values: Array, lesion: Array) -> float:
    return float(np.corrcoef(values, lesion)[0, 1]) if np.ptp(values) else 0


def _size(values: Array, background: Array) -> int:
    """How many voxels lie over halfway from the top of the background's range to their own mean."""
    contrast = values - np.quantile(background, 0.9)
    level = np.quantile(contrast, 0.9, method="lower")
    for _ in range(10):
        above = contrast >= min(level / 2, level)
        level = contrast[above].mean()
    return int(above.sum())
