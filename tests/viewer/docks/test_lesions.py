"""The Lesions dock and the functions behind it, on a viewer with no window."""

import csv
from dataclasses import replace
from threading import Event

import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QFileDialog, QInputDialog, QMessageBox

import napari_mrs as mrs
from dicom_images import classic, saved
from napari_mrs.annotation import flush, recovery_folder
from napari_mrs.io import read_outline
from napari_mrs.viewer import case_of, lesions_of, outline_lesion, outline_of, value_of
from napari_mrs.viewer.docks.classify import ClassifyDock
from napari_mrs.viewer.docks.lesions import LesionsDock
from napari_mrs.volumes import resample_labels
from toys import Threshold
from two_lesions import CENTRES, PET_GRID, planted, rectangle, two_lesions
from viewer_driving import choose, click, dice, settle, wait_for


@pytest.fixture
def lesions(qtbot, model_viewer, notices):
    mrs.show(model_viewer, two_lesions())
    qtbot.addWidget(dock := LesionsDock(model_viewer))
    yield dock
    settle(dock)


def do(dock, button, row=None):
    if row:
        dock.lesions.table.choose(row)
    click(button)
    settle(dock)


def on_screen(dock):
    """The lesions of the one layer that shows any, and the table's volumes beside them."""
    settle(dock)
    (layer,) = (x for x in dock.display.layers("labels", "outline") if x.visible and x.data.max())
    value = value_of(layer)
    mask = (value.labels if isinstance(value, mrs.Result) else value.array) > 1
    listed = [row["volume_ml"] for row in dock.lesions.table.rows.rows]
    assert sum(listed) == pytest.approx(mask.sum() * value.grid.voxel_ml)
    return resample_labels(mask, value.grid, PET_GRID), listed


def test_the_table_follows_every_edit_and_each_is_undone_and_redone(lesions, monkeypatch):
    viewer, rows = lesions.viewer, lesions.lesions
    monkeypatch.setattr(QInputDialog, "getItem", lambda *_: ("Node", True))
    do(lesions, lesions.automatic.find_button)
    result, states = lesions.session.result, [on_screen(lesions)]
    assert dice(states[0][0], planted(PET_GRID)) > 0.8

    def paint():
        do(lesions, lesions.tools.buttons["Erase"])
        layer = viewer.layers.selection.active
        layer.paint(layer.world_to_data(lesions.display.frame.to_world(CENTRES[0])), 0)

    for edit in (
        lambda: outline_lesion(viewer, rectangle(0)),
        lambda: outline_lesion(viewer, outside=CENTRES[0] + (18, 0, 0)),
        lambda: do(lesions, rows.buttons["Grow"], 1),
        lambda: (rows.table.choose(1), choose(rows.pet, "SUV 4")),
        paint,
        lambda: do(lesions, rows.buttons["Shrink"], 2),
        lambda: do(lesions, rows.buttons["Delete"], 1),
    ):
        edit()
        states.append(on_screen(lesions))
        assert states[-1][1] != states[-2][1]
    for button, expected in (
        (lesions.tools.undo, states[-2::-1]),
        (lesions.tools.redo, states[1:]),
    ):
        for mask, volumes in expected:
            do(lesions, button)
            np.testing.assert_array_equal(on_screen(lesions)[0], mask)
            assert on_screen(lesions)[1] == volumes
    do(lesions, rows.buttons["Class…"], 1)
    assert rows.table.rows.index(0, 0).data() == "1 node"
    assert lesions.session.result is result, "no edit refits"


def test_accept_is_exact_and_no_later_map_changes_the_outline(lesions, qtbot):
    qtbot.addWidget(classify := ClassifyDock(lesions.viewer))
    do(lesions, lesions.automatic.find_button)
    session = lesions.session
    classify.classifier.set_threshold(0.99)
    assert on_screen(lesions)[1] == [row["volume_ml"] for row in session.result.lesions]
    automatic = lesions_of(lesions.viewer)
    do(lesions, lesions.automatic.accept)
    assert lesions_of(lesions.viewer) == automatic
    np.testing.assert_array_equal(
        case_of(lesions.viewer).truth["truth"].array, session.result.labels
    )

    strokes = mrs.viewer.start_painting(lesions.viewer, "normal, tumour")
    for label, place in ((1, CENTRES[0]), (2, (10, 10, 60))):  # wrong on purpose
        strokes.paint(strokes.world_to_data(lesions.display.frame.to_world(place)), label)
    settle(lesions)
    assert session.result.provenance["method"] == "svm"
    assert lesions.lesions.table.rows.rows == automatic
    flush()
    assert not mrs.read(session.case.folder / "outline.nii.gz").classes
    assert np.mean(mrs.read(session.case.folder / "truth.nii.gz").array > 0) < 0.01


def test_a_rectangle_replaces_its_lesion_and_a_click_starts_one_beyond_the_mri(lesions):
    viewer = lesions.viewer
    mrs.show(viewer, two_lesions(t1_width=64))
    outline_lesion(viewer, rectangle(0))
    first = outline_of(viewer)
    assert first.grid.spacing[0] < 1.5
    mrs.viewer.edit_outline(viewer, mrs.grown, 9)
    outline_lesion(viewer, rectangle(0))
    np.testing.assert_array_equal(outline_of(viewer).array, first.array)
    outline_lesion(viewer, inside=CENTRES[1])
    assert dice(on_screen(lesions)[0], planted(PET_GRID)) > 0.85
    assert len(lesions_of(viewer)) == 2


def test_an_outline_on_a_small_image_grows_into_a_wider_one(model_viewer):
    case = two_lesions(t1_width=64)
    mrs.show(
        model_viewer,
        replace(
            case,
            channels={"flair": replace(case.channels["pet"], unit=None), "t1": case.channels["t1"]},
        ),
    )
    outline_lesion(model_viewer, rectangle(0))
    assert outline_of(model_viewer).grid.matches(case.channels["t1"].grid)
    outline_lesion(model_viewer, rectangle(1))
    outline = outline_of(model_viewer)
    assert dice(outline.array > 0, planted(outline.grid)) > 0.8
    assert lesions_of(model_viewer)[1]["centre_r_mm"] == pytest.approx(CENTRES[1, 0], abs=1.5)


def test_a_pet_standard_by_rectangle_and_click_gives_the_pets_own_volume(lesions):
    lesions.outliner.choose(by="41 % of SUVmax")
    outline_lesion(lesions.viewer, rectangle(0), inside=CENTRES[1])
    exact = [planted(PET_GRID, [n]).sum() * PET_GRID.voxel_ml for n in (0, 1)]
    assert on_screen(lesions)[1] == pytest.approx(exact)
    assert {"SUVmax", "SUVpeak", "TLG"} < {*lesions.lesions.table.rows.headings.values()}


def test_edits_wait_their_turn_and_lose_no_stroke_made_meanwhile(lesions, registry):
    began, go = Event(), Event()

    class Waiting(mrs.OutlineEngine):
        name = "waiting"

        def predict(self, inside, outside):
            began.set()
            go.wait(20)
            return self.crop.images[[c.name for c in self.crop.channels].index("pet")] > 4

    mrs.register_outline_engine(Waiting)
    layer = mrs.viewer.paint_outline(lesions.viewer)
    lesions.refresh()
    lesions.tools.by.setCurrentText("waiting")
    lesions.tools.by.activated.emit(0)
    for lesion in (0, 1, 1):
        lesions.outliner.draw_box(rectangle(lesion))
    wait_for(began.is_set)
    layer.paint(layer.world_to_data(lesions.display.frame.to_world((10, 10, 12))), 2)
    click(lesions.tools.undo)  # the last rectangle, which has not been drawn yet
    go.set()
    assert len(on_screen(lesions)[1]) == 3
    assert [step.name for step in lesions.session.case.history.done] == [
        "stroke",
        *["rectangle"] * 2,
    ]


def test_naparis_shapes_and_points_serve(lesions):
    viewer, world = lesions.viewer, lesions.display.frame.to_world
    (left, front, z), (right, back, _) = rectangle(0)
    corners = world([(left, front, z), (right, front, z), (right, back, z), (left, back, z)])
    viewer.add_shapes([corners], shape_type="ellipse", name="region", units=["mm"] * 3)
    mask = case_of(viewer, mask="region").mask
    assert mask.array.sum() * mask.grid.voxel_ml == pytest.approx(np.pi * 22**2 * 120 / 1e3, 0.03)
    choose(lesions.automatic.from_layer, "region, as the mask")
    np.testing.assert_array_equal(case_of(viewer).mask.array, mask.array)
    mrs.viewer.undo(viewer)

    viewer.add_points(world(CENTRES), name="seeds", units=["mm"] * 3)
    choose(lesions.automatic.from_layer, "seeds, as clicks inside")
    assert dice(on_screen(lesions)[0], planted(PET_GRID)) > 0.8
    choose(lesions.automatic.from_layer, "truth, as the outline")
    np.testing.assert_array_equal(on_screen(lesions)[0], planted(PET_GRID))


def test_a_ring_of_the_brush_is_filled_and_so_are_the_slices_between(lesions):
    layer, display = mrs.viewer.paint_outline(lesions.viewer), lesions.display
    layer.brush_size = 3
    for height in (-12, 12):
        with layer.block_history():
            for turn in np.linspace(0, 2 * np.pi, 90):
                place = CENTRES[0] + (17 * np.cos(turn), 17 * np.sin(turn), height)
                layer.paint(layer.world_to_data(display.frame.to_world(place)), 2)
    (disc, _) = on_screen(lesions)[1]
    assert disc == pytest.approx(np.pi * 19**2 * 4 / 1000, rel=0.1)
    do(lesions, lesions.tools.fill, 2)
    assert on_screen(lesions)[1] == [pytest.approx(7 * disc, rel=0.02)]


def test_thousands_of_lesions_are_all_listed_sorted_and_found(lesions):
    specks = np.zeros(PET_GRID.shape, bool)
    specks[::2, ::2, ::2] = True
    (layer,) = mrs.show(lesions.viewer, mrs.Volume(specks, PET_GRID.affine, name="specks"))
    mrs.viewer.use_as_outline(lesions.viewer, layer)
    settle(lesions)
    table, pet = lesions.lesions.table, case_of(lesions.viewer).channels["pet"].array
    assert table.rows.rowCount() == specks.sum() == 4500
    table.sortByColumn([*table.rows.headings].index("pet_max"), Qt.SortOrder.DescendingOrder)
    table.clicked.emit(table.rows.index(0, 0))
    hottest = lesions.display.voxel_at(PET_GRID, lesions.viewer.dims.point)
    assert pet[hottest] == pet[specks].max()
    table.selectRow(0)
    do(lesions, lesions.lesions.buttons["Keep only"])
    assert np.argwhere(outline_of(lesions.viewer).array).tolist() == [list(hottest)]


def test_every_export_is_the_outline_on_screen(qtbot, model_viewer, tmp_path, monkeypatch, notices):
    values = (100 + 700 * planted(PET_GRID)).astype(np.int16)
    series = saved(tmp_path / "flair", classic(values))
    model_viewer.open(series, plugin="napari-mrs")
    qtbot.addWidget(dock := LesionsDock(model_viewer))
    grid = case_of(model_viewer).anatomy.grid
    (layer,) = mrs.show(model_viewer, mrs.Volume(mrs.read(series).array > 400, grid.affine))
    mrs.viewer.use_as_outline(model_viewer, layer)
    mrs.viewer.edit_outline(model_viewer, mrs.without_lesions, 1)
    expected, names = outline_of(model_viewer).array > 0, []
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / names[-1]), ""))
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "out"))

    for entry, name, suffix in (
        ("NIfTI…", "own", ".nii.gz"),
        ("NIfTI on", "on", ".nii.gz"),
        ("DICOM SEG", "seg", ".dcm"),
        ("DICOM RTSTRUCT", "rt", ".dcm"),
        ("DICOM parametric", "map", ".dcm"),
    ):
        names.append(name)
        choose(dock.export.more, entry)
        settle(dock)
        path = tmp_path / f"{name}{suffix}"
        written = mrs.read(path) if name == "map" else read_outline(path, grid)
        np.testing.assert_array_equal(
            resample_labels(written.array > 0.5, written.grid, grid), expected
        )
        path.unlink()
        click(dock.copy_python)
        exec(QApplication.clipboard().text(), {"viewer": model_viewer})
        assert path.exists()
    names.append("table")
    do(dock, dock.export.table)
    (row,) = csv.DictReader((tmp_path / "table.csv").open())
    assert float(row["volume_ml"]) == pytest.approx(expected.sum() * grid.voxel_ml)
    do(dock, dock.export.table)
    assert "table.csv exists" in notices[-1].message
    choose(dock.export.more, "A folder")
    settle(dock)
    result = mrs.load_result(next((tmp_path / "out").iterdir()))
    np.testing.assert_array_equal(result.labels == 2, expected)
    assert (len(result.lesions), result.verdict) == (1, "tumour")


@pytest.mark.parametrize("answer", ["No", "Yes"])
def test_a_saved_result_joins_another_examination_only_if_the_user_says_so(
    qtbot, model_viewer, tmp_path, monkeypatch, answer
):
    values = (100 + 700 * planted(PET_GRID)).astype(np.int16)
    own = saved(tmp_path / "flair", classic(values))
    other = saved(tmp_path / "other", classic(values, PatientID="b", FrameOfReferenceUID="1.2.9"))
    folder = mrs.save(mrs.apply("sfcm", mrs.read(own)), tmp_path / "result")
    mrs.show(model_viewer, mrs.load_result(folder))
    qtbot.addWidget(dock := LesionsDock(model_viewer))
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.StandardButton[answer])
    for series in (own, other):
        path = tmp_path / f"{series.name}.dcm"
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_, at=path: (str(at), ""))
        monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_, at=series: str(at))
        choose(dock.export.more, "DICOM SEG")
        settle(dock)
        assert path.exists() == (series == own or answer == "Yes")


def test_an_indeterminate_map_is_not_exported_as_a_normal_scan(lesions, tmp_path, notices):
    found = mrs.apply("sfcm", case_of(lesions.viewer))
    doubted = replace(found, labels=np.minimum(found.labels, 1), verdict="undetermined")
    mrs.show(lesions.viewer, doubted)
    settle(lesions)
    for count, entry in enumerate(("NIfTI…", "DICOM SEG", "DICOM RTSTRUCT"), 1):
        choose(lesions.export.more, entry)
        assert sum("indeterminate and marks no lesion" in n.message for n in notices) == count
    for name in ("lesions.csv", "outline.nii.gz"):
        with pytest.raises(mrs.InputError, match="indeterminate and marks no lesion"):
            mrs.viewer.export_lesions(lesions.viewer, tmp_path / name)
    folder = mrs.viewer.export_lesions(lesions.viewer, tmp_path / "result")
    assert mrs.load_result(folder).verdict == "undetermined"


def test_a_cohort_keeps_outlines_maps_each_new_case_and_hides_its_truth(lesions, tmp_path):
    viewer, session = lesions.viewer, lesions.session
    table = mrs.save([two_lesions(name, at) for at, name in enumerate("abc")], tmp_path / "c.csv")
    annotations = mrs.Annotations.of(mrs.read_cohort(table))

    def go_to(name):
        mrs.viewer.open_case(viewer, annotations, name)
        settle(lesions)
        truth = lesions.display.latest("truth")
        assert not truth.visible and not truth.thumbnail[..., :3].any()

    viewer.layers.clear()
    go_to("a")
    do(lesions, lesions.automatic.find_button)
    do(lesions, lesions.lesions.buttons["Keep only"], 2)
    kept, layer = on_screen(lesions), lesions.display.latest("outline")
    lesions.display.move_crosshair(lesions.display.frame.to_world(CENTRES[0]))
    lesions.shown.truth.setChecked(True)
    assert lesions.display.latest("truth").thumbnail[..., :3].any()
    go_to("b")
    assert (session.outline, session.result.name, len(on_screen(lesions)[1])) == (None, "b", 2)
    mrs.viewer.undo(viewer)
    assert session.outline is None, "the steps of one case are not undone on another"
    lesions.lesions.table.selectAll()
    do(lesions, lesions.lesions.buttons["Delete"])
    go_to("c")
    do(lesions, lesions.automatic.accept)
    do(lesions, lesions.tools.undo)
    go_to("a")
    np.testing.assert_array_equal(on_screen(lesions)[0], kept[0])
    assert lesions.display.latest("outline") is layer
    go_to("b")
    assert (lesions.lesions.totals.text(), session.result) == ("No lesion.", None)

    painted = annotations.painted()
    assert [entry.name for entry in painted] == ["a", "b"], "a finding of no lesion counts"
    assert mrs.train("svm", painted).classes == ("normal", "tumour")
    assert {file.name for file in annotations.folder.glob("*/*")} == {"outline.nii.gz"}


def test_an_outline_outside_a_cohort_comes_back_and_stays_off_other_patients(lesions):
    viewer = lesions.viewer
    outline_lesion(viewer, rectangle(0))
    drawn = outline_of(viewer).array
    for seed, is_offered in ((1, False), (0, True)):
        mrs.show(viewer, two_lesions(seed=seed))
        do(lesions, lesions.tools.buttons["Outline"])
        assert lesions.session.lesions_shown is None
        assert lesions.automatic.restore.isHidden() != is_offered
    do(lesions, lesions.automatic.restore)
    np.testing.assert_array_equal(outline_of(viewer).array, drawn)


def test_each_button_says_what_it_lacks(lesions, notices):
    for pressed, lack in (
        (lesions.automatic.accept, "no result"),
        (lesions.lesions.buttons["Delete"], "no lesions yet"),
        (lesions.export.table, "no lesions yet"),
        (lesions.tools.fill, "no gap"),
    ):
        do(lesions, pressed)
        assert lack in notices[-1].message
    lesions.outliner.click(CENTRES[0], is_inside=False)
    settle(lesions)
    assert ("did not change" in notices[-1].message, lesions.session.outline) == (True, None)
    lesions.viewer.layers.clear()
    do(lesions, lesions.tools.buttons["Outline"])
    assert "nothing to outline" in notices[-1].message
    assert lesions.tools.held == "Move"


def test_the_newest_outline_comes_back_and_only_where_the_scan_still_lies(lesions, tmp_path):
    viewer, channels = lesions.viewer, two_lesions().channels
    pet, t1 = (mrs.save(channels[name], tmp_path / f"{name}.nii.gz") for name in ("pet", "t1"))
    affine = channels["pet"].affine + np.outer([0, 0, 9, 0], [0, 0, 0, 1])
    moved = mrs.save(replace(channels["pet"], affine=affine), tmp_path / "moved/pet.nii.gz")

    def open_only(*paths):
        viewer.layers.clear()
        viewer.open(list(paths), plugin="napari-mrs")
        settle(lesions)

    open_only(pet)
    outline_lesion(viewer, rectangle(0))
    viewer.open(t1, plugin="napari-mrs")
    mrs.viewer.edit_outline(viewer, mrs.grown, 6)
    grown = on_screen(lesions)[1]
    for paths in ([pet], [t1, pet]):
        open_only(*paths)
        do(lesions, lesions.automatic.restore)
        assert on_screen(lesions)[1] == pytest.approx(grown)
    open_only(moved)
    assert lesions.automatic.restore.isHidden()


def test_strokes_that_format_version_1_kept_for_a_scan_come_back(lesions):
    scan = lesions.session.case.anatomy
    strokes = mrs.Volume(planted(scan.grid).astype(np.uint8), scan.affine, classes=("tumour",))
    mrs.save(strokes, recovery_folder(scan) / "truth.nii.gz")
    mrs.viewer.restore_strokes(lesions.viewer)
    np.testing.assert_array_equal(lesions.session.case.strokes.array, strokes.array)


def test_a_layer_that_is_renamed_pet_is_pet(lesions):
    viewer, channels = lesions.viewer, two_lesions().channels
    viewer.layers.clear()
    mrs.show(viewer, replace(channels["pet"], name="hot", unit=None))
    mrs.show(viewer, replace(channels["t1"], name="t1"))
    assert lesions.tools.by.findText("SUV 4") < 0
    viewer.layers["hot"].name = "pet"
    assert lesions.tools.by.findText("SUV 4") > 0
    assert viewer.layers[-1].name == "pet" and viewer.layers[-1].opacity < 1
    outline_lesion(viewer, rectangle(0))
    assert lesions_of(viewer)[0]["pet_tlg"] > 0


def test_a_second_result_of_one_name_is_saved_beside_the_first(lesions, tmp_path, monkeypatch):
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "out"))
    monkeypatch.setattr(QMessageBox, "question", lambda *asked: asked[-1])  # the default
    for lesion in (0, 1):
        outline_lesion(lesions.viewer, rectangle(lesion))
        choose(lesions.export.more, "A folder")
        settle(lesions)
    folders = sorted((tmp_path / "out").iterdir())
    assert [len(mrs.load_result(folder).lesions) for folder in folders] == [1, 2]


def test_contours_are_no_image_whatever_their_file_is_called(model_viewer, tmp_path):
    series = saved(tmp_path / "t2", classic((100 + 700 * planted(PET_GRID)).astype(np.int16)))
    scan = mrs.read(series)
    outline = mrs.Volume(scan.array > 400, scan.affine)
    model_viewer.open(series, plugin="napari-mrs")
    for export, name in ((mrs.export_seg, "a_adc.dcm"), (mrs.export_rtstruct, "b_adc.dcm")):
        export(outline, series, tmp_path / name)
        read = replace(read_outline(tmp_path / name, scan.grid), name=name[:-4])
        mrs.show(model_viewer, read)
    assert list(case_of(model_viewer).channels) == ["t2"]


@pytest.mark.parametrize("answer", ["Yes", "No"])
def test_an_indeterminate_result_is_accepted_as_no_lesion_only_on_the_readers_word(
    lesions, monkeypatch, answer
):
    nothing = mrs.apply(Threshold(1e6), two_lesions())
    mrs.show(lesions.viewer, replace(nothing, verdict="undetermined"))
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.StandardButton[answer])
    do(lesions, lesions.automatic.accept)
    assert (lesions.session.case.latest("outline") is not None) == (answer == "Yes")
