"""Prepared spectra, and the images that come from them."""

from typing import Any

from napari_mrs import spectra as steps
from napari_mrs.data import Array, LeftOut, Preparation, Spectra, Volume
from napari_mrs.errors import InputError
from napari_mrs.methods import checked_settings, preparation_parameters
from napari_mrs.pipeline import mask_zones


def preprocess(spectra: Spectra, mask: Volume | None = None, /, **settings: Any) -> Spectra:
    """Clean and check spectra as a method would get them. Keywords set fields of `Preparation`."""
    if not isinstance(spectra, Spectra):
        raise InputError(f"preprocess takes spectra; got {spectra!r}")
    checked = checked_settings(preparation_parameters("spectra"), settings, "preprocess")
    inside = None if mask is None else mask_zones(mask, spectra.grid, vote=True) > 0
    return steps.prepare(spectra, steps.within_scan(Preparation(**checked), spectra), inside)


def peak_map(spectra: Spectra, peak: str) -> Volume:
    """The area of a peak or the ratio of two, such as "cho", "3.1-3.3" or "cho/naa".

    It is NaN where a voxel is unusable or the denominator is under the noise. Spectra that have
    not been through `preprocess` go through it first.
    """
    prepared = _prepared(spectra)
    return _volume(prepared, peak, steps.peak_map(prepared, peak))


def quality_maps(spectra: Spectra) -> dict[str, Volume]:
    """The maps of `preprocess` as images. The classes of ``left_out`` are the reasons."""
    prepared = _prepared(spectra)
    reasons = tuple(reason.words for reason in LeftOut if reason)
    return {
        name: _volume(prepared, name, values, classes=reasons if name == "left_out" else ())
        for name, values in prepared.maps.items()
    }


def _prepared(spectra: Spectra) -> Spectra:
    return spectra if spectra.fid is None and "usable" in spectra.maps else preprocess(spectra)


def _volume(spectra: Spectra, name: str, values: Array, **fields: Any) -> Volume:
    return Volume(values, spectra.affine, name=name, simulated=spectra.simulated, **fields)
