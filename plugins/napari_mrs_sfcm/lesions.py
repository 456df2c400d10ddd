"""Candidate lesions in an image of evidence: first their cores, then out to half their level."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from napari_mrs import Array, checkpoint
from napari_mrs.volumes import seeded_components, widened

from .filters import averaged
from .morphology import box_about, dilated, enclosed, width_mm

MAX_CONTRAST = 2.0  # where a lesion's edge has 1

_MARGIN_MM = 30.0  # about a core, in which its outline is sought
_VALLEY = 2.0  # how many times higher two peaks must be than the pass between them, to be two
# Beside a peak that is this many times higher, as the bladder is, a part need only be this large.
_HOT_PEAK, _PEAK_ML = 8, 10
_LEVEL_STEP = 1.3  # the factor between the levels at which a valley is looked for
_SEED_SHARE = 0.23  # of a core's peak: what is lower is as likely a raised neighbour

_ROUNDS = 3  # of setting the edge from the outline, and the outline from the edge
_EDGE_SD, _EDGE_SHARE = 0.8, 0.38  # the edge lies at the first, plus that share of the median
# Blur lowers the median of a small lesion, so its edge takes more: a share, a length to divide
# by the lesion's width, and the most.
_SMALL_EDGE = (0.3, 5.5, 0.62)
_GRAIN, _NECK = 0.03, 0.14  # blurs that remove noise and thin necks, as shares of a lesion's width
_BULK = 0.6  # of the voxels within the second blur that are raised, in the body of a lesion
_UNLIKE_WEIGHT = 0.6  # the share of its evidence that a voxel loses if T1 or T2 shows other tissue

_SPILL_MM = 6.0  # how far a hot part raises its surroundings, by the scanner's blur alone
# A plateau beside a hot part:
_PLATEAU_LEVEL = 0.25  # lies above this share of the hot part's edge,
_PLATEAU_SHARE = 0.25  # has at least this share of its volume,
_PLATEAU_FALL = 0.2  # and ends in tissue with under this share of its own level.

Box = tuple[slice, ...]


@dataclass(frozen=True, eq=False)
class Scene:
    """The images in which candidates are outlined."""

    evidence: Array  # in standard deviations of `blurred`
    blurred: Array
    spread: float  # that standard deviation, in those of a voxel
    anatomy: list[Array]  # the channels with no tumour direction; NaN where they have no data
    body: Array
    spacing: Array
    enclosure: float

    def within(self, box: Box) -> "Scene":
        anatomy = [image[box] for image in self.anatomy]
        images = {name: getattr(self, name)[box] for name in ("evidence", "blurred", "body")}
        return replace(self, anatomy=anatomy, **images)


@dataclass(frozen=True, eq=False)
class Core:
    """A region that stands out. Its images cover `box`."""

    box: Box
    region: Array
    seed: Array  # the part that its outline starts from
    territory: Array  # what lies nearer to it than to any core that it touches
    strength_ml: float


@dataclass(frozen=True, eq=False)
class Outline:
    """A core grown to its edge. Its images cover the core's box."""

    inside: Array
    edge: float  # the evidence at which a voxel joins it
    contrast: Array  # from 0 to `MAX_CONTRAST`
    unlike: list[Array]  # for each image of anatomy, from 0 to 1


def cores(image: Array, spacing: Array, least_sd: float, least_ml: float) -> Iterator[Core]:
    """The regions above `least_sd` that are strong enough, divided at deep valleys.

    A voxel adds its volume times the square of its level, so that a small, intense lesion counts
    as much as a large, faint one.
    """
    above = image > least_sd
    numbered, count = ndimage.label(above)

    def strengths_ml(values: Array) -> Array:
        return np.square(values / least_sd) * spacing.prod() / 1000

    totals = np.bincount(numbered[above], strengths_ml(image[above]), count + 1)[1:]
    boxes = ndimage.find_objects(numbered)
    for index in np.flatnonzero(totals >= least_ml):
        checkpoint("Finding lesions")
        box = widened(boxes[index], np.ceil(_MARGIN_MM / spacing).astype(int))
        values, region = image[box], numbered[box] == index + 1
        for territory in _territories(values, region, spacing, least_sd):
            own = region & territory
            if (strength_ml := strengths_ml(values[own]).sum()) >= least_ml:
                seed = own & (values > _SEED_SHARE * values[own].max())
                yield Core(box, own, seed, territory, float(strength_ml))


def _territories(image: Array, region: Array, spacing: Array, level: float) -> list[Array]:
    """For each peak of a region, the voxels that are nearer to it than to the others."""
    tight = box_about(region, spacing)
    peaks = _peaks(image[tight], region[tight], spacing, level)
    if len(peaks) == 1:
        return [np.ones_like(region)]
    numbered = np.zeros(region.shape, dtype=np.int32)
    for number, peak in enumerate(peaks, 1):
        numbered[tight][peak] = number
    nearest = ndimage.distance_transform_edt(
        numbered == 0, spacing, return_distances=False, return_indices=True
    )
    owner = numbered[*nearest]
    return [owner == number for number in range(1, len(peaks) + 1)]


def _peaks(image: Array, region: Array, spacing: Array, level: float) -> list[Array]:
    """The parts into which a region falls as `level` rises, if each is far higher or is large."""
    while True:
        level *= _LEVEL_STEP
        if not (high := region & (image > _VALLEY * level)).any():
            return [region]
        parts = ndimage.label(region & (image > level))[0]
        large = np.bincount(parts[parts > 0]) * spacing.prod() / 1000 > _PEAK_ML
        large &= image[high].max() > _HOT_PEAK * level
        if len(numbers := np.union1d(parts[high], np.flatnonzero(large))) > 1:
            return [peak for n in numbers for peak in _peaks(image, parts == n, spacing, level)]


def outline(core: Core, scene: Scene) -> Outline | None:
    """Grow or shrink a core to about half its median level, as far as that makes a solid body."""
    scene, inside = scene.within(core.box), core.seed
    spacing, everywhere = scene.spacing, np.ones_like(inside)
    for _ in range(_ROUNDS):
        checkpoint("Outlining lesions")
        size_mm = width_mm(inside, spacing)
        edge = _edge(max(float(np.median(scene.evidence[inside])), 0), size_mm)
        contrast = np.clip(scene.evidence / edge, 0, MAX_CONTRAST)
        unlike = [_unlike(image, inside) for image in scene.anatomy]
        if unlike:  # PET spills over into tissue that anatomy shows to be another.
            contrast *= 1 - _UNLIKE_WEIGHT * sum(unlike) / len(unlike)
        contrast = averaged(contrast, scene.body, spacing, _GRAIN * size_mm) * (
            core.territory & scene.body
        )
        # What hangs on by a thin neck is a vessel, cortex or bowel.
        bulk = averaged(contrast > 1, everywhere, spacing, _NECK * size_mm) > _BULK
        if (bulk := seeded_components(bulk, core.seed)).any():
            contrast *= dilated(bulk, spacing, 3 * _NECK * size_mm)
        inside = seeded_components(contrast > 1, core.seed)
        if not inside.any():
            return None
        inside = enclosed(inside, spacing, scene.enclosure)
    return Outline(inside, edge, contrast, unlike)


def plateau(core: Core, grown: Outline, scene: Scene) -> Core | None:
    """The rest of a core beside a hot part, if that is large and has an edge of its own.

    Half the level of the hot part is above it. What merely fades out is spill or inflammation.
    """
    scene, spacing = scene.within(core.box), scene.spacing
    rest = core.region & ~dilated(grown.inside, spacing, _SPILL_MM)
    rest &= scene.evidence > _PLATEAU_LEVEL * grown.edge
    if (share := rest.sum() / grown.inside.sum()) < _PLATEAU_SHARE:
        return None
    both = rest | grown.inside
    beyond = dilated(both, spacing, 2 * _SPILL_MM) & ~dilated(both, spacing, _SPILL_MM)
    beyond &= dilated(rest, spacing, 2 * _SPILL_MM) & scene.body
    level = np.median(scene.evidence[rest])
    if not beyond.any() or np.median(scene.evidence[beyond]) > _PLATEAU_FALL * level:
        return None
    strength_ml = core.strength_ml * min(
        share * (level / np.median(scene.evidence[core.seed])) ** 2, 1
    )
    return Core(core.box, rest, rest, core.territory & ~grown.inside, float(strength_ml))


def _edge(level: float, size_mm: float) -> float:
    share, rim_mm, most = _SMALL_EDGE
    return max(_EDGE_SD + _EDGE_SHARE * level, min(share + rim_mm / size_mm, most) * level)


def _unlike(image: Array, lesion: Array) -> Array:
    """From 0 among the lesion's usual values to 1 far outside them, as fat is on T1."""
    values = image[lesion]
    if not len(values := values[np.isfinite(values)]):
        return np.zeros_like(image)
    low, high = np.quantile(values, (0.25, 0.75)).tolist()
    ranges = np.maximum(image - high, low - image) / (high - low + 1e-3)  # beyond the quartiles
    return np.fmin(np.fmax((ranges - 1) / 3, 0), 1)
