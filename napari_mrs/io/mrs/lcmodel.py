"""LCModel RAW and H2O: Fortran namelists, then real and imaginary parts in turn.

spec2nii is not used: it mirrors the spectrum, and fails where fixed columns let numbers touch.
"""

import re
from itertools import accumulate
from pathlib import Path

import numpy as np

from napari_mrs.data import Array, Spectra
from napari_mrs.errors import InputError

from ..stated import Stated
from .files import Fields, check_last_number, head_text, number_rows, read_lines
from .scan import build_spectra, check_one_whole_fid, unpadded
from .sequence import localisation

_QUOTED = re.compile(r"""'[^'\n]*'|"[^"\n]*\"""")
_NAMELIST = re.compile(r"[$&](?!END)[A-Z]+\b([^$&/]*)(?:[$&](?:END)?|/)", re.IGNORECASE)
_ASSIGNMENT = re.compile(r"\b(\w+)\s*=\s*([-+\d.][-+\d.eEdD]*(?:,\d+)?)")
_SEQUENCE = re.compile(r"""\bSEQ\s*=\s*['"]([^'"\n]*)""", re.IGNORECASE)
_TRUE = re.compile(r"\b(\w+)\s*=\s*\.?T", re.IGNORECASE)


def recognises(path: Path) -> bool:
    start = head_text(path)
    return any(mark + name in start for mark in "$&" for name in ("nmid", "seqpar"))


def read(path: Path, stated: Stated) -> Spectra:
    parts = _parts(text := read_lines(path))
    starts = [*accumulate((part.count("\n") for part in parts[:-1]), initial=1)]
    pairs = _ASSIGNMENT.findall(namelists := " ".join(parts[1::2]))
    fields = Fields.from_pairs((key, value.lower().replace("d", "e")) for key, value in pairs)
    flags = {name.upper() for name in _TRUE.findall(namelists)}
    if "SEQACQ" in flags:
        raise InputError("SEQACQ says that it was sampled without quadrature; convert it first")
    signals = [_signal(parts[k], starts[k]) for k in range(2, len(parts), 2) if parts[k].strip()]
    if not signals:
        raise InputError("cut short: there are no numbers after the header")
    points = fields.count("NUNFIL", len(signals[0]))
    signals = [unpadded(signal, points, "points") for signal in signals]
    if "NUNFIL" not in fields and len(signals) == 1:
        check_one_whole_fid(signals[0])
    return build_spectra(
        np.array(signals) if "BRUKER" in flags else np.conjugate(signals),
        stated,
        mhz=fields.each("HZPPPM"),
        dwell=fields.each("DELTAT", "dwellTime"),
        echo_time=fields.optional("ECHOT", 1e-3),
        dims=("user_0",),
        header={"sequence": localisation(*_SEQUENCE.findall(text[:4096]))},
    )


def _parts(text: str) -> list[str]:
    """The text before the first namelist, then each namelist and the text after it in turn."""
    end = max(map(text.rfind, "$&/")) + len("$END")  # The numbers after it need no search.
    parts = _NAMELIST.split(_QUOTED.sub("", text[:end]))
    return [*parts[:-1], parts[-1] + text[end:]]


def _signal(text: str, first_line: int) -> Array:
    # Fortran's fixed columns let a minus sign touch the number before it.
    text = re.sub(r"-(?<=\d-)", " -", text.replace("−", "-"))
    if re.search(r"\d,\s", text[:200]):  # Here commas separate.
        text = text.replace(",", " ")
    check_last_number(text)
    body, _, last = text.rstrip().rpartition("\n")  # The last line may hold fewer.
    rows = [number_rows(body, first_line), number_rows(last, first_line + body.count("\n") + 1)]
    values = np.concatenate([part.ravel() for part in rows])
    is_open = text.rstrip(" ")[-1] != "\n" and rows[-1].shape[1] < rows[0].shape[1]
    if len(values) % 2 or (is_open and len(values) % 128):
        raise InputError(f"cut short: the signal stops within a line, after {len(values)} numbers")
    return values.view(complex)
