import gzip
import struct
import tempfile

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

import napari_mrs as mrs
from napari_mrs.errors import UnstatedError
from napari_mrs.io.hashing import fingerprint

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


TILTED = [*affines()][-1] @ [[1, 0, 0.4, 0], [0, 1, 0.2, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
SHIFTED = nib.affines.from_matvec(np.eye(3), [0, 21, 0])


def test_a_sheared_grid_is_written_without_a_qform(tmp_path):
    path = mrs.save(mrs.Volume(VALUES.astype("u1"), TILTED), tmp_path / "image.nii")
    assert nib.load(path).header["qform_code"] == 0
    np.testing.assert_allclose(mrs.read(path).affine, TILTED, atol=1e-5)


def with_forms(folder, sform, sform_code, qform, qform_code, shape=(90, 90, 40)):
    image = nib.Nifti1Image(np.zeros(shape, "u1"), None)
    image.header.set_sform(sform, sform_code)
    image.header.set_qform(qform, qform_code)
    image.to_filename(path := folder / "image.nii")
    return path


@pytest.mark.parametrize(
    "forms",
    [
        (SHIFTED, "aligned", np.eye(4), "scanner"),
        (SHIFTED, "mni", np.eye(4), "scanner"),
        (SHIFTED, "aligned", np.eye(4), "aligned"),
        (SHIFTED, "scanner", np.diag([-1, 1, 1, 1]), "unknown"),
        (TILTED, "scanner", TILTED, "scanner"),
    ],
    ids=["registered", "in a template", "both aligned", "no qform", "tilted, as 0.1.0 wrote it"],
)
def test_forms_that_may_differ_give_the_sform(tmp_path, forms):
    np.testing.assert_allclose(mrs.read(with_forms(tmp_path, *forms)).affine, forms[0], atol=1e-5)


def test_the_rounding_of_a_quaternion_is_no_contradiction(tmp_path):
    for degrees in 180 - np.geomspace(1e-3, 1, 30):
        turn = Rotation.from_euler("zx", [degrees, 17], degrees=True).as_matrix()
        affine = nib.affines.from_matvec(turn * (9, 9, 50))
        path = with_forms(tmp_path, affine, 1, affine, 1)
        np.testing.assert_allclose(mrs.read(path).affine, affine, atol=1e-5)


@pytest.mark.parametrize(
    ("sform", "code", "message"),
    [(SHIFTED, "scanner", "21 mm apart"), (np.diag([-1, 1, 1, 1]), "aligned", "left and right")],
)
def test_forms_that_contradict_each_other_are_a_choice(tmp_path, sform, code, message):
    path = with_forms(tmp_path, sform, code, np.eye(4), "scanner")
    with pytest.raises(UnstatedError, match=f"sform and qform.*{message}"):
        mrs.read(path)
    np.testing.assert_allclose(mrs.read(path, select={"form": "qform"}).affine, np.eye(4))
    np.testing.assert_allclose(mrs.read(path, select={"form": "sform"}).affine, sform)


def test_a_vector_image_of_itk(tmp_path):
    values = np.arange(72, dtype="f4").reshape(2, 3, 4, 3)
    sitk.WriteImage(sitk.GetImageFromArray(values, isVector=True), path := tmp_path / "dwi.nii.gz")
    (tmp_path / "dwi.bval").write_text("0 400 800")
    volume = mrs.read(path)
    np.testing.assert_array_equal(volume.array, values.transpose(2, 1, 0, 3))
    assert (volume.b_values, volume.times) == ((0, 400, 800), ())


@pytest.mark.parametrize("kind", [nib.Nifti1Pair, nib.Nifti2Pair, nib.Spm2AnalyzeImage])
@pytest.mark.parametrize("ends", [(".hdr", ".img"), (".HDR", ".Img"), (".hdr.gz", ".img.gz")])
@pytest.mark.parametrize("order", "<>")
def test_a_header_and_its_values_in_two_files(tmp_path, kind, ends, order):
    image = kind(VALUES, affine := next(affines()), kind.header_class(endianness=order), dtype="i2")
    image.header.set_slope_inter(0.5, 0)
    if is_analyze := kind is nib.Spm2AnalyzeImage:
        image.header["origin"], image.header["orient"] = (1, 2, 2, 0, 0), b"\1"
    image.to_filename(tmp_path / f"t2{ends[1].lower()}")
    pair = [(tmp_path / f"t2{end.lower()}").rename(tmp_path / f"t2{end}") for end in ends]
    for path in pair:
        volume = mrs.read(path)
        np.testing.assert_array_equal(volume.array, VALUES / 2)
        assert volume.name == "t2"
        assert volume.affine is None if is_analyze else np.allclose(volume.affine, affine)
    before = fingerprint(pair[0])
    pair[1].write_bytes(pair[1].read_bytes()[:-9])
    assert fingerprint(pair[0]) != before
    with pytest.raises(mrs.InputError, match="cut short"):
        mrs.read(pair[0])
    pair[1].unlink()
    with pytest.raises(mrs.InputError, match=r"partner t2\.img is missing"):
        mrs.read(pair[0])


@pytest.mark.parametrize("name", ["image.nii", "image.nii.gz"])
def test_zeros_after_the_end(tmp_path, name):
    path = mrs.save(mrs.Volume(VALUES, np.eye(4)), tmp_path / name)
    path.write_bytes(path.read_bytes() + bytes(1001))
    np.testing.assert_array_equal(mrs.read(path).array, VALUES)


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


@pytest.mark.parametrize("kind", [nib.Nifti1Image, nib.Nifti2Image])
def test_a_half_turn_whose_quaternion_was_rounded_up(tmp_path, kind):
    (image := kind(VALUES, None, dtype="i2")).set_qform(np.eye(4), 1)
    image.header["quatern_b"] = image.header["quatern_c"] = 0.70711
    (path := tmp_path / "image.nii").write_bytes(
        image.header.binaryblock + bytes(4) + VALUES.astype("i2").tobytes("F")
    )
    swapped = [[0, 1, 0], [1, 0, 0], [0, 0, -1]]
    np.testing.assert_allclose(mrs.read(path).affine[:3, :3], swapped, atol=1e-6)


def test_colours_are_refused(tmp_path):
    rgb = np.zeros((2, 2, 2), [(name, "u1") for name in "RGB"])
    nib.Nifti1Image(rgb, np.eye(4)).to_filename(tmp_path / "rgb.nii")
    with pytest.raises(mrs.InputError, match="colours"):
        mrs.read(tmp_path / "rgb.nii")


@pytest.mark.parametrize(("offset", "padding"), [(0, 0), (348, 0), (416, 64)])
def test_odd_starts_of_the_values(tmp_path, offset, padding):
    raw = bytearray(nib.Nifti1Image(VALUES, np.eye(4), dtype="i2").to_bytes())
    struct.pack_into("f", raw, 108, offset)
    raw[348] = 1  # "Extensions follow", though none do.
    (path := tmp_path / "image.nii").write_bytes(raw[:352] + bytes(padding) + raw[352:])
    np.testing.assert_array_equal(mrs.read(path).array, VALUES)


@pytest.mark.parametrize("name", ["image.nii", "image.nii.gz"])
def test_a_file_cut_anywhere_is_refused(tmp_path, name):
    path = mrs.save(mrs.Volume(VALUES, np.eye(4), unit="SUV"), tmp_path / name)
    whole = path.read_bytes()
    for size in range(1, len(whole), 5):
        path.write_bytes(whole[:size])
        with pytest.raises(mrs.InputError, match="cut short"):
            mrs.read(path)


def test_a_wrong_checksum_is_refused(tmp_path):
    packed = bytearray(gzip.compress(nib.Nifti1Image(VALUES, np.eye(4), dtype="i2").to_bytes()))
    packed[-8] ^= 1
    (path := tmp_path / "image.nii.gz").write_bytes(packed)
    with pytest.raises(mrs.InputError, match="damaged"):
        mrs.read(path)


@pytest.mark.parametrize("dtype", TYPES)
def test_a_saved_image_comes_back_whole_and_always_has_the_same_bytes(tmp_path, dtype):
    volume = mrs.Volume(VALUES.astype(dtype), next(affines()), unit="SUV", simulated=True)
    first, second = (mrs.save(volume, tmp_path / f"{name}.nii.gz") for name in "ab")
    assert first.read_bytes() == second.read_bytes()
    assert first.read_bytes()[4:8] == bytes(4)  # gzip's time stamp
    back = mrs.read(first)
    np.testing.assert_array_equal(back.array, volume.array, strict=True)
    assert (back.unit, back.simulated) == ("SUV", True)


def test_a_nibabel_image_needs_no_file(tmp_path, monkeypatch):
    image = nib.load(mrs.save(mrs.Volume(VALUES, np.eye(4), unit="SUV"), tmp_path / "pet.nii"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    volume = mrs.from_nibabel(image)
    np.testing.assert_array_equal(volume.array, VALUES)
    assert (volume.name, volume.unit) == ("pet", "SUV")


def test_a_bare_signal_in_a_nibabel_image_takes_the_keywords_of_read():
    image = nib.Nifti2Image(np.ones((1, 1, 1, 256), "c8"), np.eye(4))
    image.header["pixdim"][4] = 0.001
    with pytest.raises(mrs.InputError, match=r"^image: .*frequency"):
        mrs.from_nibabel(image)
    scan = mrs.from_nibabel(image, mhz=127, echo_time=0.03)
    assert (scan.mhz, scan.dwell, scan.echo_time) == (127, 0.001, 0.03)


def test_public_images_equal_nibabel(data):
    paths = sorted((data / "imaging").rglob("*.nii*"))
    assert paths
    for path in paths[:: len(paths) // 20 + 1]:
        ours, peer = mrs.read(path), nib.load(path)
        np.testing.assert_array_equal(ours.array.squeeze(), np.squeeze(peer.dataobj))
        np.testing.assert_allclose(ours.affine, peer.affine, atol=1e-5)
