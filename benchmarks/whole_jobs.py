"""The two main jobs, from files to files, against the scripts that a user would write."""

import tempfile
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
import SimpleITK as sitk
import skfuzzy
import suspect
from nmrglue.process.proc_autophase import autops
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from suspect.processing.water_suppression import construct_fid, hsvd

import napari_mrs as mrs
from harness import Row, command, data_folder, main, seconds
from napari_mrs import phantoms
from smm import batched_descent

SEED = 909


def spectra_script(path, models, axis, output):
    """HSVD, a half-Hann window, ACME, referencing to NAA or choline, and the paper's descent."""
    image = nib.load(path)
    dwell = float(image.header["pixdim"][4])
    mhz = image.header.extensions[0].json()["SpectrometerFrequency"][0]
    fids = np.asarray(image.dataobj).conj().reshape(-1, points := image.shape[3])
    ppm = np.fft.fftshift(np.fft.fftfreq(points, dwell)) / mhz + 4.65
    rows = []
    for samples in fids:
        fid = suspect.MRSData(samples.astype(complex), dwell, mhz)
        water = [line for line in hsvd(fid, 25) if abs(line["frequency"]) < 0.45 * mhz]
        dry = np.asarray(fid) - construct_fid(water, fid.time_axis())
        spectrum = np.fft.fftshift(np.fft.fft(dry * np.hanning(2 * points)[points:]))
        real = autops(spectrum, "acme", disp=False).real
        tallest = ppm[np.argmax(real * ((abs(ppm - 2.0) < 0.15) | (abs(ppm - 3.21) < 0.1)))]
        row = np.interp(axis, ppm - tallest + (2.0 if tallest < 2.6 else 3.21), real)
        rows.append(row / np.linalg.norm(row))
    weights = batched_descent(np.float32(rows), **models).reshape(*image.shape[:3], -1)
    nib.save(nib.Nifti1Image(weights, image.affine), output)


def imaging_script(cohort, folder):
    """C-means labels teach a linear SVM, leaving one patient out, on the PET's grid."""
    cases = []
    for entry in cohort:
        pet = sitk.ReadImage(entry.files["pet"], sitk.sitkFloat32)
        t1 = sitk.Resample(
            sitk.ReadImage(entry.files["t1"], sitk.sitkFloat32), pet, defaultPixelValue=np.nan
        )
        values = np.stack([sitk.GetArrayFromImage(image) for image in (pet, t1)], axis=-1)
        covered = np.isfinite(values).all(axis=-1)
        scaled = StandardScaler().fit_transform(values[covered])
        hot = scaled[:, 0] > 2  # From a random start, the clusters are often fat and muscle.
        start = np.stack([~hot, hot]).astype(float)
        centres, memberships, *_ = skfuzzy.cmeans(scaled.T, 2, 1.5, 1e-3, 100, init=start)
        taught = memberships.argmax(axis=0) == centres[:, 0].argmax()
        cases.append(
            (entry, pet, covered, np.column_stack([values[covered][:, 0], scaled[:, 1]]), taught)
        )
    random, dice = np.random.default_rng(0), []
    # As many voxels a case as napari-mrs draws.
    draws = [random.permutation(len(case[4]))[:20_000] for case in cases]
    for left_out, (entry, pet, covered, features, _) in enumerate(cases):
        rest = [(case, draws[n]) for n, case in enumerate(cases) if n != left_out]
        x, y = (np.concatenate([case[part][rows] for case, rows in rest]) for part in (3, 4))
        scaler = StandardScaler().fit(x)
        svm = GridSearchCV(LinearSVC(), {"C": np.logspace(-3, 1, 5)}, cv=10).fit(
            scaler.transform(x), y
        )
        marked = np.zeros(covered.shape, np.uint8)
        marked[covered] = svm.predict(scaler.transform(features))
        (labels := sitk.GetImageFromArray(marked)).CopyInformation(pet)
        sitk.WriteImage(labels, folder / f"{entry.name}.nii.gz")
        true = sitk.GetArrayFromImage(sitk.ReadImage(entry.files["truth"])) > 0
        dice.append(2 * (marked & true).sum() / (marked.sum() + true.sum()))
    return np.mean(dice)


def typical(timed):
    """The median of five, since the peer's one long run also meets slow moments and fast."""
    return float(np.median([timed() for _ in range(5)]))


def spectra_rows(folder):
    training = phantoms.single_voxels(seed=SEED)
    model, paper = (mrs.train(name, training) for name in ("smm", "smm:published"))
    grid = phantoms.brain(seed=SEED).spectra
    fid = np.tile(grid.fid, (2, 2, 1, 1))[:32, :32]
    scan = mrs.save(replace(grid, fid=fid, excited=None, maps={}), folder / "grid.nii.gz")
    stored = mrs.save(model, folder / "smm.mrsmodel")

    def ours():
        mrs.save(mrs.apply(mrs.load_model(stored), mrs.read(scan)), folder / "map", overwrite=True)

    arguments = (scan, paper.method.models_, paper.method.preparation.ppm, folder / "peer.nii.gz")
    peer, name = seconds(lambda: spectra_script(*arguments), 1), "suspect, nmrglue and descent"
    what = "A 32 × 32 × 1,024 MRSI file to its saved map"
    yield Row(f"{what}, in Python", typical(lambda: seconds(ours, 1)), peer, name, "80×")
    took = typical(lambda: command("apply", stored, scan, "-o", folder / "maps", "--overwrite")[0])
    yield Row(f"{what}, by command, with start-up", took, peer, name, "80×")


def imaging_rows(folder):
    table = data_folder() / "imaging/sarcoma/cohort.csv"
    cohort, dice = mrs.read_cohort(table), []
    peer = seconds(lambda: dice.append(imaging_script(cohort, folder)), 1)
    name = f"SimpleITK, scikit-fuzzy and LinearSVC (Dice {dice[0]:.2f})"

    def ours():
        scores = mrs.evaluate("sfcm-svm", cohort, output=folder / "scores", overwrite=True)
        dice.append(scores["sfcm-svm"]["dice"])

    took = typical(lambda: seconds(ours, 1))
    what = f"16 sarcomas to validated maps and reports (Dice {dice[1]:.2f})"
    yield Row(f"{what}, in Python", took, peer, name, "10×")
    arguments = ("evaluate", "sfcm-svm", table, "-o", folder / "command", "--overwrite")
    took = typical(lambda: command(*arguments)[0])
    yield Row(f"{what}, by command, with start-up", took, peer, name, "10×")


def run():
    with tempfile.TemporaryDirectory() as name:
        yield from spectra_rows(Path(name))
        yield from imaging_rows(Path(name))


if __name__ == "__main__":
    main(run)
