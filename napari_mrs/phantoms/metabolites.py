"""The molecules of a brain spectrum: their spin systems, and how much of each a tissue holds.

Shifts and proton couplings follow Govindaraju, Young and Maudsley (NMR Biomed 2000), and for
2-hydroxyglutarate Bal and Gryff-Keller (Magn Reson Chem 2002). Amide protons are left out.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
from numpy.random import Generator

from napari_mrs.data import WATER_PPM, Array

_FIRST_ECHO = 0.012  # s; scanners keep the first of the two echoes short


@dataclass(frozen=True)
class Spins:
    """Protons that couple only among themselves. `copies` counts them in one molecule."""

    ppm: tuple[float, ...]
    couplings_hz: Mapping[tuple[int, int], float] = field(default_factory=dict)
    copies: float = 1

    def lines(self, mhz: float, echo_time: float) -> tuple[Array, Array]:
        """Frequencies in Hz from water, and complex amplitudes of 1 for each uncoupled proton."""
        hamiltonian, lowering = self._operators(mhz)
        energies, states = np.linalg.eigh(hamiltonian)
        hz = energies - energies[:, None]
        lowering = states.T @ lowering @ states
        inversion = states.T @ states[::-1]  # turning every spin over reverses the product basis
        first = min(_FIRST_ECHO, echo_time / 2)
        density = lowering
        for echo in (first, echo_time - first):
            evolution = np.exp(1j * np.pi * hz * echo)
            density = evolution * (inversion @ (evolution * density) @ inversion)
        amplitudes = density * lowering * self.copies * 2 / len(energies)
        visible = np.abs(amplitudes) > 1e-6
        return hz[visible], amplitudes[visible]

    def _operators(self, mhz: float) -> tuple[Array, Array]:
        """The Hamiltonian in Hz and the total lowering operator. Bit k of a state is spin k."""
        state = np.arange(2 ** len(self.ppm))
        up = state[:, None] >> np.arange(len(self.ppm)) & 1
        hamiltonian = np.diag((up - 0.5) @ (np.array(self.ppm) - WATER_PPM) * mhz)
        for (a, b), coupling in self.couplings_hz.items():
            # The product of two spins is half their exchange, less a constant that cancels.
            exchanged = np.where(up[:, a] == up[:, b], state, state ^ (1 << a | 1 << b))
            hamiltonian[state, exchanged] += coupling / 2
        lowering = np.zeros_like(hamiltonian)
        source, spin = np.nonzero(up)
        lowering[source ^ 1 << spin, source] = 1
        return hamiltonian, lowering


def _coupled(ppm: tuple[float, ...], *hz: float) -> Spins:
    """Spins with a coupling for every pair, in the order 1-2, 1-3, ..., 2-3, ..."""
    return Spins(ppm, dict(zip(combinations(range(len(ppm)), 2), hz, strict=True)))


def _singlet(ppm: float, protons: int) -> Spins:
    return Spins((ppm,), copies=protons)


def _methyl_doublet(methine: float, methyl: float, hz: float) -> Spins:
    return _coupled((methine, methyl, methyl, methyl), hz, hz, hz, 0, 0, 0)


def _glutamyl(ppm: tuple[float, ...], alpha: tuple[float, float], *hz: float) -> Spins:
    """CH-CH2-CH2, where the first proton couples only to its two neighbours."""
    return _coupled(ppm, *alpha, 0, 0, *hz)


def _glucose(share: float, ppm: tuple[float, ...], *hz: float) -> Spins:
    pairs = [(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (4, 6), (5, 6)]
    return Spins(ppm, dict(zip(pairs, hz, strict=True)), share)


METABOLITES: dict[str, tuple[Spins, ...]] = {
    "NAA": (_singlet(2.008, 3), _coupled((4.382, 2.673, 2.486), 3.86, 9.82, -15.59)),
    "NAAG": (
        _singlet(2.042, 3),
        _coupled((4.607, 2.721, 2.519), 4.41, 9.52, -15.91),
        _glutamyl((4.128, 1.881, 2.049, 2.19, 2.18), (4.6, 8.4), -14.3, 10.6, 6.1, 4.9, 11.1, -15),
    ),
    "Cr": (_singlet(3.027, 3), _singlet(3.913, 2)),
    "PCr": (_singlet(3.029, 3), _singlet(3.930, 2)),
    "GPC": (
        _singlet(3.212, 9),
        _coupled((4.312, 4.312, 3.659, 3.659), -9.3, 3.1, 5.9, 5.9, 3.1, -9.3),
        _coupled((3.605, 3.672, 3.903, 3.871, 3.946), -14.8, 5.8, 0, 0, 4.5, 0, 0, 5.8, 4.5, -14.8),
    ),
    "PCh": (
        _singlet(3.208, 9),
        _coupled((4.282, 4.282, 3.643, 3.643), -14.9, 2.28, 7.23, 7.33, 2.24, -14.2),
    ),
    "Glu": (
        _glutamyl(
            (3.743, 2.038, 2.120, 2.338, 2.352), (7.33, 4.65), -14.85, 6.41, 8.41, 8.48, 6.88, -15.9
        ),
    ),
    "Gln": (
        _glutamyl(
            (3.753, 2.129, 2.109, 2.432, 2.454), (5.85, 6.5), -14.5, 9.17, 6.35, 6.32, 9.21, -15.37
        ),
    ),
    "2HG": (
        _glutamyl((4.022, 1.825, 1.977, 2.221, 2.272), (7, 4.1), -14, 5.3, 10.4, 10.6, 6, -15),
    ),
    "GSH": (
        _singlet(3.769, 2),
        _coupled((4.561, 2.926, 2.975), 7.09, 4.71, -14.06),
        _glutamyl((3.769, 2.159, 2.146, 2.51, 2.56), (6.34, 6.36), -15.5, 6.7, 7.6, 7.6, 6.7, -16),
    ),
    "Ins": (
        Spins(
            (3.522, 4.054, 3.522, 3.614, 3.269, 3.614),
            {(0, 1): 2.89, (1, 2): 3.01, (2, 3): 10.0, (3, 4): 9.49, (4, 5): 9.48, (0, 5): 10.0},
        ),
    ),
    "sIns": (_singlet(3.340, 6),),
    "Gly": (_singlet(3.548, 2),),
    "Lac": (_methyl_doublet(4.097, 1.314, 6.93),),
    "Ala": (_methyl_doublet(3.775, 1.467, 7.23),),
    "Asp": (_coupled((3.891, 2.801, 2.653), 3.65, 9.11, -17.43),),
    "Tau": (_coupled((3.421, 3.421, 3.246, 3.246), -12.4, 6.74, 6.46, 6.40, 6.79, -12.9),),
    "PE": (_coupled((3.977, 3.977, 3.216, 3.216), -14.6, 3.18, 6.72, 7.20, 2.98, -14.7),),
    "GABA": (
        Spins(
            (3.013, 3.013, 1.889, 1.889, 2.284, 2.284),
            {(a, b): 7.3 for a in (2, 3) for b in (0, 1, 4, 5)},
        ),
    ),
    "Glc": (
        _glucose(
            0.36, (5.216, 3.519, 3.698, 3.395, 3.822, 3.826, 3.749), 3.8, 9.6, 9.4, 9.9, 1.5, 6, -12
        ),
        _glucose(
            0.64, (4.630, 3.230, 3.473, 3.387, 3.450, 3.882, 3.707), 8, 9.1, 9.4, 8.9, 1.6, 5.4, -12
        ),
    ),
}

# Broad resonances as (ppm, protons, full width in ppm). The macromolecules are in mM of protons
# in healthy brain, at the positions of Cudalbu et al. (NMR Biomed 2021).
MACROMOLECULES = (
    (0.91, 24, 0.14),
    (1.21, 9, 0.13),
    (1.41, 20, 0.17),
    (1.69, 18, 0.18),
    (2.04, 42, 0.19),
    (2.27, 22, 0.18),
    (2.65, 6, 0.22),
    (2.99, 12, 0.14),
    (3.21, 7, 0.13),
    (3.55, 7, 0.22),
    (3.78, 16, 0.2),
    (3.97, 16, 0.18),
    (4.30, 16, 0.2),
)
# An average mobile fatty acid chain.
LIPID = (
    (0.89, 3.5, 0.12),
    (1.29, 16, 0.11),
    (1.58, 1.2, 0.14),
    (2.03, 2.2, 0.13),
    (2.25, 1.4, 0.13),
    (2.78, 0.8, 0.15),
    (5.32, 1.6, 0.13),
)


# Typical values, and no study's measurements. In tumour, NAA and creatine fall while choline rises;
# low grade has more inositol, and high grade more lactate and lipid.
# mM in white matter, grey matter, grade II, cellular high grade and necrotic high grade; then the
# standard deviation of the logarithm in healthy tissue.
_CONCENTRATIONS = {
    "NAA": (8.0, 9.0, 1.8, 1.2, 0.4, 0.15),
    "NAAG": (1.8, 0.7, 0.3, 0.2, 0.1, 0.35),
    "Cr": (3.3, 4.2, 2.3, 1.7, 0.6, 0.13),
    "PCr": (3.1, 3.9, 2.1, 1.4, 0.4, 0.13),
    "GPC": (1.3, 0.85, 1.9, 1.8, 0.7, 0.18),
    "PCh": (0.55, 0.45, 0.7, 1.7, 0.7, 0.25),
    "Glu": (6.5, 10.5, 3.2, 3.5, 2.2, 0.18),
    "Gln": (1.8, 3.4, 3.2, 5.0, 3.0, 0.3),
    "2HG": (0, 0, 2.0, 0.6, 0.1, 0.4),
    "GSH": (1.3, 1.7, 1.3, 1.1, 0.5, 0.3),
    "Ins": (5.0, 5.8, 8.5, 4.5, 1.3, 0.22),
    "sIns": (0.25, 0.3, 0.3, 0.2, 0.1, 0.45),
    "Gly": (0.5, 0.8, 0.9, 2.4, 1.4, 0.35),
    "Lac": (0.45, 0.55, 1.6, 4.5, 7.0, 0.4),
    "Ala": (0.25, 0.35, 0.5, 1.0, 0.9, 0.4),
    "Asp": (1.6, 2.6, 0.9, 0.8, 0.4, 0.3),
    "Tau": (1.1, 1.7, 1.2, 1.6, 0.7, 0.35),
    "PE": (1.0, 1.6, 1.6, 2.0, 0.9, 0.3),
    "GABA": (0.9, 1.4, 0.5, 0.4, 0.2, 0.3),
    "Glc": (1.0, 1.1, 1.4, 1.0, 0.6, 0.4),
    "macromolecules": (1.0, 1.1, 0.85, 1.1, 1.1, 0.3),
    "lipid": (0.2, 0.15, 0.35, 2.5, 16.0, 0.6),
}
COMPONENTS = tuple(_CONCENTRATIONS)
# The two forms of creatine, and those of choline, rise and fall together.
_POOLS = [(COMPONENTS.index(a), COMPONENTS.index(b)) for a, b in (("Cr", "PCr"), ("GPC", "PCh"))]
_WHITE, _GREY, _LOW, _CELLULAR, _NECROTIC, _SPREAD = np.array(list(_CONCENTRATIONS.values())).T


def healthy(rng: Generator, grey: Array) -> Array:
    """One person's (..., components) in mM, for each share of grey matter in `grey`."""
    return _varied(rng, _WHITE + grey[..., None] * (_GREY - _WHITE), _SPREAD)


def low_grade(rng: Generator) -> Array:
    return _varied(rng, _LOW, np.hypot(_SPREAD, 0.2))


def high_grade(rng: Generator, necrosis: Array) -> Array:
    """One tumour's (..., components) in mM, for each necrotic share in `necrosis`."""
    typical = _CELLULAR + necrosis[..., None] * (_NECROTIC - _CELLULAR)
    return _varied(rng, typical, np.clip(np.hypot(_SPREAD, 0.25), 0, 0.45))


def _varied(rng: Generator, typical: Array, spread: Array) -> Array:
    deviates = rng.normal(size=len(spread))
    for first, second in _POOLS:
        deviates[second] = 0.9 * deviates[first] + np.sqrt(1 - 0.9**2) * deviates[second]
    return typical * np.exp(spread * deviates)
