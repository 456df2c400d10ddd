"""What ``napari-mrs info`` says of each kind of file."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from napari_mrs.data import (
    Channel,
    Cohort,
    Direction,
    Entry,
    Grid,
    Model,
    Result,
    Spectra,
    Volume,
    is_reserved_column,
    kind_label,
    kinds_named,
    simulation_note,
)
from napari_mrs.errors import InputError
from napari_mrs.pipeline import as_channel, holds_labels, load_case, opened, own_name

Facts = dict[str, Any]


def described(path: Path, stated: Mapping[str, Any]) -> Facts:
    scan = opened(path, **stated)
    if isinstance(scan, Model):
        return _model(scan)
    if isinstance(scan, Result):
        return _result(scan)
    if isinstance(scan, Cohort):
        return _cohort(scan)
    facts = _spectra(scan) if isinstance(scan, Spectra) else _volume(scan)
    return facts | {"simulated": "yes" if scan.simulated else None}


def spelt(value: Any) -> str:
    """A value as ``--set`` takes it."""
    if isinstance(value, tuple | list):
        return ",".join(map(spelt, value))
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return f"{value:g}" if isinstance(value, float) else str(value)


def _listed(values: Mapping[str, Any]) -> str:
    return "; ".join(f"{name} = {spelt(value)}" for name, value in values.items())


def _placed(grid: Grid) -> Facts:
    if grid.affine is None:
        return {"grid": repr(grid)}
    centre = ", ".join(f"{mm:.1f}" for mm in grid.corners.mean(axis=0))
    tilt = np.degrees(
        np.arccos(min(1, (np.abs(grid.affine[:3, :3]) / grid.spacing).max(axis=0).min()))
    )
    return {"grid": repr(grid), "centre": f"{centre} mm (RAS), tilted {tilt:.0f}°"}


def _acquisition(scan: Any) -> Facts:
    return {
        "nucleus": scan.nucleus,
        "frequency": f"{scan.mhz:.4f} MHz" if scan.mhz else "not stated",
        "echo time": f"{1000 * scan.echo_time:g} ms" if scan.echo_time else "not stated",
    }


def _spectra(scan: Spectra) -> Facts:
    return {
        "content": "spectra" if scan.fid is not None else "processed spectra",
        **_placed(scan.grid),
        **_acquisition(scan),
        "points": f"{scan.shape[-1]}, from {scan.ppm[0]:.2f} to {scan.ppm[-1]:.2f} ppm",
        "dwell": scan.dwell and f"{scan.dwell:g} s",
        "dimensions": _listed(dict(zip(scan.dims, scan.shape[3:], strict=False))),
        "water": scan.water and "has a reference",
    }


def _volume(scan: Volume) -> Facts:
    values = scan.array[np.isfinite(scan.array)]
    span = f"{values.min():g} to {values.max():g} {scan.unit or ''}" if values.size else "none"
    is_labels = bool(scan.classes) or (not scan.unit and holds_labels(scan))
    return {
        "content": "labels, for use as a mask or truth" if is_labels else "image",
        **_placed(scan.grid),
        "values": span.strip(),
        "as a channel": None if is_labels else _channel(own_name(scan), scan.unit, scan.direction),
        "frames": scan.array.shape[3] if scan.array.ndim == 4 else None,
        "b-values": spelt(scan.b_values),
        "classes": ", ".join(scan.classes),
        "header": _listed({k: v for k, v in scan.header.items() if np.size(v) < 10}),
    }


def _cohort(cohort: Cohort) -> Facts:
    first_with: dict[str, Entry] = {}
    for entry in cohort:
        first_with |= {name: entry for name in entry.channels if name not in first_with}
    return {
        "content": f"a cohort of {len(cohort)} cases",
        "patients": len({entry.patient for entry in cohort}),
        "files": _listed(
            Counter(c for entry in cohort for c in entry.files if is_reserved_column(c))
        ),
        "channels": _listed(Counter(name for entry in cohort for name in entry.channels)),
        **{f"  {name}": _column(entry, name) for name, entry in first_with.items()},
        "labels": _listed(dict(sorted(Counter(e.label for e in cohort if e.label).items()))),
        "notes": ", ".join(dict.fromkeys(name for entry in cohort for name in entry.notes)),
    }


def _column(entry: Entry, name: str) -> str:
    """How a channel is understood, going by one case, since a unit in the file wins."""
    try:
        image = as_channel(name, load_case(entry, {name}).channels[name])
    except InputError as error:
        return f"cannot be used: {error.worded()}"
    return _channel(name, image.unit, image.direction)


def _channel(name: str, unit: str | None, direction: Direction | None) -> str:
    channel, named = Channel.named(name, unit, direction), kinds_named(name)
    if len(named) > 1 and not (channel.kind or direction):
        return f"could be {' or '.join(map(kind_label, named))}; rename it, or state its unit"
    return channel.summary


def _model(model: Model) -> Facts:
    data = model.trained_on
    return {
        "content": f"a model of {model.method.name}",
        "classes": ", ".join(
            name if role in (name, None) else f"{name} ({role})"
            for name, role in zip(model.classes, model.roles, strict=True)
        ),
        "trained on": f"{model.cases} {'simulated ' * data.simulated}cases",
        **(_acquisition(data) if data.nucleus else {}),
        "channels": ", ".join(c.name + f" [{c.unit}]" * bool(c.unit) for c in data.channels),
        **{f"  {channel.name}": channel.summary for channel in data.channels},
        "parameters": _listed(model.method.get_params()),
    }


def _result(result: Result) -> Facts:
    return {
        "content": f"the result of {result.name}",
        **_placed(result.grid),
        "verdict": f"{result.verdict}. {result.grounds}",
        "left out": _listed(result.left_out_counts),
        **{f"  {name}": text for name, text in result.provenance.get("read_as", {}).items()},
        **simulation_note(result.simulated, result.provenance),
        "mismatches": "; ".join(result.mismatches),
    }
