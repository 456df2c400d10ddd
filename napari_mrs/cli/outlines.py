"""The commands that take outlines further: measure and export."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import napari_mrs as mrs
from napari_mrs.errors import InputError

from . import options as o


class Format(StrEnum):
    seg = "seg"
    rtstruct = "rtstruct"
    map = "map"


def measure(
    cohort: o.CohortTable,
    output: o.Folder,
    *,
    annotations: Annotated[
        list[Path] | None,
        Option(metavar="DIR", help="Also measure the viewer's annotations in DIR. Repeatable."),
    ] = None,
    results: Annotated[
        list[Path] | None,
        Option(metavar="DIR", help="Also measure the results of 'apply' in DIR. Repeatable."),
    ] = None,
    channels: Annotated[
        str | None, Option(metavar="A,B", help="The images to measure; by default all.")
    ] = None,
    classes: o.Classes = None,
    order: o.Order = None,
    by_value: o.ByValue = None,
    selected: o.Selected,
    jobs: o.Jobs = 1,
    scheduler: o.Scheduler = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Measure each outline of a cohort, and how well its readers agree."""
    from napari_mrs.batch import AGREEMENT_TABLE, CASES_TABLE, LESIONS_TABLE

    rows = mrs.measure_cohort(
        o.cohort_from(cohort, classes, selected),
        output,
        annotations=annotations or (),
        results=results or (),
        channels=channels,
        order=order,
        by_value=by_value,
        jobs=jobs,
        scheduler=scheduler,
        overwrite=overwrite,
    )
    for row in rows:
        if row["status"] == "ok":
            said = f"{row['lesions']} lesion{'s' * (row['lesions'] != 1)}"
            said += f", {row['volume_ml']:.4g} mL" if row["volume_ml"] else ""
            said += f" ({row['remarks']})" * bool(row["remarks"])
            print(f"{row['case']}, {row['reader']}: {said}")
        elif row["status"] == "skipped":
            print(f"{row['case']}: no outline")
    names = [n for n in (LESIONS_TABLE, CASES_TABLE, AGREEMENT_TABLE) if (output / n).exists()]
    print(f"Wrote {', '.join(names)} in {output}. Open {output / 'report.html'}")
    if any(row["status"] == "failed" for row in rows):
        raise Exit(1)


def export(
    labels: Annotated[
        Path, Argument(metavar="RESULT|IMAGE", help="A result's folder, labels, or a map.")
    ],
    series: Annotated[
        Path, Argument(metavar="SERIES", help="The DICOM series that it belongs to.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The file to write.")],
    *,
    kind: Annotated[
        Format,
        Option(
            "--format", case_sensitive=False, help="DICOM SEG, RT Structure Set or Parametric Map."
        ),
    ] = Format.seg,
    normal: Annotated[
        bool | None, Option(help="Include normal tissue; by default only a SEG does.")
    ] = None,
    order: o.Order = None,
    name: Annotated[
        str | None, Option(help="For a map: its title, or which of a result's maps or classes.")
    ] = None,
    resample: Annotated[
        bool, Option("--resample", help="For a map: put it on the series' grid.")
    ] = False,
    registered: Annotated[
        bool,
        Option("--registered", help="The series is another examination, but the two are aligned."),
    ] = False,
    selected: o.Selected,
    overwrite: o.Overwrite = False,
) -> None:
    """Write lesions or a map as DICOM, with the patient's identity."""
    from napari_mrs.batch import check_not_inputs
    from napari_mrs.io import check_free

    of_labels, of_map = o.given(normal=normal, order=order), o.given(name=name)
    of_map |= {"resample": True} if resample else {}
    if stray := of_labels if kind is Format.map else of_map:
        raise InputError(f"--{next(iter(stray))} does not go with --format {kind}")
    check_free(output, overwrite)
    check_not_inputs([output], [labels, series])
    value = mrs.load_result(labels) if (labels / "result.json").exists() else mrs.read(labels)
    if isinstance(value, mrs.Spectra):
        raise InputError(f"{labels}: expected labels or a map; found spectra")
    write = getattr(mrs, f"export_{kind}")
    write(value, series, output, registered=registered, **of_labels, **of_map, **selected)
    print(f"Wrote {output}")
