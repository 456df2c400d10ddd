"""The report of a grid of spectra, and that of a single voxel."""

from typing import NamedTuple

import numpy as np

from napari_mrs.data import Array, LeftOut, Result, class_colours, finding_of, left_out_colour

from . import acquisition
from .charts import scatter_chart
from .fits import Spectrum, Voxel, concentrations_of, ratios_of, spectrum_of
from .grid_pictures import Index, grid_figure, grid_legend, voxel_figure, voxels_to_show
from .lesion_pictures import Key
from .pages import render
from .subject import Subject
from .svg import css
from .tables import Column, figures, lesion_columns, position, ratio_name

_LESIONS_LISTED = 4
_USUAL_INDEX = "tcho_tnaa"
_OF_LESIONS = ("tcho_tnaa", "mean"), ("tcho_tnaa", "max"), ("tcho_tcr", "mean")
_GREY = (0.6, 0.6, 0.6)


class _Marked(NamedTuple):
    title: str
    about: str
    spectrum: Spectrum
    ratios: dict[str, str]


def grid_report(subject: Subject) -> str:
    result = subject.result
    assert result
    indices = _indices(result)
    marked = voxels_to_show(result, next(iter(indices), None))
    columns = lesion_columns(subject, "Lesion", _LESIONS_LISTED) if subject.table else []
    reasons = [
        Key(f"{count:,} {LeftOut(code).words}", left_out_colour(LeftOut(code)))
        for code, count in enumerate(np.bincount(result.left_out.ravel()))
        if code and count
    ]
    return render(
        "grid.html",
        subject=subject,
        finding=finding_of(result),
        main=grid_figure(subject, indices, marked),
        legend=grid_legend(subject),
        has_bounds=any(index.is_bound is not None and index.is_bound.any() for index in indices),
        voxels=[shown for mark in marked.items() if (shown := _marked(result, *mark))],
        columns=columns + _ratio_columns(subject),
        classified=np.count_nonzero(result.labels),
        quality=_quality(result, result.labels > 0),
        reasons=reasons,
        paragraph=acquisition.paragraph(result),
    )


def voxel_report(subject: Subject) -> str:
    result, voxel = subject.result, (0, 0, 0)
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
        quality["Centre, RAS"] = f"{position(result.affine[:3, 3].tolist())} mm"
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
        spectrum=spectrum_of(result, voxel, (700, 230 if subject.images else 300)),
        ratios=ratios_of(result, voxel),
        amounts=concentrations_of(result, voxel),
        quality=quality,
        probabilities=[*map(Key, names, colours)] if scatter or any(chances) else [],
        scatter=scatter,
        paragraph=acquisition.paragraph(result),
    )


def on_paper(classes: tuple[str, ...]) -> Array:
    """The classes' colours, darkened for a white page."""
    return 0.8 * class_colours(classes)


def _indices(result: Result) -> list[Index]:
    """The method's own map if one bears its name, and Cho/NAA."""
    found = []
    if (name := result.provenance.get("method", "")) in result.maps:
        found.append(Index(name.upper(), result.maps[name]))
    if (values := result.maps.get(_USUAL_INDEX)) is not None:
        found.append(Index(ratio_name(_USUAL_INDEX), values, _bounds(result, _USUAL_INDEX)))
    return [index for index in found if np.isfinite(index.values).any()]


def _bounds(result: Result, ratio: str) -> Array:
    return result.maps.get(f"{ratio}_bound", np.zeros(result.labels.shape)) > 0


def _marked(result: Result, letter: str, voxel: Voxel) -> _Marked | None:
    if (spectrum := spectrum_of(result, voxel, (340, 160))) is None:
        return None
    if label := result.labels[voxel]:
        about = f"{result.classes[label - 1]} {result.probabilities[voxel][label - 1]:.2f}"
    else:
        about = f"left out: {LeftOut(result.left_out[voxel]).words}"
    title = f"Voxel {letter}"
    if any(result.roles) and result.labels.any():
        is_normal = label and result.roles[label - 1] == "normal"
        first = "Least normal" if is_normal else "Most abnormal"
        title = f"{letter}: {first if letter == 'a' else 'Normal tissue'}"
    where = ", ".join(map(str, voxel))
    return _Marked(title, f"voxel {where}; {about}", spectrum, ratios_of(result, voxel))


def _ratio_columns(subject: Subject) -> list[Column]:
    """A lesion's ratio is a lower bound if that of any of its voxels is."""
    assert subject.result
    rows, columns = subject.table[:_LESIONS_LISTED], []
    for ratio, what in _OF_LESIONS:
        if rows and f"{ratio}_{what}" in rows[0]:
            bounds = _bounds(subject.result, ratio)
            signs = ["> " * bool(bounds[*subject.voxels_of(at).T].any()) for at in range(len(rows))]
            cells = [
                s + figures(row[f"{ratio}_{what}"]) for s, row in zip(signs, rows, strict=True)
            ]
            columns.append(Column(ratio_name(ratio), what, cells))
    return columns


def _quality(result: Result, among: Array) -> dict[str, str]:
    names = {"snr": ("SNR", ""), "linewidth_hz": ("Linewidth", " Hz")}
    found = {
        name: acquisition.spread(result.maps[key][among], unit)
        for key, (name, unit) in names.items()
        if key in result.maps
    }
    return {name: value for name, value in found.items() if value}
