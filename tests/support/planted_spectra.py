"""FIDs with known peaks and known faults, made without the product's model of the brain."""

import numpy as np

from napari_mrs.data import Spectra

# Peaks as (ppm, area, own width in ppm).
HEALTHY = ((2.01, 10, 0), (3.03, 7, 0), (3.21, 5, 0), (3.55, 3, 0.04), (3.92, 4, 0.02))
GLIOMA = ((2.01, 1, 0), (3.03, 4, 0), (3.21, 11, 0), (3.55, 5, 0.04), (3.92, 2, 0.02))
CHOLINE = ((3.21, 10, 0),)
FAT = ((1.3, 60, 0.13), (0.9, 16, 0.15), (2.05, 9, 0.15), (2.25, 4, 0.15))
NECROSIS = (*FAT, (3.21, 2, 0))
INVERTED_LACTATE = ((1.287, -8, 0), (1.341, -8, 0))  # at 3 T
WATER = ((4.65, 1, 0.02),)


class Scanner:
    def __init__(self, mhz=127.7, sweep_ppm=16, points=1024, seed=0):
        self.mhz, self.dwell, self.points = mhz, 1 / (sweep_ppm * mhz), points
        self.time = np.arange(points) / sweep_ppm  # s × MHz
        self.rng = np.random.default_rng(seed)

    def fid(self, peaks, width=0.045, shift=0.0, phase=0.0):
        """Voigt lines. `width`, `shift` and `phase` may be arrays, one value a voxel."""
        width, shift, phase = (np.asarray(v, float)[..., None] for v in (width, shift, phase))
        lines = sum(
            area * np.exp(2j * np.pi * (ppm - 4.65) * self.time - 3.56 * (own * self.time) ** 2)
            for ppm, area, own in peaks
        )
        decay = np.exp(-1.2 * width * self.time - 2.2 * (width * self.time) ** 2)
        return lines * decay * np.exp(2j * np.pi * shift * self.time + 1j * np.radians(phase))

    def noise(self, shape=(), snr=30):
        """Noise against which healthy NAA has this SNR."""
        height = np.abs(np.fft.fft(self.fid(HEALTHY[:1]), 8 * self.points)).max()
        early = min((self.time < 40).sum(), self.points)
        return self.rng.normal(size=(*shape, self.points, 2)) @ [1, 1j] * height / snr / early**0.5

    def scan(self, fid, snr=30, water=100, **fields):
        """Spectra with residual water of any phase, and noise."""
        shape = fid.shape[:-1]
        wet = water * self.fid(WATER, phase=self.rng.uniform(-180, 180, shape))
        fields = {"dwell": self.dwell, "mhz": self.mhz, "echo_time": 0.03} | fields
        return Spectra(fid + wet + self.noise(shape, snr), **fields)


def angle_between(a, b):
    return np.abs((np.ravel(a) - np.ravel(b) + 180) % 360 - 180)


def height_at(prepared, ppm):
    return prepared.spectrum.real[..., np.abs(prepared.ppm - ppm).argmin()]


def likeness(a, b):
    """The cosine between the real parts of two sets of prepared spectra."""
    a, b = a.spectrum.real, b.spectrum.real
    return np.vecdot(a, b) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)
