"""The delay of Bruker's digital filter, which its JCAMP-DX files have too."""

import numpy as np

from napari_mrs.data import Array

from .header_text import Fields

# Old firmware does not state the delay. It is the filter's length over twice the decimation.
# fmt: off
_DECIMATIONS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024,
                1536, 2048)
_LENGTHS = {
    10: (179, 201, 533, 709, 1097, 1449, 2225, 2929, 4481, 5889, 8993, 11809, 18017, 23649, 36065,
         47329, 72161, 94689, 144353, 189409, 288737),
    11: (184, 219, 384, 602, 852, 1668, 2312, 3368, 4656, 6768, 9344, 13568, 18560, 27392, 36992,
         55040, 73856, 110336, 147584, 220928, 295040),
    12: (184, 219, 384, 602, 852, 1668, 2292, 3368, 4616, 6768, 9264, 13568, 18560, 27392, 36992,
         55040, 73856, 110336, 147584, 220928, 295040),
    13: (11, 17, 23, 35, 47, 71, 95, 143, 191, 287, 383, 575),
}
# fmt: on


def filter_delay(fields: Fields) -> float:
    """The points by which the digital filter delays the signal."""
    if (delay := fields.number("GRPDLY") or 0) > 0:
        return delay
    firmware, decimation = fields.number("DSPFVS") or 0, fields.number("DECIM") or 1
    if firmware not in _LENGTHS or decimation == 1 or fields.number("DIGMOD") == 0:
        return 0
    return _LENGTHS[int(firmware)][_DECIMATIONS.index(int(decimation))] / (2 * decimation)


def without_delay(fid: Array, delay: float) -> Array:
    """Shift by a fraction of a point too. The filter's onset wraps round, as it does in TopSpin."""
    if not delay:
        return fid
    return np.fft.ifft(np.fft.fft(fid) * np.exp(2j * np.pi * delay * np.fft.fftfreq(fid.shape[-1])))
