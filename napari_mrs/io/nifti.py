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

from napari_mrs.data import Array, Grid, Volume
from napari_mrs.errors import InputError

from .atomic import replacing
from .choices import Option, choose
from .dicom.files import has_dicom_mark
from .limits import check_size
from .sidecars import SIDECARS, b_values_beside, beside, fields_beside, scan_name
from .stated import Select, Stated

SELECT_KEYS = ("form",)
FORMAT_VERSION = 1
NOT_LOCALISED_MM = 10_000.0  # the voxel size that stands for no position

_SINGLE, _HEADER, _VALUES = ((end, f"{end}.gz") for end in (".nii", ".hdr", ".img"))
_ALIGNED_CODE = 2
_COMMENT_CODE = 6
_KEY = "napari-mrs"
_STORED_FIELDS = ("unit", "direction", "b_values", "times", "classes", "header", "simulated")
_STORED_AS = {"bool": "uint8", "float16": "float32"}
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # by the bits of xyzt_units
_SECONDS_PER_UNIT = {8: 1.0, 16: 1e-3, 24: 1e-6}
_MAX_GZIP_RATIO = 1032
_MAX_EXTENSIONS = 10_000


def recognises(path: Path) -> bool:
    return bool(image_files(path))


def is_single_file(path: Path) -> bool:
    return path.name.lower().endswith(_SINGLE) and path.is_file()


def image_files(path: Path) -> list[Path]:
    """The image that a file is, or is the partner or sidecar of: one file, or header and values."""
    name = path.name.lower()
    if not (name.endswith((*_SINGLE, *_HEADER, *_VALUES, *SIDECARS)) and path.is_file()):
        return []
    if has_dicom_mark(path):
        return []
    if name.endswith(_SINGLE):
        return [path]
    if name.endswith(SIDECARS) and (single := beside(path, *_SINGLE[::-1])):
        return [single]
    if (header := path if name.endswith(_HEADER) else beside(path, *_HEADER)) is None:
        return []
    with opened(header) as file:  # Interfile and others also call their headers .hdr.
        size = file.read(4)
    if {int.from_bytes(size, "little"), int.from_bytes(size, "big")}.isdisjoint((348, 540)):
        return []
    values = path if name.endswith(_VALUES) else beside(path, *_VALUES)
    return [header, values or sidecar(header, ".img")]


def read(path: Path, stated: Stated) -> Volume:
    first, *partner = image_files(path)
    with opened(first) as file:
        if not partner:
            return read_stream(file, most_bytes(first), stated, first)
        header = read_header(file, is_pair=True)
    if not (values := partner[0]).is_file():
        raise InputError(f"its partner {values.name} is missing from the same folder")
    with opened(values) as file:
        return _volume(header, file, most_bytes(values), stated.select, first)


def read_stream(file: BinaryIO, most: int, stated: Stated, path: Path | None = None) -> Volume:
    """The image in a stream of at most `most` bytes. Its sidecars lie beside `path`."""
    return _volume(read_header(file), file, most, stated.select, path)


def _volume(header: Any, file: BinaryIO, most: int, select: Select, path: Path | None) -> Volume:
    from nibabel.arrayproxy import ArrayProxy

    check_fits(header, most)
    affine = _agreed_position(header, select)
    try:
        array = np.asarray(ArrayProxy(file, header, mmap=False))
    except (OSError, EOFError) as error:
        if getattr(error, "errno", None):  # a fault of the disk, not of the file
            raise
        raise cut_short(header) from None
    file.read(1)  # gzip verifies its checksum at the end.
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    # ITK puts a vector's components along the fifth axis, after a time axis of one.
    is_timed = array.ndim > 3 and array.shape[3] > 1
    array = array.squeeze(tuple(axis for axis in range(3, array.ndim) if array.shape[axis] == 1))
    stored = _stored_fields(header)
    fields = stored or (fields_beside(path, array) if path else {})
    if path and not fields.keys() & {"b_values", "times", "classes"}:
        fields["b_values"] = b_values_beside(path, prod(array.shape[3:]))
    if is_timed and not (stored or fields.get("b_values")):
        fields["times"] = _times(header, array.shape[3])
    return Volume(array, affine, **fields)


def _agreed_position(header: Any, select: Select) -> Array | None:
    """The sform, as in nibabel, FSL and SPM, unless the qform contradicts it.

    The forms may lead to two spaces, as after a registration, and a qform cannot hold a shear.
    """
    sform, qform = position(header), position(header, prefer_qform=True)
    if sform is None or qform is None:
        return sform
    forms = [Option("sform", sform), Option("qform", qform)]
    if "form" in select:
        return choose("form", forms, select)
    grid = (*header.get_data_shape(), 1, 1)[:3]
    corners, other_corners = Grid(grid, sform).corners, Grid(grid, qform).corners
    apart_mm = np.linalg.norm(corners - other_corners, axis=1).max()
    # Near a half turn, as axial slices are, a quaternion's 32 bits give the angle to 0.001 only.
    rounding_mm = 0.5 + 0.002 * np.linalg.norm(corners[-1] - corners[0])
    one_space = header["sform_code"] == header["qform_code"] != _ALIGNED_CODE
    if min(grid) > 1 and np.linalg.det(sform) * np.linalg.det(qform) < 0:
        return choose("form", forms, select, "its sform and qform differ in left and right")
    if one_space and apart_mm > rounding_mm and not _is_sheared(sform):
        problem = f"its sform and qform claim the same space, but lie {apart_mm:.3g} mm apart"
        return choose("form", forms, select, problem)
    return sform


def _is_sheared(affine: Array) -> bool:
    """As with a tilted gantry, and by more than the rounding of DICOM's numbers."""
    axes = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
    return bool(np.abs(axes.T @ axes - np.eye(3)).max() > 1e-3)


def _stored_fields(header: Any) -> dict[str, Any]:
    for extension in header.extensions:
        if extension.content.startswith(f'{{"{_KEY}"'.encode()):
            stored = json.loads(extension.content)
            if stored[_KEY] > FORMAT_VERSION:
                raise InputError("written by a newer napari-mrs; upgrade to read it")
            fields = {name: stored[name] for name in _STORED_FIELDS if name in stored}
            return {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
    return {}


def _times(header: Any, frames: int) -> tuple[float, ...]:
    step, seconds = time_step(header)
    if step in (0, 1) or seconds is None:  # as writers leave it where they know no times
        return ()
    return tuple(step * seconds * frame for frame in range(frames))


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
    """The file beside `path` with that suffix, or the name that it would have."""
    return beside(path, suffix) or path.with_name(scan_name(path) + suffix)


def opened(path: Path, mode: str = "rb") -> BinaryIO:
    """Plain or gzipped. nibabel's gzip stores no time or name, so reruns give the same bytes."""
    from nibabel.openers import Opener

    return cast(BinaryIO, Opener(str(path), mode).fobj)


def most_bytes(path: Path) -> int:
    """The most that `opened` could give."""
    return path.stat().st_size * (_MAX_GZIP_RATIO if path.suffix.lower() == ".gz" else 1)


def read_header(file: BinaryIO, is_pair: bool = False) -> Any:
    """nibabel's header with the usual slips mended, and with no word of them printed."""
    from nibabel import Nifti1Header, Nifti2Header
    from nibabel.spatialimages import HeaderDataError
    from nibabel.wrapstruct import WrapStructError

    file.seek(0)
    start = file.read(Nifti2Header.sizeof_hdr)
    kind: Any = Nifti2Header if Nifti2Header.may_contain_header(start) else Nifti1Header
    try:
        header = kind(start[: kind.sizeof_hdr], check=False)
        if is_pair:
            _as_single_file(header)
        offset = header.get_data_offset()
        header.set_data_offset(max(offset, header.single_vox_offset))
        # Below level 45 nibabel mends the fault, or it is the data type, which is checked below.
        header.check_fix(logging.Logger("nibabel", logging.CRITICAL + 1), error_level=45)
        if header["magic"] != header.single_magic:
            raise HeaderDataError
        header.get_slope_inter()  # refuses an intercept that is not a number
        if is_pair:  # The values start their own file.
            header.set_data_offset(offset)
        else:
            header.extensions = _extensions(file, header)
    except (HeaderDataError, WrapStructError):
        raise InputError("damaged or cut short within its NIfTI header or extensions") from None
    kind = header.get_value_label("datatype")
    if not (re.fullmatch(r"(u?int|float|complex)\d+", kind) and 1 <= header["dim"][0] <= 7):
        raise InputError("must hold 1 to 7 axes of plain numbers, not colours or bits")
    return header


def _as_single_file(header: Any) -> None:
    """Analyze 7.5 keeps other things where NIfTI has units and position, and has no position."""
    if header["magic"] not in (header.pair_magic, header.single_magic):
        header["qform_code"] = header["sform_code"] = header["xyzt_units"] = 0
    header["magic"] = header.single_magic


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
    """A nibabel image with its position in each form that can hold it, for every program."""
    from nibabel import Nifti1Image, Nifti2Image

    if array.dtype.kind not in "iufc" or array.real.itemsize > 8:
        raise InputError(f"NIfTI cannot hold values of type {array.dtype}")
    image: Any = (Nifti1Image if version == 1 else Nifti2Image)(array, None, dtype=array.dtype)
    matrix = np.diag([NOT_LOCALISED_MM] * 3 + [1]) if affine is None else affine
    image.header.set_qform(matrix, code=int(affine is not None and not _is_sheared(affine)))
    image.header.set_sform(matrix, code=int(affine is not None))
    image.header.set_xyzt_units("mm", "sec")
    return image
