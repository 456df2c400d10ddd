"""Opening another patient's files while the first is still open."""

from dataclasses import replace

import numpy as np
import pytest

import napari_mrs as mrs
from dicom_images import classic, holds_identity, noise, saved
from napari_mrs import phantoms
from napari_mrs.viewer import case_of, open_case, session_of, start_painting
from napari_mrs.viewer.display import Display
from napari_mrs.viewer.docks.classify import ClassifyDock
from napari_mrs.viewer.session import refuse_other_patient
from viewer_driving import click, drop, settle


def images(level, *names):
    values = level + np.random.default_rng(level).random((8, 8, 4), dtype=np.float32)
    return [
        mrs.Volume((values > level + 0.5) if name == "mask" else values, np.eye(4), name=name)
        for name in names
    ]


def levels(case):
    return {name: int(volume.array.min()) for name, volume in case.channels.items()}


def test_the_first_patients_images_and_mask_stay_behind(model_viewer):
    for volume in (*images(100, "t2", "adc", "mask", "pet"), *images(200, "t2", "pet")):
        mrs.show(model_viewer, volume)
    case = case_of(model_viewer)
    assert (levels(case), case.mask) == ({"t2": 200, "pet": 200}, None)
    assert sorted(x.name for x in model_viewer.layers if x.visible) == ["pet [1]", "t2 [1]"]

    for name in ("t2", "pet", "t2 [1]"):
        model_viewer.layers.remove(name)
    assert levels(case_of(model_viewer)) == {"pet": 200}


def test_removing_a_file_opened_by_mistake_brings_the_case_back(model_viewer):
    for volume in (*images(100, "t2", "adc"), *images(200, "t2")):
        mrs.show(model_viewer, volume)
    model_viewer.layers.remove("t2 [1]")
    assert levels(case_of(model_viewer)) == {"t2": 100, "adc": 100}
    assert all(layer.visible for layer in model_viewer.layers)


def written(folder, names):
    paths = [folder / f"{name}.nii.gz" for name in names]
    for level, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        mrs.save(*images(level, "image"), path)
    return paths


@pytest.mark.parametrize(
    ("names", "outcome"),
    [
        ("a/t2 a/adc a/pet", "joins"),
        ("a/b50 a/b800", "joins"),
        ("p01_t2 p01_adc p02_t2", "joins"),
        ("a/t2_tse_tra a/ep2d_diff_adc", "joins"),
        ("a/first a/second", "joins"),
        ("sub-01/anat/sub-01_T2w sub-01/pet/sub-01_pet sub-02/anat/sub-02_T2w", "joins"),
        ("a/t2 b/adc", "asks"),
        ("sub-01/anat/T2w sub-02/pet/pet", "asks"),
        ("p01_t2 p02_adc", "asks"),
        ("t2_STS_002 pet_STS_003", "asks"),
        ("001_t2 002_adc", "asks"),
        ("smith_t2 jones_t2", "asks"),
        ("smith_t2 jones_adc jones_t2", "asks"),
        ("t2/smith adc/jones adc/smith", "asks"),
        ("a/t2 b/t2", "parts"),
    ],
)
def test_where_a_file_lies_tells_whose_it_is(model_viewer, tmp_path, names, outcome):
    """The first two files are opened, and the others only lie there."""
    for path in written(tmp_path, names.split())[:2]:
        model_viewer.open(path, plugin="napari-mrs")
    together = outcome == "joins"
    assert sorted(levels(case_of(model_viewer)).values()) == ([0, 1] if together else [1])
    assert model_viewer.layers[0].visible == together
    assert bool(session_of(model_viewer).doubt) == (outcome == "asks")


@pytest.mark.parametrize(
    ("folder", "header", "outcome"),
    [
        ("far/away/adc", {}, "joins"),
        ("adc", {"StudyInstanceUID": "1.2.3"}, "joins"),
        ("adc", {"StudyInstanceUID": "1.2.3", "FrameOfReferenceUID": "1.2.4"}, "asks"),
        ("adc", {"FrameOfReferenceUID": "1.2.4"}, "asks"),
        ("adc", {"PatientID": "other"}, "parts"),
    ],
)
def test_dicom_headers_outweigh_folders(model_viewer, tmp_path, notices, folder, header, outcome):
    model_viewer.open(saved(tmp_path / "t2", classic(noise())), plugin="napari-mrs")
    second, display = saved(tmp_path / folder, classic(noise(), **header)), Display.of(model_viewer)
    model_viewer.open(second, plugin="napari-mrs")
    assert list(case_of(model_viewer).channels) == ["t2", "adc"][outcome != "joins" :]
    assert bool(display.session.doubt) == (outcome == "asks")
    assert not holds_identity(*notices, *(layer.metadata for layer in model_viewer.layers))
    if outcome == "parts":
        with pytest.raises(mrs.InputError, match="another patient ID"):
            refuse_other_patient(tmp_path / "t2", display.session.case)


def test_the_user_joins_a_case_and_is_asked_once_a_folder(model_viewer, tmp_path, qtbot, notices):
    qtbot.addWidget(dock := ClassifyDock(model_viewer))
    t2, adc, pet, *strangers = written(tmp_path, ["a/t2", "b/adc", "b/pet", "c/kep", "c/t2"])
    model_viewer.open(t2, plugin="napari-mrs")
    start_painting(model_viewer, "normal, tumour").paint((1, 1, 1), 2)
    model_viewer.open(adc, plugin="napari-mrs")
    assert dock.patient.text.text().startswith("adc is from another folder")
    assert not (dock.patient.isHidden() or dock.classifier.case().truth)
    click(dock.patient.same)
    model_viewer.open(pet, plugin="napari-mrs")
    case = dock.classifier.case()
    assert list(case.channels) == ["pet", "t2", "adc"] and case.truth["truth"].array.any()
    assert dock.patient.isHidden() and all(layer.visible for layer in model_viewer.layers)

    for path, asks in zip(strangers, (True, False), strict=True):
        model_viewer.open(path, plugin="napari-mrs")
        assert dock.patient.isHidden() != asks
    assert levels(dock.classifier.case()) == {"kep": 3, "t2": 4}
    settle(dock)


@pytest.mark.parametrize("order", [1, -1])
def test_spectra_and_anatomy_never_cross_patients(model_viewer, brain, order):
    second = phantoms.brain(seed=5)
    for case in (brain, second):
        before = Display.of(model_viewer).session.case
        first, then = [replace(case.anatomy, name="t2"), case.spectra][::order]
        mrs.show(model_viewer, first)
        assert Display.of(model_viewer).session.case is not before
        assert len(Display.of(model_viewer).layers()) == 1
        mrs.show(model_viewer, then)
    shown = case_of(model_viewer)
    assert shown.spectra is second.spectra and shown.anatomy.array is second.anatomy.array


def test_a_mask_or_result_of_another_patient_is_not_laid_on_this_one(model_viewer, tmp_path):
    display, (pet, mask) = Display.of(model_viewer), images(100, "pet", "mask")
    others = mrs.save(mask, tmp_path / "mask.nii"), mrs.save(mrs.apply("sfcm", pet), tmp_path / "r")
    (own,) = written(tmp_path, ["a/pet"])
    for path in others:
        model_viewer.layers.clear()
        (first,) = model_viewer.open(own, plugin="napari-mrs")
        model_viewer.open(path, plugin="napari-mrs")
        assert not first.visible
        mrs.viewer.join_cases(model_viewer)
        assert first.visible and len(display.layers()) == len(model_viewer.layers)


def test_an_image_that_lies_elsewhere_starts_a_new_case(model_viewer):
    t2, adc = images(100, "t2", "adc")
    mrs.show(model_viewer, t2)
    mrs.show(model_viewer, replace(adc, affine=np.eye(4) + 30 * np.eye(4, k=3)))
    assert list(case_of(model_viewer).channels) == ["adc"]
    assert "lies outside" in session_of(model_viewer).doubt


def test_files_dropped_together_stay_together(viewer, tmp_path):
    for level, names in ((100, ("pet", "t2")), (200, ("adc", "mask", "t2"))):
        (folder := tmp_path / str(level)).mkdir()
        drop(viewer, *(mrs.save(v, folder / f"{v.name}.nii.gz") for v in images(level, *names)))
    case = case_of(viewer)
    assert levels(case) == {"adc": 200, "t2": 200}
    assert case.mask is not None


@pytest.mark.parametrize("kind", ["image", "spectra"])
def test_a_stranger_takes_neither_the_name_nor_the_strokes_of_a_cohorts_case(
    model_viewer, tmp_path, kind
):
    (first,), (second,) = images(100, "t2"), images(200, "t2")
    case = mrs.Case("first", channels={"t2": first})
    if kind == "spectra":
        case, second = replace(phantoms.brain(), name="first"), phantoms.brain(seed=5).spectra
    table = mrs.save([case], tmp_path / "cohort.csv")
    annotations = mrs.Annotations.of(mrs.read_cohort(table))
    open_case(model_viewer, annotations, "first")
    start_painting(model_viewer, "normal, tumour").paint((1, 1, 1), 2)
    mrs.show(model_viewer, second)
    shown = case_of(model_viewer)
    assert (shown.name != "first", shown.truth) == (True, {})
    assert Display.of(model_viewer).session.case.folder != annotations.folder_of("first")
