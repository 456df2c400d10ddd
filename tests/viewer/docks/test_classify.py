"""The Classify dock on a viewer with no window, which is much quicker."""

import gc
import time
import weakref
from dataclasses import dataclass, replace
from threading import Event

import numpy as np
import pytest
from napari.components import ViewerModel
from qtpy.QtWidgets import QApplication, QInputDialog, QMessageBox
from scipy import ndimage

import napari_mrs as mrs
from napari_mrs import phantoms
from napari_mrs.annotation import flush
from napari_mrs.data.palette import heatmap as mixed
from napari_mrs.methods import methods
from napari_mrs.viewer import value_of
from napari_mrs.viewer.docks.classify import ClassifyDock
from viewer_driving import choose, click, dice, settle, stroke_inside, wait_for


@pytest.fixture
def make_dock(qtbot, model_viewer, notices):
    def make(*values):
        for value in values:
            mrs.show(model_viewer, value)
        qtbot.addWidget(dock := ClassifyDock(model_viewer))
        settle(dock)
        return dock

    return make


def dab(dock, name, grid, *voxels):
    click(dock.brushes.buttons[name])
    layer = dock.viewer.layers.selection.active
    for voxel in voxels:
        dock.display.go_to(grid, voxel)
        layer.paint(layer.world_to_data(dock.display.world_of(grid, voxel)), layer.selected_label)
    settle(dock)


def lesions_of(prostate):
    return prostate.truth["truth"].array > 0


def paint_prostate(dock, prostate):
    grid, tumour = prostate.truth["truth"].grid, lesions_of(prostate)
    dab(dock, "normal", grid, *stroke_inside((prostate.mask.array > 0) & ~tumour, 16))
    dab(dock, "tumour", grid, *stroke_inside(tumour, 6))


def run_copied_python(dock):
    click(dock.copy_python)
    names = {"viewer": dock.viewer}
    exec(QApplication.clipboard().text(), names)
    return names


def test_the_map_follows_strokes_and_undo(make_dock, prostate):
    dock = make_dock(prostate)
    display = dock.display
    paint_prostate(dock, prostate)
    assert dice(display.session.result.labels == 2, lesions_of(prostate)) > 0.6
    assert dock.hint.text().startswith("Tumour pattern in ")
    assert display.viewer.layers.selection.active.mode == "paint"

    layers, first, point = (
        list(display.viewer.layers),
        display.session.result,
        display.viewer.dims.point,
    )
    display.latest("strokes").undo()
    settle(dock)
    assert display.session.result is not first
    assert list(display.viewer.layers) == layers, "layers are updated in place"
    assert display.viewer.dims.point == pytest.approx(point)
    display.latest("strokes").undo()
    settle(dock)
    assert display.session.result is None, "a map of strokes that are gone must not stay"
    assert dock.hint.text().startswith("Paint tumour")


def test_a_large_case_shows_its_slice_first_and_cancel_restores_the_map(
    make_dock, prostate, monkeypatch
):
    monkeypatch.setattr("napari_mrs.viewer.session.mapping._PREVIEW_FROM_ROWS", 0)
    dock = make_dock(prostate)
    dock.views.boxes["outlines"].setChecked(False)
    paint_prostate(dock, prostate)
    heatmap, result = dock.display.latest("heatmap"), dock.session.result
    whole, seen = np.array(heatmap.data), []

    def cancel_at_the_preview():
        if heatmap.data.shape[0] == 1 and dock.classifier.worker.busy:
            seen.append((heatmap.translate[0], dock.session.result))
            dock.classifier.worker.cancel()

    dock.session.changed.connect(cancel_at_the_preview)
    click(dock.classify_button)
    settle(dock)
    assert seen == [(pytest.approx(dock.viewer.dims.point[0], abs=1.5), result)]
    np.testing.assert_array_equal(heatmap.data, whole)
    assert dock.session.result is result


def test_a_corrected_scan_never_keeps_its_old_map(make_dock, brain):
    dock = make_dock(brain)
    display = dock.display
    model = mrs.train("smm", phantoms.single_voxels(3, counts=(10, 8, 8)))
    dock.classifier.use_model("trained", model)
    settle(dock)
    session, fid = dock.session, brain.spectra.fid.copy()
    fid[0] = 0
    session.update(replace(session.case.latest("spectra"), value=replace(brain.spectra, fid=fid)))
    settle(dock)
    assert not display.session.result.labels[0].any()

    mrs.show(display.viewer, display.session.result)  # The dock cannot repeat what a script made.
    session.update(replace(session.case.latest("spectra"), value=brain.spectra))
    assert display.session.result is None


def test_every_method_that_learns_maps_from_strokes(make_dock, brain):
    dock = make_dock(brain)
    truth = brain.truth["truth"]
    assert dock.method.names.currentText() == "cni"
    dock.live.setChecked(False)
    dab(dock, "normal", truth.grid, *np.argwhere(truth.array == 1)[5::30])
    dab(dock, "high", truth.grid, *np.argwhere(truth.array == 3)[::2])
    assert dock.session.result is None
    for name, method in dock.classifier.methods.items():
        if method.takes == "spectra" and method.labels != "unused":
            dock.method.names.setCurrentText(name)
            assert dock.method.form.fields["preset"].value == "brain"
            click(dock.classify_button)
            settle(dock)
            result = dock.session.result
            assert result.provenance["method"] == name
            assert np.mean(result.labels[truth.array == 3] == 2) > 0.7, name
            assert np.mean(result.labels[truth.array == 1] == 1) > 0.7, name


def test_the_copied_python_repeats_the_map(make_dock, prostate):
    dock = make_dock(prostate)
    dock.viewer.layers["kep"].name = "it's mine"
    dock.inputs.ticks["ktrans"].setChecked(False)
    paint_prostate(dock, prostate)
    dock.method.form.fields["spacing_mm"].value = "1,5"
    dock.result.threshold.setValue(0.8)
    click(dock.classify_button)
    settle(dock)
    shown = dock.session.result
    assert list(shown.provenance["channels"]) == ["t2", "adc", "kep", "pet"]
    assert shown.provenance["preparation"]["spacing_mm"] == 1.5
    repeated = run_copied_python(dock)["result"]
    np.testing.assert_array_equal(repeated.labels, shown.labels)
    np.testing.assert_array_equal(repeated.probabilities, shown.probabilities)


def test_each_button_says_what_it_lacks(make_dock, notices):
    dock = make_dock()
    for pressed, lack in (
        (dock.copy_python, "no step to copy"),
        (dock.classify_button, "Open spectra or images"),
        (dock.brushes.buttons["tumour"], "nothing to paint on"),
        (dock.inputs.fill, "no mask"),
        (dock.models.apply, "no model"),
        (dock.models.save, "no model"),
    ):
        click(pressed)
        assert lack in notices[-1].message


def test_reviewing_a_result(make_dock, prostate, tmp_path, monkeypatch):
    dock = make_dock(prostate)
    display, outcome = dock.display, dock.result
    click(dock.classify_button)
    settle(dock)
    result = display.session.result
    assert [x.visible for x in display.layers("heatmap", "labels")] == [False, True]

    outcome.uncertainty.setChecked(True)
    settle(dock)
    assert display.latest("uncertainty").visible
    heatmap = display.latest("heatmap")
    dock.views.boxes["colour-blind"].setChecked(True)
    settle(dock)
    assert heatmap.data[heatmap.data[..., 3] > 0][:, 1].min() > 80  # no pure red or blue
    for as_outlines in (False, True):
        dock.views.boxes["outlines"].setChecked(as_outlines)
        assert heatmap.visible != as_outlines
        assert [x.visible for x in display.layers("truth", "labels")] == [False, True]
    visible = [layer for layer in display.viewer.layers if layer.visible]
    dock.views.boxes["side by side"].setChecked(True)
    assert all(layer.visible for layer in display.layers("channel"))
    dock.views.boxes["side by side"].setChecked(False)
    assert [layer for layer in display.viewer.layers if layer.visible] == visible

    monkeypatch.setattr("napari_mrs.viewer.widgets.file_dialogs.folder_to_use", lambda *_: tmp_path)
    click(outcome.save)
    settle(dock)
    np.testing.assert_array_equal(mrs.load_result(tmp_path / "prostate").labels, result.labels)
    click(outcome.accept)
    settle(dock)
    np.testing.assert_array_equal(value_of(display.latest("outline")).array, result.labels)
    assert (display.session.result.labels is result.labels, display.latest("strokes")) == (
        True,
        None,
    )

    mrs.viewer.edit_outline(display.viewer, mrs.only_lesions, 1)
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.StandardButton.Yes)
    click(outcome.save)
    settle(dock)
    assert len(mrs.load_result(tmp_path / "prostate").lesions) == 1 < len(result.lesions)


def test_accepting_a_map_of_spectra_refits_nothing_and_can_be_undone(make_dock, brain):
    dock = make_dock(brain)
    dock.classifier.use_model(
        "trained", mrs.train("smm", phantoms.single_voxels(3, counts=(8, 6, 6)))
    )
    settle(dock)
    result, layer = dock.session.result, mrs.viewer.accept_result(dock.viewer)
    np.testing.assert_array_equal(value_of(layer).array, result.labels)
    for step, is_painted in ((layer.undo, False), (layer.redo, True)):
        settle(dock)
        step()
        settle(dock)
        assert (dock.session.result, value_of(layer).array.any()) == (result, is_painted)


def test_the_next_case_takes_over_the_layers_of_a_map_and_never_shows_the_last(make_dock, tmp_path):
    table = mrs.save(phantoms.prostate_cohort(3), tmp_path / "cohort.csv")
    annotations, dock = mrs.Annotations.of(mrs.read_cohort(table)), make_dock()
    first, second, third = (entry.name for entry in annotations.cohort)
    mrs.viewer.open_case(dock.viewer, annotations, first)
    click(dock.classify_button)
    settle(dock)
    layers = [*dock.display.layers("heatmap", "labels")]
    mrs.viewer.open_case(dock.viewer, annotations, second)
    assert dock.session.result is None and not any(np.any(layer.data) for layer in layers)
    settle(dock)
    assert [value_of(layer).name for layer in layers] == [second] * 2
    assert [layer.visible for layer in layers] == [False, True] and layers[1].opacity < 0.2
    mrs.viewer.open_case(dock.viewer, annotations, third)
    click(dock.progress.cancel)
    assert not any(layer in dock.viewer.layers for layer in layers)


def test_a_table_of_several_classes_keeps_them(make_dock, tmp_path, monkeypatch):
    def graded(case):
        tumour = case.truth["truth"].array > 0
        core = ndimage.binary_erosion(tumour, np.ones((5, 5, 1)))
        return replace(
            case, truth={"truth": replace(case.truth["truth"], array=2 * tumour + 2 * core)}
        )

    cases = [replace(graded(phantoms.prostate(seed=s)), name=f"p{s}") for s in (1, 2)]
    table = mrs.save(cases, tmp_path / "cohort.csv")
    dock, proposed = make_dock(cases[0]), []

    def answer(*_, text):
        proposed.append(text)
        return "2=rim, 4=core", True

    monkeypatch.setattr("napari_mrs.viewer.docks.classify.file_to_open", lambda *_: table)
    monkeypatch.setattr(QInputDialog, "getText", answer)
    choose(dock.models.train, "A cohort table")
    settle(dock)
    assert proposed == ["2=label 2, 4=label 4"]
    assert set(dock.session.result.classes) == {"normal", "rim", "core"}
    assert dock.brushes.classes == dock.session.result.classes
    assert run_copied_python(dock)["model"].classes == dock.session.result.classes


def test_one_b_value_of_a_series_is_a_channel_in_every_case(make_dock, tmp_path):
    def with_series(case):
        adc = case.channels["adc"]
        signal = np.exp(-np.multiply.outer(adc.array, [0, 800, 800]) / 1e6, dtype=np.float32)
        dwi = mrs.Volume(500 * signal, adc.affine, b_values=(0, 800, 800))
        return replace(case, channels={"pet": case.channels["pet"], "dwi": dwi})

    cases = [replace(with_series(phantoms.prostate(seed=s)), name=f"p{s}") for s in (1, 2)]
    dock = make_dock(cases[0])
    choose(dock.inputs.b_values, "b = 800")
    b800 = dock.classifier.case().channels["b800"]
    np.testing.assert_allclose(b800.array, cases[0].channels["dwi"].array[..., 1])
    dock.classifier.train_on_table(table := mrs.save(cases, tmp_path / "cohort.csv"))
    settle(dock)
    assert set(dock.session.result.provenance["channels"]) == {"pet", "b800"}
    for name in ("p1", "p2"):
        mrs.viewer.open_case(dock.viewer, mrs.Annotations.of(mrs.read_cohort(table)), name)
        settle(dock)
        assert dock.session.result.name == name


def test_a_drawn_mask_bounds_the_map_and_is_no_truth(make_dock, prostate):
    dock = make_dock(replace(prostate, mask=None, truth={}, histology=None))
    click(dock.inputs.draw)
    layer = dock.viewer.layers.selection.active
    middle = np.array(layer.data.shape) // 2
    for offset in (-3, 3):
        layer.paint(middle + np.array([offset, 0, 0]), 1)
    click(dock.inputs.fill)
    settle(dock)
    click(dock.classify_button)
    settle(dock)
    assert np.count_nonzero(value_of(layer).array.any(axis=(0, 1))) == 7
    searched = dock.session.result.left_out != mrs.LeftOut.OUTSIDE_MASK
    np.testing.assert_array_equal(searched, value_of(layer).array > 0)
    assert not dock.classifier.case().truth
    flush()
    assert [file.name for file in dock.session.case.folder.glob("*.gz")] == ["mask.nii.gz"]
    layer.undo()
    assert np.count_nonzero(value_of(layer).array.any(axis=(0, 1))) == 2


def test_models_are_trained_saved_loaded_and_refuse_a_mismatch(
    make_dock, brain, tmp_path, monkeypatch, notices
):
    dock = make_dock(brain)
    table = mrs.save(phantoms.single_voxels(1.5, counts=(8, 6, 6)), tmp_path / "single.csv")
    dock.classifier.train_on_table(table)
    settle(dock)
    assert dock.session.result is None
    assert "MHz" in notices[-1].message
    assert "--" not in notices[-1].message
    assert "ticking “Go on despite a mismatch” goes on" in dock.hint.text()
    assert not dock.models.mismatch.isHidden()
    dock.models.mismatch.setChecked(True)
    click(dock.models.apply)
    settle(dock)
    shown = dock.session.result
    assert "Mismatch" in dock.result.details.text()

    path = tmp_path / "brain.mrsmodel"
    for dialog in ("file_to_save", "file_to_open"):
        monkeypatch.setattr(f"napari_mrs.viewer.docks.classify.{dialog}", lambda *_: path)
    click(dock.models.save)
    click(dock.models.load)
    settle(dock)
    assert dock.models.names.currentText() == "brain.mrsmodel"
    np.testing.assert_array_equal(run_copied_python(dock)["result"].labels, shown.labels)
    click(dock.models.learnt)
    assert dock.models.plots.count() > 0


def test_strokes_on_a_loose_scan_come_back_and_stay_off_other_patients(make_dock, prostate):
    pet = prostate.channels["pet"]
    dock = make_dock(pet)
    dab(dock, "tumour", pet.grid, (10, 10, 5))
    painted = value_of(dock.display.latest("strokes")).array
    mrs.show(dock.viewer, replace(pet, array=pet.array[::-1].copy()))
    assert not dock.classifier.case().truth
    assert dock.brushes.restore.isHidden()
    dock.viewer.layers.clear()
    mrs.show(dock.viewer, pet)
    assert not dock.brushes.restore.isHidden()
    click(dock.brushes.restore)
    np.testing.assert_array_equal(value_of(dock.display.latest("strokes")).array, painted)


def test_painting_afresh_sets_the_earlier_strokes_aside(make_dock, prostate, notices):
    pet = prostate.channels["pet"]
    dock, painted = make_dock(), []
    for voxel, restores in (((10, 10, 5), False), ((20, 20, 5), False), ((30, 10, 5), True)):
        dock.viewer.layers.clear()
        mrs.show(dock.viewer, pet)
        if restores:
            click(dock.brushes.restore)
        dab(dock, "tumour", pet.grid, voxel, np.add(voxel, [3, 0, 0]))
        painted.append(value_of(dock.display.latest("strokes")).array)
        flush()
    files = sorted(dock.session.case.folder.iterdir())
    assert [file.name for file in files] == ["earlier_1_truth.nii.gz", "truth.nii.gz"]
    np.testing.assert_array_equal([mrs.read(file).array for file in files], painted[::2])


@pytest.fixture
def stalling(registry):
    """A method that waits in `fit`, at checkpoints, until it is let go."""
    began, go, ended = Event(), Event(), Event()

    @dataclass
    class Stalling(mrs.Method):
        name, takes, labels, classes = "stalling", "volumes", "unused", ("normal", "tumour")

        def fit(self, samples):
            began.set()
            try:
                while not go.is_set():
                    mrs.checkpoint("Stalling")
                    time.sleep(0.005)
            finally:
                ended.set()

        def predict(self, features):
            return np.tile([0.0, 1.0], (len(features), 1))

    mrs.register_method(Stalling)
    assert "stalling" in methods().offers
    yield began, go, ended
    go.set()


@pytest.mark.parametrize("meanwhile", ["rename", "cancel", "remove", "other case"])
def test_a_result_lands_only_on_the_case_it_was_made_from(stalling, make_dock, prostate, meanwhile):
    began, go, ended = stalling
    case = mrs.Case("first", channels={"pet": prostate.channels["pet"]})
    dock = make_dock(case)
    layers = dock.viewer.layers
    dock.method.names.setCurrentText("stalling")
    click(dock.classify_button)
    wait_for(began.is_set)
    if meanwhile == "rename":
        layers["pet"].name = "renamed"
        go.set()
    elif meanwhile == "cancel":
        click(dock.progress.cancel)
    elif meanwhile == "remove":
        layers.remove("pet")
    else:
        mrs.show(dock.viewer, replace(case, name="second"))
    wait_for(ended.is_set)
    settle(dock)
    assert any("heatmap" in layer.name for layer in layers) == (meanwhile == "rename")


def test_work_may_end_after_all_others_have_let_go_of_its_viewer(stalling, qtbot, prostate):
    began, go, _ = stalling
    viewer = ViewerModel()
    mrs.show(viewer, prostate.channels["pet"])
    qtbot.addWidget(dock := ClassifyDock(viewer))
    settle(dock)
    dock.method.names.setCurrentText("stalling")
    click(dock.classify_button)
    wait_for(began.is_set)
    viewer = weakref.ref(viewer)
    gc.collect()
    assert viewer() is not None
    go.set()
    settle(dock)
    assert dock.hint.text().startswith("Tumour pattern")


def test_a_map_that_was_under_way_takes_the_new_palette(stalling, make_dock, prostate):
    began, go, _ = stalling
    dock = make_dock(prostate.channels["pet"])
    dock.method.names.setCurrentText("stalling")
    click(dock.classify_button)
    wait_for(began.is_set)
    dock.views.boxes["colour-blind"].setChecked(True)
    go.set()
    settle(dock)
    (shown,) = dock.display.layers("heatmap").values()
    np.testing.assert_array_equal(shown.array, mixed(dock.session.result, colour_blind=True))


def test_naparis_own_new_labels_layer_takes_the_strokes(make_dock, prostate, notices):
    dock = make_dock(prostate)
    viewer, t2 = dock.viewer, dock.viewer.layers["t2"]
    blank = np.zeros(t2.data.shape, dtype=np.uint8)
    layer = viewer.add_labels(blank.copy(), scale=t2.scale, translate=t2.translate)
    grid, tumour = prostate.truth["truth"].grid, lesions_of(prostate)
    for label, region in ((1, (prostate.mask.array > 0) & ~tumour), (2, tumour)):
        for voxel in stroke_inside(region, 8):
            layer.paint(layer.world_to_data(dock.display.world_of(grid, voxel)), label)
    settle(dock)
    assert dock.session.result.provenance["method"] == "svm"
    assert dice(dock.session.result.labels == 2, tumour) > 0.6

    viewer.add_labels(blank, scale=t2.scale, translate=t2.translate)
    assert dock.display.latest("strokes") is layer, "a second one displaces no strokes"
    assert "not used for training" in notices[-1].message


def test_the_dock_shows_what_a_script_sets(make_dock, prostate):
    dock = make_dock(prostate)
    dock.classifier.choose_method("sfcm", published=True, spacing_mm=2)
    dock.classifier.use_channel("kep", False)
    dock.classifier.use_mask(None)
    dock.classifier.set_threshold(0.7)
    assert (dock.method.names.currentText(), dock.method.published.isChecked()) == ("sfcm", True)
    assert float(dock.method.form.fields["spacing_mm"].value) == 2
    assert [name for name, tick in dock.inputs.ticks.items() if not tick.isChecked()] == ["kep"]
    assert dock.inputs.masks.currentText() == "none"
    assert dock.result.threshold.value() == pytest.approx(0.7)


def test_a_bad_setting_is_named_and_gives_no_map(make_dock, prostate, notices):
    dock = make_dock(prostate)
    dock.method.form.fields["spacing_mm"].value = "wide"
    click(dock.classify_button)
    settle(dock)
    assert dock.session.result is None
    assert notices[-1].message.startswith("spacing_mm must be")
