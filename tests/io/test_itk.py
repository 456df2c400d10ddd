import numpy as np
import pytest
import SimpleITK as sitk

import napari_mrs as mrs
from dicom_images import OBLIQUE, blobs, holds_identity, noise
from napari_mrs.errors import UnstatedError
from napari_mrs.io import nifti


@pytest.mark.parametrize("suffix", ["nrrd", "nhdr", "mha", "mhd"])
@pytest.mark.parametrize("shape", [(6, 5, 4), (6, 5, 4, 3)])
def test_the_same_image_as_its_nifti(tmp_path, suffix, shape):
    nifti.write(mrs.Volume(noise(shape), OBLIQUE), tmp_path / "a.nii")
    image = sitk.ReadImage(tmp_path / "a.nii")
    image.SetMetaData("PatientName", "Zyxwell")
    sitk.WriteImage(image, path := tmp_path / f"scan é.{suffix}", useCompression=True)
    volume = mrs.read(path)
    np.testing.assert_array_equal(volume.array, noise(shape))
    np.testing.assert_allclose(volume.affine, OBLIQUE, atol=1e-4)
    assert not holds_identity(vars(volume))


def nrrd(path, sizes, values):
    path.write_bytes(
        b"NRRD0004\ntype: uint8\ndimension: 4\nspace: right-anterior-superior\nencoding: raw\n"
        b"kinds: list domain domain domain\nspace directions: none (2,0,0) (0,3,0) (0,0,4)\n"
        b"space origin: (1,2,3)\nPatientName:=Zyxwell\nsizes: %b\n\n%b" % (sizes, values)
    )
    return path


def test_frames_stored_first_and_a_space_other_than_lps(tmp_path):
    volume = mrs.read(nrrd(tmp_path / "a.NRRD", b"2 3 1 1", bytes(range(6))))
    assert volume.array[:, 0, 0].tolist() == [[0, 1], [2, 3], [4, 5]]
    assert volume.grid.to_ras((1, 1, 1)).tolist() == [3, 5, 7]


def test_a_header_that_claims_too_much(tmp_path):
    with pytest.raises(mrs.InputError, match="the limit is"):
        mrs.read(nrrd(tmp_path / "a.nrrd", b"2 9000 9000 9000", b"0"))


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("suffix", ["nrrd", "mha"])
def test_a_file_cut_short(tmp_path, suffix, compressed):
    image = sitk.GetImageFromArray(noise((20, 20, 20)))
    sitk.WriteImage(image, path := tmp_path / f"a.{suffix}", compressed)
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(mrs.InputError, match="cut short"):
        mrs.read(path)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("suffix", ["nrrd", "mha"])
def test_zeros_after_the_end_and_a_name_in_capitals(tmp_path, suffix, compressed):
    sitk.WriteImage(sitk.GetImageFromArray(noise().T), path := tmp_path / f"a.{suffix}", compressed)
    (padded := tmp_path / f"B.{suffix.upper()}").write_bytes(path.read_bytes() + bytes(512))
    np.testing.assert_array_equal(mrs.read(padded).array, noise())


@pytest.mark.parametrize("layered", [False, True])
def test_the_segments_of_a_slicer_segmentation_are_a_choice_unless_alike(tmp_path, layered):
    def segmentation(*names):
        array = np.stack([blobs(1, 0).T, blobs(0, 1).T], axis=-1) if layered else blobs().T
        image = sitk.GetImageFromArray(array, isVector=layered)
        tags = "TerminologyEntry:General~SCT^85756007^Tissue~SCT^85756007^Tissue~^^~Anatomy~^^~^^|"
        for n, name in enumerate(names):
            own = {"Layer": n, "LabelValue": 1} if layered else {"Layer": 0, "LabelValue": n + 1}
            for key, value in (own | {"ID": f"Segment_{n}", "Name": name, "Tags": tags}).items():
                image.SetMetaData(f"Segment{n}_{key}", str(value))
        sitk.WriteImage(image, path := tmp_path / "outline.seg.nrrd")
        return path

    np.testing.assert_array_equal(mrs.read(segmentation("GTV1", "GTV2")).array, blobs())
    with pytest.raises(UnstatedError, match="1: Bladder; 2: Tumour; all"):
        mrs.read(path := segmentation("Bladder", "Tumour"))
    np.testing.assert_array_equal(mrs.read(path, select={"segment": "tumour"}).array, blobs(0, 2))
