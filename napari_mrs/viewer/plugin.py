"""Files and sample data into layers, and layers into files: napari's entry points."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from napari import current_viewer
from napari.layers import Layer

from napari_mrs.data import Case, Cohort, Model, Result, Spectra, Volume
from napari_mrs.errors import InputError, UnstatedError
from napari_mrs.io.formats import format_name, format_of
from napari_mrs.io.model_file import is_model_file
from napari_mrs.io.result_folder import read_summary
from napari_mrs.workflow.cases.loading import load_case
from napari_mrs.workflow.opening import Opened, is_cohort_table, opened
from napari_mrs.workflow.saving import save

from .layers.content import KEY, Content, value_of
from .layers.looks import contents
from .state.workspace import workspace

_NO_LAYERS = [(None,)]  # napari's sign that a file was read and gave none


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


def get_reader(path: str | list[str]) -> Callable[[Any], list[Any]] | None:
    paths = [path] if isinstance(path, str) else path
    return read_layers if all(can_open(Path(each)) for each in paths) else None


def read_layers(path: str | list[str]) -> list[Any]:
    """The layers for some files. They lie in the scanner's frame until a workspace aligns them."""
    window = current_viewer()
    layers = []
    for each in one_a_scan(map(Path, [path] if isinstance(path, str) else path)):
        value = opened_asking(each) if window else opened(each)
        if window and isinstance(value, Cohort | Model):
            from .window import present

            present(window, value, each.name)
        elif isinstance(value, Model):
            raise InputError(f"{each}: a model has no layers; read it with load_model")
        elif value is not None:
            shown = load_case(value[0]) if isinstance(value, Cohort) else value
            layers += [content.layer_in() for content in _contents(shown)]
    return layers or _NO_LAYERS


def opened_asking(path: Path) -> Opened | None:
    """None if the user declines to give what the file lacks."""
    from .widgets.questions import ask

    stated: dict[str, Any] | None = {}
    while stated is not None:
        try:
            return opened(path, **stated)
        except UnstatedError as error:
            stated = ask(error, stated)
    return None


def _contents(value: Spectra | Volume | Case | Result) -> list[Content]:
    # napari does not tell a reader which viewer it reads for. Watching the wrong one is harmless.
    if viewer := current_viewer():
        workspace(viewer)
    return sorted(contents(value), key=lambda content: content.height)


def brain_sample() -> list[Any]:
    from napari_mrs.phantoms import brain

    return [content.layer_data() for content in _contents(brain())]


def prostate_sample() -> list[Any]:
    from napari_mrs.phantoms import prostate

    return [content.layer_data() for content in _contents(prostate())]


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
