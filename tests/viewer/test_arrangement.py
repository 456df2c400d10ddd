"""What a real window shows for each kind of case, whatever the order of its files."""

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QAbstractButton, QDockWidget, QFileDialog, QPushButton

import napari_mrs as mrs
from napari_mrs import phantoms
from napari_mrs.viewer.display import Display
from napari_mrs.viewer.docks.classify import ClassifyDock
from napari_mrs.viewer.docks.lesions import LesionsDock
from napari_mrs.viewer.widgets import Dock
from viewer_driving import click, drop, press, qt_viewer, settle

OURS = {"Start", "Classify", "Lesions", "Cohort", "Maps", "Spectrum", "Voxel", "Planes"}


def docks_shown(viewer):
    frames = qt_viewer(viewer).window().findChildren(QDockWidget)
    return {frame.windowTitle() for frame in frames if frame.isVisible()} & OURS


def clipped_buttons(dock):
    buttons = (x for x in dock.findChildren(QPushButton) if x.isVisible())
    return [x.text() for x in buttons if x.fontMetrics().horizontalAdvance(x.text()) > x.width()]


def test_spectra_and_their_image_in_either_order_to_a_report(viewer, brain, tmp_path, monkeypatch):
    files = [
        mrs.save(brain.spectra, tmp_path / "mrsi.nii"),
        mrs.save(brain.anatomy, tmp_path / "t1.nii"),
    ]
    classify, seen = qt_viewer(viewer).window().findChild(ClassifyDock), []
    assert docks_shown(viewer) == {"Start", "Classify", "Cohort", "Maps"}
    for order in (files, files[::-1]):
        viewer.layers.clear()
        for file in order:
            drop(viewer, file)
        layers = [(layer.name, layer.visible, layer.opacity) for layer in viewer.layers]
        seen.append((layers, classify.classifier.choice, classify.hint.text(), docks_shown(viewer)))
    assert seen[0] == seen[1] and viewer.layers["mrsi"].opacity < 0.3
    assert classify.classifier.method.takes == "spectra" and "Spectrum" in docks_shown(viewer)

    classify.classifier.use_model(
        "smm", mrs.train("smm", phantoms.single_voxels(3, counts=(8, 6, 6)))
    )
    settle(viewer)
    finding = mrs.finding_of(classify.session.result)
    assert classify.hint.text().split() == f"{finding}.".split() and not clipped_buttons(classify)
    opened = []
    monkeypatch.setattr("qtpy.QtGui.QDesktopServices.openUrl", opened.append)
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "case"), ""))
    assert not classify.result.report.visibleRegion().isEmpty()
    click(classify.result.report)
    settle(viewer)
    assert [url.toLocalFile() for url in opened] == [str(tmp_path / "case.html")]
    assert finding.text in (tmp_path / "case.html").read_text("utf-8")


def test_images_in_either_order_and_the_report_of_their_corrected_outline(
    viewer, prostate, tmp_path, notices
):
    files = [mrs.save(prostate.channels[x], tmp_path / f"{x}.nii") for x in ("t2", "pet", "adc")]
    window = qt_viewer(viewer).window()
    classify, lesions = window.findChild(ClassifyDock), window.findChild(LesionsDock)
    for order in (files, files[::-1]):
        viewer.layers.clear()
        drop(viewer, *order)
        assert list(classify.classifier.case().channels) == ["pet", "t2", "adc"]
        assert [layer.name for layer in viewer.layers if layer.visible] == ["t2", "pet"]
    assert docks_shown(viewer) == {"Classify", "Lesions", "Maps", "Planes"}
    assert classify.method.names.findText("svm") >= 0 > classify.method.names.findText("smm")

    lesions.outliner.adopt("acceptance", prostate.truth["truth"])
    mrs.viewer.edit_outline(viewer, mrs.grown, mm=4)
    settle(viewer)
    assert not clipped_buttons(lesions)
    page = mrs.viewer.save_report(viewer, tmp_path / "report.html").read_text("utf-8")
    assert f"{mrs.viewer.lesions_of(viewer)[0]['volume_ml']:.3g}" in page

    viewer.add_image(np.zeros((4, 4)))
    viewer.add_points(ndim=3)
    settle(viewer)
    assert notices == [], "napari warns of layers whose units differ"


def test_a_table_of_spectra_opens_as_a_list(viewer, tmp_path):
    ppm = np.linspace(4, 0.2, 200)
    peaks = [np.exp(-(((ppm - at) / 0.04) ** 2)) for at in (2.01, 3.2)]
    table = tmp_path / "spectra.csv"
    np.savetxt(table, np.c_[ppm, *peaks], delimiter=",", header="ppm,a,b", comments="")
    drop(viewer, table)
    assert docks_shown(viewer) == {"Classify", "Cohort", "Spectrum"}
    press(viewer, Qt.Key.Key_PageDown)
    settle(viewer)
    case = Display.of(viewer).session.case
    assert (
        case.name == "b" and abs(case.spectra.ppm[case.spectra.spectrum.real.argmax()] - 3.2) < 0.02
    )


def test_every_tooltip_of_a_button_is_one_line(viewer):
    docks = viewer.window.main_menu.parentWidget().findChildren(Dock)
    tips = [x.toolTip() for dock in docks for x in dock.findChildren(QAbstractButton)]
    assert len(tips) > 50 and [tip for tip in tips if "\n" in tip] == []
