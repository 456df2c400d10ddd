import csv
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from qtpy.QtTest import QTest

import napari_mrs as mrs
from dicom_images import classic, saved
from napari_mrs.viewer.display import Display
from napari_mrs.viewer.docks.follow_up import FollowUpDock
from napari_mrs.viewer.docks.lesions import LesionsDock
from toys import Threshold
from two_visits import MOTION, A, B, C, grown_new_and_vanished, visit
from viewer_driving import LEFT, click, draw, drop, qt_viewer, settle

BEFORE, AFTER = grown_new_and_vanished()


@pytest.fixture
def follow_up(viewer):
    return qt_viewer(viewer).window().findChild(FollowUpDock)


def files(folder, case, suffix=""):
    parts = {**case.channels, **case.truth}
    return [mrs.save(part, folder / f"{name}{suffix}.nii.gz") for name, part in parts.items()]


def is_in_front(dock):
    return dock.isVisible() and dock.parentWidget().geometry().right() >= 0


def column(dock, at):
    return [dock.table.item(row, at).text() for row in range(dock.table.rowCount())]


def test_two_dropped_visits_become_a_table_of_change(viewer, follow_up, tmp_path, monkeypatch):
    (pet, outline), later = files(tmp_path / "march", BEFORE), files(tmp_path / "june", AFTER)
    drop(viewer, pet)
    assert not follow_up.isVisible()
    drop(viewer, *later)
    assert is_in_front(follow_up) and "at the earlier visit" in follow_up.remarks.text()
    drop(viewer, outline)
    assert column(follow_up, 0) == ["All lesions", "1 matched", "2 vanished", "3 new"]
    assert column(follow_up, 2)[1].endswith("(−25 %)")
    panes = follow_up.panes.panes
    assert [pane.value for pane in panes] == approx([8, 6, -2], abs=0.2)

    # A row takes the one crosshair to its lesion, and the main view too.
    cell = follow_up.table.visualItemRect(follow_up.table.item(3, 0)).center()
    QTest.mouseClick(follow_up.table.viewport(), LEFT, pos=cell)
    assert follow_up.panes.ras == approx(C, abs=3) and panes[1].value > 3.5 > panes[0].value
    in_main_view = follow_up.display.frame.to_ras(viewer.dims.point)
    assert (MOTION @ [*in_main_view, 1])[:3] == approx(C, abs=4)
    follow_up.panes.go_to(np.array(B))
    draw(viewer, np.add(B, 2), view=panes[1])
    assert panes[0].value == approx(5, abs=0.3) and follow_up.table.currentRow() == 2

    click(follow_up.swap)
    settle(viewer)
    assert column(follow_up, 2)[1].endswith("(+33 %)")
    module = "napari_mrs.viewer.docks.follow_up"
    monkeypatch.setattr(f"{module}.folder_to_use", lambda *_: tmp_path / "out")
    monkeypatch.setattr(f"{module}.open_in_browser", (opened := []).append)
    click(follow_up.export)
    settle(viewer)
    with (tmp_path / "out/lesions.csv").open(encoding="utf-8") as file:
        assert [row["status"] for row in csv.DictReader(file)] == ["matched", "new", "vanished"]
    assert opened == [tmp_path / "out/report.html"]
    assert "march" not in opened[0].read_text(encoding="utf-8")


def test_each_visit_is_outlined_in_turn_and_the_table_follows(viewer, follow_up, tmp_path):
    lesions = qt_viewer(viewer).window().findChild(LesionsDock)
    drop(viewer, files(tmp_path / "a", BEFORE)[0])
    drop(viewer, files(tmp_path / "b", AFTER)[0])
    for side, centre in enumerate((A, np.linalg.solve(MOTION, [*A, 1])[:3])):
        click(follow_up.edit[side])
        settle(viewer)
        assert not is_in_front(follow_up) and is_in_front(lesions)
        follow_up.display.move_crosshair(follow_up.display.frame.to_world(centre))
        if not lesions.tools.buttons["Outline"].isChecked():
            click(lesions.tools.buttons["Outline"])
        half = np.array([1, 1, 0]) * (17, 21)[side]  # a little more than its radius
        draw(viewer, centre - half, centre + half)
        settle(viewer)
        follow_up.parentWidget().raise_()
        settle(viewer)
    (row,) = follow_up.follow_up.change.lesions
    assert row["status"] == "matched" and row["volume_ml_change_percent"] == approx(100, abs=25)
    follow_up.session.drawings.undo()
    assert column(follow_up, 1) == ["…"]
    settle(viewer)
    assert "at the later visit" in follow_up.remarks.text()


def test_files_named_as_visits_are_sorted_whatever_their_order(viewer, follow_up, tmp_path):
    paths = files(tmp_path, BEFORE, "_before") + files(tmp_path, visit([(A, 10, 4)]), "_after")
    drop(viewer, *sorted(paths))
    assert len(follow_up.session.cases) == 2 and is_in_front(follow_up)
    assert follow_up.follow_up.change.lesions[0]["pet_suvpeak_change"] == approx(-4, abs=0.2)


def test_another_patient_is_not_brought_forward(viewer, follow_up, tmp_path):
    drop(viewer, files(tmp_path / "a", BEFORE)[0])
    drop(viewer, files(tmp_path / "b", visit([(A, 14, 8)], body=1))[0])
    assert not is_in_front(follow_up) and not follow_up.follow_up.change.differences
    pet = BEFORE.channels["pet"]
    for name in ("one", "other"):
        stored = (1000 * pet.array.clip(0)).astype(np.uint16)
        drop(viewer, saved(tmp_path / name, classic(stored, pet.affine, PatientID=name)))
    assert not follow_up.isVisible() and follow_up.follow_up.change is None


def test_a_dropped_series_is_a_channel_by_its_modality_unless_a_case_or_model_names_it(
    viewer, tmp_path
):
    values = np.arange(8**3, dtype=np.int16).reshape(8, 8, 8)
    drop(viewer, saved(tmp_path / "Patient_Name", classic(values)))
    assert list(mrs.viewer.case_of(viewer).channels) == ["mr"]
    drop(viewer, saved(tmp_path / "second", classic(2 * values, number=2)))
    assert list(mrs.viewer.case_of(viewer).channels) == ["mr", "mr_2"]

    case = mrs.Case("a", channels={"second": mrs.read(tmp_path / "second")})
    Display.of(viewer).session.add_model("stored", mrs.train(Threshold, [case]))
    assert list(mrs.viewer.case_of(viewer).channels) == ["mr", "second"]
    mrs.show(viewer, replace(case, channels={"perfusion": case.channels["second"]}))
    assert list(mrs.viewer.case_of(viewer).channels) == ["perfusion"]


def test_the_brush_corrects_a_dropped_outline(viewer, follow_up, tmp_path):
    drop(viewer, *files(tmp_path / "march", BEFORE))
    drop(viewer, *files(tmp_path / "june", AFTER))
    dropped = follow_up.follow_up.change.totals["volume_ml_after"]
    click(follow_up.edit[1])
    layer = mrs.viewer.paint_outline(viewer)
    layer.paint(np.array(layer.data.shape) // 4, 2)
    follow_up.parentWidget().raise_()
    settle(viewer)
    assert dropped < sum(row["volume_ml"] for row in mrs.viewer.lesions_of(viewer)) < 1.1 * dropped
    assert follow_up.follow_up.change.totals["volume_ml_after"] == approx(dropped, rel=0.1)
    assert viewer.title.startswith("june/")
