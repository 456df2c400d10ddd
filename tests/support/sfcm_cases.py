"""Cases with planted lesions, and scripted strokes, for the tests of the sFCM and SVM methods."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

import napari_mrs as mrs
from napari_mrs.volumes import resample

SHAPE, SPACING = (40, 36, 24), np.array([2.0, 2.0, 3.0])
AFFINE = np.diag([*SPACING, 1])


def ball(centre_mm, ml):
    offsets = np.moveaxis(np.indices(SHAPE), 0, -1) * SPACING - centre_mm
    return np.linalg.norm(offsets, axis=-1) <= np.cbrt(750 * ml / np.pi)


def noisy(level, spread, seed=0):
    return (level + spread * np.random.default_rng(seed).normal(size=SHAPE)).astype(np.float32)


def case_of(mask=None, **images):
    channels = {name: mrs.Volume(image, AFFINE) for name, image in images.items()}
    return mrs.Case(channels=channels, mask=None if mask is None else mrs.Volume(mask, AFFINE))


def pet_case(lesion, uptake=5.0, seed=0):
    return case_of(pet=noisy(1 + (uptake - 1) * lesion, 0.2, seed))


def marked(result):
    return result.labels > 1


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def changed(case, **changes):
    """The case with a function applied to the array of each channel named."""
    channels = {
        name: replace(volume, array=changes.get(name, np.asarray)(volume.array))
        for name, volume in case.channels.items()
    }
    return replace(case, channels=channels)


def outline(case):
    return case.truth["truth"].array > 0


def on_pet_grid(sarcoma):
    """With T1 already on the PET grid, as it would be classified."""
    pet, t1 = sarcoma.channels.values()
    t1 = mrs.Volume(resample(t1.array, t1.grid, pet.grid), pet.affine)
    return replace(sarcoma, channels={"pet": pet, "t1": t1})


def slabs(sarcoma):
    """The slices 10 mm or more beyond the outline, as scans of their own."""
    slices = np.flatnonzero(outline(sarcoma).any(axis=(0, 1)))
    for part in (slice(max(slices[0] - 3, 0)), slice(slices[-1] + 4, None)):  # 3.27 mm each
        if np.isfinite(sarcoma.channels["t1"].array[:, :, part]).any():
            cut = dict.fromkeys(sarcoma.channels, lambda image, part=part: image[:, :, part])
            yield replace(changed(sarcoma, **cut), truth={})


def painted(case, paint, classes=("normal", "tumour")):
    affine = next(iter(case.channels.values())).affine
    return replace(
        case, truth={"truth": mrs.Volume(paint.astype(np.uint8), affine, classes=classes)}
    )


def strokes(truth, usable, spacing, seed, within_mm=np.inf):
    """Three strokes of up to 20 mm inside the tumour (2) and outside (1), on its largest slice."""
    random = np.random.default_rng(seed)
    z = truth.sum(axis=(0, 1)).argmax()
    inside = truth[:, :, z]
    near = ndimage.distance_transform_edt(~inside, spacing[:2]) <= within_mm
    paint = np.zeros(truth.shape, dtype=np.uint8)
    for value, region in ((1, ~inside & near & usable[:, :, z]), (2, inside & usable[:, :, z])):
        for start in random.choice(np.argwhere(region), 3):
            angle = random.uniform(0, 2 * np.pi)
            for step_mm in range(21):
                x, y = np.rint(
                    start + step_mm * np.array([np.cos(angle), np.sin(angle)]) / spacing[:2]
                ).astype(int)
                if not (0 <= x < region.shape[0] and 0 <= y < region.shape[1] and region[x, y]):
                    break
                paint[x, y, z] = value
    return paint
