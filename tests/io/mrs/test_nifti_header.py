"""Our reading and writing of the NIfTI header, against nibabel and SimpleITK."""

import struct

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

import napari_mrs as mrs

VALUES = np.arange(24).reshape(2, 3, 4)
TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"]


def affines():
    half_turns = Rotation.from_rotvec(np.pi * np.array([*np.eye(3), [0, 0.6, 0.8], [0, 0, 0]]))
    for turn in [*half_turns, *Rotation.random(20, 0)]:
        for handed in 1, -1:
            yield nib.affines.from_matvec(turn.as_matrix() * [0.5, 2, 3 * handed], [10, -20, 30])


@pytest.mark.parametrize("kind", [nib.Nifti1Image, nib.Nifti2Image])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("scaled", [False, True])
def test_values_equal_nibabel(kind, order, scaled, tmp_path):
    for dtype in TYPES:
        image = kind(VALUES, next(affines()), kind.header_class(endianness=order), dtype=dtype)
        image.header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"passed over"))
        if scaled:
            image.header.set_slope_inter(0.1, -7)
        image.to_filename(path := tmp_path / "image.nii.gz")
        ours, peer = mrs.read(path), nib.load(path)
        np.testing.assert_array_equal(ours.array, peer.dataobj)
        assert ours.array.dtype == np.asarray(peer.dataobj).dtype.newbyteorder("=")
        np.testing.assert_allclose(ours.affine, peer.affine)


def test_both_forms_that_we_write_give_the_position(tmp_path):
    for affine in affines():
        path = mrs.save(
            mrs.Volume(VALUES.astype(">i2"), affine), tmp_path / "image.nii", overwrite=True
        )
        image = nib.load(path, mmap=False)
        assert not nib.Nifti1Header.diagnose_binaryblock(path.read_bytes()[:348])
        np.testing.assert_array_equal(image.dataobj, VALUES)
        for form, code in image.get_qform(coded=True), image.get_sform(coded=True):
            assert code == 1
            np.testing.assert_allclose(form, affine, atol=1e-4)
        corner = sitk.ReadImage(path).TransformIndexToPhysicalPoint((1, 2, 3))
        np.testing.assert_allclose(corner, (affine @ [1, 2, 3, 1])[:3] * [-1, -1, 1], atol=1e-3)


def test_the_qform_of_a_sheared_grid_is_its_nearest_rotation(tmp_path):
    affine = [*affines()][-1] @ [[1, 0, 0.4, 0], [0, 1, 0.2, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    (peer := nib.Nifti1Header()).set_qform(affine)
    path = mrs.save(mrs.Volume(VALUES.astype("u1"), affine), tmp_path / "image.nii", overwrite=True)
    np.testing.assert_allclose(nib.load(path).get_qform(), peer.get_qform(), atol=1e-5)


@pytest.mark.parametrize(
    ("offset", "form", "values"),
    [(76, "f", [0]), (80, "3f", [0, -2, 3]), (112, "2f", [0, 5]), (112, "f", [np.nan])],
    ids=["no qfac", "odd sizes", "slope 0", "slope NaN"],
)
def test_what_writers_leave_wrong_is_mended_as_by_nibabel(offset, form, values, tmp_path):
    (image := nib.Nifti1Image(VALUES, None, dtype="i2")).set_qform([*affines()][-2], 1)
    struct.pack_into(form, raw := bytearray(image.to_bytes()), offset, *values)
    (path := tmp_path / "image.nii").write_bytes(raw)
    np.testing.assert_allclose(mrs.read(path).affine, nib.load(path).affine, atol=1e-6)
    np.testing.assert_array_equal(mrs.read(path).array, nib.load(path).dataobj)


def test_colours_are_refused(tmp_path):
    rgb = np.zeros((2, 2, 2), [(name, "u1") for name in "RGB"])
    nib.Nifti1Image(rgb, np.eye(4)).to_filename(tmp_path / "rgb.nii")
    with pytest.raises(mrs.InputError, match="colours"):
        mrs.read(tmp_path / "rgb.nii")


def test_public_images_equal_nibabel(data):
    paths = sorted((data / "imaging").rglob("*.nii*"))
    assert paths
    for path in paths[:: len(paths) // 20 + 1]:
        ours, peer = mrs.read(path), nib.load(path)
        np.testing.assert_array_equal(ours.array.squeeze(), np.squeeze(peer.dataobj))
        np.testing.assert_allclose(ours.affine, peer.affine, atol=1e-5)
