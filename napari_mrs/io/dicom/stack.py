"""Putting the slices of a series in order, in space and along b-value or time."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from math import gcd
from typing import Any

import numpy as np
from pydicom.uid import ParametricMapStorage

from napari_mrs.data import Array, Grid
from napari_mrs.errors import InputError, Remedy, UnstatedError
from napari_mrs.volumes import LPS_TO_RAS

from ..choices import Option, choose
from ..limits import check_size
from ..stated import Select
from .clock import clock_difference
from .header import Frame, grouped, tag_name
from .runs import restarts
from .scales import mappings

Clock = Callable[[Frame], float | None]

_SAME_PLANE_MM = 0.02
_COUNTERS = ("TemporalPositionIndex", "TemporalPositionIdentifier")
_PRIVATE_B_VALUES = {
    "SIEMENS": "SiemensBValue",
    "GE": "GEBValue",
    "PHILIPS": "PhilipsBValue",
    "UIH": "UIHBValue",
}
_B_IN_SEQUENCE_NAME = re.compile(r"\*?(?:ep|re)_b(\d+)(?![\d_])")  # Siemens' *ep_b800t
_GE_IMAGE_TYPES = {"0": "MAGNITUDE", "1": "PHASE", "2": "REAL", "3": "IMAGINARY"}


@dataclass(frozen=True, eq=False)
class Stack:
    volumes: list[list[Frame]]  # by b-value or time, then along the slice normal
    grid: Grid
    b_values: tuple[float, ...]
    times: tuple[float, ...]

    @property
    def frames(self) -> list[Frame]:
        return [frame for volume in self.volumes for frame in volume]


def stack(frames: list[Frame], select: Select) -> Stack:
    if "MOSAIC" in frames[0].text("ImageType"):
        raise InputError("a Siemens mosaic is not read; convert it to NIfTI with dcm2niix")
    series, frames = frames, choose("orientation", _orientations(frames), select)
    repeated = len(slices_of(frames)) < len(frames)
    for what, label in (("type", image_type), ("echo", _echo)):
        if what in select or repeated:
            frames = choose(what, _options(frames, label), select)
    b_of = _b_value_of_each(frames)
    if "b" in select:
        labels = {frame: "none" if b is None else f"{b:g}" for frame, b in b_of.items()}
        frames = choose("b", _options(frames, labels.__getitem__), select)
    if "run" in select or (repeated and not any(b_of.values())):
        frames = choose("run", _runs(frames), select)

    slices, clocks = slices_of(frames), _clocks(frames[0])
    if repeated:
        slices = [
            sorted(repeats, key=lambda f: (b_of[f] or 0, *_order(f, clocks))) for repeats in slices
        ]
    if len(counts := {len(repeats) for repeats in slices}) > 1:
        raise InputError(
            f"a slice is missing: some positions have {max(counts)} images, others {min(counts)}"
        )
    volumes = [list(volume) for volume in zip(*slices, strict=True)]
    if "frame" in select:
        volumes = [choose("frame", [Option(str(n), v) for n, v in enumerate(volumes)], select)]
    b_values = _b_values(volumes, b_of)
    times = () if len(set(b_values)) > 1 or len(volumes) == 1 else _times(volumes, clocks)
    grid = _grid(volumes)
    check_size([*grid.shape, len(volumes)], 4)
    _check_end_slices(series, len(slices), select)
    return Stack(volumes, grid, b_values, times)


def plane_axes(frame: Frame) -> Array:
    """As rows in LPS: the steps to the next column and the next row, and the unit normal."""
    cosines, spacing = frame.numbers("ImageOrientationPatient"), frame.numbers("PixelSpacing")
    for key, found, count in (
        ("ImageOrientationPatient", cosines, 6),
        ("PixelSpacing", spacing, 2),
        ("ImagePositionPatient", frame.position, 3),
    ):
        if len(found) != count:
            raise InputError(f"{tag_name(key)} must hold {count} numbers; found {found or 'none'}")
    across, down = np.reshape(cosines, (2, 3))
    if (length := np.linalg.norm(normal := np.cross(across, down))) < 0.9:
        raise InputError(
            f"{tag_name('ImageOrientationPatient')} is not a valid orientation: {cosines}"
        )
    return np.array([across * spacing[1], down * spacing[0], normal / length])


def slices_of(frames: list[Frame]) -> list[list[Frame]]:
    """The frames in each plane, in order along the normal."""
    if any(len(frame.position) != 3 for frame in frames):
        raise InputError(f"a slice lacks its {tag_name('ImagePositionPatient')}")
    depths = np.array([frame.position for frame in frames]) @ plane_axes(frames[0])[2]
    order = np.argsort(depths, kind="stable")
    starts = 1 + np.flatnonzero(np.diff(depths[order]) > _SAME_PLANE_MM)
    ordered = [frames[index] for index in order.tolist()]
    return [ordered[start:end] for start, end in pairwise([0, *starts.tolist(), len(frames)])]


def grid_from(first: Frame, step: Array, count: int) -> Grid:
    """`count` slices like `first`, each a `step` in LPS mm from the last."""
    affine = np.eye(4)
    affine[:3] = np.transpose([*plane_axes(first)[:2], step, first.position])
    return Grid((int(first.text("Columns")), int(first.text("Rows")), count), LPS_TO_RAS @ affine)


def slice_spacing(frame: Frame) -> float:
    """The stated distance between slices, for where positions do not give it."""
    if not (spacing := frame.number("SpacingBetweenSlices") or frame.number("SliceThickness")):
        raise InputError(f"there is one slice, and {tag_name('SliceThickness')} is missing")
    return abs(spacing)


def image_type(frame: Frame) -> str:
    """The terms that tell magnitude from phase, water from fat, and an ADC map from its source."""
    terms = (frame.text("FrameType") or frame.text("ImageType")).split("\\")[2:]
    terms.append(frame.text("ComplexImageComponent"))
    if frame.made_by("GE") and (part := _GE_IMAGE_TYPES.get(frame.text("GEImageType"))):
        terms = [term for term in terms if term not in ("OTHER", part)] + [part]
    if frame.instance.sop_class == ParametricMapStorage:  # One file may hold Ktrans and ve.
        terms = [scale.label or scale.unit or "" for scale in mappings(frame)] or terms
    return "/".join(term for term in terms if term not in ("", "NONE"))


def _echo(frame: Frame) -> str:
    return f"{round(frame.number('EffectiveEchoTime', 'EchoTime') or 0, 1):g}"


def _options(frames: list[Frame], label: Callable[[Frame], str]) -> list[Option[list[Frame]]]:
    return [Option(key, part) for key, part in grouped(frames, label).items()]


def _orientations(frames: list[Frame]) -> list[Option[list[Frame]]]:
    parts: list[tuple[Array, list[Frame]]] = []
    for alike in grouped(frames, lambda frame: frame.text("ImageOrientationPatient")).values():
        axes = plane_axes(alike[0])
        axes /= np.linalg.norm(axes, axis=1, keepdims=True)
        if known := [part for other, part in parts if np.abs(other - axes).max() < 1e-3]:
            known[0] += alike
        else:
            parts.append((axes, alike))
    planes = ("sagittal", "coronal", "axial")
    return [
        Option(str(number), part, planes[np.abs(axes[2]).argmax()])
        for number, (axes, part) in enumerate(parts, 1)
    ]


def _runs(frames: list[Frame]) -> list[Option[list[Frame]]]:
    """One series holds two runs of a dynamic scan if its count of time points starts again."""
    acquired, numbered = _clocks(frames[0])[0], defaultdict(list)
    for repeats in slices_of(frames):
        times: list[Any] = list(map(acquired, repeats))
        starts = []
        if None not in times and len(set(times)) == len(times):
            repeats = [repeats[index] for index in np.argsort(times)]
            starts = restarts([frame.number(*_COUNTERS) for frame in repeats])
        for index, frame in enumerate(repeats):
            numbered[1 + bisect(starts, index)].append(frame)
    return [Option(str(number), run) for number, run in numbered.items()]


def _b_value(frame: Frame) -> float | None:
    private = [key for maker, key in _PRIVATE_B_VALUES.items() if frame.made_by(maker)]
    if (b := frame.number("DiffusionBValue", *private)) is not None:
        return b % 1e6  # GE adds 10⁹ to some.
    named = _B_IN_SEQUENCE_NAME.match(frame.text("SequenceName"))
    return float(named[1]) if named else None


def _b_value_of_each(frames: list[Frame]) -> dict[Frame, float | None]:
    """Canon and GE state a b-value only where it is above 0."""
    stated = {frame: _b_value(frame) for frame in frames}
    if not any(stated.values()) or 0 in stated.values():
        return stated
    return {f: 0 if b is None and not f.text("DiffusionBValue") else b for f, b in stated.items()}


def _b_values(volumes: list[list[Frame]], b_of: dict[Frame, float | None]) -> tuple[float, ...]:
    stated = [[b_of[frame] for frame in volume] for volume in volumes]
    values = np.array(stated, dtype=float)
    if np.isnan(values).any() or "ADC" in image_type(volumes[0][0]):
        return ()
    if (np.ptp(values, axis=1) > 0.05 * values.max()).any():
        raise InputError("a slice is missing: the positions do not all have the same b-values")
    return tuple(values.mean(axis=1).tolist())


def _order(frame: Frame, clocks: list[Clock]) -> tuple[float, ...]:
    return (
        *(frame.number(key) or 0 for key in ("SeriesNumber", *_COUNTERS)),
        *(clock(frame) or 0 for clock in clocks),
        frame.number("InstanceNumber") or 0,
        frame.index,
    )


def _clocks(first: Frame) -> list[Clock]:
    """The attributes in which makers give a frame's time, each as a function to seconds."""
    start = first.acquired

    def acquired(frame: Frame) -> float | None:
        moment = frame.acquired
        return clock_difference(moment, start) if moment and start else None

    def milliseconds(key: str) -> Clock:
        return lambda frame: None if (value := frame.number(key)) is None else value / 1000

    return [acquired, milliseconds("TriggerTime"), milliseconds("FrameReferenceTime")]


def _times(volumes: list[list[Frame]], clocks: list[Clock]) -> tuple[float, ...]:
    """Seconds from the first volume, by the first clock that tells them all apart."""
    for clock in clocks:
        times = np.array([[clock(frame) for frame in volume] for volume in volumes], dtype=float)
        if (np.diff(times := times.mean(axis=1)) > 0).all():
            return tuple((times - times[0]).round(6).tolist())
    return ()


def _grid(volumes: list[list[Frame]]) -> Grid:
    first, count = volumes[0][0], len(volumes[0])
    layouts = {(f.text("Rows"), f.text("Columns")) for volume in volumes for f in volume}
    spacings = np.array([f.numbers("PixelSpacing") for volume in volumes for f in volume])
    if len(layouts) > 1 or np.ptp(spacings, axis=0).max() > 1e-3 * spacings.max():
        raise InputError("the slices of the series differ in size or pixel spacing")
    positions = np.array([[frame.position for frame in volume] for volume in volumes])
    normal = plane_axes(first)[2]
    if count == 1:
        step = normal * slice_spacing(first)
    else:
        step = (positions[0, -1] - positions[0, 0]) / (count - 1)
    gaps = np.diff(positions[0] @ normal)
    errors_mm = np.linalg.norm(positions - positions[0, 0] - np.outer(range(count), step), axis=-1)
    if errors_mm.max() > 0.1 * np.linalg.norm(step):
        if count > 1 and gaps.max() > 1.1 * gaps.min():
            raise InputError(
                f"a slice is missing after slice {gaps.argmax() + 1} of {count}: "
                f"the gap is {gaps.max():.3g} mm, and elsewhere {gaps.min():.3g} mm"
            )
        raise InputError(
            f"the slices do not lie on one regular grid: one is {errors_mm.max():.3g} mm off"
        )
    return grid_from(first, step, count)


def _check_end_slices(frames: list[Frame], slices: int, select: Select) -> None:
    """A missing first or last slice leaves no gap, so compare `slices` with the headers' counts."""
    if str(select.get("slices", "")).strip() == str(slices):
        return
    series = grouped(frames, lambda frame: frame.text("SeriesInstanceUID")).values()
    reason = f"select says {select['slices']}" if "slices" in select else ""
    if reason := reason or next(filter(None, map(_evidence_of_more_slices, series)), ""):
        raise UnstatedError(
            f"a slice is missing at an end: there are {slices}, but {reason}",
            {"select.slices": [str(slices)]},
            Remedy("select", f"{{}} slices={slices} reads the series as it is"),
        )


def _evidence_of_more_slices(frames: list[Frame]) -> str:
    """In words, or empty. Whole volumes may be absent: a time point can have its own folder."""
    first, positions = frames[0], len({tuple(round(x, 1) for x in f.position) for f in frames})
    # A derived series may keep the counts of its source.
    if not first.text("ImageType").startswith("DERIVED"):
        own = ["PhilipsNumberOfSlices"] if first.made_by("PHILIPS") else []
        if (counted := first.number("NumberOfSlices", *own) or 0) > positions:
            return f"the headers count {counted:g}"
        if (counted := first.number("ImagesInAcquisition") or 0) > len(
            frames
        ) and counted % positions:
            return f"the headers count {counted:g} images and {len(frames)} are here"

    numbers = sorted({int(frame.number("InstanceNumber") or 0) for frame in frames})
    if len(numbers) < max(len(frames), 2):
        return ""
    # One echo of several is numbered in steps. Numbers that start far from 1 are no slice count.
    step = gcd(*(number - numbers[0] for number in numbers))
    absent = (numbers[-1] - min(numbers[0], 1)) // step + 1 - len(numbers)
    if absent % positions and absent < len(numbers) / 2:
        return f"the {len(numbers)} images are numbered {numbers[0]} to {numbers[-1]}"
    return ""
