"""One rule, for every method, from a map to the verdict on its case."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy

from napari_mrs.data import NOT_SEARCHED, UNDETERMINED, Array, LeftOut, Roles
from napari_mrs.spectra import in_groups

MIN_USABLE_SHARE = 0.5
MIN_USABLE_VOXELS = 16  # a 4 × 4 box, the smallest grid in use

_UNEXPLAINED = [LeftOut.UNFAMILIAR, LeftOut.UNRECOGNISED_SPECTRUM]

MAX_UNSEEN_SHARE = 0.1
MIN_HOLE_VOXELS = 8

_FAILED = [
    LeftOut.LOW_SNR,
    LeftOut.BROAD_LINES,
    LeftOut.RESIDUAL_WATER,
    LeftOut.LIPID_FROM_OUTSIDE,
    LeftOut.DISTORTED_BASELINE,
]


def verdict_on(
    labels: Array,
    left_out: Array,
    classes: Sequence[str],
    graded: bool,
    doubt: str = "",
    roles: Roles = (),
    incomplete: Sequence[str] = (),
) -> tuple[str, str]:
    """The verdict, and what it rests on as a sentence.

    `doubt` is that of the `Prediction`. `incomplete` names the channels that lack data somewhere.
    """
    if labels.size == 1:
        if labels.item():
            return classes[labels.item() - 1], "It is the most probable class of the one voxel."
        why = LeftOut(left_out.item())
        if doubt and why == LeftOut.UNFAMILIAR:
            return UNDETERMINED, f"The voxel is one of those that {doubt}."
        return UNDETERMINED, f"The one voxel was left out: {why.words}."

    counts = LeftOut.counts(left_out)
    usable, searched = counts[LeftOut.NO], labels.size - counts[list(NOT_SEARCHED)].sum()
    # Padding is no failure, nor is the part of one image that another does not reach, unless a
    # mask says that the organ is there.
    padding = counts[LeftOut.EMPTY] + counts[LeftOut.NO_DATA] * (not counts[LeftOut.OUTSIDE_MASK])
    unfamiliar = counts[LeftOut.UNFAMILIAR]
    doubted = f" {unfamiliar} voxels {doubt}." if doubt and unfamiliar else ""
    no_data = "have no data" + f" in {' or '.join(incomplete)}" * bool(incomplete)
    most_failed = usable < max(MIN_USABLE_SHARE * (searched - padding), 1)
    too_few = usable < min(MIN_USABLE_VOXELS, MIN_USABLE_SHARE * searched)
    if most_failed or too_few:
        among = searched - padding if most_failed else searched
        unseen = f" {counts[LeftOut.NO_DATA]} {no_data}." * bool(incomplete)
        return (
            UNDETERMINED,
            f"Only {usable} of {among} voxels could be classified.{unseen}{doubted}",
        )
    if not graded:
        return UNDETERMINED, "The classes have no order of severity, so there is no grade."

    grade = next((k for k in range(len(classes), 1, -1) if in_groups(labels >= k).any()), 1)
    if grade < len(classes):
        rest = f"The highest grade among the rest is {classes[grade - 1]}."
        unexplained = counts[_UNEXPLAINED].sum()
        # A voxel of a higher grade is no stray if one that fits no class lies beside it.
        if unexplained and in_groups(np.isin(left_out, _UNEXPLAINED) | (labels > grade)).any():
            usual = f"{unexplained} voxels of good quality, some adjoining, fit no class."
            return UNDETERMINED, f"{doubted.strip() or usual} {rest}"
        if _may_hide_in_missing_data(left_out, counts):
            missing = f"{counts[LeftOut.NO_DATA]} voxels {no_data}"
            return UNDETERMINED, f"{missing}, and could hide a lesion. {rest}"
        if _may_hide_in_failed_spectra(labels, left_out, counts):
            spoiled = f"{counts[_FAILED].sum()} spectra failed the checks"
            return UNDETERMINED, f"{spoiled}, and a patch of them could hide a lesion. {rest}"
    name, found = classes[grade - 1], np.count_nonzero(labels == grade)
    if not found:
        return UNDETERMINED, "No two adjoining voxels agree on a grade."
    grounds = f"{found} of the {usable} classified voxels are {name}"
    if strays := np.count_nonzero(labels > grade):
        grounds += f"; the {strays} of a higher grade each stand alone"
    if counts[LeftOut.NO_DATA]:
        grounds += f"; {counts[LeftOut.NO_DATA]} other voxels {no_data}"
    if roles and roles[0] != "normal":
        grounds += ". The model knows no normal tissue"
    return name, f"{grounds}.{doubted}"


def why_withheld(verdict: str, classes: Sequence[str], provenance: Mapping[str, Any]) -> str:
    """The grounds for `undetermined` that the map itself does not show, else ""."""
    unsearched = provenance.get("not_searched", "") if verdict == classes[0] else ""
    return str(provenance.get("no_verdict") or unsearched)


def only_candidates(labels: Array, ranks: Array, doubt: str) -> str:
    """The grounds for `undetermined` if nothing but candidates is marked in these rows, else ""."""
    if (labels[ranks == 0] > 1).any():
        return ""
    count, is_marked = len(np.unique(ranks[ranks > 0])), (labels > 1).any()
    found = "one candidate is listed" if count == 1 else f"{count} candidates are listed by rank"
    found += (", and outlined" if count == 1 else ", and the first is outlined") * int(is_marked)
    voxels = f" {np.count_nonzero(ranks | (labels == 0))} voxels {doubt}." if doubt else ""
    return f"No lesion is certain, but {found}.{voxels}"


def _may_hide_in_missing_data(left_out: Array, counts: Array) -> bool:
    """Whether data are missing in much of a masked organ, or in a hole amid classified voxels."""
    if not counts[LeftOut.NO_DATA]:
        return False
    masked = left_out.size - counts[LeftOut.OUTSIDE_MASK]
    if masked < left_out.size and counts[LeftOut.NO_DATA] > MAX_UNSEEN_SHARE * masked:
        return True
    gaps, count = scipy.ndimage.label(np.squeeze(left_out != LeftOut.NO))
    sizes = np.bincount(gaps[np.squeeze(left_out == LeftOut.NO_DATA)], minlength=count + 1)
    for axis in range(gaps.ndim):
        sizes[gaps.take([0, -1], axis)] = 0
    return sizes.max() >= MIN_HOLE_VOXELS


def _may_hide_in_failed_spectra(labels: Array, left_out: Array, counts: Array) -> bool:
    """Whether spectra failed in a large patch, or are too faint in a group that touches tumour.

    Tumour gives less signal than brain, and its core least, so it is the first to sink into noise.
    Air and scalp fail too, but do not lie between classified voxels.
    """
    if counts[_FAILED].sum() < 2:
        return False
    amid = np.zeros(labels.shape, bool)
    for axis in range(3):
        passed = np.cumsum(labels > 0, axis)
        amid |= (passed > 0) & (passed < passed.take([-1], axis))
    if not (spoiled := in_groups(amid & np.isin(left_out, _FAILED))).any():
        return False
    faint = in_groups(spoiled & (left_out == LeftOut.LOW_SNR))
    largest = np.bincount(scipy.ndimage.label(spoiled)[0][spoiled]).max()
    return largest >= MIN_HOLE_VOXELS or scipy.ndimage.binary_dilation(labels > 1)[faint].any()
