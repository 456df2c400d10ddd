"""`read` and `write`. Each format recognises its own files, so a new one is a module and a row."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from importlib import import_module
from io import BytesIO
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from napari_mrs.data import Grid, Spectra, Volume
from napari_mrs.errors import Cancelled, InputError, UnstatedError

from .dicom.files import has_dicom_mark
from .mrs.dimensions import check_keys, selected, sorted_transients
from .stated import Select, Stated
from .table import TABLE_SUFFIXES

# Modules with `recognises(path) -> bool` and `read(path, stated) -> Spectra | Volume`, asked in
# this order and imported only when their turn comes. One that acts on keys of `stated.select`
# itself lists them as `SELECT_KEYS`.
FORMATS = (
    "mrs.nifti_mrs",
    "mrs.rda",
    "mrs.sdat",
    "mrs.dicom",
    "mrs.twix",
    "mrs.pfile",
    "mrs.bruker",
    "mrs.varian",
    "mrs.zipped",
    "mrs.jcamp",
    "mrs.jmrui",
    "mrs.lcmodel",
    "mrs.fid_columns",
    "mrs.spectrum_table",
    "nifti",
    "itk",
    "dicom",
)


@cache
def _module(name: str) -> ModuleType:
    return import_module(f".{name}", __package__)


def format_of(path: Path) -> ModuleType | None:
    """The module that reads `path`. One that fails on a damaged file takes it, to say why."""
    # A DICOM file may have the suffix of any other format.
    for name in ("mrs.dicom", "dicom") if has_dicom_mark(path) else FORMATS:
        module = _module(name)
        try:
            if module.recognises(path):
                return module
        except Cancelled:
            raise
        except Exception:
            return module
    return None


def format_name(path: Path) -> str:
    """The row of `FORMATS` that reads a file; empty for a folder, or if none does."""
    module = format_of(path) if path.is_file() else None
    return module.__name__.removeprefix(f"{__package__}.") if module else ""


def scan_of(path: Path) -> Hashable:
    """What the files of one scan share: a NIfTI image and its sidecars, or DICOM slices."""
    with suppress(Exception):  # Reading it will say what is wrong.
        if images := _module("nifti").image_files(path):
            return images[0].resolve()
        if format_name(path) == "dicom" and (series := _module("dicom").series_of(path)):
            return path.parent.resolve(), series
    return path.resolve()


def is_cohort_table(path: Path) -> bool:
    """Whether it is a table of cases, as a table of spectra is too, and not one scan's columns."""
    if path.suffix.lower() not in (*TABLE_SUFFIXES, ".txt", ".xls", ".ods") or not path.is_file():
        return False
    return format_name(path) in ("", "mrs.spectrum_table")


def stem(path: Path) -> str:
    """The name without its suffix, where ``.nii.gz`` counts as one."""
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def read(
    path: str | PathLike[str],
    *,
    mhz: float | None = None,
    dwell: float | None = None,
    echo_time: float | None = None,
    water: str | PathLike[str] | None = None,
    select: Select | None = None,
    excited: str | Sequence[Any] | None = None,
) -> Spectra | Volume:
    """Read spectra or an image. The format is told from the content.

    The keywords state what a file does not.

    Parameters
    ----------
    path
        A file, a folder or a zip.
    mhz
        The spectrometer frequency in MHz.
    dwell
        The time between two points of the FID, in s.
    echo_time
        The echo time in s.
    water
        The file of the unsuppressed water reference.
    select
        Which part to read, where the file holds several, as in ``{"edit": "OFF"}``.
    excited
        A grid's excited box in place of the header's, as `Spectra.with_excited` takes it.
    """
    path = Path(path).expanduser()
    with reading(path):
        stated = Stated(mhz, dwell, echo_time, select or {})
        scan, module = _opened(path, stated)
        scan = _finished(scan, stem(path), stated, water, getattr(module, "SELECT_KEYS", ()))
        return _with_excited(scan, excited)


def from_nibabel(image: Any, **stated: Any) -> Spectra | Volume:
    """What `read` would give for the file of a nibabel image.

    Parameters
    ----------
    image
        A NIfTI or NIfTI-MRS image in memory.
    **stated
        The keywords of `read`.
    """
    import nibabel as nib

    array, is_nifti = np.asanyarray(image.dataobj), isinstance(image, nib.Nifti1Image)
    copy = (type(image) if is_nifti else nib.Nifti2Image)(
        array, image.affine, image.header if is_nifti else None, dtype=array.dtype
    )
    name = stem(Path(image.get_filename() or "image"))
    water, select = stated.pop("water", None), stated.pop("select", None)
    excited = stated.pop("excited", None)
    keywords = Stated(**stated, select=select or {})
    with _one_line_errors(name):
        # Read from its bytes, so that conventions such as the sign of a FID stay in one place.
        content, spectra = copy.to_bytes(), _module("mrs.nifti_mrs")
        module = spectra if spectra.holds_spectra(copy.header) else _module("nifti")
        scan = module.read_stream(BytesIO(content), len(content), keywords)
        scan = _finished(scan, name, keywords, water, getattr(module, "SELECT_KEYS", ()))
        return _with_excited(scan, excited)


def _with_excited(scan: Spectra | Volume, excited: Any) -> Spectra | Volume:
    if excited is None:
        return scan
    if isinstance(scan, Volume):
        raise InputError("excited is the box of a grid of spectra, but this is an image")
    return scan.with_excited(excited) if scan.grid.shape != (1, 1, 1) else scan


def _finished(
    scan: Spectra | Volume,
    name: str,
    stated: Stated,
    water: str | PathLike[str] | None,
    own_keys: tuple[str, ...] = (),
) -> Spectra | Volume:
    """Add the water reference, and apply those keys of `select` that the format has not."""
    select = {key: answer for key, answer in stated.select.items() if key not in own_keys}
    if isinstance(scan, Volume):
        if water is not None:
            raise InputError("water is a reference for spectra, but this is an image")
        if scan.b_values and "b" in select:
            scan = scan.at_b_value(float(select.pop("b")))
        check_keys(select, own_keys)
        return replace(scan, name=name)
    if water is not None:
        scan = replace(scan, water=read_water(Path(water).expanduser(), scan))
    if "dyn" not in select:
        scan = sorted_transients(scan)
    check_keys(select, [*dict.fromkeys([*own_keys, *scan.dims])])
    return replace(selected(scan, select, stated), name=name)


def read_outline(
    path: str | PathLike[str], grid: Grid | Mapping[Grid, str], select: Select | None = None
) -> Volume:
    """A mask or truth: an RTSTRUCT drawn on `grid`, or a SEG or label image on its own grid.

    Of several grids, each of "pet", "ct" or "mr", contours take the one that suits them best.
    """
    grids = {grid: "mr"} if isinstance(grid, Grid) else grid
    path, dicom = Path(path).expanduser(), _module("dicom")
    with reading(path):
        if dicom.recognises(path):
            return replace(dicom.read(path, Stated(select=select or {}), grids), name=stem(path))
    if not isinstance(outline := read(path, select=select), Volume):
        raise InputError(f"{path}: expected a label image; found spectra")
    return outline


def write(scan: Spectra | Volume, path: Path) -> None:
    """Write spectra as NIfTI-MRS, and an image as NIfTI."""
    _module("mrs.nifti_mrs" if isinstance(scan, Spectra) else "nifti").write(scan, path)


def narrowed(scan: Spectra, select: Select) -> Spectra:
    """Spectra in memory, cut down to one entry along each dimension that `select` names."""
    check_keys(select, scan.dims)
    return selected(scan, select, Stated())


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong in reading into one line that starts with the path."""
    with _one_line_errors(path):
        if not path.exists():
            raise InputError("no such file")
        if path.is_file() and path.stat().st_size == 0:
            raise InputError("the file is empty")
        yield


@contextmanager
def _one_line_errors(subject: object) -> Iterator[None]:
    try:
        # Values that overflow are for quality control to find, not for numpy to warn of.
        with np.errstate(all="ignore"):
            yield
    except InputError as error:
        error.args = (f"{subject}: {error.problem}",)
        raise
    except (Cancelled, ImportError):
        raise
    except MemoryError:
        raise InputError(f"{subject}: too large for this computer's memory") from None
    except Exception as error:  # Parsers fail on damaged files in every possible way.
        # Their own words may quote the header, and with it the patient's name.
        system = error.strerror if isinstance(error, OSError) else None
        reason = system or f"damaged or cut short ({type(error).__name__})"
        raise InputError(f"{subject}: {reason}") from None


def _opened(path: Path, stated: Stated) -> tuple[Spectra | Volume, ModuleType]:
    if (module := format_of(path)) is None:
        raise InputError("not spectra or an image in a format that napari-mrs reads")
    return module.read(path, stated), module


def read_water(path: Path, scan: Spectra) -> Spectra:
    """The water reference of `scan`, with the scan's values where its own file lacks them."""
    with reading(path):
        try:
            water, _ = _opened(path, Stated())
        except UnstatedError as error:
            borrowed: dict[str, Any] = {name: getattr(scan, name, None) for name in error.questions}
            if None in borrowed.values():
                raise InputError(
                    "the water reference holds several scans; give a file or folder with only one"
                ) from None
            water, _ = _opened(path, Stated(**borrowed))
        if not isinstance(water, Spectra) or water.processed:
            raise InputError("a water reference must be a FID; found an image or processed spectra")
        water = sorted_transients(water)
        water = water.water or water  # A scan that holds a reference stands for it.
        _check_same_voxels(water, scan)
    # One peak cannot show whether bare columns need conjugating, so follow the scan.
    if scan.header.get("Conjugated") and water.header.get("Conjugated") is False:
        assert water.fid is not None
        water = replace(water, fid=water.fid.conj())
    return replace(water, name=stem(path))


def _check_same_voxels(water: Spectra, scan: Spectra) -> None:
    """The water of another scanner, voxel or patient would give plausible, wrong mM."""
    if water.mhz and scan.mhz and abs(water.mhz / scan.mhz - 1) > 0.01:
        raise InputError(
            f"the water reference is at {water.mhz:.1f} MHz, but the scan at {scan.mhz:.1f} MHz"
        )
    grid, own = water.grid, scan.grid
    are_placed = grid.affine is not None and own.affine is not None
    if grid.shape != own.shape or (are_placed and abs(grid.voxel_ml / own.voxel_ml - 1) > 0.05):
        raise InputError(f"the water reference has {grid}, but the scan {own}")
    if are_placed:
        # Of each end, since a grid may be stored in another order.
        ends = np.outer([0, 1], np.subtract(own.shape, 1))
        apart = np.linalg.norm(grid.to_ras(ends) - own.to_ras(ends), axis=1).max()
        if apart > own.spacing.min() / 2:
            raise InputError(
                f"the water reference lies {apart:.0f} mm from the scan; give that of its voxel"
            )
