"""Why a voxel got its class, and what the images hold there."""

from collections.abc import Mapping, Sequence

import numpy as np

from napari_mrs.data import LeftOut, Model, Plot, Result, Series, Volume
from napari_mrs.errors import InputError
from napari_mrs.maps import tofts_plot
from napari_mrs.pipeline import Extracted, explain, projected


def class_words(result: Result, voxel: Sequence[int]) -> str:
    """Such as "high 93%", or why the voxel has no class."""
    if label := result.labels[tuple(voxel)]:
        return f"{result.classes[label - 1]} {result.probabilities[*voxel, label - 1]:.0%}"
    return f"left out: {LeftOut(result.left_out[tuple(voxel)]).words}"


def why_plot(model: Model, extracted: Extracted, voxel: Sequence[int]) -> Plot:
    """The method's own account of a voxel or, if it has none, what the method was given."""
    row, voxels = _row(extracted, voxel), extracted.prepared.voxels
    if plot := explain(model, extracted, voxel):
        return plot
    title, values = f"What {model.method.name} was given", voxels.values[row]
    if voxels.ppm is not None:
        return Plot(title, [Series(voxels.ppm, values)], "ppm")
    sample = voxels.values[:: 1 + len(voxels.values) // 50_000]
    scores = (values - sample.mean(axis=0)) / np.maximum(sample.std(axis=0), 1e-30)
    names = [f"{c.name} = {value:.3g}" for c, value in zip(voxels.channels, values, strict=True)]
    return Plot(title, [Series(names, scores, kind="bars")], "", "SD from the case's mean")


def scatter_plot(model: Model, extracted: Extracted, voxel: Sequence[int]) -> Plot:
    """A voxel among some of those that the model learnt from."""
    if not (scatter := model.scatter):
        raise InputError("this model keeps no training voxels; train it again")
    names = dict(enumerate(model.classes)) | {-1: "unlabelled"}
    here = projected(scatter, extracted.features[[_row(extracted, voxel)]])
    # A cross, which stands out from the dots in any colour.
    reach = 0.06 * np.ptp(np.vstack([scatter["points"], here]), axis=0)
    cross = here + reach * [[-0.5, 0], [0.5, 0], [np.nan, np.nan], [0, -1.5], [0, 1.5]]
    series = [Series(cross[:, 0], cross[:, 1], "this voxel")]
    for label in np.unique(scatter["labels"]):
        x, y = scatter["points"][scatter["labels"] == label].T
        series.append(Series(x, y, names[label], "points"))
    return Plot("Among the training voxels", series, "first direction", "second direction")


def curve_plot(series: Volume, maps: Mapping[str, Volume], voxel: Sequence[int]) -> Plot:
    """A voxel's signal over the frames, with its fit if the images hold its Tofts maps."""
    ktrans, frames = maps.get("ktrans"), series.array.shape[3]
    fitted = ktrans and len(ktrans.header.get("times_s", ())) == frames
    if ktrans and fitted and ktrans.grid.matches(series.grid) and {"kep", "ve"} <= maps.keys():
        return tofts_plot(series, maps, voxel, t1_map=maps.get(ktrans.header.get("t1_map", "")))
    x, x_label = np.arange(frames), "frame"
    if series.b_values or series.times:
        x = np.array(series.b_values or np.subtract(series.times, series.times[0]))
        x_label = "b (s/mm²)" if series.b_values else "time (s)"
    return Plot("", [Series(x, series.array[*voxel], "measured", "points")], x_label, "signal")


def _row(extracted: Extracted, voxel: Sequence[int]) -> int:
    if (row := extracted.prepared.row_at(voxel)) < 0:
        raise InputError("this voxel was left out, so the method never saw it")
    return row
