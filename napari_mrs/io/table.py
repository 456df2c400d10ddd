"""Text files and tables (CSV, TSV and xlsx), as people save them.

Tables go through `csv` and openpyxl, the readers beneath pandas. pandas itself stops at a title
above the header, reads the case 007 of a spreadsheet as 7, and leaves merged cells empty.
"""

import csv
import io
import math
import re
from collections import Counter
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from napari_mrs.data import Table
from napari_mrs.errors import InputError

from .atomic import replacing
from .limits import MAX_TABLE_BYTES, check_size

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm")
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_DELIMITERS = "\t;,|"  # The first wins a tie, since a comma may be a decimal mark.
_INVISIBLE = re.compile("[\u200b-\u200f\ufeff]")
# Text that a spreadsheet would run. It is written behind an apostrophe, which reading takes off.
_FORMULA = re.compile(r"'*\s*(?!-\d+(\.\d+)?\Z)[=+@-]")


def read_text(path: Path) -> str:
    """UTF-8, UTF-16 or Windows text. chardet tries UTF-8 before it weighs any statistics."""
    import chardet

    if not (size := path.stat().st_size):
        raise InputError(f"{path.name} is empty")
    check_size([size], 4)
    content = path.read_bytes()
    found = chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=size)
    try:
        return content.decode(str(found["encoding"]))
    except (LookupError, UnicodeDecodeError):  # The encoding of a binary file is None.
        raise InputError("not a text file; save it as UTF-8") from None


def read_rows(path: Path) -> list[list[str]]:
    """Every row as stripped text. Blank rows are kept, so that row numbers stay true."""
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers"):
        raise InputError(f"a table must be CSV, TSV or xlsx; save this {path.suffix} file as one")
    rows = _read_xlsx(path) if suffix in (".xlsx", ".xlsm") else _read_csv(path)
    return list(map(_unescaped, rows))


def as_number(cell: str) -> float | None:
    """A number that we wrote, which a spreadsheet may have given a decimal comma. None for text."""
    try:
        return int(cell) if cell.removeprefix("-").isdecimal() else float(cell.replace(",", "."))
    except ValueError:
        return None


def _read_csv(path: Path) -> list[list[str]]:
    _check_table_size(path.stat().st_size)
    text = read_text(path)
    text = text if text.isascii() else _INVISIBLE.sub("", text)

    def split(text: str, delimiter: str) -> list[list[str]]:
        lines = io.StringIO(text, newline=None)
        return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))

    # csv.Sniffer is misled by a title line, so take the delimiter that lines most rows up.
    def rows_of_one_width(delimiter: str) -> int:
        widths = Counter(len(row) for row in split(text[:100_000], delimiter) if len(row) > 1)
        return max(widths.values(), default=0)

    try:
        return split(text, max(_DELIMITERS, key=rows_of_one_width))
    except csv.Error as error:
        raise InputError(f"not a readable table ({error})") from error


def _read_xlsx(path: Path) -> list[list[str]]:
    import openpyxl

    try:
        with ZipFile(path) as archive:
            _check_table_size(sum(member.file_size for member in archive.infolist()))
        book = openpyxl.load_workbook(path, data_only=True)
    except InputError:
        raise
    except Exception as error:  # openpyxl has no one error for a damaged file.
        raise InputError(f"damaged, or not an xlsx file ({error})") from error
    # The first sheet that is a table, and not an empty one or a column of remarks.
    sheet = max(book.worksheets, key=lambda sheet: (sheet.max_row > 1, sheet.max_column > 1))
    _check_table_size(8 * sheet.max_row * sheet.max_column)
    rows = [[_as_displayed(cell) for cell in row] for row in sheet.iter_rows()]
    # A patient merged over two rows belongs to both.
    for merged in sheet.merged_cells.ranges:
        for row in rows[merged.min_row : merged.max_row]:
            row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    return rows


def _as_displayed(cell: Any) -> str:
    """A cell as the spreadsheet shows it: 7 in the format 000 is the name 007."""
    if isinstance(cell.value, int) and set(cell.number_format) == {"0"}:
        return str(cell.value).zfill(len(cell.number_format))
    return "" if cell.value is None else _INVISIBLE.sub("", str(cell.value))


def _check_table_size(size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise InputError(f"the table holds {size >> 20} MiB; the limit is {MAX_TABLE_BYTES >> 20}")


def write_table(table: Table, path: Path, columns: tuple[str, ...] = ()) -> None:
    """Write CSV in which text stays text. `columns` come first, even if there are no rows."""
    names = list(dict.fromkeys([*columns, *(name for row in table for name in row)]))
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(_escaped, names))
        writer.writerows([_escaped(row.get(name)) for name in names] for row in table)


def _escaped(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return None if isinstance(value, float) and math.isnan(value) else value


def _unescaped(row: list[str]) -> list[str]:
    cells = list(map(str.strip, row))
    if "'" not in "".join(cells):  # A table of spectra need not be searched number by number.
        return cells
    return [cell[1:] if cell[:1] == "'" and _FORMULA.match(cell, 1) else cell for cell in cells]
