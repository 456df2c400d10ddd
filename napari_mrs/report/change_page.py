"""The report of a change between two visits, on one page."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from markupsafe import Markup

from napari_mrs.data import Array, Change, Grid, Volume
from napari_mrs.volumes import resample, resample_labels

from .change_views import OUTLINE_COLOURS, VISITS, Shading, View, criteria, place_of, views_of
from .pages import render
from .panels import SIDE, Panel, Plane, colour_bar, figure
from .svg import css

_LISTED, _COLUMNS = 8, 6  # lesions, and measures of each
_ROWS, _GAP, _BAR = 3, 2, 11
_LEAST_VIEW_MM, _LESIONS_ACROSS = 130, 2.6
_SPECK = 0.02  # of the first lesion's volume


def change_report(change: Change) -> str:
    measures = [measure for measure in change.measures if measure.is_main]
    return render(
        "change.html",
        change=change,
        figure=_figure(change),
        colours=OUTLINE_COLOURS,
        measures=measures,
        columns=measures[:_COLUMNS],
        rows=change.lesions[:_LISTED],
        criteria=criteria(change),
    )


def _figure(change: Change) -> Markup | None:
    """A row for each main lesion on the first channel, and then the first on other channels."""
    if not (views := views_of(change)):
        return None
    numbers = _pictured(change) or [0]
    rows = [(views[0], number, "axial") for number in numbers]
    rows += [(view, numbers[0], "axial") for view in views[1:]]
    rows = rows[:_ROWS] if len(rows) > 1 else [*rows, (views[0], numbers[0], "coronal")]
    parts, top = [], 0.0
    for at, (view, number, name) in enumerate(rows):
        plane = _plane(change, view, number, name)
        for column, panel in enumerate(_panels(change, view, plane)):
            parts.append(panel.svg(column * (SIDE + _GAP), top, SIDE))
        top += SIDE + _GAP
        if at + 1 == len(rows) or rows[at + 1][0] is not view:
            parts += (bars := list(_bars(view, top)))
            top += _BAR * bool(bars)
    return figure(parts, 3 * SIDE + 2 * _GAP, top, "Before, after, and their difference")


def _pictured(change: Change) -> list[int]:
    """The largest lesion, and then new and vanished ones before the rest."""
    if not (change.outlines and change.lesions):
        return []

    def size(row: dict) -> float:
        return max(row.get(f"volume_ml_{visit}") or 0 for visit in ("before", "after"))

    first, *rest = change.lesions
    rest = [row for row in rest if size(row) > min(_SPECK * size(first), 0.5)]
    rest.sort(key=lambda row: row["status"] not in ("new", "vanished"))
    return [row["lesion"] for row in (first, *rest)][:_ROWS]


def _plane(change: Change, view: View, number: int, name: str) -> Plane:
    shown = next(filter(None, view.stacks), None)
    own = shown[0].volume.grid if shown else change.outlines[0].grid
    width_mm = 1.05 * float(np.max(own.spacing * own.shape))
    centre = own.corners.mean(axis=0)
    if number:
        row, centre = change.lesions[number - 1], place_of(change, number)
        across_mm = max(row.get(f"diameter_mm_{visit}") or 0 for visit in ("before", "after"))
        width_mm = min(width_mm, max(_LEAST_VIEW_MM, _LESIONS_ACROSS * across_mm))
    # Spectra are shown in their own slice, however it is tilted.
    grid = shown[-1].volume.grid if shown and shown[-1].is_coarse else own
    plane = Plane(grid, name, grid.to_indices(centre), width_mm)
    # A lesion near the edge is shown off centre, and not beside an empty half.
    corners = grid.to_indices(own.corners)
    low, high = corners.min(axis=0), corners.max(axis=0)
    reach = np.minimum(width_mm / grid.spacing, high - low) / 2
    within = np.clip(plane.centre, low + reach, high - reach)
    return replace(plane, centre=np.where(np.arange(3) == plane.normal, plane.centre, within))


def _slice_about(plane: Plane, step_mm: float) -> Plane:
    """The same window as a grid of one slice, on which the later visit can be drawn too."""
    count = int(np.clip(plane.width_mm / step_mm, 40, 240))
    is_across = np.arange(3) == plane.normal
    steps = np.where(is_across, 0.01, plane.width_mm / count) / plane.grid.spacing
    shape = np.where(is_across, 1, count)
    to_own = np.diag([*steps, 1])
    to_own[:3, 3] = np.where(is_across, plane.index, plane.centre) - steps * (shape - 1) / 2
    grid = Grid(tuple(shape.tolist()), plane.voxel_to_ras @ to_own)
    return Plane(grid, plane.view, (shape - 1) / 2, plane.width_mm)


def _panels(change: Change, view: View, plane: Plane) -> Iterator[Panel]:
    flat = _slice_about(plane, step_mm=0.5)

    def cut(volume: Volume, is_smooth: bool) -> Array:
        how = resample if is_smooth else resample_labels
        return flat.cut(how(volume.array, volume.grid, flat.grid))

    def colours(shading: Shading) -> Array:
        values = cut(shading.volume, is_smooth=True)
        if shading.is_coarse:
            values = np.where(np.isnan(values), np.nan, cut(shading.volume, is_smooth=False))
        return shading.rgba(values)

    lesions = [cut(outline, is_smooth=False) for outline in change.outlines]
    for side, stack in enumerate(view.stacks):
        if side == 2 and not (stack or lesions):
            return
        title = f"{VISITS[side]}: {view.label}" if side < 2 and stack else (*VISITS, "Both")[side]
        panel = Panel(flat, "Difference" if side == 2 and stack else title)
        for shading in stack:
            panel.paint(colours(shading), is_smooth=True)
        for visit, numbers in enumerate(lesions):
            if side in (visit, 2):
                panel.outline(numbers > 0, OUTLINE_COLOURS[visit], fill=0 if stack else 0.2)
            if side == visit and len(change.lesions) > 1:
                for number in np.unique(numbers[(numbers > 0) & (numbers <= _LISTED)]):
                    y, x = np.argwhere(numbers == number)[0] * SIDE / len(numbers)
                    colour = css(OUTLINE_COLOURS[visit])
                    panel.label(str(number), np.clip(x, 5, SIDE - 5), max(y - 5, 10), colour)
        yield panel


def _bars(view: View, top: float) -> Iterator[Markup]:
    """A scale under each panel whose values have a unit."""
    for column, stack in enumerate(view.stacks):
        if stack and (column == 2 or stack[-1][1:3] == view.stacks[1 - column][-1][1:3]):
            volume, low, high, colours = stack[-1]
            unit = volume.unit or view.label
            words = [
                f"{low:.4g}".replace("-", "−"),
                unit,
                f"{high:{'+' * (low < 0)}.{3 + (high > 999)}g}",
            ]
            yield colour_bar([colours], column * (SIDE + _GAP) + 4, top, SIDE - 8, words)
