"""The paper's two kinds of features, for real spectra of (rows, points)."""

from collections.abc import Sequence

import numpy as np
import pywt

from napari_mrs import Array, InputError

_QUANTILES = np.linspace(0, 1, 5)


def named_wavelet(name: str) -> pywt.Wavelet:
    """PyWavelets' wavelet of that name. It has no sym1, which is the same filter as db1."""
    try:
        return pywt.Wavelet("db1" if name.lower() == "sym1" else name)
    except (ValueError, TypeError):
        raise InputError(
            f"wavelet must be a discrete wavelet such as db1, coif1 or sym2; got {name!r}"
        ) from None


def coefficients(spectra: Array, wavelet: pywt.Wavelet, level: int) -> Array:
    """The approximation, then the details from coarse to fine.

    Unlike `pywt.wavedec`, this goes past the level at which the filter outgrows the signal
    without a warning, as the paper goes to 12.
    """
    approximation, details = spectra, []
    for _ in range(level):
        approximation, detail = pywt.dwt(approximation, wavelet)
        details.append(detail)
    return np.hstack([approximation, *reversed(details)])


def window(ppm: Array, centre: float, width: float) -> slice:
    """The points within half a `width` of `centre`, or else the nearest one."""
    if not ppm[0] <= centre <= ppm[-1]:
        raise InputError(
            f"centres must lie within ppm_range, {ppm[0]:g} to {ppm[-1]:g}; got {centre:g}"
        )
    distances = np.abs(ppm - centre)
    inside = np.flatnonzero(distances <= max(width / 2, distances.min()) + 1e-9)
    return slice(inside[0], inside[-1] + 1)


def summaries(spectra: Array, windows: Sequence[slice], wavelet: pywt.Wavelet) -> Array:
    """For each window in turn, the extremes and quartiles of one level of its coefficients."""
    parts = []
    for each in windows:
        # On short rows, a matrix and a sort are many times quicker than a filter and `np.quantile`.
        transform = coefficients(np.eye(each.stop - each.start, dtype=spectra.dtype), wavelet, 1)
        ordered = np.sort(spectra[:, each] @ transform, axis=1)
        ranks = _QUANTILES * (ordered.shape[1] - 1)
        shares = np.maximum(1 - np.abs(np.arange(ordered.shape[1])[:, None] - ranks), 0)
        parts.append(ordered @ shares.astype(ordered.dtype))
    return np.hstack(parts)
