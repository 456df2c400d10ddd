"""The fit as a plot, as tables and in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from napari_mrs import spectra as steps
from napari_mrs.data import Array, LeftOut, Plot, Series, Spectra, Table, Volume
from napari_mrs.errors import InputError
from napari_mrs.report import curves_to_draw
from napari_mrs.spectra import metabolite_name, ratio_words

_ENDS = "", "_sd", "_bound"


def metabolite_table(maps: Mapping[str, Volume], prepared: Spectra) -> Table:
    """The maps with a row for each voxel that has a spectrum."""
    left_out = prepared.maps["left_out"]
    at = np.nonzero(~np.isin(left_out, [LeftOut.OUTSIDE_MASK, LeftOut.EMPTY]))
    columns: dict[str, list[Any]] = {axis: i.tolist() for axis, i in zip("ijk", at, strict=True)}
    columns["left_out"] = [LeftOut(code).words if code else "" for code in left_out[at]]
    columns["unit"] = [_amounts(maps)[0].unit] * len(at[0])
    columns |= {key: _rounded(volume.array[at]).tolist() for key, volume in maps.items()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _rounded(values: Array) -> Array:
    """To five figures, whatever the scan's units."""
    size = np.abs(values, dtype=float)
    scale = 10.0 ** (4 - np.floor(np.log10(size, out=np.zeros(size.shape), where=size > 0)))
    return np.rint(values * scale) / scale


def _amounts(maps: Mapping[str, Volume]) -> list[Volume]:
    return [volume for key, volume in maps.items() if volume.unit and f"{key}_sd" in maps]


def fit_in_words(maps: Mapping[str, Volume], prepared: Spectra) -> list[str]:
    """What the fit rests on, and then a single voxel's amounts and ratios or a grid's count."""
    amounts = _amounts(maps)
    fit, scaling = amounts[0].header["fit"], amounts[0].header.get("water_scaling")
    facts = {
        "sequence": steps.SEQUENCES.get(fit.get("sequence")),
        "mhz": "mhz" in fit and f"{fit['mhz']:g} MHz",
        "echo_time": f"TE {1000 * fit['echo_time']:g} ms",
    }
    said = [fact + " (assumed)" * (name in fit["assumed"]) for name, fact in facts.items() if fact]
    lines = [f"Basis: {', '.join([fit['basis'], *said])}"]
    if scaling:
        lines.append(steps.scaling_in_words(scaling))
    usable = prepared.maps["usable"]
    if usable.size > 1:
        return [*lines, f"{usable.sum()} of {usable.size} voxels passed the checks."]
    if not usable:
        return [
            *lines,
            f"The voxel was left out: {LeftOut(prepared.maps['left_out'].item()).words}.",
        ]
    values = {key: volume.array.item() for key, volume in maps.items()}
    for volume in amounts:
        amount, sd = values[volume.name], values[f"{volume.name}_sd"]
        note = "" if amount > steps.DETECTED * sd else ", not detected"
        lines.append(
            f"  {metabolite_name(volume.name):8} {amount:.3g} ± {sd:.2g} {volume.unit}{note}"
        )
    return lines + [f"  {words}" for words in ratio_words(values)]


@dataclass(frozen=True, eq=False, repr=False)
class VoxelFit:
    """What `Inspection.fit` gives. Curves are real parts in the scan's units, with no window."""

    title: str
    ppm: Array
    curves: Mapping[str, Array]  # data, fit, baseline, residual and lipid from outside
    parts: Mapping[str, Array]  # by key, with macromolecules; each stands on the baseline in `plot`
    table: Table  # a row for each key: its amount, and its ratio to tCr
    ratios: list[str]  # the usual ones, in words
    ratio_values: Mapping[str, Any]  # the same by key, with `_sd` and `_bound`

    @classmethod
    def of(cls, scan: Spectra, prepared: Spectra, voxel: Sequence[int], title: str) -> Self:
        at, fit = tuple(voxel), steps.fit_of_voxel(scan, prepared, voxel)
        assert prepared.metabolites
        found = prepared.metabolites.at(at)
        amounts, unit, _ = steps.amounts_in_mm(prepared, found)
        table = []
        below = [np.asarray(amounts.get(key, np.nan)) for key in ("tcr", "tcr_sd")]
        for key, correlation in fit.correlations.items():
            amount, sd = amounts[key], amounts[f"{key}_sd"]
            ratio = steps.ratio_of(amount, sd, *below, correlation=correlation)
            row = {"key": key, "name": metabolite_name(key), "amount": amount, "sd": sd}
            row |= {"unit": unit, "detected": amount > steps.DETECTED * sd}
            row |= dict(zip(("to_tcr", "to_tcr_sd", "to_tcr_bound"), ratio, strict=True))
            table.append({column: np.asarray(cell).item() for column, cell in row.items()})
        values = {key: value.item() for key, value in found.ratios.items()}
        return cls(title, fit.ppm, fit.curves, fit.parts, table, ratio_words(values), values)

    def rows(self) -> Table:
        """A row for each usual ratio, each other ratio to tCr, and each amount."""
        ratios = {
            pair: [self.ratio_values["_".join(pair) + end] for end in _ENDS]
            for pair in steps.RATIOS
            if "_".join(pair) in self.ratio_values
        }
        for row in self.table:
            if row["key"] != "tcr":
                ratios.setdefault((row["key"], "tcr"), [row["to_tcr" + end] for end in _ENDS])
        cells = [
            ("/".join(map(metabolite_name, pair)), value, sd, "", "lower bound" * is_bound)
            for pair, (value, sd, is_bound) in ratios.items()
        ]
        cells += [
            (x["name"], x["amount"], x["sd"], x["unit"], "" if x["detected"] else "not detected")
            for x in self.table
        ]
        return [
            {"quantity": name, "value": float(f"{value:.5g}"), "sd": float(f"{sd:.3g}")}
            | {"unit": unit, "note": note}
            for name, value, sd, unit, note in cells
        ]

    def plot(self, *keys: str) -> Plot:
        """The data, fit, baseline and residual, and the parts that `keys` name."""
        if unknown := [key for key in keys if key not in self.parts]:
            raise InputError(f"the fit holds {', '.join(self.parts)}; got {', '.join(unknown)}")
        lines = curves_to_draw(self.curves, {metabolite_name(key): self.parts[key] for key in keys})
        return Plot(self.title, [Series(self.ppm, y, name) for name, y in lines.items()], "ppm")

    def __repr__(self) -> str:
        return f"<Fit of {self.title}: {'; '.join(self.ratios) or 'nothing detected'}>"
