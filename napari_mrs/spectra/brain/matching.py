"""Phase, shift and line width together, by matching a model of brain spectra."""

import numpy as np

from napari_mrs.data import Array

from .fitting import Fit, Match
from .search import first_guesses, lipid_share
from .templates import MARGIN, templates

_STEPS, _LIPID_STEPS = 2, 6  # under much lipid the first guess is rough
_LIPID_RICH = 0.4  # of the energy
_SEEN = 4  # deviations of noise
_SWAMPED_PENALTY = 20  # in -2 log evidence


def match_brain(band: Array, mhz: float, echo_time: float) -> Match:
    """Fit spectra (spectra, points) that lie on `BAND_PPM` and are divided by their noise.

    Where lipid is strong it is tried both as the voxel's own and as the scalp's, which says nothing
    of the voxel's phase. The fit with the most evidence wins.
    """
    mhz, echo_time = max(round(mhz), 1), round(echo_time, 3)
    band = band.astype(np.complex64)
    signal = np.fft.ifft(band[:, MARGIN:-MARGIN], norm="ortho")
    is_rich = lipid_share(signal) > _LIPID_RICH
    trials = (~is_rich, False, _STEPS), (is_rich, False, _LIPID_STEPS), (is_rich, True, _STEPS)
    tried, fits = [], []
    for among, swamped, steps in trials:
        if among.any():
            rows, shapes = first_guesses(signal[among], mhz, echo_time, without_lipid=swamped)
            tried.append(np.flatnonzero(among)[rows])
            fit = Fit(band[tried[-1]], shapes, swamped, templates(mhz, echo_time)).run(steps)
            fits.append(_doubted(fit) if swamped else fit)
    rows, found = np.concatenate(tried), Match(*map(np.concatenate, zip(*fits, strict=True)))
    order = np.lexsort((found.cost, rows))
    best = order[np.searchsorted(rows[order], np.arange(len(band)))]
    return Match(*(values[best] for values in found))


def _doubted(fit: Match) -> Match:
    """Lipid is taken as the voxel's own unless two singlets are there to say otherwise."""
    is_told = np.median([fit.naa, fit.cr, fit.cho], 0) > _SEEN
    return fit._replace(cost=np.where(is_told, fit.cost + _SWAMPED_PENALTY, np.inf))
