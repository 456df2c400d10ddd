"""Small cases with planted truth, and methods simple enough to predict by hand."""

import os
import signal
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

import napari_mrs as mrs


@dataclass
class Threshold(mrs.Method):
    """Tumour wherever the first channel is above a level."""

    name = "threshold"
    takes = "volumes"
    labels = "unused"
    classes = ("normal", "tumour")

    level: float = 3.0

    def fit(self, samples):
        assert (samples.labels == -1).all()

    def predict(self, features):
        tumour = 0.5 + 0.5 * np.tanh(features[:, 0] - self.level)
        return np.column_stack([1 - tumour, tumour])


@dataclass
class Fatal(Threshold):
    """Kills the first worker that predicts with it."""

    flag: str = ""

    def predict(self, features):
        try:
            with open(self.flag, "x") as file:  # noqa: PTH123
                file.write(str(os.getpid()))
        except FileExistsError:
            return Threshold.predict(self, features)
        return os.kill(os.getpid(), signal.SIGKILL)


@dataclass
class Neighbour(mrs.Method):
    """The class of the nearest training row: perfect on any row that leaks, else honest."""

    name = "neighbour"
    takes = "spectra"
    preparation = mrs.Preparation(preset="none", min_snr=0)

    start: int = 0

    def features(self, voxels):
        return voxels.values[:, self.start : self.start + 20]

    def fit(self, samples):
        self.rows_, self.answers_ = samples.features, np.eye(len(samples.classes))[samples.labels]

    def predict(self, features):
        distances = np.linalg.norm(features[:, None] - self.rows_, axis=-1)
        return self.answers_[distances.argmin(axis=1)]


def oblique(degrees=30, spacing=(2, 2, 3), origin=(-20, 5, 40)):
    affine = np.eye(4)
    turn = Rotation.from_rotvec(np.radians(degrees) * np.array([0.6, 0, 0.8])).as_matrix()
    affine[:3, :3], affine[:3, 3] = turn * spacing, origin
    return affine


def hot_case(name="hot", seed=0, lesion=np.s_[4:9, 5:10, 2:5], truth=None, shape=(16, 14, 8)):
    """PET of about 1 with a block of about 6. `truth` outlines that block unless it is given."""
    pet = np.random.default_rng(seed).uniform(0.8, 1.2, shape).astype(np.float32)
    pet[lesion] += 5
    outline = np.zeros(shape, np.uint8)
    outline[truth or lesion] = 1
    return mrs.Case(
        name,
        channels={"pet": mrs.Volume(pet, oblique(), unit="SUV")},
        truth={"truth": mrs.Volume(outline, oblique())},
    )


def hot_cohort(folder, count=4):
    cases = [hot_case(f"p{n}", n, truth=np.s_[4 + n % 3 : 9, 5:10, 2:5]) for n in range(count)]
    return mrs.save(cases, folder / "cohort.csv")


def noise_voxel(name, label, seed, patient=""):
    """A single voxel that carries no trace of its label."""
    ppm = Neighbour.preparation.ppm
    spectrum = 1 + np.random.default_rng(seed).random(len(ppm))
    return mrs.Case(name, mrs.Spectra.from_spectrum(spectrum, ppm), label=label, patient=patient)
