"""Every study: warm in Python, and cold by command on the usual cohort and one of ten times."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import napari_mrs as mrs
from harness import Row, command, main, seconds
from napari_mrs import phantoms
from napari_mrs.methods import studies

SEED = 818


def cohorts(folder, times):
    """By study, a table of `times` the usual number of phantoms."""
    voxels = phantoms.single_voxels(counts=(80 * times, 25 * times, 25 * times), seed=SEED)
    biopsies = phantoms.biopsies(seed=SEED, counts=(12 * times, 16 * times))
    prostates = phantoms.prostate_cohort(4 * times, seed=SEED)
    return dict.fromkeys(studies().offers, mrs.save(voxels, folder / f"voxels{times}.csv")) | {
        "networks": mrs.save(biopsies, folder / f"biopsies{times}.csv"),
        "channels": mrs.save(prostates, folder / f"prostates{times}.csv"),
    }


def run():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        grades = ("normal", "low", "high")
        grids = [replace(phantoms.brain(grade=g, seed=SEED), name=g) for g in grades]
        needed = {"grades": {"test": str(mrs.save(grids, folder / "grids.csv"))}}
        tenfold = cohorts(folder, 10)
        for study, table in cohorts(folder, 1).items():
            settings = needed.get(study, {})
            options = [f"--set={key}={value}" for key, value in settings.items()]
            run_on = partial(command, "study", study, "-o", folder / study, "--overwrite", *options)
            in_python = seconds(partial(mrs.run_study, study, table, **settings), 1)
            what = f"Study `{study}`, {len(mrs.read_cohort(table))} cases and then ten times that"
            yield Row(what, in_python, commands=(run_on(table), run_on(tenfold[study])))


if __name__ == "__main__":
    main(run)
