"""Speed of clustering and SVM training against their peers, and of whole runs."""

import subprocess
import sys
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import skfuzzy
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC

import napari_mrs as mrs
from harness import Row, command, data_folder, main, seconds
from napari_mrs_sfcm import linear_svm, sfcm

ITERATIONS = 30

# In a process of its own, so that the peak memory is this case's.
ONE_CASE = """
import resource, sys, time
import napari_mrs as mrs
case = mrs.load_case(mrs.read_cohort(sys.argv[1])[0])
start = time.perf_counter()
mrs.apply("sfcm-svm", case)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def voxels(count):
    """Five channels, with a fifth of the voxels shifted."""
    random = np.random.default_rng(2015)
    labels = (np.arange(count) < count // 5).astype(int)
    order = random.permutation(count)
    return (random.normal(size=(count, 5)) + 1.2 * labels[:, None])[order], labels[order]


def clustering():
    mask = np.ones((40, 50, 30), dtype=bool)
    values, _ = voxels(mask.size)

    def ours():
        steps = sfcm.cmeans_steps(values, values[:2], mask, np.ones(3), fuzziness=1.5, window_mm=5)
        for _ in islice(steps, ITERATIONS):
            pass

    peer = seconds(lambda: skfuzzy.cmeans(values.T, 2, 1.5, error=0, maxiter=ITERATIONS, seed=0), 5)
    return Row(
        "An sFCM iteration, 60,000 × 5",
        seconds(ours, 5) / ITERATIONS,
        peer / ITERATIONS,
        "scikit-fuzzy, with no spatial term",
        "5×",
    )


def training():
    features, labels = voxels(1_200_000)
    (x, y), (new_x, new_y) = ((features[s], labels[s]) for s in np.s_[:1_000_000, 1_000_000:])
    machines = []
    ours = seconds(
        lambda: machines.append(linear_svm.train(x, y, np.ones(len(y)), np.zeros(len(y))))
    )
    # The same costs: LinearSVC's C multiplies the summed loss.
    grid = GridSearchCV(LinearSVC(), {"C": [cost / len(y) for cost in linear_svm.COSTS]}, cv=10)
    peer = seconds(lambda: grid.fit(x, y), 1)
    accuracy = (linear_svm.probabilities(new_x, machines[0]).argmax(axis=1) == new_y).mean()
    return Row(
        f"SVM with the search for C, a million voxels (accuracy {accuracy:.4f})",
        ours,
        peer,
        f"GridSearchCV(LinearSVC) (accuracy {grid.score(new_x, new_y):.4f})",
        "5×",
    )


def whole_body():
    pet = mrs.phantoms.whole_body(shape=(200, 200, 300)).channels["pet"]
    fine = mrs.Volume(pet.array.repeat(2, 0).repeat(2, 1).repeat(2, 2), np.diag([2.0, 2, 2, 1]))
    with TemporaryDirectory() as name:
        folder = Path(name)
        mrs.save(fine, folder / "pet.nii")
        (folder / "cohort.csv").write_text("case,pet\nbody,pet.nii\n")
        took, megabytes = command("apply", "sfcm-svm", folder / "cohort.csv", "-o", folder / "maps")
    yield Row("`apply sfcm-svm` on a 400 × 400 × 600 PET, with its report", took, target="30 s")
    yield Row("Its peak memory", megabytes, target="3,221 MB", unit="MB")


def run():
    imaging = data_folder() / "imaging"
    # First, since a child process starts with its parent's peak memory.
    script = [sys.executable, "-c", ONE_CASE, imaging / "glioma/cohort.csv"]
    took, peak = map(float, subprocess.check_output(script).split())
    yield Row("`sfcm-svm` on a 240 × 240 × 155 case, with imports", took, target="about 3 s")
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    yield Row("Its peak memory", megabytes, target="1,000 MB", unit="MB")
    took = seconds(lambda: mrs.evaluate("sfcm-svm", imaging / "sarcoma/cohort.csv"), 1)
    yield Row("Evaluating `sfcm-svm` on 16 sarcomas", took, target="30 s")
    yield from whole_body()
    yield clustering()
    yield training()


if __name__ == "__main__":
    main(run)
