"""The JSON with which the NIfTI-MRS standard describes a scan, read and written."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from napari_mrs.data import Array, Spectra
from napari_mrs.errors import InputError

from ..stated import Stated
from .acquisition import HEADER_KEYS, acquired, allowed, nucleus_named, usual_centre
from .placement import localised

_PROGRAM = "napari-mrs"
_UNTAGGED = ("coil", "dyn", "indirect_0")  # the standard's defaults
_USER = ("user_0", "user_1", "user_2")
UNKNOWN_DIMS = {f"dim_{5 + axis}": dim for axis, dim in enumerate(_USER)}
_DIMS = {*_UNTAGGED, *_USER, "indirect_1", "indirect_2"}
_DIMS |= {"edit", "isis", "meas", "metcycle", "phase_cycle"}
_ALONG_KEYS = {**HEADER_KEYS, "EchoTime": int | float, "EditCondition": str}


def from_standard(
    fid: Array, dwell: float, affine: Array | None, meta: Mapping[str, Any], stated: Stated
) -> Spectra:
    """Spectra from a signal in our own layout and the standard's JSON."""
    if any(meta.get("kSpace") or ()):
        raise InputError("holds k-space, not voxels; reconstruct it first")
    nucleus = nucleus_named(_first(meta.get("ResonantNucleus")))
    mhz, centre = _number(meta, "SpectrometerFrequency"), _number(meta, "SpecFreqChemShift")
    varied = [
        _along(meta.get(f"dim_{number}_header") or {}, size)
        for number, size in enumerate(fid.shape[3:-1], 5)
    ]
    dims = _dims(meta, varied)
    along = {dim: values for dim, values in zip(dims, varied, strict=True) if values}
    return acquired(
        fid,
        stated,
        mhz=mhz / 1e6 if mhz and mhz > 1e6 else mhz,  # Some converters leave it in Hz.
        dwell=dwell,
        echo_time=_number(meta, "EchoTime"),
        nucleus=nucleus,
        centre_ppm=(usual_centre(nucleus) if centre is None else centre)
        + (_number(meta, "RxOffset") or 0),
        dims=dims,
        affine=affine,
        excited=localised(np.reshape(meta["VOI"], (4, 4)) * 1.0) if meta.get("VOI") else None,
        header=meta,
        along=along,
        steps=tuple(
            str(step.get("Method"))
            for step in meta.get("ProcessingApplied") or ()
            if step.get("Program") == _PROGRAM
        ),
        simulated=isinstance(flag := meta.get("Simulated"), dict) and flag.get("Value") is True,
    )


def _number(meta: Mapping[str, Any], key: str) -> float | None:
    """Sidecars that were typed by hand may have it in quotes."""
    value = _first(meta.get(key))
    try:
        return None if value in (None, "") else float(value)
    except (TypeError, ValueError):
        raise InputError(f"the header's {key} is not a number") from None


def _first(values: Any) -> Any:
    return next(iter(values), None) if isinstance(values, list) else values


def _dims(meta: Mapping[str, Any], varied: list[dict[str, list[Any]]]) -> list[str]:
    """Each dimension's name. A doubtful one becomes the user's, so that it is never averaged."""
    tags = [meta.get(f"dim_{5 + axis}") or _UNTAGGED[axis] for axis in range(len(varied))]
    dims = [str(tag).lower().removeprefix("dim_") for tag in tags]
    for axis, (dim, values) in enumerate(zip(dims, varied, strict=True)):
        differs = any(len(set(values.get(key, ()))) > 1 for key in ("EditCondition", "EchoTime"))
        if dim not in _DIMS or dim in dims[:axis] or (dim == "dyn" and differs):
            dims[axis] = next(name for name in _USER if name not in dims)
    return dims


def _along(varied: Mapping[str, Any], size: int) -> dict[str, list[Any]]:
    """The allowed values that change along a dimension, one for each index."""
    along = {}
    for key, kind in _ALONG_KEYS.items():
        values = varied.get(key)
        if isinstance(values, dict):
            values = [values["start"] + index * values["increment"] for index in range(size)]
        fits = isinstance(values, list) and len(values) == size
        if fits and values and all(isinstance(value, kind) for value in values):
            along[key] = values
    return along


def to_standard(spectra: Spectra) -> dict[str, Any]:
    meta = allowed(spectra.header) | {
        "SpectrometerFrequency": [float(spectra.mhz or 0)],
        "ResonantNucleus": [spectra.nucleus],
        "SpecFreqChemShift": float(spectra.centre_ppm),
    }
    if spectra.echo_time is not None:
        meta["EchoTime"] = float(spectra.echo_time)
    if spectra.excited is not None:
        meta["VOI"] = np.asarray(spectra.excited, float)
    if spectra.steps:
        meta["ProcessingApplied"] = [{"Program": _PROGRAM, "Method": s} for s in spectra.steps]
    if spectra.simulated:
        meta["Simulated"] = {"Value": True, "Description": "Not measured on a scanner"}
    spare = (name for name in _USER if name not in spectra.dims)
    for number, dim in enumerate(spectra.dims, 5):
        meta[f"dim_{number}"] = f"DIM_{(dim if dim in _DIMS else next(spare)).upper()}"
        if varied := spectra.header.get("along", {}).get(dim):
            meta[f"dim_{number}_header"] = varied
    return meta
