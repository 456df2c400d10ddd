import gzip
import shutil
from pathlib import Path
from zipfile import ZipFile

import nibabel as nib
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import dcmread, uid

import napari_mrs as mrs
from dicom_images import OBLIQUE, classic, enhanced, holds_identity, item, noise, saved
from napari_mrs.errors import UnstatedError
from napari_mrs.io import limits
from napari_mrs.maps.diffusion import adc_map
from napari_mrs.volumes import LPS_TO_RAS, resample_labels


def assert_is(volume, array, affine=OBLIQUE):
    np.testing.assert_allclose(volume.array, array, rtol=1e-6)
    np.testing.assert_allclose(volume.affine, affine, atol=1e-4)


def test_a_folder_a_zip_and_one_slice_give_the_same_series(tmp_path):
    folder = saved(tmp_path / "scan é" / "t2", classic(noise()))
    (folder / "notes.txt").write_text("not DICOM")
    shutil.copy(folder / "IM0", folder / "IM0 (copy)")
    archive = shutil.make_archive(tmp_path / "scan", "zip", folder.parent)
    for path in (folder, folder.parent, archive, folder / "IM2"):
        assert_is(mrs.read(path), noise())


def test_slices_stored_against_their_normal_land_in_the_same_place(tmp_path):
    planted = mrs.Volume(noise(), OBLIQUE @ np.diag([1, 1, -1, 1]))
    volume = mrs.read(saved(tmp_path, classic(planted.array, planted.affine)))
    assert (resample_labels(volume.array, volume.grid, planted.grid) == planted.array).all()


def test_each_slice_has_its_own_scale(tmp_path):
    images = classic(noise(), RescaleSlope=lambda index: index + 0.5, RescaleIntercept=-3)
    assert_is(mrs.read(saved(tmp_path, images)), noise() * (np.arange(4) + 0.5) - 3)


@pytest.mark.parametrize(
    "syntax",
    [
        uid.ImplicitVRLittleEndian,
        uid.DeflatedExplicitVRLittleEndian,
        uid.RLELossless,
        uid.JPEGLSLossless,
    ],
)
def test_transfer_syntaxes(tmp_path, syntax):
    images = classic(array := noise((24, 20, 3)) // 64)
    for image in images:
        if syntax.is_compressed:
            image.compress(syntax)
        image.file_meta.TransferSyntaxUID = syntax
    assert_is(mrs.read(saved(tmp_path, images)), array)


@pytest.mark.parametrize("variant", ["jp2klossless", "bigendian", "padded"])
def test_pydicoms_own_examples(tmp_path, variant):
    examples = Path(pydicom.__file__).parent / "data/test_files"
    volume = mrs.read(shutil.copy(examples / f"MR_small_{variant}.dcm", tmp_path))
    assert (dcmread(examples / "MR_small.dcm").pixel_array == volume.array[..., 0].T).all()


def test_lossless_jpeg(tmp_path):
    images = classic(array := noise((24, 20, 2)))
    for index, image in enumerate(images):
        plane = sitk.GetImageFromArray(array[..., index].T)
        sitk.WriteImage(plane, tmp_path / "jpeg.dcm", useCompression=True, compressor="JPEG")
        packed = dcmread(tmp_path / "jpeg.dcm")
        assert packed.file_meta.TransferSyntaxUID == uid.JPEGLosslessSV1
        image.add(packed["PixelData"])
        image.file_meta.TransferSyntaxUID = uid.JPEGLosslessSV1
    assert_is(mrs.read(saved(tmp_path / "series", images)), array)


def test_several_series_are_a_choice_that_hides_identity(tmp_path):
    first = classic(noise(), number=4, SeriesDescription="t2 tra")
    second = classic(noise(seed=1), number=7, SeriesDescription="adc of Mrs ZYXWELL")
    saved(tmp_path, first, second)
    with pytest.raises(UnstatedError) as error:
        mrs.read(tmp_path)
    assert error.value.questions == {"select.series": ["4: t2 tra", "7: MR"]}
    assert not holds_identity(error.value)
    for answer in (4, "4", "T2 TRA", "4: t2 tra"):
        assert_is(mrs.read(tmp_path, select={"series": answer}), noise())
    volume = mrs.read(tmp_path, select={"series": 7})
    assert_is(volume, noise(seed=1))
    assert not holds_identity(vars(volume))
    with pytest.raises(UnstatedError, match="matches none"):
        mrs.read(tmp_path, select={"series": 5})


@pytest.mark.parametrize(
    ("what", "answer", "other"),
    [
        ("echo", 20, {"EchoTime": 80}),
        ("type", "M", {"ImageType": ["ORIGINAL", "PRIMARY", "P"]}),
        ("orientation", "axial", {"ImageOrientationPatient": [0, 1, 0, 0, 0, -1]}),
    ],
)
def test_unlike_images_in_one_series_are_a_choice(tmp_path, what, answer, other):
    usual = {"EchoTime": 20, "ImageType": ["ORIGINAL", "PRIMARY", "M"]}
    saved(tmp_path, classic(noise(), **usual), classic(noise(seed=1), **usual | other))
    with pytest.raises(UnstatedError, match=what):
        mrs.read(tmp_path)
    assert_is(mrs.read(tmp_path, select={what: answer}), noise())


@pytest.mark.parametrize(
    ("maker", "tag", "vr", "stored"),
    [
        ("Canon", 0x00189087, "FD", float),
        ("SIEMENS", 0x0019100C, "OB", lambda b: f"{b:<4}".encode()),
        ("GE MEDICAL SYSTEMS", 0x00431039, "IS", lambda b: [10**9 + b, 8, 0, 0]),
        ("Philips", 0x20011003, "FL", float),
    ],
)
def test_b_values_of_each_maker(tmp_path, maker, tag, vr, stored):
    array, images = noise((6, 5, 4, 3)), []
    for volume, b in ((2, 800), (0, 0), (1, 400)):
        for image in classic(array[..., volume], Manufacturer=maker):
            image.add_new(tag, vr, stored(b))
            images.append(image)
    volume = mrs.read(saved(tmp_path, images))
    assert_is(volume, array)
    assert volume.b_values == (0, 400, 800)
    assert_is(mrs.read(tmp_path, select={"b": 800}), array[..., 2])


@pytest.mark.parametrize(
    "timing",
    [
        lambda t: {"AcquisitionTime": ("235950", "000002.5", "000015")[t]},
        lambda t: {"AcquisitionTime": ("235950", "000002.5", "000015")[t], "StudyTime": "2340"},
        lambda t: {"AcquisitionTime": "120000", "TriggerTime": 12500 * t},
        lambda t: {"AcquisitionTime": f"1200{12.5 * t:04.1f}", "number": 10 + t},
    ],
)
def test_time_points_in_one_series_or_in_several(tmp_path, timing):
    array = noise((6, 5, 4, 3))
    volume = mrs.read(saved(tmp_path, *(classic(array[..., t], **timing(t)) for t in (2, 0, 1))))
    assert_is(volume, array)
    assert volume.times == (0, 12.5, 25)
    assert_is(mrs.read(tmp_path, select={"frame": 1}), array[..., 1])


def test_a_scan_that_was_repeated_once_is_a_choice(tmp_path):
    saved(tmp_path, classic(noise(), number=3), classic(noise(seed=1), number=4))
    with pytest.raises(UnstatedError, match="3-4: MR; 3: MR; 4: MR"):
        mrs.read(tmp_path)


def test_enhanced_diffusion_and_dynamics(tmp_path):
    array = noise((6, 5, 4, 2))
    diffusion = enhanced(array, lambda v: {"MRDiffusionSequence": {"DiffusionBValue": 900.0 * v}})
    volume = mrs.read(saved(tmp_path / "dwi", diffusion))
    assert_is(volume, array)
    assert volume.b_values == (0, 900)

    def groups(v):
        return {
            "FrameContentSequence": {"FrameAcquisitionDateTime": f"2024010112000{5 * v}"},
            "PixelValueTransformationSequence": {"RescaleSlope": v + 1, "RescaleIntercept": 0},
        }

    volume = mrs.read(saved(tmp_path / "dce", enhanced(array, groups)))
    assert_is(volume, array * (1, 2))
    assert volume.times == (0, 5)


def test_a_philips_enhanced_file_lies_where_itk_puts_it(tmp_path):
    packed = Path(nib.__file__).parent / "nicom/tests/data/philips_mprage.dcm.gz"
    (path := tmp_path / "t1.dcm").write_bytes(gzip.decompress(packed.read_bytes()))
    volume, image = mrs.read(path), sitk.ReadImage(path)
    assert volume.grid.shape == image.GetSize()
    for index in ((0, 0, 0), (255, 100, 175)):
        expected = LPS_TO_RAS[:3, :3] @ image.TransformIndexToPhysicalPoint(index)
        np.testing.assert_allclose(volume.grid.to_ras(index), expected, atol=0.01)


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


def test_a_missing_slice_is_refused(tmp_path):
    images = classic(noise())
    with pytest.raises(mrs.InputError, match="missing after slice 2 of 3: the gap is 6 mm"):
        mrs.read(saved(tmp_path / "gap", images[:2], images[3:]))
    with pytest.raises(mrs.InputError, match="a slice is missing"):
        mrs.read(saved(tmp_path / "uneven", images, classic(noise())[1:]))


@pytest.mark.parametrize(
    ("kept", "attributes"),
    [
        (np.s_[:-1], {}),
        (np.s_[1:], {"ImagesInAcquisition": 6}),
        (np.s_[3:], {"NumberOfSlices": 6}),
        (np.s_[:-1], {"InstanceNumber": lambda index: 2 * (5 - index) + 1}),
    ],
    ids=["numbered from 2", "counted", "half of the PET", "odd numbers"],
)
def test_a_missing_end_slice_is_refused_unless_it_is_meant(tmp_path, kept, attributes):
    images = classic(array := noise((6, 5, 6)), **attributes)
    assert_is(mrs.read(saved(tmp_path / "whole", images)), array)
    count = len(images[kept])
    with pytest.raises(UnstatedError, match=f"missing at an end.*select slices={count}"):
        mrs.read(saved(tmp_path / "part", images[kept]))
    assert (mrs.read(tmp_path / "part", select={"slices": count}).array == array[..., kept]).all()
    with pytest.raises(UnstatedError, match="select says 6"):
        mrs.read(tmp_path / "part", select={"slices": 6})


def test_an_end_slice_missing_from_every_volume_is_refused(tmp_path):
    volumes = [
        classic(noise(), DiffusionBValue=400.0 * b, InstanceNumber=lambda i, b=b: 4 * b + i + 1)
        for b in range(3)
    ]
    with pytest.raises(UnstatedError, match="the 9 images are numbered 1 to 11"):
        mrs.read(saved(tmp_path, *(volume[:-1] for volume in volumes)))


@pytest.mark.parametrize(
    "attributes",
    [
        {"InstanceNumber": lambda index: index + 5, "ImagesInAcquisition": 12},
        {"InstanceNumber": lambda index: index + 1002},
        {"InstanceNumber": lambda index: 2 * index + 2},
        {"InstanceNumber": lambda index: index},
        {"InstanceNumber": 2},
        {"ImageType": ["DERIVED", "SECONDARY"], "ImagesInAcquisition": 45},
    ],
    ids=["one time point", "far from 1", "second echo", "from 0", "all alike", "reformatted"],
)
def test_counts_that_do_not_show_a_missing_slice(tmp_path, attributes):
    assert_is(mrs.read(saved(tmp_path, classic(noise(), **attributes))), noise())


def test_a_file_cut_anywhere_is_refused_without_identity(tmp_path):
    images = classic(noise())
    path = saved(tmp_path, images[:-1]) / "last.dcm"
    images[-1].save_as(path, enforce_file_format=True)
    whole = path.read_bytes()
    for size in range(0, len(whole), 7):
        path.write_bytes(whole[:size])
        with pytest.raises(mrs.InputError) as error:
            mrs.read(tmp_path)
        assert not holds_identity(error.value)


def test_a_wrong_length_that_swallows_the_name_leaks_nothing(tmp_path, recwarn, caplog):
    path = saved(tmp_path, classic(noise()[..., :1])) / "IM0"
    path.write_bytes(path.read_bytes().replace(b"\2\0\2\0UI\x1a\0", b"\2\0\2\0UI\x1a\2"))
    with pytest.raises(mrs.InputError) as error:
        mrs.read(path)
    assert not holds_identity(error.value, caplog.text, *(warning.message for warning in recwarn))


def test_a_slice_that_lost_its_position_is_not_passed_over(tmp_path):
    images = classic(noise())
    del images[-1].ImagePositionPatient
    with pytest.raises(mrs.InputError, match="0020,0032"):
        mrs.read(saved(tmp_path, images))


def test_sizes_past_the_limits_are_refused_from_the_headers(tmp_path, monkeypatch):
    images = classic(noise())
    for image in images:
        image.Rows = image.Columns = 60_000
    with pytest.raises(mrs.InputError, match="the limit is"):
        mrs.read(saved(tmp_path / "huge", images))
    archive = shutil.make_archive(
        tmp_path / "scan", "zip", saved(tmp_path / "ok", classic(noise()))
    )
    with ZipFile(archive, "a") as contents:
        contents.writestr("padding", bytes(10**6))
    monkeypatch.setattr(limits, "MAX_DECODED_BYTES", 10**6)
    with pytest.raises(mrs.InputError, match="the limit is"):
        mrs.read(archive)
    monkeypatch.setattr("napari_mrs.io.dicom.files.MAX_ARCHIVE_MEMBERS", 3)
    with pytest.raises(mrs.InputError, match="the limit is 3"):
        mrs.read(archive)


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
