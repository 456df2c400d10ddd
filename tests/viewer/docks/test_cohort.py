"""The Cohort dock on a viewer with no window."""

from dataclasses import replace

import numpy as np
import pytest
from qtpy.QtWidgets import QApplication, QMainWindow, QMessageBox, QWidget

import napari_mrs as mrs
from napari_mrs.annotation.storage import load_annotation
from napari_mrs.viewer import case_of, draw_mask, open_case, start_painting, value_of
from napari_mrs.viewer.docks.classify import ClassifyDock
from napari_mrs.viewer.docks.cohort import CohortDock
from viewer_driving import click, oblique_affine, settle

SHAPE = (20, 20, 8)


@pytest.fixture
def table(tmp_path):
    """Three cases with a hot cube each. The second lacks its T2, and the third is damaged."""
    random, cases = np.random.default_rng(0), []
    for at, name in enumerate("abc"):
        affine = oblique_affine(3.0, SHAPE, degrees=10 + 5 * at)
        pet = random.normal(1, 0.1, SHAPE)
        pet[4 + at : 9 + at, 5:10, 2:6] += 9
        channels = {"t2": mrs.Volume(random.random(SHAPE), affine)} if at != 1 else {}
        channels["adc"] = mrs.Volume(1500 - 70 * pet, affine)
        channels["pet"] = mrs.Volume(pet, affine, unit="SUV")
        cases.append(mrs.Case(name, channels=channels, mask=mrs.Volume(pet > 0, affine)))
    table = mrs.save(cases, tmp_path / "cohort.csv")
    mrs.read_cohort(table)["c"].files["pet"].write_bytes(b"\x1f\x8b\x08")
    return table


@pytest.fixture
def docks(qtbot, model_viewer, table, notices):
    qtbot.addWidget(window := QWidget())
    made = ClassifyDock(model_viewer), CohortDock(model_viewer)
    for dock in made:
        dock.setParent(window)
    made[1].open(table)
    settle(model_viewer)
    yield made
    settle(model_viewer)


def test_a_model_in_use_follows_from_case_to_case(docks, model_viewer):
    classify, cohort = docks
    classify.inputs.ticks["t2"].setChecked(False)
    for pressed in (classify.classify_button, classify.models.apply, cohort.next):
        click(pressed)
        settle(model_viewer)
    result = cohort.session.result
    assert result.name == "b"
    assert result.grid.matches(value_of(model_viewer.layers["pet"]).grid)
    assert np.argwhere(result.labels == 2).mean(axis=0) == pytest.approx([7, 7, 3.5], abs=0.4)
    assert "t2" not in model_viewer.layers
    assert model_viewer.layers["adc"].visible, "with no T2, another image must show"


def test_a_damaged_case_is_named_and_leaves_no_other_in_view(docks, model_viewer, notices):
    _, cohort = docks
    cohort.go_to(2)
    settle(model_viewer)
    assert "pet.nii.gz" in notices[-1].message
    assert len(model_viewer.layers) == 0
    click(cohort.finish)
    assert not cohort.session.annotations.is_done("c")
    click(cohort.next)
    assert "last case" in notices[-1].message
    click(cohort.previous)
    settle(model_viewer)
    click(cohort.copy_python)
    model_viewer.layers.clear()
    exec(QApplication.clipboard().text(), {"viewer": model_viewer})
    assert case_of(model_viewer).name == "b"


def test_a_folder_opens_as_a_cohort_and_says_what_it_left_out(docks, model_viewer, table, notices):
    _, cohort = docks
    folder = table.with_suffix("")
    (folder / "a" / "mask.nii.gz").unlink()
    mrs.save(mrs.Volume(np.eye(20, dtype=np.uint8), np.eye(4)), folder / "a" / "seg.nii.gz")
    cohort.open(folder)
    settle(model_viewer)
    assert cohort.session.annotations.cohort.path == folder / "cohort.csv"
    assert set(case_of(cohort.viewer).channels) == {"t2", "adc", "pet"}
    assert "Left out seg" in notices[-1].message


def test_a_closed_dock_does_nothing_more(docks, model_viewer):
    classify, cohort = docks
    for dock in (classify, cohort):
        dock.setParent(None)
    start_painting(model_viewer, "normal, tumour").paint((4, 10, 10), 1)
    assert not classify.classifier.worker.busy
    assert cohort.session.method_choice is None
    assert not any("Page" in str(key) for key in model_viewer.keymap)


def test_annotations_outlive_their_layer_and_never_touch_the_inputs(model_viewer, table):
    annotations = mrs.Annotations.of(mrs.read_cohort(table))
    given = annotations.cohort["a"].files["mask"].read_bytes()
    open_case(model_viewer, annotations, "a")
    strokes = start_painting(model_viewer, "fat, muscle")
    strokes.paint((4, 10, 10), 2)
    painted = value_of(strokes).array
    draw_mask(model_viewer).paint((4, 10, 10), 0)
    model_viewer.layers.remove(strokes)
    again = value_of(start_painting(model_viewer, "fat, muscle"))
    np.testing.assert_array_equal(again.array, painted)

    for name, has_strokes in (("b", False), ("a", True)):
        open_case(model_viewer, annotations, name)
        case = case_of(model_viewer)
        assert case.truth["truth"].array.any() == has_strokes
        assert case.mask.array.all() != has_strokes
    assert annotations.cohort["a"].files["mask"].read_bytes() == given
    assert not annotations.is_started("b")

    mrs.show(model_viewer, replace(again, array=np.zeros_like(painted)))[0].paint((1, 1, 1), 1)
    np.testing.assert_array_equal(
        load_annotation(annotations.folder_of("a"), "truth").array, painted
    )

    # What is shown next is another patient, whose strokes must not go into this one's file.
    mrs.show(model_viewer, replace(mrs.load_case(annotations.cohort["b"]), mask=None))
    start_painting(model_viewer, "fat, muscle").paint((2, 3, 3), 1)
    np.testing.assert_array_equal(
        load_annotation(annotations.folder_of("a"), "truth").array, painted
    )


def test_unsaved_strokes_show_and_are_not_left_unasked(docks, model_viewer, qtbot, monkeypatch):
    cohort, asked = docks[1], []
    monkeypatch.setattr(QMessageBox, "exec", lambda box: asked.append(box.text()))
    (blocker := cohort.session.annotations.folder).touch()
    cohort.setParent(window := QMainWindow())
    qtbot.addWidget(window)
    window.show()
    start_painting(model_viewer, "normal, tumour").paint((3, 5, 5), 2)
    qtbot.waitUntil(cohort.unsaved.isVisible)

    click(cohort.next)
    settle(model_viewer)
    assert not window.close()
    assert (cohort.session.case.name, cohort.cases.currentRow(), len(asked)) == ("a", 0, 2)
    with pytest.raises(mrs.InputError, match="not saved yet"):
        cohort.toggle_done()

    blocker.unlink()
    click(cohort.next)
    settle(model_viewer)
    assert (cohort.session.case.name, len(asked)) == ("b", 2)
    assert load_annotation(blocker / "a", "truth").array.any()
    qtbot.waitUntil(cohort.unsaved.isHidden)


def test_a_study_gets_the_order_of_the_named_classes(qtbot, model_viewer, tmp_path, monkeypatch):
    qtbot.addWidget(dock := CohortDock(model_viewer))
    dock.open(mrs.save(mrs.phantoms.single_voxels(counts=(1, 1, 1)), tmp_path / "voxels.csv"))
    settle(dock)
    given, dock.session.classes = {}, ("normal", "low", "high")
    monkeypatch.setattr("napari_mrs.evaluation.run_study", lambda *_, **more: given.update(more))
    monkeypatch.setattr(dock.scoring, "open_report", lambda: None)
    dock.scoring.task.setCurrentText("study features")
    dock.scoring.run_into(tmp_path / "study")
    settle(dock)
    assert given == {"order": dock.session.classes} and "order=('normal'" in dock.session.script


@pytest.mark.parametrize(
    ("answer", "is_kept", "is_done"),
    [("Yes", True, True), ("No", False, True), ("Cancel", False, False)],
)
def test_done_asks_about_automatic_lesions(docks, monkeypatch, answer, is_kept, is_done):
    classify, cohort = docks
    click(classify.classify_button)
    settle(cohort)
    found, annotations = cohort.session.result, cohort.session.annotations
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.StandardButton[answer])
    click(cohort.finish)
    settle(cohort)
    stored = load_annotation(annotations.folder_of("a"), "outline")
    assert (stored is not None, annotations.is_done("a")) == (is_kept, is_done)
    assert not is_kept or np.array_equal(stored.array == 2, found.labels == 2)


def test_a_rectangle_just_before_the_next_case_is_kept(docks):
    _, cohort = docks
    grid = cohort.session.channels["pet"].grid
    cohort.session.outliner.draw_box(grid.to_ras(np.array([[3, 4, 4], [9, 10, 4]])))
    cohort.step(1)
    settle(cohort)
    assert load_annotation(cohort.session.annotations.folder_of("a"), "outline").array.max() == 2
