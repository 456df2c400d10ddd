import gzip
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk

import napari_mrs as mrs
from dicom_images import OBLIQUE, assert_is, classic, enhanced, noise, saved, with_private
from napari_mrs.errors import UnstatedError
from napari_mrs.volumes import LPS_TO_RAS, resample_labels


def test_slices_stored_against_their_normal_land_in_the_same_place(tmp_path):
    planted = mrs.Volume(noise(), OBLIQUE @ np.diag([1, 1, -1, 1]))
    volume = mrs.read(saved(tmp_path, classic(planted.array, planted.affine)))
    assert (resample_labels(volume.array, volume.grid, planted.grid) == planted.array).all()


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
        ("UIH", 0x00651009, "FD", float),
        ("SIEMENS", 0x00180024, "SH", lambda b: f"*ep_b{b}t"),
        ("CANON_MEC", 0x00189087, "FD", lambda b: b or None),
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
    assert_is(mrs.read(tmp_path, select={"b": 0}), array[..., 0])


@pytest.mark.parametrize("maker", ["GE MEDICAL SYSTEMS", None])
def test_the_image_types_of_ge(tmp_path, maker):
    usual = {"Manufacturer": maker, "ImageType": ["ORIGINAL", "PRIMARY", "OTHER"]}
    parts = [with_private(classic(noise(seed=n), **usual), 0x0043102F, "SS", n) for n in range(4)]
    saved(tmp_path, *(with_private(part, 0x00430010, "LO", "GEMS_PARM_01") for part in parts))
    with pytest.raises(UnstatedError) as error:
        mrs.read(tmp_path)
    names = ["MAGNITUDE", "PHASE", "REAL", "IMAGINARY"]
    assert set(error.value.questions["select.type"]) == set(names)
    for seed, name in enumerate(names):
        assert_is(mrs.read(tmp_path, select={"type": name.lower()}), noise(seed=seed))


def test_two_runs_in_one_series_are_a_choice(tmp_path):
    array = noise((6, 5, 4, 6))
    frames = [
        classic(array[..., t], AcquisitionTime=f"1200{9 * t:02}", TemporalPositionIdentifier=t % 3)
        for t in range(6)
    ]
    with pytest.raises(UnstatedError, match=r"more than one run \(1; 2\)"):
        mrs.read(saved(tmp_path, *frames))
    assert_is(second := mrs.read(tmp_path, select={"run": 2}), array[..., 3:])
    assert second.times == (0, 9, 18)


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
    with pytest.raises(UnstatedError, match=f"missing at an end.*slices={count}"):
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


def test_a_slice_that_lost_its_position_is_not_passed_over(tmp_path):
    images = classic(noise())
    del images[-1].ImagePositionPatient
    with pytest.raises(mrs.InputError, match="0020,0032"):
        mrs.read(saved(tmp_path, images))
