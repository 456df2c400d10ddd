"""What text headers share. No message here quotes a value, which could be a patient's name."""

from collections.abc import Callable, Iterable
from math import isfinite
from pathlib import Path

from napari_mrs.errors import InputError

MAX_HEADER_BYTES = 16 * 2**20


def head(path: Path, size: int = 4096) -> bytes:
    """The first bytes of a file, to recognise it by; none for a folder."""
    if not path.is_file():
        return b""
    with path.open("rb", buffering=0) as file:
        return file.read(size)


def head_text(path: Path) -> str:
    """The ASCII among the first bytes in lower case, which is the same in every usual encoding."""
    return head(path).replace(b"\0", b"").decode("ascii", "ignore").lower()


def header_file(path: Path) -> str:
    """A scanner's parameter file. Only its ASCII matters, so any 8-bit encoding will do."""
    if path.stat().st_size > MAX_HEADER_BYTES:
        raise InputError(
            f"{path.name} is over the limit of {MAX_HEADER_BYTES >> 20} MiB for headers"
        )
    return path.read_bytes().replace(b"\0", b"").decode("ascii", "ignore")


def partner(path: Path, name: str) -> Path:
    """The file called `name`, in any letter case, that must lie beside `path`."""
    if (exact := path.with_name(name)).is_file():
        return exact
    for other in path.parent.iterdir():
        if other.name.lower() == name.lower():
            return other
    raise InputError(f"its partner {name} is missing from the same folder")


class Fields:
    """A header's values by name, with either decimal mark. `find` gives None for a missing one."""

    def __init__(self, find: Callable[[str], str | None]) -> None:
        self._find = find

    @classmethod
    def from_pairs(cls, pairs: Iterable[tuple[str, str]]) -> "Fields":
        """With names in any letter case."""
        values = {key.strip().lower(): value for key, value in pairs}
        return cls(lambda key: values.get(key.lower()))

    @classmethod
    def from_lines(cls, text: str) -> "Fields":
        """From lines of ``name: value``."""
        lines = text.replace("\r", "\n").split("\n")
        return cls.from_pairs(line.partition(":")[::2] for line in lines if ":" in line)

    def __contains__(self, key: str) -> bool:
        return bool(self.text(key))

    def text(self, key: str) -> str:
        return (self._find(key) or "").strip().strip("\"'<>")

    def number(self, key: str, scale: float = 1) -> float | None:
        if not (text := self.text(key)):
            return None
        try:
            if isfinite(value := float(text.replace(",", ".").replace("−", "-"))):
                return value * scale
        except ValueError:
            pass
        raise InputError(f"the header's {key} is not a number")

    def required(self, key: str) -> float:
        if (value := self.number(key)) is None:
            raise InputError(f"the header lacks {key}, so it is damaged or cut short")
        return value

    def count(self, key: str, default: int | None = None) -> int:
        if default is not None and key not in self:
            return default
        if (value := self.required(key)) < 1 or value % 1:
            raise InputError(f"the header's {key} must be a whole number above 0")
        return int(value)

    def dwell(self, width_key: str) -> float | None:
        """The dwell time from a spectral width in Hz."""
        width = self.number(width_key)
        return 1 / width if width else None
