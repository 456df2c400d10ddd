"""The Spectrum dock in a real window, with the mouse and the keys."""

import csv
import time
from dataclasses import replace

import numpy as np
import pytest
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QFileDialog, QSlider

import napari_mrs as mrs
import napari_mrs.viewer
from napari_mrs import phantoms
from napari_mrs.viewer.docks.classify import ClassifyDock
from napari_mrs.viewer.window import dock as open_dock
from viewer_driving import (
    LEFT,
    NONE,
    click,
    drag,
    drop,
    paint,
    pixel_of,
    press,
    qt_viewer,
    settle,
    stroke_inside,
    wait_for,
)

NO_BUTTON = Qt.MouseButton.NoButton


def send(widget, kind, point, button=NO_BUTTON, held=NO_BUTTON, modifier=NONE):
    event = QMouseEvent(kind, point, widget.mapToGlobal(point), button, held, modifier)
    QApplication.sendEvent(widget, event)


def hover(dock, voxel):
    viewer = dock.viewer
    viewer.mouse_over_canvas = True
    point = QPointF(*pixel_of(viewer, dock.display.world_of(dock.picker.grid, voxel)))
    time.sleep(0.02)  # Both vispy and napari drop moves that come faster.
    send(qt_viewer(viewer).canvas.native, QEvent.Type.MouseMove, point)
    wait_for(lambda: dock.picker.voxel == voxel)
    settle(viewer)


def drag_ppm(dock, start, end, modifier=NONE):
    view = dock.plot.view
    first, last = (
        QPointF(view.mapFromScene(view.getViewBox().mapViewToScene(QPointF(ppm, 0))).x(), 60)
        for ppm in (start, end)
    )
    send(view.viewport(), QEvent.Type.MouseButtonPress, first, LEFT, LEFT, modifier)
    send(view.viewport(), QEvent.Type.MouseMove, last, NO_BUTTON, LEFT, modifier)
    settle(dock.viewer)
    live = dock.map_tab.volume
    send(view.viewport(), QEvent.Type.MouseButtonRelease, last, LEFT, NO_BUTTON, modifier)
    return live


def pick(box, text):
    box.setCurrentIndex(box.findText(text))
    box.activated.emit(box.currentIndex())


def lines(dock):
    return {series.label: series for series in dock.plot.view.shown.series}


def repeated(dock):
    """The names that the recorded Python leaves."""
    names = {"viewer": dock.viewer}
    exec(dock.session.script, names)
    return names


def test_looking_pinning_mapping_and_exporting(viewer, dock, brain, tmp_path, monkeypatch):
    assert dock.plot.heading.text() == "Open spectra first."
    mrs.show(viewer, brain)
    settle(viewer)
    pick(dock.views, "Spectrum")
    grid, prepared = brain.spectra.grid, mrs.preprocess(brain.spectra)
    assert qt_viewer(viewer).window().size().toTuple() == (1366, 768)
    assert qt_viewer(viewer).canvas.native.height() > 340 and dock.plot.view.height() > 250

    for voxel in ((2, 3, 0), (12, 14, 0)):
        hover(dock, voxel)
        assert np.allclose(lines(dock)[""].y, prepared.spectrum[voxel].real, atol=1e-5)
    assert dock.plot.view.getViewBox().xInverted()
    assert dock.plot.view.getAxis("top").isVisible()

    drag(viewer, grid, (12, 14, 0))
    drag(viewer, grid, (3, 3, 0), (5, 3, 0), (8, 3, 0))  # which pans, and pins nothing
    hover(dock, (6, 6, 0))
    press(viewer, Qt.Key.Key_K)
    hover(dock, (2, 3, 0))
    assert list(lines(dock)) == ["", "voxel 12, 14, 0", "voxel 6, 6, 0"]
    viewer.mouse_over_canvas = False
    assert dock.plot.heading.text().startswith("Voxel 6, 6, 0 (pinned)")
    pins = [ends.mean(axis=(0, 1)) for ends, _, bold in dock.display.grid_overlay.lines if bold]
    assert np.allclose(pins, dock.display.world_of(grid, dock.picker.pins)[:, :0:-1])

    live = drag_ppm(dock, 3.3, 3.1)
    assert dock.map_tab.ranges == [pytest.approx((3.1, 3.3), abs=0.021)]
    assert np.allclose(live.array, mrs.peak_map(prepared, live.name).array, equal_nan=True)
    drag_ppm(dock, 2.1, 1.9, Qt.KeyboardModifier.ShiftModifier)
    ratio = drag_ppm(dock, 2.0, 3.0)  # which moves the denominator
    assert dock.map_tab.ranges[1] == pytest.approx((2.9, 3.1), abs=0.031)
    (layer,) = dock.display.layers("map")
    assert mrs.viewer.value_of(layer) is ratio and not viewer.layers["spectra"].visible
    repeated(dock)
    assert np.array_equal(mrs.viewer.value_of(dock.display.latest("map")).array, ratio.array, True)
    viewer.layers.remove(dock.display.latest("map"))

    dock.tabs.setCurrentWidget(dock.map_tab)
    dock.map_tab.names.lineEdit().selectAll()
    QTest.keyClicks(dock.map_tab.names, "Cho / NAA")
    QTest.keyClick(dock.map_tab.names, Qt.Key.Key_Return)
    layer.name = "renamed"
    assert np.allclose(
        dock.map_tab.volume.array, mrs.peak_map(prepared, "cho/naa").array, equal_nan=True
    )
    viewer.layers.remove(layer)
    assert dock.map_tab.names.currentText() == "none" and viewer.layers["spectra"].visible

    answer = str(tmp_path / "plot"), "Numbers (*.csv)"
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: answer)
    click(dock.export)
    settle(viewer)
    exported = (tmp_path / "plot.csv").read_text()
    assert exported.startswith('ppm,"voxel 6, 6, 0","voxel 12, 14, 0"')
    (tmp_path / "plot.csv").unlink()
    repeated(dock)
    assert (tmp_path / "plot.csv").read_text() == exported

    def white_pixels():
        return (viewer.screenshot(flash=False)[..., :3].min(axis=-1) > 215).sum()

    dock.small.setChecked(False)
    dock.small.setChecked(True)  # which zooms in
    with_spectra = white_pixels()
    dock.small.setChecked(False)
    assert with_spectra > white_pixels() + 5000
    viewer.theme = "light"
    assert dock.plot.view.grab().toImage().pixelColor(2, 2).lightness() > 200


def test_painting_explaining_and_correcting(viewer, dock, brain):
    classify = qt_viewer(viewer).window().findChild(ClassifyDock)
    mrs.show(viewer, brain)
    settle(viewer)
    pick(dock.views, "Why this class")
    assert "Classify dock first" in dock.plot.heading.text()
    truth, grid = brain.truth["truth"], brain.spectra.grid
    for label, name in enumerate(truth.classes, start=1):
        paint(viewer, classify, name, grid, *stroke_inside(truth.array == label, 4))
    settle(viewer)
    assert dock.picker.pins == ()

    voxel = tuple(map(int, stroke_inside(truth.array == 3, 0)[0]))
    hover(dock, (2, 3, 0))
    hover(dock, voxel)
    assert {"spectrum", "fit", "high", "residual"} <= lines(dock).keys()
    assert " high " in dock.plot.heading.text()
    pick(dock.views, "Among the training voxels")
    settle(viewer)
    assert list(lines(dock)) == ["this voxel", *truth.classes]
    pick(dock.views, "Spectrum")
    settle(viewer)
    assert list(lines(dock)) == ["", *truth.classes]

    voxel = (3, 4, 0)
    hover(dock, voxel)
    press(viewer, Qt.Key.Key_K)
    hover(dock, (3, 1, 0))  # on the way to the dock
    viewer.mouse_over_canvas = False
    dock.tabs.setCurrentWidget(dock.correct_tab)
    before = dock.session.case.made_by[1].prepared
    slider, unturned = dock.correct_tab.sliders["phase_deg"], lines(dock)["voxel 3, 4, 0"].y
    settle(viewer)
    groove = slider.findChild(QSlider)
    middle = QPointF(groove.rect().center())
    send(groove, QEvent.Type.MouseButtonPress, middle, LEFT, LEFT)
    send(groove, QEvent.Type.MouseMove, middle + QPointF(25, 0), NO_BUTTON, LEFT)
    assert not np.allclose(lines(dock)["voxel 3, 4, 0"].y, unturned, atol=0.01)
    assert dock.session.case.spectra.corrections is None
    send(groove, QEvent.Type.MouseButtonRelease, middle + QPointF(25, 0), LEFT)
    assert dock.session.case.spectra.corrections.phase_deg[voxel] == slider.value() > 30
    slider.setValue(90)
    settle(viewer)
    after = dock.session.case.made_by[1].prepared
    turned = after.maps["phase_deg"] - before.maps["phase_deg"]
    assert turned[voxel] % 360 == pytest.approx(270) and np.count_nonzero(turned) == 1
    given = after.voxels.values[after.row_at(voxel)]
    assert np.allclose(lines(dock)["voxel 3, 4, 0"].y, given, atol=1e-5)
    assert dock.session.script.endswith("correct(viewer, (3, 4, 0), phase_deg=90.0)\n")

    click(dock.correct_tab.keep)
    settle(viewer)
    assert dock.session.result.left_out[voxel] == mrs.LeftOut.REJECTED_BY_HAND
    assert "left out: rejected by hand" in dock.plot.heading.text()
    assert dock.correct_tab.keep.text() == "Restore"
    click(dock.correct_tab.reset)
    settle(viewer)
    assert dock.session.case.spectra.corrections is None and dock.session.result.labels[voxel] == 1


def test_the_docks_share_one_preparation(viewer, dock, brain, monkeypatch):
    model = mrs.train("smm", phantoms.single_voxels(3, counts=(6, 6, 6)), broadening_hz=2)
    expected, prepare, asked = mrs.apply(model, brain), mrs.spectra.prepare, []
    monkeypatch.setattr(
        mrs.spectra, "prepare", lambda *given: asked.append(given[1]) or prepare(*given)
    )
    classify = qt_viewer(viewer).window().findChild(ClassifyDock)
    mrs.show(viewer, brain)
    settle(viewer)
    for label, name in ((1, "normal"), (3, "high")):
        ends = stroke_inside(brain.truth["truth"].array == label, 4)
        paint(viewer, classify, name, brain.spectra.grid, *ends)
    settle(viewer)
    assert dock.session.result and len(asked) == 1
    classify.classifier.use_model("another preparation", model)
    settle(viewer)
    assert asked[1:] == [model.method.preparation]
    np.testing.assert_array_equal(dock.session.result.probabilities, expected.probabilities)


def test_nothing_of_one_patient_stays_on_the_next(viewer, dock, brain, notices):
    other = phantoms.brain(seed=5, grade="low")
    mrs.show(viewer, brain)
    settle(viewer)
    pick(dock.map_tab.names, "cho/naa")
    drag(viewer, brain.spectra.grid, (3, 3, 0))
    dock.correct_tab.sliders["shift_ppm"].setValue(0.1)
    assert dock.spectra.worker.busy
    mrs.show(viewer, other)
    assert not dock.display.layers("map") and dock.plot.view.shown is None
    settle(viewer)
    assert dock.picker.pins == () and dock.session.case.spectra.corrections is None
    (layer,) = dock.display.layers("map")
    expected = mrs.peak_map(other.spectra, "cho/naa").array
    assert np.allclose(mrs.viewer.value_of(layer).array, expected, equal_nan=True)

    dock.map_tab.names.setEditText("choline")
    QTest.keyClick(dock.map_tab.names, Qt.Key.Key_Return)
    assert "peak must be one of" in notices[-1].message
    assert dock.map_tab.names.currentText() == "cho/naa"
    click(dock.map_tab.keep)
    pick(dock.map_tab.names, "SNR")
    assert [x.name for x in dock.display.layers("map") if x.visible] == ["SNR"]
    pick(dock.map_tab.names, "none")
    assert list(dock.display.layers("map")) == [layer] and layer.visible

    qt_viewer(viewer).canvas.native.makeCurrent()
    dock.correct_tab.sliders["shift_ppm"].setValue(0.1)
    viewer.layers.clear()
    settle(viewer)
    assert (
        not viewer.layers and not dock.display.grid_overlay.lines and dock.plot.view.shown is None
    )
    click(dock.export)
    assert "no plot to export" in notices[-1].message

    viewer.window.remove_dock_widget(dock)
    mrs.show(viewer, replace(brain, anatomy=None))
    drag(viewer, brain.spectra.grid, (3, 3, 0))
    assert not dock.spectra.worker.busy and not dock.display.grid_overlay.lines


def test_real_single_voxels_with_an_edit_and_a_water_reference(viewer, dock, data, monkeypatch):
    edited = data / "spectra/higher_dims/example_1.nii.gz"
    drop(viewer, edited)
    settle(viewer)
    assert list(lines(dock)) == ["edit ON", "edit OFF"]
    assert "choose the edit" in dock.plot.heading.text() and dock.scan_tab.isVisible()
    pick(dock.scan_tab.entries["edit"], "OFF")
    pick(dock.views, "Spectrum")
    settle(viewer)
    expected = mrs.preprocess(mrs.read(edited, select={"edit": "OFF"})).spectrum[0, 0, 0].real
    assert np.allclose(lines(dock)[""].y, expected, atol=1e-4)
    (box,) = (ends for ends, _, bold in dock.display.grid_overlay.lines if bold)
    assert np.ptp(box.reshape(-1, 2), axis=0) == pytest.approx([20, 20])

    scan, water = (data / f"spectra/philips_svs/sub-01_PRESS_35_{n}.sdat" for n in ("act", "ref"))
    drop(viewer, scan)
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(water), ""))
    pick(dock.scan_tab.water, "from a file…")
    settle(viewer)
    expected = mrs.preprocess(mrs.read(scan, water=water)).spectrum[0, 0, 0].real
    assert np.allclose(lines(dock)[""].y, expected, atol=1e-4)
    pick(dock.stages, "water")
    dock.parts.setCurrentText("magnitude")
    assert lines(dock)[""].x[lines(dock)[""].y.argmax()] == pytest.approx(4.65, abs=0.1)


def type_into(field, text):
    field.selectAll()
    QTest.keyClicks(field, text)
    QTest.keyClick(field, Qt.Key.Key_Return)


def cells(dock):
    table = dock.plot.table.cells
    rows = ([table.item(i, j).text() for j in range(4)] for i in range(table.rowCount()))
    return {name: rest for name, *rest in rows}


def test_a_single_voxel_opens_as_its_fit_and_exports_its_table(viewer, dock, tmp_path, monkeypatch):
    scan = replace(phantoms.single_voxels(3, counts=(1, 1, 1))[0].spectra, echo_time=None)
    mrs.show(viewer, scan)
    settle(viewer)
    assert qt_viewer(viewer).window().size().toTuple() == (1366, 768)
    assert {"data", "fit", "baseline", "residual"} <= lines(dock).keys()
    table = dock.plot.table.cells
    assert table.isVisible() and table.width() > 240 and dock.plot.view.height() > 300
    QTest.mouseClick(table.viewport(), LEFT, pos=table.visualItemRect(table.item(1, 0)).center())
    choline = lines(dock)["tCho"].y - lines(dock)["baseline"].y
    assert lines(dock)["tCho"].x[choline.argmax()] == pytest.approx(3.21, abs=0.02)

    dock.tabs.setCurrentWidget(dock.scan_tab)
    type_into(dock.scan_tab.echo_time, "45 ms")
    settle(viewer)
    maps = mrs.metabolite_maps(replace(scan, echo_time=0.045))
    ratio, sd = (maps[key].array.item() for key in ("tnaa_tcr", "tnaa_tcr_sd"))
    assert cells(dock)["tNAA"][0] == f"{ratio:.2f} ± {sd:.2f}"
    assert dock.spectra.inspection.prepared.metabolites.method["echo_time"] == 0.045

    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "table"), ""))
    click(dock.export_table)
    settle(viewer)
    rows = {row["quantity"]: row for row in csv.DictReader((tmp_path / "table.csv").open())}
    assert float(rows["tNAA/tCr"]["value"]) == pytest.approx(ratio, rel=1e-3)

    viewer.layers.clear()
    mrs.show(viewer, replace(scan))
    settle(viewer)
    assert mrs.viewer.spectra_of(viewer).echo_time == 0.045


def test_the_excited_box_is_found_dragged_and_typed(viewer, dock, notices, tmp_path, monkeypatch):
    scan = phantoms.whole_head(grade="low").spectra
    mrs.show(viewer, scan)
    settle(viewer)
    tab = dock.scan_tab
    dock.tabs.setCurrentWidget(tab)
    found = scan.with_excited(tab.box.placeholderText().removeprefix("found: ")).excited
    assert np.linalg.norm(found[:3, :2], axis=0) == pytest.approx([90, 110], abs=21)

    click(tab.drag)
    drag(viewer, scan.grid, (13, 6, 0), (10, 10, 0), (6, 15, 0))
    settle(viewer)
    assert tab.box.text() == "6-13,6-15,0-0" and viewer.scene.camera.mouse_pan
    assert dock.spectra.inspection.left_out((5, 10, 0)) == mrs.LeftOut.OUTSIDE_EXCITED_BOX
    type_into(tab.box, "wide")
    assert "110x110x36" in notices[-1].message and tab.box.text() == "6-13,6-15,0-0"
    type_into(tab.box, "90 x 110")
    settle(viewer)
    stated = scan.with_excited("90x110")
    assert np.allclose(mrs.viewer.spectra_of(viewer).excited, stated.excited)

    dock.plot.table.cells.selectRow(3)
    click(dock.map_metabolite)
    expected = mrs.metabolite_maps(stated)["glx_tcr"].array
    assert np.allclose(dock.map_tab.volume.array, expected, equal_nan=True)
    answer = str(tmp_path / "all.csv"), "Every voxel (*.csv)"
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: answer)
    click(dock.export_table)
    settle(viewer)
    rows = list(csv.DictReader((tmp_path / "all.csv").open()))
    assert sum(not row["left_out"] for row in rows) == np.isfinite(expected).sum()

    click(qt_viewer(viewer).window().findChild(ClassifyDock).classify_button)
    settle(viewer)
    pick(dock.map_tab.names, "cni")
    assert np.allclose(dock.map_tab.volume.array, dock.session.result.maps["cni"], equal_nan=True)


def test_a_basis_file_is_used_by_the_dock_and_the_methods(viewer, dock, data, monkeypatch):
    folder = data / "spectra/fitting_challenge"
    scan = mrs.read(folder / "lcmodel/dataset1.RAW", mhz=123.2, dwell=1 / 4000, echo_time=0.03)
    mrs.show(viewer, scan)
    settle(viewer)
    before, basis = cells(dock), next(folder.rglob("*.BASIS"))
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(basis), ""))
    pick(dock.scan_tab.basis, "from a file…")
    settle(viewer)
    expected = mrs.metabolite_maps(scan, basis)["tnaa_tcr"].array.item()
    assert cells(dock) != before and cells(dock)["tNAA"][0].startswith(f"{expected:.2f}")
    (row,) = mrs.apply("cni", mrs.viewer.case_of(viewer)).voxels
    assert row["tnaa_tcr"] == pytest.approx(expected, abs=1e-4)


def test_the_grid_is_cleared_for_a_removed_dock_but_not_on_a_canvas_that_is_gone(viewer, brain):
    mrs.show(viewer, brain)
    settle(viewer)
    dock = open_dock(viewer, "Spectrum")
    overlay = dock.display.grid_overlay
    dock.on_close.close()  # as when the whole window is destroyed
    assert overlay.lines
    viewer.window.remove_dock_widget(dock)
    assert not overlay.lines
