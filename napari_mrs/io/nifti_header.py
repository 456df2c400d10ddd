"""The header of a NIfTI-1 or NIfTI-2 file.

nibabel reads it too, but importing it would add a third of a second to every command.
"""

import struct
from dataclasses import dataclass
from math import isfinite
from typing import Any, BinaryIO

import numpy as np

from napari_mrs.data import Array
from napari_mrs.errors import InputError

from .limits import check_size

NOT_LOCALISED_MM = 10_000.0

# Each field's type and offset in NIfTI-1, and then in NIfTI-2.
_FIELDS: dict[str, tuple[Any, ...]] = {
    "sizeof_hdr": ("i4", 0, "i4", 0),
    "magic": ("S4", 344, "S8", 4),
    "datatype": ("i2", 70, "i2", 12),
    "bitpix": ("i2", 72, "i2", 14),
    "dim": ("8i2", 40, "8i8", 16),
    "pixdim": ("8f4", 76, "8f8", 104),
    "vox_offset": ("f4", 108, "i8", 168),
    "scl": ("2f4", 112, "2f8", 176),  # slope and intercept
    "descrip": ("S80", 148, "S80", 240),
    "form_codes": ("2i2", 252, "2i4", 344),  # of the qform and the sform
    "quatern": ("3f4", 256, "3f8", 352),
    "qoffset": ("3f4", 268, "3f8", 376),
    "srow": ("(3,4)f4", 280, "(3,4)f8", 400),
    "xyzt_units": ("u1", 123, "i4", 500),
    "intent_name": ("S16", 328, "S16", 508),
}
_LAYOUTS = {
    version: np.dtype(
        {
            "names": [*_FIELDS],
            "formats": [field[2 * version - 2] for field in _FIELDS.values()],
            "offsets": [field[2 * version - 1] for field in _FIELDS.values()],
            "itemsize": size,
        }
    )
    for version, size in ((1, 348), (2, 540))
}
_MAGIC = {1: b"n+1", 2: b"n+2\0\r\n\x1a\n"}
_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 32: "c8", 64: "f8", 256: "i1", 512: "u2"}
_TYPES |= {768: "u4", 1024: "i8", 1280: "u8", 1792: "c16"}
# By the bits of xyzt_units.
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}
_SECONDS_PER_UNIT = {8: 1.0, 16: 1e-3, 24: 1e-6}
_MM_AND_SECONDS = 2 | 8
_MOST_EXTENSIONS = 10_000


@dataclass(frozen=True)
class Header:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    extensions: list[tuple[int, bytes]]  # with their codes
    fields: Any

    @property
    def scaling(self) -> tuple[float, float] | None:
        """The slope and intercept, if they change the stored values."""
        slope, intercept = self.fields["scl"].tolist()
        if not slope or not isfinite(slope) or (slope, intercept) == (1, 0):
            return None
        if not isfinite(intercept):
            raise InputError("damaged: the header's scl_inter is not a number")
        return slope, intercept

    @property
    def time_step(self) -> tuple[float, float | None]:
        """The step along the fourth axis, and the seconds in its unit if it has one."""
        unit = _SECONDS_PER_UNIT.get(int(self.fields["xyzt_units"]) & 56)
        return float(self.fields["pixdim"][4]), unit

    @property
    def spacing(self) -> list[float]:
        """In mm. Writers often leave a size negative or 0."""
        return [(abs(size) or 1) * self._mm for size in self.fields["pixdim"][1:4].tolist()]

    @property
    def _mm(self) -> float:
        return _MM_PER_UNIT.get(int(self.fields["xyzt_units"]) & 7, 1.0)

    def position(self, prefer_qform: bool = False) -> Array | None:
        """The affine to RAS mm, or None where the header gives no position."""
        has_qform, has_sform = (1 <= code <= 5 for code in self.fields["form_codes"].tolist())
        affine = np.eye(4)
        if has_qform and (prefer_qform or not has_sform):
            handed = [1, 1, -1 if self.fields["pixdim"][0] == -1 else 1]
            affine[:3, :3] = _rotation(self.fields["quatern"]) * self.spacing * handed
            affine[:3, 3] = self.fields["qoffset"] * self._mm
        elif has_sform:
            affine[:3] = self.fields["srow"] * self._mm
        else:
            return None
        return None if is_unlocalised(affine) else affine


def is_unlocalised(affine: Array) -> bool:
    """Whether the voxel has the huge size that stands for no position."""
    return bool(np.hypot.reduce(affine[:3, :3]).min() > 0.99 * NOT_LOCALISED_MM)


def read_header(file: BinaryIO) -> Header:
    """Read up to where the values start."""
    start = file.read(4)
    kinds = (
        (version, order)
        for version, layout in _LAYOUTS.items()
        for order in "<>"
        if start == struct.pack(f"{order}i", layout.itemsize)
    )
    order: Any
    version, order = next(kinds, (1, "<"))
    size = _LAYOUTS[version].itemsize
    start += file.read(size - 4)
    fields = np.frombuffer(start.ljust(size, b"\0"), _LAYOUTS[version].newbyteorder(order))[0]
    if len(start) < size or fields["sizeof_hdr"] != size or fields["magic"][:2] != b"n+":
        raise InputError("damaged or cut short: it does not start as NIfTI does")
    axes, *sizes = fields["dim"].tolist()
    if (kind := _TYPES.get(int(fields["datatype"]))) is None or not 1 <= axes <= 7:
        raise InputError("must hold 1 to 7 axes of plain numbers, not colours or bits")
    offset = max(int(fields["vox_offset"]), size + 4)
    check_size([offset], 8)
    extensions = _extensions(file.read(offset - size), order)
    return Header(tuple(sizes[:axes]), np.dtype(order + kind), extensions, fields)


def _extensions(raw: bytes, order: str) -> list[tuple[int, bytes]]:
    extensions: list[tuple[int, bytes]] = []
    at = 4
    while raw[:1] != b"\0" and at + 16 <= len(raw):
        size, code = struct.unpack_from(f"{order}2i", raw, at)
        if size == 0:  # Only padding is left.
            break
        if size < 8 or at + size > len(raw) or len(extensions) == _MOST_EXTENSIONS:
            raise InputError("damaged or cut short within the header's extensions")
        extensions.append((code, raw[at + 8 : at + size].rstrip(b"\0")))
        at += size
    return extensions


def header_bytes(
    version: int,
    array: Array,
    affine: Array | None,
    extensions: list[tuple[int, bytes]],
    time_step: float = 1.0,
    **texts: bytes,
) -> bytes:
    """A little-endian header with the position in both forms, so that every program finds it."""
    codes = {kind: code for code, kind in _TYPES.items()}
    if array.dtype.str[1:] not in codes:
        raise InputError(f"NIfTI cannot hold values of type {array.dtype}")
    tail = struct.pack("<i", bool(extensions))
    for code, content in extensions:
        padding = bytes(-(len(content) + 8) % 16)
        tail += struct.pack("<2i", 8 + len(content) + len(padding), code) + content + padding
    matrix = np.diag([NOT_LOCALISED_MM] * 3 + [1]) if affine is None else affine
    spacing = np.linalg.norm(matrix[:3, :3], axis=0)
    handed = np.sign(np.linalg.det(matrix[:3, :3]))
    layout = _LAYOUTS[version].newbyteorder("<")
    fields = np.frombuffer(raw := bytearray(layout.itemsize), layout)
    for name, value in {
        "sizeof_hdr": layout.itemsize,
        "magic": _MAGIC[version],
        "datatype": codes[array.dtype.str[1:]],
        "bitpix": 8 * array.itemsize,
        "dim": [array.ndim, *array.shape, *[1] * (7 - array.ndim)],
        "pixdim": [handed, *spacing, time_step, 1, 1, 1],
        "vox_offset": layout.itemsize + len(tail),
        "scl": [1, 0],
        "form_codes": affine is not None,
        "quatern": _quaternion(matrix[:3, :3] / spacing * [1, 1, handed]),
        "qoffset": matrix[:3, 3],
        "srow": matrix[:3],
        "xyzt_units": _MM_AND_SECONDS,
        **texts,
    }.items():
        fields[name] = value
    return bytes(raw) + tail


def _rotation(quatern: Array) -> Array:
    """From a unit quaternion's last three parts, whose rounding must not pass for the first."""
    b, c, d = quatern.tolist()
    rest = 1 - (b * b + c * c + d * d)
    a = rest**0.5 if rest > 3 * np.finfo(quatern.dtype).eps else 0.0
    matrix = [
        [a * a + b * b - c * c - d * d, 2 * (b * c - a * d), 2 * (b * d + a * c)],
        [2 * (b * c + a * d), a * a + c * c - b * b - d * d, 2 * (c * d - a * b)],
        [2 * (b * d - a * c), 2 * (c * d + a * b), a * a + d * d - b * b - c * c],
    ]
    return np.array(matrix) / (a * a + 1 - rest)


def _quaternion(matrix: Array) -> Array:
    """The last three parts for the nearest rotation (Bar-Itzhack 2000)."""
    trace, skew = matrix.trace(), (matrix - matrix.T)[(2, 0, 1), (1, 2, 0)]
    form = np.empty((4, 4))
    form[0] = form[:, 0] = trace, *skew
    form[1:, 1:] = matrix + matrix.T - trace * np.eye(3)
    best = np.linalg.eigh(form).eigenvectors[:, -1]
    return best[1:] if best[0] >= 0 else -best[1:]
