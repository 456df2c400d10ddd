"""Bruker experiments: TopSpin's FID or processed spectrum, and a single voxel from ParaVision.

nmrglue decodes TopSpin's signals and knows the filter delays of old firmware. The rest is done
here, because it skips ParaVision's arrays, hangs on an array that is cut short, knows neither of
ParaVision's 16-bit and 32-bit float formats, and drops points when it removes the filter delay.
"""

import re
from pathlib import Path

import numpy as np

from napari_mrs.data import Array, Spectra
from napari_mrs.errors import InputError

from ..stated import Stated
from .dimensions import repeats_dim
from .files import Fields, header_file, partner
from .scan import (
    build_spectra,
    check_length,
    check_points,
    default_centre_ppm,
    nucleus_name,
)
from .sequence import localisation

_SIGNALS = ("fid", "ser", "pdata/1/fid_proc.64", "pdata/1/1r", "1r")
_PARAMETERS = ("acqus", "acqp", "method")
_PARAVISION_TYPES = {"GO_32BIT_SGN_INT": "i4", "GO_16BIT_SGN_INT": "i2", "GO_32BIT_FLOAT": "f4"}
_TOPSPIN_BYTES = {0: 4, 2: 8}  # by DTYPA or DTYPP: integers or doubles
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


def _check_rows(path: Path, rows: int, values: int, value_bytes: int) -> None:
    """Each row of `values` numbers may be padded to whole blocks."""
    check_points(rows, values // 2)
    size, row_bytes = path.stat().st_size, values * value_bytes
    if size != rows * -(-row_bytes // _BLOCK_BYTES) * _BLOCK_BYTES:
        check_length(size, rows * row_bytes, f"bytes in {path.name}")


def _topspin(path: Path, stated: Stated) -> Spectra:
    from nmrglue.fileio.bruker import read_binary

    fields = _parameters(partner(path, "acqus"))
    if fields.number("AQ_mod") in (0, 2):
        raise InputError("sampled without quadrature; open the processed spectrum, pdata/1/1r")
    rows = _parameters(partner(path, "acqu2s")).count("TD") if path.name == "ser" else 1
    values, value_bytes = fields.count("TD"), _TOPSPIN_BYTES[int(fields.number("DTYPA") or 0)]
    _check_rows(path, rows, values, value_bytes)
    _, fid = read_binary(path, (rows, -1), big=fields.number("BYTORDA"), isfloat=value_bytes == 8)
    procs = path.parent / "pdata/1/procs"
    zero_mhz = _parameters(procs).number("SF") if procs.is_file() else None
    return build_spectra(
        without_delay(fid[:, : values // 2], filter_delay(fields)),
        stated,
        mhz=fields.number("SFO1"),
        dwell=fields.dwell("SW_h"),
        nucleus=fields.text("NUC1"),
        centre_ppm=carrier_ppm(fields, zero_mhz),
        dims=("indirect_0",),
        header={"Manufacturer": "Bruker"},
    )


def _processed(path: Path, stated: Stated) -> Spectra:
    from nmrglue.fileio.bruker import read_pdata_binary

    fields = _parameters(partner(path, "procs"))
    points, mhz = fields.count("SI"), fields.required("SF")
    value_bytes = _TOPSPIN_BYTES[int(fields.number("DTYPP") or 0)]
    check_points(points)
    check_length(path.stat().st_size, points * value_bytes, "bytes in 1r")
    _, stored = read_pdata_binary(path, big=fields.number("BYTORDP"), isfloat=value_bytes == 8)
    spectrum = stored * 2 ** (fields.number("NC_proc") or 0.0)
    ppm = fields.required("OFFSET") - np.arange(points) * fields.required("SW_p") / mhz / points
    nucleus = nucleus_name(fields.text("AXNUC").removeprefix("off"))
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

    def signal(path: Path, rows: int) -> Array:
        _check_rows(path, rows, values, np.dtype(kind).itemsize)
        numbers = np.fromfile(path, kind).reshape(rows, -1)[:, : values - values % 2]
        return without_delay(numbers.astype(float).view(complex), delay)

    nucleus = nucleus_name(acqp.text("NUCLEUS") or method.text("PVM_Nucleus1"))
    return build_spectra(
        signal(path, acqp.count("NR", 1)),
        stated,
        mhz=acqp.number("BF1"),
        dwell=method.dwell("PVM_SpecSWH") or acqp.dwell("SW_h"),
        echo_time=method.number("PVM_EchoTime", 1e-3),
        nucleus=nucleus,
        centre_ppm=default_centre_ppm(nucleus) + (method.number("PVM_FrqWorkOffsetPpm") or 0),
        dims=(repeats_dim(method.text("Method")),),
        water=signal(reference, 1) if reference.is_file() else None,
        header={
            "Manufacturer": "Bruker",
            "sequence": localisation(method.text("Method")),
            "repetition_time": method.number("PVM_RepetitionTime", 1e-3),
            "mixing_time": method.number("StTM", 1e-3),
        },
    )


# The carrier and the digital filter, which Bruker's JCAMP-DX files describe too


def carrier_ppm(fields: Fields, zero_mhz: float | None = None) -> float | None:
    """The centre of the spectrum, given the frequency of 0 ppm if it has been calibrated."""
    zero_mhz = zero_mhz or fields.number("SF") or fields.number("BF1")
    carrier = fields.number("SFO1")
    return (carrier / zero_mhz - 1) * 1e6 if carrier and zero_mhz else None


def filter_delay(fields: Fields) -> float:
    """The points by which the digital filter delays the signal. Old firmware does not state it."""
    from nmrglue.fileio.bruker import bruker_dsp_table

    if (delay := fields.number("GRPDLY") or 0) > 0:
        return delay
    firmware, decimation = fields.number("DSPFVS"), fields.number("DECIM") or 1
    if firmware not in bruker_dsp_table or decimation == 1 or fields.number("DIGMOD") == 0:
        return 0
    return bruker_dsp_table[firmware][decimation]


def without_delay(fid: Array, delay: float) -> Array:
    """Shift by a fraction of a point too. The filter's onset wraps round, as it does in TopSpin."""
    if not delay:
        return fid
    return np.fft.ifft(np.fft.fft(fid) * np.exp(2j * np.pi * delay * np.fft.fftfreq(fid.shape[-1])))
