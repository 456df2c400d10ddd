"""Reading files as what a viewer can take."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari_mrs.data import Cohort, Model
from napari_mrs.io import format_name, format_of, is_cohort_table, is_model_file, read_summary
from napari_mrs.pipeline import Origin, opened
from napari_mrs.viewer.layers.content import Content
from napari_mrs.viewer.layers.looks import contents

Read = Cohort | Model | list[Content]


def can_open(path: Path) -> bool:
    if is_model_file(path) or is_cohort_table(path) or read_summary(path):
        return True
    return format_of(path) is not None


def one_a_scan(paths: Iterable[Path]) -> list[Path]:
    """Slices stand for their folder, and a header and its data for each other."""
    scans: dict[tuple[bool, Path], list[Path]] = {}
    for path in paths:
        kind = format_name(path)
        is_slice = kind in ("dicom", "mrs.dicom") and path.suffix.lower() != ".zip"
        key = path.parent if is_slice else path.with_suffix("") if kind == "mrs.sdat" else path
        scans.setdefault((is_slice, key), []).append(path)
    return [
        files[0].parent if is_slices and len(files) > 1 else files[0]
        for (is_slices, _), files in scans.items()
    ]


def read_file(path: Path, opened_with: Sequence[Path] = (), **stated: Any) -> Read:
    """A scan or a result comes as its layers, which know where it came from."""
    value = opened(path, **stated)
    if isinstance(value, Cohort | Model):
        return value
    origin = Origin.of(path, opened_with)
    return [replace(content, origin=origin) for content in contents(value)]
