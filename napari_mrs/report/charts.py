"""Spectra, scatter plots and ROC curves as SVG."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from napari_mrs.data import Array, Plot

from .svg import polyline, tag, text

INK = "#1c2430"
_UNITS = 10  # to a point of the drawing, so that whole numbers draw a smooth line
_THUMBNAIL = 380, 120


class Line(NamedTuple):
    values: Array  # (points,), or (2, points) for the band between two
    colour: str = INK
    width: float = 0.8


def spectrum_chart(
    ppm: Array,
    lines: Sequence[Line],
    peaks: Mapping[str, float],
    size: tuple[int, int] = (340, 170),
    limits: tuple[float, float] | None = None,
) -> Markup:
    """Lines over a falling ppm axis. `peaks` are named along the top."""
    width, height = _UNITS * np.array(size)
    top, bottom = 130 if peaks else 40, height - 150
    low, high = limits or (f([f(line.values) for line in lines]) for f in (np.nanmin, np.nanmax))

    def x(at: Array | float) -> Array:
        return 60 + (width - 120) * (ppm.max() - at) / np.ptp(ppm)

    def y(values: Array) -> Array:
        return top + (bottom - 40 - top) * (high - values) / ((high - low) or 1)

    parts = [tag("path", d=f"M60 {bottom}H{width - 60}", class_="axis")]
    step = next((s for s in (0.1, 0.2, 0.5, 1, 2, 5) if np.ptp(ppm) / s <= 9), 10)
    for tick in step * np.arange(np.ceil(ppm.min() / step - 1e-6), ppm.max() / step + 1e-6):
        parts.append(tag("path", d=f"M{x(tick):.0f} {bottom}v30", class_="axis"))
        if x(tick) < width - 330:
            parts.append(text(f"{tick + 0:.3g}", float(x(tick)), bottom + 120, "middle"))
    parts.append(text("ppm", width - 60, bottom + 120, "end"))
    for name, at in peaks.items():
        if ppm.min() < at < ppm.max():
            parts.append(tag("path", d=f"M{x(at):.0f} {top - 20}V{bottom}", class_="guide"))
            parts.append(text(name, float(x(at)), top - 45, "middle"))
    for values, colour, thickness in lines:
        if values.ndim == 2:
            around = polyline(np.r_[x(ppm), x(ppm)[::-1]], np.r_[y(values[0]), y(values[1])[::-1]])
            parts.append(tag("path", d=around, fill=colour, opacity=0.2))
        else:
            path = polyline(x(ppm), y(values))
            parts.append(tag("path", d=path, stroke=colour, stroke_width=_UNITS * thickness))
    return _chart(parts, width, height, "A spectrum")


def scatter_chart(groups: Sequence[tuple[Array, str]], here: Array) -> Markup:
    """Groups of points (n, 2), each with its colour, and a cross at one place."""
    width, height = 2100, 1500
    points = np.vstack([here, *(own for own, _ in groups)])
    low, span = points.min(axis=0), np.ptp(points, axis=0)

    def placed(own: Array) -> list[list[int]]:
        shares = (own - low) / np.where(span > 0, span, 1)
        return (shares * (width - 240, 240 - height) + (120, height - 120)).astype(int).tolist()

    parts = [tag("rect", x=5, y=5, width=width - 10, height=height - 10, class_="axis")]
    for own, colour in groups:
        dots = "".join(f"M{x} {y}h0" for x, y in placed(own))
        parts.append(tag("path", d=dots, stroke=colour, class_="dots"))
    ((x, y),) = placed(here[None])
    for colour, thickness in (("#fff", 56), (INK, 24)):
        cross = f"M{x - 85} {y}h170m-85-85v170"
        parts.append(tag("path", d=cross, stroke=colour, stroke_width=thickness))
    return _chart(parts, width, height, "This voxel among the training spectra")


def proportions_chart(plot: Plot, colours: Mapping[str, str]) -> Markup:
    """Lines and points on two axes from 0 to 1, with the diagonal. `colours` are by label."""
    left, top, side = 330, 200, 1800
    middle, bottom = side / 2, top + side
    parts = [
        text(plot.title, left + middle, top - 80, "middle", class_="heading"),
        text(plot.x_label, left + middle, bottom + 260, "middle"),
        text(plot.y_label, -top - middle, 90, "middle", transform="rotate(-90)"),
        tag("path", d=f"M{left} {top}v{side}h{side}", class_="axis"),
        tag("path", d=f"M{left} {bottom}l{side}-{side}", class_="guide"),
    ]
    for tick in np.linspace(0, 1, 6):
        across, down = left + side * tick, bottom - side * tick
        ticks = f"M{across:.0f} {bottom}v30M{left} {down:.0f}h-30"
        parts.append(tag("path", d=ticks, class_="axis"))
        parts.append(text(f"{tick:g}", across, bottom + 125, "middle"))
        parts.append(text(f"{tick:g}", left - 55, down + 30, "end"))
    for series in plot.series:
        x, y = left + side * np.array(series.x), bottom - side * np.array(series.y)
        if series.kind == "points":
            dots = "".join(map("M{:.0f} {:.0f}h0".format, x, y))
            parts.append(tag("path", d=dots, stroke=colours[series.label], class_="dots"))
        else:
            line = polyline(x, y)
            parts.append(tag("path", d=line, stroke=colours[series.label], stroke_width=11))
    return _chart(parts, left + side + 60, bottom + 300, plot.title)


def spectrum_thumbnail(values: Array) -> Markup:
    """A spectrum whose ppm rise, in few bytes. Each bin keeps its most extreme point."""
    (width, height), size = _THUMBNAIL, -(-len(values) // 190)
    bins = np.pad(values, (0, -len(values) % size), "edge").reshape(-1, size)
    kept = bins[np.arange(len(bins)), np.abs(bins - np.median(values)).argmax(axis=1)][::-1]
    y = 4 + (height - 8) * (kept.max() - kept) / (np.ptp(kept) or 1)
    path = tag("path", d=polyline(np.linspace(0, width - 2, len(kept)), y))
    return tag("svg", path, viewBox=f"0 0 {width} {height}", class_="trace")


def _chart(parts: Sequence[Markup], width: int, height: int, description: str) -> Markup:
    box = f"0 0 {width} {height}"
    return tag("svg", parts, viewBox=box, class_="chart", role="img", aria_label=description)
