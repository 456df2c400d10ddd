"""Writing segments as a binary DICOM SEG (PS3.3 A.51)."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid

from napari_mrs.data import Array

from ..own import LESIONS
from .derived import (
    SOFTWARE,
    TISSUE,
    SourceSeries,
    code,
    derivation,
    describe_frames,
    item,
    keep_fields,
    long_string,
    new_object,
    position,
    saving,
)
from .segments import Segment, Segments

_ABNORMAL = ("49755003", "SCT", "Morphologically Abnormal Structure")
_CATEGORY_AND_TYPE = {  # from CID 7150 and 7151
    "tissue": (TISSUE, TISSUE),
    "lesion": (_ABNORMAL, ("52988006", "SCT", "Lesion")),
    "tumour": (_ABNORMAL, ("108369006", "SCT", "Neoplasm")),
}
# From linear sRGB to XYZ, as shares of the white point's.
_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
_TO_XYZ /= _TO_XYZ.sum(axis=1, keepdims=True)


def write_seg(segments: Segments, series: SourceSeries, path: Path) -> None:
    with saving(new_object(uid.SegmentationStorage, "SEG", series), path) as seg:
        tracking = defaultdict[str, str](lambda: uid.generate_uid(None))
        seg.SegmentSequence = [
            _described(number, segment, segments.is_automatic, tracking)
            for number, segment in enumerate(segments.each, 1)
        ]
        seg.update(
            item(
                SeriesDescription="napari-mrs lesions",
                ImageType=["DERIVED", "PRIMARY"],
                SegmentationType="BINARY",
                SegmentsOverlap="NO",
                BitsAllocated=1,
                BitsStored=1,
                HighBit=0,
                PixelRepresentation=0,
            )
        )
        _add_frames(seg, segments, series)
        values = [segment.value for segment in segments.each]
        keep_fields(seg, LESIONS, segments.simulated, values=values, **segments.fields)


def _described(number: int, segment: Segment, automatic: bool, tracking: dict[str, str]) -> Dataset:
    category, kind = _CATEGORY_AND_TYPE[segment.kind]
    described = item(
        SegmentNumber=number,
        SegmentLabel=long_string(segment.name),
        SegmentedPropertyCategoryCodeSequence=code(*category),
        SegmentedPropertyTypeCodeSequence=code(*kind),
        RecommendedDisplayCIELabValue=_cielab(segment.colour),
        SegmentAlgorithmType="AUTOMATIC" if automatic else "MANUAL",
    )
    if automatic:
        described.SegmentAlgorithmName = SOFTWARE
    if segment.lesion:
        described.TrackingID, described.TrackingUID = segment.lesion, tracking[segment.lesion]
    return described


def _cielab(colour: tuple[float, ...]) -> list[int]:
    """An sRGB colour as DICOM scales L*a*b* (PS3.3 C.10.7.1.1)."""
    rgb = np.array(colour)
    xyz = _TO_XYZ @ np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    x, y, z = np.where(xyz > (6 / 29) ** 3, np.cbrt(xyz), xyz * (29 / 6) ** 2 / 3 + 4 / 29)
    scaled = (116 * y - 16) / 100, (500 * (x - y) + 128) / 255, (200 * (y - z) + 128) / 255
    return [round(0xFFFF * share) for share in scaled]


def _add_frames(seg: Dataset, segments: Segments, series: SourceSeries) -> None:
    """A frame for each slice of each segment. The first has the end slices, to keep the grid."""
    planes: Array = segments.numbered.T
    frames = [
        (number, at)
        for number, box in enumerate(segments.boxes, 1)
        for at in range(len(planes))
        if (number == 1 and at in (0, len(planes) - 1))
        or (box[0].start <= at < box[0].stop and number in planes[at][box[1:]])
    ]
    purpose = code("113076", "DCM", "Segmentation")
    used = {at: series.slices[at] for _, at in frames}
    slices = {
        at: {"DerivationImageSequence": derivation([frame], purpose), **position(frame.position)}
        for at, frame in used.items()
    }
    seg.PerFrameFunctionalGroupsSequence = [
        item(
            **slices[at],
            FrameContentSequence=[item(DimensionIndexValues=[number, at + 1])],
            SegmentIdentificationSequence=[item(ReferencedSegmentNumber=number)],
        )
        for number, at in frames
    ]
    describe_frames(seg, series.grid, ("ReferencedSegmentNumber", "SegmentIdentificationSequence"))
    # Frames follow each other bit by bit, so only eight of them are sure to fill whole bytes.
    eights = ([planes[at] == n for n, at in frames[k : k + 8]] for k in range(0, len(frames), 8))
    bits = b"".join(np.packbits(eight, bitorder="little").tobytes() for eight in eights)
    seg.add_new("PixelData", "OB", bits + bytes(len(bits) % 2))
