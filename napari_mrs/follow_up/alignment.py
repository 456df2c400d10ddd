"""Aligning two visits: on their images, or failing that on their lesions, or not at all."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from napari_mrs import volumes  # Its registration is named at the call, as it is slow to import.
from napari_mrs.data import CANDIDATE, Array, Channel, Result, Volume
from napari_mrs.errors import InputError
from napari_mrs.maps import motion_of, register

from .channels import Pair
from .visits import CENTRE, Visit

_STRUCTURAL = ("ct", "t1", "contrast-t1", "t2", "flair")
_IMAGES_TRIED = 3
_LOOSE_MM = 1.5  # a standard error that different patients' heads can reach
_NEAR_MM, _NEAR_UNALIGNED_MM = 5, 10  # a gap across which two lesions can still be one
_LARGEST, _ANCHORS = 12, 4  # lesions
_PATTERN_MM, _MOST_TURN_DEG = 3, 25


class Alignment(NamedTuple):
    motion: Array | None  # from the later visit's RAS mm to the earlier's
    account: str
    error_mm: float | None = None
    remark: str = ""
    fits_voxels: bool = False  # whether it is good enough to subtract images

    @property
    def near_mm(self) -> float:
        if not self.fits_voxels:
            return _NEAR_UNALIGNED_MM
        return max(_NEAR_MM, 3 * (self.error_mm or 0))


AS_GIVEN = Alignment(np.eye(4), "Taken as already aligned.", fits_voxels=True)


def moved(volume: Volume, motion: Array) -> Volume:
    return volume if volume.affine is None else replace(volume, affine=motion @ volume.affine)


def shift(by_mm: Array) -> Array:
    motion = np.eye(4)
    motion[:3, 3] = by_mm
    return motion


def centres_together(before: Visit, after: Visit) -> Array:
    return shift(np.subtract(*(visit.grid.corners.mean(axis=0) for visit in (before, after))))


def align(before: Visit, after: Visit, pairs: Sequence[Pair]) -> Alignment:
    if before.grid.affine is None or after.grid.affine is None:
        return Alignment(None, "Not aligned, as a scan has no position.")
    failures: list[tuple[str, InputError]] = []
    for name, fixed, moving in _same_contrasts(before, after, pairs):
        try:
            found = volumes.motion_between_visits(
                moving.array, moving.grid, fixed.array, fixed.grid
            )
        except InputError as error:
            failures.append((name, error))
        else:
            return _on_images(name, moving, *found)
    # Where two images of one known contrast disagree, a laxer test must not overrule them.
    is_known = any(pair.before.kind and pair.before.kind == pair.after.kind for pair in pairs)
    if not is_known and (found_across := _across_contrasts(before, after)):
        return found_across

    has_images = bool(before.images and after.images)
    why = "There are no images to align on. To be sure, give each visit's scans or anatomy."
    if has_images:
        name, failure = (
            failures[0] if failures else ("", InputError("they have too little anatomy in common"))
        )
        why = f"The {name} images could not be aligned: {failure.problem}.".replace("  ", " ")
    are_unlike = (
        has_images
        and any(isinstance(error, volumes.UnlikeError) for _, error in failures)
        and all(_shows_anatomy(visit) for visit in (before, after))
    )
    if not (before.is_one_voxel or are_unlike) and (found_on := _on_lesions(before, after)):
        return Alignment(*found_on, remark=why)
    return Alignment(None, "Not aligned.", remark=why)


# On images


def _rank(name: str, image: Volume) -> tuple[bool, bool, float]:
    """Anatomy before function, which treatment changes, and then the finest."""
    kind = Channel.named(name, image.unit).kind
    return name != "anatomy" and kind not in _STRUCTURAL, kind == "pet", image.grid.spacing.prod()


def _same_contrasts(
    before: Visit, after: Visit, pairs: Sequence[Pair]
) -> Iterator[tuple[str, Volume, Volume]]:
    found = [
        (pair.label, before.images[pair.before.name], after.images[pair.after.name])
        for pair in pairs
        if pair.before.name in before.images and pair.after.name in after.images
    ]
    found = [each for each in found if all(image.affine is not None for image in each[1:])]
    yield from sorted(found, key=lambda each: _rank(*each[:2]))[:_IMAGES_TRIED]
    if not found:
        for name, one, other in shared_maps(before, after)[:_IMAGES_TRIED]:
            yield f"the results' {name} maps", one, other


def shared_maps(before: Visit, after: Visit) -> list[tuple[str, Volume, Volume]]:
    """A method's maps follow the images that they were made from, and so can stand in for them."""
    one, other = before.result, after.result
    if not (one and other) or before.is_spectral or after.is_spectral:
        return []

    def image(result: Result, name: str) -> Volume:
        return Volume(result.maps[name].astype(np.float32), result.affine)

    names = [name for name in one.maps if name in other.maps and name != CANDIDATE]
    return [(name, image(one, name), image(other, name)) for name in names]


def _across_contrasts(before: Visit, after: Visit) -> Alignment | None:
    """For a T1 at one visit and a T2 at the other. It needs them to lie nearly alike."""
    if not (before.images and after.images):
        return None
    (name, fixed), (other, moving) = (
        min(visit.images.items(), key=lambda item: _rank(*item)) for visit in (before, after)
    )
    with suppress(InputError):
        apart = fixed.grid.corners.mean(axis=0) - moving.grid.corners.mean(axis=0)
        found = register(replace(moving, header={}), fixed, shift_mm=tuple(apart)).header
        name = " and ".join(dict.fromkeys((name, other)))
        return _on_images(name, moving, found["motion"], found["motion_error_mm"])
    return None


def _on_images(name: str, moving: Volume, motion: Array, error_mm: float) -> Alignment:
    mm, degrees = motion_of(replace(moved(moving, motion), header={"motion": motion}))
    account = (
        f"Aligned rigidly on {name}, by {mm:.0f} mm and {degrees:.0f}°, with a standard error of "
        f"{max(error_mm, 0.1):.1f} mm."
    )
    remark = "The alignment is imprecise. Check it by eye, and that both scans are one patient's."
    return Alignment(motion, account, error_mm, remark * (error_mm > _LOOSE_MM), fits_voxels=True)


def _shows_anatomy(visit: Visit) -> bool:
    """Whether an image has more than its lesions and noise, which smoothing would take away."""
    from scipy.ndimage import uniform_filter

    image = min(visit.images.items(), key=lambda item: _rank(*item))[1]
    low, high = np.nanpercentile(image.array, [10, 90])
    values = np.nan_to_num(np.clip(image.array, low, high), nan=low)
    return bool(high > low and uniform_filter(values, 5).std() > values.std() / 2)


# On lesions


class _Spots(NamedTuple):
    """The largest lesions as spheres."""

    centres: Array
    volumes_ml: Array

    @classmethod
    def of(cls, visit: Visit) -> "_Spots":
        rows = visit.table[:_LARGEST]
        centres = [[row[key] for key in CENTRE] for row in rows]
        return cls(np.reshape(centres, (-1, 3)), np.array([row["volume_ml"] for row in rows]))

    @property
    def radii_mm(self) -> Array:
        return np.cbrt(750 * self.volumes_ml / np.pi)

    def partners(self, other: "_Spots", motion: Array) -> tuple[Array, Array, Array]:
        """The indices of those that are each other's nearest and touch, and how far apart."""
        theirs = other.centres @ motion[:3, :3].T + motion[:3, 3]
        apart = np.linalg.norm(self.centres[:, None] - theirs, axis=2)
        ours, nearest = np.arange(len(apart)), apart.argmin(axis=1)
        reach = self.radii_mm + other.radii_mm[nearest] + _NEAR_MM
        kept = (apart.argmin(axis=0)[nearest] == ours) & (apart[ours, nearest] < reach)
        return ours[kept], nearest[kept], apart[ours, nearest][kept]


def _on_lesions(before: Visit, after: Visit) -> tuple[Array, str] | None:
    """Several lesions in one pattern fix the motion. One lesion can only bear out a guess at it."""
    if before.lesions is None or after.lesions is None:
        return None
    ours, theirs = _Spots.of(before), _Spots.of(after)
    guesses = {
        "by the scanner's coordinates": np.eye(4),
        "by the centres of their fields of view": centres_together(before, after),
    }
    if before.result and after.result and not before.is_spectral:
        searched = np.subtract(*(_centre_of_search(visit) for visit in (before, after)))
        guesses = {"by the centres of the regions searched": shift(searched)} | guesses
    if not (before.lesions and after.lesions):  # Then nothing can be matched wrongly.
        how, motion = guesses.popitem()
        return motion, f"Placed {how}."

    counts = {how: len(ours.partners(theirs, motion)[0]) for how, motion in guesses.items()}
    anchors = product(ours.centres[:_ANCHORS], theirs.centres[:_ANCHORS])
    starts = [*guesses.values(), *(shift(one - other) for one, other in anchors)]
    patterns = [found for start in starts if (found := _pattern(ours, theirs, start))]
    count, motion = max(patterns, key=lambda found: found[0], default=(0, np.eye(4)))
    if count and count >= max(counts.values()):
        return motion, f"Aligned on the centres of {count} lesions."
    if not any(counts.values()):
        return None
    how = max(counts, key=counts.__getitem__)
    return guesses[how], f"Placed {how}, where lesions overlap."


def _centre_of_search(visit: Visit) -> Array:
    assert visit.result
    searched = visit.result.labels > 0
    profiles = (searched.sum(axis=tuple({0, 1, 2} - {axis})) + 1e-9 for axis in range(3))
    return visit.grid.to_ras([np.average(np.arange(len(own)), weights=own) for own in profiles])


def _pattern(ours: _Spots, theirs: _Spots, motion: Array) -> tuple[int, Array] | None:
    """How many lesions a motion near this one brings together exactly, and that motion."""
    for _ in range(3):
        one, other, _ = ours.partners(theirs, motion)
        if len(one) < 2:
            return None
        motion = _fitted(ours.centres[one], theirs.centres[other])
    one, other, apart_mm = ours.partners(theirs, motion)
    exact = apart_mm < _PATTERN_MM + 0.2 * ours.radii_mm[one]
    # Among many specks, a few always agree by chance.
    shares = (
        own.volumes_ml[at[exact]].sum() / own.volumes_ml.sum()
        for own, at in ((ours, one), (theirs, other))
    )
    turn_deg = np.degrees(np.arccos(np.clip((np.trace(motion[:3, :3]) - 1) / 2, -1, 1)))
    is_pattern = exact.sum() >= max(2, len(one) / 2) and min(shares) > 0.5
    return (int(exact.sum()), motion) if is_pattern and turn_deg < _MOST_TURN_DEG else None


def _fitted(fixed: Array, moving: Array) -> Array:
    """Kabsch's fit, with no more turn than the points call for."""
    centres = fixed.mean(axis=0), moving.mean(axis=0)
    left, _, right = np.linalg.svd((fixed - centres[0]).T @ (moving - centres[1]) + 50 * np.eye(3))
    motion = np.eye(4)
    motion[:3, :3] = left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right
    motion[:3, 3] = centres[0] - motion[:3, :3] @ centres[1]
    return motion
