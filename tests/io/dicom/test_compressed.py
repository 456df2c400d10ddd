import shutil
import struct
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import dcmread, uid
from pydicom.encaps import encapsulate

import napari_mrs as mrs
from dicom_images import assert_is, classic, noise, saved

EXAMPLES = Path(pydicom.__file__).parent / "data/test_files"
SHADES = ["MONOCHROME1", "MONOCHROME2"]


@pytest.mark.parametrize(
    "syntax", [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless]
)
def test_transfer_syntaxes(tmp_path, syntax):
    images = classic(array := noise((24, 20, 3)) // 64)
    for image in images:
        if syntax.is_compressed:
            image.compress(syntax)
        image.file_meta.TransferSyntaxUID = syntax
    assert_is(mrs.read(saved(tmp_path, images)), array)


@pytest.mark.parametrize("shade", SHADES)
@pytest.mark.parametrize("variant", ["jp2klossless", "jpeg_ls_lossless", "bigendian", "padded"])
def test_pydicoms_own_examples(tmp_path, variant, shade):
    path = Path(shutil.copy(EXAMPLES / f"MR_small_{variant}.dcm", tmp_path))
    path.write_bytes(path.read_bytes().replace(b"MONOCHROME2", shade.encode()))
    assert (dcmread(EXAMPLES / "MR_small.dcm").pixel_array == mrs.read(path).array[..., 0].T).all()


@pytest.mark.parametrize("shade", SHADES)
@pytest.mark.parametrize(("least", "bits"), [(0, 16), (0, 12), (-2000, 16), (-2000, 12)])
def test_lossless_jpeg(tmp_path, shade, least, bits):
    array = (noise((24, 20, 2)).astype(int) + least).astype(np.int16 if least else np.uint16)
    images = classic(array, RescaleSlope=2, RescaleIntercept=1)
    for index, image in enumerate(images):
        plane = sitk.GetImageFromArray(array[..., index].T.view(np.uint16) & (2**bits - 1))
        sitk.WriteImage(plane, tmp_path / "jpeg.dcm", useCompression=True, compressor="JPEG")
        packed = dcmread(tmp_path / "jpeg.dcm")
        assert packed.file_meta.TransferSyntaxUID == uid.JPEGLosslessSV1
        image.add(packed["PixelData"])
        image.PhotometricInterpretation, image.BitsStored, image.HighBit = shade, bits, bits - 1
        image.file_meta.TransferSyntaxUID = uid.JPEGLosslessSV1
    assert_is(mrs.read(saved(tmp_path / "series", images)), 2 * array + 1)


def twelve_bit_jpeg(blocks):
    """Flat blocks of 8 × 8, which JPEG holds exactly, as only their means are coded (T.81 F.1)."""

    def segment(marker, content):
        return struct.pack(">BBH", 255, marker, len(content) + 2) + content

    bits = ""
    for step in np.diff(blocks.ravel().astype(int), prepend=2048).tolist():
        size = abs(step).bit_length()
        bits += f"{size:04b}" + (f"{(step - (step < 0)) % 2**size:0{size}b}" if size else "")
        bits += "0"  # the end of the block
    bits += "1" * (-len(bits) % 8)
    return b"".join(
        [
            b"\xff\xd8",
            segment(0xDB, bytes([0] + [8] * 64)),
            segment(0xC1, struct.pack(">BHH4B", 12, *8 * np.array(blocks.shape), 1, 1, 0x11, 0)),
            segment(0xC4, bytes([0x00, 0, 0, 0, 13, *[0] * 12, *range(13)])),
            segment(0xC4, bytes([0x10, 1, *[0] * 15, 0])),
            segment(0xDA, bytes([1, 1, 0, 0, 63, 0])),
            int(bits, 2).to_bytes(len(bits) // 8).replace(b"\xff", b"\xff\0"),
            b"\xff\xd9",
        ]
    )


@pytest.mark.parametrize("shade", SHADES)
def test_twelve_bit_jpeg(tmp_path, shade, capfd):
    blocks = noise((3, 2, 2))
    images = classic(array := blocks.repeat(8, axis=0).repeat(8, axis=1))
    for index, image in enumerate(images):
        image.PixelData = encapsulate([twelve_bit_jpeg(blocks[..., index].T)])
        image["PixelData"].is_undefined_length = True
        image.PhotometricInterpretation, image.BitsStored, image.HighBit = shade, 12, 11
        image.file_meta.TransferSyntaxUID = uid.JPEGExtended12Bit
    assert_is(mrs.read(saved(tmp_path, images)), array)
    assert not capfd.readouterr().err
