"""Writing segments as an RT Structure Set (PS3.3 A.19), with contours in the images' own planes."""

from pathlib import Path

import numpy as np
from pydicom import Dataset, uid

from napari_mrs.data import Array
from napari_mrs.progress import checkpoint
from napari_mrs.volumes import trace_contours

from ..own import NOT_FOR_DIAGNOSIS, SIMULATED
from ..stack import plane_axes
from .derived import SOFTWARE, SourceSeries, item, long_string, new_object, reference, saving
from .segments import Segments

_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"  # Retired, but the one that planning systems write.
_TEXT = ("PN", "LO", "SH", "ST", "LT")


def write_rtstruct(segments: Segments, series: SourceSeries, path: Path) -> None:
    with saving(new_object(uid.RTStructureSetStorage, "RTSTRUCT", series), path) as structures:
        frame_of_reference = structures.FrameOfReferenceUID
        structures.update(
            item(
                SeriesDescription="napari-mrs lesions",
                OperatorsName="",
                StructureSetLabel=SOFTWARE,
                StructureSetDescription=SIMULATED if segments.simulated else NOT_FOR_DIAGNOSIS,
                StructureSetDate=structures.SeriesDate,
                StructureSetTime=structures.SeriesTime,
                ApprovalStatus="UNAPPROVED",
                ReferencedFrameOfReferenceSequence=[_referenced(series)],
            )
        )
        numbered = list(enumerate(segments.each, 1))
        structures.StructureSetROISequence = [
            item(
                ROINumber=number,
                ReferencedFrameOfReferenceUID=frame_of_reference,
                ROIName=long_string(segment.name),
                ROIGenerationAlgorithm="AUTOMATIC" if segments.is_automatic else "MANUAL",
            )
            for number, segment in numbered
        ]
        structures.RTROIObservationsSequence = [
            item(
                ObservationNumber=number,
                ReferencedROINumber=number,
                RTROIInterpretedType="" if segment.kind == "tissue" else "GTV",
                ROIInterpreter="",
            )
            for number, segment in numbered
        ]
        structures.ROIContourSequence = [
            item(
                ReferencedROINumber=number,
                ROIDisplayColor=[round(255 * share) for share in segment.colour],
                ContourSequence=_contours(segments, number, series),
            )
            for number, segment in numbered
        ]
        # Only here may a contour pass 64 kB. It is also the one syntax that every system reads.
        structures.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
        texts = (str(element.value) for element in structures.iterall() if element.VR in _TEXT)
        if max("".join(texts)) <= "\xff":  # Older systems know no UTF-8.
            structures.SpecificCharacterSet = "ISO_IR 100"


def _referenced(series: SourceSeries) -> Dataset:
    images = item(
        SeriesInstanceUID=series.slices[0].text("SeriesInstanceUID"),
        ContourImageSequence=[reference(frame) for frame in series.slices],
    )
    study = item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=series.header.StudyInstanceUID,
        RTReferencedSeriesSequence=[images],
    )
    return item(
        FrameOfReferenceUID=series.header.FrameOfReferenceUID, RTReferencedStudySequence=[study]
    )


def _contours(segments: Segments, number: int, series: SourceSeries) -> list[Dataset]:
    checkpoint("Tracing contours", number - 1, len(segments.each))
    box, contours = segments.boxes[number - 1], list[Dataset]()
    down_and_across = plane_axes(series.slices[0])[1::-1]
    for points in trace_contours(segments.numbered.T[box] == number):
        points += [part.start for part in box]
        image = series.slices[int(points[0, 0])]
        contour = item(
            ContourNumber=len(contours) + 1,
            ContourImageSequence=[reference(image)],
            ContourGeometricType="CLOSED_PLANAR",
            NumberOfContourPoints=len(points),
        )
        # As bytes, since pydicom would make an object of each number. The file states no VR.
        text = _decimal_string(image.position + points[:, 1:] @ down_and_across)
        contour.add_new("ContourData", "OB", text + b" " * (len(text) % 2))
        contours.append(contour)
    return contours


def _decimal_string(millimetres: Array) -> bytes:
    return (b"\\%.4f" * millimetres.size % tuple(np.ravel(millimetres).tolist()))[1:]
