"""What a cohort's overview needs of one case, as plain values that are stored beside its result.

So an overview never reads an image, and is the same after a resumed or parallel run.
"""

from typing import Any

import numpy as np

from napari_mrs.data import NOT_SEARCHED, SIMULATED_SCAN, Array, LeftOut, Result
from napari_mrs.spectra import RATIOS

from .case_pages import finding, thumbnail
from .fits import peaks_of
from .subject import Subject
from .svg import data_url

Preview = dict[str, Any]

_THUMBNAIL_SIDE = 112
_NOT_JUDGED = {LeftOut.NO, LeftOut.NO_DATA, LeftOut.EMPTY, *NOT_SEARCHED}


def preview_of(subject: Subject, with_picture: bool = True) -> Preview:
    """Its `numbers` are the case's columns of ``cases.csv``."""
    result, said = subject.result, finding(subject)
    preview: Preview = {"finding": said.text, "in_full": str(said), "numbers": dict(subject.totals)}
    if subject.lesions is not None:
        preview["lesions"] = subject.table
    elif result and not subject.is_spectral and result.affine is not None:
        counts, voxel_ml = result.class_counts, result.grid.voxel_ml
        preview["numbers"] = {f"volume_{name}_ml": n * voxel_ml for name, n in counts.items()}
    if with_picture and not subject.is_single_voxel:
        preview["picture"] = data_url(thumbnail(subject, _THUMBNAIL_SIDE), quality=70)
    if result:
        preview |= {"method": result.provenance.get("method"), "classes": result.classes}
    if result and result.voxels is not None:
        preview["numbers"] = _of_spectra(result) | preview["numbers"]
        preview |= _spectra(result)
    if result and SIMULATED_SCAN not in result.provenance:
        return preview | {"simulated": result.simulated}
    return preview | dict.fromkeys(("simulated", SIMULATED_SCAN), bool(result) or subject.simulated)


def _of_spectra(result: Result) -> dict[str, Any]:
    """A single voxel's own numbers. Those of a grid are over its classified voxels."""
    assert result.voxels is not None
    is_single, classified = result.labels.size == 1, result.labels > 0
    rows = result.voxels if is_single else [row for row in result.voxels if row["class"]]

    def over_voxels(column: str, summary: Any = np.median) -> float | None:
        values = np.array([row.get(column) for row in rows], dtype=float)
        known = values[np.isfinite(values)]
        return round(float(summary(known)), 5) if known.size else None

    numbers: dict[str, Any] = {
        f"p_{name}": over_voxels(f"p_{name}", np.mean) for name in result.classes
    }
    if not is_single:
        numbers["voxels"] = int(classified.sum())
        numbers |= {f"voxels_{name}": count for name, count in result.class_counts.items()}
    numbers |= {name: over_voxels(name) for name in ("snr", "linewidth_hz")}
    for ratio in ("_".join(pair) for pair in RATIOS if "_".join(pair) in result.voxels[0]):
        numbers[ratio] = value = over_voxels(ratio)
        numbers |= {f"{ratio}_sd": over_voxels(f"{ratio}_sd")} if is_single else {}
        # The true values behind bounds below a median could lie above it.
        bounds = [row[ratio] for row in rows if row[f"{ratio}_bound"]]
        numbers[f"{ratio}_bound"] = (
            None if value is None else int(min(bounds, default=np.inf) <= value)
        )
    if result.lesions and "tcho_tnaa_bound" in result.maps:
        is_lesion = np.array([False, *(role != "normal" for role in result.roles)])[result.labels]
        numbers["tcho_tnaa_max_bound"] = int(result.maps["tcho_tnaa_bound"][is_lesion].any())
    return numbers | ({"left_out": rows[0]["left_out"]} if is_single else {})


def _spectra(result: Result) -> Preview:
    """Each class's mean, and for each check that some failed, their count and the middle one."""
    if (prepared := result.scans.prepared) is None:
        return {}
    real, means, rejected = prepared.spectrum.real, {}, {}
    for number, name in enumerate(result.classes, 1):
        if (among := result.labels == number).any():
            means[name] = {"count": int(among.sum()), "spectrum": _listed(real[among].mean(axis=0))}
    for reason in sorted(set(map(LeftOut, np.unique(result.left_out))) - _NOT_JUDGED):
        own = real[result.left_out == reason]
        rejected[reason.name] = {"count": len(own), "spectrum": _listed(own[len(own) // 2])}
    ends = prepared.ppm[[0, -1]].tolist()
    return {"ppm": ends, "peaks": dict(peaks_of(result)), "means": means, "rejected": rejected}


def _listed(spectrum: Array) -> list[float]:
    """To about four figures of its tallest point."""
    values = np.nan_to_num(spectrum.astype(float))
    return values.round(3 - int(np.floor(np.log10(np.abs(values).max() or 1)))).tolist()
