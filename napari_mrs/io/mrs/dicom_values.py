"""What the DICOM objects that hold spectra have in common."""

from math import prod
from typing import Any

import numpy as np
from pydicom import Dataset

from napari_mrs.data import Array
from napari_mrs.errors import InputError

from .acquisition import check_length, check_points

PHILIPS_FRAMES = 0x2005140F


def signal_bytes(dataset: Dataset, tag: int | str) -> bytes:
    if tag not in dataset:
        raise InputError("cut short: the DICOM file ends before its signal")
    raw = dataset.get_item(tag).value
    return raw if isinstance(raw, bytes) else np.asarray(raw or (), "<f4").tobytes()


def shaped(signal: bytes, *shape: int) -> Array:
    """A view that cannot be written to."""
    check_points(*shape)
    check_length(len(signal), 8 * prod(shape))
    return np.frombuffer(signal, "<c8").reshape(shape)


def seconds(milliseconds: Any) -> float | None:
    return None if milliseconds in (None, "") else float(milliseconds) / 1000


def acquisition_header(dataset: Dataset, repetition_ms: Any, sequence: Any) -> dict[str, Any]:
    return {
        "Manufacturer": dataset.get("Manufacturer"),
        "ManufacturersModelName": dataset.get("ManufacturerModelName"),
        "RepetitionTime": seconds(repetition_ms),
        "SequenceName": sequence,
    }


def element_value(dataset: Dataset, tag: int) -> Any:
    return dataset[tag].value if tag in dataset else None
