"""A scan before and after preparation, ready to be plotted a voxel at a time."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import Any, Literal, Self, get_args

import numpy as np

from napari_mrs import spectra as steps
from napari_mrs.data import Array, LeftOut, Plot, Preparation, Series, Spectra, Volume
from napari_mrs.errors import InputError
from napari_mrs.io import check_free, read_basis, write_table
from napari_mrs.maps import metabolite_maps
from napari_mrs.methods import checked_settings, preparation_parameters
from napari_mrs.pipeline import Prepare, checked_voxel, corrections_of, labels_on, open_dimensions
from napari_mrs.progress import checkpoint

from .metabolites import VoxelFit, metabolite_table

Voxel = Sequence[int]
Stage = Literal["prepared", "raw", "water"]
Part = Literal["real", "imaginary", "magnitude"]

# The maps of `prepare` that are worth a look, by the name that users see.
QUALITY = {
    "left out": "left_out",
    "SNR": "snr",
    "linewidth (Hz)": "linewidth_hz",
    "phase error (°)": "phase_deg",
    "shift (ppm)": "shift_ppm",
    "residual water": "water",
    "lipid from outside": "outside_lipid",
    "baseline roll": "baseline_roll",
    "unexplained share": "unexplained",
}
_PARTS: dict[str, Any] = {"real": np.real, "imaginary": np.imag, "magnitude": np.abs}
_MOST_ENTRIES = 7

_KEPT = 4  # enough for a method and a model, each with a mask and without


def inspect(
    spectra: Spectra, basis: str | PathLike[str] | None = None, **settings: Any
) -> "Inspection":
    """Make spectra ready to plot and map.

    Spectra that cannot be prepared can still be plotted raw, and `lacking` says why.

    Parameters
    ----------
    spectra
        The spectra as they were read.
    basis
        A basis set's file or folder, for the fit. By default one is simulated for the scan.
    **settings
        Fields of `Preparation`.
    """
    prepare = partial(steps.prepare, basis=None if basis is None else read_basis(basis))
    return Inspection.of(spectra).prepared_with(settings, prepare)


@dataclass(frozen=True, eq=False, repr=False)
class Inspection:
    """What `inspect` gives."""

    scan: Spectra
    source: Spectra  # what was prepared: `scan`, perhaps with other corrections
    raw: Spectra  # coils and transients merged, and nothing more
    water: Spectra | None
    prepared: Spectra | None = None
    refusal: InputError | None = None  # why they could not be prepared

    @classmethod
    def of(cls, spectra: Spectra) -> Self:
        """The quick half, in which the spectra are only raw."""
        if not isinstance(spectra, Spectra):
            raise InputError(f"expected spectra; got {spectra!r}")
        return cls(spectra, spectra, _merged(spectra), spectra.water and _merged(spectra.water))

    def prepared_with(self, settings: Mapping[str, Any], prepare: Prepare = steps.prepare) -> Self:
        scan = self.scan
        settings = checked_settings(preparation_parameters("spectra"), settings, "inspect")
        settings = {"preset": steps.preset_for(scan).name, **settings}
        try:
            prepared = prepare(scan, steps.within_scan(Preparation(**settings), scan), None)
        except InputError as error:
            return replace(self, source=scan, prepared=None, refusal=error)
        return replace(self, source=scan, prepared=prepared, refusal=None)

    @property
    def lacking(self) -> str:
        """Why there are no prepared spectra, if there are none."""
        return "" if self.prepared else str(self.refusal or "the spectra are not prepared yet")

    def previewing(self, scan: Spectra) -> Self:
        """The same spectra under other corrections, at once. Only `plot` follows them."""
        return replace(self, scan=scan)

    def plot(
        self,
        voxels: Sequence[Voxel],
        stage: Stage = "prepared",
        part: Part = "real",
        labels: Volume | None = None,
    ) -> Plot:
        """Some voxels' spectra, and the mean ± SD of each class that is painted in `labels`."""
        voxels = [checked_voxel(voxel, self.scan.grid) for voxel in voxels]
        lines = [line for voxel in voxels for line in self._lines(voxel, stage, part)]
        lines += self.class_means(labels, stage, part) if labels else []
        name = self.scan.name + " (simulated)" * self.scan.simulated
        return Plot(f"{name}: {stage}, {part}", lines, "ppm")

    def fit(self, voxel: Voxel) -> VoxelFit:
        """One voxel's fit, in a few ms: its `plot`, its `table` and its `ratios`."""
        prepared, voxel = self._at("prepared"), checked_voxel(voxel, self.scan.grid)
        if not prepared.metabolites:
            raise InputError("only spectra of the brain are fitted")
        if not self.has_signal(voxel):
            raise InputError(f"{voxel_name(voxel)} has no signal")
        name = self.scan.name + " (simulated)" * self.scan.simulated
        return VoxelFit.of(self.source, prepared, voxel, f"{name}, {voxel_name(voxel)}")

    def save_table(
        self, path: str | PathLike[str], voxel: Voxel | None = None, overwrite: bool = False
    ) -> Path:
        """Write the fit as CSV: a row a quantity for one `voxel`, and otherwise a row a voxel."""
        prepared, path = self._at("prepared"), Path(path).expanduser()
        check_free(path, overwrite)
        if voxel is None:
            table = metabolite_table(metabolite_maps(prepared), prepared)
        else:
            rows, reason = self.fit(voxel).rows(), self.left_out(voxel)
            table = [row | {"left_out": reason.words if reason else ""} for row in rows]
        write_table(table, path)
        return path

    @property
    def found_box(self) -> str:
        """The excited box that the data show, as `Spectra.with_excited` takes it; "" if none."""
        if not self.prepared or self.scan.excited is not None:
            return ""
        codes = self.prepared.maps["left_out"]
        beyond = LeftOut.OUTSIDE_EXCITED_BOX, LeftOut.OUTSIDE_BRAIN, LeftOut.EMPTY, LeftOut.NO_DATA
        inside = np.argwhere(~np.isin(codes, beyond))
        if not (len(inside) and (codes == LeftOut.OUTSIDE_EXCITED_BOX).any()):
            return ""
        return ",".join(f"{along.min()}-{along.max()}" for along in inside.T)

    def class_means(self, labels: Volume, stage: Stage, part: Part) -> list[Series]:
        """Over the usable voxels, which are those that a method learns from."""
        spectra, series = self._at(stage), []
        painted, classes = labels_on(labels, spectra.grid, vote=True)
        for label, name in enumerate(classes, start=1):
            if self.prepared and (where := (painted == label) & self.prepared.maps["usable"]).any():
                values = _part(_points(spectra, where), part).reshape(-1, len(spectra.ppm))
                mean = values.mean(axis=0)
                spread = values.std(axis=0, ddof=1) if len(values) > 1 else 0
                series.append(Series(spectra.ppm, (mean - spread, mean + spread), name, "band"))
                series.append(Series(spectra.ppm, mean, name))
        return series

    def map(self, name: str) -> Volume:
        """A map of `QUALITY`, a peak, or a ratio: "SNR", "cho", "3.1-3.3" or "cho/naa".

        "left out" holds numbers of `LeftOut`, and its header counts them as "reasons".
        """
        prepared, header = self._at("prepared"), {}
        if (key := _quality_key(name)) is None:
            values = steps.peak_map(prepared, name)
        elif key not in prepared.maps:
            raise InputError(f"{name} is measured only in spectra of the brain")
        elif key == "left_out":
            codes = prepared.maps[key]
            values = np.where(np.isin(codes, [LeftOut.NO, LeftOut.EMPTY]), np.nan, codes)
            counts = zip(*np.unique(codes[values > 0], return_counts=True), strict=True)
            header = {"reasons": {LeftOut(code).words: int(count) for code, count in counts}}
        else:
            values = prepared.maps[key]
        fields: dict[str, Any] = {"header": header, "simulated": prepared.simulated}
        return Volume(values.astype(np.float32), prepared.affine, name=name.strip(), **fields)

    def ranges(self, name: str) -> list[tuple[float, float]]:
        """The ppm range that a map sums or whose peak it fits, and that of its denominator."""
        prepared = self._at("prepared")
        ppm = prepared.ppm
        peaks = [] if _quality_key(name) else "".join(name.lower().split()).split("/")
        if peaks and steps.fitted_peaks(prepared, name):  # Most molecules have no one place.
            peaks = [
                peak for peak in peaks if ppm[0] < steps.PEAKS.get(peak, np.inf) < ppm[-1] - 0.08
            ]
        return [tuple(ppm[steps.peak_window(peak, ppm)][[0, -1]]) for peak in peaks]

    def left_out(self, voxel: Voxel) -> LeftOut:
        at = tuple(voxel)
        reason = LeftOut(self.prepared.maps["left_out"][at]) if self.prepared else LeftOut.NO
        if reason in (LeftOut.EMPTY, LeftOut.NO_DATA):
            return reason
        keep = corrections_of(self.scan).keep[at]
        return LeftOut.REJECTED_BY_HAND if keep < 0 else LeftOut.NO if keep > 0 else reason

    def has_signal(self, voxel: Voxel) -> bool:
        return self.left_out(voxel) not in (LeftOut.EMPTY, LeftOut.NO_DATA)

    def words(self, voxel: Voxel) -> list[str]:
        """Why the voxel is left out, if it is, its quality, and what was done to it by hand."""
        at, by_hand = tuple(voxel), corrections_of(self.scan)
        maps = self.prepared.maps if self.prepared else {}
        said = [f"left out: {reason.words}"] if (reason := self.left_out(voxel)) else []
        said += ["restored by hand"] * int(by_hand.keep[at] > 0)
        for key, form in (("snr", "SNR {:.0f}"), ("linewidth_hz", "linewidth {:.1f} Hz")):
            if key in maps and np.isfinite(maps[key][at]):
                said.append(form.format(maps[key][at]))
        return said + ["corrected by hand"] * bool(by_hand.phase_deg[at] or by_hand.shift_ppm[at])

    def _at(self, stage: Stage) -> Spectra:
        if stage not in get_args(Stage):
            raise InputError(f"stage must be one of {', '.join(get_args(Stage))}; got {stage!r}")
        if stage == "prepared" and self.refusal:
            raise InputError(self.refusal.problem, self.refusal.remedy)
        if (spectra := getattr(self, stage)) is None:
            raise InputError(self.lacking if stage == "prepared" else "there is no water reference")
        return spectra

    def _lines(self, voxel: Voxel, stage: Stage, part: Part) -> list[Series]:
        spectra, at = self._at(stage), tuple(voxel)
        ppm, points = spectra.ppm, _points(spectra, at)
        if stage == "prepared":
            now, then = corrections_of(self.scan), corrections_of(self.source)
            ppm = ppm + now.shift_ppm[at] - then.shift_ppm[at]
            points = steps.rephase(points, now.phase_deg[at] - then.phase_deg[at])
        rows = _part(points, part).reshape(-1, len(ppm))
        if len(rows) == 1:
            return [Series(ppm, rows[0], voxel_name(voxel))]
        entries = open_dimensions(spectra)
        names = [
            ", ".join(f"{dim} {entries[dim][i]}" for dim, i in zip(entries, index, strict=True))
            for index in np.ndindex(*map(len, entries.values()))
        ]
        drawn = range(0, len(rows), -(-len(rows) // _MOST_ENTRIES))
        return [Series(ppm, rows[row], names[row]) for row in drawn]

    def __repr__(self) -> str:
        return f"<Inspection of {self.scan.name}: {self.lacking or 'raw and prepared'}>"


def voxel_name(voxel: Voxel) -> str:
    return f"voxel {', '.join(map(str, voxel))}"


def _quality_key(name: str) -> str | None:
    return {shown.lower(): key for shown, key in QUALITY.items()}.get(name.strip().lower())


def _part(points: Array, part: Part) -> Array:
    if part not in _PARTS:
        raise InputError(f"part must be one of {', '.join(_PARTS)}; got {part!r}")
    return _PARTS[part](points)


def _points(spectra: Spectra, at: Any) -> Array:
    """The spectra of some voxels, without transforming all the others."""
    if spectra.fid is None:
        return spectra.spectrum[at]
    return np.fft.fftshift(np.fft.fft(spectra.fid[at]), axes=-1)


def _merged(spectra: Spectra) -> Spectra:
    """The coils combined and the transients averaged as they are, with no alignment."""
    merged = [dim for dim in ("coil", "dyn") if dim in spectra.dims]
    if not merged:
        return spectra
    points = spectra.spectrum if spectra.fid is None else spectra.fid
    axes = [3 + spectra.dims.index(dim) for dim in merged]
    points = np.moveaxis(points, axes, range(-1 - len(merged), -1))
    if merged != ["coil", "dyn"]:
        points = np.expand_dims(points, -2 if merged == ["coil"] else -3)
    means = np.empty((*points.shape[:-3], points.shape[-1]), points.dtype)
    for row in np.ndindex(points.shape[:2]):
        checkpoint("Combining coils", row[0], len(points))
        mean = np.nan_to_num(points[row]).mean(axis=-2, keepdims=True)
        by_weight = spectra.fid is not None and mean.shape[-3] > 1
        means[row] = steps.combine_coils(mean)[..., 0, :] if by_weight else mean.mean(axis=(-3, -2))
    dims = tuple(dim for dim in spectra.dims if dim not in merged)
    if spectra.fid is None:
        return replace(spectra, processed=(means, spectra.ppm), dims=dims)
    return replace(spectra, fid=means, dims=dims)


class PreparationCache:
    """Stands in for `spectra.prepare`, and keeps what it made of the latest scan."""

    def __init__(self) -> None:
        self._scan: Spectra | None = None
        self._kept = deque[tuple[Preparation, bytes | None, Spectra]](maxlen=_KEPT)
        self._lock = Lock()

    def __call__(
        self, scan: Spectra, preparation: Preparation, mask: Array | None = None
    ) -> Spectra:
        inside = None if mask is None or mask.all() else np.packbits(mask).tobytes()
        # Another thread may be preparing the same scan, so wait for it, and stay cancellable.
        while not self._lock.acquire(timeout=0.05):
            checkpoint("Preparing spectra")
        try:
            if scan is not self._scan:
                self._scan = scan
                self._kept.clear()
            for *asked, prepared in self._kept:
                if asked == [preparation, inside]:
                    return prepared
            plain = [replace(preparation, remove_baseline=False), inside]
            known = next((prepared for *asked, prepared in self._kept if asked == plain), None)
            if known and preparation.normalise:
                prepared = _without_baseline(known)
            else:
                prepared = steps.prepare(scan, preparation, mask)
            self._kept.append((preparation, inside, prepared))
            return prepared
        finally:
            self._lock.release()


def _without_baseline(prepared: Spectra) -> Spectra:
    """As `prepare` would give it: the baseline comes off last, so the fit need not be repeated."""
    spectrum = steps.remove_baseline(prepared.spectrum, prepared.ppm)
    norm = np.linalg.norm(spectrum.real, axis=-1)
    norm = np.where(norm > 0, norm, 1)
    maps = {"scale": prepared.maps["scale"] * norm, "noise": prepared.maps["noise"] / norm}
    return replace(
        prepared,
        processed=((spectrum / norm[..., None]).astype(prepared.spectrum.dtype), prepared.ppm),
        maps={**prepared.maps, **maps},
        steps=(*prepared.steps[:-1], "baseline removed", prepared.steps[-1]),
    )
