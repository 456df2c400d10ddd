"""Tables in and out: CSV, TSV and xlsx, as people save them."""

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
from .limits import MAX_TABLE_BYTES
from .text import read_text

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm")
_DELIMITERS = "\t;,|"  # A comma may be a decimal mark, so it loses a tie.
_INVISIBLE = re.compile("[\u200b-\u200f\ufeff]")
# Text that a spreadsheet would run. It is written behind an apostrophe, which reading takes off.
_FORMULA = re.compile(r"'*\s*(?!-\d+(\.\d+)?\Z)[=+@-]")


def read_rows(path: Path) -> list[list[str]]:
    """Every row as stripped text. Blank rows are kept, so that row numbers stay true."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"a table must be CSV, TSV or xlsx; save this {path.suffix} file as one")
    rows = _sheet(path) if path.suffix.lower() in (".xlsx", ".xlsm") else _delimited(path)
    return list(map(_texts, rows))


def _texts(row: list[str]) -> list[str]:
    cells = list(map(str.strip, row))
    if "'" not in "".join(cells):  # which spares a table of spectra a call for every number
        return cells
    return [cell[1:] if cell[:1] == "'" and _FORMULA.match(cell, 1) else cell for cell in cells]


def _check_bytes(size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise InputError(f"the table holds {size >> 20} MiB; the limit is {MAX_TABLE_BYTES >> 20}")


def _delimited(path: Path) -> list[list[str]]:
    _check_bytes(path.stat().st_size)
    text = read_text(path)
    text = text if text.isascii() else _INVISIBLE.sub("", text)

    def split(text: str, delimiter: str) -> list[list[str]]:
        lines = io.StringIO(text, newline=None)
        return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))

    # csv.Sniffer is misled by a title line, so take the delimiter that lines most rows up.
    def rows_alike(delimiter: str) -> int:
        widths = Counter(len(row) for row in split(text[:100_000], delimiter) if len(row) > 1)
        return max(widths.values(), default=0)

    try:
        return split(text, max(_DELIMITERS, key=rows_alike))
    except csv.Error as error:
        raise InputError(f"not a readable table ({error})") from error


def _sheet(path: Path) -> list[list[str]]:
    import openpyxl

    try:
        with ZipFile(path) as archive:
            _check_bytes(sum(member.file_size for member in archive.infolist()))
        book = openpyxl.load_workbook(path, data_only=True)
    except InputError:
        raise
    except Exception as error:  # openpyxl has no one error for a damaged file.
        raise InputError(f"damaged, or not an xlsx file ({error})") from error
    sheet = _chosen_sheet(book.worksheets)
    _check_bytes(8 * sheet.max_row * sheet.max_column)
    rows = [[_shown(cell) for cell in row] for row in sheet.iter_rows()]
    # A patient merged over two rows belongs to both.
    for merged in sheet.merged_cells.ranges:
        for row in rows[merged.min_row : merged.max_row]:
            row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    return rows


def _chosen_sheet(sheets: list[Any]) -> Any:
    """The first sheet that is a table, and not an empty one or a column of remarks."""
    return max(sheets, key=lambda sheet: (sheet.max_row > 1, sheet.max_column > 1))


def _shown(cell: Any) -> str:
    """A cell as the spreadsheet shows it: 7 in the format 000 is the name 007."""
    if isinstance(cell.value, int) and set(cell.number_format) == {"0"}:
        return str(cell.value).zfill(len(cell.number_format))
    return "" if cell.value is None else _INVISIBLE.sub("", str(cell.value))


def write_table(table: Table, path: Path, columns: tuple[str, ...] = ()) -> None:
    """Write CSV in which text stays text. `columns` come first, even if there are no rows."""
    names = list(dict.fromkeys([*columns, *(name for row in table for name in row)]))
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, names))
        writer.writerows([_cell(row.get(name)) for name in names] for row in table)


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return None if isinstance(value, float) and math.isnan(value) else value
