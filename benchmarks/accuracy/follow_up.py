"""The figures on follow-up: a second visit planted in public scans and in phantoms.

Name parts to print only those. The patients set aside are left out.
"""

import sys
from dataclasses import replace

import image_cohorts as real
import numpy as np
from scipy import ndimage

import napari_mrs as mrs
from napari_mrs.phantoms.shapes import points, ripples, texture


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


def only(channel, cases):
    return (replace(case, channels={channel: case.channels[channel]}) for case in cases)


def outlined():
    trial("Sarcomas, PET and T1", real.sarcomas())
    trial("Sarcomas, PET", only("pet", real.sarcomas()))
    trial("Gliomas, FLAIR", only("flair", real.gliomas()))
    trial("Prostate phantoms", map(mrs.phantoms.prostate, range(1, 5)))


def automatic():
    """The change in volume between two maps of `sfcm`. Both visits are resampled, so blur alike."""
    rng = np.random.default_rng(11)

    def mapped(case, growth):
        motion = dict(zip(("shift_mm", "turn_deg"), rng.uniform(-5, 5, (2, 3)), strict=True))
        visit = mrs.phantoms.revisit(case, growth=growth, seed=rng.integers(1000), **motion)
        return mrs.apply("sfcm", visit)

    for title, cases in (("Sarcomas", real.sarcomas()), ("Gliomas", real.coarse_gliomas())):
        firsts = [mapped(case, 1) for case in cases]
        for growth in (0.7, 1, 1.4):
            pairs = zip(firsts, cases, strict=True)
            totals = [mrs.compare(first, mapped(case, growth)).totals for first, case in pairs]
            given = [p for own in totals if (p := own["volume_ml_change_percent"]) is not None]
            sizes = [(own["volume_ml_before"], own["volume_ml_after"]) for own in totals]
            unchecked = [100 * (after / before - 1) for before, after in sizes if before and after]
            false = sum(bool(own["lesions_new"] or own["lesions_vanished"]) for own in totals)
            print(
                f"{title}, {growth - 1:+.0%}: given for {len(given)} of {len(cases)}, "
                f"{spread(given)}; unchecked {spread(unchecked)}; {false} with a false lesion"
            )


def spread(percents):
    return "{:+.0f} % ({:+.0f} to {:+.0f})".format(*np.quantile(percents, (0.5, 0, 1)))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (outlined, automatic)}
    for name in sys.argv[1:] or parts:
        parts[name]()
