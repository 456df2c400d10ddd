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
from .dimensions import sorted_by_sequence
from .files import Fields, header_file, partner
from .positions import philips_box
from .scan import build_spectra, check_points, signal_bytes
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
    # A SPAR from the scanner itself, which names Gyroscan, ends with its dimensions.
    if "gyroscan" in text and not any(f"dim{axis}_pnts" in fields for axis in (2, 3)):
        raise InputError(f"{spar.name} is cut short: it ends before its dimensions")
    if re.search("ppm|hz", fields.text("spec_col_extension") + fields.text("dim1_ext")):
        raise InputError("holds the frequency domain; export the time domain from the scanner")
    rows, points = _rows_and_points(fields)
    box = None if fields.text("volume_selection_enable") == "no" else _box(fields)
    if (shape := _grid_shape(fields, rows)) is None:
        fid, affine = _signal(sdat, rows, points), box
        # In a relaxation series, each row has its own echo or inversion time.
        is_series = any(fields.text(f"{t}_measurement_enable") == "yes" for t in ("t1", "t2"))
        dim = "user_0" if is_series else "dyn"
    else:
        fid, affine, dim = _grid(sdat, shape, rows, points), _grid_affine(fields, shape), "meas"
    scan = build_spectra(
        np.ascontiguousarray(fid),
        stated,
        mhz=fields.number("synthesizer_frequency", 1e-6),
        dwell={"sample_frequency": fields.dwell("sample_frequency")} | fields.each("dim1_step"),
        echo_time=fields.each("echo_time", "spectrum_echo_time", scale=1e-3),
        nucleus=fields.text("nucleus"),
        dims=(dim,),
        affine=affine,
        excited=box,
        header={
            "Manufacturer": "Philips",
            "sequence": localisation(fields.text("scan_id")),
            "repetition_time": fields.optional("repetition_time", 1e-3),
        },
    )
    # SPAR has no field for editing, so the scan's name decides.
    return sorted_by_sequence(scan, [fields.text("scan_id")], if_unseen="alternate")


def _rows_and_points(fields: Fields) -> tuple[int, int]:
    """The SDAT's size confirms them, unless the header's second pair would fit it as well."""
    rows, points = fields.count("rows"), fields.count("samples")
    other_rows, other_points = fields.optional("spec_num_row"), fields.optional("dim1_pnts")
    if other_points != points and (other_rows or 0) * (other_points or 0) == rows * points:
        raise InputError(f"samples gives {points} points, but dim1_pnts {other_points:g}")
    return rows, points


def _signal(sdat: Path, rows: int, points: int) -> Array:
    check_points(rows, points)
    words = signal_bytes(sdat, 8 * rows * points).view("<u4")
    return _from_vax(words).view(np.complex64).reshape(rows, points)


def _grid(sdat: Path, shape: tuple[int, int, int], rows: int, points: int) -> Array:
    """The signal as (x, y, z, repeat, time). Scanners count the rows of only one slice."""
    x, y, z = shape
    if rows % (x * y):
        raise InputError(f"expected rows for a grid of {x} × {y} × {z}; found {rows}")
    if rows % (x * y * z) or sdat.stat().st_size >= 8 * z * rows * points:
        return _signal(sdat, z * rows, points).reshape(z, -1, y, x, points).transpose(3, 2, 0, 1, 4)
    return _signal(sdat, rows, points).reshape(-1, z, y, x, points).transpose(3, 2, 1, 0, 4)


def _from_vax(words: Array) -> Array:
    """A VAX float is an IEEE one with its halves swapped and its exponent greater by two."""
    words = (words << 16) | (words >> 16)
    is_zero = words & 0x7F800000 <= 2 << 23
    words -= 2 << 23
    words[is_zero] = 0
    return words.view(np.float32)


def _grid_shape(fields: Fields, rows: int) -> tuple[int, int, int] | None:
    """None for a single voxel, whose transients also count as its second dimension."""
    encoded = fields.text("phase_encoding_enable") == "yes"
    encoded &= fields.optional("nr_phase_encoding_profiles") != 1
    if rows == 1 or (not encoded and (fields.optional("dim3_pnts") or 1) == 1):
        return None
    x, y = fields.count("dim2_pnts"), fields.count("dim3_pnts")
    if fields.text("dim2_direction") == "kx":
        raise InputError("holds k-space, not voxels; export the reconstructed grid")
    slices = int(fields.optional("nr_of_slices_for_multislice") or 1)
    has_slices = fields.text("dim4_direction") in ("z", "slice")
    steps = int((has_slices and fields.optional("dim4_pnts")) or 1)
    if 1 < steps != slices > 1:
        raise InputError(
            f"nr_of_slices_for_multislice gives {slices} slices, but dim4_pnts {steps}"
        )
    return x, y, max(slices, steps, 1)


def _box(fields: Fields) -> Array | None:
    keys = ("{}_angulation", "{}_size", "{}_off_center")
    box = philips_box(*(fields.vector(key, _AXES) for key in keys))
    # Half a turn changes no box, and gives the axes that other converters give.
    return None if box is None else box * [-1, -1, 1, 1]


def _grid_affine(fields: Fields, shape: tuple[int, int, int]) -> Array | None:
    """Rows run right to left, then front to back. That is known of transverse grids only."""
    plane = fields.text("phase_encoding_direction") or "trans"
    width = fields.optional("phase_encoding_fov")
    # Of several slices, the thickness may be that of the whole slab.
    depth = fields.optional("slice_distance" if shape[2] > 1 else "slice_thickness")
    if not (width and depth and plane.startswith("tra")):
        return None
    angles = "si_{}_angulation" if "si_lr_angulation" in fields else "si_{}_off_angulation"
    affine = philips_box(
        fields.vector(angles, _AXES),
        np.array([width / shape[0], width / shape[0], depth]),
        fields.vector("si_{}_off_center", _AXES),
    )
    if affine is not None:
        affine[:3, 3] -= affine[:3, :3] @ (np.array(shape) - 1) / 2
    return affine
