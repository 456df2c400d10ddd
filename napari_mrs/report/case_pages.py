"""A case's report, and the smaller pictures of it that other pages show."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup
from PIL import Image

from napari_mrs.data import Finding, LeftOut, Result, finding_of
from napari_mrs.io import replacing

from .charts import Line, spectrum_chart
from .fits import peaks_of
from .grid_pictures import class_panel
from .lesion_pictures import (
    GAP,
    further_figure,
    further_rows,
    key_panels,
    legend,
    main_figure,
    planes_through,
)
from .pages import render
from .panels import SIDE, Panel, figure
from .spectra_pages import grid_report, voxel_report
from .subject import Subject
from .tables import (
    Column,
    counted,
    figures,
    heading_of,
    lesion_columns,
    partly_covered,
    pet_channels,
)

_PICTURE_SIDE = 320


def case_report(subject: Subject) -> str:
    if subject.is_spectral:
        return voxel_report(subject) if subject.is_single_voxel else grid_report(subject)
    result, noun = subject.result, "Candidate" if subject.lists_candidates else "Lesion"
    left_out = result.left_out_counts if result else {}
    return render(
        "images.html",
        subject=subject,
        finding=finding(subject),
        noun=noun,
        main=main_figure(subject),
        legend=legend(subject),
        further=further_figure(subject, noun),
        has_next_below=subject.is_pet_alone and bool(further_rows(subject)),
        columns=lesion_columns(subject, noun) if subject.table else [],
        in_all=_in_all(subject.totals) if len(subject.table) > 1 and noun == "Lesion" else "",
        partial=partly_covered(subject.table),
        classes=_class_columns(result) if result and subject.lesions is None else [],
        left_out={why: n for why, n in left_out.items() if why != LeftOut.OUTSIDE_MASK.words},
    )


def bare_report(subject: Subject) -> str:
    """The finding alone, in place of a report that could not be drawn."""
    return render("bare.html", subject=subject, finding=finding(subject))


def finding(subject: Subject) -> Finding:
    """A result's verdict, or what an outline comes to."""
    if subject.result:
        return finding_of(subject.result)
    if not (count := len(subject.table)):
        return Finding("No lesion outlined")
    volume = subject.totals.get("volume_ml")
    return Finding(
        f"{counted(count, 'lesion')} outlined" + f" ({figures(volume)} mL)" * bool(volume)
    )


def case_picture(subject: Subject) -> Markup:
    """A row of planes, which show any truth too, or a single voxel's spectrum."""
    if subject.is_single_voxel:
        assert subject.result
        if (prepared := subject.result.scans.prepared) is None:
            return Markup()
        line = Line(prepared.spectrum.real.ravel())
        return spectrum_chart(prepared.ppm, [line], peaks_of(subject.result), (340, 130))
    parts = [each.svg(at * (SIDE + GAP), 0, SIDE) for at, each in enumerate(_panels(subject))]
    return figure(parts, 3 * SIDE + 2 * GAP, SIDE, f"The map of {subject.name}")


def thumbnail(subject: Subject, side: int) -> Image.Image:
    return _panels(subject, 1)[0].pixels(side)


def write_pictures(subjects: Sequence[Subject], path: Path) -> None:
    """Write the planes of some cases side by side, as one image file."""
    planes = [each.pixels(_PICTURE_SIDE) for subject in subjects for each in _panels(subject)]
    with replacing(path) as draft:
        Image.fromarray(np.hstack([*map(np.asarray, planes)])).save(draft)


def _panels(subject: Subject, most: int = 3) -> list[Panel]:
    if subject.is_spectral:
        return [class_panel(subject)]
    planes, truth = planes_through(subject), subject.truth
    if truth is not None and not all(plane.cut(truth).any() for plane in planes) and truth.any():
        planes = planes_through(subject, voxels=np.argwhere(truth))
    return key_panels(subject, planes[:most])


def _in_all(totals: Mapping[str, Any]) -> str:
    columns = ["volume_ml", *(f"{name}_tlg" for name in pet_channels(totals))]
    sums = [(figures(totals[c]), *heading_of(c, totals)) for c in columns if totals.get(c)]
    said = [f"{value} mL" if unit == "mL" else f"{name} {value}" for value, name, unit in sums]
    return f"In all {' and '.join(said)}." if said else ""


def _class_columns(result: Result) -> list[Column]:
    counts = result.class_counts.values()
    columns = [
        Column("Class", "", result.classes, True),
        Column("Voxels", "", [*map(figures, counts)]),
    ]
    if result.affine is not None:
        columns.append(Column("Volume", "mL", [figures(n * result.grid.voxel_ml) for n in counts]))
    return columns
