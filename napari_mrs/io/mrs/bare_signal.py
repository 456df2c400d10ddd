"""What the signal must vouch for, where a file of text does not state its length."""

import numpy as np

from napari_mrs.data import Array
from napari_mrs.errors import InputError

_SPAN = 64  # points
_SHORTEST_FID = 256


def check_one_whole_fid(fid: Array) -> None:
    """Refuse what is no FID, several in a row, or one that lost its end while it still mattered."""
    size = np.abs(fid)
    if len(fid) < _SPAN:
        raise InputError(f"cut short: the signal stops after {len(fid)} points")
    spans = size[: len(fid) // _SPAN * _SPAN].reshape(-1, _SPAN)
    every = _SHORTEST_FID // _SPAN
    onsets = np.sort(spans[every::every, : _SPAN // 4])[:, _SPAN // 8]
    if (restarts := onsets > 2 * spans[every - 1 : -1 : every].max(axis=1)).any():
        raise InputError(
            f"the signal starts anew after {_SHORTEST_FID * (restarts.argmax() + 1)} points; "
            "save one FID a file, or a grid as NIfTI-MRS"
        )
    heights = spans.mean(axis=1)
    if heights.max() > 3 * heights[: max(len(heights) // 4, 2)].max():
        raise InputError("the signal does not start as a FID does; give a spectrum a ppm column")
    # Scanners sample round numbers of points, but programs trim them, so only both are proof.
    if len(fid) % _SPAN and len(fid) % 100 and _still_rings(fid):
        raise InputError(
            f"cut short: the signal stops after {len(fid)} points, before it has died away; "
            f"if it is whole, trim it to {len(fid) // _SPAN * _SPAN}"
        )


def _still_rings(fid: Array) -> bool:
    """Whether a line stands clear of the noise at the end, at over 5 % of the tallest at first."""
    span = min(len(fid) // 2, 2 * _SPAN)
    first, last = np.abs(np.fft.fft([fid[:span], fid[-span:]]))[:, 1:]  # without any offset
    return bool(last.max() > max(0.05 * first.max(), 5 * np.median(last)))
