"""The signals that are fitted: metabolites, simulated or the user's, and nuisance signals."""

import re
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from napari_mrs.data import WATER_PPM, Array, Basis
from napari_mrs.errors import InputError

from ..signals import STEP_PPM
from ..transform import gaussian, phasor, to_spectrum
from .band import FINE_TIME, ZERO, Band
from .molecules import (
    LIPIDS,
    MACROMOLECULES,
    METHYL,
    METHYLENE,
    OTHER,
    SIDE_CHAINS,
    SPINS,
    T2,
    TOTALS,
    USUAL,
    Broad,
)
from .spins import Acquisition, Spins

# Components of one kind share a shift and a width, which may differ a little from the other kinds'.
KINDS = ("tnaa", "tcr", "tcho", "other", "mm", "lipid")
SINGLETS = KINDS[:3]

# Side chains relax at their own rate, so their amounts are less certain at long echo times.
_SIDE_CHAIN_SPREAD, _SIDE_CHAIN_TIME = 0.01, 1.0
_TYPICAL_WIDTH_PPM = 0.05
_MEASURED_WIDTH_PPM = 0.03  # what the shim has added to a measured macromolecule spectrum
_STRAY_SHAPES = 16
_ALIASES = {
    "pch": ("pcho", "pc"),
    "fcho": ("cho",),
    "ins": ("mi", "mins", "myo", "myoinositol"),
    "sins": ("si", "scy", "scyllo"),
    "gly": ("glyc",),
    "pe": ("peth",),
    "cr": ("cre",),
    "ace": ("act", "acetate"),
    "suc": ("succ", "succinate"),
    "2hg": ("hg", "bhg", "twohg"),
    "mm": ("mac", "macromolecules"),
}


class Component(NamedTuple):
    name: str
    kind: str
    fid: Array  # of one molecule, in which a proton counts 1
    normal: float  # the usual amount in normal brain
    glioma: float
    spread: float  # its standard deviation, as a share of the usual amount
    is_side_chain: bool = False  # a correction, which may be negative and counts in no total


class Model:
    """The components for one acquisition and band, in the order of `KINDS`, as arrays."""

    def __init__(self, acquisition: Acquisition, band: Band, basis: Basis | None = None) -> None:
        self.acquisition, self.band, self.time = acquisition, band, band.time
        given = _calibrated(basis, band) if basis else {}
        parts = [
            *self._metabolites(given),
            *self._macromolecules(given),
            *(self._broad("lipid", line, 1) for line in LIPIDS),
        ]
        parts.sort(key=lambda part: KINDS.index(part.kind))
        self.names = np.array([part.name for part in parts])
        self.kinds = np.array([KINDS.index(part.kind) for part in parts])
        self.fids = np.array([part.fid for part in parts], np.complex64)
        self.normal, self.glioma, self.spread, self.is_side_chain = map(
            np.array, zip(*(part[3:] for part in parts), strict=True)
        )
        self.members = np.array([self.of_kind(kind) for kind in KINDS], np.float32)

    def of_kind(self, *kinds: str) -> Array:
        return np.isin(self.kinds, [KINDS.index(kind) for kind in kinds])

    @cached_property
    def typical(self) -> Array:
        """The FIDs at a line width that is typical in vivo."""
        return self.fids * gaussian(_TYPICAL_WIDTH_PPM, self.time).astype(np.float32)

    @cached_property
    def outputs(self) -> dict[str, Array]:
        """What is reported, as weights on the components. Lipid counts its CH₂ or CH₃ groups."""
        is_seen = self.fids.any(-1) & ~self.of_kind("mm", "lipid") & ~self.is_side_chain
        groups = TOTALS | {name: (name,) for name in self.names[is_seen].tolist()}
        rows = {
            name: 1.0 * (np.isin(self.names, group) & is_seen) for name, group in groups.items()
        }
        if self.band.low_ppm < METHYLENE[0].ppm:
            rows["lipid"] = sum(
                line.protons / 2 * (self.names == f"lipid {line.ppm}") for line in METHYLENE
            )
        if self.band.low_ppm < METHYL.ppm:
            rows["lipid_methyl"] = METHYL.protons / 3 * (self.names == f"lipid {METHYL.ppm}")
        return {name: row for name, row in rows.items() if row.any()}

    def _metabolites(self, given: dict[str, Array]) -> list[Component]:
        def simulated(groups: tuple[Spins, ...], kind: str) -> Array:
            lines = [spins.lines(self.acquisition) for spins in groups]
            # Only the difference from a usual T2, since the fit finds the width that all share.
            rate = (1 / T2[kind] - 1 / T2["other"]) / 128 * (not given)
            fid = sum(amplitude @ self.band.lines(ppm) for ppm, amplitude in lines)
            return fid * np.exp(-rate * self.time)

        fids = {name: fid for name, fid in given.items() if not name.startswith(("mm", "lip"))}
        fids = fids or {name: simulated(spins, _kind(name)) for name, spins in SPINS.items()}
        spread = np.hypot(_SIDE_CHAIN_SPREAD, self.acquisition.echo_time / _SIDE_CHAIN_TIME)
        return [
            Component(name, _kind(name), fid, *USUAL.get(name, OTHER)) for name, fid in fids.items()
        ] + [
            Component(f"{kind} chains", kind, simulated(spins, kind), 0, 0, spread, True)
            for kind, spins in SIDE_CHAINS.items()
        ]

    def _macromolecules(self, given: dict[str, Array]) -> list[Component]:
        """The user's, on the scale of the simulated ones; or else those."""
        left = np.exp(-self.acquisition.echo_time * (1 / T2["mm"] - 1 / T2["other"]))
        simulated = [self._broad("mm", line, max(left, 0.02)) for line in MACROMOLECULES]
        if not (fids := {name: fid for name, fid in given.items() if name.startswith("mm")}):
            return simulated
        usual = sum(part.normal * part.fid for part in simulated)
        gain = np.linalg.norm(usual) / np.linalg.norm(sum(fids.values()))
        if len(fids) > 1:
            return [Component(name, "mm", fid * gain, 1, 1, 1) for name, fid in fids.items()]
        sharpened = fids.popitem()[1] * np.exp(np.pi * _MEASURED_WIDTH_PPM * self.time)
        return [Component("mm", "mm", sharpened * gain, 1, 1, 0)]

    def _broad(self, kind: str, line: Broad, usual: float) -> Component:
        fid = self.band.cut(broad_fid(line))
        return Component(f"{kind} {line.ppm}", kind, fid, usual, usual, line.spread)


model_for = lru_cache(maxsize=32)(Model)


def broad_fid(line: Broad) -> Array:
    """On `FINE_TIME`, with 0 ppm at rest."""
    decay = gaussian(line.gaussian_ppm, FINE_TIME) * np.exp(
        -np.pi * line.lorentzian_ppm * FINE_TIME
    )
    return line.protons * phasor(line.ppm * FINE_TIME) * decay


def _kind(name: str) -> str:
    return next((total for total in SINGLETS if name in TOTALS[total]), "other")


class Nuisance(NamedTuple):
    """Shapes that span what does not belong to the voxel. Each set has an energy of 1 in all."""

    tails: Array  # of the water, and other slopes across the band
    stray: Array  # lipid from outside, with a phase and shift of its own
    stray_levels: Array  # the height of each of those at the low end, which its FID lacks


@lru_cache(maxsize=8)
def nuisance_signals(band: Band) -> Nuisance:
    along, below_top = np.linspace(-1, 1, len(band.ppm)), band.ppm[-1] - band.ppm
    tails = band.to_fid(
        np.array(
            [
                along,
                along**2,
                *(1 / (below_top + d) for d in (0.15, 0.3, 0.6)),
                np.exp(-(along + 1) / 0.08),
            ]
        )
    )

    # Lipid from the scalp lies in another field and comes by another path, so it takes any phase
    # and almost any shape. The pulses that let it in may or may not let in its smaller peaks.
    protons = np.array([[1, 0, 0, 0, 0], [1, 0.2, 0.08, 0.15, 0.08]])
    fat = protons @ phasor(np.outer([1.3, 0.9, 1.6, 2.05, 2.25], FINE_TIME))
    widths = np.array([0.12, 0.2, 0.35])[:, None]
    decays = np.vstack([gaussian(widths, FINE_TIME), np.exp(-np.pi * widths * FINE_TIME)])
    shifts = phasor(np.outer(np.linspace(-0.3, 0.42, 13), FINE_TIME))
    family = (fat[:, None, None] * shifts[:, None] * decays).reshape(-1, len(FINE_TIME))
    sizes, shapes = _principal(family, _STRAY_SHAPES // 2)
    fine = np.vstack([sizes * shapes, 1j * sizes * shapes])
    fine /= np.linalg.norm(band.cut(fine))
    levels = band.gain * to_spectrum(fine, FINE_TIME[1], 1, band.ppm[ZERO], 0).real.mean(-1)
    sizes, shapes = _principal(np.ascontiguousarray(tails).view(np.float32), 5)
    tails = np.ascontiguousarray(sizes * shapes, np.float32).view(np.complex64)
    return Nuisance(tails, band.cut(fine), levels)


def _principal(family: Array, count: int) -> tuple[Array, Array]:
    """The sizes (count, 1) and orthonormal shapes that best span the rows."""
    family = family / np.linalg.norm(family, axis=-1, keepdims=True)
    power, vectors = np.linalg.eigh(family @ family.conj().T)
    power, vectors = power[: -count - 1 : -1, None], vectors[:, : -count - 1 : -1]
    return np.sqrt(power / power.sum()), vectors.conj().T @ family / np.sqrt(power)


def _calibrated(basis: Basis, band: Band) -> dict[str, Array]:
    """The user's FIDs, brought to the scale, reference and line width of simulated ones."""
    step, fids = basis.dwell * basis.mhz, {}
    for name, fid in basis.fids.items():
        key = re.sub(r"[\W_]", "", name.lower())
        key = next((known for known, others in _ALIASES.items() if key in others), key)
        if key in fids:
            raise InputError(f"the basis {basis.name} holds {key} twice")
        fids[key] = fid[: round(1 / (STEP_PPM * step))]
    fids.pop("crch2", None)  # a correction that the fit has already
    if "cr" not in fids:
        raise InputError(
            f"the basis {basis.name} needs creatine, named Cr, to set its scale; "
            f"found {', '.join(basis.fids)}"
        )
    is_mirrored, centre_ppm, gain, rate = _measure_creatine(fids["cr"], step)
    undo = np.exp(rate * band.time) / gain
    return {
        name: band.cut(fid.conj() if is_mirrored else fid, step, centre_ppm) * undo
        for name, fid in fids.items()
    }


def _measure_creatine(fid: Array, step: float) -> tuple[bool, float, complex, float]:
    """Whether it is mirrored, the ppm at its centre, its gain, and its rate of decay."""
    time, span = np.arange(len(fid)) * step, 1 / step
    methyl, methylene = SPINS["cr"]
    ideal = [methyl.copies, methylene.copies] @ phasor(np.outer(methyl.ppm + methylene.ppm, time))
    both = np.array([fid, fid.conj()])
    match = np.abs(np.fft.fft(both * ideal.conj() * np.exp(-time / 8), 32 * len(time)))
    is_mirrored, peak = np.unravel_index(match.argmax(), match.shape)
    centre_ppm = WATER_PPM + (span / 2 - peak / match.shape[1] * span - WATER_PPM) % span - span / 2
    # The methyl peak alone: a mean over a few beats with the methylene cancels that.
    envelope = both[is_mirrored] * phasor((centre_ppm - methyl.ppm[0]) * time) / methyl.copies
    window = np.hanning(round(4 / (methylene.ppm[0] - methyl.ppm[0]) / step))
    envelope, time = (np.convolve(x, window / window.sum(), "valid") for x in (envelope, time))
    size = np.abs(envelope) + 1e-30
    slope, log_gain = np.polyfit(time, np.log(size), 1, w=size)
    turn, phase = np.polyfit(time, np.unwrap(np.angle(envelope)), 1, w=size)
    gain = np.exp(log_gain + 1j * phase)
    return bool(is_mirrored), centre_ppm - turn / (2 * np.pi), gain, min(-slope, 0.1)
