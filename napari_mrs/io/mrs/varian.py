"""Varian and Agilent, through nmrglue: a folder with the signal in `fid`, and `procpar`."""

from io import BytesIO
from pathlib import Path

from napari_mrs.data import Array, Spectra
from napari_mrs.errors import InputError

from ..stated import Stated
from .files import Fields, head, header_file, partner
from .scan import build_spectra, check_points, nucleus_name, signal_bytes
from .sequence import localisation

_FILE_HEADER_BYTES, _BLOCK_HEADER_BYTES = 32, 28


def recognises(path: Path) -> bool:
    if path.is_dir():
        return (path / "procpar").is_file() or (path / "fid").is_file()
    return path.name in ("fid", "procpar")


def read(path: Path, stated: Stated) -> Spectra:
    inside = path / "fid" if path.is_dir() else path
    if not any(inside.with_name(name).is_file() for name in ("procpar", "PROCPAR")):
        raise InputError("its partner is missing: procpar for Varian, or acqus for Bruker")
    text = "\n" + header_file(partner(inside, "procpar"))
    fields = Fields(lambda key: next(iter(_values(text, key)), None))
    if any((fields.number(key) or 0) > 1 for key in ("nv", "nv2", "nv3")):
        raise InputError("holds k-space, not voxels; reconstruct it to NIfTI-MRS first")
    fid = _traces(partner(inside, "fid"))
    seconds = fields.optional("at")
    coils = max(fields.text("rcvrs").count("y"), 1)
    arrayed = fields.text("array")
    echoes = [float(value) for value in _values(text, "te")] if arrayed == "te" else []
    nucleus = nucleus_name(fields.text("tn"))
    return build_spectra(
        fid.reshape(-1, coils, fid.shape[-1]),
        stated,
        mhz={"sfrq": fields.required("sfrq")},
        tesla=fields.each("B0"),
        dwell={"sw": 1 / fields.required("sw"), "at": seconds and seconds / fid.shape[-1]},
        echo_time=None if echoes else fields.optional("te"),
        nucleus=nucleus,
        centre_ppm=_centre_ppm(fields, nucleus),
        dims=("dyn" if arrayed in ("", "nt") else "user_0", "coil"),
        header={
            "Manufacturer": "Varian",
            "sequence": localisation(fields.text("seqfil")),
            "repetition_time": fields.optional("tr"),
            "mixing_time": fields.optional("tm"),
        },
        along={"user_0": {"EchoTime": echoes}} if len(echoes) * coils == len(fid) else None,
    )


def _values(procpar: str, key: str) -> list[str]:
    """One parameter. nmrglue's `read_procpar` parses them all, and fails on a name in Latin-1."""
    from nmrglue.fileio.varian import get_parameter

    at = procpar.find(f"\n{key} ")
    return get_parameter(BytesIO(procpar[at + 1 :].encode()))["values"] if at >= 0 else []


def _traces(path: Path) -> Array:
    from nmrglue.fileio import varian

    if len(start := head(path, _FILE_HEADER_BYTES)) < _FILE_HEADER_BYTES:
        raise InputError("cut short: fid ends within its header")
    header = varian.fileheader2dic(varian.get_fileheader(BytesIO(start)))
    blocks, traces, values = header["nblocks"], header["ntraces"], header["np"]
    check_points(blocks, traces, values // 2)
    traces_bytes = traces * values * varian.find_dtype(header).itemsize
    block_bytes = header["nbheaders"] * _BLOCK_HEADER_BYTES + traces_bytes
    signal_bytes(path, blocks * block_bytes, offset=len(start))  # refuses any other length
    return varian.read_fid_ntraces(path, as_2d=True)[1].astype(complex).conj()


def _centre_ppm(fields: Fields, nucleus: str) -> float | None:
    """From the reference line, which imaging systems leave at 0 ppm whatever the carrier."""
    if "rfl" not in fields:
        return None
    offset_hz = fields.required("sw") / 2 - fields.required("rfl") + (fields.number("rfp") or 0)
    centre = offset_hz / fields.required("sfrq")
    return None if nucleus == "1H" and not 2 < centre < 10 else centre
