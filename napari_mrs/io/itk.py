"""NRRD and MetaImage, through SimpleITK."""

import re
from functools import partial
from itertools import count, takewhile
from pathlib import Path

import numpy as np

from napari_mrs.data import Array, Volume
from napari_mrs.errors import InputError
from napari_mrs.volumes import LPS_TO_RAS

from .limits import check_size
from .stated import Select, Stated
from .structures import Structure, draw, kind_of

SELECT_KEYS = ("segment",)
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
    volume = Volume(array[..., 0] if array.shape[3:] == (1,) else array, LPS_TO_RAS @ affine)
    fields = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    if "Segment0_ID" in fields:
        return _segmentation(volume, fields, stated.select)
    if "segment" in stated.select:
        raise InputError("it has no named segments to select from")
    return volume


def _segmentation(volume: Volume, fields: dict[str, str], select: Select) -> Volume:
    """3D Slicer's .seg.nrrd names its segments, and puts those that overlap in separate layers."""
    layers = volume.array.reshape((*volume.grid.shape, -1))

    def voxels(layer: int, value: int) -> Array:
        return np.flatnonzero(layers[..., layer].ravel("F") == value)

    structures = []
    for index in takewhile(lambda n: f"Segment{n}_ID" in fields, count()):
        name, tags = (fields.get(f"Segment{index}_{key}", "") for key in ("Name", "Tags"))
        # Before version 4.11, each segment had a layer of its own.
        layer = int(fields.get(f"Segment{index}_Layer", index))
        value = int(fields.get(f"Segment{index}_LabelValue", 1))
        number = value if layers.shape[3] == 1 else index + 1
        coded = re.search(r"TerminologyEntry:[^~|]*~[^~|]*~[^~|]*\^([^~|^]*)", tags)
        kind = kind_of(number, name, coded[1] if coded else "")
        structures.append(Structure(number, name, kind, partial(voxels, layer, value)))
    return draw(structures, volume.grid, select)
