import csv
import shutil
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from napari.layers import Image, Labels
from npe2 import PluginManager
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QApplication

import napari_mrs as mrs
from dicom_images import OBLIQUE, classic, noise, saved
from napari_mrs import phantoms
from napari_mrs.data.palette import unfamiliar_colour
from napari_mrs.viewer import case_of, current_result, value_of
from napari_mrs.viewer.display import Display
from napari_mrs.viewer.plugin import get_reader, one_path_a_scan
from napari_mrs.viewer.widgets.forms import Questions
from viewer_driving import drop


@pytest.fixture(scope="module")
def brain_model():
    return mrs.train("smm", phantoms.single_voxels(3, counts=(20, 15, 15)))


def legend(viewer):
    overlays = viewer.canvas.overlays.items()
    return {o.text: o.color for n, o in overlays if "bottom" in n and o.visible}


def test_samples_open_as_cases(model_viewer):
    display = Display.of(model_viewer)
    model_viewer.open_sample("napari-mrs", "brain")
    assert case_of(model_viewer).spectra.simulated
    model_viewer.open_sample("napari-mrs", "prostate")
    case = case_of(model_viewer)
    assert case.spectra is None, "the brain is another patient"
    assert set(case.channels) == {"t2", "adc", "ktrans", "kep", "pet"}
    assert not case.truth, "a reference outline is shown, and never learnt from unasked"
    assert [layer.name for layer in model_viewer.layers if layer.visible] == ["t2", "pet", "mask"]
    assert model_viewer.layers["pet"].colorbar.visible
    assert "PET: SUV" in legend(model_viewer)
    assert display.session.case.name == case.name


def test_a_result_has_a_heatmap_labels_and_a_legend(model_viewer, brain, brain_model, tmp_path):
    result = mrs.apply(brain_model, brain)
    left_out = result.left_out.copy()
    left_out[0, 0] = mrs.LeftOut.UNFAMILIAR
    result = replace(result, left_out=left_out)
    mrs.show(model_viewer, brain)
    heatmap, labels = mrs.show(model_viewer, result)
    assert (type(heatmap), type(labels)) == (Image, Labels)
    assert "simulated" in heatmap.name
    assert "simulated" in labels.name
    assert current_result(model_viewer) is result

    def colour(voxel):
        world = Display.of(model_viewer).world_of(result.grid, voxel)
        return heatmap.data[tuple(np.round(heatmap.world_to_data(world)).astype(int))][:3]

    surest = np.nan_to_num(result.probabilities)[1:].reshape(-1, 3).argmax(axis=0)
    voxels = np.transpose(np.unravel_index(surest, result.labels[1:].shape)) + np.array([1, 0, 0])
    assert [colour(voxel).argmax() for voxel in voxels] == [1, 2, 0]  # green, blue, red
    np.testing.assert_array_equal(colour((0, 0, 0)), 255 * np.array(unfamiliar_colour(False)))
    expected = {"● normal", "● low", "● high", "● unfamiliar", "Model trained on simulated data"}
    assert set(legend(model_viewer)) == expected

    labels.save(str(tmp_path / "labels.nii.gz"))
    heatmap.save(str(tmp_path / "heatmap.nii.gz"))
    saved = mrs.read(tmp_path / "labels.nii.gz")
    np.testing.assert_array_equal(saved.array, result.labels)
    assert saved.grid.matches(result.grid)
    assert (saved.classes, saved.simulated) == (result.classes, True)
    assert nib.load(tmp_path / "heatmap.nii.gz").shape == result.probabilities.shape

    model_viewer.open(tmp_path / "labels.nii.gz", plugin="napari-mrs")
    assert not case_of(model_viewer).truth, "a model's own labels are not strokes"

    model_viewer.layers.clear()
    reopened = model_viewer.open(mrs.save(result, tmp_path / "result"), plugin="napari-mrs")
    np.testing.assert_array_equal(value_of(reopened[1]).labels, result.labels)


def test_an_outline_named_like_a_mask_does_not_bound_the_work(model_viewer, prostate, tmp_path):
    outline = mrs.Volume((prostate.mask.array > 0).astype(np.float32), prostate.mask.affine)
    for name, volume in (("pet", prostate.channels["pet"]), ("pet_mask", outline)):
        model_viewer.open(mrs.save(volume, tmp_path / f"{name}.nii"), plugin="napari-mrs")
    case = case_of(model_viewer)
    assert (list(case.channels), case.mask) == (["pet"], None)
    assert case_of(model_viewer, mask="pet_mask").mask.array.sum() == outline.array.sum()


def test_a_mask_stored_with_a_scale_factor_is_not_lost(model_viewer, prostate):
    mask = replace(prostate.mask, array=(prostate.mask.array > 0) * 0.99999997)
    for values in ([replace(prostate, mask=mask)], [prostate.channels["t2"], mask]):
        model_viewer.layers.clear()
        for value in values:
            mrs.show(model_viewer, value)
        np.testing.assert_array_equal(case_of(model_viewer).mask.array, mask.array > 0)


def test_painting_never_changes_the_callers_array(model_viewer, prostate):
    before = prostate.mask.array.copy()
    mrs.show(model_viewer, prostate)
    model_viewer.layers["mask"].data[...] = 0
    np.testing.assert_array_equal(prostate.mask.array, before)


def test_files_of_others_are_left_to_them_and_damaged_ones_named(model_viewer, tmp_path):
    (tmp_path / "photo.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(200))
    assert get_reader(str(tmp_path / "photo.png")) is None
    (tmp_path / "cut.nii.gz").write_bytes(b"\x1f\x8b\x08")
    with pytest.raises(mrs.InputError, match=r"cut\.nii\.gz"):
        model_viewer.open(tmp_path / "cut.nii.gz", plugin="napari-mrs")


def test_every_public_spectrum_opens(model_viewer, data):
    with (data / "spectra" / "expected.csv").open() as table:
        paths = [data / "spectra" / next(iter(row.values())) for row in csv.DictReader(table)]
    opened = 0
    for path in paths:
        try:
            expected = mrs.read(path)
        except mrs.InputError:
            continue
        (layer,) = model_viewer.open(path, plugin="napari-mrs")
        assert value_of(layer).grid.matches(expected.grid), path
        model_viewer.layers.clear()
        opened += 1
    assert opened > 0.7 * len(paths)


def test_the_files_of_one_scan_open_it_once(data, tmp_path):
    shutil.unpack_archive(data / "imaging/prostate/ProstateX0000/dicom/adc.zip", tmp_path)
    slices = sorted(path for path in tmp_path.rglob("*") if path.is_file())
    pair = sorted((data / "spectra/philips_svs").glob("*.[Ss][DdPp][Aa][TtRr]"))[:2]
    assert len(slices) > 1
    assert pair[0].stem == pair[1].stem
    assert one_path_a_scan([*slices, *pair]) == [slices[0].parent, pair[0]]


@pytest.mark.parametrize(
    "suffix", ["", ".dcm", ".IMG", ".dicom", ".MR", ".v2", ".tmp", ".1.2.840.7"]
)
def test_napari_offers_dicom_with_any_suffix_to_the_reader(model_viewer, tmp_path, suffix):
    for path in list(saved(tmp_path, classic(noise())).iterdir()):
        path.rename(f"{path}{suffix}")
    for path in tmp_path.iterdir():  # one by one, as napari takes a drop
        model_viewer.open(path, plugin="napari-mrs")
        np.testing.assert_array_equal(value_of(model_viewer.layers[-1]).array, noise())


def test_napari_keeps_pictures_for_its_own_reader(model_viewer):
    def readers(name):
        return {one.plugin_name for one in PluginManager.instance().iter_compatible_readers(name)}

    for suffix in ("png", "JPG", "jpeg", "tif", "ome.tiff", "gif", "bmp", "npy", "py"):
        assert "napari-mrs" not in readers(f"cells.{suffix}")
    for name in ("a.json", "a.hdr", "a.img", "a.bval", "f", "img", "scan_p"):
        assert "napari-mrs" in readers(name)


def test_all_the_files_of_a_folder_open_each_scan_once(viewer, tmp_path):
    saved(dicom := tmp_path / "dicom", classic(noise()))
    (converted := tmp_path / "nifti").mkdir()
    mrs.save(mrs.Volume(noise((6, 5, 4, 2)), OBLIQUE), converted / "dwi.nii.gz")
    for name, text in (("dwi.json", "{}"), ("dwi.bval", "0 800"), ("dwi.bvec", "0 1")):
        (converted / name).write_text(text)
    for folder in (dicom, converted):
        (folder / "Thumbs.db").write_bytes(bytes(9))
        drop(viewer, *folder.iterdir())
        assert len(viewer.layers) == 1
        viewer.layers.clear()
        viewer.open(sorted(set(folder.iterdir()) - {folder / "Thumbs.db"}), plugin="napari-mrs")
        assert len(viewer.layers) == 1
        viewer.layers.clear()
    drop(viewer, converted / "dwi.json")
    assert value_of(viewer.layers["dwi"]).b_values == (0, 800)


def test_the_real_grid_opens_as_a_signal_map_and_is_mapped(model_viewer, data, brain_model):
    (layer,) = model_viewer.open(data / "spectra/mrsi_3t/data.nii.gz", plugin="napari-mrs")
    heatmap, _ = mrs.show(model_viewer, mrs.apply(brain_model, value_of(layer)))
    filled = layer.data > 0
    assert (filled.sum(), filled.size) == (256, 2304)
    assert not heatmap.data[~filled].any()
    assert np.mean(heatmap.data[filled][:, :3].argmax(axis=1) == 1) > 0.85  # a healthy brain: green


def test_the_viewer_asks_for_what_a_file_lacks(viewer, tmp_path, notices):
    fid = np.exp((2j - 0.05) * np.arange(256))
    np.savetxt(path := tmp_path / "fid.txt", np.column_stack([fid.real, fid.imag]))
    replies = [{"mhz": "123.2", "dwell": "0.0005"}] * 2 + [None]

    def reply():
        if isinstance(dialog := QApplication.activeModalWidget(), Questions):
            answers = replies.pop(0)
            for name, field in dialog.fields.items() if answers else ():
                field.setText(answers[name])
            dialog.open_button.click() if answers else dialog.reject()

    timer = QTimer(interval=20, timeout=reply)
    timer.start()
    drop(viewer, path)
    assert "mhz=123.2" in Display.of(viewer).session.script
    viewer.open(path, plugin="napari-mrs")
    assert viewer.open(path, plugin="napari-mrs") == []
    timer.stop()
    assert [(value_of(x).mhz, value_of(x).dwell) for x in viewer.layers] == [(123.2, 0.0005)] * 2

    (tmp_path / "cut.nii.gz").write_bytes(b"\x1f\x8b\x08")
    drop(viewer, tmp_path / "cut.nii.gz")
    assert "cut.nii.gz" in notices[-1].message


def test_an_adc_fitted_to_noise_in_the_air_does_not_darken_the_tissue(model_viewer):
    adc = np.random.default_rng(0).uniform(500, 2000, (20, 20, 5))
    adc[0] = 30_000
    (layer,) = mrs.show(model_viewer, mrs.Volume(adc, np.eye(4), name="adc"))
    assert 2000 < layer.contrast_limits[1] < 6000


def test_a_map_that_needs_no_training_says_so_and_leaves_normal_tissue_faint(model_viewer, brain):
    mrs.show(model_viewer, brain)
    result = mrs.apply("cni", brain)
    opacity = Display.of(model_viewer).item_in(mrs.show(model_viewer, result)[0]).array[..., 3]
    assert (
        np.median(opacity[result.labels == 1]) < 85 < 250 < np.median(opacity[result.labels == 2])
    )
    texts = [getattr(x, "text", "") for x in model_viewer.canvas.overlays.values() if x.visible]
    assert [text for text in texts if "simulated" in text] == ["Based on simulated data"]
