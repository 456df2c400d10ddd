"""What a brain spectrum is made of, at any field and echo time, and the band in which it is fitted.

The fit works on the inverse FFT of that band. There a shift and a line width are one envelope for
all components, and a smooth baseline is no more than extra noise in the first few points.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from napari_mrs.data import Array

from ..signals import STEP_PPM
from ..transform import gaussian, phasor

POINTS = 192
MARGIN = 15  # points on either side, for the band to follow a shift
_LOWEST_PPM = -0.675  # so that the band ends at 4.1 ppm, short of the water
BAND_PPM = _LOWEST_PPM + STEP_PPM * np.arange(-MARGIN, POINTS + MARGIN)
TIME = np.arange(POINTS) / (POINTS * STEP_PPM)  # in s × MHz
_FROM_ZERO = np.minimum(np.arange(POINTS), POINTS - np.arange(POINTS))
BASELINE_POWER = 1 / (1 + (_FROM_ZERO / 3) ** 2) ** 2

_TYPICAL_WIDTH_PPM = 0.06


class Line(NamedTuple):
    ppm: float
    protons: float
    width_ppm: float = 0  # before the shim adds to it


class Spins(NamedTuple):
    """Coupled protons: their shifts, and their couplings in Hz by pair (Govindaraju 2000)."""

    ppm: tuple[float, ...]
    couplings: dict[tuple[int, int], float]


def _methyl_doublet(methine: float, methyl: float, hz: float) -> Spins:
    return Spins((methine, methyl, methyl, methyl), {(0, i): hz for i in (1, 2, 3)})


def _ch_ch2(ppm: tuple[float, ...], *hz: float) -> Spins:
    return Spins(ppm, dict(zip([(0, 1), (0, 2), (1, 2)], hz, strict=True)))


def _ch2_ch2(first: float, second: float, gauche: float, trans: float) -> Spins:
    across = {(0, 2): gauche, (1, 3): gauche, (0, 3): trans, (1, 2): trans}
    return Spins((first, first, second, second), across | {(0, 1): -14, (2, 3): -14})


def _glutamyl(ppm: tuple[float, ...], *hz: float) -> Spins:
    pairs = (0, 1), (0, 2), (1, 2), (1, 3), (1, 4), (2, 3), (2, 4), (3, 4)
    return Spins(ppm, dict(zip(pairs, hz, strict=True)))


def _lipid(offset: float) -> tuple[Line, ...]:
    return (
        Line(1.29 + offset, 2, 0.13),
        Line(0.89 + offset, 0.7, 0.15),
        Line(2.04 + offset, 0.4, 0.15),
    )


_GLUTAMATE = _glutamyl(
    (3.743, 2.038, 2.120, 2.338, 2.352), 7.33, 4.65, -14.85, 6.41, 8.41, 8.48, 6.88, -15.92
)
_GLUTAMINE = _glutamyl(
    (3.753, 2.129, 2.109, 2.432, 2.454), 5.85, 6.5, -14.5, 9.17, 6.35, 6.32, 9.21, -15.37
)
_GLUTATHIONE = (
    Line(3.769, 2),
    _ch_ch2((4.561, 2.926, 2.975), 7.09, 4.71, -14.06),
    _glutamyl((3.769, 2.159, 2.146, 2.51, 2.56), 6.34, 6.36, -15.5, 6.7, 7.6, 7.6, 6.7, -15.9),
)
_INOSITOL = Spins(
    (3.522, 4.054, 3.522, 3.614, 3.269, 3.614),
    {(0, 1): 2.89, (1, 2): 3.01, (2, 3): 10.0, (3, 4): 9.49, (4, 5): 9.48, (0, 5): 10.0},
)
_GLYCEROL = _ch_ch2((3.903, 3.605, 3.672), 5.77, 4.53, -14.8), Line(3.91, 2, 0.05)
_LIPID_SIDE_CHAINS = Line(2.04, 1.3, 0.15), Line(2.25, 0.7, 0.15), Line(2.8, 0.6, 0.2)

# Each component's resonances, and its rough amount in mM in normal brain, glioma and necrosis.
_COMPONENTS: dict[str, tuple[tuple[Line | Spins, ...], tuple[float, float, float]]] = {
    "naa": ((Line(2.008, 3),), (11, 2.5, 0.5)),
    "naag": ((Line(2.042, 3),), (1, 0.3, 0)),
    "aspartyl": ((_ch_ch2((4.382, 2.673, 2.486), 3.86, 9.82, -15.59),), (10, 2.5, 0.5)),
    # Water suppression takes only part of the methylene, so a lone singlet is not creatine.
    "cr": ((Line(3.028, 3), Line(3.92, 0.8, 0.015)), (8, 5, 1)),
    "methylene of cr": ((Line(3.92, 2, 0.015),), (4, 2.5, 0.5)),
    "cho": ((Line(3.21, 9),), (1.8, 3.5, 1.2)),
    "methylenes of cho": ((_ch2_ch2(4.3, 3.65, 2.7, 6.5),), (1.8, 3.5, 1.2)),
    "glycerol of cho": (_GLYCEROL, (1.2, 2, 0.6)),
    "pe": ((_ch2_ch2(3.977, 3.216, 3.1, 7.0),), (1.5, 2, 1)),
    "gly": ((Line(3.548, 2),), (0.5, 1.5, 1)),
    "scyllo": ((Line(3.34, 6),), (0.3, 0.3, 0.1)),
    "asp": ((_ch_ch2((3.891, 2.801, 2.653), 3.65, 9.11, -17.43),), (2, 1, 0.3)),
    "glu": ((_GLUTAMATE,), (9, 4, 2)),
    "gln": ((_GLUTAMINE,), (3, 5, 3)),
    "gsh": (_GLUTATHIONE, (1.5, 1.5, 0.5)),
    "ins": ((_INOSITOL,), (6, 8, 1.5)),
    "tau": ((_ch2_ch2(3.421, 3.246, 6.4, 6.8),), (1.5, 1.5, 0.5)),
    "lac": ((_methyl_doublet(4.097, 1.314, 6.93),), (0.5, 3, 8)),
    "ala": ((_methyl_doublet(3.775, 1.467, 7.23),), (0.3, 1, 1)),
    "lipid 1.3": ((Line(1.29, 2, 0.09),), (0, 3, 50)),
    "lipid 1.3 broad": ((Line(1.29, 2, 0.22),), (0, 3, 50)),
    # Droplets of fat feel another field than the cell's water, so their peaks wander a little.
    "lipid below": (_lipid(-0.06), (0, 1, 20)),
    "lipid above": (_lipid(0.08), (0, 1, 20)),
    "lipid 1.6": ((Line(1.59, 2, 0.16),), (0, 0.3, 5)),
    "lipid 0.9": ((Line(0.89, 3, 0.14),), (0, 1, 15)),
    "lipid 2.0": (_LIPID_SIDE_CHAINS, (0, 1, 10)),
    "mm 0.9": ((Line(0.91, 3, 0.16),), (6, 6, 5)),
    "mm 1.2": ((Line(1.21, 2, 0.16),), (3, 3, 3)),
    "mm 1.4": ((Line(1.42, 2, 0.17),), (6, 6, 5)),
    "mm 1.7": ((Line(1.68, 2, 0.17),), (4, 4, 3)),
    "mm 2.0": ((Line(2.05, 2, 0.2),), (10, 10, 8)),
    "mm 2.3": ((Line(2.27, 2, 0.18),), (5, 5, 4)),
    "mm 2.7": ((Line(2.7, 2, 0.3),), (2, 2, 2)),
    "mm 3.0": ((Line(3.0, 2, 0.18),), (3, 3, 2)),
    "mm 3.2": ((Line(3.22, 2, 0.18),), (2, 2, 2)),
    "mm 3.8": ((Line(3.8, 2, 0.35),), (6, 6, 5)),
}
NAMES = tuple(_COMPONENTS)
_T2 = {"mm": 0.04, "lipid": 0.09}  # s
_METABOLITE_T2 = 0.25
_HIGHEST_PPM = 4.15  # what lies beyond is suppressed and removed with the water

# How far each component's amount strays from the others', as a share of itself.
_SPREAD = np.array([{"lipid": 1.0, "lac": 2.0}.get(name.split()[0], 0.5) for name in NAMES])


def typical_amounts(echo_time: float) -> Array:
    """The signal (tissues, components) that is left at this echo time."""
    t2 = np.array([_T2.get(name.split()[0], _METABOLITE_T2) for name in NAMES])
    amounts = np.array([amounts for _, amounts in _COMPONENTS.values()], float).T
    return amounts * np.exp((0.03 - echo_time) / t2)


def component_fids(mhz: float, echo_time: float, time: Array) -> Array:
    """A FID a component, with 0 ppm at rest and no damping by the shim. `time` is in s × MHz."""

    def fid(part: Line | Spins) -> Array:
        if isinstance(part, Line):
            return part.protons * phasor(part.ppm * time) * gaussian(part.width_ppm, time)
        ppm, amplitude = _spin_echo(part, mhz, echo_time)
        return amplitude @ phasor(np.outer(ppm, time))

    return np.array([sum(map(fid, parts)) for parts, _ in _COMPONENTS.values()])


def _spin_echo(spins: Spins, mhz: float, echo_time: float) -> tuple[Array, Array]:
    """The ppm and complex amplitude of each transition after an ideal double spin echo."""
    count = len(spins.ppm)
    states = np.arange(2**count)
    up = states[:, None] >> np.arange(count) & 1
    energy = np.diag((up - 0.5) @ np.array(spins.ppm) * mhz)
    for (i, j), hz in spins.couplings.items():
        opposed = up[:, i] != up[:, j]
        energy[states, states] += hz * (0.25 - opposed / 2)
        energy[states[opposed], states[opposed] ^ (1 << i | 1 << j)] += hz / 2
    levels, vectors = np.linalg.eigh(energy)
    raising = np.zeros_like(energy)
    for i in range(count):
        raising[states[up[:, i] == 0] | 1 << i, states[up[:, i] == 0]] = 1
    raising = vectors.T @ raising @ vectors
    refocus = vectors.T @ vectors[::-1]  # a 180° pulse flips every spin
    hz = np.subtract.outer(levels, levels)
    coherence = raising.astype(complex)
    for echo in (echo_time / 3, 2 * echo_time / 3):
        half = np.exp(1j * np.pi * hz * echo)
        coherence = half * (refocus @ (half * coherence) @ refocus.T)
    amplitude = coherence * raising / 2 ** (count - 1)
    seen = (np.abs(amplitude) > 2e-4) & (hz / mhz < _HIGHEST_PPM)
    return hz[seen] / mhz, amplitude[seen]


class Templates(NamedTuple):
    """Components (components, POINTS), scaled so that each amount has a prior variance of 1."""

    fids: Array  # before the envelope
    tails: Array  # added after it, since an FFT folds the peaks' tails back into the band
    tissues: Array  # the amounts in each typical tissue, for a signal of unit energy
    precision: Array  # the inverse of the correlation between the amounts
    log_determinant: float  # of `precision`, less that of its diagonal


@lru_cache(maxsize=8)
def templates(mhz: float, echo_time: float) -> Templates:
    finer = 4
    time = np.arange(finer * POINTS) * TIME[1] / finer
    fids = component_fids(mhz, echo_time, time) * phasor(-_LOWEST_PPM * time)
    fids[:, 0] /= 2
    typical = fids * gaussian(_TYPICAL_WIDTH_PPM, time)
    tails = np.fft.ifft(np.fft.fft(typical)[:, :POINTS] / finer) - typical[:, ::finer]
    tissues = typical_amounts(echo_time)
    tissues /= np.linalg.norm(tissues @ typical[:, ::finer], axis=1, keepdims=True)
    covariance = tissues.T @ tissues
    covariance *= 1 + np.diag(_SPREAD**2)
    deviation = np.sqrt(np.diag(covariance))
    precision = np.linalg.inv(covariance / np.outer(deviation, deviation))
    return Templates(
        (fids[:, ::finer] * deviation[:, None]).astype(np.complex64),
        (tails * deviation[:, None]).astype(np.complex64),
        tissues / deviation,
        precision,
        np.linalg.slogdet(precision)[1] - np.log(precision.diagonal()).sum(),
    )


def _stray_lipid(count: int) -> tuple[Array, Array]:
    """Orthonormal shapes that span fat at many shifts and widths, and their shares of variance."""
    # The pulses that let fat in may or may not let in its smaller peaks.
    protons = np.array([[1, 0, 0, 0, 0], [1, 0.2, 0.08, 0.15, 0.08]])
    fat = protons @ phasor(np.outer(np.array([1.3, 0.9, 1.6, 2.05, 2.25]) - _LOWEST_PPM, TIME))
    fat[:, 0] /= 2
    widths = np.array([0.12, 0.2, 0.35])[:, None]
    decays = np.vstack([gaussian(widths, TIME), np.exp(-np.pi * widths * TIME)])
    family = (
        fat[:, None, None] * phasor(np.outer(np.linspace(-0.3, 0.3, 13), TIME))[:, None] * decays
    )
    family = (family / np.linalg.norm(family, axis=-1, keepdims=True)).reshape(-1, POINTS)
    _, size, shapes = np.linalg.svd(family, full_matrices=False)
    return shapes[:count].astype(np.complex64), size[:count] ** 2 / (size @ size)


# Lipid from the scalp lies in another field and comes by another path, so it takes any phase and
# almost any shape.
STRAY_LIPID, STRAY_VARIANCE = _stray_lipid(9)
