"""The metabolite fit, against LCModel if `LCMODEL` names its executable, or else a scipy fit."""

import csv
import os
import subprocess
import tempfile
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.interpolate import BSpline
from scipy.optimize import least_squares, nnls

import napari_mrs as mrs
from harness import Row, data_folder, main, seconds
from napari_mrs import phantoms
from napari_mrs.io import read_basis

SEED = 505
MHZ, DWELL = 123.2, 1 / 4000
RATIOS = {"tnaa": "NAA NAAG", "tcho": "GPC PCho", "ins_gly": "Ins Gly", "glx": "Glu Gln"}


def ratios(amounts):
    """The challenge's four ratios, from amounts by the names in its basis."""
    sums = [sum(float(amounts[name]) for name in names.split()) for names in RATIOS.values()]
    return np.array(sums) / (float(amounts["Cr"]) + float(amounts["PCr"]))


def cpu_seconds(work):
    """With that of other processes, so that waiting for a busy machine does not count."""
    start = time.process_time() + sum(os.times()[2:4])
    result = work()
    return time.process_time() + sum(os.times()[2:4]) - start, result


def lcmodel(path, basis):
    """With its default settings, writing only its table."""
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        settings = f"nunfil=2048, deltat={DWELL}, hzpppm={MHZ}, lps=0, lcsv=11, filcsv='{table}'"
        control = f" $LCMODL\n {settings}\n filbas='{basis}'\n filraw='{path}'\n $END\n"
        subprocess.run([os.environ["LCMODEL"]], input=control, text=True, cwd=folder, check=True)
        return ratios(next(csv.DictReader(table.open(), skipinitialspace=True)))


def scipy_fit(path, basis):
    """Phase, shift and a Voigt line by least squares, about a non-negative fit on a spline."""
    scan, fids = mrs.read(path, mhz=MHZ, dwell=DWELL), read_basis(basis).fids
    times, kept = np.arange(scan.shape[-1]) * DWELL, (scan.ppm > 0.2) & (scan.ppm < 4.2)
    signals = np.array([fid[: len(times)] for fid in fids.values()])
    spline = BSpline.design_matrix(scan.ppm[kept], np.arange(-2.8, 7.3), 3).toarray()

    def fit(shape):
        phase, hz, lorentz, gauss = shape
        envelope = np.exp(2j * np.pi * hz * times - np.pi * lorentz * times - (gauss * times) ** 2)
        spectra = np.fft.fftshift(np.fft.fft(signals * envelope), -1).real[:, kept]
        design = np.hstack([spectra.T, spline, -spline])
        data = (scan.spectrum.ravel()[kept] * np.exp(-1j * phase)).real
        amounts = nnls(design, data, maxiter=5000)[0]
        return amounts, design @ amounts - data

    best = least_squares(lambda shape: fit(shape)[1], [0, 0, 3, 3], diff_step=1e-4).x
    return ratios(dict(zip(fids, fit(best)[0], strict=False)))


def challenge_rows():
    folder = data_folder().resolve() / "spectra/fitting_challenge"
    rows, basis = (
        list(csv.DictReader((folder / "truth_mM.csv").open())),
        folder / "press3T_30ms.BASIS",
    )
    paths = [folder / f"lcmodel/dataset{row['set']}.RAW" for row in rows]
    scans = [mrs.read(path, mhz=MHZ, dwell=DWELL, echo_time=0.03) for path in paths]
    truth = np.array([ratios(row) for row in rows])

    def error(found):
        return 100 * np.abs(np.array(found) / truth - 1).mean()

    def ours(scan, basis):
        maps = mrs.metabolite_maps(scan, basis)
        return [(maps[key].array / maps["tcr"].array).item() for key in RATIOS]

    name, peer = ("LCModel", lcmodel) if "LCMODEL" in os.environ else ("scipy", scipy_fit)
    took, theirs = cpu_seconds(lambda: [peer(path, basis) for path in paths])
    for what, given, target in (("their basis", basis, "4 %"), ("a simulated basis", None, "8 %")):
        own = error([ours(scan, given) for scan in scans])
        yield Row(
            f"Error of four ratios in the challenge, with {what}",
            own,
            error(theirs),
            name,
            target,
            "%",
        )

    target, each = "1,000×" * (name == "LCModel"), took / len(paths)
    fids = np.concatenate([scan.fid for scan in scans])[np.arange(1024) % len(scans)]
    grid = replace(scans[0], fid=fids.reshape(32, 32, -1))
    phantom = phantoms.brain(seed=SEED).spectra
    for what, scan in (("those spectra", grid), ("a glioma phantom", phantom)):
        own = min(cpu_seconds(lambda: mrs.metabolite_maps(scan))[0] for _ in range(3))  # noqa: B023
        what = f"A spectrum prepared, fitted and mapped, in a grid of {what}"
        yield Row(what, own / np.prod(scan.shape[:3]), each, name, target)
    alone = seconds(lambda: [mrs.metabolite_maps(scan) for scan in scans]) / len(scans)
    yield Row("The same, one call a spectrum", alone, each, name)


def large_rows():
    scan = phantoms.brain(seed=SEED).spectra
    inspection = mrs.inspect(scan)
    yield Row("One voxel's curves and table", seconds(lambda: inspection.fit((8, 8, 0)).plot()))
    large = replace(
        scan, fid=np.tile(scan.fid, (4, 4, 32, 1))[:, :64].copy(), excited=None, maps={}
    )
    took, _ = cpu_seconds(lambda: mrs.metabolite_maps(large))
    yield Row("64 × 64 × 32 × 1,024, every voxel filled", took, target="2 min")
    large.fid[:, :, 2:] = 0  # Empty voxels take as much memory, and tracing is slow.
    tracemalloc.start()
    mrs.metabolite_maps(large)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    yield Row(
        "Its memory, input included",
        1 + peak / large.fid.nbytes,
        target="2 or less",
        unit="times the input",
    )


def run():
    yield from challenge_rows()
    yield from large_rows()


if __name__ == "__main__":
    main(run)
