import time

import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs.annotation import annotation_file, autosave, flush, load_annotation


def strokes(*painted):
    array = np.zeros((4, 4, 2), np.uint8)
    array.flat[list(painted)] = 2
    return mrs.Volume(array, np.eye(4), classes=("normal", "tumour"))


def stored(folder):
    return {f.name: np.flatnonzero(mrs.read(f).array).tolist() for f in folder.glob("*.nii.gz")}


def test_two_viewers_on_one_case_lose_no_stroke(tmp_path):
    said = []
    a, b = (annotation_file(tmp_path, "truth", None, lambda *s: said.append(s)) for _ in "ab")
    for file, painted in ((a, [0]), (a, [0, 1]), (b, [9]), (a, [0, 1, 2])):
        file.save(strokes(*painted))
        flush()
    assert stored(tmp_path) == {
        "earlier_1_truth.nii.gz": [0, 1],
        "earlier_2_truth.nii.gz": [9],
        "truth.nii.gz": [0, 1, 2],
    }
    assert said[-1][0] == "warning" and "Another viewer" in said[-1][1]


def test_a_failed_save_is_tried_again_by_itself(tmp_path, monkeypatch):
    monkeypatch.setattr(autosave, "RETRY_S", 0.02)
    annotations = mrs.Annotations.of(mrs.Cohort(()), tmp_path / "blocked")
    annotations.folder.touch()  # A file where the folder should be.
    said, folder = [], annotations.folder_of("a")
    file = annotation_file(folder, "truth", None, lambda severity, _: said.append(severity))
    file.save(strokes(3))
    assert load_annotation(folder, "truth").array.flat[3] == 2
    assert "cannot write" in file.error
    with pytest.raises(mrs.InputError, match="not saved yet"):
        annotations.mark("a")

    annotations.folder.unlink()
    deadline = time.monotonic() + 20
    while len(said) < 2 and time.monotonic() < deadline:
        time.sleep(0.01)
    assert (said, stored(folder)) == (["error", "info"], {"truth.nii.gz": [3]})
