"""What `apply` writes of a whole cohort: its two tables and its overview."""

from collections.abc import Sequence
from pathlib import Path

from napari_mrs.data import Source, Table, simulation_note
from napari_mrs.io import (
    REPORT,
    SUMMARY,
    check_free,
    read_preview,
    replacing,
    safe_name,
    write_table,
)
from napari_mrs.parallel import Failure
from napari_mrs.report import Listed, Preview, overview

from .cases_table import CASES_TABLE, LESIONS_TABLE, case_row, merged

SUMMARIES = CASES_TABLE, LESIONS_TABLE, REPORT
_OF_OTHER_JOBS = SUMMARY, "metrics.json"


def check_summaries_free(output: Path, overwrite: bool) -> None:
    """Refuse to replace a report or a table of lesions that an earlier run did not write."""
    is_ours = (output / CASES_TABLE).exists() and not any(
        (output / n).exists() for n in _OF_OTHER_JOBS
    )
    for file in (output / LESIONS_TABLE, output / REPORT):
        check_free(file, is_ours or overwrite)


def write_summaries(
    output: Path, earlier: Table, sources: Sequence[Source], failures: Sequence[Failure | None]
) -> Table:
    """Write them from the cases' folders, and give the rows of `sources`."""
    is_done = {row["case"]: row.get("status") == "ok" for row in earlier}
    is_done |= {source.name: not failure for source, failure in zip(sources, failures, strict=True)}
    previews: dict[str, Preview] = {
        name: read_preview(output / safe_name(name)) if done else {}
        for name, done in is_done.items()
    }
    blank = {name: None for own in previews.values() for name in own.get("numbers", ())}
    table = []
    for source, failure in zip(sources, failures, strict=True):
        own = previews[source.name]
        numbers = {"finding": own.get("in_full"), **blank, **own.get("numbers", {})}
        table.append(case_row(source, output / safe_name(source.name), failure, numbers))
    # A spreadsheet may have rounded the earlier numbers, or given them decimal commas.
    rows = merged([row | previews[row["case"]].get("numbers", {}) for row in earlier], table)
    write_table(rows, output / CASES_TABLE)

    tables = [CASES_TABLE]
    if any("lesions" in own for own in previews.values()):
        tables.append(LESIONS_TABLE)
        lesions = [
            {"case": row["case"], **lesion} | simulation_note(own["simulated"], own)
            for row in rows
            for own in [previews[row["case"]]]
            for lesion in own.get("lesions", ())
        ]
        write_table(lesions, output / LESIONS_TABLE, ("case", "lesion", "class", "volume_ml"))
    listed = [Listed(r, previews[r["case"]], f"{safe_name(r['case'])}/{REPORT}") for r in rows]
    with replacing(output / REPORT) as draft:
        draft.write_text(overview(listed, tables), encoding="utf-8")
    return table
