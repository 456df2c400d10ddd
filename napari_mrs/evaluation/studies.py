"""Running a paper's experiment, which a plugin offers through the ``mrs_studies`` hook."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from napari_mrs.batch import check_not_inputs, input_files, writing_to
from napari_mrs.data import Findings
from napari_mrs.errors import OVERWRITE, InputError
from napari_mrs.io import (
    REPORT,
    fingerprint,
    publish,
    read_cohort,
    safe_name,
    write_json,
    write_table,
)
from napari_mrs.methods import Parameter, checked_settings, package_errors, parameters_of, studies
from napari_mrs.pipeline import Cases, as_sources, core_versions, load_case
from napari_mrs.report import study_report

from .validation import FORMAT_VERSION, METRICS

# What every study passes on to `evaluate` or `samples`.
_RUN_OPTIONS = ("channels", "order", "seed", "jobs", "scheduler")


def study_parameters(name: str) -> dict[str, Parameter]:
    """A study's own parameters, which follow the cohort."""
    own = list(parameters_of(studies().load(name)).items())[1:]
    return {key: parameter for key, parameter in own if key not in _RUN_OPTIONS}


def study_settings(name: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    return checked_settings(study_parameters(name), settings, f"the study {name}")


def run_study(
    name: str,
    cohort: Cases,
    output: str | PathLike[str] | None = None,
    *,
    overwrite: bool = False,
    command: str = "",
    **options: Any,
) -> Findings:
    """Run an installed study, such as a paper's experiment.

    Parameters
    ----------
    name
        The study, as ``napari-mrs methods`` lists it.
    cohort
        A cohort, the path of its table, or cases in memory.
    output
        A folder for its report and tables.
    overwrite
        Whether to replace what is already there.
    command
        A command line for the report to quote.
    **options
        The study's own parameters, or `train`'s channels, order, seed, jobs and scheduler.
    """
    study = studies().load(name)
    offer = studies().offers[studies().spelt(name)]
    cohort = read_cohort(cohort) if isinstance(cohort, str | PathLike) else cohort
    run = {key: options.pop(key) for key in _RUN_OPTIONS if key in options}
    options = run | study_settings(name, options)
    folder = None if output is None else Path(output).expanduser().absolute()

    def replaced(folder: Path, names: list[str]) -> list[Path]:
        old = [folder / name for name in names if (folder / name).exists()]
        check_not_inputs(old, input_files(cohort))
        if old and not overwrite:
            raise InputError(f"{old[0]} exists", OVERWRITE)
        return old

    if folder:
        replaced(folder, [METRICS, REPORT])
    with writing_to(folder, fingerprint(name)) as cache:
        with package_errors(offer.package, name):
            findings = study(cohort, **options)
            if not isinstance(findings, Findings):
                raise TypeError(f"a study must return Findings; got {type(findings).__name__}")
        if folder:
            draft = cache.folder / "output"
            versions = core_versions() | {offer.package: offer.version}
            provenance = {
                "study": name,
                "command": command,
                "options": options,
                "versions": versions,
                "simulated": _is_simulated(cohort),
            }
            content = {
                "title": findings.title,
                "summary": findings.summary,
                "tables": findings.tables,
            }
            write_json(
                {"format_version": FORMAT_VERSION, **content, "provenance": provenance},
                draft / METRICS,
            )
            for key, table in findings.tables.items():
                write_table(table, draft / f"{safe_name(key)}.csv")
            (draft / REPORT).write_text(study_report(findings, provenance), encoding="utf-8")
            publish(
                draft, folder, replaced(folder, [f.name for f in draft.iterdir()]), last=METRICS
            )
    return findings


def _is_simulated(cohort: Cases) -> bool:
    """By its first scan, as a study reads the cases itself."""
    first = as_sources(cohort)[0]
    case = load_case(first, {"spectra", *list(first.channels)[:1]})
    return any(scan.simulated for scan in (case.spectra, *case.channels.values()) if scan)
