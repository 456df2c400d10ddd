"""What is set by hand reaches the methods, is saved, and comes back."""

from dataclasses import replace

import numpy as np
import pytest
from napari.components import ViewerModel

import napari_mrs as mrs
import napari_mrs.viewer
from napari_mrs import phantoms
from napari_mrs.annotation import Annotations, flush

VOXEL = (4, 5, 0)


@pytest.fixture(scope="module")
def edited():
    """One voxel whose two edits are two different patients."""
    first, second = (case.spectra for case in phantoms.single_voxels(3, counts=(1, 0, 1)))
    along = {"edit": {"EditCondition": ["ON", "OFF"]}}
    fid = np.stack([first.fid, second.fid], axis=3)
    return replace(first, fid=fid, dims=("edit",), header={"along": along})


def test_corrections_reach_a_method_and_come_back_on_their_own_scan_alone(model_viewer, brain):
    mrs.show(model_viewer, brain)
    mrs.viewer.correct(model_viewer, VOXEL, keep="no")
    mrs.viewer.correct(model_viewer, shift_ppm=0.02)

    again = ViewerModel()
    mrs.show(again, brain)
    case = replace(mrs.viewer.case_of(again), truth=brain.truth)
    assert (case.spectra.corrections.shift_ppm == 0.02).all()
    assert mrs.apply("smm", case).left_out[VOXEL] == mrs.LeftOut.REJECTED_BY_HAND

    mrs.show(again, replace(brain.spectra, fid=2 * brain.spectra.fid))
    assert mrs.viewer.spectra_of(again).corrections is None
    mrs.show(again, mrs.correct(brain.spectra, phase_deg=3))
    assert not mrs.viewer.spectra_of(again).corrections.keep.any()

    mrs.viewer.clear_corrections(model_viewer)
    mrs.show(again, brain)
    assert mrs.viewer.spectra_of(again).corrections is None


def test_the_edit_and_the_water_come_back_and_can_still_be_changed(model_viewer, edited, tmp_path):
    water = replace(edited, fid=np.ones((1, 1, 1, edited.shape[-1]), complex), dims=(), header={})
    mrs.show(model_viewer, edited)
    mrs.viewer.select_spectra(model_viewer, edit="OFF")
    mrs.viewer.use_water(model_viewer, mrs.save(water, tmp_path / "water.nii.gz"))
    with pytest.raises(mrs.InputError, match="ON, OFF"):
        mrs.viewer.select_spectra(model_viewer, edit="SUM")

    again = ViewerModel()
    mrs.show(again, edited)
    assert np.array_equal(mrs.viewer.spectra_of(again).fid, edited.fid[..., 1, :])
    assert np.allclose(mrs.viewer.spectra_of(again).water.fid, 1)
    mrs.viewer.select_spectra(again, edit=0)
    mrs.viewer.use_water(again, False)
    assert np.array_equal(mrs.viewer.spectra_of(again).fid, edited.fid[..., 0, :])
    assert mrs.viewer.spectra_of(again).water is None


def test_a_damaged_file_is_told_of_and_the_scan_still_opens(model_viewer, brain, tmp_path, notices):
    mrs.show(model_viewer, brain)
    mrs.viewer.correct(model_viewer, VOXEL, keep="no")
    (file,) = tmp_path.rglob("corrections.nii.gz")
    file.write_bytes(file.read_bytes()[:40])
    mrs.show(model_viewer, brain)
    assert mrs.viewer.spectra_of(model_viewer).corrections is None
    assert "was not brought back" in notices[-1].message
    damaged = file.read_bytes()
    mrs.viewer.correct(model_viewer, phase_deg=5)
    assert file.with_name("earlier_1_corrections.nii.gz").read_bytes() == damaged


def test_a_cohort_is_trained_with_each_case_s_own_corrections(model_viewer, brain, tmp_path):
    cases = [replace(brain, name=name, patient=name, anatomy=None) for name in "ab"]
    annotations = Annotations.of(mrs.read_cohort(mrs.save(cases, tmp_path / "cohort.csv")))
    mrs.viewer.open_case(model_viewer, annotations, "a")
    mrs.viewer.correct(model_viewer, VOXEL, keep="no")
    mrs.viewer.open_case(model_viewer, annotations, "b")
    assert mrs.viewer.spectra_of(model_viewer).corrections is None
    mrs.viewer.open_case(model_viewer, annotations, "a")
    assert mrs.viewer.spectra_of(model_viewer).corrections.keep[VOXEL] == -1

    for name in "ab":
        mrs.save(brain.truth["truth"], annotations.folder_of(name) / "truth.nii.gz")
    rows = np.bincount(mrs.samples("smm", annotations.painted()).case)
    assert rows[0] == rows[1] - 1


def test_a_scans_work_is_kept_under_the_hash_that_release_0_1_0_gave_it(tmp_path):
    affine = np.array([[0, 2.0, 0, -7], [1.5, 0, 0, 4], [0, 0, 3, 9], [0, 0, 0, 1]])
    image = mrs.Volume(np.arange(30 * 26 * 4, dtype=np.float32).reshape(30, 26, 4) / 8, affine)
    fid = (np.arange(4 * 3 * 64).reshape(4, 3, 1, 64) * (1 + 2j)).astype(np.complex64)
    for scan in (image, mrs.Spectra(fid, dwell=5e-4, mhz=123.2, affine=affine)):
        mrs.show(viewer := ViewerModel(), scan)
        mrs.viewer.start_painting(viewer, "normal, tumour").paint((0, 1, 1), 2)
    mrs.viewer.correct(viewer, (1, 1, 0), phase_deg=12)
    flush()
    assert sorted(file.relative_to(tmp_path).as_posix() for file in tmp_path.rglob("*.gz")) == [
        "strokes/24c6ee40617db4ea5d1568e0/position_5f11dc85/truth.nii.gz",
        "strokes/81c6f1cd1b0c9f1bfaef3ed8/corrections.nii.gz",
        "strokes/81c6f1cd1b0c9f1bfaef3ed8/position_f9b29cf7/truth.nii.gz",
    ]
