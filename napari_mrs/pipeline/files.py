"""Opening and saving any value: a scan, a cohort, a model or a result."""

from os import PathLike
from pathlib import Path
from typing import Any, cast

from napari_mrs.data import Case, Change, Cohort, Entry, Model, Result, Spectra, Table, Volume
from napari_mrs.errors import InputError
from napari_mrs.io import (
    check_free,
    format_of,
    is_cohort_table,
    is_model_file,
    read,
    read_cohort,
    read_result,
    read_summary,
    result_files,
    safe_name,
    write,
    write_change,
    write_cohort,
    write_state,
    write_table,
)
from napari_mrs.report import change_report

from .cases import check_distinct
from .models import load_model, model_state
from .reporting import result_subject, write_with_report

Opened = Spectra | Volume | Cohort | Model | Result


def opened(path: Path, **stated: Any) -> Opened:
    """A table of spectra opens as spectra. The keywords are those of `read`."""
    if is_model_file(path):
        return load_model(path)
    if read_summary(path):
        return read_result(path)
    if is_cohort_table(path) and format_of(path) is None:
        return read_cohort(path)
    return read(path, **stated)


def save(
    value: Result | Change | Model | Spectra | Volume | Cohort | list[Case] | Table,
    path: str | PathLike[str],
    *,
    overwrite: bool = False,
) -> Path:
    """Write a value, whole or not at all, and return its path.

    Parameters
    ----------
    value
        A result or a change goes into a folder, a model into a model file, spectra into NIfTI-MRS,
        an image into NIfTI and a cohort into a CSV table. A list of cases goes into files beside
        their table. Rows, such as those of `measure`, go into a CSV file.
    path
        The file or folder to write.
    overwrite
        Whether to replace what is already there.
    """
    path = Path(path).expanduser()
    if isinstance(value, Result):
        check_free(path, overwrite, taken=bool(result_files(path)))
        write_with_report(result_subject(value), path)
        return path
    if isinstance(value, Change):
        write_change(value, path, change_report(value), overwrite)
        return path
    check_free(path, overwrite)
    if isinstance(value, Cohort | list) and path.suffix.lower() != ".csv":
        raise InputError(f"{path}: the name of a table must end in .csv")
    if isinstance(value, Model):
        write_state(model_state(value), path)
    elif isinstance(value, Spectra | Volume):
        check_nifti_name(path)
        write(value, path)
    elif isinstance(value, Cohort):
        write_cohort(value, path)
    elif isinstance(value, list) and all(isinstance(row, dict) for row in value):
        write_table(cast(Table, value), path)
    elif isinstance(value, list) and all(isinstance(case, Case) for case in value):
        check_distinct(cases := cast(list[Case], value))
        entries = (_save_case(case, path.with_suffix(""), overwrite) for case in cases)
        write_cohort(Cohort(tuple(entries)), path)
    else:
        raise InputError(f"cannot save a {type(value).__name__}")
    return path


def load_result(folder: str | PathLike[str]) -> Result:
    """Read a result back.

    Parameters
    ----------
    folder
        One case's folder, as `save` or ``napari-mrs apply`` wrote it.
    """
    return read_result(Path(folder).expanduser())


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
    return Entry(
        case.name, case.patient, files, case.label, notes=case.notes, patient_code=case.patient_code
    )
