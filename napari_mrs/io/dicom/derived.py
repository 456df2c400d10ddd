"""What every DICOM object that we write shares: its patient and study, and its source images."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from importlib.metadata import version
from typing import Any

from pydicom import Dataset, uid
from pydicom.valuerep import PersonName, format_number_as_ds

from napari_mrs.errors import InputError

from .header import Frame, grouped, tag_name
from .stack import Stack

SOFTWARE = "napari-mrs"
_SERIES_NUMBER = 9000
_REQUIRED = ("StudyInstanceUID", "FrameOfReferenceUID")
_REFERENCES = ("SeriesInstanceUID", "SOPInstanceUID")
# These must be present, though they may be empty. Anonymisers remove them.
_MAY_BE_EMPTY = """
    PatientName PatientID PatientBirthDate PatientSex StudyDate StudyTime StudyID AccessionNumber
    ReferringPhysicianName PositionReferenceIndicator
"""
_OPTIONAL = """
    IssuerOfPatientID PatientAge PatientSize PatientWeight StudyDescription PatientIdentityRemoved
    DeidentificationMethod DeidentificationMethodCodeSequence
"""


def item(**attributes: Any) -> Dataset:
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset


def code(value: str, scheme: str, meaning: str) -> list[Dataset]:
    """A code sequence."""
    return [item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)]


def new_object(sop_class: str, modality: str, sources: list[Frame]) -> Dataset:
    """The one instance of a new series, in the study and frame of reference of its sources."""
    header = sources[0].instance.dataset(pixels=False)
    missing = [key for key in _REQUIRED if not header.get(key)]
    missing += [key for key in _REFERENCES if not all(frame.text(key) for frame in sources)]
    if missing:
        raise InputError(f"an export cannot refer to this series: it has no {tag_name(missing[0])}")
    now = datetime.now()
    new = item(
        **dict.fromkeys(_MAY_BE_EMPTY.split()),
        SpecificCharacterSet="ISO_IR 192",
        SOPClassUID=sop_class,
        SOPInstanceUID=uid.generate_uid(None),
        SeriesInstanceUID=uid.generate_uid(None),
        Modality=modality,
        SeriesNumber=_SERIES_NUMBER,
        InstanceNumber=1,
        ContentDate=f"{now:%Y%m%d}",
        ContentTime=f"{now:%H%M%S}",
        Manufacturer=SOFTWARE,
        ManufacturerModelName=SOFTWARE,
        SoftwareVersions=version(SOFTWARE),
        DeviceSerialNumber="none",
        ReferencedSeriesSequence=_referenced_series(sources),
    )
    for key in (*_REQUIRED, *_MAY_BE_EMPTY.split(), *_OPTIONAL.split()):
        with suppress(KeyError, ValueError):  # absent, or a number that was masked
            value = header[key].value
            # As an object, a name would keep the bytes of the source's character set.
            setattr(new, key, str(value) if isinstance(value, PersonName) else value)
    new.ensure_file_meta()
    new.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return new


def _referenced_series(sources: list[Frame]) -> list[Dataset]:
    return [
        item(
            SeriesInstanceUID=series,
            ReferencedInstanceSequence=[
                _reference(frames[0]) for frames in grouped(members, lambda f: f.instance).values()
            ],
        )
        for series, members in grouped(sources, lambda f: f.text("SeriesInstanceUID")).items()
    ]


def _reference(source: Frame) -> Dataset:
    return item(
        ReferencedSOPClassUID=source.instance.sop_class,
        ReferencedSOPInstanceUID=source.instance.header["SOPInstanceUID"],
    )


def shared_groups(images: Stack) -> Dataset:
    """The functional groups that put every frame on the grid of the images."""
    first, grid = images.volumes[0][0], images.grid
    (normal_mm,) = _decimals([grid.voxel_ml * 1000 / grid.spacing[:2].prod()])
    measures = item(
        PixelSpacing=_decimals(first.numbers("PixelSpacing")),
        SliceThickness=normal_mm,
        SpacingBetweenSlices=normal_mm,
    )
    orientation = item(ImageOrientationPatient=_decimals(first.numbers("ImageOrientationPatient")))
    return item(PixelMeasuresSequence=[measures], PlaneOrientationSequence=[orientation])


def frame_groups(source: Frame, derivation: list[Dataset]) -> dict[str, list[Dataset]]:
    """The functional groups of a frame that was derived, pixel for pixel, from `source`."""
    image = _reference(source)
    if source.items("PerFrameFunctionalGroupsSequence"):
        image.ReferencedFrameNumber = source.index + 1
    image.SpatialLocationsPreserved = "YES"
    image.PurposeOfReferenceCodeSequence = code(
        "121322", "DCM", "Source image for image processing operation"
    )
    return {
        "DerivationImageSequence": [
            item(SourceImageSequence=[image], DerivationCodeSequence=derivation)
        ],
        "PlanePositionSequence": [item(ImagePositionPatient=_decimals(source.position))],
    }


def _decimals(numbers: Iterable[float]) -> list[str]:
    return [format_number_as_ds(float(number)) for number in numbers]
