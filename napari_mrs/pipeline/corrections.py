"""What the user decides about a scan by hand, and the file that keeps it."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from napari_mrs.data import Basis, Corrections, Grid, Spectra, Volume
from napari_mrs.errors import InputError
from napari_mrs.io import fingerprint, narrowed, read, read_basis, read_water, write

log = logging.getLogger("napari_mrs")

CORRECTIONS_FILE = "corrections.nii.gz"
MOST_SHIFT_PPM = 1.0
_ECHO_TIMES_S = 0.001, 1
Keep = Literal["no", "auto", "yes"]
_KEEP = {"no": -1, "auto": 0, "yes": 1}


def correct(
    spectra: Spectra,
    voxel: Sequence[int] | None = None,
    *,
    phase_deg: float | None = None,
    shift_ppm: float | None = None,
    keep: Keep | None = None,
) -> Spectra:
    """The spectra with a correction by hand, which every method applies after the automatic steps.

    Parameters
    ----------
    spectra
        The spectra as they were read.
    voxel
        The indices of one voxel. By default the whole grid is corrected, and a voxel with a
        correction of its own keeps its difference from the rest.
    phase_deg
        A zero-order phase to add.
    shift_ppm
        A shift to add.
    keep
        ``"no"`` to reject the voxel, ``"yes"`` to overrule quality control, or ``"auto"`` to leave
        it to that.
    """
    at = ... if voxel is None else checked_voxel(voxel, spectra.grid)
    arrays = {name: array.copy() for name, array in vars(corrections_of(spectra)).items()}
    for name, value, most in (
        ("phase_deg", phase_deg, 360),
        ("shift_ppm", shift_ppm, MOST_SHIFT_PPM),
    ):
        if value is not None:
            if not abs(value) <= most:
                raise InputError(f"{name} must lie between {-most:g} and {most:g}; got {value}")
            arrays[name] = arrays[name].astype(float)
            arrays[name][at] = np.round(arrays[name][at] - np.median(arrays[name][at]) + value, 6)
    if keep is not None:
        if keep not in _KEEP:
            raise InputError(f"keep must be one of {', '.join(_KEEP)}; got {keep!r}")
        arrays["keep"][at] = _KEEP[keep]
    is_corrected = any(array.any() for array in arrays.values())
    return replace(spectra, corrections=Corrections(**arrays) if is_corrected else None)


def corrections_of(spectra: Spectra) -> Corrections:
    """The scan's corrections, as zeros if it has none."""
    shape = spectra.grid.shape
    none = Corrections(np.zeros(shape), np.zeros(shape), np.zeros(shape, np.int8))
    return spectra.corrections or none


def checked_voxel(voxel: Sequence[int], grid: Grid) -> tuple[int, ...]:
    index = np.asarray(voxel)
    if index.shape != (3,) or index.dtype.kind not in "iu" or not _is_within(index, grid):
        raise InputError(f"voxel must be three indices within {grid.shape}; got {voxel}")
    return tuple(index.tolist())


def _is_within(index: np.ndarray, grid: Grid) -> bool:
    return bool(((index >= 0) & (index < grid.shape)).all())


def open_dimensions(spectra: Spectra) -> dict[str, list[str]]:
    """The dimensions that must be chosen along, such as edit, with a name for each entry."""
    found = {}
    for dim, size in zip(spectra.dims, spectra.shape[3:], strict=False):
        if size > 1 and dim not in ("coil", "dyn"):
            along = spectra.header.get("along", {}).get(dim, {})
            echoes = [f"TE {1000 * time:g} ms" for time in along.get("EchoTime", ())]
            names = along.get("EditCondition") or echoes
            found[dim] = [*map(str, names if len(set(names)) == size else range(size))]
    return found


@dataclass(frozen=True, eq=False)
class Choices:
    """All that was set by hand on one scan."""

    corrections: Corrections | None = None
    select: Mapping[str, int | str] = field(default_factory=dict)
    water_file: str | bool = True  # True for the scan's own reference, and False for none
    water: Spectra | None = None  # what `water_file` holds
    excited: str = ""  # as `Spectra.with_excited` takes it
    echo_time: float | None = None  # s, for a file that states none
    basis_file: str = ""
    basis: Basis | None = None  # what `basis_file` holds

    @property
    def stated(self) -> dict[str, Any]:
        """The keywords of `with_stated` that are set."""
        facts = {"excited": self.excited, "echo_time": self.echo_time, "basis": self.basis_file}
        return {name: value for name, value in facts.items() if value}

    def with_stated(
        self,
        excited: str | None = None,
        echo_time: float | None = None,
        basis: str | PathLike[str] | None = None,
    ) -> Self:
        """What is None stays as it is, and "" or 0 takes a fact back."""
        changes: dict[str, Any] = {} if excited is None else {"excited": excited.strip()}
        if echo_time is not None:
            if echo_time and not _ECHO_TIMES_S[0] <= echo_time <= _ECHO_TIMES_S[1]:
                raise InputError(f"the echo time must be 1 to 1000 ms; got {1000 * echo_time:g} ms")
            changes["echo_time"] = echo_time or None
        if basis is not None:
            path = str(Path(basis).expanduser().absolute()) if basis else ""
            changes |= {"basis_file": path, "basis": read_basis(path) if path else None}
        return replace(self, **changes)

    def with_water(self, file: str | PathLike[str] | bool, scan: Spectra) -> Self:
        if isinstance(file, bool):
            return replace(self, water_file=file, water=None)
        path = Path(file).expanduser().absolute()
        return replace(self, water_file=str(path), water=read_water(path, scan))

    def applied_to(self, scan: Spectra) -> Spectra:
        water = scan.water if self.water_file is True else self.water
        scan = replace(scan, water=water, corrections=self.corrections)
        scan = narrowed(scan.with_excited(self.excited) if self.excited else scan, self.select)
        echo_time = scan.echo_time or self.echo_time
        return replace(scan, echo_time=echo_time, basis=self.basis or scan.basis)


def write_choices(choices: Choices, path: Path, scan: Spectra) -> None:
    """An image on the scan's grid with three frames: phase, shift and keep."""
    frames = vars(corrections_of(replace(scan, corrections=choices.corrections))).values()
    header = {"select": dict(choices.select), "water": choices.water_file, "over": _own(scan)}
    header["stated"] = choices.stated
    write(Volume(np.stack(list(frames), axis=3), scan.affine, header=header), path)


def read_choices(path: Path, scan: Spectra) -> Choices:
    """What `write_choices` kept. It does not overrule corrections that the scan has had since."""
    image = read(path)
    if not (isinstance(image, Volume) and image.array.shape[3:] == (3,) and "over" in image.header):
        raise InputError(f"{path}: expected corrections that the Spectrum dock saved")
    if not image.grid.matches(scan.grid):
        raise InputError(
            f"{path}: these corrections are for {image.grid} in another place or order; "
            f"{scan.name} has {scan.grid}"
        )
    phase, shift, keep = np.moveaxis(image.array, 3, 0)
    corrections = Corrections(phase, shift, keep.astype(np.int8)) if image.array.any() else None
    if scan.corrections and image.header["over"] != _own(scan):
        corrections = scan.corrections
    # A cohort's table may have chosen along a dimension by now.
    select = {dim: entry for dim, entry in image.header["select"].items() if dim in scan.dims}
    choices = Choices(corrections, select).with_stated(**image.header.get("stated", {}))
    water = image.header["water"]
    try:
        return choices.with_water(water, scan)
    except InputError as error:
        if not Path(water).exists():
            raise
        # A water reference that does not suit the scan must not cost the corrections.
        log.warning("%s is used with no water reference. %s", scan.name, error.problem)
        return choices.with_water(False, scan)


def _own(scan: Spectra) -> str:
    return fingerprint(scan.corrections)
