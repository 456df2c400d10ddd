"""What every DICOM object that we write shares: its patient and study, and its source images."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.tag import Tag
from pydicom.valuerep import PersonName, format_number_as_ds

from napari_mrs.data import Grid
from napari_mrs.errors import InputError
from napari_mrs.volumes import LPS_TO_RAS

from ...atomic import replacing
from ...formats import reading
from ...stated import Select
from ..files import quiet
from ..header import OWN_FIELDS, Frame, grouped, tag_name
from ..own import NOT_FOR_DIAGNOSIS, SIMULATED
from ..series import is_outline, open_series
from ..stack import stack

SOFTWARE = "napari-mrs"
TISSUE = ("85756007", "SCT", "Tissue")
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


@dataclass(frozen=True, eq=False)
class SourceSeries:
    """The images that an export belongs to."""

    slices: list[Frame]  # of one volume, along the third axis of `grid`
    grid: Grid
    header: Dataset  # of the first


def source_series(path: str | PathLike[str], select: Select | None) -> SourceSeries:
    path = Path(path).expanduser()
    with reading(path), open_series(path, select or {}) as frames:
        if is_outline(frames[0]):
            raise InputError("expected the images that the export belongs to; found an outline")
        images = stack(frames, select or {})
        slices = images.volumes[0]
        header = slices[0].instance.dataset(pixels=False)
        missing = [key for key in _REQUIRED if not header.get(key)]
        missing += [key for key in _REFERENCES if not all(frame.text(key) for frame in slices)]
        if missing:
            problem = f"it has no {tag_name(missing[0])}"
            raise InputError(f"an export cannot refer to this series: {problem}")
    return SourceSeries(slices, images.grid, header)


@quiet()
def new_object(sop_class: str, modality: str, series: SourceSeries) -> Dataset:
    """The one instance of a new series, in the study and frame of reference of its source."""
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
        SeriesDate=f"{now:%Y%m%d}",
        SeriesTime=f"{now:%H%M%S}",
        Manufacturer=SOFTWARE,
        ManufacturerModelName=SOFTWARE,
        SoftwareVersions=version(SOFTWARE),
        DeviceSerialNumber="none",
    )
    for key in (*_REQUIRED, *_MAY_BE_EMPTY.split(), *_OPTIONAL.split()):
        with suppress(KeyError, ValueError):  # absent, or a number that was masked
            value = series.header[key].value
            # As an object, a name would keep the bytes of the source's character set.
            setattr(new, key, str(value) if isinstance(value, PersonName) else value)
    if len(new.StudyID or "") > 16:  # Some anonymisers overfill it, and strict readers refuse that.
        new.StudyID = ""
    if sop_class != uid.RTStructureSetStorage:  # That has a list of its own.
        new.ReferencedSeriesSequence = _referenced_series(series.slices)
    new.ensure_file_meta()
    new.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return new


@contextmanager
def saving(new: Dataset, path: Path) -> Iterator[Dataset]:
    """Write `new` once the block has filled it in. It replaces only an earlier export of ours."""
    with quiet():
        old = dcmread(path, force=True, stop_before_pixels=True) if path.is_file() else Dataset()
        is_ours = (old.get("Manufacturer"), old.get("SOPClassUID")) == (SOFTWARE, new.SOPClassUID)
        if path.exists() and not is_ours:
            raise InputError(f"{path} exists and is not such an export; choose another name")
        yield new
        with replacing(path) as draft:
            new.save_as(draft, enforce_file_format=True)


def keep_fields(new: Dataset, content: str, simulated: bool, **fields: Any) -> None:
    """Say what an image holds, with the fields that `own_fields` gives back."""
    new.ContentLabel, new.ContentCreatorName = content, ""
    new.ContentDescription = SIMULATED if simulated else NOT_FOR_DIAGNOSIS
    block = new.private_block(Tag(OWN_FIELDS).group, SOFTWARE, create=True)
    block.add_new(OWN_FIELDS & 0xFF, "UT", json.dumps(fields))


def describe_frames(new: Dataset, grid: Grid, *before_position: tuple[str, str]) -> Dataset:
    """Put the frames of an image on `grid`, and give the functional groups that they share.

    They are ordered by position, after any other attributes, each given with its group.
    """
    edges = (LPS_TO_RAS @ grid.voxel_to_ras)[:3, :2].T
    (normal_mm,) = decimals([grid.voxel_ml * 1000 / np.linalg.norm(np.cross(*edges))])
    measures = item(
        PixelSpacing=decimals(grid.spacing[1::-1]),
        SliceThickness=normal_mm,
        SpacingBetweenSlices=normal_mm,
    )
    orientation = item(ImageOrientationPatient=decimals((edges / grid.spacing[:2, None]).flat))
    shared = item(PixelMeasuresSequence=[measures], PlaneOrientationSequence=[orientation])
    order = {"DimensionOrganizationUID": uid.generate_uid(None)}
    dimensions = (*before_position, ("ImagePositionPatient", "PlanePositionSequence"))
    new.update(
        item(
            ContentDate=new.SeriesDate,
            ContentTime=new.SeriesTime,
            NumberOfFrames=len(new.PerFrameFunctionalGroupsSequence),
            Columns=grid.shape[0],
            Rows=grid.shape[1],
            SamplesPerPixel=1,
            PhotometricInterpretation="MONOCHROME2",
            LossyImageCompression="00",
            SharedFunctionalGroupsSequence=[shared],
            DimensionOrganizationSequence=[item(**order)],
            DimensionIndexSequence=[
                item(**order, DimensionIndexPointer=Tag(key), FunctionalGroupPointer=Tag(group))
                for key, group in dimensions
            ],
        )
    )
    return shared


def position(lps_mm: Iterable[float]) -> dict[str, list[Dataset]]:
    return {"PlanePositionSequence": [item(ImagePositionPatient=decimals(lps_mm))]}


def derivation(
    sources: Sequence[Frame], how: list[Dataset], in_place: bool = True
) -> list[Dataset]:
    """A derivation image sequence. A frame that is `in_place` has the pixels of its source."""
    images = [reference(source) for source in sources]
    for image in images:
        image.SpatialLocationsPreserved = "YES" if in_place else "NO"
        image.PurposeOfReferenceCodeSequence = code(
            "121322", "DCM", "Source image for image processing operation"
        )
    return [item(SourceImageSequence=images, DerivationCodeSequence=how)]


def reference(source: Frame) -> Dataset:
    image = _instance_reference(source)
    if source.items("PerFrameFunctionalGroupsSequence"):
        image.ReferencedFrameNumber = source.index + 1
    return image


def _referenced_series(sources: list[Frame]) -> list[Dataset]:
    return [
        item(
            SeriesInstanceUID=series,
            ReferencedInstanceSequence=[
                _instance_reference(frames[0])
                for frames in grouped(members, lambda f: f.instance).values()
            ],
        )
        for series, members in grouped(sources, lambda f: f.text("SeriesInstanceUID")).items()
    ]


def _instance_reference(source: Frame) -> Dataset:
    return item(
        ReferencedSOPClassUID=source.instance.sop_class,
        ReferencedSOPInstanceUID=source.instance.header["SOPInstanceUID"],
    )


def decimals(numbers: Iterable[float]) -> list[str]:
    return [format_number_as_ds(float(f"{number:.10g}")) for number in numbers]


def long_string(text: str, most: int = 64) -> str:
    """The text as one value of at most that many bytes."""
    plain = "".join(filter(str.isprintable, text.replace("\\", "/")))
    return plain.encode()[:most].decode(errors="ignore")
