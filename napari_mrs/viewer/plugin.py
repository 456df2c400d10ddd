"""Files and sample data into layers, and layers into files: napari's entry points."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from napari import current_viewer
from napari.layers import Layer

from napari_mrs.data import Cohort, Result, Volume
from napari_mrs.errors import InputError
from napari_mrs.pipeline import save

from .actions.cohort import scan_contents
from .actions.opening import can_open, one_a_scan, read_file
from .layers.content import KEY, Content, value_of
from .layers.looks import contents
from .state.workspace import workspace

_NO_LAYERS = [(None,)]  # napari's sign that a file was read and gave none


def get_reader(path: str | list[str]) -> Callable[[Any], list[Any]] | None:
    paths = [path] if isinstance(path, str) else path
    return read_layers if all(can_open(Path(each)) for each in paths) else None


def read_layers(path: str | list[str]) -> list[Any]:
    """The layers for some files. They lie in the scanner's frame until a workspace aligns them."""
    paths = one_a_scan(map(Path, [path] if isinstance(path, str) else path))
    if viewer := current_viewer():
        from .widgets.questions import asking
        from .window import present
    found: list[Content] = []
    for each in paths:
        reading = partial(read_file, each, paths)
        read = asking(reading) if viewer else reading()
        if isinstance(read, list):
            found += _for_napari(read)
        elif viewer and read is not None:
            present(viewer, read, each.name)
        elif isinstance(read, Cohort):
            found += _for_napari(scan_contents(read[0]))
        elif read is not None:
            raise InputError(f"{each}: a model has no layers; read it with load_model")
    return [content.layer_in() for content in found] or _NO_LAYERS


def _for_napari(new: list[Content]) -> list[Content]:
    # napari does not tell a reader which viewer it reads for. Watching the wrong one is harmless.
    if viewer := current_viewer():
        workspace(viewer)
    return sorted(new, key=lambda content: content.height)


def brain_sample() -> list[Any]:
    from napari_mrs.phantoms import brain

    return [content.layer_data() for content in _for_napari(contents(brain()))]


def prostate_sample() -> list[Any]:
    from napari_mrs.phantoms import prostate

    return [content.layer_data() for content in _for_napari(contents(prostate()))]


def write_labels(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    return _write(path, data, attributes, "labels")


def write_image(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    return _write(path, data, attributes, "image")


def _write(path: str, data: Any, attributes: dict[str, Any], layer_type: str) -> list[str]:
    """Write a layer in its source's own geometry, whatever the view."""
    shown = attributes.get("metadata", {}).get(KEY)
    if shown is None or shown.placement.data is not data:
        value = value_of(Layer.create(data, attributes, layer_type))
    elif isinstance(value := shown.content.value, Result):
        value = _part_of(value, shown.content.role, shown.content.array)
    assert not isinstance(value, Result)
    if not path.endswith((".nii", ".nii.gz")):
        path = f"{path.removesuffix('.gz')}.nii.gz"
    # napari's dialog has asked before it replaces a file.
    return [str(save(value, path, overwrite=True))]


def _part_of(result: Result, role: str, array: Any) -> Volume:
    if role == "uncertainty":
        return Volume(array, result.affine, simulated=result.simulated)
    return result.volume("labels" if role == "labels" else "probabilities")
