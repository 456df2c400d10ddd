"""The part of a map that is in view, ahead of the rest."""

import numpy as np

from napari_mrs.data import Array, Grid, LeftOut, Model, Result
from napari_mrs.data.result import UNDETERMINED

from ..steps.classifying import class_probabilities
from ..steps.guarded import predict_rows
from ..steps.preparing import Extracted


def axis_along(grid: Grid, direction: Array) -> int:
    """The grid's axis that runs most nearly along a direction in RAS."""
    return int(np.argmax(np.abs(direction @ grid.voxel_to_ras[:3, :3]) / grid.spacing))


def slab_at(grid: Grid, point: Array, normal: Array) -> tuple[slice, ...]:
    """The slices of a grid that a plane, given in RAS, passes through."""
    along = normal @ grid.voxel_to_ras[:3, :3]  # how far off the plane each index leads
    axis = axis_along(grid, normal)
    corners = grid.to_indices(grid.corners)
    met = corners[:, axis] - (grid.corners - point) @ normal / along[axis]
    first, last = np.clip(np.round([met.min(), met.max()]), 0, grid.shape[axis] - 1).astype(int)
    return tuple(slice(first, last + 1) if at == axis else slice(None) for at in range(3))


def preview(model: Model, extracted: Extracted, box: tuple[slice, ...]) -> Result:
    """A first look at one part of the grid, before the clean-up that needs all of it."""
    prepared = extracted.prepared
    rows = prepared.row_image[box]
    left_out = prepared.left_out[box].copy()
    probabilities = np.full((*rows.shape, len(model.classes)), np.nan, dtype=np.float32)
    if (rows >= 0).any():
        prediction = predict_rows(model.method, extracted.features[rows[rows >= 0]])
        probabilities[rows >= 0] = class_probabilities(model, prediction)
        left_out[rows >= 0] = LeftOut.UNFAMILIAR * np.asarray(prediction.unfamiliar)
    labels = np.where(left_out == 0, probabilities.argmax(axis=-1) + 1, 0).astype(np.uint8)
    return Result(
        name=prepared.name,
        classes=model.classes,
        labels=labels,
        probabilities=probabilities,
        left_out=left_out,
        affine=prepared.grid.cropped(box).affine,
        verdict=UNDETERMINED,
        grounds="This is a preview of part of the case.",
        simulated=model.trained_on.simulated,
    )
