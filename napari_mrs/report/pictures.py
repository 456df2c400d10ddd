"""A result as a small picture: the heatmap over the anatomy, or a single voxel's spectrum."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from napari_mrs.data import Array, Case, Channel, Result, Volume, Voxels
from napari_mrs.io.atomic import replacing

from .planes import SIDE, plane_views

_ANATOMICAL = ("t2", "contrast-t1", "flair", "t1")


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
