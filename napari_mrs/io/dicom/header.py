"""Picking wanted attributes out of a DICOM file (PS3.5 section 7, PS3.10 section 7).

pydicom makes objects of all of them, which takes ten times as long, and longer still to import.
"""

import zlib
from collections.abc import Mapping
from io import BytesIO
from struct import Struct, calcsize, error, unpack_from
from typing import Any, BinaryIO, NamedTuple

from napari_mrs.errors import InputError

from ..limits import check_size
from .files import starts_like_dicom

Wanted = Mapping[int, tuple[str, str]]  # tag: (name, the VR to assume where the file has none)
Attributes = dict[str, Any]

IMPLICIT, EXPLICIT = "1.2.840.10008.1.2", "1.2.840.10008.1.2.1"
DEFLATED, BIG_ENDIAN = "1.2.840.10008.1.2.1.99", "1.2.840.10008.1.2.2"
_DEFLATE_RATIO = 1032  # the most that deflate can shrink data by
_SYNTAX = {0x00020010: ("TransferSyntaxUID", "UI")}
_AFTER_META, _PIXELS, _ITEM, _UNDEFINED = 0x00030000, 0x7FE00008, 0xFFFEE000, 0xFFFFFFFF
_LONG_VRS = frozenset(b"OB OD OF OL OV OW SQ SV UC UN UR UT UV".split())
_VRS = _LONG_VRS.union(b"AE AS AT CS DA DS DT FD FL IS LO LT PN SH SL SS ST TM UI UL US".split())
_NUMBERS = {"US": "H", "SS": "h", "UL": "I", "SL": "i", "FL": "f", "FD": "d"}
_FIRST_BYTES = 2**12


class Pixels(NamedTuple):
    """Where a file's pixel data lie."""

    offset: int
    length: int
    is_float: bool


def read_header(file: BinaryIO, wanted: Wanted) -> tuple[Attributes, Pixels | None] | None:
    """The attributes before the pixels, or None if the file is not DICOM.

    A sequence gives a list of attributes, and a value wanted as OB gives bytes. All else is text
    in Latin-1 with a backslash between values, binary numbers too. Empty ones are left out.
    """
    data = bytearray(file.read(_FIRST_BYTES))
    if not starts_like_dicom(data):
        return None
    try:
        parser = _Parser(file, data, "<")
        meta, at = parser.data_set(
            132 * (data[128:132] == b"DICM"), {**wanted, **_SYNTAX}, _AFTER_META
        )
        if (syntax := meta.get("TransferSyntaxUID")) == BIG_ENDIAN:
            parser = _Parser(file, data, ">")
        elif syntax == DEFLATED:
            check_size([len(packed := data[at:] + file.read())], _DEFLATE_RATIO)
            parser, at = _Parser(BytesIO(), bytearray(zlib.decompress(packed, -15)), "<"), 0
        attributes, at = parser.data_set(at, wanted, _PIXELS)
        return meta | attributes, parser.pixels
    except (error, zlib.error):
        raise InputError("a DICOM file is cut short inside its header") from None


class _Parser:
    """It reads on in the file only as far as it must."""

    def __init__(self, file: BinaryIO, data: bytearray, order: str) -> None:
        self.file, self.data, self.order = file, data, order
        self.short, self.long = (Struct(order + form).unpack_from for form in ("HH2sH", "HHI"))
        self.pixels: Pixels | None = None

    def _reach(self, end: int) -> int:
        """Read up to `end` if the file goes that far, in steps that a false length cannot swell."""
        while len(self.data) < end and (more := self.file.read(len(self.data))):
            self.data += more
        return len(self.data)

    def data_set(
        self, at: int, wanted: Wanted, stop: int, end: float = float("inf"), implicit: bool = False
    ) -> tuple[Attributes, int]:
        """The attributes from `at` up to the tag `stop` or the offset `end`, and where they end."""
        data, short, long = self.data, self.short, self.long
        found: Attributes = {}
        size = self._reach(at + 12)
        # Files and private sequences often belie their transfer syntax.
        implicit = implicit or bytes(data[at + 4 : at + 6]) not in _VRS
        while at < end:
            if at + 12 > size and (size := self._reach(at + 12)) == at and stop < _ITEM:
                break
            group, number, vr, length = short(data, at)
            start, tag = at + 8, group << 16 | number
            if implicit or vr not in _VRS:
                vr, length = b"UN", long(data, at)[2]
            elif vr in _LONG_VRS:
                start, length = at + 12, long(data, at + 4)[2]
            if tag >= stop:
                if _PIXELS <= tag <= _PIXELS + 8:
                    self.pixels = Pixels(start, length, is_float=tag < _PIXELS + 8)
                return found, at if tag < _ITEM else start
            at = start + length
            if tag in wanted:
                name, usual = wanted[tag]
                if usual == "SQ" or length == _UNDEFINED:
                    value, at = self._items(start, length, wanted, implicit)
                elif at > size and at > (size := self._reach(at)):
                    break
                else:
                    value = self._value(start, at, vr, usual)
                if value:
                    found[name] = value
            elif length == _UNDEFINED:
                _, at = self._items(start, length, {}, implicit)
        if at > size and at > self._reach(at):
            raise error
        return found, at

    def _items(self, at: int, length: int, wanted: Wanted, implicit: bool) -> tuple[Any, int]:
        items, end = [], at + length
        while at < end:
            self._reach(at + 8)
            group, number, size = self.long(self.data, at)
            at += 8
            if group << 16 | number != _ITEM:
                break
            if wanted or size == _UNDEFINED:
                item, at = self.data_set(at, wanted, _ITEM, at + size, implicit)
                items.append(item)
            else:
                at += size
        return items, at if length == _UNDEFINED else end

    def _value(self, start: int, end: int, vr: bytes, usual: str) -> Any:
        if usual == "OB":
            return bytes(self.data[start:end])
        # Anonymisers turn the VR of a private attribute into one of these.
        if code := _NUMBERS.get(usual if vr in (b"UN", b"OB") else vr.decode("latin-1")):
            form = f"{self.order}{(end - start) // calcsize(code)}{code}"
            return "\\".join(map(str, unpack_from(form, self.data, start)))
        return self.data[start:end].decode("latin-1").strip("\0 ")
