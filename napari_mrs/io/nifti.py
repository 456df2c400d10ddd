"""NIfTI images through nibabel, and the header and stream that NIfTI-MRS shares with them.

What the header has no field for goes in a JSON comment extension. nibabel is imported on first
use, since this format is asked about every file.
"""

import json
import logging
import re
import warnings
from io import BytesIO
from math import ceil, hypot, prod
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np

from napari_mrs.data import Array, Volume
from napari_mrs.errors import InputError

from .atomic import replacing
from .limits import check_size
from .stated import Stated
from .table import read_text

FORMAT_VERSION = 1
NOT_LOCALISED_MM = 10_000.0  # the voxel size that stands for no position

_COMMENT_CODE = 6
_KEY = "napari-mrs"
_STORED_FIELDS = ("unit", "direction", "b_values", "times", "classes", "header", "simulated")
_STORED_AS = {"bool": "uint8", "float16": "float32"}
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # by the bits of xyzt_units
_SECONDS_PER_UNIT = {8: 1.0, 16: 1e-3, 24: 1e-6}
_MAX_GZIP_RATIO = 1032
_MAX_EXTENSIONS = 10_000


def recognises(path: Path) -> bool:
    return path.name.lower().endswith((".nii", ".nii.gz")) and path.is_file()


def read(path: Path, stated: Stated) -> Volume:
    with opened(path) as file:
        return read_stream(file, most_bytes(path), stated, path)


def read_stream(file: BinaryIO, most: int, stated: Stated, path: Path | None = None) -> Volume:
    """The image in a stream of at most `most` bytes. Its sidecar lies beside `path`."""
    from nibabel.arrayproxy import ArrayProxy

    header = read_header(file)
    check_fits(header, most)
    try:
        array = np.asarray(ArrayProxy(file, header, mmap=False))
    except (OSError, EOFError) as error:
        if getattr(error, "errno", None):  # a fault of the disk, not of the file
            raise
        raise cut_short(header) from None
    file.read(1)  # gzip verifies its checksum at the end.
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    while array.ndim > 3 and array.shape[-1] == 1:
        array = array[..., 0]
    fields = _stored_fields(header)
    if array.ndim == 4 and not fields:
        fields = _fourth_axis(header, array.shape[3], path)
    return Volume(array, position(header), **fields)


def _stored_fields(header: Any) -> dict[str, Any]:
    for extension in header.extensions:
        if extension.content.startswith(f'{{"{_KEY}"'.encode()):
            stored = json.loads(extension.content)
            if stored[_KEY] > FORMAT_VERSION:
                raise InputError("written by a newer napari-mrs; upgrade to read it")
            fields = {name: stored[name] for name in _STORED_FIELDS if name in stored}
            return {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
    return {}


def _fourth_axis(header: Any, frames: int, path: Path | None) -> dict[str, Any]:
    """b-values from a .bval file beside the image, or else times from the header."""
    if path and (bval := sidecar(path, ".bval")).exists():
        b_values = tuple(map(float, read_text(bval).replace(",", " ").split()))
        if len(b_values) != frames:
            raise InputError(f"has {frames} frames, but {bval.name} {len(b_values)} b-values")
        return {"b_values": b_values}
    step, seconds = time_step(header)
    if step in (0, 1) or seconds is None:  # as writers leave it where they know no times
        return {}
    return {"times": tuple(step * seconds * frame for frame in range(frames))}


def write(volume: Volume, path: Path) -> None:
    from nibabel.nifti1 import Nifti1Extension

    array = volume.array.astype(
        _STORED_AS.get(volume.array.dtype.name, volume.array.dtype), copy=False
    )
    # More programs read NIfTI-1, but it counts voxels in 16 bits.
    image = new_image(array, volume.affine, version=1 if max(array.shape) < 2**15 else 2)
    if fields := {name: getattr(volume, name) for name in _STORED_FIELDS if getattr(volume, name)}:
        text = json.dumps({_KEY: FORMAT_VERSION, **fields}, default=lambda value: value.tolist())
        image.header.extensions.append(Nifti1Extension(_COMMENT_CODE, text.encode()))
    if volume.simulated:
        image.header["descrip"] = b"napari-mrs: rests on simulated data"
    with replacing(path) as draft, opened(draft, "wb") as file:
        image.to_stream(file)


# What follows serves NIfTI-MRS too.


def sidecar(path: Path, suffix: str) -> Path:
    return path.with_name(re.sub(r"(?i)\.nii(\.gz)?$", suffix, path.name))


def opened(path: Path, mode: str = "rb") -> BinaryIO:
    """Plain or gzipped. nibabel's gzip stores no time or name, so reruns give the same bytes."""
    from nibabel.openers import Opener

    return cast(BinaryIO, Opener(str(path), mode).fobj)


def most_bytes(path: Path) -> int:
    """The most that `opened` could give."""
    return path.stat().st_size * (_MAX_GZIP_RATIO if path.suffix.lower() == ".gz" else 1)


def read_header(file: BinaryIO) -> Any:
    """nibabel's header with the usual slips mended, and with no word of them printed."""
    from nibabel import Nifti1Header, Nifti2Header
    from nibabel.spatialimages import HeaderDataError
    from nibabel.wrapstruct import WrapStructError

    file.seek(0)
    start = file.read(Nifti2Header.sizeof_hdr)
    kind: Any = Nifti2Header if Nifti2Header.may_contain_header(start) else Nifti1Header
    try:
        header = kind(start[: kind.sizeof_hdr], check=False)
        # Below level 45 nibabel mends the fault, or it is the data type, which is checked below.
        header.check_fix(logging.Logger("nibabel", logging.CRITICAL + 1), error_level=45)
        if header["magic"] != header.single_magic:
            raise HeaderDataError
        header.get_slope_inter()  # refuses an intercept that is not a number
        header.set_data_offset(max(header.get_data_offset(), header.single_vox_offset))
        header.extensions = _extensions(file, header)
    except (HeaderDataError, WrapStructError):
        raise InputError("damaged or cut short within its NIfTI header or extensions") from None
    kind = header.get_value_label("datatype")
    if not (re.fullmatch(r"(u?int|float|complex)\d+", kind) and 1 <= header["dim"][0] <= 7):
        raise InputError("must hold 1 to 7 axes of plain numbers, not colours or bits")
    return header


def _extensions(file: BinaryIO, header: Any) -> Any:
    check_size([header.get_data_offset()], 8)
    file.seek(header.sizeof_hdr)
    if file.read(4)[:1] == b"\0":
        return header.extensions
    raw = file.read(header.get_data_offset() - header.single_vox_offset)
    # Some writers pad up to the values with zeros, which nibabel would take for an extension.
    used = 16 * ceil(len(raw.rstrip(b"\0")) / 16)
    with warnings.catch_warnings(action="ignore"):
        swapped = not header.structarr.dtype["sizeof_hdr"].isnative
        return header.exts_klass.from_fileobj(_FewReads(raw), used, swapped)


class _FewReads(BytesIO):
    """Stops nibabel in a header that lists extensions without end. It reads twice for each."""

    reads = 0

    def read(self, size: int | None = -1) -> bytes:
        self.reads += 1
        return super().read(size) if self.reads <= 2 * _MAX_EXTENSIONS else b""


def check_fits(header: Any, most: int) -> None:
    """Refuse an array that is too large, or that `most` bytes cannot hold, before allocating it."""
    shape, value_bytes = header.get_data_shape(), header.get_data_dtype().itemsize
    check_size(shape, value_bytes)
    if prod(shape) * value_bytes > most:
        raise cut_short(header)


def cut_short(header: Any) -> InputError:
    size = " × ".join(map(str, header.get_data_shape()))
    return InputError(f"damaged or cut short: it does not hold the {size} values of its header")


def position(header: Any, prefer_qform: bool = False) -> Array | None:
    """The affine to RAS mm, or None where the header gives no position."""
    if header["qform_code"] and (prefer_qform or not header["sform_code"]):
        # Rounding can leave a half turn's quaternion just longer than 1, which nibabel refuses.
        parts = [f"quatern_{part}" for part in "bcd"]
        length = max(hypot(*(header[part] for part in parts)), 1)
        for part in parts:
            header[part] /= length
        affine = header.get_qform()
    elif header["sform_code"]:
        affine = header.get_sform()
    else:
        return None
    affine[:3] *= mm_per_unit(header)
    return None if is_unlocalised(affine) else affine


def is_unlocalised(affine: Array) -> bool:
    return bool(np.hypot.reduce(affine[:3, :3]).min() > 0.99 * NOT_LOCALISED_MM)


def mm_per_unit(header: Any) -> float:
    return _MM_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1.0)


def time_step(header: Any) -> tuple[float, float | None]:
    """The step along the fourth axis, and the seconds in its unit if it has one."""
    return float(header["pixdim"][4]), _SECONDS_PER_UNIT.get(int(header["xyzt_units"]) & 56)


def new_image(array: Array, affine: Array | None, version: int) -> Any:
    """A nibabel image with its position in both forms, so that every program finds it."""
    from nibabel import Nifti1Image, Nifti2Image

    if array.dtype.kind not in "iufc" or array.real.itemsize > 8:
        raise InputError(f"NIfTI cannot hold values of type {array.dtype}")
    image: Any = (Nifti1Image if version == 1 else Nifti2Image)(array, None, dtype=array.dtype)
    matrix = np.diag([NOT_LOCALISED_MM] * 3 + [1]) if affine is None else affine
    image.header.set_qform(matrix, code=int(affine is not None))
    image.header.set_sform(matrix, code=int(affine is not None))
    image.header.set_xyzt_units("mm", "sec")
    return image
