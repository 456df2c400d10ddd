"""Where a grid holds brain, from its signal: the excited box or the head, and their edges."""

from collections.abc import Iterator

import numpy as np

from napari_mrs.data import Array, LeftOut

from ..neighbours import grown, neighbour_sum
from ..preset import Measures

_FAINT = 0.2  # of the typical signal
_CLEAR = 4  # deviations of noise
_OVER_MISFIT = 50  # lipid this many times a singlet can pass for it
_FEWEST_FAINT = 3  # voxels that touch, to be more than a failed spectrum
_OVER_ANY_NECROSIS = 8  # lipid, in times the typical sum of the singlets
_FLAT = 0.6  # a side at least so long, as a share of the widest row, was cut by the box

_DISPLACED_SHARE = 0.25  # of the box: the most by which NAA's lies apart from choline's
# These are shares of the same singlet in a row further in.
_FADED, _WHOLE = 0.8, 0.9
_FADED_CHOLINE = 0.6  # Faded choline cannot look like tumour, so more is allowed.
_RISEN, _RISEN_IN_ONE = 1.2, 1.5  # for a row, and for one voxel, which varies more
_CREATINE_LAG = 0.3  # of the way from choline to NAA: twice what its chemical shift implies
_MOST_OF_ROW = 0.8
_WELL_EXCITED = 0.6  # of its row's median


def heights(found: Measures, *names: str) -> list[Array]:
    """Heights in the scan's own units, with zeros where there is no spectrum."""
    return [np.nan_to_num(found[name] * found["unit"].astype(float)) for name in names]


def brain_and_outside(found: Measures) -> tuple[Array, Array, Array]:
    """The voxels (x, y, z) that plainly hold brain, those around it, and the faint ones of those.

    Necrosis has no metabolites either. So a voxel is outside only if it has no brain on both sides,
    and others like it join it to air, to what was not excited, or to fat that is out of phase.
    """
    naa, cr, cho, tallest = heights(found, "naa", "cr", "cho", "tallest")
    lipid, stray = heights(found, "lipid", "stray_lipid")
    singlet = np.maximum(cr, cho)
    is_real = singlet > (lipid + stray) / _OVER_MISFIT
    is_clear = is_real & (np.maximum(found["cr"], found["cho"]) > _CLEAR)
    if is_clear.size == 1 or not is_clear.any():
        return is_clear, np.zeros_like(is_clear), np.zeros_like(is_clear)
    singlet = cr + cho + np.minimum(naa, 3 * singlet)  # Lipid can pass for NAA.
    is_bright = is_clear & (singlet >= np.quantile(singlet[is_clear], 0.9) / 3)
    typical = np.median(singlet[is_bright])
    is_brain = is_clear & (singlet > _FAINT * typical)
    is_open = np.isfinite(found["tallest"]) & ~is_brain
    for axis in range(3):
        before = is_brain.cumsum(axis)
        is_open &= (before == 0) | (before == is_brain.sum(axis, keepdims=True))
    is_faint = is_open & (np.maximum(tallest, stray) < 1.5 * _FAINT * np.median(tallest[is_bright]))
    is_fat = (stray > np.maximum(tallest, _CLEAR * found["unit"])) | (
        lipid > _OVER_ANY_NECROSIS * typical
    )
    seeds = is_faint & (neighbour_sum(is_faint) >= _FEWEST_FAINT) | is_open & is_fat
    is_outside = grown(seeds, is_open)
    return is_brain, is_outside, is_outside & is_faint


def outside_brain(found: Measures, *, is_box_stated: bool) -> dict[LeftOut, Array]:
    """The voxels that are left out for where they lie."""
    is_brain, is_outside, is_faint = brain_and_outside(found)
    beyond_box, is_displaced = np.zeros((2, *is_brain.shape), bool)
    # With some noise added to each, so that peaks that are not there have a ratio of 1.
    noise = _CLEAR / 2 * np.nan_to_num(found["unit"].astype(float))
    peaks = [peak + noise for peak in heights(found, "naa", "cr", "cho")]
    for brain, beyond, displaced, *singlets in _sides(is_brain, beyond_box, is_displaced, *peaks):
        lengths = brain.sum((1, 2))
        if (rows := np.flatnonzero(lengths)).size < 3:
            continue
        beyond[: rows[0]] |= lengths[rows[:2]].max() >= _FLAT * lengths.max() and not is_box_stated
        displaced |= _displaced_rows(brain, np.array(singlets))
    return {
        LeftOut.OUTSIDE_EXCITED_BOX: is_faint & beyond_box,
        LeftOut.OUTSIDE_BRAIN: is_outside,
        LeftOut.EDGE_OF_EXCITED_BOX: is_displaced,
    }


def _displaced_rows(is_brain: Array, singlets: Array) -> Array:
    """The first rows, if they show displacement all along, but for where choline has risen."""
    rows, displaced = np.flatnonzero(is_brain.any((1, 2))), np.zeros_like(is_brain)
    depth = int(np.ceil(_DISPLACED_SHARE * len(rows)))
    inner = rows[depth]
    for row in rows[:depth][::-1]:
        if (is_pair := is_brain[row] & is_brain[inner]).sum() < 2:
            continue
        outer, within = singlets[:, row, is_pair], singlets[:, inner, is_pair]
        naa, cr, cho = outer / within
        # In the corners of the box, the other side's displacement hides this one's.
        has_naa, _, has_cho = within > _WELL_EXCITED * np.median(within, -1, keepdims=True)
        if _is_displaced(naa, cr, cho, has_naa & has_cho):
            is_dropped = np.ones_like(is_pair)
            is_dropped[is_pair] = cho < _RISEN_IN_ONE
            displaced[: row + 1] = is_dropped
            break
        # Tissues differ too, so the nearest row that has all its signal is the one to go by.
        if np.median(np.minimum(naa, cho)) > _WHOLE:
            inner = row
    return displaced


def _is_displaced(naa: Array, cr: Array, cho: Array, is_excited: Array) -> bool:
    """Whether a row's singlets, as shares of those further in, show chemical shift displacement.

    Each resonance is excited in a slightly different box. So on one side NAA fades before choline
    does, and healthy brain looks like tumour. But unlike a tumour it spans the row, nothing rises,
    and creatine stays close to choline.
    """
    has_parted = ((naa < _FADED * cho) | (cho < _FADED_CHOLINE * naa))[is_excited]
    keeps_creatine = np.median((cr + _CREATINE_LAG * np.abs(cho - naa)) / cho) > 1
    has_risen = max(np.median(naa), np.median(cho)) > _RISEN
    return has_parted.sum() > _MOST_OF_ROW * has_parted.size and keeps_creatine and not has_risen


def _sides(*arrays: Array) -> Iterator[list[Array]]:
    """Views of the arrays whose first axis runs inwards from each of the six sides."""
    for axis in np.flatnonzero(np.array(arrays[0].shape) > 1):
        for step in (1, -1):
            yield [np.moveaxis(array, axis, 0)[::step] for array in arrays]
