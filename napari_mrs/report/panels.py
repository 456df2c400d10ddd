"""Upright planes through a grid, and the pictures that are drawn on them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations
from typing import NamedTuple, Self

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike
from PIL import Image

from napari_mrs.data import Array, Grid, Volume

from .svg import Box, css, image, tag, text

SIDE = 100  # the width of a panel, in the units of its drawing
# As radiologists look at them: the axis of RAS that each plane lies across, those that run
# leftwards and upwards in it, and the letters on its left, right, top and bottom.
_VIEWS = {
    "axial": (2, 0, 1, "RLAP"),
    "coronal": (1, 0, 2, "RLSI"),
    "sagittal": (0, 1, 2, "APSI"),
}
_OVERSAMPLING, _MOST_PIXELS = 1.3, 400
_ON_WHITE = 0.75
_OBLIQUE = np.cos(np.radians(10))
_BARS_MM = (1, 2, 5, 10, 20, 50, 100, 200)


@dataclass(frozen=True, eq=False)
class Plane:
    """A window on one slice of a grid. It keeps to the grid's own axes, so no voxel is cut."""

    grid: Grid
    view: str  # axial, coronal or sagittal, whichever is nearest
    centre: Array  # in voxel indices
    width_mm: float
    height: float = SIDE

    @classmethod
    def upright(cls, grid: Grid, centre: ArrayLike, width_mm: float) -> list[Self]:
        """The three planes through a place."""
        return [cls(grid, view, np.array(centre, dtype=float), width_mm) for view in _VIEWS]

    @cached_property
    def voxel_to_ras(self) -> Array:
        return np.eye(4) if self.grid.affine is None else self.grid.affine

    @cached_property
    def _axes(self) -> tuple[list[int], Array]:
        """The grid's axes across the plane, to its right and down it, and their steps in mm."""
        cosines = self.voxel_to_ras[:3, :3] / self.grid.spacing
        nearest = max(permutations(range(3)), key=lambda own: np.abs(cosines[range(3), own]).sum())
        ras = list(_VIEWS[self.view][:3])
        own = [nearest[axis] for axis in ras]
        return own, np.where(cosines[ras, own] < 0, 1, -1) * self.grid.spacing[own]

    @property
    def normal(self) -> int:
        return self._axes[0][0]

    @property
    def index(self) -> int:
        return int(np.rint(self.centre[self.normal]))

    @property
    def name(self) -> str:
        across = self.voxel_to_ras[_VIEWS[self.view][0], self.normal]
        is_oblique = abs(across) < _OBLIQUE * self.grid.spacing[self.normal]
        return f"oblique {self.view}" if is_oblique else self.view

    def place(self, indices: ArrayLike) -> Array:
        """Where voxel indices (..., 3) lie in the drawing, as (..., 2)."""
        axes, steps_mm = self._axes
        offsets = (np.asarray(indices) - self.centre)[..., axes[1:]] * steps_mm[1:]
        return offsets * (SIDE / self.width_mm) + (SIDE / 2, self.height / 2)

    @cached_property
    def box(self) -> Box:
        """Where the whole slice lies in the drawing."""
        corners = self.place(np.array([(0, 0, 0), self.grid.shape]) - 0.5)
        return (*corners.min(axis=0).tolist(), *np.ptp(corners, axis=0).tolist())

    def turned(self, array: Array) -> Array:
        """An array on the grid, with its axes as (slices, rows, columns) of the picture."""
        (normal, right, down), (_, to_right, to_bottom) = self._axes[0], np.sign(self._axes[1])
        stack = np.moveaxis(array, (normal, down, right), (0, 1, 2))
        return stack[:, :: int(to_bottom), :: int(to_right)]

    def cut(self, array: Array) -> Array:
        return self.turned(array)[self.index]

    def mask(self, indices: Array) -> Array:
        """The slice with those of the voxels (n, 3) that lie in it."""
        shape = [1 if axis == self.normal else size for axis, size in enumerate(self.grid.shape)]
        within, flat = indices[indices[:, self.normal] == self.index], np.zeros(shape, bool)
        within[:, self.normal] = 0
        flat[*within.T] = True
        return self.turned(flat)[0]

    def sample(self, volume: Volume, outside: float) -> Array:
        """An image on any grid over the whole window, about as finely as its own voxels."""
        from scipy.ndimage import affine_transform

        axes, steps_mm = self._axes
        own_to_ras = np.eye(4) if volume.affine is None else volume.affine
        to_image = np.linalg.solve(own_to_ras, self.voxel_to_ras)
        sizes_mm = self.width_mm * np.array([self.height / SIDE, 1])
        edges = to_image[:3, axes[:0:-1]] * sizes_mm / steps_mm[:0:-1]  # down, and to the right
        voxels = np.linalg.norm(edges, axis=0)
        shape = np.clip(_OVERSAMPLING * voxels, 48, _MOST_PIXELS).astype(int)
        steps = edges / shape
        middle = np.where(np.arange(3) == self.normal, self.index, self.centre)
        first = to_image[:3] @ [*middle, 1] - steps @ ((shape - 1) / 2)
        matrix, values = np.column_stack([steps, np.zeros(3)]), np.empty((*shape, 1), np.float32)
        array = volume.array.astype(np.float32) if volume.array.dtype == "f2" else volume.array
        affine_transform(
            array, matrix, first, output=values, order=1, mode="grid-constant", cval=outside
        )
        return values[..., 0]


class _Layer(NamedTuple):
    picture: Image.Image
    box: Box
    is_smooth: bool
    opacity: float = 1


class _Outline(NamedTuple):
    mask: Array
    colour: Sequence[float] | Array
    fill: float
    is_dashed: bool


@dataclass(eq=False)
class Panel:
    """Images, outlines and words on one plane. Pages take it as SVG, and thumbnails as pixels."""

    plane: Plane
    title: str = ""
    is_light: bool = False  # whether it has dark marks on white
    layers: list[_Layer] = field(default_factory=list)
    outlines: list[_Outline] = field(default_factory=list)
    marks: list[Markup] = field(default_factory=list)
    labelled: list[tuple[float, float]] = field(default_factory=list)  # places that words take

    def cover(self, colours: Array) -> None:
        """Add greys, or colours with their opacity, from 0 to 1 and over the whole window."""
        self.layers.append(_Layer(_pixels(colours), (0, 0, SIDE, self.plane.height), True))

    def paint(self, colours: Array, is_smooth: bool = False) -> None:
        """Add such colours for each voxel of the slice."""
        self.layers.append(_Layer(_pixels(colours), self.plane.box, is_smooth))

    def outline(
        self, mask: Array, colour: Sequence[float] | Array, fill: float = 0, dashed: bool = False
    ) -> None:
        if self.is_light:  # The colours are made for black.
            colour = np.multiply(colour, _ON_WHITE)
        if mask.any():
            self.outlines.append(_Outline(mask, colour, fill, dashed))

    def label(self, words: str, x: float, y: float, colour: str | None = None) -> None:
        while any(abs(x - other[0]) < 5 and abs(y - other[1]) < 5 for other in self.labelled):
            y += 5
        self.labelled.append((x, y))
        self.marks.append(
            text(words, x, y + 2, "middle", class_="mark", style=colour and f"fill: {colour}")
        )

    def ring(self, words: str, places: Array, is_drawn: bool) -> None:
        """A ring about some places in the drawing, and words beside it."""
        (x, y), (wide, high) = (places.min(0) + places.max(0)) / 2, 0.6 * np.ptp(places, axis=0) + 3
        self.marks += [tag("ellipse", cx=x, cy=y, rx=wide, ry=high, class_="ring")] * is_drawn
        aside = np.copysign(wide + 2.5, x - SIDE / 2)  # outwards, where fewer others lie
        self.label(words, float(np.clip(x + aside, 7, SIDE - 7)), y)

    def svg(self, left: float, top: float, width: float) -> Markup:
        height, scale = self.plane.height, width / SIDE
        ground = "#fff" if self.is_light else "#000"
        parts = [tag("rect", width=SIDE, height=height, fill=ground)]
        for picture, box, is_smooth, opacity in self.layers:
            # Readers of PDF smooth an image whatever the page asks, so voxels get many pixels.
            times = 1 if is_smooth else -(-200 // max(picture.size))
            pixels = picture.width * times, picture.height * times
            parts.append(image(picture.resize(pixels, Image.Resampling.NEAREST), box, opacity))
        parts += [tag("rect", width=SIDE, height=height, fill="none")] * self.is_light  # a frame
        parts += [self._outline(outline) for outline in self.outlines]
        size = 4.2 / max(scale, 0.7) * (1 if scale <= 1 else scale**0.3)
        words = tag("g", [*self._captions(size, is_small=scale < 0.9), *self.marks], font_size=size)
        place = {"x": left, "y": top, "width": width, "height": height * scale}
        kind = "panel light" if self.is_light else "panel"
        return tag("svg", [*parts, words], viewBox=f"0 0 {SIDE} {height:g}", class_=kind, **place)

    def pixels(self, side: int) -> Image.Image:
        """The images and outlines, with no words."""

        def placed(picture: Image.Image, box: Box, is_smooth: bool = False) -> Image.Image:
            x, y = np.divide(picture.size, box[2:])
            matrix = (x * SIDE / side, 0, -x * box[0], 0, y * SIDE / side, -y * box[1])
            how = Image.Resampling.BILINEAR if is_smooth else Image.Resampling.NEAREST
            return picture.transform((side, side), Image.Transform.AFFINE, matrix, how)

        whole = Image.new("RGBA", (side, side), "white" if self.is_light else "black")
        for picture, box, is_smooth, opacity in self.layers:
            layer = placed(picture, box, is_smooth).convert("RGBA")
            whole = Image.blend(whole, Image.alpha_composite(whole, layer), opacity)
        rgb = np.array(whole.convert("RGB"))
        for mask, colour, fill, _ in self.outlines:
            inside = np.asarray(placed(_pixels(mask), self.plane.box)) > 0
            edge = np.diff(inside, axis=0, prepend=False) | np.diff(inside, axis=1, prepend=False)
            rgb[inside] = (1 - fill) * rgb[inside] + 255 * fill * np.array(colour)
            rgb[edge] = 255 * np.array(colour)
        return Image.fromarray(rgb)

    def _outline(self, outline: _Outline) -> Markup:
        mask, colour, (left, top, width, height) = outline.mask, css(outline.colour), self.plane.box
        rows, columns = (np.diff(mask, axis=axis, prepend=False, append=False) for axis in (0, 1))
        edges = [f"M{x} {y}h{length}" for y, x, length in _runs(rows)]
        edges += [f"M{x} {y}v{length}" for x, y, length in _runs(columns.T)]
        kind = "outline dashed" if outline.is_dashed else "outline"
        parts = [tag("path", d="".join(edges), stroke=colour, class_=kind)]
        if outline.fill:
            inside = "".join(f"M{x} {y}h{length}v1h-{length}z" for y, x, length in _runs(mask))
            parts.insert(0, tag("path", d=inside, fill=colour, opacity=outline.fill))
        matrix = width / mask.shape[1], 0, 0, height / mask.shape[0], left, top
        return tag("g", parts, transform=f"matrix({' '.join(f'{n:.6g}' for n in matrix)})")

    def _captions(self, size: float, is_small: bool) -> Iterator[Markup]:
        plane, bottom = self.plane, self.plane.height - 2
        yield text(self.title[:22], 2, size + 1)
        if plane.grid.affine is None:
            return
        middle = plane.height / 2 + size / 3
        places = (2, middle), (SIDE - 2, middle), (SIDE / 2, size + 1), (SIDE / 2, bottom)
        anchors = "start", "end", "middle", "middle"
        is_crowded = len(self.title) * size * 0.55 > SIDE / 2 - 6
        for letter, place, anchor in zip(_VIEWS[plane.view][3], places, anchors, strict=True):
            if not (is_crowded and place == places[2]):
                yield text(letter, *place, anchor, class_="side")
        if not is_small:
            yield text(plane.name, SIDE - 2, bottom, "end")
            bar_mm = max((mm for mm in _BARS_MM if mm <= plane.width_mm / 4), default=1)
            yield tag("path", d=f"M2 {bottom:g}h{bar_mm * SIDE / plane.width_mm:.2f}", class_="bar")
            yield text(f"{bar_mm} mm", 2, bottom - 1.5)


def figure(parts: Iterable[Markup], width: float, height: float, description: str) -> Markup:
    """One picture for a page, which shrinks as a whole where the page is full."""
    box = f"0 0 {width:g} {height:g}"
    return tag(
        "svg",
        parts,
        viewBox=box,
        preserveAspectRatio="xMinYMin",
        class_="figure",
        role="img",
        aria_label=description,
    )


def colour_bar(
    scales: Sequence[Array], left: float, top: float, width: float, words: Sequence[str]
) -> Markup:
    """A strip for each scale of colours, with `words` evenly spread beneath them."""
    shares, height = np.linspace(0, 1, 64)[None], 3.6 / len(scales)
    strips = [
        image(_pixels(shaded(shares, colours[:, :3])), (left, top + at * height, width, height))
        for at, colours in enumerate(scales)
    ]
    anchors = ["start", *["middle"] * (len(words) - 2), "end"]
    places = np.linspace(left, left + width, len(words))
    marks = [text(w, x, top + 8.2, a) for w, x, a in zip(words, places, anchors, strict=True)]
    return tag("g", [*strips, *marks], font_size=4.4)


def shaded(shares: Array, colours: Array) -> Array:
    """Shares from 0 to 1 in colours that are evenly spread over that range."""
    stops, steps = np.linspace(0, 1, len(colours)), np.linspace(0, 1, 256)
    table = np.transpose([np.interp(steps, stops, part) for part in colours.T]).astype(np.float32)
    return table[np.rint(255 * shares.clip(0, 1)).astype(np.uint8)]


def _pixels(colours: Array) -> Image.Image:
    return Image.fromarray(np.ascontiguousarray(255 * colours + 0.5, dtype=np.uint8))


def _runs(mask: Array) -> Iterator[tuple[int, int, int]]:
    """The row, first column and length of each run of True."""
    rows, columns = np.nonzero(np.diff(mask, axis=1, prepend=False, append=False))
    starts = columns[::2]
    return zip(rows[::2].tolist(), starts.tolist(), (columns[1::2] - starts).tolist(), strict=True)
