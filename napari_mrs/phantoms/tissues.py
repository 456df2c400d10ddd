"""What brain tissue and gliomas contain, and how much that varies between people.

The values are typical ones, and no study's measurements. In tumour, NAA and creatine fall while
choline rises; low grade has more inositol, and high grade more lactate and lipid.
"""

import numpy as np
from numpy.random import Generator

from napari_mrs.data import Array

# mM in white matter, grey matter, grade II, cellular high grade and necrotic high grade; then the
# standard deviation of the logarithm in healthy tissue.
_CONTENT = {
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
COMPONENTS = tuple(_CONTENT)
# The two forms of creatine, and those of choline, rise and fall together.
_POOLS = [(COMPONENTS.index(a), COMPONENTS.index(b)) for a, b in (("Cr", "PCr"), ("GPC", "PCh"))]
_WHITE, _GREY, _LOW, _CELLULAR, _NECROTIC, _SPREAD = np.array(list(_CONTENT.values())).T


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
