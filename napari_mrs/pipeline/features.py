"""From a case to the rows that a method sees, remembering where each row lies."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from napari_mrs.data import (
    Array,
    Case,
    Channel,
    Grid,
    LeftOut,
    Preparation,
    Signature,
    Spectra,
    Volume,
    Voxels,
    standard_unit,
)
from napari_mrs.errors import InputError, about
from napari_mrs.methods import Method, features_of
from napari_mrs.progress import checkpoint
from napari_mrs.spectra import prepare as prepare_anew
from napari_mrs.volumes import PEAK_RADIUS_MM, bounding_box, resample, resample_labels

from .channels import as_channel, check_informative
from .labels import check_placed, is_default, mask_zones

_MAX_WORKING_VOXELS = 2**28

Prepare = Callable[[Spectra, Preparation, Array | None], Spectra]


@dataclass(frozen=True, eq=False)
class Prepared:
    """One case, ready for any method with the same preparation and channels."""

    name: str
    voxels: Voxels
    working: Grid  # the grid of `voxels.mask`
    grid: Grid  # the grid of the result
    left_out: Array  # on `grid`
    signature: Signature
    maps: Mapping[str, Array] = field(default_factory=dict)  # on `grid`
    rows: Array | slice = field(default_factory=lambda: slice(None))  # the row of each usable voxel
    # The channels in their own voxels, for measuring lesions.
    images: Mapping[str, Volume] = field(default_factory=dict, kw_only=True)

    def image(self, rows: Array, fill: float = 0) -> Array:
        """Put one value or vector a row on the grid of the result."""
        image = np.full(self.grid.shape + rows.shape[1:], fill, dtype=rows.dtype)
        image[self.left_out == 0] = rows[self.rows]
        return image

    def row_at(self, voxel: Sequence[int]) -> int:
        """The row behind a voxel of the result's grid, or -1 if it was left out."""
        return int(self.row_image[tuple(voxel)])

    @cached_property
    def row_image(self) -> Array:
        """`row_at` for every voxel."""
        return self.image(np.arange(len(self.voxels.values), dtype=np.int32), -1)


@dataclass(frozen=True, eq=False)
class Extracted:
    """A prepared case with one method's features: all that does not depend on training."""

    prepared: Prepared
    features: Array


def extract(
    case: Case, method: Method, channels: Sequence[str] = (), prepare: Prepare | None = None
) -> Extracted:
    """The slow steps, worth keeping while labels or folds change.

    `prepare` stands in for `spectra.prepare`, for a caller that keeps what it has prepared.
    """
    prepared = prepare_case(case, method, channels or tuple(case.channels), prepare)
    return Extracted(prepared, features_of(method, prepared.voxels))


def prepare_case(
    case: Case, method: Method, channels: Sequence[str], prepare: Prepare | None = None
) -> Prepared:
    if method.takes == "volumes":
        if missing := [name for name in channels if name not in case.channels]:
            found = ", ".join(case.channels) or "none"
            raise InputError(f"the channel {', '.join(missing)} is missing; found {found}")
        volumes = {name: as_channel(name, case.channels[name]) for name in channels}
        prepared = _prepare_volumes(case.name, volumes, case.mask, method.preparation.spacing_mm)
        images = {name: _about(prepared.working, volume) for name, volume in volumes.items()}
        return replace(prepared, images=images)
    if case.spectra is None:
        raise InputError(f"{method.name} takes spectra, but there are none")
    return _prepare_spectra(case.name, case.spectra, case.mask, method.preparation, prepare)


def _prepare_spectra(
    name: str,
    spectra: Spectra,
    mask: Volume | None,
    preparation: Preparation,
    prepare: Prepare | None,
) -> Prepared:
    grid = spectra.grid
    zones = None if mask is None else mask_zones(mask, grid, vote=True)
    clean = (prepare or prepare_anew)(spectra, preparation, None if zones is None else zones > 0)
    maps = dict(clean.maps)
    left_out = maps.pop("left_out")
    usable = left_out == 0
    values = clean.spectrum.real[usable].astype(np.float32, copy=False)
    voxels = Voxels(
        values, usable, grid.spacing, ppm=clean.ppm, zones=None if zones is None else zones[usable]
    )
    signature = Signature(
        spectra.nucleus,
        spectra.mhz,
        spectra.echo_time,
        simulated=spectra.simulated,
        is_short_echo=clean.header.get("is_short_echo"),
    )
    return Prepared(name, voxels, grid, grid, left_out, signature, maps)


def _prepare_volumes(
    name: str, volumes: Mapping[str, Volume], mask: Volume | None, spacing_mm: float | None
) -> Prepared:
    grid = next(iter(volumes.values())).grid
    left_out = np.zeros(grid.shape, dtype=np.uint8)
    zones, box = None, tuple(slice(size) for size in grid.shape)
    if mask is not None:
        zones = mask_zones(mask, grid, vote=False)
        left_out[zones == 0] = LeftOut.OUTSIDE_MASK
        box = bounding_box(zones > 0)
    images = _images_on(volumes, grid, box)
    left_out[box][(left_out[box] == 0) & ~_covered(images)] = LeftOut.NO_DATA
    if left_out.all():
        raise InputError(f"no voxel has data in all of {', '.join(volumes)}; do they overlap?")

    inner = bounding_box(left_out[box] == 0)
    own = working = grid.cropped(box).cropped(inner)
    usable = left_out[box][inner] == 0
    images = [image[inner] for image in images]
    rows: Array | slice = slice(None)
    if spacing_mm:
        working = own.with_spacing(spacing_mm)
        if np.prod(working.shape, dtype=float) > _MAX_WORKING_VOXELS:
            raise InputError(f"spacing_mm={spacing_mm:g} gives {working}; the limit is 2^28 voxels")
        images = _images_on(volumes, working, (slice(None),) * 3)
        usable, rows = _matched_rows(usable, own, working, _covered(images))
        left_out[left_out == 0] = np.where(rows < 0, LeftOut.NO_DATA, LeftOut.NO)
        rows = rows[rows >= 0]

    values = np.column_stack([image[usable] for image in images])
    channels = tuple(Channel.named(n, v.unit, v.direction) for n, v in volumes.items())
    check_informative(values, channels)
    row_zones = None
    if zones is not None:
        row_zones = resample_labels(zones[box][inner], own, working)[usable]
        # On another spacing, a voxel at the rim can fall just outside the mask.
        row_zones[row_zones == 0] = row_zones.max()
    voxels = Voxels(values, usable, working.spacing, channels=channels, zones=row_zones)
    signature = Signature(
        channels=channels,
        typical={c.name: _typical(values[:, i]) for i, c in enumerate(channels) if c.quantitative},
        tracers={n: v.header["tracer"] for n, v in volumes.items() if v.header.get("tracer")},
        simulated=any(volume.simulated for volume in volumes.values()),
    )
    return Prepared(name, voxels, working, grid, left_out, signature, rows=rows)


def _images_on(volumes: Mapping[str, Volume], grid: Grid, box: tuple[slice, ...]) -> list[Array]:
    """Each channel on a part of `grid`, in its standard unit."""
    images = []
    for done, (name, volume) in enumerate(volumes.items()):
        checkpoint("Resampling", done, len(volumes))
        with about(name):
            if volume.grid.matches(grid):  # It may have no position for `resample` to go by.
                image = volume.array[box].astype(np.float32, copy=False)
            else:
                if is_default(volume.grid) or is_default(grid):
                    check_placed(volume.grid, grid)
                image = resample(volume.array, volume.grid, grid.cropped(box))
        _, factor = standard_unit(volume.unit)
        images.append(image if factor == 1 else image * np.float32(factor))
    return images


def _about(grid: Grid, volume: Volume) -> Volume:
    """The part of a channel that a lesion on `grid` can need, which is less to cache."""
    if volume.affine is None:
        return volume
    corners = volume.grid.to_indices(grid.corners)
    margin = (PEAK_RADIUS_MM + grid.spacing.max()) / volume.grid.spacing + 1
    low = np.clip(corners.min(axis=0) - margin, 0, np.subtract(volume.grid.shape, 1)).astype(int)
    box = tuple(map(slice, low, np.maximum(corners.max(axis=0) + margin, low).astype(int) + 1))
    return replace(volume, array=volume.array[box], affine=volume.grid.cropped(box).affine)


def _matched_rows(usable: Array, own: Grid, working: Grid, covered: Array) -> tuple[Array, Array]:
    """The usable voxels of `working`, and the row nearest to each usable voxel of `own`, or -1."""
    nearest = np.rint(working.to_indices(own.to_ras(np.argwhere(usable)))).astype(int)
    nearest = np.ravel_multi_index(nearest.T, working.shape, mode="clip")
    mask = resample_labels(usable, own, working).copy()
    mask.flat[nearest] = True
    mask &= covered
    return mask, np.where(mask.flat[nearest], np.cumsum(mask)[nearest] - 1, -1)


def _covered(images: Sequence[Array]) -> Array:
    return np.logical_and.reduce([np.isfinite(image) for image in images])


def _typical(values: Array) -> float:
    """A value that tells a channel's unit: high enough to ignore air, too low to be a lesion."""
    positive = values[:: 1 + len(values) // 50_000]
    positive = positive[positive > 0]
    return float(np.quantile(positive, 0.75)) if positive.size else 0.0
