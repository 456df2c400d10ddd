"""The figures on registration in docs/maps.md: motion and warps planted in public scans."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

import napari_mrs as mrs

IMAGING = Path(os.environ["NAPARI_MRS_DATA"], "imaging")


def cases_with(cohort, channel):
    entries = mrs.read_cohort(IMAGING / cohort / "cohort.csv")
    return [mrs.load_case(entry) for entry in entries if channel in entry.files]


def apart_mm(one, other, region):
    """The mean distance between where two placings of an image put the region's points."""
    points = region.grid.to_ras(np.argwhere(region.array > 0)[::20])
    return np.linalg.norm(other.grid.to_ras(one.grid.to_indices(points)) - points, axis=1).mean()


def rigid(cohort, moving, fixed, masked=False):
    """Against the same pair, registered without the planted motion."""
    rng, moved, planted, errors = np.random.default_rng(0), [], [], []
    for case in (cases := cases_with(cohort, fixed)):
        pair = case.channels[moving], case.channels[fixed]
        region = case.mask or case.truth["truth"]
        mask, (shift, turn) = region if masked else None, rng.uniform(-7, 7, (2, 3))
        start = mrs.register(*pair, shift_mm=shift, turn_deg=turn, automatic=False)
        try:
            still, found = (mrs.register(one, pair[1], mask=mask) for one in (pair[0], start))
        except mrs.InputError:
            continue
        moved.append(apart_mm(pair[0], still, region))
        planted.append(apart_mm(pair[0], start, region))
        errors.append(apart_mm(still, found, region))
    spans = (np.round(sorted(mm), 2).tolist() for mm in (planted, errors, moved))
    return "{} of {} matched; planted {}; left {}; from the published place {}".format(
        len(errors), len(cases), *spans
    )


def warp():
    """Dice of a 0.3 mL ball, drawn on a bent T2 of another contrast, before and after."""
    for case in cases_with("prostate", "t2"):
        t2 = case.channels["t2"]
        gland = mrs.on_grid(case.mask, t2.grid, labels=True)
        x, y, z = mm = np.indices(t2.grid.shape) * t2.grid.spacing[:, None, None, None]
        centre = mm[:, gland.array > 0].mean(axis=1) + np.array([6, 6, 0])
        ball = np.linalg.norm(mm.T - centre, axis=-1).T < 4.15
        bent = np.array([x + 2 + 2 * np.sin(y / 15), y + 2 * np.cos(x / 15), z])
        source = bent / t2.grid.spacing[:, None, None, None]
        stain = -np.sqrt(ndimage.map_coordinates(t2.array.clip(0), source, float, 1, "nearest"))
        drawn = ndimage.map_coordinates(ball, source, order=0)
        images = (replace(t2, array=array) for array in (drawn, stain))
        carried = mrs.carry_outline(*images, t2, mask=gland).array > 0
        yield [
            round(float(2 * (a & ball).sum() / (a.sum() + ball.sum())), 2) for a in (drawn, carried)
        ]


if __name__ == "__main__":
    print("Contrast T1 onto FLAIR:", rigid("glioma", "t1c", "flair"))
    print("Diffusion onto T2, gland as mask:", rigid("prostate", "adc", "t2", masked=True))
    print("The same with no mask:", rigid("prostate", "adc", "t2"))
    print("PET onto T1:", rigid("sarcoma", "pet", "t1"))
    print("Warp:", *warp())
