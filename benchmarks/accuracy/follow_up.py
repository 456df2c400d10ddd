"""The figures in docs/follow-up.md: a second visit planted in public scans and in phantoms.

Cohort tables given as arguments are tried in place of the usual ones.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

import napari_mrs as mrs
from napari_mrs.phantoms.shapes import points, ripples, texture

IMAGING = Path(os.environ["NAPARI_MRS_DATA"], "imaging")


def roughened(rng, volume, is_labels=False):
    """Bent by 2 mm along each axis, shaded, noisier, and without its lowest fifth."""
    at, places = points(volume.grid), np.indices(volume.grid.shape, dtype="f4")
    for axis, step in enumerate(volume.grid.spacing):
        places[axis] += 2 * ripples(np.random.default_rng(axis), at, 120) / step
    array = ndimage.map_coordinates(volume.array, places, order=1 - is_labels, mode="nearest")
    if volume.name == "pet":
        array *= 1 + 0.2 * texture(rng, volume.grid, 7)
    elif not is_labels:
        array *= (1 + 0.15 * ripples(rng, at, 250)) * (1 + 0.05 * texture(rng, volume.grid, 2))
    box = np.s_[:, :, array.shape[2] // 5 :]
    return replace(volume, array=array[box], affine=volume.grid.cropped(box).affine)


def alignment_error_mm(change, later):
    """The mean over the lesion; NaN unless the images were aligned."""
    if change.alignment_error_mm is None:
        return np.nan
    outline = later.truth["truth"]
    places = outline.grid.to_ras(np.argwhere(outline.array > 0)[::9])
    wrong = change.motion - outline.header["planted_motion"]
    return np.linalg.norm(places @ wrong[:3, :3].T + wrong[:3, 3], axis=1).mean()


def trial(name, cases):
    rng, errors, previous, count = np.random.default_rng(7), {}, None, 0
    others = []
    for case in cases:
        growth, uptake = rng.choice([0.5, 0.7, 1.4, 1.8]), rng.choice([0.6, 1.4])
        shift_mm, turn_deg, table_mm = rng.uniform(-1, 1, (3, 3)) * np.c_[[10, 10, 300]]
        motion = {"shift_mm": shift_mm, "turn_deg": turn_deg, "table_mm": table_mm}
        later = mrs.phantoms.revisit(case, growth=growth, uptake=uptake, noise=0.05, **motion)
        change = mrs.compare(case, later)
        row, count = change.lesions[0], count + 1
        found = {"alignment, mm": alignment_error_mm(change, later)}
        planted = {"volume_ml": growth, "pet_suvpeak": uptake, "pet_tlg": growth * uptake}
        for column, factor in planted.items():
            if (percent := row.get(f"{column}_change_percent")) is not None:
                found[f"{column}, points"] = abs(percent - 100 * (factor - 1))
        rough = replace(
            later,
            channels={name: roughened(rng, image) for name, image in later.channels.items()},
            truth={"truth": roughened(rng, later.truth["truth"], is_labels=True)},
        )
        found["bent, noisy and cut, mm"] = alignment_error_mm(mrs.compare(case, rough), rough)
        for what, error in found.items():
            errors.setdefault(what, []).append(error)
        if previous:
            other = mrs.compare(previous, later)
            others += [other.alignment_error_mm or other.alignment] * (other.motion is not None)
        previous = case
    print(f"{name}, {count} cases. Other patients that were matched: {others}")
    for what, own in errors.items():
        known = np.isfinite(own).sum()
        print(f"  {what}: median {np.nanmedian(own):.2f}, most {np.nanmax(own):.2f}, of {known}")


def loaded(table, *channels):
    for entry in mrs.read_cohort(table):
        yield mrs.load_case(entry, [*(channels or entry.channels[:1]), "truth"])


if __name__ == "__main__":
    for table in sys.argv[1:]:
        trial(table, loaded(table))
    if not sys.argv[1:]:
        trial("Sarcomas, PET and T1", loaded(IMAGING / "sarcoma/more.csv", "pet", "t1"))
        trial("Sarcomas, PET", loaded(IMAGING / "sarcoma/more.csv", "pet"))
        trial("Gliomas, FLAIR", loaded(IMAGING / "glioma/cohort.csv"))
        trial("Prostate phantoms", (mrs.phantoms.prostate(seed) for seed in range(1, 5)))
