"""A result as a folder of NIfTI, CSV and JSON. ``result.json`` marks it as finished."""

import json
import re
from collections.abc import Mapping
from hashlib import sha256
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np

from napari_mrs.data import Array, Result, Volume, class_roles, simulation_note
from napari_mrs.errors import InputError, about

from . import nifti
from .atomic import publish, replacing, staging
from .formats import read
from .table import as_number, read_rows, write_table

FORMAT_VERSION = 1
SUMMARY = "result.json"
REPORT = "report.html"
PREVIEW = "preview.json"  # what the overview of a cohort shows of the case
_IMAGES = ("labels.nii.gz", "probabilities.nii.gz", "left_out.nii.gz")
# What some file system forbids, hides or reserves, and the names that a run itself writes.
_UNSAFE = re.compile(
    r'[<>:"/\\|?*%\x00-\x1f]|^[. ]|[. ]$|^.(?=.*\.(csv|html|json)$)'
    r"|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$)).",
    re.I,
)


def safe_name(name: str) -> str:
    """A file name for any text. It stays inside its folder, and different texts stay different."""
    safe = _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", name) or "%00"
    if len(safe.encode()) > 120:
        return f"{safe[:24]}~{sha256(name.encode()).hexdigest()[:12]}"
    return safe


def write_json(value: Any, path: Path) -> None:
    """Write strict JSON, in which a missing number is null."""
    loose = json.dumps(value, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))
    strict = json.loads(loose, parse_constant=lambda _: None)
    with replacing(path) as draft:
        draft.write_text(json.dumps(strict, indent=2) + "\n", encoding="utf-8")


def read_summary(folder: Path) -> dict[str, Any] | None:
    """The ``result.json`` of a finished result; None if the folder holds none."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
    except (OSError, ValueError):
        return None
    return summary if isinstance(summary, dict) and "verdict" in summary else None


def read_preview(folder: Path) -> dict[str, Any]:
    """It is empty if the result has none."""
    try:
        return json.loads((folder / PREVIEW).read_bytes())
    except (OSError, ValueError):
        return {}


def result_files(folder: Path) -> list[Path]:
    """The files that writing a result here would replace. Any others are left alone."""
    maps = (read_summary(folder) or {}).get("maps", ())
    names = (SUMMARY, *_IMAGES, "voxels.csv", "lesions.csv", REPORT, PREVIEW, *map(_map_file, maps))
    return [folder / name for name in names if (folder / name).exists()]


def is_whole(folder: Path) -> bool:
    return all((folder / name).exists() for name in (SUMMARY, *_IMAGES, REPORT, PREVIEW))


def remove_result(folder: Path) -> None:
    for file in result_files(folder):
        file.unlink()


def _map_file(name: str) -> str:
    return f"maps/{safe_name(name)}.nii.gz"


def write_result(result: Result, folder: Path, report: str, preview: Mapping[str, Any]) -> None:
    """Write everything aside first, so that a failure leaves `folder` as it was."""
    with staging(folder) as aside:
        draft = aside / "result"
        _write_files(result, draft)
        (draft / REPORT).write_text(report, encoding="utf-8")
        (draft / PREVIEW).write_text(json.dumps(preview, separators=(",", ":")), encoding="utf-8")
        publish(draft, folder, result_files(folder), last=SUMMARY)


def _write_files(result: Result, folder: Path) -> None:
    def write_image(name: str, array: Array) -> None:
        nifti.write(Volume(array, result.affine, simulated=result.simulated), folder / name)

    nifti.write(result.volume("labels"), folder / "labels.nii.gz")
    nifti.write(result.volume("probabilities"), folder / "probabilities.nii.gz")
    write_image("left_out.nii.gz", result.left_out)
    for name, array in result.maps.items():
        write_image(_map_file(name), array)
    mark = simulation_note(result.simulated, result.provenance)
    if result.voxels is not None:
        write_table([row | mark for row in result.voxels], folder / "voxels.csv")
    if result.lesions is not None:
        lesions = [row | mark for row in result.lesions]
        write_table(lesions, folder / "lesions.csv", () if lesions else ("lesion", "volume_ml"))
    summary = {
        "format_version": FORMAT_VERSION,
        "case": result.name,
        "classes": result.classes,
        "verdict": result.verdict,
        "grounds": result.grounds,
        "left_out": result.left_out_counts,
        "simulated": result.simulated,
        "mismatches": result.mismatches,
        "unchecked": result.unchecked,
        "maps": list(result.maps),
    }
    if result.roles != class_roles(result.classes, graded=False):
        summary["roles"] = result.roles
    write_json(summary | dict(result.provenance), folder / SUMMARY)


def read_result(folder: Path) -> Result:
    """A stored result, whole."""

    def image(name: str) -> Volume:
        volume = read(folder / name)
        assert isinstance(volume, Volume)
        return volume

    with about(folder):
        if (summary := read_summary(folder)) is None:
            raise InputError(f"holds no finished result: {SUMMARY} is missing or damaged")
        if summary.pop("format_version") > FORMAT_VERSION:
            raise InputError("written by a newer napari-mrs; upgrade to read it")
    labels = image("labels.nii.gz")
    del summary["left_out"]
    return Result(
        name=summary.pop("case"),
        classes=tuple(summary.pop("classes")),
        labels=labels.array,
        probabilities=np.reshape(image("probabilities.nii.gz").array, (*labels.grid.shape, -1)),
        left_out=image("left_out.nii.gz").array,
        affine=labels.affine,
        verdict=summary.pop("verdict"),
        grounds=summary.pop("grounds"),
        maps={name: image(_map_file(name)).array for name in summary.pop("maps")},
        voxels=_stored_table(folder / "voxels.csv", blank=np.nan),
        lesions=_stored_table(folder / "lesions.csv", blank=None),
        simulated=summary.pop("simulated"),
        mismatches=tuple(summary.pop("mismatches")),
        unchecked=tuple(summary.pop("unchecked")),
        roles=tuple(summary.pop("roles", ())),
        provenance=summary,
    )


def _stored_table(path: Path, blank: float | None) -> list[dict[str, Any]] | None:
    """It may have been saved again by a spreadsheet, with a column of the user's own."""

    def value(name: str, cell: str) -> Any:
        if name in ("class", "left_out"):
            return cell
        number = as_number(cell) if cell else blank
        return cell if cell and number is None else number

    def typed(row: Mapping[str, str]) -> dict[str, Any]:
        return {
            name: value(name, cell) for name, cell in row.items() if name not in ("model", "scan")
        }

    if not path.exists():
        return None
    header, *rows = filter(any, read_rows(path))
    return [typed(dict(zip(header, chain(row, repeat("")), strict=False))) for row in rows]
