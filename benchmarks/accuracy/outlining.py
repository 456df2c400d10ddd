"""The figures of the outlining page: a seeded script draws and clicks as a user would.

Name cohorts to print only those, and add `set_aside` to score the patients set aside too.
`NAPARI_MRS_GLIOMAS` may name a further table of gliomas. Times are CPU time.
"""

import os
import sys
import warnings
import zlib
from collections import defaultdict
from time import process_time

import numpy as np
import SimpleITK as sitk
from image_cohorts import IMAGING, SET_ASIDE
from scipy import ndimage
from skimage.segmentation import random_walker
from threadpoolctl import threadpool_limits

import napari_mrs as mrs
from napari_mrs.volumes import bounding_box, resample_labels
from napari_mrs_outline.appearance import standardised
from napari_mrs_outline.filters import doubled, halved, nearest_voxel
from napari_mrs_outline.growing import Extent

CLICKS = 5


class Peer(mrs.OutlineEngine):
    """Gets our crop at half its resolution, which is that of our own rounds, and seeds in it.

    The settings are about the best of some 20 each, tried on a third of the patients tuned on.
    `longest` is how far a lesion may go, in radii of the rectangle.
    """

    def __init__(self, crop):
        super().__init__(crop)
        box = Extent.of_box(crop.box)
        scaled = standardised(crop.images, crop.mask & (box.depth(crop.mask.shape) > -0.4))
        self.images = np.nan_to_num(halved(scaled))
        depth = box.depth(crop.mask.shape)[::2, ::2, ::2]
        offsets = np.stack(np.broadcast_arrays(*box.offsets(crop.mask.shape)))[:, ::2, ::2, ::2]
        self.core = depth > 0.3
        self.beyond = (offsets[box.is_drawn].max(axis=0) > 1.1) | (depth < 1 - self.longest)
        self.beyond |= ~crop.mask[::2, ::2, ::2]

    def predict(self, inside, outside):
        seeds = np.select([self.core, self.beyond], [1, 2])
        for label, clicks in ((1, inside), (2, outside)):
            for voxel in nearest_voxel(clicks / 2, seeds.shape):
                seeds[tuple(slice(max(i - 1, 0), i + 2) for i in voxel)] = label
        return np.clip(doubled(self.lesion(seeds), self.crop.mask.shape), 0, 1)


class RandomWalker(Peer):
    name = "random-walker"
    beta, longest = 300, 2.2

    def lesion(self, seeds):
        return random_walker(
            self.images, seeds, self.beta, return_full_prob=True, channel_axis=0, prob_tol=1
        )[0]


class RegionGrowing(Peer):
    name = "region-growing"
    multiplier, longest = 2, 1.2

    def lesion(self, seeds):
        """In each channel, what is connected to the seeds and within their spread of values."""
        starts, lesion = np.argwhere(seeds == 1).tolist(), seeds != 2
        for image in self.images:
            mean, reach = (
                float(image[seeds == 1].mean()),
                self.multiplier * float(image[seeds == 1].std()),
            )
            walled = sitk.GetImageFromArray(np.where(seeds == 2, 1e3, image).T)
            grown = sitk.ConnectedThreshold(walled, starts, mean - reach, mean + reach)
            lesion &= sitk.GetArrayFromImage(grown).T > 0
        return ndimage.binary_fill_holes(lesion) * 1.0


def rectangle(truth, name, seed, plane):
    """About the truth on its largest slice, with each side off by 4 % (SD) of the width."""
    normal = np.abs(
        truth.affine[{"coronal": 1, "axial": 2}[plane], :3] / truth.grid.spacing
    ).argmax()
    index = truth.array.sum(axis=tuple({0, 1, 2} - {normal})).argmax()
    voxels = np.argwhere(truth.array.take([index], normal))
    corners = np.array([voxels.min(axis=0) - 0.5, voxels.max(axis=0) + 0.5])
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    corners += rng.normal(0, 0.04, (2, 3)) * np.ptp(corners, axis=0)
    corners[:, normal] = index
    return truth.grid.to_ras(corners)


def largest_piece(mask, grid):
    """Its number of voxels, and its deepest point."""
    if not mask.any():
        return 0, None
    outer = bounding_box(mask)
    numbered, _ = ndimage.label(mask[outer])
    piece = numbered == np.bincount(numbered[numbered > 0]).argmax()
    inner = bounding_box(piece)
    depth = ndimage.distance_transform_edt(np.pad(piece[inner], 1), grid.spacing)
    deepest = np.array(np.unravel_index(depth.argmax(), depth.shape)) - 1
    return piece.sum(), grid.cropped(outer).cropped(inner).to_ras(deepest)


def corrected(case, truth, box=None, inside=(), **settings):
    """Dice and seconds after the first gesture, and after each click on the largest error."""
    inside, outside, steps = list(inside), [], []
    for _ in range(CLICKS + 1):
        started = process_time()
        drawn = mrs.outline(case, box, inside, outside, **settings)
        took = process_time() - started
        found = resample_labels(drawn.array, drawn.grid, truth.grid) > 0
        part = bounding_box(found | truth.array)
        found, wanted, grid = found[part], truth.array[part], truth.grid.cropped(part)
        steps.append((2 * (found & wanted).sum() / (found.sum() + wanted.sum()), took))
        missed, spilled = largest_piece(wanted & ~found, grid), largest_piece(found & ~wanted, grid)
        if missed[0] or spilled[0]:
            clicks, (_, point) = (inside, missed) if missed[0] >= spilled[0] else (outside, spilled)
            clicks.append(point)
    return steps


def truth_of(case):
    return mrs.Volume(case.truth["truth"].array > 0, case.truth["truth"].affine)


def trials(case):
    truth = truth_of(case)
    for seed in range(3):
        yield "axial rectangle", corrected(case, truth, rectangle(truth, case.name, seed, "axial"))
    yield "coronal rectangle", corrected(case, truth, rectangle(truth, case.name, 0, "coronal"))
    yield "lone click", corrected(case, truth, inside=[largest_piece(truth.array, truth.grid)[1]])
    yield "automatic map", corrected(case, truth, start=mrs.apply("sfcm-svm", case))
    for peer in (RandomWalker, RegionGrowing):
        box = rectangle(truth, case.name, 0, "axial")
        yield peer.name, corrected(case, truth, box, engine=peer)


def summary(runs):
    dice, took = np.moveaxis(np.array(runs), 2, 0)
    costs = -np.diff(dice)
    return (
        f"{len(runs)} runs; Dice {dice[:, 0].mean():.3f} ({dice[:, 0].min():.2f}), "
        f"then {dice[:, -1].mean():.3f} ({dice[:, -1].min():.2f}); "
        f"dearest click {costs.max():.3f}, {(costs > 0.03).sum()} of {costs.size} over 0.03; "
        f"first {1e3 * np.median(took[:, 0]):.0f} ms, a click {1e3 * np.median(took[:, 1:]):.0f} ms"
        f" (95 % within {1e3 * np.quantile(took[:, 1:], 0.95):.0f})"
    )


def cohort(title, tables):
    runs = defaultdict(list)
    for entry in (entry for table in tables if table for entry in mrs.read_cohort(table)):
        group = "set aside" if entry.name in SET_ASIDE else "tuned on"
        if group == "set aside" and "set_aside" not in sys.argv:
            continue
        case = mrs.load_case(entry)
        for trial, steps in trials(case):
            runs[trial, group].append(steps)
        if case.name in ("STS_001", "STS_002", "STS_003"):
            runs["in a whole-body PET", group].append(in_whole_body(case))
        if case.channels[next(iter(case.channels))].grid.shape == (240, 240, 155):
            runs["240 × 240 × 155", "all"].append(runs["axial rectangle", group][-1])
    for (trial, group), some in sorted(runs.items()):
        print(f"{title}, {trial}, {group}: {summary(some)}", flush=True)


def in_whole_body(case):
    """For its times: the PET alone, repeated until it has 400 × 400 × 600 voxels."""
    pet, truth = case.channels["pet"], truth_of(case)
    extra = [(0, n - own) for n, own in zip((400, 400, 600), pet.array.shape, strict=True)]
    whole = mrs.Volume(np.pad(pet.array, extra, "wrap"), pet.affine, unit=pet.unit)
    box = rectangle(truth, case.name, 0, "axial")
    return corrected(mrs.Case(channels={"pet": whole}), truth, box)


def prostates():
    runs = []
    for case in map(mrs.load_case, mrs.read_cohort(IMAGING / "prostate/cohort.csv")):
        if (truth := truth_of(case)).array.any():
            boxes = [rectangle(truth, case.name, seed, "axial") for seed in range(3)]
            runs += [corrected(case, truth, box) for box in boxes]
    print(f"prostate cancers, axial rectangle: {summary(runs)}")


if __name__ == "__main__":
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    warnings.filterwarnings("ignore", "The probability range")  # the random walker's
    tables = {
        "sarcomas": [IMAGING / "sarcoma/cohort.csv", IMAGING / "sarcoma/more.csv"],
        "gliomas": [IMAGING / "glioma/cohort.csv", os.environ.get("NAPARI_MRS_GLIOMAS")],
    }
    with threadpool_limits(1):
        for name in [name for name in sys.argv[1:] if name != "set_aside"] or [
            *tables,
            "prostates",
        ]:
            prostates() if name == "prostates" else cohort(name, tables[name])
