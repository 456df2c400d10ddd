"""`compare`: from two visits to the table of change, the totals and the difference maps."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from napari_mrs.data import (
    FROM_SPECTRA,
    LESION_A_VALUE,
    MATCHED,
    NOT_MATCHED,
    Array,
    Change,
    Names,
    Volume,
)
from napari_mrs.errors import InputError
from napari_mrs.progress import checkpoint
from napari_mrs.volumes import resample_labels

from .alignment import AS_GIVEN, Alignment, align, centres_together, moved, shared_maps, shift
from .channels import Pair, paired_channels
from .confirming import confirmed
from .difference import PROBABILITY, probability_difference, subtracted
from .matching import Match, matches, unmatched
from .table import UNCOUNTED, Tables
from .visits import BOUND, CENTRE, Given, Listed, One, Visit, check_one_patient, listed, read_visit

_SAME_VOXEL = 0.7  # the overlap of two single voxels


def compare(
    before: Given,
    after: Given,
    *,
    scans: tuple[One, One] | None = None,
    aligned: bool = False,
    order: Names = None,
    by_value: bool | None = None,
) -> Change:
    """Align two visits of one patient, match their lesions, and give the change in each.

    Parameters
    ----------
    before, after
        A result or its folder, a case or a one-row cohort table with a ``truth`` outline, an
        outline, or a scan. A pair ``(labels, scan)`` is a result or an outline with its scan.
    scans
        The two scans or cases, where `before` and `after` are results or outlines.
    aligned
        Whether the two lie in one space already, so that nothing is moved.
    order, by_value
        As for `find_lesions`.
    """
    sides = time_points(before, after, scans)
    if (most := max(map(len, sides))) > 1:
        raise InputError(f"each visit must be one case; got {most}. For many, use compare_cohorts")
    return compared(sides[0][0], sides[1][0], aligned, order, by_value)


def time_points(
    before: Given, after: Given, scans: tuple[One, One] | None
) -> tuple[list[Listed], list[Listed]]:
    if scans is not None and not (isinstance(scans, tuple | list) and len(scans) == 2):
        raise InputError("scans must be two: the earlier visit's, and the later one's")
    earlier, later = scans or (None, None)
    return listed(before, earlier), listed(after, later)


def compared(
    earlier: Listed, later: Listed, aligned: bool, order: Names, by_value: bool | None
) -> Change:
    check_one_patient(earlier, later)
    checkpoint("Measuring")
    visits = before, after = [read_visit(given, order, by_value) for given in (earlier, later)]
    _check_comparable(before, after)
    pairs, remarks = paired_channels(before, after)
    alignment = AS_GIVEN if aligned else align(before, after, pairs)
    is_placed = before.grid.affine is not None and after.grid.affine is not None
    found = _matches(before, after, alignment if is_placed else alignment._replace(motion=None))
    motion = alignment.motion if alignment.motion is not None else _for_show(before, after)
    outlines = _outlines(before, after, found, motion)

    checkpoint("Subtracting")
    images, differences = {}, {}
    for at, pair in enumerate(pairs):
        if both := _images_of(pair, before, after, motion):
            images[pair.name] = both
            if alignment.fits_voxels and not pair.objection:
                one, other = map(_without_bounds, both, visits, [pair.name] * 2)
                pairs[at], differences[pair.name], remark = subtracted(pair, one, other, outlines)
                remarks.append(remark)
    if before.result and after.result and alignment.motion is not None and not before.images:
        differences[PROBABILITY] = probability_difference(before.result, after.result, motion)
    if found and outlines and alignment.fits_voxels and any(map(_is_automatic, visits)):
        shown = [images[pair.name] for pair in pairs if pair.name in images and not pair.objection]
        shown = shown or [(one, moved(two, motion)) for _, one, two in shared_maps(before, after)]
        found = list(confirmed(found, outlines, shown))
    remarks = [*_remarks(before, after, alignment, found), *remarks]

    tables = Tables(visits, pairs)
    if before.is_one_voxel and not tables.measures:
        raise InputError("the two voxels have no metabolite ratio or class in common to compare")
    remarks += tables.remarks(totals := tables.totals(found))
    simulated = before.simulated or after.simulated
    return Change(
        names=(before.name, after.name),
        lesions=[tables.row(number, match, motion) for number, match in enumerate(found, 1)],
        totals=totals,
        measures=tables.measures,
        motion=alignment.motion,
        alignment=alignment.account,
        alignment_error_mm=alignment.error_mm,
        remarks=tuple(filter(None, remarks)),
        differences={name: replace(x, simulated=simulated) for name, x in differences.items() if x},
        images=images or _lone_images(before, after, motion),
        outlines=outlines,
        simulated=simulated,
    )


def _check_comparable(before: Visit, after: Visit) -> None:
    for ours, theirs in product(before.identities, after.identities):
        if "patient ID" in ours.differences(theirs):
            raise InputError(f"{after.name} has another patient ID than {before.name}")
    if before.is_one_voxel != after.is_one_voxel:
        raise InputError("one visit is a single voxel and the other is not; compare like with like")
    if (before.lesions is None) != (after.lesions is None):
        has, lacks = ("earlier", "later") if after.lesions is None else ("later", "earlier")
        raise InputError(
            f"the {has} visit has an outline or a result and the {lacks} has none; if it has no "
            "lesion, give it an empty outline"
        )


def _is_automatic(visit: Visit) -> bool:
    """Whether a method found its lesions, in images."""
    return visit.result is not None and not visit.is_spectral


def _matches(before: Visit, after: Visit, alignment: Alignment) -> list[Match]:
    """The largest first."""
    if before.lesions is None or after.lesions is None:
        return []
    if before.is_one_voxel:
        return [Match(MATCHED, [1], [1])]
    if alignment.motion is None:
        found = unmatched(before.lesions, after.lesions)
    else:
        found = matches(before, after, alignment.motion, alignment.near_mm)

    def size(match: Match) -> float:
        sides = (before.table, match.before), (after.table, match.after)
        return max(sum(table[n - 1]["volume_ml"] or 0 for n in own) for table, own in sides)

    return sorted(found, key=size, reverse=True)


def _remarks(
    before: Visit, after: Visit, alignment: Alignment, found: Sequence[Match]
) -> Iterator[str]:
    if before.is_one_voxel:
        yield _on_placement(before, after, alignment)
        return
    yield alignment.remark
    if any(match.status == NOT_MATCHED for match in found):
        yield (
            "So no lesion is matched, and the totals may be of different parts of the body, or of "
            "different patients."
        )
    for status, why in UNCOUNTED.items():
        if numbers := [str(n) for n, match in enumerate(found, 1) if match.status == status]:
            listing = ", ".join(numbers[:8]) + " and others" * (len(numbers) > 8)
            yield f"The totals leave out lesion{'s' * (len(numbers) > 1)} {listing}, {why}."
    if before.lists_candidates or after.lists_candidates:
        yield "Candidates may not be lesions, so they have no totals. Outline the true ones."
    elif found and (_is_automatic(before) or _is_automatic(after)):
        yield "Automatic maps tend to understate a change in size. Check both outlines."
    for number, match in enumerate(found, 1):
        if match.is_cut:
            yield (
                f"Only {100 * (match.coverage or 0):.0f} % of lesion {number} lies in both scans, "
                "so no change in its size is given."
            )
        elif match.is_unconfirmed:
            yield (
                f"The automatic maps of lesion {number} differ in a way that the images do not, so "
                "no change in its size is given. Correct both outlines, and compare those."
            )
    yield from (*before.remarks, *after.remarks)


def _on_placement(before: Visit, after: Visit, alignment: Alignment) -> str:
    """Ratios change with a single voxel's place as much as with the tumour."""
    if alignment.motion is None or before.grid.affine is None or after.grid.affine is None:
        return "Without aligned anatomy, nothing shows that the two voxels lie in the same place."
    voxel = Volume(np.ones((1, 1, 1), bool), alignment.motion @ after.grid.affine)
    fine = before.grid.with_spacing(before.grid.spacing.min() / 12)
    shared = resample_labels(voxel.array, voxel.grid, fine).mean() * before.grid.voxel_ml
    share = 2 * shared / (before.grid.voxel_ml + after.grid.voxel_ml)
    remark = f"The voxels overlap by only {100 * share:.0f} %, so they sample different tissue."
    return remark * bool(share < _SAME_VOXEL)


# The pictures


def _for_show(before: Visit, after: Visit) -> Array:
    """Visits that are not aligned are still put side by side, at their largest lesions."""
    if before.grid.affine is None or after.grid.affine is None:
        return np.eye(4)
    if not (before.table and after.table):
        return centres_together(before, after)
    return shift(np.array([before.table[0][key] - after.table[0][key] for key in CENTRE]))


def _outlines(
    before: Visit, after: Visit, found: Sequence[Match], motion: Array
) -> tuple[Volume, ...]:
    outlines = []
    for side, visit in enumerate((before, after)):
        if (lesions := visit.lesions) is None or lesions.grid.affine is None:
            return ()
        rows = np.zeros(len(lesions) + 1, np.min_scalar_type(len(found)))
        for number, match in enumerate(found, 1):
            rows[match.sides[side]] = number
        array = np.zeros(lesions.grid.shape, rows.dtype, order="F")
        array[*lesions.indices.T] = rows[lesions.numbers]
        outlines.append(Volume(array, lesions.grid.affine, header={LESION_A_VALUE: True}))
    return outlines[0], moved(outlines[1], motion)


def _images_of(
    pair: Pair, before: Visit, after: Visit, motion: Array
) -> tuple[Volume, Volume] | None:
    """The channel at each visit, in one space."""
    header, found = {FROM_SPECTRA: True} if pair.is_map else {}, []
    for visit, channel in zip((before, after), pair.sides, strict=True):
        image = {**visit.images, **visit.maps}.get(channel.name)
        if image is None or image.affine is None or image.array.size == 1:
            return None
        found.append(replace(image, name=pair.label, header=header))
    return found[0], moved(found[1], motion)


def _without_bounds(image: Volume, visit: Visit, name: str) -> Volume:
    """A ratio that is only a lower bound cannot be subtracted."""
    bounds = visit.maps.get(name + BOUND)
    return (
        replace(image, array=np.where(bounds.array > 0, np.nan, image.array)) if bounds else image
    )


def _lone_images(before: Visit, after: Visit, motion: Array) -> dict[str, tuple[Volume, Volume]]:
    """Something to show of visits with no channel in common."""
    placed = (
        [x for x in visit.images.items() if x[1].affine is not None] for visit in (before, after)
    )
    return {
        f"{name} and {other}": (one, moved(two, motion))
        for (name, one), (other, two) in zip(*placed, strict=False)
    }
