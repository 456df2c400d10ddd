"""`select`: one choice along a dimension, or among the scans in a file."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from napari_mrs.data import Array, Spectra
from napari_mrs.errors import InputError, UnstatedError

from ..stated import Stated

_MOST_LISTED = 12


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
        f"select must give {key} as one of {listed} (as a keyword, --select {key}={labels[0]} "
        f"or a cohort column); {found}",
        {f"select.{key}": tuple(labels)},
    )


def selected(scan: Spectra, select: Mapping[str, int | str], stated: Stated) -> Spectra:
    """The spectra without the dimensions that `select` picks from, or that hold one entry."""
    for dim, size in _sizes(scan).items():
        if dim in select or size == 1:
            labels = scan.header.get("along", {}).get(dim, {}).get("EditCondition", range(size))
            scan = _picked(scan, dim, chosen(dim, [*map(str, labels)], select.get(dim)))
    if scan.water is not None:
        scan = replace(scan, water=selected(scan.water, {}, Stated()))
    echo_time = stated.settle("echo_time", scan.echo_time)
    return scan if echo_time == scan.echo_time else replace(scan, echo_time=echo_time)


def _sizes(scan: Spectra) -> dict[str, int]:
    return dict(zip(scan.dims, scan.shape[3:], strict=False))


def _picked(scan: Spectra, dim: str, index: int) -> Spectra:
    axis = 3 + scan.dims.index(dim)
    header = dict(scan.header)
    along = dict(header.pop("along", {}))
    header |= {key: values[index] for key, values in along.pop(dim, {}).items()}
    water = scan.water
    # The reference follows, unless its transients are its own.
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
    """A copy lets the rest be freed, but where there is no rest it would only double a grid."""
    return values.squeeze(axis) if values.shape[axis] == 1 else values.take(index, axis)


def check_keys(select: Mapping[str, int | str], known: Sequence[str]) -> None:
    if unknown := [key for key in select if key not in known]:
        offer = f"it has {', '.join(known)}" if known else "it has nothing to select"
        raise InputError(f"select names {unknown[0]!r}, which this scan lacks; {offer}")
