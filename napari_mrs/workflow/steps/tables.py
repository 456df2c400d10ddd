"""The table that goes with a result: a row a spectrum, or a row a lesion."""

from dataclasses import replace

import numpy as np

from napari_mrs.data import Array, LeftOut, Result, Table
from napari_mrs.volumes import lesion_table

from ..cases.classes import is_benign
from .preparing import Prepared


def with_tables(result: Result, prepared: Prepared) -> Result:
    voxels = prepared.voxels
    if voxels.ppm is not None:
        return replace(result, voxels=_voxel_table(result))
    if result.affine is None or not is_benign(result.classes[0]):
        return result  # Without a size or a normal class there is no telling what a lesion is.
    channels = {
        channel: prepared.image(values, np.nan)
        for channel, values in zip(voxels.channels, voxels.values.T, strict=True)
    }
    lesions = lesion_table(result.labels, result.classes, result.grid, channels)
    return replace(result, lesions=lesions)


def _voxel_table(result: Result) -> Table:
    indices = np.indices(result.labels.shape).reshape(3, -1)
    columns: dict[str, Array] = dict(zip("ijk", indices, strict=True))
    if result.affine is not None:
        ras = result.grid.to_ras(indices.T).T.round(2)
        columns |= dict(zip(("r_mm", "a_mm", "s_mm"), ras, strict=True))
    columns["class"] = np.array(["", *result.classes])[result.labels]
    for index, name in enumerate(result.classes):
        columns[f"p_{name}"] = result.probabilities[..., index].astype(float).round(5)
    for name, values in result.maps.items():
        rounded = values.astype(float).round(5) if values.dtype.kind == "f" else values.astype(int)
        columns.setdefault(name, rounded)
    reasons = np.array([code.words if code else "" for code in LeftOut])
    columns["left_out"] = reasons[result.left_out]
    rows = zip(*(column.ravel().tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]
