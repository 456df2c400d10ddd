"""The dimensions between space and time: what a scan's transients hold, and choosing among them.

Few formats flag padding, water references or editing, so `sorted_transients` finds them in the
signal. `selected` then applies the user's `select`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from napari_mrs.data import WATER_PPM, Array, Spectra
from napari_mrs.errors import InputError, Remedy, UnstatedError

from ..stated import Stated
from .editing import Conditions, Heights, in_turn
from .scan import water_reference, with_our_names
from .sequence import edit_conditions, is_interleaved

USER_DIMS = ("user_0", "user_1", "user_2")
IfUnseen = Literal["keep apart", "alternate", "may be one condition"]

_WATER_OVER_SUPPRESSED = 10
_MOST_LISTED = 12


def sorted_by_sequence(
    scan: Spectra, names: Sequence[object], if_unseen: IfUnseen = "keep apart"
) -> Spectra:
    """Keep the transients from being averaged where the sequence's `names` say that they differ.

    The signal gives the order of edit conditions. `if_unseen` is for a signal that shows none.
    """
    # Any further dimension already holds the conditions.
    if {*scan.dims} - {"coil"} != {"dyn"}:
        return scan
    may_be_one = if_unseen == "may be one condition"
    if is_interleaved(names) and not may_be_one:
        return _not_to_be_averaged(scan)
    if not (named := edit_conditions(names, scan.echo_time)):
        return scan
    scan = sorted_transients(scan, named)
    axis = 3 + scan.dims.index("dyn")
    if "edit" in scan.dims or (count := scan.shape[axis]) == 1:
        return scan
    heights = _heights(scan, axis)
    if heights and (heights.is_water or (may_be_one and heights.has_naa_throughout)):
        return scan
    if if_unseen == "alternate" and count % named == 0:
        return _split(scan, axis, in_turn(count, named))
    return _not_to_be_averaged(scan)


def _not_to_be_averaged(scan: Spectra) -> Spectra:
    name = USER_DIMS[0]
    along = {name if dim == "dyn" else dim: v for dim, v in scan.header.get("along", {}).items()}
    dims = tuple(name if dim == "dyn" else dim for dim in scan.dims)
    return replace(scan, dims=dims, header={**scan.header} | ({"along": along} if along else {}))


def sorted_transients(scan: Spectra, named: int = 0) -> Spectra:
    """Drop a single voxel's empty transients, move its water ones, and split edit conditions.

    `named` is the number of conditions that the sequence's name speaks of.
    """
    if scan.fid is None or "dyn" not in scan.dims or scan.shape[:3] != (1, 1, 1):
        return scan
    if scan.shape[axis := 3 + scan.dims.index("dyn")] == 1:
        return scan
    starts = np.moveaxis(scan.fid[..., :128], axis, 0)
    starts = starts.reshape(len(starts), -1, starts.shape[-1])
    strength = np.abs(starts).mean(axis=(1, 2))
    if not np.isfinite(strength).all() or not strength.any():
        return scan
    typical = np.sort(filled := strength[strength > 0])[(len(filled) - 1) // 2]
    is_water = strength > _WATER_OVER_SUPPRESSED * typical
    peaks = np.abs(np.fft.fft(starts[is_water])).sum(axis=1).argmax(axis=-1)
    assert scan.dwell and scan.mhz
    peak_ppm = np.fft.fftfreq(starts.shape[-1], scan.dwell)[peaks] / scan.mhz + scan.centre_ppm
    is_water[is_water] = abs(peak_ppm - WATER_PPM) < 0.7
    kept = (strength > 0) & ~is_water
    if kept.all():
        return _with_edit_dim(scan, axis, named)
    water = scan.water
    if water is None and is_water.any():
        water = water_reference(scan, scan.fid.compress(is_water, axis))
    scan = replace(
        scan, fid=scan.fid.compress(kept, axis), water=water, header=_without_dyn_values(scan)
    )
    return _with_edit_dim(scan, axis, named)


def _with_edit_dim(scan: Spectra, axis: int, named: int) -> Spectra:
    if "edit" in scan.dims:
        return _with_condition_names(scan, axis)
    if "EditCondition" in scan.header:  # One has been chosen already.
        return scan
    conditions = (heights := _heights(scan, axis)) and heights.conditions(named)
    return _split(scan, axis, conditions) if conditions else scan


def _with_condition_names(scan: Spectra, axis: int) -> Spectra:
    """Tell ON from OFF, where the file only sets two conditions apart."""
    along, other = scan.header.get("along", {}), 3 + scan.dims.index("edit")
    if scan.fid is None or scan.shape[other] != 2 or "edit" in along:
        return scan
    pairs = np.moveaxis(scan.fid[0, 0, 0], (axis - 3, other - 3), (0, 1))
    in_a_row = pairs.reshape(2 * len(pairs), -1, scan.shape[-1])
    heights = _heights(replace(scan, fid=in_a_row, dims=("dyn", "coil")), 3)
    found = heights and heights.conditions(named=2)
    if not (found and found.names and np.array_equal(found.order, in_turn(len(in_a_row), 2).order)):
        return scan
    along = along | {"edit": {"EditCondition": found.names}}
    return replace(scan, header={**scan.header, "along": along})


def _heights(scan: Spectra, axis: int) -> Heights | None:
    can_show = scan.nucleus == "1H" and scan.shape[:3] == (1, 1, 1) and scan.shape[axis] > 1
    return Heights(scan, axis) if can_show else None


def _split(scan: Spectra, axis: int, conditions: Conditions) -> Spectra:
    assert scan.fid is not None
    header = _without_dyn_values(scan)
    if conditions.names:
        header["along"] = header.get("along", {}) | {"edit": {"EditCondition": conditions.names}}
    dims = (*scan.dims[: axis - 2], "edit", *scan.dims[axis - 2 :])
    return replace(scan, fid=scan.fid.take(conditions.order, axis), dims=dims, header=header)


def _without_dyn_values(scan: Spectra) -> dict[str, Any]:
    """The header without its values for each transient, whose numbers are about to change."""
    header = {**scan.header}
    if "along" in header:
        header["along"] = {dim: values for dim, values in header["along"].items() if dim != "dyn"}
    return header


# Selecting


def selected(scan: Spectra, select: Mapping[str, int | str], stated: Stated) -> Spectra:
    """The spectra without the dimensions that `select` picks from, or that hold one entry."""
    for dim, size in _sizes(scan).items():
        if dim in select or size == 1:
            labels = scan.header.get("along", {}).get(dim, {}).get("EditCondition", range(size))
            scan = _picked(scan, dim, chosen(dim, [*map(str, labels)], select.get(dim)))
    if scan.water is not None:
        scan = replace(scan, water=selected(scan.water, {}, Stated()))
    if stated.echo_time is None:
        return scan
    echo_time = stated.settle("echo_time", scan.echo_time)
    return scan if echo_time == scan.echo_time else replace(scan, echo_time=echo_time)


def check_keys(select: Mapping[str, int | str], known: Sequence[str]) -> None:
    if unknown := [key for key in select if key not in known]:
        offer = f"it has {', '.join(known)}" if known else "it has nothing to select"
        raise InputError(f"select names {unknown[0]!r}, which this scan lacks; {offer}")


def chosen(key: str, labels: Sequence[str], answer: int | str | None, by_index: bool = True) -> int:
    """Which of `labels` the user means by `answer`: a label in any letter case, or an index."""
    if answer is None and len(labels) == 1:
        return 0
    text = str(answer).strip()
    if not (by_index and isinstance(answer, int)):
        for names, name in ((list(labels), text), ([*map(str.lower, labels)], text.lower())):
            if answer is not None and names.count(name) == 1:
                return names.index(name)
    if by_index and text.isdecimal() and int(text) < len(labels):
        return int(text)
    listed = ", ".join([*labels[:_MOST_LISTED], *["..."] * (len(labels) > _MOST_LISTED)])
    found = "none is chosen" if answer is None else f"got {answer!r}"
    raise UnstatedError(
        f"{key} must be one of {listed}; {found}",
        {f"select.{key}": tuple(labels)},
        Remedy("select", f"choose with {{}} {key}=..., or in a cohort column"),
    )


def _sizes(scan: Spectra) -> dict[str, int]:
    return dict(zip(scan.dims, scan.shape[3:], strict=False))


def _picked(scan: Spectra, dim: str, index: int) -> Spectra:
    axis = 3 + scan.dims.index(dim)
    header = dict(scan.header)
    along = dict(header.pop("along", {}))
    header |= with_our_names({key: values[index] for key, values in along.pop(dim, {}).items()})
    if dim == "edit" and scan.shape[axis] > 1:  # so that a saved choice is not split again
        header.setdefault("EditCondition", str(index))
    water = scan.water
    # The same choice applies to the water reference, whose transients are unrelated.
    if water is not None and dim != "dyn" and _sizes(water).get(dim) == scan.shape[axis]:
        water = _picked(water, dim, index)
    return replace(
        scan,
        fid=None if scan.fid is None else _taken(scan.fid, index, axis),
        processed=scan.processed and (_taken(scan.spectrum, index, axis), scan.ppm),
        dims=tuple(other for other in scan.dims if other != dim),
        echo_time=header.pop("EchoTime", scan.echo_time),
        header=header | ({"along": along} if along else {}),
        water=water,
    )


def _taken(values: Array, index: int, axis: int) -> Array:
    """A copy, so that the other entries can be freed, or a view if there are none."""
    return values.squeeze(axis) if values.shape[axis] == 1 else values.take(index, axis)
