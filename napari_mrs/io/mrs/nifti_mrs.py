"""NIfTI-MRS, the field's standard for spectra, and dcm2niix's NIfTI with its JSON beside it.

nibabel reads and writes the file. It is imported on first use, since this format is asked about
every file. What the standard has no field for (the water reference, quality maps, corrections and
the ppm of processed spectra) goes in a second extension, which other programs pass over.
"""

import json
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import replace
from io import BytesIO, StringIO
from itertools import product
from math import isfinite, prod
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
from .dimensions import USER_DIMS, chosen, sorted_by_sequence, sorted_transients
from .files import header_file, parsed_json, partner, reciprocal
from .positions import SAME_MM, Source, check_same_box, check_same_centre, localised, middle, sides
from .scan import (
    HEADER_KEYS,
    STANDARD_NAMES,
    build_spectra,
    check_points,
    default_centre_ppm,
    kept_header,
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
_DIMS = {*_DEFAULT_DIMS, *USER_DIMS, "indirect_1", "indirect_2"}
_DIMS |= {"edit", "isis", "meas", "metcycle", "phase_cycle"}
_ALONG_KEYS = {STANDARD_NAMES.get(key, key): kind for key, kind in HEADER_KEYS.items()}
_ALONG_KEYS |= {"EchoTime": int | float}
# Where converters name the sequence. The standard has no key for the localisation, but BIDS has.
_SEQUENCE_KEYS = ["PulseSequenceFile", "PulseSequenceDetails", "SequenceName", "PulseSequenceType"]
_SEQUENCE_KEYS += ["ProtocolName", "SeriesDescription"]
# The standard's key first, then those of its early drafts, of BIDS and of dcm2niix
_FREQUENCY_KEYS = ("SpectrometerFrequency", "TransmitterFrequency", "ImagingFrequency")
_DWELL_KEYS = ("DwellTime", "Dwelltime")
_SCANNER_SPACES = (1, 2)  # NIfTI's codes for a form; the others stand for templates.

_WATER_SUFFIX = re.compile("ref|ecc|quant|rf_?off|ovs_off")  # in the names that spec2nii gives
_ONE_AT_A_TIME = Lock()  # Output and warnings belong to the whole process.

_FEWEST_POINTS = 64  # for a complex series with no JSON to count as spectra
_BLOCK_BYTES = 2**21
_FEWEST_POINTS_IN_BLOCK = 8  # Fewer would fill only part of each line of the processor's cache.


def recognises(path: Path) -> bool:
    if path.suffix.lower() == ".json":
        return path.is_file() and _tells_of_spectra(header_file(path))
    if not nifti.is_single_file(path):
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
        return _tells_of_spectra(text)
    return shape[3] >= _FEWEST_POINTS


def _tells_of_spectra(sidecar: str) -> bool:
    return bool(re.search("SpectrometerFrequency|ResonantNucleus", sidecar))


def read(path: Path, stated: Stated) -> Spectra:
    if path.suffix.lower() == ".json":
        packed = path.with_suffix(".nii.gz")
        path = packed if packed.is_file() else partner(path, f"{path.stem}.nii")
    with nifti.opened(path) as file:
        return read_stream(file, nifti.most_bytes(path), stated, path)


def read_stream(file: BinaryIO, most: int, stated: Stated, path: Path | None = None) -> Spectra:
    header = nifti.read_header(file)
    extensions = {extension.code: extension.content for extension in header.extensions}
    sidecar, beside = nifti.sidecar(path, ".json") if path else None, {}
    if _MRS_CODE not in extensions:
        meta = _sidecar_json(sidecar, stated)
    else:
        meta = _json(extensions[_MRS_CODE].decode(errors="replace"), "its header extension")
        if sidecar and sidecar.is_file():
            with suppress(InputError):  # The file is whole without it.
                beside = _json(header_file(sidecar), sidecar.name)
    step, seconds = nifti.time_step(header)
    fid, affine = _signal(file, header, most), _affine(header, _voi(meta))
    scan = _from_standard(fid, step * (seconds or 1), affine, meta, stated, beside)
    scan = _with_extras(scan, extensions.get(_EXTRAS_CODE, b""))
    if scan.fid is None or "EditCondition" in scan.header:
        return scan
    return sorted_by_sequence(scan, _sequence_names(beside | meta), "may be one condition")


def _affine(header: Any, voi: Array | None) -> Array | None:
    """The standard puts the position in the qform, but most viewers take the sform."""
    forms = (nifti.position(header, prefer_qform=prefer) for prefer in (True, False))
    affine, sform = (None if form is None else localised(form) for form in forms)
    if sform is not None and header["sform_code"] in _SCANNER_SPACES:
        if affine is None or _is_qform_of(affine, sform):
            affine = sform
        else:
            check_same_box({Source.named("the qform"): affine, Source.named("the sform"): sform})
            if np.abs(affine - sform).max() > SAME_MM:
                raise InputError("the qform and the sform give different directions to an axis")
    if header.get_data_shape()[:3] != (1, 1, 1):
        return affine
    if affine is None:
        # A voxel that is left at the origin keeps its size.
        size = np.multiply(header.get_zooms()[:3], nifti.mm_per_unit(header), dtype=float)
        return localised(np.diag([*size, 1.0])) if voi is None else voi
    # A voxel that was cut from a grid keeps the grid's larger box.
    if voi is not None and np.allclose(np.sort(sides(voi)), np.sort(sides(affine)), atol=0.1):
        check_same_centre({"the affine": middle(affine), "VOI": middle(voi)})
    return affine


def _is_qform_of(qform: Array, sform: Array) -> bool:
    """Whether it is as near as a qform can come, which cannot hold a shear."""
    left, _, right = np.linalg.svd(sform[:3, :3] / sides(sform))
    nearest = np.column_stack([left @ right * sides(sform), sform[:3, 3]])
    return bool(np.abs(qform[:3] - nearest).max() < 0.02)


def _voi(meta: Mapping[str, Any]) -> Array | None:
    try:
        voi = np.array(_value(meta.get("VOI")), float).reshape(4, 4)
    except (TypeError, ValueError):
        return None
    voi = voi.T if voi[3, :3].any() else voi  # as MATLAB and R flatten it
    return None if voi[3, :3].any() else localised(voi)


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
    return {f"dim_{number}": dim for number, dim in enumerate(USER_DIMS, 5)}


def _json(text: str, source: str) -> dict[str, Any]:
    if not isinstance(meta := parsed_json(text, source), dict):
        raise InputError(f"{source} holds no JSON object")
    return {key: value for key, value in meta.items() if value is not None}


def _from_standard(
    fid: Array,
    dwell: float,
    affine: Array | None,
    meta: Mapping[str, Any],
    stated: Stated,
    beside: Mapping[str, Any] | None = None,
) -> Spectra:
    """Spectra from a signal laid out as (x, y, z, *dims, points) and the standard's JSON.

    A BIDS sidecar `beside` it repeats some values, and may add others.
    """
    if any(str(flag).lower() in ("true", "1") for flag in _listed(meta.get("kSpace"))):
        raise InputError("holds k-space, not voxels; reconstruct it first")
    both = {**(beside or {}), **meta}

    def each(*keys: str) -> dict[str, float | None]:
        own = {key: _number(meta, key) for key in keys}
        return own | {f"the sidecar's {key}": _number(beside or {}, key) for key in keys}

    mhz = {key: f and (f / 1e6 if f > 1e6 else f) for key, f in each(*_FREQUENCY_KEYS).items()}
    if _FREQUENCY_KEYS[0] in meta and not any(mhz.values()) and stated.mhz is None:
        raise unstated(
            ["mhz"], f"the header's {_FREQUENCY_KEYS[0]} is not a number, so there is no"
        )
    widths = {key: reciprocal(width) for key, width in each("SpectralWidth").items()}
    nucleus = _first(both.get("ResonantNucleus"))
    centre = _number(meta, "SpecFreqChemShift")
    if offset := _number(meta, "RxOffset"):
        centre = (default_centre_ppm(nucleus_name(nucleus)) if centre is None else centre) + offset
    varied = [
        _along(meta.get(f"dim_{number}_header"), size)
        for number, size in enumerate(fid.shape[3:-1], 5)
    ]
    dims, condition = _dims(meta, varied), _listed(meta.get("EditCondition"))
    header = with_our_names({key: _first(value) for key, value in both.items()})
    header["sequence"] = localisation(_value(both.get("PulseSequenceType")), *_sequence_names(both))
    header["EditCondition"] = condition[0] if len(condition) == 1 else None
    steps = (step for step in _listed(meta.get("ProcessingApplied")) if isinstance(step, dict))
    return build_spectra(
        fid,
        stated,
        mhz=mhz,
        tesla=each("MagneticFieldStrength"),
        dwell={"pixdim[4]": dwell} | (widths if any(widths.values()) else each(*_DWELL_KEYS)),
        echo_time=each("EchoTime"),
        nucleus=nucleus,
        centre_ppm=centre,
        dims=dims,
        affine=affine,
        excited=_voi(meta),
        header=header,
        along={dim: values for dim, values in zip(dims, varied, strict=True) if values},
        steps=tuple(str(step.get("Method")) for step in steps if step.get("Program") == _PROGRAM),
        simulated=_value(meta.get("Simulated")) is True,
    )


def _sequence_names(meta: Mapping[str, Any]) -> list[Any]:
    return [_first(meta.get(key)) for key in _SEQUENCE_KEYS]


def _value(entry: Any) -> Any:
    """A key that the standard does not define holds its value beside a description."""
    return entry.get("Value", entry) if isinstance(entry, dict) else entry


def _listed(entry: Any) -> list[Any]:
    """MATLAB writes a list of one as a bare value."""
    value = _value(entry)
    return value if isinstance(value, list) else [] if value is None else [value]


def _first(entry: Any) -> Any:
    return next(iter(_listed(entry)), None)


def _number(meta: Mapping[str, Any], key: str) -> float | None:
    """Sidecars that were typed by hand may have it in quotes."""
    try:
        return value if isfinite(value := float(_first(meta.get(key)))) else None
    except (TypeError, ValueError):
        return None


def _dims(meta: Mapping[str, Any], varied: list[dict[str, list[Any]]]) -> list[str]:
    """Each dimension's name. A doubtful one is named `user_N`, so that it is never averaged."""
    tags = [
        _first(meta.get(f"dim_{5 + axis}") or meta.get(f"dim_{5 + axis}_use")) or default
        for axis, default in enumerate(_DEFAULT_DIMS[: len(varied)])
    ]
    dims = [str(tag).strip().lower().removeprefix("dim_") for tag in tags]
    for axis, (dim, values) in enumerate(zip(dims, varied, strict=True)):
        differs = any(len(set(values.get(key, ()))) > 1 for key in ("EditCondition", "EchoTime"))
        if dim not in _DIMS or dim in dims[:axis] or (dim == "dyn" and differs):
            dims[axis] = next(name for name in USER_DIMS if name not in dims)
    return dims


def _along(varied: Any, size: int) -> dict[str, list[Any]]:
    """The allowed values that change along a dimension, one for each index."""
    along = {}
    for key, kind in _ALONG_KEYS.items():
        values = _value(varied.get(key)) if isinstance(varied, dict) else None
        if isinstance(values, dict):
            start, step = _number(values, "start"), _number(values, "increment")
            values = (
                [] if start is None or step is None else [start + k * step for k in range(size)]
            )
        if len(values := _listed(values)) == size and all(isinstance(v, kind) for v in values):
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
    if condition := meta.get("EditCondition"):
        meta["EditCondition"] = [condition]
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
    spare = (name for name in USER_DIMS if name not in spectra.dims)
    for number, dim in enumerate(spectra.dims, 5):
        meta[f"dim_{number}"] = f"DIM_{(dim if dim in _DIMS else next(spare)).upper()}"
        if varied := spectra.header.get("along", {}).get(dim):
            meta[f"dim_{number}_header"] = varied
    return meta


# NIfTI-MRS in memory, as spec2nii makes it from twix and P-files


def from_spec2nii(
    images: Sequence[Any], suffixes: Sequence[str], stated: Stated, **more: Any
) -> Spectra:
    """The chosen scan, with its water reference, of those that spec2nii made from one file.

    `more` adds to their JSON, or corrects it.
    """
    named = {suffix.strip("_"): image for suffix, image in zip(suffixes, images, strict=True)}
    named = {name: image for name, image in named.items() if min(image.shape)}
    scans = [name for name in named if not _WATER_SUFFIX.search(name)] or list(named)
    name = scans[chosen("scan", scans, stated.select.get("scan"))]
    scan = _converted(named[name], stated, more)
    waters = [other for other in named if other not in scans and name in other]
    if not waters:
        return scan
    # A reference taken with the scan's own gradients shares its eddy currents.
    best = min(waters, key=lambda other: bool(re.search("quant|no_ovs|grads", other)))
    water = _converted(named[best], Stated(stated.mhz, stated.dwell), more)
    return replace(scan, water=replace(sorted_transients(water), name="water"))


def _converted(image: Any, stated: Stated, more: Mapping[str, Any]) -> Spectra:
    fid = np.conjugate(np.moveaxis(image.image.data, 3, -1), order="C")
    affine = localised(np.array(image.voxToWorldMat))
    meta = {**image.hdr_ext.to_dict(), **more}
    return _from_standard(fid, float(image.dwelltime), affine, meta, stated)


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
