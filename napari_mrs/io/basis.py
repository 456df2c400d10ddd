"""A user's basis set: an LCModel .BASIS file, or a folder of jMRUI text or FSL-MRS JSON files.

Programs differ in scale, centre frequency and the way a FID turns. The fit measures all three.
"""

import re
from os import PathLike
from pathlib import Path

import numpy as np

from napari_mrs.data import Array, Basis
from napari_mrs.errors import InputError, about

from .formats import reading
from .mrs import jmrui
from .mrs.files import NUMBER, Fields, head_text, parsed_json, read_lines
from .stated import QUANTITIES, Stated

_NAMELIST = re.compile(
    r"""[$&](?!END)(\w+)((?:'[^'\n]*'|"[^"\n]*"|[^$&/])*)(?:[$&](?:END)?|/)""", re.IGNORECASE
)
_ASSIGNMENT = re.compile(r"""(\w+) *= *('[^'\n]*'|"[^"\n]*"|[^\s,]*)""")
_MOST_SIGNALS = 100
_FSL_MRS_KEYS = "basis_re", "basis_im", "basis_dwell", "basis_centre"

Signal = tuple[str, Array, float | None, float | None]  # name, FID, dwell, MHz


def read_basis(path: str | PathLike[str]) -> Basis:
    """Read a basis set. Any one of a folder's files stands for the whole folder."""
    path = Path(path).expanduser()
    with reading(path):
        if path.is_file() and re.search(r"[$&](seqpar|basis1)", head_text(path)):
            return _lcmodel(path)
        folder = path if path.is_dir() else path.parent
        if path.is_dir() or _is_signal(path):
            files = [file for file in sorted(folder.iterdir()) if _is_signal(file)]
            if signals := [signal for file in files for signal in _signals(file)]:
                return _basis(signals, folder.resolve().name)
        raise InputError(
            "expected a basis set: an LCModel .BASIS file, or a folder of jMRUI text files or of "
            "FSL-MRS JSON files"
        )


def _lcmodel(path: Path) -> Basis:
    """Fortran namelists, and after each $BASIS a spectrum in the order that an FFT leaves it."""
    _, *parts = _NAMELIST.split(read_lines(path))
    pairs: list[tuple[str, str]] = []
    signals: list[Signal] = []
    for kind, namelist, numbers in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        if kind.upper() != "BASIS":
            pairs += _ASSIGNMENT.findall(namelist)
            continue
        fields = Fields.from_pairs(pairs + _ASSIGNMENT.findall(namelist))
        name, points = fields.text("METABO").strip(), fields.count("NDATAB")
        if (dwell := fields.required("BADELT")) < 0:
            raise InputError("this basis is encrypted for LCModel alone; use a plain one, or none")
        values = np.array(re.findall(NUMBER, numbers.upper().replace("D", "E").replace(",", " ")))
        if len(values) != 2 * points:
            raise InputError(f"cut short: {name} has {len(values)} of {2 * points} numbers")
        spectrum = np.roll(values.astype(float).view(complex), -int(fields.number("ISHIFT") or 0))
        gain, volume, amount = (fields.number(key) or 1 for key in ("TRAMP", "VOLUME", "CONC"))
        fid = np.fft.ifft(spectrum).conj() * gain / (volume * amount)
        signals.append((name, fid, dwell, fields.number("HZPPPM")))
    if not signals:
        raise InputError("holds no $BASIS, so it is cut short or is not a basis set")
    echo_time = fields.number("ECHOT", 1e-3) or 0
    return _basis(signals, path.stem, echo_time if echo_time > 0 else None)


def _is_signal(path: Path) -> bool:
    if path.name.startswith(".") or not path.is_file():
        return False
    return path.suffix.lower() == ".json" or jmrui.recognises(path)


def _signals(path: Path) -> list[Signal]:
    with about(path.name):
        text = read_lines(path)
        if path.suffix.lower() == ".json":
            content = parsed_json(text, "it")
            if not (isinstance(content, dict) and (basis := content.get("basis"))):
                return []  # such as the description of the sequence
            if missing := [key for key in _FSL_MRS_KEYS if key not in basis]:
                raise InputError(f"its basis lacks {', '.join(missing)}")
            fid = np.array(basis["basis_re"]) + 1j * np.array(basis["basis_im"])
            name = basis.get("basis_name") or path.stem
            return [(name, fid, basis["basis_dwell"], basis["basis_centre"])]
        scan = jmrui.read(path, Stated())
        assert scan.fid is not None
        fids = scan.fid.reshape(-1, scan.shape[-1])
        listed = Fields.from_lines(text[: 2**14]).text("SignalNames").strip("; ").split(";")
        names = [Path(name.strip()).stem for name in listed] if len(fids) > 1 else [path.stem]
        if len(names) != len(fids):
            raise InputError(f"holds {len(fids)} signals, but SignalNames names {len(names)}")
        return [(name, fid, scan.dwell, scan.mhz) for name, fid in zip(names, fids, strict=True)]


def _basis(signals: list[Signal], name: str, echo_time: float | None = None) -> Basis:
    if len(signals) > _MOST_SIGNALS:
        raise InputError(f"holds {len(signals)} signals; the limit is {_MOST_SIGNALS}")
    first, _, dwell, mhz = signals[0]
    if not (dwell and QUANTITIES["dwell"].allows(dwell) and mhz and QUANTITIES["mhz"].allows(mhz)):
        raise InputError("the basis does not give its dwell time in s and its frequency in MHz")
    fids: dict[str, Array] = {}
    for metabolite, fid, *sampling in signals:
        if not np.allclose(np.array(sampling, float), (dwell, mhz), rtol=0.002, atol=0):
            raise InputError(f"{metabolite} and {first} differ in dwell time or frequency")
        if metabolite in fids:
            raise InputError(f"holds {metabolite} twice")
        if fid.ndim != 1 or not np.isfinite(fid).all() or not fid.any():
            raise InputError(f"{metabolite} is empty or damaged")
        fids[metabolite] = fid
    return Basis(fids, dwell, mhz, echo_time, name)
