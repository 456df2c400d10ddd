"""A folder of cases as a cohort, and its annotations on disk."""

from dataclasses import replace

import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs.annotation import storage as store
from napari_mrs.annotation.editing import blank_labels
from napari_mrs.batch.folders import cohort_in
from viewer_driving import oblique_affine


@pytest.fixture
def folder(tmp_path):
    """Two cases, each with two channels, an outline and a label image of unclear meaning."""
    random, affine = np.random.default_rng(0), oblique_affine(2.0, (6, 6, 4))
    for case in ("p1", "p2"):
        for name in (f"{case}_T2", "adc", "truth", "seg"):
            values = random.random((6, 6, 4))
            array = values > 0.5 if name in ("truth", "seg") else values
            mrs.save(mrs.Volume(array, affine), tmp_path / "scans" / case / f"{name}.nii.gz")
    return tmp_path / "scans"


def test_a_folder_becomes_a_cohort(folder, caplog):
    cohort = cohort_in(folder)
    assert [(e.name, sorted(e.files)) for e in cohort] == [
        (name, ["adc", "t2", "truth"]) for name in ("p1", "p2")
    ]
    assert cohort.path == folder / "cohort.csv"
    assert "Left out seg" in caplog.text


def test_spectra_with_one_image_get_it_as_anatomy(brain, tmp_path):
    for name, scan in (("csi", brain.spectra), ("csi_water", brain.spectra), ("t2", brain.anatomy)):
        mrs.save(scan, tmp_path / "a" / f"{name}.nii")
    (entry,) = mrs.find_cohort(tmp_path)
    assert {c: p.name for c, p in entry.files.items()} == {
        "spectra": "csi.nii",
        "anatomy": "t2.nii",
    }
    assert entry.stated["water"].name == "csi_water.nii"
    mrs.save(brain.spectra, tmp_path / "a" / "again.nii")
    with pytest.raises(mrs.InputError, match=r"again\.nii, csi\.nii"):
        mrs.find_cohort(tmp_path)


def test_only_painted_cases_are_learnt_from_and_only_their_paint(folder):
    annotations = mrs.Annotations.of(cohort_in(folder))
    with pytest.raises(mrs.InputError, match="painted"):
        annotations.painted()
    labels = blank_labels(mrs.load_case(annotations.cohort[0]).channels["t2"], "fat, muscle")
    failures = []
    p1, p2 = (
        store.annotation_file(
            annotations.folder_of(name), "truth", None, lambda *said: failures.append(said)
        )
        for name in ("p1", "p2")
    )
    p1.save(labels)
    labels = replace(labels, array=labels.array + 1)
    for value in (labels, replace(labels, array=labels.array * 2)):
        p2.save(value)
    (entry,) = annotations.painted()
    assert entry.name == "p2", "p1's strokes were all erased"
    assert (mrs.load_case(entry).truth["truth"].array == 2).all()
    assert (annotations.classes(), failures) == (("fat", "muscle"), [])
