"""From a case to the rows that a method sees, remembering where each row lies."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import compress, product

import numpy as np

from napari_mrs.data import (
    Array,
    Case,
    Channel,
    Grid,
    LeftOut,
    Preparation,
    Scans,
    Signature,
    Spectra,
    Volume,
    Voxels,
    standard_unit,
)
from napari_mrs.errors import InputError, about
from napari_mrs.methods import Method, features_of, plugin_errors
from napari_mrs.progress import checkpoint
from napari_mrs.spectra import prepare as prepare_anew
from napari_mrs.volumes import PEAK_RADIUS_MM, block_means, bounding_box, resample, resample_labels

from .channels import as_channel, check_informative
from .labels import check_placed, is_default, mask_zones, share_within

_MAX_WORKING_VOXELS = 2**28
_ALL = (slice(None),) * 3
_LEAST_READ = 0.5  # of a channel's field of view, for a case to be called normal
_MAPPED_RATIOS = "tcho_tnaa", "tcho_tcr", "tnaa_tcr"  # The others are only in a result's table.

Prepare = Callable[[Spectra, Preparation, Array | None], Spectra]


@dataclass(frozen=True, eq=False)
class Binning:
    """How a part of the result's grid was averaged in blocks."""

    box: tuple[slice, ...]
    steps: tuple[int, ...]  # the voxels of a block along each axis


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
    binning: Binning | None = None  # in place of `rows`, for a case with too many voxels
    unread: str = ""  # says so if `grid` takes in little of a channel that the method relies on
    incomplete: tuple[str, ...] = ()  # the channels for lack of which voxels were left out
    # The channels in their own voxels, for measuring lesions.
    images: Mapping[str, Volume] = field(default_factory=dict, kw_only=True)
    scans: Scans = field(default_factory=Scans, kw_only=True)  # the spectra, for the report

    def image(self, rows: Array, fill: float = 0) -> Array:
        """Put one value or vector a row on the grid of the result."""
        image = np.full(self.grid.shape + rows.shape[1:], fill, dtype=rows.dtype)
        if self.binning is None:
            image[self.left_out == 0] = rows[self.rows]
            return image
        coarse, (box, steps) = self.voxels.image(rows, fill), (self.binning.box, self.binning.steps)
        for offset in product(*map(range, steps)):
            part = image[box][*(slice(at, None, n) for at, n in zip(offset, steps, strict=True))]
            part[:] = coarse[*map(slice, part.shape[:3])]
        image[self.left_out > 0] = fill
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


def preparation_key(method: Method, channels: Sequence[str]) -> Hashable:
    """Equal for methods that can share a `Prepared`."""
    optional = tuple(method.optional_channels([*map(Channel.named, channels)]))
    rule = type(method).optional_channels  # Stated directions may change its answer.
    return method.takes, method.preparation, tuple(channels), method.most_voxels, rule, optional


def prepare_case(
    case: Case, method: Method, channels: Sequence[str], prepare: Prepare | None = None
) -> Prepared:
    if method.takes == "volumes":
        if missing := [name for name in channels if name not in case.channels]:
            found = ", ".join(case.channels) or "none"
            raise InputError(f"the channel {', '.join(missing)} is missing; found {found}")
        volumes = {name: as_channel(name, case.channels[name]) for name in channels}
        prepared = _prepare_volumes(case.name, volumes, case.mask, method)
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
    found = clean.metabolites and clean.metabolites.at(usable)
    for key in _MAPPED_RATIOS:
        if clean.metabolites and key in clean.metabolites.ratios:
            maps[key] = np.where(usable, clean.metabolites.ratios[key], np.nan)
            maps[f"{key}_bound"] = usable & clean.metabolites.ratios[f"{key}_bound"]
    voxels = Voxels(
        values,
        usable,
        grid.spacing,
        ppm=clean.ppm,
        zones=None if zones is None else zones[usable],
        metabolites={**found.amounts, **found.ratios} if found else {},
    )
    signature = Signature(
        spectra.nucleus,
        spectra.mhz,
        spectra.echo_time,
        simulated=spectra.simulated,
        is_short_echo=clean.header.get("is_short_echo"),
    )
    scans = Scans(spectra=spectra, prepared=clean)
    return Prepared(name, voxels, grid, grid, left_out, signature, maps, scans=scans)


def _prepare_volumes(
    name: str, volumes: Mapping[str, Volume], mask: Volume | None, method: Method
) -> Prepared:
    grid, spacing_mm = next(iter(volumes.values())).grid, method.preparation.spacing_mm
    channels = tuple(Channel.named(n, v.unit, v.direction) for n, v in volumes.items())
    with plugin_errors(method, "optional_channels"):
        optional = method.optional_channels(channels)
    needed = [name not in optional for name in volumes]
    left_out = np.zeros(grid.shape, dtype=np.uint8)
    zones, box = None, tuple(slice(0, size) for size in grid.shape)
    if mask is not None:
        zones = mask_zones(mask, grid, vote=False)
        left_out[zones == 0] = LeftOut.OUTSIDE_MASK
        box = bounding_box(zones > 0)
    images = _images_on(volumes, grid, box)
    gaps = (left_out[box] == 0) & ~_covered(images, needed)
    left_out[box][gaps] = LeftOut.NO_DATA
    incomplete = tuple(
        channel
        for channel, image, is_needed in zip(volumes, images, needed, strict=True)
        if (is_needed or not any(needed)) and (gaps & ~np.isfinite(image)).any()
    )
    if left_out.all() or (optional and not _covered(images)[left_out[box] == 0].any()):
        raise InputError(f"no voxel has data in all of {', '.join(volumes)}; do they overlap?")

    inner = bounding_box(left_out[box] == 0)
    own = working = grid.cropped(box).cropped(inner)
    usable = left_out[box][inner] == 0
    images = [image[inner] for image in images]
    rows: Array | slice = slice(None)
    binning = None
    if spacing_mm:
        working = own.with_spacing(spacing_mm)
        if np.prod(working.shape, dtype=float) > _MAX_WORKING_VOXELS:
            raise InputError(f"spacing_mm={spacing_mm:g} gives {working}; the limit is 2^28 voxels")
        images = _images_on(volumes, working, _ALL)
        usable, rows = _matched_rows(usable, own, working, _covered(images, needed))
        left_out[left_out == 0] = np.where(rows < 0, LeftOut.NO_DATA, LeftOut.NO)
        rows = rows[rows >= 0]
    elif method.most_voxels and np.count_nonzero(usable) > method.most_voxels:
        steps = _block(own.spacing, np.count_nonzero(usable) / method.most_voxels)
        part = tuple(
            slice(b.start + i.start, b.start + i.stop) for b, i in zip(box, inner, strict=True)
        )
        binning = Binning(part, steps)
        images = [block_means(image, steps, usable) for image in images]
        working, usable = own.binned(steps), _covered(images, needed)

    values = np.column_stack([image[usable] for image in images])
    if optional:
        values[np.isinf(values)] = np.nan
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
    unread = (
        ""
        if needed[0] or mask is not None or not any(needed)
        else _unread(volumes, needed.index(True))
    )
    return Prepared(
        name, voxels, working, grid, left_out, signature, {}, rows, binning, unread, incomplete
    )


def _block(spacing: Array, least_voxels: float) -> tuple[int, ...]:
    """The voxels along each axis of a block that holds that many, and is nearest to a cube."""
    steps = np.ones(3, dtype=int)
    while steps.prod() < least_voxels:
        steps[np.argmin((steps + 1) * spacing)] += 1
    return tuple(steps.tolist())


def _unread(volumes: Mapping[str, Volume], index: int) -> str:
    """A sentence if the first channel, whose grid the map takes, covers little of that one."""
    first, name = next(iter(volumes)), list(volumes)[index]
    own, grid = volumes[name].grid, volumes[first].grid
    if own.matches(grid) or (share := share_within(own, grid)) >= _LEAST_READ:
        return ""
    return (
        f"Only {share:.0%} of {name} lies within {first}, whose grid the map takes, and the rest "
        f"could hide a lesion. Make {name} the first channel to read all of it."
    )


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
    if (part := volume.array[box]).shape == volume.array.shape:
        return volume  # A view would be cached as a second copy.
    return replace(volume, array=part, affine=volume.grid.cropped(box).affine)


def _matched_rows(usable: Array, own: Grid, working: Grid, covered: Array) -> tuple[Array, Array]:
    """The usable voxels of `working`, and the row nearest to each usable voxel of `own`, or -1."""
    nearest = np.rint(working.to_indices(own.to_ras(np.argwhere(usable)))).astype(int)
    nearest = np.ravel_multi_index(nearest.T, working.shape, mode="clip")
    mask = resample_labels(usable, own, working).copy()
    mask.flat[nearest] = True
    mask &= covered
    return mask, np.where(mask.flat[nearest], np.cumsum(mask)[nearest] - 1, -1)


def _covered(images: Sequence[Array], needed: Sequence[bool] = ()) -> Array:
    """Where all the images have data, or all those that are `needed`."""
    chosen = compress(images, needed) if any(needed) else images
    return reduce(np.logical_and, map(np.isfinite, chosen))


def _typical(values: Array) -> float:
    """A value that tells a channel's unit: high enough to ignore air, too low to be a lesion."""
    positive = values[:: 1 + len(values) // 50_000]
    positive = positive[positive > 0]
    return float(np.quantile(positive, 0.75)) if positive.size else 0.0
