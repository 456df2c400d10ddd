"""What the metabolite fit found in a voxel: its curves, ratios and concentrations."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup

from napari_mrs.data import Array, LeftOut, Result
from napari_mrs.spectra import (
    DETECTED,
    PRESETS,
    amounts_in_mm,
    fit_of_voxel,
    metabolite_name,
    ratio_words,
)

from .charts import Line, spectrum_chart
from .lesion_pictures import Key
from .svg import css
from .tables import figures

Voxel = tuple[int, ...]

_CURVES = {  # Each has its colour and width.
    "data": ((0.11, 0.14, 0.19), 0.6),
    "fit": ((0.85, 0.14, 0.18), 1.0),
    "baseline": ((0.16, 0.45, 0.75), 0.7),
    "lipid from outside": ((0.9, 0.55, 0.1), 0.7),
    "residual": ((0.5, 0.54, 0.6), 0.5),
}
_SHOWN_SHARE = 0.02  # of the tallest peak: less lipid from outside than this is not drawn
_QUOTED = "tnaa", "tcr", "tcho", "glx", "ins", "gly", "lac"


class Spectrum(NamedTuple):
    chart: Markup
    legend: list[Key]


def peaks_of(result: Result) -> Mapping[str, float]:
    """The peaks to name, as the tissue's preset knows them."""
    preset = PRESETS.get(result.provenance.get("preparation", {}).get("preset"))
    return preset.named_peaks if preset else {}


def spectrum_of(result: Result, voxel: Voxel, size: tuple[int, int]) -> Spectrum | None:
    """The voxel with its fit, or else as it was prepared. None if there is no signal."""
    scan, prepared = result.scans.spectra, result.scans.prepared
    if scan is None or prepared is None or not prepared.spectrum[voxel].any():
        return None
    if not prepared.metabolites:
        lines = [Line(prepared.spectrum[voxel].real)]
        return Spectrum(spectrum_chart(prepared.ppm, lines, peaks_of(result), size), [])
    fit = fit_of_voxel(scan, prepared, voxel)
    curves = curves_to_draw(fit.curves, {})
    lines = [Line(curve, css(_CURVES[name][0]), _CURVES[name][1]) for name, curve in curves.items()]
    legend = [Key(name, _CURVES[name][0], "stroke") for name in curves]
    return Spectrum(spectrum_chart(fit.ppm, lines, peaks_of(result), size), legend)


def curves_to_draw(curves: Mapping[str, Array], parts: Mapping[str, Array]) -> dict[str, Array]:
    """A fit's curves as usual: any `parts` stand on the baseline, and the residual lies below."""
    baseline, outside, residual = (
        curves[n] for n in ("baseline", "lipid from outside", "residual")
    )
    lines = {name: curves[name] for name in ("data", "fit")}
    if np.ptp(outside) > _SHOWN_SHARE * np.ptp(curves["data"]):
        lines["lipid from outside"] = baseline + outside
    lines["baseline"] = baseline  # over that curve, which it mostly equals
    lines |= {name: baseline + part for name, part in parts.items()}
    lowest = min(line.min() for line in lines.values())
    return lines | {"residual": residual - residual.max() + lowest}


def ratios_of(result: Result, voxel: Voxel) -> dict[str, str]:
    """By name, each with its deviation or as a bound. A spectrum that failed a check has none."""
    values: Mapping[str, Any] = {}
    if result.voxels:
        values = result.voxels[np.ravel_multi_index(voxel, result.labels.shape)]
    elif (prepared := result.scans.prepared) and prepared.metabolites:
        values = {key: ratio[voxel].item() for key, ratio in prepared.metabolites.ratios.items()}
    found = (words.partition(" ") for words in ratio_words(values))
    return {name: size for name, _, size in found} if _has_passed(result, voxel) else {}


def concentrations_of(result: Result, voxel: Voxel) -> dict[str, str]:
    """In mM, if there is a water reference."""
    prepared = result.scans.prepared
    if not (prepared and prepared.metabolites and _has_passed(result, voxel)):
        return {}
    amounts, unit, _ = amounts_in_mm(prepared, prepared.metabolites.at(voxel))

    def words(key: str) -> str:
        amount, sd = float(amounts[key]), float(amounts[f"{key}_sd"])
        return f"{figures(amount)} ± {figures(sd)}" if amount > DETECTED * sd else "not detected"

    known = [key for key in _QUOTED if unit == "mM" and np.isfinite(amounts.get(key, np.nan))]
    return {metabolite_name(key): words(key) for key in known}


def _has_passed(result: Result, voxel: Voxel) -> bool:
    return result.left_out[voxel] in (LeftOut.NO, LeftOut.UNFAMILIAR)
