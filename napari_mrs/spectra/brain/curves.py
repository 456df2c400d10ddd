"""One voxel's fit as curves. A grid keeps only its amounts, so the voxel is fitted again."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_mrs.data import Array, Preparation, Spectra

from ..signals import load_signals
from .line_shape import SHIFT
from .preset import Brain


class Curves(NamedTuple):
    ppm: Array  # referenced
    curves: dict[str, Array]
    parts: dict[str, Array]  # of the fit, by key
    correlations: dict[str, float]  # of each key's error with that of tCr


def fit_of_voxel(scan: Spectra, prepared: Spectra, voxel: Sequence[int]) -> Curves:
    """The real curves, in the scan's units, of a voxel that has a signal."""
    found = prepared.metabolites
    assert found
    preset, at = Brain(scan, Preparation()), tuple(np.array(voxel)[:, None])
    preset.protocol = found.protocol
    signals, size = load_signals(scan, at, preset.preparation, preset.suppression)
    fit = preset.as_corrected(preset.protocol.fit(signals), signals, at)
    unit, keys = (signals.noise * size).item(), list(fit.model.outputs)
    made = {name: unit * values[0] for name, values in fit.curves.items()}
    leaked = made["lipid"] * found.leaked_share[at]
    curves = {name: made[name] for name in ("data", "baseline", "residual")}
    curves["fit"] = made["data"] - made["residual"]
    curves["lipid from outside"] = made["stray lipid"] + leaked
    rows = np.array(list(fit.model.outputs.values())) > 0
    parts = dict(zip(keys, unit * fit.parts(rows)[0], strict=True))
    parts |= {"lipid": made["lipid"] - leaked, "macromolecules": made["macromolecules"]}
    covariance = fit.amounts()[1][0]
    deviations, creatine = np.sqrt(covariance.diagonal()), keys.index("tcr") if "tcr" in keys else 0
    correlations = covariance[creatine] / (deviations * deviations[creatine])
    ppm = fit.band.ppm + fit.state.origin_ppm - fit.state.shape[0, SHIFT]
    return Curves(ppm, curves, parts, dict(zip(keys, correlations.tolist(), strict=True)))
