"""What a brain spectrum is made of, and how much of each part is usual.

Shifts and couplings are from Govindaraju, Young and Maudsley (NMR Biomed 2000), and for 2HG from
Bal and Gryff-Keller (Magn Reson Chem 2002). The macromolecules lie where Cudalbu et al. (NMR Biomed
2021) list them. The amounts are round figures within the ranges that are published for adults.
"""

from itertools import combinations
from typing import NamedTuple

from .spins import Spins


def _singlet(ppm: float, protons: int) -> Spins:
    return Spins((ppm,), copies=protons)


def _coupled(ppm: tuple[float, ...], *hz: float) -> Spins:
    """Spins with a coupling for every pair, in the order 1-2, 1-3, ..., 2-3, ..."""
    pairs = zip(combinations(range(len(ppm)), 2), hz, strict=True)
    return Spins(ppm, tuple((i, j, coupling) for (i, j), coupling in pairs if coupling))


def _ch_ch3(methine: float, methyl: float, hz: float) -> Spins:
    return _coupled((methine, methyl, methyl, methyl), hz, hz, hz, 0, 0, 0)


def _ch2_ch2(first: float, second: float, gauche: float, trans: float, p: float = 0) -> Spins:
    spins = _coupled((first, first, second, second), -14, gauche, trans, trans, gauche, -14)
    return spins._replace(phosphorus_hz=(p, p, 0, 0) if p else ())


def _ch_ch2_ch2(ppm: tuple[float, ...], *hz: float) -> Spins:
    return _coupled(ppm, *hz[:2], 0, 0, *hz[2:])


def _glucose(share: float, ppm: tuple[float, ...], *hz: float) -> Spins:
    pairs = (0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (4, 6), (5, 6)
    return Spins(ppm, tuple((*pair, j) for pair, j in zip(pairs, hz, strict=True)), share)


_ASPARTYL = _coupled((4.382, 2.673, 2.486), 3.86, 9.82, -15.59)
_CHOLINE = _ch2_ch2(4.312, 3.659, 3.1, 5.9)
_GLYCEROL = _coupled(
    (3.605, 3.672, 3.903, 3.871, 3.946), -14.8, 5.77, 0, 0, 4.53, 0, 0, 5.77, 4.53, -14.8
)._replace(phosphorus_hz=(0, 0, 0, 6.03, 6.03))

SPINS: dict[str, tuple[Spins, ...]] = {
    "naa": (_singlet(2.008, 3), _ASPARTYL),
    "naag": (
        _singlet(2.042, 3),
        _coupled((4.607, 2.721, 2.519), 4.41, 9.52, -15.91),
        _ch_ch2_ch2((4.128, 1.881, 2.049, 2.19, 2.18), 4.6, 8.4, -14.3, 10.6, 6.1, 4.9, 11.1, -15),
    ),
    "cr": (_singlet(3.027, 3), _singlet(3.913, 2)),
    "pcr": (_singlet(3.029, 3), _singlet(3.930, 2)),
    "gpc": (_singlet(3.212, 9), _CHOLINE, _GLYCEROL),
    "pch": (_singlet(3.208, 9), _ch2_ch2(4.282, 3.643, 2.26, 7.28)),
    "fcho": (_singlet(3.185, 9), _ch2_ch2(4.054, 3.501, 3.15, 7.0)),  # free, as in phantoms
    "glu": (
        _ch_ch2_ch2(
            (3.743, 2.038, 2.120, 2.338, 2.352), 7.33, 4.65, -14.85, 6.41, 8.41, 8.48, 6.88, -15.92
        ),
    ),
    "gln": (
        _ch_ch2_ch2(
            (3.753, 2.129, 2.109, 2.432, 2.454), 5.85, 6.5, -14.5, 9.17, 6.35, 6.32, 9.21, -15.37
        ),
    ),
    "ins": (
        Spins(
            (3.522, 4.054, 3.522, 3.614, 3.269, 3.614),
            ((0, 1, 2.89), (1, 2, 3.01), (2, 3, 10.0), (3, 4, 9.49), (4, 5, 9.48), (0, 5, 10.0)),
        ),
    ),
    "gly": (_singlet(3.548, 2),),
    "lac": (_ch_ch3(4.097, 1.314, 6.93),),
    "ala": (_ch_ch3(3.775, 1.467, 7.23),),
    "tau": (_ch2_ch2(3.421, 3.246, 6.43, 6.77),),
    "2hg": (
        _ch_ch2_ch2((4.022, 1.825, 1.977, 2.221, 2.272), 7, 4.1, -14, 5.3, 10.4, 10.6, 6, -15),
    ),
    "asc": (_coupled((4.492, 4.002, 3.743, 3.716), 2.07, 0, 0, 6.0, 7.6, -11.5),),
    "asp": (_coupled((3.891, 2.801, 2.653), 3.65, 9.11, -17.43),),
    "gaba": (
        Spins(
            (3.013, 3.013, 1.889, 1.889, 2.284, 2.284),
            tuple((i, j, 7.3) for i in (2, 3) for j in (0, 1, 4, 5)),
        ),
    ),
    "glc": (
        _glucose(
            0.36, (5.216, 3.519, 3.698, 3.395, 3.822, 3.826, 3.749), 3.8, 9.6, 9.4, 9.9, 1.5, 6, -12
        ),
        _glucose(
            0.64, (4.630, 3.230, 3.473, 3.387, 3.450, 3.882, 3.707), 8, 9.1, 9.4, 8.9, 1.6, 5.4, -12
        ),
    ),
    "gsh": (
        _singlet(3.769, 2),
        _coupled((4.561, 2.926, 2.975), 7.09, 4.71, -14.06),
        _ch_ch2_ch2((3.769, 2.159, 2.146, 2.51, 2.56), 6.34, 6.36, -15.5, 6.7, 7.6, 7.6, 6.7, -16),
    ),
    "pe": (_ch2_ch2(3.977, 3.216, 3.08, 6.96, p=7.2),),
    "sins": (_singlet(3.340, 6),),
    "ace": (_singlet(1.904, 3),),
    "suc": (_singlet(2.394, 4),),
}

# Relaxation, water suppression and real pulses weaken these against their molecule's singlet. Each
# is fitted as a correction, by the total that it belongs to, so the singlet decides the amount.
SIDE_CHAINS = {
    "tnaa": (_ASPARTYL,),
    "tcr": (_singlet(3.921, 2),),
    "tcho": (_CHOLINE, _GLYCEROL._replace(copies=0.6)),
}


class Usual(NamedTuple):
    """mM in normal brain and in glioma, and how far people differ, as a share of that."""

    normal: float
    glioma: float
    spread: float


USUAL = {
    "naa": Usual(10.5, 1.5, 0.1),
    "naag": Usual(1.5, 0.2, 0.8),
    "cr": Usual(4, 2.3, 0.2),
    "pcr": Usual(4, 2.2, 0.2),
    "gpc": Usual(1.0, 1.7, 0.3),
    "pch": Usual(0.6, 1.5, 0.4),
    "fcho": Usual(0.03, 0.03, 1),
    "glu": Usual(9, 4, 0.25),
    "gln": Usual(3, 4.5, 0.3),
    "ins": Usual(6, 7, 0.3),
    "gly": Usual(0.7, 1.8, 0.5),
    "lac": Usual(0.6, 4, 0.8),
    "ala": Usual(0.4, 1, 0.65),
    "tau": Usual(1.5, 1.5, 0.3),
    "2hg": Usual(0, 1.5, 1.6),
    "asc": Usual(1, 1, 0.3),
    "asp": Usual(2, 1, 0.3),
    "gaba": Usual(1.2, 0.5, 0.3),
    "glc": Usual(1.2, 1.2, 0.5),
    "gsh": Usual(1.5, 1.5, 0.3),
    "pe": Usual(1.5, 2, 0.3),
    "sins": Usual(0.3, 0.3, 0.5),
    "ace": Usual(0.05, 0.1, 2),
    "suc": Usual(0.05, 0.1, 2),
}
OTHER = Usual(0.1, 0.3, 5.0)  # for anything else in a user's basis

TOTALS = {
    "tnaa": ("naa", "naag"),
    "tcr": ("cr", "pcr"),
    "tcho": ("gpc", "pch", "fcho"),
    "glx": ("glu", "gln"),
    "ins_gly": ("ins", "gly"),
}


# T2 in s at 3 T (Mlynárik 2001, Träber 2004), which sets how the lines' widths differ.
T2 = {"tnaa": 0.27, "tcr": 0.16, "tcho": 0.21, "other": 0.18, "mm": 0.03}


class Broad(NamedTuple):
    """A resonance of many like protons, which is fitted as one Voigt line."""

    ppm: float
    protons: float
    gaussian_ppm: float
    lorentzian_ppm: float = 0.085
    spread: float = 0.2  # how far it strays from its fellows, as a share of itself


# The protons are in mM in normal brain, at an echo time of zero.
MACROMOLECULES = (
    Broad(0.91, 45, 0.09),
    Broad(1.21, 18, 0.09),
    Broad(1.41, 40, 0.11),
    Broad(1.68, 45, 0.15),
    Broad(2.04, 85, 0.14),
    Broad(2.27, 45, 0.12),
    Broad(2.62, 20, 0.22),
    Broad(3.0, 28, 0.1),
    Broad(3.21, 14, 0.1),
    Broad(3.62, 22, 0.18),
    Broad(3.8, 30, 0.15),
    Broad(3.97, 25, 0.15),
)

# The protons are for each methylene group. Its peak takes many shapes, since droplets of fat feel
# another field than the cell's water does.
METHYLENE = (
    Broad(1.23, 0.3, 0.07, 0.03, 1.5),
    Broad(1.29, 0.8, 0.07, 0.03, 1),
    Broad(1.36, 0.3, 0.07, 0.03, 1.5),
    Broad(1.3, 0.6, 0.2, 0.03, 1),
)
METHYL = Broad(0.89, 0.55, 0.1, 0.03, 0.5)
LIPIDS = (
    *METHYLENE,
    METHYL,
    Broad(1.59, 0.12, 0.12, 0.03, 0.5),
    Broad(2.04, 0.25, 0.12, 0.03, 0.5),
    Broad(2.25, 0.15, 0.12, 0.03, 0.5),
    Broad(2.78, 0.1, 0.14, 0.03, 0.5),
)
