"""The few pieces of SVG that pictures and charts are made of. Any text in them is escaped.

They are written here and not by matplotlib, which would take longer than mapping the case.
"""

import base64
import io
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from markupsafe import Markup, escape
from PIL import Image

from napari_mrs.data import Array

Box = tuple[float, float, float, float]  # left, top, width and height


def tag(name: str, content: Iterable[str] | str = (), **attributes: Any) -> Markup:
    """An element. ``stroke_width`` is written ``stroke-width``, and None is left out."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_attribute(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    inner = escape(content) if isinstance(content, str) else "".join(map(escape, content))
    return Markup(f"<{name}{written}>{inner}</{name}>")


def text(words: str, x: float, y: float, anchor: str = "start", **attributes: Any) -> Markup:
    return tag("text", words, x=x, y=y, text_anchor=anchor, **attributes)


def image(picture: Image.Image, box: Box, opacity: float = 1) -> Markup:
    place = dict(zip(("x", "y", "width", "height"), box, strict=True))
    return tag(
        "image", (), href=data_url(picture), preserveAspectRatio="none", opacity=opacity, **place
    )


def data_url(picture: Image.Image, quality: int = 85) -> str:
    """A PNG if the picture is partly clear, and otherwise a JPEG."""
    buffer, kind = io.BytesIO(), "png" if picture.mode == "RGBA" else "jpeg"
    picture.save(buffer, kind, quality=quality, compress_level=3)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def polyline(x: Array, y: Array) -> str:
    """The path through some points, rounded to whole units."""
    points = np.rint(np.nan_to_num(np.column_stack([x, y]))).astype(int)
    start, steps = points[0].tolist(), np.diff(points, axis=0).ravel().tolist()
    return f"M{start[0]} {start[1]}l{' '.join(map(str, steps))}".replace(" -", "-")


def css(colour: Sequence[float] | Array) -> str:
    return "#{:02x}{:02x}{:02x}".format(*(round(255 * float(part)) for part in colour[:3]))


def _attribute(value: Any) -> str:
    return escape(value) if isinstance(value, str) else f"{value:.6g}"
