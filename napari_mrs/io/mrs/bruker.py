"""Bruker experiments: TopSpin's FID or processed spectrum, and a single voxel from ParaVision.

nmrglue knows the filter delays of old firmware. The rest is done here, because it skips
ParaVision's arrays, hangs on an array that is cut short, knows neither of ParaVision's 16-bit and
32-bit float formats, and drops points when it removes the filter delay.
"""

import re
from pathlib import Path

import numpy as np

from napari_mrs.data import Array, Spectra
from napari_mrs.errors import InputError

from ..stated import Stated
from .dimensions import sorted_by_sequence
from .files import Fields, header_file, partner, reciprocal
from .scan import (
    build_spectra,
    check_points,
    default_centre_ppm,
    nucleus_name,
    signal_bytes,
)
from .sequence import localisation

_SIGNALS = ("fid", "ser", "pdata/1/fid_proc.64", "pdata/1/1r", "1r")
_PARAMETERS = ("acqus", "acqp", "method")
_PARAVISION_TYPES = {"GO_32BIT_SGN_INT": "i4", "GO_16BIT_SGN_INT": "i2", "GO_32BIT_FLOAT": "f4"}
_TOPSPIN_TYPES = {0: "i4", 2: "f8"}  # by DTYPA or DTYPP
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


def _rows(path: Path, rows: int, values: int, kind: str) -> Array:
    """Complex rows of `values` numbers. Each may be padded to whole blocks, and the file too."""
    check_points(rows, values // 2)
    row_bytes = values * np.dtype(kind).itemsize
    stride = -(-row_bytes // _BLOCK_BYTES) * _BLOCK_BYTES
    if path.stat().st_size < rows * stride:
        stride = row_bytes
    content = signal_bytes(path, rows * stride).reshape(rows, stride)
    return content[:, :row_bytes].view(kind)[:, : values - values % 2].astype(float).view(complex)


def _topspin(path: Path, stated: Stated) -> Spectra:
    fields = _parameters(partner(path, "acqus"))
    if fields.number("AQ_mod") in (0, 2):
        raise InputError("sampled without quadrature; open the processed spectrum, pdata/1/1r")
    rows = _parameters(partner(path, "acqu2s")).count("TD") if path.name == "ser" else 1
    fid = _rows(path, rows, fields.count("TD"), _topspin_type(fields, "BYTORDA", "DTYPA"))
    # A run that was stopped early has zeros for the rows that it never reached.
    fid = fid[: max(np.flatnonzero(fid.any(axis=1)), default=0) + 1]
    mhz, width_ppm = fields.number("SFO1"), fields.optional("SW")
    return build_spectra(
        without_delay(fid, filter_delay(fields)),
        stated,
        mhz=mhz,
        dwell={"SW_h": fields.dwell("SW_h"), "SW": reciprocal((mhz or 0) * (width_ppm or 0))},
        nucleus=fields.text("NUC1"),
        centre_ppm=carrier_ppm(fields, _calibrated_mhz(path.parent / "pdata/1/procs")),
        dims=("indirect_0",),
        header={"Manufacturer": "Bruker"},
    )


def _topspin_type(fields: Fields, order_key: str, type_key: str) -> str:
    order = ">" if fields.number(order_key) else "<"
    return order + _TOPSPIN_TYPES[int(fields.number(type_key) or 0)]


def _calibrated_mhz(procs: Path) -> float | None:
    """The frequency of 0 ppm, if the FID has been processed."""
    return _parameters(procs).optional("SF") if procs.is_file() and procs.stat().st_size else None


def _processed(path: Path, stated: Stated) -> Spectra:
    fields = _parameters(partner(path, "procs"))
    points, mhz = fields.count("SI"), fields.required("SF")
    kind = np.dtype(_topspin_type(fields, "BYTORDP", "DTYPP"))
    check_points(points)
    stored = signal_bytes(path, points * kind.itemsize).view(kind)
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
        return without_delay(_rows(path, rows, values, kind), delay)

    dwell = {"PVM_SpecSWH": method.dwell("PVM_SpecSWH")}
    if path.name != "fid_proc.64" or not dwell["PVM_SpecSWH"]:  # The raw signal may be oversampled.
        dwell["SW_h"] = acqp.dwell("SW_h")
    nucleus = nucleus_name(acqp.text("NUCLEUS") or method.text("PVM_Nucleus1"))
    scan = build_spectra(
        signal(path, acqp.count("NR", 1)),
        stated,
        mhz=acqp.number("BF1"),
        dwell=dwell,
        echo_time=method.optional("PVM_EchoTime", 1e-3),
        nucleus=nucleus,
        centre_ppm=default_centre_ppm(nucleus) + (method.number("PVM_FrqWorkOffsetPpm") or 0),
        dims=("dyn",),
        water=signal(reference, 1) if reference.is_file() else None,
        header={
            "Manufacturer": "Bruker",
            "sequence": localisation(method.text("Method")),
            "repetition_time": method.optional("PVM_RepetitionTime", 1e-3),
            "mixing_time": method.optional("StTM", 1e-3),
        },
    )
    return sorted_by_sequence(scan, [method.text("Method")])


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
