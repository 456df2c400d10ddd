"""Brain spectra with known amounts, from the phantoms' simulator and not the fit's."""

import numpy as np

from napari_mrs.phantoms import metabolites
from napari_mrs.phantoms.scanner import Imperfections, Scanner

TOTALS = {
    "tnaa": ("NAA", "NAAG"),
    "tcr": ("Cr", "PCr"),
    "tcho": ("GPC", "PCh"),
    "glx": ("Glu", "Gln"),
    "ins": ("Ins",),
    "gly": ("Gly",),
    "lac": ("Lac",),
    "2hg": ("2HG",),
}


def planted(contents, tesla=3.0, echo_time=0.03, snr=40, seed=0):
    """A row of voxels that hold `contents` (voxels, components), and what is left at the echo."""
    rng, scanner, shape = (
        np.random.default_rng(seed),
        Scanner(tesla, echo_time),
        (len(contents), 1, 1),
    )
    imperfections = Imperfections(
        rng.uniform(0.02, 0.05, shape),
        rng.normal(0, 0.025, shape),
        rng.normal(0, 25, shape),
        np.full(shape, snr),
    )
    fids = np.array([content @ scanner.basis(rng, tilt=0) for content in contents])
    left = dict(zip(metabolites.COMPONENTS, contents.T, strict=True))
    truth = {
        key: sum(left[name] * np.exp(-echo_time / scanner.t2(name)) for name in names)
        for key, names in TOTALS.items()
    }
    return scanner.record(rng, fids[:, None, None], imperfections), truth


def people(tissue, count, seed=0):
    rng = np.random.default_rng(seed)
    draw = {
        "normal": lambda: metabolites.healthy(rng, np.array(rng.random())),
        "low": lambda: metabolites.low_grade(rng),
        "high": lambda: metabolites.high_grade(rng, np.array(rng.random())),
    }[tissue]
    return np.array([draw() for _ in range(count)])
