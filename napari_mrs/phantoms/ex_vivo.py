"""Spectra of biopsies at 500 MHz: squamous cell carcinoma, and the muscle beside it."""

import numpy as np
from numpy.random import Generator

from napari_mrs.data import WATER_PPM, Case, Spectra

from .scanner import complex_noise, decay

_MHZ, _DWELL, _POINTS = 500.0, 1 / 6000, 4096
_BROADENING_HZ = 5

# ppm: typical height over the 1.3 ppm peak in muscle and in carcinoma, and full width in Hz.
_PEAKS = {
    0.9: (0.27, 0.31, 30),  # lipid methyl and amino acids
    1.3: (1, 1, 28),  # lipid methylene and lactate
    1.6: (0.06, 0.08, 42),
    2.03: (0.13, 0.15, 36),
    2.2: (0.08, 0.1, 28),
    2.78: (0.025, 0.025, 32),
    3.0: (0.2, 0.14, 13),  # creatine
    3.2: (0.14, 0.25, 16),  # choline
    3.4: (0.06, 0.075, 18),  # taurine
    3.5: (0.04, 0.055, 16),  # glycine and inositol
    3.76: (0.04, 0.07, 30),
    3.92: (0.11, 0.08, 14),
    4.12: (0.05, 0.06, 26),
    5.3: (0.08, 0.065, 30),  # olefinic
}


def biopsies(seed: int = 0, counts: tuple[int, int] = (12, 16)) -> list[Case]:
    """Samples with no position: `counts` of `muscle` and of `scca`, which overlap.

    `spectra.maps` holds `planted_height_3.2` and the like: each peak's own height over that at 1.3
    ppm, after 5 Hz of broadening. Beneath the peaks lie broad humps and residual water.

    Parameters
    ----------
    seed
        Seeds every random draw.
    counts
        How many samples of muscle, and how many of squamous cell carcinoma.
    """
    return [
        _biopsy(np.random.default_rng([seed, k, n]), k, label, f"{label}{n + 1:02}")
        for k, (label, count) in enumerate(zip(("muscle", "scca"), counts, strict=True))
        for n in range(count)
    ]


def _biopsy(rng: Generator, column: int, label: str, name: str) -> Case:
    ppm, table = np.array(list(_PEAKS)), np.array(list(_PEAKS.values()))
    heights = table[:, column] * rng.lognormal(0, 0.33, len(ppm))
    heights[(ppm > 2.9) & (ppm < 4)] *= rng.lognormal(0, 0.3)  # fat dilutes all metabolites alike
    heights /= heights[ppm == 1.3]
    maps = {f"planted_height_{p}": np.full((1, 1, 1), h) for p, h in zip(ppm, heights, strict=True)}
    widths = table[:, 2] * rng.lognormal(0, 0.15) * rng.lognormal(0, 0.08, len(ppm))

    # Two humps of protein, and the water that presaturation leaves, at any phase.
    ppm = np.append(ppm + rng.normal(0, 0.004, len(ppm)), rng.normal((1.5, 3.4, 4.7), 0.03))
    water = rng.uniform(0.2, 1.5) * np.exp(2j * np.pi * rng.random())
    heights = np.append(heights, [*rng.uniform(0.01, 0.05, 2), water])
    widths = np.append(widths, [*rng.uniform(700, 1100, 2), 14])[:, None]

    times = np.arange(_POINTS) * _DWELL
    lorentz = rng.uniform(0.6, 1)
    envelopes = decay(times, lorentz * widths, np.sqrt(1 - lorentz) * widths)
    unit_heights = envelopes @ decay(times, _BROADENING_HZ, 0) - 0.5
    hz = (ppm + rng.normal(0, 0.008) - WATER_PPM) * _MHZ
    fid = (heights / unit_heights) @ (envelopes * np.exp(2j * np.pi * hz[:, None] * times))
    maps["planted_phase_deg"] = rng.uniform(-180, 180, (1, 1, 1))
    noise = complex_noise(rng, fid.shape) / rng.uniform(60, 200)
    fid = fid * np.exp(1j * np.radians(maps["planted_phase_deg"])) + noise
    spectra = Spectra(
        fid.astype(np.complex64), dwell=_DWELL, mhz=_MHZ, maps=maps, simulated=True, name=name
    )
    return Case(name, spectra, label=label)
