"""Planes through a result, with its heatmap over the anatomy."""

from itertools import permutations

import numpy as np
from PIL import Image, ImageDraw

from napari_mrs.data import Array, Grid, LeftOut, Result, Volume
from napari_mrs.data.palette import class_colours, unfamiliar_colour

SIDE = 320  # pixels of one view
_MIDDLE = (SIDE - 1) / 2
# For the view across each axis of RAS: the directions to the right and down, and their letters.
_VIEWS = {
    2: ((0, -1), (1, -1), "RA"),
    1: ((0, -1), (2, -1), "RS"),
    0: ((1, -1), (2, -1), "AS"),
}


def plane_views(result: Result, anatomy: Volume | None, truth: Array | None) -> list[Array]:
    """Planes of the result's own grid through its most telling voxel, seen as radiologists do."""
    placed = result.affine is not None
    grid = result.grid if placed else Grid(result.labels.shape, np.eye(4))
    own_axis = _nearest_axes(grid)
    shown = result.left_out != LeftOut.OUTSIDE_MASK
    shown = shown & (result.left_out != LeftOut.EMPTY) & (result.left_out != LeftOut.NO_DATA)
    spans = [np.flatnonzero(_profile(shown, axis) + (not shown.any())) for axis in range(3)]
    middle = np.array([(span[0] + span[-1]) / 2 for span in spans])
    extent = np.array([span[-1] - span[0] + 1 for span in spans]) * grid.spacing
    telling = next(
        m for m in (truth, result.labels > 1, shown, ~shown) if m is not None and m.any()
    )
    flat = [axis for axis in range(3) if grid.shape[axis] == 1]

    views = []
    for across, (*directions, letters) in _VIEWS.items():
        normal = own_axis[across][0]
        if flat and normal != flat[-1]:
            continue
        centre = middle.copy()
        centre[normal] = _profile(telling, normal).argmax()
        axes = [(own_axis[ras][0], own_axis[ras][1] * sign) for ras, sign in directions]
        side_mm = 1.1 * max(extent[axis] for axis, _ in axes)
        if anatomy and flat:  # Show where in the body the slab lies.
            side_mm = max(side_mm, float(np.max(anatomy.grid.spacing * anatomy.grid.shape)))
        # From a pixel's (row, column, 0, 1) to the result's voxel indices.
        pixel_to_voxel = np.zeros((4, 4))
        for column, (axis, sign) in enumerate(axes[::-1]):
            pixel_to_voxel[axis, column] = sign * side_mm / SIDE / grid.spacing[axis]
        pixel_to_voxel[:, 3] = np.append(centre, 1) - pixel_to_voxel[:, :2].sum(axis=1) * _MIDDLE
        view = Image.fromarray(_overlay(result, grid, anatomy, truth, pixel_to_voxel))
        pen = ImageDraw.Draw(view)
        for letter, at in zip(letters * placed, ((9, SIDE / 2), (SIDE / 2, 10)), strict=False):
            pen.text(at, letter, "white", anchor="mm", font_size=14, stroke_width=1, stroke_fill=0)
        views.append(np.asarray(view))
    return views


def _overlay(
    result: Result, grid: Grid, anatomy: Volume | None, truth: Array | None, pixel_to_voxel: Array
) -> Array:
    """The plane is coloured at the result's own resolution, and only then enlarged."""
    down, right = np.abs(pixel_to_voxel[:3, :2]).argmax(axis=0)
    normal = 3 - down - right

    def plane(array: Array) -> Array:
        return np.moveaxis(array, (normal, down, right), (0, 1, 2))[int(pixel_to_voxel[normal, 3])]

    def enlarged(array: Array) -> Array:
        array = np.pad(array, [(1, 1), (1, 1), (0, 0)][: array.ndim])  # clear beyond the grid
        for at, axis in enumerate((down, right)):
            voxels = pixel_to_voxel[axis, at] * np.arange(SIDE) + pixel_to_voxel[axis, 3]
            array = array.take(np.rint(voxels).astype(int) + 1, at, mode="clip")
        return array

    probabilities = np.nan_to_num(plane(result.probabilities))
    colour = probabilities @ class_colours(result.classes)
    # The first class is faint, so that the anatomy shows where nothing was found.
    alpha = 0.55 - 0.3 * probabilities[..., 0] if anatomy else np.ones(colour.shape[:2])
    alpha *= plane(result.labels) > 0
    unfamiliar = plane(result.left_out) == LeftOut.UNFAMILIAR
    colour[unfamiliar], alpha[unfamiliar] = unfamiliar_colour(), 0.55
    heatmap = Image.fromarray(enlarged((255 * np.dstack([colour, alpha]).clip(0, 1)).astype("u1")))

    grey = np.zeros((SIDE, SIDE, 1), dtype=np.uint8)
    if anatomy:
        from scipy.ndimage import affine_transform

        to_anatomy = np.linalg.solve(anatomy.grid.voxel_to_ras, grid.voxel_to_ras @ pixel_to_voxel)
        affine_transform(anatomy.array, to_anatomy, output=grey, order=1, mode="grid-constant")
    view = Image.alpha_composite(Image.fromarray(grey[..., 0]).convert("RGBA"), heatmap)
    rgb = np.array(view.convert("RGB"))
    if truth is not None:
        true = enlarged(plane(truth))
        rgb[np.diff(true, axis=0, prepend=False) | np.diff(true, axis=1, prepend=False)] = 255
    return rgb


def _profile(mask: Array, axis: int) -> Array:
    return np.count_nonzero(mask, axis=tuple({0, 1, 2} - {axis}))


def _nearest_axes(grid: Grid) -> list[tuple[int, int]]:
    """For each axis of RAS, the grid's own that lies nearest, and which way it runs."""
    cosines = grid.voxel_to_ras[:3, :3] / grid.spacing
    order = max(permutations(range(3)), key=lambda own: np.abs(cosines[range(3), own]).sum())
    return [(own, -1 if cosines[ras, own] < 0 else 1) for ras, own in enumerate(order)]
