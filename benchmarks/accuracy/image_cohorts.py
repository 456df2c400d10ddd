"""The real patients behind the PET and MRI figures, and harder versions of them.

`NAPARI_MRS_GLIOMAS` may name the table of 22 further gliomas, from BraTS 2018.
"""

import os
import sys
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from scipy import ndimage

import napari_mrs as mrs
from napari_mrs.volumes import block_means, widened
from napari_mrs_sfcm.filters import blurred
from napari_mrs_sfcm.morphology import box_about

sys.path.insert(0, str(Path(__file__).parents[2] / "tests/support"))
from sfcm_cases import changed, dice, marked, on_pet_grid, outline, painted, strokes

__all__ = ["dice", "marked", "outline", "painted", "strokes"]

IMAGING = Path(os.environ["NAPARI_MRS_DATA"], "imaging")
# A seeded third of the patients that version 0.1.0 had not seen. Tune nothing on them.
SET_ASIDE = {f"STS_0{number}" for number in (25, 31, 33, 35, 39, 47)} | {
    f"Brats18_CBICA_{code}_1" for code in ("AMH", "AQO", "ARW", "ASE", "ASG", "ASW", "ATB")
}
PARTS = ("normal", "oedema", "core", "enhancing")  # the core is necrotic or does not enhance


def _loaded(tables, set_aside):
    entries = (entry for table in tables if table for entry in mrs.read_cohort(table))
    return (mrs.load_case(entry) for entry in entries if (entry.name in SET_ASIDE) == set_aside)


@cache
def sarcomas(set_aside=False):
    tables = [IMAGING / "sarcoma/cohort.csv", IMAGING / "sarcoma/more.csv"]
    return [on_pet_grid(case) for case in _loaded(tables, set_aside)]


@cache
def gliomas(set_aside=False):
    """On FLAIR and contrast T1, cut to the brain, with BraTS's labels as `truth`."""
    tables = [IMAGING / "glioma/cohort.csv", os.environ.get("NAPARI_MRS_GLIOMAS")]
    cases = (
        replace(case, channels={name: case.channels[name] for name in ("flair", "t1c")})
        for case in _loaded(tables, set_aside)
    )
    return [cut(case, box_about(case.mask.array > 0, spacing(case), 10)) for case in cases]


@cache
def coarse_gliomas():
    """On 2 mm voxels, which take an eighth of the time."""
    cases, steps = [], (2, 2, 2)
    for case in gliomas():
        grid, brain, truth = case.mask.grid.binned(steps), case.mask.array > 0, case.truth["truth"]
        channels = {
            name: mrs.Volume(np.nan_to_num(block_means(v.array, steps, brain)), grid.affine)
            for name, v in case.channels.items()
        }
        mask, tumour = (
            mrs.Volume(np.uint8(block_means(1.0 * a, steps, a | True) >= 0.5), grid.affine)
            for a in (brain, truth.array > 0)
        )
        cases.append(mrs.Case(case.name, channels=channels, mask=mask, truth={"truth": tumour}))
    return cases


def spacing(case):
    return next(iter(case.channels.values())).grid.spacing


def _each(case, change):
    """The case with a function of an array applied to its channels, mask and truth alike."""
    channels, truth = (
        {name: replace(volume, array=change(volume.array)) for name, volume in volumes.items()}
        for volumes in (case.channels, case.truth)
    )
    mask = case.mask and replace(case.mask, array=change(case.mask.array))
    return replace(case, channels=channels, truth=truth, mask=mask)


def cut(case, box):
    return _each(case, lambda array: array[box].copy())


def with_parts(glioma):
    labels = np.array([1, 3, 2, 3, 4])[np.rint(glioma.truth["truth"].array).astype(int)]
    return painted(glioma, labels, PARTS)


def padded(case):
    return _each(case, lambda array: np.pad(array, 15))


def zero_filled(sarcoma):
    return changed(sarcoma, t1=np.nan_to_num)


def biased(case):
    """With a smooth field of ±20 % on each MR channel, which is no polynomial."""
    random = np.random.default_rng(list(case.name.encode()))

    def bias(image):
        axes = np.meshgrid(
            *(np.linspace(-1, 1, n) for n in image.shape), indexing="ij", sparse=True
        )
        waves = (sum(random.normal(0, 1.2) * axis for axis in axes) for _ in range(3))
        field = sum(np.cos(wave + random.uniform(0, 2 * np.pi)) for wave in waves)
        inside = field[case.mask.array > 0] if case.mask else field
        zero = min(np.nanmin(image), 0)
        return zero + (image - zero) * (0.8 + 0.4 * (field - inside.min()) / np.ptp(inside))

    return changed(case, **{name: bias for name in case.channels if name != "pet"})


def fainter(case):
    """With half the tumour's contrast on PET or FLAIR."""
    (name, volume), tumour = next(iter(case.channels.items())), outline(case)
    normal = np.median(volume.array[case.mask.array > 0]) if case.mask else 0.6
    share = np.clip(3 * blurred(tumour, spacing(case), 1.5 if case.mask else 4), 0, 1)
    return changed(case, **{name: lambda image: image - share * np.maximum(image - normal, 0) / 2})


def noisier(sarcoma):
    shape = outline(sarcoma).shape
    noise = blurred(np.random.default_rng(0).normal(size=shape), spacing(sarcoma), 2)
    noise *= 0.4 / noise.std()
    return changed(sarcoma, pet=lambda suv: np.maximum(suv + noise * np.sqrt(np.abs(suv)), 0))


def blurrier(sarcoma):
    return changed(sarcoma, pet=lambda suv: ndimage.gaussian_filter(suv, 3 / spacing(sarcoma)))


def tightly_cut(case):
    return cut(case, box_about(outline(case), spacing(case), 10))


def hot_centre(sarcoma):
    """With three times the uptake in the tumour's central 30 %."""
    depth = ndimage.distance_transform_edt(outline(sarcoma), spacing(sarcoma))
    centre = depth > np.quantile(depth[depth > 0], 0.7)
    return changed(sarcoma, pet=lambda suv: suv * (1 + 2 * centre))


def beside_bladder(sarcoma):
    """With a ball of SUV 25 that comes within 10 mm of the tumour, and runs out of view."""
    voxels, step = np.argwhere(outline(sarcoma)), spacing(sarcoma)
    centre = voxels[voxels[:, 2].argmax()] * step + [0, 0, 45]
    places = np.moveaxis(np.indices(outline(sarcoma).shape), 0, -1) * step
    bladder = np.linalg.norm(places - centre, axis=-1) < 35
    return changed(sarcoma, pet=lambda suv: suv + 25 * blurred(bladder, step, 3))


def tumour_free(case):
    """What lies 10 mm or more beyond the tumour, on each side that has enough tissue."""
    box = box_about(outline(case), spacing(case), 10)
    for axis, before in product(range(3), (True, False)):
        part = slice(box[axis].start) if before else slice(box[axis].stop, None)
        sides = tuple(part if other == axis else slice(None) for other in range(3))
        tissue = (
            case.mask.array[sides] > 0 if case.mask else case.channels["pet"].array[sides] > 0.2
        )
        enough = tissue.sum() * spacing(case).prod() / 1000 > (400 if case.mask else 150)
        if enough and tissue.shape[axis] > 3:
            crop = cut(case, sides)
            kept = {n: v for n, v in crop.channels.items() if np.nanmax(v.array, initial=0) > 0}
            yield replace(crop, channels=kept)


def organ_views(body):
    """Each organ of `phantoms.whole_body` in one bed position of 160 mm, and in a cube of that."""
    centres = {
        "Bladder": (0, 35, -290),
        "Kidney": (68, -48, -50),
        "Heart": (-28, 28, 165),
        "Brain": (0, 0, 560),
    }
    for organ, centre in centres.items():
        middle = np.rint(body.channels["pet"].grid.to_indices(centre)).astype(int)
        cube = widened(tuple(map(slice, middle, middle)), np.rint(80 / spacing(body)).astype(int))
        yield f"{organ}, in one bed position", cut(body, np.s_[:, :, cube[2]])
        yield f"{organ}, in a cube", cut(body, cube)
