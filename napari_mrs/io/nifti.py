"""NIfTI images. What the header has no field for goes in a JSON comment extension."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from napari_mrs.data import Volume
from napari_mrs.errors import InputError

from .atomic import replacing
from .formats import stem
from .nifti_file import check_claim, fill, is_nifti, most_bytes, opened, write_values
from .nifti_header import Header, header_bytes, read_header
from .stated import Stated

FORMAT_VERSION = 1
_COMMENT_CODE = 6
_KEY = "napari-mrs"
_KEPT = ("unit", "direction", "b_values", "times", "classes", "header", "simulated")
_STORED_AS = {"bool": "uint8", "float16": "float32"}

recognises = is_nifti


def read(path: Path, stated: Stated) -> Volume:
    with opened(path) as file:
        check_claim(header := read_header(file), most_bytes(path))
        fill(stored := np.empty(header.shape[::-1], header.dtype), file, header)
        file.read(1)  # gzip verifies its checksum at the end.
    array = stored.T
    if scaling := header.scaling:
        array = np.multiply(array, scaling[0], dtype=np.result_type(array, float))
        array += scaling[1]
    elif not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder())
    while array.ndim > 3 and array.shape[-1] == 1:
        array = array[..., 0]
    fields = _kept_fields(header)
    if array.ndim == 4 and not fields:
        fields = _fourth_axis(path, header, array.shape[3])
    return Volume(array, header.position(), **fields)


def _fourth_axis(path: Path, header: Header, frames: int) -> dict[str, Any]:
    """b-values from a .bval file beside the image, or else times from the header."""
    if (beside := path.with_name(f"{stem(path)}.bval")).exists():
        from .table import read_text

        b_values = tuple(map(float, read_text(beside).replace(",", " ").split()))
        if len(b_values) != frames:
            raise InputError(f"has {frames} frames, but {beside.name} {len(b_values)} b-values")
        return {"b_values": b_values}
    step, seconds = header.time_step
    if step in (0, 1) or seconds is None:  # as writers leave it where they know no times
        return {}
    return {"times": tuple(step * seconds * frame for frame in range(frames))}


def _kept_fields(header: Header) -> dict[str, Any]:
    for _, content in header.extensions:
        if content.startswith(f'{{"{_KEY}"'.encode()):
            stored = json.loads(content)
            if stored[_KEY] > FORMAT_VERSION:
                raise InputError("written by a newer napari-mrs; upgrade to read it")
            fields = {name: stored[name] for name in _KEPT if name in stored}
            return {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
    return {}


def write(volume: Volume, path: Path) -> None:
    array = volume.array.astype(
        _STORED_AS.get(volume.array.dtype.name, volume.array.dtype), copy=False
    )
    extensions = []
    if fields := {name: getattr(volume, name) for name in _KEPT if getattr(volume, name)}:
        text = json.dumps({_KEY: FORMAT_VERSION, **fields}, default=lambda value: value.tolist())
        extensions.append((_COMMENT_CODE, text.encode()))
    version = 1 if max(array.shape) < 2**15 else 2  # More programs read 1, which counts in 16 bits.
    note = b"napari-mrs: rests on simulated data" if volume.simulated else b""
    with replacing(path) as draft, opened(draft, "wb") as file:
        file.write(header_bytes(version, array, volume.affine, extensions, descrip=note))
        write_values(array, file)
