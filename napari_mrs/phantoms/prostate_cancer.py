"""Multiparametric PET/MRI of the prostate, each channel on a grid of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from napari_mrs.data import Array, Case, Grid, Volume
from napari_mrs.errors import InputError

from .shapes import (
    Points,
    centred_grid,
    ellipsoid,
    filled,
    magnitude,
    paint,
    points,
    ripples,
    texture,
)

# shape, voxel in mm, unit, resolution in mm, and the relative size of the tissue's texture.
_CHANNELS = {
    "t2": ((144, 144, 24), (0.75, 0.75, 3), None, 0.7, 0.11),
    "adc": ((60, 60, 22), (2, 2, 3.6), "1e-6 mm2/s", 2.6, 0.06),
    "ktrans": ((76, 76, 22), (1.6, 1.6, 3.6), "1/min", 2.6, 0.17),
    "kep": ((76, 76, 22), (1.6, 1.6, 3.6), "1/min", 2.6, 0.17),
    "pet": ((46, 50, 50), (2.8, 2.8, 2), "SUV", 5.0, 0.1),
}

# Typical values at 3 T, and uptake of choline. T2 signal is in arbitrary units.
_PROPERTIES = ("t2", "adc", "ktrans", "kep", "pet")
_TISSUES = {
    "fat": (520, 650, 0.03, 0.25, 0.5),
    "muscle": (110, 1300, 0.06, 0.4, 1.0),
    "marrow": (400, 450, 0.07, 0.5, 1.5),
    "cortical bone": (40, 300, 0.01, 0.1, 0.8),
    "vein": (230, 1300, 0.25, 0.9, 1.2),
    "wall": (170, 1400, 0.13, 0.5, 2.0),
    "gas": (30, 200, 0.0, 0.05, 0.8),
    "urine": (950, 2800, 0.0, 0.05, 13.0),
    "vesicle": (680, 1850, 0.09, 0.4, 1.5),
    "capsule": (210, 1350, 0.13, 0.5, 2.0),
    "peripheral": (640, 1720, 0.12, 0.45, 2.1),
    "transition": (390, 1380, 0.2, 0.65, 2.8),
    "glandular nodule": (560, 1620, 0.19, 0.6, 2.9),
    "stromal nodule": (260, 1180, 0.29, 0.85, 3.6),
    "stroma": (140, 1200, 0.09, 0.4, 1.7),
    "urethra": (720, 1800, 0.17, 0.55, 3.0),
    "cancer": (235, 800, 0.43, 1.35, 9.0),
}
_SPREAD = np.array([0.08, 0.05, 0.15, 0.13, 0.15])  # of the logarithm, between patients
_LARGEST_LESION_ML = 10


def prostate(seed: int = 0, lesions_ml: Sequence[float] = (2.5, 0.3)) -> Case:
    """One patient with T2, ADC, Ktrans, Kep and choline PET, and cancers of the given volumes.

    The gland has zones and benign nodules, some of which enhance like cancer, and the bladder is
    hotter than most cancers. `mask` is the gland and `truth` outlines the cancers.

    Parameters
    ----------
    seed
        Seeds every random draw.
    lesions_ml
        The volume of each cancer.
    """
    return _patient(np.random.default_rng([seed, 0]), lesions_ml, "prostate")


def prostate_cohort(count: int = 8, seed: int = 0) -> list[Case]:
    """Patients like `prostate`. Every fourth has no cancer; the rest have one or two.

    The largest cancer measures 1 to 5 mL, and a second one 0.3 to 1 mL.

    Parameters
    ----------
    count
        How many patients.
    seed
        Seeds every random draw.
    """
    cases = []
    for number in range(1, count + 1):
        rng = np.random.default_rng([seed, number])
        lesions_ml = np.exp(rng.uniform(np.log([1, 0.3]), np.log([5, 1])))
        kept = (0, 2, 1, 2)[number % 4]
        cases.append(_patient(rng, lesions_ml[:kept].tolist(), f"prostate{number:02}"))
    return cases


def _patient(rng: Generator, lesions_ml: Sequence[float], name: str) -> Case:
    pelvis = _Pelvis(rng, lesions_ml)
    tilt, centre = rng.uniform(4, 14), rng.normal((0, 0, 5), 2)
    channels = {}
    for channel, (shape, spacing, unit, resolution_mm, roughness) in _CHANNELS.items():
        # MR slices lie square to the rectal wall, and PET slices square to the table.
        grid = centred_grid(shape, spacing, centre, tilt_deg=0 if channel == "pet" else tilt)
        grain = 0.7 * texture(rng, grid, 1.3) + 0.7 * texture(rng, grid, 6)
        image = pelvis.draw(grid, channel) * np.exp(roughness * grain)
        image = ndimage.gaussian_filter(image, resolution_mm / 2.355 / grid.spacing)
        image = _with_noise(rng, image, grid, channel).astype(np.float32)
        header = {"modality": "PT", "tracer": "choline"} if channel == "pet" else {"modality": "MR"}
        channels[channel] = Volume(
            image, grid.affine, unit=unit, header=header, simulated=True, name=channel
        )
    grid = channels["t2"].grid
    mask, truth = (
        Volume(outline.astype(np.uint8), grid.affine, simulated=True, name=part)
        for outline, part in zip(pelvis.outlines(grid), ("mask", "truth"), strict=True)
    )
    label = "tumour" if len(lesions_ml) else "normal"
    return Case(name, channels=channels, mask=mask, truth={"truth": truth}, label=label)


def _with_noise(rng: Generator, image: Array, grid: Grid, channel: str) -> Array:
    if channel == "t2":
        _, y, _ = points(grid)
        gain = rng.lognormal(0, 0.25)  # T2 signal has no unit, so it differs between scans
        return gain * magnitude(rng, image * (1 - y / 400), 22)
    if channel == "pet":
        return np.maximum(image + 0.14 * np.sqrt(image) * texture(rng, grid, 5), 0)
    noise = {"adc": 70, "ktrans": 0.015, "kep": 0.07}[channel]
    return np.maximum(image + noise * texture(rng, grid, 2), 0)


@dataclass(frozen=True)
class _Blob:
    centre: Array
    radii: Array
    values: Array  # by property


class _Pelvis:
    """One patient's tissues, which can be drawn on any grid. The gland is at the origin."""

    def __init__(self, rng: Generator, lesions_ml: Sequence[float]) -> None:
        if len(lesions_ml) > 4 or not all(0 < ml <= _LARGEST_LESION_ML for ml in lesions_ml):
            raise InputError(
                f"lesions_ml must be up to 4 volumes above 0 and at most {_LARGEST_LESION_ML} mL; "
                f"got {tuple(lesions_ml)}"
            )
        self.radii = np.array([24, 19, 21]) * rng.uniform(0.92, 1.15) * rng.uniform(0.95, 1.05, 3)
        self.warp_seed = rng.integers(2**32)
        self.values = {tissue: _varied(rng, tissue) for tissue in _TISSUES}
        around = np.exp(2j * np.pi * rng.random(12)) * rng.uniform(1.15, 1.4, 12)
        self.veins = (np.column_stack([around.real, around.imag]) * self.radii[:2]).tolist()
        self.nodules = [self._nodule(rng, index) for index in range(rng.integers(5, 9))]
        # Clockwise from the back: each side of the peripheral zone, then each side of the front.
        sides = rng.choice([-1, 1]) * np.array([45, -55, -140, 130])
        self.lesions = [self._lesion(rng, *both) for both in zip(lesions_ml, sides, strict=False)]

    def _nodule(self, rng: Generator, index: int) -> _Blob:
        angle = 2.4 * index + rng.normal(0, 0.3)
        place = (0.38 * np.cos(angle), 0.2 + 0.28 * np.sin(angle), rng.uniform(-0.25, 0.45))
        kind = "stromal nodule" if index % 3 == 0 else "glandular nodule"
        radii = rng.uniform(3, 5.5) * rng.uniform(0.85, 1.15, 3)
        return _Blob(self.radii * place, radii, _varied(rng, kind))

    def _lesion(self, rng: Generator, ml: float, angle_deg: float) -> _Blob:
        stretch = rng.uniform(1, 1.25)
        radii = np.cbrt(ml * 750 / np.pi) * np.array([stretch, 1 / stretch, 1])
        angle = np.radians(angle_deg + rng.uniform(-10, 10))
        direction = np.array([np.sin(angle), -np.cos(angle), rng.uniform(-0.15, 0.15)])
        return _Blob(direction * (self.radii - radii - 1.5), radii, _varied(rng, "cancer"))

    def draw(self, grid: Grid, name: str) -> Array:
        """The true values of one property."""
        index = _PROPERTIES.index(name)
        image = np.full(grid.shape, self.values["fat"][index], dtype=np.float32)
        for depth, values in self._layers(self._warped(grid)):
            paint(image, filled(depth, 1.8), float(values[index]))
        return image

    def outlines(self, grid: Grid) -> tuple[Array, Array]:
        """Where the gland is, and where cancer is."""
        at = self._warped(grid)
        cancer = np.zeros(grid.shape, dtype=bool)
        for lesion in self.lesions:
            cancer |= ellipsoid(at, lesion.centre, lesion.radii) > 0
        return (self._gland(at) > 0) | cancer, cancer

    def _warped(self, grid: Grid) -> Points:
        """Voxel centres, bent so that no organ is a clean ellipsoid. Shears keep volumes."""
        rng = np.random.default_rng(self.warp_seed)
        x, y, z = points(grid)
        flat = np.zeros((), dtype=np.float32)
        x = x + 0.8 * ripples(rng, (flat, y, z), 19, count=4)
        return x, y + 0.8 * ripples(rng, (x, flat, z), 19, count=4), z

    def _gland(self, at: Points) -> Array:
        """A chestnut: narrower at the apex and in front, and dented by the rectum."""
        x, y, z = at
        dent = 2 * np.exp(-((x / 9) ** 2)) * (y < 0) * y / float(self.radii[1])
        return ellipsoid((x * (1 - z / 130 + y / 150), y + dent, z), (0, 0, 0), self.radii)

    def _layers(self, at: Points) -> Iterator[tuple[Array, Array]]:
        """Depths and values of the tissues, each lying over those before it."""
        x, y, z = at
        (width, length, height), of = self.radii.tolist(), self.values
        mirrored = (np.abs(x), y, z)
        sling = (np.abs(x) - z / 5 + y**2 / 170, y, z)
        yield ellipsoid(sling, (width + 8, -8, -12), (4.5, 42, 38)), of["muscle"]
        yield ellipsoid((np.abs(x) + y / 5, y, z), (width + 24, -2, 0), (11, 40, 60)), of["muscle"]
        pubis = ellipsoid((np.abs(x), y + np.abs(x) / 3, z), (19, length + 27, -8), (18, 8, 24))
        yield pubis, of["cortical bone"]
        yield pubis - 2, of["marrow"]
        for vein in self.veins:
            yield 1.2 - np.hypot(x - vein[0] + z / 9, y - vein[1] - z / 7), of["vein"]
        rectum = ellipsoid((x, y + z**2 / 200, z), (0, -length - 14, 0), (15, 12, 150))
        yield rectum, of["wall"]
        yield rectum - 5.5 + np.sin(x / 2) * np.sin(y / 2.5), of["gas"]
        yield ellipsoid(mirrored, (14, -length + 3, height + 4), (13, 6, 8)), of["vesicle"]
        bladder = ellipsoid(at, (0, 14, height + 23), (33, 29, 25))
        yield bladder, of["wall"]
        yield bladder - 4, of["urine"]

        gland = self._gland(at)
        inner = ellipsoid(at, (0, 0.24 * length, 0.15 * height), self.radii * (0.7, 0.7, 0.85))
        inner = np.minimum(inner, gland)
        yield gland + 0.6, of["capsule"]
        yield gland - 0.5, of["peripheral"]
        yield np.minimum(inner + 1.2, gland), of["capsule"]
        yield inner, of["transition"]
        for nodule in self.nodules:
            depth = np.minimum(ellipsoid(at, nodule.centre, nodule.radii), inner)
            yield depth + 0.7, of["capsule"]
            yield depth, nodule.values
        yield np.minimum(ellipsoid(at, (0, length, 0), (11, 6, height)), gland), of["stroma"]
        yield ellipsoid((x, y - z**2 / 70, z), (0, 0, 0), (1.7, 2, height + 4)), of["urethra"]
        for lesion in self.lesions:
            yield ellipsoid(at, lesion.centre, lesion.radii), lesion.values


def _varied(rng: Generator, tissue: str) -> Array:
    return _TISSUES[tissue] * rng.lognormal(0, _SPREAD)
