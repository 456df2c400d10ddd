import shutil

import numpy as np
import pytest

import napari_mrs as mrs
from dicom_images import assert_is, classic, item, noise, saved
from napari_mrs.maps.diffusion import adc_map
from napari_mrs.volumes import resample_labels


def test_each_slice_has_its_own_scale(tmp_path):
    images = classic(noise(), RescaleSlope=lambda index: index + 0.5, RescaleIntercept=-3)
    assert_is(mrs.read(saved(tmp_path, images)), noise() * (np.arange(4) + 0.5) - 3)


def test_adc_has_a_unit_only_where_the_file_states_one(tmp_path):
    mapping = item(
        RealWorldValueSlope=1e-6,
        RealWorldValueIntercept=0.0,
        MeasurementUnitsCodeSequence=[item(CodeValue="mm2/s")],
    )
    for name, attributes, unit, scale in (
        ("mapped", {"RealWorldValueMappingSequence": [mapping]}, "mm2/s", 1e-6),
        ("typed", {"RescaleSlope": 0.001, "RescaleType": "10^-3 mm^2/s"}, "10-3mm2/s", 1e-3),
        ("silent", {"RescaleType": "US"}, None, 1),
    ):
        volume = mrs.read(saved(tmp_path / name, classic(noise(), **attributes)))
        assert_is(volume, noise() * scale)
        assert volume.unit == unit


def test_the_public_prostate_series(data, tmp_path):
    case = data / "imaging/prostate/ProstateX0000"
    t2, expected = mrs.read(case / "dicom/t2.zip"), mrs.read(case / "t2.nii.gz")
    assert t2.grid.matches(expected.grid)
    assert (t2.array == expected.array).all()
    assert t2.array.sum() == 621204627

    dwi = mrs.read(case / "dicom/dwi.zip")
    assert dwi.b_values == (50, 400, 800)
    for index, b in enumerate((50, 400, 800)):
        assert (dwi.array[..., index] == mrs.read(case / f"b{b}.nii.gz").array).all()
    fitted, positive = mrs.read(case / "adc.nii.gz"), (dwi.array > 0).all(axis=3)
    assert np.abs(adc_map(dwi).array - fitted.array)[positive].max() < 0.001
    np.testing.assert_allclose(np.abs(dwi.affine - fitted.affine)[:3, 3], 0.5, atol=0.01)
    mask = mrs.read(case / "mask.nii.gz")
    gland = resample_labels(mask.array, mask.grid, fitted.grid) > 0
    assert np.median(mrs.read(case / "dicom/adc.zip").array[gland]) == 1394.5

    for frame in range(3):
        shutil.unpack_archive(case / f"dicom/dce_0{frame}.zip", tmp_path / str(frame))
    dce, expected = mrs.read(tmp_path), mrs.read(case / "dce.nii.gz")
    assert dce.grid.matches(expected.grid)
    assert (dce.array == expected.array[..., :3]).all()
    assert dce.times == pytest.approx((0, 3.384, 6.768), abs=0.005)
    assert (dce.header["repetition_time"], dce.header["flip_deg"]) == (0.036, 14)
    assert dce.header["pulse_train"]
    assert "pulse_train" not in t2.header
