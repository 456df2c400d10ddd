"""Writing an outline, or its table, in the forms that other programs take."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from napari_mrs.data import Case, Result, Volume, simulation_note
from napari_mrs.errors import InputError
from napari_mrs.io import check_free, write_table
from napari_mrs.pipeline import check_not_in_doubt, measure, save
from napari_mrs.volumes import resample_labels

from .finished import as_outline, outline_result


def save_lesions(
    labels: Result | Volume,
    case: Case,
    path: str | PathLike[str],
    *,
    on: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write lesions as a table, an outline or a result's folder, and return the path.

    Parameters
    ----------
    labels
        A result, an annotation or an outline.
    case
        The case whose channels are measured.
    path
        A name that ends in ``.csv`` for the table, or in ``.nii.gz`` for the outline. Any other is
        a folder.
    on
        The channel on whose grid to write the outline. By default it keeps its own.
    overwrite
        Whether to replace what is already there.
    """
    path = Path(path).expanduser()
    if path.suffix.lower() == ".csv":
        check_free(path, overwrite)
        check_not_in_doubt(labels)
        mark = (
            simulation_note(labels.simulated, labels.provenance)
            if isinstance(labels, Result)
            else {}
        )
        rows = [{"case": case.name, **row, **mark} for row in measure(labels, case)]
        write_table(rows, path, ("case", "lesion", "class", "volume_ml"))
        return path
    if path.name.endswith((".nii", ".nii.gz")):
        check_not_in_doubt(labels)
        return save(_on_channel(as_outline(labels), case, on), path, overwrite=overwrite)
    if isinstance(labels, Result):
        result = replace(labels, lesions=measure(labels, case))
    else:
        result = outline_result(labels, case)
    return save(result, path, overwrite=overwrite)


def _on_channel(outline: Volume, case: Case, name: str | None) -> Volume:
    if name is None:
        return outline
    if name not in case.channels:
        raise InputError(f"on must be one of {', '.join(case.channels)}; got {name!r}")
    grid = case.channels[name].grid
    array = resample_labels(outline.array, outline.grid, grid)
    return replace(outline, array=array, affine=grid.affine)
