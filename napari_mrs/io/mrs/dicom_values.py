"""The values of DICOM elements, with None or nothing for those that cannot be used.

An anonymiser may have overwritten any, and an archive that stores files without their value
representations gives private ones as bytes.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from math import isfinite
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_mrs.data import Array

if TYPE_CHECKING:
    from pydicom import Dataset


@cache
def tag_of(name: int | str) -> Any:
    """pydicom takes longer to look up a keyword than its value."""
    from pydicom.tag import Tag

    return Tag(name)


def element(dataset: Dataset, name: int | str) -> Any:
    try:
        return dataset[tag].value if (tag := tag_of(name)) in dataset else None
    except ValueError:
        return None


def private_value(dataset: Dataset, group: int, creator: str, offset: int) -> Any:
    try:
        return dataset.private_block(group, creator)[offset].value
    except KeyError:
        return None


def text_of(dataset: Dataset, tag: int | str) -> str:
    value = element(dataset, tag)
    text = value.decode("latin-1") if isinstance(value, bytes) else "" if value is None else value
    return str(text).strip(" \0")


def number(dataset: Dataset, tag: int | str, scale: float = 1) -> float | None:
    try:
        value = float(text_of(dataset, tag))
    except ValueError:
        return None
    return value * scale if isfinite(value) else None


def vector(dataset: Dataset, keyword: str, size: int) -> Array | None:
    try:
        return np.array(element(dataset, keyword), float).reshape(size)
    except (TypeError, ValueError):
        return None


def private_float(dataset: Dataset, tag: int) -> float | None:
    raw = element(dataset, tag)
    if isinstance(raw, bytes) and len(raw) == 4:
        return float(np.frombuffer(raw, "<f4")[0])
    return number(dataset, tag)


def items_of(dataset: Dataset, tag: int | str) -> Sequence[Dataset]:
    return as_sequence(element(dataset, tag))


def as_sequence(value: Any) -> Sequence[Dataset]:
    if not isinstance(value, bytes):
        return value or ()
    from pydicom.values import convert_SQ

    return convert_SQ(value, True, True)
