"""NIfTI-MRS, the field's standard for spectra, and dcm2niix's NIfTI with its JSON beside it.

nibabel reads and writes the file. It is imported on first use, since this format is asked about
every file. What the standard has no field for (the water reference, quality maps, corrections and
the ppm of processed spectra) goes in a second extension, which other programs pass over.
"""

import json
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import replace
from io import BytesIO, StringIO
from itertools import product
from math import prod
from pathlib import Path
from threading import Lock
from typing import Any, BinaryIO, cast

import numpy as np

from napari_mrs.data import Array, Corrections, Spectra
from napari_mrs.errors import InputError
from napari_mrs.progress import checkpoint

from .. import nifti
from ..atomic import replacing
from ..limits import check_size
from ..stated import Stated, unstated
from .dimensions import chosen, sorted_transients
from .files import header_file, partner
from .scan import (
    HEADER_KEYS,
    STANDARD_NAMES,
    build_spectra,
    check_points,
    default_centre_ppm,
    kept_header,
    localised,
    nucleus_name,
    with_our_names,
)
from .sequence import localisation

_MRS_CODE = 44
_EXTRAS_CODE = 0  # NIfTI's "ignore"
_EXTRAS_MARK = b"napari-mrs "
_EXTRAS_START = _EXTRAS_MARK + b"1\n"
_EXTRAS_END = b"\n"  # A zip ends in zeros, which would be taken for the extension's padding.
_PROGRAM = "napari-mrs"

_DEFAULT_DIMS = ("coil", "dyn", "indirect_0")
_USER_DIMS = ("user_0", "user_1", "user_2")
_DIMS = {*_DEFAULT_DIMS, *_USER_DIMS, "indirect_1", "indirect_2"}
_DIMS |= {"edit", "isis", "meas", "metcycle", "phase_cycle"}
_ALONG_KEYS = {STANDARD_NAMES.get(key, key): kind for key, kind in HEADER_KEYS.items()}
_ALONG_KEYS |= {"EchoTime": int | float, "EditCondition": str}
# Where converters name the sequence. The standard has no key for the localisation, but BIDS has.
_SEQUENCE_KEYS = ["PulseSequenceType", "PulseSequenceFile", "PulseSequenceDetails", "SequenceName"]
_SEQUENCE_KEYS += ["ProtocolName", "SeriesDescription"]

_WATER_SUFFIX = re.compile("ref|ecc|quant|rf_?off|ovs_off")  # in the names that spec2nii gives
_ONE_AT_A_TIME = Lock()  # Output and warnings belong to the whole process.

_FEWEST_POINTS = 64  # for a complex series with no JSON to count as spectra
_BLOCK_BYTES = 2**21
_FEWEST_POINTS_IN_BLOCK = 8  # Fewer would fill only part of each line of the processor's cache.


def recognises(path: Path) -> bool:
    if path.suffix.lower() == ".json":
        return path.is_file() and "SpectrometerFrequency" in header_file(path)
    if not nifti.recognises(path):
        return False
    with nifti.opened(path) as file:
        return holds_spectra(nifti.read_header(file), nifti.sidecar(path, ".json"))


def holds_spectra(header: Any, sidecar: Path | None = None) -> bool:
    if len(shape := header.get_data_shape()) < 4:
        return False
    if _MRS_CODE in header.extensions.get_codes():
        return True
    if header.get_data_dtype().kind != "c":
        return False
    text = header_file(sidecar) if sidecar and sidecar.is_file() else ""
    if "}" in text:  # The sidecar is not cut short, so it can be believed.
        return "SpectrometerFrequency" in text
    return shape[3] >= _FEWEST_POINTS


def read(path: Path, stated: Stated) -> Spectra:
    if path.suffix.lower() == ".json":
        packed = path.with_suffix(".nii.gz")
        path = packed if packed.is_file() else partner(path, f"{path.stem}.nii")
    with nifti.opened(path) as file:
        return read_stream(file, nifti.most_bytes(path), stated, path)


def read_stream(file: BinaryIO, most: int, stated: Stated, path: Path | None = None) -> Spectra:
    header = nifti.read_header(file)
    extensions = {extension.code: extension.content for extension in header.extensions}
    if _MRS_CODE in extensions:
        meta = _json(extensions[_MRS_CODE].decode(errors="replace"), "its header extension")
    else:
        meta = _sidecar_json(nifti.sidecar(path, ".json") if path else None, stated)
    step, seconds = nifti.time_step(header)
    dwell = step * (seconds or 1)
    scan = _from_standard(_signal(file, header, most), dwell, _affine(header), meta, stated)
    return _with_extras(scan, extensions.get(_EXTRAS_CODE, b""))


def _affine(header: Any) -> Array | None:
    """The standard puts the position in the qform."""
    affine = nifti.position(header, prefer_qform=True)
    if affine is None and header.get_data_shape()[:3] == (1, 1, 1):
        # A voxel that is left at the origin keeps its size.
        affine = np.diag(
            [*np.multiply(header.get_zooms()[:3], nifti.mm_per_unit(header), dtype=float), 1.0]
        )
    return None if affine is None else localised(affine)


def _signal(file: BinaryIO, header: Any, most: int) -> Array:
    """The conjugate of what is stored, as (x, y, z, *dims, points).

    NIfTI stores x fastest, and transforms want time fastest. Reordering a block at a time keeps
    the memory near the size of the data.
    """
    from nibabel.arrayproxy import ArrayProxy

    dtype = header.get_data_dtype()
    if dtype.kind != "c":
        raise InputError("NIfTI-MRS must hold complex values; found real ones")
    x, y, z, points, *extra = header.get_data_shape()
    check_points(x, y, z, *extra, points)
    nifti.check_fits(header, most)
    count = prod(extra)
    stored = ArrayProxy(file, header, mmap=False).reshape((x, y, z, points, count))
    fid = np.empty((x, y, z, count, points), dtype.newbyteorder("="))
    places = np.arange(count).reshape(extra).ravel("F")  # in `fid`, of the file's repeats
    span = max(_BLOCK_BYTES // (x * y * z * dtype.itemsize), _FEWEST_POINTS_IN_BLOCK)
    group = max(span // points, 1)
    blocks = [*product(range(0, count, group), range(0, points, span))]
    for done, (first, start) in enumerate(blocks, 1):
        repeats, times = slice(first, first + group), slice(start, start + span)
        try:
            fid[..., places[repeats], times] = stored[..., times, repeats].swapaxes(3, 4)
        except (ValueError, OSError, EOFError):
            raise nifti.cut_short(header) from None
        checkpoint("Reading spectra", done, len(blocks))
    file.read(1)  # gzip verifies its checksum at the end.
    return np.conjugate(fid, out=fid).reshape(x, y, z, *extra, points)


def _sidecar_json(sidecar: Path | None, stated: Stated) -> dict[str, Any]:
    if sidecar and sidecar.is_file():
        return _json(header_file(sidecar), sidecar.name)
    if stated.mhz is None:
        missing = f"its partner {sidecar.name}" if sidecar else "its JSON extension"
        raise unstated(["mhz"], f"{missing} is missing, and with it the")
    return {f"dim_{number}": dim for number, dim in enumerate(_USER_DIMS, 5)}


def _json(text: str, source: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{source} is cut short or not plain JSON, at {where}") from None


def _from_standard(
    fid: Array, dwell: float, affine: Array | None, meta: Mapping[str, Any], stated: Stated
) -> Spectra:
    """Spectra from a signal laid out as (x, y, z, *dims, points) and the standard's JSON."""
    if any(meta.get("kSpace") or ()):
        raise InputError("holds k-space, not voxels; reconstruct it first")
    nucleus = nucleus_name(_first(meta.get("ResonantNucleus")))
    mhz, centre = _number(meta, "SpectrometerFrequency"), _number(meta, "SpecFreqChemShift")
    varied = [
        _along(meta.get(f"dim_{number}_header") or {}, size)
        for number, size in enumerate(fid.shape[3:-1], 5)
    ]
    dims = _dims(meta, varied)
    names = [_value(meta.get(key)) for key in _SEQUENCE_KEYS]
    along = {dim: values for dim, values in zip(dims, varied, strict=True) if values}
    return build_spectra(
        fid,
        stated,
        mhz=mhz / 1e6 if mhz and mhz > 1e6 else mhz,  # Some converters leave it in Hz.
        dwell=dwell,
        echo_time=_number(meta, "EchoTime"),
        nucleus=nucleus,
        centre_ppm=(default_centre_ppm(nucleus) if centre is None else centre)
        + (_number(meta, "RxOffset") or 0),
        dims=dims,
        affine=affine,
        excited=localised(np.reshape(meta["VOI"], (4, 4)) * 1.0) if meta.get("VOI") else None,
        header=with_our_names(meta) | {"sequence": localisation(*names)},
        along=along,
        steps=tuple(
            str(step.get("Method"))
            for step in meta.get("ProcessingApplied") or ()
            if step.get("Program") == _PROGRAM
        ),
        simulated=_value(meta.get("Simulated")) is True,
    )


def _value(entry: Any) -> Any:
    """A key that the standard does not define holds its value beside a description."""
    return entry.get("Value", entry) if isinstance(entry, dict) else entry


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
    """Each dimension's name. A doubtful one is named `user_N`, so that it is never averaged."""
    tags = [meta.get(f"dim_{5 + axis}") or _DEFAULT_DIMS[axis] for axis in range(len(varied))]
    dims = [str(tag).lower().removeprefix("dim_") for tag in tags]
    for axis, (dim, values) in enumerate(zip(dims, varied, strict=True)):
        differs = any(len(set(values.get(key, ()))) > 1 for key in ("EditCondition", "EchoTime"))
        if dim not in _DIMS or dim in dims[:axis] or (dim == "dyn" and differs):
            dims[axis] = next(name for name in _USER_DIMS if name not in dims)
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


def _with_extras(scan: Spectra, extension: bytes) -> Spectra:
    """`scan` with those of our arrays that still fit: another program may have cropped the file."""
    if not extension.startswith(_EXTRAS_MARK):
        return scan
    if not extension.startswith(_EXTRAS_START):
        raise InputError("written by a newer napari-mrs; upgrade to read it")
    with np.load(BytesIO(extension[len(_EXTRAS_START) : -len(_EXTRAS_END)])) as archive:
        check_size([1 + sum(member.file_size for member in archive.zip.infolist())], 1)
        arrays = dict(archive)

    def group(prefix: str) -> dict[str, Array]:
        return {
            key.removeprefix(prefix): array
            for key, array in arrays.items()
            if key.startswith(prefix) and array.shape[:3] == scan.shape[:3]
        }

    if (stored := arrays.get("water")) is not None:
        water = read_stream(BytesIO(stored.tobytes()), stored.nbytes, Stated())
        scan = replace(scan, water=replace(water, name="water"))
    by_hand = group("corrections/")
    scan = replace(
        scan, maps=group("maps/"), corrections=Corrections(**by_hand) if by_hand else None
    )
    if "ppm" in arrays and arrays["ppm"].shape == scan.shape[-1:]:
        spectrum = scan.spectrum.real if arrays["is_real"] else scan.spectrum
        scan = replace(scan, fid=None, dwell=None, processed=(spectrum, arrays["ppm"]))
    return scan


# Writing


def write(spectra: Spectra, path: Path) -> None:
    """Write NIfTI-MRS. Processed spectra need a frequency and evenly spaced ppm."""
    with replacing(path) as draft, nifti.opened(draft, "wb") as file:
        _write(spectra, file)


def _write(spectra: Spectra, file: BinaryIO) -> None:
    from nibabel.nifti1 import Nifti1Extension

    if len(spectra.dims) > 3:
        raise InputError(f"NIfTI-MRS holds 3 dimensions beside space and time; got {spectra.dims}")
    extras = _extras(spectra)
    if spectra.fid is None:
        spectra = _in_time_domain(spectra)
    assert spectra.fid is not None
    image = nifti.new_image(np.moveaxis(spectra.fid, -1, 3).conj(), spectra.affine, version=2)
    header = image.header
    header["pixdim"][4], header["intent_name"] = spectra.dwell, b"mrs_v0_11"
    text = json.dumps(_to_standard(spectra), default=lambda value: value.tolist())
    header.extensions.append(Nifti1Extension(_MRS_CODE, text.encode()))
    if extras:
        header.extensions.append(Nifti1Extension(_EXTRAS_CODE, extras))
    image.to_stream(file)


def _extras(spectra: Spectra) -> bytes:
    """The content of our own extension; empty if the standard holds everything."""
    arrays = {f"maps/{name}": np.asarray(values) for name, values in spectra.maps.items()}
    if spectra.corrections is not None:
        arrays |= {f"corrections/{key}": array for key, array in vars(spectra.corrections).items()}
    if spectra.fid is None:
        arrays |= {"ppm": spectra.ppm, "is_real": np.array(np.isrealobj(spectra.spectrum))}
    if spectra.water is not None:
        _write(spectra.water, water := BytesIO())
        arrays["water"] = np.frombuffer(water.getvalue(), np.uint8)
    if not arrays:
        return b""
    np.savez(archive := BytesIO(), **cast(Any, arrays))
    return _EXTRAS_START + archive.getvalue() + _EXTRAS_END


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


def _to_standard(spectra: Spectra) -> dict[str, Any]:
    header = kept_header(spectra.header)
    meta = {STANDARD_NAMES.get(key, key): value for key, value in header.items()}
    if sequence := meta.pop("sequence", None):
        meta["PulseSequenceType"] = {"Value": sequence, "Description": "The localisation"}
    meta |= {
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
    spare = (name for name in _USER_DIMS if name not in spectra.dims)
    for number, dim in enumerate(spectra.dims, 5):
        meta[f"dim_{number}"] = f"DIM_{(dim if dim in _DIMS else next(spare)).upper()}"
        if varied := spectra.header.get("along", {}).get(dim):
            meta[f"dim_{number}_header"] = varied
    return meta


# NIfTI-MRS in memory, as spec2nii makes it from twix and P-files


def from_spec2nii(images: Sequence[Any], suffixes: Sequence[str], stated: Stated) -> Spectra:
    """The chosen scan, with its water reference, of those that spec2nii made from one file."""
    named = {suffix.strip("_"): image for suffix, image in zip(suffixes, images, strict=True)}
    named = {name: image for name, image in named.items() if min(image.shape)}
    scans = [name for name in named if not _WATER_SUFFIX.search(name)] or list(named)
    name = scans[chosen("scan", scans, stated.select.get("scan"))]
    scan = _converted(named[name], stated)
    waters = [other for other in named if other not in scans and name in other]
    if not waters:
        return scan
    # A reference taken with the scan's own gradients shares its eddy currents.
    best = min(waters, key=lambda other: bool(re.search("quant|no_ovs|grads", other)))
    water = _converted(named[best], Stated(stated.mhz, stated.dwell))
    return replace(scan, water=replace(sorted_transients(water), name="water"))


def _converted(image: Any, stated: Stated) -> Spectra:
    fid = np.conjugate(np.moveaxis(image.image.data, 3, -1), order="C")
    affine = localised(np.array(image.voxToWorldMat))
    return _from_standard(fid, float(image.dwelltime), affine, image.hdr_ext.to_dict(), stated)


@contextmanager
def quietly() -> Iterator[list[warnings.WarningMessage]]:
    """Hold back what a library prints and warns of, which can quote a header."""
    with (
        _ONE_AT_A_TIME,
        redirect_stdout(StringIO()),
        redirect_stderr(StringIO()),
        warnings.catch_warnings(record=True) as held,
    ):
        warnings.simplefilter("always")
        yield held
