"""Opening another patient's files while the first is still open."""

from dataclasses import replace

import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs import phantoms
from napari_mrs.viewer import case_of, open_case, start_painting
from napari_mrs.viewer.state.workspace import workspace
from viewer_driving import drop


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
    assert workspace(model_viewer).folder != annotations.folder_of("first")
