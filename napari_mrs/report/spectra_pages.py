"""The report of a grid of spectra, and that of a single voxel."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup

from napari_mrs.data import LeftOut, Result, class_colours, finding_of, left_out_colour

from . import acquisition
from .charts import INK, Line, scatter_chart, spectrum_chart
from .grid_pictures import Index, Voxel, grid_figure, grid_legend, telling_voxels, voxel_figure
from .lesion_pictures import Key
from .pages import render
from .subject import Subject
from .svg import css
from .tables import figures, lesion_columns, position

_LESIONS_LISTED = 4
_GREY = (0.6, 0.6, 0.6)


class _Spectrum(NamedTuple):
    title: str
    about: str
    chart: Markup
    legend: list[Key]
    ratios: list[str]


def grid_report(subject: Subject) -> str:
    result = subject.result
    assert result
    index = _index(result)
    marked = telling_voxels(result, index)
    columns = lesion_columns(subject, "Lesion", _LESIONS_LISTED) if subject.table else []
    reasons = [
        Key(f"{count:,} {LeftOut(code).words}", left_out_colour(LeftOut(code)))
        for code, count in enumerate(np.bincount(result.left_out.ravel()))
        if code and count
    ]
    classified = result.labels > 0
    quality = {"Classified:": f"{classified.sum():,} of {classified.size:,} voxels"}
    return render(
        "grid.html",
        subject=subject,
        finding=finding_of(result),
        main=grid_figure(subject, index, marked),
        legend=grid_legend(subject),
        has_bounds=index and index.is_bound is not None and index.is_bound.any(),
        voxels=[s for mark in marked.items() if (s := _spectrum(result, *mark, (340, 165)))],
        columns=columns,
        quality=quality | _quality(result, classified),
        reasons=reasons,
        paragraph=acquisition.paragraph(result),
    )


def voxel_report(subject: Subject) -> str:
    result = subject.result
    assert result
    quality, scan = _quality(result, np.ones((1, 1, 1), bool)), result.scans.spectra
    if scan:
        stated = {
            "Field": acquisition.field(scan),
            "Echo time": acquisition.milliseconds(scan.echo_time),
            "Sequence": acquisition.sequence(scan),
        }
        quality |= {name: value or "not stated" for name, value in stated.items()}
    if result.affine is not None:
        quality["Voxel"] = acquisition.size_mm(result.affine)
        quality["Centre, RAS mm"] = position(result.affine[:3, 3].tolist())
    colours, scatter = on_paper(result.classes), None
    if among := result.scans.among_training:
        groups = [
            (among.points[among.labels == k], css(colours[k] if k >= 0 else _GREY))
            for k in np.unique(among.labels)
        ]
        scatter = scatter_chart(groups, among.here)
    chances = [f" {p:.2f}" if np.isfinite(p) else "" for p in result.probabilities.ravel()]
    names = [name + chance for name, chance in zip(result.classes, chances, strict=True)]
    return render(
        "voxel.html",
        subject=subject,
        finding=finding_of(result),
        main=voxel_figure(subject),
        voxel=_spectrum(result, "", (0, 0, 0), (700, 230)),
        ratios={},
        amounts={},
        quality=quality,
        probabilities=[*map(Key, names, colours)] if scatter or any(chances) else [],
        scatter=scatter,
        paragraph=acquisition.paragraph(result),
    )


def on_paper(classes: tuple[str, ...]) -> Any:
    """The classes' colours, darkened for a white page."""
    return 0.8 * class_colours(classes)


def peaks_of(result: Result) -> Mapping[str, float]:
    return {}


def _index(result: Result) -> Index | None:
    """The method's own map if one bears its name, and otherwise Cho/NAA."""
    if (name := result.provenance.get("method", "")) in result.maps:
        return Index(name.upper(), result.maps[name])
    return None


def _spectrum(result: Result, letter: str, voxel: Voxel, size: tuple[int, int]) -> _Spectrum | None:
    if (prepared := result.scans.prepared) is None or not prepared.spectrum[voxel].any():
        return None
    if label := result.labels[voxel]:
        about = (
            f"{result.classes[label - 1]} {figures(float(result.probabilities[voxel][label - 1]))}"
        )
    else:
        about = f"left out: {LeftOut(result.left_out[voxel]).words}"
    about = f"voxel {', '.join(map(str, voxel))}; {about}"
    titles = {"a": "Most abnormal", "b": "Normal tissue"}
    title = (
        f"{letter}: {titles.get(letter)}" if any(result.roles) and result.labels.any() else letter
    )
    chart = spectrum_chart(
        prepared.ppm, [Line(prepared.spectrum[voxel].real, INK)], peaks_of(result), size
    )
    return _Spectrum(title, about, chart, [], [])


def _quality(result: Result, among: Any) -> dict[str, str]:
    names = {"snr": "SNR", "linewidth_hz": "Linewidth, Hz"}
    found = {
        name: acquisition.spread(result.maps[k][among])
        for k, name in names.items()
        if k in result.maps
    }
    return {name: value for name, value in found.items() if value}
