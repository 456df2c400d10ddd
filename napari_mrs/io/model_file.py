"""Model files: a zip of JSON and ``.npy``. Nothing in one can run, as there is no pickle."""

import io
import json
import math
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np

from napari_mrs.data import Channel
from napari_mrs.errors import InputError

from .atomic import replacing
from .limits import MAX_ARCHIVE_MEMBERS, check_size

FORMAT_VERSION = 1
SUFFIX = ".mrsmodel"
_INDEX = "model.json"


def is_model_file(path: Path) -> bool:
    """By its suffix or else, since users name it as they like, by its first member."""
    if path.suffix.lower() == SUFFIX or not path.is_file():
        return path.suffix.lower() == SUFFIX
    with path.open("rb") as file:
        start = file.read(30 + len(_INDEX))
    return start.startswith(b"PK") and start.endswith(_INDEX.encode())


def encoded(state: Mapping[str, Any]) -> dict[str, bytes]:
    """The members of the archive. The same state always gives the same bytes."""
    members: dict[str, bytes] = {}

    def stored(array: Any) -> str:
        name, buffer = f"arrays/{len(members)}.npy", io.BytesIO()
        np.save(buffer, array, allow_pickle=False)
        members[name] = buffer.getvalue()
        return name

    def plain(value: Any, where: str) -> Any:
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return {"$array": stored(value)}
        if isinstance(value, np.generic) or (isinstance(value, float) and not math.isfinite(value)):
            return {"$scalar": stored(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, Channel):
            return {"$channel": {k: v for k, v in asdict(value).items() if k != "assumed"}}
        if isinstance(value, list | tuple):
            items = [plain(item, where) for item in value]
            return items if isinstance(value, list) else {"$tuple": items}
        if isinstance(value, Mapping):
            if all(isinstance(key, str) and key[:1] != "$" for key in value):
                return {key: plain(item, f"{where}.{key}") for key, item in value.items()}
            return {"$dict": [plain(list(pair), where) for pair in value.items()]}
        raise InputError(
            f"{where} holds a {type(value).__name__}; a model file takes only numbers, text, "
            "arrays, and lists, tuples and dicts of those. For a scikit-learn classifier, "
            "subclass what mrs.from_sklearn gives and write its `features`"
        )

    index = {"format_version": FORMAT_VERSION, **plain(state, "model")}
    return {_INDEX: json.dumps(index, indent=1).encode(), **members}


def write_state(state: Mapping[str, Any], path: Path) -> None:
    members = encoded(state)
    with replacing(path) as draft, ZipFile(draft, "w") as archive:
        for name, content in members.items():
            archive.writestr(ZipInfo(name), content, ZIP_DEFLATED)


def read_state(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError("no such model file")
    try:
        with ZipFile(path) as archive:
            return _decoded(archive)
    except InputError:
        raise
    except Exception as error:  # Damage can show in the zip, the JSON or an array.
        raise InputError(f"damaged, or not a napari-mrs model file ({error})") from error


def _decoded(archive: ZipFile) -> dict[str, Any]:
    if len(archive.infolist()) > MAX_ARCHIVE_MEMBERS:
        raise InputError(f"holds more than {MAX_ARCHIVE_MEMBERS} files")
    check_size([sum(member.file_size for member in archive.infolist())], 1)
    unread = set(archive.namelist())

    def array(name: str) -> Any:
        unread.remove(name)  # Once each, or a small file could decode one array without end.
        with archive.open(name) as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    builders: dict[str, Any] = {
        "$array": array,
        "$scalar": lambda name: array(name)[()],
        "$channel": lambda fields: Channel(**fields),
        "$tuple": tuple,
        "$dict": dict,
    }

    def built(item: dict[str, Any]) -> Any:
        tag = next(iter(item), None)
        return builders[tag](item[tag]) if tag in builders else item

    index = archive.read(_INDEX)
    if (version := json.loads(index)["format_version"]) > FORMAT_VERSION:
        raise InputError(f"has format version {version}; upgrade napari-mrs to read it")
    return json.loads(index, object_hook=built)
