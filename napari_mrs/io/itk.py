"""NRRD and MetaImage, through SimpleITK."""

from pathlib import Path

import numpy as np

from napari_mrs.data import Volume
from napari_mrs.errors import InputError
from napari_mrs.volumes import LPS_TO_RAS

from .limits import check_size
from .stated import Stated

_READERS = {
    ".nrrd": "NrrdImageIO",
    ".nhdr": "NrrdImageIO",
    ".mha": "MetaImageIO",
    ".mhd": "MetaImageIO",
}


def recognises(path: Path) -> bool:
    return path.suffix.lower() in _READERS and path.is_file()


def read(path: Path, stated: Stated) -> Volume:
    import SimpleITK as sitk

    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.SetImageIO(_READERS[path.suffix.lower()])
    try:
        reader.ReadImageInformation()
        value_bytes = sitk.Image(1, 1, reader.GetPixelID()).GetSizeOfPixelComponent()
        check_size([*reader.GetSize(), reader.GetNumberOfComponents()], value_bytes)
        image = reader.Execute()
    except RuntimeError:
        # ITK's own message can quote the header, with a patient's name in it.
        raise InputError("damaged or cut short, or its data file is missing") from None

    array = sitk.GetArrayFromImage(image).T
    if image.GetNumberOfComponentsPerPixel() > 1:
        array = np.moveaxis(array, 0, -1)
        array = array[:, :, None] if image.GetDimension() == 2 else array
    axes = min(size := image.GetDimension(), 3)
    steps = np.reshape(image.GetDirection(), (size, size)) * image.GetSpacing()
    affine = np.eye(4)
    affine[:axes, :axes], affine[:axes, 3] = steps[:axes, :axes], image.GetOrigin()[:axes]
    return Volume(array[..., 0] if array.shape[3:] == (1,) else array, LPS_TO_RAS @ affine)
