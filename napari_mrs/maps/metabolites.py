"""The fitted metabolites and their ratios, as images."""

from os import PathLike
from typing import Any

import numpy as np

from napari_mrs.data import Array, Spectra, Volume
from napari_mrs.spectra import amounts_in_mm

from .spectral import fitted


def metabolite_maps(
    spectra: Spectra, basis: str | PathLike[str] | None = None, **water_scaling: Any
) -> dict[str, Volume]:
    """The amount of each metabolite and total, and the usual ratios, by key: tnaa, gly, tcho_tnaa.

    ``<key>_sd`` is the standard deviation. ``<ratio>_bound`` is 1 where the denominator was not
    detected, so that the ratio is a lower bound. Amounts count molecules, and are in mM if there is
    a water reference. A voxel that was left out is NaN.

    Parameters
    ----------
    spectra
        Spectra of the brain, as they were read or from `preprocess`.
    basis
        A basis set's file or folder: LCModel .BASIS, jMRUI text or FSL-MRS JSON. By default one is
        simulated for the scan.
    **water_scaling
        What to assume for mM: `water_mm`, and in s `water_t1`, `water_t2`, `metabolite_t1`,
        `metabolite_t2` and `repetition_time`. Each map's header records them all.
    """
    prepared = fitted(spectra, basis)
    found = prepared.metabolites
    assert found
    amounts, unit, assumed = amounts_in_mm(prepared, found, **water_scaling)

    def volume(key: str, values: Array, unit: str | None) -> Volume:
        return Volume(
            np.where(prepared.maps["usable"], values, np.nan).astype(np.float32),
            prepared.affine,
            unit=unit,
            header={"fit": dict(found.method)} | ({"water_scaling": assumed} if assumed else {}),
            simulated=prepared.simulated,
            name=key,
        )

    maps = {key: volume(key, values, unit) for key, values in amounts.items()}
    return maps | {key: volume(key, values, None) for key, values in found.ratios.items()}
