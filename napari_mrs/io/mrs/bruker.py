"""Bruker experiments: TopSpin's FID or processed spectrum, and a single voxel from ParaVision."""

import re
from pathlib import Path

import numpy as np

from napari_mrs.data import Array, Spectra
from napari_mrs.errors import InputError

from ..stated import Stated
from .acquisition import (
    acquired,
    check_length,
    check_points,
    nucleus_named,
    usual_centre,
)
from .bruker_filter import filter_delay, without_delay
from .editing import repeats_dim
from .header_text import Fields, header_file, partner

_SIGNALS = ("fid", "ser", "pdata/1/fid_proc.64", "pdata/1/1r", "1r")
_PARAMETERS = ("acqus", "acqp", "method")
_PARAVISION_TYPES = {"GO_32BIT_SGN_INT": "i4", "GO_16BIT_SGN_INT": "i2", "GO_32BIT_FLOAT": "f4"}
_TOPSPIN_TYPES = {0: "i4", 2: "f8"}
_BLOCK_BYTES = 1024
# An array's values follow its size on the next line, and @8*(0) stands for eight zeros.
_FIRST_VALUE = re.compile(r"[ \t]*(?:\([\d ,.]*\)\s*\n)?(?:@\d+\*)?\(?([^\s,#$)]*)")


def recognises(path: Path) -> bool:
    if path.is_dir():
        return any((path / name).is_file() for name in ("acqus", "acqp", "1r"))
    if path.name in ("fid", "method"):  # names that others use too
        return recognises(path.parent)
    return path.name in (*_PARAMETERS, "ser", "1r", "fid_proc.64")


def read(path: Path, stated: Stated) -> Spectra:
    if path.is_dir() or path.name in _PARAMETERS:
        folder = path if path.is_dir() else path.parent
        if not (signals := [folder / name for name in _SIGNALS if (folder / name).is_file()]):
            raise InputError("its partner fid is missing from the same folder")
        path = signals[0]
    if path.name == "1r":
        return _processed(path, stated)
    folder = path.resolve().parents[2] if path.name == "fid_proc.64" else path.parent
    if (folder / "acqp").is_file():
        return _paravision(path, folder, stated)
    return _topspin(path, stated)


def _parameters(path: Path) -> Fields:
    """Of an array, only the first value is kept."""
    text = header_file(path)
    if "##END" not in text:
        raise InputError(f"{path.name} is cut short")

    def find(key: str) -> str | None:
        at = text.find(label := f"##${key}=")
        return (
            match[1] if at >= 0 and (match := _FIRST_VALUE.match(text, at + len(label))) else None
        )

    return Fields(find)


def carrier_ppm(fields: Fields, zero_mhz: float | None = None) -> float | None:
    """The centre of the spectrum, given the frequency of 0 ppm if it has been calibrated."""
    zero_mhz = zero_mhz or fields.number("SF") or fields.number("BF1")
    carrier = fields.number("SFO1")
    return (carrier / zero_mhz - 1) * 1e6 if carrier and zero_mhz else None


def _rows(path: Path, kind: str, rows: int, values: int) -> Array:
    """Complex rows of `values` numbers, which may each be padded to whole blocks."""
    check_points(rows, values // 2)
    size, row_bytes = path.stat().st_size, values * np.dtype(kind).itemsize
    if size != rows * -(-row_bytes // _BLOCK_BYTES) * _BLOCK_BYTES:
        check_length(size, rows * row_bytes, f"bytes in {path.name}")
    numbers = np.fromfile(path, kind).reshape(rows, -1)[:, : values - values % 2]
    return numbers.astype(float).view(complex)


def _topspin(path: Path, stated: Stated) -> Spectra:
    fields = _parameters(partner(path, "acqus"))
    if fields.number("AQ_mod") in (0, 2):
        raise InputError("sampled without quadrature; open the processed spectrum, pdata/1/1r")
    order = ">" if fields.number("BYTORDA") else "<"
    kind = order + _TOPSPIN_TYPES[int(fields.number("DTYPA") or 0)]
    rows = _parameters(partner(path, "acqu2s")).count("TD") if path.name == "ser" else 1
    procs = path.parent / "pdata/1/procs"
    return acquired(
        without_delay(_rows(path, kind, rows, fields.count("TD")), filter_delay(fields)),
        stated,
        mhz=fields.number("SFO1"),
        dwell=fields.dwell("SW_h"),
        nucleus=fields.text("NUC1"),
        centre_ppm=carrier_ppm(
            fields, _parameters(procs).number("SF") if procs.is_file() else None
        ),
        dims=("indirect_0",),
        header={"Manufacturer": "Bruker"},
    )


def _processed(path: Path, stated: Stated) -> Spectra:
    fields = _parameters(partner(path, "procs"))
    order = ">" if fields.number("BYTORDP") else "<"
    kind = np.dtype(order + _TOPSPIN_TYPES[int(fields.number("DTYPP") or 0)])
    points, mhz = fields.count("SI"), fields.required("SF")
    check_points(points)
    check_length(path.stat().st_size, points * kind.itemsize, "bytes in 1r")
    spectrum = np.fromfile(path, kind) * 2 ** (fields.number("NC_proc") or 0.0)
    ppm = fields.required("OFFSET") - np.arange(points) * fields.required("SW_p") / mhz / points
    nucleus = nucleus_named(fields.text("AXNUC").removeprefix("off"))
    return Spectra.from_spectrum(spectrum, ppm, mhz=stated.settle("mhz", mhz), nucleus=nucleus)


def _paravision(path: Path, folder: Path, stated: Stated) -> Spectra:
    acqp, method = (_parameters(partner(folder / "fid", name)) for name in ("acqp", "method"))
    if acqp.text("ACQ_dim_desc") != "Spectroscopic" or acqp.count("ACQ_dim", 1) > 1:
        raise InputError(
            "not a single voxel's FID; convert ParaVision's 2dseq to NIfTI or NIfTI-MRS"
        )
    if path.name == "fid_proc.64":
        kind, values = "<f8", 2 * method.count("PVM_SpecMatrix")
        reference = path.with_name("fid_refscan.64")
    else:
        order = ">" if acqp.text("BYTORDA") == "big" else "<"
        kind = order + _PARAVISION_TYPES[acqp.text("GO_raw_data_format")]
        values, reference = acqp.count("ACQ_size"), folder / "fid.refscan"
    delay = method.number("PVM_DigShift") or acqp.number("ACQ_RxFilterInfo") or 0
    nucleus = nucleus_named(acqp.text("NUCLEUS") or method.text("PVM_Nucleus1"))
    return acquired(
        without_delay(_rows(path, kind, acqp.count("NR", 1), values), delay),
        stated,
        mhz=acqp.number("BF1"),
        dwell=method.dwell("PVM_SpecSWH") or acqp.dwell("SW_h"),
        echo_time=method.number("PVM_EchoTime", 1e-3),
        nucleus=nucleus,
        centre_ppm=usual_centre(nucleus) + (method.number("PVM_FrqWorkOffsetPpm") or 0),
        dims=(repeats_dim(method.text("Method")),),
        water=without_delay(_rows(reference, kind, 1, values), delay)
        if reference.is_file()
        else None,
        header={
            "Manufacturer": "Bruker",
            "RepetitionTime": method.number("PVM_RepetitionTime", 1e-3),
        },
    )
