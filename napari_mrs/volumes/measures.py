"""Finding lesions in a label image, and measuring them."""

from collections.abc import Mapping, Sequence

import numpy as np

from napari_mrs.data import Array, Channel, Grid, Table

_PEAK_RADIUS_MM = (3000 / (4 * np.pi)) ** (1 / 3)  # a sphere of 1 mL
_PEAK_DETAIL_MM = 0.25


def lesions(mask: Array) -> tuple[Array, int]:
    """Number the connected components of `mask` from 1, largest first, and count them.

    Voxels that share a face, an edge or a corner are connected.
    """
    from scipy import ndimage

    numbered = np.zeros_like(mask, dtype=np.int32)
    if not mask.any():
        return numbered, 0
    box = bounding_box(mask)
    inside = np.ascontiguousarray(mask[box], dtype=bool)
    components, count = ndimage.label(inside, np.ones((3,) * mask.ndim))
    found = components[inside]
    rank = np.zeros(count + 1, dtype=np.int32)
    rank[1 + np.argsort(-np.bincount(found)[1:], kind="stable")] = np.arange(1, count + 1)
    numbered[box][inside] = rank[found]
    return numbered, count


def bounding_box(mask: Array, margin: Array | int = 0) -> tuple[slice, ...]:
    """The slices that hold all of a mask that is not empty, and `margin` voxels about it."""
    axes, box = set(range(mask.ndim)), []
    for axis, extra in enumerate(np.broadcast_to(margin, mask.ndim)):
        used = np.flatnonzero(mask.any(axis=tuple(axes - {axis})))
        box.append(slice(max(used[0] - extra, 0), used[-1] + 1 + extra))
    return tuple(box)


def lesion_table(
    labels: Array, classes: Sequence[str], grid: Grid, channels: Mapping[Channel, Array]
) -> Table:
    """A row for each connected lesion, largest first. Every class but the first is lesion.

    A lesion takes its commonest class. A cell is None where a channel has no data in the lesion,
    or where it needs a position that the grid lacks.
    """
    mask = labels > 1
    numbered, count = lesions(mask)
    if not count:
        return []
    voxels = np.transpose(np.unravel_index(np.flatnonzero(mask), mask.shape))
    voxels = voxels[np.argsort(numbered[*voxels.T], kind="stable")]
    lesion = numbered[*voxels.T].astype(np.intp) - 1
    starts = np.searchsorted(lesion, np.arange(count))
    width = len(classes) + 1
    votes = np.bincount(lesion * width + labels[*voxels.T], minlength=count * width)

    measures = _geometry(numbered, voxels, lesion, starts, grid)
    for channel, image in channels.items():
        values = image[*voxels.T].astype(float)
        values[np.isinf(values)] = np.nan
        with np.errstate(invalid="ignore"):
            means = np.bincount(lesion, np.nan_to_num(values)) / np.bincount(
                lesion, ~np.isnan(values)
            )
        measures[f"{channel.name}_mean"] = means
        measures[f"{channel.name}_min"] = np.fmin.reduceat(values, starts)
        measures[f"{channel.name}_max"] = np.fmax.reduceat(values, starts)
        if channel.kind == "pet" and channel.unit in ("SUV", None) and grid.affine is not None:
            peaks = _means_over_one_ml(image, voxels, grid)
            peaks[np.isnan(values)] = np.nan
            measures[f"{channel.name}_suvpeak"] = np.fmax.reduceat(peaks, starts)

    columns = {
        "lesion": range(1, count + 1),
        "class": [classes[label - 1] for label in votes.reshape(count, -1).argmax(axis=1)],
        **{
            name: np.where(np.isnan(values), np.array(None), values).tolist()
            for name, values in measures.items()
        },
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _geometry(
    numbered: Array, voxels: Array, lesion: Array, starts: Array, grid: Grid
) -> dict[str, Array]:
    names = ("volume_ml", "diameter_mm", "centre_r_mm", "centre_a_mm", "centre_s_mm")
    if grid.affine is None:
        return dict.fromkeys(names, np.full(len(starts), np.nan))
    from .kernels import longest_diameters

    sizes = np.bincount(lesion)
    centres = grid.to_ras(np.add.reduceat(voxels, starts) / sizes[:, None])
    # A voxel between two others of its lesion cannot be an end of the longest diameter.
    for step in np.eye(3, dtype=int):
        before, after = voxels - step, voxels + step
        between = np.asarray(((before >= 0) & (after < grid.shape)).all(axis=1))
        between[between] = (numbered[*before[between].T] > 0) & (numbered[*after[between].T] > 0)
        voxels, lesion = voxels[~between], lesion[~between]
    points = grid.to_ras(voxels)
    radii = np.linalg.norm(points - centres[lesion], axis=1)
    order = np.lexsort((-radii, lesion))
    bounds = np.searchsorted(lesion, np.arange(len(starts) + 1))
    diameters = longest_diameters(points[order], radii[order], bounds, grid.affine[:3, :3].T.copy())
    return dict(zip(names, (sizes * grid.voxel_ml, diameters, *centres.T), strict=True))


def _means_over_one_ml(image: Array, voxels: Array, grid: Grid) -> Array:
    """The mean in a sphere of 1 mL about each voxel. A voxel counts by its part in the sphere."""
    from .kernels import means_about

    squares, shape = [], []
    for size in grid.spacing:
        voxels_across = 2 * round(_PEAK_RADIUS_MM / size) + 1
        samples = int(np.ceil(size / _PEAK_DETAIL_MM))
        points = (np.arange(voxels_across * samples) + 0.5) / samples - voxels_across / 2
        squares.append((points * size) ** 2)
        shape += [voxels_across, samples]
    inside = sum(np.ix_(*squares)) <= _PEAK_RADIUS_MM**2
    weights = np.reshape(inside, shape).mean(axis=(1, 3, 5))
    return means_about(
        np.require(image, np.float32, ["C", "W"]), np.ascontiguousarray(voxels), weights
    )
