"""The block of a case that an outlining engine sees: where it lies, and its images."""

import zlib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from napari_mrs.data import RESULT_OF, Array, Channel, Grid, Volume, standard_unit
from napari_mrs.errors import InputError
from napari_mrs.methods import Crop, read_only
from napari_mrs.pipeline import as_channel
from napari_mrs.volumes import is_padding, resample, resample_labels

from .blocks import Slices, voxels_about

# In radii of the lesion.
_MARGIN = 1.0  # about a box
_DEPTH = 3.5  # on either side of a rectangle: a tumour in a limb can be three times its width
_VOXELS_A_RADIUS = 16
_MOST_VOXELS = 500_000


@dataclass(frozen=True, eq=False)
class Box:
    """A block in the patient, which is flat if it is a rectangle and a point if it is a click."""

    axes: Array  # a column an edge: perpendicular unit vectors in RAS
    centre: Array  # RAS mm
    half: Array  # half of each edge, in mm

    @classmethod
    def about(cls, grid: Grid, voxels: Slices) -> "Box":
        """The box that holds some voxels of a grid."""
        axes = axes_of(grid)
        along = grid.cropped(voxels).corners @ axes
        return cls(axes, axes @ along.mean(axis=0), np.ptp(along, axis=0) / 2)

    @property
    def radius(self) -> float:
        edges = self.half[self.half > 0]
        return float(edges.prod() ** (1 / len(edges)))

    @property
    def reach(self) -> Array:
        """How far from its centre, along each axis, the crop about this box goes."""
        return np.where(self.half > 0, self.half + _MARGIN * self.radius, _DEPTH * self.radius)

    def distance_to(self, point: Array) -> float:
        """In mm, and 0 for a point in the box."""
        beyond = np.abs((point - self.centre) @ self.axes) - self.half
        return float(np.linalg.norm(np.maximum(beyond, 0)))

    def reaches(self, point: Array) -> bool:
        """Whether the crop about this box has room for a correction at the point."""
        room = self.reach - np.abs((point - self.centre) @ self.axes)
        return bool(room.min() > _MARGIN * self.radius / 4)


def axes_of(grid: Grid) -> Array:
    """A grid's axes, ordered and signed to lie nearest to RAS, however its voxels are stored."""
    left, _, right = np.linalg.svd(grid.voxel_to_ras[:3, :3] / grid.spacing)
    axes = left @ right  # the nearest perpendicular ones, should the grid be sheared
    axes = axes[:, max(permutations(range(3)), key=lambda p: abs(axes[range(3), p]).sum())]
    return axes * np.where(np.diag(axes) < 0, -1, 1)


def box_between(corners: Array, grids: list[Grid]) -> Box:
    """The box that two opposite corners mean, which they alone cannot tell on an oblique scan.

    If they lie in one slice of one of the grids, or else in one plane of the patient, it is a
    rectangle there. Otherwise its edges run along the first grid's.
    """
    centre, diagonal = corners.mean(axis=0), corners[1] - corners[0]
    patient = Grid((1, 1, 1), np.diag([*[grids[0].spacing.min()] * 3, 1]))
    for grid in (*grids, patient):
        axes = axes_of(grid)
        edges, voxel = np.abs(diagonal @ axes), np.abs(axes.T @ grid.voxel_to_ras[:3, :3]).max(1)
        normal = np.argmin(edges / voxel)
        if edges[normal] < 1.01 * voxel[normal]:
            if np.sort(edges)[1] < 0.01:
                raise InputError("the box has no area; give two opposite corners, or click inside")
            edges = np.maximum(edges, voxel)
            edges[normal] = 0
            return Box(axes, centre, edges / 2)
    axes = axes_of(grids[0])
    return Box(axes, centre, np.abs(diagonal @ axes) / 2)


@dataclass(frozen=True, eq=False)
class Scans:
    """A case's channels, the finest first, and its mask. Only parts of them are ever read."""

    channels: Mapping[str, Volume]
    mask: Volume | None

    @property
    def grids(self) -> list[Grid]:
        return [volume.grid for volume in self.channels.values()]

    def working_grid(self, box: Box) -> Grid:
        """Cubic voxels along the box's axes, with one at its centre, as far as there are scans."""
        step = max(
            box.radius / _VOXELS_A_RADIUS,
            np.cbrt(8 * box.reach.prod() / _MOST_VOXELS),
            min(grid.spacing.min() for grid in self.grids) / 4,
        )
        scanned = (np.vstack([grid.corners for grid in self.grids]) - box.centre) @ box.axes
        low = np.floor(np.maximum(-box.reach, scanned.min(axis=0)) / step)
        high = np.ceil(np.minimum(box.reach, scanned.max(axis=0)) / step)
        affine = np.eye(4)
        affine[:3, :3], affine[:3, 3] = box.axes * step, box.centre + box.axes @ low * step
        return Grid(tuple((high - low + 1).astype(int).tolist()), affine)

    def crop(self, grid: Grid) -> Crop:
        described = {n: Channel.named(n, v.unit, v.direction) for n, v in self.channels.items()}
        images = np.stack([_image_on(self.channels[n], c, grid) for n, c in described.items()])
        mask = np.isfinite(images).any(axis=0) & self.mask_on(grid)
        spacing_mm = float(grid.spacing[0])
        return Crop(read_only(images), tuple(described.values()), spacing_mm, read_only(mask))

    def mask_on(self, grid: Grid) -> Array:
        if self.mask is None:
            return np.ones(grid.shape, dtype=bool)
        part = _part_of(self.mask, grid)
        if not part.array.size:
            return np.zeros(grid.shape, dtype=bool)
        return resample_labels(part.array >= 0.5, part.grid, grid)

    def scanned_on(self, grid: Grid) -> Array:
        """The voxels of a grid that lie in any channel's field of view."""
        scanned = np.zeros(grid.shape, dtype=bool)
        for volume in self.channels.values():
            if (part := _part_of(volume, grid)).array.size:
                scanned |= resample_labels(np.ones(part.grid.shape, bool), part.grid, grid)
        return scanned

    def checksum(self, grid: Grid) -> Hashable:
        """Equal for scans that give the same crop, even if an array was changed in place."""
        volumes = [*self.channels.items(), *([("", self.mask)] if self.mask else [])]
        return tuple(
            (
                name,
                part.unit,
                part.direction,
                part.grid.voxel_to_ras.tobytes(),
                checksum(part.array),
            )
            for name, volume in volumes
            for part in [_part_of(volume, grid)]
        )


def checksum(array: Array) -> int:
    """Of the sums of each row's bits, which is far quicker than one of every byte."""
    bits = array.view(f"u{array.itemsize}")
    rows = bits.sum(axis=int(np.argmin(np.abs(bits.strides))), dtype=np.uint32)
    return zlib.crc32(rows.tobytes())


def _part_of(volume: Volume, grid: Grid) -> Volume:
    voxels = voxels_about(volume.grid, grid.corners)
    return replace(volume, array=volume.array[voxels], affine=volume.grid.cropped(voxels).affine)


def _image_on(volume: Volume, channel: Channel, grid: Grid) -> Array:
    part = _part_of(volume, grid)
    if part.array.ndim > 3 or RESULT_OF in part.header:
        part = as_channel(channel.name, part)
    if not part.array.size:
        return np.full(grid.shape, np.nan, dtype=np.float32)
    image = part.array * np.float32(standard_unit(volume.unit)[1])
    # An exact 0 is padding, except where it can be measured: no uptake, or water on CT.
    if not (channel.kind in ("pet", "ct", "ktrans", "kep") or RESULT_OF in part.header):
        image[is_padding(image)] = np.nan
    return resample(image, part.grid, grid)
