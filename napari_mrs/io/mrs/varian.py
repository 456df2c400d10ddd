"""Varian and Agilent: a folder with the signal in `fid` and its parameters in `procpar`."""

import re
import struct
from pathlib import Path

import numpy as np

from napari_mrs.data import Array, Spectra
from napari_mrs.errors import InputError

from ..stated import Stated
from .acquisition import acquired, check_length, check_points, nucleus_named
from .header_text import Fields, head, header_file, partner

_FILE_HEADER = struct.Struct(">6i2hi")
_BLOCK_HEADER_BYTES = 28
_IS_FLOAT = 0x8
# A name is followed by ten attributes, and on the next line a count and the values.
_VALUES = re.compile(r"(?: \S+){10} *\r?\n\d+ ([^\r\n]*)")


def recognises(path: Path) -> bool:
    if path.is_dir():
        return (path / "procpar").is_file() or (path / "fid").is_file()
    return path.name in ("fid", "procpar")


def read(path: Path, stated: Stated) -> Spectra:
    inside = path / "fid" if path.is_dir() else path
    if not any(inside.with_name(name).is_file() for name in ("procpar", "PROCPAR")):
        raise InputError("its partner is missing: procpar for Varian, or acqus for Bruker")
    text = "\n" + header_file(partner(inside, "procpar"))
    fields = Fields(lambda key: next(iter(_values(text, key)), None))
    if any((fields.number(key) or 0) > 1 for key in ("nv", "nv2", "nv3")):
        raise InputError("holds k-space, not voxels; reconstruct it to NIfTI-MRS first")
    fid = _traces(partner(inside, "fid"))
    coils = max(fields.text("rcvrs").count("y"), 1)
    arrayed = fields.text("array")
    echoes = [float(value) for value in _values(text, "te")] if arrayed == "te" else []
    nucleus = nucleus_named(fields.text("tn"))
    return acquired(
        fid.reshape(-1, coils, fid.shape[-1]),
        stated,
        mhz=fields.required("sfrq"),
        dwell=1 / fields.required("sw"),
        echo_time=None if echoes else fields.number("te"),
        nucleus=nucleus,
        centre_ppm=_centre_ppm(fields, nucleus),
        dims=("dyn" if arrayed in ("", "nt") else "user_0", "coil"),
        header={"Manufacturer": "Varian", "RepetitionTime": fields.number("tr")},
        along={"user_0": {"EchoTime": echoes}} if len(echoes) * coils == len(fid) else None,
    )


def _values(procpar: str, key: str) -> list[str]:
    at = procpar.find(f"\n{key} ")
    match = _VALUES.match(procpar, at + 1 + len(key)) if at >= 0 else None
    return match[1].split() if match else []


def _traces(path: Path) -> Array:
    if len(start := head(path, _FILE_HEADER.size)) < _FILE_HEADER.size:
        raise InputError("cut short: fid ends within its header")
    blocks, traces, values, value_bytes, _, _, _, status, headers = _FILE_HEADER.unpack(start)
    check_points(blocks, traces, values // 2)
    skipped = headers * _BLOCK_HEADER_BYTES
    block_bytes = skipped + traces * values * value_bytes
    check_length(path.stat().st_size - len(start), blocks * block_bytes, "bytes in fid")
    raw = np.fromfile(path, np.uint8, offset=len(start)).reshape(blocks, -1)[:, skipped:]
    numbers = raw.view(f">{'f' if status & _IS_FLOAT else 'i'}{value_bytes}")
    return numbers.astype(float).view(complex).reshape(blocks * traces, -1).conj()


def _centre_ppm(fields: Fields, nucleus: str) -> float | None:
    """From the reference line, which imaging systems leave at 0 ppm whatever the carrier."""
    if "rfl" not in fields:
        return None
    offset_hz = fields.required("sw") / 2 - fields.required("rfl") + (fields.number("rfp") or 0)
    centre = offset_hz / fields.required("sfrq")
    return None if nucleus == "1H" and not 2 < centre < 10 else centre
