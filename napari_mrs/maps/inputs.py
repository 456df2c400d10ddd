"""Images and numbers as the functions for maps and alignment take them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from napari_mrs.data import Array, Grid, Volume
from napari_mrs.errors import InputError, Remedy
from napari_mrs.io import GAIN, read, read_outline
from napari_mrs.pipeline import whole_numbers
from napari_mrs.volumes import resample, resample_labels

Image = Volume | str | PathLike[str]
Select = Mapping[str, int | str]


def as_volume(image: Image, select: Select | None = None) -> Volume:
    if not isinstance(image, str | PathLike | Volume):
        raise InputError(f"expected an image or its path; got {type(image).__name__}")
    if not isinstance(
        volume := image if isinstance(image, Volume) else read(image, select=select), Volume
    ):
        raise InputError(f"{image}: expected an image; found spectra")
    return volume


def given_outline(outline: Image, grid: Grid) -> Volume:
    return outline if isinstance(outline, Volume) else read_outline(outline, grid)


def mask_on(outline: Image, grid: Grid, role: str) -> Array:
    volume = given_outline(outline, grid)
    if not (mask := resample_labels(whole_numbers(volume), volume.grid, grid) > 0).any():
        raise InputError(f"the {role} {volume.name} marks no voxel of the image")
    return mask


def frames_on(volume: Volume, grid: Grid) -> Array:
    """(x, y, z, frames) on the grid, with the values as they are if it is the volume's own."""
    frames = volume.array if volume.array.ndim == 4 else volume.array[..., None]
    if volume.grid.matches(grid):
        return frames
    return np.stack([resample(f, volume.grid, grid).T for f in np.moveaxis(frames, 3, 0)]).T


def as_series(images: Image | Sequence[Image], select: Select | None) -> Volume:
    """Join images along a fourth axis on the first one's grid. It keeps what all of them state."""
    single = isinstance(images, Volume | str | PathLike)
    volumes = [as_volume(image, select) for image in ([images] if single else images)]  # type: ignore
    if not volumes:
        raise InputError("there are no images")
    first = volumes[0]
    parts = [frames_on(volume, first.grid) for volume in volumes]
    shared = first.header.items()
    header = {k: v for k, v in shared if k != GAIN and all(o.header.get(k) == v for o in volumes)}
    if len(parts) == 1:
        return replace(first, array=parts[0], header=header)
    for volume, part in zip(volumes, parts, strict=True):
        if np.isnan(part).all():
            raise InputError(f"{volume.name} has no data where {first.name} lies")
    clock: list[Any] = [volume.header.get("time_of_day_s") for volume in volumes]
    parts = [
        part if factor == 1 else part * np.float32(factor)
        for part, factor in zip(parts, _to_first_gain(volumes), strict=True)
    ]
    return replace(
        first,
        array=np.concatenate([part.T for part in parts]).T,
        b_values=_b_values(volumes),
        times=() if None in clock else tuple((t - clock[0]) % 86400 for t in clock),
        header=header,
        simulated=any(volume.simulated for volume in volumes),
    )


def _to_first_gain(volumes: Sequence[Volume]) -> list[float]:
    """Philips scales each series by a gain of its own, which would pass for a change of signal."""
    gains = [volume.header.get(GAIN, 1) for volume in volumes]
    unknown = [volume.name for volume in volumes if GAIN not in volume.header]
    scaled = [volume.name for volume, gain in zip(volumes, gains, strict=True) if gain != 1]
    if unknown and scaled:
        raise InputError(
            f"{scaled[0]} is scaled by a Philips gain, but {unknown[0]} does not state its own; "
            "give all as DICOM, or convert all with dcm2niix"
        )
    return [gains[0] / gain for gain in gains]


def _b_values(volumes: Sequence[Volume]) -> tuple[float, ...]:
    """Canon, GE and dcm2niix state none at b = 0, so one MR image may go without."""
    unstated = [volume for volume in volumes if not volume.b_values]
    if unstated:
        is_lone_mr = unstated[0].header.get("modality") == "MR" and unstated[0].array.ndim == 3
        echo_times = {volume.header.get("echo_time") for volume in volumes}
        has_zero = any(0 in volume.b_values for volume in volumes)
        if len(unstated) > 1 or not is_lone_mr or len(echo_times) > 1 or has_zero:
            return ()
    return tuple(b for volume in volumes for b in volume.b_values or (0.0,))


def check_ranges(ranges: Mapping[str, tuple[float, float]], **values: float | None) -> None:
    """Refuse a value outside its range, which most often means that it is in another unit."""
    for name, value in values.items():
        low, high = ranges[name]
        if value is not None and not low <= value <= high:
            remedy = Remedy(name, f"{{}} must lie between {low:g} and {high:g}")
            raise InputError(f"{value:g} is out of range", remedy)


def giving(keywords: Sequence[str]) -> Remedy:
    """The remedy for values that are missing."""
    first, *others = keywords
    return Remedy(first, "give " + ", ".join(["{}"] * len(keywords)), others=tuple(others))
