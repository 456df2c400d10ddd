"""Whole jobs in a real viewer, from a dropped file to saved labels, by mouse and keys."""

import csv
import shutil
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QInputDialog, QScrollArea

import napari_mrs as mrs
from napari_mrs import phantoms
from napari_mrs.viewer import value_of
from napari_mrs.viewer.docks.lesions import LesionsDock
from napari_mrs.viewer.docks.planes import PlanesDock
from napari_mrs.viewer.widgets.forms import SeriesList
from napari_mrs.viewer.window import dock
from napari_mrs.volumes import resample_labels
from viewer_driving import (
    CONTROL,
    RIGHT,
    choose,
    click,
    dice,
    draw,
    drop,
    paint,
    press,
    qt_viewer,
    settle,
    stroke_inside,
)


def saved(layer, folder):
    layer.save(str(folder / "saved.nii.gz"))
    return nib.load(folder / "saved.nii.gz")


def test_painting_on_the_real_grid(viewer, data, tmp_path):
    drop(viewer, data / "spectra/mrsi_3t/data.nii.gz")
    classify = dock(viewer, "Classify")
    display, grid = classify.display, classify.session.case.spectra.grid
    paint(viewer, classify, "normal", grid, (20, 20, 0), (20, 24, 0))
    paint(viewer, classify, "low", grid, (27, 22, 0), (27, 26, 0))
    settle(viewer)
    assert display.session.result.classes == ("normal", "low")
    assert display.session.result.left_out_counts["empty"] == 2048

    expected = np.zeros(grid.shape)
    expected[20, 20:25], expected[27, 22:27] = 1, 2
    image = saved(display.latest("strokes"), tmp_path)
    np.testing.assert_array_equal(image.get_fdata(), expected)
    np.testing.assert_allclose(image.affine, grid.affine, atol=1e-3)
    press(viewer, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    settle(viewer)
    assert display.session.result is None


def test_painting_on_a_real_sarcoma(viewer, data, tmp_path):
    case = data / "imaging/sarcoma/STS_002"
    drop(viewer, case / "pet.nii.gz", case / "t1.nii.gz")
    classify, outline = dock(viewer, "Classify"), mrs.read(case / "pet_mask.nii.gz")
    display, tumour = classify.display, outline.array > 0
    (i, j, k), end = stroke_inside(tumour, 4)
    paint(viewer, classify, "tumour", outline.grid, (i, j, k), end)
    automatic = mrs.apply("sfcm", mrs.viewer.case_of(viewer)).labels == 2
    for away in (-4, 4):  # Strokes that agree with the automatic map would leave it as it is.
        stroke = np.s_[i : i + 4, j + away, k]
        assert automatic[stroke].any() and not tumour[stroke].any()
        paint(viewer, classify, "normal", outline.grid, (i, j + away, k), (i + 3, j + away, k))
    point = viewer.dims.point
    settle(viewer)
    assert viewer.dims.point == pytest.approx(point), "the map must not move the slice"

    image = saved(display.latest("labels"), tmp_path)
    np.testing.assert_allclose(image.affine, outline.affine, atol=1e-3)
    assert dice(image.get_fdata() == 2, tumour) > max(0.7, dice(automatic, tumour))
    strokes, on_t1 = saved(display.latest("strokes"), tmp_path), nib.load(case / "t1_mask.nii.gz")
    np.testing.assert_allclose(strokes.affine, on_t1.affine, atol=1e-3)
    assert on_t1.get_fdata()[strokes.get_fdata() == 2].mean() > 0.9

    window = qt_viewer(viewer).window()
    assert window.minimumSizeHint().width() <= 1366
    assert window.minimumSizeHint().height() <= 720
    column = classify.findChild(QScrollArea)
    assert column.widget().width() <= column.viewport().width()


def test_a_lesion_from_dropped_files_to_its_table_in_seven_actions(viewer, tmp_path, monkeypatch):
    case = phantoms.prostate()
    truth = case.truth["truth"]
    largest = mrs.only_lesions(truth, 1).array > 0
    k = largest.sum(axis=(0, 1)).argmax()
    low, high = (end(np.argwhere(largest[..., k]), axis=0) for end in (np.min, np.max))
    corners = truth.grid.to_ras([(*low - 0.5, k), (*high + 0.5, k)])
    files = [mrs.save(case.channels[x], tmp_path / f"{x}.nii.gz") for x in ("t2", "adc", "pet")]
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "t.csv"), ""))

    drop(viewer, *files)
    lesions, planes = (qt_viewer(viewer).window().findChild(x) for x in (LesionsDock, PlanesDock))
    assert not lesions.visibleRegion().isEmpty() and lesions.hint.text().startswith("Click Outline")
    draw(viewer, corners.mean(axis=0), view=planes.planes[0])  # to the lesion's slice
    click(lesions.tools.buttons["Outline"])
    centre = viewer.scene.camera.center
    draw(viewer, corners[0], corners.mean(axis=0), corners[1])
    settle(viewer)
    first = mrs.viewer.outline_of(viewer)
    scripted = mrs.outline(mrs.Case(channels=mrs.viewer.case_of(viewer).channels), corners)
    drawn = resample_labels(first.array > 0, first.grid, scripted.grid)
    assert dice(drawn, scripted.array > 0) > 0.97
    assert viewer.scene.camera.center == centre, "the rectangle must not pan the view"
    draw(viewer, corners.mean(axis=0), button=RIGHT)
    settle(viewer)
    assert mrs.viewer.outline_of(viewer).array.sum() < first.array.sum()
    press(viewer, Qt.Key.Key_Z, CONTROL)
    click(lesions.export.table)
    settle(viewer)

    (row,) = csv.DictReader((tmp_path / "t.csv").open())
    assert float(row["volume_ml"]) == pytest.approx(first.array.sum() * first.grid.voxel_ml)
    assert float(row["pet_max"]) == pytest.approx(mrs.measure(truth, case)[0]["pet_max"], rel=0.1)
    for active in ("t2", "outline"):  # Each kind of layer has keys of its own.
        viewer.layers.selection.active = viewer.layers[active]
        press(viewer, Qt.Key.Key_Z, CONTROL)
        assert lesions.session.outline is None
        press(viewer, Qt.Key.Key_Z, CONTROL | Qt.KeyboardModifier.ShiftModifier)
        np.testing.assert_array_equal(mrs.viewer.outline_of(viewer).array, first.array)


def lesion_stroke(entry):
    truth = mrs.load_case(entry).truth["truth"]
    return truth.grid, *stroke_inside(truth.array > 0, 8)


def work_until_killed(table):
    """The first half of the job, in a process of its own."""
    from napari_mrs.viewer import open_window
    from viewer_driving import wait_for

    viewer = open_window()
    drop(viewer, table)
    classify, cohort = dock(viewer, "Classify"), mrs.read_cohort(table)
    for at in (0, 1):
        paint(viewer, classify, "tumour", *lesion_stroke(cohort[at]))
        np.save(table.with_name(f"{at}.npy"), value_of(classify.display.latest("strokes")).array)
        if at == 0:
            press(viewer, Qt.Key.Key_PageDown, Qt.KeyboardModifier.ShiftModifier)
            settle(viewer)
    # Nothing asks for the strokes to be written. The benchmark measures how soon they are.
    file, last = classify.session.case.folder / "truth.nii.gz", np.load(table.with_name("1.npy"))
    wait_for(lambda: file.exists() and np.array_equal(nib.load(file).dataobj, last))
    print("ready", flush=True)
    wait_for(lambda: False)


def test_a_cohort_with_a_kill_in_the_middle(viewer, tmp_path, notices, monkeypatch):
    table = mrs.save(phantoms.prostate_cohort(3), tmp_path / "cohort.csv")
    cohort, here = mrs.read_cohort(table), Path(__file__).parent
    folders = [str(here), str(here.parent / "support")]
    start = (
        f"import sys; sys.path[:0] = {folders}; import test_window; "
        f"test_window.work_until_killed(test_window.Path({str(table)!r}))"
    )
    with subprocess.Popen([sys.executable, "-c", start], stdout=subprocess.PIPE) as first_half:
        try:
            assert first_half.stdout.readline().strip() == b"ready"
        finally:
            first_half.kill()

    drop(viewer, table)
    cases, classify = dock(viewer, "Cohort"), dock(viewer, "Classify")
    display, before = cases.display, [np.load(tmp_path / f"{at}.npy") for at in (0, 1)]
    assert [cases.cases.item(at).text()[0] for at in range(3)] == ["●", "◐", "○"]
    assert display.session.case.name == cohort[1].name
    np.testing.assert_array_equal(value_of(display.latest("strokes")).array, before[1])

    viewer.layers["t2"].contrast_limits = (10, 333)
    press(viewer, Qt.Key.Key_PageDown)
    settle(viewer)
    assert display.session.case.name == cohort[2].name
    assert viewer.layers["t2"].contrast_limits == [10, 333]
    press(viewer, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert not value_of(display.latest("strokes")).array.any()
    grid, *ends = lesion_stroke(cohort[2])
    paint(viewer, classify, "tumour", grid, *ends)
    third = mrs.load_case(cohort[2])
    healthy = (third.mask.array > 0) & (third.truth["truth"].array == 0)
    paint(viewer, classify, "normal", grid, *stroke_inside(healthy, 16))
    point = viewer.dims.point
    settle(viewer)
    assert viewer.dims.point == pytest.approx(point, abs=1), "the map must not move the slice"
    paint(viewer, classify, "tumour", grid, np.add(ends[0], [1, 2, 0]))
    press(viewer, Qt.Key.Key_PageUp)  # while the third case's map is being made
    settle(viewer)
    assert (display.session.case.name, display.session.result) == (cohort[1].name, None)

    painted = display.session.annotations.painted()
    assert len(painted) == 3
    for at, entry in enumerate(painted):
        image, t2 = nib.load(entry.files["truth"]), nib.load(entry.files["t2"])
        assert abs(t2.affine[2, 1]) + abs(t2.affine[2, 0]) > 0.01, "the cases are oblique"
        np.testing.assert_allclose(image.affine, t2.affine, atol=1e-4)
        strokes, truth = mrs.read(entry.files["truth"]), mrs.load_case(cohort[at]).truth["truth"]
        under = resample_labels(truth.array, truth.grid, strokes.grid)[strokes.array == 2]
        assert np.mean(under > 0) > 0.8
        if at < 2:
            np.testing.assert_array_equal(strokes.array, before[at])

    classify.classifier.train_on_strokes()
    settle(viewer)
    assert (display.session.result.name, display.session.case.made_by[0].cases) == (
        cohort[1].name,
        3,
    )

    opened = []
    scoring = "napari_mrs.viewer.docks.cohort"
    monkeypatch.setattr("qtpy.QtGui.QDesktopServices.openUrl", opened.append)
    monkeypatch.setattr(f"{scoring}.folder_to_use", lambda *_: tmp_path)
    click(cases.scoring.run)
    settle(viewer)
    assert opened[0].toLocalFile() == str(tmp_path / "evaluate-svm" / "report.html")
    assert Path(opened[0].toLocalFile()).exists()
    assert notices == []


def test_a_patients_dicom_folder_to_a_measured_lesion_and_its_rtstruct(
    viewer, data, tmp_path, monkeypatch
):
    case, folder = data / "imaging/prostate/ProstateX0000", tmp_path / "patient"
    for name in ("t2", "dwi", "adc"):
        shutil.unpack_archive(case / f"dicom/{name}.zip", folder / f"{len(name)}{name[0]}")

    def tick_all(dialog):
        for at in range(dialog.series.count()):
            dialog.series.item(at).setCheckState(Qt.CheckState.Checked)
        return dialog.open_button.isEnabled()

    monkeypatch.setattr(SeriesList, "exec", tick_all)
    drop(viewer, folder)
    shown = {layer.name: layer.visible for layer in viewer.layers}
    assert shown == {"t2": True, "dwi": False, "adc": False}

    lesions, truth = dock(viewer, "Lesions"), mrs.read(case / "truth.nii.gz")
    centre = truth.grid.to_ras(np.argwhere(truth.array).mean(axis=0).round())
    lesions.display.move_crosshair(lesions.display.frame.to_world(centre))
    click(lesions.tools.buttons["Outline"])
    draw(viewer, centre)
    settle(viewer)
    monkeypatch.setattr(QInputDialog, "getItem", lambda *given: (given[3][0], True))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "rt.dcm"), ""))
    choose(lesions.export.more, "DICOM RTSTRUCT")
    settle(viewer)
    (row,) = mrs.viewer.lesions_of(viewer)
    assert row["adc_mean"] < 1300 and row["volume_ml"] > 0.1

    viewer.layers.clear()
    drop(viewer, tmp_path / "rt.dcm", folder)
    click(lesions.tools.buttons["Move"])
    assert lesions.hint.text().startswith("To measure or correct rt")
    choose(lesions.automatic.from_layer, "rt")
    settle(viewer)
    assert mrs.viewer.lesions_of(viewer)[0]["volume_ml"] == pytest.approx(row["volume_ml"])
