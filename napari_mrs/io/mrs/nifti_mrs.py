"""NIfTI-MRS, the field's standard for spectra, and dcm2niix's NIfTI with its JSON beside it."""

import json
import re
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from napari_mrs.data import Spectra
from napari_mrs.errors import InputError

from ..atomic import replacing
from ..nifti_file import check_claim, is_nifti, most_bytes, opened, write_values
from ..nifti_header import header_bytes, read_header
from ..stated import Stated, unstated
from . import nifti_mrs_extras as extras
from .header_text import header_file, partner
from .nifti_mrs_json import UNKNOWN_DIMS, from_standard, to_standard
from .nifti_stream import read_signal
from .placement import localised

_EXTENSION_CODE = 44
_FEWEST_POINTS = 64


def recognises(path: Path) -> bool:
    if path.suffix.lower() == ".json":
        return path.is_file() and "SpectrometerFrequency" in header_file(path)
    if not is_nifti(path):
        return False
    with opened(path) as file:
        header = read_header(file)
    if len(header.shape) < 4:
        return False
    if _EXTENSION_CODE in dict(header.extensions):
        return True
    if header.dtype.kind != "c":
        return False
    text = header_file(_sidecar(path)) if _sidecar(path).is_file() else ""
    if "}" in text:  # A whole sidecar settles it.
        return "SpectrometerFrequency" in text
    return header.shape[3] >= _FEWEST_POINTS


def _sidecar(path: Path) -> Path:
    return path.with_name(re.sub(r"(?i)\.nii(\.gz)?$", ".json", path.name))


def read(path: Path, stated: Stated) -> Spectra:
    if path.suffix.lower() == ".json":
        packed = path.with_suffix(".nii.gz")
        path = packed if packed.is_file() else partner(path, f"{path.stem}.nii")
    with opened(path) as file:
        return _read(file, most_bytes(path), stated, path)


def _read(file: BinaryIO, most: int, stated: Stated, path: Path | None = None) -> Spectra:
    check_claim(header := read_header(file), most)
    extensions = dict(header.extensions)
    if _EXTENSION_CODE in extensions or path is None:
        meta = _json(extensions[_EXTENSION_CODE].decode(errors="replace"), "its header extension")
    else:
        meta = _sidecar_json(_sidecar(path), stated)
    fid, affine = read_signal(file, header), header.position(prefer_qform=True)
    if affine is None and fid.shape[:3] == (1, 1, 1):  # Left at the origin, it keeps its size.
        affine = np.diag([*header.spacing, 1.0])
    step, seconds = header.time_step
    placed = None if affine is None else localised(affine)
    scan = from_standard(fid, step * (seconds or 1), placed, meta, stated)
    arrays = extras.unpack(extensions.get(extras.EXTENSION_CODE, b""))
    if (stored := arrays.get("water")) is not None:
        water = _read(BytesIO(stored.tobytes()), stored.nbytes, Stated())
        scan = replace(scan, water=replace(water, name="water"))
    return extras.restored(scan, arrays)


def _sidecar_json(sidecar: Path, stated: Stated) -> dict[str, Any]:
    if sidecar.is_file():
        return _json(header_file(sidecar), sidecar.name)
    if stated.mhz is None:
        raise unstated(["mhz"], f"its partner {sidecar.name} is missing, and with it the")
    return UNKNOWN_DIMS


def _json(text: str, source: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{source} is cut short or not plain JSON, at {where}") from None


def write(spectra: Spectra, path: Path) -> None:
    """Write NIfTI-MRS. Processed spectra need a frequency and evenly spaced ppm."""
    with replacing(path) as draft, opened(draft, "wb") as file:
        _write(spectra, file)


def _write(spectra: Spectra, file: BinaryIO) -> None:
    if len(spectra.dims) > 3:
        raise InputError(f"NIfTI-MRS holds 3 dimensions beside space and time; got {spectra.dims}")
    arrays = extras.of(spectra)
    if spectra.water is not None:
        _write(spectra.water, water := BytesIO())
        arrays["water"] = np.frombuffer(water.getvalue(), np.uint8)
    if spectra.fid is None:
        spectra = _in_time_domain(spectra)
    assert spectra.fid is not None and spectra.dwell
    stored = np.moveaxis(spectra.fid, -1, 3).conj()
    text = json.dumps(to_standard(spectra), default=lambda value: value.tolist())
    extensions = [(_EXTENSION_CODE, text.encode())]
    extensions += [(extras.EXTENSION_CODE, extras.pack(arrays))] if arrays else []
    file.write(
        header_bytes(2, stored, spectra.affine, extensions, spectra.dwell, intent_name=b"mrs_v0_11")
    )
    write_values(stored, file)


def _in_time_domain(spectra: Spectra) -> Spectra:
    """The FID whose spectrum these processed spectra are."""
    if spectra.mhz is None:
        raise unstated(["mhz"], "NIfTI-MRS cannot be written from spectra with no")
    ppm = spectra.ppm
    even, step = np.linspace(ppm[0], ppm[-1], len(ppm), retstep=True)
    if not np.abs(ppm - even).max() <= step / 4:  # Tables round their ppm.
        raise InputError("NIfTI-MRS needs evenly spaced ppm, but these have gaps; preprocess first")
    return replace(
        spectra,
        fid=np.fft.ifft(np.fft.ifftshift(spectra.spectrum, axes=-1)),
        processed=None,
        dwell=1 / (len(ppm) * step * spectra.mhz),
        centre_ppm=even[len(ppm) // 2],
    )
