"""Whether the voxels that got no class could hide a lesion. `counts` has those of each reason."""

import numpy as np

from napari_mrs.data import Array, LeftOut

MAX_UNSEEN_SHARE = 0.1
MIN_HOLE_VOXELS = 8

SPOILED = [LeftOut.LOW_SNR, LeftOut.BROAD_LINES, LeftOut.RESIDUAL_WATER, LeftOut.LIPID_FROM_OUTSIDE]


def missing_data_could(left_out: Array, counts: Array) -> bool:
    """Whether data are missing in much of a masked organ, or in a hole amid classified voxels."""
    if not counts[LeftOut.NO_DATA]:
        return False
    from scipy import ndimage

    masked = left_out.size - counts[LeftOut.OUTSIDE_MASK]
    if masked < left_out.size and counts[LeftOut.NO_DATA] > MAX_UNSEEN_SHARE * masked:
        return True
    gaps, count = ndimage.label(np.squeeze(left_out != LeftOut.NO))
    sizes = np.bincount(gaps[np.squeeze(left_out == LeftOut.NO_DATA)], minlength=count + 1)
    for axis in range(gaps.ndim):
        sizes[gaps.take([0, -1], axis)] = 0
    return sizes.max() >= MIN_HOLE_VOXELS


def spoiled_spectra_could(labels: Array, left_out: Array, counts: Array) -> bool:
    """Whether spectra failed in a large patch, or are too faint in a group that touches tumour.

    Tumour gives less signal than brain, and its core least, so it is the first to sink into noise.
    Air and scalp fail too, but do not lie between classified voxels.
    """
    if counts[SPOILED].sum() < 2:
        return False
    from napari_mrs.spectra.neighbours import in_groups

    amid = np.zeros(labels.shape, bool)
    for axis in range(3):
        passed = np.cumsum(labels > 0, axis)
        amid |= (passed > 0) & (passed < passed.take([-1], axis))
    if not (spoiled := in_groups(amid & np.isin(left_out, SPOILED))).any():
        return False
    from scipy import ndimage

    faint = in_groups(spoiled & (left_out == LeftOut.LOW_SNR))
    largest = np.bincount(ndimage.label(spoiled)[0][spoiled]).max()
    return largest >= MIN_HOLE_VOXELS or ndimage.binary_dilation(labels > 1)[faint].any()
