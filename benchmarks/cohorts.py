"""How whole runs scale with cases and jobs, through the command line."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import napari_mrs as mrs
from harness import Row, command, data_folder, main
from napari_mrs import phantoms

ROUNDS = 3  # A shared machine's speed drifts by more than these ratios' margins.


def sarcomas(times, path):
    cohort = mrs.read_cohort(data_folder() / "imaging/sarcoma/cohort.csv")
    names = [(entry, f"{entry.name}_{copy}") for copy in range(times) for entry in cohort]
    entries = tuple(replace(entry, name=name, patient=name) for entry, name in names)
    return mrs.save(mrs.Cohort(entries), path)


def grids(times, path):
    """Each at a gain of its own, or `evaluate` would take copies for one patient."""
    grades = ("normal", "low", "high", "high")
    brains = [phantoms.brain(grade=grade, seed=300 + n) for n, grade in enumerate(grades)]
    cases = [
        replace(case, name=f"b{n}", patient="", spectra=replace(scan, fid=scan.fid * (1 + n / 99)))
        for n, case in enumerate(brains * 4 * times)
        for scan in [case.spectra]
    ]
    return mrs.save(cases, path)


def contents(folder):
    kept = ("*.nii.gz", "*.csv")
    return {
        p.relative_to(folder): p.read_bytes() for pattern in kept for p in folder.rglob(pattern)
    }


def three_runs(verb, method, small, large, options):
    """Time and memory for the small cohort, the large one, and the large one with two jobs."""
    with TemporaryDirectory() as folder:
        outputs = [Path(folder, str(n)) for n in range(3)]
        costs = [
            command(verb, method, cohort, "-o", output, "--jobs", jobs, *options)
            for cohort, jobs, output in zip((small, large, large), (1, 1, 2), outputs, strict=True)
        ]
        one, two = map(contents, outputs[1:])
    assert not (differing := [str(p) for p in one | two if one.get(p) != two.get(p)]), differing
    return costs


def scaling(what, method, cohort_of, folder):
    folder.mkdir()
    small, large = (cohort_of(times, folder / f"{times}.csv") for times in (1, 10))
    command("apply", method, small, "-o", folder / "warm-up")
    for verb, options in (("apply", ()), ("evaluate", ("--folds", 5))):
        rounds = [three_runs(verb, method, small, large, options) for _ in range(ROUNDS)]
        few, many, shared = np.median(rounds, axis=0)
        run = f"`{verb} {method}`, 160 {what}"
        yield Row(f"{run}, two jobs", shared[0], many[0], "one job", "1.7×")
        yield Row(f"{run}: time over that of 16", many[0] / few[0], target="11×", unit="×")
        yield Row(f"{run}: memory over that of 16", many[1] / few[1], target="1.5×", unit="×")


def run():
    with TemporaryDirectory() as name:
        yield from scaling("sarcomas", "sfcm-svm", sarcomas, Path(name, "images"))
        yield from scaling("MRSI grids", "smm", grids, Path(name, "spectra"))


if __name__ == "__main__":
    main(run)
