"""napari's entry points: reading files and samples as layers, and writing layers."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from napari import current_viewer
from napari.layers import Layer

from napari_mrs.annotation import as_outline
from napari_mrs.data import Case, Channel, Cohort, Grid, Model, Result, Spectra, Volume, plain_name
from napari_mrs.errors import InputError, UnstatedError
from napari_mrs.io import (
    format_name,
    format_of,
    is_cohort_table,
    is_model_file,
    is_side_file,
    read_cohort,
    read_outline,
    read_summary,
    scan_of,
)
from napari_mrs.pipeline import open_dimensions, opened, save

from .display import Display, create_layer, layer_data, shown_item, stack_height, value_of
from .session import Item, OpenCase, Origin, entry_items, items_of

FileContents = Cohort | Model | list[Item]
_NO_LAYERS = [(None,)]  # napari's sign that a file was read and gave none


def get_reader(path: str | list[str]) -> Callable[[Any], list[Any]] | None:
    paths = [path] if isinstance(path, str) else path
    return read_layers if can_open_all(map(Path, paths)) else None


def read_layers(path: str | list[str]) -> list[Any]:
    """The layers for some files. They lie in the scanner's frame until a `Display` aligns them."""
    paths = one_path_a_scan(map(Path, [path] if isinstance(path, str) else path))
    if viewer := current_viewer():
        from .widgets import ask_until_read
        from .window import present
    layers = []
    for each in paths:
        if viewer and _is_open_by_another_file(viewer, each):
            continue
        grids = Display.of(viewer).session.grids if viewer else None
        read = partial(read_file, each, paths, viewer is not None, grids)
        contents = ask_until_read(read) if viewer else read()
        if isinstance(contents, list):
            layers += [create_layer(item) for item in _for_napari(contents)]
        elif viewer and contents is not None:
            present(viewer, contents, each.name)
        elif isinstance(contents, Cohort):
            items, case = entry_items(contents[0]), OpenCase(contents[0].name)
            layers += [create_layer(item, case) for item in _for_napari(items)]
        elif contents is not None:
            raise InputError(f"{each}: a model has no layers; read it with load_model")
    return layers or _NO_LAYERS


def _is_open_by_another_file(viewer: Any, path: Path) -> bool:
    """napari hands over dropped files one by one, and each slice would add its whole series."""
    case = Display.of(viewer).session.case
    opened = {item.origin.path for item in case.opened_items if item.origin}
    beside = {other for other in opened if other.parent == path.resolve().parent}
    return path.resolve() not in opened and scan_of(path) in map(scan_of, beside)


def can_open_all(paths: Iterable[Path]) -> bool:
    """Side files, such as Thumbs.db, come along when all of a folder is selected."""
    return bool(scans := _without_side_files(paths)) and all(map(can_open, scans))


def _without_side_files(paths: Iterable[Path]) -> list[Path]:
    return [p for p in paths if p.name.upper() == "DICOMDIR" or not is_side_file(p.name)]


def can_open(path: Path) -> bool:
    if is_model_file(path) or is_cohort_table(path) or read_summary(path):
        return True
    return format_of(path) is not None


def one_path_a_scan(paths: Iterable[Path]) -> list[Path]:
    """The slices of a DICOM series become their folder, and a header and its data one of them."""
    scans: dict[tuple[bool, Hashable], list[Path]] = {}
    for path in _without_side_files(paths):
        kind = format_name(path)
        is_slice = kind in ("dicom", "mrs.dicom") and path.suffix.lower() != ".zip"
        key = path.parent if is_slice else path.with_suffix("") if kind == "mrs.sdat" else path
        scans.setdefault((is_slice, key if is_slice else scan_of(key)), []).append(path)
    chosen = (
        files[0].parent if is_slices and len(files) > 1 else files[0]
        for (is_slices, _), files in scans.items()
    )
    return sorted(chosen, key=is_one_dicom_file)  # Contours must come after their images.


def is_one_dicom_file(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() != ".zip" and format_name(path) == "dicom"


def read_file(
    path: Path,
    opened_with: Sequence[Path] = (),
    as_list: bool = True,
    grids: Mapping[Grid, str] | None = None,
    **stated: Any,
) -> FileContents:
    """A scan or a result comes as items that know which file they are from.

    A table of several spectra is a cohort to step through, if the window can show it `as_list`.
    An RTSTRUCT has no grid of its own, and is drawn on one of the open images' `grids`.
    """
    try:
        value = opened(path, **stated)
    except InputError as error:
        if isinstance(error, UnstatedError) or not (grids and is_one_dicom_file(path)):
            raise
        value = read_outline(path, grids, stated.get("select"))
    is_table = isinstance(value, Spectra) and is_cohort_table(path) and open_dimensions(value)
    if is_table and as_list and not stated:
        return read_cohort(path)
    if isinstance(value, Cohort | Model):
        return value
    origin = Origin.of(path, opened_with)
    if series := str(stated.get("select", {}).get("series", "")):
        origin = replace(origin, series=series)
        if isinstance(value, Volume):  # The folder's name and identity are those of all its series.
            value = replace(value, name=_series_name(series, value))
            origin = replace(origin, dicom=value.identity if any(value.identity) else origin.dicom)
    return [replace(item, origin=origin) for item in items_of(value)]


def _series_name(label: str, image: Volume) -> str:
    """What its description says that it is. The description itself may name a person."""
    number, _, description = label.partition(":")
    kind = Channel.named(plain_name(description)).kind or ("dwi" if image.b_values else None)
    return {"contrast-t1": "t1c", "high-b": "high_b", None: f"series_{number}"}.get(kind, str(kind))


def brain_sample() -> list[Any]:
    from napari_mrs.phantoms import brain

    return _sample(brain())


def prostate_sample() -> list[Any]:
    from napari_mrs.phantoms import prostate

    return _sample(prostate())


def _sample(value: Case) -> list[Any]:
    items, case = items_of(value), OpenCase(value.name)
    return [layer_data(item, case) for item in _for_napari(items)]


def _for_napari(items: list[Item]) -> list[Item]:
    """The items from the bottom up, with a display ready to take in their layers."""
    # napari does not tell a reader which viewer it reads for. Watching the wrong one is harmless.
    if viewer := current_viewer():
        Display.of(viewer)
    return sorted(items, key=stack_height)


def write_labels(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    return _write(path, data, attributes, "labels")


def write_image(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    return _write(path, data, attributes, "image")


def _write(path: str, data: Any, attributes: dict[str, Any], layer_type: str) -> list[str]:
    """Write a layer in its source's own geometry, whatever the view."""
    item = shown_item(data, attributes.get("metadata", {}))
    value = item.value if item else value_of(Layer.create(data, attributes, layer_type))
    if item and isinstance(value, Result):
        if item.role == "uncertainty":
            value = Volume(item.array, value.affine, simulated=value.simulated)
        else:
            value = value.volume("labels" if item.role == "labels" else "probabilities")
    elif item and item.role == "outline":
        value = as_outline(item.volume)
    if not path.endswith((".nii", ".nii.gz")):
        path = f"{path.removesuffix('.gz')}.nii.gz"
    return [str(save(value, path, overwrite=True))]  # napari's dialog has asked.
