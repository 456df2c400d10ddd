"""Telling a single voxel's transients apart by their signal, where no header does."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_mrs.data import WATER_PPM, Spectra

from .acquisition import water_reference
from .editing import edit_steps

_WATER_OVER_SUPPRESSED = 10


def sorted_transients(scan: Spectra) -> Spectra:
    """A single voxel without its empty transients, and with unsuppressed ones moved to `water`.

    Sequences pad with zeros and slip in water references where they please, and few formats
    flag either, so they are told by the signal.
    """
    if scan.fid is None or "dyn" not in scan.dims or scan.shape[:3] != (1, 1, 1):
        return scan
    if scan.shape[axis := 3 + scan.dims.index("dyn")] == 1:
        return scan
    starts = np.moveaxis(scan.fid[..., :128], axis, 0)
    starts = starts.reshape(len(starts), -1, starts.shape[-1])
    strength = np.abs(starts).mean(axis=(1, 2))
    if not np.isfinite(strength).all() or not strength.any():
        return scan
    typical = np.sort(filled := strength[strength > 0])[(len(filled) - 1) // 2]
    is_water = strength > _WATER_OVER_SUPPRESSED * typical
    peaks = np.abs(np.fft.fft(starts[is_water])).sum(axis=1).argmax(axis=-1)
    assert scan.dwell and scan.mhz
    peak_ppm = np.fft.fftfreq(starts.shape[-1], scan.dwell)[peaks] / scan.mhz + scan.centre_ppm
    is_water[is_water] = abs(peak_ppm - WATER_PPM) < 0.7
    kept = (strength > 0) & ~is_water
    if kept.all():
        return _edit_steps_apart(scan, axis)
    water = scan.water
    if water is None and is_water.any():
        water = water_reference(scan, scan.fid.compress(is_water, axis))
    scan = replace(scan, fid=scan.fid.compress(kept, axis), water=water, header=_unindexed(scan))
    return _edit_steps_apart(scan, axis)


def _edit_steps_apart(scan: Spectra, axis: int) -> Spectra:
    assert scan.fid is not None
    if "edit" in scan.dims or (order := edit_steps(scan, axis)) is None:
        return scan
    dims = (*scan.dims[: axis - 2], "edit", *scan.dims[axis - 2 :])
    return replace(scan, fid=scan.fid.take(order, axis), dims=dims, header=_unindexed(scan))


def _unindexed(scan: Spectra) -> dict[str, Any]:
    """The header without its values for each transient, whose numbers are about to change."""
    header = {**scan.header}
    if "along" in header:
        header["along"] = {dim: values for dim, values in header["along"].items() if dim != "dyn"}
    return header
