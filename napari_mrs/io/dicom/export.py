"""Writing labels as a DICOM SEG that joins the study of its source images."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.tag import Tag

from napari_mrs.data import MAX_CLASSES, Array, Grid, Result, Volume
from napari_mrs.errors import InputError
from napari_mrs.volumes import resample_labels

from ..atomic import replacing
from ..formats import reading
from .derived import SOFTWARE, code, frame_groups, item, new_object, shared_groups
from .files import quiet
from .outlines import CLASSES, SIMULATED, VALUES
from .series import is_outline, open_series
from .stack import Stack, stack

_MAX_SHARE_OUTSIDE = 0.05


def export_seg(
    labels: Result | Volume,
    source: str | PathLike[str],
    path: str | PathLike[str],
    *,
    select: Mapping[str, int | str] | None = None,
) -> None:
    """Write labels as a DICOM SEG. Unlike every other output, it carries the patient's identity.

    Parameters
    ----------
    labels
        A result or a label image. Each class, or else each value above 0, becomes a segment.
    source
        The DICOM series that it belongs to. The labels are put on that series' grid.
    path
        The file to write. An earlier export is replaced, and any other file is not.
    select
        Which series, if `source` holds several, as in ``{"series": 4}``.
    """
    source, path = Path(source).expanduser(), Path(path).expanduser()
    if path.exists() and not _is_ours(path):
        raise InputError(f"{path} exists and is not a SEG from napari-mrs; choose another name")
    with reading(source), open_series(source, select or {}) as frames:
        if is_outline(frames[0]):
            raise InputError("expected the images that the labels belong to; found an outline")
        images = stack(frames, select or {})
        segmentation = new_object(uid.SegmentationStorage, "SEG", images.volumes[0])

    array = labels.labels if isinstance(labels, Result) else labels.array
    numbered, names = _segments(array, labels.classes)
    placed = resample_labels(numbered, labels.grid, images.grid)
    _check_covered(labels, numbered, images.grid, source)
    with quiet(), replacing(path) as draft:
        _describe(segmentation, labels, names)
        _add_frames(segmentation, placed, len(names), images)
        segmentation.save_as(draft, enforce_file_format=True)


def _check_covered(labels: Result | Volume, numbered: Array, grid: Grid, source: Path) -> None:
    """A SEG that silently lacks part of a lesion is wrong, and most likely of another scan."""
    inside = resample_labels(np.ones(grid.shape, bool), grid, labels.grid)
    if inside.all():
        return
    totals, outside = (np.bincount(n[n > 0], minlength=256) for n in (numbered, numbered[~inside]))
    lost = outside / np.maximum(totals, 1)
    if isinstance(labels, Result):
        lost[1] *= lost[1] > 0.5  # Normal tissue may well reach past a thin series.
    if (share := lost[1:].max()) > _MAX_SHARE_OUTSIDE:
        raise InputError(
            f"{share:.0%} of a label of {labels.name} lies outside the series in {source}; "
            "choose the series that it was made from"
        )


@quiet()
def _is_ours(path: Path) -> bool:
    header = dcmread(path, force=True, stop_before_pixels=True) if path.is_file() else Dataset()
    return header.get("ContentLabel") in (CLASSES, VALUES)


def _segments(array: Array, classes: Sequence[str]) -> tuple[Array, Sequence[str]]:
    """The labels numbered from 1 with no gaps, as DICOM wants them, and their names."""
    if array.ndim != 3:
        raise InputError(f"a label image must have 3 axes; got shape {array.shape}")
    whole = np.round(np.nan_to_num(array)) if array.dtype.kind == "f" else array
    values = np.unique(whole.ravel("K")[whole.ravel("K") != 0]).astype(int)
    fractional = array.dtype.kind == "f" and (np.abs(array - whole) > 1e-3).any()
    if fractional or len(values) > MAX_CLASSES or (values < 0).any():
        raise InputError(f"a label image must hold at most {MAX_CLASSES} whole numbers above 0")
    if classes:
        if values.max(initial=0) > len(classes) or max(map(len, classes)) > 64:
            raise InputError(f"each label needs a class, named in 64 letters; got {classes}")
        return whole.astype(np.uint8), classes
    numbered = (
        whole if values.max(initial=0) == len(values) else np.searchsorted([0, *values], whole)
    )
    return numbered.astype(np.uint8), [str(value) for value in values] or ["1"]


def _describe(segmentation: Dataset, labels: Result | Volume, names: Sequence[str]) -> None:
    made = {"SegmentAlgorithmType": "MANUAL"}
    if isinstance(labels, Result):
        made = {"SegmentAlgorithmType": "AUTOMATIC", "SegmentAlgorithmName": SOFTWARE}
    segmentation.SegmentSequence = [
        item(
            SegmentNumber=number,
            SegmentLabel=name,
            SegmentedPropertyCategoryCodeSequence=code("85756007", "SCT", "Tissue"),
            SegmentedPropertyTypeCodeSequence=code("85756007", "SCT", "Tissue"),
            **made,
        )
        for number, name in enumerate(names, 1)
    ]
    segmentation.update(
        item(
            SeriesDescription="napari-mrs labels",
            ContentLabel=CLASSES if labels.classes else VALUES,
            ContentDescription=SIMULATED if labels.simulated else "For research, not diagnosis",
            ContentCreatorName="",
            ImageType=["DERIVED", "PRIMARY"],
            SegmentationType="BINARY",
            SegmentsOverlap="NO",
        )
    )


def _add_frames(segmentation: Dataset, numbered: Array, segments: int, images: Stack) -> None:
    """A frame for each segment in each slice, even if empty, so that the whole grid is kept."""
    purpose = code("113076", "DCM", "Segmentation")
    slices = [frame_groups(frame, purpose) for frame in images.volumes[0]]
    segmentation.SharedFunctionalGroupsSequence = [shared_groups(images)]
    segmentation.PerFrameFunctionalGroupsSequence = [
        item(
            **groups,
            FrameContentSequence=[item(DimensionIndexValues=[number, place])],
            SegmentIdentificationSequence=[item(ReferencedSegmentNumber=number)],
        )
        for number in range(1, segments + 1)
        for place, groups in enumerate(slices, 1)
    ]
    organisation = {"DimensionOrganizationUID": uid.generate_uid(None)}
    segmentation.DimensionOrganizationSequence = [item(**organisation)]
    segmentation.DimensionIndexSequence = [
        item(**organisation, DimensionIndexPointer=Tag(key), FunctionalGroupPointer=Tag(group))
        for key, group in (
            ("ReferencedSegmentNumber", "SegmentIdentificationSequence"),
            ("ImagePositionPatient", "PlanePositionSequence"),
        )
    ]
    columns, rows, _ = numbered.shape
    segmentation.update(
        item(
            NumberOfFrames=segments * len(slices),
            Rows=rows,
            Columns=columns,
            SamplesPerPixel=1,
            PhotometricInterpretation="MONOCHROME2",
            BitsAllocated=1,
            BitsStored=1,
            HighBit=0,
            PixelRepresentation=0,
            LossyImageCompression="00",
        )
    )
    numbers = np.arange(1, segments + 1, dtype=np.uint8)[:, None]
    # Frames follow each other bit by bit, with no padding between them.
    bits = np.packbits(numbered.ravel("F") == numbers, bitorder="little").tobytes()
    segmentation.add_new("PixelData", "OB", bits + bytes(len(bits) % 2))
