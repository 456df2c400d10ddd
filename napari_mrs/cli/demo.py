"""The main job from start to end, on the project's phantoms."""

from pathlib import Path

from napari_mrs import phantoms
from napari_mrs.batch import apply_cohort
from napari_mrs.data import Case, Result
from napari_mrs.io import read_cohort
from napari_mrs.pipeline import load_case, load_result, result_subject, save, train, with_scans
from napari_mrs.progress import within
from napari_mrs.report import write_pictures

DEMO_PICTURE = "demo.png"
_MARK = ".napari-mrs-demo"


def run_demo(folder: Path) -> list[tuple[Case, Result]]:
    """Write phantom cohorts, train on them and map them. Returns a brain and a prostate case."""
    overwrite = (folder / _MARK).exists()  # Only the demo's own files are ever replaced.
    cohorts = {
        "brain_1.5T/single.csv": lambda: phantoms.single_voxels(tesla=1.5),
        "brain_3T/single.csv": lambda: phantoms.single_voxels(tesla=3.0),
        "brain_3T/grids.csv": lambda: [
            phantoms.brain(grade=grade, seed=seed)
            for seed, grade in enumerate(("high", "low", "normal"))
        ],
        "prostate/cohort.csv": phantoms.prostate_cohort,
    }
    for done, (table, make) in enumerate(cohorts.items()):
        with within("Simulating scans", done, len(cohorts)):
            save(make(), folder / table, overwrite=overwrite)
        (folder / _MARK).touch()

    jobs = {
        "brain": ("smm", "brain_3T/single.csv", "brain_3T/grids.csv"),
        "prostate": ("sfcm-svm", "prostate/cohort.csv", "prostate/cohort.csv"),
    }
    shown = []
    for name, (method, training, scans) in jobs.items():
        model, cohort = train(method, folder / training), read_cohort(folder / scans)
        save(model, folder / f"{name}.mrsmodel", overwrite=overwrite)
        rows = apply_cohort(model, cohort, folder / "results" / name, overwrite=overwrite)
        shown.append(
            (load_case(cohort[0]), load_result(folder / "results" / name / rows[0]["folder"]))
        )
    subjects = [result_subject(with_scans(result, case)) for case, result in shown]
    write_pictures(subjects, folder / DEMO_PICTURE)
    return shown
