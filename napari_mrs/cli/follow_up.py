"""The command that compares two visits."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import napari_mrs as mrs

from . import options as o

_VISIT = "The earlier visit: a result's folder, a cohort table with outlines, an outline or a scan."


def compare(
    before: Annotated[Path, Argument(metavar="BEFORE", help=_VISIT)],
    after: Annotated[Path, Argument(metavar="AFTER", help="The later visit, in the same form.")],
    output: o.Folder,
    *,
    scans: Annotated[
        tuple[Path, Path] | None,
        Option(metavar="BEFORE AFTER", help="Their scans, if the visits are results or outlines."),
    ] = None,
    aligned: Annotated[
        bool, Option("--aligned", help="The visits are already aligned: do not register.")
    ] = False,
    order: o.Order = None,
    by_value: o.ByValue = None,
    jobs: o.Jobs = 1,
    scheduler: o.Scheduler = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Measure the change in each lesion between two visits."""
    rows = mrs.compare_cohorts(
        before,
        after,
        output,
        scans=scans,
        aligned=aligned,
        order=order,
        by_value=by_value,
        jobs=jobs,
        scheduler=scheduler,
        overwrite=overwrite,
    )
    for row in rows:
        if row["status"] == "ok":
            print(f"{row['case']}: {row['message']}.")
            print(f"  {row['alignment']} {row['remarks']}".rstrip())
        elif row["status"] == "skipped":
            print(f"{row['case']}: {row['message']}")
    reports = "report.html" if len(rows) == 1 else "a folder for each case"
    print(f"Wrote lesions.csv, cases.csv and {reports} in {output}.")
    if any(row["status"] == "failed" for row in rows):
        raise Exit(1)
