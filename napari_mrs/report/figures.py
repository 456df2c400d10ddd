"""Any `Plot`, for a file or a study's report: drawn by matplotlib, or written as its numbers.

The reports of cases and validations use `charts`, as importing matplotlib takes half a second.
"""

import base64
import io
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np

from napari_mrs.data import KNOWN_ORDERS, Plot, Series, Table, class_colours
from napari_mrs.errors import InputError
from napari_mrs.io import check_free, replacing, write_table

_STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,  # A name with a dollar sign stays text.
    "svg.hashsalt": "",
}


def save_plot(plot: Plot, path: str | PathLike[str], *, overwrite: bool = False) -> Path:
    """Write a plot as a picture, or its numbers as a table, and return the path.

    Parameters
    ----------
    plot
        What a study, a method or `tofts_plot` gave.
    path
        A name that ends in ``.svg``, ``.png`` or ``.csv``.
    overwrite
        Whether to replace what is already there.
    """
    path = Path(path).expanduser()
    kind = path.suffix.lower()
    if kind not in (".svg", ".png", ".csv"):
        raise InputError(f"{path}: the name must end in .svg, .png or .csv")
    check_free(path, overwrite)
    if kind == ".csv":
        write_table(_numbers(plot), path)
    else:
        with replacing(path) as draft:
            draft.write_bytes(figure_bytes(plot, "svg" if kind == ".svg" else "png"))
    return path


def _numbers(plot: Plot) -> Table:
    """A column a curve if all share their x, and otherwise a row a point."""
    x_name, y_name = plot.x_label or "x", plot.y_label or "y"
    curves: list[tuple[str, list[object], list[object]]] = []
    for series in plot.series:
        name, x, y = series.label or y_name, np.asarray(series.x), series.y
        if series.kind == "boxes":
            x, y = np.repeat(x, [len(box) for box in y]), np.concatenate(y)
        named = {f"{name} lower": y[0], f"{name} upper": y[1]} if series.kind == "band" else {}
        for label, values in (named or {name: y}).items():
            curves.append((label, x.tolist(), np.asarray(values).tolist()))
    names = [x_name, *(name for name, _, _ in curves)]
    if curves and len(set(names)) == len(names) and all(x == curves[0][1] for _, x, _ in curves):
        rows = zip(curves[0][1], *(y for _, _, y in curves), strict=True)
        return [dict(zip(names, row, strict=True)) for row in rows]
    return [
        {"series": name, x_name: x, y_name: y}
        for name, xs, ys in curves
        for x, y in zip(xs, ys, strict=True)
    ]


def figure_url(plot: Plot) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(figure_bytes(plot, 'svg')).decode()}"


def figure_bytes(plot: Plot, kind: Literal["svg", "png"]) -> bytes:
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(4.7, 3.9), layout="constrained")
        axes = figure.add_subplot(xlabel=plot.x_label, ylabel=plot.y_label)
        axes.set_title(plot.title, wrap=True, fontsize=10)
        grouped = [series for series in plot.series if series.kind in ("bars", "boxes")]
        names = list(dict.fromkeys(str(name) for series in grouped for name in series.x))
        colours = _colours([series.label for series in plot.series])
        marks: dict[str, Any] = {}
        for series in plot.series:
            place = (grouped.index(series), len(grouped)) if series in grouped else (0, 1)
            marks.setdefault(
                series.label, _draw(axes, series, colours[series.label], names, *place)
            )
        if names:
            slanted: Any = {"rotation": 40, "ha": "right"} if len("".join(names)) > 45 else {}
            axes.set_xticks(range(len(names)), names, **slanted)
        if plot.x_label == "ppm":
            axes.xaxis.set_inverted(not names)
        marks.pop("", None)
        if marks:
            style: Any = {"frameon": False, "fontsize": 8, "ncols": 2 + (max(map(len, marks)) < 18)}
            figure.legend(marks.values(), marks, loc="outside lower center", **style)
        buffer = io.BytesIO()
        unstamped = ("Date", "Creator", "Type", "Format") if kind == "svg" else ("Software",)
        figure.savefig(buffer, format=kind, dpi=200, metadata=dict.fromkeys(unstamped))
    return buffer.getvalue()


def _colours(labels: Sequence[str]) -> dict[str, Any]:
    named = [label for label in dict.fromkeys(labels) if label]
    colours: dict[str, Any] = {label: f"C{index % 10}" for index, label in enumerate(named)}
    for classes in KNOWN_ORDERS:
        if set(named) & set(classes[1:]):
            others = [label for label in named if label not in classes]
            colours = {label: ("k", "C1", "C4", "C7")[at % 4] for at, label in enumerate(others)}
            darker = 0.8 * class_colours(classes)  # for a white page
            colours |= dict(zip(classes, darker, strict=True))
    return colours | {"": "0.6" if named else "C0"}


def _draw(axes: Any, series: Series, colour: Any, names: list[str], slot: int, slots: int) -> Any:
    if series.kind == "line":
        return axes.plot(series.x, series.y, color=colour, linewidth=1.2)[0]
    if series.kind == "points":
        return axes.scatter(series.x, series.y, color=colour, s=14)
    if series.kind == "band":
        return axes.fill_between(series.x, *series.y, color=colour, alpha=0.2, linewidth=0)
    width = 0.8 / slots
    at = np.array([names.index(str(name)) for name in series.x]) + (slot + 0.5) * width - 0.4
    if series.kind == "bars":
        return axes.bar(at, series.y, width, color=colour)
    style = {"boxprops": {"facecolor": colour, "alpha": 0.6}, "medianprops": {"color": "k"}}
    boxes = axes.boxplot(
        list(series.y),
        positions=at,
        widths=0.85 * width,
        patch_artist=True,
        flierprops={"ms": 2},
        **style,
    )
    return boxes["boxes"][0]
