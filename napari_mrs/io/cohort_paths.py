"""The cells of a cohort table that name files."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from os.path import exists
from pathlib import Path
from unicodedata import normalize

from napari_mrs.data import Channel
from napari_mrs.errors import InputError

from .formats import format_of, stem

_SCAN_SUFFIX = re.compile(
    r"\.(nii|nii\.gz|nrrd|nhdr|mha|mhd|dcm|ima|zip|rda|sdat|spar|dat|7|raw|h2o|dx|jdx|fid)$", re.I
)


def located(cell: str, folder: Path) -> Path:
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


def check_not_swapped(paths: Mapping[str, Path]) -> None:
    """Refuse two columns that each hold a file named as the other. Few values would show it."""

    def role(name: str) -> str:
        return Channel.named(name).kind or name.lower()

    named = {role(column): role(stem(path)) for column, path in paths.items()}
    swapped = [c for c in paths if named.get(named[role(c)]) == role(c) != named[role(c)]]
    if swapped:
        cells = " and ".join(f"{column} holds {paths[column].name}" for column in swapped)
        raise InputError(f"{cells}; are they swapped?")


def names_a_scan(cell: str, folder: Path) -> bool:
    """Whether a cell is a path to a scan, even a missing one, and not a note."""
    if _SCAN_SUFFIX.search(cell.strip("\"'")):
        return not re.fullmatch(r"[-+\d.,\s]+", cell)  # 4.7 is a number, P00512.7 a GE file
    with suppress(OSError, ValueError):
        path = located(cell, folder)
        return bool(cell.strip("./\\")) and path.exists() and format_of(path) is not None
    return False


def distinct_names(paths: Sequence[Path]) -> list[str]:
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
