"""Philips SDAT, which holds the signal as VAX floats, with the SPAR file that describes it.

spec2nii is not used: it takes a grid for one voxel with many repeats, fails on the SPAR of 2004,
and needs ten times the size of the signal to decode it.
"""

import re
from pathlib import Path

import numpy as np

from napari_mrs.data import Array, Spectra
from napari_mrs.errors import InputError

from ..stated import Stated
from .dimensions import repeats_dim
from .files import Fields, header_file, partner
from .scan import build_spectra, check_length, check_points, philips_box
from .sequence import localisation

_AXES = ("lr", "ap", "cc")


def recognises(path: Path) -> bool:
    return path.suffix.lower() in (".sdat", ".spar") and path.is_file()


def read(path: Path, stated: Stated) -> Spectra:
    sdat, spar = (
        path if path.suffix.upper() == suffix else partner(path, path.stem + suffix)
        for suffix in (".SDAT", ".SPAR")
    )
    # The layout of 2004 has a prefix before the fields of the dimensions.
    fields = Fields.from_lines(text := header_file(spar).lower().replace("sun_dim", "dim"))
    # A SPAR from the scanner itself, which names Gyroscan, always lists the third dimension.
    if "gyroscan" in text and "dim3_pnts" not in fields:
        raise InputError(f"{spar.name} is cut short: it ends before its dimensions")
    rows, points = fields.count("rows"), fields.count("samples")
    check_points(rows, points)
    check_length(sdat.stat().st_size, 8 * rows * points, f"bytes in {sdat.name}")
    if re.search("ppm|hz", fields.text("spec_col_extension") + fields.text("dim1_ext")):
        raise InputError("holds the frequency domain; export the time domain from the scanner")
    fid = _from_vax(np.fromfile(sdat, "<u4")).view(np.complex64).reshape(rows, points)
    has_box = fields.text("volume_selection_enable") == "yes"
    box = _box(fields) if has_box else None
    if (shape := _grid_shape(fields, rows)) is None:
        fid, dims = _transients(fid, fields)
        affine = box
    else:
        fid = fid.reshape(-1, *shape[::-1], points).transpose(3, 2, 1, 0, 4)
        dims, affine = ("meas",), _grid_affine(fields, shape)
    return build_spectra(
        np.ascontiguousarray(fid),
        stated,
        mhz=fields.number("synthesizer_frequency", 1e-6),
        dwell=fields.dwell("sample_frequency"),
        echo_time=fields.number("echo_time", 1e-3),
        nucleus=fields.text("nucleus"),
        dims=dims,
        affine=affine,
        excited=box,
        header={
            "Manufacturer": "Philips",
            "sequence": localisation(fields.text("scan_id")),
            "repetition_time": fields.number("repetition_time", 1e-3),
        },
    )


def _from_vax(words: Array) -> Array:
    """A VAX float is an IEEE one with its halves swapped and its exponent greater by two."""
    words = (words << 16) | (words >> 16)
    is_zero = words & 0x7F800000 <= 2 << 23
    words -= 2 << 23
    words[is_zero] = 0
    return words.view(np.float32)


def _transients(fid: Array, fields: Fields) -> tuple[Array, tuple[str, ...]]:
    """SPAR has no field for editing, so the scan's name decides whether rows alternate."""
    if "yes" in (fields.text("t1_measurement_enable"), fields.text("t2_measurement_enable")):
        return fid, ("user_0",)  # Each row has its own echo or inversion time.
    if len(fid) == 1 or repeats_dim(scan_name := fields.text("scan_id")) == "dyn":
        return fid, ("dyn",)
    conditions = 4 if re.search("hermes|herc", scan_name) else 2
    if len(fid) % conditions or re.search("hyper|isthmus", scan_name):
        return fid, ("user_0",)
    return fid.reshape(-1, conditions, fid.shape[-1]), ("dyn", "edit")


def _grid_shape(fields: Fields, rows: int) -> tuple[int, int, int] | None:
    """None for a single voxel, whose transients also count as its second dimension."""
    encoded = fields.text("phase_encoding_enable") == "yes"
    encoded &= fields.number("nr_phase_encoding_profiles") != 1
    if rows == 1 or (not encoded and fields.count("dim3_pnts", 1) == 1):
        return None
    x, y = fields.count("dim2_pnts"), fields.count("dim3_pnts")
    if fields.text("dim2_direction") == "kx":
        raise InputError("holds k-space, not voxels; export the reconstructed grid")
    slices = int(fields.number("nr_of_slices_for_multislice") or 1)
    z = max(slices, fields.count("dim4_pnts", 1) if fields.text("dim4_direction") == "z" else 1)
    if rows % (x * y * z):
        raise InputError(f"expected rows for a grid of {x} × {y} × {z}; found {rows}")
    return x, y, z


def _triple(fields: Fields, pattern: str) -> list[float]:
    return [fields.required(pattern.format(axis)) for axis in _AXES]


def _box(fields: Fields) -> Array | None:
    box = philips_box(
        *(_triple(fields, "{}_" + key) for key in ("angulation", "size", "off_center"))
    )
    # Half a turn changes no box, and gives the axes that other converters give.
    return None if box is None else box * [-1, -1, 1, 1]


def _grid_affine(fields: Fields, shape: tuple[int, int, int]) -> Array | None:
    """Rows run right to left, then front to back. That is known of transverse grids only."""
    plane = fields.text("phase_encoding_direction") or "trans"
    width = fields.number("phase_encoding_fov")
    depth = (shape[2] > 1 and fields.number("slice_distance")) or fields.number("slice_thickness")
    if not (width and depth and plane.startswith("tra") and "si_lr_off_center" in fields):
        return None
    affine = philips_box(
        _triple(
            fields, "si_{}_angulation" if "si_lr_angulation" in fields else "si_{}_off_angulation"
        ),
        [width / shape[0], width / shape[0], depth],
        _triple(fields, "si_{}_off_center"),
    )
    if affine is not None:
        affine[:3, 3] -= affine[:3, :3] @ (np.array(shape) - 1) / 2
    return affine
