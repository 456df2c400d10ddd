"""Decoding compressed pixels, with libraries that install everywhere without a compiler."""

from pathlib import Path
from tempfile import TemporaryDirectory

from pydicom import Dataset, dcmwrite, uid

from napari_mrs.data import Array

_PIXEL_LAYOUT = slice(0x00280002, 0x00280104)
# pydicom decodes RLE itself, and 8-bit JPEG and JPEG 2000 through Pillow. These it cannot.
_FOR_GDCM = (
    *(uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1),
    *uid.JPEGLSTransferSyntaxes,
    *(uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K),
)


def stored_values(image: Dataset) -> Array:
    if image.file_meta.TransferSyntaxUID not in _FOR_GDCM:
        return image.pixel_array
    values = _through_gdcm(image)
    unused_bits = 8 * values.itemsize - image.BitsStored
    if image.PixelRepresentation:
        values = values.view(f"i{values.itemsize}")
    return (values << unused_bits) >> unused_bits  # which extends the sign


def _through_gdcm(image: Dataset) -> Array:
    """SimpleITK reads only files. It gets nothing by which it would scale or invert the values."""
    import SimpleITK as sitk

    bare = image[_PIXEL_LAYOUT]
    bare.add(image["PixelData"])
    bare.PhotometricInterpretation = "MONOCHROME2"
    if image.file_meta.TransferSyntaxUID == uid.JPEGExtended12Bit and 8 < image.BitsStored <= 12:
        bare.BitsAllocated = 12  # GDCM would try its 16-bit decoder first, and print its failure.
    bare.SOPClassUID, bare.SOPInstanceUID = uid.MRImageStorage, uid.generate_uid()
    bare.ensure_file_meta()
    bare.file_meta.TransferSyntaxUID = image.file_meta.TransferSyntaxUID
    with TemporaryDirectory() as folder:
        path = Path(folder, "pixels.dcm")
        dcmwrite(path, bare, enforce_file_format=True)
        return sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="GDCMImageIO"))
