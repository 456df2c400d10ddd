"""A result as a small picture: the heatmap over the anatomy, or a single voxel's spectrum."""

import base64
import io
from collections.abc import Sequence
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from napari_mrs.data import (
    Array,
    Case,
    Channel,
    Grid,
    LeftOut,
    Result,
    Volume,
    Voxels,
    class_colours,
    unfamiliar_colour,
)
from napari_mrs.io import replacing

_ANATOMICAL = ("t2", "contrast-t1", "flair", "t1")

SIDE = 320  # pixels of one view
_MIDDLE = (SIDE - 1) / 2
# For the view across each axis of RAS: the directions to the right and down, and their letters.
_VIEWS = {
    2: ((0, -1), (1, -1), "RA"),
    1: ((0, -1), (2, -1), "RS"),
    0: ((1, -1), (2, -1), "AS"),
}


def backdrop(case: Case) -> Volume | None:
    """The case's most anatomical image, windowed to 8 bits so that it is cheap to keep."""
    kinds = {Channel.named(name).kind: volume for name, volume in case.channels.items()}
    images = (case.anatomy, *map(kinds.get, _ANATOMICAL), *case.channels.values())
    image = next((v for v in images if v and v.array.ndim == 3 and v.affine is not None), None)
    if image is None:
        return None
    some = image.array[::3, ::3, ::2]
    some = some[np.isfinite(some)]
    low, high = np.quantile(some, [0.005, 0.995]) if some.size else (0, 1)
    grey = (image.array - np.float32(low)) * np.float32(255 / ((high - low) or 1))
    return Volume(np.fmin(np.fmax(grey, 0, out=grey), 255, out=grey).astype(np.uint8), image.affine)


def case_picture(
    result: Result,
    anatomy: Volume | None = None,
    voxels: Voxels | None = None,
    truth: Array | None = None,
) -> str:
    """A data URL; empty if there is nothing to show. `truth` is drawn as an outline."""
    views = []
    if result.labels.size > 1 or (anatomy and result.affine is not None):
        views += plane_views(result, anatomy if result.affine is not None else None, truth)
    if result.labels.size == 1 and voxels and voxels.ppm is not None and len(voxels.values):
        views.append(_spectrum(voxels.ppm, voxels.values[0]))
    if not views:
        return ""
    buffer = io.BytesIO()
    Image.fromarray(np.hstack(views)).save(buffer, "JPEG", quality=88, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def write_pictures(pictures: Sequence[str], path: Path) -> None:
    """Write pictures of equal height side by side, as one image file."""
    images = [Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))) for url in pictures]
    with replacing(path) as draft:
        Image.fromarray(np.hstack([np.asarray(image) for image in images])).save(draft)


def _spectrum(ppm: Array, values: Array) -> Array:
    """Drawn here and not by matplotlib, which would take ten times as long as mapping the case."""
    width, height = 4 * SIDE, 2 * SIDE  # twice the size, and then reduced, for smooth lines
    image = Image.new("RGB", (width, height), "white")
    pen = ImageDraw.Draw(image)

    def x(at: Any) -> Any:
        return 30 + (width - 60) * (ppm[-1] - at) / (ppm[-1] - ppm[0])

    y = 20 + (height - 90) * (values.max() - values) / (np.ptp(values) or 1)
    for tick in range(int(np.ceil(ppm[0])), int(ppm[-1]) + 1):
        pen.line([x(tick), 0, x(tick), height - 55], "#dddddd", 2)
        pen.text((x(tick), height - 30), str(tick), "black", anchor="mm", font_size=26)
    pen.text((width - 4, height - 30), "ppm", "black", anchor="rm", font_size=26)
    pen.line(np.column_stack([x(ppm), y]).ravel().tolist(), "#1b3a5c", 3)
    return np.asarray(image.reduce(2))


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
