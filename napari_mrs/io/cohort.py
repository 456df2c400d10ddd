"""The cohort table: a row a case, with paths relative to the table."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike
from os.path import exists, relpath
from pathlib import Path
from typing import Any, Self
from unicodedata import normalize

from napari_mrs.data import (
    Channel,
    Cohort,
    Direction,
    Entry,
    class_name,
    is_reserved_column,
    means_patient,
    patient_key,
    plain_name,
)
from napari_mrs.errors import InputError, about

from .formats import format_of, stem
from .limits import MAX_CASES
from .mrs import spectrum_table
from .stated import parse_select
from .table import read_rows, write_table

# Columns of numbers, with the factor from each unit that they may carry. The first is the default.
_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "μs": 1e-6}
_NUMERIC = {"mhz": {"mhz": 1.0, "hz": 1e-6}, "dwell": _SECONDS, "echo_time": _SECONDS}
_RESERVED = ("case", "patient", "label", "select", "water", "excited", *_NUMERIC)
_SYNONYMS = {"case": ("cases", "case_id", "caseid", "case_name"), "spectra": ("spectrum",)}
_HEADING = re.compile(r"(?P<name>.*?)\s*(?:[\[(](?P<details>[^\])]*)[\])])?", re.S)
_SCAN_SUFFIX = re.compile(
    r"\.(nii|nii\.gz|nrrd|nhdr|mha|mhd|dcm|ima|zip|rda|sdat|spar|dat|7|raw|h2o|dx|jdx|fid)$", re.I
)
_BLANK = {"", "-", "--", "–", "—", "na", "n/a", "#n/a", "n.a.", "nan", "null"}
_YES = {"yes", "y", "true", "1", "x"}
_UNKNOWN = {"?", "??", "unknown", "unlabelled", "unlabeled", "tbd"}
_MAX_TITLE_ROWS = 50
_MAX_MISSING_LISTED = 200


@dataclass(frozen=True)
class _Column:
    """One heading, such as ``psma [SUV, high]``."""

    heading: str
    name: str
    unit: str | None = None
    direction: Direction | None = None

    @classmethod
    def parse(cls, heading: str, others: list[str]) -> Self:
        match = _HEADING.fullmatch(heading)
        assert match
        name, unit = plain_name(match["name"]), None
        direction: Direction | None = None
        for detail in filter(None, map(str.strip, re.split("[,;]", match["details"] or ""))):
            if detail.lower() in ("high", "low"):
                direction = "high" if detail.lower() == "high" else "low"
            else:
                unit = detail
        for meant, synonyms in _SYNONYMS.items():
            if name in synonyms and meant not in map(plain_name, others):
                name = meant
        # Of several columns that could name the patient, only the best one does.
        patients = sorted(filter(means_patient, others), key=lambda h: plain_name(h) != "patient")
        patients += [other for other in others if plain_name(other) == "id"]
        if patients[:1] == [heading]:
            name = "patient"
        return cls(heading, name, unit, direction)

    @property
    def is_reserved(self) -> bool:
        return self.name in _RESERVED or is_reserved_column(self.name)

    @property
    def is_known(self) -> bool:
        return self.is_reserved or Channel.named(self.name, self.unit).kind is not None

    def holds_files(self, cells: list[str], folder: Path) -> bool:
        if self.is_reserved:
            return is_reserved_column(self.name)
        if self.is_known and any(re.search(r"[a-z].*[/\\]|[/\\].*[a-z]", c, re.I) for c in cells):
            return True
        return any(_is_scan_path(cell, folder) for cell in set(cells))


@dataclass(frozen=True)
class _Row:
    number: int  # as a spreadsheet shows it
    cells: dict[str, str]  # by column name, without the blank ones


def read_cohort(path: str | PathLike[str], classes: Mapping[int, str] | None = None) -> Cohort:
    """Read a table of cases, and check that all its files exist.

    Parameters
    ----------
    path
        A CSV, TSV or xlsx table with a row for each case. A table of processed spectra is a cohort
        too, with a case for each spectrum.
    classes
        Names for the values of truth outlines, as in ``{1: "necrosis", 2: "oedema"}``.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"{path}: {'a folder, not a table' if path.exists() else 'no such file'}")
    if entries := spectrum_table.entries(path.absolute()):
        entries = _with_patients([replace(e, label=_label(e.label)) for e in entries])
        entries = _coded(entries, spectrum_table.patient_heading(path.absolute()) or "patient")
    else:
        with about(path):
            entries = _entries(read_rows(path), path.absolute().parent)
    named = {int(value): class_name(name) for value, name in (classes or {}).items()}
    return Cohort(
        tuple(replace(entry, outline_classes=named) for entry in entries), path.absolute()
    )


def _entries(table: list[list[str]], folder: Path) -> list[Entry]:
    at, header = _find_header(table, folder)
    rows = _rows(table, at, header)
    columns = {column.name: column for column in header if column.name}
    files = [
        name
        for name, column in columns.items()
        if column.holds_files([row.cells[name] for row in rows if name in row.cells], folder)
    ]
    if not files:
        found = ", ".join(column.heading for column in columns.values())
        raise InputError(f"expected a spectra column or columns of image files; found {found}")
    rows = [row for row in rows if row.cells.keys() & {*files} or not _is_remark(row)]
    _check_files_exist(rows, [*files, "water"], columns, folder)
    entries = []
    for row in rows:
        with about(f"row {row.number}"):
            entries.append(_entry(row.cells, columns, files, folder))
    entries = _with_patients(_with_names(entries, rows))
    return _coded(entries, columns["patient"].heading) if "patient" in columns else entries


def _find_header(rows: list[list[str]], folder: Path) -> tuple[int, list[_Column]]:
    """The index of the header, below any title, and its columns."""
    filled = [index for index, row in enumerate(rows) if any(row)][:_MAX_TITLE_ROWS]
    if not filled:
        raise InputError("the table is empty")
    # The row with the most known headings, then the most cells, that comes before any file.
    candidates: list[tuple[int, int, int, list[_Column]]] = []
    for index in filled:
        columns = [_Column.parse(cell, rows[index]) for cell in rows[index]]
        known = sum(column.is_known for column in columns)
        if candidates and any(_is_scan_path(cell, folder) for cell in rows[index] if cell):
            break
        candidates.append((known, sum(map(bool, rows[index])), -index, columns))
    _, _, index, columns = max(candidates, key=lambda candidate: candidate[:3])
    if any(cell.lower().endswith((".nii", ".gz", ".dcm")) for cell in rows[-index]):
        raise InputError(f"row {1 - index} holds files, but no row above names the columns")
    return -index, columns


def _rows(table: list[list[str]], at: int, header: list[_Column]) -> list[_Row]:
    names = [column.name for column in header]
    if twice := next((name for name in names if name and names.count(name) > 1), None):
        raise InputError(f"row {at + 1} has two columns named {twice!r}")
    rows = []
    for number, cells in enumerate(table[at + 1 :], start=at + 2):
        if not any(cells) or cells == table[at] or cells[0].startswith("# "):
            continue
        if any(cells[len(names) :]):
            raise InputError(
                f"row {number} has {len(cells)} cells under a header of {len(names)}; "
                "put quotes around a value that holds the separator"
            )
        filled = {
            name: cell
            for name, cell in zip(names, cells, strict=False)
            if name and cell and (name in ("case", "patient") or cell.lower() not in _BLANK)
        }
        rows.append(_Row(number, filled))
    if not 0 < len(rows) <= MAX_CASES:
        raise InputError(f"expected 1 to {MAX_CASES} cases below the header; found {len(rows)}")
    return rows


def _is_remark(row: _Row) -> bool:
    """Whether a row with no file is a total, a footer or a section's title, and not a case."""
    first = next(iter(row.cells.values()), "")
    is_total = first.lower().rstrip(":") in ("total", "sum", "mean", "average")
    return is_total or (len(row.cells) < 2 and not re.fullmatch(r"[\w.-]+", first))


def _check_files_exist(
    rows: list[_Row], files: list[str], columns: Mapping[str, _Column], folder: Path
) -> None:
    missing = [
        f"row {row.number}, column {columns[name].heading}: {row.cells[name]}"
        for row in rows
        for name in files
        if name in row.cells and not exists(_resolve_path(row.cells[name], folder))  # noqa: PTH110
    ]
    if missing:
        listed, rest = missing[:_MAX_MISSING_LISTED], missing[_MAX_MISSING_LISTED:]
        more = f"; and {len(rest)} more" if rest else ""
        count = "a file is" if len(missing) == 1 else f"{len(missing)} files are"
        raise InputError(f"{count} missing: {'; '.join(listed)}{more}")


def _entry(
    cells: dict[str, str], columns: Mapping[str, _Column], files: list[str], folder: Path
) -> Entry:
    paths = {name: _resolve_path(cells[name], folder) for name in files if name in cells}
    if not paths:
        raise InputError(f"no file in any of the columns {', '.join(files)}")
    _check_not_swapped(paths)
    stated: dict[str, Any] = {n: _number(cells[n], columns[n]) for n in _NUMERIC if n in cells}
    if "water" in cells:
        stated["water"] = _resolve_path(cells["water"], folder)
    if "excited" in cells:
        stated["excited"] = cells["excited"]
    if "select" in cells:
        stated["select"] = parse_select(cells["select"])
    return Entry(
        name=cells.get("case", ""),
        patient=cells.get("patient", ""),
        files=paths,
        label=_label(cells.get("label")),
        stated=stated,
        is_registered=cells.get("registered", "").lower() in _YES,
        units={name: unit for name in paths if (unit := columns[name].unit)},
        directions={name: way for name in paths if (way := columns[name].direction)},
        notes={
            n: cell for n, cell in cells.items() if n not in files and not columns[n].is_reserved
        },
    )


def _number(cell: str, column: _Column) -> float:
    factors = _NUMERIC[column.name]
    match = re.fullmatch(r"(\d*[.,]?\d+(?:e[-+]?\d+)?)\s*(\D*)", normalize("NFKC", cell).lower())
    unit = (match and match[2]) or normalize("NFKC", column.unit or next(iter(factors))).lower()
    if not match or unit not in factors:
        raise InputError(
            f"column {column.heading}: expected a number in {' or '.join(factors)}; found {cell!r}"
        )
    return float(match[1].replace(",", ".")) * factors[unit]


def _label(cell: str | None) -> str | None:
    return class_name(cell) if cell and cell.lower() not in _BLANK | _UNKNOWN else None


def _check_not_swapped(paths: Mapping[str, Path]) -> None:
    """Refuse two columns that each hold a file named after the other, such as mask and truth."""

    def role(name: str) -> str:
        return Channel.named(name).kind or name.lower()

    named = {role(column): role(stem(path)) for column, path in paths.items()}
    swapped = [c for c in paths if named.get(named[role(c)]) == role(c) != named[role(c)]]
    if swapped:
        cells = " and ".join(f"{column} holds {paths[column].name}" for column in swapped)
        raise InputError(f"{cells}; are they swapped?")


def _with_names(entries: list[Entry], rows: list[_Row]) -> list[Entry]:
    """Give every entry a name of its own."""
    defaults = _default_names([entry.scan for entry in entries])
    first_row: dict[str, int] = {}
    named = []
    for entry, row, default in zip(entries, rows, defaults, strict=True):
        name = entry.name or default
        if (first := first_row.setdefault(name.casefold(), row.number)) != row.number:
            raise InputError(f"rows {first} and {row.number}, column case: both are {name!r}")
        named.append(replace(entry, name=name))
    return named


def _default_names(paths: Sequence[Path]) -> list[str]:
    """The shortest part of the paths that tells them apart; a number if the paths repeat."""
    parts = [(*path.parts[1:-1], stem(path))[::-1] for path in paths]
    depth, wanted = max(map(len, parts)), len(set(parts))
    spans = (slice(at, at + size) for size in range(1, depth + 1) for at in range(depth))
    span = next(span for span in spans if len({p[span] for p in parts}) == wanted)
    seen: Counter[str] = Counter()
    names = []
    for name in ("_".join(p[span][::-1]) for p in parts):
        seen[name.lower()] += 1
        names.append(name if seen[name.lower()] == 1 else f"{name}_{seen[name.lower()]}")
    return names


def _with_patients(entries: list[Entry]) -> list[Entry]:
    """Give each patient one spelling. Rows that share a scan are by default one patient."""
    of_scan = {entry.identity: entry.patient for entry in reversed(entries) if entry.patient}
    spellings: dict[str, str] = {}
    patients = [
        entry.patient or of_scan.setdefault(entry.identity, entry.name) for entry in entries
    ]
    return [
        replace(entry, patient=spellings.setdefault(patient_key(patient), patient))
        for entry, patient in zip(entries, patients, strict=True)
    ]


def _coded(entries: list[Entry], heading: str) -> list[Entry]:
    """Under a heading such as MRN, outputs call each patient after the first of their cases.

    A serial number would repeat when more cases join a folder, and a hash of an MRN can be undone.
    """
    if plain_name(heading) == "patient":
        return entries
    codes = {entry.patient: entry.name for entry in reversed(entries)}
    return [replace(entry, patient_code=codes[entry.patient]) for entry in entries]


def _resolve_path(cell: str, folder: Path) -> Path:
    """The file that a cell names, also with the backslashes, case or accents of another system."""
    written = Path(cell.strip("\"'").replace("\\", "/"))
    path = folder / (written.expanduser() if written.parts[:1] == ("~",) else written)
    if exists(path):  # noqa: PTH110  Path.exists raises on a note too long to be a path.
        return path
    found = Path(path.anchor)
    for part in path.parts[1:]:
        with suppress(OSError, ValueError):
            if not (found / part).exists():
                (part,) = (p.name for p in found.iterdir() if _folded(p.name) == _folded(part))
        found /= part
    return found


def _folded(name: str) -> str:
    return normalize("NFC", name).lower()


def _is_scan_path(cell: str, folder: Path) -> bool:
    """Whether a cell is a path to a scan, even a missing one, and not a note."""
    if _SCAN_SUFFIX.search(cell.strip("\"'")):
        return not re.fullmatch(r"[-+\d.,\s]+", cell)  # 4.7 is a number, P00512.7 a GE file
    with suppress(OSError, ValueError):
        path = _resolve_path(cell, folder)
        return bool(cell.strip("./\\")) and path.exists() and format_of(path) is not None
    return False


def write_cohort(cohort: Cohort, path: Path) -> None:
    """Write a table that `read_cohort` reads back."""

    def cell(value: Any) -> Any:
        if isinstance(value, Path):
            return Path(relpath(value, path.parent)).as_posix()
        if isinstance(value, Mapping):
            return "; ".join(f"{name}={choice}" for name, choice in value.items())
        return value

    def heading(entry: Entry, name: str) -> str:
        details = ", ".join(filter(None, (entry.units.get(name), entry.directions.get(name))))
        return f"{name} [{details}]" if details else name

    is_coded = any(entry.patient_code for entry in cohort)
    table = [
        {"case": entry.name, "patient_id" if is_coded else "patient": entry.patient}
        | {heading(entry, name): cell(file) for name, file in entry.files.items()}
        | ({"label": entry.label} if entry.label else {})
        | {name: cell(value) for name, value in entry.stated.items()}
        | ({"registered": "yes"} if entry.is_registered else {})
        | dict(entry.notes)
        for entry in cohort
    ]
    write_table(table, path)
