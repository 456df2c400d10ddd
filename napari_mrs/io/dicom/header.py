"""DICOM headers through pydicom: an `Instance` is a file, and a `Frame` one slice of it.

Only the attributes listed here are read, so a reader that needs another adds its keyword. Values
are kept as text: pydicom's conversion is slow for contours, and gives no number for "2,5".
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from io import SEEK_END
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from pydicom import Dataset, dcmread, dcmwrite, uid
from pydicom.charset import convert_encodings, decode_bytes
from pydicom.datadict import dictionary_description, dictionary_VR, keyword_for_tag
from pydicom.dataelem import RawDataElement
from pydicom.filereader import read_partial
from pydicom.pixels import get_decoder
from pydicom.tag import Tag
from pydicom.values import convert_SQ

from napari_mrs.data import Array
from napari_mrs.errors import InputError

from ..limits import check_size
from .files import Opener, starts_like_dicom

Attributes = dict[str, Any]  # by keyword: text, or a list of `Attributes` for a sequence
K = TypeVar("K", bound=Hashable)

_STANDARD = """
    MediaStorageSOPClassUID TransferSyntaxUID SOPClassUID SOPInstanceUID Modality Manufacturer
    StudyInstanceUID SeriesInstanceUID SeriesNumber SeriesDescription InstanceNumber
    ImageType FrameType ComplexImageComponent ImagesInAcquisition NumberOfSlices

    PatientName PatientID PatientBirthDate OtherPatientIDs OtherPatientNames

    ImagePositionPatient ImageOrientationPatient PixelSpacing SliceThickness SpacingBetweenSlices

    NumberOfFrames Rows Columns SamplesPerPixel BitsAllocated BitsStored PixelRepresentation
    RescaleSlope RescaleIntercept RescaleType PerFrameFunctionalGroupsSequence
    RealWorldValueSlope RealWorldValueIntercept MeasurementUnitsCodeSequence CodeValue CodeMeaning

    StudyDate SeriesDate SeriesTime AcquisitionDate AcquisitionTime AcquisitionDateTime
    FrameAcquisitionDateTime FrameReferenceDateTime FrameReferenceTime TimezoneOffsetFromUTC
    TriggerTime TemporalPositionIdentifier TemporalPositionIndex

    SequenceName PulseSequenceName MagneticFieldStrength RepetitionTime EchoTime EffectiveEchoTime
    FlipAngle DiffusionBValue

    Units SUVType PatientWeight PatientSize PatientSex CorrectedImage AttenuationCorrected
    DecayCorrection DecayCorrected DecayCorrectionDateTime ActualFrameDuration
    FrameAcquisitionDuration RadiopharmaceuticalInformationSequence Radiopharmaceutical
    RadiopharmaceuticalCodeSequence RadiopharmaceuticalAgentNumber RadiopharmaceuticalStartTime
    RadiopharmaceuticalStartDateTime RadionuclideTotalDose RadionuclideHalfLife

    SegmentationType SegmentSequence SegmentNumber SegmentLabel ReferencedSegmentNumber
    SegmentedPropertyCategoryCodeSequence MaximumFractionalValue ContentLabel ContentDescription

    StructureSetROISequence ROINumber ROIName ROIContourSequence ReferencedROINumber ContourSequence
    ContourGeometricType ContourData RTROIObservationsSequence RTROIInterpretedType
"""
# Sequences of one item, whose attributes count as the frame's own: mostly functional groups.
_ONE_ITEM = """
    SharedFunctionalGroupsSequence FrameContentSequence PlanePositionSequence
    PlaneOrientationSequence PixelMeasuresSequence PixelValueTransformationSequence
    RealWorldValueMappingSequence MRTimingAndRelatedParametersSequence MREchoSequence
    MRDiffusionSequence MRImageFrameTypeSequence CTImageFrameTypeSequence PETFrameTypeSequence
    PETFrameAcquisitionSequence RadiopharmaceuticalUsageSequence ParametricMapFrameTypeSequence
    SegmentIdentificationSequence UnassignedSharedConvertedAttributesSequence
    UnassignedPerFrameConvertedAttributesSequence
"""
# As tag: (name, VR). They mean something else in another maker's files, so ask `Frame.made_by`.
_PRIVATE = {
    0x0009100D: ("GEScanDateTime", "DT"),
    0x0019100C: ("SiemensBValue", "IS"),
    0x00431039: ("GEBValue", "IS"),
    0x00711022: ("SiemensDecayDateTime", "DT"),
    0x20011003: ("PhilipsBValue", "FL"),
    0x20011018: ("PhilipsNumberOfSlices", "SL"),
    0x2005100E: ("PhilipsScaleSlope", "FL"),
    0x70531000: ("PhilipsToSUV", "DS"),
    0x70531009: ("PhilipsToActivity", "DS"),
}
_GROUPS = set(_ONE_ITEM.split())
_TAGS = {int(Tag(key)): (key, dictionary_VR(key)) for key in (*_STANDARD.split(), *_GROUPS)}
_TAGS |= _PRIVATE

_BINARY_VRS = {"US": "u2", "SS": "i2", "UL": "u4", "SL": "i4", "FL": "f4", "FD": "f8"}
_PIXEL_DATA = (0x7FE00008, 0x7FE00009, 0x7FE00010)  # of floats, doubles and integers
_PIXEL_LAYOUT = slice(0x00280002, 0x00280104)
_UNDEFINED_LENGTH = 0xFFFFFFFF
_MAX_DEFLATE_RATIO = 1032
_IDENTITY = ("PatientName", "PatientID", "PatientBirthDate", "OtherPatientIDs", "OtherPatientNames")
_DATE_TIME = re.compile(r"(\d{4})(\d\d)(\d\d)(\d\d)?(\d\d)?(\d\d(?:\.\d*)?)? *([-+]\d{4})?")
_NO_DATE = "20000101"
DAY_S = 86400


class Element(NamedTuple):
    """Where an attribute's value lies in its file."""

    tag: int
    offset: int
    length: int


@dataclass(frozen=True, eq=False)
class Instance:
    """One file: its header at once, and its pixels when they are wanted."""

    opener: Opener
    header: Attributes
    pixel_data: Element | None  # kept so that decoding need not parse the header again

    @classmethod
    def open(cls, opener: Opener) -> Self | None:
        """Read the header, or return None for a file that is not DICOM."""
        last = Element(0, 0, 0)

        def at_pixels(tag: int, vr: str | None, length: int) -> bool:
            nonlocal last
            last = Element(int(tag), file.tell(), length)
            return last.tag in _PIXEL_DATA

        with opener() as file:
            if not starts_like_dicom(start := file.read(4096)):
                return None
            if deflated := uid.DeflatedExplicitVRLittleEndian.encode() in start:
                check_size([file.seek(0, SEEK_END)], _MAX_DEFLATE_RATIO)  # It is inflated whole.
            file.seek(0)
            dataset = read_partial(file, at_pixels, force=True, specific_tags=list(_TAGS))
            pixel_data = last if last.tag in _PIXEL_DATA else None
            # pydicom returns what is there of a cut file, which would lose contours in silence.
            sized = not (pixel_data or deflated or last.length == _UNDEFINED_LENGTH)
            if sized and last.offset + last.length > file.seek(0, SEEK_END):
                raise InputError("a DICOM file is cut short inside its header")
        encodings = convert_encodings(dataset.get("SpecificCharacterSet"))
        header = _attributes(dataset.file_meta, encodings) | _attributes(dataset, encodings)
        return cls(opener, header, pixel_data)

    @property
    def sop_class(self) -> str:
        return self.header.get("MediaStorageSOPClassUID") or self.header.get("SOPClassUID", "")

    def dataset(self, pixels: bool) -> Dataset:
        with self.opener() as file:
            return dcmread(file, stop_before_pixels=not pixels, force=True)

    def pixels(self) -> Array:
        """The stored values, as (frames, rows, columns)."""
        header = self.header
        syntax = uid.UID(header.get("TransferSyntaxUID", uid.ImplicitVRLittleEndian))
        shape = [int(header.get(key, 1)) for key in ("NumberOfFrames", "Rows", "Columns")]
        check_size(shape, 4)
        if shape[0] > 1 and "PerFrameFunctionalGroupsSequence" not in header:
            raise InputError(f"a file has {shape[0]} frames and gives a position for only one")
        try:
            if syntax in (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian):
                return self._uncompressed(syntax, *shape).reshape(shape)
            if syntax in (uid.JPEGLossless, uid.JPEGLosslessSV1):
                return _lossless_jpeg(self.dataset(pixels=True)).reshape(shape)
            return self.dataset(pixels=True).pixel_array.reshape(shape)
        except (AttributeError, ValueError, RuntimeError, EOFError) as error:
            number = header.get("InstanceNumber", "")
            raise InputError(
                f"image {number if number.isdecimal() else '?'} is cut short, "
                "or its pixels cannot be decoded"
            ) from error

    def _uncompressed(self, syntax: uid.UID, frames: int, rows: int, columns: int) -> Array:
        if self.pixel_data is None:
            raise EOFError
        bits = int(self.header["BitsAllocated"])
        with self.opener() as file:
            file.seek(self.pixel_data.offset)
            content = file.read(
                min(self.pixel_data.length, (frames * rows * columns * bits + 7) // 8)
            )
        layout: dict[str, Any] = {
            "pixel_keyword": keyword_for_tag(self.pixel_data.tag),
            "number_of_frames": frames,
            "rows": rows,
            "columns": columns,
            "samples_per_pixel": 1,
            "photometric_interpretation": "MONOCHROME2",
            "bits_allocated": bits,
            "bits_stored": min(int(self.header.get("BitsStored", 0)) or bits, bits),
            "pixel_representation": int(self.header.get("PixelRepresentation") == "1"),
        }
        return get_decoder(syntax).as_array(content, **layout)[0]


def _attributes(dataset: Dataset, encodings: list[str]) -> Attributes:
    """The listed attributes that are not empty."""
    found: Attributes = {}
    for element in dataset.values():
        keyword, vr = _TAGS.get(int(element.tag), ("", ""))
        if keyword and element.value and (value := _value(element, vr, encodings)):
            found[keyword] = value
    return found


def _value(element: Any, vr: str, encodings: list[str]) -> str | list[Attributes]:
    value = element.value
    if isinstance(element, RawDataElement):
        if len(value) < element.length != _UNDEFINED_LENGTH:
            raise InputError("a DICOM file is damaged or cut short inside its header")
        if vr != "SQ":
            return _text(element, vr, encodings)
        value = convert_SQ(value, element.is_implicit_VR, element.is_little_endian)
    return [_attributes(item, encodings) for item in value] if vr == "SQ" else str(value)


def _text(element: Any, usual_vr: str, encodings: list[str]) -> str:
    """A raw value as text, with a backslash between several values."""
    # Anonymisers turn the VR of a private attribute into UN or OB.
    if kind := _BINARY_VRS.get(usual_vr if element.VR in (None, "UN", "OB") else element.VR):
        dtype = np.dtype("><"[element.is_little_endian] + kind)
        numbers = np.frombuffer(element.value, dtype, len(element.value) // dtype.itemsize)
        return "\\".join(map(str, numbers.tolist()))
    return decode_bytes(element.value, encodings, set(b"^=\\")).strip("\0 ")


def _lossless_jpeg(image: Dataset) -> Array:
    """It is common in archives, and pydicom has no decoder of its own for it."""
    import SimpleITK as sitk

    bare = image[_PIXEL_LAYOUT]
    bare.add(image["PixelData"])
    bare.SOPClassUID, bare.SOPInstanceUID = uid.MRImageStorage, uid.generate_uid()
    bare.ensure_file_meta()
    bare.file_meta.TransferSyntaxUID = image.file_meta.TransferSyntaxUID
    with TemporaryDirectory() as folder:
        path = Path(folder, "pixels.dcm")
        dcmwrite(path, bare, enforce_file_format=True)
        return sitk.GetArrayFromImage(sitk.ReadImage(str(path)))


class Frame:
    """One slice. Attributes come from its functional groups, the shared ones, or the file."""

    def __init__(self, instance: Instance, index: int, attributes: Attributes) -> None:
        self.instance, self.index, self._attributes = instance, index, attributes
        self.position = self.numbers("ImagePositionPatient")  # of the first pixel, in LPS mm

    def items(self, key: str) -> list[Attributes]:
        return self._attributes.get(key, [])

    def text(self, key: str) -> str:
        """The value as DICOM writes it, with a backslash between several; "" if there is none."""
        return self._attributes.get(key, "")

    def numbers(self, key: str) -> tuple[float, ...]:
        return _numbers(self._attributes.get(key, ""))

    def number(self, *keys: str) -> float | None:
        """The first number under the first of `keys` that has one."""
        for key in keys:
            if key in self._attributes and (numbers := self.numbers(key)):
                return numbers[0]
        return None

    def code(self, key: str, part: str = "CodeValue") -> str:
        return items[0].get(part, "") if (items := self.items(key)) else ""

    def moment(self, key: str, date_key: str | None = None) -> datetime | None:
        """The scanner's clock, from a date-time or from a time and its date."""
        if not (text := self.text(key)):
            return None
        if date_key is not None:
            day = self.text(date_key) or self.text("StudyDate") or _NO_DATE
            text = day.replace(".", "") + text.replace(":", "")
        return _moment(text, self.text("TimezoneOffsetFromUTC"))

    @property
    def acquired(self) -> datetime | None:
        return (
            self.moment("FrameAcquisitionDateTime")
            or self.moment("AcquisitionTime", "AcquisitionDate")
            or self.moment("AcquisitionDateTime")
        )

    def made_by(self, vendor: str) -> bool:
        return self.text("Manufacturer").upper().startswith(vendor)

    def impersonal(self, text: str) -> str:
        """Free text from this file, or "" if someone typed the patient's identity into it."""
        identity = " ".join(map(self.text, _IDENTITY))
        for word in re.findall(r"[^\W_]+", identity.casefold()):
            pattern = re.escape(word) if len(word) > 3 else rf"(?<![^\W_]){word}(?![^\W_])"
            if re.search(pattern, text.casefold()):
                return ""
        return "".join(filter(str.isprintable, text))


# Most values are the same in every slice. No name or birth date reaches these caches.
@lru_cache(256)
def _numbers(text: str) -> tuple[float, ...]:
    return tuple([float(part) for part in text.replace(",", ".").split("\\") if part])


@lru_cache(256)
def _moment(text: str, local_zone: str) -> datetime:
    if not (match := _DATE_TIME.fullmatch(text)):
        raise InputError("a date or time in the header is not of the form YYYYMMDD or HHMMSS")
    *whole, seconds, zone = match.groups("")
    year, month, day, hour, minute = (int(part or 0) for part in whole)
    moment = datetime(year, month, day, hour, minute) + timedelta(seconds=float(seconds or 0))
    if zone and local_zone:
        moment += datetime.strptime(zone, "%z") - datetime.strptime(local_zone, "%z")
    return moment


def frames_of(instance: Instance) -> list[Frame]:
    common = _flattened(instance.header)
    groups = common.get("PerFrameFunctionalGroupsSequence", ())
    if groups and len(groups) != (count := int(common.get("NumberOfFrames", 1))):
        raise InputError(f"the header gives {count} frames and describes {len(groups)}")
    each = [common | _flattened(own) for own in groups] or [common]
    return [Frame(instance, index, _with_agent(own)) for index, own in enumerate(each)]


def _flattened(attributes: Attributes) -> Attributes:
    flat = dict(attributes)
    for name in sorted(_GROUPS.intersection(attributes)):
        flat |= _flattened(attributes[name][0])
    return flat


def _with_agent(attributes: Attributes) -> Attributes:
    """Enhanced PET may list several injections, and each frame says which is its own."""
    agents = attributes.get("RadiopharmaceuticalInformationSequence", ())
    used = attributes.get("RadiopharmaceuticalAgentNumber")
    own = [agent for agent in agents if agent.get("RadiopharmaceuticalAgentNumber") == used]
    return attributes | (own or agents)[0] if agents else attributes


def grouped(frames: Iterable[Frame], key: Callable[[Frame], K]) -> dict[K, list[Frame]]:
    groups = defaultdict(list)
    for frame in frames:
        groups[key(frame)].append(frame)
    return dict(groups)


def clock_difference(later: datetime, earlier: datetime, earliest: float = -DAY_S / 2) -> float:
    """Seconds between two times of day, whatever their dates, and no fewer than `earliest`."""
    return ((later - earlier).total_seconds() - earliest) % DAY_S + earliest


def tag_name(keyword: str) -> str:
    """As the standard writes it, for a message."""
    return f"{dictionary_description(keyword)} {Tag(keyword)}"
