"""DICOM headers through pydicom: an `Instance` is a file, and a `Frame` one slice of it.

Only the attributes listed here are read, so a reader that needs another adds its keyword. Values
are kept as text: pydicom's conversion is slow for contours, and gives no number for "2,5".
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from io import SEEK_END
from math import isfinite
from typing import Any, NamedTuple, Self, TypeVar, cast

import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.charset import convert_encodings, decode_bytes
from pydicom.datadict import dictionary_description, dictionary_VR, keyword_for_tag
from pydicom.dataelem import RawDataElement
from pydicom.filereader import read_partial
from pydicom.pixels import get_decoder
from pydicom.tag import Tag
from pydicom.values import convert_SQ

from napari_mrs.data import Array, Identity
from napari_mrs.errors import InputError

from ..limits import check_size
from .clock import date_in, from_date_time, from_time, zone_in
from .compressed import stored_values
from .files import Opener, starts_like_dicom

Attributes = dict[str, Any]  # by keyword: text, or a list of `Attributes` for a sequence
K = TypeVar("K", bound=Hashable)

_STANDARD = """
    MediaStorageSOPClassUID TransferSyntaxUID SOPClassUID SOPInstanceUID Modality Manufacturer
    StudyInstanceUID SeriesInstanceUID SeriesNumber SeriesDescription InstanceNumber
    FrameOfReferenceUID
    ImageType FrameType ComplexImageComponent ImagesInAcquisition NumberOfSlices

    PatientName PatientID PatientBirthDate OtherPatientIDs OtherPatientNames

    ImagePositionPatient ImageOrientationPatient PixelSpacing SliceThickness SpacingBetweenSlices

    NumberOfFrames Rows Columns SamplesPerPixel BitsAllocated BitsStored PixelRepresentation
    RescaleSlope RescaleIntercept RescaleType PerFrameFunctionalGroupsSequence

    RealWorldValueMappingSequence RealWorldValueSlope RealWorldValueIntercept RealWorldValueLUTData
    RealWorldValueFirstValueMapped RealWorldValueLastValueMapped LUTLabel
    DoubleFloatRealWorldValueFirstValueMapped DoubleFloatRealWorldValueLastValueMapped
    MeasurementUnitsCodeSequence CodeValue LongCodeValue CodingSchemeDesignator CodeMeaning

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
    RadionuclideCodeSequence

    SegmentationType SegmentSequence SegmentNumber SegmentLabel ReferencedSegmentNumber
    SegmentedPropertyCategoryCodeSequence SegmentedPropertyTypeCodeSequence
    MaximumFractionalValue ContentLabel ContentDescription

    StructureSetROISequence ROINumber ROIName ROIContourSequence ReferencedROINumber ContourSequence
    ContourGeometricType ContourData RTROIObservationsSequence RTROIInterpretedType
    ReferencedFrameOfReferenceSequence RTReferencedStudySequence RTReferencedSeriesSequence
    ContourImageSequence ReferencedSOPClassUID StructureSetDescription
"""
# Sequences of one item, whose attributes count as the frame's own: mostly functional groups.
_ONE_ITEM = """
    SharedFunctionalGroupsSequence FrameContentSequence PlanePositionSequence
    PlaneOrientationSequence PixelMeasuresSequence PixelValueTransformationSequence
    MRTimingAndRelatedParametersSequence MREchoSequence
    MRDiffusionSequence MRImageFrameTypeSequence CTImageFrameTypeSequence PETFrameTypeSequence
    PETFrameAcquisitionSequence RadiopharmaceuticalUsageSequence ParametricMapFrameTypeSequence
    SegmentIdentificationSequence UnassignedSharedConvertedAttributesSequence
    UnassignedPerFrameConvertedAttributesSequence
"""
OWN_FIELDS = 0x00791001  # of our exports
# As tag: (name, VR). They mean something else in another maker's files, so ask `Frame.made_by`.
_PRIVATE = {
    0x0009100D: ("GEScanDateTime", "DT"),
    0x0019100C: ("SiemensBValue", "IS"),
    0x0043102F: ("GEImageType", "SS"),
    0x00431039: ("GEBValue", "IS"),
    0x00651009: ("UIHBValue", "FD"),
    0x00711022: ("SiemensDecayDateTime", "DT"),
    OWN_FIELDS: ("OwnFields", "UT"),
    0x20011003: ("PhilipsBValue", "FL"),
    0x20011018: ("PhilipsNumberOfSlices", "SL"),
    0x2005100E: ("PhilipsScaleSlope", "FL"),
    0x2005140F: ("PhilipsFrame", "SQ"),
    0x70531000: ("PhilipsToSUV", "DS"),
    0x70531009: ("PhilipsToActivity", "DS"),
}
# Who reserved those groups, which still tells the maker when an anonymiser has removed its name.
_CREATORS = {group << 16 | 0x10: (f"Creator{group:04X}", "LO") for group in (0x19, 0x43, 0x2005)}
_MAKERS = ("SIEMENS", "GE", "PHILIPS", "UIH", "CANON", "TOSHIBA")
_PRIVATE |= _CREATORS
_GROUPS = set(_ONE_ITEM.split())
_TAGS = {int(Tag(key)): (key, dictionary_VR(key)) for key in (*_STANDARD.split(), *_GROUPS)}
_TAGS |= _PRIVATE
_TOP_LEVEL_TAGS = [tag for tag, (keyword, _) in _TAGS.items() if keyword != "PhilipsFrame"]

_BINARY_VRS = {"US": "u2", "SS": "i2", "UL": "u4", "SL": "i4", "FL": "f4", "FD": "f8"}
_BINARY_VRS["US or SS"] = "u2"
_PIXEL_DATA = (0x7FE00008, 0x7FE00009, 0x7FE00010)  # of floats, doubles and integers
_UNDEFINED_LENGTH = 0xFFFFFFFF
_MAX_DEFLATE_RATIO = 1032
_IDENTITY = ("PatientName", "PatientID", "PatientBirthDate", "OtherPatientIDs", "OtherPatientNames")
_SCAN_DATE_TIMES = (
    *("DecayCorrectionDateTime", "FrameReferenceDateTime", "FrameAcquisitionDateTime"),
    *("AcquisitionDateTime", "SiemensDecayDateTime", "GEScanDateTime"),
)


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
            if not (tag or length):  # zeros that pad the file
                return True
            last = Element(int(tag), file.tell(), length)
            return last.tag in _PIXEL_DATA

        with opener() as file:
            if not starts_like_dicom(start := file.read(4096)):
                return None
            if deflated := uid.DeflatedExplicitVRLittleEndian.encode() in start:
                check_size([file.seek(0, SEEK_END)], _MAX_DEFLATE_RATIO)  # It is inflated whole.
            file.seek(0)
            dataset = read_partial(file, at_pixels, force=True, specific_tags=_TOP_LEVEL_TAGS)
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

    @property
    def holds_floats(self) -> bool:
        return self.pixel_data is not None and self.pixel_data.tag in _PIXEL_DATA[:2]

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
            return stored_values(self.dataset(pixels=True)).reshape(shape)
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
        if keyword == "PhilipsFrame":
            # Its copies of public attributes are often unset, so take the scale slope alone.
            with suppress(Exception):
                own = _value(element, vr, encodings)[0]
                found["PhilipsScaleSlope"] = cast(Attributes, own)["PhilipsScaleSlope"]
        elif keyword and element.value and (value := _value(element, vr, encodings)):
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


class Frame:
    """One slice. Attributes come from its functional groups, the shared ones, or the file."""

    def __init__(self, instance: Instance, index: int, attributes: Attributes) -> None:
        self.instance, self.index, self._attributes = instance, index, attributes
        self.position = self.numbers("ImagePositionPatient")  # of the first pixel, in LPS mm

    def with_attributes(self, item: Attributes) -> "Frame":
        """The frame together with one item of a sequence."""
        return Frame(self.instance, self.index, self._attributes | item)

    def items(self, key: str) -> list[Attributes]:
        return self._attributes.get(key, [])

    def text(self, key: str) -> str:
        """The value as DICOM writes it, with a backslash between several; "" if there is none."""
        return self._attributes.get(key, "")

    def numbers(self, key: str) -> tuple[float, ...]:
        """Empty for a masked or malformed value, which matters only to a job that needs it."""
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
            return from_time(
                text, next(filter(date_in, map(self.text, (date_key, "StudyDate"))), "")
            )
        if (moment := from_date_time(text)) and (zone := zone_in(text)) is not None:
            zones = (zone_in(self.text(k)) for k in ("TimezoneOffsetFromUTC", *_SCAN_DATE_TIMES))
            moment += next((local for local in zones if local is not None), zone) - zone
        return moment

    @property
    def acquired(self) -> datetime | None:
        return (
            self.moment("FrameAcquisitionDateTime")
            or self.moment("AcquisitionTime", "AcquisitionDate")
            or self.moment("AcquisitionDateTime")
        )

    def made_by(self, maker: str) -> bool:
        return self._maker == maker

    @cached_property
    def _maker(self) -> str:
        keys = ("Manufacturer", *(keyword for keyword, _ in _CREATORS.values()))
        names = (self.text(key).upper() for key in keys)
        return next((maker for name in names for maker in _MAKERS if name.startswith(maker)), "")

    @property
    def identity(self) -> Identity:
        """An RTSTRUCT names the frame of reference of its contours in a sequence."""
        referenced = self.items("ReferencedFrameOfReferenceSequence")
        frames = {self.with_attributes(item).text("FrameOfReferenceUID") for item in referenced}
        frames = frames or {self.text("FrameOfReferenceUID")}
        frame = frames.pop() if len(frames) == 1 else ""
        return Identity.of(self.text("PatientID"), self.text("StudyInstanceUID"), frame)

    def impersonal(self, text: str) -> str:
        """Free text from this file, or "" if someone typed the patient's identity into it."""
        identity = " ".join(map(self.text, _IDENTITY))
        for word in re.findall(r"[^\W_]+", identity.casefold()):
            pattern = re.escape(word) if len(word) > 3 else rf"(?<![^\W_]){word}(?![^\W_])"
            if re.search(pattern, text.casefold()):
                return ""
        return "".join(filter(str.isprintable, text))


# Most values are the same in every slice. No name or birth date reaches this cache.
@lru_cache(256)
def _numbers(text: str) -> tuple[float, ...]:
    try:
        numbers = tuple([float(part) for part in text.replace(",", ".").split("\\") if part])
    except ValueError:
        return ()
    return numbers if all(map(isfinite, numbers)) else ()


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


def tag_name(keyword: str) -> str:
    """As the standard writes it, for a message."""
    for tag, (name, _) in _PRIVATE.items():
        if name == keyword:
            return f"the private {Tag(tag)}"
    return f"{dictionary_description(keyword)} {Tag(keyword)}"
