"""The Maps dock in a real window, on planted images."""

from dataclasses import replace
from threading import Event

import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QFileDialog

import napari_mrs as mrs
import napari_mrs.viewer
from dicom_images import OBLIQUE, classic, pet, saved
from napari_mrs.viewer.widgets.forms import Questions
from napari_mrs.volumes import SpoiledGradientEcho, Tofts, parker
from viewer_driving import click, drag, drop, qt_viewer, settle, wait_for


def turn_to(maps, page):
    maps.jobs.setCurrentIndex(maps.pages.index(page))
    return page


def fill(page, **texts):
    for name, text in texts.items():
        QTest.keyClicks(page.numbers.fields[name].native, text)


def shown(viewer, name):
    return mrs.viewer.value_of(viewer.layers[name])


def repeat(maps):
    exec(maps.session.script, {"viewer": maps.viewer})


def dce_series():
    """Tissue with a Ktrans of 0.3 and an artery, fed by half of Parker's curve."""
    times, fine = np.arange(0, 240, 3.0), np.arange(0, 300, 0.25)
    blood = 0.5 * parker(fine - 30)
    tissue = Tofts(fine, blood / 0.58).curve(0.3, 0.8, times)
    array = np.empty((12, 12, 3, len(times)), np.float32)
    array[:] = 100 * SpoiledGradientEcho(1.4, 0.004, 15, 4).enhancement(tissue)[0]
    in_blood = SpoiledGradientEcho(1.65, 0.004, 15, 4).enhancement(np.interp(times, fine, blood))
    array[:6] = 100 * in_blood[0]
    header = {"repetition_time": 0.004, "flip_deg": 15, "tesla": 3}
    return mrs.Volume(array, OBLIQUE, times=tuple(times), header=header, name="dce")


def test_tofts_with_a_painted_artery_and_the_fit_under_the_cursor(viewer, maps, dock, notices):
    page, series = turn_to(maps, maps.tofts), dce_series()
    click(page.make)
    assert "Open a DCE series first" in notices[-1].message
    mrs.show(viewer, series)
    click(page.make)
    settle(viewer)
    assert "give “Tissue T1, ms”" in page.message.text()

    mrs.show(viewer, mrs.Volume(np.full((12, 12, 3), 1400.0), OBLIQUE, name="t1"))
    page.t1_map.pick(viewer.layers["t1"])
    click(page.make)
    settle(viewer)
    assert shown(viewer, "ktrans").array[9, 6, 1] < 0.2  # Parker's curve is twice too high
    assert "Assumed: Relaxivity 4, Haematocrit 0.42, Parker's" in page.message.text()

    click(page.paint)
    assert [layer.name for layer in viewer.layers if layer.visible] == ["dce", "artery"]
    drag(viewer, series.grid, (2, 4, 1), (2, 7, 1))
    viewer.layers["artery"].name = "iliac"
    click(page.make)
    settle(viewer)
    ktrans = shown(viewer, "ktrans")
    assert ktrans.array[9, 6, 1] == pytest.approx(0.3, rel=0.05)
    assert list(mrs.viewer.case_of(viewer).channels) == ["t1", "ktrans", "kep"]
    repeat(maps)
    assert np.array_equal(shown(viewer, "ktrans").array, ktrans.array)

    dock.display.point_at(series.grid, (9, 6, 1))
    settle(viewer)
    measured, fit = dock.plot.view.shown.series
    assert np.array_equal(measured.y, series.array[9, 6, 1])
    assert np.interp(measured.x, fit.x, fit.y) == pytest.approx(measured.y, rel=0.03)
    assert f"Voxel 9, 6, 1  ·  Ktrans {ktrans.array[9, 6, 1]:.3g}/min" in dock.plot.heading.text()

    fill(page, haematocrit="0.3")
    click(page.make)
    mrs.show(viewer, mrs.Case("next", channels={"dce": replace(series, array=series.array + 1)}))
    settle(viewer)
    assert [item.name for item in maps.display.layers().values()] == ["dce"]
    assert page.numbers.settings() == {}


def test_tofts_asks_whether_a_table_is_of_blood_or_plasma(viewer, maps, tmp_path, monkeypatch):
    def choose_plasma(dialog):
        dialog.fields["aif_kind"].setCurrentText("plasma")
        return True

    page, fine = turn_to(maps, maps.tofts), np.arange(0, 300, 0.5)
    np.savetxt(path := tmp_path / "aif.txt", np.c_[fine, 0.5 * parker(fine - 30) / 0.58])
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(path), ""))
    monkeypatch.setattr(Questions, "exec", choose_plasma)
    series = dce_series()
    mrs.show(viewer, replace(series, array=series.array[6:]))
    page.input.setCurrentIndex(1)
    page.input.activated.emit(1)
    fill(page, t1_ms="1400")
    click(page.make)
    settle(viewer)
    assert shown(viewer, "ktrans").array[3, 6, 1] == pytest.approx(0.3, rel=0.05)
    assert "aif_kind='plasma'" in maps.session.script


def test_adc_suv_and_seg_from_dicom(viewer, maps, tmp_path, monkeypatch, notices):
    images = {f"b{b}": np.full((8, 8, 4), 900 * np.exp(-b * 1.1e-3)) for b in (50, 400, 800)}
    images |= {"adc": np.full((8, 8, 4), 5.0)}
    mrs.show(viewer, mrs.Case(channels={n: mrs.Volume(a, OBLIQUE) for n, a in images.items()}))
    strokes = mrs.viewer.start_painting(viewer, "normal, tumour")
    strokes.selected_label = 2
    drag(viewer, shown(viewer, "adc").grid, (2, 2, 1), (5, 2, 1))
    QTest.keyClicks(maps.adc.b_values, "50; 400 800")
    for _ in range(2):
        click(maps.adc.make)
        settle(viewer)
    assert np.allclose(shown(viewer, "adc_derived").array, 1100, rtol=1e-3)
    assert (shown(viewer, "adc").array == 5).all() and len(viewer.layers) == 6
    assert maps.display.latest("strokes") is strokes

    activity = np.full((8, 8, 4), 5000, np.uint16)
    folder = saved(tmp_path / "dicom", pet(activity, number=1, PatientWeight=None))
    page = turn_to(maps, maps.suv)
    page.dicom.set(folder)
    click(page.make)
    settle(viewer)
    assert "PatientWeight" in page.message.text().replace(" ", "").replace("'s", "")
    fill(page, weight_kg="105")
    click(page.make)
    settle(viewer)
    assert np.allclose(shown(viewer, "suv").array, 3, rtol=1e-3)
    assert maps.display.latest("strokes") is strokes, "it lies on the grid of this case"
    page.dicom.set(tmp_path)
    assert page.numbers.settings() == {}  # or one patient's weight would go to the next

    def choose_the_last(dialog):
        dialog.fields["select.series"].setCurrentIndex(1)
        return True

    page, seg = turn_to(maps, maps.seg), tmp_path / "seg.dcm"
    click(page.export)
    assert "DICOM series that the labels belong to" in notices[-1].message
    page.dicom.set(saved(tmp_path / "two", *(classic(activity, number=n) for n in (1, 2))))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(seg), ""))
    monkeypatch.setattr(Questions, "exec", choose_the_last)
    click(page.export)
    settle(viewer)
    painted = mrs.viewer.value_of(strokes)
    written = mrs.on_grid(mrs.read(seg), painted.grid, labels=True)
    assert painted.array.any() and np.array_equal(written.array > 0, painted.array > 0)
    seg.unlink()
    repeat(maps)
    assert seg.exists()


def test_a_nudge_a_match_and_a_reset(viewer, maps, prostate, notices, monkeypatch):
    fixed = mrs.on_grid(prostate.channels["t2"], prostate.channels["t2"].grid.with_spacing(2))
    astray = replace(fixed, affine=fixed.affine + np.outer([6, -4, 0, 0], [0, 0, 0, 1]))
    mrs.show(viewer, mrs.Case(channels={"t2": fixed, "later": replace(astray, array=-fixed.array)}))
    page = turn_to(maps, maps.register)

    def error_mm():
        return (shown(viewer, "later").grid.corners - fixed.grid.corners).mean(axis=0)

    for _ in range(4):
        QTest.keyClick(page.shifts[0], Qt.Key.Key_Down)
    settle(viewer)
    assert error_mm() == pytest.approx([4, -4, 0], abs=1e-6) and viewer.layers["later"].visible
    click(page.match)
    settle(viewer)
    assert np.abs(error_mm()).max() < 0.5 and page.shifts[0].value() == 0
    assert mrs.viewer.case_of(viewer).channels["later"] is shown(viewer, "later")
    click(page.reset)
    assert error_mm() == pytest.approx([6, -4, 0], abs=1e-6)

    began, removed = Event(), Event()

    def match_after_the_removal(moving, *_, **__):
        began.set()
        removed.wait(120)
        return moving

    monkeypatch.setattr("napari_mrs.viewer.docks.maps.register", match_after_the_removal)
    click(page.match)
    wait_for(began.is_set)
    qt_viewer(viewer).canvas.native.makeCurrent()
    viewer.layers.remove("later")
    removed.set()
    assert not maps.worker.busy and "stopped its work" in notices[-1].message
    settle(viewer)
    assert [layer.name for layer in viewer.layers] == ["t2"]


def test_maps_move_with_their_series_and_strokes_hold_their_image(model_viewer):
    viewer, series = model_viewer, dce_series()
    (dce,), (t2,) = (
        mrs.show(viewer, image)
        for image in (series, mrs.Volume(series.array[..., 0], OBLIQUE, name="t2"))
    )
    (ktrans,) = mrs.viewer.show_derived(
        viewer, replace(shown(viewer, "t2"), name="ktrans"), source=dce
    )
    artery = mrs.viewer.paint_artery(viewer, dce)
    mrs.viewer.start_painting(viewer, "normal, tumour").paint((1, 5, 5), 2)
    moved = OBLIQUE + 4 * np.eye(4, k=3)
    mrs.viewer.replace_image(viewer, dce, replace(series, affine=moved))
    for layer, affine in ((ktrans, moved), (artery, moved), (t2, OBLIQUE)):
        assert np.array_equal(mrs.viewer.value_of(layer).affine, affine)
    with pytest.raises(mrs.InputError, match="strokes lie on t2"):
        mrs.viewer.replace_image(viewer, t2, replace(shown(viewer, "t2"), affine=moved))


def test_the_suv_of_another_patient_starts_a_new_case(viewer, maps, tmp_path):
    activity = np.full((8, 8, 4), 5000, np.uint16)
    drop(viewer, saved(tmp_path / "t2", classic(activity)))
    page = turn_to(maps, maps.suv)
    for patient, channels in (({}, ["t2", "suv"]), ({"PatientID": "other"}, ["suv"])):
        page.dicom.set(saved(tmp_path / f"pet{len(patient)}", pet(activity, **patient)))
        for _ in range(2 - len(patient)):
            click(page.make)
            settle(viewer)
        assert list(mrs.viewer.case_of(viewer).channels) == channels


def test_a_real_dce_series(viewer, maps, data):
    folder = data / "imaging/prostate/ProstateX0000"
    drop(viewer, folder / "dce.nii.gz", folder / "mask.nii.gz")
    page = turn_to(maps, maps.tofts)
    fill(page, t1_ms="1600", tr_ms="3", flip_deg="14")
    click(page.make)
    settle(viewer)
    assert 0.05 < np.nanmedian(shown(viewer, "ktrans").array) < 0.5
    assert [each.label for each in mrs.viewer.voxel_plot(viewer, (64, 67, 8), "curve").series] == [
        "measured",
        "Tofts fit",
    ]
