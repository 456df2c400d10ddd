"""Prepared spectra, and the images that come from them."""

import re
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from napari_mrs import spectra as steps
from napari_mrs.data import Array, LeftOut, Preparation, Spectra, Volume
from napari_mrs.errors import InputError
from napari_mrs.io import read_basis
from napari_mrs.methods import checked_settings, preparation_parameters
from napari_mrs.pipeline import mask_zones


def preprocess(
    spectra: Spectra,
    mask: Volume | None = None,
    /,
    *,
    basis: str | PathLike[str] | None = None,
    sequence: str | None = None,
    **settings: Any,
) -> Spectra:
    """Clean, fit and check spectra as a method would get them.

    Parameters
    ----------
    spectra
        The spectra as they were read.
    mask
        The region to prepare, on any grid. By default, every voxel.
    basis
        A basis set's file or folder, for the fit. By default one is simulated for the scan.
    sequence
        ``"press"``, ``"steam"`` or ``"slaser"``, if the file does not state it.
    **settings
        Fields of `Preparation`.
    """
    if not isinstance(spectra, Spectra):
        raise InputError(f"preprocess takes spectra; got {spectra!r}")
    checked = checked_settings(preparation_parameters("spectra"), settings, "preprocess")
    preparation = steps.within_scan(Preparation(**checked), spectra)
    if basis is not None and preparation.preset != "brain":
        raise InputError(f"a basis set needs preset=brain; got {preparation.preset}")
    inside = None if mask is None else mask_zones(mask, spectra.grid, vote=True) > 0
    spectra = spectra if sequence is None else _with_sequence(spectra, sequence)
    return steps.prepare(spectra, preparation, inside, None if basis is None else read_basis(basis))


def _with_sequence(spectra: Spectra, sequence: str) -> Spectra:
    name = re.sub(r"[\W_]", "", str(sequence).lower()).replace("semi", "s")
    if name not in steps.SEQUENCES:
        raise InputError(f"sequence must be one of {', '.join(steps.SEQUENCES)}; got {sequence!r}")
    if (found := spectra.header.get("sequence", name)) != name:
        raise InputError(
            f"{spectra.name}: sequence is stated as {name}, but the file gives {found}; "
            "state only what the file lacks"
        )
    return replace(spectra, header={**spectra.header, "sequence": name})


def fitted(spectra: Spectra, basis: str | PathLike[str] | None = None) -> Spectra:
    """Prepared spectra with their fit. Those that were prepared already stay as they are."""
    if not _is_prepared(spectra):
        return preprocess(spectra, basis=basis)
    if spectra.metabolites and basis is None:
        return spectra
    if not _is_brain(spectra):
        raise InputError(f"{spectra.name}: only spectra prepared with preset=brain can be fitted")
    return replace(spectra, metabolites=preprocess(spectra, basis=basis).metabolites)


def peak_map(spectra: Spectra, peak: str) -> Volume:
    """A map of one peak or of the ratio of two, which is NaN where a voxel is left out.

    The header's "lower_bounds" lists the voxels whose denominator was not detected.

    Parameters
    ----------
    spectra
        Spectra from `preprocess`, or as they were read, to be prepared with the defaults.
    peak
        A name such as ``"cho"``, a ppm range such as ``"3.1-3.3"``, or a ratio such as
        ``"cho/naa"``. In brain spectra a name means the fitted amount. A range means an area.
    """
    prepared = _prepared(spectra)
    prepared = fitted(prepared) if _is_brain(prepared) else prepared
    values = steps.peak_map(prepared, peak)
    header: dict[str, Any] = {"measure": "area"}
    if found := steps.fitted_peaks(prepared, peak):
        bounds = np.argwhere(found.is_bound & prepared.maps["usable"]).tolist()
        header = {"measure": "fitted amount", "lower_bounds": bounds}
    return _volume(prepared, peak, values, header=header)


def quality_maps(spectra: Spectra) -> dict[str, Volume]:
    """The maps of `preprocess` as images. The classes of ``left_out`` are the reasons.

    Parameters
    ----------
    spectra
        Spectra from `preprocess`, or as they were read, to be prepared with the defaults.
    """
    prepared = _prepared(spectra)
    reasons = tuple(reason.words for reason in LeftOut if reason)
    return {
        name: _volume(prepared, name, values, classes=reasons if name == "left_out" else ())
        for name, values in prepared.maps.items()
    }


def _prepared(spectra: Spectra) -> Spectra:
    return spectra if _is_prepared(spectra) else preprocess(spectra)


def _is_prepared(spectra: Spectra) -> bool:
    return isinstance(spectra, Spectra) and spectra.fid is None and "usable" in spectra.maps


def _is_brain(prepared: Spectra) -> bool:
    """A file of prepared spectra keeps their maps, but not their fit."""
    return "unexplained" in prepared.maps


def _volume(spectra: Spectra, name: str, values: Array, **fields: Any) -> Volume:
    return Volume(values, spectra.affine, name=name, simulated=spectra.simulated, **fields)
