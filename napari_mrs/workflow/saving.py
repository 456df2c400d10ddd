"""`save`: one way out for every kind of value."""

from os import PathLike
from pathlib import Path

from napari_mrs.data import Case, Cohort, Entry, Model, Result, Spectra, Volume
from napari_mrs.errors import InputError
from napari_mrs.io import nifti
from napari_mrs.io.cohort import write_cohort
from napari_mrs.io.model_file import write_state
from napari_mrs.io.mrs import nifti_mrs
from napari_mrs.io.result_folder import read_result, result_files, safe_name, write_result
from napari_mrs.report import case_picture, case_report

from .cases.sources import check_distinct
from .models import model_state


def save(
    value: Result | Model | Spectra | Volume | Cohort | list[Case],
    path: str | PathLike[str],
    *,
    overwrite: bool = False,
) -> Path:
    """Write a value whole or not at all. Replacing what is there needs `overwrite`.

    A result goes into the folder `path`, a model into a model file, spectra into NIfTI-MRS, an
    image into NIfTI and a cohort into a CSV table. Cases go into files beside their table.
    """
    path = Path(path).expanduser()
    if isinstance(value, Result):
        check_free(path, overwrite, taken=bool(result_files(path)))
        write_result(value, path, case_report(value, case_picture(value)))
        return path
    check_free(path, overwrite)
    if isinstance(value, Cohort | list) and path.suffix.lower() != ".csv":
        raise InputError(f"{path}: the name of a cohort's table must end in .csv")
    if isinstance(value, Model):
        write_state(model_state(value), path)
    elif isinstance(value, Spectra | Volume):
        check_nifti_name(path)
        if isinstance(value, Spectra):
            nifti_mrs.write(value, path)
        else:
            nifti.write(value, path)
    elif isinstance(value, Cohort):
        write_cohort(value, path)
    elif isinstance(value, list) and all(isinstance(case, Case) for case in value):
        check_distinct(value)
        entries = (_save_case(case, path.with_suffix(""), overwrite) for case in value)
        write_cohort(Cohort(tuple(entries)), path)
    else:
        raise InputError(f"cannot save a {type(value).__name__}")
    return path


def load_result(folder: str | PathLike[str]) -> Result:
    """Read a result back from the folder that `save` or ``napari-mrs apply`` wrote."""
    return read_result(Path(folder).expanduser())


def check_free(path: Path, overwrite: bool, taken: bool | None = None) -> None:
    if taken is None and path.is_dir():
        raise InputError(f"{path} is a folder; expected the name of a file")
    if (path.exists() if taken is None else taken) and not overwrite:
        raise InputError(f"{path} exists; --overwrite (overwrite=True) replaces it")


def check_nifti_name(path: Path) -> None:
    if not path.name.endswith((".nii", ".nii.gz")):
        raise InputError(f"{path}: the name must end in .nii or .nii.gz")


def _save_case(case: Case, folder: Path, overwrite: bool) -> Entry:
    parts = {
        "spectra": case.spectra,
        "anatomy": case.anatomy,
        **case.channels,
        "mask": case.mask,
        **case.truth,
        "histology": case.histology,
    }
    folder /= safe_name(case.name)
    files = {
        column: save(part, folder / f"{safe_name(column)}.nii.gz", overwrite=overwrite)
        for column, part in parts.items()
        if part is not None
    }
    return Entry(case.name, case.patient, files, case.label, notes=case.notes)
